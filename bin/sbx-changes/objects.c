/*
 * Copies the objects of a computer's .git into a clean store. Nothing else of it is taken: no
 * configuration, hook, alternate or index of a pack. libgit2 checks each object against its id.
 */
#include <fnmatch.h>

#include "changes.h"

#define OBJECTS ".git/objects/"

static bool is_loose(const char *path)
{
	const char *name = sbx_after(path, OBJECTS), *hex = "0123456789abcdef";

	return name && strspn(name, hex) == 2 && name[2] == '/' && strspn(name + 3, hex) == 38 &&
	       !name[41];
}

static bool is_pack(const char *path)
{
	return fnmatch(OBJECTS "pack/pack-*.pack", path, FNM_PATHNAME) == 0;
}

bool objects_wanted(const char *path)
{
	return is_loose(path) || is_pack(path);
}

static int add_loose(const struct review *review, const struct change *file, const char *folder)
{
	SBX_FREE char *path = sbx_format("%s/%s", folder, file->path + strlen(OBJECTS));
	SBX_FREE char *parent = sbx_path_parent(path, NULL);
	SBX_FD int fd = sbx_dir_make(parent, 0700) < 0
				? -1
				: open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 || sbx_fd_write(fd, content_of(review, file), file->now.facts.size) < 0)
		return sbx_fail_errno(review->err, "write %s", path);
	return 0;
}

static int add_pack(const struct review *review, const struct change *file, git_odb *store)
{
	git_indexer_progress progress = { 0 };
	git_odb_writepack *pack = NULL;
	int status = 0;

	if (git_odb_write_pack(&pack, store, NULL, NULL) < 0 ||
	    pack->append(pack, content_of(review, file), file->now.facts.size, &progress) < 0 ||
	    pack->commit(pack, &progress) < 0)
		status = git_fail(review->err, "read the computer's %s", file->path);
	if (pack)
		pack->free(pack);
	return status;
}

int objects_copy(const struct review *review, const struct changes *files, const char *folder,
		 git_odb **store)
{
	SBX_FREE char *packs = sbx_format("%s/pack", folder);

	if (mkdir(packs, 0700) < 0)
		return sbx_fail_errno(review->err, "make %s", packs);
	if (git_odb_open(store, folder) < 0)
		return git_fail(review->err, "open %s", folder);
	EACH_CHANGE(file, files)
		if (S_ISREG(file->now.facts.mode) &&
		    ((is_loose(file->path) && add_loose(review, file, folder) < 0) ||
		     (is_pack(file->path) && add_pack(review, file, *store) < 0)))
			return -1;
	return 0;
}
