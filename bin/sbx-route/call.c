/*
 * The way of a call: check it, find its computer, have it authorized, have it recorded, send it.
 * A refusal takes the same way, as far as the record. Trusts neither the caller nor the computer.
 */
#include "lib/limits.h"
#include "route.h"

#define LOCAL_CALLS_MAX 1024

/* NULL once the client has gone. */
static struct client *client_of(const struct call *call)
{
	return call->request->session ? call->request->session->data : NULL;
}

/* Findings come from several places and in any order; the list of codes says which one counts. */
static void note(struct call *call, const struct sbx_error *err)
{
	if (!call->refusal.code || err->code < call->refusal.code)
		call->refusal = *err;
}

static void call_free(struct call *call)
{
	jv_free(call->json);
	jv_free(call->computer);
	jv_free(call->caller);
	free(call);
}

void call_end(struct call *call, jv reply)
{
	if (sbx_equal(call->action->service, "authz"))
		grants_withdraw();
	record_outcome(call, reply);
	call_free(call);
}

jv call_refusal(const struct call *call, const struct sbx_error *err)
{
	struct sbx_error named = *err;

	if (call->action)
		sbx_error_wrap(&named, "%s.%s", call->action->tool, call->action->action);
	return sbx_reply_error(&named);
}

/* For a call that is on record as allowed, and so owes an outcome. */
static void fail_allowed(struct call *call, const struct sbx_error *err)
{
	SBX_JSON reply = call_refusal(call, err);

	sbx_answer(call->request, jv_copy(reply));
	call_end(call, reply);
}

/* These say that a call was refused here, and so that it never ran. */
static bool is_routers_own(enum sbx_code code)
{
	return (code >= SBX_UNAUTHENTICATED && code <= SBX_PROVIDER_MISSING) ||
	       code == SBX_POLICY_DENIED || code == SBX_AUDIT_UNAVAILABLE;
}

jv call_reply(const struct call *call, jv received, size_t size)
{
	struct sbx_error err;
	jv result;

	if (sbx_json_check_room(received, size, SBX_REPLY_MAX, &err) < 0) {
		sbx_error_wrap(&err, "its reply");
		return call_refusal(call, &err);
	}
	if (sbx_reply_open(received, &result, &err) == 0)
		return SBX_OBJECT({ "ok", jv_true() },
				  { "computerId", sbx_json_copy(call->json, "computerId") },
				  { "result", jv_copy(result) });
	if (!jv_is_valid(received))
		return call_refusal(call, &err);
	err.at_device = !call->action->service;
	if (err.at_device && is_routers_own(err.code))
		sbx_error_set(&err, SBX_INTERNAL,
			      "the computer gave a reply that is not its to give");
	return sbx_reply_error(&err);
}

static void on_replied(void *data, jv received)
{
	struct call *call = data;
	struct client *client = client_of(call);
	const struct sbx_conn *source =
		client && jv_is_valid(received) ? call->via->rpc.conn : NULL;
	SBX_JSON reply =
		client && client->lapse.code && !jv_is_valid(received)
			? call_refusal(call, &client->lapse)
			: call_reply(call, received, source ? sbx_conn_line_size(source) : 0);

	if (client && call->streams && sbx_json_flag(reply, "ok")) {
		struct sbx_conn *far = sbx_rpc_detach(&call->via->rpc);
		jv credentials = jv_copy(client->credentials);

		relay_start(call, credentials, sbx_answer_stream(call->request, jv_copy(reply)),
			    far);
		return;
	}
	if (client && jv_is_valid(received) && sbx_conn_congested(client->session->conn))
		links_throttle(client, true);
	sbx_answer(call->request, jv_copy(reply));
	call_end(call, reply);
}

/* A computer learns whose call it is and what that caller may ask, and no more. */
static jv caller_for(const struct call *call)
{
	if (call->action->service)
		return jv_copy(call->caller);
	return SBX_OBJECT({ "account", sbx_json_copy(call->caller, "account") },
			  { "taskId", sbx_json_copy(call->caller, "taskId") },
			  { "capabilities",
			    sbx_json_copy(sbx_json_get(call->caller, "ceiling"), "capabilities") });
}

static bool is_local(const struct call *call)
{
	return sbx_equal(call->computer_id, SBX_LOCAL);
}

static void send_on(struct call *call)
{
	struct client *client = client_of(call);
	struct sbx_error err;

	if (!client) {
		sbx_error_set(&err, SBX_OUTCOME_UNKNOWN, "the caller went away");
		fail_allowed(call, &err);
	} else if (is_local(call)) {
		LIST_INSERT_HEAD(&client->local_calls, call, link);
		client->local_count++;
		/* A streaming call would end the session, and its outcome is still to come. */
		client->session->ending &= !call->streams;
		sbx_answer(call->request,
			   SBX_OBJECT({ "local", SBX_OBJECT({ "callId", jv_string(call->id) },
							    { "caller", caller_for(call) }) }));
	} else if ((call->via = link_get(client, call, &err))) {
		/* What was authorized goes on, not the line that was read. */
		sbx_rpc_send(&call->via->rpc, jv_copy(call->json), on_replied, call);
		client_watch(client, call->caller);
	} else {
		fail_allowed(call, &err);
	}
}

static void on_recorded(struct call *call, const struct sbx_error *refusal)
{
	if (refusal)
		note(call, refusal);
	if (!call->refusal.code) {
		send_on(call);
		return;
	}
	sbx_answer(call->request, call_refusal(call, &call->refusal));
	call_free(call);
}

static int check_authorized(struct call *call, struct sbx_error *err)
{
	struct client *client = client_of(call);

	sbx_json_set(&call->json, "caller", caller_for(call));
	if (sbx_call_check_handles(call->action, call->json, err) < 0)
		return -1;
	if (call->refusal.code || !client)
		return 0;
	if (is_local(call) && client->local_count >= LOCAL_CALLS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"too many local calls await their outcome");
	/* A computer that cannot be reached is a refusal, and should be on record as one. */
	return is_local(call) || link_get(client, call, err) ? 0 : -1;
}

static void record(struct call *call, bool identified)
{
	struct sbx_error err;

	if (identified && jv_is_valid(call->json) && check_authorized(call, &err) < 0)
		note(call, &err);
	record_call(call, on_recorded);
}

static void on_decided(void *data, jv reply)
{
	struct call *call = data;
	struct client *client = client_of(call);
	struct sbx_error err;
	jv decision;

	if (client)
		client->undecided--;
	if (sbx_reply_open(reply, &decision, &err) < 0) {
		sbx_error_set(&err, SBX_POLICY_DENIED, "it could not be authorized: %s",
			      jv_is_valid(reply) ? err.message : "sbx-authz does not answer");
		note(call, &err);
		record(call, false);
		return;
	}
	sbx_json_replace(&call->caller, sbx_json_copy(decision, "caller"));
	if (sbx_json_has(decision, "refusal")) {
		sbx_error_from_json(&err, sbx_json_get(decision, "refusal"));
		note(call, &err);
	} else if (client) {
		grant_keep(client, call, decision);
	}
	record(call, true);
}

static void ask(struct client *client, struct call *call)
{
	jv question = jv_copy(client->credentials);

	/* Until sbx-authz has spoken, and for the record if it never does. */
	call->caller =
		SBX_OBJECT({ "account", sbx_json_copy(sbx_json_get(question, "peer"), "account") });
	if (!call->refusal.code || jv_is_valid(call->computer)) {
		sbx_json_set(&question, "call", sbx_call_public(call->json));
		sbx_json_set(&question, "computer", jv_copy(call->computer));
	}
	client->undecided++;
	authz_ask(question, on_decided, call);
}

static int understand(struct call *call, bool allow_local, struct sbx_error *err)
{
	SBX_JSON raw = sbx_json_take(&call->request->call);

	if (sbx_call_check(raw, false, &call->action, &call->json, err) < 0)
		return -1;
	call->computer_id = sbx_json_text(call->json, "computerId");
	call->streams = sbx_json_flag(call->json, "stream");
	/* A model that may not touch this machine may not mount it either. */
	if (!allow_local && sbx_json_size(sbx_json_get(sbx_json_get(call->json, "args"), "mounts")))
		return sbx_fail(
			err, SBX_LOCAL_DISABLED,
			"a mount reaches the caller's own machine, and needs --allow-local");
	return target_find(call->action, call->computer_id, allow_local, &call->computer, err);
}

void call_begin(struct sbx_request *request, const struct sbx_error *malformed)
{
	struct client *client = request->session->data;
	struct call *call = SBX_NEW(struct call);
	struct sbx_error err;

	call->request = request;
	call->json = call->computer = jv_invalid();
	call->started_ms = sbx_uptime_ms();
	call->epoch = grants_epoch();
	sbx_uuid_make(call->id);
	if (malformed || understand(call, client->allow_local, &err) < 0)
		note(call, malformed ?: &err);
	if (grant_covers(client, call)) {
		call->caller = jv_copy(client->caller);
		record(call, true);
	} else {
		ask(client, call);
	}
}
