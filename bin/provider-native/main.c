/*
 * provider-native: makes sandboxes out of namespaces. Requests come as JSON lines on stdin.
 *
 * It may be root, and its caller may not be. A request names no program, and no path but the source
 * of a mount, which is opened as the user that the request names. Each runs in a forked worker, as
 * plain blocking code. It keeps nothing in memory about a computer, and computers do not depend on
 * it.
 */
#include <malloc.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include "changes.h"
#include "lib/limits.h"
#include "lib/options.h"
#include "lib/paths.h"
#include "lib/server.h"
#include "lib/sock.h"
#include "lib/worker.h"
#include "native.h"

#define HOLDER_FILE "computers.cgroup"

static const struct operation {
	const char *name;
	operation_run *run;
	/* It starts a computer; or it works even where none could be started. */
	bool starts, modest;
} operations[] = {
	{ "create", sandbox_create, .starts = true },
	{ "start", sandbox_start, .starts = true },
	{ "limit", sandbox_limit },
	{ "pause", sandbox_pause },
	{ "resume", sandbox_resume },
	{ "snapshot", sandbox_snapshot },
	{ "stop", sandbox_stop, .modest = true },
	{ "remove", sandbox_remove, .modest = true },
	{ "changes", sandbox_changes, .modest = true },
	{ "measure", sandbox_measure, .modest = true },
	{ "removeVolume", volume_remove, .modest = true },
};

char *own_folders[5];

static char *holder_path;
static int lock_fd = -1, guest_fd = -1;

/* Each is made if it can be: one that came later would not be hidden from mounts. */
static void find_own_folders(void)
{
	const char *const paths[] = { sbx_paths.state, sbx_paths.etc, sbx_paths.run,
				      sbx_paths.log };

	for (size_t i = 0, count = 0; i < SBX_COUNT(paths) && paths[i]; i++) {
		sbx_dir_make(paths[i], paths[i] == sbx_paths.etc ? 0755 : 0700);
		own_folders[count++] = realpath(paths[i], NULL) ?: sbx_strdup(paths[i]);
	}
}

/* Workers inherit the lock, so the next provider waits for all that this one began. */
static int prepare_state(struct sbx_error *err)
{
	SBX_FREE char *state = sbx_format("%s/native", sbx_paths.state);
	SBX_FREE char *sockets = sbx_computer_socket_path("");

	if (sbx_dir_own(state, err) < 0)
		return -1;
	if (chdir(state) < 0 || sbx_dir_make("computers", 0700) < 0 ||
	    sbx_dir_make("bases", 0700) < 0 || sbx_dir_make("stage", 0700) < 0 ||
	    sbx_dir_make("volumes", 0700) < 0 || sbx_dir_make(sockets, 0700) < 0)
		return sbx_fail_errno(err, "prepare %s", state);
	lock_fd = open(".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (lock_fd < 0 || flock(lock_fd, LOCK_EX) < 0)
		return sbx_fail_errno(err, "lock %s", state);
	bases_collect();
	find_own_folders();
	return 0;
}

static int prepare_guest(struct sbx_error *err)
{
	guest_fd = guest_make(err);
	return guest_fd < 0 ? -1 : 0;
}

static int prepare_cgroups(struct sbx_error *err)
{
	return hierarchies_find(holder_path, err);
}

/* A step that fails is tried again by the next request, whose caller hears why. */
static int prepare(struct sbx_error *err)
{
	static int (*const steps[])(struct sbx_error *) = {
		prepare_state, prepare_cgroups, sbx_ids_prepare, filter_compile, prepare_guest,
	};
	static size_t done;

	for (; done < SBX_COUNT(steps); done++) {
		if (steps[done](err) < 0)
			return -1;
		/* Else every worker would copy, and then tidy, the heap that these leave. */
		malloc_trim(0);
	}
	return 0;
}

static int run_operation(void *data, jv *result, struct sbx_error *err)
{
	const struct sbx_request *request = data;

	return ((const struct operation *)request->data)->run(request->call, result, err);
}

static void on_done(void *data, jv reply)
{
	struct sbx_request *request = data;

	devd_proven |=
		((const struct operation *)request->data)->starts && sbx_json_flag(reply, "ok");
	sbx_answer(request, jv_copy(reply));
}

static int begin(struct sbx_request *request, struct sbx_error *err)
{
	const struct operation *operation = operations;

	while (!sbx_equal(operation->name, sbx_json_text(request->call, "op")))
		if (++operation == operations + SBX_COUNT(operations))
			return sbx_fail(err, SBX_UNSUPPORTED, "the native provider has no such op");
	request->data = (void *)operation;
	if (prepare(err) < 0 && (lock_fd < 0 || !operation->modest))
		return -1;
	if (operation->starts)
		base_survey();

	struct sbx_work work = { run_operation, on_done,
				 (int[]){ -1, -1, STDERR_FILENO, lock_fd, guest_fd },
				 WORKER_FD_COUNT };

	return sbx_worker_start(&work, request, err);
}

static void on_request(struct sbx_request *request, const struct sbx_error *malformed)
{
	struct sbx_error err;

	if (malformed || begin(request, &err) < 0)
		sbx_refuse(request, malformed ?: &err);
}

static void on_closed(struct sbx_session *session)
{
	(void)session;
	sbx_loop_stop();
}

static int provide(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_server server = {
		.line_max = SBX_FORWARD_MAX,
		.lines_only = true,
		.request = on_request,
		.closed = on_closed,
	};

	if (sbx_paths_own(err) < 0)
		return -1;
	if (sbx_json_flag(invocation->options, "held"))
		holder_path = sbx_format("%s/" HOLDER_FILE, sbx_paths.run);
	umask(022);
	signal(SIGPIPE, SIG_IGN);
	/* Not every host's init reaps. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	sbx_server_attach(&server, STDIN_FILENO);
	sbx_loop_run();
	sbx_loop_settle();
	return 0;
}

/* A delegated cgroup needs a unit, and one that is never restarted: this is all that it runs. */
static int hold(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	SBX_BUF cgroups = { 0 };

	(void)invocation;
	if (sbx_paths_own(err) < 0)
		return -1;

	SBX_FREE char *path = sbx_format("%s/" HOLDER_FILE, sbx_paths.run);

	if (sbx_file_read(AT_FDCWD, "/proc/self/cgroup", &cgroups, SBX_KIB(64)) < 0 ||
	    sbx_dir_make(sbx_paths.run, 0700) < 0 ||
	    sbx_file_write(AT_FDCWD, path, O_CREAT | O_TRUNC, sbx_buf_text(&cgroups)) < 0)
		return sbx_fail_errno(err, "write %s", path);
	sbx_notify("READY=1");
	for (;;)
		pause();
}

static const struct sbx_command commands[] = {
	{ NULL, NULL, "Take sbx-spawn's requests on stdin.", provide,
	  .options = SBX_PARAMS({ "held", SBX_BOOL, "Put computers in the cgroup of \"hold\".",
				  .option = "held" }) },
	{ "hold", NULL, "Keep a cgroup for computers, as a systemd unit.", hold },
	{ 0 },
};

int main(int argc, char **argv)
{
	return sbx_main(commands, argc, argv);
}
