/* The tree of a tab's frames, as Chromium's events tell it. */
#include "bin/sbx-browser/browser.h"

struct frame *frame_main(struct tab *tab)
{
	return TAILQ_FIRST(&tab->frames);
}

struct frame *frame_find(struct tab *tab, const char *id)
{
	struct frame *frame;

	TAILQ_FOREACH(frame, &tab->frames, link)
		if (sbx_equal(frame->id, id))
			break;
	return frame;
}

static bool frame_within(const struct frame *frame, const struct frame *ancestor)
{
	while (frame && frame != ancestor)
		frame = frame->parent;
	return frame;
}

static void frame_free(struct tab *tab, struct frame *frame)
{
	settle_note_end(tab, frame->id);
	TAILQ_REMOVE(&tab->frames, frame, link);
	free(frame);
}

/* From the last, so that no frame outlives its parent. */
static void frame_empty(struct tab *tab, struct frame *frame)
{
	for (struct frame *each = TAILQ_LAST(&tab->frames, frames), *previous; each != frame;
	     each = previous) {
		previous = TAILQ_PREV(each, frames, link);
		if (frame_within(each, frame))
			frame_free(tab, each);
	}
}

void frame_remove(struct tab *tab, struct frame *frame)
{
	frame_empty(tab, frame);
	frame_free(tab, frame);
}

void frames_drop(struct tab *tab, const char *cdp)
{
	struct frame *frame;

	TAILQ_FOREACH(frame, &tab->frames, link)
		if (sbx_equal(frame->cdp, cdp))
			break;
	if (frame)
		frame_remove(tab, frame);
}

static void frame_renew(struct tab *tab, struct frame *frame)
{
	static uint64_t documents;

	frame_empty(tab, frame);
	frame->document = ++documents;
	frame->world = 0;
}

struct frame *frame_place(struct tab *tab, const char *id, const char *parent_id, const char *cdp)
{
	struct frame *frame = frame_find(tab, id), *parent = frame_find(tab, parent_id);

	if (!frame) {
		if (!id || (!parent && frame_main(tab)))
			return NULL;
		frame = SBX_NEW(struct frame);
		*frame = (struct frame){ .parent = parent };
		cdp_id_copy(frame->id, id);
		TAILQ_INSERT_TAIL(&tab->frames, frame, link);
	} else if (!frame->parent || sbx_equal(frame->cdp, cdp)) {
		return frame;
	}
	cdp_id_copy(frame->cdp, cdp);
	frame_renew(tab, frame);
	return frame;
}

void on_frame_attached(const struct event *event)
{
	frame_place(event->tab, sbx_json_text(event->params, "frameId"),
		    sbx_json_text(event->params, "parentFrameId"), event->cdp);
}

void on_frame_detached(const struct event *event)
{
	struct frame *frame = frame_find(event->tab, sbx_json_text(event->params, "frameId"));

	if (frame && frame->parent && !sbx_equal(sbx_json_text(event->params, "reason"), "swap"))
		frame_remove(event->tab, frame);
}

void on_frame_navigated(const struct event *event)
{
	jv info = sbx_json_get(event->params, "frame");
	struct tab *tab = event->tab;
	struct frame *frame = frame_find(tab, sbx_json_text(info, "id"));
	const char *url = sbx_json_text(info, "unreachableUrl") ?: sbx_json_text(info, "url") ?: "";

	/* A raw client may have sent it there. */
	if (sbx_after(sbx_after(url, "view-source:") ?: url, "file:"))
		session_mark_files(tab->session);
	if (!frame)
		return;
	frame_renew(tab, frame);
	if (frame->parent)
		return;

	SBX_JSON page = SBX_OBJECT(
		{ "url", jv_string_fmt("%s%s", url, sbx_json_text(info, "urlFragment") ?: "") },
		{ "title", jv_string("") });

	tab_note(tab, page);
	tab->crashed = false;
}

void on_frame_moved(const struct event *event)
{
	if (sbx_equal(sbx_json_text(event->params, "frameId"), event->tab->target))
		tab_note(event->tab, event->params);
}
