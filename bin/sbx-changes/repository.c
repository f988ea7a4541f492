/* Reads the repository that the host's folder is in. It is the user's own, and nothing is run. */
#include <stdarg.h>

#include "changes.h"

int git_fail(struct sbx_error *err, const char *format, ...)
{
	const git_error *last = git_error_last();
	char context[sizeof(err->message)];
	va_list args;

	va_start(args, format);
	vsnprintf(context, sizeof(context), format, args);
	va_end(args);
	sbx_error_set(err, SBX_INVALID_REQUEST, "%s", last ? last->message : "libgit2 failed");
	return sbx_wrap(err, "%s", context);
}

void git_start(void)
{
	/* Neither changes how the index or an object is read. */
	const char *extensions[] = { "partialclone", "worktreeconfig" };

	git_libgit2_init();
	git_libgit2_opts(GIT_OPT_SET_EXTENSIONS, extensions, SBX_COUNT(extensions));
	/* That guards against configuration that runs programs, and we run none. */
	git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);
}

int repository_open(struct repository *repository, const char *folder, struct sbx_error *err)
{
	int status = git_repository_open_ext(&repository->git, folder, 0, NULL);

	if (status < 0 && status != GIT_ENOTFOUND)
		return git_fail(err, "open the repository of %s", folder);
	if (status == 0 && !sbx_after(folder, git_repository_workdir(repository->git) ?: "\n"))
		repository_free(repository);
	return 0;
}

int repository_entry(struct repository *repository, const char *path, const git_index_entry **entry,
		     struct sbx_error *err)
{
	size_t position;

	*entry = NULL;
	if (!repository->git)
		return 0;
	if (!repository->index && git_repository_index(&repository->index, repository->git) < 0)
		return git_fail(err, "read the index of %s",
				git_repository_workdir(repository->git));
	if (git_index_find(&position, repository->index, path) == 0)
		*entry = git_index_get_byindex(repository->index, position);
	return 0;
}

static uint64_t nanoseconds(git_index_time time)
{
	return (uint64_t)time.seconds * 1000000000 + time.nanoseconds;
}

void repository_recall(struct repository *repository, const char *path, struct version *base)
{
	struct sbx_facts *facts = &base->facts;
	const git_index_entry *entry;
	struct sbx_error unneeded;
	struct stat index;

	if (repository_entry(repository, path, &entry, &unneeded) < 0 || !entry ||
	    entry->ino != (uint32_t)facts->inode || entry->file_size != facts->size ||
	    nanoseconds(entry->ctime) != facts->ctime_ns ||
	    nanoseconds(entry->mtime) != facts->mtime_ns)
		return;
	/* Within the clock's tick in which git looked, the file could have changed unseen. */
	if (stat(git_index_path(repository->index), &index) < 0 ||
	    sbx_facts_of(&index).mtime_ns <= facts->ctime_ns)
		return;
	memcpy(facts->hash, entry->id.id, sizeof(facts->hash));
	base->hashed = true;
}

void repository_free(struct repository *repository)
{
	git_index_free(repository->index);
	git_repository_free(repository->git);
	*repository = (struct repository){ 0 };
}
