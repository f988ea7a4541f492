/*
 * Secrets that a computer knows only by placeholders. Their values, and the key of the computer's
 * authority, are in one file of ours, which goes with the computer. No message quotes a value.
 */
#include <ctype.h>
#include <openssl/pem.h>
#include <strings.h>

#include "flow.h"
#include "lib/file.h"
#include "lib/id.h"
#include "lib/paths.h"
#include "lib/text.h"

#define SECRETS_MAX 32
/* A shorter one would be masked all over ordinary text. */
#define VALUE_MIN 4
#define VALUE_MAX 4096

char *secrets_path(const char *id)
{
	return sbx_format("%s/egressd/secrets/%s", sbx_paths.state, id);
}

static int check_value(const char *name, const char *value, struct sbx_error *err)
{
	size_t size = 0;

	while (value[size] && !iscntrl((unsigned char)value[size]))
		size++;
	if (value[size] || size < VALUE_MIN || size > VALUE_MAX)
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"the value of secret %s must be one line of %d to %d bytes", name,
				VALUE_MIN, VALUE_MAX);
	return 0;
}

/* One name may be given for several hosts, and has one placeholder. */
static int describe(const char *wish, jv values, jv *env, jv *secrets, struct sbx_error *err)
{
	SBX_FREE char *name = NULL;
	struct sbx_rule rule;
	char random[16], placeholder[64];

	if (sbx_secret_parse(wish, &name, &rule, err) < 0)
		return -1;

	SBX_FREE char *value = sbx_text_trimmed(sbx_json_text(values, name) ?: "");

	if (check_value(name, value, err) < 0)
		return -1;
	sbx_random(random, sizeof(random));
	sbx_hex_encode(stpcpy(placeholder, "sbx_secret_"), random, sizeof(random));
	if (!sbx_json_has(*env, name))
		sbx_json_set(env, name, jv_string(placeholder));
	sbx_json_append(secrets, SBX_OBJECT({ "secret", jv_string(wish) },
					    { "placeholder", sbx_json_copy(*env, name) },
					    { "value", jv_string(value) }));
	return 0;
}

static int make_authority(const char *id, jv *file, jv *env, struct sbx_error *err)
{
	SBX_FREE char *subject = sbx_format("sbx computer %s", id);
	EVP_PKEY *key = EVP_EC_gen("P-256");
	X509 *certificate = certificate_make(key, subject, NULL, NULL, NULL);
	SBX_FREE char *certificate_text = certificate ? pem_of(certificate, NULL) : NULL;
	SBX_FREE char *key_text = certificate ? pem_of(NULL, key) : NULL;

	sbx_json_set(env, "SBX_AUTHORITY_PIN", pin_of(key));
	X509_free(certificate);
	EVP_PKEY_free(key);
	sbx_json_set(file, "certificate", sbx_json_of_text(certificate_text));
	sbx_json_set(file, "key", sbx_json_of_text(key_text));
	return key_text ? 0 : tls_fail("make the computer's authority", err);
}

int secrets_create(const char *id, jv wishes, jv values, jv *result, struct sbx_error *err)
{
	SBX_FREE char *path = secrets_path(id);
	SBX_JSON env = jv_object();
	SBX_JSON secrets = jv_array();
	SBX_JSON file = jv_object();
	SBX_BUF text = { 0 };

	if (sbx_json_size(wishes) > SECRETS_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED, "a computer has at most %d secrets",
				SECRETS_MAX);
	SBX_JSON_EACH(wish, wishes)
		if (describe(sbx_json_as_text(wish.value), values, &env, &secrets, err) < 0)
			return -1;
	if (make_authority(id, &file, &env, err) < 0)
		return -1;
	sbx_json_set(&file, "secrets", jv_copy(secrets));
	sbx_json_print(&text, file);
	if (sbx_file_write(AT_FDCWD, path, O_CREAT | O_EXCL, sbx_buf_text(&text)) < 0)
		return sbx_fail_errno(err, "write %s", path);
	sbx_json_set(result, "env", jv_copy(env));
	sbx_json_set(result, "trust", sbx_json_copy(file, "certificate"));
	return 0;
}

static int load_authority(jv file, struct source *source, struct sbx_error *err)
{
	BIO *certificate = BIO_new_mem_buf(sbx_json_text(file, "certificate") ?: "", -1);
	BIO *key = BIO_new_mem_buf(sbx_json_text(file, "key") ?: "", -1);

	source->authority = PEM_read_bio_X509(certificate, NULL, NULL, NULL);
	source->authority_key = PEM_read_bio_PrivateKey(key, NULL, NULL, "");
	BIO_free(certificate);
	BIO_free(key);
	return source->authority && source->authority_key
		       ? 0
		       : tls_fail("read the computer's authority", err);
}

int secrets_load(const char *id, struct source *source, struct sbx_error *err)
{
	SBX_FREE char *path = secrets_path(id);
	SBX_JSON file = jv_invalid();
	SBX_BUF text = { 0 };

	if (sbx_file_read(AT_FDCWD, path, &text, SBX_MIB(1)) < 0)
		return errno == ENOENT ? 0 : sbx_fail_errno(err, "read %s", path);
	if (sbx_json_parse(text.data, text.size, &file, err) < 0 ||
	    load_authority(file, source, err) < 0)
		return sbx_wrap(err, "%s", path);
	source->secrets =
		sbx_alloc(sbx_json_size(sbx_json_get(file, "secrets")) * sizeof(struct secret));
	SBX_JSON_EACH(item, sbx_json_get(file, "secrets")) {
		struct secret *secret = &source->secrets[source->secret_count];

		if (sbx_secret_parse(sbx_json_text(item.value, "secret") ?: "", &secret->name,
				     &secret->rule, err) < 0)
			return sbx_wrap(err, "%s", path);
		secret->placeholder = sbx_strdup(sbx_json_text(item.value, "placeholder") ?: "?");
		secret->value = sbx_strdup(sbx_json_text(item.value, "value") ?: "?");
		source->secret_count++;
	}
	return 0;
}

void secrets_free(struct source *source)
{
	for (size_t i = 0; i < source->secret_count; i++) {
		struct secret *secret = &source->secrets[i];

		explicit_bzero(secret->value, strlen(secret->value));
		free(secret->name);
		free(secret->placeholder);
		free(secret->value);
		SSL_CTX_free(secret->server);
	}
	free(source->secrets);
	X509_free(source->authority);
	EVP_PKEY_free(source->authority_key);
}

struct secret *secrets_next(const struct source *source, const char *host, int port,
			    const struct secret *after)
{
	for (size_t i = after ? (size_t)(after - source->secrets) + 1 : 0; i < source->secret_count;
	     i++)
		if (sbx_rule_matches(&source->secrets[i].rule, host, port))
			return &source->secrets[i];
	return NULL;
}

/* Returns whether there was one. Each is put in once, so that a header cannot grow without end. */
static bool substitute(const struct flow *flow, struct sbx_buf *text)
{
	bool found = false;

	for (const struct secret *secret = NULL;
	     (secret = secrets_next(flow->source, flow->host, flow->port, secret));) {
		const char *at = strstr(sbx_buf_text(text), secret->placeholder);
		SBX_FREE char *whole =
			at ? sbx_format("%.*s%s%s", (int)(at - text->data), text->data,
					secret->value, at + strlen(secret->placeholder))
			   : NULL;

		if (!whole)
			continue;
		found = true;
		text->size = 0;
		sbx_buf_add_text(text, whole);
	}
	return found;
}

void secrets_reveal(const struct flow *flow, const char *value, struct sbx_buf *out)
{
	SBX_BUF text = { 0 };
	SBX_BUF encoded = { 0 };

	/* git, pip and curl -u put a password inside base64, and an echo of that must be masked
	 * too. */
	if (strncasecmp(value, "Basic ", 6) == 0 &&
	    sbx_base64_decode(&text, value + 6, strlen(value + 6)) && substitute(flow, &text)) {
		sbx_base64_encode(&encoded, text.data, text.size);
		sbx_buf_add_text(out, "Basic ");
		sbx_buf_add_text(out, mask_add(flow->mask, sbx_buf_text(&encoded)) ? encoded.data
										   : value + 6);
		return;
	}
	text.size = 0;
	sbx_buf_add_text(&text, value);
	substitute(flow, &text);
	sbx_buf_add(out, text.data, text.size);
}
