/* The helper's side of its link to sbx-devd, which it trusts to have authorized each call. */
#include "lib/helper/helper.h"

#include <signal.h>

#include "lib/file.h"
#include "lib/sock.h"

struct stream {
	LIST_ENTRY(stream) link;
	const struct sbx_request *request;
	int fd;
};

static const struct sbx_route *helper_routes;
static LIST_HEAD(, stream) streams;

static int take_settings(struct sbx_request *request, struct sbx_error *err)
{
	const char *folder = sbx_json_text(request->call, "cwd");

	clearenv();
	SBX_JSON_EACH(variable, sbx_json_get(request->call, "env"))
		if (sbx_json_as_text(variable.value))
			putenv(sbx_strdup(sbx_json_as_text(variable.value)));
	if (folder && chdir(folder) < 0)
		return sbx_fail_errno(err, "enter %s", folder);
	return sbx_reply(request, jv_object());
}

static void stream_free(void *data, jv reply)
{
	struct stream *stream = data;

	(void)reply;
	LIST_REMOVE(stream, link);
	sbx_fd_close(&stream->fd);
	free(stream);
}

/* Its socket was sent before its line, and is closed with the request unless that takes it. */
static int take_socket(struct sbx_request *request, struct sbx_error *err)
{
	struct stream *stream;
	SBX_PAIR(fds);

	if (sbx_sock_receive_pair(SBX_HELPER_STREAMS_FD, fds) < 0)
		return sbx_fail(err, SBX_INTERNAL, "the stream's socket did not come");
	stream = SBX_NEW(struct stream);
	*stream = (struct stream){ .request = request, .fd = sbx_fd_take(&fds[0]) };
	LIST_INSERT_HEAD(&streams, stream, link);
	request->observe = stream_free;
	request->observer = stream;
	return 0;
}

int sbx_helper_reply_stream(struct sbx_request *request, jv result)
{
	struct stream *stream;
	int fd = -1;

	LIST_FOREACH(stream, &streams, link)
		if (stream->request == request)
			fd = sbx_fd_take(&stream->fd);
	sbx_reply(request, result);
	return fd;
}

static void on_request(struct sbx_request *request, const struct sbx_error *malformed)
{
	static const struct sbx_route own[] = { { "settings", take_settings }, { 0 } };
	const char *op = sbx_json_text(request->call, "op");
	struct sbx_error err;

	if (malformed)
		sbx_refuse(request, malformed);
	else if (!op &&
		 ((sbx_json_flag(request->call, "stream") && take_socket(request, &err) < 0) ||
		  sbx_request_check(request, &err) < 0))
		sbx_refuse(request, &err);
	else
		sbx_request_dispatch(request, sbx_equal(op, "settings") ? own : helper_routes);
}

static void on_closed(struct sbx_session *session)
{
	(void)session;
	sbx_loop_stop();
}

int sbx_helper_serve(const struct sbx_route *routes, struct sbx_error *err)
{
	static const struct sbx_server server = {
		.line_max = SBX_FORWARD_MAX,
		.lines_only = true,
		.request = on_request,
		.closed = on_closed,
	};
	int fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, SBX_HELPER_STREAMS_FD + 1);

	if (sbx_guest_enter() < 0)
		return sbx_fail_errno(err, "enter the computer's root");
	if (fd < 0 || fcntl(SBX_HELPER_STREAMS_FD, F_SETFD, FD_CLOEXEC) < 0)
		return sbx_fail(err, SBX_INVALID_REQUEST, "only sbx-devd starts this");
	/* So that the link ends with us, whatever our children inherit. */
	dup2(STDOUT_FILENO, STDIN_FILENO);
	signal(SIGPIPE, SIG_IGN);
	helper_routes = routes;
	sbx_server_attach(&server, fd);
	sbx_loop_run();
	return 0;
}
