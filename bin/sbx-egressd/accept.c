/* Accepts from a listener that someone else may hold too, and make blocking behind our back. */
#include <signal.h>
#include <sys/time.h>

#include "egressd.h"

#define ACCEPTS_AT_ONCE 16
#define PATIENCE_US 5000
#define RETRY_MS 100

static void interrupt(int number)
{
	(void)number;
}

static void set_alarm(suseconds_t microseconds)
{
	static bool handled;

	if (!handled)
		sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	handled = true;
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, microseconds }, { 0, microseconds } },
		  NULL);
}

static void listen_again(void *watch)
{
	sbx_watch_set(watch, SBX_READABLE);
}

int accept_some(struct sbx_watch *watch, struct sbx_timer *retry, void (*take)(void *data, int fd))
{
	int fds[ACCEPTS_AT_ONCE], count = 0, cause = EAGAIN;
	struct sbx_error err;

	if (!standalone)
		set_alarm(PATIENCE_US);
	while (count < ACCEPTS_AT_ONCE &&
	       (fds[count] = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0)
		count++;
	if (count < ACCEPTS_AT_ONCE)
		cause = errno;
	if (!standalone)
		set_alarm(0);
	settings_refresh(&err);
	for (int i = 0; i < count; i++)
		take(watch->data, fds[i]);
	/* Out of descriptors: connections wait in the backlog, and we do not spin. */
	if (cause != EAGAIN && cause != ECONNABORTED) {
		sbx_watch_set(watch, 0);
		sbx_timer_start(retry, RETRY_MS, listen_again, watch);
	}
	return cause == EINTR ? -1 : 0;
}
