/* What a computer has changed in a copy-on-write mount, and the base that tells. */
#pragma once

#include "lib/json.h"
#include "lib/tree/record.h"

/* manifest.c */

/* Records the files and links beneath a folder, but for .git and what cannot be read. */
int manifest_write(int source_fd, int out_fd, struct sbx_error *err);

struct manifest_entry {
	const char *path;
	/* In the manifest's bytes. */
	const char *record;
	/* The upper has it; the upper hides the lower's. */
	bool seen, hidden;
};

struct manifest {
	struct sbx_buf bytes;
	/* By path, and only the last record of each. */
	struct manifest_entry *entries;
	size_t count;
};

int manifest_load(struct manifest *manifest, int dir_fd, const char *name, struct sbx_error *err);
/* The first entry that does not sort before the path; perhaps the end. */
struct manifest_entry *manifest_seek(const struct manifest *manifest, const char *path);
struct sbx_record manifest_record(const struct manifest *manifest,
				  const struct manifest_entry *entry);
/* A later record replaces an earlier. After this the entries are void, until it is saved. */
int manifest_add(struct manifest *manifest, const struct sbx_record *record, struct sbx_error *err);
int manifest_save(struct manifest *manifest, int dir_fd, const char *name, struct sbx_error *err);
void manifest_free(struct manifest *manifest);

/* changes.c */

int sandbox_changes(jv request, jv *result, struct sbx_error *err);
