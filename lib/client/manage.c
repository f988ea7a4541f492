/* Management calls that several commands make. */
#include "lib/client/client.h"
#include "lib/id.h"

int sbx_client_list(const char *tool, jv args, const char *list, jv *rows, struct sbx_error *err)
{
	SBX_JSON all = jv_array();
	SBX_JSON next = jv_copy(args);

	do {
		SBX_JSON page = jv_invalid();

		if (sbx_client_call(sbx_call_make(tool, "list", NULL, jv_copy(next)), &page, err) <
		    0)
			return -1;
		SBX_JSON_EACH(row, sbx_json_get(page, list))
			sbx_json_append(&all, jv_copy(row.value));
		sbx_json_set(&next, "cursor", sbx_json_copy(page, "cursor"));
	} while (sbx_json_has(next, "cursor"));
	*rows = sbx_json_take(&all);
	return 0;
}

char *sbx_client_resolve(const char *word, struct sbx_error *err)
{
	if (sbx_uuid_valid(word) || sbx_equal(word, SBX_LOCAL) || !sbx_name_valid(word))
		return sbx_strdup(word);

	SBX_JSON args = SBX_OBJECT({ "name", jv_string(word) });
	SBX_JSON found = jv_invalid();

	if (sbx_client_list("computer", args, "computers", &found, err) < 0)
		return NULL;
	return sbx_strdup(sbx_json_text(sbx_json_at(found, 0), "computerId") ?: word);
}

char *sbx_client_create(jv args, jv key, struct sbx_error *err)
{
	SBX_JSON wishes = jv_copy(args);
	SBX_JSON computer = jv_invalid();
	jv call;

	if (sbx_client_egress_args(&wishes, err) < 0)
		return NULL;
	call = sbx_call_make("computer", "create", NULL, jv_copy(wishes));
	sbx_json_set(&call, "key", jv_copy(key));
	if (sbx_client_call(call, &computer, err) < 0) {
		sbx_client_place_rule(err);
		return NULL;
	}
	if (sbx_json_text(computer, "warning"))
		sbx_log("%s", sbx_json_text(computer, "warning"));
	return sbx_strdup(sbx_json_text(computer, "computerId") ?: "");
}
