/*
 * sbx-image's service. It alone writes the database and gives layers their names. All that takes
 * time is a job, whose worker builds layers under temporary names; see work.h.
 */
#pragma once

#include "lib/service/service.h"
#include "lib/stream.h"
#include "work.h"

/* job.c */

struct job_kind {
	/* Runs in the worker. Without it, a job deletes its temporary folders and gives its args.
	 */
	int (*run)(struct work *work, jv *result, struct sbx_error *err);
	/* Runs in the service, if that succeeded, and turns its result into the callers'. */
	int (*finish)(const struct work *work, jv *result, struct sbx_error *err);
	/* What a caller's stream carries. */
	enum { JOB_NO_STREAM, JOB_PROGRESS, JOB_INPUT, JOB_OUTPUT } stream;
};

struct job;

/* `caller` is absent for the operator's templates. Consumes args and layers; see struct work. */
struct job *job_new(const struct job_kind *kind, jv caller, jv args, jv layers);
/* Takes the job, even if it fails. The request, if there is one, is answered when it ends. */
int job_start(struct job *job, struct sbx_request *request, struct sbx_error *err);
/* Has the request share a running job of the same kind, owner and arguments, if there is one. */
bool job_join(const struct job_kind *kind, jv caller, jv args, struct sbx_request *request);
struct work *job_work(struct job *job);
/* How many jobs run for an account. */
int jobs_count(const char *account);
/* Whether a running job is building, deleting or counting on this entry of the layers' folder. */
bool jobs_use(const char *name);

/* store.c */

extern struct sbx_db *store;

int store_open(struct sbx_error *err);
bool caller_is_operator(jv caller);
/* The layers of the images that a caller may use, each with its bytes. */
int store_layers_of(jv caller, jv *layers, struct sbx_error *err);
/* How many more bytes of layers a caller may add. */
int store_room(jv caller, int64_t *room, struct sbx_error *err);
/* A job_kind.finish: names the layers that were built, and then the image. */
int store_add(const struct work *work, jv *result, struct sbx_error *err);
sbx_handler store_list;
int store_remove(jv caller, jv args, struct sbx_error *err);

/* collect.c */

/* Answers the request once what nothing uses is gone. `strict`: with an error if it could not. */
void collect(struct sbx_request *request, bool strict);
void collect_soon(void);

/* serve.c */

int serve(const struct sbx_invocation *invocation, struct sbx_error *err);
