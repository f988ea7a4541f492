/* WWW-Authenticate. The input is its value. */
#include "bin/sbx-image/registry.h"
#include "fuzz.h"

FUZZ_TARGET
{
	SBX_FREE char *header = fuzz_line(&bytes, &size);
	SBX_JSON challenge = challenge_parse(header);
	const char *scheme = sbx_json_text(challenge, "scheme");
	const char *realm = sbx_json_text(challenge, "realm");
	SBX_BUF anew = { 0 };

	REQUIRE(!scheme || strcasestr(header, scheme));
	REQUIRE(!realm == !sbx_equal(scheme, "bearer"));
	if (!realm)
		return;
	sbx_buf_add_text(&anew, "Basic realm=other, Bearer realm=\"");
	for (const char *at = realm; *at; at++) {
		sbx_buf_add(&anew, "\\", *at == '"' || *at == '\\');
		sbx_buf_add(&anew, at, 1);
	}
	sbx_buf_add_text(&anew, "\", Digest realm=another");

	SBX_JSON again = challenge_parse(sbx_buf_text(&anew));

	REQUIRE(sbx_equal(sbx_json_text(again, "realm"), realm));
}
