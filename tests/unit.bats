#!/usr/bin/env bats
# The programs of tests/unit.

@test "sizes, durations, UTF-8, base64 and JSON text" {
	"$SBX_BUILD/out/tests/unit-text"
}

@test "lines and frames, cut up in every way" {
	"$SBX_BUILD/out/tests/unit-conn"
}

@test "HTTP's line ends, a ClientHello at its limit, and names that collide or are too many" {
	"$SBX_BUILD/out/tests/unit-egress"
}
