/*
 * A computer's network namespace: a loopback and no other device. It is the slowest to make, so the
 * worker makes it while PID 1 builds the root. It belongs to the provider's user namespace, and
 * nothing inside can change it.
 */
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "native.h"

int network_enter(struct sbx_error *err)
{
	struct ifreq loopback = { .ifr_name = "lo",
				  .ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
	SBX_FD int fd =
		unshare(CLONE_NEWNET) < 0 ? -1 : socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || ioctl(fd, SIOCSIFFLAGS, &loopback) < 0)
		return sbx_fail_errno(err, "make a network namespace");
	return 0;
}

int network_open_low_ports(int sysctl_fd, struct sbx_error *err)
{
	if (sbx_file_write(sysctl_fd, "net/ipv4/ip_unprivileged_port_start", 0, "0") < 0)
		return sbx_fail_errno(err, "open the computer's low ports");
	return 0;
}
