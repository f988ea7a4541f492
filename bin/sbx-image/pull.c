/* Pulls an image by the OCI distribution protocol: logs in when asked to, and tries again. */
#include "lib/text.h"
#include "registry.h"

#define TRIES 5
#define FIRST_WAIT_MS 100
#define WAIT_MAX_MS SBX_SECONDS(20)
/* A try that has brought this much does not count. */
#define HEADWAY_BYTES SBX_MIB(1)

#define MANIFEST_TYPES                                                           \
	TYPE_INDEX ", " TYPE_MANIFEST ", "                                       \
		   "application/vnd.docker.distribution.manifest.list.v2+json, " \
		   "application/vnd.docker.distribution.manifest.v2+json"

struct pull {
	struct work *work;
	struct sbx_reference reference;
	struct http http;
	bool loopback;
	char *authorization;
	/* Of the last response. */
	long status;
	struct decoder *decoder;
};

static int to_text(void *data, const char *bytes, size_t size, struct sbx_error *err)
{
	struct sbx_buf *text = data;

	if (text->size + size > DOCUMENT_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "it is larger than %d MiB",
				(int)(DOCUMENT_MAX >> 20));
	sbx_buf_add(text, bytes, size);
	return 0;
}

static int to_decoder(void *data, const char *bytes, size_t size, struct sbx_error *err)
{
	struct pull *pull = data;

	pull->work->tally->fetched += (int64_t)size;
	return decoder_feed(pull->decoder, bytes, size, err);
}

static int fetch_patiently(struct pull *pull, struct http_request *request,
			   struct http_response *response, struct sbx_error *err)
{
	for (int tries = 1;; tries++) {
		int64_t before = request->offset, wait_ms;

		if (http_fetch(&pull->http, request, response, err) == 0)
			return 0;
		pull->status = response->status;
		if (request->offset - before >= HEADWAY_BYTES)
			tries = 1;
		wait_ms = SBX_MAX(response->retry_after_ms, (int64_t)FIRST_WAIT_MS << (tries - 1));
		if (!response->transient || tries == TRIES || wait_ms > WAIT_MAX_MS ||
		    (response->no_tls && pull->loopback))
			return -1;
		usleep((useconds_t)wait_ms * 1000);
	}
}

static char *basic_authorization(jv credentials)
{
	const char *username = sbx_json_text(credentials, "username");
	SBX_FREE char *pair =
		sbx_format("%s:%s", username ?: "", sbx_json_text(credentials, "password") ?: "");
	SBX_BUF encoded = { 0 };

	sbx_base64_encode(&encoded, pair, strlen(pair));
	return username ? sbx_format("Basic %s", sbx_buf_text(&encoded)) : NULL;
}

static char *bearer_authorization(const struct sbx_buf *text, struct sbx_error *err)
{
	SBX_JSON answer = jv_invalid();
	const char *token = NULL;

	if (document_parse(text, NULL, &answer, err) == 0)
		token = sbx_json_text(answer, "token");
	if (!token || !*token)
		token = sbx_json_text(answer, "access_token");
	if (token && *token && !strpbrk(token, "\r\n"))
		return sbx_format("Bearer %s", token);
	sbx_error_set(err, SBX_INTERNAL, "the registry's token service gives no token");
	return NULL;
}

/* The scope is ours to say: a registry gets no token for more than this pull. */
static char *ask_for_token(struct pull *pull, jv challenge, jv credentials, struct sbx_error *err)
{
	const char *realm = sbx_json_text(challenge, "realm");
	const char *refresh = sbx_json_text(credentials, "identityToken");
	SBX_FREE char *scope = sbx_format("repository:%s:pull", pull->reference.repository);
	SBX_FREE char *basic = refresh ? NULL : basic_authorization(credentials);
	struct http_response response;
	SBX_BUF fields = { 0 };
	SBX_BUF text = { 0 };

	http_add_field(&fields, "scope", scope);
	http_add_field(&fields, "service", sbx_json_text(challenge, "service"));
	if (refresh) {
		http_add_field(&fields, "grant_type", "refresh_token");
		http_add_field(&fields, "client_id", "sbx");
		http_add_field(&fields, "refresh_token", refresh);
	}

	SBX_FREE char *url = refresh ? sbx_strdup(realm)
				     : sbx_format("%s%c%s", realm, strchr(realm, '?') ? '&' : '?',
						  sbx_buf_text(&fields));
	struct http_request request = { url,  basic,   refresh ? sbx_buf_text(&fields) : NULL,
					NULL, to_text, &text };

	if (fetch_patiently(pull, &request, &response, err) == 0)
		return bearer_authorization(&text, err);
	sbx_error_wrap(err, "log in");
	return NULL;
}

/* Where there is nothing to log in with, the error stays the registry's refusal. */
static int log_in(struct pull *pull, const char *header, struct sbx_error *err)
{
	jv credentials = sbx_json_get(pull->work->args, "credentials");
	SBX_JSON challenge = challenge_parse(header);
	const char *scheme = sbx_json_text(challenge, "scheme");

	free(pull->authorization);
	pull->authorization = sbx_equal(scheme, "bearer")
				      ? ask_for_token(pull, challenge, credentials, err)
			      : scheme ? basic_authorization(credentials)
				       : NULL;
	return pull->authorization ? 0 : -1;
}

static char *url_of(const struct pull *pull, const char *kind, const char *version)
{
	const char *registry = pull->reference.registry;

	return sbx_format("%s://%s/v2/%s/%s/%s", pull->http.plain ? "http" : "https",
			  sbx_equal(registry, "docker.io") ? "registry-1.docker.io" : registry,
			  pull->reference.repository, kind, version);
}

static int fetch(struct pull *pull, const char *kind, const char *version,
		 struct http_request request, struct sbx_error *err)
{
	/* A token may expire in the course of a long layer, but not with nothing to show for it. */
	for (int64_t logged_in_at = -1;;) {
		SBX_FREE char *url = url_of(pull, kind, version);
		struct http_response response;

		request.url = url;
		request.authorization = pull->authorization;
		if (fetch_patiently(pull, &request, &response, err) == 0)
			return 0;
		/* As with Docker, a registry on this machine need not have TLS. */
		if (response.no_tls && pull->loopback && !pull->http.plain &&
		    !pull->authorization) {
			pull->http.plain = true;
			continue;
		}
		if (response.status != 401)
			return -1;
		if (logged_in_at == request.offset || log_in(pull, response.challenge, err) < 0)
			break;
		logged_in_at = request.offset;
	}
	if (err->code != SBX_PERMISSION_DENIED || !pull->status)
		return -1;
	return sbx_fail(err, err->code, "%s; check the name, and docker login %s", err->message,
			pull->reference.registry);
}

static int read_document(void *data, const char *version, bool manifest, struct sbx_buf *text,
			 struct sbx_error *err)
{
	struct http_request request = { .accept = manifest ? MANIFEST_TYPES : NULL, to_text, text };

	return fetch(data, manifest ? "manifests" : "blobs", version, request, err);
}

static int read_layer(void *data, const struct layer *layer, struct decoder *decoder,
		      struct sbx_error *err)
{
	struct pull *pull = data;

	/* Its connections are our parent's. */
	pull->http.curl = NULL;
	pull->decoder = decoder;
	return fetch(pull, "blobs", layer->digest,
		     (struct http_request){ .sink = to_decoder, .data = pull }, err);
}

int pull_run(struct work *work, jv *result, struct sbx_error *err)
{
	struct pull pull = { work, .http = { sbx_json_get(work->args, "egress"),
					     sbx_json_flag(work->args, "private") } };
	struct origin origin = { read_document, read_layer, &pull };
	const char *name = sbx_json_text(work->args, "name"), *version = pull.reference.version;
	SBX_JSON manifest = jv_invalid();
	SBX_BUF text = { 0 };
	int status = sbx_reference_parse(name, &pull.reference, err);

	pull.loopback = http_is_loopback(pull.reference.registry);
	status = status ?: read_document(&pull, version, true, &text, err);
	if (status == 0 &&
	    document_parse(&text, sbx_digest_digits(version) ? version : NULL, &manifest, err) < 0)
		status = sbx_wrap(err, "its manifest");
	status = status ?: image_of_manifest(work, &origin, manifest, result, err);
	/* A stranger's label does not get to show it this machine's files. */
	if (status == 0 && sbx_json_flag(*result, "host"))
		status = sbx_fail(err, SBX_UNSUPPORTED,
				  "it lies over the image \"host\", so it can only be imported");
	free(pull.authorization);
	return status < 0 ? sbx_wrap(err, "%s", name) : 0;
}
