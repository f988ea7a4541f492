/* The frame of a service. Its private socket trusts root and the service's own user. */
#include "lib/service/service.h"

#include <signal.h>
#include <sys/resource.h>

#include "lib/file.h"
#include "lib/launch.h"
#include "lib/paths.h"
#include "lib/sock.h"

static const struct sbx_service *current;
static bool managed;

bool sbx_service_managed(void)
{
	return managed;
}

static int admit_ours(struct sbx_session *session, int fd, int listener_fd, struct sbx_error *err)
{
	struct sbx_peer peer;

	(void)session;
	if (sbx_peer_get(fd, listener_fd, &peer, err) < 0)
		return -1;
	if (!sbx_peer_is_ours(&peer))
		return sbx_fail(err, SBX_UNAUTHENTICATED, "calls go through sbx-route");
	return 0;
}

static void on_request(struct sbx_request *request, const struct sbx_error *malformed)
{
	struct sbx_error err;

	if (malformed)
		sbx_refuse(request, malformed);
	else if (!sbx_json_has(request->call, "op") && sbx_request_check(request, &err) < 0)
		sbx_refuse(request, &err);
	else
		sbx_request_dispatch(request, current->routes);
}

static const struct sbx_server private_server = {
	.line_max = SBX_FORWARD_MAX,
	.request = on_request,
	.opened = admit_ours,
};

/* The lock is held until we die, and names our pid to whoever asks. */
static int lock_instance(struct sbx_error *err)
{
	SBX_FREE char *path = sbx_pid_path(current->name);
	SBX_FREE char *folder = sbx_path_parent(path, NULL);
	int fd = sbx_dir_make(folder, 0700) < 0 ? -1
						: open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);

	if (fd < 0 || fchmod(fd, 0644) < 0)
		return sbx_fail_errno(err, "open %s", path);

	/* One that a command started gives way to systemd, which has taken its socket. */
	pid_t rival = managed ? sbx_service_pid(current->name) : 0;

	if (rival > 0)
		kill(rival, SIGTERM);
	/* One that was just killed closes its socket a moment before its lock. */
	for (int tries = 0; fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0; tries++) {
		if (tries == 1000)
			return sbx_fail(err, SBX_CONFLICT, "sbx-%s is running already",
					current->name);
		usleep(2000);
	}
	return 0;
}

static void on_signal(int number)
{
	struct sbx_error err;

	if (number != SIGHUP)
		sbx_loop_stop();
	else if (current->check && current->check(&err) < 0)
		sbx_report(&err);
}

void sbx_service_prepare(void)
{
	struct rlimit files;

	umask(077);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	/* It may hold secrets. */
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
}

static int start(struct sbx_error *err)
{
	SBX_FREE char *path = sbx_socket_path(current->name);
	int fd = sbx_sock_activated();

	sbx_service_prepare();
	managed = fd >= 0;
	if (managed)
		sbx_launch_forbid();
	else if (sbx_dir_own(sbx_paths.run, err) < 0)
		return -1;
	if (lock_instance(err) < 0 || current->start(err) < 0)
		return -1;
	if (!managed)
		fd = sbx_sock_listen(path, 0600);
	if (fd < 0)
		return sbx_fail_errno(err, "listen on %s", path);
	sbx_server_listen(current->server ?: &private_server, fd);
	sbx_signal_watch(SIGHUP, on_signal);
	sbx_signal_watch(SIGINT, on_signal);
	sbx_signal_watch(SIGTERM, on_signal);
	return 0;
}

static int start_detached(struct sbx_error *err)
{
	SBX_FREE char *log = sbx_format("%s/sbx-%s.log", sbx_paths.log, current->name);
	SBX_FD int ready_fd = SBX_READY_FD;
	SBX_BUF text = { 0 };

	unsetenv(SBX_READY_VARIABLE);
	fcntl(ready_fd, F_SETFD, FD_CLOEXEC);
	sbx_log_own(log);

	int started = start(err);
	SBX_JSON reply = started < 0 ? sbx_reply_error(err) : sbx_reply_ok(jv_object());

	sbx_json_print(&text, reply);
	sbx_fd_write(ready_fd, text.data, text.size);
	return started;
}

int sbx_service_run(const struct sbx_service *service, const struct sbx_invocation *invocation,
		    struct sbx_error *err)
{
	current = service;
	if (sbx_paths_own(err) < 0)
		return -1;
	if (sbx_json_flag(invocation->options, "check"))
		return service->check ? service->check(err) : 0;
	if ((getenv(SBX_READY_VARIABLE) ? start_detached(err) : start(err)) < 0)
		return -1;
	sbx_notify("READY=1");
	sbx_loop_run();
	if (service->stop)
		service->stop();
	sbx_loop_settle();
	return 0;
}
