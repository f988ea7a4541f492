/*
 * file.read, write and edit. Paths lead wherever the computer's own code has pointed them, so only
 * regular files are opened, and every amount has a limit: these run in the loop.
 */
#include "devd.h"
#include "lib/file.h"
#include "lib/limits.h"
#include "lib/text.h"
#include "lib/tree/tree.h"

#define EDIT_MAX SBX_MIB(16)

int file_read(struct sbx_request *request, struct sbx_error *err)
{
	const char *path = sbx_json_text(request->args, "path");
	int64_t offset = sbx_json_integer(request->args, "offset", 0);
	size_t limit = (size_t)sbx_json_integer(request->args, "limit", SBX_DATA_DEFAULT);
	struct stat st;
	SBX_FD int fd = sbx_regular_open(AT_FDCWD, path, &st, err);
	SBX_BUF content = { 0 };
	jv result = jv_invalid();
	bool truncated;

	if (fd < 0)
		return -1;
	/* The size is no guide: in /proc it is 0. */
	if ((offset && lseek(fd, offset, SEEK_SET) < 0) ||
	    (sbx_fd_read(fd, &content, limit) < 0 && errno != EFBIG))
		return sbx_fail_errno(err, "%s", path);
	truncated = content.size > limit;
	if (truncated) {
		size_t whole = sbx_utf8_whole(content.data, limit);

		/* Text is cut between characters, so that it stays text. */
		content.size = whole && sbx_utf8_span(content.data, whole) == whole ? whole : limit;
	}
	sbx_json_set_bytes(&result, "content", content.data, content.size);
	sbx_json_set(&result, "size", sbx_json_of_integer(st.st_size));
	sbx_json_set(&result, "truncated", jv_bool(truncated));
	if (truncated)
		sbx_json_set(&result, "nextOffset",
			     sbx_json_of_integer(offset + (int64_t)content.size));
	return sbx_reply(request, result);
}

/* A mode of -1 keeps the old file's. */
static int replace(const char *path, const struct sbx_buf *content, long mode,
		   struct sbx_error *err)
{
	SBX_FREE char *target = sbx_path_follow(path);
	SBX_FREE char *folder = target ? sbx_path_parent(target, NULL) : NULL;
	SBX_DRAFT draft = SBX_DRAFT_INIT;

	if (path[strlen(path) - 1] == '/')
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s names a folder", path);
	if (!target || sbx_path_make(folder) < 0 ||
	    sbx_draft_open(&draft, AT_FDCWD, target, mode < 0 ? 0666 : 0600) < 0 ||
	    sbx_fd_write(draft.fd, content->data, content->size) < 0 ||
	    (mode >= 0 && fchmod(draft.fd, (mode_t)mode) < 0) || fsync(draft.fd) < 0 ||
	    sbx_draft_commit(&draft) < 0)
		return sbx_draft_fail(path, err);
	return 0;
}

int file_write(struct sbx_request *request, struct sbx_error *err)
{
	const char *octal = sbx_json_text(request->args, "mode");
	SBX_BUF content = { 0 };
	char *end = "";
	long mode = octal ? strtol(octal, &end, 8) : -1;

	if (*end || mode > 0777)
		return sbx_fail(err, SBX_INVALID_REQUEST, "mode must be octal, from 0 to 777");
	if (!sbx_json_has(request->args, "content") &&
	    !sbx_json_has(request->args, "contentBase64"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "give content or contentBase64");
	if (sbx_json_bytes(request->args, "content", &content, err) < 0 ||
	    replace(sbx_json_text(request->args, "path"), &content, mode, err) < 0)
		return -1;
	return sbx_reply(request,
			 SBX_OBJECT({ "size", sbx_json_of_integer((int64_t)content.size) }));
}

static void end_lines_in_crlf(struct sbx_buf *text)
{
	struct sbx_buf converted = { 0 };

	for (size_t at = 0; at < text->size; at++) {
		if (text->data[at] == '\n' && (!at || text->data[at - 1] != '\r'))
			sbx_buf_add(&converted, "\r", 1);
		sbx_buf_add(&converted, text->data + at, 1);
	}
	sbx_buf_free(text);
	*text = converted;
}

static bool all_lines_end_in_crlf(const struct sbx_buf *text)
{
	size_t lines = 0;

	for (size_t at = 0; at < text->size; at++) {
		if (text->data[at] == '\n' && (!at || text->data[at - 1] != '\r'))
			return false;
		lines += text->data[at] == '\n';
	}
	return lines > 0;
}

static const char *search(const struct sbx_buf *text, const char *from,
			  const struct sbx_buf *wanted)
{
	return memmem(from, (size_t)(text->data + text->size - from), wanted->data, wanted->size);
}

/* Returns how many it replaced. */
static int64_t substitute(const struct sbx_buf *text, const struct sbx_buf *old,
			  const struct sbx_buf *new, bool all, struct sbx_buf *out,
			  struct sbx_error *err)
{
	const char *from = text->data, *found = search(text, from, old);
	int64_t count = 0;

	if (!found)
		return sbx_fail(err, SBX_NOT_FOUND, "the old text is not in the file");
	if (!all && search(text, found + 1, old))
		return sbx_fail(err, SBX_CONFLICT,
				"the old text stands more than once; give more of it, or set all");
	for (; found; from = found + old->size, found = search(text, from, old), count++) {
		sbx_buf_add(out, from, (size_t)(found - from));
		sbx_buf_add(out, new->data, new->size);
		if (out->size > 2 * EDIT_MAX)
			return sbx_fail(err, SBX_LIMIT_EXCEEDED, "the file would grow past 32 MiB");
	}
	sbx_buf_add(out, from, (size_t)(text->data + text->size - from));
	return count;
}

int file_edit(struct sbx_request *request, struct sbx_error *err)
{
	const char *path = sbx_json_text(request->args, "path");
	struct stat st;
	SBX_FD int fd = sbx_regular_open(AT_FDCWD, path, &st, err);
	SBX_BUF text = { 0 };
	SBX_BUF old = { 0 };
	SBX_BUF new = { 0 };
	SBX_BUF edited = { 0 };
	int64_t count;

	if (fd < 0 || sbx_json_bytes(request->args, "old", &old, err) < 0 ||
	    sbx_json_bytes(request->args, "new", &new, err) < 0)
		return -1;
	if (!old.size)
		return sbx_fail(err, SBX_INVALID_REQUEST, "old must not be empty");
	if (st.st_size > EDIT_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "%s is larger than 16 MiB", path);
	if (sbx_fd_read(fd, &text, EDIT_MAX) < 0)
		return sbx_fail_errno(err, "%s", path);
	/* Callers write "\n" whatever the file has. It keeps its own kind of line end. */
	if (all_lines_end_in_crlf(&text) && !memchr(old.data, '\r', old.size)) {
		end_lines_in_crlf(&old);
		end_lines_in_crlf(&new);
	}
	count = substitute(&text, &old, &new, sbx_json_flag(request->args, "all"), &edited, err);
	if (count < 0)
		return sbx_wrap(err, "%s", path);
	if (replace(path, &edited, -1, err) < 0)
		return -1;
	return sbx_reply(request, SBX_OBJECT({ "replacements", sbx_json_of_integer(count) }));
}
