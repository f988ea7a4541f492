/* What the files of sbx-cdprelay share. */
#pragma once

#include "lib/client/client.h"
#include "lib/http/http.h"

#define URL_ORIGIN "ws://127.0.0.1:"
#define URL_ID_BYTES 8

/* The one URL that a relay serves. */
struct url {
	char *computer_id;
	int port;
	char id[2 * URL_ID_BYTES + 1];
	/* "/ID/SECRET". */
	char *path;
	int64_t expires_ms;
};

/* relay.c */

/* Leaves a relay running, and returns its URL. The event loop must not have been used. */
char *relay_start(const char *computer, int64_t ttl_ms, struct sbx_error *err);

/* visit.c */

/* Takes a client's socket. `ended` is called whenever a connection has gone. */
void visit_start(int fd, const struct url *url, sbx_callback *ended);
bool visits_remain(void);

/* handshake.c */

int handshake_check(const struct sbx_http *request, const struct url *url, struct sbx_error *err);
/* The head to send on to the browser, which the first result of cdp.connect describes. */
int handshake_ask(struct sbx_buf *out, const struct sbx_http *request, jv browser,
		  struct sbx_error *err);
/* The head to send back to the client. */
int handshake_answer(struct sbx_buf *out, const struct sbx_http *response, struct sbx_error *err);
void handshake_refuse(struct sbx_buf *out, int status, const struct sbx_error *err);

/* roster.c */

/* Finds the folder: before any of the others. */
int roster_open(struct sbx_error *err);
int roster_add(const struct url *url, struct sbx_error *err);
void roster_remove(const char *id);
/* Of the relays that live. */
jv roster_list(void);
/* Returns once that relay has ended. */
int roster_revoke(const char *id, struct sbx_error *err);
