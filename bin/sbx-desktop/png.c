/* Writes a PNG of 8-bit RGB. ISA-L deflates a screen several times as fast as zlib does. */
#include <arpa/inet.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include "desktop.h"

#define FILTER_NONE 0
#define FILTER_UP 2
#define PNG_MAX SBX_MIB(32)

static void add_number(struct sbx_buf *out, uint32_t number)
{
	sbx_buf_add(out, &(uint32_t){ htonl(number) }, 4);
}

static void add_chunk(struct sbx_buf *out, const char *type, const void *bytes, size_t size)
{
	add_number(out, (uint32_t)size);
	sbx_buf_add(out, type, 4);
	sbx_buf_add(out, bytes, size);
	add_number(out, crc32_gzip_refl(0, (uint8_t *)out->data + out->size - size - 4, size + 4));
}

/* Rows that repeat become zeroes. Others stay as they are: text deflates best unfiltered. */
static void filter(uint8_t *rows, size_t stride, int height)
{
	for (uint8_t *row = rows + stride * (height - 1); row > rows; row -= stride) {
		bool repeats = memcmp(row + 1, row + 1 - stride, stride - 1) == 0;

		if (repeats)
			memset(row, 0, stride);
		row[0] = repeats ? FILTER_UP : FILTER_NONE;
	}
	rows[0] = FILTER_NONE;
}

int png_encode(uint8_t *rows, struct view size, struct sbx_buf *out, struct sbx_error *err)
{
	static struct isal_zstream stream;
	static uint8_t work[ISAL_DEF_LVL2_DEFAULT];
	size_t stride = 1 + 3 * (size_t)size.width, total = stride * size.height;
	size_t room = SBX_MIN(total + total / 8 + 1024, (size_t)PNG_MAX);
	SBX_BUF header = { 0 };
	SBX_BUF deflated = { 0 };

	filter(rows, stride, size.height);
	isal_deflate_stateless_init(&stream);
	stream.level = 2;
	stream.level_buf = work;
	stream.level_buf_size = sizeof(work);
	stream.gzip_flag = IGZIP_ZLIB;
	stream.end_of_stream = 1;
	stream.next_in = rows;
	stream.avail_in = (uint32_t)total;
	stream.next_out = (uint8_t *)sbx_buf_reserve(&deflated, room);
	stream.avail_out = (uint32_t)room;
	if (isal_deflate_stateless(&stream) != COMP_OK)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "the picture is too large; lower maxSize");

	add_number(&header, size.width);
	add_number(&header, size.height);
	/* 8 bits, true colour, and the one way to compress and to filter, not interlaced. */
	sbx_buf_add(&header, (uint8_t[]){ 8, 2, 0, 0, 0 }, 5);
	sbx_buf_add_text(out, "\x89PNG\r\n\x1a\n");
	add_chunk(out, "IHDR", header.data, header.size);
	add_chunk(out, "IDAT", deflated.data, stream.total_out);
	add_chunk(out, "IEND", "", 0);
	return 0;
}
