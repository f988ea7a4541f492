/* Asks sbx-authz every second whether a token still lives, so that no call outlasts its token. */
#include "route.h"

#define PERIOD_MS SBX_SECONDS(1)
#define UNCONFIRMED_MAX 10

/* A question on its way, which may outlive its watch. */
struct inquiry {
	struct token_watch *watch;
};

static void lapse(struct token_watch *watch, const struct sbx_error *cause)
{
	struct sbx_error err;

	sbx_timer_stop(&watch->timer);
	sbx_error_set(&err, SBX_OUTCOME_UNKNOWN, "it was cut off, and may have run: %s",
		      cause->message);
	watch->lapsed(watch->data, &err);
}

static void on_answer(void *data, jv reply)
{
	struct token_watch *watch = ((struct inquiry *)data)->watch;
	struct sbx_error err;
	jv decision;

	free(data);
	if (!watch)
		return;
	watch->inquiry = NULL;
	if (!watch->timer.handle || sbx_reply_open(reply, &decision, &err) < 0)
		return;
	watch->unconfirmed = 0;
	if (sbx_json_has(decision, "refusal")) {
		sbx_error_from_json(&err, sbx_json_get(decision, "refusal"));
		lapse(watch, &err);
	}
}

static void on_tick(void *data)
{
	struct token_watch *watch = data;
	bool expired = sbx_time_ms() >= watch->expires_ms;
	struct sbx_error err;

	if (expired || ++watch->unconfirmed > UNCONFIRMED_MAX) {
		sbx_error_set(&err, SBX_UNAUTHENTICATED,
			      expired ? "the token has expired"
				      : "sbx-authz does not confirm the token");
		lapse(watch, &err);
		return;
	}
	sbx_timer_start(&watch->timer, PERIOD_MS, on_tick, watch);
	if (watch->inquiry)
		return;
	watch->inquiry = SBX_NEW(struct inquiry);
	watch->inquiry->watch = watch;
	authz_ask(jv_copy(watch->credentials), on_answer, watch->inquiry);
}

void token_watch_start(struct token_watch *watch, jv credentials, jv caller,
		       void (*lapsed)(void *data, const struct sbx_error *err), void *data)
{
	if (watch->timer.handle || !sbx_json_has(credentials, "token"))
		return;
	token_watch_stop(watch);
	*watch = (struct token_watch){ .credentials = credentials, .lapsed = lapsed, .data = data };
	watch->expires_ms = sbx_json_integer(caller, "expiresAt", 0);
	sbx_timer_start(&watch->timer, PERIOD_MS, on_tick, watch);
}

void token_watch_stop(struct token_watch *watch)
{
	sbx_timer_stop(&watch->timer);
	if (watch->inquiry)
		watch->inquiry->watch = NULL;
	*watch = (struct token_watch){ 0 };
}
