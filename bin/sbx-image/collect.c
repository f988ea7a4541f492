/*
 * Finds the layers that nothing uses, and gives them a job's temporary names, so that it deletes
 * them. The lock keeps sbx-spawn from taking up a layer meanwhile. In doubt, nothing is deleted.
 */
#include "image.h"
#include "lib/paths.h"
#include "lib/service/db.h"

#define RETRY_MS 20
#define PATIENCE_MS SBX_SECONDS(10)
#define SOON_MS SBX_SECONDS(2)

struct collection {
	struct sbx_request *request;
	struct sbx_timer retry;
	int64_t deadline_ms;
	bool strict;
};

static int add_used(struct sbx_db *db, const char *sql, jv *used, struct sbx_error *err)
{
	SBX_JSON rows = jv_invalid();

	if (!db || sbx_db_run(db, sql, SBX_NO_VALUES, &rows, err) < 0)
		return -1;
	SBX_JSON_EACH(row, rows)
		sbx_json_set(used, sbx_json_text(row.value, "layer") ?: "", jv_true());
	return 0;
}

static int find_used(jv *used, struct sbx_error *err)
{
	static struct sbx_db *spawn;
	SBX_FREE char *path = sbx_format("%s/spawn/spawn.db", sbx_paths.state);

	if (spawn || access(path, F_OK) == 0 || errno != ENOENT) {
		spawn = spawn ?: sbx_db_open("spawn", NULL, err);
		if (add_used(spawn, "SELECT layer FROM layers", used, err) < 0)
			return sbx_wrap(err, "find the layers of computers");
	}
	return add_used(store, "SELECT DISTINCT layer FROM uses", used, err);
}

/* The folder is read first: whatever is in it then was named in a database before. */
static int find_unused(jv *unused, struct sbx_error *err)
{
	SBX_AUTO(folder_close) DIR *folder = folder_open(layers_fd);
	SBX_JSON names = jv_array();
	SBX_JSON used = jv_object();

	if (!folder)
		return sbx_fail_errno(err, "list the layers");
	for (const struct dirent *entry; (entry = folder_next(folder));)
		sbx_json_append(&names, jv_string(entry->d_name));
	if (find_used(&used, err) < 0)
		return -1;
	sbx_json_replace(unused, jv_array());
	SBX_JSON_EACH(each, names) {
		const char *name = sbx_json_as_text(each.value);
		/* A provider builds NAME.new. */
		SBX_FREE char *layer = sbx_format("%.*s", (int)strcspn(name, "."), name);

		if (!sbx_json_has(used, layer) && !jobs_use(name))
			sbx_json_append(unused, jv_string(name));
	}
	return 0;
}

static int discard(const char *prefix, int *discarded, struct sbx_error *err)
{
	SBX_JSON unused = jv_invalid();
	SBX_FD int lock = -1;

	/* Mostly there is nothing to do, and nobody need wait for that. */
	if (find_unused(&unused, err) < 0)
		return -1;
	if (!sbx_json_size(unused))
		return 0;
	/* A removal must outlast a power cut before its layers go. */
	if (sbx_db_sync(store, err) < 0)
		return -1;
	lock = sbx_images_lock(true, err);
	if (lock < 0 || find_unused(&unused, err) < 0)
		return -1;
	SBX_JSON_EACH(each, unused) {
		const char *name = sbx_json_as_text(each.value);
		SBX_FREE char *trash = sbx_format("%s%d", prefix, each.position);

		if (renameat(layers_fd, name, layers_fd, trash) < 0 && errno != ENOENT)
			return sbx_fail_errno(err, "discard layer %s", name);
		*discarded += !strchr(name, '.');
	}
	sbx_fd_close(&lock);
	/* On a full disk this fails, and deleting is the cure. A row left over is harmless. */
	sbx_db_run(store, "DELETE FROM layers WHERE layer IN (SELECT value FROM json_each(?))",
		   SBX_VALUES(jv_copy(unused)), NULL, err);
	/* Half a layer must never be found under its name. */
	return fsync(layers_fd) < 0 ? sbx_fail_errno(err, "sync the layers") : 0;
}

static void attempt(void *data)
{
	static const struct job_kind deleting = { 0 };
	struct collection *collection = data;
	struct job *job = job_new(&deleting, jv_invalid(), jv_object(), jv_invalid());
	struct sbx_request *request = collection->request;
	struct sbx_error err = { 0 }, unused;
	int discarded = 0, status = discard(job_work(job)->prefix, &discarded, &err);

	sbx_json_set(&job_work(job)->args, "layers",
		     collection->strict ? jv_number(discarded) : jv_invalid());
	job_start(job, status < 0 ? NULL : request, &unused);
	if (status < 0 && err.code == SBX_CONFLICT && sbx_uptime_ms() < collection->deadline_ms) {
		sbx_timer_start(&collection->retry, RETRY_MS, attempt, collection);
		return;
	}
	if (status < 0)
		sbx_report(&err);
	if (status < 0 && collection->strict)
		sbx_refuse(request, &err);
	else if (status < 0 && request)
		sbx_reply(request, jv_object());
	sbx_timer_stop(&collection->retry);
	free(collection);
}

void collect(struct sbx_request *request, bool strict)
{
	struct collection *collection = SBX_NEW(struct collection);

	*collection = (struct collection){ request, .deadline_ms = sbx_uptime_ms() + PATIENCE_MS,
					   .strict = strict };
	attempt(collection);
}

static void collect_unasked(void *unused)
{
	(void)unused;
	collect(NULL, false);
}

void collect_soon(void)
{
	static struct sbx_timer timer;

	sbx_timer_ensure(&timer, SOON_MS, collect_unasked, NULL);
}
