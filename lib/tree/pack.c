/* Writes a file or folder to a byte stream. The files may change as it goes. */
#include <dirent.h>
#include <limits.h>

#include "lib/file.h"
#include "lib/tree/format.h"
#include "lib/tree/tree.h"

#define PIECE_SIZE SBX_KIB(256)

struct packer {
	int fd;
	/* Gathers small entries into large writes. */
	struct sbx_buf out;
	struct sbx_error *err;
};

static int pack_entry(struct packer *packer, int dir_fd, const char *name, int depth);

static void add_header(struct packer *packer, enum entry_kind kind, const char *name, mode_t mode,
		       size_t size)
{
	struct entry entry = { kind, (uint8_t)strlen(name), htobe16(mode & 0777), htobe32(size) };

	sbx_buf_add(&packer->out, &entry, sizeof(entry));
	sbx_buf_add_text(&packer->out, name);
}

static int flush(struct packer *packer, size_t threshold)
{
	if (packer->out.size < threshold)
		return 0;
	if (sbx_fd_write(packer->fd, packer->out.data, packer->out.size) < 0)
		return sbx_fail_errno(packer->err, "send");
	packer->out.size = 0;
	return 0;
}

static int pack_file(struct packer *packer, int dir_fd, const char *path, const char *name)
{
	struct stat st;
	SBX_FD int fd = sbx_regular_open(dir_fd, path, &st, packer->err);

	if (fd < 0)
		return -1;
	add_header(packer, ENTRY_FILE, name, st.st_mode, 0);
	for (;;) {
		char *room = sbx_buf_reserve(&packer->out, sizeof(struct entry) + PIECE_SIZE);
		ssize_t got = read(fd, room + sizeof(struct entry), PIECE_SIZE);

		if (got < 0)
			return sbx_fail_errno(packer->err, "%s", path);
		add_header(packer, got ? ENTRY_DATA : ENTRY_END, "", 0, (size_t)got);
		packer->out.size += (size_t)got;
		if (flush(packer, PIECE_SIZE / 4) < 0)
			return -1;
		if (!got)
			return 0;
	}
}

static void close_folder(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}

static int pack_folder(struct packer *packer, int dir_fd, const char *path, int depth)
{
	int fd =
		openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (depth ? O_NOFOLLOW : 0));
	SBX_AUTO(close_folder) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	struct stat st;

	if (!folder || fstat(fd, &st) < 0)
		return sbx_fail_errno(packer->err, "%s", path);
	if (depth >= SBX_TREE_DEPTH_MAX)
		return sbx_fail(packer->err, SBX_LIMIT_EXCEEDED, "folders nest deeper than %d",
				SBX_TREE_DEPTH_MAX);
	add_header(packer, ENTRY_FOLDER, depth ? path : "", st.st_mode, 0);
	while ((errno = 0, entry = readdir(folder)))
		if (!sbx_equal(entry->d_name, ".") && !sbx_equal(entry->d_name, "..") &&
		    pack_entry(packer, fd, entry->d_name, depth + 1) < 0)
			return sbx_wrap(packer->err, "%s", path);
	if (errno)
		return sbx_fail_errno(packer->err, "%s", path);
	add_header(packer, ENTRY_END, "", 0, 0);
	return flush(packer, PIECE_SIZE / 4);
}

static int pack_link(struct packer *packer, int dir_fd, const char *name)
{
	char target[PATH_MAX];
	ssize_t size = readlinkat(dir_fd, name, target, sizeof(target) - 1);

	if (size < 0)
		return sbx_fail_errno(packer->err, "%s", name);
	add_header(packer, ENTRY_LINK, name, 0, (size_t)size);
	sbx_buf_add(&packer->out, target, (size_t)size);
	return flush(packer, PIECE_SIZE / 4);
}

static int pack_entry(struct packer *packer, int dir_fd, const char *name, int depth)
{
	struct stat st;

	if (fstatat(dir_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return sbx_fail_errno(packer->err, "%s", name);
	if (S_ISDIR(st.st_mode))
		return pack_folder(packer, dir_fd, name, depth);
	if (S_ISLNK(st.st_mode))
		return pack_link(packer, dir_fd, name);
	return S_ISREG(st.st_mode) ? pack_file(packer, dir_fd, name, name) : 0;
}

int sbx_tree_pack(int out_fd, const char *path, bool recursive, struct sbx_error *err)
{
	struct packer packer = { .fd = out_fd, .err = err };
	struct stat st;
	int status;

	if (stat(path, &st) < 0)
		return sbx_fail_errno(err, "%s", path);
	if (S_ISDIR(st.st_mode) && !recursive)
		return sbx_fail(err, SBX_INVALID_REQUEST, "%s is a folder; copy it with -r", path);
	status = S_ISDIR(st.st_mode) ? pack_folder(&packer, AT_FDCWD, path, 0)
				     : pack_file(&packer, AT_FDCWD, path, "");
	if (status == 0)
		status = flush(&packer, 0);
	sbx_buf_free(&packer.out);
	return status;
}

char *sbx_tree_name(const char *path)
{
	size_t end = strlen(path), start;

	while (end && path[end - 1] == '/')
		end--;
	for (start = end; start && path[start - 1] != '/';)
		start--;
	if (end == start || (end - start == 2 && sbx_after(path + start, "..")))
		return sbx_strdup(".");
	return sbx_format("%.*s", (int)(end - start), path + start);
}
