/*
 * Hands the tools browser and desktop to programs of their own, started at first use and again
 * after they end. They run as commands do, within the limits, since they face what a page or window
 * says.
 */
#include <sys/socket.h>

#include "devd.h"
#include "lib/file.h"
#include "lib/helper/helper.h"
#include "lib/paths.h"
#include "lib/sock.h"
#include "lib/stream.h"

static struct helper {
	const char *tool, *program;
	unsigned needs;
	struct sbx_rpc rpc;
	/* Open while the rpc is. */
	int streams_fd;
} helpers[] = {
	{ "browser", "sbx-browser", SBX_CAP_BROWSER | SBX_CAP_CDP, .streams_fd = -1 },
	{ "desktop", "sbx-desktop", SBX_CAP_DESKTOP, .streams_fd = -1 },
};

static struct helper *const browser = &helpers[0];

struct errand {
	const struct helper *helper;
	struct sbx_request *request;
	/* Our end of a stream's socket, or -1. */
	int fd;
};

static int bundle_fd = -1;
static bool pristine, debugging;

void helpers_use_bundle(int fd, bool root_is_pristine)
{
	bundle_fd = fd;
	pristine = root_is_pristine;
	fcntl(fd, F_SETFD, FD_CLOEXEC);
}

bool helpers_debugging(void)
{
	return debugging;
}

static _Noreturn void become(const struct helper *helper, int calls_fd, int streams_fd)
{
	const char *option = helper == browser ? (debugging ? "--cdp" : NULL)
					       : (bundle_fd < 0 ? NULL : "--own-display");
	const char *argv[] = { helper->program, "serve", option, NULL };

	sbx_signals_reset();
	if (setsid() < 0 ||
	    sbx_fd_arrange((int[]){ calls_fd, -1, STDERR_FILENO, streams_fd, bundle_fd }, 5) < 0 ||
	    fcntl(4, F_SETFD, FD_CLOEXEC) < 0)
		_exit(125);
	if (bundle_fd >= 0)
		sbx_guest_exec(4, pristine, (char *const *)argv);
	else
		execv(sbx_program_path(helper->program), (char *const *)argv);
	_exit(127);
}

static void send_settings(struct helper *helper)
{
	SBX_FREE char *folder = getcwd(NULL, 0);
	jv env = jv_array();

	for (char **variable = environ; variable && *variable; variable++)
		sbx_json_append(&env, jv_string(*variable));
	sbx_rpc_send(&helper->rpc,
		     SBX_OBJECT({ "op", jv_string("settings") }, { "env", env },
				{ "cwd", sbx_json_of_text(folder) }),
		     NULL, NULL);
}

static int reach(struct helper *helper, struct sbx_error *err)
{
	SBX_PAIR(calls);
	SBX_PAIR(streams);
	pid_t pid;

	if (helper->rpc.conn)
		return 0;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, calls) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, streams) < 0)
		return sbx_fail_errno(err, "make a socket");
	if (helper == browser)
		debugging = devd_capabilities & SBX_CAP_CDP;
	pid = confine_fork();
	if (pid < 0)
		return sbx_fail_errno(err, "start %s", helper->program);
	if (pid == 0)
		become(helper, calls[1], streams[1]);
	sbx_fd_close(&helper->streams_fd);
	helper->streams_fd = sbx_fd_take(&streams[0]);
	sbx_rpc_open(&helper->rpc, sbx_fd_take(&calls[0]));
	send_settings(helper);
	return 0;
}

static jv reply_or_loss(const struct helper *helper, jv reply)
{
	struct sbx_error err;

	if (jv_is_valid(reply))
		return jv_copy(reply);
	sbx_error_set(
		&err, SBX_OUTCOME_UNKNOWN,
		"%s ended before it answered, perhaps at a limit; the next call starts it again",
		helper->program);
	return sbx_reply_error(&err);
}

static void on_replied(void *data, jv reply)
{
	SBX_FREE struct errand *errand = data;
	SBX_FD int fd = errand->fd;
	struct sbx_stream *stream;

	if (fd < 0 || !sbx_json_flag(reply, "ok") || !errand->request->session) {
		sbx_answer(errand->request, reply_or_loss(errand->helper, reply));
		return;
	}
	stream = sbx_stream_new(sbx_answer_stream(errand->request, jv_copy(reply)), SBX_ANSWERING,
				NULL, NULL);
	sbx_stream_source(stream, SBX_STDOUT, sbx_fd_take(&fd));
	sbx_stream_end_when_idle(stream);
}

static int open_stream(const struct helper *helper, struct sbx_error *err)
{
	SBX_PAIR(ends);

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0 ||
	    sbx_sock_send_pair(helper->streams_fd, (int[]){ ends[1], ends[1] }) < 0)
		return sbx_fail_errno(err, "open a stream to %s", helper->program);
	return sbx_fd_take(&ends[0]);
}

static int forward(struct helper *helper, struct sbx_request *request, struct sbx_error *err)
{
	jv call, caller, named = sbx_json_get(request->caller, "capabilities");
	bool streams = sbx_json_flag(request->call, "stream");
	struct errand *errand;
	int fd = -1;

	if (reach(helper, err) < 0 || (streams && (fd = open_stream(helper, err)) < 0))
		return -1;
	call = jv_copy(request->call);
	caller = jv_copy(request->caller);
	sbx_json_set(&caller, "capabilities",
		     sbx_capabilities_list(
			     devd_capabilities &
			     (jv_is_valid(named) ? sbx_capabilities_parse(named) : SBX_CAP_ALL)));
	sbx_json_set(&call, "caller", caller);
	errand = SBX_NEW(struct errand);
	*errand = (struct errand){ helper, request, fd };
	sbx_rpc_send(&helper->rpc, call, on_replied, errand);
	return 0;
}

bool helpers_take(struct sbx_request *request)
{
	struct sbx_error err;

	for (struct helper *each = helpers; request->action && each < helpers + SBX_COUNT(helpers);
	     each++) {
		if (!sbx_equal(each->tool, request->action->tool))
			continue;
		if (forward(each, request, &err) < 0)
			sbx_refuse(request, &err);
		return true;
	}
	return false;
}

int helpers_endpoint(sbx_rpc_done *done, void *data, struct sbx_error *err)
{
	if (reach(browser, err) < 0)
		return -1;
	sbx_rpc_send(&browser->rpc, SBX_OBJECT({ "op", jv_string("endpoint") }), done, data);
	return 0;
}

struct warming {
	struct sbx_request *request;
	struct helper *next;
};

static void warm_next(void *data, jv reply)
{
	struct warming *warming = data;
	unsigned wanted =
		devd_capabilities &
		sbx_capabilities_parse(sbx_json_get(warming->request->call, "capabilities"));
	struct helper *end = helpers + SBX_COUNT(helpers);
	struct sbx_error err;

	while (sbx_json_flag(reply, "ok") && warming->next < end &&
	       !(warming->next->needs & wanted))
		warming->next++;
	if (!sbx_json_flag(reply, "ok") || warming->next == end) {
		sbx_answer(warming->request, reply_or_loss(warming->next - 1, reply));
	} else if (reach(warming->next, &err) < 0) {
		sbx_refuse(warming->request, &err);
	} else {
		sbx_rpc_send(&warming->next++->rpc, SBX_OBJECT({ "op", jv_string("warm") }),
			     warm_next, warming);
		return;
	}
	free(warming);
}

int helpers_warm(struct sbx_request *request, struct sbx_error *err)
{
	struct warming *warming = SBX_NEW(struct warming);
	SBX_JSON begun = sbx_reply_ok(jv_object());

	(void)err;
	*warming = (struct warming){ request, helpers };
	warm_next(warming, begun);
	return 0;
}

void helpers_follow_claim(void)
{
	for (struct helper *each = helpers; each < helpers + SBX_COUNT(helpers); each++) {
		/* Chromium's debugging port is opened at its start or never. */
		bool unfit = !(each->needs & devd_capabilities) ||
			     (each == browser && !debugging && devd_capabilities & SBX_CAP_CDP);

		if (unfit)
			sbx_rpc_close(&each->rpc);
		else if (each->rpc.conn)
			send_settings(each);
	}
}
