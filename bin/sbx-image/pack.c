/* Turns a layer's folder back into a tar. A computer may have built it, so no link is followed. */
#include <archive.h>
#include <archive_entry.h>
#include <limits.h>

#include "work.h"

#define CHUNK_SIZE SBX_KIB(256)

struct packer {
	struct archive *tar;
	/* Knows the first path of each file that has more. */
	struct archive_entry_linkresolver *links;
	pack_sink *sink;
	void *data;
	char path[PATH_MAX + NAME_MAX + sizeof(WHITEOUT_OPAQUE)];
};

DIR *folder_open(int fd)
{
	SBX_FD int own = openat(fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = own < 0 ? NULL : fdopendir(own);

	if (folder)
		sbx_fd_take(&own);
	return folder;
}

const struct dirent *folder_next(DIR *folder)
{
	const struct dirent *entry;

	do
		entry = readdir(folder);
	while (entry && (sbx_equal(entry->d_name, ".") || sbx_equal(entry->d_name, "..")));
	return entry;
}

void folder_close(DIR **folder)
{
	int saved = errno;

	if (*folder)
		closedir(*folder);
	errno = saved;
}

static la_ssize_t on_bytes(struct archive *tar, void *data, const void *bytes, size_t size)
{
	const struct packer *packer = data;

	if (packer->sink(packer->data, bytes, size) == 0)
		return (la_ssize_t)size;
	archive_set_error(tar, errno, "%s", strerror(errno));
	return -1;
}

static int tar_fail(const struct packer *packer, struct sbx_error *err)
{
	return sbx_fail(err, SBX_INTERNAL, "write the archive: %s",
			archive_error_string(packer->tar) ?: "no cause is given");
}

static int put_header(struct packer *packer, struct archive_entry *entry, struct sbx_error *err)
{
	struct archive_entry *spare;

	archive_entry_copy_pathname(entry, packer->path);
	archive_entry_linkify(packer->links, &entry, &spare);
	return archive_write_header(packer->tar, entry) < ARCHIVE_WARN ? tar_fail(packer, err) : 0;
}

/* An empty file whose name says what is hidden. `end` is where its folder's path ends. */
static int put_marker(struct packer *packer, char *end, const char *mark, const char *name,
		      struct sbx_error *err)
{
	ENTRY(entry);

	stpcpy(stpcpy(end, mark), name);
	archive_entry_set_mode(entry, S_IFREG | 0600);
	archive_entry_set_size(entry, 0);
	return put_header(packer, entry, err);
}

static int put_content(struct packer *packer, int fd, int64_t size, struct sbx_error *err)
{
	static char bytes[CHUNK_SIZE];

	for (ssize_t got; size > 0; size -= got) {
		got = read(fd, bytes, sizeof(bytes));
		if (got <= 0)
			return sbx_fail_errno(err, "read %s", packer->path);
		if (archive_write_data(packer->tar, bytes, (size_t)got) < 0)
			return tar_fail(packer, err);
	}
	return 0;
}

static int put_folder(struct packer *packer, int fd, char *end, struct sbx_error *err);

static int put_entry(struct packer *packer, int parent_fd, const char *name, char *end,
		     struct sbx_error *err)
{
	static char target[PATH_MAX];
	char *after = stpcpy(end, name);
	ssize_t length = 0;
	SBX_FD int fd = -1;
	struct stat st;
	ENTRY(entry);

	if (after >= packer->path + PATH_MAX - 1 || sbx_after(name, WHITEOUT))
		return sbx_fail(err, SBX_UNSUPPORTED, "an image cannot hold %.300s: %s",
				packer->path,
				sbx_after(name, WHITEOUT) ? "that is the name of a whiteout"
							  : "its path is too long");
	if (fstatat(parent_fd, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return sbx_fail_errno(err, "read %s", packer->path);
	if (S_ISCHR(st.st_mode) && st.st_rdev == 0)
		return put_marker(packer, end, WHITEOUT, name, err);

	bool has_content = S_ISREG(st.st_mode) || S_ISDIR(st.st_mode);

	if (has_content)
		fd = openat(parent_fd, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	else if (S_ISLNK(st.st_mode))
		length = readlinkat(parent_fd, name, target, sizeof(target) - 1);
	else if (!S_ISFIFO(st.st_mode))
		return 0;
	if (length < 0 || (fd < 0 && has_content) || attributes_save(fd, &st, entry) < 0)
		return sbx_fail_errno(err, "read %s", packer->path);
	target[length] = '\0';
	archive_entry_copy_symlink(entry, length ? target : NULL);
	archive_entry_set_size(entry, S_ISREG(st.st_mode) ? st.st_size : 0);
	archive_entry_set_ino64(entry, (la_int64_t)st.st_ino);
	archive_entry_set_nlink(entry, st.st_nlink);
	if (put_header(packer, entry, err) < 0)
		return -1;
	if (S_ISDIR(st.st_mode))
		return put_folder(packer, fd, stpcpy(after, "/"), err);
	return archive_entry_hardlink(entry)
		       ? 0
		       : put_content(packer, fd, archive_entry_size(entry), err);
}

static int put_folder(struct packer *packer, int fd, char *end, struct sbx_error *err)
{
	SBX_AUTO(folder_close) DIR *folder = folder_open(fd);

	if (!folder)
		return sbx_fail_errno(err, "read %s", packer->path);
	if (end > packer->path && folder_is_opaque(fd) &&
	    put_marker(packer, end, WHITEOUT_OPAQUE, "", err) < 0)
		return -1;
	for (const struct dirent *entry; (entry = folder_next(folder));)
		if (put_entry(packer, fd, entry->d_name, end, err) < 0)
			return -1;
	return 0;
}

int pack(int root_fd, pack_sink *sink, void *data, struct sbx_error *err)
{
	struct packer packer = { archive_write_new(), archive_entry_linkresolver_new(), sink,
				 data };
	int status;

	archive_write_set_format_pax_restricted(packer.tar);
	/* Names as they are, and attributes as Docker reads them. */
	archive_write_set_options(packer.tar, "hdrcharset=BINARY,xattrheader=SCHILY");
	archive_write_set_bytes_per_block(packer.tar, CHUNK_SIZE);
	archive_write_set_bytes_in_last_block(packer.tar, 1);
	archive_entry_linkresolver_set_strategy(packer.links, archive_format(packer.tar));
	archive_write_open(packer.tar, &packer, NULL, on_bytes, NULL);
	status = put_folder(&packer, root_fd, packer.path, err);
	if (status < 0)
		archive_write_fail(packer.tar);
	else if (archive_write_close(packer.tar) != ARCHIVE_OK)
		status = tar_fail(&packer, err);
	archive_write_free(packer.tar);
	archive_entry_linkresolver_free(packer.links);
	return status;
}
