/*
 * A computer's mounts of the host, and its volumes. Each is built while the host is in sight, and
 * put in its place only once the host is not: the links on the way there are the computer's.
 *
 * A source is opened with the caller's rights alone, and what lies beneath it is then held to the
 * same by the map of ids.
 */
#include <grp.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "changes.h"
#include "lib/paths.h"
#include "lib/tree/tree.h"
#include "native.h"

static struct ready {
	const char *target;
	int fd;
} ready[2 * SBX_MOUNTS_MAX];
static size_t ready_count;

static int use_capabilities(bool all)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2];

	if (syscall(SYS_capget, &header, sets) < 0)
		return -1;
	for (size_t i = 0; i < SBX_COUNT(sets); i++)
		sets[i].effective = all ? sets[i].permitted : 0;
	return (int)syscall(SYS_capset, &header, sets);
}

/* An ordinary user's service has no other caller, and that user is root where we are. */
static int act_as_caller(const struct sandbox *sandbox)
{
	jv user = sbx_json_get(sandbox->plan, "user");
	uid_t uid = sbx_ids_apart() ? (uid_t)sbx_json_integer(user, "uid", -1) : 0;
	gid_t gid = sbx_ids_apart() ? (gid_t)sbx_json_integer(user, "gid", -1) : 0;
	gid_t groups[SBX_GROUPS_MAX];
	size_t count = 0;

	SBX_JSON_EACH(group, sbx_json_get(user, "groups"))
		if (count < SBX_GROUPS_MAX)
			groups[count++] = (gid_t)sbx_json_as_number(group.value, gid);
	if (sbx_ids_apart() && setgroups(count, groups) < 0)
		return -1;
	setfsgid(gid);
	setfsuid(uid);
	/* Neither says that it has failed. */
	errno = EPERM;
	if ((gid_t)setfsgid(gid) != gid || (uid_t)setfsuid(uid) != uid)
		return -1;
	return use_capabilities(uid == 0 && sbx_ids_apart());
}

static int act_as_computer(const struct sandbox *sandbox)
{
	if (use_capabilities(true) < 0)
		return -1;
	setfsgid(sandbox->ids.first);
	setfsuid(sandbox->ids.first);
	return sbx_ids_apart() ? setgroups(0, NULL) : 0;
}

/* A link could have been planted since the path was chosen, by way of another mount. */
static int open_source(const char *source, struct sbx_error *err)
{
	SBX_FD int fd = sbx_path_open_plain(AT_FDCWD, source, O_PATH);
	struct stat st;

	if (fd < 0 && errno == ELOOP)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"it leads through a link; give its real path");
	if (fd < 0 || fstat(fd, &st) < 0 ||
	    faccessat(fd, "", S_ISDIR(st.st_mode) ? R_OK | X_OK : R_OK,
		      AT_EMPTY_PATH | AT_EACCESS) < 0)
		return sbx_fail_errno(err, "open it");
	if (!S_ISDIR(st.st_mode) && !S_ISREG(st.st_mode))
		return sbx_fail(err, SBX_INVALID_REQUEST, "it is neither a folder nor a file");
	return sbx_fd_take(&fd);
}

/* Around one of sbx's own folders, rw could move it aside, and cow would lie over itself. */
static int check_source(const char *source, const char *mode, struct sbx_error *err)
{
	SBX_FREE char *closed = sbx_format("%s/", source);

	/* Those are known by their spelling. */
	if (!sbx_equal(source, "/") &&
	    (strstr(closed, "//") || strstr(closed, "/./") || strstr(closed, "/../")))
		return sbx_fail(err, SBX_INVALID_REQUEST, "give its real path");
	for (char *const *own = own_folders; *own; own++) {
		if (sbx_path_within(source, *own))
			return sbx_fail(err, SBX_PERMISSION_DENIED, "it is part of sbx's own %s",
					*own);
		if (sbx_path_within(*own, source) &&
		    (sbx_equal(mode, "rw") || (sbx_equal(mode, "cow") && own == own_folders)))
			return sbx_fail(err, SBX_PERMISSION_DENIED,
					"it holds sbx's own %s; use ro, or a folder within it",
					*own);
	}
	return 0;
}

/* Once, when the computer is new; a fork has its parent's. */
static int cow_prepare(const struct sandbox *sandbox, int number, int source_fd,
		       struct sbx_error *err)
{
	SBX_FREE char *path = sbx_format("%s/manifest.%d", sandbox->folder, number);
	SBX_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	int status;

	if (fd < 0)
		return sbx_fail_errno(err, "write its manifest");
	if (act_as_caller(sandbox) < 0)
		return sbx_fail_errno(err, "take on the caller's rights");
	status = manifest_write(source_fd, fd, err);
	if (act_as_computer(sandbox) < 0)
		return sbx_fail_errno(err, "leave the caller's rights");
	return status;
}

static int make_cow(const struct sandbox *sandbox, int number, int fd, const char *at,
		    struct sbx_error *err)
{
	SBX_FREE char *folder = sbx_format("%s/cow.%d", sandbox->files, number);
	SBX_FREE char *lower = sbx_format("%s.lower", at);
	struct stat st;

	if (fstat(fd, &st) < 0 || !S_ISDIR(st.st_mode))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"only a folder can be cow; add :ro or :rw");
	if (sandbox->fresh && cow_prepare(sandbox, number, fd, err) < 0)
		return -1;
	if (idmap_attach(fd, sandbox->caller_map_fd, 0, lower, err) < 0)
		return -1;
	return overlay_mount(sandbox, lower, folder, st.st_mode & 0777, at, err);
}

static int make_mount(const struct sandbox *sandbox, int number, jv wish, const char *at,
		      struct sbx_error *err)
{
	const char *source = sbx_json_text(wish, "source") ?: "",
		   *mode = sbx_json_text(wish, "mode");
	SBX_FD int fd = -1;
	int status;

	if (check_source(source, mode, err) < 0)
		return -1;
	if (act_as_caller(sandbox) < 0)
		return sbx_fail_errno(err, "take on the caller's rights");
	fd = open_source(source, err);
	if (act_as_computer(sandbox) < 0)
		return sbx_fail_errno(err, "leave the caller's rights");
	if (fd < 0)
		return -1;
	if (sbx_equal(mode, "cow"))
		status = make_cow(sandbox, number, fd, at, err);
	else
		status = idmap_attach(fd, sandbox->caller_map_fd,
				      ATTACH_DEEP | (sbx_equal(mode, "rw") ? ATTACH_WRITABLE : 0),
				      at, err);
	return status < 0 ? -1 : rootfs_hide_ours(source, at, err);
}

static int make_volume(const struct sandbox *sandbox, jv wish, const char *at,
		       struct sbx_error *err)
{
	SBX_FREE char *folder = volume_folder(sbx_json_text(sandbox->plan, "account"),
					      sbx_json_text(wish, "name"), err);
	uid_t owner = sbx_ids_stored().first;

	if (!folder)
		return -1;

	SBX_FREE char *accounts = sbx_path_parent(folder, NULL);

	setfsgid(owner);
	setfsuid(owner);
	if (sbx_dir_make(accounts, 0700) < 0 || sbx_dir_make(folder, 0755) < 0 ||
	    act_as_computer(sandbox) < 0)
		return sbx_fail_errno(err, "make it");

	SBX_FD int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return idmap_attach(fd, sandbox->stored_map_fd,
			    sbx_equal(sbx_json_text(wish, "mode"), "ro") ? 0 : ATTACH_WRITABLE, at,
			    err);
}

static int prepare(const struct sandbox *sandbox, const struct sbx_json_walk *wish,
		   struct sbx_error *err)
{
	const char *volume = sbx_json_text(wish->value, "name");
	SBX_FREE char *at = sbx_format("stage/mount.%zu", ready_count);
	int fd;

	if (wish->position >= SBX_MOUNTS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "there are too many mounts");
	if (volume && make_volume(sandbox, wish->value, at, err) < 0)
		return sbx_wrap(err, "volume %s", volume);
	if (!volume && make_mount(sandbox, wish->position, wish->value, at, err) < 0)
		return sbx_wrap(err, "mount %s", sbx_json_text(wish->value, "source") ?: "");
	fd = open_tree(AT_FDCWD, at, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE);
	if (fd < 0)
		return sbx_fail_errno(err, "take up a mount");
	ready[ready_count++] = (struct ready){ sbx_json_text(wish->value, "target") ?: "", fd };
	return 0;
}

int mounts_prepare(const struct sandbox *sandbox, struct sbx_error *err)
{
	/* A source that holds our state would take along all that is mounted there. */
	if (plan_count(sandbox->plan, "mounts") &&
	    mount(NULL, "stage", NULL, MS_UNBINDABLE, NULL) < 0)
		return sbx_fail_errno(err, "set the stage apart");
	SBX_JSON_EACH(wish, sbx_json_get(sandbox->plan, "mounts"))
		if (prepare(sandbox, &wish, err) < 0)
			return -1;
	SBX_JSON_EACH(wish, sbx_json_get(sandbox->plan, "volumes"))
		if (prepare(sandbox, &wish, err) < 0)
			return -1;
	return 0;
}

static int make_place(const char *target, bool folder)
{
	SBX_FREE char *parent = sbx_path_parent(target, NULL);
	const char *name;

	if (sbx_path_make(folder ? target : parent) < 0)
		return -1;
	if (!folder) {
		SBX_FD int parent_fd = sbx_path_open_parent(target, &name);

		if (mknodat(parent_fd, name, S_IFREG | 0644, 0) < 0 && errno != EEXIST)
			return -1;
	}
	return sbx_path_open(AT_FDCWD, target, O_PATH);
}

int mounts_place(struct sbx_error *err)
{
	/* A folder comes before what lies within it. */
	qsort(ready, ready_count, sizeof(*ready), sbx_compare_names);
	for (const struct ready *each = ready; each < ready + ready_count; each++) {
		struct stat st;
		SBX_FD int place = fstat(each->fd, &st) < 0
					   ? -1
					   : make_place(each->target, S_ISDIR(st.st_mode));

		if (place < 0 || move_mount(each->fd, "", place, "",
					    MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
			return sbx_fail_errno(err, "mount at %s", each->target);
	}
	return 0;
}
