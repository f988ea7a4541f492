/* Chromium's folder. It is locked while in use, so that one whose owner was killed can be told. */
#include <ftw.h>
#include <glob.h>
#include <sys/file.h>

#include "bin/sbx-browser/browser.h"
#include "lib/file.h"

#define PREFIX "/tmp/sbx-browser-"

/* The full Chromium's connections that no switch turns off, such as its look for captive portals.
 */
static const char preferences[] = "{\"alternate_error_pages\": {\"enabled\": false},"
				  "\"credentials_enable_service\": false,"
				  "\"net\": {\"network_prediction_options\": 2},"
				  "\"safebrowsing\": {\"enabled\": false},"
				  "\"search\": {\"suggest_enabled\": false}}";

static char path[sizeof(PREFIX "XXXXXX")];
static int lock_fd = -1;

static int remove_entry(const char *name, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	remove(name);
	return 0;
}

static void remove_folder(const char *folder)
{
	nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static int lock(const char *folder)
{
	SBX_FD int fd = open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
	    flock(fd, LOCK_EX | LOCK_NB) < 0)
		return -1;
	return sbx_fd_take(&fd);
}

static void remove_abandoned(void)
{
	glob_t found;

	if (glob(PREFIX "*/sbx-profile", GLOB_NOSORT, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		*strrchr(found.gl_pathv[i], '/') = '\0';

		SBX_FD int fd = lock(found.gl_pathv[i]);

		if (fd >= 0)
			remove_folder(found.gl_pathv[i]);
	}
	globfree(&found);
}

const char *profile_make(struct sbx_error *err)
{
	remove_abandoned();
	strcpy(path, PREFIX "XXXXXX");
	/* The mark comes after the lock: without it, a folder is never taken for abandoned. */
	if (mkdtemp(path) && (lock_fd = lock(path)) >= 0 &&
	    sbx_file_write(lock_fd, "sbx-profile", O_CREAT, "") == 0 &&
	    mkdirat(lock_fd, "Default", 0700) == 0 &&
	    sbx_file_write(lock_fd, "Default/Preferences", O_CREAT, preferences) == 0)
		return path;
	sbx_error_set_errno(err, "make a folder for Chromium in /tmp");
	profile_remove();
	return NULL;
}

void profile_remove(void)
{
	if (lock_fd >= 0)
		remove_folder(path);
	sbx_fd_close(&lock_fd);
	lock_fd = -1;
}
