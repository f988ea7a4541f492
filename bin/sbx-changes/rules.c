/*
 * Matches paths against gitignore patterns, which may be hostile. libgit2 is not asked: it drops a
 * "!name" that undoes the pattern of another file, and so would have us skip work that git keeps.
 */
#include "rules.h"

#include <fnmatch.h>
#include <limits.h>

#include "lib/text.h"

struct rule {
	/* Components, each with its NUL. */
	const char *start, *end;
	bool keeps, folders_only, anchored;
};

static void trim_end(char *line)
{
	size_t size = strlen(line), end = 0;

	if (size && line[size - 1] == '\r')
		size--;
	for (size_t at = 0; at < size; at++) {
		bool escaped = line[at] == '\\' && at + 1 < size;

		at += escaped;
		if (escaped || line[at] != ' ')
			end = at + 1;
	}
	line[end] = '\0';
}

static struct rule rule_parse(char *line)
{
	struct rule rule = { .keeps = *line == '!' };
	char *start = line + rule.keeps, *end = strchr(start, '\0');

	rule.folders_only = end > start && end[-1] == '/';
	if (rule.folders_only)
		*--end = '\0';
	rule.anchored = strchr(start, '/');
	start += *start == '/';
	for (char *slash = start; (slash = strchr(slash, '/'));)
		*slash++ = '\0';
	rule.start = start;
	rule.end = end + 1;
	return rule;
}

void rules_parse(struct rules *rules, const char *bytes, size_t size)
{
	size_t mark = sbx_utf8_mark(bytes, size), lines = 1;

	for (size_t at = 0; at < size; at++)
		lines += bytes[at] == '\n';
	*rules = (struct rules){ sbx_format("%.*s", (int)(size - mark), size ? bytes + mark : ""),
				 sbx_alloc(lines * sizeof(struct rule)) };
	for (char *rest = rules->text, *line; (line = strsep(&rest, "\n"));) {
		trim_end(line);
		if (*line && *line != '#')
			rules->items[rules->count++] = rule_parse(line);
	}
}

static bool component_matches(const char *pattern, const char *path)
{
	char name[NAME_MAX + 1];
	size_t size = SBX_MIN(strcspn(path, "/"), NAME_MAX);

	*(char *)mempcpy(name, path, size) = '\0';
	return fnmatch(pattern, name, 0) == 0;
}

/* NULL after the last. */
static const char *next_component(const char *path)
{
	const char *slash = strchr(path, '/');

	return slash ? slash + 1 : NULL;
}

/* On a mismatch, the last "**" takes one more component: earlier ones never need to. */
static bool path_matches(const struct rule *rule, const char *path)
{
	const char *pattern = rule->start, *retry_pattern = NULL, *retry_path = NULL;

	while (path) {
		bool left = pattern < rule->end;

		if (left && strspn(pattern, "*") >= 2 && !pattern[strspn(pattern, "*")]) {
			retry_pattern = pattern = strchr(pattern, '\0') + 1;
			retry_path = path;
			if (pattern == rule->end)
				return true;
		} else if (left && component_matches(pattern, path)) {
			pattern = strchr(pattern, '\0') + 1;
			path = next_component(path);
		} else if (retry_path) {
			pattern = retry_pattern;
			path = retry_path = next_component(retry_path);
		} else {
			return false;
		}
	}
	return pattern == rule->end;
}

enum ruling rules_judge(const struct rules *rules, const char *path, bool folder)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

	for (size_t i = rules->count; i-- > 0;) {
		const struct rule *rule = &rules->items[i];

		if ((folder || !rule->folders_only) &&
		    (rule->anchored ? path_matches(rule, path)
				    : fnmatch(rule->start, name, 0) == 0))
			return rule->keeps ? RULING_KEEP : RULING_IGNORE;
	}
	return RULING_NONE;
}

void rules_free(struct rules *rules)
{
	free(rules->text);
	free(rules->items);
}
