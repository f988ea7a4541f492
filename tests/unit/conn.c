/* Lines and frames arrive the same however the bytes are cut up, and a bad frame ends it all. */
#include <sys/socket.h>

#include "check.h"
#include "lib/conn.h"
#include "lib/file.h"
#include "lib/loop.h"

static struct sbx_conn *conn;
static struct sbx_buf heard;
static const char *script;
static size_t script_size;
static struct sbx_watch writer;

static void on_closed(void *data)
{
	(void)data;
	sbx_loop_stop();
}

static void on_frame(void *data, enum sbx_channel channel, const char *bytes, size_t size)
{
	(void)data;
	sbx_buf_add(&heard, bytes, size);
	sbx_buf_add(&heard, channel == SBX_STDOUT ? "$" : "?", !size);
}

static void on_line(void *data, jv value, const struct sbx_error *malformed)
{
	static const struct sbx_conn_ops frames = { .line = on_line,
						    .frame = on_frame,
						    .closed = on_closed };

	if (malformed)
		sbx_buf_add_text(&heard, sbx_code_name(malformed->code));
	else
		sbx_json_print(&heard, value);
	sbx_buf_add(&heard, ";", 1);
	if (sbx_json_flag(value, "s"))
		sbx_conn_adopt(conn, &frames, data);
}

static void write_piece(void *data, int events)
{
	size_t size = 1 + check_random() % *(size_t *)data;

	(void)events;
	size = SBX_MIN(size, script_size);
	send(writer.fd, script, size, MSG_NOSIGNAL);
	script += size;
	script_size -= size;
	if (!script_size)
		sbx_watch_close(&writer);
}

static bool gives(const char *bytes, size_t size, const char *expected)
{
	static const struct sbx_conn_ops lines = { .line = on_line, .closed = on_closed };

	for (size_t piece_max = 1; piece_max < 2 * size; piece_max++) {
		int ends[2];

		CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
		script = bytes;
		script_size = size;
		sbx_buf_free(&heard);
		conn = sbx_conn_new(ends[0], 16, &lines, NULL);
		sbx_watch_open(&writer, ends[1], write_piece, &piece_max);
		sbx_watch_set(&writer, SBX_WRITABLE);
		sbx_loop_run();
		sbx_watch_close(&writer);
		if (!sbx_equal(sbx_buf_text(&heard), expected))
			return false;
	}
	return true;
}

#define GIVES(bytes, expected) gives(bytes, sizeof(bytes) - 1, expected)

int main(void)
{
	CHECK(GIVES("\xef\xbb\xbf"
		    "1\r\n\r\n \n[2]\n3",
		    "1;[2];3;"));
	CHECK(GIVES("{\n\"0123456789012345678901234567890123456789\"\n4\n",
		    "invalid_request;limit_exceeded;4;"));
	CHECK(GIVES("{\"s\":true}\n\1\0\0\3a\nb\1\0\0\0\3\0\0\2{}", "{\"s\":true};a\nb${};"));
	CHECK(GIVES("{\"s\":true}\n\11\0\0\1x\1\0\0\1y", "{\"s\":true};"));
	CHECK(GIVES("{\"s\":true}\n\3\1\0\1{}", "{\"s\":true};"));
	return check_failures > 0;
}
