#!/usr/bin/env bats
# The services without systemd: who starts them, where they keep things, and sbx-services.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load common

setup() { home_open "$BATS_TEST_TMPDIR"; }

teardown() {
	if [[ ${SBX_HOME:-} ]]; then
		home_close
	elif [[ ${own_xdg:-} ]]; then
		sbx-spawn ls --json | jq -r .computerId | xargs -r sbx-spawn rm
		sbx-services stop
	fi
}

running() { sbx-services status --json | jq -r .name | sort | xargs; }
all_running() { [ "$(running)" = "sbx-audit sbx-authz sbx-egressd sbx-route sbx-spawn" ]; }

# Each process that was started for this home, as "NAME PID".
processes() {
	local file
	grep -lsxzF "SBX_HOME=$SBX_HOME" /proc/[0-9]*/environ | while IFS=/ read -r _ _ file _; do
		ps -o comm=,pid= -p "$file"
	done | grep -E '^(sbx|provider)-'
}

works() { [ "$(sbx-run -n -- sh -c 'echo kept >file; cat file')" = kept ]; }

use_xdg() {
	[[ ! -w /run/sbx/route.sock ]] || skip "the system's service would answer"
	unset SBX_HOME XDG_CONFIG_HOME XDG_STATE_HOME
	export HOME=$BATS_TEST_TMPDIR/user
	own_xdg=1
}

@test "status, reload and stop start nothing, and the first command starts everything" {
	sbx-services reload
	sbx-services stop
	[ -z "$(running)" ]
	[ ! -e "$SBX_HOME/run" ]
	sbx-spawn ls
	all_running
	[ "$(stat -c %a "$SBX_HOME"/{run,log} | xargs)" = "700 700" ]
}

@test "many first commands at once start one of each service" {
	local pids=() pid name
	for _ in {1..24}; do
		sbx-spawn ls >/dev/null 3>&- &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid"; done
	all_running
	for name in route spawn audit egressd; do
		[ "$(processes | grep -c "^sbx-$name ")" = 1 ]
	done
	run -1 grep -r 'running already' "$SBX_HOME/log"
	sbx-services stop
	eventually not processes
}

@test "a service takes no variable, descriptor, folder, session or signal mask from its starter" {
	local name pid
	cd "$BATS_TEST_TMPDIR"
	# cat would wait for a service that kept the pipe.
	SECRET=hunter2 env --ignore-signal=TERM,USR1 --block-signal=TERM,USR1 sbx-spawn ls \
		9>inherited 8>&1 2>&1 <"$BATS_TEST_FILENAME" | cat
	for name in route spawn authz audit egressd; do
		pid=$(service_pid $name)
		[ "$(tr '\0' '\n' <"/proc/$pid/environ" | cut -d= -f1 | sort | xargs)" = \
			"PATH SBX_HOME SBX_READY_FD" ]
		run -0 readlink "/proc/$pid"/{cwd,fd/{0,1,2}}
		[ "${lines[*]}" = "/ /dev/null /dev/null $(realpath "$SBX_HOME")/log/sbx-$name.log" ]
		[ -z "$(find "/proc/$pid/fd" -lname '*/inherited')" ]
		[ "$(ps -o sid= -p "$pid")" -ne "$(ps -o sid= -p $$)" ]
		[ "$(ps -o sid= -p "$pid")" -ne "$pid" ]
		# SIGUSR1 and SIGTERM.
		run -0 awk '/^Sig(Blk|Ign)/ { print "0x" $2 }' "/proc/$pid/status"
		[ $(((lines[0] | lines[1]) & 0x4200)) = 0 ]
	done
	all_running
}

@test "a log that has grown large is set aside, and only one old one is kept" {
	local log=$SBX_HOME/log/sbx-audit.log round
	for round in first second; do
		sbx-spawn ls
		echo "$round" >>"$log"
		truncate -s 9M "$log"
		sbx-spawn ls
		eventually grep -qs "^$round" "$log.1"
		sbx-spawn ls
		eventually grep -qs '"computer"' "$log"
		(($(stat -c %s "$log") < 100000))
	done
	[ "$(echo "$log".*)" = "$log.1" ]
}

@test "SBX_HOME may be 450 bytes long, and a longer one is refused" {
	local long
	printf -v long '%s/%0200d/%0200d/%0200d' "$BATS_TEST_TMPDIR" 1 2 3
	home_open "${long:0:445}"
	works
	SBX_HOME=${SBX_HOME}x run -1 sbx-spawn ls
	[[ $output == *"SBX_HOME may have 450 bytes"* ]]
	[ ! -e "${SBX_HOME}x" ]
}

@test "SBX_HOME may have spaces, commas, colons and worse" {
	home_open "$BATS_TEST_TMPDIR/a b,c:d=e\\f%s'\"é"$'\n'g
	works
}

@test "SBX_HOME may be relative, to a folder that then goes" {
	mkdir "$BATS_TEST_TMPDIR/passing"
	(cd "$BATS_TEST_TMPDIR/passing" && SBX_HOME=./../home works)
	rmdir "$BATS_TEST_TMPDIR/passing"
	all_running
	works
	(cd "$BATS_TEST_TMPDIR" && SBX_HOME=home all_running)
	(cd "$SBX_HOME" && SBX_HOME=. all_running)
}

@test "without SBX_HOME, things are in the usual XDG folders" {
	use_xdg
	# The specification has a relative one ignored.
	XDG_STATE_HOME=relative works
	[ -S "$HOME/.local/state/sbx/run/route.sock" ]
	mkdir -p "$HOME/.config/sbx/templates"
	echo '{"capabilities": ["shell"]}' >"$HOME/.config/sbx/templates/mine.json"
	SBX_HOME='' sbx-run -n --template mine -- true
}

@test "without SBX_HOME, the XDG variables are followed" {
	use_xdg
	export XDG_CONFIG_HOME=$BATS_TEST_TMPDIR/config XDG_STATE_HOME=$BATS_TEST_TMPDIR/state
	mkdir -p "$XDG_CONFIG_HOME/sbx/templates"
	echo '{"capabilities": ["shell"]}' >"$XDG_CONFIG_HOME/sbx/templates/mine.json"
	sbx-run -n --template mine -- true
	[ -S "$XDG_STATE_HOME/sbx/run/route.sock" ]
	[ ! -e "$HOME" ]
}

@test "start brings back only what is missing" {
	local route audit
	sbx-services start
	all_running
	route=$(service_pid route) audit=$(service_pid audit)
	[[ $(sbx-services status) =~ sbx-route\ +$route ]]
	kill_service audit
	sbx-services start
	all_running
	[ "$(service_pid route)" = "$route" ]
	[ "$(service_pid audit)" != "$audit" ]
}

@test "stop ends the computers and keeps their files, even if no service is left" {
	local id name seconds=9999.$RANDOM$RANDOM
	id=$(sbx-spawn create)
	sbx-exec -n "$id" -- sh -c "echo kept >file; sleep $seconds >/dev/null 2>&1 &"
	for name in route spawn authz audit egressd; do kill_service $name; done
	eventually pgrep -fx "sleep $seconds"

	sbx-services stop
	run -1 pgrep -fx "sleep $seconds"
	[ -z "$(running)" ]
	eventually not processes
	[ "$(<"$SBX_HOME/state/native/computers/$id/upper/workspace/file")" = kept ]
	holds "$(sbx-spawn show --json "$id")" '.state == "stopped"'
	sbx-spawn rm "$id"
	[ ! -e "$SBX_HOME/state/native/computers/$id" ]
}

@test "reload names a bad file, and restarts nothing" {
	local before file
	sbx-services start
	before=$(sbx-services status)
	for file in sbx.json policy.jq templates/bad.json; do
		echo '{ if' >"$SBX_HOME/etc/$file"
		run -1 sbx-services reload
		[[ $output == *"$file"* ]]
		rm "$SBX_HOME/etc/$file"
		sbx-services reload
	done
	works
	[ "$(sbx-services status)" = "$before" ]
}

@test "a service that cannot start says why, and starts once that is mended" {
	echo '{"qoutas": {}}' >"$SBX_HOME/etc/sbx.json"
	run -1 sbx-services start
	[[ $output == *"start sbx-"*sbx.json:1*qoutas* ]]
	run -125 sbx-run -n -- true
	[[ $output == *sbx.json:1*qoutas* ]]
	rm "$SBX_HOME/etc/sbx.json"
	works
}

@test "a home that cannot be made, or a program that is missing, is named" {
	touch "$BATS_TEST_TMPDIR/file"
	SBX_HOME=$BATS_TEST_TMPDIR/file run -1 sbx-spawn ls
	[[ $output == *"$BATS_TEST_TMPDIR/file/run"*"Not a directory"* ]]

	cp "$(command -v sbx-spawn)" "$BATS_TEST_TMPDIR"
	run -1 "$BATS_TEST_TMPDIR/sbx-spawn" ls
	[[ $output == *"cannot run"*"/sbx-route: No such file"* ]]
	[ -z "$(running)" ]
}

@test "a second copy of a service gives up, and the first goes on" {
	local pid
	sbx-services start
	pid=$(service_pid route)
	run -1 sbx-route serve
	[[ $output == *"running already (conflict)" ]]
	works
	[ "$(service_pid route)" = "$pid" ]
}

@test "a run folder of another user's is refused" {
	need_root
	install -d -o 65534 "$BATS_TEST_TMPDIR/theirs/run"
	SBX_HOME=$BATS_TEST_TMPDIR/theirs run -1 sbx-spawn ls
	[[ $output == *"belongs to another user"* ]]
	[ -z "$(ls -A "$BATS_TEST_TMPDIR/theirs/run")" ]
}

@test "a peer with a network and a PID namespace of its own is refused; with one of them, served" {
	local apart=(unshare --fork)
	((EUID == 0)) || apart+=(--map-current-user)
	sbx-services start
	run -1 "${apart[@]}" --net --pid sbx-spawn create
	[[ $output == *"inside a computer"*"(unauthenticated)" ]]
	[ -z "$(sbx-spawn ls --json)" ]
	"${apart[@]}" --net sbx-spawn ls
	"${apart[@]}" --pid sbx-spawn ls
}
