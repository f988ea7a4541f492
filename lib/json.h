/*
 * JSON, on libjq's values. libjq aborts when an accessor meets the wrong kind, so the rest of sbx
 * reads values only through these helpers, which check.
 *
 * Readers borrow: what they return lives as long as their argument. Builders consume the values
 * that they are given. An invalid value means "absent" everywhere, and so does a null member.
 */
#pragma once

#include <jv.h>

#include "lib/error.h"

#define SBX_JSON SBX_AUTO(sbx_json_free) jv

void sbx_json_free(jv *value);
/* Moves a value out of its scope. */
jv sbx_json_take(jv *value);
void sbx_json_replace(jv *place, jv value);

/* Refuses what is not UTF-8, is nested too deeply or holds too many values. Never quotes it. */
int sbx_json_parse(const char *text, size_t size, jv *value, struct sbx_error *err);
/*
 * Refuses a value, parsed from `size` bytes, that might be past the limits once a few members are
 * added and it is printed again.
 */
int sbx_json_check_room(jv value, size_t size, size_t line_max, struct sbx_error *err);
void sbx_json_print(struct sbx_buf *out, jv value);
/*
 * For objects that are written often and never read: each adds one member to the object that is
 * open at the end of `out`, or nothing for an absent value.
 */
void sbx_json_put(struct sbx_buf *out, const char *key, jv value);
void sbx_json_put_text(struct sbx_buf *out, const char *key, const char *text);
/* All members of an object but the one named `except`. */
void sbx_json_put_all(struct sbx_buf *out, jv object, const char *except);
/* One line on a stdio stream. */
void sbx_json_write(FILE *file, jv value);
/* The same for equal values, whatever the order of their keys. It withstands no attack. */
uint64_t sbx_json_fingerprint(jv value);

bool sbx_json_is(jv value, jv_kind kind);
/* The members of an array or object, or the bytes of a string. */
size_t sbx_json_size(jv value);
jv sbx_json_at(jv array, size_t index);
const char *sbx_json_as_text(jv value);
double sbx_json_as_number(jv value, double absent);
bool sbx_json_contains(jv array, const char *text);

jv sbx_json_get(jv object, const char *key);
bool sbx_json_has(jv object, const char *key);
const char *sbx_json_text(jv object, const char *key);
int64_t sbx_json_integer(jv object, const char *key, int64_t absent);
bool sbx_json_flag(jv object, const char *key);
/* Unlike the readers above, gives a reference of the caller's own. */
jv sbx_json_copy(jv object, const char *key);

struct sbx_json_walk {
	int position;
	bool started, in_object;
	/* NULL in an array. */
	const char *key;
	size_t key_size;
	jv value;
};

bool sbx_json_next(jv container, struct sbx_json_walk *walk);
#define SBX_JSON_EACH(walk, container) \
	for (struct sbx_json_walk walk = { 0 }; sbx_json_next(container, &(walk));)

/* Absent for NULL. */
jv sbx_json_of_text(const char *text);
jv sbx_json_of_integer(int64_t number);
/* true, or absent. */
jv sbx_json_of_flag(bool flag);
jv sbx_json_or_null(jv value);

struct sbx_json_member {
	const char *key;
	jv value;
};

jv sbx_json_build(const struct sbx_json_member *members);
#define SBX_OBJECT(...) sbx_json_build((const struct sbx_json_member[]){ __VA_ARGS__, { 0 } })

/* Setting a member to an absent value removes it. */
void sbx_json_set(jv *object, const char *key, jv value);
void sbx_json_append(jv *array, jv value);
/* Lays a borrowed object's members over *object. */
void sbx_json_merge(jv *object, jv other);

/* Sets `key` to the text, and `keyBase64` to the exact bytes where they are not UTF-8. */
void sbx_json_set_bytes(jv *object, const char *key, const char *bytes, size_t size);
/* Adds the bytes of `keyBase64`, or else of `key`, to out. */
int sbx_json_bytes(jv object, const char *key, struct sbx_buf *out, struct sbx_error *err);
