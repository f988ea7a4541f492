/* Checked access to libjq's values. Any value may have come from a hostile peer. */
#include "lib/json.h"

#include "lib/id.h"
#include "lib/text.h"

void sbx_json_free(jv *value)
{
	sbx_json_replace(value, jv_invalid());
}

jv sbx_json_take(jv *value)
{
	jv taken = *value;

	*value = jv_invalid();
	return taken;
}

void sbx_json_replace(jv *place, jv value)
{
	jv_free(*place);
	*place = value;
}

uint64_t sbx_json_fingerprint(jv value)
{
	SBX_JSON text = jv_dump_string(jv_copy(value), JV_PRINT_SORTED);

	return sbx_hash(0, sbx_json_as_text(text), sbx_json_size(text));
}

/*
 * Keys are nearly all constants. Remembering each by its address saves making and hashing a string
 * at every use.
 */
static jv key_of(const char *text)
{
	static struct {
		const char *text;
		jv value;
	} keys[509];
	size_t slot = (uintptr_t)text % SBX_COUNT(keys);

	if (!sbx_equal(keys[slot].text, text)) {
		sbx_json_replace(&keys[slot].value, jv_string(text));
		keys[slot].text = jv_string_value(keys[slot].value);
	}
	return jv_copy(keys[slot].value);
}

/* Drops our reference to a value that its container keeps alive. */
static jv borrowed(jv value)
{
	jv_free(value);
	return value;
}

bool sbx_json_is(jv value, jv_kind kind)
{
	return jv_get_kind(value) == kind;
}

size_t sbx_json_size(jv value)
{
	switch (jv_get_kind(value)) {
	case JV_KIND_ARRAY:
		return (size_t)jv_array_length(jv_copy(value));
	case JV_KIND_OBJECT:
		return (size_t)jv_object_length(jv_copy(value));
	case JV_KIND_STRING:
		return (size_t)jv_string_length_bytes(jv_copy(value));
	default:
		return 0;
	}
}

jv sbx_json_at(jv array, size_t index)
{
	if (!sbx_json_is(array, JV_KIND_ARRAY) || index >= sbx_json_size(array))
		return jv_invalid();
	return borrowed(jv_array_get(jv_copy(array), (int)index));
}

const char *sbx_json_as_text(jv value)
{
	return sbx_json_is(value, JV_KIND_STRING) ? jv_string_value(value) : NULL;
}

double sbx_json_as_number(jv value, double absent)
{
	return sbx_json_is(value, JV_KIND_NUMBER) ? jv_number_value(value) : absent;
}

bool sbx_json_contains(jv array, const char *text)
{
	SBX_JSON_EACH(item, array)
		if (text && sbx_equal(sbx_json_as_text(item.value), text))
			return true;
	return false;
}

jv sbx_json_get(jv object, const char *key)
{
	jv value;

	if (!sbx_json_is(object, JV_KIND_OBJECT))
		return jv_invalid();
	value = jv_object_get(jv_copy(object), key_of(key));
	return jv_get_kind(value) <= JV_KIND_NULL ? jv_invalid() : borrowed(value);
}

bool sbx_json_has(jv object, const char *key)
{
	return jv_is_valid(sbx_json_get(object, key));
}

const char *sbx_json_text(jv object, const char *key)
{
	return sbx_json_as_text(sbx_json_get(object, key));
}

int64_t sbx_json_integer(jv object, const char *key, int64_t absent)
{
	double number = sbx_json_as_number(sbx_json_get(object, key), 0x1p60);

	return number >= -0x1p53 && number <= 0x1p53 ? (int64_t)number : absent;
}

bool sbx_json_flag(jv object, const char *key)
{
	return sbx_json_is(sbx_json_get(object, key), JV_KIND_TRUE);
}

jv sbx_json_copy(jv object, const char *key)
{
	return jv_copy(sbx_json_get(object, key));
}

bool sbx_json_next(jv container, struct sbx_json_walk *walk)
{
	bool first = !walk->started;
	jv key;

	if (first)
		walk->in_object = sbx_json_is(container, JV_KIND_OBJECT);
	walk->started = true;
	if (!walk->in_object) {
		walk->position += !first;
		walk->value = sbx_json_at(container, (size_t)walk->position);
		return jv_is_valid(walk->value);
	}
	walk->position =
		first ? jv_object_iter(container) : jv_object_iter_next(container, walk->position);
	if (!jv_object_iter_valid(container, walk->position))
		return false;
	key = jv_object_iter_key(container, walk->position);
	walk->key = jv_string_value(key);
	walk->key_size = (size_t)jv_string_length_bytes(key);
	walk->value = borrowed(jv_object_iter_value(container, walk->position));
	return true;
}

jv sbx_json_of_text(const char *text)
{
	return text ? jv_string(text) : jv_invalid();
}

jv sbx_json_of_integer(int64_t number)
{
	return jv_number((double)number);
}

jv sbx_json_of_flag(bool flag)
{
	return flag ? jv_true() : jv_invalid();
}

jv sbx_json_or_null(jv value)
{
	return jv_is_valid(value) ? value : jv_null();
}

jv sbx_json_build(const struct sbx_json_member *members)
{
	jv object = jv_object();

	for (; members->key; members++)
		if (jv_is_valid(members->value))
			object = jv_object_set(object, key_of(members->key), members->value);
	return object;
}

void sbx_json_set(jv *object, const char *key, jv value)
{
	if (!sbx_json_is(*object, JV_KIND_OBJECT))
		sbx_json_replace(object, jv_object());
	if (jv_is_valid(value))
		*object = jv_object_set(*object, key_of(key), value);
	else
		*object = jv_object_delete(*object, key_of(key));
}

void sbx_json_append(jv *array, jv value)
{
	if (!sbx_json_is(*array, JV_KIND_ARRAY))
		sbx_json_replace(array, jv_array());
	*array = jv_array_append(*array, sbx_json_or_null(value));
}

void sbx_json_merge(jv *object, jv other)
{
	if (!sbx_json_is(*object, JV_KIND_OBJECT))
		sbx_json_replace(object, jv_object());
	if (sbx_json_is(other, JV_KIND_OBJECT))
		*object = jv_object_merge(*object, jv_copy(other));
}

/* libjq's own repair drops good bytes that follow a bad one. */
static jv repaired_text(const char *bytes, size_t size)
{
	SBX_BUF text = { 0 };

	for (size_t at = 0; at < size; at++) {
		size_t valid = sbx_utf8_span(bytes + at, size - at);

		sbx_buf_add(&text, bytes + at, valid);
		at += valid;
		if (at < size)
			sbx_buf_add_text(&text, "\xef\xbf\xbd");
	}
	return jv_string_sized(text.data, (int)text.size);
}

void sbx_json_set_bytes(jv *object, const char *key, const char *bytes, size_t size)
{
	if (sbx_utf8_span(bytes, size) == size) {
		sbx_json_set(object, key, jv_string_sized(size ? bytes : "", (int)size));
		return;
	}

	SBX_FREE char *exact_key = sbx_format("%sBase64", key);
	SBX_BUF exact = { 0 };

	sbx_base64_encode(&exact, bytes, size);
	sbx_json_set(object, key, repaired_text(bytes, size));
	sbx_json_set(object, exact_key, jv_string_sized(exact.data, (int)exact.size));
}

int sbx_json_bytes(jv object, const char *key, struct sbx_buf *out, struct sbx_error *err)
{
	SBX_FREE char *exact_key = sbx_format("%sBase64", key);
	jv exact = sbx_json_get(object, exact_key), text = sbx_json_get(object, key);

	if (sbx_json_as_text(exact)) {
		if (!sbx_base64_decode(out, sbx_json_as_text(exact), sbx_json_size(exact)))
			return sbx_fail(err, SBX_INVALID_REQUEST, "%s is not base64", exact_key);
	} else if (sbx_json_as_text(text)) {
		sbx_buf_add(out, sbx_json_as_text(text), sbx_json_size(text));
	}
	return 0;
}
