/* The connection to sbx-authz, which all calls share. Trusts it. */
#include "route.h"

void authz_ask(jv question, sbx_rpc_done *done, void *data)
{
	static struct sbx_rpc authz = { .patience_ms = PATIENCE_MS };
	struct sbx_error err;

	sbx_json_set(&question, "op", jv_string("decide"));
	if (sbx_rpc_reach(&authz, "authz", &err) == 0) {
		sbx_rpc_send(&authz, question, done, data);
		return;
	}

	SBX_JSON reply = sbx_reply_error(&err);

	jv_free(question);
	done(data, reply);
}
