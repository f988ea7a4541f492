/*
 * Connections to sbx-image, and to providers, which speak JSON lines on their stdin and stdout.
 * Under systemd a socket unit starts each with the rights that it needs; elsewhere it is our child.
 */
#include <sys/socket.h>

#include "lib/child.h"
#include "lib/file.h"
#include "lib/paths.h"
#include "spawn.h"

struct provider {
	SLIST_ENTRY(provider) link;
	char *program;
	struct sbx_rpc rpc;
};

struct errand {
	const struct provider *provider;
	sbx_rpc_done *done;
	void *data;
};

static SLIST_HEAD(, provider) providers;

static struct provider *provider_named(const char *name)
{
	struct provider *provider;

	SLIST_FOREACH(provider, &providers, link)
		if (sbx_equal(sbx_after(provider->program, "provider-"), name))
			return provider;
	provider = SBX_NEW(struct provider);
	provider->program = sbx_format("provider-%s", name);
	SLIST_INSERT_HEAD(&providers, provider, link);
	return provider;
}

static int reach(struct provider *provider, struct sbx_error *err)
{
	if (provider->rpc.conn || sbx_service_managed() ||
	    !sbx_after(provider->program, "provider-"))
		return sbx_rpc_reach(&provider->rpc, provider->program, err);

	SBX_FREE char *path = sbx_program_path(provider->program);
	SBX_PAIR(ends);

	if (access(path, X_OK) < 0)
		return sbx_fail(err, SBX_PROVIDER_MISSING, "%s is not installed", path);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return sbx_fail_errno(err, "make a socket");
	sbx_child_reap_all();
	if (sbx_child_start(SBX_CHOICES(path), (int[]){ ends[1], ends[1], STDERR_FILENO }, 3, err) <
	    0)
		return -1;
	sbx_rpc_open(&provider->rpc, sbx_fd_take(&ends[0]));
	return 0;
}

static void conclude(void *data, jv reply)
{
	struct errand *errand = data;
	SBX_JSON given = jv_copy(reply);
	struct sbx_error err;

	if (!jv_is_valid(reply)) {
		sbx_error_set(&err, SBX_INTERNAL, "%s ended before it answered",
			      errand->provider->program);
		given = sbx_reply_error(&err);
	}
	if (errand->done)
		errand->done(errand->data, given);
	free(errand);
}

static void ask(struct provider *provider, jv request, sbx_rpc_done *done, void *data)
{
	struct errand *errand = SBX_NEW(struct errand);
	struct sbx_error err;

	*errand = (struct errand){ provider, done, data };
	if (reach(provider, &err) == 0) {
		sbx_rpc_send(&provider->rpc, request, conclude, errand);
		return;
	}

	SBX_JSON reply = sbx_reply_error(&err);

	jv_free(request);
	conclude(errand, reply);
}

void provider_ask(const char *name, jv request, sbx_rpc_done *done, void *data)
{
	ask(provider_named(name), request, done, data);
}

void image_ask(jv request, sbx_rpc_done *done, void *data)
{
	static struct provider service = { .program = "image" };

	ask(&service, request, done, data);
}
