/*
 * Keeps the latest output of a background command, both outputs in the order of their coming, so
 * that one cursor serves for the two. The command never waits for a reader: the oldest goes.
 */
#include "devd.h"
#include "lib/text.h"

#define BACKLOG_MAX SBX_MIB(1)
#define CHUNK_SIZE SBX_KIB(16)

struct chunk {
	STAILQ_ENTRY(chunk) link;
	int which;
	struct sbx_buf bytes;
};

void backlog_init(struct backlog *log)
{
	*log = (struct backlog){ 0 };
	STAILQ_INIT(&log->chunks);
}

static void drop_oldest(struct backlog *log)
{
	struct chunk *chunk = STAILQ_FIRST(&log->chunks);

	STAILQ_REMOVE_HEAD(&log->chunks, link);
	log->start += (int64_t)chunk->bytes.size;
	log->cost -= sizeof(*chunk) + chunk->bytes.size;
	sbx_buf_free(&chunk->bytes);
	free(chunk);
}

static void append(struct backlog *log, int which, const char *bytes, size_t size)
{
	struct chunk *chunk = log->newest;

	if (!chunk || chunk->which != which || chunk->bytes.size >= CHUNK_SIZE) {
		chunk = log->newest = SBX_NEW(struct chunk);
		chunk->which = which;
		STAILQ_INSERT_TAIL(&log->chunks, chunk, link);
		log->cost += sizeof(*chunk);
	}
	sbx_buf_add(&chunk->bytes, bytes, size);
	log->end += (int64_t)size;
	log->cost += size;
	/* Only while a full backlog would remain without it. */
	while (log->cost - STAILQ_FIRST(&log->chunks)->bytes.size > BACKLOG_MAX)
		drop_oldest(log);
}

void backlog_add(struct backlog *log, int which, const char *bytes, size_t size)
{
	struct sbx_buf *partial = &log->partial[which];
	size_t whole;

	sbx_buf_add(partial, bytes, size);
	whole = size ? sbx_utf8_whole(partial->data, partial->size) : partial->size;
	if (whole)
		append(log, which, partial->data, whole);
	sbx_buf_drop(partial, whole);
}

int64_t backlog_read(const struct backlog *log, int64_t cursor, size_t limit, struct sbx_buf out[2])
{
	const struct chunk *chunk;
	int64_t offset = log->start;

	cursor = SBX_MAX(cursor, offset);
	STAILQ_FOREACH(chunk, &log->chunks, link) {
		size_t skip = (size_t)SBX_MIN(cursor - offset, (int64_t)chunk->bytes.size);
		size_t rest = chunk->bytes.size - skip;
		size_t size =
			rest <= limit ? rest : sbx_utf8_whole(chunk->bytes.data + skip, limit);

		sbx_buf_add(&out[chunk->which], chunk->bytes.data + skip, size);
		cursor += (int64_t)size;
		if (size < rest)
			break;
		offset += (int64_t)chunk->bytes.size;
		limit -= size;
	}
	return cursor;
}

void backlog_free(struct backlog *log)
{
	while (!STAILQ_EMPTY(&log->chunks))
		drop_oldest(log);
	sbx_buf_free(&log->partial[0]);
	sbx_buf_free(&log->partial[1]);
}
