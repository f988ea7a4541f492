/* A computer's own X server. Trusts the Xvfb on the computer's PATH no more than its commands. */
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "desktop.h"
#include "lib/child.h"
#include "lib/file.h"

#define SIZE_DEFAULT "1280x800"
#define SIDE_MIN 64
#define SIDE_MAX 8192
#define START_TIMEOUT_MS 30000
#define END_TIMEOUT_MS 500
#define LOG_MAX SBX_KIB(16)
#define SOCKETS "/tmp/.X11-unix"

static struct sbx_child server;

static bool readable_within(int fd, int timeout_ms)
{
	int ready;

	do
		ready = poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms);
	while (ready < 0 && errno == EINTR);
	return ready > 0;
}

void xvfb_end(pid_t found)
{
	pid_t pid = server.pid ?: found;
	SBX_FD int fd = pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;

	sbx_child_forget(&server);
	if (fd < 0 || kill(pid, SIGTERM) < 0 || readable_within(fd, END_TIMEOUT_MS))
		return;
	kill(pid, SIGKILL);
	readable_within(fd, END_TIMEOUT_MS);
}

static void on_ended(void *unused, int status)
{
	(void)unused;
	(void)status;
}

/* As Xvfb takes it, or NULL. */
static char *screen_size(struct sbx_error *err)
{
	char *rest;
	long width = strtol(getenv("SBX_SCREEN") ?: SIZE_DEFAULT, &rest, 10);
	long height = *rest == 'x' ? strtol(rest + 1, &rest, 10) : 0;

	if (!*rest && SBX_MIN(width, height) >= SIDE_MIN && SBX_MAX(width, height) <= SIDE_MAX)
		return sbx_format("%ldx%ldx24", width, height);
	sbx_error_set(err, SBX_INVALID_REQUEST,
		      "SBX_SCREEN must be like " SIZE_DEFAULT ", with sides from %d to %d",
		      SIDE_MIN, SIDE_MAX);
	return NULL;
}

static int fail_with_log(int log_fd, struct sbx_error *err)
{
	char end[512] = "";

	xvfb_end(0);

	off_t start = lseek(log_fd, 0, SEEK_CUR) - (off_t)sizeof(end) + 1;

	if (pread(log_fd, end, sizeof(end) - 1, SBX_MAX(start, 0)) < 0)
		end[0] = '\0';
	for (char *at = end; (at = strchr(at, '\n'));)
		*at = ' ';
	return sbx_fail(err, SBX_INTERNAL, "Xvfb did not start: %s", end);
}

/* The server writes the number and the end of its line apart, and dies if either fails. */
static bool await_ready(int fd)
{
	char byte = 0;

	while (byte != '\n')
		if (!readable_within(fd, START_TIMEOUT_MS) || read(fd, &byte, 1) != 1)
			return false;
	return true;
}

int xvfb_start(struct sbx_error *err)
{
	const char *name = getenv("DISPLAY") ?: "";
	SBX_FREE char *number = sbx_format("%.*s", (int)strcspn(name, "."), name);
	SBX_FREE char *size = screen_size(err);
	SBX_FD int log_fd = memfd_create("Xvfb", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	SBX_PAIR(ready);
	pid_t pid;

	if (!size)
		return -1;
	if (name[0] != ':')
		return sbx_fail(err, SBX_INVALID_REQUEST, "DISPLAY must be like :0, not %s", name);
	if (program_check("Xvfb", err) < 0)
		return sbx_fail(err, SBX_UNSUPPORTED,
				"this computer has no Xvfb; install the package xvfb in its image, "
				"or on the host for the image host");
	if (log_fd < 0 || ftruncate(log_fd, LOG_MAX) < 0 ||
	    fcntl(log_fd, F_ADD_SEALS, F_SEAL_GROW) < 0 || pipe2(ready, O_CLOEXEC) < 0)
		return sbx_fail_errno(err, "start Xvfb");
	/* The server makes this only when it is root. */
	if (mkdir(SOCKETS, 0700) == 0)
		chmod(SOCKETS, 01777);
	/*
	 * With -displayfd it heeds no lock file, whose pid means nothing after a stop and a start.
	 * A living server still keeps a second one out, by its abstract socket.
	 */
	pid = sbx_child_start(SBX_CHOICES("Xvfb", number, "-displayfd", "3", "-screen", "0", size,
					  "-dpi", "96", "-nolisten", "tcp", "-noreset", "-s", "0"),
			      (int[]){ -1, log_fd, log_fd, ready[1] }, 4, err);
	if (pid < 0)
		return -1;
	sbx_child_watch(&server, pid, on_ended, NULL);
	sbx_fd_close(&ready[1]);
	return await_ready(ready[0]) ? 0 : fail_with_log(log_fd, err);
}
