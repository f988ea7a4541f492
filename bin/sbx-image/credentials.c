/* Reads what docker login has saved. No error quotes the file, or what a helper has printed. */
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/child.h"
#include "lib/limits.h"
#include "lib/service/config.h"
#include "lib/text.h"
#include "work.h"

#define HUB_KEY "https://index.docker.io/v1/"
#define HELPER_MS SBX_SECONDS(60)

static char *file_path(void)
{
	const char *folder = getenv("DOCKER_CONFIG"), *home = getenv("HOME");
	const struct passwd *user;

	if (folder && *folder)
		return sbx_format("%s/config.json", folder);
	user = home && *home ? NULL : getpwuid(geteuid());
	return sbx_format("%s/.docker/config.json", user ? user->pw_dir : home ?: "");
}

/* A key is a host, or a URL on it. */
static bool is_for(const char *key, const char *registry)
{
	const char *host = sbx_after(key, "https://") ?: sbx_after(key, "http://") ?: key;
	SBX_FREE char *bare = sbx_format("%.*s", (int)strcspn(host, "/"), host);

	return strcasecmp(bare, registry) == 0 ||
	       (sbx_equal(registry, "docker.io") &&
		(sbx_equal(bare, "index.docker.io") || sbx_equal(bare, "registry-1.docker.io")));
}

static jv member_for(jv map, const char *registry)
{
	if (sbx_json_has(map, registry))
		return sbx_json_get(map, registry);
	SBX_JSON_EACH(each, map)
		if (each.key && is_for(each.key, registry))
			return each.value;
	return jv_invalid();
}

static jv credentials_make(const char *username, const char *password, const char *token)
{
	if (token && *token)
		return SBX_OBJECT({ "identityToken", jv_string(token) });
	if (!username || !*username)
		return jv_invalid();
	return SBX_OBJECT({ "username", jv_string(username) },
			  { "password", jv_string(password ?: "") });
}

static int from_entry(jv entry, jv *credentials, struct sbx_error *err)
{
	const char *auth = sbx_json_text(entry, "auth") ?: "";
	const char *username = sbx_json_text(entry, "username");
	const char *password = sbx_json_text(entry, "password");
	SBX_BUF pair = { 0 };

	if (*auth) {
		char *rest =
			sbx_base64_decode(&pair, auth, strlen(auth)) ? sbx_buf_text(&pair) : NULL;

		username = strsep(&rest, ":");
		if (!rest)
			return sbx_fail(err, SBX_INVALID_REQUEST,
					"\"auth\" must be USER:PASSWORD in base64");
		/* As echo leaves it. */
		rest[strcspn(rest, "\r\n")] = '\0';
		password = rest;
	}
	*credentials = credentials_make(username, password, sbx_json_text(entry, "identitytoken"));
	return 0;
}

/* Its answer fits a pipe, so it can be awaited first. Returns its status. */
static int run_helper(const char *program, const char *server, struct sbx_buf *answer,
		      struct sbx_error *err)
{
	SBX_PAIR(in);
	SBX_PAIR(out);
	int status = -1;
	pid_t pid;

	if (pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC | O_NONBLOCK) < 0 ||
	    sbx_fd_write(in[1], server, strlen(server)) < 0)
		return sbx_fail_errno(err, "make a pipe");
	sbx_fd_close(&in[1]);
	pid = sbx_child_start(SBX_CHOICES(program, "get"), (int[]){ in[0], out[1], STDERR_FILENO },
			      3, err);
	if (pid < 0)
		return -1;

	SBX_FD int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);

	if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){ pidfd, POLLIN, 0 }, 1, HELPER_MS)) != 1)
		kill(pid, SIGKILL);
	waitpid(pid, &status, 0);
	sbx_fd_close(&out[1]);
	sbx_fd_read(out[0], answer, SBX_CONFIG_MAX);
	return status != 0;
}

static int from_helper(const char *helper, const char *registry, jv *credentials,
		       struct sbx_error *err)
{
	SBX_FREE char *program = sbx_format("docker-credential-%s", helper);
	SBX_JSON found = jv_invalid();
	SBX_BUF answer = { 0 };
	int status = run_helper(program, sbx_equal(registry, "docker.io") ? HUB_KEY : registry,
				&answer, err);

	if (status < 0)
		return -1;
	if (status && strstr(sbx_buf_text(&answer), "credentials not found"))
		return 0;
	if (status || sbx_json_parse(sbx_buf_text(&answer), answer.size, &found, err) < 0)
		return sbx_fail(err, SBX_PERMISSION_DENIED, "its helper %s failed", program);

	const char *username = sbx_json_text(found, "Username");
	const char *secret = sbx_json_text(found, "Secret");

	*credentials =
		credentials_make(username, secret, sbx_equal(username, "<token>") ? secret : NULL);
	return 0;
}

static int from_text(const char *text, const char *registry, jv *credentials, struct sbx_error *err)
{
	SBX_JSON file = jv_invalid();
	const char *helper;

	if (!text[strspn(text, " \t\r\n")])
		return 0;
	if (sbx_json_parse(text, strlen(text), &file, err) < 0)
		return -1;
	if (!sbx_json_is(file, JV_KIND_OBJECT))
		return sbx_fail(err, SBX_INVALID_REQUEST, "it must be a JSON object");
	helper = sbx_json_as_text(member_for(sbx_json_get(file, "credHelpers"), registry))
			 ?: sbx_json_text(file, "credsStore");
	if (helper && *helper)
		return from_helper(helper, registry, credentials, err);
	return from_entry(member_for(sbx_json_get(file, "auths"), registry), credentials, err);
}

int credentials_find(const char *registry, jv *credentials, struct sbx_error *err)
{
	SBX_FREE char *path = file_path();
	SBX_BUF text = { 0 };

	if (sbx_config_read(path, &text, err) < 0)
		return err->code == SBX_NOT_FOUND ? 0 : -1;
	return from_text(text.data, registry, credentials, err) < 0 ? sbx_wrap(err, "%s", path) : 0;
}
