/*
 * click, hover and scroll. The script finds a point of the element, each frame around it carries
 * the point outwards, and the events then go in at the top, as a mouse's would.
 */
#include "bin/sbx-browser/element.h"

struct pointer {
	struct script script;
	/* The document that was aimed into. */
	char frame[CDP_ID_SIZE];
	uint64_t document;
	/* Called with the point in the main frame's viewport. */
	action_step *fire;
};

static void on_aimed(struct action *action, jv point)
{
	struct pointer *pointer = action->state;
	struct frame *frame = script_frame(action);

	if (!frame->parent) {
		pointer->fire(action, point);
		return;
	}
	script_call(action, frame->parent, "aimThrough",
		    SBX_OBJECT({ "ref", jv_string(frame->owner_ref) },
			       { "x", sbx_json_copy(point, "x") },
			       { "y", sbx_json_copy(point, "y") }),
		    on_aimed);
}

static jv unscaled(const struct action *action, const char *axis)
{
	double scale = action->tab->shot_scale > 0 ? action->tab->shot_scale : 1;

	if (!sbx_json_has(action->args, axis))
		return jv_invalid();
	return jv_number((double)sbx_json_integer(action->args, axis, 0) / scale);
}

static void aim(struct action *action, bool click, action_step *fire)
{
	struct pointer *pointer = action->state;
	struct frame *frame = script_frame_of_ref(action);

	if (!frame)
		return;
	pointer->fire = fire;
	pointer->document = frame->document;
	cdp_id_copy(pointer->frame, frame->id);
	script_call(action, frame, sbx_json_has(action->args, "ref") ? "aim" : "aimAt",
		    SBX_OBJECT({ "ref", sbx_json_copy(action->args, "ref") },
			       { "click", jv_bool(click) }, { "x", unscaled(action, "x") },
			       { "y", unscaled(action, "y") },
			       { "fullPage", jv_bool(action->tab->shot_full_page) }),
		    on_aimed);
}

/* Asks the document that was aimed into how it went. If it has gone, the events had their effect.
 */
static void conclude(struct action *action, const char *verb)
{
	struct pointer *pointer = action->state;
	struct frame *frame = frame_find(action->tab, pointer->frame);

	pointer->script.gone = action_done;
	if (frame && frame->document == pointer->document)
		script_call(action, frame, verb, jv_copy(action->args), script_finish);
	else
		action_done(action, jv_invalid());
}

/* Consumes `more`, which may be absent. */
static void add_mouse_event(jv *events, const char *type, jv point, jv more)
{
	jv params = SBX_OBJECT({ "type", jv_string(type) }, { "x", sbx_json_copy(point, "x") },
			       { "y", sbx_json_copy(point, "y") });

	sbx_json_merge(&params, more);
	jv_free(more);
	input_add(events, "Input.dispatchMouseEvent", params);
}

static void on_clicked(struct action *action, jv unused)
{
	(void)unused;
	conclude(action, "landed");
}

static void fire_click(struct action *action, jv point)
{
	const char *button = sbx_json_text(action->args, "button") ?: "left";
	SBX_JSON events = jv_array();

	add_mouse_event(&events, "mouseMoved", point, jv_invalid());
	for (int count = 1; count <= sbx_json_integer(action->args, "count", 1); count++) {
		jv press = SBX_OBJECT({ "button", jv_string(button) },
				      { "clickCount", jv_number(count) });

		add_mouse_event(&events, "mousePressed", point, jv_copy(press));
		add_mouse_event(&events, "mouseReleased", point, press);
	}
	input_send(action, action->tab->cdp, events, on_clicked);
}

static void fire_hover(struct action *action, jv point)
{
	SBX_JSON events = jv_array();

	add_mouse_event(&events, "mouseMoved", point, jv_invalid());
	input_send(action, action->tab->cdp, events, action_done);
}

static void on_scrolled(struct action *action, jv unused)
{
	(void)unused;
	conclude(action, "scrolled");
}

static void fire_wheel(struct action *action, jv point)
{
	SBX_JSON events = jv_array();

	add_mouse_event(&events, "mouseMoved", point, jv_invalid());
	add_mouse_event(&events, "mouseWheel", point,
			SBX_OBJECT({ "deltaX",
				     sbx_json_of_integer(sbx_json_integer(action->args, "dx", 0)) },
				   { "deltaY", sbx_json_of_integer(
						       sbx_json_integer(action->args, "dy", 0)) }));
	input_send(action, action->tab->cdp, events, on_scrolled);
}

static void click_start(struct action *action)
{
	aim(action, true, fire_click);
}

static void hover_start(struct action *action)
{
	aim(action, false, fire_hover);
}

static void scroll_start(struct action *action)
{
	if (sbx_json_has(action->args, "dx") || sbx_json_has(action->args, "dy"))
		aim(action, false, fire_wheel);
	else
		script_start(action, "reveal", script_finish);
}

static int check_place(const struct sbx_request *request, struct sbx_error *err)
{
	bool by_ref = sbx_json_has(request->args, "ref");

	if (sbx_json_has(request->args, "x") == by_ref ||
	    sbx_json_has(request->args, "y") == by_ref)
		return sbx_fail(err, SBX_INVALID_REQUEST, "give either ref, or x and y");
	return 0;
}

int browser_click(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { click_start, sizeof(struct pointer),
						 script_release };

	/* The middle button pastes what was last selected. */
	if (sbx_equal(sbx_json_text(request->args, "button"), "middle") &&
	    clipboard_admit(request, err) < 0)
		return -1;
	return check_place(request, err) < 0 ? -1 : action_run(request, &kind, err);
}

int browser_hover(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { hover_start, sizeof(struct pointer),
						 script_release };

	return check_place(request, err) < 0 ? -1 : action_run(request, &kind, err);
}

int browser_scroll(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { scroll_start, sizeof(struct pointer),
						 script_release };

	if (!sbx_json_has(request->args, "ref") && !sbx_json_has(request->args, "dx") &&
	    !sbx_json_has(request->args, "dy"))
		return sbx_fail(err, SBX_INVALID_REQUEST, "give ref, dx or dy");
	return action_run(request, &kind, err);
}
