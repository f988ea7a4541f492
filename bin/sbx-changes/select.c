/* Narrows what the provider lists to what the user asked for. */
#include "changes.h"
#include "lib/tree/tree.h"

#define SMALL_FILE_MAX SBX_MIB(1)

char *select_path(const struct review *review, const char *word, struct sbx_error *err)
{
	const char *source = sbx_json_text(review->mount, "source") ?: "";
	const char *target = sbx_json_text(review->mount, "target") ?: "";
	const char *within =
		*word != '/' ? word
			     : (sbx_path_within(word, source) ?: sbx_path_within(word, target));
	SBX_FREE char *copy = sbx_format("/%s/", within ?: "..");
	SBX_BUF path = { 0 };
	char *rest = copy;

	if (!*word || strstr(copy, "/../")) {
		sbx_error_set(err, SBX_INVALID_REQUEST, "\"%s\" is not a path within %s", word,
			      review->source);
		return NULL;
	}
	if (sbx_path_has_git(rest)) {
		sbx_error_set(err, SBX_INVALID_REQUEST,
			      "%s belongs to .git, which is never copied; see diff --bundle", word);
		return NULL;
	}
	for (const char *name; (name = strsep(&rest, "/"));) {
		if (!*name || sbx_equal(name, "."))
			continue;
		sbx_buf_add(&path, "/", path.size > 0);
		sbx_buf_add_text(&path, name);
	}
	return sbx_strdup(sbx_buf_text(&path));
}

static bool is_chosen(const struct review *review, const struct change *change)
{
	for (size_t i = 0; i < review->named_count; i++)
		if (!*review->named[i] || sbx_path_within(change->path, review->named[i]))
			return true;
	return !review->named_count;
}

/* Spares reading a large file again at every later diff. A small one is compared by content. */
static bool is_as_applied(const struct change *change)
{
	return change->base.hashed && change->now.facts.size > SMALL_FILE_MAX &&
	       sbx_facts_same(&change->base.facts, &change->now.facts);
}

/* The empty file on which another mount was put is not the computer's work. */
static bool is_mount_point(const struct review *review, const struct change *change)
{
	const char *target = sbx_json_text(review->mount, "target") ?: "";

	SBX_JSON_EACH(mount, review->mounts) {
		const char *rest =
			sbx_path_within(sbx_json_text(mount.value, "target") ?: "", target);

		if (sbx_equal(rest, change->path))
			return true;
	}
	return false;
}

/* A .gitignore bears on what was named even where it was not named itself. */
static bool is_needed(const struct review *review, const struct change *change)
{
	return !sbx_path_has_git(change->path) && !is_as_applied(change) &&
	       !is_mount_point(review, change) &&
	       (is_chosen(review, change) || strstr(change->path, ".gitignore"));
}

int changes_select(struct review *review)
{
	struct changes *changes = &review->changes;
	size_t count = 0;

	if (list_read(review, changes, is_needed) < 0)
		return -1;
	EACH_CHANGE(change, changes)
		change->skipped = !is_chosen(review, change);
	if (changes_ignore(review) < 0)
		return -1;
	EACH_CHANGE(change, changes) {
		uint32_t mode = change->now.facts.mode;

		if (change->skipped)
			continue;
		if (change->too_deep)
			return sbx_fail(review->err, SBX_LIMIT_EXCEEDED,
					"folders nest deeper than %d, or than a path can name, in "
					"%.200s; name other paths",
					SBX_TREE_DEPTH_MAX, change->path);
		if (mode && !S_ISREG(mode) && !S_ISLNK(mode)) {
			change->now = (struct version){ 0 };
			review->special++;
		}
		changes->items[count++] = *change;
	}
	changes->count = count;
	return 0;
}

void tell_skipped(const struct review *review)
{
	if (review->ignored)
		sbx_log("skipped %zu %s that git ignores", review->ignored,
			review->ignored == 1 ? "file" : "files");
	if (review->special)
		sbx_log("skipped %zu %s", review->special,
			review->special == 1 ? "FIFO or socket" : "FIFOs or sockets");
}
