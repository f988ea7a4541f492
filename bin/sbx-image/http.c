/*
 * One request, by libcurl. Redirects are followed here, since each hop needs its own decisions:
 * whether it goes by the proxy, which addresses it may reach, and whether it gets the credentials.
 */
#include <curl/curl.h>
#include <openssl/x509.h>

#include "lib/net/net.h"
#include "registry.h"

#define REDIRECTS_MAX 10
#define CONNECT_MS SBX_SECONDS(15)
#define STALL_SECONDS 30L
#define STALL_BYTES_PER_SECOND 100L
#define COMPLAINT_MAX SBX_MIB(1)

struct hop {
	struct http *http;
	struct http_request *request;
	struct http_response *response;
	char host[SBX_HOST_SIZE];
	int port;
	bool secure, proxied;
	/* How much of this response's body has come. */
	int64_t received;
	/* Why a callback gave up. */
	struct sbx_error refusal;
};

static bool address_is_loopback(const struct sbx_net *address)
{
	static const struct sbx_net ipv4 = { AF_INET, 8, { 127 } };
	static const struct sbx_net ipv6 = { AF_INET6, 128, { [15] = 1 } };

	return sbx_net_covers(&ipv4, address) || sbx_net_covers(&ipv6, address);
}

bool http_is_loopback(const char *authority)
{
	char host[SBX_HOST_SIZE];
	struct sbx_net address;
	struct sbx_error err;
	int port;

	return sbx_authority_parse(authority, strlen(authority), host, &port, &err) == 0 &&
	       (sbx_equal(host, "localhost") ||
		(sbx_address_parse(host, &address) && address_is_loopback(&address)));
}

void http_add_field(struct sbx_buf *fields, const char *name, const char *value)
{
	char *escaped = value ? curl_easy_escape(NULL, value, 0) : NULL;
	SBX_FREE char *field =
		escaped ? sbx_format("%s%s=%s", fields->size ? "&" : "", name, escaped) : NULL;

	sbx_buf_add_text(fields, field ?: "");
	curl_free(escaped);
}

static int check_address(const struct hop *hop, const struct sbx_net *address,
			 struct sbx_error *err)
{
	if (!hop->http->private && sbx_address_is_private(address))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"%s is at a private address, which only the operator may pull from",
				hop->host);
	return 0;
}

static curl_socket_t open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *to)
{
	struct hop *hop = data;
	struct sbx_net address;

	(void)purpose;
	if (!sbx_address_from(&to->addr, &address) ||
	    (!hop->proxied && check_address(hop, &address, &hop->refusal) < 0))
		return CURL_SOCKET_BAD;
	return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

static size_t on_body(char *bytes, size_t one, size_t size, void *data)
{
	struct hop *hop = data;
	struct http_request *request = hop->request;
	char *complaint = hop->response->complaint;
	int64_t before = hop->received;
	long status = 0;

	(void)one;
	curl_easy_getinfo(hop->http->curl, CURLINFO_RESPONSE_CODE, &status);
	hop->received += (int64_t)size;
	if (status != 200 && status != 206) {
		int64_t room = (int64_t)sizeof(hop->response->complaint) - 1 - before;

		if (room > 0)
			*(char *)mempcpy(complaint + before, bytes, SBX_MIN(size, (size_t)room)) =
				0;
		return hop->received > COMPLAINT_MAX ? 0 : size;
	}

	/* A server that knows no ranges starts again. */
	size_t known = status == 200 ? (size_t)SBX_MIN(request->offset - before, (int64_t)size) : 0;

	if (request->sink(request->data, bytes + known, size - known, &hop->refusal) < 0)
		return 0;
	request->offset += (int64_t)(size - known);
	return size;
}

static int parse_url(const char *url, struct hop *hop, struct sbx_error *err)
{
	char *scheme = NULL, *host = NULL, *port = NULL;
	CURLU *parsed = curl_url();
	bool valid = !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
		     !curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) &&
		     !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
		     !curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) &&
		     sbx_host_parse(host, strlen(host), hop->host, err) == 0;

	hop->secure = sbx_equal(scheme, "https");
	hop->port = valid ? (int)strtol(port, NULL, 10) : 0;
	valid &= hop->secure || sbx_equal(scheme, "http");
	curl_free(scheme);
	curl_free(host);
	curl_free(port);
	curl_url_cleanup(parsed);
	return valid ? 0 : sbx_fail(err, SBX_INVALID_REQUEST, "the registry names a malformed URL");
}

static int plan_hop(const char *url, struct hop *hop, struct sbx_error *err)
{
	jv egress = hop->http->egress;
	struct sbx_net address;

	if (parse_url(url, hop, err) < 0)
		return -1;

	bool loopback = http_is_loopback(hop->host);

	if (!hop->secure && !(hop->http->plain && loopback))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"the registry sends us to %s without TLS", hop->host);
	hop->proxied = !loopback && sbx_upstream_for(egress, hop->host, hop->port);
	/* Behind a proxy, an address that is spelt out is the only one that we see. */
	return sbx_address_parse(hop->host, &address) ? check_address(hop, &address, err) : 0;
}

static void configure(struct hop *hop, const char *url)
{
	jv egress = hop->http->egress;
	CURL *curl = hop->http->curl;

	curl_easy_reset(curl);
	curl_easy_setopt(curl, CURLOPT_URL, url);
	curl_easy_setopt(curl, CURLOPT_USERAGENT, "sbx/" PACKAGE_VERSION);
	curl_easy_setopt(curl, CURLOPT_PROXY,
			 hop->proxied ? sbx_json_text(egress, "upstream") : "");
	curl_easy_setopt(curl, CURLOPT_PROXYPORT, 80L);
	curl_easy_setopt(curl, CURLOPT_NOPROXY, "");
	/* The system's authorities are looked up one by one: parsing them all takes 50 ms. */
	curl_easy_setopt(curl, CURLOPT_CAPATH, X509_get_default_cert_dir());
	curl_easy_setopt(curl, CURLOPT_CAINFO, sbx_json_text(egress, "caFile"));
	curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS,
			 (long)sbx_json_integer(egress, "connectTimeout", CONNECT_MS));
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
	curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_SECOND);
	curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)SBX_KIB(256));
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
	curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, hop);
	curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
	curl_easy_setopt(curl, CURLOPT_WRITEDATA, hop);
}

static void add_header(struct curl_slist **headers, const char *name, const char *value)
{
	SBX_FREE char *line = value ? sbx_format("%s: %s", name, value) : NULL;

	if (line)
		*headers = curl_slist_append(*headers, line);
}

static void keep_challenge(CURL *curl, struct http_response *response)
{
	struct curl_header *header;

	for (size_t i = 0;
	     !curl_easy_header(curl, "WWW-Authenticate", i, CURLH_HEADER, -1, &header); i++) {
		size_t used = strlen(response->challenge);

		snprintf(response->challenge + used, sizeof(response->challenge) - used, "%s,",
			 header->value);
	}
}

static int explain(const struct hop *hop, CURLcode code, const char *detail, struct sbx_error *err)
{
	bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
	bool absent = code == CURLE_COULDNT_RESOLVE_HOST || code == CURLE_COULDNT_CONNECT;

	if (hop->refusal.code) {
		*err = hop->refusal;
		return -1;
	}
	hop->response->no_tls = code == CURLE_SSL_CONNECT_ERROR;
	hop->response->transient = !untrusted;
	return sbx_fail(err,
			untrusted			   ? SBX_PERMISSION_DENIED
			: absent			   ? SBX_NOT_FOUND
			: code == CURLE_OPERATION_TIMEDOUT ? SBX_TIMEOUT
							   : SBX_INTERNAL,
			"%s %s%s: %s%s",
			hop->received ? "the transfer broke off from" : "cannot reach", hop->host,
			hop->proxied ? " by the upstream proxy" : "",
			*detail ? detail : curl_easy_strerror(code),
			untrusted ? "; for a private authority, see caFile in sbx.json(5)" : "");
}

/* `own`: this is still the host that the request was made for. */
static int perform(struct hop *hop, const char *url, bool own, struct sbx_error *err)
{
	const struct http_request *request = hop->request;
	SBX_FREE char *range = sbx_format("bytes=%lld-", (long long)request->offset);
	char detail[CURL_ERROR_SIZE] = "";
	struct curl_slist *headers = NULL;
	CURL *curl = hop->http->curl;
	curl_off_t seconds = 0;
	CURLcode code;

	configure(hop, url);
	add_header(&headers, "Accept", request->accept);
	add_header(&headers, "Authorization", own ? request->authorization : NULL);
	add_header(&headers, "Range", request->offset ? range : NULL);
	curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
	if (own && request->form)
		curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->form);
	code = curl_easy_perform(curl);
	curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
	curl_slist_free_all(headers);
	if (code != CURLE_OK)
		return explain(hop, code, detail, err);
	curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &hop->response->status);
	curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
	hop->response->retry_after_ms = SBX_SECONDS(SBX_MIN(seconds, 86400));
	if (own)
		keep_challenge(curl, hop->response);
	return 0;
}

/* A registry says why in {"errors": [{"message": ...}]}. */
static int judge(const struct hop *hop, struct sbx_error *err)
{
	struct http_response *response = hop->response;
	long status = response->status;
	SBX_JSON body = jv_invalid();

	if (status == 200 || status == 206)
		return 0;
	response->transient = status == 408 || status == 429 || status >= 500;
	sbx_json_parse(response->complaint, strlen(response->complaint), &body, err);

	const char *why = sbx_json_text(sbx_json_at(sbx_json_get(body, "errors"), 0), "message");

	return sbx_fail(err,
			status == 401 || status == 403 ? SBX_PERMISSION_DENIED
			: status == 404		       ? SBX_NOT_FOUND
			: status == 429		       ? SBX_LIMIT_EXCEEDED
						       : SBX_INTERNAL,
			"%s answers %ld%s%.200s", hop->host, status, why ? ", " : "", why ?: "");
}

int http_fetch(struct http *http, struct http_request *request, struct http_response *response,
	       struct sbx_error *err)
{
	SBX_FREE char *url = sbx_strdup(request->url);
	struct hop first;
	bool own = true;

	http->curl = http->curl ?: curl_easy_init();
	if (!http->curl)
		abort();
	for (int hops = 0; hops <= REDIRECTS_MAX; hops++) {
		struct hop hop = { http, request, response };
		const char *next = NULL;

		*response = (struct http_response){ 0 };
		if (plan_hop(url, &hop, err) < 0)
			return -1;
		if (hops == 0)
			first = hop;
		own &= sbx_equal(hop.host, first.host) && hop.port == first.port &&
		       hop.secure == first.secure;
		if (perform(&hop, url, own, err) < 0)
			return -1;
		curl_easy_getinfo(http->curl, CURLINFO_REDIRECT_URL, &next);
		if (!next || response->status / 100 != 3)
			return judge(&hop, err);
		free(url);
		url = sbx_strdup(next);
	}
	return sbx_fail(err, SBX_LIMIT_EXCEEDED, "the registry redirects more than %d times",
			REDIRECTS_MAX);
}
