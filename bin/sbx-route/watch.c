/* Asks sbx-authz every second whether a token still lives, so that no call outlasts its token. */
#include "route.h"

#define PERIOD_MS SBX_SECONDS(1)

/* A question on its way, which may outlive its watch. */
struct inquiry {
	struct token_watch *watch;
};

static void ask(void *data);

static void on_answer(void *data, jv reply)
{
	struct token_watch *watch = ((struct inquiry *)data)->watch;
	jv refusal = sbx_json_get(sbx_json_get(reply, "result"), "refusal");
	struct sbx_error err;

	free(data);
	if (!watch)
		return;
	watch->inquiry = NULL;
	if (!jv_is_valid(refusal)) {
		sbx_timer_start(&watch->timer, PERIOD_MS, ask, watch);
		return;
	}
	sbx_error_from_json(&err, refusal);
	watch->lapsed(watch->data, &err);
}

static void ask(void *data)
{
	struct token_watch *watch = data;

	watch->inquiry = SBX_NEW(struct inquiry);
	watch->inquiry->watch = watch;
	authz_ask(jv_copy(watch->credentials), on_answer, watch->inquiry);
}

void token_watch_start(struct token_watch *watch, jv credentials,
		       void (*lapsed)(void *data, const struct sbx_error *err), void *data)
{
	if (watch->lapsed || !sbx_json_has(credentials, "token"))
		return;
	*watch = (struct token_watch){ .credentials = credentials, .lapsed = lapsed, .data = data };
	sbx_timer_start(&watch->timer, PERIOD_MS, ask, watch);
}

void token_watch_stop(struct token_watch *watch)
{
	sbx_timer_stop(&watch->timer);
	if (watch->inquiry)
		watch->inquiry->watch = NULL;
	*watch = (struct token_watch){ 0 };
}
