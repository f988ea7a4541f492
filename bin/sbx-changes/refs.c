/* Reads refs from the files of a computer's .git, as plain text that is hostile. */
#include "changes.h"
#include "lib/text.h"

#define ID_SIZE 40
#define LINE_MAX_SIZE 1024

/* Not what it only fetched, nor refs that change how git reads a history. */
static bool is_work(const char *name)
{
	return sbx_equal(name, "HEAD") || sbx_equal(name, "refs/stash") ||
	       sbx_after(name, "refs/heads/") || sbx_after(name, "refs/tags/");
}

bool refs_wanted(const char *path)
{
	return sbx_equal(path, "packed-refs") || is_work(path);
}

static void add_ref(jv *refs, const char *name, const char *line)
{
	SBX_FREE char *shown = sbx_text_printable(name);
	int valid = 0;

	if (strspn(line, "0123456789abcdef") == ID_SIZE && is_work(name) &&
	    sbx_equal(shown, name) && git_reference_name_is_valid(&valid, name) == 0 && valid)
		sbx_json_set(refs, name, jv_string_sized(line, ID_SIZE));
}

static char *text_of(const struct review *review, const struct change *file, size_t size_max)
{
	return sbx_format("%.*s", (int)SBX_MIN(file->now.facts.size, size_max),
			  content_of(review, file));
}

/* The branch that HEAD names. Until the computer writes its own, it has the host's. */
static char *current_branch(const struct review *review, const struct change *head)
{
	git_reference *ref = NULL;
	char *name = NULL;

	if (head) {
		SBX_FREE char *line = text_of(review, head, LINE_MAX_SIZE);

		return sbx_text_trimmed(sbx_after(line, "ref:") ?: "");
	}
	if (review->repository.git &&
	    git_reference_lookup(&ref, review->repository.git, "HEAD") == 0)
		name = sbx_strdup(git_reference_symbolic_target(ref) ?: "");
	git_reference_free(ref);
	return name ?: sbx_strdup("");
}

jv refs_read(const struct review *review, const struct changes *files)
{
	const struct change *packed = change_find(files, ".git/packed-refs");
	SBX_FREE char *table = packed ? text_of(review, packed, FILE_MAX) : NULL;
	SBX_FREE char *branch = current_branch(review, change_find(files, ".git/HEAD"));
	jv refs = jv_object();

	for (char *rest = table, *line; (line = strsep(&rest, "\n"));)
		if (strchr(line, ' '))
			add_ref(&refs, strchr(line, ' ') + 1, line);
	EACH_CHANGE(file, files) {
		if (!file->fetched)
			continue;

		SBX_FREE char *line = text_of(review, file, LINE_MAX_SIZE);

		add_ref(&refs, file->path + strlen(".git/"), line);
	}
	if (sbx_json_has(refs, branch))
		sbx_json_set(&refs, "HEAD", sbx_json_copy(refs, branch));
	return refs;
}
