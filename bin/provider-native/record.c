/*
 * A computer's record lists its cgroups and its PID 1, a line each, and lies outside its root.
 * Stopping and removing go by the record alone, and can be done again from any point.
 */
#include <poll.h>
#include <signal.h>

#include "lib/id.h"
#include "lib/paths.h"
#include "lib/sock.h"
#include "lib/tree/tree.h"
#include "native.h"

#define END_MS 30000

char *record_folder(const char *id, struct sbx_error *err)
{
	if (id && sbx_uuid_valid(id))
		return sbx_format("computers/%s", id);
	sbx_error_set(err, SBX_INVALID_REQUEST, "computerId must be a UUID");
	return NULL;
}

int record_add(const char *folder, const char *lines, struct sbx_error *err)
{
	SBX_FREE char *path = sbx_format("%s/record", folder);

	if (sbx_file_write(AT_FDCWD, path, O_CREAT | O_APPEND, lines) < 0)
		return sbx_fail_errno(err, "write the computer's record");
	return 0;
}

int record_read(jv request, struct record *record, struct sbx_error *err)
{
	size_t count = 0;

	record->id = sbx_json_text(request, "computerId");
	record->folder = record_folder(record->id, err);
	if (!record->folder)
		return -1;

	SBX_FREE char *path = sbx_format("%s/record", record->folder);

	if (sbx_file_read(AT_FDCWD, path, &record->text, SBX_KIB(64)) < 0 && errno != ENOENT)
		return sbx_fail_errno(err, "read the computer's record");
	/* A line without its end was cut short, and names nothing that was made. */
	for (char *rest = sbx_buf_text(&record->text); strchr(rest, '\n');) {
		const char *line = strsep(&rest, "\n"), *mark = sbx_after(line, RECORD_INIT);

		if (mark && (record->init_fd = sbx_process_open(mark)) >= 0)
			record->init = (pid_t)strtol(mark, NULL, 10);
		if (line[0] == '/' && count < HIERARCHIES_MAX)
			record->cgroups[count++] = line;
	}
	return 0;
}

void record_free(struct record *record)
{
	sbx_fd_close(&record->init_fd);
	sbx_buf_free(&record->text);
	sbx_pointer_free(&record->folder);
}

/* The end of PID 1 is the end of all in its namespace, and of its mounts. */
static int end_init(const struct record *record, struct sbx_error *err)
{
	if (!record->init)
		return 0;
	if (process_signal(record->init, record->init_fd, SIGKILL) < 0)
		return sbx_fail_errno(err, "kill the computer");
	/* On cgroup v1, what is frozen does not die. */
	freezer_open(record);
	if (poll(&(struct pollfd){ record->init_fd, POLLIN, 0 }, 1, END_MS) != 1)
		return sbx_fail(err, SBX_TIMEOUT, "the computer's processes do not end");
	return 0;
}

int sandbox_stop(jv request, jv *result, struct sbx_error *err)
{
	RECORD(record);

	(void)result;
	if (record_read(request, &record, err) < 0 || end_init(&record, err) < 0)
		return -1;
	for (const char *const *cgroup = record.cgroups; *cgroup; cgroup++)
		if (cgroup_remove(*cgroup, err) < 0)
			return -1;

	SBX_FREE char *path = sbx_format("%s/record", record.folder);
	SBX_FREE char *socket_path = sbx_computer_socket_path(record.id);

	if ((unlink(socket_path) < 0 && errno != ENOENT) || (unlink(path) < 0 && errno != ENOENT))
		return sbx_fail_errno(err, "remove the computer's socket and record");
	return 0;
}

int sandbox_remove(jv request, jv *result, struct sbx_error *err)
{
	SBX_FD int computers = open("computers", O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (sandbox_stop(request, result, err) < 0)
		return -1;
	if (sbx_tree_remove(computers, sbx_json_text(request, "computerId")) < 0)
		return sbx_fail_errno(err, "delete the computer's files");
	return 0;
}
