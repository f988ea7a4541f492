/*
 * Finds the changes that git ignores, by going down through their folders as git would. A path is
 * ignored if the host's rules say so, or the computer's: it can keep its own build out of a patch,
 * but cannot bring in what the user keeps out.
 */
#include "changes.h"
#include "rules.h"

#define RULES_MAX SBX_MIB(1)

enum { HOST, COMPUTER, SIDES };

/* The top of a repository, where rules start anew. */
struct top {
	struct repository *repository;
	size_t start;
	/* info/exclude, then the user's own file. */
	struct rules excludes[2];
};

struct level {
	/* NULL at a top. */
	const struct level *up;
	struct top *top;
	/* Where the names in this folder begin, in a path from the root. */
	size_t start;
	struct rules rules[SIDES];
	bool ignored;
};

static bool holds_rules(const struct review *review, const struct change *change)
{
	const char *slash = strrchr(change->path, '/');

	(void)review;
	return sbx_equal(slash ? slash + 1 : change->path, ".gitignore") &&
	       S_ISREG(change->now.facts.mode) && change->now.facts.size <= RULES_MAX;
}

/* As for git, a file that cannot be read holds no rules. */
static void rules_read(struct rules *rules, const char *path, int flags)
{
	SBX_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | flags);
	SBX_BUF text = { 0 };

	if (fd >= 0 && sbx_fd_read(fd, &text, RULES_MAX) == 0)
		rules_parse(rules, text.data, text.size);
}

static char *user_excludes_path(git_repository *git)
{
	const char *xdg = getenv("XDG_CONFIG_HOME");
	git_config *config = NULL;
	git_buf set = { 0 };
	char *path;

	if (git_repository_config_snapshot(&config, git) == 0 &&
	    git_config_get_path(&set, config, "core.excludesFile") == 0)
		path = sbx_strdup(set.ptr);
	else if (xdg && *xdg)
		path = sbx_format("%s/git/ignore", xdg);
	else
		path = sbx_format("%s/.config/git/ignore", getenv("HOME") ?: "");
	git_buf_dispose(&set);
	git_config_free(config);
	return path;
}

static void top_load(struct top *top)
{
	git_repository *git = top->repository->git;

	if (!git)
		return;

	SBX_FREE char *own = sbx_format("%s/info/exclude", git_repository_commondir(git));
	SBX_FREE char *users = user_excludes_path(git);

	rules_read(&top->excludes[0], own, 0);
	rules_read(&top->excludes[1], users, 0);
}

static void top_free(struct top *top)
{
	rules_free(&top->excludes[0]);
	rules_free(&top->excludes[1]);
}

/* `folder` is from the root, and ends with a slash. */
static void level_load(struct level *level, const struct review *review, const char *folder)
{
	SBX_FREE char *path = sbx_format("%s.gitignore", folder);
	const char *within = sbx_after(path, review->source);
	const struct change *changed = within ? change_find(&review->changes, within) : NULL;

	level->start = strlen(folder);
	if (level->ignored)
		return;
	rules_read(&level->rules[HOST], path, O_NOFOLLOW);
	if (!changed)
		rules_read(&level->rules[COMPUTER], path, O_NOFOLLOW);
	else if (holds_rules(review, changed))
		rules_parse(&level->rules[COMPUTER], content_of(review, changed),
			    changed->now.facts.size);
}

static void level_free(struct level *level)
{
	rules_free(&level->rules[HOST]);
	rules_free(&level->rules[COMPUTER]);
}

static bool side_ignores(const struct level *level, int side, const char *path, bool folder)
{
	const struct top *top = level->top;
	enum ruling ruling = RULING_NONE;

	for (; level && !ruling; level = level->up)
		ruling = rules_judge(&level->rules[side], path + level->start, folder);
	for (size_t i = 0; i < SBX_COUNT(top->excludes) && !ruling; i++)
		ruling = rules_judge(&top->excludes[i], path + top->start, folder);
	return ruling == RULING_IGNORE;
}

static bool ignores(const struct level *level, const char *path, bool folder)
{
	return level->ignored || side_ignores(level, HOST, path, folder) ||
	       side_ignores(level, COMPUTER, path, folder);
}

static bool is_named(const struct review *review, const char *path)
{
	return bsearch(&path, review->named, review->named_count, sizeof(char *),
		       sbx_compare_names);
}

static int sift_file(struct review *review, const struct level *level, struct change *change)
{
	SBX_FREE char *path = sbx_format("%s%s", review->source, change->path);
	const git_index_entry *tracked;

	if (change->skipped || is_named(review, change->path) ||
	    !ignores(level, path, change->too_deep))
		return 0;
	if (repository_entry(level->top->repository, path + level->top->start, &tracked,
			     review->err) < 0)
		return -1;
	change->skipped = !tracked;
	review->ignored += !tracked;
	return 0;
}

static int sift_folder(struct review *review, const struct level *up, const char *path,
		       struct changes part);

/* The changes are all beneath the level's folder. */
static int sift(struct review *review, struct level *level, const char *folder, struct changes part)
{
	size_t within = strlen(folder) - strlen(review->source);
	const struct change *end = part.items + part.count;

	level_load(level, review, folder);
	for (struct change *change = part.items; change < end;) {
		const char *name = change->path + within, *slash = strchr(name, '/');
		struct changes beneath = { change++, 1 };

		if (!slash) {
			if (sift_file(review, level, beneath.items) < 0)
				return -1;
			continue;
		}

		SBX_FREE char *path = sbx_format("%s%.*s", folder, (int)(slash - name), name);

		for (; change < end && !strncmp(change->path, beneath.items->path,
						within + (size_t)(slash - name) + 1);
		     change++)
			beneath.count++;
		if (sift_folder(review, level, path, beneath) < 0)
			return -1;
	}
	return 0;
}

static int sift_top(struct review *review, struct repository *repository, const char *folder,
		    struct changes part)
{
	SBX_AUTO(top_free) struct top top = { repository, strlen(folder) };
	SBX_AUTO(level_free) struct level level = { .top = &top };

	top_load(&top);
	return sift(review, &level, folder, part);
}

static int sift_folder(struct review *review, const struct level *up, const char *path,
		       struct changes part)
{
	SBX_AUTO(level_free)
	struct level level = { up, up->top, .ignored = ignores(up, path, true) };
	SBX_AUTO(repository_free) struct repository nested = { 0 };
	SBX_FREE char *folder = sbx_format("%s/", path);
	SBX_FREE char *marker = sbx_format("%s/.git", path);

	if (level.ignored && is_named(review, path + strlen(review->source)))
		return 0;
	if (!level.ignored && access(marker, F_OK) == 0 &&
	    repository_open(&nested, folder, review->err) < 0)
		return -1;
	if (nested.git && sbx_equal(git_repository_workdir(nested.git), folder))
		return sift_top(review, &nested, folder, part);
	return sift(review, &level, folder, part);
}

/* From the top of the repository down to the source. */
static int descend(struct review *review, const struct level *up, struct top *top, size_t size)
{
	SBX_AUTO(level_free) struct level level = { up, top };
	SBX_FREE char *folder = sbx_format("%.*s", (int)size, review->source);
	const char *slash = strchr(review->source + size, '/');

	if (!slash)
		return sift(review, &level, folder, review->changes);

	SBX_FREE char *next = sbx_format("%.*s", (int)(slash - review->source), review->source);

	level_load(&level, review, folder);
	/* To mount a folder that is ignored is to name it: only the rules within it count. */
	if (ignores(&level, next, true)) {
		SBX_AUTO(level_free)
		struct level own = { .top = &(struct top){ top->repository, top->start } };

		return sift(review, &own, review->source, review->changes);
	}
	return descend(review, &level, top, strlen(next) + 1);
}

int changes_ignore(struct review *review)
{
	SBX_AUTO(top_free)
	struct top top = { &review->repository, strlen(review->source) - strlen(review->prefix) };

	if (contents_fetch(review, &review->changes, holds_rules) < 0)
		return -1;
	top_load(&top);
	return descend(review, NULL, &top, top.start);
}
