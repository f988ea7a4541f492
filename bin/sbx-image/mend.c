/*
 * An archive may hold tmp/x and not list tmp. Its layer needs that folder all the same, and an
 * overlay shows the owner and mode of the topmost: /tmp would lose 1777. The right ones depend on
 * the layers below, which differ between the images that share this one. So such folders are
 * marked, and an image in which that matters gets one more layer, of nothing but folders.
 */
#include <archive_entry.h>
#include <dirent.h>
#include <sys/xattr.h>

#include "work.h"

#define FOLDER (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* One folder as each layer has it, topmost first. */
struct stack {
	size_t count;
	/* How many of them show their content. */
	size_t shown;
	struct {
		int fd;
		/* Its layer has implied folders. */
		bool suspect;
	} levels[SBX_LAYERS_MAX];
};

static void stack_close(struct stack *stack)
{
	while (stack->count)
		sbx_fd_close(&stack->levels[--stack->count].fd);
}

static bool is_implied(int fd)
{
	return fgetxattr(fd, XATTR_IMPLIED, NULL, 0) >= 0;
}

/* Returns 0 where it is not the turn of level `from`: a suspect above has the folder too. */
static int descend(const struct stack *stack, size_t from, const char *name, struct stack *below)
{
	for (size_t i = 0; i < stack->shown; i++) {
		int fd = openat(stack->levels[i].fd, name, FOLDER);

		if (fd < 0 && errno == ENOENT)
			continue;
		if (fd < 0)
			return errno == ENOTDIR || errno == ELOOP ? below->count > 1 : -1;
		below->levels[below->count] = stack->levels[i];
		below->levels[below->count].fd = fd;
		if (below->shown == below->count++ &&
		    (below->count == 1 || !folder_is_opaque(below->levels[below->count - 2].fd)))
			below->shown++;
		if (i < from && stack->levels[i].suspect)
			return 0;
	}
	return below->count > 1;
}

static int mend_within(const struct stack *stack, int out_fd);

/* Returns how many folders it has left in the new layer. */
static int mend_folder(const struct stack *stack, int parent_fd, const char *name)
{
	size_t listed = 0;
	struct stat top, meant;
	ENTRY(entry);

	while (listed + 1 < stack->count && is_implied(stack->levels[listed].fd))
		listed++;
	if (fstat(stack->levels[0].fd, &top) < 0 || fstat(stack->levels[listed].fd, &meant) < 0 ||
	    mkdirat(parent_fd, name, 0755) < 0)
		return -1;

	SBX_FD int fd = openat(parent_fd, name, FOLDER);
	int within = fd < 0 ? -1 : mend_within(stack, fd);

	if (within == 0 && top.st_mode == meant.st_mode && top.st_uid == meant.st_uid &&
	    top.st_gid == meant.st_gid)
		return unlinkat(parent_fd, name, AT_REMOVEDIR);
	if (within < 0 || attributes_save(stack->levels[listed].fd, &meant, entry) < 0 ||
	    attributes_restore(fd, NULL, entry) < 0)
		return -1;
	return within + 1;
}

static int mend_level(const struct stack *stack, size_t level, int out_fd)
{
	SBX_AUTO(folder_close) DIR *folder = folder_open(stack->levels[level].fd);
	int total = 0;

	if (!folder)
		return -1;
	for (const struct dirent *entry; (entry = folder_next(folder));) {
		SBX_AUTO(stack_close) struct stack below = { 0 };
		int mended = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN
				     ? descend(stack, level, entry->d_name, &below)
				     : 0;

		if (mended > 0)
			mended = mend_folder(&below, out_fd, entry->d_name);
		if (mended < 0)
			return -1;
		total += mended;
	}
	return total;
}

static int mend_within(const struct stack *stack, int out_fd)
{
	int total = 0;

	/* Nothing is below the last. */
	for (size_t level = 0; level + 1 < stack->shown; level++) {
		int mended = stack->levels[level].suspect ? mend_level(stack, level, out_fd) : 0;

		if (mended < 0)
			return -1;
		total += mended;
	}
	return total;
}

int mend(jv layers, int out_fd, struct sbx_error *err)
{
	SBX_AUTO(stack_close) struct stack roots = { .shown = sbx_json_size(layers) };
	int mended;

	for (; roots.count < roots.shown; roots.count++) {
		int fd = layer_open(sbx_json_at(layers, roots.shown - 1 - roots.count));

		if (fd < 0)
			return sbx_fail_errno(err, "open a layer");
		roots.levels[roots.count].fd = fd;
		roots.levels[roots.count].suspect = is_implied(fd);
	}
	mended = attributes_plain(out_fd) < 0 ? -1 : mend_within(&roots, out_fd);
	return mended < 0 ? sbx_fail_errno(err, "restore the modes of folders") : mended;
}
