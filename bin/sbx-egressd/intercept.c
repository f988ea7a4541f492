/*
 * Ends TLS for the host of a secret, and for no other: towards the computer under its own
 * authority, and towards the server with its certificate verified. Only then is a request read.
 */
#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "flow.h"
#include "lib/text.h"

static const unsigned char http1[] = "\x08http/1.1";

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *size,
			   const unsigned char *offered, unsigned offered_size, void *unused)
{
	(void)tls, (void)unused;
	return offered_size && SSL_select_next_proto((unsigned char **)chosen, size, http1,
						     sizeof(http1) - 1, offered,
						     offered_size) == OPENSSL_NPN_NEGOTIATED
		       ? SSL_TLSEXT_ERR_OK
		       : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static SSL_CTX *server_context(const struct source *source, const char *host)
{
	struct sbx_net address;
	SBX_FREE char *names =
		sbx_format("%s:%s", sbx_address_parse(host, &address) ? "IP" : "DNS", host);
	EVP_PKEY *key = EVP_EC_gen("P-256");
	X509 *certificate = certificate_make(key, "sbx-egressd", names, source->authority,
					     source->authority_key);
	SSL_CTX *context = certificate ? SSL_CTX_new(TLS_server_method()) : NULL;

	if (context) {
		SSL_CTX_use_certificate(context, certificate);
		SSL_CTX_use_PrivateKey(context, key);
		/* Chromium knows the authority only by its pin, which it looks for in the chain. */
		SSL_CTX_add1_chain_cert(context, source->authority);
		SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
		SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
	}
	X509_free(certificate);
	EVP_PKEY_free(key);
	return context;
}

/* It trusts the host's authorities, and the operator's "caFile". */
static SSL_CTX *client_context(void)
{
	static SSL_CTX *context;
	static unsigned version;
	const char *extra = sbx_json_text(settings.json, "caFile");

	if (context && version == settings.version)
		return context;
	SSL_CTX_free(context);
	version = settings.version;
	context = SSL_CTX_new(TLS_client_method());
	if (!context)
		abort();
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
	SSL_CTX_set_alpn_protos(context, http1, sizeof(http1) - 1);
	SSL_CTX_set_default_verify_paths(context);
	if (extra && !SSL_CTX_load_verify_file(context, extra))
		sbx_log("cannot read the authorities in %s", extra);
	return context;
}

/* Also within base64, as Basic credentials put it: there it may begin at any of three places. */
static void mask_everywhere(struct mask *mask, const char *value)
{
	mask_add(mask, value);
	for (size_t skip = 0; skip < 3; skip++) {
		size_t whole = (strlen(value) - skip) / 3 * 3;
		SBX_BUF encoded = { 0 };

		sbx_base64_encode(&encoded, value + skip, whole);
		if (whole)
			mask_add(mask, sbx_buf_text(&encoded));
	}
}

static int greet_server(struct flow *flow)
{
	int done = end_handshake(&flow->server);
	long verdict = SSL_get_verify_result(flow->server.tls);

	if (done < 0)
		return flow_refuse(flow, REASON_SERVER_TLS, "%s: %s; no secret was sent",
				   flow->host,
				   verdict != X509_V_OK ? X509_verify_cert_error_string(verdict)
							: "the TLS handshake failed");
	if (!done)
		return 0;
	flow->mask = mask_new();
	for (const struct secret *secret = NULL;
	     (secret = secrets_next(flow->source, flow->host, flow->port, secret));)
		mask_everywhere(flow->mask, secret->value);
	flow->phase = proxy_request;
	flow_expect(flow, REASON_IDLE_TIMEOUT);
	return 1;
}

/* The client first, so that a server's failure can be put to it in HTTP. */
static int greet_client(struct flow *flow)
{
	int done = end_handshake(&flow->client);
	SSL *tls = done > 0 ? SSL_new(client_context()) : NULL;
	struct sbx_net address;

	if (!done)
		return 0;
	if (!tls || !SSL_set1_host(tls, flow->host) ||
	    (!sbx_address_parse(flow->host, &address) &&
	     !SSL_set_tlsext_host_name(tls, flow->host))) {
		SSL_free(tls);
		return flow_close(flow, REASON_CLIENT_TLS);
	}
	SSL_set_connect_state(tls);
	end_secure(&flow->server, tls);
	flow->tongue = TONGUE_HTTP;
	flow->phase = greet_server;
	flow_expect(flow, REASON_CONNECT_TIMEOUT);
	return 1;
}

int intercept_start(struct flow *flow)
{
	struct secret *secret = secrets_next(flow->source, flow->host, flow->port, NULL);
	SSL *tls;

	/* Our answer to CONNECT is not part of TLS. */
	if (!end_flushed(&flow->client))
		return end_flush(&flow->client);
	if (!secret->server)
		secret->server = server_context(flow->source, flow->host);
	tls = secret->server ? SSL_new(secret->server) : NULL;
	if (!tls)
		return flow_close(flow, REASON_CLIENT_TLS);
	SSL_set_accept_state(tls);
	end_secure(&flow->client, tls);
	flow->phase = greet_client;
	flow_expect(flow, REASON_HEADER_TIMEOUT);
	return 1;
}
