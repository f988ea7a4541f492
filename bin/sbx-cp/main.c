/*
 * sbx-cp: copies files to, from and between computers. A computer's side is a stream, ours is a
 * worker, and a pipe joins the two. What a computer sends is hostile: we name the destination.
 */
#include <signal.h>

#include "lib/client/client.h"
#include "lib/file.h"
#include "lib/tree/tree.h"
#include "lib/worker.h"

#define PIPE_SIZE SBX_MIB(1)

struct side {
	bool receives, recursive;
	/* NULL for this machine. */
	char *computer_id;
	const char *path, *name;
	struct sbx_client_stream call;
	/* The worker's, once it is done. */
	jv reply;
};

static void side_free(struct side *side)
{
	sbx_client_stream_free(&side->call);
	jv_free(side->reply);
	free(side->computer_id);
}

/* The colon after a computer, or NULL. As for scp it comes before any slash: ./a:b is a file. */
static const char *colon_of(const char *word)
{
	const char *first = strpbrk(word, ":/");

	return first && *first == ':' ? first : NULL;
}

static int side_parse(struct side *side, const char *word, struct sbx_error *err)
{
	const char *colon = colon_of(word);

	side->path = word;
	if (!colon)
		return 0;

	SBX_FREE char *computer = sbx_format("%.*s", (int)(colon - word), word);

	side->path = colon[1] ? colon + 1 : ".";
	side->computer_id = sbx_client_resolve(computer, err);
	return side->computer_id ? 0 : -1;
}

static int work(void *data, jv *result, struct sbx_error *err)
{
	const struct side *side = data;

	(void)result;
	/* What ends our parent closes our pipe too, and then we leave no half file behind. */
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	if (side->receives)
		return sbx_tree_unpack(STDIN_FILENO, side->path, side->name, side->recursive, err);
	return sbx_tree_pack(STDOUT_FILENO, side->path, side->recursive, err);
}

static void on_worked(void *data, jv reply)
{
	((struct side *)data)->reply = jv_copy(reply);
	sbx_loop_stop();
}

/* Owns fd. */
static int side_start(struct side *side, int fd, struct sbx_error *err)
{
	SBX_FD int end = fd;
	struct sbx_work local = { work, on_worked, (int[]){ fd, fd, STDERR_FILENO }, 3 };
	jv args;

	if (!side->computer_id)
		return sbx_worker_start(&local, side, err);
	args = SBX_OBJECT({ "path", sbx_word(side->path) },
			  { side->receives ? "name" : "recursive",
			    side->receives ? sbx_word(side->name) : jv_bool(side->recursive) });
	if (sbx_client_stream_open(&side->call,
				   sbx_call_make("file", side->receives ? "upload" : "download",
						 side->computer_id, args),
				   err) < 0)
		return -1;
	if (side->receives)
		sbx_stream_source(side->call.stream, SBX_STDIN, sbx_fd_take(&end));
	else
		sbx_stream_sink(side->call.stream, SBX_STDOUT, sbx_fd_take(&end));
	return 0;
}

static int side_finish(struct side *side, struct sbx_error *err)
{
	jv result;

	if (side->computer_id)
		return sbx_client_stream_run(&side->call, err);
	while (!jv_is_valid(side->reply))
		sbx_loop_run();
	return sbx_reply_open(side->reply, &result, err);
}

/* When one side fails the other finds the pipe broken. The cause is the one to report. */
static int finish(struct side *from, struct side *to, struct sbx_error *err)
{
	struct sbx_error sending;
	int received = side_finish(to, err), sent = side_finish(from, &sending);

	if (sent < 0 && (received == 0 || err->code == SBX_OUTCOME_UNKNOWN) &&
	    sending.code != SBX_CONFLICT) {
		*err = sending;
		return -1;
	}
	return received;
}

static int copy(const char *source, const char *destination, bool recursive, struct sbx_error *err)
{
	SBX_AUTO(side_free) struct side from = { .recursive = recursive };
	SBX_AUTO(side_free) struct side to = { .receives = true, .recursive = recursive };
	SBX_FREE char *name = NULL;
	SBX_PAIR(ends);

	if (side_parse(&from, source, err) < 0 || side_parse(&to, destination, err) < 0)
		return -1;
	if (!from.computer_id && access(from.path, R_OK) < 0)
		return sbx_fail_errno(err, "%s", from.path);
	to.name = name = sbx_tree_name(from.path);
	if (pipe2(ends, O_CLOEXEC) < 0)
		return sbx_fail_errno(err, "make a pipe");
	fcntl(ends[0], F_SETPIPE_SZ, (int)PIPE_SIZE);

	/* A worker starts last: it cannot be called off. */
	struct side *first = from.computer_id ? &from : &to,
		    *second = from.computer_id ? &to : &from;

	if (side_start(first, sbx_fd_take(&ends[!first->receives]), err) < 0 ||
	    side_start(second, sbx_fd_take(&ends[!second->receives]), err) < 0)
		return -1;
	return finish(&from, &to, err);
}

/* Before the first copy, so that a wrong call copies nothing. */
static void check_operands(char **operands, int count)
{
	const char *last = operands[count - 1];

	for (int i = 0; i < count; i++) {
		if (!*operands[i])
			sbx_usage_error("a path is empty");
		if (i < count - 1 && !colon_of(operands[i]) && !colon_of(last))
			sbx_usage_error("neither %s nor %s is on a computer; write ID:PATH",
					operands[i], last);
	}
}

static int run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	const char *given = invocation->operands[invocation->count - 1], *colon = colon_of(given);
	/* Several sources need a folder that is there, or one would overwrite or swallow another.
	 */
	bool needs_folder = invocation->count > 2 && !(colon && !colon[1]);
	SBX_FREE char *destination = sbx_format("%s%s", given, needs_folder ? "/." : "");
	bool recursive = sbx_json_flag(invocation->options, "recursive");
	int status = 0;

	check_operands(invocation->operands, invocation->count);
	signal(SIGPIPE, SIG_IGN);
	for (int i = 0; i < invocation->count - 1; i++)
		if (copy(invocation->operands[i], destination, recursive, err) < 0)
			status = sbx_report(err);
	return status;
}

static const struct sbx_command commands[] = {
	{ NULL, "SRC... DST", "Copy files. Either side may be ID:PATH.", run, 2, -1,
	  .options = SBX_PARAMS({ "recursive", SBX_BOOL, "Copy folders too.", .option = "recursive",
				  .letter = 'r' }) },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}
