/* port.connect and cdp.connect: a byte stream to this computer's loopback, and to nowhere else. */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "devd.h"
#include "lib/file.h"
#include "lib/net/guest.h"
#include "lib/stream.h"

#define CONNECT_MS SBX_SECONDS(5)

struct attempt {
	struct sbx_request *request;
	struct sbx_watch watch;
	struct sbx_timer timer;
	int port;
	bool tried_ipv6;
	jv result;
};

static void attempt_free(struct attempt *attempt)
{
	sbx_watch_close(&attempt->watch);
	sbx_timer_stop(&attempt->timer);
	jv_free(attempt->result);
	free(attempt);
}

static void give_up(struct attempt *attempt, int cause)
{
	struct sbx_error err;

	errno = cause;
	sbx_error_set_errno(&err, "port %d inside the computer", attempt->port);
	sbx_refuse(attempt->request, &err);
	attempt_free(attempt);
}

static void carry(struct sbx_request *request, jv result, int fd)
{
	jv reply = sbx_reply_ok(jv_copy(result));
	struct sbx_stream *stream;

	if (!sbx_json_flag(request->call, "stream")) {
		close(fd);
		sbx_answer(request, reply);
		return;
	}
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	stream = sbx_stream_new(sbx_answer_stream(request, reply), SBX_ANSWERING, NULL, NULL);
	sbx_stream_socket(stream, fd, SBX_STDOUT, SBX_STDIN);
	sbx_stream_end_when_idle(stream);
}

static void try_address(struct attempt *attempt, const void *address, socklen_t size);

/* Servers that bind "localhost" may have taken only ::1. */
static void on_failure(struct attempt *attempt, int cause)
{
	struct sockaddr_in6 address = { AF_INET6, htons(attempt->port),
					.sin6_addr = in6addr_loopback };

	if (attempt->tried_ipv6 || cause != ECONNREFUSED) {
		give_up(attempt, attempt->tried_ipv6 ? ECONNREFUSED : cause);
		return;
	}
	attempt->tried_ipv6 = true;
	sbx_watch_close(&attempt->watch);
	try_address(attempt, &address, sizeof(address));
}

static void on_settled(void *data, int events)
{
	struct attempt *attempt = data;
	int cause = 0;

	(void)events;
	getsockopt(attempt->watch.fd, SOL_SOCKET, SO_ERROR, &cause, &(socklen_t){ sizeof(cause) });
	if (cause) {
		on_failure(attempt, cause);
	} else if (!attempt->request->session) {
		give_up(attempt, ECONNABORTED);
	} else {
		carry(attempt->request, attempt->result, sbx_watch_release(&attempt->watch));
		attempt_free(attempt);
	}
}

static void try_address(struct attempt *attempt, const void *address, socklen_t size)
{
	SBX_FD int fd = socket(((const struct sockaddr *)address)->sa_family,
			       SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0 ||
	    (connect(fd, (const struct sockaddr *)address, size) < 0 && errno != EINPROGRESS)) {
		on_failure(attempt, errno);
		return;
	}
	sbx_watch_open(&attempt->watch, sbx_fd_take(&fd), on_settled, attempt);
	sbx_watch_set(&attempt->watch, SBX_WRITABLE);
}

static void on_timeout(void *data)
{
	give_up(data, ETIMEDOUT);
}

/* Consumes the result. */
static void begin(struct sbx_request *request, int port, jv result)
{
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	struct attempt *attempt = SBX_NEW(struct attempt);

	*attempt = (struct attempt){ .request = request, .port = port, .result = result };
	sbx_timer_start(&attempt->timer, CONNECT_MS, on_timeout, attempt);
	try_address(attempt, &address, sizeof(address));
}

static int answer_dry_run(struct sbx_request *request, struct sbx_error *err)
{
	if (sbx_json_flag(request->call, "stream"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "a dry run cannot be a stream");
	return sbx_reply(request, SBX_OBJECT({ "connected", jv_false() }));
}

int port_connect(struct sbx_request *request, struct sbx_error *err)
{
	int port = (int)sbx_json_integer(request->args, "port", 0);

	if (port == SBX_GUEST_CDP_PORT && (helpers_debugging() || devd_capabilities & SBX_CAP_CDP))
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"port %d is the browser's debugging port; use sbx-cdprelay", port);
	if (sbx_json_flag(request->args, "dryRun"))
		return answer_dry_run(request, err);
	begin(request, port, SBX_OBJECT({ "connected", jv_true() }));
	return 0;
}

static void on_endpoint(void *request, jv reply)
{
	struct sbx_error err;
	jv endpoint;

	if (sbx_reply_open(reply, &endpoint, &err) < 0)
		sbx_refuse(request, &err);
	else
		begin(request, SBX_GUEST_CDP_PORT, jv_copy(endpoint));
}

int cdp_connect(struct sbx_request *request, struct sbx_error *err)
{
	if (sbx_json_flag(request->args, "dryRun"))
		return answer_dry_run(request, err);
	return helpers_endpoint(on_endpoint, request, err);
}
