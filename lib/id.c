/* Makes and recognises identifiers. Those that it is shown may be anything. */
#include "lib/id.h"

#include <ctype.h>
#include <sys/random.h>

#include "lib/text.h"

#define NONCE_SIZE 18

void sbx_random(void *bytes, size_t size)
{
	if (getentropy(bytes, size) < 0)
		abort();
}

uint64_t sbx_hash(uint64_t hash, const void *bytes, size_t size)
{
	if (!hash)
		hash = 0xcbf29ce484222325;
	for (const unsigned char *byte = bytes; size--; byte++)
		hash = (hash ^ *byte) * 0x100000001b3;
	return hash;
}

static bool dash_at(size_t at)
{
	return at == 8 || at == 13 || at == 18 || at == 23;
}

void sbx_uuid_make(char id[SBX_UUID_SIZE])
{
	unsigned char bytes[16];

	sbx_random(bytes, sizeof(bytes));
	bytes[6] = (bytes[6] & 0x0f) | 0x40;
	bytes[8] = (bytes[8] & 0x3f) | 0x80;
	for (size_t at = 0, i = 0; i < sizeof(bytes); at += 2, i++) {
		if (dash_at(at))
			id[at++] = '-';
		sbx_hex_encode(id + at, bytes + i, 1);
	}
}

bool sbx_uuid_valid(const char *text)
{
	for (size_t at = 0; at < SBX_UUID_SIZE - 1; at++)
		if (dash_at(at) ? text[at] != '-' : !isxdigit((unsigned char)text[at]))
			return false;
	return !text[SBX_UUID_SIZE - 1];
}

static void handle_seal(char handle[SBX_HANDLE_SIZE], const char *kind, jv call)
{
	jv caller = sbx_json_get(call, "caller");
	const char *scope[] = {
		kind,
		sbx_json_text(call, "computerId"),
		sbx_json_text(caller, "account"),
		sbx_json_text(caller, "taskId"),
		sbx_equal(kind, "tabId") ? sbx_json_text(call, "sessionId") : NULL,
	};
	uint64_t sum = sbx_hash(0, handle, NONCE_SIZE);

	for (size_t i = 0; i < SBX_COUNT(scope); i++)
		sum = sbx_hash(sum, scope[i] ?: "", strlen(scope[i] ?: "") + 1);
	sbx_hex_encode(handle + NONCE_SIZE, &sum, sizeof(sum));
}

void sbx_handle_make(char handle[SBX_HANDLE_SIZE], const char *kind, jv call)
{
	uint64_t nonce;

	sbx_random(&nonce, sizeof(nonce));
	handle[0] = kind[0];
	handle[1] = '-';
	sbx_hex_encode(handle + 2, &nonce, sizeof(nonce));
	handle_seal(handle, kind, call);
}

bool sbx_handle_fits(const char *kind, jv call)
{
	const char *given = sbx_json_text(call, kind);
	char sealed[SBX_HANDLE_SIZE];

	if (!given || strlen(given) != SBX_HANDLE_SIZE - 1)
		return false;
	memcpy(sealed, given, NONCE_SIZE);
	handle_seal(sealed, kind, call);
	return sbx_equal(sealed, given);
}
