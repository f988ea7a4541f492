/*
 * Puts commands under the computer's limits. Trusts the provider's settings.
 *
 * sbx-devd is outside those limits, so that no command can have it killed for memory or keep it
 * from starting the next one. It also holds a few capabilities that commands lack, which is what
 * keeps them from tracing or renicing it.
 */
#include <linux/capability.h>
#include <linux/sched.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "devd.h"
#include "lib/file.h"

#define JOINS_MAX 4

static struct {
	bool active;
	/* We share their memory limit, so commands must be what the kernel kills. */
	bool kill_first;
	/* A cgroup v2 folder to be born in, and files to which a process writes "0" to move. */
	int cgroup_fd, join_fds[JOINS_MAX];
	size_t join_count;
	int memory_events_fd, pids_events_fd;
	rlim_t processes;
} limits = { .cgroup_fd = -1, .memory_events_fd = -1, .pids_events_fd = -1 };

static struct __user_cap_header_struct capability_header = { _LINUX_CAPABILITY_VERSION_3, 0 };
/* What a child keeps from its first step on: those of our capabilities that survive an exec. */
static struct __user_cap_data_struct child_capabilities[2];

/* The provider passed our extra capabilities as inheritable ones. They stop here. */
static int keep_capabilities_to_ourselves(void)
{
	struct __user_cap_data_struct sets[2];

	if (syscall(SYS_capget, &capability_header, sets) < 0)
		return -1;
	for (size_t i = 0; i < SBX_COUNT(sets); i++) {
		child_capabilities[i].permitted = sets[i].permitted & ~sets[i].inheritable;
		child_capabilities[i].effective = child_capabilities[i].permitted;
		sets[i].inheritable = 0;
	}
	return (int)syscall(SYS_capset, &capability_header, sets);
}

int confine_init(jv settings, struct sbx_error *err)
{
	if (keep_capabilities_to_ourselves() < 0)
		return sbx_fail_errno(err, "drop inheritable capabilities");
	limits.active = jv_is_valid(settings);
	limits.kill_first = sbx_json_flag(settings, "killFirst");
	limits.cgroup_fd = (int)sbx_json_integer(settings, "cgroupFd", -1);
	limits.memory_events_fd = (int)sbx_json_integer(settings, "memoryEventsFd", -1);
	limits.pids_events_fd = (int)sbx_json_integer(settings, "pidsEventsFd", -1);
	limits.processes = (rlim_t)sbx_json_integer(settings, "processes", 0);
	SBX_JSON_EACH(fd, sbx_json_get(settings, "joinFds")) {
		if (limits.join_count == JOINS_MAX)
			return sbx_fail(err, SBX_INVALID_REQUEST, "too many joinFds");
		limits.join_fds[limits.join_count++] = (int)sbx_json_as_number(fd.value, -1);
	}
	return 0;
}

static int enter_limits(bool born_inside)
{
	for (size_t i = 0; i < limits.join_count && !born_inside; i++)
		if (sbx_fd_write(limits.join_fds[i], "0", 1) < 0)
			return -1;
	if (limits.processes &&
	    setrlimit(RLIMIT_NPROC, &(struct rlimit){ limits.processes, limits.processes }) < 0)
		return -1;
	/* Until exec we are not dumpable, and the file is then not ours to open. */
	if (limits.kill_first &&
	    (prctl(PR_SET_DUMPABLE, 1) < 0 ||
	     sbx_file_write(AT_FDCWD, "/proc/self/oom_score_adj", 0, "1000") < 0 ||
	     prctl(PR_SET_DUMPABLE, 0) < 0))
		return -1;
	if (unshare(CLONE_NEWCGROUP) < 0)
		return -1;
	/* Now, and not at exec: until then a path could lead through our parent's descriptors. */
	return (int)syscall(SYS_capset, &capability_header, child_capabilities);
}

pid_t confine_fork(void)
{
	struct clone_args birth = {
		.flags = CLONE_INTO_CGROUP,
		.exit_signal = SIGCHLD,
		.cgroup = (uint64_t)limits.cgroup_fd,
	};
	/* On cgroup v2 a move waits milliseconds for RCU, but only a move passes a full limit. */
	pid_t pid = limits.cgroup_fd < 0 ? -1 : (pid_t)syscall(SYS_clone3, &birth, sizeof(birth));
	bool born_inside = pid >= 0;

	if (!born_inside)
		pid = fork();
	if (pid == 0 && limits.active && enter_limits(born_inside) < 0)
		_exit(125);
	return pid;
}

static int64_t counter(int fd, const char *name)
{
	char text[512];
	ssize_t size = fd < 0 ? 0 : pread(fd, text, sizeof(text) - 1, 0);
	const char *line;

	text[SBX_MAX(size, 0)] = '\0';
	line = strstr(text, name);
	return line ? strtoll(line + strlen(name), NULL, 10) : 0;
}

struct strain confine_strain(void)
{
	return (struct strain){
		.oom_kills = counter(limits.memory_events_fd, "\noom_kill "),
		.forks_refused = counter(limits.pids_events_fd, "max "),
	};
}
