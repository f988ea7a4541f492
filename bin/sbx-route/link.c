/*
 * Each client has its own connection to each computer and service that it calls. So one that stalls
 * or lies holds up only its own callers, and a client's hanging up is passed on by closing.
 */

#include "lib/paths.h"
#include "lib/sock.h"
#include "route.h"

/* Past this many, a client's idle links are closed as it makes new ones. */
#define LINKS_KEPT 32

static void link_free(struct link *link)
{
	LIST_REMOVE(link, link);
	sbx_rpc_close(&link->rpc);
	free(link);
}

void links_close(struct client *client)
{
	/* Ending a call can end the client, so the list is ours before any is told. */
	struct link *link = LIST_FIRST(&client->links), *next;

	LIST_INIT(&client->links);
	for (; link; link = next) {
		next = LIST_NEXT(link, link);
		sbx_rpc_close(&link->rpc);
		free(link);
	}
}

void links_throttle(struct client *client, bool held)
{
	struct link *link;

	LIST_FOREACH(link, &client->links, link)
		if (link->rpc.conn)
			sbx_conn_hold(link->rpc.conn, held);
}

static int connect_link(struct link *link, const char *service, struct sbx_error *err)
{
	if (service)
		return sbx_rpc_reach(&link->rpc, service, err);

	SBX_FREE char *path = sbx_computer_socket_path(link->peer);
	int fd = sbx_sock_connect(path);

	if (fd < 0 && (errno == ECONNREFUSED || errno == ENOENT))
		return target_offline(link->peer, "crashed", err);
	if (fd < 0)
		return sbx_fail_errno(err, "reach computer %s", link->peer);
	sbx_rpc_open(&link->rpc, fd);
	return 0;
}

struct link *link_get(struct client *client, const struct call *call, struct sbx_error *err)
{
	const char *service = call->action->service;
	const char *peer = service ?: call->computer_id;
	struct link *link, *idle = NULL;
	int count = 0;

	LIST_FOREACH(link, &client->links, link) {
		if (sbx_equal(link->peer, peer))
			break;
		if (++count >= LINKS_KEPT && TAILQ_EMPTY(&link->rpc.calls))
			idle = link;
	}
	if (!link) {
		if (idle)
			link_free(idle);
		link = SBX_NEW(struct link);
		snprintf(link->peer, sizeof(link->peer), "%s", peer);
		LIST_INSERT_HEAD(&client->links, link, link);
	}
	return link->rpc.conn || connect_link(link, service, err) == 0 ? link : NULL;
}
