/* The decoder of layers. The input is a blob. */
#include <sys/mman.h>

#include "bin/sbx-image/work.h"
#include "fuzz.h"

static bool decode(const char *bytes, size_t size, enum fuzz_cut cut, struct sbx_buf *tar)
{
	char digits[SBX_DIGEST_SIZE], expected[SBX_DIGEST_SIZE];

	sbx_digest(digits, "", bytes, size);

	SBX_FREE char *digest = sbx_format("sha256:%s", digits);
	struct layer layer = { digest, (int64_t)size };
	SBX_FD int fd = memfd_create("tar", MFD_CLOEXEC);
	SBX_AUTO(decoder_free) struct decoder *decoder = decoder_new(&layer, fd);
	struct sbx_error err;

	for (size_t at = 0, piece; at < size; at += piece) {
		piece = fuzz_piece(cut, bytes, size, at);

		SBX_FREE char *copy = fuzz_copy(bytes + at, piece);

		if (decoder_feed(decoder, copy, piece, &err) < 0)
			return false;
	}
	if (decoder_finish(decoder, digits, &err) < 0) {
		REQUIRE(!strstr(err.message, "digest"));
		return false;
	}
	REQUIRE(lseek(fd, 0, SEEK_SET) == 0 && sbx_fd_read(fd, tar, SBX_GIB(1)) == 0);
	sbx_digest(expected, "", tar->data, tar->size);
	REQUIRE(sbx_equal(digits, expected));
	return true;
}

FUZZ_TARGET
{
	SBX_BUF whole = { 0 };
	bool sound = decode(bytes, size, FUZZ_WHOLE, &whole);

	/* zstd is stricter with a frame that it gets whole. */
	for (enum fuzz_cut cut = FUZZ_BYTES; cut < FUZZ_CUTS; cut++) {
		SBX_BUF pieced = { 0 };
		bool also = decode(bytes, size, cut, &pieced);

		REQUIRE(also == sound || bytes[0] != '\x1f');
		REQUIRE(!also || !sound || fuzz_same(&whole, &pieced));
	}
}
