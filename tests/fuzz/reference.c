/* References to images. The input is one. */
#include "fuzz.h"
#include "lib/service/images.h"

static void require_same(const char *text, const struct sbx_reference *reference)
{
	struct sbx_reference again;
	struct sbx_error err;

	REQUIRE(sbx_reference_parse(text, &again, &err) == 0);
	REQUIRE(memcmp(&again, reference, sizeof(again)) == 0);
}

FUZZ_TARGET
{
	SBX_FREE char *text = fuzz_line(&bytes, &size);
	struct sbx_reference reference;
	struct sbx_error err;

	if (sbx_reference_parse(text, &reference, &err) < 0)
		return;
	require_same(reference.id[0] ? reference.id : reference.name, &reference);
	if (reference.id[0])
		return;

	SBX_FREE char *full =
		sbx_format("%s/%s%c%s", reference.registry, reference.repository,
			   sbx_digest_digits(reference.version) ? '@' : ':', reference.version);

	require_same(full, &reference);
	REQUIRE(!strpbrk(full, "?#%\\ \r\t") && !strstr(reference.repository, ".."));
	REQUIRE(!strpbrk(reference.registry, "/@") && !strchr(reference.version, '/'));
}
