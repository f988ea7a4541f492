/* What the parts of provider-native share. */
#pragma once

#include <linux/filter.h>
#include <sys/types.h>

#include "lib/file.h"
#include "lib/ids/ids.h"
#include "lib/json.h"

/* A worker's descriptors. Its current folder is state/native. */
enum { WORKER_LOCK_FD = 3, WORKER_DEVD_FD, WORKER_FD_COUNT };

/* hierarchy.c: the cgroup hierarchies, and our place in each. */

/* Bit i is sbx_limit_names[i]. */
enum { LIMIT_MEMORY = 1, LIMIT_CPUS = 2, LIMIT_PIDS = 4 };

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

enum { DEVD_LISTEN_FD = 3, DEVD_PROGRAM_FD, DEVD_FIRST_FD };

/* The folders that cgroups_make() would make, a line each. */
void cgroups_plan(const char *id, struct sbx_buf *lines);
int cgroups_make(const char *id, jv limits, uid_t root, struct cgroups *cgroups,
		 struct sbx_error *err);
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

/* rootfs.c and init.c: what becomes PID 1. */

struct sandbox {
	const char *id;
	/* Relative to state/native. */
	char *folder, *base;
	struct sbx_ids ids;
	/* The certificate of an authority for it to trust, or NULL. */
	const char *trust;
	jv limits;
	struct cgroups cgroups;
	/* Where no cgroup counts processes, the limit on them; else 0. */
	int64_t processes;
	int listen_fd;
	/* To the worker: the handshake, then the settings one way and readiness the other. */
	int channel_fd;
	/* The worker, whose network namespace it takes. */
	int worker_fd;
};

/* If fd is a folder of the host's, makes it a read-only one from which ".." leads nowhere. */
int rootfs_cut_off(int fd, struct sbx_error *err);
/* Leaves us in the new root. *sysctl_fd is a way into /proc/sys, which is otherwise read-only. */
int rootfs_enter(const struct sandbox *sandbox, int *sysctl_fd, struct sbx_error *err);
_Noreturn void init_become(const struct sandbox *sandbox);

/* skeleton.c */

/* Makes the computer's own folders and files in the current folder. */
int skeleton_make(const struct sandbox *sandbox, struct sbx_error *err);
/* Adds the variables that lead programs with a list of their own to the authorities. */
void skeleton_trust_variables(jv *env);

/* The operations, each run in a worker. */

/* Once one computer has come up, a create does not wait for sbx-devd to be loaded. */
extern bool devd_proven;

int sandbox_create(jv request, jv *result, struct sbx_error *err);
int sandbox_stop(jv request, jv *result, struct sbx_error *err);
int sandbox_remove(jv request, jv *result, struct sbx_error *err);
int sandbox_measure(jv request, jv *result, struct sbx_error *err);

/* record.c: what a computer has on the host, written down before it is made. */

#define RECORD_INIT "init "

/* Checks the id, which becomes part of paths. */
char *record_folder(const char *id, struct sbx_error *err);
int record_add(const char *folder, const char *lines, struct sbx_error *err);
