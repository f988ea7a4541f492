/*
 * A computer's "life": its main command, its idle timeout, and its expiry. An expiry deletes only
 * where that was asked for, by shutdownPolicy or by a time to live.
 */
#include <ctype.h>
#include <time.h>

#include "spawn.h"

/* 2030-01-02T03:04:05Z, with any fraction, and with Z or an offset. */
static int parse_time(const char *text, int64_t *ms, struct sbx_error *err)
{
	struct tm time = { 0 }, zone = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &time);
	int fraction = 0, day = time.tm_mday;

	rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &time) : NULL;
	if (rest && *rest == '.')
		for (int worth = 100; isdigit((unsigned char)*++rest); worth /= 10)
			fraction += worth * (*rest - '0');
	rest = sbx_equal(rest, "z") ? "" : rest ? strptime(rest, "%z", &zone) : NULL;
	*ms = SBX_SECONDS(timegm(&time) - zone.tm_gmtoff) + fraction;
	/* timegm() makes March of the 30th of February. */
	if (!rest || *rest || time.tm_mday != day)
		return sbx_fail(
			err, SBX_INVALID_REQUEST,
			"shutdownTime must be a time with its zone, such as 2030-01-02T03:04:05Z");
	if (*ms <= sbx_time_ms())
		return sbx_fail(err, SBX_INVALID_REQUEST, "shutdownTime %s has passed", text);
	return 0;
}

jv lifetime_of_template(jv template)
{
	return SBX_OBJECT(
		{ "command", sbx_json_copy(template, "command") },
		{ "ttlMs", sbx_json_copy(template, "ttl") },
		{ "idleTimeoutMs", sbx_json_copy(template, "idleTimeout") },
		{ "ttlSecondsAfterFinished", sbx_json_copy(template, "ttlSecondsAfterFinished") },
		{ "shutdownPolicy", sbx_json_copy(template, "shutdownPolicy") });
}

int lifetime_change(jv *life, jv args, struct sbx_error *err)
{
	static const char *const plain[] = { "command", "idleTimeoutMs", "ttlSecondsAfterFinished",
					     "shutdownPolicy" };
	const char *time = sbx_json_text(args, "shutdownTime");
	int64_t ttl_ms = sbx_json_integer(args, "ttlMs", 0), at_ms = sbx_time_ms() + ttl_ms;

	if (time && ttl_ms)
		return sbx_fail(err, SBX_INVALID_REQUEST, "give either a ttl or a shutdownTime");
	if (time && parse_time(time, &at_ms, err) < 0)
		return -1;
	if (time || ttl_ms) {
		sbx_json_set(life, "shutdownAt", sbx_json_of_integer(at_ms));
		sbx_json_set(life, "byTtl", sbx_json_of_flag(ttl_ms));
	}
	for (size_t i = 0; i < SBX_COUNT(plain); i++)
		if (sbx_json_has(args, plain[i]))
			sbx_json_set(life, plain[i], sbx_json_copy(args, plain[i]));
	return 0;
}

static bool expiry_deletes(jv life, bool by_ttl)
{
	const char *policy = sbx_json_text(life, "shutdownPolicy");

	return policy ? sbx_equal(policy, "Delete") : by_ttl;
}

int64_t lifetime_deadline(jv row, const char **reason, bool *deletes)
{
	jv life = sbx_json_get(row, "life");
	int64_t shutdown_ms = sbx_json_integer(life, "shutdownAt", 0);
	int64_t finished_ms = sbx_json_integer(sbx_json_get(row, "ending"), "at", 0);
	int64_t seconds = sbx_json_integer(life, "ttlSecondsAfterFinished", -1);
	int64_t after_ms = finished_ms && seconds >= 0 ? finished_ms + SBX_SECONDS(seconds) : 0;
	bool after = after_ms && (!shutdown_ms || after_ms < shutdown_ms);

	*reason = after ? "TTLAfterFinished" : "ShutdownTime";
	*deletes = expiry_deletes(life, after || sbx_json_flag(life, "byTtl"));
	/* sbx-run has yet to save the changes in its mounts, and it goes with that anyway. */
	if (sbx_json_has(row, "holder") && sbx_json_has(sbx_json_get(row, "plan"), "mounts"))
		*deletes = false;
	return after ? after_ms : shutdown_ms;
}

void lifetime_describe(jv life, jv *description)
{
	int64_t at_ms = sbx_json_integer(life, "shutdownAt", 0);
	char time[32];

	for (const char *const *name =
		     SBX_CHOICES("command", "idleTimeoutMs", "ttlSecondsAfterFinished");
	     *name; name++)
		sbx_json_set(description, *name, sbx_json_copy(life, *name));
	if (at_ms && strftime(time, sizeof(time), "%FT%T", gmtime(&(time_t){ at_ms / 1000 })))
		sbx_json_set(description, "shutdownTime",
			     jv_string_fmt("%s.%03dZ", time, (int)(at_ms % 1000)));
	if (at_ms || sbx_json_has(life, "ttlSecondsAfterFinished"))
		sbx_json_set(description, "shutdownPolicy",
			     jv_string(expiry_deletes(life, !at_ms || sbx_json_flag(life, "byTtl"))
					       ? "Delete"
					       : "Retain"));
}

int lifetime_check_free(jv life, jv args, jv caller, struct sbx_error *err)
{
	SBX_JSON asked = jv_invalid();

	if (lifetime_change(&asked, args, err) < 0)
		return -1;
	if (!sbx_json_flag(life, "tied") || sbx_json_flag(caller, "operator") ||
	    (!jv_is_valid(asked) && !sbx_json_flag(args, "keep")))
		return 0;
	return sbx_fail(err, SBX_PERMISSION_DENIED,
			"its template sets its lifetime, and this account is tied to that");
}

/* An expiry's removal may still wait behind another task, and nothing calls it back. */
static bool is_doomed(jv row)
{
	const char *reason;
	bool deletes;

	lifetime_deadline(row, &reason, &deletes);
	return sbx_equal(sbx_json_text(row, "pending"), "remove") ||
	       (deletes && sbx_json_has(row, "expired"));
}

int computer_update(struct sbx_request *request, struct sbx_error *err)
{
	struct computer *computer = computer_of(request, err);
	jv old = computer ? sbx_json_get(computer->row, "life") : jv_invalid();
	bool keep = sbx_json_flag(request->args, "keep");
	SBX_JSON life =
		keep ? SBX_OBJECT({ "command", sbx_json_copy(old, "command") }) : jv_copy(old);
	SBX_JSON changes = jv_invalid();

	if (!computer || lifetime_check_free(old, request->args, request->caller, err) < 0 ||
	    lifetime_change(&life, request->args, err) < 0)
		return -1;
	if (is_doomed(computer->row))
		return sbx_fail(err, SBX_CONFLICT, "it is being removed");
	/* If it is still past its time, it expires again. */
	changes = SBX_OBJECT({ "life", sbx_json_or_null(jv_copy(life)) }, { "expired", jv_null() },
			     { "holder", keep ? jv_null() : jv_invalid() },
			     { "state", sbx_json_copy(computer->row, "state") });
	if (computer_save(computer, sbx_json_take(&changes), err) < 0)
		return -1;
	if (keep)
		sbx_watch_close(&computer->holder);
	watch_lifetime(computer);
	return sbx_reply(request, describe(computer->row, jv_invalid()));
}
