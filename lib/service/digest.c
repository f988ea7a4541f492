/* SHA-256 by OpenSSL, set up once: looking the algorithm up costs more than a short hash. */
#include "lib/service/digest.h"

#include <openssl/evp.h>

#include "lib/text.h"

struct sbx_hasher {
	EVP_MD_CTX *context;
};

static void begin(struct sbx_hasher *hasher)
{
	static EVP_MD *sha256;

	sha256 = sha256 ?: EVP_MD_fetch(NULL, "SHA256", NULL);
	if (!hasher->context || !EVP_DigestInit_ex(hasher->context, sha256, NULL))
		abort();
}

struct sbx_hasher *sbx_hasher_new(void)
{
	struct sbx_hasher *hasher = SBX_NEW(struct sbx_hasher);

	hasher->context = EVP_MD_CTX_new();
	begin(hasher);
	return hasher;
}

void sbx_hasher_add(struct sbx_hasher *hasher, const char *bytes, size_t size)
{
	if (!EVP_DigestUpdate(hasher->context, bytes, size))
		abort();
}

void sbx_hasher_end(struct sbx_hasher *hasher, char digest[SBX_DIGEST_SIZE])
{
	unsigned char sum[SBX_DIGEST_SIZE / 2];

	if (!EVP_DigestFinal_ex(hasher->context, sum, NULL))
		abort();
	sbx_hex_encode(digest, sum, sizeof(sum));
	begin(hasher);
}

void sbx_hasher_free(struct sbx_hasher **hasher)
{
	if (*hasher)
		EVP_MD_CTX_free((*hasher)->context);
	sbx_pointer_free(hasher);
}

void sbx_digest(char digest[SBX_DIGEST_SIZE], const char *prefix, const char *bytes, size_t size)
{
	static struct sbx_hasher *hasher;

	hasher = hasher ?: sbx_hasher_new();
	sbx_hasher_add(hasher, prefix, strlen(prefix));
	sbx_hasher_add(hasher, bytes, size);
	sbx_hasher_end(hasher, digest);
}
