/*
 * changes: sbx-spawn's diff and apply, and the saving of sbx-run. A worker does the work with
 * blocking calls, and this process carries its stream to the provider. Only the worker touches the
 * host's files, and it has no rights but the caller's.
 */
#include <signal.h>
#include <sys/socket.h>

#include "changes.h"
#include "lib/client/changes.h"
#include "lib/client/client.h"
#include "lib/tree/tree.h"
#include "lib/worker.h"

struct job {
	int (*run)(struct review *review, const struct job *job);
	const struct sbx_invocation *invocation;
	char *computer_id;
	int number;
	jv computer;
	/* The worker's, once it is done. */
	jv reply;
};

static void job_free(struct job *job)
{
	free(job->computer_id);
	jv_free(job->computer);
	jv_free(job->reply);
}

void signals_ignore(void)
{
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
}

static jv row_of(const struct change *change)
{
	uint32_t mode = git_mode(&change->now);
	const char *status = change->verdict == CONFLICT ? "conflict"
			     : !mode			 ? "deleted"
			     : change->host.facts.mode	 ? "modified"
							 : "added";
	jv row = jv_object();

	sbx_json_set_bytes(&row, "path", change->path, strlen(change->path));
	sbx_json_set(&row, "status", jv_string(status));
	if (mode) {
		sbx_json_set(&row, "type", jv_string(S_ISLNK(mode) ? "link" : "file"));
		sbx_json_set(&row, "size", sbx_json_of_integer((int64_t)change->now.facts.size));
		sbx_json_set(&row, "executable", jv_bool((mode & S_IXUSR) != 0));
	}
	return row;
}

static int print_rows(struct review *review, const struct job *job)
{
	(void)job;
	if (changes_select(review) < 0 || changes_judge(review) < 0)
		return -1;
	tell_skipped(review);
	EACH_CHANGE(change, &review->changes) {
		SBX_JSON row = row_of(change);

		if (change->verdict == CHANGED || change->verdict == CONFLICT)
			sbx_json_write(stdout, row);
	}
	return 0;
}

static int print_patch(struct review *review, const struct job *job)
{
	(void)job;
	if (changes_select(review) < 0 || patch_prepare(review) < 0)
		return -1;
	tell_skipped(review);
	return patch_write(review, stdout);
}

static bool never(const struct review *review, const struct change *change)
{
	(void)review;
	(void)change;
	return false;
}

static int print_bundle(struct review *review, const struct job *job)
{
	bool written;

	(void)job;
	if (list_read(review, &review->changes, never) < 0 ||
	    bundle_write(review, stdout, &written) < 0)
		return -1;
	if (!written)
		return sbx_fail(review->err, SBX_NOT_FOUND,
				"the computer has no commit that %s lacks", review->source);
	return 0;
}

static int apply(struct review *review, const struct job *job)
{
	(void)job;
	if (changes_select(review) < 0 || changes_apply(review) < 0)
		return -1;
	tell_skipped(review);
	return 0;
}

static int save(struct review *review, const struct job *job)
{
	return changes_select(review) < 0 ? -1 : changes_save(review, job->number);
}

static int review_open(struct review *review, const struct job *job)
{
	const char *source = sbx_json_text(review->mount, "source") ?: "";

	/* It was a real path. A link there now could be what another apply has made. */
	review->source_fd = sbx_path_open_plain(AT_FDCWD, source, O_PATH | O_DIRECTORY);
	if (review->source_fd < 0 && errno == ELOOP)
		return sbx_fail(review->err, SBX_CONFLICT,
				"the mounted folder %s now leads through a link", source);
	if (review->source_fd < 0)
		return sbx_fail_errno(review->err, "open the mounted folder %s", source);
	review->source = sbx_format("%s%s", source, sbx_equal(source, "/") ? "" : "/");
	review->named_count = (size_t)job->invocation->count - 1;
	review->named = sbx_alloc((size_t)job->invocation->count * sizeof(char *));
	for (size_t i = 0; i < review->named_count; i++) {
		review->named[i] =
			select_path(review, job->invocation->operands[i + 1], review->err);
		if (!review->named[i])
			return -1;
	}
	qsort(review->named, review->named_count, sizeof(char *), sbx_compare_names);
	git_start();
	if (repository_open(&review->repository, review->source, review->err) < 0)
		return -1;
	if (review->repository.git)
		review->prefix =
			review->source + strlen(git_repository_workdir(review->repository.git));
	return 0;
}

/* What the review holds goes with the process. */
static int work(void *data, jv *result, struct sbx_error *err)
{
	const struct job *job = data;
	jv mounts = sbx_json_get(job->computer, "mounts");
	struct review review = { job->computer_id,
				 .mount = sbx_json_at(mounts, (size_t)job->number),
				 .mounts = mounts,
				 .prefix = "",
				 .provider.fd = STDIN_FILENO,
				 .spool_fd = -1,
				 .err = err };
	struct sbx_error parting;
	int status;

	status = review_open(&review, job) < 0 ? -1 : job->run(&review, job);
	if (status == 0 && (fflush(stdout) != 0 || ferror(stdout)))
		status = sbx_fail_errno(err, "write to stdout");
	/* As for any filter, it is no fault if the reader has had enough. */
	if (status < 0 && ferror(stdout) && errno == EPIPE) {
		sbx_json_set(result, "status", jv_number(128 + SIGPIPE));
		status = 0;
	}
	/* Also after a failure: what an apply has written by then is to be recorded. */
	if (sbx_records_put(&review.provider, &(struct sbx_record){ SBX_RECORD_END }, &parting) ==
	    0)
		sbx_records_flush(&review.provider, &parting);
	return status;
}

static void on_worked(void *data, jv reply)
{
	((struct job *)data)->reply = jv_copy(reply);
	sbx_loop_stop();
}

/* When one side fails the other finds the stream cut. The cause is the one to report. */
static int finish(struct job *job, struct sbx_client_stream *call, struct sbx_error *err)
{
	struct sbx_error providers;
	int provided = sbx_client_stream_run(call, &providers);
	jv result;

	while (!jv_is_valid(job->reply))
		sbx_loop_run();
	if (sbx_reply_open(job->reply, &result, err) < 0 &&
	    (provided == 0 || err->code != SBX_OUTCOME_UNKNOWN))
		return -1;
	if (provided == 0)
		return (int)sbx_json_integer(result, "status", 0);
	*err = providers;
	return -1;
}

static int perform(int (*run)(struct review *review, const struct job *job),
		   const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_AUTO(job_free)
	struct job job = { run, invocation, .computer = jv_invalid(), .reply = jv_invalid() };
	SBX_CLIENT_STREAM call = { 0 };
	SBX_PAIR(ends);

	job.computer_id = sbx_client_resolve(invocation->operands[0], err);
	if (!job.computer_id ||
	    sbx_client_call(sbx_call_make("computer", "show", job.computer_id, jv_object()),
			    &job.computer, err) < 0)
		return -1;
	job.number = mount_choose(sbx_json_get(job.computer, "mounts"),
				  sbx_json_text(invocation->options, "mount"), err);
	if (job.number < 0 ||
	    sbx_client_stream_open(&call,
				   sbx_call_make("computer", run == apply ? "apply" : "diff",
						 job.computer_id,
						 SBX_OBJECT({ "mount", jv_number(job.number) })),
				   err) < 0)
		return -1;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return sbx_fail_errno(err, "make a socket");

	struct sbx_work worker = { work, on_worked,
				   (int[]){ ends[1], STDOUT_FILENO, STDERR_FILENO }, 3 };

	if (sbx_worker_start(&worker, &job, err) < 0)
		return -1;
	sbx_fd_close(&ends[1]);
	sbx_stream_socket(call.stream, sbx_fd_take(&ends[0]), SBX_STDIN, SBX_STDOUT);
	return finish(&job, &call, err);
}

static int diff_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	bool json = sbx_json_flag(invocation->options, "json");

	if (!sbx_json_flag(invocation->options, "bundle"))
		return perform(json ? print_rows : print_patch, invocation, err);
	if (json || invocation->count > 1)
		sbx_usage_error("--bundle takes neither --json nor paths");
	if (isatty(STDOUT_FILENO))
		sbx_usage_error("a bundle is binary; send it to a file");
	return perform(print_bundle, invocation, err);
}

static int apply_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	return perform(apply, invocation, err);
}

static int save_run(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	program_invocation_short_name = "sbx-run";
	return perform(save, invocation, err);
}

static const struct sbx_command commands[] = {
	SBX_COMMAND_DIFF(diff_run),
	SBX_COMMAND_APPLY(apply_run),
	{ "save", "ID", "Keep a computer's changes and commits in files, as sbx-run does.",
	  save_run, 1, 1, .options = SBX_PARAMS(SBX_OPTION_WHICH_MOUNT) },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}
