/* Copies what a computer has written, as of one instant: into a layer of the store, or for a fork.
 */
#include "lib/id.h"
#include "lib/paths.h"
#include "lib/tree/tree.h"
#include "native.h"

struct original {
	struct record record;
	struct sbx_ids ids;
	char *files;
	/* By us, and not by a pause. */
	bool frozen;
};

#define ORIGINAL(name) \
	SBX_AUTO(original_release) struct original name = { .record = { .init_fd = -1 } }

static void original_thaw(struct original *original)
{
	if (original->frozen)
		freezer_open(&original->record);
	original->frozen = false;
}

static void original_release(struct original *original)
{
	original_thaw(original);
	record_free(&original->record);
	free(original->files);
}

static int original_hold(jv plan, struct original *original, struct sbx_error *err)
{
	if (record_read(plan, &original->record, err) < 0 ||
	    plan_ids(plan, &original->ids, err) < 0 ||
	    !(original->files = files_enter(original->record.folder, err)))
		return -1;
	original->frozen = !sbx_json_flag(plan, "paused");
	return original->frozen ? freezer_close(&original->record, err) : 0;
}

int layers_open(const char *name, struct sbx_error *err)
{
	SBX_FD int state_fd = open("..", O_PATH | O_DIRECTORY | O_CLOEXEC);
	SBX_FREE char *path = sbx_format("image/layers/%s", name ?: "");
	int fd;

	if (name && !sbx_name_valid(name))
		return sbx_fail(err, SBX_INVALID_REQUEST, "that is no name of a layer");
	/* The store's owner may have fewer rights than we do. */
	fd = sbx_path_open_plain(state_fd, path, O_RDONLY | O_DIRECTORY);
	return fd < 0 ? sbx_fail_errno(err, "open %s/%s", sbx_paths.state, path) : fd;
}

int sandbox_snapshot(jv request, jv *result, struct sbx_error *err)
{
	const char *layer = sbx_json_text(request, "layer") ?: "";
	const struct sbx_ids stored = sbx_ids_stored();
	ORIGINAL(original);

	(void)result;
	if (!sbx_uuid_valid(layer))
		return sbx_fail(err, SBX_INVALID_REQUEST, "layer must be a UUID");

	SBX_FD int layers_fd = layers_open(NULL, err);

	if (layers_fd < 0 || original_hold(request, &original, err) < 0)
		return -1;

	SBX_FREE char *upper = sbx_format("%s/upper", original.files);
	SBX_FREE char *draft = sbx_format("%s.new", layer);
	int status = copy_tree(upper, &original.ids, layers_fd, draft, &stored, err);

	original_thaw(&original);
	if (status == 0 &&
	    (syncfs(layers_fd) < 0 || renameat(layers_fd, draft, layers_fd, layer) < 0 ||
	     fsync(layers_fd) < 0))
		status = sbx_fail_errno(err, "save the snapshot");
	if (status < 0)
		sbx_tree_remove(layers_fd, draft);
	return status;
}

static int copy_part(const struct original *original, const char *from_folder,
		     const struct sandbox *sandbox, const char *to_folder, const char *part,
		     struct sbx_error *err)
{
	SBX_FREE char *from = sbx_format("%s/%s", from_folder, part);
	SBX_FREE char *to = sbx_format("%s/%s", to_folder, part);
	SBX_FREE char *parent = sbx_path_parent(to, NULL);

	if (access(from, F_OK) < 0 && errno == ENOENT)
		return 0;
	if (sbx_dir_make(parent, 0700) < 0)
		return sbx_fail_errno(err, "make the computer's folder");
	return copy_tree(from, &original->ids, AT_FDCWD, to, &sandbox->ids, err);
}

int snapshot_fork(jv parent, const struct sandbox *sandbox, struct sbx_error *err)
{
	ORIGINAL(original);

	if (original_hold(parent, &original, err) < 0 ||
	    copy_part(&original, original.files, sandbox, sandbox->files, "upper", err) < 0)
		return -1;
	SBX_JSON_EACH(mount, sbx_json_get(parent, "mounts")) {
		SBX_FREE char *upper = sbx_format("cow.%d/upper", mount.position);
		SBX_FREE char *manifest = sbx_format("manifest.%d", mount.position);

		if (copy_part(&original, original.files, sandbox, sandbox->files, upper, err) < 0 ||
		    copy_part(&original, original.record.folder, sandbox, sandbox->folder, manifest,
			      err) < 0)
			return -1;
	}
	return 0;
}
