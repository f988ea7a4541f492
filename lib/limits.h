/* The limits of the wire. sbx-protocol(7) states each of them. */
#pragma once

#include "lib/base.h"

#define SBX_CALL_MAX SBX_MIB(16)
/* A call as the router passes it on: escaping may have tripled it. */
#define SBX_FORWARD_MAX (3 * SBX_CALL_MAX + SBX_MIB(1))
/* Two outputs of SBX_DATA_MAX, each escaped sixfold with its base64 beside it. */
#define SBX_REPLY_MAX SBX_MIB(64)
#define SBX_DATA_MAX SBX_MIB(4)
#define SBX_DATA_DEFAULT SBX_MIB(1)
#define SBX_RESULT_FRAME_MAX SBX_KIB(64)

#define SBX_DEPTH_MAX 32
#define SBX_VALUES_MAX 200000

/* A connection is not read while this many of its calls, or bytes of them, await replies. */
#define SBX_IN_FLIGHT_MAX 256
#define SBX_IN_FLIGHT_BYTES_MAX SBX_CALL_MAX

/* Of each, mounts and volumes. */
#define SBX_MOUNTS_MAX 16
#define SBX_GROUPS_MAX 1024

#define SBX_NAME_MAX 128
#define SBX_STRING_MAX (SBX_KIB(128) - 1)
#define SBX_ITEMS_MAX 4096
/* In a list of plain strings, such as argv. */
#define SBX_WORDS_MAX 16384
#define SBX_CONFIG_MAX SBX_MIB(1)
