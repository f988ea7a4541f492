/* Starts a computer, new or stopped, in a worker. A step that fails undoes those before it. */
#include <linux/sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "lib/call.h"
#include "lib/paths.h"
#include "lib/sock.h"
#include "lib/undo.h"
#include "native.h"

#define START_SECONDS 120
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

bool devd_proven;

bool plan_shares(jv plan)
{
	return plan_count(plan, "layers") || plan_count(plan, "mounts") ||
	       plan_count(plan, "volumes") || sbx_json_flag(plan, "foreign");
}

int plan_ids(jv plan, struct sbx_ids *ids, struct sbx_error *err)
{
	return sbx_ids_for_slot((int)sbx_json_integer(plan, "slot", -1), plan_shares(plan), ids,
				err);
}

static void settings_for_devd(const struct sandbox *sandbox, struct sbx_buf *text)
{
	jv request = sandbox->plan;
	jv env = SBX_OBJECT({ "PATH", jv_string(USUAL_PATH) }, { "HOME", jv_string("/root") },
			    { "USER", jv_string("root") }, { "LANG", jv_string("C.UTF-8") });
	jv confine = jv_copy(sandbox->cgroups.confine);

	if (sandbox->trust)
		skeleton_trust_variables(&env);
	sbx_json_merge(&env, sbx_json_get(request, "env"));
	sbx_json_set(&confine, "processes", sbx_json_of_integer(sandbox->processes));

	SBX_JSON settings =
		SBX_OBJECT({ "capabilities", sbx_json_copy(request, "capabilities") },
			   { "env", env }, { "cwd", jv_string("/workspace") },
			   { "listenFd", jv_number(DEVD_LISTEN_FD) }, { "egress", jv_true() },
			   { "bundleFd", jv_number(DEVD_GUEST_FD) }, { "confine", confine });

	sbx_json_print(text, settings);
}

/* What the new process said instead: a reply of ours, or the loader's words. */
static int explain(int fd, struct sbx_buf *heard, struct sbx_error *err)
{
	SBX_JSON reply = jv_invalid();
	jv result;

	if (sbx_fd_read(fd, heard, 4096) < 0 && errno == EAGAIN)
		return sbx_fail(err, SBX_TIMEOUT, "the computer did not start within %d s",
				START_SECONDS);
	if (sbx_json_parse(heard->data, heard->size, &reply, err) == 0 &&
	    sbx_reply_open(reply, &result, err) < 0)
		return -1;
	return sbx_fail(err, SBX_INTERNAL, "sbx-devd did not start: %.*s",
			(int)strcspn(sbx_buf_text(heard), "\n"), sbx_buf_text(heard));
}

static int expect(int fd, const char *words, struct sbx_error *err)
{
	SBX_BUF heard = { 0 };
	ssize_t size = read(fd, sbx_buf_reserve(&heard, strlen(words)), strlen(words));

	heard.size = (size_t)SBX_MAX(size, 0);
	return sbx_equal(sbx_buf_text(&heard), words) ? 0 : explain(fd, &heard, err);
}

static int see_through(struct sandbox *sandbox, pid_t pid, int fd, struct sbx_error *err)
{
	SBX_BUF settings = { 0 };

	sbx_fd_write(fd, "\n", 1);
	sbx_buf_add(&settings, "\n", 1);
	settings_for_devd(sandbox, &settings);
	if (expect(fd, "\n", err) < 0 || sbx_ids_map(pid, &sandbox->ids, err) < 0)
		return -1;
	sbx_fd_write(fd, settings.data, settings.size);
	shutdown(fd, SHUT_WR);
	/* Without capture there is still the proxy port, but a create that has rules expects more.
	 */
	sandbox->captured = capture_start(err) == 0;
	if (!sandbox->captured) {
		if (sbx_json_flag(sandbox->plan, "capture"))
			return -1;
		sbx_log("%s has only its proxy port: %s", sandbox->id, err->message);
	}
	/* It is confined, and about to become sbx-devd. Calls can wait on its socket already. */
	if (expect(fd, "\n", err) < 0)
		return -1;
	return devd_proven && sandbox->fresh && !plan_shares(sandbox->plan)
		       ? 0
		       : expect(fd, "ready\n", err);
}

static int start_init(struct sandbox *sandbox, struct sbx_error *err)
{
	struct clone_args birth = {
		.flags = CLONE_NEWNS | CLONE_NEWPID |
			 (sandbox->cgroups.birth_fd < 0 ? 0 : CLONE_INTO_CGROUP),
		.exit_signal = SIGCHLD,
		.cgroup = (uint64_t)SBX_MAX(sandbox->cgroups.birth_fd, 0),
	};
	SBX_PAIR(channel);
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0 ||
	    setsockopt(channel[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ START_SECONDS, 0 },
		       sizeof(struct timeval)) < 0)
		return sbx_fail_errno(err, "make a socket");
	sandbox->channel_fd = channel[1];
	sandbox->worker_fd = (int)syscall(SYS_pidfd_open, getpid(), 0);
	pid = (pid_t)syscall(SYS_clone3, &birth, sizeof(birth));
	if (pid < 0) {
		sbx_error_set_errno(err, "make the computer's namespaces");
		return errno == EPERM || errno == ENOSYS ? sbx_ids_explain(err) : -1;
	}
	if (pid == 0) {
		close(channel[0]);
		init_become(sandbox);
	}
	sbx_fd_close(&channel[1]);

	SBX_FREE char *mark = sbx_process_mark(pid);
	SBX_FREE char *line = sbx_format(RECORD_INIT "%s\n", mark ?: "");

	/* It goes on only at our first byte, by when it is on record. */
	if (record_add(sandbox->folder, line, err) < 0 ||
	    limits_choose_processors(sandbox, pid, err) < 0 || network_enter(err) < 0)
		return -1;
	return see_through(sandbox, pid, channel[0], err);
}

static int describe(struct sandbox *sandbox, jv plan, struct sbx_error *err)
{
	*sandbox = (struct sandbox){ sbx_json_text(plan, "computerId"), plan,
				     sbx_json_get(plan, "limits"), sbx_json_text(plan, "trust") };
	sandbox->folder = record_folder(sandbox->id, err);
	if (!sandbox->folder || plan_ids(plan, &sandbox->ids, err) < 0)
		return -1;
	return sbx_json_flag(plan, "foreign") || (sandbox->base = base_folder(err)) ? 0 : -1;
}

static int boot(struct sandbox *sandbox, jv *result, struct sbx_error *err)
{
	SBX_FREE char *socket_path = sbx_computer_socket_path(sandbox->id);
	SBX_BUF cgroups = { 0 };

	cgroups_plan(sandbox->id, &cgroups);
	if (idmaps_make(sandbox, err) < 0 ||
	    record_add(sandbox->folder, sbx_buf_text(&cgroups), err) < 0 ||
	    cgroups_make(sandbox->id, sandbox->limits, sandbox->ids.first, &sandbox->cgroups, err) <
		    0 ||
	    limits_account(sandbox, result, err) < 0)
		return -1;
	/* Its folder says who may connect. */
	sandbox->listen_fd = sbx_sock_listen(socket_path, 0666);
	if (sandbox->listen_fd < 0)
		return sbx_fail_errno(err, "listen on %s", socket_path);
	if (start_init(sandbox, err) < 0)
		return -1;
	sbx_json_set(result, "captured", jv_bool(sandbox->captured));
	return 0;
}

static void unmake(void *data)
{
	const struct sandbox *sandbox = data;
	struct sbx_error err;

	if (sandbox->files && !sbx_equal(sandbox->files, sandbox->folder))
		umount2(sandbox->files, MNT_DETACH);
	if (sandbox_remove(sandbox->plan, NULL, &err) < 0)
		sbx_report(&err);
}

int sandbox_create(jv request, jv *result, struct sbx_error *err)
{
	static struct sandbox sandbox;
	SBX_AUTO(sbx_undo_run) struct sbx_undo undo = { 0 };
	jv parent = sbx_json_get(request, "parent");

	if (describe(&sandbox, request, err) < 0)
		return -1;
	if (mkdir(sandbox.folder, 0700) < 0)
		return sbx_fail_errno(err, "make the computer's folder");
	sbx_undo_push(&undo, unmake, &sandbox);
	sandbox.fresh = !jv_is_valid(parent);
	if (files_make(&sandbox, err) < 0 || !(sandbox.files = files_enter(sandbox.folder, err)) ||
	    (!sandbox.fresh && snapshot_fork(parent, &sandbox, err) < 0) ||
	    boot(&sandbox, result, err) < 0)
		return -1;
	sbx_undo_commit(&undo);
	return 0;
}

static void unstart(void *sandbox)
{
	struct sbx_error err;

	if (sandbox_stop(((struct sandbox *)sandbox)->plan, NULL, &err) < 0)
		sbx_report(&err);
}

int sandbox_start(jv request, jv *result, struct sbx_error *err)
{
	static struct sandbox sandbox;
	SBX_AUTO(sbx_undo_run) struct sbx_undo undo = { 0 };

	/* First what a crash has left. */
	if (describe(&sandbox, request, err) < 0 || sandbox_stop(request, NULL, err) < 0)
		return -1;
	if (access(sandbox.folder, F_OK) < 0)
		return sbx_fail_errno(err, "find the computer's files");
	sbx_undo_push(&undo, unstart, &sandbox);
	if (!(sandbox.files = files_enter(sandbox.folder, err)) || boot(&sandbox, result, err) < 0)
		return -1;
	sbx_undo_commit(&undo);
	return 0;
}
