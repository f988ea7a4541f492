/*
 * Takes a computer's traffic from the two sockets that its sbx-devd made inside and handed over.
 * sbx-devd is hostile, and keeps its own hold on them: so their kind is checked, and an accept that
 * it has made blocking is broken off.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "flow.h"
#include "lib/file.h"
#include "lib/paths.h"
#include "lib/sock.h"

/* From linux/netfilter_ipv4.h. */
#define SO_ORIGINAL_DST 80
#define QUERIES_AT_ONCE 16
#define IDLE_WAKES_MAX 100

struct gate {
	struct source *source;
	/* To sbx-devd, which watches its sockets again once this closes. */
	struct sbx_watch device, streams, queries;
	struct sbx_timer retry;
	int idle_wakes;
	sbx_callback *lost;
	void *data;
};

void gate_close(struct gate *gate)
{
	if (!gate)
		return;
	sbx_watch_close(&gate->streams);
	sbx_watch_close(&gate->queries);
	sbx_watch_close(&gate->device);
	sbx_timer_stop(&gate->retry);
	source_put(gate->source);
	free(gate);
}

static void take_stream(void *data, int fd)
{
	struct gate *gate = data;
	struct sockaddr_in meant;
	struct flow *flow;
	/* Where nothing redirected it, it was made to the plain proxy port itself. */
	bool captured = getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, &meant,
				   &(socklen_t){ sizeof(meant) }) == 0 &&
			meant.sin_addr.s_addr != htonl(INADDR_LOOPBACK);

	/* It has the listener's options, and lingering would make our close() wait. */
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 0 }, sizeof(struct linger));
	flow = flow_new(fd, gate->source, NULL, proxy_request);
	if (flow && captured)
		tunnel_captured(flow, ntohl(meant.sin_addr.s_addr), ntohs(meant.sin_port));
}

static void on_streams(void *data, int events)
{
	struct gate *gate = data;

	(void)events;
	if (accept_some(&gate->streams, &gate->retry, take_stream) < 0)
		gate->lost(gate->data);
}

static void on_queries(void *data, int events)
{
	struct gate *gate = data;

	(void)events;
	for (int i = 0; i < QUERIES_AT_ONCE; i++) {
		struct sockaddr_in asker;
		socklen_t asker_size = sizeof(asker);
		char query[1024];
		ssize_t size = recvfrom(gate->queries.fd, query, sizeof(query), MSG_DONTWAIT,
					(struct sockaddr *)&asker, &asker_size);
		SBX_BUF reply = { 0 };

		/* Ready with nothing to read, it would keep us spinning. */
		if (size < 0 && i == 0 && ++gate->idle_wakes > IDLE_WAKES_MAX)
			gate->lost(gate->data);
		if (size < 0)
			return;
		gate->idle_wakes = 0;
		names_answer(gate->source, query, (size_t)size, &reply);
		if (reply.size)
			sendto(gate->queries.fd, reply.data, reply.size, MSG_DONTWAIT,
			       (struct sockaddr *)&asker, asker_size);
	}
}

static bool is_socket(int fd, int protocol)
{
	int domain = -1, found = -1, listening = -1;

	getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){ sizeof(int) });
	getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &found, &(socklen_t){ sizeof(int) });
	getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listening, &(socklen_t){ sizeof(int) });
	/* Closing a connected socket that lingers would make us wait. */
	setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 0 }, sizeof(struct linger));
	return domain == AF_INET && found == protocol && listening == (protocol == IPPROTO_TCP);
}

/* The first thing that sbx-devd says is its sockets. Whatever follows is the end. */
static void on_device(void *data, int events)
{
	struct gate *gate = data;
	SBX_PAIR(sockets);

	(void)events;
	if (gate->streams.open || sbx_sock_receive_pair(gate->device.fd, sockets) < 0 ||
	    is_socket(sockets[0], IPPROTO_TCP) + is_socket(sockets[1], IPPROTO_UDP) < 2) {
		gate->lost(gate->data);
		return;
	}
	setsockopt(sockets[0], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	sbx_watch_open(&gate->streams, sbx_fd_take(&sockets[0]), on_streams, gate);
	sbx_watch_open(&gate->queries, sbx_fd_take(&sockets[1]), on_queries, gate);
	sbx_watch_set(&gate->streams, SBX_READABLE);
	sbx_watch_set(&gate->queries, SBX_READABLE);
}

struct gate *gate_open(const char *id, struct source *source, sbx_callback *lost, void *data,
		       struct sbx_error *err)
{
	static const char request[] = "{\"op\":\"egress\"}\n";
	SBX_FREE char *path = sbx_computer_socket_path(id);
	SBX_FD int fd = sbx_sock_connect(path);
	struct gate *gate;

	if (fd < 0 || send(fd, request, strlen(request), MSG_NOSIGNAL) < 0) {
		sbx_error_set_errno(err, "reach computer %s", id);
		return NULL;
	}
	gate = SBX_NEW(struct gate);
	*gate = (struct gate){ .source = source_hold(source), .lost = lost, .data = data };
	sbx_watch_open(&gate->device, sbx_fd_take(&fd), on_device, gate);
	sbx_watch_set(&gate->device, SBX_READABLE);
	return gate;
}
