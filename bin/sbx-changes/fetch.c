/* Takes lists and contents from the provider. Both are the computer's work, and hostile. */
#include <sys/mman.h>

#include "changes.h"

/* Questions that await answers. They must fit in a socket, or each side would wait for the other.
 */
#define WINDOW_SIZE SBX_KIB(32)
#define QUESTION_SIZE 64

static int out_of_turn(struct review *review)
{
	return sbx_fail(review->err, SBX_INTERNAL, "the provider sent a record out of turn");
}

/* A folder that is changing may give a name twice. */
static void sort_once_each(struct changes *changes)
{
	size_t count = 0;

	qsort(changes->items, changes->count, sizeof(struct change), sbx_compare_names);
	EACH_CHANGE(change, changes)
		if (!count || !sbx_equal(changes->items[count - 1].path, change->path))
			changes->items[count++] = *change;
	changes->count = count;
}

int list_read(struct review *review, struct changes *changes, change_test *keeps)
{
	struct version base = { 0 };
	struct sbx_record record;
	size_t capacity = 64;

	*changes = (struct changes){ sbx_alloc(capacity * sizeof(struct change)) };
	while (sbx_records_get(&review->provider, &record, review->err) == 0) {
		struct change change = { (char *)record.text, base, .now.facts = record.facts,
					 .too_deep = record.kind == SBX_RECORD_TOO_DEEP };

		base = (struct version){ 0 };
		if (record.kind == SBX_RECORD_END) {
			sort_once_each(changes);
			return 0;
		}
		if (record.kind == SBX_RECORD_BASE || record.kind == SBX_RECORD_APPLIED) {
			base = (struct version){ record.facts, record.kind == SBX_RECORD_APPLIED };
			continue;
		}
		if (record.kind != SBX_RECORD_NOW && !change.too_deep)
			return out_of_turn(review);
		if (!keeps(review, &change))
			continue;
		if (changes->count == SBX_RECORDS_MAX)
			return sbx_fail(review->err, SBX_LIMIT_EXCEEDED,
					"more than %d paths have changed; name some of them",
					SBX_RECORDS_MAX);
		if (changes->count == capacity)
			changes->items =
				sbx_realloc(changes->items, (capacity *= 2) * sizeof(change));
		change.path = sbx_strdup(change.path);
		changes->items[changes->count++] = change;
	}
	return -1;
}

struct change *change_find(const struct changes *changes, const char *path)
{
	return bsearch(&path, changes->items, changes->count, sizeof(struct change),
		       sbx_compare_names);
}

int folder_is_kept(struct review *review, const char *path, bool *kept)
{
	struct sbx_record record = { SBX_RECORD_LOOK, path };

	if (sbx_records_put(&review->provider, &record, review->err) < 0 ||
	    sbx_records_get(&review->provider, &record, review->err) < 0)
		return -1;
	*kept = S_ISDIR(record.facts.mode);
	return record.kind == SBX_RECORD_NOW ? 0 : out_of_turn(review);
}

char *scratch_template(void)
{
	const char *folder = getenv("TMPDIR");

	/* Not /tmp, which is often memory. */
	return sbx_format("%s/sbx-changes.XXXXXX", folder && *folder ? folder : "/var/tmp");
}

static int spool_open(struct review *review)
{
	SBX_FREE char *path = scratch_template();

	review->spool_fd = mkostemp(path, O_CLOEXEC);
	if (review->spool_fd < 0 || unlink(path) < 0)
		return sbx_fail_errno(review->err, "make %s", path);
	return 0;
}

static int check_size(struct review *review, const char *path, uint64_t size, uint64_t before)
{
	if (size > FILE_MAX)
		return sbx_fail(review->err, SBX_LIMIT_EXCEEDED,
				"%s has more than 1 GiB; name other paths, and take it with sbx-cp",
				path);
	if (before + size > SPOOL_MAX)
		return sbx_fail(review->err, SBX_LIMIT_EXCEEDED,
				"the changed files have more than 4 GiB; name some of them");
	return 0;
}

static int receive(struct review *review, struct change *change)
{
	struct sbx_record record;
	size_t size = 0;

	while (sbx_records_get(&review->provider, &record, review->err) == 0) {
		if (record.kind == SBX_RECORD_NOW && sbx_equal(record.text, change->path)) {
			bool there = S_ISREG(record.facts.mode) || S_ISLNK(record.facts.mode);

			change->now = (struct version){ record.facts };
			change->now.facts.mode = there ? record.facts.mode : 0;
			change->now.facts.size = size;
			change->fetched = true;
			change->offset = review->spool_size;
			review->spool_size += size;
			return 0;
		}
		if (record.kind != SBX_RECORD_DATA)
			return out_of_turn(review);
		size += record.size;
		if (check_size(review, change->path, size, review->spool_size) < 0)
			return -1;
		if (sbx_fd_write(review->spool_fd, record.text, record.size) < 0)
			return sbx_fail_errno(review->err, "keep %s in TMPDIR", change->path);
	}
	return -1;
}

static int exchange(struct review *review, struct change **queue, size_t count)
{
	for (size_t asked = 0, done = 0; done < count;) {
		for (size_t bytes = 0; asked < count && bytes < WINDOW_SIZE; asked++) {
			struct sbx_record question = { SBX_RECORD_READ, queue[asked]->path };

			bytes += QUESTION_SIZE + strlen(question.text);
			if (sbx_records_put(&review->provider, &question, review->err) < 0)
				return -1;
		}
		while (done < asked)
			if (receive(review, queue[done++]) < 0)
				return -1;
	}
	return 0;
}

int contents_fetch(struct review *review, struct changes *changes, change_test *wanted)
{
	SBX_FREE struct change **queue = sbx_alloc((changes->count + 1) * sizeof(struct change *));
	size_t count = 0, mapped = review->spool_size;
	uint64_t bytes = mapped;

	EACH_CHANGE(change, changes) {
		if (change->fetched || !change->now.facts.mode || !wanted(review, change))
			continue;
		if (check_size(review, change->path, change->now.facts.size, bytes) < 0)
			return -1;
		bytes += change->now.facts.size;
		queue[count++] = change;
	}
	if ((count && review->spool_fd < 0 && spool_open(review) < 0) ||
	    exchange(review, queue, count) < 0)
		return -1;
	if (review->spool_size == mapped)
		return 0;
	if (mapped)
		munmap(review->spool, mapped);
	review->spool = mmap(NULL, review->spool_size, PROT_READ, MAP_SHARED, review->spool_fd, 0);
	return review->spool == MAP_FAILED ? sbx_fail_errno(review->err, "map the changes") : 0;
}

const char *content_of(const struct review *review, const struct change *change)
{
	return change->now.facts.size ? review->spool + change->offset : "";
}

static bool always(const struct review *review, const struct change *change)
{
	(void)review;
	(void)change;
	return true;
}

int contents_fetch_all(struct review *review)
{
	return contents_fetch(review, &review->changes, always);
}
