/* The operator's settings for egress. */
#include "egressd.h"
#include "lib/service/config.h"
#include "lib/text.h"

struct settings settings;

static void add_unescaped(struct sbx_buf *out, const char *text, size_t size)
{
	for (size_t at = 0; at < size; at++) {
		char hex[3] = "", byte = text[at];

		if (byte == '%' && at + 2 < size &&
		    strspn(memcpy(hex, text + at + 1, 2), "0123456789abcdefABCDEF") == 2) {
			byte = (char)strtol(hex, NULL, 16);
			at += 2;
		}
		sbx_buf_add(out, &byte, 1);
	}
}

/* http://[USER:PASSWORD@]HOST[:PORT][/] */
static int parse_upstream(const char *url, struct settings *into, struct sbx_error *err)
{
	const char *authority = sbx_after(url, "http://"), *at_sign = strrchr(url, '@');
	const char *host = at_sign ? at_sign + 1 : authority;
	SBX_BUF pair = { 0 };
	SBX_BUF encoded = { 0 };

	into->upstream_port = 80;
	if (!authority || sbx_authority_parse(host, strcspn(host, "/"), into->upstream_host,
					      &into->upstream_port, err) < 0)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"upstream must be http://[USER:PASSWORD@]HOST:PORT");
	if (!at_sign)
		return 0;
	add_unescaped(&pair, authority, (size_t)(at_sign - authority));
	if (!memchr(authority, ':', (size_t)(at_sign - authority)))
		sbx_buf_add_text(&pair, ":");
	sbx_base64_encode(&encoded, pair.data, pair.size);
	into->upstream_credentials = sbx_format("Basic %s", sbx_buf_text(&encoded));
	return 0;
}

static int take(jv section, struct sbx_error *err)
{
	struct settings fresh = {
		.version = settings.version + 1,
		.connect_ms = sbx_json_integer(section, "connectTimeout", SBX_SECONDS(15)),
		.header_ms = sbx_json_integer(section, "headerTimeout", SBX_SECONDS(15)),
		.idle_ms = sbx_json_integer(section, "idleTimeout", SBX_HOURS(1)),
		.drain_ms = sbx_json_integer(section, "drain", SBX_SECONDS(5)),
	};
	struct sbx_rule rule;

	SBX_JSON_EACH(item, sbx_json_get(section, "direct"))
		if (sbx_rule_parse(sbx_json_as_text(item.value), SBX_PORTS_ANY, &rule, err) < 0)
			return sbx_wrap(err, "direct");
	if (sbx_json_has(section, "upstream") &&
	    parse_upstream(sbx_json_text(section, "upstream"), &fresh, err) < 0)
		return -1;
	fresh.json = jv_copy(section);
	jv_free(settings.json);
	free(settings.upstream_credentials);
	settings = fresh;
	return 0;
}

int settings_refresh(struct sbx_error *err)
{
	static struct sbx_error fault;
	static jv seen;
	jv all = sbx_settings(NULL);

	if (!settings.version || !jv_identical(jv_copy(all), jv_copy(seen))) {
		sbx_json_replace(&seen, jv_copy(all));
		fault.code = SBX_OK;
		if (take(sbx_json_get(all, "egress"), &fault) < 0) {
			sbx_error_wrap(&fault, "sbx.json: egress");
			if (settings.version)
				sbx_log("%s; the last good settings stay in force", fault.message);
		}
	}
	if (!fault.code)
		return 0;
	*err = fault;
	return -1;
}

int settings_check(struct sbx_error *err)
{
	return sbx_settings_check(err) < 0 ? -1 : settings_refresh(err);
}
