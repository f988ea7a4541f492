/* Splits mounts and volumes into their parts. Looks at no file. */
#include "lib/mount.h"

#include "lib/file.h"
#include "lib/schema.h"

/* Without doubled slashes, "." and a slash at the end; NULL if it has "..". */
static char *plain_target(char *path)
{
	SBX_BUF plain = { 0 };

	for (const char *part; (part = strsep(&path, "/"));) {
		if (sbx_equal(part, ".."))
			return NULL;
		if (!*part || sbx_equal(part, "."))
			continue;
		sbx_buf_add_text(&plain, "/");
		sbx_buf_add_text(&plain, part);
	}
	return sbx_strdup(sbx_buf_text(&plain));
}

/* The first of the modes is the usual one. */
static int parse(const char *text, const char *first, const char *const *modes, const char *form,
		 jv *parts, struct sbx_error *err)
{
	SBX_FREE char *copy = sbx_strdup(text);
	char *colon = strrchr(copy, ':');
	const char *mode = modes[0];

	if (colon && colon[1] != '/') {
		while (*modes && !sbx_equal(*modes, colon + 1))
			modes++;
		mode = *modes;
		*colon = '\0';
		colon = strrchr(copy, ':');
	}
	if (!mode || !colon || colon == copy || colon[1] != '/')
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"\"%.200s\" is not %s, with an absolute DST", text, form);
	*colon = '\0';

	SBX_FREE char *target = plain_target(colon + 1);

	if (!target || !*target || sbx_path_within(target, "/proc") ||
	    sbx_path_within(target, "/dev"))
		return sbx_fail(
			err, SBX_INVALID_REQUEST,
			"\"%.200s\": DST must not be /, hold \"..\", or lie in /proc or /dev",
			text);
	*parts = SBX_OBJECT({ first, jv_string(copy) }, { "target", jv_string(target) },
			    { "mode", jv_string(mode) });
	return 0;
}

int sbx_mount_parse(const char *text, jv *mount, struct sbx_error *err)
{
	return parse(text, "source", SBX_CHOICES("cow", "ro", "rw"), "SRC:DST[:cow|ro|rw]", mount,
		     err);
}

int sbx_volume_parse(const char *text, jv *volume, struct sbx_error *err)
{
	if (parse(text, "name", SBX_CHOICES("rw", "ro"), "NAME:DST[:ro|rw]", volume, err) < 0)
		return -1;
	if (sbx_name_valid(sbx_json_text(*volume, "name")))
		return 0;
	sbx_json_free(volume);
	return sbx_fail(err, SBX_INVALID_REQUEST,
			"\"%.200s\" does not begin with a volume's name; for a folder, use --mount",
			text);
}
