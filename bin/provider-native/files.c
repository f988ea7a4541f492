/*
 * Where a computer's files are: in its folder, or under root and with a disk limit, in a file
 * system of that size. That is mounted only in the namespaces of those who use it, and goes with
 * the last.
 */
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include "lib/child.h"
#include "lib/tree/tree.h"
#include "native.h"

#define DISK_FILE "disk.ext4"

static int run(const char *const *argv, struct sbx_error *err)
{
	SBX_BUF said = { 0 };
	SBX_PAIR(ends);
	int status = -1;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return sbx_fail_errno(err, "make a pipe");
	pid = sbx_child_start(argv, (int[]){ -1, -1, ends[1] }, 3, err);
	sbx_fd_close(&ends[1]);
	if (pid < 0)
		return -1;
	sbx_fd_read(ends[0], &said, SBX_KIB(64));
	if (waitpid(pid, &status, 0) == pid && status == 0)
		return 0;
	return sbx_fail(
		err, SBX_UNSUPPORTED,
		"the disk limit cannot be enforced: it takes e2fsprogs and loop devices: %.*s",
		(int)strcspn(sbx_buf_text(&said), "\n"), sbx_buf_text(&said));
}

int files_make(const struct sandbox *sandbox, struct sbx_error *err)
{
	int64_t size = sbx_json_integer(sandbox->limits, "disk", 0);

	if (!size || !sbx_ids_apart())
		return 0;

	SBX_FREE char *disk = sbx_format("%s/" DISK_FILE, sandbox->folder);
	SBX_FD int fd = open(disk, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || ftruncate(fd, size) < 0)
		return sbx_fail_errno(err, "make the computer's disk");
	return run(SBX_CHOICES("mkfs.ext4", "-q", "-m0", "-i8192", "-O^resize_inode",
			       "-Enodiscard,lazy_itable_init,lazy_journal_init", disk),
		   err);
}

char *files_enter(const char *folder, struct sbx_error *err)
{
	SBX_FREE char *disk = sbx_format("%s/" DISK_FILE, folder);
	SBX_FREE char *files = sbx_format("%s/disk", folder);

	if (access(disk, F_OK) < 0)
		return sbx_strdup(folder);
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0 ||
	    sbx_dir_make(files, 0700) < 0) {
		sbx_error_set_errno(err, "prepare to mount the computer's disk");
		return NULL;
	}
	/* mount(8) takes the loop device that has the file already, so all see one file system. */
	if (run(SBX_CHOICES("mount", "-n", "-text4", "-oloop,nosuid,nodev,discard,noinit_itable",
			    disk, files),
		err) < 0)
		return NULL;
	return sbx_strdup(files);
}

char *volume_folder(const char *account, const char *name, struct sbx_error *err)
{
	if (account && name && sbx_name_valid(account) && sbx_name_valid(name))
		return sbx_format("volumes/%s/%s", account, name);
	sbx_error_set(err, SBX_INVALID_REQUEST, "a volume needs an account and a name");
	return NULL;
}

int volume_remove(jv request, jv *result, struct sbx_error *err)
{
	SBX_FREE char *folder = volume_folder(sbx_json_text(request, "account"),
					      sbx_json_text(request, "name"), err);
	const char *name;

	(void)result;
	if (!folder)
		return -1;

	SBX_FD int parent_fd = sbx_path_open_parent(folder, &name);

	if (parent_fd < 0 ? errno != ENOENT : sbx_tree_remove(parent_fd, name) < 0)
		return sbx_fail_errno(err, "delete the volume");
	return 0;
}

/* What we keep about a computer is in its folder too, and is not held against it. */
static int64_t computer_bytes(const char *folder)
{
	SBX_FD int dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int64_t bytes = sbx_tree_bytes(dir_fd, "upper") + sbx_tree_bytes(dir_fd, DISK_FILE);

	for (int number = 0; number < SBX_MOUNTS_MAX; number++) {
		SBX_FREE char *cow = sbx_format("cow.%d", number);

		bytes += sbx_tree_bytes(dir_fd, cow);
	}
	return bytes;
}

int sandbox_measure(jv request, jv *result, struct sbx_error *err)
{
	SBX_FD int volumes_fd = open("volumes", O_PATH | O_DIRECTORY | O_CLOEXEC);
	SBX_JSON volumes = jv_object();

	SBX_JSON_EACH(item, sbx_json_get(request, "computerIds")) {
		const char *id = sbx_json_as_text(item.value);
		SBX_FREE char *folder = record_folder(id, err);

		if (!folder)
			return -1;
		sbx_json_set(result, id, sbx_json_of_integer(computer_bytes(folder)));
	}
	SBX_JSON_EACH(item, sbx_json_get(request, "accounts")) {
		const char *account = sbx_json_as_text(item.value) ?: "";

		if (sbx_name_valid(account))
			sbx_json_set(&volumes, account,
				     sbx_json_of_integer(sbx_tree_bytes(volumes_fd, account)));
	}
	sbx_json_set(result, "volumes", jv_copy(volumes));
	return 0;
}
