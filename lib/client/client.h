/* What the commands share: calls through sbx-route, streams, and tables. */
#pragma once

#include "lib/call.h"
#include "lib/options.h"
#include "lib/rpc.h"
#include "lib/stream.h"

/* Set before the first call. Commands that a person types may name `local`; see sbx-route(1). */
struct sbx_client_settings {
	bool refuse_local;
	const char *task;
};

extern struct sbx_client_settings sbx_client;

/* Connects, starting the services if need be. Calls do this themselves. */
int sbx_client_connect(struct sbx_error *err);
/* The same for a connection of the caller's own. */
int sbx_client_greet(struct sbx_rpc *rpc, struct sbx_error *err);
/* Consumes the call. `done` gets a reply, never an absent one, and perhaps before this returns. */
void sbx_client_send(jv call, sbx_rpc_done *done, void *data);
/* Consumes the call, and waits. *result, if asked for, is the caller's. */
int sbx_client_call(jv call, jv *result, struct sbx_error *err);
/* Gathers the member `list` of every page of an action's result. Borrows args. */
int sbx_client_list(const char *tool, jv args, const char *list, jv *rows, struct sbx_error *err);
/* The id for an id or a name. An unknown name comes back as it is, for the router to refuse. */
char *sbx_client_resolve(const char *word, struct sbx_error *err);
/* computer.create, with its warning shown. Borrows args; returns the id. `made` is optional. */
char *sbx_client_create(jv args, jv key, jv *made, struct sbx_error *err);

/* Reads the files of rules among the arguments, and the values of secrets from the environment. */
int sbx_client_egress_args(jv *args, struct sbx_error *err);
/* Turns "here" and the mounts among the arguments into real paths. */
int sbx_client_mount_args(jv *args, struct sbx_error *err);
/* If the error is about a rule from a file, adds its place. Returns -1. */
int sbx_client_place_rule(struct sbx_error *err);
/* Says on stderr which hosts a computer was refused, and what would allow them. */
void sbx_client_tell_refused(const char *computer_id);

/* A streaming call. The caller adds sources and sinks to `stream` between the two steps. */
struct sbx_client_stream {
	struct sbx_stream *stream;
	/* The first result, and then the closing reply. */
	jv result, reply;
	/* Of a call on `local`, whose outcome is ours to report, and which has its own sbx-devd. */
	jv call_id;
	struct sbx_rpc leave, device;
	/* Why one of our sinks could not be written, or 0. */
	int write_errno;
};

#define SBX_CLIENT_STREAM SBX_AUTO(sbx_client_stream_free) struct sbx_client_stream

/* Consumes the call. */
int sbx_client_stream_open(struct sbx_client_stream *stream, jv call, struct sbx_error *err);
/* Runs to the end, and leaves the closing result in stream->result. */
int sbx_client_stream_run(struct sbx_client_stream *stream, struct sbx_error *err);
/* From a callback: gives up, so that the run ends with outcome_unknown. */
void sbx_client_stream_abort(struct sbx_client_stream *stream);
void sbx_client_stream_free(struct sbx_client_stream *stream);

/* The options of sbx-run and sbx-exec that sbx_client_attach() reads. */
#define SBX_ATTACH_OPTIONS                                                                    \
	{ "tty", SBX_BOOL, "Run it on a terminal.", .option = "tty", .letter = 't' },         \
	{                                                                                     \
		"noStdin", SBX_BOOL, "Give it no input.", .option = "no-stdin", .letter = 'n' \
	}

/* Runs a command, or with none a shell, on our standard descriptors. Returns its exit status. */
int sbx_client_attach(const char *computer_id, jv args, jv options, char **command,
		      struct sbx_error *err);
/* If a signal that we passed on ended the command, dies of it too, as a shell expects. */
void sbx_client_follow_signal(int status);

/* JSON lines, or a table of the members `columns`, which end with NULL. */
void sbx_print_rows(jv rows, bool json, const char *const *columns);
/* A member as a table shows it: safe for a terminal, times as dates. Allocates. */
char *sbx_cell(const char *key, jv value);
