/* Mounts on the command line: a service has another current folder, and follows no link. */
#include "lib/client/client.h"
#include "lib/file.h"
#include "lib/mount.h"

/* A shell leaves the tilde of --mount=~/x alone, and of all but the first in a list. */
static char *real_source(const char *source)
{
	const char *home = getenv("HOME"), *rest = sbx_after(source, "~");
	SBX_FREE char *path = home && rest && (!*rest || *rest == '/')
				      ? sbx_format("%s%s", home, rest)
				      : sbx_strdup(source);

	return realpath(path, NULL);
}

/* We do not mount that unasked: the file may name any folder. */
static void warn_of_linked_repository(const char *source)
{
	SBX_FREE char *path = sbx_format("%s/.git", source);
	struct stat st;

	if (stat(path, &st) == 0 && S_ISREG(st.st_mode))
		sbx_log("%s keeps its repository elsewhere, which git inside will lack; see MOUNTS "
			"in sbx-spawn(1)",
			source);
}

static int add(jv *mounts, const char *word, struct sbx_error *err)
{
	SBX_JSON mount = jv_invalid();

	if (sbx_mount_parse(word, &mount, err) < 0)
		sbx_usage_error("%s", err->message);

	SBX_FREE char *source = real_source(sbx_json_text(mount, "source"));

	if (!source)
		return sbx_fail_errno(err, "mount %s", sbx_json_text(mount, "source"));

	if (sbx_equal(sbx_json_text(mount, "mode"), "cow"))
		warn_of_linked_repository(source);

	SBX_FREE char *whole = sbx_format("%s:%s:%s", source, sbx_json_text(mount, "target"),
					  sbx_json_text(mount, "mode"));

	sbx_json_append(mounts, sbx_word(whole));
	return 0;
}

int sbx_client_mount_args(jv *args, struct sbx_error *err)
{
	SBX_JSON mounts = jv_invalid();

	if (sbx_json_flag(*args, "here") && add(&mounts, ".:/workspace", err) < 0)
		return -1;
	SBX_JSON_EACH(word, sbx_json_get(*args, "mounts"))
		if (add(&mounts, sbx_json_as_text(word.value), err) < 0)
			return -1;
	sbx_json_set(args, "here", jv_invalid());
	sbx_json_set(args, "mounts", sbx_json_take(&mounts));
	return 0;
}
