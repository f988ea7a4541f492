/*
 * Tells a client what the upper of a copy-on-write mount holds, and sends the files that it asks
 * for. It never touches the host's folder. We may be root, and trust neither the upper, which may
 * be changing, nor the client, nor the folder in which sbx-spawn listens.
 */
#include "changes.h"

#include <sys/file.h>
#include <sys/xattr.h>

#include "lib/id.h"
#include "lib/paths.h"
#include "lib/sock.h"
#include "lib/tree/scan.h"
#include "native.h"

struct session {
	struct sbx_records client;
	struct manifest manifest;
	int folder_fd, upper_fd;
	char manifest_name[32];
	bool may_apply, applied;
	struct sbx_error *err;
};

static void session_free(struct session *session)
{
	sbx_fd_close(&session->client.fd);
	sbx_records_free(&session->client);
	manifest_free(&session->manifest);
	sbx_fd_close(&session->folder_fd);
	sbx_fd_close(&session->upper_fd);
}

static int tell(struct session *session, enum sbx_record_kind kind, const char *path,
		const struct stat *st)
{
	struct sbx_record record = { kind, path };

	if (st)
		record.facts = sbx_facts_of(st);
	return sbx_records_put(&session->client, &record, session->err);
}

static int tell_base(struct session *session, struct manifest_entry *entry)
{
	struct sbx_record record = manifest_record(&session->manifest, entry);

	entry->seen = true;
	return sbx_records_put(&session->client, &record, session->err);
}

static struct manifest_entry *base_of(const struct manifest *manifest, const char *path)
{
	struct manifest_entry *entry = manifest_seek(manifest, path);

	return entry < manifest->entries + manifest->count && sbx_equal(entry->path, path) ? entry
											   : NULL;
}

static void hide_beneath(const struct manifest *manifest, const char *path)
{
	SBX_FREE char *prefix = sbx_format("%s/", path);

	for (struct manifest_entry *entry = manifest_seek(manifest, prefix);
	     entry < manifest->entries + manifest->count && sbx_after(entry->path, prefix); entry++)
		entry->hidden = true;
}

static bool is_opaque(int dir_fd, const char *name)
{
	SBX_FD int fd = sbx_path_open_beneath(dir_fd, name, O_RDONLY | O_DIRECTORY);
	char value;

	return fgetxattr(fd, "user.overlay.opaque", &value, 1) == 1 && value == 'y';
}

static int enter(struct sbx_scan *scan, int dir_fd, const char *name)
{
	if (sbx_scan_can_enter(scan))
		return sbx_scan_folder(scan, dir_fd, name);
	return tell(scan->data, SBX_RECORD_TOO_DEEP, scan->path, NULL);
}

static int list_entry(struct sbx_scan *scan, int dir_fd, const char *name, const struct stat *st)
{
	struct session *session = scan->data;
	struct manifest_entry *base = base_of(&session->manifest, scan->path);

	if (sbx_path_has_git(name))
		return 0;
	if (base)
		base->hidden = true;
	if (!S_ISDIR(st->st_mode) || is_opaque(dir_fd, name))
		hide_beneath(&session->manifest, scan->path);
	if (S_ISDIR(st->st_mode))
		return enter(scan, dir_fd, name);
	/* A whiteout is a device, and a computer can make no other. */
	if (S_ISCHR(st->st_mode))
		return 0;
	if (base && tell_base(session, base) < 0)
		return -1;
	return tell(session, SBX_RECORD_NOW, scan->path, st);
}

/* A removal takes the manifest before any folder. What it takes must not pass for deleted. */
static int check_not_removed(const struct session *session)
{
	if (faccessat(session->folder_fd, session->manifest_name, F_OK, 0) < 0)
		return sbx_fail(session->err, SBX_COMPUTER_DESTROYED,
				"the computer has been removed");
	return 0;
}

static int list_changes(struct session *session)
{
	const struct manifest *manifest = &session->manifest;
	struct sbx_scan scan = { list_entry, session, session->err };

	if (sbx_scan_folder(&scan, session->upper_fd, ".") < 0 || check_not_removed(session) < 0)
		return -1;
	for (struct manifest_entry *entry = manifest->entries;
	     entry < manifest->entries + manifest->count; entry++) {
		/* What was applied was in the upper, and may have left it with no whiteout. */
		if (entry->seen ||
		    (!entry->hidden && manifest_record(manifest, entry).kind != SBX_RECORD_APPLIED))
			continue;
		if (tell_base(session, entry) < 0 ||
		    tell(session, SBX_RECORD_NOW, entry->path, NULL) < 0)
			return -1;
	}
	return tell(session, SBX_RECORD_END, NULL, NULL);
}

static int list_git_entry(struct sbx_scan *scan, int dir_fd, const char *name,
			  const struct stat *st)
{
	if (S_ISDIR(st->st_mode))
		return enter(scan, dir_fd, name);
	return S_ISREG(st->st_mode) ? tell(scan->data, SBX_RECORD_NOW, scan->path, st) : 0;
}

static int list_git(struct session *session)
{
	struct sbx_scan scan = { list_git_entry, session, session->err, .path = ".git" };

	if (sbx_scan_folder(&scan, session->upper_fd, ".git") < 0)
		return -1;
	return tell(session, SBX_RECORD_END, NULL, NULL);
}

static int send_data(struct session *session, const char *bytes, ssize_t size, const char *path)
{
	struct sbx_record record = { SBX_RECORD_DATA, bytes, .size = (size_t)size };

	if (size < 0)
		return sbx_fail_errno(session->err, "read %s", path);
	return sbx_records_put(&session->client, &record, session->err);
}

/* No more than it held when it was opened: a file that grows without end is not followed. */
static int send_content(struct session *session, int found, const struct stat *st, const char *path)
{
	static char piece[SBX_RECORD_DATA_MAX];

	if (S_ISLNK(st->st_mode) &&
	    send_data(session, piece, readlinkat(found, "", piece, PATH_MAX), path) < 0)
		return -1;
	if (S_ISREG(st->st_mode)) {
		SBX_FREE char *link = sbx_format("/proc/self/fd/%d", found);
		SBX_FD int fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd < 0)
			return sbx_fail_errno(session->err, "read %s", path);
		for (ssize_t left = st->st_size, got = 1; left && got; left -= got) {
			got = read(fd, piece, SBX_MIN((size_t)left, sizeof(piece)));
			if (send_data(session, piece, got, path) < 0)
				return -1;
		}
	}
	return 0;
}

static int send_file(struct session *session, const char *path, bool with_content)
{
	SBX_FD int found = sbx_path_open_beneath(session->upper_fd, path, O_PATH | O_NOFOLLOW);
	struct stat st;

	if (found < 0 && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP))
		return check_not_removed(session) < 0 ? -1
						      : tell(session, SBX_RECORD_NOW, path, NULL);
	if (found < 0 || fstat(found, &st) < 0)
		return sbx_fail_errno(session->err, "read %s", path);
	if (with_content && send_content(session, found, &st, path) < 0)
		return -1;
	return tell(session, SBX_RECORD_NOW, path, &st);
}

static int answer(struct session *session, const struct sbx_record *asked)
{
	if (asked->kind == SBX_RECORD_READ || asked->kind == SBX_RECORD_LOOK)
		return send_file(session, asked->text, asked->kind == SBX_RECORD_READ);
	if (asked->kind == SBX_RECORD_GIT)
		return list_git(session);
	if (asked->kind != SBX_RECORD_APPLIED || !session->may_apply)
		return sbx_fail(session->err, SBX_INVALID_REQUEST,
				"this action takes no record of kind %d", asked->kind);
	session->applied = true;
	return manifest_add(&session->manifest, asked, session->err);
}

static int converse(struct session *session)
{
	struct sbx_error *err = session->err;
	struct sbx_record asked;

	if (session->may_apply && flock(session->upper_fd, LOCK_EX | LOCK_NB) < 0)
		return sbx_fail(err, SBX_CONFLICT, "another apply of this mount is under way");
	if (manifest_load(&session->manifest, session->folder_fd, session->manifest_name, err) <
		    0 ||
	    list_changes(session) < 0)
		return -1;
	do {
		if (sbx_records_get(&session->client, &asked, err) < 0 ||
		    (asked.kind != SBX_RECORD_END && answer(session, &asked) < 0))
			return -1;
	} while (asked.kind != SBX_RECORD_END);
	if (session->applied &&
	    manifest_save(&session->manifest, session->folder_fd, session->manifest_name, err) < 0)
		return -1;
	return sbx_records_flush(&session->client, err);
}

/* Through no link, so that sbx-spawn cannot have root talk to a socket that is not its own. */
static int connect_client(struct session *session, const char *channel)
{
	if (!sbx_uuid_valid(channel))
		return sbx_fail(session->err, SBX_INVALID_REQUEST, "channel must be a UUID");

	SBX_FREE char *folder = sbx_format("%s/spawn", sbx_paths.state);
	SBX_FREE char *name = sbx_format("channels/%s", channel);
	SBX_FD int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	SBX_FD int found = sbx_path_open_beneath(folder_fd, name, O_PATH);
	SBX_FREE char *link = sbx_format("/proc/self/fd/%d", found);

	session->client.fd = found < 0 ? -1 : sbx_sock_connect(link);
	if (session->client.fd < 0 || fcntl(session->client.fd, F_SETFL, 0) < 0)
		return sbx_fail_errno(session->err, "connect to sbx-spawn");
	return 0;
}

static int open_mount(struct session *session, jv request)
{
	long long number = sbx_json_integer(request, "mount", 0);
	SBX_FREE char *folder = record_folder(sbx_json_text(request, "computerId"), session->err);

	if (!folder)
		return -1;
	snprintf(session->manifest_name, sizeof(session->manifest_name), "manifest.%lld", number);
	session->folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (session->folder_fd < 0 ||
	    faccessat(session->folder_fd, session->manifest_name, F_OK, 0))
		return sbx_fail(session->err, SBX_NOT_FOUND,
				"the computer has no copy-on-write mount number %lld", number);

	SBX_FREE char *files = files_enter(folder, session->err);

	if (!files)
		return -1;

	SBX_FREE char *upper = sbx_format("%s/cow.%lld/upper", files, number);

	session->upper_fd = open(upper, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return session->upper_fd < 0 ? sbx_fail_errno(session->err, "open the mount's changes") : 0;
}

static int note_touched(struct sbx_scan *scan, int dir_fd, const char *name, const struct stat *st)
{
	(void)dir_fd;
	(void)name;
	(void)st;
	sbx_json_set(scan->data, "touched", jv_true());
	return 0;
}

int sandbox_changes(jv request, jv *result, struct sbx_error *err)
{
	const char *channel = sbx_json_text(request, "channel");
	SBX_AUTO(session_free)
	struct session session = {
		.client.fd = -1,
		.folder_fd = -1,
		.upper_fd = -1,
		.may_apply = sbx_json_flag(request, "apply"),
		.err = err,
	};

	if (open_mount(&session, request) < 0)
		return -1;
	if (!channel) {
		sbx_json_set(result, "touched", jv_false());
		return sbx_scan_folder(&(struct sbx_scan){ note_touched, result, err },
				       session.upper_fd, ".");
	}
	/* A client may take any time, and the next provider must not wait for it. */
	close(WORKER_LOCK_FD);
	return connect_client(&session, channel) < 0 ? -1 : converse(&session);
}
