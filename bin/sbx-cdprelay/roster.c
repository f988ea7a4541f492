/*
 * A file for each relay that runs, so that ls and revoke can find it. None holds a secret. Trusts
 * the folder, which is the user's own.
 */
#include <dirent.h>
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

#include "cdprelay.h"
#include "lib/file.h"
#include "lib/paths.h"
#include "lib/sock.h"

#define END_WAIT_MS 10000

static char *folder;

int roster_open(struct sbx_error *err)
{
	SBX_FREE char *state = sbx_paths_find(err) < 0 ? NULL : sbx_user_state_path(err);

	if (!state)
		return -1;
	folder = sbx_format("%s/cdprelay", state);
	return 0;
}

int roster_add(const struct url *url, struct sbx_error *err)
{
	SBX_FREE char *path = sbx_format("%s/%s", folder, url->id);
	SBX_FREE char *mark = sbx_process_mark(getpid());
	SBX_JSON row = SBX_OBJECT(
		{ "urlId", jv_string(url->id) }, { "computerId", jv_string(url->computer_id) },
		{ "port", jv_number(url->port) },
		{ "expiresAt", sbx_json_of_integer(url->expires_ms) },
		{ "pid", jv_number(getpid()) }, { "mark", sbx_json_of_text(mark) });
	SBX_BUF text = { 0 };

	if (!mark)
		return sbx_fail(err, SBX_UNSUPPORTED, "a URL cannot be revoked without /proc");
	if (sbx_dir_own(folder, err) < 0)
		return -1;
	/* Clears away the files of relays that were killed. */
	jv_free(roster_list());
	sbx_json_print(&text, row);
	if (sbx_file_write(AT_FDCWD, path, O_CREAT | O_EXCL, sbx_buf_text(&text)) == 0)
		return 0;
	sbx_error_set_errno(err, "write %s", path);
	unlink(path);
	return -1;
}

void roster_remove(const char *id)
{
	SBX_FREE char *path = sbx_format("%s/%s", folder, id);

	unlink(path);
}

static bool ends_within(int pidfd, int timeout_ms)
{
	return poll(&(struct pollfd){ pidfd, POLLIN }, 1, timeout_ms) > 0;
}

/* A pidfd for the relay, or -1. A file that does not parse may be half written, and stays. */
static int find(const char *id, jv *row)
{
	SBX_FREE char *path = sbx_format("%s/%s", folder, id);
	SBX_BUF text = { 0 };

	if (sbx_file_read(AT_FDCWD, path, &text, SBX_KIB(4)) < 0 || !text.size ||
	    sbx_json_parse(text.data, text.size, row, &(struct sbx_error){ 0 }) < 0)
		return -1;

	SBX_FD int pidfd = sbx_process_open(sbx_json_text(*row, "mark") ?: "");

	if (pidfd >= 0 && !ends_within(pidfd, 0))
		return sbx_fd_take(&pidfd);
	unlink(path);
	return -1;
}

jv roster_list(void)
{
	DIR *dir = opendir(folder);
	jv rows = jv_array();

	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		SBX_JSON row = jv_invalid();
		SBX_FD int pidfd = find(entry->d_name, &row);

		if (pidfd < 0)
			continue;
		sbx_json_set(&row, "mark", jv_invalid());
		sbx_json_append(&rows, sbx_json_take(&row));
	}
	if (dir)
		closedir(dir);
	return rows;
}

/* SIGKILL, which also ends a relay that is stopped. It has nothing to put in order but its file. */
int roster_revoke(const char *id, struct sbx_error *err)
{
	SBX_JSON row = jv_invalid();
	SBX_FD int pidfd = find(id, &row);

	if (pidfd < 0)
		return sbx_fail(err, SBX_NOT_FOUND, "there is no URL %s; it may have ended", id);
	if (syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
		return sbx_fail_errno(err, "end the relay of %s", id);
	if (!ends_within(pidfd, END_WAIT_MS))
		return sbx_fail(err, SBX_TIMEOUT, "the relay of %s has not ended yet", id);
	roster_remove(id);
	return 0;
}
