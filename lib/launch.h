/* Reaching a service, and starting it where systemd does not. */
#pragma once

#include "lib/error.h"

/* From now on nothing is started: systemd holds the sockets. */
void sbx_launch_forbid(void);
/* A socket to "route", "authz", "audit" or "spawn". The paths must have been chosen. */
int sbx_launch_connect(const char *service, struct sbx_error *err);
/* The pid of a running service, or 0. */
pid_t sbx_service_pid(const char *service);

/* A detached service finds this variable set, and says how its start went on that descriptor. */
#define SBX_READY_VARIABLE "SBX_READY_FD"
#define SBX_READY_FD 3
