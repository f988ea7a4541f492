/* Patterns of gitignore: the input is a path on its first line, and then the file. */
#include "bin/sbx-changes/rules.h"
#include "fuzz.h"

static enum ruling judge(const char *text, size_t size, const char *path, bool folder)
{
	SBX_AUTO(rules_free) struct rules rules;
	SBX_FREE char *copy = fuzz_copy(text, size);

	rules_parse(&rules, copy, size);
	return rules_judge(&rules, path, folder);
}

FUZZ_TARGET
{
	SBX_FREE char *path = fuzz_line(&bytes, &size);
	enum ruling whole = judge(bytes, size, path, true), last = RULING_NONE;

	/* What holds for a file holds for a folder too. */
	REQUIRE(whole || !judge(bytes, size, path, false));
	if (memchr(bytes, '\0', size) || memchr(bytes, 0xef, size))
		return;
	while (size) {
		SBX_FREE char *line = fuzz_line(&bytes, &size);

		last = judge(line, strlen(line), path, true) ?: last;
	}
	REQUIRE(whole == last);
}
