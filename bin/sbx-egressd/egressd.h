/* What the parts of sbx-egressd share. The data path has its own header, flow.h. */
#pragma once

#include <openssl/ssl.h>

#include "lib/net/net.h"
#include "lib/service/db.h"
#include "lib/service/service.h"

struct flow;

/* How a connection ended or why it was refused: its name, whether that is a denial, its status. */
#define REASONS(X)                                         \
	X(ALLOWED, allowed, false, 200)                    \
	X(NOT_ALLOWED, not_allowed, true, 403)             \
	X(PRIVATE_ADDRESS, private_address, true, 403)     \
	X(UNKNOWN_ADDRESS, unknown_address, true, 403)     \
	X(SNI_MISMATCH, sni_mismatch, true, 403)           \
	X(HOST_MISMATCH, host_mismatch, true, 403)         \
	X(MALFORMED, malformed, true, 400)                 \
	X(HEADER_TIMEOUT, header_timeout, true, 408)       \
	X(TOKEN_MISSING, token_missing, true, 407)         \
	X(TOKEN_INVALID, token_invalid, true, 407)         \
	X(TOKEN_EXPIRED, token_expired, true, 407)         \
	X(TOKEN_REVOKED, token_revoked, true, 407)         \
	X(CLIENT_TLS, client_tls, true, 400)               \
	X(RATE_LIMITED, rate_limited, true, 429)           \
	X(AUDIT_UNAVAILABLE, audit_unavailable, true, 503) \
	X(NOT_RESOLVED, not_resolved, false, 502)          \
	X(CONNECT_FAILED, connect_failed, false, 502)      \
	X(CONNECT_TIMEOUT, connect_timeout, false, 504)    \
	X(SERVER_TLS, server_tls, false, 502)              \
	X(BAD_RESPONSE, bad_response, false, 502)          \
	X(IDLE_TIMEOUT, idle_timeout, false, 504)          \
	X(WITHDRAWN, withdrawn, false, 403)                \
	X(SHUTDOWN, shutdown, false, 503)

enum reason {
#define X(constant, name, denial, status) REASON_##constant,
	REASONS(X)
#undef X
		REASON_COUNT
};

struct reason_info {
	const char *name;
	bool denial;
	int status;
};

extern const struct reason_info reasons[];

/* settings.c: the "egress" section of sbx.json. */

struct settings {
	/* Changes with the file. */
	unsigned version;
	int64_t connect_ms, header_ms, idle_ms, drain_ms;
	/* The upstream proxy, if its port is not 0, and the value of our Proxy-Authorization. */
	char upstream_host[SBX_HOST_SIZE];
	int upstream_port;
	char *upstream_credentials;
	/* The whole section. */
	jv json;
};

extern struct settings settings;

/* Takes up a change. A bad one changes nothing. */
int settings_refresh(struct sbx_error *err);
/* The same, and it also fails while the file is at fault in any other way. */
int settings_check(struct sbx_error *err);

/* account.c: token buckets. */

struct account;

struct account *account_get(const char *name);
/* Changes, and returns, how many flows it has. */
long account_flows(struct account *account, int change);
bool account_may_connect(struct account *account);
/* How many bytes it may move now; they are paid for after. */
int64_t account_allowance(struct account *account);
void account_pay(struct account *account, int64_t bytes);
/* It is past its audit quota: it may not connect for a while. */
void account_suspend(const char *name);

/* source.c: whose traffic it is, a computer's or a token's, and where that may go. */

struct permit {
	struct sbx_rule rule;
	bool allow;
	/* 0 is never. */
	int64_t expires_ms;
};

struct opening {
	struct sbx_net net;
	int64_t expires_ms;
};

struct secret {
	char *name, *placeholder, *value;
	struct sbx_rule rule;
	/* Our end of TLS for its host, once it has been needed. */
	SSL_CTX *server;
};

struct source {
	int references, flows;
	/* The members that its records have: computerId, account, taskId, tokenId and so on. */
	jv identity;
	char *identity_text;
	struct account *account;
	/* Its records count against the account's audit quota. */
	bool metered;
	/* The last permit that matches decides. */
	struct permit *permits;
	size_t permit_count;
	struct opening *openings;
	size_t opening_count;
	/* When something of it first expires, or 0. */
	int64_t review_ms;

	/* Of a computer. */
	struct secret *secrets;
	size_t secret_count;
	X509 *authority;
	EVP_PKEY *authority_key;
	struct stand_in *names;
	size_t name_count;
	/* Its latest refusals, as "HOST:PORT": reason. */
	jv refused;

	/* Refusals in the current window, and the counts of those that got no record of their own.
	 */
	int64_t window_ms, refusals;
	int64_t *merged;
	LIST_ENTRY(source) merging;
};

/* Consumes the identity. */
struct source *source_new(jv identity, bool metered);
struct source *source_hold(struct source *source);
void source_put(struct source *source);
void source_permit(struct source *source, const struct sbx_rule *rule, bool allow,
		   int64_t expires_ms);
void source_open(struct source *source, const struct sbx_net *net, int64_t expires_ms);
/* Has all its permits end by then. */
void source_expire(struct source *source, int64_t expires_ms);
/* Takes all permits and openings away. */
void source_clear(struct source *source);
bool source_allows(const struct source *source, const char *host, int port);
bool source_reaches(const struct source *source, const struct sbx_net *address);
/* Parses a rule that is to allow, and refuses a wildcard over a public suffix. */
int source_rule_parse(const char *text, int usual_ports, bool foreign, struct sbx_rule *rule,
		      struct sbx_error *err);

/* flow.c */

/* Ends the flows that their source no longer permits; with NULL, those of every source. */
void flows_review(const struct source *source);
/* Lets flows finish for a while, and ends the rest. Runs the loop. */
void flows_drain(void);

/* resolve.c: names, on the host. */

#define ADDRESSES_MAX 8

struct addresses {
	size_t count;
	struct sbx_net list[ADDRESSES_MAX];
};

struct lookup;

/* `failure` is set if there are none. May call back before it returns, and then gives NULL. */
struct lookup *resolve(const char *host,
		       void (*done)(void *data, const struct addresses *found, const char *failure),
		       void *data);
void resolve_cancel(struct lookup *lookup);
/* Only what is known without asking anyone: an address itself, or the hosts file. */
void resolve_offline(const char *host, struct addresses *found);
bool address_is_own(const struct sbx_net *address);

/* names.c: names, inside a computer. */

struct stand_in {
	uint32_t address;
	char *host;
};

/* Adds the answer to a DNS query to `reply`, or nothing where none is due. */
void names_answer(struct source *source, const char *query, size_t size, struct sbx_buf *reply);
/* The name that a stand-in address was given for, or NULL. */
const char *names_find(const struct source *source, uint32_t address);
void names_free(struct source *source);

/* mask.c: takes secrets out of a stream. */

struct mask;

struct mask *mask_new(void);
/* False if it has too many already. */
bool mask_add(struct mask *mask, const char *value);
/* What could be the start of a secret is kept back until more comes, or `last`. */
void mask_pass(struct mask *mask, const char *bytes, size_t size, bool last, struct sbx_buf *out);
void mask_free(struct mask *mask);

/* secrets.c */

/* Writes a computer's file, and adds to *result what its provider needs: env and trust. */
int secrets_create(const char *id, jv wishes, jv values, jv *result, struct sbx_error *err);
int secrets_load(const char *id, struct source *source, struct sbx_error *err);
/* Allocates. */
char *secrets_path(const char *id);
void secrets_free(struct source *source);
/* The first of those for that target, after `after`. */
struct secret *secrets_next(const struct source *source, const char *host, int port,
			    const struct secret *after);
/* A header's value with the secrets in place of their placeholders. */
void secrets_reveal(const struct flow *flow, const char *value, struct sbx_buf *out);

/* authority.c: the certificate authority that one computer trusts. */

/* Without an issuer it is an authority. Otherwise it is for `names`, as "DNS:example.com". */
X509 *certificate_make(EVP_PKEY *key, const char *subject, const char *names, X509 *issuer,
		       EVP_PKEY *issuer_key);
/* Allocates. */
char *pem_of(X509 *certificate, EVP_PKEY *key);
/* The SHA-256 of its public part, in base64. */
jv pin_of(EVP_PKEY *key);
int tls_fail(const char *what, struct sbx_error *err);

/* store.c: rules, keys and revocations. */

extern struct sbx_db *store;

int store_open(bool writing, struct sbx_error *err);

/* computers.c: the computers that are known here, and their sockets. */

/* Borrowed. Refuses one that sbx-spawn does not know. */
struct source *computer_source(const char *id, struct sbx_error *err);
/* After its rules have changed: reads them again, and ends what they no longer allow. */
int computer_reload(const char *id, struct sbx_error *err);
/* Deletes what is kept for computers that have been removed. */
void computers_collect_soon(void);
void computers_detach(void);
sbx_handler computer_attach, computer_close;

/* gate.c: the sockets that a computer's sbx-devd hands over. */

struct gate;

struct gate *gate_open(const char *id, struct source *source, sbx_callback *lost, void *data,
		       struct sbx_error *err);
void gate_close(struct gate *gate);

/* rules.c */

sbx_handler rules_open, egress_change, egress_check, egress_show;

/* jwt.c */

struct key {
	char *id;
	/* HS256 has a secret, and RS256 a key. */
	char *secret;
	EVP_PKEY *rsa;
	int64_t retires_ms;
};

/* PEM is RS256, and any other text HS256. */
int key_parse(const char *id, const char *text, struct key *key, struct sbx_error *err);
void key_free(struct key *key);
const char *key_algorithm(const struct key *key);
char *jwt_sign(const struct key *key, jv claims, struct sbx_error *err);
/* Checks the signature, and nothing else. Gives the key that it was. */
const struct key *jwt_verify(const char *token, const struct key *keys, size_t count, jv *claims,
			     struct sbx_error *err);

/* tokens.c: from a token to its source. */

#define TOKEN_ISSUER "sandbox-egress-control"

/* Borrowed. Where it fails, a lapsed token still gives its source, for the record. */
enum reason tokens_source(const char *token, struct source **source, struct sbx_error *err);
/* Gives the claims of any token that is well signed, and of one that holds, until when. */
enum reason tokens_check(const char *token, jv *claims, int64_t *ends_ms, struct sbx_error *err);
/* Notices revocations and new keys. */
void tokens_review(void);
/* The newest, or NULL. */
const struct key *tokens_signing_key(void);
int tokens_load_keys(struct sbx_error *err);

/* issue.c */

sbx_handler egress_token, egress_refresh, egress_revoke, egress_rotate, egress_keys;

/* listen.c: the stand-alone proxy. */

struct listener {
	struct sbx_watch watch;
	struct sbx_timer retry;
	/* For mutual TLS. */
	SSL_CTX *tls;
	/* Of those who have shown no token; its openings are every token's. */
	struct source *anonymous;
};

/* NULL in the service. */
extern const struct listener *standalone;

int listen_run(jv options, struct sbx_error *err);

/* accept.c */

/* Accepts a few, and hands each to `take`. Fails only if the socket made us wait. */
int accept_some(struct sbx_watch *watch, struct sbx_timer *retry, void (*take)(void *data, int fd));

/* record.c */

struct event {
	const char *host;
	int port;
	enum reason reason;
	int64_t bytes_out, bytes_in, latency_ms, duration_ms;
};

void record_event(struct source *source, const struct event *event);
/* Whether records are getting through, so that a connection may begin. */
bool record_possible(void);
/* Waits a little for the last acknowledgement. Runs the loop. */
void record_finish(void);

/* commands.c */

typedef int command_run(const struct sbx_invocation *invocation, struct sbx_error *err);

command_run allow_run, deny_run, check_run, show_run, token_run, refresh_run, revoke_run,
	rotate_run, keys_run;
