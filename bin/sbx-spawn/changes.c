/*
 * diff and apply. The service only joins the caller's stream to a worker of the provider, by a
 * socket that is used once, and reads none of it. The commands are a program of their own, so that
 * no other command pays for loading libgit2.
 */
#include <sys/socket.h>

#include "lib/file.h"
#include "lib/paths.h"
#include "lib/sock.h"
#include "lib/stream.h"
#include "lib/tree/tree.h"
#include "spawn.h"

struct review {
	/* Until it is answered. */
	struct sbx_request *request;
	char *path;
	struct sbx_watch listener;
	struct sbx_stream *stream;
};

static void stop_listening(struct review *review)
{
	if (review->listener.open)
		unlink(review->path);
	sbx_watch_close(&review->listener);
}

/* The worker finds its socket closed, and ends. */
static void on_hang_up(void *data, jv unused)
{
	(void)unused;
	((struct review *)data)->stream = NULL;
}

static void on_connected(void *data, int events)
{
	struct review *review = data;
	SBX_FD int fd = accept4(review->listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

	(void)events;
	stop_listening(review);
	if (fd < 0 || !review->request->session)
		return;
	review->stream =
		sbx_stream_new(sbx_answer_stream(review->request, sbx_reply_ok(jv_object())),
			       SBX_ANSWERING, on_hang_up, review);
	review->request = NULL;
	sbx_stream_socket(review->stream, sbx_fd_take(&fd), SBX_STDOUT, SBX_STDIN);
}

static void on_worked(void *data, jv reply)
{
	struct review *review = data;

	stop_listening(review);
	if (review->request)
		sbx_answer(review->request, jv_copy(reply));
	else if (review->stream)
		sbx_stream_end(review->stream, jv_copy(reply));
	free(review->path);
	free(review);
}

static int open_channel(struct review *review, jv *errand, struct sbx_error *err)
{
	static bool swept;
	SBX_FREE char *state = sbx_format("%s/spawn", sbx_paths.state);
	SBX_FREE char *folder = sbx_format("%s/channels", state);
	char channel[SBX_UUID_SIZE];
	int fd;

	/* A service that was killed may have left sockets. */
	if (!swept) {
		SBX_FD int state_fd = open(state, O_PATH | O_DIRECTORY | O_CLOEXEC);

		swept = sbx_tree_remove(state_fd, "channels") == 0;
	}
	sbx_uuid_make(channel);
	review->path = sbx_format("%s/%s", folder, channel);
	fd = sbx_dir_make(folder, 0700) < 0 ? -1 : sbx_sock_listen(review->path, 0600);
	if (fd < 0)
		return sbx_fail_errno(err, "listen in %s", folder);
	sbx_watch_open(&review->listener, fd, on_connected, review);
	sbx_watch_set(&review->listener, SBX_READABLE);
	sbx_json_set(errand, "channel", jv_string(channel));
	return 0;
}

int computer_changes(struct sbx_request *request, struct sbx_error *err)
{
	const char *id = sbx_json_text(request->call, "computerId");
	const struct computer *computer = computer_of(request, err);
	bool apply = sbx_equal(request->action->action, "apply");
	bool streams = sbx_json_flag(request->call, "stream");
	SBX_JSON errand = SBX_OBJECT(
		{ "op", jv_string("changes") }, { "computerId", jv_string(id) },
		{ "mount", sbx_json_copy(request->args, "mount") }, { "apply", jv_bool(apply) });
	struct review *review;

	if (!computer)
		return -1;
	if (apply && !streams)
		return sbx_fail(err, SBX_UNSUPPORTED,
				"it works only as a stream, as sbx-spawn apply makes");
	review = SBX_NEW(struct review);
	review->request = request;
	if (streams && open_channel(review, &errand, err) < 0) {
		free(review->path);
		free(review);
		return -1;
	}
	provider_ask(computer->provider, sbx_json_take(&errand), on_worked, review);
	return 0;
}

/* Its options have the names of their members, and our name stays in its messages. */
static int hand_over(const char *command, const struct sbx_invocation *invocation,
		     struct sbx_error *err)
{
	SBX_FREE char *program = sbx_program_path("sbx-changes");
	size_t most = sbx_json_size(invocation->options) + (size_t)invocation->count + 4;
	SBX_FREE const char **argv = sbx_alloc(most * sizeof(*argv));
	const char **word = argv;

	*word++ = program_invocation_name;
	*word++ = command;
	SBX_JSON_EACH(option, invocation->options) {
		const char *value = sbx_json_as_text(option.value);

		*word++ = sbx_format("--%s%s%s", option.key, value ? "=" : "", value ?: "");
	}
	*word++ = "--";
	memcpy(word, invocation->operands, ((size_t)invocation->count + 1) * sizeof(*word));
	execv(program, (char *const *)argv);
	return sbx_fail_errno(err, "run %s", program);
}

int diff_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return hand_over("diff", invocation, err);
}

int apply_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return hand_over("apply", invocation, err);
}
