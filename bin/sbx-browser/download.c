/*
 * Downloads. Chromium saves each under a random name in its session's folder, and once it is whole
 * it gets the name that the page suggested, which is never a path and never replaces a file.
 */
#include "bin/sbx-browser/browser.h"
#include "lib/file.h"

#define DOWNLOADS_MAX 256
#define NAME_SIZE_MAX 200
#define URL_MAX 1024

void downloads_enable(struct session *session)
{
	uint64_t nonce;

	sbx_random(&nonce, sizeof(nonce));
	session->download_folder = sbx_format("/tmp/downloads-%016llx", (unsigned long long)nonce);
	cdp_tell(NULL, "Browser.setDownloadBehavior",
		 SBX_OBJECT({ "behavior", jv_string("allowAndName") },
			    { "browserContextId", jv_string(session->context) },
			    { "downloadPath", jv_string(session->download_folder) },
			    { "eventsEnabled", jv_true() }));
}

bool download_running(const struct session *session, const char *guid)
{
	return sbx_equal(sbx_json_text(sbx_json_get(session->downloads, guid), "state"),
			 "inProgress");
}

void on_download_began(const struct event *event)
{
	jv params = event->params;
	const char *guid = sbx_json_text(params, "guid") ?: "";
	struct tab *tab = tab_of_frame(sbx_json_text(params, "frameId")), *other;
	struct session *session = tab ? tab->session : NULL;

	if (!session || !sbx_uuid_valid(guid))
		return;
	if (sbx_json_size(session->downloads) >= DOWNLOADS_MAX) {
		cdp_tell(NULL, "Browser.cancelDownload",
			 SBX_OBJECT({ "guid", jv_string(guid) },
				    { "browserContextId", jv_string(session->context) }));
		return;
	}
	sbx_json_set(&session->downloads, guid,
		     SBX_OBJECT({ "url", text_clipped(sbx_json_get(params, "url"), URL_MAX) },
				{ "name", text_clipped(sbx_json_get(params, "suggestedFilename"),
						       NAME_SIZE_MAX) },
				{ "state", jv_string("inProgress") }, { "bytes", jv_number(0) }));
	TAILQ_FOREACH(other, &session->tabs, link) {
		struct action *action = action_current(other);

		if (action && (other == tab || sbx_equal(action->effects.popup, tab->target)))
			cdp_id_copy(action->effects.download, guid);
	}
}

/* Returns the file's path. */
static jv give_name(const char *folder, const char *guid, const char *name)
{
	SBX_FREE char *saved = sbx_format("%s/%s", folder, guid);

	for (int copy = 1; *name && !strchr(name, '/') && copy <= DOWNLOADS_MAX; copy++) {
		SBX_FREE char *path = copy == 1 ? sbx_format("%s/%s", folder, name)
						: sbx_format("%s/%d-%s", folder, copy, name);

		if (renameat2(AT_FDCWD, saved, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
			return jv_string(path);
		if (errno != EEXIST)
			break;
	}
	return jv_string(saved);
}

void on_download_progress(const struct event *event)
{
	const char *guid = sbx_json_text(event->params, "guid") ?: "";
	struct session *session;
	jv download;

	TAILQ_FOREACH(session, &sessions, link)
		if (download_running(session, guid))
			break;
	if (!session)
		return;
	download = sbx_json_copy(session->downloads, guid);
	sbx_json_set(&download, "state", sbx_json_copy(event->params, "state"));
	sbx_json_set(&download, "bytes", sbx_json_copy(event->params, "receivedBytes"));
	if (sbx_equal(sbx_json_text(download, "state"), "completed"))
		sbx_json_set(
			&download, "path",
			give_name(session->download_folder, guid, sbx_json_text(download, "name")));
	sbx_json_set(&session->downloads, guid, download);
	settle_check_all(session);
}

int browser_downloads(struct sbx_request *request, struct sbx_error *err)
{
	struct session *session = session_of_request(request, err);
	jv downloads;

	if (!session)
		return -1;
	downloads = jv_array();
	SBX_JSON_EACH(download, session->downloads)
		sbx_json_append(&downloads, jv_copy(download.value));
	return sbx_reply(request, SBX_OBJECT({ "downloads", downloads }));
}
