/* Reading HTTP/1 messages, with llhttp. */
#pragma once

#include <llhttp.h>

#include "lib/error.h"

#define HEAD_MAX SBX_KIB(64)

enum http_stage { HTTP_AT_HEAD, HTTP_AT_BODY, HTTP_AT_END };

struct sbx_http {
	llhttp_t parser;
	enum http_stage stage;
	/* The target or the reason phrase; and each header's name and value, with a NUL after each.
	 */
	struct sbx_buf line, headers;
	/* The values of all its Connection headers. */
	char connection[128];
	size_t head_size;
	bool keep_alive;
	/* Its body is in chunks, or has `left` bytes to go, or runs until the connection's end. */
	bool chunked, endless;
	int64_t left;
	/* While chunks are parsed: where their content goes. */
	struct sbx_buf *content;
	/* How far the input's line ends have been checked, and the byte that must come next, or 0.
	 */
	const char *checked;
	char due;
};

/* Starts on a new message. The zero value may be given. */
void sbx_http_reset(struct sbx_http *http, llhttp_type_t type);
void sbx_http_free(struct sbx_http *http);
/* Takes from `in`, up to the end of the head; the stage then moves on. */
int sbx_http_read_head(struct sbx_http *http, struct sbx_buf *in, struct sbx_error *err);
/* The same for a chunked body, whose content is added to `content`. */
int sbx_http_read_chunks(struct sbx_http *http, struct sbx_buf *in, struct sbx_buf *content,
			 struct sbx_error *err);

/* The name of the next header, or with NULL the first. Its value follows it. */
const char *sbx_http_next(const struct sbx_http *http, const char *name);
#define HTTP_EACH_HEADER(name, http) \
	for (const char *name = NULL; (name = sbx_http_next(http, name));)

static inline const char *sbx_http_value(const char *name)
{
	return name + strlen(name) + 1;
}

/* The first value, or NULL; and how many there are, if asked. */
const char *sbx_http_header(const struct sbx_http *http, const char *name, int *count);
/* Whether a header is for this hop only, by its nature or by the message's Connection. */
bool sbx_http_is_hop_by_hop(const struct sbx_http *http, const char *name);
