/*
 * Compares three versions of each path: the base, the host's and the computer's. Where it cannot
 * be shown that one side has left a path alone, that path is a conflict.
 */
#include "changes.h"
#include "lib/tree/scan.h"

uint32_t git_mode(const struct version *version)
{
	uint32_t mode = version->facts.mode;

	return S_ISREG(mode) ? S_IFREG | (mode & S_IXUSR ? 0755 : 0644) : mode & S_IFMT;
}

static bool may_be_same(const struct version *a, const struct version *b)
{
	return git_mode(a) == git_mode(b) && (!git_mode(a) || a->facts.size == b->facts.size);
}

static bool same(const struct version *a, const struct version *b)
{
	return may_be_same(a, b) &&
	       (!git_mode(a) || (a->hashed && b->hashed &&
				 !memcmp(a->facts.hash, b->facts.hash, sizeof(a->facts.hash))));
}

static int hash(struct review *review, struct version *version, const char *bytes, size_t size)
{
	git_oid id;

	if (git_odb_hash(&id, bytes ?: "", size, GIT_OBJECT_BLOB) < 0)
		return git_fail(review->err, "hash a file");
	memcpy(version->facts.hash, id.id, sizeof(version->facts.hash));
	version->hashed = true;
	return 0;
}

/* A copy up keeps the time. Asked only once the host's content, which could tell, is gone. */
static bool only_copied_up(const struct change *change)
{
	return !change->base.hashed && may_be_same(&change->now, &change->base) &&
	       change->now.facts.mtime_ns == change->base.facts.mtime_ns;
}

static int judge(struct review *review, struct change *change)
{
	struct version *base = &change->base, *host = &change->host, *now = &change->now;
	/* The times of what was applied are the computer's, not the host's. */
	bool untouched = !base->hashed && sbx_facts_same(&base->facts, &host->facts);
	bool copied = only_copied_up(change);
	SBX_BUF content = { 0 };

	if (!untouched && base->facts.mode && !base->hashed) {
		SBX_FREE char *path = sbx_format("%s%s", review->prefix, change->path);

		repository_recall(&review->repository, path, base);
	}
	if (change->fetched && hash(review, now, content_of(review, change), now->facts.size) < 0)
		return -1;
	if (host->facts.mode &&
	    (may_be_same(host, now) || (base->hashed && may_be_same(host, base))) &&
	    (host_read(review, change, &content) < 0 ||
	     hash(review, host, content.data, content.size) < 0))
		return -1;
	if (same(now, host))
		change->verdict = SETTLED;
	else if (untouched || same(host, base))
		change->verdict = CHANGED;
	else if (same(now, base) || copied)
		change->verdict = UNCHANGED;
	else
		change->verdict = CONFLICT;
	return 0;
}

static bool is_deleted(const struct review *review, const char *path)
{
	const struct change *change = change_find(&review->changes, path);

	return change && change->verdict == CHANGED && !change->now.facts.mode;
}

struct clearing {
	const struct review *review;
	bool stays;
};

static int find_survivor(struct sbx_scan *scan, int dir_fd, const char *name, const struct stat *st)
{
	struct clearing *clearing = scan->data;

	if (!clearing->stays && S_ISDIR(st->st_mode) && !sbx_path_has_git(name))
		return sbx_scan_folder(scan, dir_fd, name);
	clearing->stays |= !is_deleted(clearing->review, scan->path);
	return 0;
}

/* A file can take the place of a folder, or the reverse, only if all that is in its way goes. */
static int judge_room(struct review *review, struct change *change)
{
	struct clearing clearing = { review };

	if (change->blocked_at) {
		SBX_FREE char *obstacle = sbx_format("%.*s", (int)change->blocked_at, change->path);

		clearing.stays = !is_deleted(review, obstacle);
	} else if (change->host_folder) {
		struct sbx_scan scan = { find_survivor, &clearing, review->err };

		snprintf(scan.path, sizeof(scan.path), "%s", change->path);
		if (sbx_scan_folder(&scan, review->source_fd, change->path) < 0)
			return -1;
	}
	if (clearing.stays)
		change->verdict = CONFLICT;
	return 0;
}

static bool needs_comparing(const struct review *review, const struct change *change)
{
	(void)review;
	return may_be_same(&change->now, &change->host) || may_be_same(&change->now, &change->base);
}

int changes_judge(struct review *review)
{
	EACH_CHANGE(change, &review->changes)
		if (host_look(review, change) < 0)
			return -1;
	if (contents_fetch(review, &review->changes, needs_comparing) < 0)
		return -1;
	EACH_CHANGE(change, &review->changes)
		/* One that went after it was listed is in the middle of something, not deleted. */
		if ((change->now.facts.mode || !change->fetched) && judge(review, change) < 0)
			return -1;
	EACH_CHANGE(change, &review->changes)
		if (change->verdict == CHANGED && change->now.facts.mode &&
		    judge_room(review, change) < 0)
			return -1;
	return 0;
}
