/* The mask. The input's first three lines are secrets, and the rest is the stream. */
#include <ctype.h>

#include "bin/sbx-egressd/egressd.h"
#include "fuzz.h"

#define SECRETS 3

/* As secrets.c has them: not empty, and without a control character. */
static char *read_secret(const char **bytes, size_t *size)
{
	char *secret = fuzz_line(bytes, size);
	size_t length = 0;

	while (!iscntrl((unsigned char)secret[length]))
		length++;
	secret[length] = '\0';
	if (!length)
		free(secret);
	return length ? secret : sbx_strdup("secret");
}

/* Stars over every secret, and all else as it was. */
static void mask_plainly(char **secrets, const char *bytes, size_t size, struct sbx_buf *out)
{
	sbx_buf_add(out, bytes, size);
	for (int i = 0; i < SECRETS; i++)
		for (size_t at = 0, length = strlen(secrets[i]); at + length <= size; at++)
			if (memcmp(bytes + at, secrets[i], length) == 0)
				memset(out->data + at, '*', length);
}

static void pass(struct mask *mask, size_t longest, const char *bytes, size_t size,
		 enum fuzz_cut cut, struct sbx_buf *out)
{
	for (size_t at = 0, piece; at < size; at += piece) {
		size_t kept;

		piece = fuzz_piece(cut, bytes, size, at);
		mask_pass(mask, bytes + at, piece, false, out);
		/* A stream of events does not stall at the end of a line. */
		kept = at + piece - out->size;
		REQUIRE(kept < longest && (!kept || bytes[at + piece - 1] != '\n'));
	}
	mask_pass(mask, NULL, 0, true, out);
}

FUZZ_TARGET
{
	struct mask *mask = mask_new();
	SBX_BUF expected = { 0 };
	char *secrets[SECRETS];
	size_t longest = 0;

	for (int i = 0; i < SECRETS; i++) {
		secrets[i] = read_secret(&bytes, &size);
		longest = SBX_MAX(longest, strlen(secrets[i]));
		REQUIRE(mask_add(mask, secrets[i]));
	}
	mask_plainly(secrets, bytes, size, &expected);
	/* One mask serves them all, as it does the responses on a connection. */
	for (enum fuzz_cut cut = FUZZ_WHOLE; cut < FUZZ_CUTS; cut++) {
		SBX_BUF out = { 0 };

		pass(mask, longest, bytes, size, cut, &out);
		REQUIRE(out.size == size && fuzz_same(&out, &expected));
	}
	/* Only a secret with a star in it can be spelt anew by the stars. */
	for (int i = 0; i < SECRETS; i++) {
		REQUIRE(strchr(secrets[i], '*') ||
			!memmem(sbx_buf_text(&expected), size, secrets[i], strlen(secrets[i])));
		free(secrets[i]);
	}
	mask_free(mask);
}
