/* What the parts of provider-native share. */
#pragma once

#include <linux/filter.h>
#include <sys/types.h>

#include "lib/file.h"
#include "lib/ids/ids.h"
#include "lib/json.h"
#include "lib/limits.h"
#include "lib/schema.h"

/* A worker's descriptors. Its current folder is state/native. */
enum { WORKER_LOCK_FD = 3, WORKER_GUEST_FD, WORKER_FD_COUNT };

/* The real paths of sbx's own folders, the state first. They end with NULL. */
extern char *own_folders[5];

/* hierarchy.c: the cgroup hierarchies, and our place in each. */

/* Bit i is sbx_limit_names[i]. */
enum { LIMIT_MEMORY = 1, LIMIT_CPUS = 2, LIMIT_PIDS = 4, LIMIT_DISK = 8 };

#define HIERARCHIES_MAX 16

struct hierarchy {
	/* The cgroup beneath which we work. */
	char *folder;
	bool v2;
	/* It is not the cgroup that we are in, but the one that holds the computers. */
	bool held;
	/* The limits that we can enforce in it. */
	unsigned limits;
};

extern struct hierarchy hierarchies[HIERARCHIES_MAX + 1];
/* Our cgroup in v1's freezer, if we may use it. */
extern char *freezer_hierarchy;

/* `holder` is a copy of the holding unit's /proc/self/cgroup, or NULL for our own. */
int hierarchies_find(const char *holder, struct sbx_error *err);
const char *hierarchy_controller(unsigned limit);
/* On v2: gives a cgroup's children these controllers. */
int hierarchy_share(int dir_fd, unsigned limits);
/* On v2: the same for all that it has, once our processes are out of it. Returns their limits. */
unsigned hierarchy_enable(const char *folder);

/* cgroup.c: one computer's cgroups. */

struct cgroups {
	/* Where PID 1 is born, or -1; and files that it writes "0" to, to move. */
	int birth_fd, move_fds[HIERARCHIES_MAX];
	size_t move_count;
	/* What sbx-devd gets, from descriptor DEVD_FIRST_FD on, and the settings that name them. */
	int devd_fds[8];
	size_t devd_count;
	jv confine;
	unsigned enforced;
};

#define LXCFS "/var/lib/lxcfs/proc"

static inline bool lxcfs_runs(void)
{
	return access(LXCFS "/meminfo", F_OK) == 0;
}

enum { DEVD_LISTEN_FD = 3, DEVD_GUEST_FD, DEVD_FIRST_FD };

/* The folders that cgroups_make() would make, a line each. */
void cgroups_plan(const char *id, struct sbx_buf *lines);
int cgroups_make(const char *id, jv limits, uid_t root, struct cgroups *cgroups,
		 struct sbx_error *err);
int cgroups_change(const char *id, jv limits, struct cgroups *cgroups, struct sbx_error *err);
int cgroup_remove(const char *folder, struct sbx_error *err);

/* base.c: the part of /etc that is copied from the host's packages. */

/* Looks at the host, so that workers need not. */
void base_survey(void);
/* Returns its folder, relative to state/native, having made it if the host has changed. */
char *base_folder(struct sbx_error *err);
void bases_collect(void);

/* network.c */

int network_enter(struct sbx_error *err);
/* From within it. Root inside has no capability there, and must still be able to listen on 80. */
int network_open_low_ports(int sysctl_fd, struct sbx_error *err);

/* capture.c */

/* In the network namespace. */
int capture_start(struct sbx_error *err);

/* filter.c */

int filter_compile(struct sbx_error *err);
int filter_load(struct sbx_error *err);

/* guest.c: sbx-devd and its libraries. */

/* Returns the bundle's descriptor. */
int guest_make(struct sbx_error *err);

/* create.c: a computer on its way up. */

struct sandbox {
	const char *id;
	/* The request, and two of its members. `trust` is a certificate, or NULL. */
	jv plan, limits;
	const char *trust;
	/* Relative to state/native. Only the host image has a base. */
	char *folder, *files, *base;
	/* It has not run before, and is no fork. */
	bool fresh;
	struct sbx_ids ids;
	/* The maps for the store's files and for the caller's, or -1 where they need none. */
	int stored_map_fd, caller_map_fd;
	struct cgroups cgroups;
	/* Where no cgroup counts processes, the limit on them; else 0. */
	int64_t processes;
	/* Its traffic goes to sbx-egressd unasked. */
	bool captured;
	int listen_fd;
	/* To the worker: the handshake, then the settings one way and readiness the other. */
	int channel_fd;
	/* The worker, whose network namespace it takes. */
	int worker_fd;
};

static inline size_t plan_count(jv plan, const char *list)
{
	return sbx_json_size(sbx_json_get(plan, list));
}

/* Whether it has an image, a mount or a volume. */
bool plan_shares(jv plan);
int plan_ids(jv plan, struct sbx_ids *ids, struct sbx_error *err);

/* limits.c */

/* Sorts the limits into those that hold and those that cannot, for the result. */
int limits_account(struct sandbox *sandbox, jv *result, struct sbx_error *err);
int limits_choose_processors(const struct sandbox *sandbox, pid_t init, struct sbx_error *err);
/* As an option of tmpfs. */
char *limits_shm_size(jv limits);

/* files.c */

int files_make(const struct sandbox *sandbox, struct sbx_error *err);
/* The folder that holds upper and cow.N. It may leave us in a mount namespace of our own. */
char *files_enter(const char *folder, struct sbx_error *err);
char *volume_folder(const char *account, const char *name, struct sbx_error *err);

/* idmap.c */

enum { ATTACH_WRITABLE = 1, ATTACH_DEEP = 2 };

int idmaps_make(struct sandbox *sandbox, struct sbx_error *err);
/* Makes `at`, and mounts there the folder or file of fd; with ATTACH_DEEP, and the mounts in it. */
int idmap_attach(int fd, int map_fd, unsigned flags, const char *at, struct sbx_error *err);

/* mounts.c */

int mounts_prepare(const struct sandbox *sandbox, struct sbx_error *err);
/* From within the new root. */
int mounts_place(struct sbx_error *err);

/* overlay.c */

/* Makes `at`, and the upper folder in `folder` with that mode unless it is there. */
int overlay_mount(const struct sandbox *sandbox, const char *lower, const char *folder, mode_t mode,
		  const char *at, struct sbx_error *err);
int overlay_make_root(const struct sandbox *sandbox, const char *at, struct sbx_error *err);

/* rootfs.c and init.c: what becomes PID 1. */

/* If fd is a folder of the host's, makes it a read-only one from which ".." leads nowhere. */
int rootfs_cut_off(int fd, struct sbx_error *err);
/* Covers sbx's own folders within the host's `source`, which is mounted `at`. */
int rootfs_hide_ours(const char *source, const char *at, struct sbx_error *err);
/* Leaves us in the new root. *sysctl_fd is a way into /proc/sys, which is otherwise read-only. */
int rootfs_enter(const struct sandbox *sandbox, int *sysctl_fd, struct sbx_error *err);
_Noreturn void init_become(const struct sandbox *sandbox);

/* skeleton.c */

/* What no image may replace, and what an image may. */
enum { SKELETON_OVER = 1, SKELETON_UNDER = 2 };

/* Makes stage/NAME, with those of the computer's own folders and files. */
int skeleton_make(const struct sandbox *sandbox, const char *name, unsigned parts,
		  struct sbx_error *err);
/* Adds the variables that lead programs with a list of their own to the authorities. */
void skeleton_trust_variables(jv *env);

/* record.c: what a computer has on the host, written down before it is made. */

#define RECORD_INIT "init "

struct record {
	const char *id;
	char *folder;
	/* Its PID 1, or 0 and -1 if that has ended. */
	pid_t init;
	int init_fd;
	/* They end with NULL. */
	const char *cgroups[HIERARCHIES_MAX + 1];
	struct sbx_buf text;
};

#define RECORD(name) SBX_AUTO(record_free) struct record name = { .init_fd = -1 }

/* Checks the id, which becomes part of paths. */
char *record_folder(const char *id, struct sbx_error *err);
int record_add(const char *folder, const char *lines, struct sbx_error *err);
/* Of the request's computerId. */
int record_read(jv request, struct record *record, struct sbx_error *err);
void record_free(struct record *record);

/* freeze.c */

/* By its pidfd, or with -1 by its pid. One that has ended is no failure. */
int process_signal(pid_t pid, int pidfd, int number);
int freezer_close(struct record *record, struct sbx_error *err);
void freezer_open(const struct record *record);

/* copy.c and snapshot.c */

int copy_tree(const char *from, const struct sbx_ids *from_ids, int to_fd, const char *to,
	      const struct sbx_ids *to_ids, struct sbx_error *err);
/* One layer of the store, or with NULL the folder of all. */
int layers_open(const char *name, struct sbx_error *err);
/* Gives a new computer the files of the one whose plan is `parent`. */
int snapshot_fork(jv parent, const struct sandbox *sandbox, struct sbx_error *err);

/* The operations, each run in a worker. */

/* Once one computer has come up, a create does not wait for sbx-devd to be loaded. */
extern bool devd_proven;

typedef int operation_run(jv request, jv *result, struct sbx_error *err);

operation_run sandbox_create, sandbox_start, sandbox_limit, sandbox_pause, sandbox_resume,
	sandbox_snapshot, sandbox_stop, sandbox_remove, sandbox_measure, volume_remove;
