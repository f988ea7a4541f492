/* type, press, select and upload. */
#include <sys/stat.h>

#include "bin/sbx-browser/element.h"

static void on_typed(struct action *action, jv unused)
{
	struct frame *frame = script_frame(action);

	((struct script *)action->state)->gone = action_done;
	if (frame)
		script_call(action, frame, "typed",
			    SBX_OBJECT({ "ref", sbx_json_copy(action->args, "ref") },
				       { "submit", sbx_json_copy(action->args, "submit") }),
			    script_finish);
	else
		action_done(action, unused);
}

static void on_field_ready(struct action *action, jv field)
{
	jv text = sbx_json_get(action->args, "text");
	SBX_JSON events = jv_array();
	struct sbx_error unused;

	if (sbx_json_flag(field, "takesKeys")) {
		if (!sbx_json_size(text) && !sbx_json_flag(action->args, "append"))
			keys_press(&events, "Delete", &unused);
		keys_type(&events, sbx_json_as_text(text), sbx_json_size(text));
	}
	if (sbx_json_flag(action->args, "submit"))
		keys_press(&events, "Enter", &unused);
	/* To the field's own frame: the browser may not have heard yet that it has the focus. */
	input_send(action, script_frame(action)->cdp, events, on_typed);
}

static void type_start(struct action *action)
{
	script_start(action, "beginTyping", on_field_ready);
}

int browser_type(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { type_start, sizeof(struct script),
						 script_release };

	return action_run(request, &kind, err);
}

static void press(struct action *action, jv unused)
{
	struct frame *frame = script_frame(action) ?: frame_main(action->tab);
	SBX_JSON events = jv_array();
	struct sbx_error err;

	(void)unused;
	if (keys_press(&events, sbx_json_text(action->args, "key"), &err) < 0 ||
	    (keys_would_paste(events) && clipboard_admit(action->request, &err) < 0))
		action_fail(action, &err);
	else
		input_send(action, frame->cdp, events, action_done);
}

static void press_start(struct action *action)
{
	if (sbx_json_has(action->args, "ref"))
		script_start(action, "focusOn", press);
	else
		press(action, jv_invalid());
}

int browser_press(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { press_start, sizeof(struct script),
						 script_release };

	return action_run(request, &kind, err);
}

static void select_start(struct action *action)
{
	script_start(action, "choose", script_finish);
}

int browser_select(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { select_start, sizeof(struct script),
						 script_release };

	return action_run(request, &kind, err);
}

static void on_input_found(struct action *action, jv input)
{
	if (!sbx_json_has(input, "backendNodeId")) {
		script_lost(action);
		return;
	}
	action_send(action, script_frame(action)->cdp, "DOM.setFileInputFiles",
		    SBX_OBJECT({ "backendNodeId", sbx_json_copy(input, "backendNodeId") },
			       { "files", sbx_json_copy(action->args, "paths") }),
		    action_done);
}

static void on_upload_checked(struct action *action, jv unused)
{
	(void)unused;
	/* From here on, whoever can read the page can read the files. */
	session_mark_files(action->tab->session);
	script_inspect_ref(action, script_frame(action), sbx_json_text(action->args, "ref"),
			   on_input_found);
}

static void upload_start(struct action *action)
{
	script_start(action, "checkUpload", on_upload_checked);
}

/* Chromium takes any path, and gives the page an empty file for a wrong one. */
static int check_file(const char *path, struct sbx_error *err)
{
	struct stat status;

	if (*path != '/')
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s is not an absolute path", path);
	if (stat(path, &status) < 0 || access(path, R_OK) < 0)
		return sbx_fail_errno(err, "read %s", path);
	if (!S_ISREG(status.st_mode))
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s is not a regular file", path);
	return 0;
}

int browser_upload(struct sbx_request *request, struct sbx_error *err)
{
	static const struct action_kind kind = { upload_start, sizeof(struct script),
						 script_release };
	jv paths = sbx_json_get(request->args, "paths");

	if (!sbx_json_size(paths))
		return sbx_fail(err, SBX_INVALID_REQUEST, "paths is empty");
	SBX_JSON_EACH(path, paths)
		if (check_file(sbx_json_as_text(path.value), err) < 0)
			return -1;
	return action_run(request, &kind, err);
}
