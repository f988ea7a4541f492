/*
 * The process behind one URL. It has its caller's credentials and no others. It follows the
 * computer's events, a stream that the router ends with the token, so it learns without polling
 * that the computer, the token or the services have gone. Trusts the router.
 */
#include <signal.h>
#include <sys/wait.h>

#include "cdprelay.h"
#include "lib/child.h"
#include "lib/file.h"
#include "lib/id.h"
#include "lib/launch.h"
#include "lib/sock.h"
#include "lib/text.h"

#define SECRET_BYTES 32
#define READY_FD 3
#define ACCEPT_PAUSE_MS 100

static struct url url;
static struct sbx_watch listener;
static struct sbx_timer expiry, accept_pause;

/* The kernel closes the connections. */
static _Noreturn void end(void *unused)
{
	(void)unused;
	if (*url.id)
		roster_remove(url.id);
	_exit(0);
}

static void on_signal(int number)
{
	(void)number;
	end(NULL);
}

static void end_if_done(void *unused)
{
	if (!listener.open && !visits_remain())
		end(unused);
}

static void on_expiry(void *unused)
{
	sbx_watch_close(&listener);
	end_if_done(unused);
}

static void accept_more(void *unused)
{
	(void)unused;
	sbx_watch_set(&listener, SBX_READABLE);
}

static void on_listener(void *unused, int events)
{
	int fd = accept4(listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	(void)events;
	if (fd >= 0) {
		visit_start(fd, &url, end_if_done);
	} else if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
		/* Out of descriptors or memory: to try again at once would spin. */
		sbx_watch_set(&listener, 0);
		sbx_timer_start(&accept_pause, ACCEPT_PAUSE_MS, accept_more, unused);
	}
}

static void on_events(void *unused, enum sbx_channel channel, const char *bytes, size_t size)
{
	static struct sbx_buf lines;

	(void)channel;
	sbx_buf_add(&lines, bytes, size);
	for (const char *stop; lines.size && (stop = memchr(lines.data, '\n', lines.size));) {
		size_t length = (size_t)(stop - lines.data);
		SBX_JSON event = jv_invalid();

		if (sbx_json_parse(lines.data, length, &event, &(struct sbx_error){ 0 }) == 0 &&
		    sbx_equal(sbx_json_text(event, "state"), "destroyed"))
			end(unused);
		sbx_buf_drop(&lines, length + 1);
	}
}

/* The events wait in `rpc`, unread. */
static int events_open(struct sbx_rpc *rpc, struct sbx_error *err)
{
	SBX_JSON call = sbx_call_make("computer", "events", NULL,
				      SBX_OBJECT({ "computer", jv_string(url.computer_id) }));
	jv result;

	if (sbx_client_greet(rpc, err) < 0)
		return -1;
	sbx_json_set(&call, "stream", jv_true());

	SBX_JSON reply = sbx_rpc_ask(rpc, sbx_json_take(&call));

	return sbx_reply_open(reply, &result, err);
}

/* The events come first, or the computer could go between the two unnoticed. */
static int authorize(struct sbx_error *err)
{
	static const struct sbx_conn_ops ops = { .frame = on_events, .closed = end };
	SBX_AUTO(sbx_rpc_close) struct sbx_rpc events = { 0 };
	int followed = events_open(&events, err);
	jv args = SBX_OBJECT({ "dryRun", jv_true() });

	/* Where both are refused, this is the refusal that tells why. */
	if (sbx_client_call(sbx_call_make("cdp", "connect", url.computer_id, args), NULL, err) <
		    0 ||
	    followed < 0)
		return -1;
	if (!events.conn)
		return sbx_fail(err, SBX_OUTCOME_UNKNOWN, "sbx-route has gone");
	sbx_conn_adopt(sbx_rpc_detach(&events), &ops, NULL);
	return 0;
}

static void make_path(void)
{
	unsigned char random[URL_ID_BYTES + SECRET_BYTES];
	char secret[2 * SECRET_BYTES + 1];

	sbx_random(random, sizeof(random));
	sbx_hex_encode(url.id, random, URL_ID_BYTES);
	sbx_hex_encode(secret, random + URL_ID_BYTES, SECRET_BYTES);
	url.path = sbx_format("/%s/%s", url.id, secret);
}

static int set_up(const char *computer, int64_t ttl_ms, struct sbx_error *err)
{
	int fd;

	url.computer_id = sbx_client_resolve(computer, err);
	if (!url.computer_id || authorize(err) < 0)
		return -1;
	/* Services that were stopped stay so. */
	sbx_launch_forbid();
	fd = sbx_sock_listen_loopback(&url.port, err);
	if (fd < 0)
		return -1;
	sbx_watch_open(&listener, fd, on_listener, NULL);
	accept_more(NULL);
	make_path();
	url.expires_ms = sbx_time_ms() + ttl_ms;
	sbx_timer_start(&expiry, ttl_ms, on_expiry, NULL);
	sbx_signal_watch(SIGTERM, on_signal);
	return roster_add(&url, err);
}

/* Says on READY_FD what the URL is, or why there is none. */
static _Noreturn void serve(const char *computer, int64_t ttl_ms)
{
	struct sbx_error err;
	bool ready = set_up(computer, ttl_ms, &err) == 0;
	SBX_FREE char *text = ready ? sbx_format(URL_ORIGIN "%d%s", url.port, url.path) : NULL;
	SBX_JSON reply = ready ? sbx_reply_ok(SBX_OBJECT({ "url", jv_string(text) }))
			       : sbx_reply_error(&err);
	SBX_BUF line = { 0 };

	sbx_json_print(&line, reply);
	if (sbx_fd_write(READY_FD, line.data, line.size) < 0 || !ready)
		end(NULL);
	close(READY_FD);
	for (;;)
		sbx_loop_run();
}

/* The second fork leaves it nobody's child, with no terminal and none of the caller's files. */
static _Noreturn void detach(const char *computer, int64_t ttl_ms, int ready_fd)
{
	sbx_signals_reset();
	if (setsid() < 0 || fork() != 0 || chdir("/") < 0 ||
	    sbx_fd_arrange((int[]){ -1, -1, -1, ready_fd }, READY_FD + 1) < 0 ||
	    fcntl(READY_FD, F_SETFD, FD_CLOEXEC) < 0)
		_exit(0);
	serve(computer, ttl_ms);
}

char *relay_start(const char *computer, int64_t ttl_ms, struct sbx_error *err)
{
	SBX_PAIR(ready);
	SBX_BUF text = { 0 };
	SBX_JSON reply = jv_invalid();
	pid_t pid = pipe2(ready, O_CLOEXEC) < 0 ? -1 : fork();
	jv result;

	if (pid < 0) {
		sbx_error_set_errno(err, "start the relay");
		return NULL;
	}
	if (pid == 0)
		detach(computer, ttl_ms, ready[1]);
	sbx_fd_close(&ready[1]);
	waitpid(pid, NULL, 0);
	if (sbx_fd_read(ready[0], &text, SBX_KIB(64)) < 0 || !text.size ||
	    sbx_json_parse(text.data, text.size, &reply, err) < 0) {
		sbx_error_set(err, SBX_INTERNAL, "the relay ended at once");
		return NULL;
	}
	return sbx_reply_open(reply, &result, err) < 0 ? NULL
						       : sbx_strdup(sbx_json_text(result, "url"));
}
