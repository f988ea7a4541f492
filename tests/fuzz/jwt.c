/*
 * JSON Web Tokens. The input is tried as a token. As two lines it is also a header and claims,
 * which are signed here, since no fuzzer would come upon a signature.
 */
#include <openssl/hmac.h>

#include "bin/sbx-egressd/egressd.h"
#include "fuzz.h"
#include "lib/text.h"

#define SECRET "k"

enum { RETIRED, OTHER, RSA_KEY, OURS, KEY_COUNT };

static struct key keys[KEY_COUNT] = {
	[RETIRED] = { "old", SECRET, .retires_ms = 1 },
	[OTHER] = { "other", "another secret" },
	[RSA_KEY] = { "rsa" },
	[OURS] = { "ours", SECRET },
};

static struct sbx_error err;

/* Without padding, and in either alphabet: the verifier takes both. */
static void add_encoded(struct sbx_buf *token, const void *bytes, size_t size)
{
	sbx_base64_encode(token, bytes, size);
	while (token->size && token->data[token->size - 1] == '=')
		token->size--;
}

static void sign(const char *text, size_t size, struct sbx_buf *signature)
{
	unsigned char *digest = (unsigned char *)sbx_buf_reserve(signature, EVP_MAX_MD_SIZE);
	unsigned written;

	REQUIRE(HMAC(EVP_sha256(), SECRET, strlen(SECRET), (const unsigned char *)text, size,
		     digest, &written));
	signature->size = written;
}

/* Whatever passes was signed by our key, as it stands. */
static bool verify(const char *token, jv *claims)
{
	const struct key *key = jwt_verify(token, keys, KEY_COUNT, claims, &err);
	const char *last = strrchr(token, '.');
	SBX_BUF expected = { 0 };
	SBX_BUF given = { 0 };

	if (!key) {
		REQUIRE(err.code == SBX_UNAUTHENTICATED);
		return false;
	}
	REQUIRE(key == &keys[OURS] && sbx_json_is(*claims, JV_KIND_OBJECT));
	sign(token, (size_t)(last - token), &expected);
	REQUIRE(sbx_base64_decode(&given, last + 1, strlen(last + 1)));
	REQUIRE(fuzz_same(&given, &expected));
	return true;
}

static bool passes(const char *token)
{
	SBX_JSON claims = jv_invalid();

	return verify(token, &claims);
}

static bool is_object(const char *text, jv *value)
{
	return sbx_json_parse(text, strlen(text), value, &err) == 0 &&
	       sbx_json_is(*value, JV_KIND_OBJECT);
}

static void check_signed_by_hand(const char *header_text, const char *claims_text)
{
	SBX_JSON header = jv_invalid();
	SBX_JSON claims = jv_invalid();
	SBX_BUF signature = { 0 };
	SBX_BUF token = { 0 };
	bool sound = is_object(header_text, &header) && is_object(claims_text, &claims) &&
		     sbx_equal(sbx_json_text(header, "alg"), "HS256") &&
		     sbx_equal(sbx_json_text(header, "kid") ?: "ours", "ours") &&
		     !sbx_json_has(header, "crit");

	add_encoded(&token, header_text, strlen(header_text));
	sbx_buf_add_text(&token, ".");
	add_encoded(&token, claims_text, strlen(claims_text));
	sign(token.data, token.size, &signature);
	sbx_buf_add_text(&token, ".");
	REQUIRE(!passes(sbx_buf_text(&token)));
	add_encoded(&token, signature.data, signature.size);
	REQUIRE(passes(sbx_buf_text(&token)) == (sound && token.size <= SBX_KIB(32)));
}

/* Claims come back as they went in, and not once a character before the signature has changed. */
static void check_round_trip(const char *text)
{
	SBX_JSON claims = jv_invalid();
	SBX_JSON back = jv_invalid();
	SBX_FREE char *token =
		is_object(text, &claims) ? jwt_sign(&keys[OURS], claims, &err) : NULL;
	SBX_BUF before = { 0 };
	SBX_BUF after = { 0 };
	char *changed;

	if (!token)
		return;
	REQUIRE(!strpbrk(token, "+/=") && verify(token, &back));
	sbx_json_print(&before, claims);
	sbx_json_print(&after, back);
	REQUIRE(fuzz_same(&before, &after));
	changed = token + sbx_hash(0, text, strlen(text)) % (size_t)(strrchr(token, '.') - token);
	*changed = *changed == 'A' ? 'B' : 'A';
	REQUIRE(!passes(token));
}

FUZZ_TARGET
{
	SBX_FREE char *whole = sbx_format("%.*s", (int)size, size ? bytes : "");
	SBX_FREE char *header = fuzz_line(&bytes, &size);
	SBX_FREE char *claims = fuzz_line(&bytes, &size);

	if (!keys[RSA_KEY].rsa)
		keys[RSA_KEY].rsa = EVP_RSA_gen(2048);
	passes(whole);
	check_signed_by_hand(header, claims);
	check_round_trip(claims);
}
