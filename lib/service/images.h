/*
 * The store of images, for those who read it. sbx-image alone writes its database.
 *
 * STATE/image/layers/NAME is a lower folder for an overlay with userxattr. NAME is the 64 digits
 * of a diff id, or a UUID for a layer that was made here.
 */
#pragma once

#include "lib/json.h"

#define SBX_LAYERS_MAX 128
#define SBX_REFERENCE_MAX 512

struct sbx_reference {
	/* As Docker shows it: alpine:latest, example.com/app@sha256:... Empty for an id. */
	char name[SBX_REFERENCE_MAX];
	/* Its parts in full: docker.io, library/alpine, and a tag or a digest. */
	char registry[256], repository[256], version[129];
	/* In place of all those: a snapshot's UUID, or "sha256:" and 12 to 64 digits. */
	char id[72];
};

/* Refuses "host", which is built in. */
int sbx_reference_parse(const char *text, struct sbx_reference *reference, struct sbx_error *err);
/* The 64 digits of a SHA-256 digest, or NULL if it is none. Takes NULL. */
const char *sbx_digest_digits(const char *digest);

/* The rows of images that the account ?1 may use. A template, which has none, gives NULL. */
#define SBX_IMAGES_USABLE "(owner = ?1 OR (byOperator AND (?1 IS NULL OR NOT snapshot)))"

/*
 * Gives {name, imageId, host, snapshot, layers, config}, with the layers bottom first. A
 * snapshot's imageId is its UUID, and so is its name if it has no other. `caller` may be absent.
 */
int sbx_image_find(jv caller, const char *reference, jv *image, struct sbx_error *err);
/* What an account's images and snapshots take of its disk quota, or -1. */
int64_t sbx_images_bytes(const char *account, struct sbx_error *err);

/*
 * Returns a descriptor that holds the lock. No layer is collected while anyone shares it. The
 * exclusive lock does not wait: it fails with conflict.
 */
int sbx_images_lock(bool exclusive, struct sbx_error *err);
