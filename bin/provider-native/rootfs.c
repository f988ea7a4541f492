/*
 * Builds a computer's root, in a private mount namespace and before its user namespace exists:
 * entering that then locks every mount. Paths are relative to state/native, so that no host path
 * shows in the mount table and none needs escaping.
 */
#include <limits.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/syscall.h>

#include "lib/paths.h"
#include "native.h"

#define ROOT "stage/root"
#define SAFE (MS_NOSUID | MS_NODEV)
#define SEALED (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID)

static const char *const devices[] = { "null", "zero", "full", "random", "urandom", "tty" };

static const char *const dev_links[][2] = {
	{ "/proc/self/fd", "stage/dev/fd" },	   { "/proc/self/fd/0", "stage/dev/stdin" },
	{ "/proc/self/fd/1", "stage/dev/stdout" }, { "/proc/self/fd/2", "stage/dev/stderr" },
	{ "pts/ptmx", "stage/dev/ptmx" },
};

/* They tell of the host, or of the user's keys. */
static const char *const masked[] = { ROOT "/proc/cmdline", ROOT "/proc/keys" };

static int mount_new(const char *type, const char *at, unsigned long flags, const char *options,
		     struct sbx_error *err)
{
	return mount(type, at, type, flags, options) < 0 ? sbx_fail_errno(err, "mount %s", type)
							 : 0;
}

static int bind_sealed(const char *from, const char *to, uint64_t attributes, struct sbx_error *err)
{
	struct mount_attr attr = { .attr_set = attributes };

	if (mount(from, to, NULL, MS_BIND | MS_REC, NULL) < 0 ||
	    mount_setattr(AT_FDCWD, to, AT_RECURSIVE, &attr, sizeof(attr)) < 0)
		return sbx_fail_errno(err, "mount %s read-only", from);
	return 0;
}

static int make_dev(const struct sandbox *sandbox, struct sbx_error *err)
{
	SBX_FREE char *size = limits_shm_size(sandbox->limits);
	SBX_FREE char *shm = sbx_format("mode=1777,nr_inodes=65536,%s", size);

	if (mkdir("stage/dev", 0755) < 0 || mkdir("stage/dev/pts", 0755) < 0 ||
	    mkdir("stage/dev/shm", 0755) < 0)
		return sbx_fail_errno(err, "make /dev");
	for (size_t i = 0; i < SBX_COUNT(dev_links); i++)
		if (symlink(dev_links[i][0], dev_links[i][1]) < 0)
			return sbx_fail_errno(err, "make /dev");
	for (size_t i = 0; i < SBX_COUNT(devices); i++) {
		SBX_FREE char *path = sbx_format("stage/dev/%s", devices[i]);
		const char *hosts = sbx_after(path, "stage");

		if (mknod(path, S_IFREG, 0) < 0 || mount(hosts, path, NULL, MS_BIND, NULL) < 0)
			return sbx_fail_errno(err, "mount %s", hosts);
	}
	if (bind_sealed("stage/dev", ROOT "/dev", SEALED | MOUNT_ATTR_NOEXEC, err) < 0 ||
	    mount_new("devpts", ROOT "/dev/pts", MS_NOSUID | MS_NOEXEC,
		      "ptmxmode=0666,mode=0620,max=256", err) < 0)
		return -1;
	return mount_new("tmpfs", ROOT "/dev/shm", SAFE, shm, err);
}

/* These then tell of the computer's limits, and not of the host. */
static int add_lxcfs(struct sbx_error *err)
{
	static const char *const names[] = { "cpuinfo", "diskstats", "loadavg", "meminfo",
					     "stat",	"swaps",     "uptime" };

	for (size_t i = 0; i < SBX_COUNT(names); i++) {
		SBX_FREE char *from = sbx_format(LXCFS "/%s", names[i]);
		SBX_FREE char *to = sbx_format(ROOT "/proc/%s", names[i]);

		if (access(to, F_OK) == 0 && bind_sealed(from, to, SEALED, err) < 0)
			return -1;
	}
	return 0;
}

static int make_proc(int *sysctl_fd, struct sbx_error *err)
{
	if (mount("proc", ROOT "/proc", "proc", SAFE | MS_NOEXEC, "hidepid=ptraceable") < 0)
		return sbx_fail(err, SBX_UNSUPPORTED,
				"mount /proc: %s; an ordinary user cannot while part of the host's "
				"is covered, as in "
				"a container: leave it unmasked, or run as root",
				strerror(errno));
	*sysctl_fd = open(ROOT "/proc/sys", O_PATH | O_DIRECTORY | O_CLOEXEC);
	for (size_t i = 0; i < SBX_COUNT(masked); i++)
		if (mount(ROOT "/dev/null", masked[i], NULL, MS_BIND, NULL) < 0 && errno != ENOENT)
			return sbx_fail_errno(err, "mask %s", masked[i]);
	if (lxcfs_runs() && add_lxcfs(err) < 0)
		return -1;
	return bind_sealed(ROOT "/proc/sys", ROOT "/proc/sys", SEALED, err);
}

int rootfs_hide_ours(const char *source, const char *at, struct sbx_error *err)
{
	for (char *const *own = own_folders; *own; own++) {
		const char *rest = sbx_path_within(*own, source);
		SBX_FREE char *path = rest ? sbx_format("%s/%s", at, rest) : NULL;

		/* What we cannot reach there, with the computer's ids, neither can it. */
		if (path && mount("tmpfs", path, "tmpfs", SAFE | MS_RDONLY, "mode=0") < 0 &&
		    errno != ENOENT && errno != EACCES)
			return sbx_fail_errno(err, "hide %s", *own);
	}
	return 0;
}

static int make_usr(struct sbx_error *err)
{
	if (bind_sealed("/usr", ROOT "/usr", SEALED | MOUNT_ATTR_NODEV, err) < 0)
		return -1;
	return rootfs_hide_ours("/usr", ROOT "/usr", err);
}

/* sbx-devd opens paths that the computer's code chose, and /proc/1/fd/N/.. is such a path. */
int rootfs_cut_off(int fd, struct sbx_error *err)
{
	struct mount_attr attr = { .attr_set = SEALED, .propagation = MS_PRIVATE };
	SBX_FREE char *link = sbx_format("/proc/self/fd/%d", fd);
	char path[PATH_MAX] = "";
	struct stat st;

	if (fstat(fd, &st) == 0 && !S_ISDIR(st.st_mode))
		return 0;

	/* By its path: the descriptor's own mount is in the namespace that we have left. */
	SBX_FD int tree = readlink(link, path, sizeof(path) - 1) < 0
				  ? -1
				  : open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);

	if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &attr, sizeof(attr)) < 0 ||
	    dup3(tree, fd, O_CLOEXEC) < 0)
		return sbx_fail_errno(err, "cut %s off from the host", path);
	return 0;
}

int rootfs_enter(const struct sandbox *sandbox, int *sysctl_fd, struct sbx_error *err)
{
	if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return sbx_fail_errno(err, "make the mounts private");
	/* What we make is the computer's root's, and the overlay acts as it. */
	setfsgid(sandbox->ids.first);
	setfsuid(sandbox->ids.first);
	if (mount_new("tmpfs", "stage", SAFE, "size=2m,mode=755", err) < 0 ||
	    overlay_make_root(sandbox, ROOT, err) < 0 || (sandbox->base && make_usr(err) < 0) ||
	    make_dev(sandbox, err) < 0 || make_proc(sysctl_fd, err) < 0 ||
	    mounts_prepare(sandbox, err) < 0)
		return -1;
	if (chdir(ROOT) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 ||
	    umount2(".", MNT_DETACH) < 0 || chdir("/") < 0)
		return sbx_fail_errno(err, "enter the root");
	return mounts_place(err);
}
