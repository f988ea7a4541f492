#!/usr/bin/env bats
# An emulated machine with nothing but cgroup v2: the limits, and systemd.bats again.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load common
load booted

setup_file() {
	export BATS_TEST_TIMEOUT=1800
	boot guest
}

teardown_file() { halt; }

setup() { need_boot; }

teardown() {
	[[ ${SBX_RIG_DIR:-} ]] || return 0
	[[ $BATS_TEST_COMPLETED ]] || journal
	sbx-services stop
}

# Of a new computer of $who's.
limits_hold() {
	local id
	id=$(sbx-spawn create --memory 48M --cpus 0.5 --pids 12)
	holds "$(sbx-spawn show --json "$id")" \
		'.limits == {memory: 50331648, cpus: 0.5, pids: 12} and .limitsUnenforced == {}'
	# Nothing strains a limit before the kernel is known to have it.
	run -0 as root inside sh -c 'cd "$(find /sys/fs/cgroup -name "sbx-$0")/work" &&
		cat memory.max memory.swap.max cpu.max pids.max' "$id"
	[ "${lines[*]}" = "50331648 0 50000 100000 12" ]

	call shell.exec "$id" '{argv: ["dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1"]}'
	gave '.oomKilled and .exitCode == 137'
	as root inside sh -c 'grep "^nr_throttled [1-9]" \
		"$(find /sys/fs/cgroup -name "sbx-$0")/work/cpu.stat"' "$id"

	call shell.exec "$id" '{argv: ["sh", "-c",
		"for i in $(seq 20); do sleep 9999 >/dev/null 2>&1 & done"]}'
	gave .pidsExhausted
	# The shell has left room for one, and this takes it.
	call shell.start "$id" '{argv: ["sleep", "9999"]}'
	gave .processId
	call shell.exec "$id" '{argv: ["cat", "/proc/self/cgroup"]}'
	gave '.stdout == "0::/\n"'
	remove "$id"
}

scope() { inside systemd-run "$(manager)" --quiet --scope "$@"; }
delegate() { scope --property Delegate=yes "$@"; }

@test "limits hold under the system's units" {
	systemctl start sbx.target
	as alice limits_hold
}

@test "limits hold under a user's units" {
	who=alice alone=1
	systemctl start sbx.target
	limits_hold
}

@test "limits hold for root in a delegated scope, beside the command of an audit sink" {
	home_inside=/root/home
	inside mkdir -p $home_inside/etc
	put $home_inside/etc/sbx.json '{"audit": {"sinks": {"copy": "cat >/dev/null; sleep 9999"}}}'
	delegate sbx-services start
	sbx-spawn ls
	eventually inside pgrep -x sleep
	limits_hold
}

@test "limits hold for a user in a delegated scope" {
	who=bob alone=1
	delegate sbx-services start
	limits_hold
}

@test "in a cgroup that is shared, limits are unenforced, and one that is asked for fails" {
	local id user
	for user in root bob; do
		who=$user alone=1 home_inside=/home/bob/$user
		scope sh -c 'sleep 9999 >/dev/null 2>&1 & echo $! >"$HOME/neighbour"; sbx-services start'
		id=$(sbx-spawn create)
		holds "$(sbx-spawn show --json "$id")" \
			'(.limits | keys) == ["pids"] and (.limitsUnenforced.memory | test("cgroup"))'
		run -1 sbx-spawn create --memory 64M
		[[ $output == *"memory limit cannot be enforced"*unsupported* ]]
		[ "$(sbx-spawn ls --json | jq -r .computerId)" = "$id" ]
		inside sh -ec 'pid=$(cat "$HOME/neighbour"); grep "scope$" "/proc/$pid/cgroup"; kill "$pid"'
		remove "$id"
		sbx-services stop
	done
}

@test "limits hold again once systemd has taken the controllers back" {
	home_inside=/root/plain
	scope sbx-services start
	sbx-run -n --memory 64M -- true
	systemctl daemon-reload
	sbx-run -n --memory 64M -- true
}

@test "commands are born in their cgroup, and not moved there" {
	local id user
	need strace
	for user in root alice; do
		who=$user alone=1
		systemctl start sbx.target
		id=$(sbx-spawn create)
		sbx-exec -n "$id" -- true
		as root inside sh -ec 'pid=$(cat "$(find /sys/fs/cgroup -name "sbx-$0")/init.scope/cgroup.procs")
			rm -f /root/trace*
			strace -o /root/trace -e trace=clone,clone3,fork,vfork -p "$pid" \
				>/dev/null 2>/root/trace.err &' "$id"
		eventually as root inside grep -q attached /root/trace.err
		sbx-exec -n "$id" -- true
		remove "$id"
		eventually as root inside grep -q 'killed by' /root/trace
		run -0 as root inside grep -E '^(clone|v?fork)' /root/trace
		[ "${#lines[@]}" = 1 ]
		[[ $output =~ ^clone3.*CLONE_INTO_CGROUP.*\ =\ [1-9][0-9]*$ ]]
		sbx-services stop
	done
}

@test "a claim's limits reach a pooled computer, which is frozen by its cgroup" {
	local id fork user
	ready() { holds "$(sbx-spawn pool ls --json | jq -s .)" 'any(.name == "p" and .readyReplicas == 1)'; }
	work() { as root inside sh -c 'cd "$(find /sys/fs/cgroup -name "sbx-$0")/work" && cat "$@"' "$id" "$@"; }
	for user in root alice; do
		who=$user alone=1
		systemctl start sbx.target
		sbx-spawn pool set p --replicas 1
		eventually ready 2>/dev/null
		id=$(sbx-spawn create --warmpool p --memory 48M --pids 12)
		holds "$(sbx-spawn show --json "$id")" '.pool == "p"'
		sbx-spawn pool rm p
		[ "$(work memory.max pids.max | xargs)" = "50331648 12" ]
		occupy "$id"
		sbx-spawn pause "$id"
		[[ $(work cgroup.events) == *"frozen 1"* ]]
		sbx-spawn resume "$id"
		fork=$(sbx-spawn fork "$id")
		occupied "$id"
		sbx-exec -n "$fork" -- test -s pid
		sbx-spawn pause "$id"
		remove "$id"
		remove "$fork"
		sbx-services stop
	done
}

@test "where lxcfs runs, /proc tells of the memory and the processors" {
	local id
	need lxcfs
	inside mkdir -p /var/lib/lxcfs
	inside systemd-run --quiet --collect --unit views lxcfs --enable-cfs /var/lib/lxcfs
	eventually inside test -e /var/lib/lxcfs/proc/meminfo
	systemctl start sbx.target
	id=$(as alice sbx-spawn create --memory 96M --cpus 1)
	run -0 as alice sbx-exec -n "$id" -- sh -c \
		'awk "/^MemTotal/ { print \$2 }" /proc/meminfo; grep -c ^processor /proc/cpuinfo; nproc'
	[ "${lines[*]}" = "98304 1 1" ]
	remove "$id"
	systemctl stop views
}

# Emulation is slow, so only check-full repeats the tests that need nothing of this kernel.
@test "systemd.bats passes here too" {
	local filter='outlive|sbx-computers|egress'
	[[ -z ${SBX_TEST_FULL:-} ]] || filter=.
	env -i PATH="${PATH#"$BATS_LIBEXEC:"}" HOME="$HOME" TMPDIR="$BATS_TEST_TMPDIR" \
		SBX_BUILD="$SBX_BUILD" SBX_RIG="$SBX_RIG" SBX_RIG_DIR="$SBX_RIG_DIR" \
		"$BATS_ROOT/bin/bats" --tap --timing --print-output-on-failure --filter "$filter" \
		"$BATS_TEST_DIRNAME/systemd.bats" 3>&-
}
