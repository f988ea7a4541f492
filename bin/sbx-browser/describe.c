/*
 * A whole page as text. The script describes one frame, in parts: text, and the frames that lie
 * between. Each of those is then described in its place.
 */
#include "bin/sbx-browser/element.h"

#define DESCRIPTION_MAX SBX_MIB(4)
#define FRAMES_MAX 64
/* How deep closed shadow roots are looked for within each other. */
#define PROBES_MAX 4
#define RETRY_MS 20

static void next_part(struct action *action);
static void read_frame(struct action *action, struct frame *frame);

static void description_clear(struct description *description)
{
	sbx_buf_free(&description->text);
	/* Before the first use they are zeroes. */
	if (description->done) {
		jv_free(description->parts);
		jv_free(description->part);
	}
}

void description_release(struct action *action)
{
	description_clear(action->state);
	script_release(action);
}

static void on_adopted(void *data, jv result, const struct sbx_error *err)
{
	struct action *action = data;
	struct description *description = action->state;
	struct frame *frame = script_frame(action);
	const char *root = sbx_json_text(sbx_json_get(result, "object"), "objectId");

	if (!err && root && frame)
		cdp_tell(frame->cdp, "Runtime.callFunctionOn",
			 SBX_OBJECT({ "objectId", jv_string(root) },
				    { "functionDeclaration",
				      jv_string("function () { adopt(this); }") }));
	if (--description->adoptions)
		return;
	if (frame)
		read_frame(action, frame);
	else
		script_lost(action);
}

/* Hands the closed roots to the script, and reads the frame again. Mostly there are none. */
static void on_hosts(struct action *action, jv hosts)
{
	struct description *description = action->state;
	struct frame *frame = script_frame(action);

	description->adoptions = 0;
	SBX_JSON_EACH(host, hosts) {
		jv shadow = sbx_json_get(sbx_json_get(host.value, "value"), "shadowRoot");
		jv root = sbx_json_get(shadow, "value");

		if (!sbx_equal(sbx_json_text(root, "mode"), "closed"))
			continue;
		description->adoptions++;
		action_ask(action, frame->cdp, "DOM.resolveNode",
			   SBX_OBJECT({ "backendNodeId", sbx_json_copy(root, "backendNodeId") },
				      { "executionContextId", sbx_json_of_integer(frame->world) },
				      { "objectGroup", jv_string(WORLD_NAME) }),
			   on_adopted, action);
	}
	if (!description->adoptions)
		next_part(action);
}

static void on_frame_read(struct action *action, jv result)
{
	struct description *description = action->state;

	sbx_json_set(&description->part, "read", jv_copy(result));
	if (sbx_json_flag(result, "hosts"))
		script_inspect(action, script_frame(action), "hosts.splice(0)", on_hosts);
	else
		next_part(action);
}

static void read_frame(struct action *action, struct frame *frame)
{
	struct description *description = action->state;
	jv args = jv_copy(action->args);

	if (sbx_json_has(description->part, "parent"))
		sbx_json_set(&args, "ref", jv_invalid());
	sbx_json_set(&args, "indent", sbx_json_copy(description->part, "indent"));
	sbx_json_set(&args, "room", sbx_json_of_integer(DESCRIPTION_MAX - description->text.size));
	sbx_json_set(&args, "probe", jv_bool(description->probes++ < PROBES_MAX));
	script_call(action, frame, "describe", args, on_frame_read);
}

/* One frame that is busy or going away does not keep the others from being read. */
static void skip_frame(struct action *action, jv unused)
{
	struct description *description = action->state;
	SBX_FREE char *line =
		sbx_format("%*s# This frame did not answer.\n",
			   (int)sbx_json_integer(description->part, "indent", 0) & 0xfff, "");

	(void)unused;
	if (!sbx_json_has(description->part, "read"))
		sbx_buf_add_text(&description->text, line);
	next_part(action);
}

static void on_owner(struct action *action, jv owner)
{
	struct description *description = action->state;
	struct frame *frame = frame_find(action->tab, sbx_json_text(owner, "frameId"));

	if (!frame || frame->parent != script_frame(action)) {
		skip_frame(action, jv_invalid());
		return;
	}
	cdp_id_copy(frame->owner_ref, sbx_json_text(description->part, "ref"));
	read_frame(action, frame);
}

/* Takes what was read of the current frame, if anything. */
static void push_parts(struct description *description)
{
	jv read = sbx_json_get(description->part, "read"), parts = sbx_json_get(read, "parts");

	description->matches += sbx_json_integer(read, "matches", 0);
	description->cut |= sbx_json_flag(read, "cut");
	for (size_t i = sbx_json_size(parts); i--;) {
		jv part = jv_copy(sbx_json_at(parts, i));

		if (sbx_json_is(part, JV_KIND_OBJECT))
			sbx_json_set(&part, "parent", jv_string(description->script.frame));
		sbx_json_append(&description->parts, part);
	}
}

static void next_part(struct action *action)
{
	struct description *description = action->state;

	action_forget(action);
	push_parts(description);
	for (size_t count; (count = sbx_json_size(description->parts));) {
		jv part = jv_copy(sbx_json_at(description->parts, count - 1));
		struct frame *parent = frame_find(action->tab, sbx_json_text(part, "parent"));

		sbx_json_replace(&description->part, part);
		description->parts = jv_array_slice(description->parts, 0, (int)count - 1);
		sbx_buf_add_text(&description->text, sbx_json_as_text(part) ?: "");
		if (!parent)
			continue;
		if (++description->frames > FRAMES_MAX ||
		    description->text.size >= DESCRIPTION_MAX) {
			description->cut = true;
			continue;
		}
		description->probes = 0;
		description->script.gone = skip_frame;
		action_pause(action, GRACE_MS, skip_frame);
		script_inspect_ref(action, parent, sbx_json_text(part, "ref"), on_owner);
		return;
	}
	description->done(action, jv_invalid());
}

static void describe_again(struct action *action, jv unused)
{
	(void)unused;
	describe(action, ((struct description *)action->state)->done);
}

static void on_page_left(struct action *action, jv unused)
{
	(void)unused;
	action_pause(action, RETRY_MS, describe_again);
}

void describe(struct action *action, action_step *done)
{
	struct description *description = action->state;
	struct frame *frame = script_frame_of_ref(action);

	if (!frame)
		return;
	description_clear(description);
	*description = (struct description){ .script = description->script,
					     .parts = jv_array(),
					     .part = jv_object(),
					     .done = done };
	description->script.gone = sbx_json_has(action->args, "ref") ? NULL : on_page_left;
	read_frame(action, frame);
}
