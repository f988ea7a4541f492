/* Who may let a computer, or a derived token, reach what. */
#include "authz.h"
#include "lib/net/net.h"

static int check_rule(jv caller, const struct sbx_rule *asked, struct sbx_error *err)
{
	jv ceiling = sbx_json_get(caller, "ceiling");
	struct sbx_rule given;

	if (!sbx_json_has(ceiling, "allow"))
		return sbx_capabilities_check(SBX_CAP_MANAGE, ceiling_rights(caller) & ~SBX_CAP_ALL,
					      "this token was given no hosts, and", err);
	SBX_JSON_EACH(item, sbx_json_get(ceiling, "allow"))
		if (sbx_rule_parse(sbx_json_as_text(item.value) ?: "", SBX_PORTS_WEB, &given,
				   err) == 0 &&
		    sbx_rule_covers(&given, asked))
			return 0;

	SBX_FREE char *text = sbx_rule_text(asked);

	return sbx_fail(err, SBX_PERMISSION_DENIED, "%s is not within this token's hosts", text);
}

/* A token has the operator's leave for the networks that it was minted with. */
static int check_net(jv caller, const struct sbx_net *asked, struct sbx_error *err)
{
	struct sbx_net given;

	SBX_JSON_EACH(item, sbx_json_get(sbx_json_get(caller, "ceiling"), "allowPrivate"))
		if (sbx_net_parse(sbx_json_as_text(item.value) ?: "", &given, err) == 0 &&
		    sbx_net_covers(&given, asked))
			return 0;
	return sbx_capabilities_check(SBX_CAP_OPERATOR, ceiling_rights(caller) & ~SBX_CAP_ALL,
				      "to open private addresses, this caller", err);
}

int reach_check(jv caller, jv args, struct sbx_error *err)
{
	struct sbx_rule rule;
	struct sbx_net net;

	SBX_JSON_EACH(item, sbx_json_get(args, "allow"))
		if (sbx_rule_parse(sbx_json_as_text(item.value), SBX_PORTS_WEB, &rule, err) < 0 ||
		    check_rule(caller, &rule, err) < 0)
			return -1;
	SBX_JSON_EACH(item, sbx_json_get(args, "secrets")) {
		SBX_FREE char *name = NULL;

		if (sbx_secret_parse(sbx_json_as_text(item.value), &name, &rule, err) < 0 ||
		    check_rule(caller, &rule, err) < 0)
			return -1;
	}
	SBX_JSON_EACH(item, sbx_json_get(args, "allowPrivate"))
		if (sbx_net_parse(sbx_json_as_text(item.value), &net, err) < 0 ||
		    check_net(caller, &net, err) < 0)
			return -1;
	return 0;
}
