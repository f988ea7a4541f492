#!/usr/bin/env bats
# Anything may be killed at any instant: computers live on, and nothing stray is left.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load common
load sandbox

setup() { sandbox_open "$BATS_TEST_TMPDIR"; }

teardown() {
	[[ -z ${frozen:-} ]] || slay "$frozen"
	home_close
}

feed() { sbx-route <<<"$1"; }

# bats test_tags=essential
@test "a computer outlives every service and the provider, and can still be removed" {
	id=$(sbx-spawn create --name survivor)
	inside 'echo kept >file; chown 7:7 file; sleep 600 >/dev/null 2>&1 &'
	for which in route spawn authz audit egressd provider all; do
		sbx-services start
		# shellcheck disable=SC2046
		slay $(victims "$which")
		[ "$(inside 'cat file; pgrep -cx sleep' | xargs)" = 'kept 1' ]
		eventually sbx-run -n -- true
	done
	shows survivor '.state == "running"'
	sbx-spawn rm survivor
	eventually nothing_left
}

# bats test_tags=essential
@test "a kill at any moment of a create leaves a whole computer or nothing" {
	creates=$(for _ in 1 2 3; do request computer.create ''; done)
	for which in spawn provider workers all; do
		for ms in $(moments); do
			interrupt "$which" "$ms" feed "$creates"
			for id in $(listed | jq -r '.[] | select(.state != "starting").computerId'); do
				inside true
			done
			remove_all
		done
		eventually nothing_left
	done
}

@test "a kill at any moment of a remove leaves a whole computer or nothing" {
	for which in spawn provider workers all; do
		for ms in $(moments); do
			id=$(eventually sbx-spawn create)
			inside 'mkdir -p {1..10}/{1..10}; sleep 600 >/dev/null 2>&1 &'
			interrupt "$which" "$ms" sbx-spawn rm "$id"
			if shows "$id" '.state != "destroyed"' 2>/dev/null; then
				inside 'test -d 10/10'
				sbx-spawn rm "$id"
			fi
		done
		eventually nothing_left
	done
}

@test "a create that is sent again after a kill makes one computer" {
	for ms in $(moments); do
		interrupt all "$ms" sbx-spawn create --key "k$ms" --label "round=$ms"
		id=$(sbx-spawn create --key "k$ms" --label "round=$ms")
		holds "$(listed --label "round=$ms")" "map(.computerId) == [\"$id\"]"
		inside true
	done
}

# bats test_tags=essential
@test "a computer whose PID 1 died is crashed, seen or not, and can be removed" {
	need nsenter
	seen=$(sbx-spawn create) unseen=$(sbx-spawn create)
	crash "$(init_pid "$seen")"
	eventually shows "$seen" '.state == "crashed"'
	call shell.exec "$seen" '{command: "true"}'
	refused computer_offline '.state == "crashed"'

	frozen=$(service_pid spawn)
	kill -STOP "$frozen"
	crash "$(init_pid "$unseen")"
	eventually gone "$(init_pid "$unseen")"
	slay "$frozen"
	unset frozen
	shows "$unseen" '.state == "crashed"'
	sbx-spawn rm "$seen" "$unseen"
	eventually nothing_left
}

# bats test_tags=essential
@test "sbx-services stop ends the computers and keeps their files, until rm" {
	id=$(sbx-spawn create)
	inside 'touch file; sleep 600 >/dev/null 2>&1 &'
	sbx-services stop
	[ -z "$(traces)" ]
	[ -e "$SBX_HOME/state/native/computers/$id/upper/workspace/file" ]
	call shell.exec "$id" '{command: "true"}'
	refused computer_offline '.state == "stopped"'
	sbx-spawn rm "$id"
	eventually nothing_left
}

# Leaves the pid of an sbx-run whose command is running in $runner.
start_runner() {
	sbx-run -n -- sh -c 'echo up; sleep 600' >"$BATS_TEST_TMPDIR/out" 2>&1 3>&- &
	runner=$!
	eventually grep -x up "$BATS_TEST_TMPDIR/out"
}

# bats test_tags=essential
@test "sbx-run leaves no computer when it is killed" {
	start_runner
	slay "$runner"
	eventually nothing_left
	for ms in $(moments); do
		run timeout -s KILL "$((ms + 1))e-3" sbx-run -n -- sleep 600
	done
	eventually holds_none
	eventually nothing_left
}

holds_none() { [[ $(listed) == '[]' ]]; }

@test "sbx-run leaves no computer when it is killed while sbx-spawn is down" {
	start_runner
	kill_service spawn
	slay "$runner"
	holds_none
	eventually nothing_left
}

# bats test_tags=essential
@test "very deep trees, closed folders and links to the host are removed, and only they" {
	mkdir "$BATS_TEST_TMPDIR/precious"
	touch "$BATS_TEST_TMPDIR/precious/file"
	id=$(sbx-spawn create)
	inside "set -e; ln -s '$BATS_TEST_TMPDIR/precious' link; mkfifo fifo; rm /etc/hosts
		mkdir -p closed/in; touch closed/in/file; chown -R 99:99 closed; chmod -R 0 closed
		perl -e 'for (1..3000) { mkdir q(deep) and chdir q(deep) or die \$! }'; chmod 0 /"
	sbx-spawn rm "$id"
	nothing_left
	[ -e "$BATS_TEST_TMPDIR/precious/file" ]
}
