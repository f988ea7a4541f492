/*
 * Writes changes to the host's folder, with the caller's rights, once every path has been checked.
 * No link is followed on the way to a path, whichever side made it.
 */
#include "changes.h"
#include "lib/id.h"
#include "lib/text.h"
#include "lib/tree/scan.h"

#define NAMES_SIZE_MAX 400

/* A misspelt path must not pass for one that has been applied. */
static int check_named(const struct review *review)
{
	for (size_t i = 0; i < review->named_count; i++) {
		const char *path = review->named[i];
		bool known = !*path ||
			     faccessat(review->source_fd, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0;

		EACH_CHANGE(change, &review->changes)
			known = known || sbx_path_within(change->path, path);
		if (!known)
			return sbx_fail(review->err, SBX_NOT_FOUND,
					"there is no change to %s%s, so nothing was written",
					review->source, path);
	}
	return 0;
}

static int check_conflicts(const struct review *review)
{
	SBX_BUF names = { 0 };
	size_t unnamed = 0;

	EACH_CHANGE(change, &review->changes) {
		if (change->verdict != CONFLICT)
			continue;
		if (names.size && names.size + strlen(change->path) > NAMES_SIZE_MAX) {
			unnamed++;
			continue;
		}
		sbx_buf_add_text(&names, names.size ? ", " : "");
		sbx_buf_add_text(&names, change->path);
	}
	if (!names.size)
		return 0;

	SBX_FREE char *more = sbx_format(" and %zu more, which diff --json lists", unnamed);

	return sbx_fail(review->err, SBX_CONFLICT,
			"nothing was written, since both the host and the computer changed %s%s",
			sbx_buf_text(&names), unnamed ? more : "");
}

/* Opens the nearest folder above a path that is there. */
static int open_nearest(const struct review *review, const char *path)
{
	SBX_FREE char *folder = sbx_path_parent(path, NULL);
	int fd = sbx_path_open_beneath(review->source_fd, folder, O_PATH | O_DIRECTORY);

	return fd >= 0 || sbx_equal(folder, ".") ? fd : open_nearest(review, folder);
}

static int check_rights(const struct review *review, const struct change *change)
{
	SBX_FD int dir_fd = open_nearest(review, change->path);
	bool rewrites = S_ISREG(change->host.facts.mode) && change->now.facts.mode;

	if (dir_fd < 0 || faccessat(dir_fd, ".", W_OK | X_OK, AT_EACCESS) < 0 ||
	    (rewrites && faccessat(review->source_fd, change->path, W_OK, AT_EACCESS) < 0))
		return sbx_fail_errno(review->err, "nothing was written: %s%s", review->source,
				      change->path);
	return 0;
}

static int make_parent(const struct review *review, const char *path, const char **name)
{
	int fd = host_open_parent(review, path, name);

	if (fd >= 0 || errno != ENOENT || *name == path)
		return fd;

	const char *last;
	SBX_FREE char *folder = sbx_path_parent(path, NULL);
	SBX_FD int above = make_parent(review, folder, &last);

	if (above < 0 || mkdirat(above, last, 0777) < 0)
		return -1;
	return sbx_path_open_beneath(above, last, O_PATH | O_DIRECTORY);
}

/* Only folders: a file that has appeared since the check makes it fail. */
static int remove_folder(struct sbx_scan *scan, int dir_fd, const char *name, const struct stat *st)
{
	(void)st;
	if (sbx_scan_folder(scan, dir_fd, name) < 0)
		return -1;
	if (unlinkat(dir_fd, name, AT_REMOVEDIR) < 0)
		return sbx_fail_errno(scan->err, "remove the folder %s", name);
	return 0;
}

static int write_link(const char *bytes, size_t size, int dir_fd, const char *name)
{
	SBX_FREE char *target = sbx_format("%.*s", (int)size, bytes);
	char draft[32];
	uint64_t nonce;
	int cause;

	sbx_random(&nonce, sizeof(nonce));
	sbx_hex_encode(stpcpy(draft, ".sbx-"), &nonce, sizeof(nonce));
	if (symlinkat(target, dir_fd, draft) < 0)
		return -1;
	if (renameat(dir_fd, draft, dir_fd, name) == 0)
		return 0;
	cause = errno;
	unlinkat(dir_fd, draft, 0);
	errno = cause;
	return -1;
}

/* A file keeps the host's permissions, but for being executable: that is all that a patch shows. */
static int write_file(const struct change *change, const char *bytes, int dir_fd, const char *name)
{
	mode_t old = change->host.facts.mode, new = change->now.facts.mode;
	mode_t executable = new &S_IXUSR ? S_IXUSR | (old & 0044) >> 2 : 0;
	SBX_DRAFT draft = SBX_DRAFT_INIT;

	if (sbx_draft_open(&draft, dir_fd, name, (new &(executable ? 0777 : 0666)) | 0600) < 0 ||
	    sbx_fd_write(draft.fd, bytes, change->now.facts.size) < 0)
		return -1;
	if (S_ISREG(old) && (old ^ new) & S_IXUSR &&
	    fchmod(draft.fd, (old & 0666) | executable) < 0)
		return -1;
	return sbx_draft_commit(&draft);
}

static int write_change(struct review *review, struct change *change)
{
	const char *name, *bytes = content_of(review, change);
	uint32_t mode = change->now.facts.mode;
	SBX_FD int dir_fd = mode ? make_parent(review, change->path, &name)
				 : host_open_parent(review, change->path, &name);

	if (dir_fd < 0)
		return sbx_fail_errno(review->err, "%s%s", review->source, change->path);
	if (change->host_folder &&
	    remove_folder(&(struct sbx_scan){ remove_folder, .err = review->err }, dir_fd, name,
			  NULL) < 0)
		return sbx_wrap(review->err, "%s%s", review->source, change->path);
	if (host_confirm(review, change, dir_fd, name) < 0)
		return -1;
	if ((!mode	     ? unlinkat(dir_fd, name, 0)
	     : S_ISLNK(mode) ? write_link(bytes, change->now.facts.size, dir_fd, name)
			     : write_file(change, bytes, dir_fd, name)) < 0)
		return sbx_fail_errno(review->err, "%s%s", review->source, change->path);
	change->written = true;
	return 0;
}

/* A folder goes with the last of its files. One that the computer keeps is a layer of its mount. */
static int prune_above(struct review *review, const char *path)
{
	const char *name;
	SBX_FREE char *folder = sbx_path_parent(path, NULL);
	SBX_FD int above = strchr(path, '/') ? host_open_parent(review, folder, &name) : -1;
	bool kept;

	if (above < 0 || faccessat(above, name, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	if (folder_is_kept(review, folder, &kept) < 0)
		return -1;
	return kept || unlinkat(above, name, AT_REMOVEDIR) < 0 ? 0 : prune_above(review, folder);
}

/* Deletions come first, since they make room. */
static int write_all(struct review *review)
{
	for (int deleting = 1; deleting >= 0; deleting--)
		EACH_CHANGE(change, &review->changes)
			if (change->verdict == CHANGED && deleting == !change->now.facts.mode &&
			    write_change(review, change) < 0)
				return -1;
	EACH_CHANGE(change, &review->changes)
		if (change->written && !change->now.facts.mode &&
		    prune_above(review, change->path) < 0)
			return -1;
	return 0;
}

/* What both sides have now is the base from here on. */
static int report_applied(struct review *review)
{
	EACH_CHANGE(change, &review->changes) {
		struct sbx_record record = { SBX_RECORD_APPLIED, change->path, change->now.facts };

		if ((change->written || change->verdict == SETTLED) &&
		    sbx_records_put(&review->provider, &record, review->err) < 0)
			return -1;
	}
	return 0;
}

int changes_apply(struct review *review)
{
	struct sbx_error failure;
	int status;

	if (check_named(review) < 0 || contents_fetch_all(review) < 0 ||
	    changes_judge(review) < 0 || check_conflicts(review) < 0)
		return -1;
	EACH_CHANGE(change, &review->changes)
		if (change->verdict == CHANGED && check_rights(review, change) < 0)
			return -1;
	signals_ignore();
	status = write_all(review);
	failure = *review->err;
	if (report_applied(review) < 0 && status == 0)
		return sbx_wrap(review->err,
				"the changes were written, but not recorded as applied");
	if (status == 0)
		return 0;
	*review->err = failure;
	return sbx_wrap(review->err, "apply stopped part of the way, and diff shows what is left");
}
