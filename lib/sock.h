/* Unix sockets at paths of any length, and who is at their other end. */
#pragma once

#include <sys/socket.h>

#include "lib/json.h"
#include "lib/limits.h"

/* Both give a non-blocking socket, or -1 with errno. Listening replaces what was at the path. */
int sbx_sock_listen(const char *path, mode_t mode);
int sbx_sock_connect(const char *path);
/* TCP on 127.0.0.1, at *port or with 0 at a free one, which it sets. The socket blocks. */
int sbx_sock_listen_loopback(int *port, struct sbx_error *err);
/* The listening socket that systemd passed, or -1. */
int sbx_sock_activated(void);

/* Two descriptors, with one byte. Neither call waits; what is not exactly that is refused. */
int sbx_sock_send_pair(int fd, const int pair[2]);
int sbx_sock_receive_pair(int fd, int pair[2]);

struct sbx_peer {
	pid_t pid;
	uid_t uid;
	gid_t gid;
};

/* Refuses a peer that is inside a computer. */
int sbx_peer_get(int fd, int listener_fd, struct sbx_peer *peer, struct sbx_error *err);
/* The user's name, or where it has none that can be an account's, its number. */
void sbx_peer_account(const struct sbx_peer *peer, char account[SBX_NAME_MAX + 1]);
/* {uid, gid, groups}: the rights that it has over files. */
jv sbx_peer_user(int fd, const struct sbx_peer *peer);
/* Root, or the user that we run as. */
bool sbx_peer_is_ours(const struct sbx_peer *peer);
/* The same, or a member of sbx-admin. */
bool sbx_peer_is_operator(int fd, const struct sbx_peer *peer);

/* Names a process apart from any other that had or will have its pid. NULL once it has ended. */
char *sbx_process_mark(pid_t pid);
/* A pidfd for the process of that mark, or -1. */
int sbx_process_open(const char *mark);
/* Tells systemd something, if it is listening. */
void sbx_notify(const char *state);
