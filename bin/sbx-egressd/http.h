/* HTTP/1 messages, and the exchange of one request for its response. */
#pragma once

#include <llhttp.h>

#include "flow.h"

#define HEAD_MAX SBX_KIB(64)

/* http.c: reading a message, with llhttp. */

enum http_stage { HTTP_AT_HEAD, HTTP_AT_BODY, HTTP_AT_END };

struct http {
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
void http_reset(struct http *http, llhttp_type_t type);
void http_free(struct http *http);
/* Takes from `in`, up to the end of the head; the stage then moves on. */
int http_read_head(struct http *http, struct sbx_buf *in, struct sbx_error *err);
/* The same for a chunked body, whose content is added to `content`. */
int http_read_chunks(struct http *http, struct sbx_buf *in, struct sbx_buf *content,
		     struct sbx_error *err);

/* The name of the next header, or with NULL the first. Its value follows it. */
const char *http_next(const struct http *http, const char *name);
#define HTTP_EACH_HEADER(name, http) for (const char *name = NULL; (name = http_next(http, name));)

static inline const char *http_value(const char *name)
{
	return name + strlen(name) + 1;
}

/* The first value, or NULL; and how many there are, if asked. */
const char *http_header(const struct http *http, const char *name, int *count);
/* Whether a header is for this hop only, by its nature or by the message's Connection. */
bool http_is_hop_by_hop(const struct http *http, const char *name);

/* exchange.c */

struct exchange {
	struct http request, response;
	/* Where the path begins in the request's target. */
	size_t path_at;
	/* It asks to leave HTTP; it is not the first on the server's connection. */
	bool upgrading, reused;
	/* The client's connection ends after this. */
	bool closing;
};
