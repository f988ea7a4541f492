/*
 * Writes an image as one tar that is both an OCI layout and what docker save writes. A blob's name
 * and size come before its bytes, so each layer is packed twice, and nothing is stored.
 */
#include <archive.h>
#include <archive_entry.h>

#include "work.h"

#define TYPE_CONFIG "application/vnd.oci.image.config.v1+json"
#define TYPE_LAYER "application/vnd.oci.image.layer.v1.tar"

struct measure {
	struct sbx_hasher *hasher;
	int64_t size;
};

static int to_measure(void *data, const char *bytes, size_t size)
{
	struct measure *measure = data;

	sbx_hasher_add(measure->hasher, bytes, size);
	measure->size += (int64_t)size;
	errno = EFBIG;
	return measure->size > IMAGE_BYTES_MAX ? -1 : 0;
}

static int to_archive(void *data, const char *bytes, size_t size)
{
	if (archive_write_data(data, bytes, size) == (la_ssize_t)size)
		return 0;
	errno = EPIPE;
	return -1;
}

static int put_header(struct archive *tar, const char *path, int64_t size, struct sbx_error *err)
{
	ENTRY(entry);

	archive_entry_set_pathname(entry, path);
	archive_entry_set_mode(entry,
			       path[strlen(path) - 1] == '/' ? S_IFDIR | 0755 : S_IFREG | 0644);
	archive_entry_set_size(entry, size);
	if (archive_write_header(tar, entry) != ARCHIVE_OK)
		return sbx_fail(err, SBX_INTERNAL, "write %s: %s", path, archive_error_string(tar));
	return 0;
}

static jv describe(const char *type, const char *digits, int64_t size)
{
	return SBX_OBJECT({ "mediaType", jv_string(type) },
			  { "digest", jv_string_fmt("sha256:%s", digits) },
			  { "size", sbx_json_of_integer(size) });
}

static jv path_of(jv descriptor)
{
	return jv_string_fmt("blobs/sha256/%s",
			     sbx_digest_digits(sbx_json_text(descriptor, "digest")));
}

/* Consumes the document. With a descriptor to fill it is a blob, and `name` is its type. */
static int put_document(struct archive *tar, const char *name, jv document, jv *descriptor,
			struct sbx_error *err)
{
	char digits[SBX_DIGEST_SIZE];
	SBX_BUF text = { 0 };

	sbx_json_print(&text, document);
	jv_free(document);
	sbx_digest(digits, "", text.data, text.size);
	if (descriptor)
		*descriptor = describe(name, digits, (int64_t)text.size);

	SBX_JSON path = descriptor ? path_of(*descriptor) : jv_string(name);

	if (put_header(tar, sbx_json_as_text(path), (int64_t)text.size, err) < 0)
		return -1;
	return to_archive(tar, text.data, text.size) < 0 ? sbx_fail_errno(err, "write %s", name)
							 : 0;
}

static int put_layer(struct archive *tar, const char *name, jv *descriptors, struct sbx_error *err)
{
	SBX_FD int fd = openat(layers_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	SBX_AUTO(sbx_hasher_free) struct sbx_hasher *hasher = sbx_hasher_new();
	struct measure measure = { hasher };
	char digits[SBX_DIGEST_SIZE];

	if (fd < 0)
		return sbx_fail_errno(err, "open layer %s", name);
	if (pack(fd, to_measure, &measure, err) < 0)
		return -1;
	sbx_hasher_end(hasher, digits);

	SBX_JSON descriptor = describe(TYPE_LAYER, digits, measure.size);
	SBX_JSON path = path_of(descriptor);

	sbx_json_append(descriptors, jv_copy(descriptor));
	if (put_header(tar, sbx_json_as_text(path), measure.size, err) < 0)
		return -1;
	return pack(fd, to_archive, tar, err);
}

static jv config_of(jv image, jv layers)
{
	jv settings = sbx_json_copy(image, "config"), diff_ids = jv_array();

	if (sbx_json_flag(image, "host")) {
		jv labels = sbx_json_copy(settings, "Labels");

		sbx_json_set(&labels, LABEL_BASE, jv_string("host"));
		sbx_json_set(&settings, "Labels", labels);
	}
	SBX_JSON_EACH(layer, layers)
		sbx_json_append(&diff_ids, sbx_json_copy(layer.value, "digest"));
	return config_make(settings, diff_ids);
}

/* In full, or absent where it has no tag. */
static jv tag_of(jv image)
{
	struct sbx_reference reference;
	struct sbx_error err;

	if (sbx_reference_parse(sbx_json_text(image, "name"), &reference, &err) < 0 ||
	    reference.id[0] || sbx_digest_digits(reference.version))
		return jv_invalid();
	return jv_string_fmt("%s/%s:%s", reference.registry, reference.repository,
			     reference.version);
}

static jv dockers_manifest(jv config, jv layers, jv tag)
{
	jv paths = jv_array();

	SBX_JSON_EACH(layer, layers)
		sbx_json_append(&paths, path_of(layer.value));
	return JV_ARRAY(
		SBX_OBJECT({ "Config", path_of(config) }, { "Layers", paths },
			   { "RepoTags", jv_is_valid(tag) ? JV_ARRAY(jv_copy(tag)) : jv_array() }));
}

static int put_image(struct archive *tar, jv image, struct sbx_error *err)
{
	SBX_JSON layers = jv_array();
	SBX_JSON config = jv_invalid();
	SBX_JSON manifest = jv_invalid();
	SBX_JSON tag = tag_of(image);

	if (put_header(tar, "blobs/", 0, err) < 0 || put_header(tar, "blobs/sha256/", 0, err) < 0)
		return -1;
	SBX_JSON_EACH(layer, sbx_json_get(image, "layers"))
		if (put_layer(tar, sbx_json_as_text(layer.value), &layers, err) < 0)
			return -1;
	if (put_document(tar, TYPE_CONFIG, config_of(image, layers), &config, err) < 0 ||
	    put_document(tar, TYPE_MANIFEST,
			 SBX_OBJECT({ "schemaVersion", jv_number(2) },
				    { "mediaType", jv_string(TYPE_MANIFEST) },
				    { "config", jv_copy(config) }, { "layers", jv_copy(layers) }),
			 &manifest, err) < 0)
		return -1;
	sbx_json_set(&manifest, "annotations",
		     SBX_OBJECT({ "io.containerd.image.name", jv_copy(tag) },
				{ "org.opencontainers.image.ref.name", jv_copy(tag) }));
	if (put_document(tar, "index.json",
			 SBX_OBJECT({ "schemaVersion", jv_number(2) },
				    { "mediaType", jv_string(TYPE_INDEX) },
				    { "manifests", JV_ARRAY(jv_copy(manifest)) }),
			 NULL, err) < 0 ||
	    put_document(tar, "manifest.json", dockers_manifest(config, layers, tag), NULL, err) <
		    0)
		return -1;
	return put_document(tar, "oci-layout",
			    SBX_OBJECT({ "imageLayoutVersion", jv_string("1.0.0") }), NULL, err);
}

int export_run(struct work *work, jv *result, struct sbx_error *err)
{
	struct archive *tar = archive_write_new();
	int status;

	(void)result;
	archive_write_set_format_pax_restricted(tar);
	archive_write_set_bytes_per_block(tar, 0);
	archive_write_open_fd(tar, STDOUT_FILENO);
	status = put_image(tar, work->args, err);
	/* A part must not end as a whole archive does. */
	if (status < 0)
		archive_write_fail(tar);
	else if (archive_write_close(tar) != ARCHIVE_OK)
		status = sbx_fail(err, SBX_INTERNAL, "%s", archive_error_string(tar));
	archive_write_free(tar);
	return status;
}
