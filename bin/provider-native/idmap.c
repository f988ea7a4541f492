/*
 * Shows files of other ids as a computer's own, by an idmapped mount. Only root can, and only root
 * needs to. An owner that the map leaves out is nobody's inside, and no capability overrides that.
 */
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "native.h"

/* Where the caller's other groups are to be seen inside. */
#define GROUPS_FIRST 60000
#define GROUPS_MAX 128

/* A map is a user namespace, which takes a process to make. */
static int make(const char *uids, const char *gids, struct sbx_error *err)
{
	pid_t pid = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0);

	if (pid == 0) {
		alarm(10);
		pause();
		_exit(0);
	}
	if (pid < 0)
		return sbx_fail_errno(err, "make a user namespace");

	SBX_FREE char *path = sbx_format("/proc/%d", pid);
	SBX_FD int proc_fd = open(path, O_PATH | O_CLOEXEC);
	int fd = sbx_file_write(proc_fd, "uid_map", 0, uids) < 0 ||
				 sbx_file_write(proc_fd, "gid_map", 0, gids) < 0
			 ? -1
			 : openat(proc_fd, "ns/user", O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		sbx_error_set_errno(err, "map ids for a mount");
	kill(pid, SIGKILL);
	return fd;
}

static int make_for_range(uid_t first, const struct sbx_ids *ids, struct sbx_error *err)
{
	SBX_FREE char *map = sbx_format("%u %u %u", first, ids->first, ids->count);

	return make(map, map, err);
}

/* The caller becomes root inside. Root, who could open any file, keeps the ids of users too. */
static int make_for_caller(jv user, const struct sbx_ids *ids, struct sbx_error *err)
{
	uid_t uid = (uid_t)sbx_json_integer(user, "uid", -1);
	gid_t gid = (gid_t)sbx_json_integer(user, "gid", -1);
	SBX_FREE char *uids = sbx_format("%u %u 1", uid, ids->first);
	SBX_FREE char *primary = sbx_format("%u %u 1", gid, ids->first);
	SBX_BUF gids = { 0 };
	gid_t last = gid;

	if (uid == 0)
		return make_for_range(0, ids, err);
	sbx_buf_add_text(&gids, primary);
	SBX_JSON_EACH(group, sbx_json_get(user, "groups")) {
		gid_t other = (gid_t)sbx_json_as_number(group.value, 0);
		SBX_FREE char *line = sbx_format("\n%u %u 1", other,
						 ids->first + GROUPS_FIRST + (uid_t)group.position);

		/* The kernel gives them in order, and may give one twice. */
		if (other != gid && other != last && group.position < GROUPS_MAX)
			sbx_buf_add_text(&gids, line);
		last = other;
	}
	return make(uids, sbx_buf_text(&gids), err);
}

int idmaps_make(struct sandbox *sandbox, struct sbx_error *err)
{
	jv plan = sandbox->plan;

	sandbox->stored_map_fd = sandbox->caller_map_fd = -1;
	if (!sbx_ids_apart())
		return 0;
	if (plan_count(plan, "layers") + plan_count(plan, "volumes") &&
	    (sandbox->stored_map_fd = make_for_range(sbx_ids_stored().first, &sandbox->ids, err)) <
		    0)
		return -1;
	if (plan_count(plan, "mounts") &&
	    (sandbox->caller_map_fd =
		     make_for_caller(sbx_json_get(plan, "user"), &sandbox->ids, err)) < 0)
		return -1;
	return 0;
}

int idmap_attach(int fd, int map_fd, unsigned flags, const char *at, struct sbx_error *err)
{
	unsigned depth = AT_EMPTY_PATH | (flags & ATTACH_DEEP ? AT_RECURSIVE : 0);
	struct mount_attr attr = {
		.attr_set = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
			    (flags & ATTACH_WRITABLE ? 0 : MOUNT_ATTR_RDONLY) |
			    (map_fd < 0 ? 0 : MOUNT_ATTR_IDMAP),
		.userns_fd = (uint64_t)SBX_MAX(map_fd, 0),
	};
	SBX_FD int tree = open_tree(fd, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | depth);
	struct stat st;

	if (tree < 0 && errno == EINVAL)
		return sbx_fail(
			err, SBX_UNSUPPORTED,
			"other file systems are mounted beneath it; use ro, or a folder within it");
	if (tree < 0 || fstat(fd, &st) < 0)
		return sbx_fail_errno(err, "bind it");
	if (mount_setattr(tree, "", depth, &attr, sizeof(attr)) < 0)
		return sbx_fail(err, SBX_UNSUPPORTED,
				"its owners cannot be mapped (%s); a root service needs it, and "
				"all that is mounted in it, to be on a file system with idmapped "
				"mounts, such as ext4, XFS or Btrfs",
				strerror(errno));
	if ((S_ISDIR(st.st_mode) ? mkdir(at, 0755) : mknod(at, S_IFREG, 0)) < 0 ||
	    move_mount(tree, "", AT_FDCWD, at, MOVE_MOUNT_F_EMPTY_PATH) < 0)
		return sbx_fail_errno(err, "attach it");
	return 0;
}
