/* The entries of a packed tree. Private to pack.c and unpack.c. */
#pragma once

#include <endian.h>

#include "lib/base.h"

enum entry_kind {
	ENTRY_FOLDER = 'd',
	/* Ends the folder, or the file, that is open. */
	ENTRY_END = 'e',
	ENTRY_FILE = 'f',
	/* Bytes of the file that is open. A file is whole only at its end, whatever its size was.
	 */
	ENTRY_DATA = 'b',
	ENTRY_LINK = 'l',
};

/* Big-endian. The name follows, and then `size` bytes: data, or the target of a link. */
struct entry {
	uint8_t kind, name_size;
	uint16_t mode;
	uint32_t size;
};

#define DATA_MAX SBX_MIB(1)
