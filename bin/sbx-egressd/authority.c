/* Makes certificates: a computer's authority, and those that it signs for the hosts of secrets. */
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "egressd.h"
#include "lib/id.h"
#include "lib/text.h"

#define DAY_SECONDS 86400L

int tls_fail(const char *what, struct sbx_error *err)
{
	const char *cause = ERR_reason_error_string(ERR_peek_error());

	ERR_clear_error();
	return sbx_fail(err, SBX_INVALID_REQUEST, "%s: %s", what,
			cause ?: "it cannot be read or used");
}

static bool extend(X509 *certificate, X509 *issuer, int nid, const char *value)
{
	X509V3_CTX context = { 0 };
	X509_EXTENSION *extension;
	bool added;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	extension = X509V3_EXT_conf_nid(NULL, &context, nid, value);
	added = extension && X509_add_ext(certificate, extension, -1);
	X509_EXTENSION_free(extension);
	return added;
}

static bool describe(X509 *made, const char *names, X509 *issuer)
{
	if (!issuer)
		return extend(made, made, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
		       extend(made, made, NID_key_usage, "critical,keyCertSign,cRLSign") &&
		       extend(made, made, NID_subject_key_identifier, "hash");
	return extend(made, issuer, NID_basic_constraints, "critical,CA:FALSE") &&
	       extend(made, issuer, NID_key_usage, "critical,digitalSignature") &&
	       extend(made, issuer, NID_ext_key_usage, "serverAuth") &&
	       extend(made, issuer, NID_authority_key_identifier, "keyid") &&
	       extend(made, issuer, NID_subject_alt_name, names);
}

X509 *certificate_make(EVP_PKEY *key, const char *subject, const char *names, X509 *issuer,
		       EVP_PKEY *issuer_key)
{
	X509 *made = X509_new();
	uint64_t serial;

	sbx_random(&serial, sizeof(serial));
	if (made && key && X509_set_version(made, X509_VERSION_3) &&
	    ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial >> 1) &&
	    X509_gmtime_adj(X509_getm_notBefore(made), -DAY_SECONDS) &&
	    X509_gmtime_adj(X509_getm_notAfter(made), (issuer ? 397 : 3650) * DAY_SECONDS) &&
	    X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
				       (const unsigned char *)subject, -1, -1, 0) &&
	    X509_set_issuer_name(made, X509_get_subject_name(issuer ?: made)) &&
	    X509_set_pubkey(made, key) && describe(made, names, issuer) &&
	    X509_sign(made, issuer_key ?: key, EVP_sha256()))
		return made;
	X509_free(made);
	return NULL;
}

char *pem_of(X509 *certificate, EVP_PKEY *key)
{
	BIO *memory = BIO_new(BIO_s_mem());
	char *bytes, *text;
	long size;

	if (certificate)
		PEM_write_bio_X509(memory, certificate);
	else
		PEM_write_bio_PrivateKey(memory, key, NULL, NULL, 0, NULL, NULL);
	size = BIO_get_mem_data(memory, &bytes);
	text = sbx_format("%.*s", (int)size, bytes);
	BIO_free(memory);
	return text;
}

jv pin_of(EVP_PKEY *key)
{
	unsigned char *public = NULL, digest[SHA256_DIGEST_LENGTH];
	int size = i2d_PUBKEY(key, &public);
	SBX_BUF text = { 0 };

	if (size <= 0)
		return jv_invalid();
	SHA256(public, (size_t)size, digest);
	OPENSSL_free(public);
	sbx_base64_encode(&text, (const char *)digest, sizeof(digest));
	return jv_string(sbx_buf_text(&text));
}
