/* Checks values against their description. Trusts the description and not the values. */
#include "lib/schema.h"

#include <ctype.h>
#include <strings.h>

#include "lib/limits.h"
#include "lib/text.h"

void sbx_nearest_offer(struct sbx_nearest *nearest, const char *word)
{
	size_t distance = sbx_text_distance(nearest->wrong, word);

	if (!nearest->best || distance < nearest->distance) {
		nearest->best = word;
		nearest->distance = distance;
	}
}

void sbx_nearest_explain(const struct sbx_nearest *nearest, const char *noun, struct sbx_error *err)
{
	if (nearest->best)
		sbx_error_set(err, SBX_INVALID_REQUEST,
			      "unknown %s \"%.64s\"; the nearest valid one is \"%s\"", noun,
			      nearest->wrong, nearest->best);
	else
		sbx_error_set(err, SBX_INVALID_REQUEST, "unknown %s \"%.64s\"; there are none here",
			      noun, nearest->wrong);
}

bool sbx_name_valid(const char *name)
{
	size_t size = 0;

	while (isalnum((unsigned char)name[size]) || (name[size] && strchr("_.-@+$", name[size])))
		size++;
	return size && size <= SBX_NAME_MAX && !name[size] && name[0] != '-' && name[0] != '.';
}

static int refuse(const struct sbx_param *param, const char *wanted, struct sbx_error *err)
{
	return sbx_fail(err, SBX_INVALID_REQUEST, "%s%s must be %s",
			param->shape == SBX_ONE ? "" : "each of ", param->name, wanted);
}

static int check_choice(const struct sbx_param *param, const char *text, struct sbx_error *err)
{
	struct sbx_nearest nearest = { .wrong = text };

	for (const char *const *choice = param->choices; *choice; choice++) {
		if (sbx_equal(*choice, text))
			return 0;
		sbx_nearest_offer(&nearest, *choice);
	}
	sbx_nearest_explain(&nearest, "value", err);
	return sbx_wrap(err, "%s", param->name);
}

static int check_string(const struct sbx_param *param, jv value, struct sbx_error *err)
{
	const char *text = sbx_json_as_text(value);
	size_t size = sbx_json_size(value);

	if (!text)
		return refuse(param, "a string", err);
	if (param->type == SBX_TEXT)
		return 0;
	if (strlen(text) != size)
		return refuse(param, "free of NUL", err);
	if (size > (param->max ? (size_t)param->max : SBX_STRING_MAX))
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "%s is longer than %zu bytes", param->name,
				param->max ? (size_t)param->max : SBX_STRING_MAX);
	if (param->type == SBX_PATH && (!size || size > 4095))
		return refuse(param, "a path of 1 to 4095 bytes", err);
	if (param->type == SBX_NAME && !sbx_name_valid(text))
		return refuse(param, "a name: up to 128 letters, digits and marks of _.-@+$", err);
	return param->type == SBX_CHOICE ? check_choice(param, text, err) : 0;
}

static int check_number(const struct sbx_param *param, jv value, jv *clean, struct sbx_error *err)
{
	static const char *const wanted[] = {
		[SBX_INTEGER] = "a whole number",	    [SBX_NUMBER] = "a number",
		[SBX_BYTES] = "a size, such as 512M",	    [SBX_MS] = "a duration, such as 30s",
		[SBX_DURATION] = "a duration, such as 30s",
	};
	const char *text = sbx_json_as_text(value);
	double number = sbx_json_as_number(value, 0x1p60), max = param->max ?: 0x1p53;
	int64_t parsed;

	if (text && param->type > SBX_NUMBER &&
	    (param->type == SBX_BYTES ? sbx_size_parse : sbx_duration_parse)(text, &parsed))
		number = (double)parsed;
	else if (param->type == SBX_DURATION)
		number *= 1000;
	if (!(number >= -0x1p53 && number <= 0x1p53) ||
	    (param->type != SBX_NUMBER && number != (double)(int64_t)number))
		return refuse(param, wanted[param->type], err);
	if (number < param->min || number > max)
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s must be at %s %.15g%s", param->name,
				number > max ? "most" : "least", number > max ? max : param->min,
				param->type == SBX_BYTES ? " bytes"
				: param->type >= SBX_MS	 ? " ms"
							 : "");
	*clean = jv_number(number);
	return 0;
}

static int check_item(const struct sbx_param *param, jv value, jv *clean, struct sbx_error *err)
{
	if (param->type == SBX_RECORD) {
		if (sbx_schema_check(param->members, value, clean, err) < 0)
			return sbx_wrap(err, "%s", param->name);
		return 0;
	}
	if (param->type >= SBX_INTEGER && param->type <= SBX_DURATION)
		return check_number(param, value, clean, err);
	if (param->type != SBX_BOOL && param->type != SBX_ANY &&
	    check_string(param, value, err) < 0)
		return -1;
	if (param->type == SBX_BOOL && !sbx_json_is(value, JV_KIND_TRUE) &&
	    !sbx_json_is(value, JV_KIND_FALSE))
		return refuse(param, "true or false", err);
	*clean = jv_copy(value);
	return 0;
}

int sbx_param_check(const struct sbx_param *param, jv value, jv *clean, struct sbx_error *err)
{
	if (param->shape == SBX_ONE)
		return check_item(param, value, clean, err);

	bool list = param->shape == SBX_LIST;
	size_t most = list && param->type == SBX_STRING ? SBX_WORDS_MAX : SBX_ITEMS_MAX;
	SBX_JSON items = list ? jv_array() : jv_object();

	if (!sbx_json_is(value, list ? JV_KIND_ARRAY : JV_KIND_OBJECT))
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s must be an %s", param->name,
				list ? "array" : "object");
	if (sbx_json_size(value) > most)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "%s has more than %zu members",
				param->name, most);
	SBX_JSON_EACH(member, value) {
		jv item = jv_invalid();

		if (!list && (!member.key_size || member.key_size > 256 ||
			      strcspn(member.key, "=") != member.key_size))
			return sbx_fail(err, SBX_INVALID_REQUEST,
					"a name in %s must be 1 to 256 bytes, without \"=\" or NUL",
					param->name);
		if (check_item(param, member.value, &item, err) < 0)
			return -1;
		if (list)
			sbx_json_append(&items, item);
		else
			sbx_json_set(&items, member.key, item);
	}
	*clean = sbx_json_take(&items);
	return 0;
}

static int check_member(const struct sbx_param *params, const struct sbx_json_walk *member,
			jv *checked, struct sbx_error *err)
{
	struct sbx_nearest nearest = { .wrong = member->key };
	jv value = jv_invalid();

	for (const struct sbx_param *param = params; param && param->name; param++) {
		if (!sbx_equal(param->name, member->key) || strlen(param->name) != member->key_size)
			continue;
		if (!sbx_json_is(member->value, JV_KIND_NULL) &&
		    sbx_param_check(param, member->value, &value, err) < 0)
			return -1;
		/* Most come as they should be, and then the object is not copied. */
		if (jv_identical(jv_copy(value), jv_copy(member->value)))
			jv_free(value);
		else
			sbx_json_set(checked, param->name, value);
		return 0;
	}
	for (const struct sbx_param *param = params; param && param->name; param++)
		sbx_nearest_offer(&nearest, param->name);
	return sbx_nearest_fail(&nearest, "key", err);
}

int sbx_schema_check(const struct sbx_param *params, jv object, jv *clean, struct sbx_error *err)
{
	SBX_JSON checked = jv_copy(object);

	if (!sbx_json_is(object, JV_KIND_OBJECT))
		return sbx_fail(err, SBX_INVALID_REQUEST, "not a JSON object");
	SBX_JSON_EACH(member, object) {
		if (check_member(params, &member, &checked, err) == 0)
			continue;
		if (!err->key[0])
			snprintf(err->key, sizeof(err->key), "%s", member.key);
		return -1;
	}
	for (; params && params->name; params++)
		if (params->required && !sbx_json_has(checked, params->name))
			return sbx_fail(err, SBX_INVALID_REQUEST, "%s is required", params->name);
	*clean = sbx_json_take(&checked);
	return 0;
}

/* Without the user, query and fragment, where secrets travel; data: and its like are all query. */
static jv url_audited(const char *url)
{
	int end = (int)strcspn(url, "?#"), scheme = (int)strcspn(url, ":/?#"), host = 0;
	const char *at_sign;

	if (sbx_after(url + scheme, "://"))
		host = scheme + 3;
	else if (url[scheme] == ':' && !isdigit((unsigned char)url[scheme + 1]) &&
		 strncasecmp(url, "file:", 5) != 0)
		return jv_string_sized(url, scheme + 1);
	at_sign = memrchr(url + host, '@', strcspn(url + host, "/?#"));
	if (!at_sign)
		return jv_string_sized(url, end);
	return jv_string_fmt("%.*s%.*s", host, url, end - (int)(at_sign + 1 - url), at_sign + 1);
}

/* A rule may have been typed as a whole URL, and is on record even if it is refused for that. */
static jv rules_audited(jv rules)
{
	jv audited = jv_array();

	SBX_JSON_EACH(rule, rules) {
		const char *text = sbx_json_as_text(rule.value);

		sbx_json_append(&audited,
				strpbrk(text, "@?#") ? url_audited(text) : jv_copy(rule.value));
	}
	return audited;
}

jv sbx_schema_audited(const struct sbx_param *params, jv object)
{
	jv audited = jv_invalid();

	for (; params && params->name; params++) {
		jv value = params->audited ? sbx_json_get(object, params->name) : jv_invalid();

		if (!jv_is_valid(value))
			continue;
		if (params->type == SBX_ENV)
			value = jv_keys(jv_copy(value));
		else if (params->type == SBX_URL && params->shape == SBX_LIST)
			value = rules_audited(value);
		else if (params->type == SBX_URL)
			value = url_audited(sbx_json_as_text(value));
		else
			value = jv_copy(value);
		sbx_json_set(&audited, params->name, value);
	}
	return audited;
}

static jv describe_item(const struct sbx_param *param)
{
	const char *type = param->type == SBX_BOOL				       ? "boolean"
			   : param->type == SBX_NUMBER				       ? "number"
			   : param->type >= SBX_INTEGER && param->type <= SBX_DURATION ? "integer"
										       : "string";
	jv choices = jv_invalid();

	if (param->type == SBX_RECORD)
		return sbx_schema_describe(param->members);
	for (const char *const *choice = param->choices; choice && *choice; choice++)
		sbx_json_append(&choices, jv_string(*choice));
	return SBX_OBJECT({ "type", jv_string(type) }, { "enum", choices },
			  { type[0] == 's' ? "maxLength" : "maximum",
			    param->max ? jv_number(param->max) : jv_invalid() });
}

jv sbx_schema_describe(const struct sbx_param *params)
{
	jv properties = jv_object(), required = jv_invalid();

	for (; params && params->name; params++) {
		jv schema = describe_item(params);

		if (params->shape == SBX_LIST)
			schema = SBX_OBJECT({ "type", jv_string("array") }, { "items", schema });
		if (params->shape == SBX_MAP)
			schema = SBX_OBJECT({ "type", jv_string("object") },
					    { "additionalProperties", schema });
		sbx_json_set(&schema, "description", sbx_json_of_text(params->help));
		sbx_json_set(&properties, params->name, schema);
		if (params->required)
			sbx_json_append(&required, jv_string(params->name));
	}
	return SBX_OBJECT({ "type", jv_string("object") }, { "properties", properties },
			  { "required", required }, { "additionalProperties", jv_false() });
}
