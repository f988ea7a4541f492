/*
 * Prints changes as a patch from the host's files as they are now. libgit2 makes the hunks; the
 * headers are ours, since it knows no modes for buffers. Names and contents are hostile.
 */
#include <limits.h>

#include "changes.h"
#include "lib/id.h"
#include "lib/text.h"

#define CONFLICT_SUFFIX ".sbx-conflict"
#define NO_ID "0000000000000000000000000000000000000000"

struct side {
	/* As git has it; 0 for no file. */
	uint32_t mode;
	const char *bytes;
	size_t size;
};

struct printer {
	struct review *review;
	FILE *out;
	bool terminal;
	/* What follows the header of one file. */
	struct sbx_buf body;
	bool binary, harmful;
};

/* As git quotes it. Allocates. */
static char *quote(const char *side, const char *prefix, const char *path)
{
	SBX_FREE char *name = sbx_format("%s%s%s", side, prefix, path);
	char *quoted = sbx_alloc(4 * strlen(name) + 3), *end = stpcpy(quoted, "\"");

	for (const unsigned char *at = (unsigned char *)name; *at; at++)
		if (*at < ' ' || *at > '~')
			end += snprintf(end, 5, "\\%03o", *at);
		else
			end += snprintf(end, 3, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
	*end = '"';
	if (strchr(quoted, '\\'))
		return quoted;
	return memcpy(quoted, name, strlen(name) + 1);
}

/* Whether a terminal would obey something in a line, and so could hide what is around it. */
static bool is_harmful(const char *line, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		unsigned char byte = (unsigned char)line[i];
		unsigned char next = i + 1 < size ? (unsigned char)line[i + 1] : 0;

		if ((byte < ' ' && byte != '\t' && byte != '\n' && byte != '\f' &&
		     !(byte == '\r' && next == '\n')) ||
		    byte == 0x7f || (byte == 0xc2 && next >= 0x80 && next < 0xa0))
			return true;
	}
	return false;
}

static void add_shown(struct sbx_buf *body, const char *line, size_t size)
{
	bool ends = line[size - 1] == '\n';
	SBX_FREE char *text = sbx_format("%.*s", (int)(size - ends), line);
	SBX_FREE char *shown = sbx_text_printable(text);

	sbx_buf_add_text(body, shown);
	sbx_buf_add(body, "\n", ends);
}

static int add_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
		    const git_diff_line *line, void *data)
{
	struct printer *printer = data;
	bool harmful = is_harmful(line->content, line->content_len);

	(void)delta;
	(void)hunk;
	if (line->origin == GIT_DIFF_LINE_FILE_HDR)
		return 0;
	printer->binary |= line->origin == GIT_DIFF_LINE_BINARY;
	printer->harmful |= harmful;
	if (strchr(" +-", line->origin))
		sbx_buf_add(&printer->body, &line->origin, 1);
	if (harmful && printer->terminal)
		add_shown(&printer->body, line->content, line->content_len);
	else
		sbx_buf_add(&printer->body, line->content, line->content_len);
	return 0;
}

static int make_body(struct printer *printer, struct side old, struct side new, bool binary)
{
	git_diff_options options;
	git_patch *patch = NULL;
	int status;

	git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
	options.flags = GIT_DIFF_SHOW_BINARY | GIT_DIFF_INDENT_HEURISTIC |
			(binary ? GIT_DIFF_FORCE_BINARY : GIT_DIFF_FORCE_TEXT);
	printer->body.size = 0;
	printer->binary = printer->harmful = false;
	if (old.size == new.size && (!old.size || !memcmp(old.bytes, new.bytes, old.size)))
		return 0;
	status = git_patch_from_buffers(&patch, old.bytes, old.size, NULL, new.bytes, new.size,
					NULL, &options);
	if (status == 0)
		status = git_patch_print(patch, add_line, printer);
	git_patch_free(patch);
	return status;
}

static int id_of(struct side side, char text[sizeof(NO_ID)])
{
	git_oid id = { 0 };

	if (side.mode && git_odb_hash(&id, side.bytes, side.size, GIT_OBJECT_BLOB) < 0)
		return -1;
	return git_oid_tostr(text, sizeof(NO_ID), &id) ? 0 : -1;
}

static bool has_nul(struct side side)
{
	return side.size && memchr(side.bytes, '\0', side.size);
}

static void print_name(FILE *out, const char *mark, struct side side, const char *name)
{
	fprintf(out, "%s %s%s\n", mark, side.mode ? name : "/dev/null",
		side.mode && strchr(name, ' ') ? "\t" : "");
}

static int print_file(struct printer *printer, const char *path, struct side old, struct side new)
{
	SBX_FREE char *a = quote("a/", printer->review->prefix, path);
	SBX_FREE char *b = quote("b/", printer->review->prefix, path);
	char old_id[sizeof(NO_ID)], new_id[sizeof(NO_ID)];
	FILE *out = printer->out;

	/* A saved patch may be shown later, so there text with controls goes encoded. */
	if (id_of(old, old_id) < 0 || id_of(new, new_id) < 0 ||
	    make_body(printer, old, new, has_nul(old) || has_nul(new)) < 0 ||
	    (printer->harmful && !printer->terminal && make_body(printer, old, new, true) < 0))
		return git_fail(printer->review->err, "compare %s", path);
	fprintf(out, "diff --git %s %s\n", a, b);
	if (!old.mode || !new.mode)
		fprintf(out, "%s file mode %o\n", new.mode ? "new" : "deleted",
			old.mode | new.mode);
	else if (old.mode != new.mode)
		fprintf(out, "old mode %o\nnew mode %o\n", old.mode, new.mode);
	if (old.mode == new.mode)
		fprintf(out, "index %s..%s %o\n", old_id, new_id, new.mode);
	else if (!sbx_equal(old_id, new_id))
		fprintf(out, "index %s..%s\n", old_id, new_id);
	if (printer->body.size && !printer->binary) {
		print_name(out, "---", old, a);
		print_name(out, "+++", new, b);
	}
	if (printer->body.size)
		fwrite(printer->body.data, 1, printer->body.size, out);
	return ferror(out) ? sbx_fail_errno(printer->review->err, "write the patch") : 0;
}

static struct side computers_side(const struct review *review, const struct change *change)
{
	return (struct side){ git_mode(&change->now), content_of(review, change),
			      change->now.facts.size };
}

static int print_change(struct printer *printer, const struct change *change)
{
	struct side old = { git_mode(&change->host) },
		    new = computers_side(printer->review, change);
	const struct side none = { 0 };
	SBX_BUF content = { 0 };

	if (old.mode && host_read(printer->review, change, &content) < 0)
		return -1;
	old.bytes = sbx_buf_text(&content);
	old.size = content.size;
	if (!old.mode || !new.mode || S_ISLNK(old.mode) == S_ISLNK(new.mode))
		return print_file(printer, change->path, old, new);
	return print_file(printer, change->path, old, none) < 0
		       ? -1
		       : print_file(printer, change->path, none, new);
}

/* A path that neither side has. The suffix goes on the first component that is in the way. */
static char *path_beside(const struct review *review, const struct change *change)
{
	size_t end = change->blocked_at ?: strlen(change->path), start = end;

	while (start && change->path[start - 1] != '/')
		start--;

	size_t kept = SBX_MIN(end, start + NAME_MAX - 32);

	for (uint64_t attempt = kept < end;; attempt++) {
		SBX_FREE char *tag =
			sbx_format("-%08x", (unsigned)sbx_hash(attempt, change->path, end));
		SBX_FREE char *stem = sbx_format("%.*s" CONFLICT_SUFFIX "%s", (int)kept,
						 change->path, attempt ? tag : "");

		if (faccessat(review->source_fd, stem, F_OK, AT_SYMLINK_NOFOLLOW) < 0 &&
		    !change_find(&review->changes, stem))
			return sbx_format("%s%s", stem, change->path + end);
	}
}

static int print_conflict(struct printer *printer, const struct change *change)
{
	if (!change->now.facts.mode) {
		sbx_log("conflict: %s was deleted in the computer and changed on the host; the "
			"patch leaves it",
			change->path);
		return 0;
	}

	SBX_FREE char *beside = path_beside(printer->review, change);

	sbx_log("conflict: %s was changed on both sides; the patch adds the computer's as %s",
		change->path, beside);
	return print_file(printer, beside, (struct side){ 0 },
			  computers_side(printer->review, change));
}

/* git takes no patch of 1 GiB. A side that is not known yet counts as empty. */
static int check_size(struct review *review)
{
	const struct change *largest = NULL;
	uint64_t total = 0, most = 0;

	EACH_CHANGE(change, &review->changes) {
		uint64_t size =
			SBX_MIN(change->now.facts.size, SPOOL_MAX) + change->host.facts.size;

		total += change->verdict == SETTLED ? 0 : size;
		if (size > most) {
			most = size;
			largest = change;
		}
	}
	if (largest && total > PATCH_MAX)
		return sbx_fail(
			review->err, SBX_LIMIT_EXCEEDED,
			"the files of a patch may have 512 MiB, and the largest here is %s; "
			"name other paths, or use --json and apply",
			largest->path);
	return 0;
}

int patch_prepare(struct review *review)
{
	if (check_size(review) < 0 || contents_fetch_all(review) < 0 || changes_judge(review) < 0)
		return -1;
	return check_size(review);
}

int patch_write(struct review *review, FILE *out)
{
	struct printer printer = { review, out, isatty(fileno(out)) };
	int status = 0;

	EACH_CHANGE(change, &review->changes) {
		if (status == 0 && change->verdict == CHANGED)
			status = print_change(&printer, change);
		if (status == 0 && change->verdict == CONFLICT)
			status = print_conflict(&printer, change);
	}
	sbx_buf_free(&printer.body);
	return status;
}
