/* Finds and describes windows. Any of them may go between two questions, or lie about itself. */
#include <xcb/res.h>

#include "desktop.h"
#include "lib/text.h"

#define PROPERTY_MAX 1024
#define TITLE_MAX 256
/* How deep in its frame a window manager may put a window, and how many parts it may give it. */
#define FRAME_DEPTH_MAX 3
#define FRAME_PARTS_MAX 32
#define ANCESTORS_MAX 64

xcb_get_property_reply_t *window_property(xcb_window_t window, xcb_atom_t name, uint8_t format)
{
	xcb_get_property_reply_t *reply =
		ASK(get_property, false, window, name, XCB_ATOM_ANY, 0, PROPERTY_MAX / 4);

	if (reply && reply->format == format && reply->value_len)
		return reply;
	free(reply);
	return NULL;
}

bool window_ordinary(xcb_window_t window)
{
	SBX_FREE xcb_get_window_attributes_reply_t *its = ASK(get_window_attributes, window);

	return its && its->map_state == XCB_MAP_STATE_VIEWABLE && !its->override_redirect &&
	       its->_class == XCB_WINDOW_CLASS_INPUT_OUTPUT;
}

/* A window manager marks the program's own window, within the frame, with WM_STATE. */
static xcb_window_t marked_within(xcb_window_t window, int depth)
{
	SBX_FREE void *state = window_property(window, display.atoms[ATOM_WM_STATE], 32);
	SBX_FREE xcb_query_tree_reply_t *tree = state || !depth ? NULL : ASK(query_tree, window);
	xcb_window_t found = state ? window : XCB_NONE;

	for (int i = 0; tree && !found && i < SBX_MIN(tree->children_len, FRAME_PARTS_MAX); i++)
		found = marked_within(xcb_query_tree_children(tree)[tree->children_len - 1 - i],
				      depth - 1);
	return found;
}

/* What a child of the root stands for in the list, or XCB_NONE. */
static xcb_window_t listed_as(xcb_window_t top, bool managed)
{
	xcb_window_t window = managed ? marked_within(top, FRAME_DEPTH_MAX) : top;

	return window && window_ordinary(window) ? window : XCB_NONE;
}

bool windows_managed(void)
{
	SBX_FREE xcb_get_window_attributes_reply_t *root = ASK(get_window_attributes, display.root);

	return root && root->all_event_masks & XCB_EVENT_MASK_SUBSTRUCTURE_REDIRECT;
}

void windows_list(struct windows *windows)
{
	SBX_FREE xcb_query_tree_reply_t *tree = ASK(query_tree, display.root);
	bool managed = windows_managed();

	windows->count = 0;
	windows->truncated = false;
	for (int i = tree ? tree->children_len : 0; i-- && !windows->truncated;) {
		xcb_window_t window = listed_as(xcb_query_tree_children(tree)[i], managed);

		if (window && windows->count == WINDOWS_MAX)
			windows->truncated = true;
		else if (window)
			windows->ids[windows->count++] = window;
	}
}

bool windows_have(const struct windows *windows, xcb_window_t window)
{
	for (size_t i = 0; i < windows->count; i++)
		if (windows->ids[i] == window)
			return true;
	return false;
}

xcb_window_t window_focused(void)
{
	SBX_FREE xcb_get_input_focus_reply_t *focus =
		xcb_get_input_focus_reply(display.xcb, xcb_get_input_focus(display.xcb), NULL);
	xcb_window_t window = focus ? focus->focus : XCB_NONE;

	for (int i = 0; i < ANCESTORS_MAX && window > XCB_INPUT_FOCUS_POINTER_ROOT; i++) {
		SBX_FREE xcb_query_tree_reply_t *tree = ASK(query_tree, window);

		if (tree && tree->parent == display.root)
			return listed_as(window, windows_managed());
		window = tree ? tree->parent : XCB_NONE;
	}
	return XCB_NONE;
}

pid_t window_pid(xcb_window_t window)
{
	const xcb_query_extension_reply_t *res = xcb_get_extension_data(display.xcb, &xcb_res_id);
	xcb_res_client_id_spec_t wanted = { window, XCB_RES_CLIENT_ID_MASK_LOCAL_CLIENT_PID };
	SBX_FREE xcb_res_query_client_ids_reply_t *reply =
		display.local && res && res->present ? ASK(res_query_client_ids, 1, &wanted) : NULL;

	if (!reply || !reply->num_ids)
		return 0;
	return (pid_t)*xcb_res_client_id_value_value(
		xcb_res_query_client_ids_ids_iterator(reply).data);
}

void window_send(xcb_window_t window, bool to_manager, enum atom type,
		 xcb_client_message_data_t data)
{
	xcb_client_message_event_t event = {
		.response_type = XCB_CLIENT_MESSAGE,
		.format = 32,
		.window = window,
		.type = display.atoms[type],
		.data = data,
	};

	xcb_send_event(display.xcb, false, to_manager ? display.root : window,
		       to_manager ? XCB_EVENT_MASK_SUBSTRUCTURE_REDIRECT : 0, (const char *)&event);
}

/* The last string of a property, as one short line that a terminal would not obey; or absent. */
static jv text_of(xcb_window_t window, xcb_atom_t name)
{
	SBX_FREE xcb_get_property_reply_t *property = window_property(window, name, 8);
	SBX_BUF text = { 0 };

	if (!property)
		return jv_invalid();

	const uint8_t *bytes = xcb_get_property_value(property);
	/* STRING is Latin-1, though many programs put UTF-8 in it. */
	size_t whole = sbx_utf8_whole((const char *)bytes, property->value_len);
	bool latin = property->type == XCB_ATOM_STRING &&
		     sbx_utf8_span((const char *)bytes, property->value_len) <
			     (property->bytes_after ? whole : property->value_len);

	for (size_t i = 0; i < property->value_len; i++)
		if (!bytes[i] && i + 1 < property->value_len)
			sbx_buf_drop(&text, text.size);
		else if (latin && bytes[i] >= 0x80)
			sbx_buf_add(&text, (uint8_t[]){ 0xc0 | bytes[i] >> 6, bytes[i] & 0xbf }, 2);
		else
			sbx_buf_add(&text, &bytes[i], 1);
	if (text.size > TITLE_MAX)
		text.size = sbx_utf8_whole(text.data, TITLE_MAX);

	SBX_FREE char *printable = sbx_text_printable(sbx_buf_text(&text));

	return jv_string(printable);
}

static jv title_of(xcb_window_t window)
{
	jv title = text_of(window, display.atoms[ATOM_NET_WM_NAME]);

	if (!sbx_json_as_text(title))
		title = text_of(window, XCB_ATOM_WM_NAME);
	return sbx_json_as_text(title) ? title : jv_string("");
}

jv window_describe(xcb_window_t window, xcb_window_t focused, struct view view)
{
	SBX_FREE xcb_get_geometry_reply_t *size = ASK(get_geometry, window);
	SBX_FREE xcb_translate_coordinates_reply_t *at =
		ASK(translate_coordinates, window, display.root, 0, 0);
	pid_t pid = window_pid(window);
	jv described;

	if (!size || !at)
		return jv_invalid();
	described = SBX_OBJECT({ "windowId", jv_number(window) }, { "title", title_of(window) },
			       { "class", text_of(window, XCB_ATOM_WM_CLASS) },
			       { "pid", pid ? jv_number(pid) : jv_invalid() },
			       { "focused", jv_bool(window == focused) });
	view_put_area(view, (xcb_rectangle_t){ at->dst_x, at->dst_y, size->width, size->height },
		      &described);
	return described;
}

int desktop_windows(struct sbx_request *request, jv *result, struct sbx_error *err)
{
	xcb_window_t focused = window_focused();
	struct view view = view_of(request);
	jv list = jv_array();
	struct windows windows;

	(void)err;
	windows_list(&windows);
	for (size_t i = 0; i < windows.count; i++) {
		jv described = window_describe(windows.ids[i], focused, view);

		if (sbx_json_is(described, JV_KIND_OBJECT))
			sbx_json_append(&list, described);
	}
	sbx_json_set(result, "windows", list);
	sbx_json_set(result, "truncated", sbx_json_of_flag(windows.truncated));
	return 0;
}
