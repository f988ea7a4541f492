#!/usr/bin/env bats
# What /proc tells of a computer's limits where lxcfs runs. That is started in a jail.
# shellcheck disable=SC2016

load common

jail() { "$BATS_TEST_DIRNAME/rig/jail" "$1" "$BATS_TEST_TMPDIR/jail" "${@:2}"; }
sbx-exec() { jail run sbx-exec "$@"; }
sbx-run() { jail run sbx-run "$@"; }
sbx-services() { jail run sbx-services "$@"; }
sbx-spawn() { jail run sbx-spawn "$@"; }

setup() {
	need_root
	need lxcfs
	[[ -c /dev/fuse ]] || lacking /dev/fuse
	jail up
	home_open "$BATS_TEST_TMPDIR"
	jail run sh -c 'lxcfs /var/lib/lxcfs >/dev/null 2>&1 &' 3>&-
	eventually jail run test -e /var/lib/lxcfs/proc/meminfo
	need_limit memory
}

teardown() {
	[[ -d $BATS_TEST_TMPDIR/jail ]] || return 0
	sbx-services stop
	jail down
}

total_kb() { sbx-exec -n "$1" -- awk '/^MemTotal/ { print $2 }' /proc/meminfo; }

@test "/proc tells of the computer's memory, also in one from a pool" {
	local id
	id=$(sbx-spawn create --memory 96M)
	[ "$(total_kb "$id")" = 98304 ]
	sbx-spawn pool set ready --replicas 1
	ready() { holds "$(sbx-spawn pool ls --json | jq -s .)" 'any(.name == "ready" and .readyReplicas == 1)'; }
	eventually ready 2>/dev/null
	id=$(sbx-spawn create --warmpool ready --memory 80M)
	holds "$(sbx-spawn show --json "$id")" '.pool == "ready"'
	[ "$(total_kb "$id")" = 81920 ]
}

@test "sbx-devd shares the memory limit there, and is not what dies at it" {
	local id
	id=$(sbx-spawn create --memory 32M)
	run sbx-exec -n "$id" -- sh -c 'for i in $(seq 200); do sh -c "x=\$(seq 30000); sleep 1" & done; wait'
	run -137 sbx-exec -n "$id" -- dd if=/dev/zero of=/dev/null bs=100M count=1
	[ "$(sbx-exec -n "$id" -- cat /proc/self/oom_score_adj)" = 1000 ]
}
