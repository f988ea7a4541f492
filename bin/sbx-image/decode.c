/* Inflates a blob as it arrives, and hashes both sides. Its first bytes say what it is. */
#include <isa-l/igzip_lib.h>
#include <zstd.h>

#include "work.h"

/* Past this much, a blob may inflate at most so many times. */
#define BOMB_FREE_BYTES SBX_MIB(256)
#define BOMB_RATIO 200
#define CHUNK_SIZE SBX_KIB(256)

struct decoder {
	const struct layer *layer;
	int fd;
	int (*step)(struct decoder *decoder, const char *bytes, size_t size, struct sbx_error *err);
	char magic[4];
	int64_t taken, given;
	/* The blob's is needed only where it differs from the tar's, and is to be checked. */
	struct sbx_hasher *blob, *tar;
	/* Within a gzip member or a zstd frame. */
	bool midway;
	struct inflate_state gzip;
	struct isal_gzip_header header;
	bool in_header;
	ZSTD_DStream *zstd;
	size_t filled;
	char chunk[CHUNK_SIZE];
};

struct decoder *decoder_new(const struct layer *layer, int fd)
{
	struct decoder *decoder = SBX_NEW(struct decoder);

	decoder->layer = layer;
	decoder->fd = fd;
	decoder->tar = sbx_hasher_new();
	return decoder;
}

void decoder_free(struct decoder **decoder)
{
	sbx_hasher_free(&(*decoder)->blob);
	sbx_hasher_free(&(*decoder)->tar);
	ZSTD_freeDStream((*decoder)->zstd);
	free(*decoder);
}

int inflation_check(int64_t taken, int64_t given, struct sbx_error *err)
{
	if (given <= BOMB_FREE_BYTES + BOMB_RATIO * taken)
		return 0;
	return sbx_fail(err, SBX_LIMIT_EXCEEDED, "it inflates to more than %d times its size",
			BOMB_RATIO);
}

static int give(struct decoder *decoder, const char *bytes, size_t size, struct sbx_error *err)
{
	decoder->given += (int64_t)size;
	if (inflation_check(decoder->taken, decoder->given, err) < 0)
		return -1;
	if (decoder->given > 2 * IMAGE_BYTES_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "the archive does not end");
	if (sbx_fd_write(decoder->fd, bytes, size) < 0)
		return sbx_fail_errno(err, "pass the archive on");
	sbx_hasher_add(decoder->tar, bytes, size);
	return 0;
}

static int flush(struct decoder *decoder, struct sbx_error *err)
{
	size_t size = decoder->filled;

	decoder->filled = 0;
	return give(decoder, decoder->chunk, size, err);
}

/* isal_inflate() would read the header too, but forgets one that comes in pieces. */
static bool inflate_some(struct decoder *decoder)
{
	int status = ISAL_DECOMP_OK;

	if (decoder->in_header)
		status = isal_read_gzip_header(&decoder->gzip, &decoder->header);
	decoder->in_header = status == ISAL_END_INPUT;
	return decoder->in_header ||
	       (status == ISAL_DECOMP_OK && isal_inflate(&decoder->gzip) == ISAL_DECOMP_OK);
}

/* A blob may be many members, one after another. Tape blocks pad the last with zeroes. */
static int step_gzip(struct decoder *decoder, const char *bytes, size_t size, struct sbx_error *err)
{
	struct inflate_state *state = &decoder->gzip;

	for (bool full = false; size || (full && decoder->midway);) {
		if (!decoder->midway && !*bytes) {
			bytes++, size--;
			continue;
		}
		if (!decoder->midway) {
			isal_inflate_init(state);
			state->crc_flag = ISAL_GZIP_NO_HDR_VER;
			decoder->header = (struct isal_gzip_header){ 0 };
			decoder->in_header = true;
		}
		state->next_in = (uint8_t *)bytes;
		state->avail_in = (uint32_t)size;
		state->next_out = (uint8_t *)decoder->chunk + decoder->filled;
		state->avail_out = (uint32_t)(CHUNK_SIZE - decoder->filled);
		if (!inflate_some(decoder))
			return sbx_fail(err, SBX_INVALID_REQUEST, "its gzip data is corrupt");
		bytes += size - state->avail_in;
		size = state->avail_in;
		decoder->midway = state->block_state != ISAL_BLOCK_FINISH;
		decoder->filled = CHUNK_SIZE - state->avail_out;
		full = !state->avail_out;
		if (full && flush(decoder, err) < 0)
			return -1;
	}
	return 0;
}

static int step_zstd(struct decoder *decoder, const char *bytes, size_t size, struct sbx_error *err)
{
	ZSTD_inBuffer in = { bytes, size };

	for (bool full = false; in.pos < in.size || (full && decoder->midway);) {
		ZSTD_outBuffer out = { decoder->chunk, CHUNK_SIZE, decoder->filled };
		size_t wanted = ZSTD_decompressStream(decoder->zstd, &out, &in);

		if (ZSTD_isError(wanted))
			return sbx_fail(err, SBX_INVALID_REQUEST, "its zstd data is corrupt: %s",
					ZSTD_getErrorName(wanted));
		decoder->midway = wanted > 0;
		decoder->filled = out.pos;
		full = out.pos == out.size;
		if (full && flush(decoder, err) < 0)
			return -1;
	}
	return 0;
}

static void recognize(struct decoder *decoder)
{
	const char *magic = decoder->magic;
	bool skippable = (magic[0] & 0xf0) == 0x50 && memcmp(magic + 1, "\x2a\x4d\x18", 3) == 0;

	decoder->step = give;
	if (memcmp(magic, "\x1f\x8b\x08", 3) == 0) {
		decoder->step = step_gzip;
	} else if (skippable || memcmp(magic, "\x28\xb5\x2f\xfd", 4) == 0) {
		decoder->step = step_zstd;
		decoder->zstd = ZSTD_createDStream();
		if (!decoder->zstd)
			abort();
	}
	if (decoder->step != give && decoder->layer->digest)
		decoder->blob = sbx_hasher_new();
}

static int take(struct decoder *decoder, const char *bytes, size_t size, struct sbx_error *err)
{
	if (decoder->blob)
		sbx_hasher_add(decoder->blob, bytes, size);
	return decoder->step(decoder, bytes, size, err);
}

int decoder_feed(struct decoder *decoder, const char *bytes, size_t size, struct sbx_error *err)
{
	int64_t before = decoder->taken, stated = decoder->layer->size;
	size_t head = 0;

	decoder->taken += (int64_t)size;
	if (stated >= 0 && decoder->taken > stated)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"it is longer than the %lld bytes that its manifest gives",
				(long long)stated);
	if (!decoder->step) {
		head = SBX_MIN(size, sizeof(decoder->magic) - (size_t)before);
		memcpy(decoder->magic + before, bytes, head);
		if (decoder->taken < (int64_t)sizeof(decoder->magic))
			return 0;
		recognize(decoder);
		if (take(decoder, decoder->magic, sizeof(decoder->magic), err) < 0)
			return -1;
	}
	return take(decoder, bytes + head, size - head, err);
}

int decoder_feed_all(struct decoder *decoder, int fd, struct sbx_error *err)
{
	static char bytes[CHUNK_SIZE];

	for (ssize_t got; (got = read(fd, bytes, sizeof(bytes)));) {
		if (got < 0)
			return sbx_fail_errno(err, "read the archive");
		if (decoder_feed(decoder, bytes, (size_t)got, err) < 0)
			return -1;
	}
	return 0;
}

int decoder_finish(struct decoder *decoder, char digits[SBX_DIGEST_SIZE], struct sbx_error *err)
{
	const struct layer *layer = decoder->layer;
	char blob[SBX_DIGEST_SIZE];

	if (!decoder->taken)
		return sbx_fail(err, SBX_INVALID_REQUEST, "the archive is empty");
	if (!decoder->step || decoder->midway || decoder->taken < layer->size)
		return sbx_fail(err, SBX_INVALID_REQUEST, "the archive is cut short");
	if (flush(decoder, err) < 0)
		return -1;
	sbx_hasher_end(decoder->tar, digits);
	if (decoder->blob)
		sbx_hasher_end(decoder->blob, blob);
	if (layer->digest &&
	    !sbx_equal(decoder->blob ? blob : digits, sbx_digest_digits(layer->digest)))
		return sbx_fail(err, SBX_INVALID_REQUEST, "it does not match its digest, %s",
				layer->digest);
	if (layer->diff_id && !sbx_equal(digits, sbx_digest_digits(layer->diff_id)))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"its content does not match the digest in the image's config, %s",
				layer->diff_id);
	return 0;
}
