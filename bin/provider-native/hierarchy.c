/* Finds the cgroups that we were started in, v1 or v2, and which limits they let us enforce. */
#include "native.h"

/* On v2 a cgroup that has limited children may hold no process, so ours move into this one. */
#define SERVICES "sbx-services"

struct hierarchy hierarchies[HIERARCHIES_MAX + 1];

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

static bool is_ours(const char *pid)
{
	SBX_FREE char *path = sbx_format("/proc/%s/comm", pid);
	SBX_BUF name = { 0 };

	/* One that has just ended is in nobody's way. */
	return sbx_file_read(AT_FDCWD, path, &name, 64) < 0 ||
	       sbx_after(sbx_buf_text(&name), "sbx-") || sbx_after(name.data, "provider-");
}

/* Only where all that is in the cgroup is ours: we move nobody else's process. */
static int vacate(int dir_fd)
{
	for (int moving = 0; moving <= 1; moving++) {
		SBX_BUF pids = { 0 };

		if (sbx_file_read(dir_fd, "cgroup.procs", &pids, SBX_MIB(1)) < 0 ||
		    (moving && mkdirat(dir_fd, SERVICES, 0755) < 0 && errno != EEXIST))
			return -1;
		for (char *rest = sbx_buf_text(&pids), *pid; *(pid = strsep(&rest, "\n"));)
			if (moving ? sbx_file_write(dir_fd, SERVICES "/cgroup.procs", 0, pid) < 0 &&
					     errno != ESRCH
				   : !is_ours(pid))
				return -1;
	}
	return 0;
}

static unsigned enable_controllers(const char *folder)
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
	for (unsigned limit = LIMIT_MEMORY; limit <= LIMIT_PIDS; limit <<= 1) {
		SBX_FREE char *word = sbx_format("+%s", hierarchy_controller(limit));

		if (limits & limit && sbx_file_write(dir_fd, "cgroup.subtree_control", 0, word) < 0)
			limits &= ~limit;
	}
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
		hierarchy->limits = hierarchy->v2 ? enable_controllers(hierarchy->folder)
						  : limits_in(controllers);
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
