/*
 * Keeps the replies of calls that carry a key, by account, task and key, for an hour. To stay
 * within its size it drops replies, never keys: a call whose reply is gone is refused, not run.
 */
#include <dirent.h>
#include <inttypes.h>
#include <search.h>

#include "devd.h"
#include "lib/file.h"
#include "lib/id.h"
#include "lib/limits.h"
#include "lib/paths.h"

#define KEEP_MS SBX_HOURS(1)
#define KEYS_MAX 100000
#define REPLY_BYTES_MAX SBX_MIB(16)

struct repeat {
	SLIST_ENTRY(repeat) link;
	struct sbx_request *request;
};

struct key {
	/* First, for the tree. */
	char *name;
	uint64_t fingerprint;
	/* In `finished`, and while it has a reply, in `kept`. */
	TAILQ_ENTRY(key) by_age, by_reply;
	int64_t finished_ms;
	struct sbx_buf reply;
	/* The same call, sent again while the first is running. */
	SLIST_HEAD(, repeat) repeats;
};

static void *tree;
static TAILQ_HEAD(, key) finished = TAILQ_HEAD_INITIALIZER(finished);
static TAILQ_HEAD(, key) kept = TAILQ_HEAD_INITIALIZER(kept);
static size_t key_count, reply_bytes;
static char *journal;

static void drop_reply(struct key *key)
{
	if (!key->reply.size)
		return;
	TAILQ_REMOVE(&kept, key, by_reply);
	reply_bytes -= key->reply.size;
	sbx_buf_free(&key->reply);
}

static void forget_old(void)
{
	for (struct key *key;
	     (key = TAILQ_FIRST(&finished)) && sbx_uptime_ms() - key->finished_ms > KEEP_MS;) {
		drop_reply(key);
		TAILQ_REMOVE(&finished, key, by_age);
		tdelete(key, &tree, sbx_compare_names);
		key_count--;
		free(key->name);
		free(key);
	}
}

static void replay(struct sbx_request *request, const char *text, size_t size)
{
	struct sbx_error err;
	jv reply;

	if (size && sbx_json_parse(text, size, &reply, &err) == 0) {
		sbx_answer(request, reply);
		return;
	}
	sbx_error_set(&err, SBX_OUTCOME_UNKNOWN,
		      "a call with this key has run, and its result is no longer kept");
	sbx_refuse(request, &err);
}

static char *journal_path(const char *name)
{
	return sbx_format("%s/%016" PRIx64, journal, sbx_hash(0, name, strlen(name)));
}

static void on_reply(void *data, jv reply)
{
	struct key *key = data;

	key->finished_ms = sbx_uptime_ms();
	TAILQ_INSERT_TAIL(&finished, key, by_age);
	if (jv_is_valid(reply)) {
		sbx_json_print(&key->reply, reply);
		reply_bytes += key->reply.size;
		TAILQ_INSERT_TAIL(&kept, key, by_reply);
	}
	if (journal && key->reply.size <= SBX_DATA_DEFAULT) {
		SBX_FREE char *path = journal_path(key->name);

		sbx_file_write(AT_FDCWD, path, O_APPEND, sbx_buf_text(&key->reply));
	}
	for (struct repeat *repeat; (repeat = SLIST_FIRST(&key->repeats)); free(repeat)) {
		SLIST_REMOVE_HEAD(&key->repeats, link);
		replay(repeat->request, key->reply.data, key->reply.size);
	}
	while (reply_bytes > REPLY_BYTES_MAX)
		drop_reply(key->reply.size > REPLY_BYTES_MAX ? key : TAILQ_FIRST(&kept));
}

static int refuse_conflict(struct sbx_error *err)
{
	return sbx_fail(err, SBX_CONFLICT, "this key was used for another call; use a new one");
}

void keys_journal(const char *folder)
{
	journal = sbx_strdup(folder);
}

static void journal_prune(void)
{
	static int64_t pruned_ms;
	DIR *folder = sbx_time_ms() - pruned_ms < SBX_SECONDS(60) ? NULL : opendir(journal);
	struct stat st;

	if (!folder)
		return;
	pruned_ms = sbx_time_ms();
	for (const struct dirent *entry; (entry = readdir(folder));)
		if (fstatat(dirfd(folder), entry->d_name, &st, 0) == 0 &&
		    pruned_ms - SBX_SECONDS(st.st_mtime) > KEEP_MS)
			unlinkat(dirfd(folder), entry->d_name, 0);
	closedir(folder);
}

/* A key's file holds the call's fingerprint, and after it the reply once there is one. */
static int journal_admit(struct sbx_request *request, const char *name, uint64_t fingerprint,
			 struct sbx_error *err)
{
	SBX_FREE char *path = journal_path(name);
	SBX_FREE char *mark = sbx_format("%016" PRIx64 "\n", fingerprint);
	SBX_BUF text = { 0 };

	if (sbx_dir_own(journal, err) < 0)
		return -1;
	journal_prune();
	if (sbx_file_write(AT_FDCWD, path, O_CREAT | O_EXCL, mark) == 0)
		return 0;
	if (errno != EEXIST || sbx_file_read(AT_FDCWD, path, &text, SBX_REPLY_MAX) < 0)
		return sbx_fail_errno(err, "keep the key in %s", journal);
	if (text.size && !sbx_after(sbx_buf_text(&text), mark))
		return refuse_conflict(err);
	sbx_buf_drop(&text, strlen(mark));
	replay(request, text.data, text.size);
	return 1;
}

static int admit_again(struct key *key, struct sbx_request *request, uint64_t fingerprint,
		       struct sbx_error *err)
{
	struct repeat *repeat;

	if (key->fingerprint != fingerprint)
		return refuse_conflict(err);
	if (key->finished_ms) {
		replay(request, key->reply.data, key->reply.size);
		return 1;
	}
	repeat = SBX_NEW(struct repeat);
	repeat->request = request;
	SLIST_INSERT_HEAD(&key->repeats, repeat, link);
	return 1;
}

int keys_admit(struct sbx_request *request, struct sbx_error *err)
{
	SBX_FREE char *name = sbx_call_key(request->call);
	uint64_t fingerprint = sbx_call_fingerprint(request->call);
	struct key **known, *key;
	int admitted;

	forget_old();
	known = tfind(&name, &tree, sbx_compare_names);
	if (known)
		return admit_again(*known, request, fingerprint, err);
	if (key_count == KEYS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "more than %d keys in an hour", KEYS_MAX);
	admitted = journal ? journal_admit(request, name, fingerprint, err) : 0;
	if (admitted)
		return admitted;
	key = SBX_NEW(struct key);
	*key = (struct key){ .name = sbx_strdup(name), .fingerprint = fingerprint };
	if (!tsearch(key, &tree, sbx_compare_names))
		abort();
	key_count++;
	request->observe = on_reply;
	request->observer = key;
	return 0;
}
