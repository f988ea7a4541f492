/* Turns calls into jobs. Trusts the router and sbx-spawn, and none of the callers that they name.
 */
#include "image.h"
#include "lib/service/config.h"
#include "lib/service/once.h"
#include "lib/tree/tree.h"

#define ACCOUNT_JOBS_MAX 8

static int parse_name(const char *text, struct sbx_reference *reference, struct sbx_error *err)
{
	if (sbx_reference_parse(text ?: "", reference, err) < 0)
		return -1;
	if (reference->id[0])
		return sbx_fail(err, SBX_NOT_FOUND, "%s is an id, and a name is needed here",
				reference->id);
	return 0;
}

/* A name that is being given. One with a digest says what a registry has vouched for. */
static int parse_new_name(const char *text, struct sbx_reference *reference, struct sbx_error *err)
{
	if (sbx_reference_parse(text, reference, err) < 0)
		return -1;
	if (reference->id[0] || sbx_digest_digits(reference->version))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"%s looks like an id or a digest; give NAME[:TAG]", text);
	return 0;
}

static int admit(const struct job_kind *kind, const struct sbx_request *request, jv caller,
		 struct sbx_error *err)
{
	if (kind->stream != JOB_PROGRESS && !sbx_json_flag(request->call, "stream"))
		return sbx_fail(err, SBX_UNSUPPORTED,
				"it works only as a stream, as sbx-image makes");
	if (!caller_is_operator(caller) &&
	    jobs_count(sbx_json_text(caller, "account")) >= ACCOUNT_JOBS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"an account may pull, import and export %d images at once",
				ACCOUNT_JOBS_MAX);
	return 0;
}

/*
 * Borrows args. A layer is taken from the store only if the caller has it already: anyone else
 * must show its bytes, since a digest is no secret.
 */
static int start_adding(const struct job_kind *kind, struct sbx_request *request, jv caller,
			jv args, struct sbx_error *err)
{
	SBX_JSON layers = jv_object();
	struct job *job;
	int64_t room;

	if (admit(kind, request, caller, err) < 0 || store_room(caller, &room, err) < 0 ||
	    store_layers_of(caller, &layers, err) < 0)
		return -1;
	job = job_new(kind, caller, jv_copy(args), sbx_json_take(&layers));
	job_work(job)->room = room;
	return job_start(job, request, err);
}

static int start_pull(struct sbx_request *request, jv caller, jv given, struct sbx_error *err)
{
	static const struct job_kind pulling = { pull_run, store_add, JOB_PROGRESS };
	struct sbx_reference reference;

	if (parse_name(sbx_json_text(given, "reference"), &reference, err) < 0)
		return -1;

	SBX_JSON args = SBX_OBJECT({ "name", jv_string(reference.name) },
				   { "credentials", sbx_json_copy(given, "credentials") },
				   { "egress", jv_copy(sbx_settings("egress")) },
				   { "private", jv_bool(caller_is_operator(caller)) });

	if (job_join(&pulling, caller, args, request))
		return 0;
	return start_adding(&pulling, request, caller, args, err);
}

static int image_pull(struct sbx_request *request, struct sbx_error *err)
{
	return start_pull(request, request->caller, request->args, err);
}

static int op_pull(struct sbx_request *request, struct sbx_error *err)
{
	jv caller = sbx_json_get(request->call, "caller");
	SBX_JSON credentials = jv_invalid();
	SBX_JSON given = SBX_OBJECT({ "reference", sbx_json_copy(request->call, "reference") });
	struct sbx_reference reference;

	if (parse_name(sbx_json_text(given, "reference"), &reference, err) < 0 ||
	    (!jv_is_valid(caller) && credentials_find(reference.registry, &credentials, err) < 0))
		return -1;
	sbx_json_set(&given, "credentials", sbx_json_take(&credentials));
	return start_pull(request, caller, given, err);
}

static int image_import(struct sbx_request *request, struct sbx_error *err)
{
	static const struct job_kind importing = { import_run, store_add, JOB_INPUT };
	struct sbx_reference reference;

	if (parse_new_name(sbx_json_text(request->args, "name"), &reference, err) < 0)
		return -1;

	SBX_JSON args = SBX_OBJECT({ "name", jv_string(reference.name) });

	return start_adding(&importing, request, request->caller, args, err);
}

/* For struct work: with the bytes of each, or -1 where it has never been measured. */
static int look_up_layers(jv names, jv *layers, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (sbx_db_run(store,
		       "SELECT value, coalesce(bytes, -1) AS bytes"
		       " FROM json_each(?) LEFT JOIN layers ON layer = value",
		       SBX_VALUES(jv_copy(names)), &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows)
		sbx_json_set(layers, sbx_json_text(row.value, "value") ?: "",
			     sbx_json_copy(row.value, "bytes"));
	return 0;
}

/* Borrows the image, which becomes the job's args. */
static int start_on_image(const struct job_kind *kind, struct sbx_request *request, jv caller,
			  jv image, struct sbx_error *err)
{
	SBX_JSON layers = jv_object();

	if (look_up_layers(sbx_json_get(image, "layers"), &layers, err) < 0)
		return -1;
	return job_start(job_new(kind, caller, jv_copy(image), sbx_json_take(&layers)), request,
			 err);
}

static int image_export(struct sbx_request *request, struct sbx_error *err)
{
	static const struct job_kind exporting = { export_run, NULL, JOB_OUTPUT };
	SBX_JSON image = jv_invalid();

	if (admit(&exporting, request, request->caller, err) < 0 ||
	    sbx_image_find(request->caller, sbx_json_text(request->args, "name"), &image, err) < 0)
		return -1;
	return start_on_image(&exporting, request, request->caller, image, err);
}

static int measure_snapshot(struct work *work, jv *result, struct sbx_error *err)
{
	SBX_JSON layers = jv_array();

	SBX_JSON_EACH(layer, sbx_json_get(work->args, "layers")) {
		const char *name = sbx_json_as_text(layer.value) ?: "";
		int64_t bytes = sbx_json_integer(work->layers, name, -1);

		if (faccessat(layers_fd, name, F_OK, AT_EACCESS) < 0)
			return sbx_fail_errno(err, "layer %s", name);
		if (bytes < 0)
			bytes = sbx_tree_bytes(layers_fd, name);
		sbx_json_append(&layers, SBX_OBJECT({ "name", jv_string(name) },
						    { "bytes", sbx_json_of_integer(bytes) }));
	}
	sbx_json_merge(result, work->args);
	sbx_json_set(result, "layers", sbx_json_take(&layers));
	return 0;
}

static int op_commit(struct sbx_request *request, struct sbx_error *err)
{
	static const struct job_kind committing = { measure_snapshot, store_add };
	jv call = request->call;
	const char *id = sbx_json_text(call, "snapshotId"), *name = sbx_json_text(call, "name");
	size_t count = sbx_json_size(sbx_json_get(call, "layers"));
	struct sbx_reference reference;

	if (!id || !sbx_uuid_valid(id) || !count)
		return sbx_fail(err, SBX_INVALID_REQUEST, "a snapshot needs an id and layers");
	if (count > SBX_LAYERS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "a snapshot may have %d layers",
				SBX_LAYERS_MAX);
	if (name && parse_new_name(name, &reference, err) < 0)
		return -1;

	SBX_JSON image = SBX_OBJECT({ "name", jv_string(name ? reference.name : id) },
				    { "imageId", jv_string(id) }, { "snapshot", jv_true() },
				    { "host", sbx_json_copy(call, "host") },
				    { "config", sbx_json_copy(call, "config") },
				    { "layers", sbx_json_copy(call, "layers") });

	return start_on_image(&committing, request, sbx_json_get(call, "caller"), image, err);
}

static int remove_now(struct sbx_request *request, struct sbx_error *err)
{
	if (store_remove(request->caller, request->args, err) < 0)
		return -1;
	collect(request, false);
	return 0;
}

static int image_remove(struct sbx_request *request, struct sbx_error *err)
{
	return sbx_once(store, remove_now, request, err);
}

static int image_gc(struct sbx_request *request, struct sbx_error *err)
{
	(void)err;
	collect(request, true);
	return 0;
}

static int start(struct sbx_error *err)
{
	if (sbx_settings_check(err) < 0 || store_open(err) < 0)
		return -1;
	/* What a service that was killed has left. */
	collect_soon();
	return 0;
}

int serve(const struct sbx_invocation *invocation, struct sbx_error *err)
{
	static const struct sbx_route routes[] = {
		{ "image.pull", image_pull },
		{ "image.import", image_import },
		{ "image.export", image_export },
		{ "image.list", store_list },
		{ "image.remove", image_remove },
		{ "image.gc", image_gc },
		{ "pull", op_pull },
		{ "commit", op_commit },
		{ "collect", image_gc },
		{ 0 },
	};
	static const struct sbx_service service = { "image", routes, .start = start,
						    .check = sbx_settings_check };

	return sbx_service_run(&service, invocation, err);
}
