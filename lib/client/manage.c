/* Management calls that several commands make. */
#include <sys/wait.h>

#include "lib/client/client.h"
#include "lib/file.h"
#include "lib/id.h"
#include "lib/paths.h"

int sbx_client_list(const char *tool, jv args, const char *list, jv *rows, struct sbx_error *err)
{
	SBX_JSON all = jv_array();
	SBX_JSON next = jv_copy(args);

	do {
		SBX_JSON page = jv_invalid();

		if (sbx_client_call(sbx_call_make(tool, "list", NULL, jv_copy(next)), &page, err) <
		    0)
			return -1;
		SBX_JSON_EACH(row, sbx_json_get(page, list))
			sbx_json_append(&all, jv_copy(row.value));
		sbx_json_set(&next, "cursor", sbx_json_copy(page, "cursor"));
	} while (sbx_json_has(next, "cursor"));
	*rows = sbx_json_take(&all);
	return 0;
}

char *sbx_client_resolve(const char *word, struct sbx_error *err)
{
	if (sbx_uuid_valid(word) || sbx_equal(word, SBX_LOCAL) || !sbx_name_valid(word))
		return sbx_strdup(word);

	SBX_JSON args = SBX_OBJECT({ "name", jv_string(word) });
	SBX_JSON found = jv_invalid();

	if (sbx_client_list("computer", args, "computers", &found, err) < 0)
		return NULL;
	return sbx_strdup(sbx_json_text(sbx_json_at(found, 0), "computerId") ?: word);
}

/* The service would pull too, but without this user's credentials and terminal. */
static int pull(const char *image, struct sbx_error *err)
{
	SBX_FREE char *program = sbx_program_path("sbx-image");
	pid_t pid = fork();
	int status = -1;

	if (pid == 0) {
		if (sbx_fd_arrange((int[]){ -1, -1, STDERR_FILENO }, 3) == 0)
			execl(program, program, "pull", "--", image, NULL);
		_exit(127);
	}
	if (pid > 0 && waitpid(pid, &status, 0) == pid && status == 0)
		return 0;
	return sbx_fail(err, SBX_NOT_FOUND, "there is no image %s, and it could not be pulled",
			image);
}

static int create(jv wishes, jv key, jv *computer, struct sbx_error *err)
{
	jv call = sbx_call_make("computer", "create", NULL, jv_copy(wishes));

	sbx_json_set(&call, "key", jv_copy(key));
	return sbx_client_call(call, computer, err);
}

char *sbx_client_create(jv args, jv key, jv *made, struct sbx_error *err)
{
	const char *image = sbx_json_text(args, "image");
	SBX_JSON wishes = jv_copy(args);
	SBX_JSON computer = jv_invalid();

	if (sbx_client_egress_args(&wishes, err) < 0 || sbx_client_mount_args(&wishes, err) < 0)
		return NULL;
	sbx_json_set(&wishes, "pull", image ? jv_false() : jv_invalid());
	if (create(wishes, key, &computer, err) < 0 &&
	    (!image || !sbx_equal(err->state, SBX_STATE_UNPULLED) || pull(image, err) < 0 ||
	     create(wishes, key, &computer, err) < 0)) {
		sbx_client_place_rule(err);
		return NULL;
	}
	if (sbx_json_text(computer, "warning"))
		sbx_log("%s", sbx_json_text(computer, "warning"));
	if (made)
		*made = jv_copy(computer);
	return sbx_strdup(sbx_json_text(computer, "computerId") ?: "");
}
