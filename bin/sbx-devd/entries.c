/* file.stat, list, mkdir, move and delete. Names are whatever bytes the computer's code chose. */
#include <dirent.h>
#include <limits.h>

#include "devd.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/tree/tree.h"

static const char *type_name(mode_t mode)
{
	return S_ISREG(mode)	? "file"
	       : S_ISDIR(mode)	? "directory"
	       : S_ISLNK(mode)	? "symlink"
	       : S_ISFIFO(mode) ? "fifo"
	       : S_ISSOCK(mode) ? "socket"
				: "device";
}

/* Adds to *entry, or sets errno. */
static int describe(int dir_fd, const char *path, jv *entry)
{
	char target[PATH_MAX], mode[8];
	struct stat st;
	ssize_t size;

	if (fstatat(dir_fd, path, &st, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
		return -1;
	snprintf(mode, sizeof(mode), "%03o", st.st_mode & 07777);
	sbx_json_set(entry, "type", jv_string(type_name(st.st_mode)));
	sbx_json_set(entry, "size", sbx_json_of_integer(st.st_size));
	sbx_json_set(entry, "mode", jv_string(mode));
	sbx_json_set(entry, "uid", jv_number(st.st_uid));
	sbx_json_set(entry, "gid", jv_number(st.st_gid));
	sbx_json_set(
		entry, "modifiedAt",
		jv_number((double)st.st_mtim.tv_sec * 1000 + (int)(st.st_mtim.tv_nsec / 1000000)));
	size = S_ISLNK(st.st_mode) ? readlinkat(dir_fd, path, target, sizeof(target)) : -1;
	if (size >= 0)
		sbx_json_set_bytes(entry, "target", target, (size_t)size);
	return 0;
}

int file_stat(struct sbx_request *request, struct sbx_error *err)
{
	const char *path = sbx_json_text(request->args, "path");
	SBX_FD int fd = sbx_path_open(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
	jv entry = jv_invalid();

	if (fd < 0 || describe(fd, "", &entry) < 0)
		return sbx_fail_errno(err, "%s", path);
	return sbx_reply(request, entry);
}

/* The first names of a folder of any size, in room for twice as many. */
struct selection {
	char **names;
	size_t count, limit;
	bool more;
};

static void selection_trim(struct selection *selection, size_t keep)
{
	qsort(selection->names, selection->count, sizeof(char *), sbx_compare_names);
	selection->more |= selection->count > keep;
	while (selection->count > keep)
		free(selection->names[--selection->count]);
}

static void select_names(struct selection *selection, DIR *folder, const char *after)
{
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *name = entry->d_name;

		if (sbx_equal(name, ".") || sbx_equal(name, "..") || strcmp(name, after) <= 0 ||
		    (selection->more && strcmp(name, selection->names[selection->limit - 1]) > 0))
			continue;
		selection->names[selection->count++] = sbx_strdup(name);
		if (selection->count == 2 * selection->limit)
			selection_trim(selection, selection->limit);
	}
	selection_trim(selection, selection->limit);
}

static jv describe_selection(const struct selection *selection, int dir_fd)
{
	jv entries = jv_array();
	SBX_BUF cursor = { 0 };

	for (size_t i = 0; i < selection->count; i++) {
		const char *name = selection->names[i];
		SBX_JSON entry = jv_object();

		sbx_json_set_bytes(&entry, "name", name, strlen(name));
		if (describe(dir_fd, name, &entry) == 0 || errno != ENOENT)
			sbx_json_append(&entries, sbx_json_take(&entry));
		if (selection->more && i + 1 == selection->count)
			sbx_base64_encode(&cursor, name, strlen(name));
	}
	return SBX_OBJECT(
		{ "entries", entries }, { "truncated", jv_bool(selection->more) },
		{ "cursor", sbx_json_of_text(cursor.size ? sbx_buf_text(&cursor) : NULL) });
}

int file_list(struct sbx_request *request, struct sbx_error *err)
{
	const char *path = sbx_json_text(request->args, "path") ?: ".";
	const char *cursor = sbx_json_text(request->args, "cursor") ?: "";
	struct selection selection = { .limit = (size_t)sbx_json_integer(request->args, "limit",
									 1000) };
	SBX_BUF after = { 0 };
	DIR *folder;
	jv result;
	int fd;

	if (!sbx_base64_decode(&after, cursor, strlen(cursor)))
		return sbx_fail(err, SBX_INVALID_REQUEST, "that cursor is not from file.list");
	fd = sbx_path_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
	folder = fd < 0 ? NULL : fdopendir(fd);
	if (!folder)
		return sbx_fail_errno(err, "%s", path);
	selection.names = sbx_alloc(2 * selection.limit * sizeof(char *));
	select_names(&selection, folder, sbx_buf_text(&after));
	result = describe_selection(&selection, dirfd(folder));
	selection_trim(&selection, 0);
	free(selection.names);
	closedir(folder);
	return sbx_reply(request, result);
}

int file_mkdir(struct sbx_request *request, struct sbx_error *err)
{
	const char *path = sbx_json_text(request->args, "path");

	if (sbx_path_make(path) < 0)
		return sbx_fail_errno(err, "%s", path);
	return sbx_reply(request, jv_object());
}

int file_move(struct sbx_request *request, struct sbx_error *err)
{
	const char *from = sbx_json_text(request->args, "from"),
		   *to = sbx_json_text(request->args, "to");
	unsigned flags = sbx_json_flag(request->args, "overwrite") ? 0 : RENAME_NOREPLACE;
	const char *old_name, *new_name;
	SBX_FD int from_fd = sbx_path_open_parent(from, &old_name);
	SBX_FD int to_fd = from_fd < 0 ? -1 : sbx_path_open_parent(to, &new_name);

	if (to_fd >= 0 && renameat2(from_fd, old_name, to_fd, new_name, flags) == 0)
		return sbx_reply(request, jv_object());
	if (errno == EEXIST && flags)
		return sbx_fail(err, SBX_CONFLICT, "%s exists; set overwrite to replace it", to);
	return sbx_fail_errno(err, "%s to %s", from, to);
}

int file_delete(struct sbx_request *request, struct sbx_error *err)
{
	const char *path = sbx_json_text(request->args, "path"), *name;
	SBX_FD int fd = sbx_path_open_parent(path, &name);

	if (fd >= 0 && (unlinkat(fd, name, 0) == 0 ||
			(errno == EISDIR && unlinkat(fd, name, AT_REMOVEDIR) == 0)))
		return sbx_reply(request, jv_object());
	if (errno != ENOTEMPTY)
		return sbx_fail_errno(err, "%s", path);
	if (!sbx_json_flag(request->args, "recursive"))
		return sbx_fail(err, SBX_CONFLICT,
				"%s is not empty; set recursive to delete it all", path);
	return tree_delete(request, err);
}
