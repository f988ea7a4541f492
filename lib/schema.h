/* One description of an object's members serves calls, configuration files and command lines. */
#pragma once

#include "lib/json.h"

enum sbx_type {
	/* No NUL, and short enough to be an argument of a program. */
	SBX_STRING,
	SBX_PATH,
	SBX_URL,
	/* Letters, digits and a few marks: an account, a task, a template. */
	SBX_NAME,
	/* Any text, of any length. */
	SBX_TEXT,
	SBX_CHOICE,
	SBX_BOOL,
	SBX_INTEGER,
	SBX_NUMBER,
	/* Bytes, or a string such as "512M". */
	SBX_BYTES,
	/* Milliseconds, or a string such as "30s". */
	SBX_MS,
	/* For files that people write: seconds, or a string such as "30s". Becomes milliseconds. */
	SBX_DURATION,
	/* Variables by name. Their values are never recorded. */
	SBX_ENV,
	SBX_RECORD,
	/* Checked elsewhere. */
	SBX_ANY,
};

enum sbx_shape { SBX_ONE, SBX_LIST, SBX_MAP };

/* A list of these ends with { 0 }. */
struct sbx_param {
	const char *name;
	enum sbx_type type;
	const char *help;
	enum sbx_shape shape;
	/* A secret is shown to no policy, and enters no fingerprint. */
	bool required, audited, secret;
	/* Of a number. A max of 0 is none. */
	double min, max;
	/* SBX_CHOICE: the values, ending with NULL. SBX_RECORD: the members. */
	const char *const *choices;
	const struct sbx_param *members;
	/* On a command line: "--option VALUE", and "-l". */
	const char *option, *value;
	char letter;
};

#define SBX_PARAMS(...) ((const struct sbx_param[]){ __VA_ARGS__, { 0 } })
#define SBX_CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Checks an object, and gives it back with sizes as numbers and without its null members. */
int sbx_schema_check(const struct sbx_param *params, jv object, jv *clean, struct sbx_error *err);
/* The same for one member's value. */
int sbx_param_check(const struct sbx_param *param, jv value, jv *clean, struct sbx_error *err);
/* What may be recorded of a checked object. */
jv sbx_schema_audited(const struct sbx_param *params, jv object);
/* The same description as JSON Schema. */
jv sbx_schema_describe(const struct sbx_param *params);

bool sbx_name_valid(const char *name);

/* Finds the valid word that a wrong one was most likely meant to be. */
struct sbx_nearest {
	const char *wrong, *best;
	size_t distance;
};

void sbx_nearest_offer(struct sbx_nearest *nearest, const char *word);
void sbx_nearest_explain(const struct sbx_nearest *nearest, const char *noun,
			 struct sbx_error *err);
#define sbx_nearest_fail(...) (sbx_nearest_explain(__VA_ARGS__), -1)
