/*
 * Makes a computer's cgroups. The limits hold its commands, and not its sbx-devd, which gets the
 * descriptors to put them there. On v1 that is sbx-ID in each hierarchy. On v2 it is sbx-ID/work,
 * beside sbx-ID/init.scope: to start a process in a cgroup takes write access to the common parent.
 *
 * lxcfs answers for the cgroup of PID 1, or for its parent if it has that name. So where lxcfs
 * runs, sbx-devd is within the memory and processor limits too, and commands are the first to be
 * killed.
 */
#include <inttypes.h>

#include "lib/tools.h"
#include "native.h"

#define CPU_PERIOD_US 100000

void cgroups_plan(const char *id, struct sbx_buf *lines)
{
	for (const struct hierarchy *each = hierarchies; each->folder; each++) {
		SBX_FREE char *line = sbx_format("%s/sbx-%s\n", each->folder, id);

		if (each->limits)
			sbx_buf_add_text(lines, line);
	}
}

/* Returns the number that sbx-devd will find it at. */
static jv hand_over(struct cgroups *cgroups, int fd)
{
	if (fd < 0)
		return jv_invalid();
	cgroups->devd_fds[cgroups->devd_count] = fd;
	return sbx_json_of_integer(DEVD_FIRST_FD + (int64_t)cgroups->devd_count++);
}

static int set(int dir_fd, const char *file, int64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, value);
	return sbx_file_write(dir_fd, file, 0, text);
}

static int limit_memory(int dir_fd, bool v2, int64_t bytes)
{
	const char *swap = v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
	const char *memory = v2 ? "memory.max" : "memory.limit_in_bytes";

	/* On v1 it cannot be raised past the limit on memory and swap together. */
	if (set(dir_fd, memory, bytes) < 0 &&
	    (v2 || set(dir_fd, swap, bytes) < 0 || set(dir_fd, memory, bytes) < 0))
		return -1;
	/* Without swap accounting there is no such file. */
	return set(dir_fd, swap, v2 ? 0 : bytes) < 0 && errno != ENOENT ? -1 : 0;
}

static int set_limits(int dir_fd, bool v2, unsigned which, jv limits)
{
	int64_t memory = sbx_json_integer(limits, "memory", 0),
		pids = sbx_json_integer(limits, "pids", 0);
	double cpus = sbx_json_as_number(sbx_json_get(limits, "cpus"), 0);

	if ((which & LIMIT_MEMORY && memory && limit_memory(dir_fd, v2, memory) < 0) ||
	    (which & LIMIT_PIDS && pids && set(dir_fd, "pids.max", pids) < 0))
		return -1;
	if (!(which & LIMIT_CPUS) || cpus <= 0)
		return 0;
	return set(dir_fd, v2 ? "cpu.max" : "cpu.cfs_quota_us",
		   (int64_t)(cpus * CPU_PERIOD_US + 0.5));
}

/* dir_fd is sbx-ID. */
static int limit(int dir_fd, const struct hierarchy *hierarchy, jv limits, struct cgroups *cgroups)
{
	SBX_FD int work_fd = hierarchy->v2 ? openat(dir_fd, "work", O_PATH | O_CLOEXEC) : -1;

	cgroups->enforced |= hierarchy->limits;
	if (!hierarchy->v2)
		return set_limits(dir_fd, false, hierarchy->limits, limits);
	if (lxcfs_runs() && set_limits(dir_fd, true, hierarchy->limits & ~LIMIT_PIDS, limits) < 0)
		return -1;
	return set_limits(work_fd, true, hierarchy->limits, limits);
}

/* dir_fd is the cgroup for commands. */
static int equip_devd(int dir_fd, const struct hierarchy *hierarchy, struct cgroups *cgroups)
{
	bool v2 = hierarchy->v2;
	jv joins = sbx_json_copy(cgroups->confine, "joinFds");
	/* On v1, "tasks" moves one thread, which takes no global lock and so no wait for RCU. */
	int join_fd = openat(dir_fd, v2 ? "cgroup.procs" : "tasks", O_WRONLY | O_CLOEXEC);

	sbx_json_append(&joins, hand_over(cgroups, join_fd));
	sbx_json_set(&cgroups->confine, "joinFds", joins);
	if (hierarchy->limits & LIMIT_MEMORY)
		sbx_json_set(&cgroups->confine, "memoryEventsFd",
			     hand_over(cgroups,
				       openat(dir_fd, v2 ? "memory.events" : "memory.oom_control",
					      O_RDONLY | O_CLOEXEC)));
	if (hierarchy->limits & LIMIT_PIDS)
		sbx_json_set(
			&cgroups->confine, "pidsEventsFd",
			hand_over(cgroups, openat(dir_fd, "pids.events", O_RDONLY | O_CLOEXEC)));
	return join_fd;
}

static int make_folder(int dir_fd, const char *name)
{
	return mkdirat(dir_fd, name, 0755) < 0
		       ? -1
		       : openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* systemd takes the controllers back when it makes the unit's cgroup anew, or reloads. */
static int share_controllers(int dir_fd, const struct hierarchy *hierarchy)
{
	if (hierarchy_share(dir_fd, hierarchy->limits) == 0)
		return 0;
	hierarchy_enable(hierarchy->folder);
	return hierarchy_share(dir_fd, hierarchy->limits);
}

static int make_v2(int dir_fd, const struct hierarchy *hierarchy, uid_t root,
		   struct cgroups *cgroups)
{
	int work_fd;

	if (share_controllers(dir_fd, hierarchy) < 0 ||
	    (cgroups->birth_fd = make_folder(dir_fd, "init.scope")) < 0 ||
	    (work_fd = make_folder(dir_fd, "work")) < 0)
		return -1;
	sbx_json_set(&cgroups->confine, "cgroupFd", hand_over(cgroups, work_fd));
	if (equip_devd(work_fd, hierarchy, cgroups) < 0 ||
	    fchownat(dir_fd, "cgroup.procs", root, root, 0) < 0)
		return -1;
	return fchownat(work_fd, "cgroup.procs", root, root, 0);
}

/* PID 1 leaves the provider's unit, which systemd would otherwise end it with. */
static int join_holder(const struct hierarchy *hierarchy, struct cgroups *cgroups)
{
	SBX_FREE char *tasks = sbx_format("%s/tasks", hierarchy->folder);

	if (hierarchy->v2)
		return cgroups->birth_fd =
			       open(hierarchy->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return cgroups->move_fds[cgroups->move_count++] = open(tasks, O_WRONLY | O_CLOEXEC);
}

int cgroups_make(const char *id, jv limits, uid_t root, struct cgroups *cgroups,
		 struct sbx_error *err)
{
	bool shared = lxcfs_runs();

	*cgroups = (struct cgroups){ .birth_fd = -1, .confine = jv_object() };
	sbx_json_set(&cgroups->confine, "killFirst", sbx_json_of_flag(shared));
	for (const struct hierarchy *each = hierarchies; each->folder; each++) {
		SBX_FREE char *folder = sbx_format("%s/sbx-%s", each->folder, id);
		SBX_FD int dir_fd = each->limits ? make_folder(AT_FDCWD, folder) : -1;
		int join_fd = -1;

		if (each->limits &&
		    (dir_fd < 0 ||
		     (each->v2 ? make_v2(dir_fd, each, root, cgroups)
			       : (join_fd = equip_devd(dir_fd, each, cgroups))) < 0 ||
		     limit(dir_fd, each, limits, cgroups) < 0))
			return sbx_fail_errno(err, "set the limits in %s", folder);
		if (shared && join_fd >= 0 && !(each->limits & LIMIT_PIDS))
			cgroups->move_fds[cgroups->move_count++] = join_fd;
		else if (each->held && !(each->v2 && each->limits) &&
			 join_holder(each, cgroups) < 0)
			return sbx_fail_errno(err, "open %s", each->folder);
	}
	return 0;
}

int cgroups_change(const char *id, jv limits, struct cgroups *cgroups, struct sbx_error *err)
{
	for (const struct hierarchy *each = hierarchies; each->folder; each++) {
		SBX_FREE char *folder = sbx_format("%s/sbx-%s", each->folder, id);
		SBX_FD int dir_fd = open(folder, O_PATH | O_CLOEXEC);

		if (each->limits && (dir_fd < 0 || limit(dir_fd, each, limits, cgroups) < 0))
			return sbx_fail_errno(err, "set the limits in %s", folder);
	}
	return 0;
}

int cgroup_remove(const char *folder, struct sbx_error *err)
{
	static const char *const parts[] = { "/work", "/init.scope", "" };

	for (size_t i = 0; i < SBX_COUNT(parts); i++) {
		SBX_FREE char *path = sbx_format("%s%s", folder, parts[i]);

		/* A process that has ended may take a moment more to leave. */
		for (int tries = 0; rmdir(path) < 0 && errno != ENOENT; tries++) {
			if (errno != EBUSY || tries == 5000)
				return sbx_fail_errno(err, "remove %s", path);
			usleep(1000);
		}
	}
	return 0;
}
