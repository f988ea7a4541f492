/* Mounts and volumes as people write them. */
#pragma once

#include "lib/json.h"

/* SRC:DST[:cow|ro|rw] as {source, target, mode}. SRC may hold colons. */
int sbx_mount_parse(const char *text, jv *mount, struct sbx_error *err);
/* NAME:DST[:ro|rw] as {name, target, mode}. */
int sbx_volume_parse(const char *text, jv *volume, struct sbx_error *err);
