/* Keeps the work of a throwaway computer in private files, and tells the user where. */
#include "changes.h"
#include "lib/paths.h"
#include "lib/tree/tree.h"

typedef int output_writer(struct review *review, FILE *out, bool *written);

static int write_patch(struct review *review, FILE *out, bool *written)
{
	int status = patch_write(review, out);

	*written = ftell(out) > 0;
	return status;
}

static void close_file(FILE **file)
{
	if (*file)
		fclose(*file);
}

/* The computer is about to go, so the file must be on the disk first. */
static int save(struct review *review, const char *path, output_writer *writer, bool *written)
{
	SBX_DRAFT draft = SBX_DRAFT_INIT;
	SBX_AUTO(close_file)
	FILE *out = sbx_draft_open(&draft, AT_FDCWD, path, 0600) < 0
			    ? NULL
			    : fdopen(fcntl(draft.fd, F_DUPFD_CLOEXEC, 0), "w");

	if (!out)
		return sbx_fail_errno(review->err, "write %s", path);
	if (writer(review, out, written) < 0)
		return -1;
	if (*written && (fflush(out) != 0 || fsync(draft.fd) < 0 || sbx_draft_commit(&draft) < 0))
		return sbx_fail_errno(review->err, "write %s", path);
	return 0;
}

int changes_save(struct review *review, int mount)
{
	SBX_FREE char *state = sbx_user_state_path(review->err);
	bool changed, committed;

	if (!state)
		return -1;

	SBX_FREE char *folder = sbx_format("%s/changes", state);
	SBX_FREE char *patch = sbx_format("%s/%s.%d.patch", folder, review->computer_id, mount);
	SBX_FREE char *bundle = sbx_format("%s/%s.%d.bundle", folder, review->computer_id, mount);

	if (sbx_dir_own(folder, review->err) < 0 || patch_prepare(review) < 0 ||
	    save(review, patch, write_patch, &changed) < 0)
		return -1;
	tell_skipped(review);
	if (changed)
		sbx_log("changes to %s are saved for git apply in %s", review->source, patch);
	if (save(review, bundle, bundle_write, &committed) < 0)
		return -1;
	if (committed)
		sbx_log("commits to %s are saved for git fetch in %s", review->source, bundle);
	return 0;
}
