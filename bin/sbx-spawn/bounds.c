/* What a claim may ask: of labels, of its template's variables, of a tie, and of its quotas. */
#include <fnmatch.h>

#include "lib/net/net.h"
#include "lib/service/config.h"
#include "spawn.h"

int labels_check(jv labels, struct sbx_error *err)
{
	static const char *const reserved[] = {
		"kubernetes.io", "*.kubernetes.io", "k8s.io",
		"*.k8s.io",	 "agents.x-k8s.io", "*.agents.x-k8s.io",
		"sbx",		 "sbx.*",	    "*.sbx",
	};

	SBX_JSON_EACH(label, labels) {
		SBX_FREE char *prefix = sbx_format("%.*s", (int)strcspn(label.key, "/"), label.key);

		for (size_t i = 0; i < SBX_COUNT(reserved); i++)
			if (fnmatch(reserved[i], prefix, FNM_CASEFOLD) == 0)
				return sbx_fail(
					err, SBX_INVALID_REQUEST,
					"label %s is under a reserved prefix; use one of your own",
					label.key);
	}
	return 0;
}

int template_permitted(jv caller, const char *name, struct sbx_error *err)
{
	jv tokens = sbx_json_get(sbx_json_get(caller, "ceiling"), "templates");
	jv tied = sbx_tied_templates(caller);
	SBX_BUF list = { 0 };

	if (jv_is_valid(tokens) && !sbx_json_contains(tokens, name))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"%s is not among this token's templates", name);
	if (!jv_is_valid(tied) || sbx_json_contains(tied, name))
		return 0;
	sbx_json_print(&list, tied);
	return sbx_fail(err, SBX_PERMISSION_DENIED,
			"this account is tied to the templates %s; give one with --template",
			sbx_buf_text(&list));
}

static int check_variables(const struct order *order, jv variables, struct sbx_error *err)
{
	const char *policy =
		sbx_json_text(order->template, "envVarsInjectionPolicy") ?: "Overrides";

	SBX_JSON_EACH(variable, variables)
		if (sbx_equal(policy, "Disallowed") ||
		    (sbx_equal(policy, "Allowed") &&
		     sbx_json_has(sbx_json_get(order->template, "env"), variable.key)))
			return sbx_fail(err, SBX_PERMISSION_DENIED,
					"template %s does not let %s be set: its "
					"envVarsInjectionPolicy is %s",
					order->template_name, variable.key, policy);
	return 0;
}

static bool host_is_within(jv rules, const char *text, bool secret)
{
	SBX_FREE char *name = NULL;
	struct sbx_rule asked, given;
	struct sbx_error err;

	if ((secret ? sbx_secret_parse(text, &name, &asked, &err)
		    : sbx_rule_parse(text, SBX_PORTS_WEB, &asked, &err)) < 0)
		return false;
	SBX_JSON_EACH(rule, rules)
		if (sbx_rule_parse(sbx_json_as_text(rule.value), SBX_PORTS_WEB, &given, &err) ==
			    0 &&
		    sbx_rule_covers(&given, &asked))
			return true;
	return false;
}

/* None is no bound, and for the idle timeout neither is 0. */
static bool exceeds(jv args, jv bounds, const char *name)
{
	double asked = sbx_json_as_number(sbx_json_get(args, name), -1);
	double most = sbx_json_as_number(sbx_json_get(bounds, name), 0x1p60);

	if (sbx_equal(name, "idleTimeoutMs"))
		return (asked ?: 0x1p60) > (most ?: 0x1p60);
	return asked > most;
}

static bool differs(const struct order *order, const char *name, const char *usual)
{
	const char *asked = sbx_json_text(order->args, name);

	return asked && !sbx_equal(asked, sbx_json_text(order->template, name) ?: usual);
}

/* The first argument that asks for more than the template gives, or NULL. */
static const char *find_loosening(const struct order *order)
{
	SBX_JSON life = lifetime_of_template(order->template);
	jv args = order->args, template = order->template,
	   ceiling = sbx_json_get(order->caller, "ceiling");
	const char *const *name;

	for (size_t i = 0; i < SBX_COUNT(sbx_limit_names); i++)
		if (exceeds(args, sbx_json_get(template, "limits"), sbx_limit_names[i]))
			return sbx_limit_names[i];
	for (name = SBX_CHOICES("ttlMs", "idleTimeoutMs", "ttlSecondsAfterFinished"); *name; name++)
		if (exceeds(args, life, *name))
			return *name;
	for (name = SBX_CHOICES("mounts", "volumes"); *name; name++)
		if (sbx_json_size(sbx_json_get(args, *name)) ||
		    sbx_json_size(sbx_json_get(ceiling, *name)))
			return *name;
	for (name = SBX_CHOICES("allow", "secrets"); *name; name++)
		SBX_JSON_EACH(host, sbx_json_get(args, *name))
			if (!host_is_within(sbx_json_get(template, "allow"),
					    sbx_json_as_text(host.value), **name == 's'))
				return *name;
	if (sbx_capabilities_parse(sbx_json_get(args, "capabilities")) &
	    ~sbx_capabilities_parse(sbx_json_get(template, "capabilities")))
		return "capabilities";
	if (sbx_json_size(sbx_json_get(args, "allowPrivate")))
		return "allowPrivate";
	if (sbx_json_has(life, "ttlMs") && sbx_json_has(args, "shutdownTime"))
		return "shutdownTime";
	if ((sbx_json_has(life, "ttlMs") || sbx_json_has(life, "ttlSecondsAfterFinished")) &&
	    differs(order, "shutdownPolicy", "Delete"))
		return "shutdownPolicy";
	if (sbx_json_has(life, "command") && differs(order, "command", NULL))
		return "command";
	return differs(order, "image", "host") ? "image" : NULL;
}

/* It is a shell by another name. */
static int check_command(const struct order *order, struct sbx_error *err)
{
	jv ceiling = sbx_json_get(order->caller, "ceiling");
	unsigned offered = sbx_capabilities_parse(sbx_json_get(
		sbx_json_has(order->args, "capabilities") ? order->args : order->template,
		"capabilities"));

	if (!sbx_json_has(order->args, "command"))
		return 0;
	if (sbx_json_has(ceiling, "capabilities"))
		offered &= sbx_capabilities_parse(sbx_json_get(ceiling, "capabilities"));
	return sbx_capabilities_check(SBX_CAP_SHELL, offered, "for --command, this computer", err);
}

int bounds_check(const struct order *order, struct sbx_error *err)
{
	const char *loosened;

	if (labels_check(sbx_json_get(order->template, "labels"), err) < 0)
		return sbx_wrap(err, "template %s", order->template_name);
	if (!jv_is_valid(order->caller))
		return 0;
	if (check_variables(order, sbx_json_get(order->args, "env"), err) < 0 ||
	    check_variables(order, sbx_json_get(order->args, "secretValues"), err) < 0 ||
	    check_command(order, err) < 0)
		return -1;
	if (sbx_json_has(sbx_json_get(order->caller, "ceiling"), "templates") &&
	    differs(order, "image", "host"))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"this token takes its templates' images only");
	loosened = jv_is_valid(sbx_tied_templates(order->caller)) ? find_loosening(order) : NULL;
	if (loosened)
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"this account is tied to template %s, and %s would loosen it",
				order->template_name, loosened);
	return 0;
}

int64_t room_left(const char *account, bool with_pooled)
{
	int64_t room = sbx_quota(account, "computers");
	const struct computer *computer;

	LIST_FOREACH(computer, &computers, link)
		room -= row_flag(computer->row, "metered") && !computer_is(computer, "destroyed") &&
			(with_pooled || !computer->pool) &&
			sbx_equal(computer_owner(computer), account);
	return room;
}

static int check_name(const char *name, const char *owner, struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();

	if (sbx_uuid_valid(name) || sbx_equal(name, SBX_LOCAL))
		return sbx_fail(err, SBX_INVALID_REQUEST, "a name must not be a UUID or \"local\"");
	if (sbx_db_row(registry,
		       "SELECT computerId FROM computers WHERE owner = ? AND name = ? AND state != "
		       "'destroyed'",
		       SBX_VALUES(jv_string(owner), jv_string(name)), &row, err) < 0)
		return -1;
	return jv_is_valid(row)
		       ? sbx_fail(err, SBX_CONFLICT, "you have a computer named %s already", name)
		       : 0;
}

int room_check(jv caller, const char *name, struct sbx_error *err)
{
	const char *owner = sbx_json_text(caller, "account") ?: "";

	if (name && check_name(name, owner, err) < 0)
		return -1;
	if (sbx_json_flag(caller, "operator"))
		return 0;
	if (room_left(owner, false) <= 0)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"%s has its quota of %d computers; remove one", owner,
				(int)sbx_quota(owner, "computers"));
	if (disk_over_quota(owner))
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"%s is over its disk quota; delete files or remove a computer",
				owner);
	return 0;
}
