/*
 * A computer's record lists its cgroups and its PID 1, a line each, and lies outside its root.
 * Stopping and removing go by the record alone, and can be done again from any point.
 */
#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>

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

static int send_kill(int pidfd)
{
	return syscall(SYS_pidfd_send_signal, pidfd, SIGKILL, NULL, 0) < 0 && errno != ESRCH ? -1
											     : 0;
}

/* An earlier provider's computer is not beneath our user namespace: only its own id may kill it. */
static int send_kill_as_owner(int pidfd)
{
	int status = seteuid(1) < 0 ? -1 : send_kill(pidfd);

	return seteuid(0) < 0 ? -1 : status;
}

/* The end of PID 1 is the end of all in its namespace, and of its mounts. */
static int end_init(const char *mark, struct sbx_error *err)
{
	SBX_FD int pidfd = sbx_process_open(mark);

	if (pidfd < 0)
		return 0;
	if (send_kill(pidfd) < 0 && send_kill_as_owner(pidfd) < 0)
		return sbx_fail_errno(err, "kill the computer");
	if (poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, END_MS) != 1)
		return sbx_fail(err, SBX_TIMEOUT, "the computer's processes do not end");
	return 0;
}

/* Last line first. One without its end was cut short, and names nothing that was made. */
static int undo_lines(char *record, struct sbx_error *err)
{
	for (char *end = strrchr(record, '\n'); end;) {
		*end = '\0';
		end = strrchr(record, '\n');

		const char *line = end ? end + 1 : record, *mark = sbx_after(line, RECORD_INIT);

		if ((mark && end_init(mark, err) < 0) ||
		    (line[0] == '/' && cgroup_remove(line, err) < 0))
			return -1;
	}
	return 0;
}

int sandbox_stop(jv request, jv *result, struct sbx_error *err)
{
	const char *id = sbx_json_text(request, "computerId");
	SBX_FREE char *folder = record_folder(id, err);

	(void)result;
	if (!folder)
		return -1;

	SBX_FREE char *path = sbx_format("%s/record", folder);
	SBX_FREE char *socket_path = sbx_computer_socket_path(id);
	SBX_BUF record = { 0 };

	if (sbx_file_read(AT_FDCWD, path, &record, SBX_KIB(64)) < 0 && errno != ENOENT)
		return sbx_fail_errno(err, "read the computer's record");
	if (undo_lines(sbx_buf_text(&record), err) < 0)
		return -1;
	if (unlink(socket_path) < 0 && errno != ENOENT)
		return sbx_fail_errno(err, "remove %s", socket_path);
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

int sandbox_measure(jv request, jv *result, struct sbx_error *err)
{
	SBX_JSON_EACH(item, sbx_json_get(request, "computerIds")) {
		const char *id = sbx_json_as_text(item.value);
		SBX_FREE char *folder = record_folder(id, err);
		SBX_FD int dir_fd = folder ? open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;

		if (!folder)
			return -1;
		sbx_json_set(result, id, sbx_json_of_integer(sbx_tree_bytes(dir_fd, "upper")));
	}
	return 0;
}
