/* The life of a flow: admission, deadlines, withdrawal, and its record. */
#include <stdarg.h>
#include <sys/resource.h>

#include "flow.h"

#define SWEEP_MS 200
/*
 * A client that has half-closed looks like one that has gone, and many servers give up on either.
 * So a server is told only once it has been silent for this long.
 */
#define FORSAKEN_MS SBX_SECONDS(2)
#define COMPUTER_FLOWS_MAX 2048
/* Descriptors kept for all else; and flows kept for accounts that have only a few. */
#define RESERVED_FDS 96
#define RESERVED_FLOWS 32
#define FEW_FLOWS 8

const struct reason_info reasons[] = {
#define X(constant, name, denial, status) { #name, denial, status },
	REASONS(X)
#undef X
};

static LIST_HEAD(, flow) flows;
static long flow_count;
static struct sbx_timer sweep_timer;
static bool draining;

static void sweep(void *unused);

void flow_bind(struct flow *flow, struct source *source)
{
	struct source *before = flow->source;

	flow->source = source ? source_hold(source) : NULL;
	if (source) {
		source->flows++;
		account_flows(source->account, 1);
	}
	if (before) {
		before->flows--;
		account_flows(before->account, -1);
		source_put(before);
	}
}

/* Room for more flows. */
static long room(void)
{
	static long capacity;
	struct rlimit files;

	if (!capacity && getrlimit(RLIMIT_NOFILE, &files) == 0)
		capacity = ((long)SBX_MIN(files.rlim_cur, 1UL << 20) - RESERVED_FDS) / 2;
	return capacity - flow_count;
}

/* No computer's account, nor all who have shown no token, may hold more than is left for others. */
static bool crowded(const struct source *source)
{
	if (standalone)
		return source->flows >= room();
	return source->flows >= SBX_MIN(COMPUTER_FLOWS_MAX, room() / 3) ||
	       account_flows(source->account, 0) >= room();
}

struct flow *flow_new(int fd, struct source *source, const struct listener *listener,
		      flow_phase *phase)
{
	struct flow *flow;

	/* Closed at once: to say why, we would have to keep it. */
	if (crowded(source)) {
		close(fd);
		record_event(source, &(struct event){ .reason = REASON_RATE_LIMITED });
		return NULL;
	}
	flow = SBX_NEW(struct flow);
	*flow = (struct flow){
		.phase = phase, .listener = listener, .server = { flow, -1 }, .tongue = TONGUE_HTTP
	};
	LIST_INSERT_HEAD(&flows, flow, link);
	flow_count++;
	flow_bind(flow, source);
	flow_expect(flow, REASON_HEADER_TIMEOUT);
	sbx_timer_ensure(&sweep_timer, SWEEP_MS, sweep, NULL);
	if (end_open(&flow->client, flow, fd) == 0)
		return flow;
	flow_close(flow, REASON_RATE_LIMITED);
	return NULL;
}

void flow_expect(struct flow *flow, enum reason late)
{
	int64_t wait_ms = late == REASON_HEADER_TIMEOUT ? settings.header_ms
			  : late == REASON_IDLE_TIMEOUT ? settings.idle_ms
							: settings.connect_ms;

	flow->late = late;
	flow->deadline_ms = sbx_uptime_ms() +
			    (exchange_forsaken(flow) ? SBX_MIN(wait_ms, FORSAKEN_MS) : wait_ms);
}

void flow_name(struct flow *flow, const char *host, int port)
{
	free(flow->host);
	flow->host = sbx_strdup(host);
	flow->port = port;
	flow->started_ms = sbx_uptime_ms();
	flow->address.family = 0;
}

char *flow_authority(const struct flow *flow, int usual_port)
{
	struct sbx_rule exact = { .port = flow->port == usual_port ? SBX_PORTS_WEB : flow->port };

	snprintf(exact.host, sizeof(exact.host), "%s", flow->host);
	return sbx_rule_text(&exact);
}

int flow_aim(struct flow *flow, const char *host, int port)
{
	flow_name(flow, host, port);
	if (!source_allows(flow->source, host, port)) {
		SBX_FREE char *target = flow_authority(flow, 0);

		return flow_refuse(flow, REASON_NOT_ALLOWED, "%s is not on the allowlist", target);
	}
	if (!record_possible())
		return flow_refuse(flow, REASON_AUDIT_UNAVAILABLE,
				   "connections cannot be recorded now");
	if (room() < RESERVED_FLOWS && account_flows(flow->source->account, 0) > FEW_FLOWS)
		return flow_refuse(flow, REASON_RATE_LIMITED, "too many connections are open");
	if (!account_may_connect(flow->source->account))
		return flow_refuse(
			flow, REASON_RATE_LIMITED,
			"the account is past its rate of connections, or its audit quota");
	return 0;
}

int flow_confirm(struct flow *flow, const char *host, enum reason mismatch)
{
	struct sbx_net address;

	if (sbx_equal(host, flow->host))
		return 0;
	/* At an address, any name will do that would have been allowed itself, and so will none. */
	if (sbx_address_parse(flow->host, &address) &&
	    (!*host || source_allows(flow->source, host, flow->port)))
		return 0;
	return flow_refuse(flow, mismatch, "this connection is to %s, and names %s", flow->host,
			   *host ? host : "no host");
}

void flow_conclude(struct flow *flow, enum reason reason)
{
	struct event event = { flow->host,
			       flow->port,
			       reason,
			       flow->server.sent,
			       flow->server.received,
			       flow->latency_ms,
			       flow->host ? sbx_uptime_ms() - flow->started_ms : 0 };

	if (flow->host || reasons[reason].denial)
		record_event(flow->source, &event);
	free(flow->host);
	flow->host = NULL;
	flow->port = 0;
	flow->latency_ms = 0;
	dial_free(flow);
	end_close(&flow->server);
}

int flow_refuse(struct flow *flow, enum reason reason, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	flow_conclude(flow, reason);
	farewell_start(flow, reason, message);
	return 1;
}

int flow_close(struct flow *flow, enum reason reason)
{
	/* A stream that we cut must not look as if it had ended. */
	if (reason != REASON_ALLOWED || !end_flushed(&flow->client) ||
	    (flow->host && !flow->server.at_end && flow->tongue == TONGUE_NONE))
		setsockopt(flow->client.fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			   sizeof(struct linger));
	flow_conclude(flow, reason);
	end_close(&flow->client);
	exchange_free(flow);
	mask_free(flow->mask);
	free(flow->excuse);
	flow_bind(flow, NULL);
	flow->phase = NULL;
	LIST_REMOVE(flow, link);
	reactor_retire(flow);
	if (--flow_count == 0 && draining)
		sbx_loop_stop();
	return 0;
}

int64_t flow_allowance(struct flow *flow)
{
	int64_t allowance = account_allowance(flow->source->account);

	if (!allowance)
		reactor_again(flow, true);
	return allowance;
}

static void review(struct flow *flow)
{
	const struct source *source = flow->source;

	if (flow->host && (!source_allows(source, flow->host, flow->port) ||
			   (flow->address.family && !source_reaches(source, &flow->address))))
		flow_close(flow, REASON_WITHDRAWN);
}

void flows_review(const struct source *source)
{
	for (struct flow *flow = LIST_FIRST(&flows), *next; flow; flow = next) {
		next = LIST_NEXT(flow, link);
		if (!source || flow->source == source)
			review(flow);
	}
}

static void time_out(struct flow *flow)
{
	bool idle = flow->late == REASON_IDLE_TIMEOUT;
	bool unused = (!flow->host || flow->phase == proxy_request) && !flow->client.in.size &&
		      !exchange_begun(flow);

	if (flow->late == REASON_CONNECT_TIMEOUT && dial_next(flow)) {
		reactor_run(flow);
	} else if (flow->phase == farewell) {
		farewell_hurry(flow);
	} else if (exchange_forsaken(flow) && end_shut(&flow->server)) {
		flow_expect(flow, REASON_IDLE_TIMEOUT);
	} else if (unused || (idle && flow->tongue != TONGUE_HTTP)) {
		flow_close(flow, unused ? REASON_ALLOWED : REASON_IDLE_TIMEOUT);
	} else {
		if (flow->late == REASON_HEADER_TIMEOUT)
			proxy_refuse_head(flow, flow->late, "the request came too slowly");
		else
			flow_refuse(flow, flow->late, "the server did not answer in time");
		reactor_run(flow);
	}
}

static void sweep(void *unused)
{
	int64_t uptime_ms = sbx_uptime_ms(), now_ms = sbx_time_ms();

	(void)unused;
	if (standalone)
		tokens_review();
	for (struct flow *flow = LIST_FIRST(&flows), *next; flow; flow = next) {
		next = LIST_NEXT(flow, link);
		if (flow->deadline_ms <= uptime_ms)
			time_out(flow);
		else if (flow->source->review_ms && flow->source->review_ms <= now_ms)
			review(flow);
	}
	if (flow_count)
		sbx_timer_ensure(&sweep_timer, SWEEP_MS, sweep, NULL);
}

bool flows_draining(void)
{
	return draining;
}

void flows_drain(void)
{
	struct sbx_timer deadline = { 0 };

	draining = true;
	/* Those between two requests end here. */
	for (struct flow *flow = LIST_FIRST(&flows), *next; flow; flow = next) {
		next = LIST_NEXT(flow, link);
		reactor_run(flow);
	}
	sbx_timer_start(&deadline, settings.drain_ms, sbx_loop_stop_callback, NULL);
	if (flow_count)
		sbx_loop_run();
	sbx_timer_stop(&deadline);
	draining = false;
	while (flow_count)
		flow_close(LIST_FIRST(&flows), REASON_SHUTDOWN);
}
