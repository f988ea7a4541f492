/*
 * Chromium has one clipboard for all its contexts, and any page can write it. Only a paste reads
 * it, so a caller may paste only while all that it can hold is that caller's to see.
 */
#include "bin/sbx-browser/browser.h"

/* "ACCOUNT/TASK" of the first to use this Chromium. */
static char *user;
static bool shared, saw_files;

static char *user_of(const struct sbx_request *request)
{
	return sbx_format("%s/%s", sbx_json_text(request->caller, "account") ?: "",
			  sbx_json_text(request->caller, "taskId") ?: "");
}

/* A raw client has no name here, and so is another than any caller. */
void clipboard_note_user(const struct sbx_request *request)
{
	SBX_FREE char *name = user_of(request);

	user = user ?: sbx_strdup(name);
	shared |= !sbx_equal(user, name);
}

void clipboard_note_files(void)
{
	saw_files = true;
}

int clipboard_admit(const struct sbx_request *request, struct sbx_error *err)
{
	if (shared)
		return sbx_fail(
			err, SBX_PERMISSION_DENIED,
			"it would paste from a clipboard that another task or a CDP client has "
			"shared; use type, or newTab for a link");
	return saw_files ? caller_check_files(request, "the clipboard may hold a file's text", err)
			 : 0;
}

void clipboard_forget(void)
{
	sbx_pointer_free(&user);
	user = NULL;
	shared = saw_files = false;
}
