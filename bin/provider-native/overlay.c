/*
 * A computer's overlays. Its root has these layers, from the top:
 *
 *	upper    its changes, on disk
 *	over     its name and mount points, in a tmpfs: owned by its ids, and cheap to make
 *	0, 1...  the layers of its image
 *	under    the folders and files that an image may lack
 *	base     for the host image, the shared part of /etc
 */
#include <sys/mount.h>

#include "lib/paths.h"
#include "lib/tree/tree.h"
#include "native.h"

/* Their names must fit in one page of options. */
#define LAYERS_MAX 256

/* The work folder of a volatile overlay refuses a second mount. */
static int make_folders(const struct sandbox *sandbox, const char *folder, mode_t mode)
{
	SBX_FD int fd = sbx_dir_make(folder, 0700) < 0 ? -1 : open(folder, O_PATH | O_CLOEXEC);

	if (fd < 0 || (mkdirat(fd, "upper", mode) < 0 && errno != EEXIST) ||
	    (!sandbox->fresh &&
	     (sbx_tree_remove(fd, "work") < 0 || sbx_tree_remove(fd, "spare") < 0)))
		return -1;
	return mkdirat(fd, "work", 0700);
}

/* Mounting takes a few inodes and blocks, and a computer that has filled its disk must start. */
static void keep_spare(const struct sandbox *sandbox, const char *folder)
{
	if (sbx_equal(sandbox->files, sandbox->folder))
		return;

	SBX_FREE char *spare = sbx_format("%s/spare/2/3/4/5/6/7/8", folder);

	sbx_dir_make(spare, 0700);
}

/* Volatile, it ignores fsync(); otherwise unmounting it syncs the host's whole file system. */
int overlay_mount(const struct sandbox *sandbox, const char *lower, const char *folder, mode_t mode,
		  const char *at, struct sbx_error *err)
{
	SBX_FREE char *options = sbx_format(
		"lowerdir=%s,upperdir=%s/upper,workdir=%s/work,userxattr,index=off%s", lower,
		folder, folder, sbx_json_flag(sandbox->plan, "volatile") ? ",volatile" : "");

	if (mkdir(at, 0755) < 0 || make_folders(sandbox, folder, mode) < 0)
		return sbx_fail_errno(err, "make the computer's folder");
	if (mount("overlay", at, "overlay", MS_NOSUID | MS_NODEV, options) == 0) {
		keep_spare(sandbox, folder);
		return 0;
	}
	if (errno == ENOSPC)
		return sbx_fail_errno(err, "mount an overlay");
	return sbx_fail(err, SBX_UNSUPPORTED,
			"mount an overlay in %s: %s; it takes Linux %s, and a local file "
			"system with user xattrs that is not itself an overlay: set "
			"SBX_HOME to one",
			sbx_paths.state, strerror(errno),
			sbx_ids_apart() && plan_shares(sandbox->plan) ? "5.19" : "5.14");
}

/* An overlay takes no folder twice, and the higher of two hides all of the lower. */
static int add_layers(const struct sandbox *sandbox, struct sbx_buf *lower, struct sbx_error *err)
{
	jv layers = sbx_json_get(sandbox->plan, "layers");
	SBX_JSON added = jv_array();

	if (sbx_json_size(layers) > LAYERS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "a computer has at most %d layers",
				LAYERS_MAX);
	for (size_t i = sbx_json_size(layers); i--;) {
		const char *name = sbx_json_as_text(sbx_json_at(layers, i)) ?: "";

		if (sbx_json_contains(added, name))
			continue;

		SBX_FREE char *at = sbx_format(":stage/%zu", i);
		SBX_FD int fd = layers_open(name, err);

		if (fd < 0 || idmap_attach(fd, sandbox->stored_map_fd, 0, at + 1, err) < 0)
			return sbx_wrap(err, "layer %.12s", name);
		sbx_json_append(&added, jv_string(name));
		sbx_buf_add_text(lower, at);
	}
	sbx_buf_add_text(lower, ":stage/under");
	return skeleton_make(sandbox, "under", SKELETON_UNDER, err);
}

int overlay_make_root(const struct sandbox *sandbox, const char *at, struct sbx_error *err)
{
	bool layered = plan_count(sandbox->plan, "layers");
	SBX_BUF lower = { 0 };

	sbx_buf_add_text(&lower, "stage/over");
	if (skeleton_make(sandbox, "over", SKELETON_OVER | (layered ? 0 : SKELETON_UNDER), err) <
		    0 ||
	    (layered && add_layers(sandbox, &lower, err) < 0))
		return -1;
	sbx_buf_add_text(&lower, sandbox->base ? ":" : "");
	sbx_buf_add_text(&lower, sandbox->base ?: "");
	return overlay_mount(sandbox, sbx_buf_text(&lower), sandbox->files, 0755, at, err);
}
