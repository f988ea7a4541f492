/* What the parts of sbx-devd share. */
#pragma once

#include <sys/resource.h>

#include "lib/child.h"
#include "lib/rpc.h"
#include "lib/server.h"

/* confine.c: the limits that a provider has prepared for commands. sbx-devd stays outside them. */

struct strain {
	int64_t oom_kills, forks_refused;
};

/* Takes the "confine" object of the provider's settings. */
int confine_init(jv settings, struct sbx_error *err);
/* fork(), with the child inside the limits. */
pid_t confine_fork(void);
struct strain confine_strain(void);

/* family.c: a command and all that it started, wherever they have moved. */

int family_new(rlim_t *family, struct sbx_error *err);
/* In the child, before it runs the command. */
int family_join(rlim_t family);
/* Signals all but `spared`, and returns 0 only if none was alive. */
int family_signal(rlim_t family, int number, pid_t spared);

/* job.c: one command. */

enum job_io { JOB_PIPES, JOB_WIDE_PIPES, JOB_TERMINAL };

struct job {
	pid_t pid;
	/* The command has exited, and if it was killed, so has its family. */
	bool over;
	/* Set by the owner. */
	sbx_callback *ended;
	void *data;

	struct sbx_child child;
	struct sbx_timer deadline, sweep;
	rlim_t family;
	struct strain strain;
	int status, sweeps;
	bool killing, timed_out, released;
	jv ending;
};

/* Gives our ends in fds[SBX_STDIN] and on. A terminal has no stderr: that is -1. */
struct job *job_start(jv args, enum job_io io, int64_t usual_timeout_ms, int fds[3],
		      struct sbx_error *err);
void job_signal(struct job *job, int number);
void job_kill(struct job *job);
/* The owner lets go. A job that is not over is killed. */
void job_release(struct job *job);
/* Whether any job's family is still being killed. */
bool jobs_dying(void);
int terminal_resize(int fd, jv args);

/* pipes.c: a job's input and output, where no stream carries them. */

struct pipes {
	struct sbx_watch input, outputs[2];
	struct sbx_buf unwritten;
	bool closing;
	/* `which` is 0 for stdout and 1 for stderr. Size 0 is the end. */
	void (*output)(void *data, int which, const char *bytes, size_t size);
	void *data;
};

void pipes_open(struct pipes *pipes, const int fds[3],
		void (*output)(void *data, int which, const char *bytes, size_t size), void *data);
int pipes_write(struct pipes *pipes, const struct sbx_buf *bytes, bool close,
		struct sbx_error *err);
/* Delivers what the command has written so far. */
void pipes_drain(struct pipes *pipes);
/* Whoever still writes is read, and not heard. */
void pipes_close(struct pipes *pipes);

/* backlog.c: the latest output of a background command, read by cursor. */

struct backlog {
	STAILQ_HEAD(, chunk) chunks;
	struct chunk *newest;
	/* Offsets in all that was ever added. */
	int64_t start, end;
	size_t cost;
	/* A character of each output whose last bytes have not come yet. */
	struct sbx_buf partial[2];
};

void backlog_init(struct backlog *log);
void backlog_add(struct backlog *log, int which, const char *bytes, size_t size);
/* Returns the next cursor. */
int64_t backlog_read(const struct backlog *log, int64_t cursor, size_t limit,
		     struct sbx_buf out[2]);
void backlog_free(struct backlog *log);

/* process.c: commands that have a handle. */

/* Closes every stream, and so kills its command. */
void processes_hang_up(void);

/* keys.c: calls that must not run twice. */

/* Also keeps them in files, for a sbx-devd that ends before the hour does. */
void keys_journal(const char *folder);
/* Returns 1 if the request has been taken care of, and 0 if it is to run. */
int keys_admit(struct sbx_request *request, struct sbx_error *err);

/* activity.c: whether calls are running. */

/* For each call of a caller's. It takes the session's data. */
void activity_note(struct sbx_session *session);
void activity_session_ended(struct sbx_session *session);
/* Each answers when there has been none for "ms"; or when all have ended, or after "ms". */
sbx_handler activity_idle, activity_drain, activity_hurry;

/* egress.c: the sockets through which all traffic leaves. */

int egress_open(struct sbx_error *err);
sbx_handler egress_await, egress_hand_over;

/* helpers.c: sbx-browser and sbx-desktop. */

extern unsigned devd_capabilities;

/* Without a bundle, they are beside us. */
void helpers_use_bundle(int fd, bool root_is_pristine);
/* Returns whether the call is one of theirs, and so is seen to. */
bool helpers_take(struct sbx_request *request);
/* Asks where the browser's WebSocket is. */
int helpers_endpoint(sbx_rpc_done *done, void *data, struct sbx_error *err);
/* Whether the browser has, or may have, its debugging port open. */
bool helpers_debugging(void);
/* The computer's capabilities and variables have changed. */
void helpers_follow_claim(void);
sbx_handler helpers_warm;

/* The tools. */

sbx_handler shell_exec, shell_attach, shell_start, shell_write, shell_signal, shell_wait,
	shell_list, process_read, terminal_open, terminal_resize_call, terminal_close;
sbx_handler file_read, file_write, file_edit, file_list, file_stat, file_mkdir, file_move,
	file_delete, file_download, file_upload;
sbx_handler port_connect, cdp_connect;

/* file.delete of a folder with its content, which takes a worker. */
sbx_handler tree_delete;
