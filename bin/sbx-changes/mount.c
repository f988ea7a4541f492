/* Chooses which of a computer's copy-on-write mounts a command is about. */
#include "changes.h"

#define USUAL_TARGET "/workspace"

static bool is_cow(jv mount)
{
	return sbx_equal(sbx_json_text(mount, "mode"), "cow");
}

static bool is_at(const char *folder, const char *path)
{
	const char *rest = path ? sbx_path_within(path, folder) : NULL;

	return rest && !rest[strspn(rest, "/")];
}

/* 0 is not at all. A place inside names one mount, and a folder of the host perhaps several. */
static size_t fitness(jv mount, const char *named, const char *here)
{
	const char *source = sbx_json_text(mount, "source") ?: "";
	const char *target = sbx_json_text(mount, "target") ?: "";

	if (named)
		return is_at(target, named) ? 2 : is_at(source, here);
	if (here && sbx_path_within(here, source))
		return 2 + strlen(source);
	return 1 + sbx_equal(target, USUAL_TARGET);
}

int mount_choose(jv mounts, const char *named, struct sbx_error *err)
{
	SBX_FREE char *here = realpath(named ?: ".", NULL);
	SBX_BUF targets = { 0 };
	size_t best = 0;
	int chosen = -1;

	for (size_t i = 0; i < sbx_json_size(mounts); i++) {
		jv mount = sbx_json_at(mounts, i);
		size_t fit = fitness(mount, named, here);

		if (!is_cow(mount))
			continue;
		sbx_buf_add_text(&targets, targets.size ? ", " : "");
		sbx_buf_add_text(&targets, sbx_json_text(mount, "target") ?: "");
		if (fit && fit >= best)
			chosen = fit > best ? (int)i : -1;
		best = SBX_MAX(best, fit);
	}
	if (!targets.size)
		return sbx_fail(err, SBX_NOT_FOUND,
				"the computer has no copy-on-write mount; make one with --here or "
				"--mount SRC:DST");
	if (chosen < 0)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"say with --mount which of its copy-on-write mounts is meant: %s",
				sbx_buf_text(&targets));
	return chosen;
}
