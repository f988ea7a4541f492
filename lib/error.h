/* Typed errors. A function returns 0 or -1 and fills its caller's error; only the top reports. */
#pragma once

#include "lib/base.h"

/* In the order of checking: where two refusals apply to a call, the earlier one is given. */
#define SBX_CODES(X)                              \
	X(INVALID_REQUEST, invalid_request)       \
	X(UNAUTHENTICATED, unauthenticated)       \
	X(TARGET_REQUIRED, target_required)       \
	X(LOCAL_DISABLED, local_disabled)         \
	X(COMPUTER_NOT_FOUND, computer_not_found) \
	X(NOT_OWNER, not_owner)                   \
	X(COMPUTER_DESTROYED, computer_destroyed) \
	X(COMPUTER_REVOKED, computer_revoked)     \
	X(COMPUTER_OFFLINE, computer_offline)     \
	X(PROVIDER_MISSING, provider_missing)     \
	X(CAPABILITY_MISSING, capability_missing) \
	X(HANDLE_INVALID, handle_invalid)         \
	X(POLICY_DENIED, policy_denied)           \
	X(AUDIT_UNAVAILABLE, audit_unavailable)   \
	X(EGRESS_UNAVAILABLE, egress_unavailable) \
	X(OUTCOME_UNKNOWN, outcome_unknown)       \
	X(NOT_FOUND, not_found)                   \
	X(PERMISSION_DENIED, permission_denied)   \
	X(CONFLICT, conflict)                     \
	X(STALE_REF, stale_ref)                   \
	X(DIALOG_OPEN, dialog_open)               \
	X(TIMEOUT, timeout)                       \
	X(LIMIT_EXCEEDED, limit_exceeded)         \
	X(UNSUPPORTED, unsupported)               \
	X(INTERNAL, internal)

enum sbx_code {
	SBX_OK,
#define X(constant, name) SBX_##constant,
	SBX_CODES(X)
#undef X
};

/* What is missing is an image, which the caller may pull. */
#define SBX_STATE_UNPULLED "unpulled"

struct sbx_error {
	enum sbx_code code;
	char message[768];
	/* With capability_missing: sets of enum sbx_capability, and whether sbx-devd said so. */
	unsigned required, available;
	bool at_device;
	/* With computer_offline; and with not_found, SBX_STATE_UNPULLED. */
	char state[16];
	/* The key of a JSON object that was at fault, to find its place in a file. */
	char key[64];
};

const char *sbx_code_name(enum sbx_code code);
/* An unknown name is SBX_INTERNAL. */
enum sbx_code sbx_code_parse(const char *name);

SBX_PRINTF(3)
void sbx_error_set(struct sbx_error *err, enum sbx_code code, const char *format, ...);
SBX_PRINTF(2) void sbx_error_set_errno(struct sbx_error *err, const char *format, ...);
SBX_PRINTF(2) void sbx_error_wrap(struct sbx_error *err, const char *format, ...);

/* Each is -1. sbx_fail_errno() takes the code from errno; sbx_wrap() puts context in front. */
#define sbx_fail(...) (sbx_error_set(__VA_ARGS__), -1)
#define sbx_fail_errno(...) (sbx_error_set_errno(__VA_ARGS__), -1)
#define sbx_wrap(...) (sbx_error_wrap(__VA_ARGS__), -1)

/* "program: message" on stderr, with control characters made harmless. */
SBX_PRINTF(1) void sbx_log(const char *format, ...);
/* "program: message (code)". Returns 1, the exit status of a failure. */
int sbx_report(const struct sbx_error *err);

/* Says that stderr is the file at path, which sbx_log_rotate() may then move to path.1. */
void sbx_log_own(const char *path);
void sbx_log_rotate(void);
