/*
 * Holds a computer's processes still. sbx-devd is stopped first, so that it starts no more. The
 * others are frozen by their cgroup on v2; on v1, by one that they are moved to only now, so that a
 * create does not pay for it; and where we have no cgroup, by SIGSTOP.
 */
#include <glob.h>
#include <signal.h>
#include <sys/syscall.h>

#include "native.h"

#define FREEZE_MS SBX_SECONDS(10)
#define PIDS_MAX (1 << 22)

struct sweep {
	/* The cgroup to move them to, or -1 to stop them. */
	int cgroup_fd;
	bool unsettled;
	uint8_t *seen;
};

static int send_signal(int pidfd, int number)
{
	return syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0) < 0 && errno != ESRCH ? -1
											    : 0;
}

/* What follows a label in the process's status, such as "\nUid:\t". "" once it has gone. */
static const char *status_field(pid_t pid, const char *label, struct sbx_buf *status)
{
	SBX_FREE char *path = sbx_format("/proc/%d/status", pid);

	sbx_file_read(AT_FDCWD, path, status, SBX_MIB(1));
	return sbx_after(strstr(sbx_buf_text(status), label) ?: label, label);
}

/* An earlier provider's computer is not beneath our user namespace: only its own ids may signal. */
int process_signal(pid_t pid, int pidfd, int number)
{
	SBX_FD int opened = pidfd < 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
	SBX_BUF status = { 0 };
	int sent;

	pidfd = SBX_MAX(pidfd, opened);
	if (pidfd < 0 || send_signal(pidfd, number) == 0)
		return 0;
	if (seteuid((uid_t)strtoul(status_field(pid, "\nUid:\t", &status), NULL, 10)) < 0)
		return -1;
	sent = send_signal(pidfd, number);
	return seteuid(0) < 0 ? -1 : sent;
}

static bool is_still(pid_t pid)
{
	SBX_BUF status = { 0 };

	return strchr("TtZX", *status_field(pid, "\nState:\t", &status));
}

/*
 * Every process beneath `root`, each before its children. With `warily`, not the children of a
 * descendant that still moves: a shell would take them for suspended jobs. Returns whether that is
 * all.
 */
static bool list_descendants(pid_t root, bool warily, struct sbx_buf *pids)
{
	bool whole = true;

	for (size_t next = 0;; next += sizeof(root)) {
		SBX_FREE char *pattern = sbx_format("/proc/%d/task/*/children", root);
		SBX_AUTO(globfree) glob_t threads = { 0 };
		SBX_BUF numbers = { 0 };

		if (warily && next && !is_still(root))
			whole = false;
		else
			glob(pattern, GLOB_NOSORT, NULL, &threads);
		for (size_t i = 0; i < threads.gl_pathc; i++)
			sbx_file_read(AT_FDCWD, threads.gl_pathv[i], &numbers, SBX_MIB(64));
		for (char *rest = sbx_buf_text(&numbers); (root = (pid_t)strtol(rest, &rest, 10));)
			sbx_buf_add(pids, &root, sizeof(root));
		if (next == pids->size)
			return whole;
		memcpy(&root, pids->data + next, sizeof(root));
	}
}

static int hold(struct sweep *sweep, pid_t pid)
{
	SBX_FREE char *number = sbx_format("%d", pid);
	bool seen = sweep->seen[pid % PIDS_MAX];

	sweep->seen[pid % PIDS_MAX] = true;
	if (seen && (sweep->cgroup_fd >= 0 || is_still(pid)))
		return 0;
	sweep->unsettled = true;
	if (sweep->cgroup_fd < 0)
		return process_signal(pid, -1, SIGSTOP);
	return sbx_file_write(sweep->cgroup_fd, "cgroup.procs", 0, number) < 0 && errno != ESRCH
		       ? -1
		       : 0;
}

static int open_cgroup(const struct record *record, const char *having)
{
	for (const char *const *cgroup = record->cgroups; *cgroup; cgroup++) {
		SBX_FD int fd = open(*cgroup, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (faccessat(fd, having, W_OK, 0) == 0)
			return sbx_fd_take(&fd);
	}
	return -1;
}

static bool says(int dir_fd, const char *file, const char *words)
{
	SBX_BUF text = { 0 };

	return sbx_file_read(dir_fd, file, &text, 4096) == 0 && strstr(sbx_buf_text(&text), words);
}

/* One round. Returns 1 once nothing can move. */
static int settle(const struct record *record, int v2_fd, struct sweep *sweep)
{
	SBX_BUF pids = { 0 };

	/* Until they are held, its processes can wake it with SIGCONT. */
	if (!is_still(record->init) && process_signal(record->init, record->init_fd, SIGSTOP) < 0)
		return -1;
	if (v2_fd >= 0)
		return says(v2_fd, "work/cgroup.events", "frozen 1") && is_still(record->init);
	sweep->unsettled =
		sweep->cgroup_fd >= 0 && !says(sweep->cgroup_fd, "freezer.state", "FROZEN");
	/* The kernel misses one that was on its way into vfork(), until it is told again. */
	if (sweep->unsettled && sbx_file_write(sweep->cgroup_fd, "freezer.state", 0, "FROZEN") < 0)
		return -1;
	/* Looked at first: once it is still, the list cannot miss a command that it starts. */
	sweep->unsettled |= !is_still(record->init);
	sweep->unsettled |= !list_descendants(record->init, sweep->cgroup_fd < 0, &pids);
	for (size_t i = 0; i < pids.size / sizeof(pid_t); i++)
		if (hold(sweep, ((pid_t *)pids.data)[i]) < 0)
			return -1;
	return !sweep->unsettled && is_still(record->init);
}

static int make_v1(struct record *record, struct sbx_error *err)
{
	static char *folder;
	size_t count = 0;

	folder = sbx_format("%s/sbx-%s", freezer_hierarchy, record->id);

	SBX_FREE char *line = sbx_format("%s\n", folder);

	while (count < HIERARCHIES_MAX - 1 && record->cgroups[count])
		count++;
	record->cgroups[count] = folder;
	if (record_add(record->folder, line, err) < 0)
		return -1;
	return mkdir(folder, 0755) < 0 ? sbx_fail_errno(err, "make %s", folder) : 0;
}

static int freeze_all(struct record *record, struct sbx_error *err)
{
	SBX_FD int v2_fd = open_cgroup(record, "work/cgroup.freeze");
	SBX_FD int v1_fd = open_cgroup(record, "freezer.state");
	SBX_FREE uint8_t *seen = sbx_alloc(PIDS_MAX);
	int64_t deadline_ms = sbx_uptime_ms() + FREEZE_MS;
	int settled;

	if (v2_fd < 0 && v1_fd < 0 && freezer_hierarchy) {
		if (make_v1(record, err) < 0)
			return -1;
		v1_fd = open_cgroup(record, "freezer.state");
	}
	if (process_signal(record->init, record->init_fd, SIGSTOP) < 0 ||
	    (v2_fd >= 0 && sbx_file_write(v2_fd, "work/cgroup.freeze", 0, "1") < 0) ||
	    (v1_fd >= 0 && sbx_file_write(v1_fd, "freezer.state", 0, "FROZEN") < 0))
		return sbx_fail_errno(err, "freeze the computer");
	while (!(settled = settle(record, v2_fd, &(struct sweep){ v1_fd, .seen = seen }))) {
		if (sbx_uptime_ms() > deadline_ms)
			return sbx_fail(err, SBX_TIMEOUT, "the computer's processes do not freeze");
		usleep(200);
	}
	return settled < 0 ? sbx_fail_errno(err, "freeze the computer") : 0;
}

int freezer_close(struct record *record, struct sbx_error *err)
{
	if (!record->init || freeze_all(record, err) == 0)
		return 0;
	freezer_open(record);
	return -1;
}

/* Children first, so that no parent finds its child stopped. */
void freezer_open(const struct record *record)
{
	SBX_FD int v2_fd = open_cgroup(record, "work/cgroup.freeze");
	SBX_FD int v1_fd = open_cgroup(record, "freezer.state");
	SBX_BUF pids = { 0 };

	if (!record->init)
		return;
	if (v2_fd >= 0)
		sbx_file_write(v2_fd, "work/cgroup.freeze", 0, "0");
	else if (v1_fd >= 0)
		sbx_file_write(v1_fd, "freezer.state", 0, "THAWED");
	else if (is_still(record->init))
		list_descendants(record->init, false, &pids);
	for (size_t i = pids.size / sizeof(pid_t); i--;)
		process_signal(((pid_t *)pids.data)[i], -1, SIGCONT);
	process_signal(record->init, record->init_fd, SIGCONT);
}

int sandbox_pause(jv request, jv *result, struct sbx_error *err)
{
	RECORD(record);

	(void)result;
	return record_read(request, &record, err) < 0 ? -1 : freezer_close(&record, err);
}

int sandbox_resume(jv request, jv *result, struct sbx_error *err)
{
	RECORD(record);

	(void)result;
	if (record_read(request, &record, err) < 0)
		return -1;
	freezer_open(&record);
	return 0;
}
