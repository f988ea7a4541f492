/* The actions that read a page: snapshot, find and wait. */
#include "bin/sbx-browser/element.h"
#include "lib/text.h"

#define SNAPSHOT_DEFAULT SBX_KIB(40)
#define NOTE_MAX 160
#define POLL_MS 50

/* Where the first line at or after an offset begins. Within a line, text could pass for one. */
static size_t line_start(const char *text, size_t size, size_t offset)
{
	if (!offset || offset >= size)
		return SBX_MIN(offset, size);
	return (size_t)(strchrnul(text + offset - 1, '\n') - text) + 1;
}

/* As many whole lines as fit, or else the start of one. */
static size_t fitting(const char *text, size_t size, size_t room)
{
	if (size <= room)
		return size;

	const char *end = memrchr(text, '\n', room);

	return end ? (size_t)(end + 1 - text) : sbx_utf8_whole(text, room ? room - 1 : 0);
}

static void on_described(struct action *action, jv unused)
{
	struct description *description = action->state;
	const char *text = sbx_buf_text(&description->text);
	size_t total = description->text.size;
	size_t max = (size_t)sbx_json_integer(action->args, "maxBytes", SNAPSHOT_DEFAULT);
	size_t start = SBX_MIN(
		total, line_start(text, total, sbx_json_integer(action->args, "offset", 0)));
	bool truncated = description->cut || total - start > max;
	bool noted = truncated && max >= 2 * (size_t)NOTE_MAX;
	size_t size = fitting(text + start, total - start, max - (noted ? NOTE_MAX : 0));
	size_t next = line_start(text, total, start + SBX_MAX(size, 1));
	SBX_FREE char *note =
		next < total
			? sbx_format("# Cut short at byte %zu of %zu. Read on with offset %zu, "
				     "or narrow with ref, interactive or find.\n",
				     next, total, next)
			: sbx_strdup("# Cut short: too large to describe whole. Narrow with ref, "
				     "interactive or find.\n");
	SBX_BUF shown = { 0 };

	(void)unused;
	sbx_buf_add(&shown, text + start, size);
	if (size && text[start + size - 1] != '\n')
		sbx_buf_add_text(&shown, "\n");
	sbx_buf_add_text(&shown, noted ? note : "");
	if (sbx_json_has(action->args, "text"))
		sbx_json_set(&action->result, "matches", sbx_json_of_integer(description->matches));
	if (next < total)
		sbx_json_set(&action->result, "nextOffset", sbx_json_of_integer((int64_t)next));
	action_finish(action, SBX_OBJECT({ "snapshot", jv_string(sbx_buf_text(&shown)) },
					 { "truncated", jv_bool(truncated) },
					 { "totalBytes", sbx_json_of_integer((int64_t)total) }));
}

static void snapshot_start(struct action *action)
{
	describe(action, on_described);
}

int browser_snapshot(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { snapshot_start, sizeof(struct description),
						 description_release, .reads = true };

	return action_run(request, &kind, err);
}

static int check_sought(const struct sbx_request *request, struct sbx_error *err)
{
	const char *text = sbx_json_text(request->args, "text");

	if (text && !text[strspn(text, " \t\r\n")])
		return sbx_fail(err, SBX_INVALID_REQUEST, "text is blank");
	return 0;
}

int browser_find(struct sbx_request *request, struct sbx_error *err)
{
	return check_sought(request, err) < 0 ? -1 : browser_snapshot(request, err);
}

static void search(struct action *action, jv unused);

static void on_searched(struct action *action, jv unused)
{
	const struct description *description = action->state;
	/* What has not been parsed yet has not gone. */
	bool over = sbx_json_flag(action->args, "gone")
			    ? !description->matches && !action->tab->parsing
			    : description->matches > 0;

	if (over)
		action_done(action, unused);
	else
		action_pause(action, POLL_MS, search);
}

static void search(struct action *action, jv unused)
{
	(void)unused;
	describe(action, on_searched);
}

static void on_time_passed(struct action *action, jv unused)
{
	(void)unused;
	action_answer(action);
}

static void wait_start(struct action *action)
{
	if (sbx_json_has(action->args, "text")) {
		search(action, jv_invalid());
		return;
	}
	/* Here the time is not a limit, but the point. */
	sbx_timer_stop(&action->deadline);
	action_pause(action, sbx_json_integer(action->args, "timeoutMs", 0), on_time_passed);
}

int browser_wait(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { wait_start, sizeof(struct description),
						 description_release };

	return check_sought(request, err) < 0 ? -1 : action_run(request, &kind, err);
}
