/*
 * Programs in /usr need a few things that their packages put in /etc: `cc` is a link through
 * /etc/alternatives, Java's configuration is there, and so are the certificates. Without the
 * cache of fonts, Chromium takes twice as long to start. Computers get a
 * shared copy of just these, of which only what anyone on the host could read.
 */
#include <ftw.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>

#include "lib/id.h"
#include "lib/tree/tree.h"
#include "native.h"

#define SOURCES                                                                                \
	"{/var/cache/fontconfig,/etc/{alternatives,ld.so.cache,ssl/certs,ssl/openssl.cnf,pki/" \
	"ca-trust/extracted,"                                                                  \
	"pki/tls/certs,ca-certificates/extracted,crypto-policies/back-ends,fonts,protocols,"   \
	"chromium.d,services,mime.types,debian_version,inputrc,terminfo,java-*-openjdk/"       \
	"[cjlnps]*,python3*,X11/app-defaults}}"

#define FILE_MAX SBX_MIB(16)

static glob_t sources;
static uint64_t version;
static const char *destination;

static int copy_file(const char *from, const char *to, mode_t mode)
{
	SBX_BUF content = { 0 };
	SBX_FD int fd = sbx_file_read(AT_FDCWD, from, &content, FILE_MAX) < 0
				? -1
				: open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0755);

	return fd < 0 ? -1 : sbx_fd_write(fd, content.data, content.size);
}

static int copy_entry(const char *path, const struct stat *st, int kind, struct FTW *where)
{
	SBX_FREE char *copy = sbx_format("%s%s", destination, path);
	SBX_FREE char *parent = sbx_path_parent(copy, NULL);
	char target[PATH_MAX] = "";
	int status = 0;

	if (kind == FTW_NS || kind == FTW_DNR || !(st->st_mode & S_IROTH) ||
	    (kind == FTW_D && !(st->st_mode & S_IXOTH)))
		return kind == FTW_D ? FTW_SKIP_SUBTREE : FTW_CONTINUE;
	if (where->level == 0 && sbx_dir_make(parent, 0755) < 0)
		return FTW_STOP;
	if (kind == FTW_D)
		status = mkdir(copy, 0755);
	else if (kind == FTW_SL)
		status =
			readlink(path, target, sizeof(target) - 1) < 0 ? -1 : symlink(target, copy);
	else if (S_ISREG(st->st_mode))
		status = copy_file(path, copy, st->st_mode);
	return status < 0 ? FTW_STOP : FTW_CONTINUE;
}

/* Workers may race to make it. It appears whole or not at all, and either's will do. */
static int make(const char *folder)
{
	SBX_FREE char *draft = sbx_format("%s.%d", folder, getpid());
	int status = sbx_tree_remove(AT_FDCWD, draft) < 0 ? -1 : mkdir(draft, 0755), cause;

	destination = draft;
	for (size_t i = 0; status == 0 && i < sources.gl_pathc; i++)
		if (lstat(sources.gl_pathv[i], &(struct stat){ 0 }) == 0)
			status = nftw(sources.gl_pathv[i], copy_entry, 16,
				      FTW_PHYS | FTW_ACTIONRETVAL);
	if (status == 0 && rename(draft, folder) == 0)
		return 0;
	cause = errno;
	sbx_tree_remove(AT_FDCWD, draft);
	errno = cause;
	return cause == ENOTEMPTY ? 0 : -1;
}

/* A mounted layer must not change, so each state of the sources has a folder of its own. */
void base_survey(void)
{
	static struct stat etc;
	struct stat st;

	if (sbx_file_changed("/etc", &etc)) {
		globfree(&sources);
		glob(SOURCES, GLOB_BRACE, NULL, &sources);
	}
	version = 0;
	for (size_t i = 0; i < sources.gl_pathc; i++)
		if (lstat(sources.gl_pathv[i], &st) == 0)
			version = sbx_hash(version, &st.st_ctim, sizeof(st.st_ctim));
}

char *base_folder(struct sbx_error *err)
{
	char *folder = sbx_format("bases/%016" PRIx64, version);

	if (access(folder, F_OK) == 0 || make(folder) == 0)
		return folder;
	sbx_error_set_errno(err, "copy the packages' part of /etc");
	free(folder);
	return NULL;
}

/* Only while no computer could be using one. */
void bases_collect(void)
{
	if (rmdir("computers") < 0)
		return;
	sbx_tree_remove(AT_FDCWD, "bases");
	mkdir("bases", 0700);
	mkdir("computers", 0700);
}
