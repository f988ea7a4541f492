/* What the parts of the changes program share. All but main.c run in a worker, and block. */
#pragma once

#include <git2.h>

#include "lib/file.h"
#include "lib/json.h"
#include "lib/tree/record.h"

#define FILE_MAX SBX_GIB(1)
#define SPOOL_MAX SBX_GIB(4)
#define PATCH_MAX SBX_MIB(512)

enum verdict {
	/* The computer has what the base had. */
	UNCHANGED,
	/* The computer has what the host has. */
	SETTLED,
	CHANGED,
	CONFLICT,
};

/* A path on one side. */
struct version {
	struct sbx_facts facts;
	/* facts.hash holds the id that git would give its content. */
	bool hashed;
};

struct change {
	char *path;
	struct version base, host, now;
	enum verdict verdict;
	/* The computer's content is in the spool, at this place. */
	bool fetched;
	size_t offset;
	/* It is a folder past the limits; it is to be left out; apply has written it. */
	bool too_deep, skipped, written;
	/* The host has a folder here; or a file at the first `blocked_at` bytes of the path. */
	bool host_folder;
	size_t blocked_at;
};

/* Sorted by path. */
struct changes {
	struct change *items;
	size_t count;
};

#define EACH_CHANGE(each, changes)                                                                 \
	for (struct change *each = (changes)->items; (each) < (changes)->items + (changes)->count; \
	     (each)++)

struct repository {
	/* NULL where the folder is in none. */
	git_repository *git;
	git_index *index;
};

struct review {
	const char *computer_id;
	/* The host's folder, with no link in its path, and a slash at its end. */
	char *source;
	int source_fd;
	/* As computer.show gives them: this one, and all. */
	jv mount, mounts;
	struct repository repository;
	/* The way from the top of the repository to the source: empty, or with a slash at its end.
	 */
	const char *prefix;
	/* What the user named, from the source; none is all. */
	char **named;
	size_t named_count;

	struct sbx_records provider;
	int spool_fd;
	char *spool;
	size_t spool_size;

	struct changes changes;
	size_t ignored, special;
	struct sbx_error *err;
};

/* fetch.c: the conversation with the provider. */

typedef bool change_test(const struct review *review, const struct change *change);

/* Reads a list, and keeps the changes that pass. */
int list_read(struct review *review, struct changes *changes, change_test *keeps);
struct change *change_find(const struct changes *changes, const char *path);
/* Whether the computer still has a folder in which it has deleted something. */
int folder_is_kept(struct review *review, const char *path, bool *kept);
/* Spools the contents that are wanted. A file may turn out to have changed, or gone. */
int contents_fetch(struct review *review, struct changes *changes, change_test *wanted);
/* For contents that are to be written. It comes before the verdicts, which then hold for them. */
int contents_fetch_all(struct review *review);
/* Valid until the next fetch. */
const char *content_of(const struct review *review, const struct change *change);
/* A name for mkdtemp() and its kin. Allocates. */
char *scratch_template(void);

/* repository.c: the host's git repository, which is only read. */

/* -1, with libgit2's last error. */
SBX_PRINTF(2) int git_fail(struct sbx_error *err, const char *format, ...);
void git_start(void);
/* Looks in the folder and above it. */
int repository_open(struct repository *repository, const char *folder, struct sbx_error *err);
/* *entry is NULL for a path that is not tracked. The path is from the top. */
int repository_entry(struct repository *repository, const char *path, const git_index_entry **entry,
		     struct sbx_error *err);
/* Fills in the base's hash, if the index has seen that very file. */
void repository_recall(struct repository *repository, const char *path, struct version *base);
void repository_free(struct repository *repository);

/* select.c and ignore.c */

/* Turns an operand into a path from the source. */
char *select_path(const struct review *review, const char *word, struct sbx_error *err);
/* Lists the changes that are named and not ignored. */
int changes_select(struct review *review);
/* Marks as skipped those that git ignores and the user did not name. */
int changes_ignore(struct review *review);
void tell_skipped(const struct review *review);

/* host.c: the host's side of a path. */

/* Opens the folder that holds it, through no link. Sets errno. */
int host_open_parent(const struct review *review, const char *path, const char **name);
int host_look(const struct review *review, struct change *change);
/* Fails if it is no longer what host_look() saw. */
int host_read(const struct review *review, const struct change *change, struct sbx_buf *content);
int host_confirm(const struct review *review, const struct change *change, int dir_fd,
		 const char *name);

/* judge.c */

/* 0, or one of the three modes of git's. Anything else keeps its type. */
uint32_t git_mode(const struct version *version);
/* Gives each change its verdict. */
int changes_judge(struct review *review);

/* patch.c, apply.c, bundle.c and save.c: what becomes of the changes. */

/* Fetches and judges the changes, within the limit on a patch. */
int patch_prepare(struct review *review);
int patch_write(struct review *review, FILE *out);
int changes_apply(struct review *review);
/* Writes nothing where the computer has made no commit. */
int bundle_write(struct review *review, FILE *out, bool *written);
/* Writes a patch and a bundle, if there are changes and commits, and says where. */
int changes_save(struct review *review, int mount);

/* refs.c and objects.c: what is taken from the files of the computer's .git. */

/* By its path from .git. */
bool refs_wanted(const char *path);
/* The ids of its branches, tags, stash and HEAD, by name. */
jv refs_read(const struct review *review, const struct changes *files);
/* By its path from the mount. */
bool objects_wanted(const char *path);
/* Into an empty folder. */
int objects_copy(const struct review *review, const struct changes *files, const char *folder,
		 git_odb **store);

/* mount.c */

/* Returns its number. `named` is what --mount gave, or NULL. */
int mount_choose(jv mounts, const char *named, struct sbx_error *err);

/* main.c */

/* From here on the worker goes on to its end, so that nothing is left half done. */
void signals_ignore(void);
