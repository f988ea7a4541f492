/* Chooses the folders. Trusts the environment, which is the user's own. */
#include "lib/paths.h"

#include <limits.h>
#include <pwd.h>

#include "lib/file.h"

#define SYSTEM_RUN "/run/sbx"
#define SYSTEM_STATE "/var/lib/sbx"
/* SQLite opens no path of more than 512 bytes. */
#define HOME_MAX 450

struct sbx_paths sbx_paths;

/* A service outlives the current folder, so its paths must not lead through that. */
static char *absolute(const char *path)
{
	SBX_FREE char *here = path[0] == '/' ? NULL : getcwd(NULL, 0);

	if (!here)
		return path[0] == '/' ? sbx_strdup(path) : NULL;
	for (;; path += strspn(path, "/")) {
		size_t dots = strspn(path, ".");
		char *last = strrchr(here, '/');

		if (dots < 1 || dots > 2 || (path[dots] && path[dots] != '/'))
			return sbx_format("%s/%s", here, path);
		if (dots == 2 && last)
			*last = '\0';
		path += dots;
	}
}

static int use_home(const char *given, struct sbx_error *err)
{
	SBX_FREE char *home = absolute(given);

	if (!home)
		return sbx_fail_errno(err, "find SBX_HOME from the current folder");
	if (strlen(home) > HOME_MAX)
		return sbx_fail(
			err, SBX_LIMIT_EXCEEDED,
			"SBX_HOME may have %d bytes as an absolute path; choose a shorter one",
			HOME_MAX);
	sbx_paths = (struct sbx_paths){
		.layout = SBX_LAYOUT_HOME,
		.etc = sbx_format("%s/etc", home),
		.state = sbx_format("%s/state", home),
		.run = sbx_format("%s/run", home),
		.log = sbx_format("%s/log", home),
		.environment = { sbx_format("SBX_HOME=%s", home) },
	};
	return 0;
}

static char *in_home(const char *name)
{
	const char *home = getenv("HOME");
	const struct passwd *user;

	if (!home || home[0] != '/') {
		user = getpwuid(geteuid());
		home = user ? user->pw_dir : NULL;
	}
	return home ? sbx_format("%s/%s", home, name) : NULL;
}

static char *xdg_folder(const char *variable, const char *usual)
{
	const char *set = getenv(variable);

	return set && set[0] == '/' ? sbx_strdup(set) : in_home(usual);
}

/* The sockets are not in XDG_RUNTIME_DIR: it goes at logout, and computers stay. */
static int use_xdg(struct sbx_error *err)
{
	SBX_FREE char *config = xdg_folder("XDG_CONFIG_HOME", ".config");
	SBX_FREE char *state = xdg_folder("XDG_STATE_HOME", ".local/state");

	if (!config || !state)
		return sbx_fail(err, SBX_NOT_FOUND, "this user has no home; set HOME or SBX_HOME");
	sbx_paths = (struct sbx_paths){
		.layout = SBX_LAYOUT_USER,
		.etc = sbx_format("%s/sbx", config),
		.state = sbx_format("%s/sbx", state),
		.run = sbx_format("%s/sbx/run", state),
		.log = sbx_format("%s/sbx/log", state),
		.environment = { sbx_format("XDG_CONFIG_HOME=%s", config),
				 sbx_format("XDG_STATE_HOME=%s", state) },
	};
	return 0;
}

static int choose(bool probe, struct sbx_error *err)
{
	const char *home = getenv("SBX_HOME");

	if (sbx_paths.run)
		return 0;
	if (home && *home)
		return use_home(home, err);
	if (probe ? eaccess(SYSTEM_RUN "/route.sock", W_OK) < 0 : !getenv("SBX_SYSTEM"))
		return use_xdg(err);
	sbx_paths = (struct sbx_paths){
		.layout = SBX_LAYOUT_SYSTEM,
		.etc = SBX_SYSCONFDIR "/sbx",
		.state = SYSTEM_STATE,
		.run = SYSTEM_RUN,
	};
	return 0;
}

int sbx_paths_find(struct sbx_error *err)
{
	return choose(true, err);
}

int sbx_paths_own(struct sbx_error *err)
{
	return choose(false, err);
}

bool sbx_paths_managed(void)
{
	if (sbx_paths.layout != SBX_LAYOUT_USER)
		return sbx_paths.layout == SBX_LAYOUT_SYSTEM;

	SBX_FREE char *config = sbx_path_parent(sbx_paths.etc, NULL);
	SBX_FREE char *link = sbx_format("%s/systemd/user/default.target.wants/sbx.target", config);
	/* The user's units know no other. */
	SBX_FREE char *usual = in_home(".local/state/sbx");

	return sbx_equal(sbx_paths.state, usual) && access(link, F_OK) == 0;
}

char *sbx_socket_path(const char *service)
{
	return sbx_format("%s/%s.sock", sbx_paths.run, service);
}

char *sbx_computer_socket_path(const char *computer_id)
{
	return sbx_format("%s/computers/%s", sbx_paths.run, computer_id);
}

char *sbx_pid_path(const char *service)
{
	return sbx_format("%s/pids/%s", sbx_paths.run, service);
}

char *sbx_user_state_path(struct sbx_error *err)
{
	if (sbx_paths.layout != SBX_LAYOUT_SYSTEM)
		return sbx_strdup(sbx_paths.state);

	SBX_FREE char *state = xdg_folder("XDG_STATE_HOME", ".local/state");

	if (!state)
		sbx_error_set(err, SBX_NOT_FOUND, "this user has no home; set HOME");
	return state ? sbx_format("%s/sbx", state) : NULL;
}

/* The build tree has the shape of an installation, so either may be moved whole. */
char *sbx_program_path(const char *name)
{
	char self[PATH_MAX] = "";
	bool public = sbx_after(name, "sbx-");

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return sbx_strdup(name);

	SBX_FREE char *folder = sbx_path_parent(self, NULL);

	if (sbx_equal(folder, SBX_BINDIR) || sbx_equal(folder, SBX_LIBEXECDIR))
		return sbx_format("%s/%s", public ? SBX_BINDIR : SBX_LIBEXECDIR, name);
	if (sbx_after(self + strlen(folder), "/sbx-"))
		return sbx_format("%s/%s%s", folder, public ? "" : "../libexec/sbx/", name);
	return sbx_format("%s/%s%s", folder, public ? "../../bin/" : "", name);
}

int sbx_dir_own(const char *path, struct sbx_error *err)
{
	struct stat st;

	if (sbx_dir_make(path, 0700) < 0 || stat(path, &st) < 0)
		return sbx_fail_errno(err, "make %s", path);
	if (st.st_uid != geteuid())
		return sbx_fail(err, SBX_PERMISSION_DENIED,
				"%s belongs to another user; set SBX_HOME to a folder of your own",
				path);
	if (st.st_mode & 077 && chmod(path, 0700) < 0)
		return sbx_fail_errno(err, "make %s private", path);
	return 0;
}
