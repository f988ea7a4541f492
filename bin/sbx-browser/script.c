/* Calls the script of page/ in a frame's isolated world, which gets it on first use. */
#include <inttypes.h>

#include "bin/sbx-browser/element.h"

static const char source[] =
#include "page-script.h"
	;

static void evaluate(struct action *action);

void script_release(struct action *action)
{
	sbx_buf_free(&((struct script *)action->state)->expression);
}

static void refuse_stale(struct action *action)
{
	action_refuse(action, SBX_STALE_REF, "%s is not in the page now: take a new snapshot",
		      sbx_json_text(action->args, "ref") ?: "the document");
}

/* Outside the main frame, a ref begins with the number of its document. */
static char *ref_prefix(const struct frame *frame)
{
	return frame->parent ? sbx_format("f%" PRIu64 "e", frame->document) : sbx_strdup("e");
}

struct frame *script_frame_of_ref(struct action *action)
{
	const char *ref = sbx_json_text(action->args, "ref");
	struct frame *frame;

	TAILQ_FOREACH(frame, &action->tab->frames, link) {
		SBX_FREE char *prefix = ref_prefix(frame);

		if (!ref || sbx_after(ref, prefix))
			return frame;
	}
	refuse_stale(action);
	return NULL;
}

struct frame *script_frame(struct action *action)
{
	struct script *script = action->state;
	struct frame *frame = frame_find(action->tab, script->frame);

	return frame && frame->document == script->document ? frame : NULL;
}

void script_lost(struct action *action)
{
	struct script *script = action->state;

	if (script->gone)
		script->gone(action, jv_invalid());
	else
		refuse_stale(action);
}

/*
 * The frame that answered, or else NULL once that has been dealt with. After a navigation, the
 * number of our world may be that of the page's own, whose answer must not be believed.
 */
static struct frame *answerer(struct action *action, const struct sbx_error *err)
{
	struct frame *frame = script_frame(action);

	if (frame && !err)
		return frame;
	if (frame)
		frame->world = 0;
	script_lost(action);
	return NULL;
}

static void install(struct action *action, struct frame *frame)
{
	((struct script *)action->state)->installed = true;
	cdp_tell(frame->cdp, "Runtime.evaluate",
		 SBX_OBJECT({ "expression", jv_string(source) },
			    { "contextId", sbx_json_of_integer(frame->world) }));
	evaluate(action);
}

static void on_inspected(struct action *action, struct frame *frame, jv object)
{
	struct script *script = action->state;

	cdp_tell(frame->cdp, "Runtime.releaseObjectGroup",
		 SBX_OBJECT({ "objectGroup", jv_string(WORLD_NAME) }));
	script->step(action, sbx_json_get(sbx_json_get(object, "deepSerializedValue"), "value"));
}

static void on_evaluated(void *data, jv result, const struct sbx_error *err)
{
	struct action *action = data;
	struct script *script = action->state;
	struct frame *frame = answerer(action, err);
	jv object = sbx_json_get(result, "result"), value = sbx_json_get(object, "value");
	struct sbx_error refusal;

	if (!frame)
		return;
	if (script->inspects) {
		on_inspected(action, frame, object);
		return;
	}
	action->tab->refs_given =
		SBX_MAX(action->tab->refs_given, sbx_json_integer(value, "given", 0));
	if (sbx_json_has(value, "result")) {
		script->step(action, sbx_json_get(value, "result"));
	} else if (sbx_json_has(value, "error")) {
		sbx_error_from_json(&refusal, sbx_json_get(value, "error"));
		if (refusal.code == SBX_STALE_REF)
			script_lost(action);
		else
			action_fail(action, &refusal);
	} else if (!script->installed) {
		install(action, frame);
	} else {
		action_refuse(action, SBX_INTERNAL, "the page cannot be read");
	}
}

static void on_world(void *data, jv result, const struct sbx_error *err)
{
	struct action *action = data;
	struct frame *frame = answerer(action, err);

	if (!frame)
		return;
	frame->world = sbx_json_integer(result, "executionContextId", -1);
	evaluate(action);
}

static jv deep_serialization(void)
{
	return SBX_OBJECT(
		{ "serialization", jv_string("deep") }, { "maxDepth", jv_number(3) },
		{ "additionalParameters", SBX_OBJECT({ "includeShadowTree", jv_string("all") },
						     { "maxNodeDepth", jv_number(0) }) });
}

static void evaluate(struct action *action)
{
	struct script *script = action->state;
	struct frame *frame = script_frame(action);

	if (!frame->world) {
		action_ask(action, frame->cdp, "Page.createIsolatedWorld",
			   SBX_OBJECT({ "frameId", jv_string(frame->id) },
				      { "worldName", jv_string(WORLD_NAME) }),
			   on_world, action);
		return;
	}

	jv params = SBX_OBJECT({ "expression", jv_string(sbx_buf_text(&script->expression)) },
			       { "contextId", sbx_json_of_integer(frame->world) },
			       { "objectGroup", jv_string(WORLD_NAME) }, { "silent", jv_true() },
			       { "awaitPromise", jv_bool(!script->inspects) });

	if (script->inspects)
		sbx_json_set(&params, "serializationOptions", deep_serialization());
	else
		sbx_json_set(&params, "returnByValue", jv_true());
	action_ask(action, frame->cdp, "Runtime.evaluate", params, on_evaluated, action);
}

/* Evaluates before(argument), and consumes the argument. */
static void begin(struct action *action, struct frame *frame, const char *before, jv argument,
		  action_step *step)
{
	struct script *script = action->state;

	cdp_id_copy(script->frame, frame->id);
	script->document = frame->document;
	script->installed = false;
	script->step = step;
	sbx_buf_drop(&script->expression, script->expression.size);
	sbx_buf_add_text(&script->expression, before);
	if (jv_is_valid(argument)) {
		sbx_buf_add_text(&script->expression, "(");
		sbx_json_print(&script->expression, argument);
		sbx_buf_add_text(&script->expression, ")");
	}
	jv_free(argument);
	evaluate(action);
}

void script_call(struct action *action, struct frame *frame, const char *verb, jv args,
		 action_step *step)
{
	SBX_FREE char *prefix = ref_prefix(frame);

	((struct script *)action->state)->inspects = false;
	begin(action, frame, "typeof serve === 'function' && serve",
	      SBX_OBJECT({ "verb", jv_string(verb) }, { "args", args },
			 { "prefix", jv_string(prefix) },
			 { "given", sbx_json_of_integer(action->tab->refs_given) }),
	      step);
}

void script_start(struct action *action, const char *verb, action_step *step)
{
	struct frame *frame = script_frame_of_ref(action);

	if (frame)
		script_call(action, frame, verb, jv_copy(action->args), step);
}

void script_inspect(struct action *action, struct frame *frame, const char *expression,
		    action_step *step)
{
	((struct script *)action->state)->inspects = true;
	begin(action, frame, expression, jv_invalid(), step);
}

void script_inspect_ref(struct action *action, struct frame *frame, const char *ref,
			action_step *step)
{
	((struct script *)action->state)->inspects = true;
	begin(action, frame, "elementOf", sbx_json_of_text(ref ?: ""), step);
}

void script_finish(struct action *action, jv result)
{
	action_finish(action, jv_copy(result));
}
