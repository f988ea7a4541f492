/* From an index to a manifest, to a config, to layers. Each is checked against the one before. */
#include "work.h"

#define INDEX_DEPTH_MAX 4

#if defined(__x86_64__)
const char *const architecture = "amd64";
#elif defined(__aarch64__)
const char *const architecture = "arm64";
#elif defined(__i386__)
const char *const architecture = "386";
#elif defined(__arm__)
const char *const architecture = "arm";
#elif defined(__powerpc64__)
const char *const architecture = "ppc64le";
#elif defined(__riscv)
const char *const architecture = "riscv64";
#elif defined(__s390x__)
const char *const architecture = "s390x";
#elif defined(__loongarch64)
const char *const architecture = "loong64";
#endif

int document_parse(const struct sbx_buf *text, const char *digest, jv *document,
		   struct sbx_error *err)
{
	char digits[SBX_DIGEST_SIZE];

	sbx_digest(digits, "", text->data, text->size);
	if (digest && !sbx_equal(digits, sbx_digest_digits(digest)))
		return sbx_fail(err, SBX_INVALID_REQUEST, "it does not match its digest, %s",
				digest);
	return sbx_json_parse(text->data ?: "", text->size, document, err);
}

static const char *digest_of(jv descriptor, struct sbx_error *err)
{
	const char *digest = sbx_json_text(descriptor, "digest");

	if (sbx_digest_digits(digest))
		return digest;
	sbx_error_set(err, SBX_INVALID_REQUEST, "\"%.100s\" in its manifest is no SHA-256 digest",
		      digest ?: "");
	return NULL;
}

/* What says nothing of its platform is taken to be for any. */
static bool runs_here(jv platform)
{
	const char *os = sbx_json_text(platform, "os") ?: "";
	const char *its = sbx_json_text(platform, "architecture") ?: "";

	return (!*os || sbx_equal(os, "linux")) && (!*its || sbx_equal(its, architecture));
}

/* Of the variants for this machine the lowest, which every processor of its kind can run. */
static int choose(jv manifests, jv *chosen, struct sbx_error *err)
{
	const char *lowest = NULL;

	SBX_JSON_EACH(each, manifests) {
		jv platform = sbx_json_get(each.value, "platform");
		const char *variant = sbx_json_text(platform, "variant") ?: "";

		if (runs_here(platform) && (!lowest || strcmp(variant, lowest) < 0)) {
			lowest = variant;
			*chosen = each.value;
		}
	}
	return lowest ? 0
		      : sbx_fail(err, SBX_UNSUPPORTED, "it has no image for linux/%s",
				 architecture);
}

static int read_document(const struct origin *origin, jv descriptor, bool manifest,
			 struct sbx_buf *text, jv *document, struct sbx_error *err)
{
	const char *digest = digest_of(descriptor, err);

	if (!digest)
		return -1;
	if (origin->read(origin->data, digest, manifest, text, err) < 0 ||
	    document_parse(text, digest, document, err) < 0)
		return sbx_wrap(err, "its %s", manifest ? "manifest" : "config");
	return 0;
}

int layers_check_count(size_t count, struct sbx_error *err)
{
	if (count > SBX_LAYERS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "it has %zu layers, and %d are the most",
				count, SBX_LAYERS_MAX);
	return count ? 0 : sbx_fail(err, SBX_INVALID_REQUEST, "it has no layers");
}

static int list_layers(jv descriptors, struct layer *layers, struct sbx_error *err)
{
	if (layers_check_count(sbx_json_size(descriptors), err) < 0)
		return -1;
	SBX_JSON_EACH(each, descriptors) {
		const char *type = sbx_json_text(each.value, "mediaType") ?: "";
		double size = sbx_json_as_number(sbx_json_get(each.value, "size"), -1);

		if (!strstr(type, ".tar") || strstr(type, "encrypted"))
			return sbx_fail(err, SBX_UNSUPPORTED,
					"it is no image of a file system: a layer is \"%.100s\"",
					type);
		if (!(size >= 0))
			return sbx_fail(err, SBX_INVALID_REQUEST, "a layer has no size");
		*layers = (struct layer){ digest_of(each.value, err),
					  (int64_t)SBX_MIN(size, (double)(2 * IMAGE_BYTES_MAX)) };
		if (!layers++->digest)
			return -1;
	}
	return 0;
}

int image_of_manifest(struct work *work, const struct origin *origin, jv manifest, jv *image,
		      struct sbx_error *err)
{
	SBX_JSON current = jv_copy(manifest);
	SBX_JSON config = jv_invalid();
	struct layer layers[SBX_LAYERS_MAX];
	SBX_BUF text = { 0 };

	for (int depth = 0; sbx_json_has(current, "manifests"); depth++) {
		jv chosen, next;

		if (depth == INDEX_DEPTH_MAX)
			return sbx_fail(err, SBX_LIMIT_EXCEEDED, "its indexes nest too deeply");
		if (choose(sbx_json_get(current, "manifests"), &chosen, err) < 0 ||
		    read_document(origin, chosen, true, &text, &next, err) < 0)
			return -1;
		sbx_json_replace(&current, next);
		sbx_buf_free(&text);
	}
	if (sbx_json_integer(current, "schemaVersion", 0) != 2)
		return sbx_fail(err, SBX_UNSUPPORTED, "its manifest is not of schema version 2");

	jv descriptors = sbx_json_get(current, "layers");

	if (list_layers(descriptors, layers, err) < 0 ||
	    read_document(origin, sbx_json_get(current, "config"), false, &text, &config, err) < 0)
		return -1;
	return image_of_config(work, origin, &text, layers, sbx_json_size(descriptors), image, err);
}

static int check_settings(jv settings, struct sbx_error *err)
{
	jv env = sbx_json_get(settings, "Env");
	bool sound = !jv_is_valid(env) || sbx_json_is(env, JV_KIND_ARRAY);
	SBX_BUF text = { 0 };

	if (!jv_is_valid(settings))
		return 0;
	SBX_JSON_EACH(each, env)
		sound &= sbx_json_as_text(each.value) != NULL;
	if (!sound || !sbx_json_is(settings, JV_KIND_OBJECT))
		return sbx_fail(err, SBX_INVALID_REQUEST, "its config has malformed settings");
	sbx_json_print(&text, settings);
	if (text.size > SETTINGS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"its config has more than %d KiB of settings",
				(int)(SETTINGS_MAX >> 10));
	return sbx_json_check_room(settings, text.size, DOCUMENT_MAX, err);
}

static int check_config(jv config, struct layer *layers, size_t count, struct sbx_error *err)
{
	jv diff_ids = sbx_json_get(sbx_json_get(config, "rootfs"), "diff_ids");

	if (!runs_here(config))
		return sbx_fail(err, SBX_UNSUPPORTED,
				"it is for %.32s/%.32s, and this machine is linux/%s",
				sbx_json_text(config, "os") ?: "",
				sbx_json_text(config, "architecture") ?: "", architecture);
	for (size_t i = 0; i < count; i++) {
		layers[i].diff_id = sbx_json_as_text(sbx_json_at(diff_ids, i));
		if (!sbx_digest_digits(layers[i].diff_id) || sbx_json_size(diff_ids) != count)
			return sbx_fail(
				err, SBX_INVALID_REQUEST,
				"its config does not give one SHA-256 digest for each layer");
	}
	return check_settings(sbx_json_get(config, "config"), err);
}

int image_of_layers(const struct work *work, const struct sbx_buf *text, jv settings, jv unpacked,
		    jv *image, struct sbx_error *err)
{
	const char *base = sbx_json_text(sbx_json_get(settings, "Labels"), LABEL_BASE);
	SBX_JSON settled = jv_array();
	char digits[SBX_DIGEST_SIZE];

	if (layers_settle(work, unpacked, &settled, err) < 0)
		return -1;
	sbx_digest(digits, "", text->data, text->size);
	sbx_json_replace(image, SBX_OBJECT({ "imageId", jv_string_fmt("sha256:%s", digits) },
					   { "host", jv_bool(sbx_equal(base, "host")) },
					   { "config", jv_copy(settings) },
					   { "layers", sbx_json_take(&settled) }));
	return 0;
}

int image_of_config(struct work *work, const struct origin *origin, const struct sbx_buf *text,
		    struct layer *layers, size_t count, jv *image, struct sbx_error *err)
{
	SBX_JSON config = jv_invalid();
	SBX_JSON unpacked = jv_array();

	if (document_parse(text, NULL, &config, err) < 0)
		return sbx_wrap(err, "its config");
	if (check_config(config, layers, count, err) < 0 ||
	    layers_unpack(work, layers, count, origin->layer, origin->data, &unpacked, err) < 0)
		return -1;
	return image_of_layers(work, text, sbx_json_get(config, "config"), unpacked, image, err);
}

jv config_make(jv settings, jv diff_ids)
{
	return SBX_OBJECT({ "architecture", jv_string(architecture) }, { "os", jv_string("linux") },
			  { "config", settings },
			  { "rootfs", SBX_OBJECT({ "type", jv_string("layers") },
						 { "diff_ids", diff_ids }) });
}
