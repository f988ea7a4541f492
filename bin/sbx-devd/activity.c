/* Whether anyone is using this computer: for its idle timeout, and to drain it before it stops. */
#include <signal.h>

#include "devd.h"

#define DRAIN_LOOK_MS 5
#define BUSY_LOOK_MS 250
/* Shells ignore SIGTERM, and must not hold up every stop for long. */
#define TERMINATE_MS SBX_SECONDS(2)

struct visitor {
	LIST_ENTRY(visitor) link;
	/* NULL once its connection carries a stream. */
	struct sbx_session *session;
};

struct vigil {
	struct sbx_request *request;
	struct sbx_timer timer;
	int64_t since_ms, span_ms;
};

static LIST_HEAD(, visitor) visitors;
static int64_t active_ms;
static struct vigil idling, draining;

static void look_idle(void *unused);

static void on_released(void *data)
{
	struct visitor *visitor = data;

	if (visitor->session)
		visitor->session->data = NULL;
	else
		active_ms = sbx_uptime_ms();
	LIST_REMOVE(visitor, link);
	free(visitor);
}

void activity_note(struct sbx_session *session)
{
	struct visitor *visitor = session->data;

	active_ms = sbx_uptime_ms();
	if (idling.request)
		sbx_timer_start(&idling.timer, BUSY_LOOK_MS, look_idle, NULL);
	if (visitor)
		return;
	visitor = session->data = SBX_NEW(struct visitor);
	*visitor = (struct visitor){ .session = session };
	LIST_INSERT_HEAD(&visitors, visitor, link);
	sbx_conn_on_release(session->conn, on_released, visitor);
}

void activity_session_ended(struct sbx_session *session)
{
	if (session->data)
		((struct visitor *)session->data)->session = NULL;
}

static bool is_busy(void)
{
	const struct visitor *visitor;

	LIST_FOREACH(visitor, &visitors, link)
		if (!visitor->session || visitor->session->count)
			return true;
	return false;
}

static void conclude(struct sbx_request *request)
{
	struct vigil *vigil = request->data;

	sbx_timer_stop(&vigil->timer);
	vigil->request = NULL;
	sbx_reply(request, jv_object());
}

/* A later request takes an earlier one's place. */
static int begin(struct vigil *vigil, struct sbx_request *request, sbx_callback *look)
{
	if (vigil->request)
		conclude(vigil->request);
	vigil->request = request;
	vigil->since_ms = sbx_uptime_ms();
	vigil->span_ms = sbx_json_integer(request->call, "ms", 0);
	request->data = vigil;
	request->cancel = conclude;
	look(NULL);
	return 0;
}

/* A call may end at any time between two looks, so one that is seen counts until the next. */
static void look_idle(void *unused)
{
	int64_t now = sbx_uptime_ms(), left_ms;

	if (is_busy())
		active_ms = now + BUSY_LOOK_MS;
	left_ms = SBX_MAX(active_ms, idling.since_ms) + idling.span_ms - now;
	if (left_ms <= 0)
		conclude(idling.request);
	else
		sbx_timer_start(&idling.timer, active_ms > now ? BUSY_LOOK_MS : left_ms, look_idle,
				unused);
}

int activity_idle(struct sbx_request *request, struct sbx_error *err)
{
	(void)err;
	return begin(&idling, request, look_idle);
}

static void look_terminated(void *unused)
{
	if (kill(-1, 0) == 0 &&
	    sbx_uptime_ms() - draining.since_ms < SBX_MIN(draining.span_ms, TERMINATE_MS))
		sbx_timer_start(&draining.timer, 1, look_terminated, unused);
	else
		conclude(draining.request);
}

static void look_drained(void *unused)
{
	if (is_busy() && sbx_uptime_ms() - draining.since_ms < draining.span_ms) {
		sbx_timer_start(&draining.timer, DRAIN_LOOK_MS, look_drained, unused);
	} else if (sbx_json_flag(draining.request->call, "terminate") && getpid() == 1) {
		kill(-1, SIGTERM);
		draining.since_ms = sbx_uptime_ms();
		look_terminated(unused);
	} else {
		conclude(draining.request);
	}
}

int activity_drain(struct sbx_request *request, struct sbx_error *err)
{
	(void)err;
	return begin(&draining, request, look_drained);
}

int activity_hurry(struct sbx_request *request, struct sbx_error *err)
{
	int64_t span_ms =
		sbx_uptime_ms() - draining.since_ms + sbx_json_integer(request->call, "ms", 0);

	(void)err;
	draining.span_ms = SBX_MIN(draining.span_ms, span_ms);
	return sbx_reply(request, jv_object());
}
