/*
 * Chooses the host's ids for computers. Root gives each a range of its own. An ordinary user enters
 * one outer user namespace first, with its subordinate ids if it has any, and all its computers
 * share those; from there on the code for the two is the same.
 */
#include "lib/ids/ids.h"

#include <linux/capability.h>
#include <pwd.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/child.h"
#include "lib/file.h"
#include "lib/id.h"
#include "lib/paths.h"

#define RANGE_SIZE 65536
/* Above what useradd hands out, and below the ids that some programs take for negative. */
#define ROOT_POOL_FIRST 0x40000000U
#define ROOT_POOL_RANGES 16382U
/* The range after those, which systemd too keeps for the files of images. */
#define ROOT_STORED_FIRST (ROOT_POOL_FIRST + ROOT_POOL_RANGES * RANGE_SIZE)

/* How many ids computers share, from 1 on; 0 is the user's one id. -1: each has its own range. */
static long shared_count = -1;

bool sbx_ids_apart(void)
{
	return shared_count < 0;
}

bool sbx_ids_single(void)
{
	return shared_count == 0;
}

int sbx_ids_explain(struct sbx_error *err)
{
	SBX_BUF restricted = { 0 };

	if (sbx_file_read(AT_FDCWD, "/proc/sys/kernel/apparmor_restrict_unprivileged_userns",
			  &restricted, 16) == 0 &&
	    sbx_buf_text(&restricted)[0] == '1')
		return sbx_fail(err, SBX_UNSUPPORTED,
				"%s; AppArmor forbids user namespaces here: use the system "
				"service, or give provider-native a "
				"profile with \"userns,\" as sbx-security(7) shows",
				err->message);
	return sbx_fail(err, SBX_UNSUPPORTED,
			"%s; this host must allow user namespaces: see the sysctls "
			"user.max_user_namespaces and "
			"kernel.unprivileged_userns_clone, and in a container its seccomp profile",
			err->message);
}

/* Whether our namespace has all the ids of root's pool, which a container's may not. */
static bool pool_is_mapped(void)
{
	SBX_BUF map = { 0 };

	if (sbx_file_read(AT_FDCWD, "/proc/self/uid_map", &map, SBX_KIB(64)) < 0)
		return false;
	for (char *line = sbx_buf_text(&map); *line && line[1];) {
		unsigned long first = strtoul(line, &line, 10), outside = strtoul(line, &line, 10);
		unsigned long count = strtoul(line, &line, 10);

		(void)outside;
		if (first <= ROOT_POOL_FIRST && first + count >= ROOT_STORED_FIRST + RANGE_SIZE)
			return true;
	}
	return false;
}

/* The user's first range in /etc/subuid or /etc/subgid. Returns its size. */
static unsigned long subordinate_range(const char *path, unsigned long *first)
{
	const struct passwd *user = getpwuid(geteuid());
	SBX_FREE char *number = sbx_format("%u", geteuid());
	SBX_BUF table = { 0 };

	if (sbx_file_read(AT_FDCWD, path, &table, SBX_MIB(64)) < 0)
		return 0;
	for (char *rest = sbx_buf_text(&table), *line; (line = strsep(&rest, "\n"));) {
		const char *owner = strsep(&line, ":");

		if (!line ||
		    !(sbx_equal(owner, number) || (user && sbx_equal(owner, user->pw_name))))
			continue;
		*first = strtoul(line, &line, 10);
		return *line == ':' ? strtoul(line + 1, NULL, 10) : 0;
	}
	return 0;
}

static bool run_mapper(const char *program, pid_t pid, unsigned own, unsigned long first,
		       unsigned long count)
{
	SBX_FREE char *line = sbx_format("%d 0 %u 1 1 %lu %lu", pid, own, first, count);
	const char *argv[9] = { program };
	struct sbx_error err;
	int status = -1;

	for (char *rest = line, **word = (char **)argv + 1; rest;)
		*word++ = strsep(&rest, " ");
	pid = sbx_child_start(argv, (int[]){ -1, -1, STDERR_FILENO }, 3, &err);
	return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

/* Stays outside, where the setuid mappers work, and maps us once we have gone in. */
static pid_t start_mapper(int go[2], unsigned long uid, unsigned long gid, unsigned long count)
{
	pid_t provider = getpid(), pid = fork();
	char byte;

	if (pid != 0)
		return pid;
	close(go[1]);
	_exit(read(go[0], &byte, 1) != 1 ||
	      !run_mapper("newuidmap", provider, geteuid(), uid, count) ||
	      !run_mapper("newgidmap", provider, getegid(), gid, count));
}

static int map_own_id(uid_t uid, gid_t gid)
{
	SBX_FREE char *uid_map = sbx_format("0 %u 1", uid);
	SBX_FREE char *gid_map = sbx_format("0 %u 1", gid);

	/* The first mapper may have done its half. */
	if (geteuid() != 0 && sbx_file_write(AT_FDCWD, "/proc/self/uid_map", 0, uid_map) < 0)
		return -1;
	if (sbx_file_write(AT_FDCWD, "/proc/self/setgroups", 0, "deny") < 0)
		return -1;
	return sbx_file_write(AT_FDCWD, "/proc/self/gid_map", 0, gid_map);
}

static int enter_outer_namespace(struct sbx_error *err)
{
	unsigned long first_uid = 0, first_gid = 0;
	unsigned long uids = subordinate_range("/etc/subuid", &first_uid),
		      gids = subordinate_range("/etc/subgid", &first_gid);
	unsigned long count = SBX_MIN(SBX_MIN(uids, gids), RANGE_SIZE);
	uid_t uid = geteuid();
	gid_t gid = getegid();
	int entered, status = -1;
	pid_t mapper = -1;
	SBX_PAIR(go);

	if (count < 2 && uid == 0)
		return sbx_fail(err, SBX_UNSUPPORTED,
				"root has too few ids here to give computers their own; add a "
				"range for root to "
				"/etc/subuid and /etc/subgid, or run as an ordinary user");
	if (count > 1 && pipe2(go, O_CLOEXEC) == 0)
		mapper = start_mapper(go, first_uid, first_gid, count);
	entered = unshare(CLONE_NEWUSER) < 0 ? sbx_fail_errno(err, "make a user namespace") : 0;
	if (mapper > 0 && entered == 0)
		sbx_fd_write(go[1], "", 1);
	sbx_pair_close(&go);
	if (mapper > 0)
		waitpid(mapper, &status, 0);
	if (entered < 0)
		return sbx_ids_explain(err);
	shared_count = status == 0 ? (long)count : 0;
	if (status != 0 && mapper > 0)
		sbx_log("subordinate ids need newuidmap and newgidmap (package uidmap); using one "
			"id");
	if (status != 0 && (uid == 0 || map_own_id(uid, gid) < 0)) {
		sbx_error_set(err, SBX_UNSUPPORTED, "cannot map ids in a new user namespace");
		return sbx_ids_explain(err);
	}
	return 0;
}

/* Root, or a service that systemd has given this much of root. */
static bool may_give_files_away(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2];

	return syscall(SYS_capget, &header, sets) == 0 && sets[0].effective & 1U << CAP_CHOWN;
}

int sbx_ids_prepare(struct sbx_error *err)
{
	static struct sbx_error half_way;

	/* There is no way back out of a namespace that could not be mapped. */
	if (half_way.code) {
		*err = half_way;
		return -1;
	}
	if ((may_give_files_away() && pool_is_mapped()) || enter_outer_namespace(err) == 0)
		return 0;
	if (shared_count >= 0)
		half_way = *err;
	return -1;
}

struct sbx_ids sbx_ids_stored(void)
{
	if (sbx_ids_apart())
		return (struct sbx_ids){ ROOT_STORED_FIRST, RANGE_SIZE };
	return (struct sbx_ids){ 0, (uid_t)shared_count + 1 };
}

int sbx_ids_for_slot(int slot, bool shares, struct sbx_ids *ids, struct sbx_error *err)
{
	/* Two of root's installations on one host start far apart. */
	uint64_t offset = sbx_hash(0, sbx_paths.state, strlen(sbx_paths.state)) % ROOT_POOL_RANGES;
	uid_t first = ROOT_POOL_FIRST +
		      (uid_t)((offset + (unsigned)slot) % ROOT_POOL_RANGES) * RANGE_SIZE;

	if (slot < 0 || (unsigned)slot >= ROOT_POOL_RANGES)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "there can be at most %u computers",
				ROOT_POOL_RANGES);
	if (shared_count < 0)
		*ids = (struct sbx_ids){ first, RANGE_SIZE, first };
	else if (shared_count == 0)
		*ids = (struct sbx_ids){ 0, 1, 0 };
	else
		*ids = (struct sbx_ids){ !shares, (uid_t)shared_count + shares,
					 (uid_t)(shared_count - slot % shared_count) };
	return 0;
}

int sbx_ids_map(pid_t pid, const struct sbx_ids *ids, struct sbx_error *err)
{
	/* A line cannot span the user's own id and its subordinate ones. */
	SBX_FREE char *map = ids->first || ids->count == 1
				     ? sbx_format("0 %u %u", ids->first, ids->count)
				     : sbx_format("0 0 1\n1 1 %u", ids->count - 1);
	SBX_FREE char *uid_path = sbx_format("/proc/%d/uid_map", pid);
	SBX_FREE char *gid_path = sbx_format("/proc/%d/gid_map", pid);

	if (sbx_file_write(AT_FDCWD, uid_path, 0, map) < 0 ||
	    sbx_file_write(AT_FDCWD, gid_path, 0, map) < 0)
		return sbx_fail_errno(err, "map the computer's ids");
	return 0;
}
