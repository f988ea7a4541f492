/*
 * The records of a manifest, and of the streams of computer.diff and computer.apply. The reader
 * trusts none of their bytes. sbx-changes(7) has the format.
 */
#pragma once

#include <sys/stat.h>

#include "lib/error.h"

/* In a mounted folder, and among its changes. */
#define SBX_RECORDS_MAX 2000000
#define SBX_RECORD_DATA_MAX SBX_KIB(256)
#define SBX_RECORD_HASH_SIZE 20

enum sbx_record_kind {
	/* What a path was when the computer was made; and what was applied since, by its hash. */
	SBX_RECORD_BASE = 'b',
	SBX_RECORD_APPLIED = 'a',
	/* What it is in the computer. */
	SBX_RECORD_NOW = 'n',
	/* A folder whose content is beyond the limits on depth and length. */
	SBX_RECORD_TOO_DEEP = 'x',
	/* Questions about a path: with its content, and without. */
	SBX_RECORD_READ = 'r',
	SBX_RECORD_LOOK = 'l',
	/* These have no path. */
	SBX_RECORD_DATA = 'd',
	SBX_RECORD_GIT = 'g',
	SBX_RECORD_END = 'e',
};

/* With a mode of 0, there is no such file. */
struct sbx_facts {
	uint32_t mode;
	uint64_t size, inode, ctime_ns, mtime_ns;
	unsigned char hash[SBX_RECORD_HASH_SIZE];
};

struct sbx_record {
	enum sbx_record_kind kind;
	/* A path that stays within its folder, with a NUL after it; or `size` bytes of data. */
	const char *text;
	struct sbx_facts facts;
	size_t size;
};

struct sbx_facts sbx_facts_of(const struct stat *st);
/* Whether both are of one file, unchanged. Hashes are not compared. */
bool sbx_facts_same(const struct sbx_facts *a, const struct sbx_facts *b);
/* Whether git takes a component for ".git", on any of its platforms. */
bool sbx_path_has_git(const char *path);

void sbx_record_add(struct sbx_buf *out, const struct sbx_record *record);
/* Returns its size, 0 if it is not whole yet, or -1 if it is malformed. Points into `bytes`. */
ssize_t sbx_record_parse(const char *bytes, size_t size, struct sbx_record *record);

/* Records on a descriptor, with blocking calls. */
struct sbx_records {
	int fd;
	struct sbx_buf in, out;
	size_t taken;
};

/* Gathers small records into large writes. */
int sbx_records_put(struct sbx_records *records, const struct sbx_record *record,
		    struct sbx_error *err);
int sbx_records_flush(struct sbx_records *records, struct sbx_error *err);
/* Flushes before it waits. The record is valid until the next call. */
int sbx_records_get(struct sbx_records *records, struct sbx_record *record, struct sbx_error *err);
/* Leaves the descriptor open. */
void sbx_records_free(struct sbx_records *records);
