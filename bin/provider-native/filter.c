/*
 * The seccomp allowlist. What is not here fails with ENOSYS, as on an older kernel, so that
 * programs take their other ways: mounts, modules, keys, BPF, perf, io_uring, userfaultfd, and
 * 32-bit calls. It is compiled once, and each computer only loads it.
 */
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "native.h"

static const char allowed[] =
	/* Files. */
	"access chdir chmod chroot close close_range copy_file_range creat dup dup2 dup3 faccessat "
	"faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fcntl fdatasync flock fstat fstatfs "
	"fsync "
	"ftruncate futimesat getcwd getdents getdents64 ioctl link linkat lseek lstat memfd_create "
	"mkdir "
	"mkdirat mknod mknodat newfstatat open openat openat2 pipe pipe2 pread64 preadv preadv2 "
	"pwrite64 "
	"pwritev pwritev2 read readahead readlink readlinkat readv rename renameat renameat2 rmdir "
	"sendfile "
	"splice stat statfs statx symlink symlinkat sync_file_range syncfs tee truncate umask "
	"unlink "
	"unlinkat utime utimensat utimes vmsplice write writev fgetxattr flistxattr fremovexattr "
	"fsetxattr "
	"getxattr lgetxattr listxattr llistxattr lremovexattr lsetxattr removexattr setxattr "
	/* Waiting. */
	"epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
	"futex "
	"futex_waitv inotify_add_watch inotify_init inotify_init1 inotify_rm_watch io_cancel "
	"io_destroy "
	"io_getevents io_setup io_submit pause poll ppoll pselect6 select "
	/* Memory. */
	"brk get_mempolicy madvise mbind membarrier mincore mlock mlock2 mlockall mmap mprotect "
	"mremap msync "
	"munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect set_mempolicy "
	/* Processes. */
	"arch_prctl capget capset clone3 execve execveat exit exit_group fork get_robust_list "
	"getcpu getegid "
	"geteuid getgid getgroups getpgid getpgrp getpid getppid getpriority getrandom getresgid "
	"getresuid "
	"getrlimit getrusage getsid gettid getuid ioprio_get ioprio_set landlock_add_rule "
	"landlock_create_ruleset landlock_restrict_self personality pidfd_open prctl "
	"process_vm_readv "
	"process_vm_writev ptrace rseq sched_get_priority_max sched_get_priority_min "
	"sched_getaffinity "
	"sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval sched_setaffinity "
	"sched_setattr sched_setparam sched_setscheduler sched_yield seccomp set_robust_list "
	"set_tid_address setfsgid setfsuid setgid setgroups setpgid setpriority setregid setresgid "
	"setresuid "
	"setreuid setrlimit setsid setuid sysinfo times uname vfork wait4 waitid "
	/* Signals and time. */
	"alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday kill nanosleep "
	"pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask "
	"rt_sigqueueinfo "
	"rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo setitimer sigaltstack "
	"signalfd "
	"signalfd4 tgkill time timer_create timer_delete timer_getoverrun timer_gettime "
	"timer_settime "
	"timerfd_create timerfd_gettime timerfd_settime tkill "
	/* Sockets and IPC. */
	"accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
	"recvmsg "
	"sendmmsg sendmsg sendto setsockopt shutdown mq_getsetattr mq_notify mq_open "
	"mq_timedreceive "
	"mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd semctl semget semop semtimedop shmat "
	"shmctl "
	"shmdt shmget";

/* Refused as a lack of rights, which is what programs expect of them. */
static const char forbidden[] =
	"mount umount2 pivot_root setns reboot swapon swapoff init_module finit_module "
	"delete_module settimeofday clock_settime sethostname setdomainname";

static const char owning[] = "chown fchown fchownat lchown";

#define NEW_NAMESPACES \
	(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET)
#define CLONE_NEW_TIME 0x80
/* The most that a pid can have. */
#define PID_BITS 22

static struct sbx_buf program;

static int add_all(scmp_filter_ctx filter, uint32_t action, const char *names)
{
	SBX_FREE char *copy = sbx_strdup(names);
	int status = 0;

	/* One that this architecture does not have has a negative number. */
	for (char *rest = copy; rest && status == 0;) {
		int call = seccomp_syscall_resolve_name(strsep(&rest, " "));

		if (call >= 0)
			status = seccomp_rule_add(filter, action, call, 0);
	}
	return status;
}

static int allow_if(scmp_filter_ctx filter, int call, struct scmp_arg_cmp condition)
{
	return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, condition);
}

/* Above all not AF_VSOCK, which no network namespace confines. */
static int add_sockets(scmp_filter_ctx filter)
{
	return allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_UNIX)) ||
	       allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET)) ||
	       allow_if(filter, SCMP_SYS(socket), SCMP_A0(SCMP_CMP_EQ, AF_INET6)) ||
	       allow_if(filter, SCMP_SYS(socketpair), SCMP_A0(SCMP_CMP_EQ, AF_UNIX)) ||
	       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2,
				SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
				SCMP_A2(SCMP_CMP_EQ, NETLINK_ROUTE)) ||
	       seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 2,
				SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
				SCMP_A2(SCMP_CMP_EQ, NETLINK_SOCK_DIAG));
}

static int add_processes(scmp_filter_ctx filter)
{
	int status =
		allow_if(filter, SCMP_SYS(clone), SCMP_A0(SCMP_CMP_MASKED_EQ, NEW_NAMESPACES, 0)) ||
		allow_if(filter, SCMP_SYS(unshare),
			 SCMP_A0(SCMP_CMP_MASKED_EQ, NEW_NAMESPACES | CLONE_NEW_TIME, 0)) ||
		allow_if(filter, SCMP_SYS(prlimit64), SCMP_A0(SCMP_CMP_EQ, 0));

	/* Any pid but 1: the kernel would let root inside lower sbx-devd's limits. */
	for (unsigned bit = 1; bit <= PID_BITS && status == 0; bit++)
		status = allow_if(filter, SCMP_SYS(prlimit64),
				  SCMP_A0(SCMP_CMP_MASKED_EQ, 1U << bit, 1U << bit));
	return status;
}

static void filter_release(scmp_filter_ctx *filter)
{
	seccomp_release(*filter);
}

int filter_compile(struct sbx_error *err)
{
	SBX_AUTO(filter_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	SBX_FD int fd = memfd_create("filter", MFD_CLOEXEC);

	/*
	 * With one id there is nobody to give a file to, and tar would fail for trying: chown
	 * succeeds and does nothing. So does sync, which would wait for all of the host's disks.
	 */
	if (!filter || fd < 0 || seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2) ||
	    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS)) ||
	    add_all(filter, SCMP_ACT_ALLOW, allowed) ||
	    add_all(filter, SCMP_ACT_ERRNO(EPERM), forbidden) ||
	    add_all(filter, sbx_ids_single() ? SCMP_ACT_ERRNO(0) : SCMP_ACT_ALLOW, owning) ||
	    add_all(filter, SCMP_ACT_ERRNO(0), "sync") || add_sockets(filter) ||
	    add_processes(filter) || seccomp_export_bpf(filter, fd) || lseek(fd, 0, SEEK_SET) < 0 ||
	    sbx_fd_read(fd, &program, SBX_KIB(32)) < 0)
		return sbx_fail(err, SBX_INTERNAL, "cannot compile the seccomp filter");
	return 0;
}

int filter_load(struct sbx_error *err)
{
	struct sock_fprog filter = { program.size / sizeof(struct sock_filter),
				     (struct sock_filter *)program.data };

	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) < 0)
		return sbx_fail_errno(err, "load the seccomp filter");
	return 0;
}
