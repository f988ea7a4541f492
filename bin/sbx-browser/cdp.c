/* The pipe to Chromium: JSON messages, each ending in NUL. A page decides much of what they hold.
 */
#include <malloc.h>

#include "bin/sbx-browser/browser.h"

/* The largest result, with each byte escaped sixfold. */
#define MESSAGE_MAX (6 * SBX_DATA_MAX + SBX_MIB(1))
#define HEAD_SIZE 64
#define LARGE_SIZE SBX_KIB(256)

struct command {
	TAILQ_ENTRY(command) link;
	int id;
	char cdp[CDP_ID_SIZE];
	const char *method;
	cdp_callback *callback;
	void *data;
	bool doomed;
};

static TAILQ_HEAD(, command) commands = TAILQ_HEAD_INITIALIZER(commands);
static struct sbx_watch reader, writer;
static struct sbx_buf input, output;
static struct sbx_deferred flushing;
static struct sbx_timer trimming;
static sbx_callback *on_lost;
/* The message being read is too long, and only its head is kept. */
static bool overlong;

void cdp_id_copy(char id[CDP_ID_SIZE], const char *text)
{
	snprintf(id, CDP_ID_SIZE, "%s", text ?: "");
}

static void command_end(struct command *command, jv result, const struct sbx_error *err)
{
	TAILQ_REMOVE(&commands, command, link);
	command->callback(command->data, result, err);
	free(command);
}

/* The UTF-16 unit that an escape at `at` stands for, or 0. */
static unsigned long escaped_unit(const char *at, const char *end)
{
	char digits[5] = "";

	if (end - at < 6 || at[0] != '\\' || at[1] != 'u' || (at[2] | 0x20) != 'd')
		return 0;
	memcpy(digits, at + 2, 4);
	return strtoul(digits, NULL, 16);
}

/* JavaScript's strings may hold half of a pair, which UTF-8 cannot. */
static void mend_surrogates(char *text, size_t size)
{
	const char *end = text + size;

	for (char *at = text; at < end && (at = memchr(at, '\\', (size_t)(end - at)));) {
		unsigned long unit = escaped_unit(at, end);

		if (unit >> 10 == 0x36 && escaped_unit(at + 6, end) >> 10 == 0x37) {
			at += 12;
			continue;
		}
		if (unit >> 11 == 0x1b)
			memcpy(at + 2, (char[]){ 'f', 'f', 'f', 'd' }, 4);
		at += 2;
	}
}

static int parse(char *text, size_t size, jv *message, struct sbx_error *err)
{
	if (overlong)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "the page's answer is too large");
	mend_surrogates(text, size);
	return sbx_json_parse(text, size, message, err) < 0 ? sbx_wrap(err, "the page's answer")
							    : 0;
}

static void take_reply(long id, char *text, size_t size)
{
	SBX_JSON message = jv_invalid();
	struct command *command;
	struct sbx_error err;

	TAILQ_FOREACH(command, &commands, link)
		if (command->id == id)
			break;
	if (!command)
		return;
	if (parse(text, size, &message, &err) < 0) {
		command_end(command, jv_invalid(), &err);
	} else if (sbx_json_has(message, "error")) {
		sbx_error_set(&err, SBX_CONFLICT, "%s: %s", command->method,
			      sbx_json_text(sbx_json_get(message, "error"), "message") ?: "failed");
		command_end(command, jv_invalid(), &err);
	} else {
		command_end(command, sbx_json_get(message, "result"), NULL);
	}
}

/* Chromium puts the id or the method first, so what nobody awaits is never parsed. */
static void take_message(char *text, size_t size)
{
	const char *id = sbx_after(text, "{\"id\":"), *method = sbx_after(text, "{\"method\":\"");
	event_handler *handler = method ? event_find(method, strcspn(method, "\"")) : NULL;
	SBX_JSON message = jv_invalid();
	struct sbx_error err;

	if (id)
		take_reply(strtol(id, NULL, 10), text, size);
	else if (handler && parse(text, size, &message, &err) == 0)
		event_deliver(handler, message);
}

static void trim(void *unused)
{
	(void)unused;
	malloc_trim(0);
}

static void take_piece(const char *piece, size_t size, bool last)
{
	overlong |= input.size + size > MESSAGE_MAX;
	if (overlong)
		input.size = SBX_MIN(input.size, HEAD_SIZE);
	else
		sbx_buf_add(&input, piece, size);
	if (!last)
		return;

	SBX_BUF whole = input;

	input = (struct sbx_buf){ 0 };
	take_message(sbx_buf_text(&whole), whole.size);
	if (whole.capacity > LARGE_SIZE)
		sbx_timer_ensure(&trimming, 100, trim, NULL);
	overlong = false;
}

static void on_readable(void *unused, int events)
{
	/* Not sbx_scratch: callbacks run while this is in use. */
	static char chunk[SBX_KIB(128)];
	ssize_t got = read(reader.fd, chunk, sizeof(chunk));

	(void)unused, (void)events;
	if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
		on_lost(NULL);
	for (ssize_t at = 0; at < got && reader.open;) {
		size_t size = strnlen(chunk + at, (size_t)(got - at));

		take_piece(chunk + at, size, at + (ssize_t)size < got);
		at += (ssize_t)size + 1;
	}
}

static void flush(void *unused)
{
	ssize_t sent = write(writer.fd, output.data, output.size);

	(void)unused;
	if (sent > 0)
		sbx_buf_drop(&output, (size_t)sent);
	/* The reader hears of a hang-up. */
	if (!output.size || (sent < 0 && errno != EAGAIN && errno != EINTR))
		sbx_buf_free(&output);
	sbx_watch_set(&writer, output.size ? SBX_WRITABLE : 0);
}

static void on_writable(void *unused, int events)
{
	(void)events;
	flush(unused);
}

void cdp_open(int read_fd, int write_fd, sbx_callback *lost)
{
	/* A fixed threshold: glibc's own grows with the largest block, and keeps that much. */
	mallopt(M_MMAP_THRESHOLD, SBX_MIB(1));
	on_lost = lost;
	sbx_watch_open(&reader, read_fd, on_readable, NULL);
	sbx_watch_open(&writer, write_fd, on_writable, NULL);
	sbx_watch_set(&reader, SBX_READABLE);
}

void cdp_close(const struct sbx_error *err)
{
	sbx_watch_close(&reader);
	sbx_watch_close(&writer);
	sbx_defer_cancel(&flushing);
	sbx_buf_free(&input);
	sbx_buf_free(&output);
	overlong = false;
	cdp_abandon(NULL, err);
}

static struct command *command_doomed(void)
{
	struct command *command;

	TAILQ_FOREACH(command, &commands, link)
		if (command->doomed)
			break;
	return command;
}

/* In two passes, because callbacks send and forget commands. */
void cdp_abandon(const char *cdp, const struct sbx_error *err)
{
	struct command *command;

	TAILQ_FOREACH(command, &commands, link)
		command->doomed |= !cdp || sbx_equal(command->cdp, cdp);
	while ((command = command_doomed()))
		command_end(command, jv_invalid(), err);
}

void cdp_send(const char *cdp, const char *method, jv params, cdp_callback *callback, void *data)
{
	static int last_id;
	SBX_JSON owned = params;

	if (!writer.open)
		return;
	last_id = last_id % INT32_MAX + 1;
	sbx_buf_add_text(&output, "{");
	sbx_json_put(&output, "id", jv_number(last_id));
	sbx_json_put_text(&output, "method", method);
	sbx_json_put_text(&output, "sessionId", cdp);
	sbx_json_put(&output, "params", owned);
	sbx_buf_add(&output, "}", 2);
	sbx_defer(&flushing, flush, NULL);
	if (!callback)
		return;

	struct command *command = SBX_NEW(struct command);

	*command = (struct command){
		.id = last_id, .method = method, .callback = callback, .data = data
	};
	cdp_id_copy(command->cdp, cdp);
	TAILQ_INSERT_TAIL(&commands, command, link);
}

void cdp_tell(const char *cdp, const char *method, jv params)
{
	cdp_send(cdp, method, params, NULL, NULL);
}

void cdp_forget(const void *data)
{
	for (struct command *command = TAILQ_FIRST(&commands), *next; command; command = next) {
		next = TAILQ_NEXT(command, link);
		if (command->data == data) {
			TAILQ_REMOVE(&commands, command, link);
			free(command);
		}
	}
}
