/*
 * What sbx-image's workers do, with blocking calls and the right to give files away. Registries,
 * archives and the layers of snapshots are all hostile.
 */
#pragma once

#include <dirent.h>
#include <stdatomic.h>

#include "lib/file.h"
#include "lib/id.h"
#include "lib/service/digest.h"
#include "lib/service/images.h"

/* sbx-image(1) states each of these. */
#define IMAGE_BYTES_MAX SBX_GIB(64)
#define IMAGE_ENTRIES_MAX 4000000
#define DOCUMENT_MAX SBX_MIB(4)
#define SETTINGS_MAX SBX_KIB(256)

#define XATTR_OVERLAY "user.overlay."
#define XATTR_OPAQUE XATTR_OVERLAY "opaque"
/* On a folder that its archive did not list, and on the root of a layer that has one. */
#define XATTR_IMPLIED XATTR_OVERLAY "sbx.implied"
#define WHITEOUT ".wh."
#define WHITEOUT_OPAQUE WHITEOUT WHITEOUT ".opq"
/* With the value "host", the layers lie over the built-in image. */
#define LABEL_BASE "sbx.base"

#define TYPE_INDEX "application/vnd.oci.image.index.v1+json"
#define TYPE_MANIFEST "application/vnd.oci.image.manifest.v1+json"

#define PIPE_SIZE SBX_MIB(1)
#define TEMPORARY_SIZE 64
/* What an entry counts as, beside its content. */
#define BLOCK_BYTES SBX_KIB(4)

/* In memory that all processes of a job share with the service. */
struct tally {
	_Atomic int64_t fetched, to_fetch, bytes, entries;
	/* The first failure is the cause of any others. */
	atomic_flag failed;
	struct sbx_error failure;
};

struct work {
	/* Each of its temporary folders has a name that begins so. */
	char prefix[SBX_UUID_SIZE + 8];
	jv caller, args;
	/* The stored layers that it may count on, each with its bytes. */
	jv layers;
	/* The most that it may unpack. */
	int64_t room;
	struct tally *tally;
};

/* STATE/image/layers. A worker has it as descriptor 3. */
extern int layers_fd;

/* layers.c */

struct decoder;

struct layer {
	/* Of the blob, where they are known: "sha256:...", and bytes or -1. */
	const char *digest;
	int64_t size;
	/* What the tar must hash to. Without it the tar is a whole file that a person gave. */
	const char *diff_id;
	/* Where the blob is, in an archive. */
	const char *path;
};

/* Runs in a process of its own, and gives the decoder the layer's blob. */
typedef int layer_source(void *data, const struct layer *layer, struct decoder *decoder,
			 struct sbx_error *err);

/* Ends this process with its parent. */
void work_tie(pid_t parent);
/* Refuses more bytes than the job has room for. */
int work_afford(const struct work *work, int64_t bytes, struct sbx_error *err);
/* Makes a folder that is deleted at the job's end, unless it has become a layer. */
int work_folder(const struct work *work, char name[TEMPORARY_SIZE], struct sbx_error *err);
/*
 * Unpacks those that are not stored yet. Gives {name, bytes, folder} for each, where `folder` is
 * the temporary name of a new one.
 */
int layers_unpack(struct work *work, const struct layer *layers, size_t count, layer_source *source,
		  void *data, jv *unpacked, struct sbx_error *err);
/* Gives the layers to mount in place of these, once they are on disk. */
int layers_settle(const struct work *work, jv unpacked, jv *settled, struct sbx_error *err);
/* Of a member of those lists. */
int layer_open(jv layer);

/* decode.c */

/* Takes a blob in pieces, and writes the tar that it holds to fd. */
struct decoder *decoder_new(const struct layer *layer, int fd);
int decoder_feed(struct decoder *decoder, const char *bytes, size_t size, struct sbx_error *err);
int decoder_feed_all(struct decoder *decoder, int fd, struct sbx_error *err);
/* Checks the size and both digests, and gives the tar's. */
int decoder_finish(struct decoder *decoder, char digits[SBX_DIGEST_SIZE], struct sbx_error *err);
void decoder_free(struct decoder **decoder);
/* Refuses a bomb. */
int inflation_check(int64_t taken, int64_t given, struct sbx_error *err);

/* unpack.c */

/* Reads a tar to its end. *bytes is what it takes on disk. */
int unpack(const struct work *work, const struct layer *layer, int in_fd, int root_fd,
	   int64_t *bytes, struct sbx_error *err);
/* Opens a path as if root_fd were the root. Sets errno. */
int open_within(int root_fd, const char *path, int flags);

/* attributes.c */

struct archive_entry;

/* Gives what is open at fd, or with a name what is in that folder, an entry's owner and so on. */
int attributes_restore(int fd, const char *name, struct archive_entry *entry);
/* The reverse. Without a file or folder to read extended attributes from, fd is -1. */
int attributes_save(int fd, const struct stat *st, struct archive_entry *entry);
/* Makes a folder root's, with mode 0755. */
int attributes_plain(int fd);
bool folder_is_opaque(int fd);
void entry_free(struct archive_entry **entry);

#define ENTRY(name) SBX_AUTO(entry_free) struct archive_entry *name = archive_entry_new()

/* mend.c */

/* Fills a layer that gives implied folders their looks from below. Returns how many, or -1. */
int mend(jv layers, int out_fd, struct sbx_error *err);

/* manifest.c */

/* Where an image's parts come from. */
struct origin {
	/* Adds a manifest, an index or a config to `text`, which is checked afterwards. */
	int (*read)(void *data, const char *digest, bool manifest, struct sbx_buf *text,
		    struct sbx_error *err);
	layer_source *layer;
	void *data;
};

/* As images name this machine's. */
extern const char *const architecture;

int document_parse(const struct sbx_buf *text, const char *digest, jv *document,
		   struct sbx_error *err);
/* Each gives the result that store_add() takes. The first also takes an index. */
int image_of_manifest(struct work *work, const struct origin *origin, jv manifest, jv *image,
		      struct sbx_error *err);
/* Fills in the diff ids of the layers. */
int image_of_config(struct work *work, const struct origin *origin, const struct sbx_buf *text,
		    struct layer *layers, size_t count, jv *image, struct sbx_error *err);
/* `text` is its config, and `settings` the member "config" of that. */
int image_of_layers(const struct work *work, const struct sbx_buf *text, jv settings, jv unpacked,
		    jv *image, struct sbx_error *err);
int layers_check_count(size_t count, struct sbx_error *err);
/* A config for this machine. Consumes both. */
jv config_make(jv settings, jv diff_ids);

/* import.c, export.c, pull.c: each a job_kind.run. */

int import_run(struct work *work, jv *result, struct sbx_error *err);
int export_run(struct work *work, jv *result, struct sbx_error *err);
int pull_run(struct work *work, jv *result, struct sbx_error *err);

/* pack.c */

/* Reads an open folder from its start, without "." and "..". */
DIR *folder_open(int fd);
const struct dirent *folder_next(DIR *folder);
void folder_close(DIR **folder);

typedef int pack_sink(void *data, const char *bytes, size_t size);

/* Turns a layer's folder into a tar, the same each time. The sink sets errno. */
int pack(int root_fd, pack_sink *sink, void *data, struct sbx_error *err);

/* credentials.c */

/* What Docker's credentials file has for a registry, as image.pull takes it, or nothing. */
int credentials_find(const char *registry, jv *credentials, struct sbx_error *err);
