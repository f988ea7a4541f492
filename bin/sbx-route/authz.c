/* The connection to sbx-authz, which all calls share. Trusts it. */
#include "route.h"

void authz_ask(jv question, sbx_rpc_done *done, void *data)
{
	static struct sbx_rpc authz = { .patience_ms = PATIENCE_MS };

	sbx_json_set(&question, "op", jv_string("decide"));
	sbx_rpc_ask_service(&authz, "authz", question, done, data);
}
