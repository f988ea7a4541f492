/* Reads configuration. Trusts the operator's intent, not the operator's typing or editor. */
#include "lib/service/config.h"

#include "lib/file.h"
#include "lib/limits.h"
#include "lib/paths.h"
#include "lib/text.h"

/* clang-format off */
static const struct sbx_param quotas[] = {
	{ "templates", SBX_NAME, .shape = SBX_LIST },
	{ "computers", SBX_INTEGER },
	{ "disk", SBX_BYTES },
	{ "auditPerDay", SBX_BYTES },
	{ "connectionsPerSecond", SBX_INTEGER, .min = 1 },
	{ "bytesPerSecond", SBX_BYTES, .min = 4096 },
	{ 0 },
};

static const struct sbx_param audit[] = {
	{ "sync", SBX_CHOICE, .choices = SBX_CHOICES("second", "each") },
	{ "retention", SBX_DURATION, .min = 1000 },
	{ "stderr", SBX_BOOL },
	{ "sinks", SBX_STRING, .shape = SBX_MAP },
	{ 0 },
};

static const struct sbx_param egress[] = {
	{ "connectTimeout", SBX_DURATION, .min = 100 },
	{ "headerTimeout", SBX_DURATION, .min = 100 },
	{ "idleTimeout", SBX_DURATION, .min = 100 },
	{ "drain", SBX_DURATION, .max = 7000 },
	{ "upstream", SBX_STRING },
	{ "direct", SBX_STRING, .shape = SBX_LIST },
	{ "nameservers", SBX_STRING },
	{ "caFile", SBX_PATH },
	{ 0 },
};

static const struct sbx_param sections[] = {
	{ "egress", SBX_RECORD, .members = egress },
	{ "quotas", SBX_RECORD, .members = quotas },
	{ "accounts", SBX_RECORD, .shape = SBX_MAP, .members = quotas },
	{ "audit", SBX_RECORD, .members = audit },
	{ "policy", SBX_RECORD,
	  .members = SBX_PARAMS({ "deadline", SBX_DURATION, .min = 10, .max = 2000 }) },
	{ 0 },
};
/* clang-format on */

static struct sbx_config settings = { .schema = sections };

int sbx_config_read(const char *path, struct sbx_buf *text, struct sbx_error *err)
{
	if (sbx_file_read(AT_FDCWD, path, text, SBX_CONFIG_MAX) < 0)
		return sbx_fail_errno(err, "%s", path);
	if (sbx_text_of_file(text) < 0)
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s: not UTF-8 text; save it as UTF-8",
				path);
	return 0;
}

static bool fails_alike(const char *text, const struct sbx_param *schema,
			const struct sbx_error *fault)
{
	SBX_JSON raw = jv_invalid();
	SBX_JSON clean = jv_invalid();
	struct sbx_error err;

	return (sbx_json_parse(text, strlen(text), &raw, &err) < 0 ||
		sbx_schema_check(schema, raw, &clean, &err) < 0) &&
	       sbx_equal(err.message, fault->message);
}

/*
 * The line of the key at fault, or else the first. libjq keeps no places, and a key may stand many
 * times. Checking ends at the first fault, so ours is the last whose misspelling changes the error.
 */
static int line_of(const char *text, const struct sbx_param *schema, const struct sbx_error *fault)
{
	SBX_FREE char *quoted = sbx_format("\"%s\"", fault->key);
	SBX_FREE char *copy = sbx_strdup(text);
	size_t at = strlen(copy);
	int line = 1;

	while (at > 0) {
		const char *rest = sbx_after(copy + --at, quoted);

		if (!rest || rest[strspn(rest, " \t\r\n")] != ':')
			continue;
		copy[at + 1] = '?';
		if (!fails_alike(copy, schema, fault))
			break;
	}
	while (at > 0)
		line += text[--at] == '\n';
	return line;
}

int sbx_config_parse(const char *origin, const char *text, const struct sbx_param *schema,
		     jv *value, struct sbx_error *err)
{
	SBX_JSON raw = jv_invalid();

	if (!text[strspn(text, " \t\r\n")])
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s is empty; write {} or remove it",
				origin);
	/* libjq takes any stray word for a bad number. */
	if (sbx_json_parse(text, strlen(text), &raw, err) < 0)
		return sbx_fail(err, err->code, "%s: %s%s", origin, err->message,
				strstr(err->message, " literal")
					? "; JSON has no comments or unquoted words"
					: "");
	if (sbx_schema_check(schema, raw, value, err) < 0)
		return sbx_wrap(err, "%s:%d", origin, line_of(text, schema, err));
	return 0;
}

static void reload(struct sbx_config *config)
{
	SBX_BUF text = { 0 };
	jv value = jv_invalid();
	struct sbx_error err;

	config->fault.code = SBX_OK;
	if (sbx_config_read(config->path, &text, &err) < 0
		    ? err.code != SBX_NOT_FOUND
		    : sbx_config_parse(config->path, text.data, config->schema, &value, &err) < 0)
		config->fault = err;
	else
		sbx_json_replace(&config->value, value);
}

int sbx_config_refresh(struct sbx_config *config, struct sbx_error *err)
{
	if (sbx_file_changed(config->path, &config->seen))
		reload(config);
	if (!config->fault.code)
		return 0;
	*err = config->fault;
	return -1;
}

int sbx_settings_check(struct sbx_error *err)
{
	if (!settings.path)
		settings.path = sbx_format("%s/sbx.json", sbx_paths.etc);
	return sbx_config_refresh(&settings, err);
}

jv sbx_settings(const char *section)
{
	static struct timespec reported;
	struct sbx_error err;

	if (sbx_settings_check(&err) < 0 &&
	    memcmp(&reported, &settings.seen.st_ctim, sizeof(reported)) != 0) {
		reported = settings.seen.st_ctim;
		sbx_log("%s; the last good settings stay in force", err.message);
	}
	return section ? sbx_json_get(settings.value, section) : settings.value;
}

int64_t sbx_quota(const char *account, const char *what)
{
	static const struct {
		const char *what;
		int64_t most;
	} usual_quotas[] = {
		{ "computers", 128 },
		{ "disk", SBX_GIB(20) },
		{ "auditPerDay", SBX_GIB(1) },
		{ "connectionsPerSecond", 20000 },
		{ "bytesPerSecond", SBX_GIB(8) },
	};
	int64_t usual = 0;

	for (size_t i = 0; i < SBX_COUNT(usual_quotas); i++)
		if (sbx_equal(what, usual_quotas[i].what))
			usual = usual_quotas[i].most;
	usual = sbx_json_integer(sbx_settings("quotas"), what, usual);
	return sbx_json_integer(sbx_json_get(sbx_json_get(settings.value, "accounts"), account),
				what, usual);
}

jv sbx_tied_templates(jv caller)
{
	jv own = sbx_json_get(sbx_settings("accounts"), sbx_json_text(caller, "account") ?: "");

	if (sbx_json_flag(caller, "operator"))
		return jv_invalid();
	return sbx_json_get(sbx_json_has(own, "templates") ? own
							   : sbx_json_get(settings.value, "quotas"),
			    "templates");
}
