/* The folders and small files that are a computer's own. Nothing in them comes from the host. */
#include <limits.h>

#include "lib/net/guest.h"
#include "native.h"

#define AUTHORITY "/etc/ssl/sbx.crt"
#define LOCAL_AUTHORITIES "usr/local/share/ca-certificates"
#define BUNDLE "/etc/ssl/certs/ca-certificates.crt"

enum { OVER = SKELETON_OVER, UNDER = SKELETON_UNDER, ON_HOST = 4, WITH_ONE_ID = 8 };

/* A folder has a mode, a link a target, and a file its content. */
static const struct {
	const char *path;
	unsigned where;
	mode_t mode;
	const char *target, *content;
} entries[] = {
	{ "dev", OVER, 0755 },
	{ "etc", OVER | UNDER, 0755 },
	{ "home", UNDER, 0755 },
	{ "opt", UNDER, 0755 },
	{ "proc", OVER, 0555 },
	{ "root", UNDER, 0700 },
	{ "run", UNDER, 0755 },
	{ "sys", UNDER, 0555 },
	{ "tmp", UNDER, 01777 },
	{ "usr", OVER | ON_HOST, 0755 },
	{ "var", UNDER, 0755 },
	{ "var/cache", UNDER | ON_HOST, 0755 },
	{ "var/tmp", UNDER, 01777 },
	{ "workspace", UNDER, 0755 },
	{ "var/run", UNDER, .target = "../run" },
	{ "etc/mtab", UNDER, .target = "../proc/self/mounts" },
	{ "etc/os-release", UNDER | ON_HOST, .target = "../usr/lib/os-release" },
	{ "etc/passwd", UNDER,
	  .content = "root:x:0:0:root:/root:/bin/sh\n"
		     "nobody:x:65534:65534:nobody:/nonexistent:/bin/false\n" },
	{ "etc/resolv.conf", OVER, .content = "nameserver " SBX_GUEST_RESOLVER_TEXT "\n" },
	{ "etc/group", UNDER, .content = "root:x:0:\nnogroup:x:65534:\n" },
	{ "etc/nsswitch.conf", UNDER,
	  .content = "passwd: files\ngroup: files\nhosts: files dns\n" },
	/* tar gives a repository its old owner, which git would not trust. */
	{ "etc/gitconfig", UNDER, .content = "[safe]\n\tdirectory = *\n" },
	/* There is no other user for apt to fetch as. */
	{ "etc/apt", UNDER | WITH_ONE_ID, 0755 },
	{ "etc/apt/apt.conf.d", UNDER | WITH_ONE_ID, 0755 },
	{ "etc/apt/apt.conf.d/00sbx", UNDER | WITH_ONE_ID,
	  .content = "APT::Sandbox::User \"root\";\n" },
};

/* They lead into /usr as the host's do, where the host has them. */
static const char *const usr_links[] = { "/bin", "/sbin", "/lib", "/lib64" };

static int make_entry(size_t i)
{
	if (entries[i].mode)
		return mkdir(entries[i].path, entries[i].mode);
	if (entries[i].target)
		return symlink(entries[i].target, entries[i].path);
	return sbx_file_write(AT_FDCWD, entries[i].path, O_CREAT, entries[i].content);
}

static int make_usr_link(const char *path, struct sbx_error *err)
{
	char target[PATH_MAX] = "";

	if (readlink(path, target, sizeof(target) - 1) >= 0)
		return symlink(target, path + 1) < 0 ? sbx_fail_errno(err, "make %s", path) : 0;
	if (errno == ENOENT)
		return 0;
	return sbx_fail(err, SBX_UNSUPPORTED,
			"the host image needs a merged /usr, and %s is no link into it", path);
}

void skeleton_trust_variables(jv *env)
{
	static const char *const bundled[] = { "SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
					       "PIP_CERT", "REQUESTS_CA_BUNDLE" };

	for (size_t i = 0; i < SBX_COUNT(bundled); i++)
		sbx_json_set(env, bundled[i], jv_string(BUNDLE));
	sbx_json_set(env, "NODE_EXTRA_CA_CERTS", jv_string(AUTHORITY));
}

/* The host's public authorities, and the computer's own; also where an image's package looks. */
static int make_trust(const char *certificate, bool foreign)
{
	SBX_BUF bundle = { 0 };

	if (sbx_file_read(AT_FDCWD, BUNDLE, &bundle, SBX_KIB(768)) < 0 && errno != ENOENT)
		return -1;
	sbx_buf_add_text(&bundle, "\n");
	sbx_buf_add_text(&bundle, certificate);
	if (sbx_dir_make("etc/ssl/certs", 0755) < 0 ||
	    sbx_file_write(AT_FDCWD, &AUTHORITY[1], O_CREAT, certificate) < 0)
		return -1;
	if (foreign && (sbx_dir_make(LOCAL_AUTHORITIES, 0755) < 0 ||
			symlink(AUTHORITY, LOCAL_AUTHORITIES "/sbx.crt") < 0))
		return -1;
	return sbx_file_write(AT_FDCWD, &BUNDLE[1], O_CREAT, sbx_buf_text(&bundle));
}

static int make_identity(const struct sandbox *sandbox, struct sbx_error *err)
{
	SBX_FREE char *hosts = sbx_format("127.0.0.1 localhost %.8s\n::1 localhost\n", sandbox->id);
	SBX_FREE char *hostname = sbx_format("%.8s\n", sandbox->id);

	if (sbx_file_write(AT_FDCWD, "etc/hosts", O_CREAT, hosts) < 0 ||
	    sbx_file_write(AT_FDCWD, "etc/hostname", O_CREAT, hostname) < 0)
		return sbx_fail_errno(err, "name the computer");
	if (sandbox->trust && make_trust(sandbox->trust, !sandbox->base) < 0)
		return sbx_fail_errno(err, "write the computer's authorities");
	return 0;
}

int skeleton_make(const struct sandbox *sandbox, const char *name, unsigned parts,
		  struct sbx_error *err)
{
	unsigned unmet =
		!sandbox->base ? (sbx_ids_single() ? ON_HOST : ON_HOST | WITH_ONE_ID) : WITH_ONE_ID;

	if (chdir("stage") < 0 || mkdir(name, 0755) < 0 || chdir(name) < 0)
		return sbx_fail_errno(err, "prepare the root");
	for (size_t i = 0; i < SBX_COUNT(entries); i++) {
		if (!(entries[i].where & parts) || entries[i].where & unmet)
			continue;
		umask(entries[i].mode ? 0 : 022);
		if (make_entry(i) < 0)
			return sbx_fail_errno(err, "make /%s", entries[i].path);
	}
	umask(022);
	for (size_t i = 0; sandbox->base && parts & UNDER && i < SBX_COUNT(usr_links); i++)
		if (make_usr_link(usr_links[i], err) < 0)
			return -1;
	if (parts & OVER && make_identity(sandbox, err) < 0)
		return -1;
	return chdir("../..") < 0 ? sbx_fail_errno(err, "prepare the root") : 0;
}
