/* sbx-services: starts, stops, reloads and lists services, through systemd where it has them. */
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/child.h"
#include "lib/client/client.h"
#include "lib/file.h"
#include "lib/launch.h"
#include "lib/paths.h"
#include "lib/sock.h"

#define STOP_MS 10000

/* In the order of stopping: first the one that would start the others again. */
static const char *const services[] = { "route", "spawn", "image", "egressd", "authz", "audit" };

static int run_program(const char *const *argv, struct sbx_error *err)
{
	pid_t pid = sbx_child_start(argv, (int[]){ -1, STDOUT_FILENO, STDERR_FILENO }, 3, err);
	int status;

	if (pid < 0)
		return -1;
	return waitpid(pid, &status, 0) != pid || status != 0;
}

/* A user's units may run without being enabled. A socket has the credentials of its maker. */
static bool systemd_has_them(void)
{
	SBX_FREE char *path = sbx_socket_path("spawn");
	SBX_FD int fd = sbx_paths.layout == SBX_LAYOUT_USER ? sbx_sock_connect(path) : -1;
	SBX_BUF name = { 0 };
	struct ucred maker;

	if (fd < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){ sizeof(maker) }) < 0)
		return sbx_paths_managed();

	SBX_FREE char *comm = sbx_format("/proc/%d/comm", maker.pid);

	return sbx_file_read(AT_FDCWD, comm, &name, 64) == 0 &&
	       sbx_equal(sbx_buf_text(&name), "systemd\n");
}

static int systemctl(const char *verb, const char *const *units, struct sbx_error *err)
{
	const char *argv[12] = { "systemctl",
				 sbx_paths.layout == SBX_LAYOUT_USER ? "--user" : "--system",
				 verb };

	for (size_t i = 0; units[i]; i++)
		argv[3 + i] = units[i];
	return run_program(argv, err);
}

static int start(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	(void)invocation;
	if (sbx_paths_find(err) < 0)
		return -1;
	if (systemd_has_them())
		return systemctl("start",
				 SBX_CHOICES("sbx.target", "sbx-route.service", "sbx-spawn.service",
					     "sbx-egressd.service", "sbx-authz.service",
					     "sbx-audit.service"),
				 err);
	for (size_t i = SBX_COUNT(services); i--;) {
		/* Many never need it, and it is the largest. */
		if (sbx_equal(services[i], "image"))
			continue;

		SBX_FD int fd = sbx_launch_connect(services[i], err);

		if (fd < 0)
			return -1;
	}
	return 0;
}

static int stop_service(const char *service, struct sbx_error *err)
{
	pid_t pid = sbx_service_pid(service);
	SBX_FD int pidfd = pid ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;

	/* Asked again: the pid may have passed to another process in between. */
	if (pidfd < 0 || sbx_service_pid(service) != pid)
		return 0;
	for (int number = SIGTERM;; number = SIGKILL) {
		if (syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0) < 0 && errno != ESRCH)
			return sbx_fail_errno(err, "stop sbx-%s", service);
		if (poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, STOP_MS) == 1)
			return 0;
		if (number == SIGKILL)
			return sbx_fail(err, SBX_TIMEOUT, "sbx-%s does not end", service);
	}
}

/* Computers outlive services, so sbx-spawn may have to be started for this. */
static int stop_computers(struct sbx_error *err)
{
	SBX_AUTO(sbx_rpc_close) struct sbx_rpc spawn = { 0 };
	SBX_FREE char *state = sbx_format("%s/spawn", sbx_paths.state);
	SBX_JSON reply = jv_invalid();
	jv result;

	if (access(state, F_OK) < 0 && errno == ENOENT)
		return 0;
	if (sbx_rpc_reach(&spawn, "spawn", err) == 0) {
		reply = sbx_rpc_ask(&spawn, SBX_OBJECT({ "op", jv_string("stop") }));
		if (sbx_reply_open(reply, &result, err) == 0)
			return 0;
	}
	return sbx_wrap(err, "stop the computers");
}

/* It takes sbx-spawn to end the computers in order, and the target may have been stopped. */
static int stop_units(struct sbx_error *err)
{
	int status = systemctl("start", SBX_CHOICES("sbx.target"), err);

	if (status != 0)
		return status;
	if (stop_computers(err) < 0)
		status = sbx_report(err);
	return systemctl("stop", SBX_CHOICES("sbx.target", "sbx-*.socket", "sbx-*.service"), err)
		       ?: status;
}

static int stop(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	int status = 0;

	(void)invocation;
	if (sbx_paths_find(err) < 0)
		return -1;
	if (systemd_has_them())
		return stop_units(err);
	for (size_t i = 0; i < SBX_COUNT(services); i++)
		if (stop_service(services[i], err) < 0 || (i == 0 && stop_computers(err) < 0))
			status = sbx_report(err);
	return status;
}

/* Services take up a changed file by themselves. This says whether they could. */
static int reload(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	int status = 0;

	(void)invocation;
	if (sbx_paths_find(err) < 0)
		return -1;
	if (sbx_paths.layout == SBX_LAYOUT_SYSTEM)
		setenv("SBX_SYSTEM", "1", 1);
	for (size_t i = 0; i < SBX_COUNT(services) && status == 0; i++) {
		SBX_FREE char *name = sbx_format("sbx-%s", services[i]);
		SBX_FREE char *program = sbx_program_path(name);
		pid_t pid = sbx_service_pid(services[i]);

		status = run_program(SBX_CHOICES(program, "serve", "--check"), err);
		if (status == 0 && pid && kill(pid, SIGHUP) < 0)
			return sbx_fail_errno(err, "reload %s", name);
	}
	return status;
}

static int status(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_JSON rows = jv_array();

	if (sbx_paths_find(err) < 0)
		return -1;
	for (size_t i = 0; i < SBX_COUNT(services); i++) {
		pid_t pid = sbx_service_pid(services[i]);

		if (pid)
			sbx_json_append(&rows,
					SBX_OBJECT({ "name", jv_string_fmt("sbx-%s", services[i]) },
						   { "pid", jv_number(pid) }));
	}
	sbx_print_rows(rows, sbx_json_flag(invocation->options, "json"),
		       SBX_CHOICES("name", "pid"));
	return 0;
}

static const struct sbx_command commands[] = {
	{ "start", NULL, "Start the services that are not running.", start },
	{ "stop", NULL, "Stop the services, and the computers, whose files stay.", stop },
	{ "reload", NULL, "Check the configuration, and have the services read it.", reload },
	{ "status", NULL, "List the services that are running.", status,
	  .options = SBX_PARAMS(SBX_OPTION_JSON) },
	{ "backup", NULL, "this release makes no backups" },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}
