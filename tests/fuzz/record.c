/* The records of changes: one that is taken reads back the same, and its path leads nowhere else.
 */
#include "lib/tree/record.h"

#include <limits.h>

#include "fuzz.h"

static void check_path(const char *path)
{
	SBX_FREE char *framed = sbx_format("/%s/", path);

	REQUIRE(strlen(path) < PATH_MAX);
	REQUIRE(!strstr(framed, "//") && !strstr(framed, "/./") && !strstr(framed, "/../"));
	REQUIRE(sbx_path_has_git(path) || !strcasestr(framed, "/.git/"));
}

FUZZ_TARGET
{
	struct sbx_record record;

	for (ssize_t taken; (taken = sbx_record_parse(bytes, size, &record)) > 0;) {
		SBX_BUF again = { 0 };

		REQUIRE((size_t)taken <= size);
		if (record.kind != SBX_RECORD_DATA && record.kind != SBX_RECORD_GIT &&
		    record.kind != SBX_RECORD_END)
			check_path(record.text);
		sbx_record_add(&again, &record);
		REQUIRE(again.size == (size_t)taken && !memcmp(again.data, bytes, again.size));
		REQUIRE(sbx_record_parse(bytes, (size_t)taken - 1, &record) == 0);
		bytes += taken;
		size -= (size_t)taken;
	}
}
