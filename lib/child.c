/* Starts and reaps children. Trusts the programs that it is told to run. */
#include "lib/child.h"

#include <signal.h>
#include <sys/wait.h>

#include "lib/file.h"

static LIST_HEAD(, sbx_child) children;

static void reap(int unused)
{
	struct sbx_child *child;
	int status;

	(void)unused;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		LIST_FOREACH(child, &children, link)
			if (child->pid == pid)
				break;
		if (child) {
			sbx_child_forget(child);
			child->ended(child->data, status);
		}
	}
}

static void reap_missed(void *unused)
{
	(void)unused;
	reap(SIGCHLD);
}

void sbx_child_reap_all(void)
{
	static struct sbx_deferred catch_up;
	static bool reaping;

	if (reaping)
		return;
	reaping = true;
	sbx_signal_watch(SIGCHLD, reap);
	sbx_defer(&catch_up, reap_missed, NULL);
}

void sbx_child_watch(struct sbx_child *child, pid_t pid, void (*ended)(void *data, int status),
		     void *data)
{
	sbx_child_reap_all();
	*child = (struct sbx_child){ .pid = pid, .ended = ended, .data = data };
	LIST_INSERT_HEAD(&children, child, link);
}

void sbx_child_forget(struct sbx_child *child)
{
	if (child->pid)
		LIST_REMOVE(child, link);
	child->pid = 0;
}

void sbx_signals_reset(void)
{
	sigset_t none;

	for (int number = 1; number < SIGSYS; number++)
		signal(number, SIG_DFL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
}

pid_t sbx_child_start(const char *const *argv, const int *fds, int count, struct sbx_error *err)
{
	pid_t pid = fork();

	if (pid < 0)
		return sbx_fail_errno(err, "start %s", argv[0]);
	if (pid > 0)
		return pid;
	setsid();
	sbx_signals_reset();
	if (sbx_fd_arrange(fds, count) == 0)
		execvp(argv[0], (char *const *)argv);
	sbx_log("cannot run %s: %s", argv[0], strerror(errno));
	_exit(127);
}
