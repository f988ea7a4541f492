/*
 * The stand-alone proxy, for containers that sbx did not start. Tokens are credentials, so it never
 * listens in clear text where a network could see them.
 */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <signal.h>

#include "flow.h"
#include "lib/file.h"
#include "lib/launch.h"
#include "lib/paths.h"
#include "lib/sock.h"

static struct listener listener;
const struct listener *standalone;

static int prepare_tls(jv options, struct sbx_error *err)
{
	const char *certificate = sbx_json_text(options, "tlsCert"),
		   *key = sbx_json_text(options, "tlsKey");
	const char *authority = sbx_json_text(options, "tlsClientCa");

	if (!certificate && !key && !authority)
		return 0;
	if (!certificate || !key || !authority)
		sbx_usage_error(
			"mutual TLS takes --tls-cert, --tls-key and --tls-client-ca together");
	listener.tls = SSL_CTX_new(TLS_server_method());
	if (!listener.tls || !SSL_CTX_use_certificate_chain_file(listener.tls, certificate))
		return tls_fail(certificate, err);
	if (!SSL_CTX_use_PrivateKey_file(listener.tls, key, SSL_FILETYPE_PEM) ||
	    !SSL_CTX_check_private_key(listener.tls))
		return tls_fail(key, err);
	if (!SSL_CTX_load_verify_file(listener.tls, authority))
		return tls_fail(authority, err);
	SSL_CTX_set_min_proto_version(listener.tls, TLS1_2_VERSION);
	SSL_CTX_set_verify(listener.tls, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, NULL);
	SSL_CTX_set_session_id_context(listener.tls, (const unsigned char *)"sbx", 3);
	return 0;
}

static int listen_on_path(const char *path, struct sbx_error *err)
{
	SBX_FD int other = sbx_sock_connect(path);
	struct stat st;
	int fd;

	if (other >= 0 || (lstat(path, &st) == 0 && !S_ISSOCK(st.st_mode)))
		return sbx_fail(err, SBX_CONFLICT, "%s is in use", path);
	/* Containers run as any user. Its folder says who may connect, and a token who may pass. */
	fd = sbx_sock_listen(path, 0666);
	if (fd < 0)
		return sbx_fail_errno(err, "listen on %s", path);
	printf("%s\n", path);
	return fd;
}

static void parse_place(const char *text, struct sbx_net *address, int *port)
{
	static const struct sbx_net loopbacks[] = { { AF_INET, 8, { 127 } },
						    { AF_INET6, 128, { [15] = 1 } } };
	const char *colon = strrchr(text, ':');
	char host[SBX_HOST_SIZE];
	struct sbx_error err;

	*port = sbx_equal(colon, ":0") ? 0 : -1;
	if (sbx_authority_parse(text, *port ? strlen(text) : (size_t)(colon - text), host, port,
				&err) < 0 ||
	    *port < 0 ||
	    !sbx_address_parse(sbx_equal(host, "localhost") ? "127.0.0.1" : host, address))
		sbx_usage_error("--listen takes ADDRESS:PORT, or the path of a socket");
	if (!listener.tls && !sbx_net_covers(&loopbacks[address->family == AF_INET6], address))
		sbx_usage_error("off loopback, tokens would cross the network in clear text; give "
				"--tls-cert, --tls-key and --tls-client-ca");
}

static int listen_on_port(const char *text, struct sbx_error *err)
{
	struct sockaddr_storage place;
	struct sbx_net address;
	socklen_t size;
	int port;

	parse_place(text, &address, &port);
	size = sbx_address_to(&address, port, &place);

	SBX_FD int fd = socket(address.family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&place, size) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&place, &size) < 0)
		return sbx_fail_errno(err, "listen on %s", text);
	/* Both families keep the port in the same place. */
	printf("%.*s:%d\n", (int)(strrchr(text, ':') - text), text,
	       ntohs(((struct sockaddr_in *)&place)->sin_port));
	return sbx_fd_take(&fd);
}

static void take(void *unused, int fd)
{
	struct flow *flow = flow_new(fd, listener.anonymous, &listener,
				     listener.tls ? proxy_greet : proxy_request);

	(void)unused;
	if (!flow)
		return;
	/* Its request has usually come with it. */
	flow->client.readable = flow->client.writable = true;
	reactor_run(flow);
}

static void on_connections(void *unused, int events)
{
	(void)unused, (void)events;
	accept_some(&listener.watch, &listener.retry, take);
}

static int prepare(jv options, struct sbx_error *err)
{
	struct sbx_net net;

	listener.anonymous = source_new(jv_object(), false);
	standalone = &listener;
	SBX_JSON_EACH(item, sbx_json_get(options, "allowPrivate")) {
		if (sbx_net_parse(sbx_json_as_text(item.value), &net, err) < 0)
			sbx_usage_error("%s", err->message);
		source_open(listener.anonymous, &net, 0);
	}
	return prepare_tls(options, err);
}

/* The service owns the keys and the revocations, and makes their database. */
static int open_store(struct sbx_error *err)
{
	SBX_FD int fd = sbx_launch_connect("egressd", err);

	return fd < 0 || store_open(false, err) < 0 ? -1 : tokens_load_keys(err);
}

static void on_signal(int number)
{
	if (number != SIGHUP)
		sbx_loop_stop();
}

int listen_run(jv options, struct sbx_error *err)
{
	const char *place = sbx_json_text(options, "listen"), *path = sbx_after(place, "unix:");
	int fd;

	sbx_service_prepare();
	if (prepare(options, err) < 0 || sbx_paths_own(err) < 0 || settings_check(err) < 0 ||
	    open_store(err) < 0)
		return -1;
	if (!path && strchr(place, '/'))
		path = place;
	fd = path ? listen_on_path(path, err) : listen_on_port(place, err);
	if (fd < 0)
		return -1;
	sbx_watch_open(&listener.watch, fd, on_connections, NULL);
	sbx_watch_set(&listener.watch, SBX_READABLE);
	sbx_signal_watch(SIGHUP, on_signal);
	sbx_signal_watch(SIGINT, on_signal);
	sbx_signal_watch(SIGTERM, on_signal);
	fflush(stdout);
	sbx_notify("READY=1");
	sbx_loop_run();
	sbx_timer_stop(&listener.retry);
	/* While it is still ours: a successor may take the path as soon as nobody listens. */
	if (path)
		unlink(path);
	sbx_watch_close(&listener.watch);
	flows_drain();
	record_finish();
	return 0;
}
