/* The patterns of one file in the format of gitignore(5). */
#pragma once

#include "lib/base.h"

struct rules {
	char *text;
	struct rule *items;
	size_t count;
};

enum ruling { RULING_NONE, RULING_IGNORE, RULING_KEEP };

void rules_parse(struct rules *rules, const char *bytes, size_t size);
/* What the last pattern that matches says. The path is from the folder that the file is in. */
enum ruling rules_judge(const struct rules *rules, const char *path, bool folder);
void rules_free(struct rules *rules);
