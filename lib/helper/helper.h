/*
 * The programs to which sbx-devd hands a whole tool: sbx-browser and sbx-desktop. Their standard
 * input is a socket for calls and replies, and descriptor 3 brings the socket of each stream.
 */
#pragma once

#include "lib/server.h"

#define SBX_HELPER_STREAMS_FD 3

/* Serves until sbx-devd goes. The computer's root and variables are ours before the first call. */
int sbx_helper_serve(const struct sbx_route *routes, struct sbx_error *err);
/* Answers a streaming call, and consumes the result. What the socket is given is its stdout. */
int sbx_helper_reply_stream(struct sbx_request *request, jv result);

/*
 * Runs a program of the guest bundle, with no variables, and returns only on failure. Unless the
 * root is `pristine`, it is loaded within the bundle, and must first call sbx_guest_enter().
 */
void sbx_guest_exec(int bundle_fd, bool pristine, char *const *argv);
/* Returns whether the root is pristine, or -1. */
int sbx_guest_enter(void);
