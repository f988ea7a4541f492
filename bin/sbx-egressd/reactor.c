/* One epoll set for all flows, inside the loop. Each gets a bounded turn, so none starves another.
 */
#include <sys/epoll.h>

#include "flow.h"

#define EVENTS_MAX 128
#define TURN_STEPS 8
#define THROTTLE_MS 10

TAILQ_HEAD(turns, flow);

static struct turns ready = TAILQ_HEAD_INITIALIZER(ready);
static struct turns throttled = TAILQ_HEAD_INITIALIZER(throttled);
static struct turns retired = TAILQ_HEAD_INITIALIZER(retired);
static struct sbx_watch events_watch;
static struct sbx_timer throttle_timer;
static struct sbx_deferred burial;

static void enqueue(struct flow *flow, struct turns *queue)
{
	if (flow->queue)
		TAILQ_REMOVE(flow->queue, flow, turn);
	flow->queue = queue;
	if (queue)
		TAILQ_INSERT_TAIL(queue, flow, turn);
}

void reactor_run(struct flow *flow)
{
	int steps = 0, result = 1;

	while (flow->phase && result > 0 && steps++ < TURN_STEPS)
		result = flow->phase(flow);
	if (flow->phase && flow->late == REASON_IDLE_TIMEOUT && steps > 1)
		flow_expect(flow, REASON_IDLE_TIMEOUT);
	if (flow->phase && result < 0)
		flow_close(flow, REASON_ALLOWED);
	else if (flow->phase && result > 0)
		reactor_again(flow, false);
}

/* Those that come back to the queue meanwhile wait for its next run. */
static void run_queue(struct turns *queue)
{
	size_t count = 0;
	struct flow *flow;

	TAILQ_FOREACH(flow, queue, turn)
		count++;
	while (count-- && (flow = TAILQ_FIRST(queue))) {
		enqueue(flow, NULL);
		reactor_run(flow);
	}
}

static void run_ready(void *unused)
{
	(void)unused;
	run_queue(&ready);
}

static void run_throttled(void *unused)
{
	(void)unused;
	run_queue(&throttled);
}

void reactor_again(struct flow *flow, bool over_rate)
{
	static struct sbx_idle soon;

	if (flow->queue != &ready)
		enqueue(flow, over_rate ? &throttled : &ready);
	if (over_rate)
		sbx_timer_ensure(&throttle_timer, THROTTLE_MS, run_throttled, NULL);
	else
		sbx_idle(&soon, run_ready, NULL);
}

static void bury(void *unused)
{
	(void)unused;
	for (struct flow *flow; (flow = TAILQ_FIRST(&retired)); free(flow))
		enqueue(flow, NULL);
}

void reactor_retire(struct flow *flow)
{
	enqueue(flow, &retired);
	sbx_defer(&burial, bury, NULL);
}

static void on_events(void *unused, int readable)
{
	struct epoll_event events[EVENTS_MAX];
	int count = epoll_wait(events_watch.fd, events, EVENTS_MAX, 0);

	(void)unused, (void)readable;
	/* All are noted before any is run: running may put a new socket in an end's place. */
	for (int i = 0; i < count; i++) {
		struct end *end = events[i].data.ptr;

		end->closing |= events[i].events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR);
		end->readable |= events[i].events & EPOLLIN || end->closing;
		end->writable |= events[i].events & (EPOLLOUT | EPOLLHUP | EPOLLERR);
		end->failed |= events[i].events & EPOLLERR;
	}
	for (int i = 0; i < count; i++)
		reactor_run(((struct end *)events[i].data.ptr)->flow);
}

int reactor_add(struct end *end)
{
	struct epoll_event event = { EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, { .ptr = end } };

	if (!events_watch.open) {
		int fd = epoll_create1(EPOLL_CLOEXEC);

		if (fd < 0)
			return -1;
		sbx_watch_open(&events_watch, fd, on_events, NULL);
		sbx_watch_set(&events_watch, SBX_READABLE);
	}
	return epoll_ctl(events_watch.fd, EPOLL_CTL_ADD, end->fd, &event);
}
