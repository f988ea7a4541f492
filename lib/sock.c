/* Unix sockets and peer credentials. Trusts the kernel, and nothing that a peer says. */
#include "lib/sock.h"

#include <grp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pwd.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "lib/file.h"
#include "lib/schema.h"

#define ADMIN_GROUP "sbx-admin"

/* A path that does not fit is reached through a descriptor of its folder. */
static int address_of(const char *path, struct sockaddr_un *address, int *dir_fd)
{
	const char *name;

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlen(path) < sizeof(address->sun_path)) {
		memcpy(address->sun_path, path, strlen(path));
		return 0;
	}

	SBX_FREE char *folder = sbx_path_parent(path, &name);

	*dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	snprintf(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/%s", *dir_fd,
		 name);
	return *dir_fd < 0 ? -1 : 0;
}

int sbx_sock_listen(const char *path, mode_t mode)
{
	SBX_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	SBX_FD int dir_fd = -1;
	struct sockaddr_un address;

	if (fd < 0 || address_of(path, &address, &dir_fd) < 0 ||
	    (unlink(path) < 0 && errno != ENOENT) ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, mode) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return -1;
	return sbx_fd_take(&fd);
}

int sbx_sock_connect(const char *path)
{
	SBX_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	SBX_FD int dir_fd = -1;
	struct sockaddr_un address;

	if (fd < 0 || address_of(path, &address, &dir_fd) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return sbx_fd_take(&fd);
}

union pair_control {
	struct cmsghdr header;
	char room[CMSG_SPACE(2 * sizeof(int))];
};

#define PAIR_MESSAGE(control)                                                       \
	{                                                                           \
		.msg_iov = &(struct iovec){ (char[]){ '\n' }, 1 }, .msg_iovlen = 1, \
		.msg_control = (control), .msg_controllen = sizeof(*(control))      \
	}

int sbx_sock_send_pair(int fd, const int pair[2])
{
	union pair_control control = { { CMSG_LEN(2 * sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = PAIR_MESSAGE(&control);

	memcpy(CMSG_DATA(&control.header), pair, 2 * sizeof(int));
	return sendmsg(fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == 1 ? 0 : -1;
}

int sbx_sock_receive_pair(int fd, int pair[2])
{
	union pair_control control = { 0 };
	struct msghdr message = PAIR_MESSAGE(&control);

	if (recvmsg(fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) != 1 ||
	    !CMSG_FIRSTHDR(&message) || control.header.cmsg_type != SCM_RIGHTS)
		return -1;
	/* Even one alone has been opened here, and is the caller's to close. */
	memcpy(pair, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
	return control.header.cmsg_len == CMSG_LEN(2 * sizeof(int)) ? 0 : -1;
}

int sbx_sock_listen_loopback(int *port, struct sbx_error *err)
{
	struct sockaddr_in address = { AF_INET, htons(*port), { htonl(INADDR_LOOPBACK) } };
	SBX_FD int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }) < 0)
		return sbx_fail_errno(err, "listen on 127.0.0.1:%d", *port);
	*port = ntohs(address.sin_port);
	return sbx_fd_take(&fd);
}

int sbx_sock_activated(void)
{
	const int first = 3;

	if (strtol(getenv("LISTEN_PID") ?: "", NULL, 10) != getpid() ||
	    !sbx_equal(getenv("LISTEN_FDS"), "1"))
		return -1;
	fcntl(first, F_SETFD, FD_CLOEXEC);
	return first;
}

void sbx_notify(const char *state)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (!path || !*path || strlen(path) >= sizeof(address.sun_path))
		return;

	SBX_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	memcpy(address.sun_path, path, strlen(path));
	if (path[0] == '@')
		address.sun_path[0] = '\0';
	sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
	       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path)));
}

static char *proc_read(pid_t pid, const char *name, struct sbx_buf *content)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return sbx_file_read(AT_FDCWD, path, content, SBX_MIB(1)) < 0 ? NULL
								      : sbx_buf_text(content);
}

/* How many PID namespaces hold the process, or 0 where it cannot be seen. */
static int namespace_depth(pid_t pid)
{
	SBX_BUF status = { 0 };
	const char *line = strstr(proc_read(pid, "status", &status) ?: "", "\nNSpid:");
	int depth = 0;

	while (line && *++line && *line != '\n')
		depth += *line == '\t';
	return depth;
}

static uint64_t network_of(int fd)
{
	uint64_t cookie = 0;

	getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) });
	return cookie;
}

int sbx_peer_get(int fd, int listener_fd, struct sbx_peer *peer, struct sbx_error *err)
{
	struct ucred credentials;
	uint64_t network = network_of(fd);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials,
		       &(socklen_t){ sizeof(credentials) }) < 0)
		return sbx_fail_errno(err, "identify the peer");
	*peer = (struct sbx_peer){ credentials.pid, credentials.uid, credentials.gid };
	/*
	 * An accepted socket is born in its peer's network namespace. Every computer has its own,
	 * and its own PID namespace; a client that has only one of the two is no computer.
	 */
	if (network && network == network_of(listener_fd))
		return 0;

	int depth = namespace_depth(peer->pid);

	if (depth && depth == namespace_depth(getpid()))
		return 0;
	return sbx_fail(err, SBX_UNAUTHENTICATED,
			"calls from inside a computer or container are refused");
}

void sbx_peer_account(const struct sbx_peer *peer, char account[SBX_NAME_MAX + 1])
{
	const struct passwd *user = getpwuid(peer->uid);

	if (user && sbx_name_valid(user->pw_name))
		snprintf(account, SBX_NAME_MAX + 1, "%s", user->pw_name);
	else
		snprintf(account, SBX_NAME_MAX + 1, "%u", peer->uid);
}

bool sbx_peer_is_ours(const struct sbx_peer *peer)
{
	return peer->uid == 0 || peer->uid == geteuid();
}

/* Returns how many. A peer that has too many is taken to have none. */
static size_t groups_of(int fd, gid_t groups[SBX_GROUPS_MAX])
{
	socklen_t size = SBX_GROUPS_MAX * sizeof(*groups);

	return getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0
		       ? 0
		       : size / sizeof(*groups);
}

jv sbx_peer_user(int fd, const struct sbx_peer *peer)
{
	gid_t groups[SBX_GROUPS_MAX];
	jv list = jv_array();

	for (size_t i = 0, count = groups_of(fd, groups); i < count; i++)
		sbx_json_append(&list, jv_number(groups[i]));
	return SBX_OBJECT({ "uid", jv_number(peer->uid) }, { "gid", jv_number(peer->gid) },
			  { "groups", list });
}

bool sbx_peer_is_operator(int fd, const struct sbx_peer *peer)
{
	gid_t groups[SBX_GROUPS_MAX];
	const struct group *admins;

	if (sbx_peer_is_ours(peer))
		return true;
	admins = getgrnam(ADMIN_GROUP);
	for (size_t i = admins ? groups_of(fd, groups) : 0; i--;)
		if (groups[i] == admins->gr_gid)
			return true;
	return admins && peer->gid == admins->gr_gid;
}

char *sbx_process_mark(pid_t pid)
{
	SBX_BUF stat = { 0 };
	SBX_BUF boot = { 0 };
	/* The name, in brackets, may hold anything. The start time is the 20th field after it. */
	const char *field = strrchr(proc_read(pid, "stat", &stat) ?: "", ')');

	for (int i = 0; field && i < 20; i++)
		field = strchr(field + 1, ' ');
	if (!field || sbx_file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &boot, 64) < 0)
		return NULL;
	return sbx_format("%d:%llu:%.8s", pid, strtoull(field, NULL, 10), sbx_buf_text(&boot));
}

int sbx_process_open(const char *mark)
{
	pid_t pid = (pid_t)strtol(mark, NULL, 10);
	/* Before the comparison: the descriptor then cannot be of a later process. */
	SBX_FD int fd = (int)syscall(SYS_pidfd_open, pid, 0);
	SBX_FREE char *found = fd < 0 ? NULL : sbx_process_mark(pid);

	return sbx_equal(found, mark) ? sbx_fd_take(&fd) : -1;
}
