/*
 * Streams a tab to its viewers: each frame is a length (4 bytes, big-endian) and a JPEG. A viewer
 * that is behind finishes its frame and then gets the newest, so none holds up the page or another.
 */
#include <arpa/inet.h>

#include "bin/sbx-browser/browser.h"
#include "lib/helper/helper.h"
#include "lib/text.h"

#define VIEWERS_MAX 16
#define QUALITY 70

struct viewer {
	LIST_ENTRY(viewer) link;
	struct tab *tab;
	struct sbx_watch watch;
	struct sbx_buf unsent;
	/* The number of the last frame that it was given. */
	uint64_t frame;
	bool has_files;
};

struct screencast {
	LIST_HEAD(, viewer) viewers;
	int count;
	struct sbx_buf newest;
	uint64_t frame;
};

static void viewer_close(struct viewer *viewer)
{
	struct tab *tab = viewer->tab;

	LIST_REMOVE(viewer, link);
	sbx_watch_close(&viewer->watch);
	sbx_buf_free(&viewer->unsent);
	free(viewer);
	if (--tab->screencast->count)
		return;
	cdp_tell(tab->cdp, "Page.stopScreencast", jv_invalid());
	sbx_buf_free(&tab->screencast->newest);
	free(tab->screencast);
	tab->screencast = NULL;
}

static void viewer_watch(struct viewer *viewer)
{
	bool behind = viewer->unsent.size || viewer->frame != viewer->tab->screencast->frame;

	sbx_watch_set(&viewer->watch, SBX_HUNG_UP | (behind ? SBX_WRITABLE : 0));
}

static bool viewer_feed(struct viewer *viewer)
{
	struct screencast *cast = viewer->tab->screencast;
	ssize_t sent;

	if (!viewer->unsent.size && viewer->frame != cast->frame) {
		sbx_buf_add(&viewer->unsent, cast->newest.data, cast->newest.size);
		viewer->frame = cast->frame;
	}
	sent = send(viewer->watch.fd, viewer->unsent.data, viewer->unsent.size, MSG_NOSIGNAL);
	if (sent > 0)
		sbx_buf_drop(&viewer->unsent, (size_t)sent);
	return sent >= 0 || errno == EAGAIN;
}

static void on_viewer(void *data, int events)
{
	struct viewer *viewer = data;

	if (events & SBX_HUNG_UP || !viewer_feed(viewer))
		viewer_close(viewer);
	else
		viewer_watch(viewer);
}

void on_screencast_frame(const struct event *event)
{
	struct screencast *cast = event->tab->screencast;
	jv data = sbx_json_get(event->params, "data");
	SBX_BUF frame = { 0 };
	struct viewer *viewer;
	uint32_t length = 0;

	cdp_tell(event->cdp, "Page.screencastFrameAck",
		 SBX_OBJECT({ "sessionId", sbx_json_copy(event->params, "sessionId") }));
	sbx_buf_add(&frame, &length, sizeof(length));
	if (!cast || !sbx_json_as_text(data) ||
	    !sbx_base64_decode(&frame, sbx_json_as_text(data), sbx_json_size(data)))
		return;
	length = htonl((uint32_t)(frame.size - sizeof(length)));
	memcpy(frame.data, &length, sizeof(length));
	sbx_buf_free(&cast->newest);
	cast->newest = frame;
	frame = (struct sbx_buf){ 0 };
	cast->frame++;
	LIST_FOREACH(viewer, &cast->viewers, link)
		viewer_watch(viewer);
}

void screencast_end(struct tab *tab, bool all)
{
	struct viewer *viewer = tab->screencast ? LIST_FIRST(&tab->screencast->viewers) : NULL;

	for (struct viewer *next; viewer; viewer = next) {
		next = LIST_NEXT(viewer, link);
		if (all || !viewer->has_files)
			viewer_close(viewer);
	}
}

int browser_screencast(struct sbx_request *request, struct sbx_error *err)
{
	struct tab *tab = tab_of_request(request, err);
	bool has_files = caller_has_files(request);
	struct viewer *viewer;
	int fd;

	if (!tab)
		return -1;
	if (!sbx_json_flag(request->call, "stream"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "call it with \"stream\": true");
	if (!tab->ready || tab->crashed)
		return sbx_fail(err, SBX_CONFLICT, "the tab has no page to show");
	if (tab->screencast && tab->screencast->count >= VIEWERS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "the tab has %d viewers", VIEWERS_MAX);
	fd = sbx_helper_reply_stream(request,
				     SBX_OBJECT({ "width", jv_number(tab->session->width) },
						{ "height", jv_number(tab->session->height) }));
	if (fd < 0)
		return 0;
	if (!tab->screencast) {
		tab->screencast = SBX_NEW(struct screencast);
		cdp_tell(tab->cdp, "Page.startScreencast",
			 SBX_OBJECT({ "format", jv_string("jpeg") },
				    { "quality", jv_number(QUALITY) }));
	}
	viewer = SBX_NEW(struct viewer);
	*viewer = (struct viewer){ .tab = tab, .has_files = has_files };
	LIST_INSERT_HEAD(&tab->screencast->viewers, viewer, link);
	tab->screencast->count++;
	sbx_watch_open(&viewer->watch, fd, on_viewer, viewer);
	viewer_watch(viewer);
	return 0;
}
