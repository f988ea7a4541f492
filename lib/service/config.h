/* Files that the operator writes. Each is read again when it changes; a bad one changes nothing. */
#pragma once

#include <sys/stat.h>

#include "lib/schema.h"

struct sbx_config {
	char *path;
	const struct sbx_param *schema;
	/* The last good content. Absent where there has been none, or there is no file. */
	jv value;
	struct stat seen;
	/* What is wrong with the file as it is now; SBX_OK if nothing. */
	struct sbx_error fault;
};

/* Text without its byte-order mark. A missing file is not_found. */
int sbx_config_read(const char *path, struct sbx_buf *text, struct sbx_error *err);
/* `origin` names the text in errors. */
int sbx_config_parse(const char *origin, const char *text, const struct sbx_param *schema,
		     jv *value, struct sbx_error *err);
/* Brings a config up to date, and fails while its file is at fault. */
int sbx_config_refresh(struct sbx_config *config, struct sbx_error *err);

/* etc/sbx.json. A service starts only if this passes. */
int sbx_settings_check(struct sbx_error *err);
/* One of its sections, or with NULL all of it, borrowed until the next call. */
jv sbx_settings(const char *section);
/* An account's quota, by its name in sbx.json(5). */
int64_t sbx_quota(const char *account, const char *what);
/* The templates that the operator has tied a caller's account to, borrowed; absent if it is free.
 */
jv sbx_tied_templates(jv caller);
