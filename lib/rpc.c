/* Matches replies to calls. A peer that answers what it was not asked is cut off. */
#include "lib/rpc.h"

#include "lib/call.h"
#include "lib/launch.h"
#include "lib/limits.h"

struct sbx_rpc_call {
	TAILQ_ENTRY(sbx_rpc_call) link;
	int64_t id;
	sbx_rpc_done *done;
	void *data;
};

static void fail_all(struct sbx_rpc *rpc, jv reply)
{
	/* A callback may connect again, and its new calls are not among these. */
	struct sbx_rpc_call *call = TAILQ_FIRST(&rpc->calls), *next;

	sbx_conn_close(rpc->conn);
	rpc->conn = NULL;
	sbx_timer_stop(&rpc->silence);
	TAILQ_INIT(&rpc->calls);
	for (; call; call = next) {
		next = TAILQ_NEXT(call, link);
		if (call->done)
			call->done(call->data, reply);
		free(call);
	}
}

void sbx_rpc_close(struct sbx_rpc *rpc)
{
	fail_all(rpc, jv_invalid());
}

static void give_up(struct sbx_rpc *rpc, jv reply)
{
	sbx_callback *lost = rpc->lost;

	fail_all(rpc, reply);
	if (lost)
		lost(rpc->data);
}

static void on_silence(void *data)
{
	struct sbx_rpc *rpc = data;

	if (!TAILQ_EMPTY(&rpc->calls))
		give_up(rpc, jv_invalid());
}

static void expect(struct sbx_rpc *rpc)
{
	if (rpc->patience_ms && !TAILQ_EMPTY(&rpc->calls))
		sbx_timer_start(&rpc->silence, rpc->patience_ms, on_silence, rpc);
}

static void on_line(void *data, jv reply, const struct sbx_error *malformed)
{
	struct sbx_rpc *rpc = data;
	int64_t id = malformed ? -1 : sbx_json_integer(reply, "id", -1);
	struct sbx_rpc_call *call, answered;

	TAILQ_FOREACH(call, &rpc->calls, link)
		if (call->id == id)
			break;
	/* An error without an id refuses the whole connection. */
	if (!call) {
		give_up(rpc, sbx_json_has(reply, "error") && id < 0 && !sbx_json_flag(reply, "ok")
				     ? reply
				     : jv_invalid());
		return;
	}
	TAILQ_REMOVE(&rpc->calls, call, link);
	answered = *call;
	free(call);
	expect(rpc);
	if (answered.done)
		answered.done(answered.data, reply);
}

static void on_drained(void *data)
{
	struct sbx_rpc *rpc = data;

	if (rpc->drained)
		rpc->drained(rpc->data);
}

static void on_closed(void *data)
{
	struct sbx_rpc *rpc = data;

	rpc->conn = NULL;
	give_up(rpc, jv_invalid());
}

static const struct sbx_conn_ops ops = {
	.line = on_line,
	.drained = on_drained,
	.closed = on_closed,
};

void sbx_rpc_open(struct sbx_rpc *rpc, int fd)
{
	TAILQ_INIT(&rpc->calls);
	rpc->conn = sbx_conn_new(fd, SBX_REPLY_MAX, &ops, rpc);
}

int sbx_rpc_reach(struct sbx_rpc *rpc, const char *service, struct sbx_error *err)
{
	int fd;

	if (rpc->conn)
		return 0;
	fd = sbx_launch_connect(service, err);
	if (fd < 0)
		return -1;
	sbx_rpc_open(rpc, fd);
	return 0;
}

void sbx_rpc_send(struct sbx_rpc *rpc, jv line, sbx_rpc_done *done, void *data)
{
	struct sbx_rpc_call *call = SBX_NEW(struct sbx_rpc_call);
	bool first = TAILQ_EMPTY(&rpc->calls);

	*call = (struct sbx_rpc_call){ .id = ++rpc->last_id, .done = done, .data = data };
	TAILQ_INSERT_TAIL(&rpc->calls, call, link);
	if (first) {
		expect(rpc);
		sbx_loop_expect();
	}
	sbx_conn_send_as(rpc->conn, sbx_json_of_integer(call->id), line);
	jv_free(line);
}

void sbx_rpc_ask_service(struct sbx_rpc *rpc, const char *service, jv call, sbx_rpc_done *done,
			 void *data)
{
	struct sbx_error err;

	if (sbx_rpc_reach(rpc, service, &err) == 0) {
		sbx_rpc_send(rpc, call, done, data);
		return;
	}

	SBX_JSON reply = sbx_reply_error(&err);

	jv_free(call);
	done(data, reply);
}

struct sbx_conn *sbx_rpc_detach(struct sbx_rpc *rpc)
{
	struct sbx_conn *conn = rpc->conn;

	rpc->conn = NULL;
	sbx_timer_stop(&rpc->silence);
	return conn;
}

void sbx_rpc_move(struct sbx_rpc *to, struct sbx_rpc *from)
{
	TAILQ_INIT(&to->calls);
	to->conn = sbx_rpc_detach(from);
	sbx_conn_adopt(to->conn, &ops, to);
}

struct question {
	struct sbx_rpc *rpc;
	bool streaming, answered;
	jv reply;
};

static void on_answer(void *data, jv reply)
{
	struct question *question = data;

	question->answered = true;
	question->reply = jv_copy(reply);
	/* Frames follow, and are not to be read as lines. */
	if (question->streaming && question->rpc->conn)
		sbx_conn_hold(question->rpc->conn, true);
	sbx_loop_stop();
}

jv sbx_rpc_ask(struct sbx_rpc *rpc, jv call)
{
	struct question question = { rpc, sbx_json_flag(call, "stream"), .reply = jv_invalid() };

	if (!rpc->conn) {
		jv_free(call);
		return jv_invalid();
	}
	sbx_rpc_send(rpc, call, on_answer, &question);
	while (!question.answered)
		sbx_loop_run();
	return question.reply;
}
