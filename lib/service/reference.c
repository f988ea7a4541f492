/* References to images, by Docker's grammar and with its defaults. Trusts no text. */
#include <ctype.h>

#include "lib/id.h"
#include "lib/net/net.h"
#include "lib/service/images.h"

#define HEX "0123456789abcdef"
#define LOWER "abcdefghijklmnopqrstuvwxyz0123456789"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HUB "docker.io"
#define PATH_LENGTH_MAX 255

static bool made_of(const char *text, const char *letters, size_t least, size_t most)
{
	size_t size = strspn(text, letters);

	return !text[size] && size >= least && size <= most;
}

const char *sbx_digest_digits(const char *digest)
{
	const char *digits = digest ? sbx_after(digest, "sha256:") : NULL;

	return digits && made_of(digits, HEX, 64, 64) ? digits : NULL;
}

static bool parse_id(const char *text, struct sbx_reference *reference)
{
	const char *digits = sbx_after(text, "sha256:") ?: text;

	if (sbx_uuid_valid(text))
		for (size_t i = 0; text[i]; i++)
			reference->id[i] = (char)tolower((unsigned char)text[i]);
	else if (made_of(digits, HEX, 12, 64))
		snprintf(reference->id, sizeof(reference->id), "sha256:%s", digits);
	return reference->id[0];
}

/* Runs of letters and digits, with one of / . _ __ or any number of dashes between them. */
static bool repository_valid(const char *at)
{
	for (size_t run; (run = strspn(at, LOWER));) {
		at += run;
		if (!*at)
			return true;
		if (*at == '-')
			at += strspn(at, "-");
		else if (strchr("/._", *at))
			at += sbx_after(at, "__") ? 2 : 1;
	}
	return false;
}

static bool registry_valid(const char *text)
{
	char host[SBX_HOST_SIZE];
	struct sbx_error err;
	int port;

	return made_of(text, LOWER ".-:[]", 1, PATH_LENGTH_MAX) &&
	       sbx_authority_parse(text, strlen(text), host, &port, &err) == 0;
}

/* Each of these cuts its part off the text, and returns what is wrong with it, or NULL. */
static const char *take_version(char *text, struct sbx_reference *reference)
{
	char *digest = text, *path = strsep(&digest, "@"), *tag = strrchr(path, '/') ?: path;

	strsep(&tag, ":");
	if (digest && !sbx_digest_digits(digest))
		return "a digest is sha256: and 64 hexadecimal digits";
	if (tag && (!made_of(tag, LOWER UPPER "_.-", 1, 128) || strchr(".-", *tag)))
		return "a tag is up to 128 letters, digits and marks of _.-";
	snprintf(reference->version, sizeof(reference->version), "%s", digest ?: tag ?: "latest");
	return NULL;
}

static const char *take_path(char *path, struct sbx_reference *reference)
{
	size_t first = strcspn(path, "/");
	const char *registry = HUB;

	if (path[first] && (strcspn(path, ".:") < first || sbx_after(path, "localhost/"))) {
		for (size_t i = 0; i < first; i++)
			path[i] = (char)tolower((unsigned char)path[i]);
		registry = strsep(&path, "/");
	}
	if (sbx_equal(registry, "index." HUB))
		registry = HUB;
	if (!registry_valid(registry))
		return "a registry is HOST[:PORT], without a scheme";
	if (!repository_valid(path))
		return "a name is lower-case letters and digits, joined by marks of /._-";

	const char *library = sbx_equal(registry, HUB) && !strchr(path, '/') ? "library/" : "";

	if (strlen(registry) + 1 + strlen(library) + strlen(path) > PATH_LENGTH_MAX)
		return "a name has at most 255 characters";
	stpcpy(reference->registry, registry);
	stpcpy(stpcpy(reference->repository, library), path);
	return NULL;
}

/* The shortest spelling that reads back the same. */
static void spell(struct sbx_reference *reference)
{
	const char *path = reference->repository, *official = sbx_after(path, "library/");
	char *end = reference->name;

	if (!sbx_equal(reference->registry, HUB) || sbx_after(path, "localhost/") ||
	    strcspn(path, ".") < strcspn(path, "/"))
		end = stpcpy(stpcpy(end, reference->registry), "/");
	else if (official && !strchr(official, '/') && !sbx_equal(official, "sha256"))
		path = official;
	end = stpcpy(stpcpy(end, path), sbx_digest_digits(reference->version) ? "@" : ":");
	stpcpy(end, reference->version);
}

int sbx_reference_parse(const char *text, struct sbx_reference *reference, struct sbx_error *err)
{
	SBX_FREE char *copy = sbx_strdup(text);
	const char *fault;

	*reference = (struct sbx_reference){ 0 };
	if (parse_id(text, reference))
		return 0;
	fault = take_version(copy, reference) ?: take_path(copy, reference);
	if (fault)
		return sbx_fail(err, SBX_INVALID_REQUEST, "\"%.200s\" does not name an image: %s",
				text, fault);
	spell(reference);
	if (sbx_equal(reference->name, "host:latest"))
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"\"host\" is the name of the built-in image");
	return 0;
}
