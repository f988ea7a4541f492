/* Finds the cgroups that we were started in, v1 or v2, and which limits they let us enforce. */
#include <signal.h>

#include "native.h"

/* On v2 a cgroup that has limited children may hold no process, so ours move into this one. */
#define SERVICES "sbx-services"
#define VACATE_ROUNDS 100

struct hierarchy hierarchies[HIERARCHIES_MAX + 1];
char *freezer_hierarchy;

const char *hierarchy_controller(unsigned limit)
{
	return limit == LIMIT_MEMORY ? "memory" : limit == LIMIT_CPUS ? "cpu" : "pids";
}

static bool lists(const char *list, const char *word)
{
	size_t size = strcspn(word, ",");

	for (const char *at = list; *at; at += strspn(at, ", \n")) {
		size_t length = strcspn(at, ", \n");

		if (length == size && strncmp(at, word, size) == 0)
			return true;
		at += length;
	}
	return false;
}

static unsigned limits_in(const char *controllers)
{
	unsigned limits = 0;

	for (unsigned limit = LIMIT_MEMORY; limit <= LIMIT_PIDS; limit <<= 1)
		limits |= lists(controllers, hierarchy_controller(limit)) ? limit : 0;
	return limits;
}

/* Where a cgroup of the hierarchy with these controllers is to be seen; none are v2's. */
static char *locate(const char *mountinfo, const char *controllers, const char *path)
{
	SBX_FREE char *copy = sbx_strdup(mountinfo);

	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		const char *type = strstr(line, *controllers ? " - cgroup " : " - cgroup2 ");
		const char *fields[5], *within;

		if (!type || (*controllers && !lists(strrchr(type, ' '), controllers)))
			continue;
		for (size_t i = 0; i < SBX_COUNT(fields); i++)
			fields[i] = strsep(&line, " ") ?: "";
		within = sbx_equal(fields[3], "/") ? path : sbx_after(path, fields[3]);
		if (within && (!*within || *within == '/') && !sbx_after(within, "/.."))
			return sbx_format("%s%s", fields[4], sbx_equal(within, "/") ? "" : within);
	}
	return NULL;
}

/* One of our programs, or what one has started, such as the command of an audit sink. */
static bool is_ours(long pid)
{
	SBX_FREE char *path = sbx_format("/proc/%ld/status", pid);
	SBX_BUF status = { 0 };
	const char *parent;

	/* The kernel says 0 for a process that we cannot see, and for the parent of the first. */
	if (pid == 0 || sbx_file_read(AT_FDCWD, path, &status, SBX_MIB(1)) < 0)
		return false;
	if (sbx_after(sbx_buf_text(&status), "Name:\tsbx-") ||
	    sbx_after(status.data, "Name:\tprovider-"))
		return true;
	parent = strstr(status.data, "\nPPid:");
	return parent && is_ours(strtol(parent + strlen("\nPPid:"), NULL, 10));
}

static bool all_ours(const char *pids)
{
	for (char *end; *pids; pids = end + 1) {
		long pid = strtol(pids, &end, 10);

		/* One that has just ended is in nobody's way. */
		if (!is_ours(pid) && !(kill((pid_t)pid, 0) < 0 && errno == ESRCH))
			return false;
	}
	return true;
}

/* We move nobody else's process. It goes round again for those that were forked meanwhile. */
static int vacate(int dir_fd)
{
	for (int round = 0; round < VACATE_ROUNDS; round++) {
		SBX_BUF pids = { 0 };

		if (sbx_file_read(dir_fd, "cgroup.procs", &pids, SBX_MIB(1)) < 0)
			return -1;
		if (!pids.size)
			return 0;
		if (!all_ours(sbx_buf_text(&pids)) ||
		    (mkdirat(dir_fd, SERVICES, 0755) < 0 && errno != EEXIST))
			return -1;
		for (char *rest = pids.data, *pid; *(pid = strsep(&rest, "\n"));)
			if (sbx_file_write(dir_fd, SERVICES "/cgroup.procs", 0, pid) < 0 &&
			    errno != ESRCH)
				return -1;
	}
	return -1;
}

int hierarchy_share(int dir_fd, unsigned limits)
{
	SBX_BUF words = { 0 };

	for (unsigned limit = LIMIT_MEMORY; limit <= LIMIT_PIDS; limit <<= 1) {
		if (limits & limit) {
			sbx_buf_add_text(&words, " +");
			sbx_buf_add_text(&words, hierarchy_controller(limit));
		}
	}
	return sbx_file_write(dir_fd, "cgroup.subtree_control", 0, sbx_buf_text(&words));
}

unsigned hierarchy_enable(const char *folder)
{
	SBX_FD int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	SBX_BUF offered = { 0 };
	unsigned limits;

	if (sbx_file_read(dir_fd, "cgroup.controllers", &offered, 4096) < 0)
		return 0;
	limits = limits_in(sbx_buf_text(&offered));
	/* The root cgroup, which has no type, may hold processes. */
	if (!limits || (faccessat(dir_fd, "cgroup.type", F_OK, 0) == 0 && vacate(dir_fd) < 0))
		return 0;
	/* One by one: the kernel refuses cpu while there are real-time processes. */
	for (unsigned limit = LIMIT_MEMORY; limit <= LIMIT_PIDS; limit <<= 1)
		if (limits & limit && hierarchy_share(dir_fd, limit) < 0)
			limits &= ~limit;
	return limits;
}

/* `line` is "ID:CONTROLLERS:PATH". Returns whether the hierarchy is of any use. */
static bool consider(struct hierarchy *hierarchy, char *line, const char *own,
		     const char *mountinfo)
{
	SBX_FREE char *whole = sbx_format("\n%s\n", line);
	const char *controllers = (strsep(&line, ":"), strsep(&line, ":"));
	char *last = line ? strrchr(line, '/') : NULL;

	if (!last)
		return false;
	*hierarchy = (struct hierarchy){ .v2 = !*controllers, .held = !strstr(own, whole) };
	if (sbx_equal(last + 1, SERVICES))
		last[last == line] = '\0';
	hierarchy->folder = locate(mountinfo, controllers, line);
	if (hierarchy->folder && eaccess(hierarchy->folder, W_OK) == 0) {
		hierarchy->limits = hierarchy->v2 ? hierarchy_enable(hierarchy->folder)
						  : limits_in(controllers);
		if (lists(controllers, "freezer"))
			freezer_hierarchy = sbx_strdup(hierarchy->folder);
		if (hierarchy->limits || hierarchy->held)
			return true;
	}
	free(hierarchy->folder);
	hierarchy->folder = NULL;
	return false;
}

int hierarchies_find(const char *holder, struct sbx_error *err)
{
	SBX_BUF mountinfo = { 0 };
	SBX_BUF own = { 0 };
	SBX_BUF anchor = { 0 };
	size_t count = 0;

	sbx_buf_add(&own, "\n", 1);
	if (sbx_file_read(AT_FDCWD, "/proc/self/mountinfo", &mountinfo, SBX_MIB(64)) < 0 ||
	    sbx_file_read(AT_FDCWD, "/proc/self/cgroup", &own, SBX_KIB(64)) < 0 ||
	    sbx_file_read(AT_FDCWD, holder ?: "/proc/self/cgroup", &anchor, SBX_KIB(64)) < 0)
		return sbx_fail_errno(err, "find the cgroups in %s", holder ?: "/proc");
	for (char *rest = sbx_buf_text(&anchor), *line;
	     count < HIERARCHIES_MAX && (line = strsep(&rest, "\n"));)
		count += consider(&hierarchies[count], line, sbx_buf_text(&own),
				  sbx_buf_text(&mountinfo));
	return 0;
}
