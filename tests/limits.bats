#!/usr/bin/env bats
# Limits on memory, processor time and processes. Every hog here is bounded even without one.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load common
load sandbox

setup() { sandbox_open "$BATS_TEST_TMPDIR"; }
teardown() { home_close; }

# crowd ID COUNT: tries to leave that many processes there. The call's output is how many it did.
crowd() {
	call shell.exec "$1" '{argv: ["perl", "-e", "for (1..'"$2"') { defined($p = fork) or last;
		if (!$p) { close STDOUT; close STDERR; exec qw(sleep 600) } $n++ } print $n + 0"]}'
}

neighbour_open() {
	neighbour=$(sbx-spawn create "$@")
	crowd "$neighbour" 1
}

neighbour_unharmed() {
	call shell.exec "$neighbour" '{command: "pgrep -x sleep | wc -l"}'
	gave '.stdout == "1\n" and .exitCode == 0 and .oomKilled != true and .pidsExhausted != true'
}

@test "show tells which of the default limits are in force" {
	id=$(sbx-spawn create)
	shows "$id" '.limits.pids == 1024 and ((.limits + .limitsUnenforced) | keys) == ["memory", "pids"]'
	need_limit memory
	shows "$id" '.limits.memory == 4 * 1024 * 1024 * 1024 and .limitsUnenforced == {}'
}

@test "a command past the memory limit is killed, and the result says so" {
	need_limit memory
	neighbour_open
	id=$(sbx-spawn create --memory 32M)
	call shell.exec "$id" '{command: "dd if=/dev/zero of=/dev/null bs=128M count=1"}'
	gave '.oomKilled and .exitCode == 137'
	call shell.exec "$id" '{command: "dd if=/dev/zero of=/dev/null bs=8M count=1; exit 3"}'
	gave '.exitCode == 3 and .oomKilled != true'
	neighbour_unharmed
	run -137 inside 'dd if=/dev/zero of=/dev/null bs=128M count=1'
	[[ $output == *'memory limit'* ]]
}

@test "a full /dev/shm leaves memory to clean up with" {
	need_limit memory
	id=$(sbx-spawn create --memory 32M)
	denied 'head -c 64M /dev/zero >/dev/shm/big' 'No space left'
	inside 'rm /dev/shm/big'
}

# Load only makes the share smaller.
@test "a command gets no more than its share of a processor" {
	need_limit cpus
	id=$(sbx-spawn create --cpus 0.1)
	shows "$id" '.limits.cpus == 0.1'
	times=$(inside 'TIMEFORMAT="[%R, %U, %S]"; time perl -e "1 until (times)[0] + (times)[1] >= 0.15"' 2>&1)
	holds "$times" '.[1] + .[2] < .[0] / 5'
}

@test "at the process limit the result says so, and the computer still answers" {
	need_limit pids
	neighbour_open
	id=$(sbx-spawn create --pids 20)
	[[ $(our_cgroups | xargs -I{} find {} -name pids.max) ]] || lacking "a cgroup to limit pids in"
	crowd "$id" 100
	gave '.stdout == "19" and .pidsExhausted'
	crowd "$id" 100
	gave '.stdout == "0" and .pidsExhausted'
	neighbour_unharmed
	call shell.exec "$id" '{command: "kill -KILL -1"}'
	gave '.exitCode == 0 and .pidsExhausted != true'
	eventually sbx-exec -n "$id" -- sh -c 'true | true'
}

# bats test_tags=essential
@test "without a cgroup the process limit holds all the same" {
	start_without_cgroups
	neighbour_open
	id=$(sbx-spawn create --pids 20)
	crowd "$id" 100
	gave '.stdout == "19"'
	denied 'ulimit -u 100' 'not permitted'
	neighbour_unharmed
	inside 'kill -KILL -1'
	eventually sbx-exec -n "$id" -- sh -c 'true | true'
}

# bats test_tags=essential
@test "without a cgroup one computer's processes do not count against another" {
	start_without_cgroups
	neighbour_open --pids 10
	crowd "$(sbx-spawn create --pids 300)" 400
	gave '.stdout == "299"'
	neighbour_unharmed
}

# bats test_tags=essential
@test "a limit that cannot be enforced fails the create, and leaves nothing" {
	start_without_cgroups
	template strict <<<'{"limits": {"memory": "1G"}}'
	for option in --memory=64M --cpus=1 --template=strict; do
		fails_with unsupported sbx-spawn create "$option"
		[[ $said == *'cannot be enforced'*cgroup* ]]
	done
	SBX_TOKEN=$(sbx-authz token --account alice --memory 1G) fails_with unsupported sbx-spawn create
	eventually nothing_left
	[ "$(listed)" = '[]' ]
	shows "$(sbx-spawn create)" '.limits == {pids: 1024} and (.limitsUnenforced.memory | test("cgroup"))'
}

@test "a computer's cgroups are beneath the one that sbx was started in" {
	need_limit memory
	id=$(sbx-spawn create)
	sbx-exec -n "$id" -- sh -c 'sleep 600 >/dev/null 2>&1 &'
	eventually inside 'pgrep -x sleep'
	while IFS=: read -r number _ path; do
		path=${path%/sbx-services}
		grep -E "^$number:[^:]*:${path%/}(/|/sbx-$id(/work)?)?\$" "/proc/$(ours sleep | tail -1)/cgroup"
	done <"/proc/$(service_pid spawn)/cgroup"
}
