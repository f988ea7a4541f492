/* Loads a program with the bundle for its root, so that nothing of the computer's goes into it. */
#include "lib/file.h"
#include "lib/helper/helper.h"

#define MARK "SBX_IN_BUNDLE"

void sbx_guest_exec(int bundle_fd, bool pristine, char *const *argv)
{
	char *const variables[] = { pristine ? NULL : "LD_LIBRARY_PATH=/", MARK "=1", NULL };
	int root_fd = open("/", O_PATH | O_CLOEXEC);

	/* The host's own libraries are in memory already, and a sanitizer's need /proc. */
	if (pristine || (fchdir(bundle_fd) == 0 && chroot(".") == 0 && fchdir(root_fd) == 0))
		execveat(bundle_fd, argv[0], argv, variables, 0);
}

int sbx_guest_enter(void)
{
	if (!getenv(MARK))
		return 1;
	return chroot(".") < 0 || clearenv() != 0 ? -1 : 0;
}
