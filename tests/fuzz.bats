#!/usr/bin/env bats
# The parsers of hostile bytes keep the properties that tests/fuzz states, on its seeds and near them.

load common
load build

replay() { "$BATS_TEST_DIRNAME/fuzz/run" replay "$1"; }

@test "a host has one spelling, a rule reads back the same, and what covers also matches" {
	replay rules
}

@test "a TLS ClientHello gives the same name however it is cut into records" {
	replay hello
}

@test "a DNS answer repeats its question, and its address leads back to the name" {
	replay dns
}

@test "HTTP heads and chunks read the same however they are cut, and when written anew" {
	replay http
}

@test "a token passes only as its key signed it" {
	replay jwt
}

@test "the mask covers every secret and nothing else, however the stream is cut" {
	replay mask
}

@test "a record of a change reads back the same, and its path stays within its folder" {
	replay record
}

@test "the last gitignore pattern that matches decides" {
	replay ignore
}

@test "a reference to an image reads back the same, and is safe within a URL" {
	replay reference
}

@test "a registry's challenge reads back the same" {
	replay challenge
}

@test "a layer inflates to the same bytes and digest however it is cut" {
	replay decode
}

@test "libFuzzer finds nothing in a few seconds" {
	[[ -n ${SBX_TEST_FULL:-} ]] || skip "is for make check-full"
	need clang
	[[ $(find "$(clang -print-runtime-dir)" -name 'libclang_rt.fuzzer*') ]] || lacking libFuzzer
	in_build fuzz FUZZ_SECONDS=3
}
