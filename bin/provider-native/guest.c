/*
 * The guest bundle: sbx-devd and its helpers with their loader and libraries, in a read-only file
 * system that is mounted nowhere. So it runs whatever an image holds, nothing inside can change
 * what it loads, and no file of the host's is in reach through it.
 */
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/child.h"
#include "lib/paths.h"
#include "native.h"

/*
 * Gives a file system's context and its mount. An ordinary user needs a mount namespace for that,
 * so a child makes one, and puts the two in place of descriptors that it shares with us.
 */
static int mount_nowhere(int fds[2])
{
	pid_t pid = pipe2(fds, O_CLOEXEC) < 0
			    ? -1
			    : (pid_t)syscall(SYS_clone, CLONE_FILES | CLONE_NEWNS | SIGCHLD, 0, 0,
					     0, 0);
	int status = -1;

	if (pid == 0) {
		int context = fsopen("tmpfs", FSOPEN_CLOEXEC), fd = -1;

		if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
			fd = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID);
		status = dup3(context, fds[0], O_CLOEXEC) < 0 || dup3(fd, fds[1], O_CLOEXEC) < 0;
		close(context);
		close(fd);
		_exit(status);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		return -1;
	errno = EPERM;
	return status ? -1 : 0;
}

static int add_file(int bundle_fd, const char *from, char *to)
{
	SBX_BUF content = { 0 };

	if (faccessat(bundle_fd, to, F_OK, 0) == 0)
		return 0;
	for (char *slash = to; (slash = strchr(slash, '/')); *slash++ = '/') {
		*slash = '\0';
		mkdirat(bundle_fd, to, 0755);
	}

	SBX_FD int fd = sbx_file_read(AT_FDCWD, from, &content, SBX_MIB(64)) < 0
				? -1
				: openat(bundle_fd, to, O_WRONLY | O_CREAT | O_CLOEXEC, 0555);

	return fd < 0 ? -1 : sbx_fd_write(fd, content.data, content.size);
}

/* The loader says, as it does for ldd(1). */
static int list_libraries(const char *program, struct sbx_buf *lines, struct sbx_error *err)
{
	SBX_PAIR(ends);
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return sbx_fail_errno(err, "make a pipe");
	setenv("LD_TRACE_LOADED_OBJECTS", "1", 1);
	pid = sbx_child_start(SBX_CHOICES(program), (int[]){ -1, ends[1], STDERR_FILENO }, 3, err);
	unsetenv("LD_TRACE_LOADED_OBJECTS");
	sbx_fd_close(&ends[1]);
	if (pid < 0)
		return -1;
	sbx_fd_read(ends[0], lines, SBX_KIB(64));
	waitpid(pid, NULL, 0);
	return 0;
}

/* "\tNAME => PATH (ADDRESS)". The loader's name is a path, and may be all that there is. */
static int add_library(int bundle_fd, char *line, struct sbx_error *err)
{
	char *name = line + strspn(line, "\t"), *address = strrchr(name, ' '), *path = name, *arrow;

	if (!address || !strchr(name, '/'))
		return 0;
	*address = '\0';
	if ((arrow = strstr(name, " => "))) {
		*arrow = '\0';
		path = arrow + strlen(" => ");
	}

	SBX_FREE char *to = sbx_strdup(name + (name[0] == '/'));

	return add_file(bundle_fd, path, to) < 0 ? sbx_fail_errno(err, "copy %s", path) : 0;
}

static int add_program(int bundle_fd, const char *name, struct sbx_error *err)
{
	SBX_FREE char *program = sbx_program_path(name);
	SBX_FREE char *to = sbx_strdup(name);
	SBX_BUF lines = { 0 };

	if (add_file(bundle_fd, program, to) < 0)
		return sbx_fail_errno(err, "copy %s", program);
	if (list_libraries(program, &lines, err) < 0)
		return -1;
	for (char *rest = sbx_buf_text(&lines); rest;)
		if (add_library(bundle_fd, strsep(&rest, "\n"), err) < 0)
			return -1;
	return 0;
}

int guest_make(struct sbx_error *err)
{
	SBX_PAIR(fds);

	if (mount_nowhere(fds) < 0) {
		sbx_error_set_errno(err, "mount a tmpfs");
		return sbx_ids_explain(err);
	}
	for (const char *const *name = SBX_CHOICES("sbx-devd", "sbx-browser", "sbx-desktop"); *name;
	     name++)
		if (add_program(fds[1], *name, err) < 0)
			return -1;
	if (fsconfig(fds[0], FSCONFIG_SET_FLAG, "ro", NULL, 0) < 0 ||
	    fsconfig(fds[0], FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
		return sbx_fail_errno(err, "seal the guest bundle");
	return sbx_fd_take(&fds[1]);
}
