/*
 * Signs and verifies JSON Web Tokens. A token is hostile until its signature holds. The key decides
 * the algorithm: the token's own "alg" can only agree.
 */
#include <openssl/err.h>
#include <openssl/pem.h>

#include "egressd.h"
#include "lib/text.h"

#define TOKEN_MAX SBX_KIB(32)
#define SIGNATURE_MAX 1024
#define RSA_BITS_MIN 2048

const char *key_algorithm(const struct key *key)
{
	return key->rsa ? "RS256" : "HS256";
}

static EVP_PKEY *read_pem(const char *text)
{
	BIO *source = BIO_new_mem_buf(text, -1);
	EVP_PKEY *key = strstr(text, "PRIVATE KEY-----")
				? PEM_read_bio_PrivateKey(source, NULL, NULL, "")
				: PEM_read_bio_PUBKEY(source, NULL, NULL, NULL);

	BIO_free(source);
	ERR_clear_error();
	return key;
}

int key_parse(const char *id, const char *text, struct key *key, struct sbx_error *err)
{
	bool pem = strstr(text, "-----BEGIN ");

	*key = (struct key){ .rsa = pem ? read_pem(text) : NULL };
	if (!*text || (pem && (!key->rsa || !EVP_PKEY_is_a(key->rsa, "RSA") ||
			       EVP_PKEY_get_bits(key->rsa) < RSA_BITS_MIN ||
			       EVP_PKEY_get_size(key->rsa) > SIGNATURE_MAX))) {
		EVP_PKEY_free(key->rsa);
		return sbx_fail(err, SBX_INVALID_REQUEST,
				"a key is a line of text, or an unencrypted RSA key of 2048 to "
				"8192 bits in PEM");
	}
	key->id = sbx_strdup(id);
	key->secret = pem ? NULL : sbx_strdup(text);
	return 0;
}

void key_free(struct key *key)
{
	free(key->id);
	free(key->secret);
	EVP_PKEY_free(key->rsa);
}

/* Returns the signature's size, or 0. */
static size_t sign(const struct key *key, const char *text, size_t size,
		   unsigned char signature[SIGNATURE_MAX])
{
	const unsigned char *bytes = (const unsigned char *)text;
	size_t written = SIGNATURE_MAX;
	EVP_MD_CTX *context;

	if (!key->rsa)
		return EVP_Q_mac(NULL, "HMAC", NULL, "SHA256", NULL, key->secret,
				 strlen(key->secret), bytes, size, signature, SIGNATURE_MAX,
				 &written)
			       ? written
			       : 0;
	context = EVP_MD_CTX_new();
	if (EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, key->rsa) != 1 ||
	    EVP_DigestSign(context, signature, &written, bytes, size) != 1)
		written = 0;
	EVP_MD_CTX_free(context);
	return written;
}

static bool holds(const struct key *key, const char *text, size_t size,
		  const struct sbx_buf *signature)
{
	unsigned char expected[SIGNATURE_MAX];
	EVP_MD_CTX *context;
	bool valid;

	if (!key->rsa)
		return signature->size && sign(key, text, size, expected) == signature->size &&
		       CRYPTO_memcmp(expected, signature->data, signature->size) == 0;
	context = EVP_MD_CTX_new();
	valid = EVP_DigestVerifyInit(context, NULL, EVP_sha256(), NULL, key->rsa) == 1 &&
		EVP_DigestVerify(context, (unsigned char *)signature->data, signature->size,
				 (const unsigned char *)text, size) == 1;
	EVP_MD_CTX_free(context);
	ERR_clear_error();
	return valid;
}

/* In the alphabet for URLs, without padding. */
static void add_part(struct sbx_buf *token, const char *bytes, size_t size)
{
	size_t at = token->size + (token->size > 0);

	sbx_buf_add(token, ".", token->size > 0);
	sbx_base64_encode(token, bytes, size);
	while (token->data[token->size - 1] == '=')
		token->size--;
	for (char *c = token->data + at; c < token->data + token->size; c++)
		*c = (char)(*c == '+' ? '-' : *c == '/' ? '_' : *c);
}

static void add_json_part(struct sbx_buf *token, jv value)
{
	SBX_BUF text = { 0 };

	sbx_json_print(&text, value);
	add_part(token, text.data, text.size);
}

char *jwt_sign(const struct key *key, jv claims, struct sbx_error *err)
{
	SBX_JSON header =
		SBX_OBJECT({ "typ", jv_string("JWT") }, { "alg", jv_string(key_algorithm(key)) },
			   { "kid", jv_string(key->id) });
	unsigned char signature[SIGNATURE_MAX];
	SBX_BUF token = { 0 };
	size_t size;

	add_json_part(&token, header);
	add_json_part(&token, claims);
	size = sign(key, token.data, token.size, signature);
	add_part(&token, (char *)signature, size);
	ERR_clear_error();
	if (size && token.size <= TOKEN_MAX)
		return sbx_strdup(sbx_buf_text(&token));
	if (size)
		sbx_error_set(err, SBX_LIMIT_EXCEEDED, "the token would be longer than 32 KiB");
	else
		sbx_error_set(err, SBX_UNSUPPORTED, "key %s is a public key, and can only verify",
			      key->id);
	return NULL;
}

static bool read_object(const char *text, size_t size, jv *object)
{
	SBX_BUF json = { 0 };
	struct sbx_error err;

	return sbx_base64_decode(&json, text, size) &&
	       sbx_json_parse(json.data, json.size, object, &err) == 0 &&
	       sbx_json_is(*object, JV_KIND_OBJECT);
}

const struct key *jwt_verify(const char *token, const struct key *keys, size_t count, jv *claims,
			     struct sbx_error *err)
{
	const char *first = strchr(token, '.'), *last = strrchr(token, '.');
	SBX_JSON header = jv_invalid();
	SBX_BUF signature = { 0 };

	sbx_error_set(err, SBX_UNAUTHENTICATED, "the token is malformed");
	if (first == last || strlen(token) > TOKEN_MAX ||
	    !read_object(token, (size_t)(first - token), &header) || sbx_json_has(header, "crit") ||
	    !sbx_base64_decode(&signature, last + 1, strlen(last + 1)))
		return NULL;
	for (const struct key *key = keys; key < keys + count; key++)
		if (sbx_equal(sbx_json_text(header, "alg"), key_algorithm(key)) &&
		    sbx_equal(sbx_json_text(header, "kid") ?: key->id, key->id) &&
		    (!key->retires_ms || sbx_time_ms() < key->retires_ms) &&
		    holds(key, token, (size_t)(last - token), &signature))
			return read_object(first + 1, (size_t)(last - first - 1), claims) ? key
											  : NULL;
	sbx_error_set(err, SBX_UNAUTHENTICATED, "the token is not signed by a key in use");
	return NULL;
}
