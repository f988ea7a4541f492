/*
 * Makes an image of the archive on stdin. Only its end may tell what it is, so it is unpacked as a
 * root. If that turns out to be an OCI layout or docker save's, the image is made of its files.
 */
#include "work.h"

static int from_stdin(void *unused, const struct layer *layer, struct decoder *decoder,
		      struct sbx_error *err)
{
	(void)unused, (void)layer;
	return decoder_feed_all(decoder, STDIN_FILENO, err);
}

/* By its path, or else by its digest. */
static int open_member(int root_fd, const char *path, const char *digest, struct sbx_error *err)
{
	SBX_FREE char *name =
		path ? sbx_strdup(path) : sbx_format("blobs/sha256/%s", sbx_digest_digits(digest));
	SBX_FD int fd = open_within(root_fd, name, O_RDONLY | O_NONBLOCK);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0 || !S_ISREG(st.st_mode))
		return sbx_fail(err, SBX_INVALID_REQUEST, "the archive has no file %.200s", name);
	return sbx_fd_take(&fd);
}

static int read_member(int root_fd, const char *path, const char *digest, struct sbx_buf *text,
		       struct sbx_error *err)
{
	SBX_FD int fd = open_member(root_fd, path, digest, err);

	if (fd < 0)
		return -1;
	return sbx_fd_read(fd, text, DOCUMENT_MAX) < 0
		       ? sbx_fail_errno(err, "%.200s", path ?: digest)
		       : 0;
}

static int read_json(int root_fd, const char *path, jv *document, struct sbx_error *err)
{
	SBX_BUF text = { 0 };

	if (read_member(root_fd, path, NULL, &text, err) < 0)
		return -1;
	return document_parse(&text, NULL, document, err) < 0 ? sbx_wrap(err, "%s", path) : 0;
}

static int read_blob(void *data, const char *digest, bool manifest, struct sbx_buf *text,
		     struct sbx_error *err)
{
	(void)manifest;
	return read_member(*(int *)data, NULL, digest, text, err);
}

static int from_member(void *data, const struct layer *layer, struct decoder *decoder,
		       struct sbx_error *err)
{
	SBX_FD int fd = open_member(*(int *)data, layer->path, layer->digest, err);

	return fd < 0 ? -1 : decoder_feed_all(decoder, fd, err);
}

/* An OCI layout may give a tag alone. */
static bool is_called(jv given, const char *name)
{
	const char *text = sbx_json_as_text(given);
	struct sbx_reference reference;
	struct sbx_error err;

	return text && (sbx_equal(text, strrchr(name, ':') + 1) ||
			(sbx_reference_parse(text, &reference, &err) == 0 &&
			 sbx_equal(reference.name, name)));
}

/* Narrows a list of images to those that have the name. `key` tells one image from another. */
static int narrow(jv *images, const char *names_key, const char *key, const char *name,
		  struct sbx_error *err)
{
	const char *first = sbx_json_text(sbx_json_at(*images, 0), key);
	SBX_JSON named = jv_array();
	bool several = false;

	SBX_JSON_EACH(image, *images) {
		several |= !sbx_equal(sbx_json_text(image.value, key), first) &&
			   !sbx_json_has(image.value, "platform");
		SBX_JSON_EACH(given, sbx_json_get(image.value, names_key))
			if (is_called(given.value, name))
				sbx_json_append(&named, jv_copy(image.value));
	}
	if (sbx_json_size(named))
		sbx_json_replace(images, sbx_json_take(&named));
	else if (several)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"the archive has several images, and none is called %s", name);
	return 0;
}

static int import_layout(struct work *work, const struct origin *origin, jv *image,
			 struct sbx_error *err)
{
	SBX_JSON index = jv_invalid();

	if (read_json(*(int *)origin->data, "index.json", &index, err) < 0)
		return -1;

	SBX_JSON manifests = sbx_json_copy(index, "manifests");

	if (narrow(&manifests, "annotations", "digest", sbx_json_text(work->args, "name"), err) < 0)
		return -1;
	sbx_json_set(&index, "manifests", sbx_json_take(&manifests));
	return image_of_manifest(work, origin, index, image, err);
}

static int import_saved(struct work *work, const struct origin *origin, jv *saved, jv *image,
			struct sbx_error *err)
{
	struct layer layers[SBX_LAYERS_MAX];
	SBX_BUF text = { 0 };

	if (narrow(saved, "RepoTags", "Config", sbx_json_text(work->args, "name"), err) < 0)
		return -1;

	jv chosen = sbx_json_at(*saved, 0), paths = sbx_json_get(chosen, "Layers");
	size_t count = sbx_json_size(paths);

	if (layers_check_count(count, err) < 0 ||
	    read_member(*(int *)origin->data, sbx_json_text(chosen, "Config") ?: "", NULL, &text,
			err) < 0)
		return -1;
	for (size_t i = 0; i < count; i++)
		layers[i] = (struct layer){ .size = -1,
					    .path = sbx_json_as_text(sbx_json_at(paths, i)) ?: "" };
	return image_of_config(work, origin, &text, layers, count, image, err);
}

static int import_root(const struct work *work, jv unpacked, jv *image, struct sbx_error *err)
{
	const char *digits = sbx_json_text(sbx_json_at(unpacked, 0), "name");
	SBX_JSON config = config_make(jv_object(), JV_ARRAY(jv_string_fmt("sha256:%s", digits)));
	SBX_BUF text = { 0 };

	sbx_json_print(&text, config);
	return image_of_layers(work, &text, sbx_json_get(config, "config"), unpacked, image, err);
}

int import_run(struct work *work, jv *result, struct sbx_error *err)
{
	SBX_JSON unpacked = jv_array();
	SBX_JSON saved = jv_invalid();

	if (layers_unpack(work, &(struct layer){ .size = -1 }, 1, from_stdin, NULL, &unpacked,
			  err) < 0)
		return -1;

	SBX_FD int root_fd = layer_open(sbx_json_at(unpacked, 0));
	struct origin origin = { read_blob, from_member, &root_fd };

	if (root_fd < 0)
		return sbx_fail_errno(err, "open what was unpacked");
	if (read_json(root_fd, "manifest.json", &saved, err) == 0 &&
	    sbx_json_has(sbx_json_at(saved, 0), "Config"))
		return import_saved(work, &origin, &saved, result, err);
	if (faccessat(root_fd, "oci-layout", F_OK, AT_EACCESS | AT_SYMLINK_NOFOLLOW) == 0)
		return import_layout(work, &origin, result, err);
	return import_root(work, unpacked, result, err);
}
