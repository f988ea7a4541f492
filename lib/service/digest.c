/* SHA-256 by OpenSSL, set up once: looking the algorithm up costs more than a short hash. */
#include "lib/service/digest.h"

#include <openssl/evp.h>

#include "lib/text.h"

void sbx_digest(char digest[SBX_DIGEST_SIZE], const char *prefix, const char *bytes, size_t size)
{
	static EVP_MD *sha256;
	static EVP_MD_CTX *context;
	unsigned char sum[SBX_DIGEST_SIZE / 2];

	if (!context) {
		sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
		context = EVP_MD_CTX_new();
	}
	if (!context || !EVP_DigestInit_ex(context, sha256, NULL) ||
	    !EVP_DigestUpdate(context, prefix, strlen(prefix)) ||
	    !EVP_DigestUpdate(context, bytes, size) || !EVP_DigestFinal_ex(context, sum, NULL))
		abort();
	sbx_hex_encode(digest, sum, sizeof(sum));
}
