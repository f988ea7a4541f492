/* Where things are: under SBX_HOME, in the system's folders, or in the user's XDG folders. */
#pragma once

#include "lib/error.h"

enum sbx_layout { SBX_LAYOUT_HOME, SBX_LAYOUT_SYSTEM, SBX_LAYOUT_USER };

struct sbx_paths {
	enum sbx_layout layout;
	/* Absolute. */
	char *etc, *state, *run, *log;
	/* What makes another of our programs find the same folders: "NAME=VALUE"s, then NULL. */
	char *environment[3];
};

/* Valid once one of the two below has succeeded. */
extern struct sbx_paths sbx_paths;

/* For a client: without SBX_HOME, the system service if this user may reach it. */
int sbx_paths_find(struct sbx_error *err);
/* For a service, which is the system's only where SBX_SYSTEM says so. */
int sbx_paths_own(struct sbx_error *err);
/* Whether starting the services is left to systemd: the system's, or a user's enabled units. */
bool sbx_paths_managed(void);

/* These allocate. */
char *sbx_socket_path(const char *service);
char *sbx_computer_socket_path(const char *computer_id);
char *sbx_pid_path(const char *service);
/* Where a client keeps files of the user's own, even if the service is the system's; or NULL. */
char *sbx_user_state_path(struct sbx_error *err);
/* One of our programs, from the installation or build that this one is part of. */
char *sbx_program_path(const char *name);

/* Makes a private folder, and refuses one that another user could have prepared. */
int sbx_dir_own(const char *path, struct sbx_error *err);
