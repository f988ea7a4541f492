/*
 * Stands in for libFuzzer, with any compiler: gives a target each file, every beginning of it, and
 * the file with each byte changed in turn.
 */
#include <fcntl.h>

#include "fuzz.h"
#include "lib/file.h"

static void try(const char *bytes, size_t size)
{
	SBX_FREE char *copy = fuzz_copy(bytes, size);

	LLVMFuzzerTestOneInput((uint8_t *)copy, size);
}

static void replay(unsigned char *seed, size_t size)
{
	static const unsigned char changes[] = { 0x01, 0x20, 0x80 };

	try((char *)seed, size);
	for (size_t at = 0; at < size; at++) {
		try((char *)seed, at);
		for (size_t i = 0; i < SBX_COUNT(changes); i++) {
			seed[at] ^= changes[i];
			try((char *)seed, size);
			seed[at] ^= changes[i];
		}
	}
}

int main(int argc, char **argv)
{
	REQUIRE(argc > 1);
	for (int i = 1; i < argc; i++) {
		SBX_BUF seed = { 0 };

		fprintf(stderr, "%s\n", argv[i]);
		REQUIRE(sbx_file_read(AT_FDCWD, argv[i], &seed, SBX_MIB(1)) >= 0);
		replay((unsigned char *)seed.data, seed.size);
	}
	return 0;
}
