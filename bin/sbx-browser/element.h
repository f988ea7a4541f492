/* Snapshots and the actions on elements: sbx-snapshot(7). Their other half is the script in page/.
 */
#pragma once

#include "bin/sbx-browser/browser.h"

/* script.c */

/* An action's latest call of the script. The state of each such action begins with one. */
struct script {
	char frame[CDP_ID_SIZE];
	uint64_t document;
	struct sbx_buf expression;
	bool inspects, installed;
	action_step *step;
	/* Called if the document or the element has gone. If unset, that is stale_ref. */
	action_step *gone;
};

void script_release(struct action *action);
/* The frame of args.ref, or without one the main frame. If NULL, the action has been refused. */
struct frame *script_frame_of_ref(struct action *action);
/* The frame of the latest call, or NULL if its document has gone. */
struct frame *script_frame(struct action *action);
/* Calls `gone`, or refuses the action. */
void script_lost(struct action *action);
/* Calls one of the VERBS of page/serve.js, and consumes args. Its refusal fails the action. */
void script_call(struct action *action, struct frame *frame, const char *verb, jv args,
		 action_step *step);
/* A step that finishes with the verb's result. */
void script_finish(struct action *action, jv result);
/* Calls a verb with the action's own arguments, in the frame of its ref. */
void script_start(struct action *action, const char *verb, action_step *step);
/*
 * What only the debugger knows of the nodes that an expression gives, as a
 * Runtime.DeepSerializedValue's value. Only after script_call() in the same document.
 */
void script_inspect(struct action *action, struct frame *frame, const char *expression,
		    action_step *step);
/* The same for the element of a ref. */
void script_inspect_ref(struct action *action, struct frame *frame, const char *ref,
			action_step *step);

/* describe.c */

struct description {
	struct script script;
	struct sbx_buf text;
	int64_t matches;
	/* It reached the limit of size or of frames. */
	bool cut;

	/* The rest is for describe.c. What is still to be added to the text, last first. */
	jv parts, part;
	int frames, probes, adoptions;
	action_step *done;
};

/* Fills the action's state, by its arguments ref, text, interactive and urls. It may be repeated.
 */
void describe(struct action *action, action_step *done);
void description_release(struct action *action);

/* input.c */

/* Adds a command to a list of them, and consumes params. */
void input_add(jv *events, const char *method, jv params);
/* Sends them all at once, and calls `step` when the page has had the last. Borrows the list. */
void input_send(struct action *action, const char *cdp, jv events, action_step *step);

/* keys.c */

int keys_press(jv *events, const char *combination, struct sbx_error *err);
bool keys_would_paste(jv events);
void keys_type(jv *events, const char *text, size_t size);

/* snapshot.c, pointer.c, fields.c */

sbx_handler browser_snapshot, browser_find, browser_wait, browser_click, browser_hover,
	browser_scroll, browser_type, browser_press, browser_select, browser_upload;
