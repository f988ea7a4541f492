/* Starts a service detached from its first client. Trusts the run folder, which is private. */
#include "lib/launch.h"

#include <sys/file.h>
#include <sys/wait.h>

#include "lib/call.h"
#include "lib/child.h"
#include "lib/file.h"
#include "lib/paths.h"
#include "lib/sock.h"

static bool forbidden;

void sbx_launch_forbid(void)
{
	forbidden = true;
}

/* Says it as the service would have. */
static _Noreturn void fail_to_start(const char *program, int ready_fd)
{
	struct sbx_buf line = { 0 };
	struct sbx_error err;

	sbx_error_set_errno(&err, "cannot run %s", program);
	sbx_json_print(&line, sbx_reply_error(&err));
	sbx_fd_write(ready_fd, line.data, line.size);
	_exit(127);
}

static _Noreturn void become_service(const char *program, int log_fd, int ready_fd)
{
	const char *argv[] = { program, "serve", NULL };
	const char *environment[8] = {
		"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
		SBX_READY_VARIABLE "=3",
	};
	pid_t pid;

	memcpy(environment + 2, sbx_paths.environment, sizeof(sbx_paths.environment));
	/* The second fork leaves the service nobody's child, and no session leader. */
	pid = setsid() < 0 ? -1 : fork();
	if (pid > 0)
		_exit(0);
	sbx_signals_reset();
	if (pid < 0 || chdir("/") < 0 || sbx_fd_arrange((int[]){ -1, -1, log_fd, ready_fd }, 4) < 0)
		fail_to_start(program, ready_fd);
	execve(program, (char *const *)argv, (char *const *)environment);
	fail_to_start(program, SBX_READY_FD);
}

static int await_ready(int fd, const char *log, struct sbx_error *err)
{
	SBX_BUF text = { 0 };
	SBX_JSON reply = jv_invalid();
	jv result;

	if (sbx_fd_read(fd, &text, SBX_KIB(64)) < 0 || !text.size ||
	    sbx_json_parse(text.data, text.size, &reply, err) < 0)
		return sbx_fail(err, SBX_INTERNAL, "it ended at once; see %s", log);
	return sbx_reply_open(reply, &result, err);
}

static int start(const char *service, struct sbx_error *err)
{
	SBX_FREE char *name = sbx_format("sbx-%s", service);
	SBX_FREE char *program = sbx_program_path(name);
	SBX_FREE char *log = sbx_format("%s/%s.log", sbx_paths.log, name);
	int ready[2];

	if (sbx_dir_own(sbx_paths.log, err) < 0)
		return -1;

	SBX_FD int log_fd = open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);

	if (log_fd < 0 || pipe2(ready, O_CLOEXEC) < 0)
		return sbx_fail_errno(err, "open %s", log);

	SBX_FD int reader = ready[0];
	pid_t pid = fork();

	if (pid == 0)
		become_service(program, log_fd, ready[1]);
	sbx_fd_close(&ready[1]);
	if (pid < 0)
		return sbx_fail_errno(err, "fork");
	waitpid(pid, NULL, 0);
	return await_ready(reader, log, err);
}

static int start_once(const char *service, const char *socket_path, struct sbx_error *err)
{
	SBX_FREE char *lock_path = sbx_format("%s/%s.lock", sbx_paths.run, service);

	if (sbx_dir_own(sbx_paths.run, err) < 0)
		return -1;

	SBX_FD int lock = open(lock_path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
	int fd;

	if (lock < 0 || flock(lock, LOCK_EX) < 0)
		return sbx_fail_errno(err, "lock %s", lock_path);
	/* Whoever held the lock before us may have started it. */
	fd = sbx_sock_connect(socket_path);
	if (fd >= 0)
		return fd;
	if (start(service, err) < 0)
		return sbx_wrap(err, "start sbx-%s", service);
	fd = sbx_sock_connect(socket_path);
	return fd < 0 ? sbx_fail_errno(err, "connect to %s", socket_path) : fd;
}

int sbx_launch_connect(const char *service, struct sbx_error *err)
{
	SBX_FREE char *path = sbx_socket_path(service);
	int fd = sbx_sock_connect(path);

	if (fd >= 0)
		return fd;
	if (errno != ENOENT && errno != ECONNREFUSED)
		return sbx_fail_errno(err, "connect to %s", path);
	if (forbidden || sbx_paths_managed())
		return sbx_fail(err, SBX_INTERNAL,
				"sbx-%s is not running; run systemctl %sstart sbx.target", service,
				sbx_paths.layout == SBX_LAYOUT_USER ? "--user " : "");
	return start_once(service, path, err);
}

pid_t sbx_service_pid(const char *service)
{
	SBX_FREE char *path = sbx_pid_path(service);
	SBX_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct flock lock = { .l_type = F_WRLCK };

	return fd >= 0 && fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? lock.l_pid : 0;
}
