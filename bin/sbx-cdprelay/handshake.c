/*
 * The two heads of a WebSocket handshake, each checked and then written anew. The client may be a
 * web page or another user, and the browser is whatever the computer chooses to run.
 */
#include <strings.h>

#include "cdprelay.h"
#include "lib/text.h"

#define BROWSER_PATH_MAX 256
#define BROWSER_PATH_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/-_."
/* What the client is answered must fit its socket's buffer at once. */
#define ANSWER_MAX SBX_KIB(2)

/* The value of a header that stands exactly once, or else "". */
static const char *sole(const struct sbx_http *http, const char *name)
{
	int count;
	const char *value = sbx_http_header(http, name, &count);

	return count == 1 ? value : "";
}

static bool upgrades(const struct sbx_http *http)
{
	return http->parser.upgrade && strcasecmp(sole(http, "upgrade"), "websocket") == 0;
}

static bool host_is_ours(const char *host, int port)
{
	SBX_FREE char *address = sbx_format("127.0.0.1:%d", port);
	SBX_FREE char *name = sbx_format("localhost:%d", port);

	return sbx_equal(host, address) || strcasecmp(host, name) == 0;
}

/* In a time that depends only on the length, which is no secret. */
static bool path_is(const struct sbx_buf *given, const char *path)
{
	volatile unsigned char difference = 0;

	if (given->size != strlen(path))
		return false;
	for (size_t i = 0; i < given->size; i++)
		difference |= (unsigned char)(given->data[i] ^ path[i]);
	return !difference;
}

/* The path comes last, so that a web page learns nothing about it. */
int handshake_check(const struct sbx_http *request, const struct url *url, struct sbx_error *err)
{
	if (sbx_http_header(request, "origin", NULL) ||
	    sbx_http_header(request, "sec-websocket-origin", NULL))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"a request with an Origin may come from a web page");
	if (!host_is_ours(sole(request, "host"), url->port))
		return sbx_fail(err, SBX_PERMISSION_DENIED, "the Host must be 127.0.0.1:%d",
				url->port);
	if (request->parser.method != HTTP_GET || !request->parser.http_minor ||
	    request->stage != HTTP_AT_END || !upgrades(request) ||
	    !*sole(request, "sec-websocket-key") ||
	    !sbx_equal(sole(request, "sec-websocket-version"), "13"))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"only a WebSocket upgrade is served; use the ws:// URL as it is");
	if (!path_is(&request->line, url->path) || sbx_time_ms() >= url->expires_ms)
		return sbx_fail(err, SBX_PERMISSION_DENIED, "the URL is wrong or has expired");
	return 0;
}

/* Of the peer's headers only WebSocket's own pass: no cookie, credential or location. */
static void end_head(struct sbx_buf *out, const struct sbx_http *http)
{
	static const char prefix[] = "sec-websocket-";

	sbx_buf_add_text(out, "Upgrade: websocket\r\nConnection: Upgrade\r\n");
	HTTP_EACH_HEADER(name, http) {
		if (strncasecmp(name, prefix, sizeof(prefix) - 1) != 0)
			continue;

		SBX_FREE char *line = sbx_format("%s: %s\r\n", name, sbx_http_value(name));

		sbx_buf_add_text(out, line);
	}
	sbx_buf_add_text(out, "\r\n");
}

int handshake_ask(struct sbx_buf *out, const struct sbx_http *request, jv browser,
		  struct sbx_error *err)
{
	const char *path = sbx_json_text(browser, "path") ?: "";
	size_t size = sbx_json_size(sbx_json_get(browser, "path"));
	int64_t port = sbx_json_integer(browser, "port", 0);

	if (path[0] != '/' || size > BROWSER_PATH_MAX ||
	    strspn(path, BROWSER_PATH_LETTERS) != size || port < 1 || port > UINT16_MAX)
		return sbx_fail(err, SBX_INTERNAL,
				"the computer gave no valid address for its browser");

	SBX_FREE char *start =
		sbx_format("GET %s HTTP/1.1\r\nHost: 127.0.0.1:%d\r\n", path, (int)port);

	sbx_buf_add_text(out, start);
	end_head(out, request);
	return 0;
}

/* Clients follow redirects, by which a computer could have them call on this machine's servers. */
int handshake_answer(struct sbx_buf *out, const struct sbx_http *response, struct sbx_error *err)
{
	if (response->parser.status_code != 101 || !upgrades(response))
		return sbx_fail(err, SBX_INTERNAL, "the browser answered %d, and did not upgrade",
				response->parser.status_code);
	sbx_buf_add_text(out, "HTTP/1.1 101 Switching Protocols\r\n");
	end_head(out, response);
	if (out->size > ANSWER_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "the browser's answer is too long");
	return 0;
}

/* Clients show little but the status line, so the code stands there too. */
void handshake_refuse(struct sbx_buf *out, int status, const struct sbx_error *err)
{
	const char *code = sbx_code_name(err->code);
	SBX_FREE char *message = sbx_text_printable(err->message);
	SBX_FREE char *body = sbx_format("sbx-cdprelay: %s (%s)\n", message, code);
	SBX_FREE char *text = sbx_format("HTTP/1.1 %d %s\r\n"
					 "Connection: close\r\n"
					 "Content-Type: text/plain; charset=utf-8\r\n"
					 "X-Content-Type-Options: nosniff\r\n"
					 "Content-Length: %zu\r\n\r\n%s",
					 status, code, strlen(body), body);

	sbx_buf_add_text(out, text);
}
