/*
 * Parses heads and chunks with llhttp. Both sides are hostile. A message whose length could be read
 * in two ways is refused, and whatever is sent on is written anew from what was parsed.
 */
#include "lib/http/http.h"

#include <ctype.h>
#include <strings.h>

static const char *const hop_by_hop[] = {
	"connection",
	"proxy-connection",
	"keep-alive",
	"proxy-authorization",
	"proxy-authenticate",
	"te",
	"trailer",
	"transfer-encoding",
	"upgrade",
};

/* llhttp lets any byte into a reason phrase, and tabs into a target, where servers split at them.
 */
static int on_line(llhttp_t *parser, const char *bytes, size_t size)
{
	for (size_t at = 0; at < size; at++) {
		if (iscntrl((unsigned char)bytes[at]) &&
		    (bytes[at] != '\t' || parser->type == HTTP_REQUEST)) {
			llhttp_set_error_reason(parser, "a control character in its first line");
			return HPE_USER;
		}
	}
	sbx_buf_add(&((struct sbx_http *)parser->data)->line, bytes, size);
	return 0;
}

/* Trailers are dropped. */
static int on_header(llhttp_t *parser, const char *bytes, size_t size)
{
	struct sbx_http *http = parser->data;

	if (http->stage == HTTP_AT_HEAD)
		sbx_buf_add(&http->headers, bytes, size);
	return 0;
}

static int on_header_end(llhttp_t *parser)
{
	struct sbx_buf *headers = &((struct sbx_http *)parser->data)->headers;

	while (headers->size && (headers->data[headers->size - 1] == ' ' ||
				 headers->data[headers->size - 1] == '\t'))
		headers->size--;
	return on_header(parser, "", 1);
}

/* llhttp 8 takes any byte for the LF after a CR, and any two for the CRLF after a chunk. */
static bool line_ends_hold(struct sbx_http *http, const char *end)
{
	for (; http->checked < end; http->checked++) {
		if (http->due && *http->checked != http->due) {
			llhttp_set_error_reason(&http->parser, "a line or a chunk lacks its CRLF");
			return false;
		}
		http->due = *http->checked == '\r' ? '\n' : '\0';
	}
	return true;
}

static int on_content(llhttp_t *parser, const char *bytes, size_t size)
{
	struct sbx_http *http = parser->data;

	if (!line_ends_hold(http, bytes))
		return HPE_USER;
	http->checked = bytes + size;
	http->due = parser->content_length ? '\0' : '\r';
	sbx_buf_add(http->content, bytes, size);
	return 0;
}

static int on_stage_end(llhttp_t *parser)
{
	((struct sbx_http *)parser->data)->stage++;
	return HPE_PAUSED;
}

void sbx_http_reset(struct sbx_http *http, llhttp_type_t type)
{
	static const llhttp_settings_t callbacks = {
		.on_url = on_line,
		.on_status = on_line,
		.on_header_field = on_header,
		.on_header_field_complete = on_header_end,
		.on_header_value = on_header,
		.on_header_value_complete = on_header_end,
		.on_headers_complete = on_stage_end,
		.on_body = on_content,
		.on_message_complete = on_stage_end,
	};

	http->line.size = http->headers.size = 0;
	*http = (struct sbx_http){ .line = http->line, .headers = http->headers };
	llhttp_init(&http->parser, type, &callbacks);
	http->parser.data = http;
}

void sbx_http_free(struct sbx_http *http)
{
	sbx_buf_free(&http->line);
	sbx_buf_free(&http->headers);
}

/* Returns how much it took. */
static ssize_t parse(struct sbx_http *http, struct sbx_buf *in, struct sbx_error *err)
{
	llhttp_errno_t status;
	size_t taken;

	http->checked = in->data;
	status = llhttp_execute(&http->parser, in->data, in->size);
	taken = status == HPE_PAUSED ? (size_t)(llhttp_get_error_pos(&http->parser) - in->data)
				     : in->size;
	if ((status != HPE_OK && status != HPE_PAUSED) || !line_ends_hold(http, in->data + taken))
		return sbx_fail(err, SBX_INVALID_REQUEST, "not valid HTTP: %s",
				llhttp_get_error_reason(&http->parser));
	llhttp_resume(&http->parser);
	sbx_buf_drop(in, taken);
	return (ssize_t)taken;
}

static int find_framing(struct sbx_http *http, struct sbx_error *err)
{
	const llhttp_t *parser = &http->parser;
	int codings, lengths;
	const char *coding = sbx_http_header(http, "transfer-encoding", &codings);

	sbx_http_header(http, "content-length", &lengths);
	if (parser->http_major != 1)
		return sbx_fail(err, SBX_INVALID_REQUEST, "only HTTP/1.0 and 1.1 are spoken here");
	if (codings + lengths > 1 || parser->content_length > INT64_MAX ||
	    lengths != !!(parser->flags & F_CONTENT_LENGTH) ||
	    (coding && (strcasecmp(coding, "chunked") != 0 || !(parser->flags & F_CHUNKED) ||
			!parser->http_minor)))
		return sbx_fail(err, SBX_INVALID_REQUEST, "the length of the message is ambiguous");
	/* A name that llhttp let through must be one that we saw the same way. */
	HTTP_EACH_HEADER(name, http) {
		if (!*name || strpbrk(name, " \t"))
			return sbx_fail(err, SBX_INVALID_REQUEST,
					"not valid HTTP: a header's name");
		if (strcasecmp(name, "connection") != 0)
			continue;
		if (strlen(http->connection) + strlen(sbx_http_value(name)) + 2 >
		    sizeof(http->connection))
			return sbx_fail(err, SBX_LIMIT_EXCEEDED,
					"its Connection header is too long");
		stpcpy(stpcpy(strchr(http->connection, '\0'), sbx_http_value(name)), ",");
	}
	http->chunked = coding;
	http->endless = parser->type == HTTP_RESPONSE && !coding && !lengths;
	http->left = http->endless ? INT64_MAX : lengths ? (int64_t)parser->content_length : 0;
	http->keep_alive = !(parser->flags & F_CONNECTION_CLOSE) &&
			   (parser->http_minor || parser->flags & F_CONNECTION_KEEP_ALIVE);
	if (!http->chunked && !http->left)
		http->stage = HTTP_AT_END;
	return 0;
}

int sbx_http_read_head(struct sbx_http *http, struct sbx_buf *in, struct sbx_error *err)
{
	ssize_t taken = in->size ? parse(http, in, err) : 0;

	if (taken < 0)
		return -1;
	http->head_size += (size_t)taken;
	if (http->head_size > HEAD_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "the head is longer than 64 KiB");
	return http->stage == HTTP_AT_HEAD ? 0 : find_framing(http, err);
}

int sbx_http_read_chunks(struct sbx_http *http, struct sbx_buf *in, struct sbx_buf *content,
			 struct sbx_error *err)
{
	http->content = content;
	return parse(http, in, err) < 0 ? -1 : 0;
}

const char *sbx_http_next(const struct sbx_http *http, const char *name)
{
	const char *next = name ? sbx_http_value(sbx_http_value(name)) : http->headers.data;

	return http->headers.size && next < http->headers.data + http->headers.size ? next : NULL;
}

const char *sbx_http_header(const struct sbx_http *http, const char *wanted, int *count)
{
	const char *first = NULL;
	int found = 0;

	HTTP_EACH_HEADER(name, http)
		if (strcasecmp(name, wanted) == 0 && !found++)
			first = sbx_http_value(name);
	if (count)
		*count = found;
	return first;
}

static bool lists(const char *list, const char *word)
{
	for (size_t size; *(list += strspn(list, ", \t")); list += size) {
		size = strcspn(list, ", \t");
		if (strncasecmp(list, word, size) == 0 && !word[size])
			return true;
	}
	return false;
}

bool sbx_http_is_hop_by_hop(const struct sbx_http *http, const char *name)
{
	for (size_t i = 0; i < SBX_COUNT(hop_by_hop); i++)
		if (strcasecmp(name, hop_by_hop[i]) == 0)
			return true;
	/* Without its length, a body would be read as the next request. */
	return strcasecmp(name, "content-length") != 0 && lists(http->connection, name);
}
