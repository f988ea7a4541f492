/*
 * Turns a fresh process into a computer's PID 1, giving up privilege in stages:
 *
 *	born with new mount and PID namespaces, and the provider's rights: builds the root;
 *	takes the worker's network namespace, enters its own user namespace, and waits for its ids;
 *	drops capabilities, loads the seccomp filter, and becomes sbx-devd.
 *
 * Whatever fails is written to the worker as a reply. If the worker dies first, so do we.
 */
#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "lib/call.h"
#include "lib/child.h"
#include "lib/helper/helper.h"
#include "native.h"

#define BIT(capability) ((uint64_t)1 << (capability))
#define COMMAND_CAPABILITIES                                                          \
	(BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_FSETID) | \
	 BIT(CAP_KILL) | BIT(CAP_SETGID) | BIT(CAP_SETUID) | BIT(CAP_SETPCAP) |       \
	 BIT(CAP_NET_BIND_SERVICE) | BIT(CAP_SYS_CHROOT) | BIT(CAP_AUDIT_WRITE) |     \
	 BIT(CAP_SETFCAP))
/* To see every process, to read its limits, and to give commands their cgroup namespace. */
#define DEVD_CAPABILITIES (BIT(CAP_SYS_PTRACE) | BIT(CAP_SYS_RESOURCE) | BIT(CAP_SYS_ADMIN))

#define FILES_MAX 65536
/* What sbx-devd may still start when commands have reached a limit that no cgroup keeps. */
#define SPARE_PROCESSES 256

static int lower_limit(int resource, rlim_t most)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		return -1;
	limit.rlim_cur = limit.rlim_max = SBX_MIN(limit.rlim_max, most);
	return setrlimit(resource, &limit);
}

/*
 * RLIMIT_NPROC counts one user's processes, and root inside can become any user. But the kernel
 * also counts all that one maker's namespaces hold against the limit that they were made under.
 * With a single id there is no other user to become, and that count would include the neighbours.
 */
static int enter_user_namespace(const struct sandbox *sandbox, struct sbx_error *err)
{
	uid_t maker = sandbox->ids.maker;

	if (!sbx_ids_single() &&
	    (setgroups(0, NULL) < 0 || setresgid(maker, maker, maker) < 0 ||
	     setresuid(maker, maker, maker) < 0 ||
	     (sandbox->processes &&
	      lower_limit(RLIMIT_NPROC, (rlim_t)sandbox->processes + SPARE_PROCESSES) < 0)))
		return sbx_fail_errno(err, "leave the provider's ids");
	/* The worker writes our maps through /proc. No code of the computer's runs yet. */
	prctl(PR_SET_DUMPABLE, 1);
	if (unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWIPC | CLONE_NEWUTS) < 0) {
		sbx_error_set_errno(err, "make a user namespace");
		return sbx_ids_explain(err);
	}
	return 0;
}

/* At exec, root gets the bounding set and the inheritable set. sbx-devd then clears the latter. */
static int drop_capabilities(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct sets[2];

	if (syscall(SYS_capget, &header, sets) < 0)
		return -1;
	sets[0].inheritable = DEVD_CAPABILITIES;
	if (syscall(SYS_capset, &header, sets) < 0)
		return -1;
	/* The kernel says EINVAL past the last that it knows. */
	for (int capability = 0; capability < 64; capability++)
		if (!(COMMAND_CAPABILITIES & BIT(capability)) &&
		    prctl(PR_CAPBSET_DROP, capability) < 0)
			return errno == EINVAL ? 0 : -1;
	return 0;
}

/* Each is one byte from the worker, who may have given up. */
static void await_worker(const struct sandbox *sandbox)
{
	char byte;

	if (read(sandbox->channel_fd, &byte, 1) != 1)
		_exit(1);
}

static int join_network(const struct sandbox *sandbox, int sysctl_fd, struct sbx_error *err)
{
	await_worker(sandbox);
	if (setns(sandbox->worker_fd, CLONE_NEWNET) < 0)
		return sbx_fail_errno(err, "enter the network namespace");
	return network_open_low_ports(sysctl_fd, err);
}

static int settle_in(const struct sandbox *sandbox, int sysctl_fd, struct sbx_error *err)
{
	int64_t disk = sbx_json_integer(sandbox->limits, "disk", 0);

	sbx_fd_write(sandbox->channel_fd, "\n", 1);
	/* While the worker maps our ids. */
	if (drop_capabilities() < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return sbx_fail_errno(err, "drop privileges");
	await_worker(sandbox);
	if (setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0 || sethostname(sandbox->id, 8) < 0 ||
	    setdomainname("", 0) < 0)
		return sbx_fail_errno(err, "become the computer's root");
	/* The filter cannot see into clone3(), so this is what refuses a nested user namespace. */
	if (sbx_file_write(sysctl_fd, "user/max_user_namespaces", 0, "0") < 0)
		return sbx_fail_errno(err, "forbid nested user namespaces");
	/* Where the disk is only measured, no one file can run far past it between two looks. */
	if (lower_limit(RLIMIT_NOFILE, FILES_MAX) < 0 || lower_limit(RLIMIT_CORE, 0) < 0 ||
	    (disk && !sbx_ids_apart() && lower_limit(RLIMIT_FSIZE, (rlim_t)disk) < 0))
		return sbx_fail_errno(err, "set limits");
	return filter_load(err);
}

static int become(const struct sandbox *sandbox, int *channel_fd, struct sbx_error *err)
{
	const struct cgroups *cgroups = &sandbox->cgroups;
	int fds[DEVD_FIRST_FD + SBX_COUNT(cgroups->devd_fds)] = {
		*channel_fd, *channel_fd, *channel_fd, sandbox->listen_fd, WORKER_GUEST_FD,
	};
	int sysctl_fd = -1;

	for (size_t i = 0; i < cgroups->move_count; i++)
		if (sbx_fd_write(cgroups->move_fds[i], "0", 1) < 0)
			return sbx_fail_errno(err, "join the computers' cgroup");
	/* Changing ids is to cost no capability until we are in the new user namespace. */
	if (setsid() < 0 || prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0)
		return sbx_fail_errno(err, "keep capabilities");
	for (size_t i = 0; i < cgroups->devd_count; i++)
		if (rootfs_cut_off(cgroups->devd_fds[i], err) < 0)
			return -1;
	if (rootfs_enter(sandbox, &sysctl_fd, err) < 0 ||
	    join_network(sandbox, sysctl_fd, err) < 0 || enter_user_namespace(sandbox, err) < 0 ||
	    settle_in(sandbox, sysctl_fd, err) < 0)
		return -1;
	memcpy(fds + DEVD_FIRST_FD, cgroups->devd_fds, sizeof(cgroups->devd_fds));
	if (sbx_fd_arrange(fds, DEVD_FIRST_FD + (int)cgroups->devd_count) < 0)
		return sbx_fail_errno(err, "pass descriptors");
	*channel_fd = STDOUT_FILENO;
	sbx_fd_write(STDOUT_FILENO, "\n", 1);
	sbx_guest_exec(DEVD_GUEST_FD, sandbox->fresh && !plan_shares(sandbox->plan),
		       (char *[]){ "sbx-devd", "serve", NULL });
	return sbx_fail_errno(err, "run sbx-devd");
}

void init_become(const struct sandbox *sandbox)
{
	int channel_fd = sandbox->channel_fd;
	struct sbx_buf line = { 0 };
	struct sbx_error err;

	become(sandbox, &channel_fd, &err);
	sbx_json_print(&line, sbx_reply_error(&err));
	sbx_fd_write(channel_fd, line.data, line.size);
	_exit(1);
}
