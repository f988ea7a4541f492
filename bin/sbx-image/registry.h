/* Talking to a registry, which is hostile, as is every host that it sends us to. */
#pragma once

#include "work.h"

/* http.c */

/* One process's way out. */
struct http {
	/* The section of sbx.json. */
	jv egress;
	/* May reach private addresses; and may use plain HTTP, to loopback. */
	bool private, plain;
	void *curl;
};

struct http_request {
	const char *url;
	/* Optional. The first two go only to the URL's own host, and never after a redirect from
	 * it. */
	const char *authorization, *form, *accept;
	/* Gets the body of a success, from `offset` on. */
	int (*sink)(void *data, const char *bytes, size_t size, struct sbx_error *err);
	void *data;
	/* Grows as the sink takes bytes, so that asking again goes on from there. */
	int64_t offset;
};

struct http_response {
	/* 0 if there was none, or it broke off. */
	long status;
	/* It may pass, if asked again; and no sooner than this. */
	bool transient;
	int64_t retry_after_ms;
	bool no_tls;
	/* WWW-Authenticate, if it was the URL's own host that asked. */
	char challenge[2048];
	/* The start of a failure's body. */
	char complaint[1024];
};

/* Follows redirects. Fails for any status but success. */
int http_fetch(struct http *http, struct http_request *request, struct http_response *response,
	       struct sbx_error *err);
/* Whether HOST[:PORT] is this machine by its very name. */
bool http_is_loopback(const char *authority);
/* Adds NAME=VALUE to a query or form, if there is a value. */
void http_add_field(struct sbx_buf *fields, const char *name, const char *value);

/* challenge.c */

/* Gives {scheme, and its parameters} in lower-case keys: of Bearer if it is offered, else Basic. */
jv challenge_parse(const char *header);
