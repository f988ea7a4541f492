/*
 * Finds all that a command started, even processes that left its group and session and lost their
 * parent, with no cgroup and no watching process.
 *
 * Each command gets a random hard RLIMIT_LOCKS. Linux has not enforced that limit since 2.4, it is
 * inherited through fork and exec, and nothing sheds it by accident. It marks a family; it does
 * not confine one. What does confine is the computer.
 */
#include <dirent.h>
#include <signal.h>

#include "devd.h"
#include "lib/file.h"
#include "lib/id.h"

int family_new(rlim_t *family, struct sbx_error *err)
{
	struct rlimit ours;
	uint64_t chance;

	/* A limit can only be lowered, and we may be in a family ourselves. */
	if (getrlimit(RLIMIT_LOCKS, &ours) < 0 || ours.rlim_max < 1UL << 30)
		return sbx_fail(err, SBX_UNSUPPORTED, "commands need \"ulimit -Hx unlimited\"");
	ours.rlim_max = SBX_MIN(ours.rlim_max, (rlim_t)1 << 62);
	sbx_random(&chance, sizeof(chance));
	*family = ours.rlim_max - 1 - chance % (ours.rlim_max / 2);
	return 0;
}

int family_join(rlim_t family)
{
	return setrlimit(RLIMIT_LOCKS, &(struct rlimit){ family, family });
}

static bool is_zombie(int proc_fd, const char *pid)
{
	SBX_FREE char *path = sbx_format("%s/stat", pid);
	SBX_BUF stat = { 0 };

	return sbx_file_read(proc_fd, path, &stat, 4096) < 0 ||
	       sbx_after(strrchr(sbx_buf_text(&stat), ')') ?: "", ") Z");
}

int family_signal(rlim_t family, int number, pid_t spared)
{
	DIR *proc = opendir("/proc");
	int alive = 0;

	if (!proc)
		return 0;
	for (const struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct rlimit mark;

		if (pid > 0 && pid != spared && prlimit(pid, RLIMIT_LOCKS, NULL, &mark) == 0 &&
		    mark.rlim_max == family && kill(pid, number) == 0)
			alive += alive || !is_zombie(dirfd(proc), entry->d_name);
	}
	closedir(proc);
	return alive;
}
