/*
 * The computer's side of egress, the same under every provider: one TCP and one UDP socket on
 * loopback. The first is the plain proxy port, and a provider that can capture sends all TCP to it,
 * and all DNS to the second. We never read them. We say when they are first used, hand them to
 * sbx-egressd, and keep them open, so that traffic waits while that restarts and goes nowhere else.
 */
#include <netinet/in.h>

#include "devd.h"
#include "lib/net/guest.h"
#include "lib/sock.h"

static struct sbx_watch sockets[2];
/* sbx-spawn's question, which we answer when there is traffic and nobody to take it. */
static struct sbx_request *awaiting;
static int takers;

static void watch(void)
{
	for (size_t i = 0; i < SBX_COUNT(sockets); i++)
		sbx_watch_set(&sockets[i], awaiting && !takers ? SBX_READABLE : 0);
}

static void answer(struct sbx_request *request)
{
	awaiting = NULL;
	watch();
	sbx_reply(request, jv_object());
}

static void on_traffic(void *data, int events)
{
	(void)data, (void)events;
	if (awaiting)
		answer(awaiting);
}

int egress_open(struct sbx_error *err)
{
	struct sockaddr_in address = { AF_INET, htons(SBX_GUEST_PORT), { htonl(INADDR_LOOPBACK) } };

	for (int udp = 0; udp <= 1; udp++) {
		int fd = socket(AF_INET,
				(udp ? SOCK_DGRAM : SOCK_STREAM) | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

		if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
		    (!udp && listen(fd, SOMAXCONN) < 0))
			return sbx_fail_errno(err, "open the proxy port");
		sbx_watch_open(&sockets[udp], fd, on_traffic, NULL);
	}
	return setenv("SBX_PROXY", SBX_GUEST_PROXY, 1);
}

int egress_await(struct sbx_request *request, struct sbx_error *err)
{
	(void)err;
	if (awaiting)
		answer(awaiting);
	awaiting = request;
	request->cancel = answer;
	watch();
	return 0;
}

static void on_taker_gone(void *unused)
{
	(void)unused;
	takers--;
	watch();
}

static void ignore(void *data, const char *line, size_t size)
{
	(void)data, (void)line, (void)size;
}

int egress_hand_over(struct sbx_request *request, struct sbx_error *err)
{
	static const struct sbx_conn_ops ops = { .text = ignore, .closed = on_taker_gone };

	if (!sockets[0].open)
		return sbx_fail(err, SBX_UNSUPPORTED, "this computer has a network of its own");
	if (sbx_sock_send_pair(sbx_conn_fd(request->session->conn),
			       (int[]){ sockets[0].fd, sockets[1].fd }) < 0)
		return sbx_fail_errno(err, "hand the sockets over");
	sbx_conn_adopt(sbx_answer_stream(request, jv_invalid()), &ops, NULL);
	takers++;
	watch();
	return 0;
}
