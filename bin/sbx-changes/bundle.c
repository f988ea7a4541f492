/*
 * Makes a git bundle of the commits that a computer's refs reach and the host lacks. The walk is
 * our own, and stops at the first commit that the host has: that may be a shallow clone.
 */
#include <search.h>

#include "changes.h"
#include "lib/tree/tree.h"

struct bundle {
	struct review *review;
	char *folder;
	/* `host` is NULL where there is no repository. `store` has its objects too. */
	git_odb *host, *store;
	git_repository *git;
	git_packbuilder *pack;
	/* Ids: those that need no second visit, those to visit, and the trees of new commits. */
	void *seen;
	struct sbx_buf pending, trees;
	/* The lines of the header. */
	struct sbx_buf prerequisites, refs;
	uint64_t bytes;
};

static void bundle_free(struct bundle *bundle)
{
	git_packbuilder_free(bundle->pack);
	git_repository_free(bundle->git);
	git_odb_free(bundle->store);
	git_odb_free(bundle->host);
	tdestroy(bundle->seen, free);
	sbx_buf_free(&bundle->pending);
	sbx_buf_free(&bundle->trees);
	sbx_buf_free(&bundle->prerequisites);
	sbx_buf_free(&bundle->refs);
	if (bundle->folder) {
		const char *name;
		SBX_FD int parent = sbx_path_open_parent(bundle->folder, &name);

		sbx_tree_remove(parent, name);
	}
	free(bundle->folder);
}

static int compare_ids(const void *a, const void *b)
{
	return git_oid_cmp(a, b);
}

static bool first_visit(struct bundle *bundle, const git_oid *id)
{
	if (tfind(id, &bundle->seen, compare_ids))
		return false;
	return tsearch(memcpy(SBX_NEW(git_oid), id, sizeof(*id)), &bundle->seen, compare_ids);
}

static void push(struct sbx_buf *ids, const git_oid *id)
{
	sbx_buf_add(ids, id, sizeof(*id));
}

static bool host_has(const struct bundle *bundle, const git_oid *id)
{
	return bundle->host && git_odb_exists_ext(bundle->host, id, GIT_ODB_LOOKUP_NO_REFRESH);
}

static int pass_entry(const char *folder, const git_tree_entry *entry, void *bundle)
{
	(void)folder;
	return !first_visit(bundle, git_tree_entry_id(entry));
}

/* Whoever has a commit has all that is in its tree. */
static int require(struct bundle *bundle, const git_commit *commit)
{
	SBX_FREE char *line = sbx_format("-%s\n", git_oid_tostr_s(git_commit_id(commit)));
	git_tree *tree = NULL;
	int status = git_commit_tree(&tree, commit);

	sbx_buf_add_text(&bundle->prerequisites, line);
	if (status == 0 && first_visit(bundle, git_tree_id(tree)))
		status = git_tree_walk(tree, GIT_TREEWALK_PRE, pass_entry, bundle);
	git_tree_free(tree);
	return status;
}

static int follow(struct bundle *bundle, const git_object *object)
{
	const git_commit *commit = (const git_commit *)object;
	const git_tree *tree = (const git_tree *)object;

	if (git_object_type(object) == GIT_OBJECT_COMMIT) {
		if (host_has(bundle, git_object_id(object)))
			return require(bundle, commit);
		push(&bundle->trees, git_commit_tree_id(commit));
		for (unsigned i = 0; i < git_commit_parentcount(commit); i++)
			push(&bundle->pending, git_commit_parent_id(commit, i));
	} else if (git_object_type(object) == GIT_OBJECT_TAG) {
		push(&bundle->pending, git_tag_target_id((const git_tag *)object));
	} else {
		for (size_t i = 0; i < git_tree_entrycount(tree); i++) {
			const git_tree_entry *entry = git_tree_entry_byindex(tree, i);

			if (git_tree_entry_type(entry) != GIT_OBJECT_COMMIT)
				push(&bundle->trees, git_tree_entry_id(entry));
		}
	}
	return git_packbuilder_insert(bundle->pack, git_object_id(object), NULL);
}

static int visit(struct bundle *bundle, const git_oid *id)
{
	struct sbx_error *err = bundle->review->err;
	git_object *object = NULL;
	git_object_t type;
	size_t size;
	int status;

	if (git_odb_read_header(&size, &type, bundle->store, id) < 0)
		return git_fail(err, "the computer's history is damaged");
	/* Before it is inflated. */
	if (size > FILE_MAX || (bundle->bytes += size) > SPOOL_MAX)
		return sbx_fail(err, SBX_LIMIT_EXCEEDED,
				"the commits hold a file of more than 1 GiB, or 4 GiB in all");
	if (type == GIT_OBJECT_BLOB)
		status = git_packbuilder_insert(bundle->pack, id, NULL);
	else
		status =
			git_object_lookup(&object, bundle->git, id, type) ?: follow(bundle, object);
	git_object_free(object);
	return status < 0 ? git_fail(err, "the computer's history is damaged") : 0;
}

/* Trees come last, when all that the prerequisites bring is known. */
static int walk(struct bundle *bundle)
{
	while (bundle->pending.size || bundle->trees.size) {
		struct sbx_buf *ids = bundle->pending.size ? &bundle->pending : &bundle->trees;
		git_oid id;

		memcpy(&id, ids->data, sizeof(id));
		sbx_buf_drop(ids, sizeof(id));
		if (first_visit(bundle, &id) && visit(bundle, &id) < 0)
			return -1;
	}
	return 0;
}

static int open_store(struct bundle *bundle, const struct changes *files)
{
	struct review *review = bundle->review;
	git_repository *host = review->repository.git;
	SBX_FREE char *folder = scratch_template();
	SBX_FREE char *objects =
		host ? sbx_format("%s/objects", git_repository_commondir(host)) : NULL;

	/* The folder must go again. */
	signals_ignore();
	if (!mkdtemp(folder))
		return sbx_fail_errno(review->err, "make %s", folder);
	bundle->folder = sbx_strdup(folder);
	if (objects_copy(review, files, folder, &bundle->store) < 0)
		return -1;
	if ((host && git_odb_add_disk_alternate(bundle->store, objects) < 0) ||
	    git_repository_wrap_odb(&bundle->git, bundle->store) < 0 ||
	    git_packbuilder_new(&bundle->pack, bundle->git) < 0)
		return git_fail(review->err, "prepare the bundle");
	return 0;
}

static bool is_wanted(const struct review *review, const struct change *file)
{
	const char *name = sbx_after(file->path, ".git/");

	(void)review;
	return name && !file->too_deep && (refs_wanted(name) || objects_wanted(file->path));
}

static bool is_ref(const struct review *review, const struct change *file)
{
	(void)review;
	return !objects_wanted(file->path);
}

static int choose_refs(struct bundle *bundle, struct changes *files)
{
	struct review *review = bundle->review;

	if (sbx_records_put(&review->provider, &(struct sbx_record){ SBX_RECORD_GIT },
			    review->err) < 0 ||
	    list_read(review, files, is_wanted) < 0 || contents_fetch(review, files, is_ref) < 0)
		return -1;
	if (review->repository.git && git_repository_odb(&bundle->host, review->repository.git) < 0)
		return git_fail(review->err, "open the host's objects");

	SBX_JSON refs = refs_read(review, files);

	SBX_JSON_EACH(ref, refs) {
		SBX_FREE char *line = sbx_format("%s %s\n", sbx_json_as_text(ref.value), ref.key);
		git_oid id;

		if (git_oid_fromstr(&id, sbx_json_as_text(ref.value)) < 0 || host_has(bundle, &id))
			continue;
		push(&bundle->pending, &id);
		sbx_buf_add_text(&bundle->refs, line);
	}
	return 0;
}

static int write_piece(void *bytes, size_t size, void *out)
{
	return fwrite(bytes, 1, size, out) == size ? 0 : -1;
}

int bundle_write(struct review *review, FILE *out, bool *written)
{
	SBX_AUTO(bundle_free) struct bundle bundle = { review };
	struct changes files;

	*written = false;
	if (choose_refs(&bundle, &files) < 0)
		return -1;
	if (!bundle.refs.size)
		return 0;
	if (contents_fetch(review, &files, is_wanted) < 0 || open_store(&bundle, &files) < 0 ||
	    walk(&bundle) < 0)
		return -1;
	*written = true;
	fprintf(out, "# v2 git bundle\n%s%s\n", sbx_buf_text(&bundle.prerequisites),
		sbx_buf_text(&bundle.refs));
	if (git_packbuilder_foreach(bundle.pack, write_piece, out) == 0)
		return 0;
	return ferror(out) ? sbx_fail_errno(review->err, "write the bundle")
			   : git_fail(review->err, "pack the commits");
}
