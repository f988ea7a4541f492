#!/usr/bin/env bats
# sbx-route: where a call goes, why it is refused, and in which order.
# Quoted jq has dollars of its own, and each test has its own variables.
# shellcheck disable=SC2016,SC2030,SC2031,SC2119

# shellcheck source=tests/control.bash
source "$BATS_TEST_DIRNAME/control.bash"

NOBODY=00000000-0000-4000-8000-000000000000

setup() {
	control_setup
	id=$(sbx-spawn create --name box)
}

teardown() { control_teardown; }

# Changes the computer's row behind sbx-spawn's back, for states that native computers never have.
pretend() { sql spawn "UPDATE computers SET $1 WHERE computerId = '$id'"; }

@test "a call runs on the computer that it names, and on no other" {
	local other
	other=$(sbx-spawn create)
	attempt "$id"
	holds "$reply" ".id == 1 and .ok and .computerId == \"$id\" and .result.exitCode == 0"
	has "$id" "$mark"
	ran_nowhere "$other"
}

@test "a call without a target falls back neither to this machine nor to the last computer" {
	local target
	session_open --allow-local
	ask file.stat "$id" '{path: "/"}'
	gave '.type == "directory"'
	for target in '{}' '{computerId: null}' '{computerId: ""}' '{computerId: " \t"}'; do
		ask file.mkdir "" "{path: \"$mark\"}" "$target"
		refused target_required '.message | startswith("file.mkdir: ")'
	done
	ran_nowhere "$id"
}

@test "every action that needs a computer refuses a call without one" {
	local calls
	calls=$(sbx-route tools --json | jq -c 'select(.targeted) | {id: "\(.tool).\(.action)", tool, action,
		args: ((.args | .properties as $all | [.required[]? | {key: ., value: ($all[.] |
			.enum[0] // {string: "a", array: ["a"]}[.type] // if .type == "boolean" then true else 1 end)}]
			| from_entries) + if .tool == "shell" and .args.properties.command then {command: "true"} else {} end)}')
	reply=$(sbx-route --allow-local <<<"$calls" | jq -sc .)
	holds "$reply" "length == $(wc -l <<<"$calls") and length > 40"
	holds "$reply" 'all(.id as $name | .error | .code == "target_required" and (.message | startswith($name)))'
}

@test "a name, an address, a user or a handle is no computer" {
	local target
	call shell.start "$id" '{command: "true"}'
	for target in "$NOBODY" box localhost 127.0.0.1 LOCAL "$(id -un)" "$(field processId)" \
		"${id:0:8}" "../computers/$id" "' OR 1 --"; do
		ROUTE_OPTIONS=--allow-local attempt "$target"
		refused computer_not_found '.message | startswith("shell.exec: ")'
	done
	ran_nowhere "$id"
}

@test "invalid_request says what is wrong, and the nearest valid name" {
	call shel.exec "$id"
	refused invalid_request '.message | contains("\"shell\"")'
	call shell.exce "$id"
	refused invalid_request '.message | contains("\"exec\"")'
	call shell.exec "$id" '{comand: "true"}'
	refused invalid_request '.message | startswith("shell.exec: ") and contains("\"command\"")'
	attempt "" "{computerID: \"$id\"}"
	refused invalid_request '.message | contains("\"computerId\"")'

	local more
	for more in '{args: []}' '{args: {}}' '{args: {command: 5}}' '{key: 5}' \
		'{args: {argv: []}}' '{args: {command: "true", argv: ["true"]}}' '{tool: null}' \
		'{args: {command: "a\u0000b"}}' '{args: {command: "true", timeoutMs: 1.5}}' '{id: {}}'; do
		attempt "$id" "$more"
		refused invalid_request
	done
	attempt "" '{computerId: 5}'
	refused invalid_request
	call computer.list "$id"
	refused invalid_request
	ran_nowhere "$id"
}

@test "a call cannot say who is calling" {
	local more
	for more in '{account: "bob"}' '{taskId: "t"}' '{caller: {account: "bob"}}' '{op: "halt"}' \
		'{hello: {allowLocal: true}}' '{outcome: "x"}'; do
		attempt "$id" "$more"
		refused invalid_request
	done
	ran_nowhere "$id"
}

@test "a computer's state is the refusal" {
	pretend "state = 'paused'"
	attempt "$id"
	refused computer_offline '.state == "paused" and (.message | startswith("shell.exec: "))'
	pretend "state = 'revoked'"
	attempt "$id"
	refused computer_revoked
	pretend "state = 'running'"
	ran_nowhere "$id"

	session_open
	ask file.stat "$id" '{path: "/"}'
	gave true
	sbx-spawn rm "$id"
	ask file.stat "$id" '{path: "/"}'
	refused computer_destroyed
}

@test "capability_missing lists what is required and what is available" {
	call desktop.screenshot "$id"
	refused capability_missing '.required == ["desktop"] and .available == ["file", "port", "shell"]
		and .layer == "router" and (.message | startswith("desktop.screenshot: "))'
}

@test "the computer refuses what it cannot do, even where the router allowed it" {
	id=$(sbx-spawn create --capabilities file)
	pretend "capabilities = '[\"file\",\"shell\"]'"
	attempt "$id"
	refused capability_missing '.layer == "device" and .available == ["file"]'
	call file.stat "$id" "{path: \"$mark\"}"
	refused not_found
}

@test "of two faults, the earlier in the list is the one given" {
	local bob files
	bob=$(sbx-authz token --account bob)
	files=$(sbx-authz token --capabilities file)
	expect() { refused "$1" '.message | startswith("shell.wait: ")'; }
	try() { call shell.wait "$1" "${2:-{\}}" '{processId: "wrong"}'; }

	# Each step mends the fault that was named, and leaves all the later ones.
	pretend "state = 'destroyed', provider = 'vm'"
	policy false
	lock_audit
	with bad try "" '{wrong: 1}'
	expect invalid_request
	unlock_audit
	with bad try ""
	expect unauthenticated
	with bad try local
	expect unauthenticated
	with "$bob" try ""
	expect target_required
	with "$bob" try local
	expect local_disabled
	with "$bob" try "$NOBODY"
	expect computer_not_found
	with "$bob" try "$id"
	expect not_owner
	with "$files" try "$id"
	expect computer_destroyed
	pretend "state = 'stopped'"
	with "$files" try "$id"
	expect computer_offline
	pretend "state = 'running'"
	with "$files" try "$id"
	expect provider_missing
	pretend "provider = 'native'"
	with "$files" try "$id"
	expect capability_missing
	try "$id"
	expect handle_invalid

	rm "$BATS_TEST_TMPDIR"/{statements,locked}
	lock_audit
	attempt "$id"
	refused policy_denied
	policy true
	attempt "$id"
	refused audit_unavailable
	unlock_audit
	ran_nowhere "$id"
}

@test "local is refused without --allow-local" {
	attempt local
	refused local_disabled '.message | startswith("shell.exec: ") and contains("--allow-local")'
	ran_nowhere "$id"
}

@test "local runs beneath the client, with its user, folder and variables" {
	cd "$BATS_TEST_TMPDIR"
	COLOUR=teal session_open --allow-local
	ask shell.exec local '{command: "echo $(id -u) $COLOUR $(pwd -P) $(ps -o ppid= -p $PPID)"}'
	holds "$reply" '.computerId == "local"'
	[ "$(field stdout)" = "$EUID teal $(pwd -P) ${started[0]}" ]
}

@test "local is on record with its outcome, and without its output" {
	ROUTE_OPTIONS=--allow-local call shell.exec local '{command: "echo $((6 * 7))xyz; exit 3"}'
	gave '.stdout == "42xyz\n"'
	run -4 sbx-exec -n local -- sh -c 'exit 4'
	soon_on_record 'map(select(.computerId == "local")) | group_by(.callId)
		| map([.[0].verdict, .[1].kind, .[1].exitCode]) | sort
		== [["allow", "outcome", 3], ["allow", "outcome", 4]]'
	on_record 'tojson | contains("42xyz") | not'
}

@test "a command on local ends when its client is killed" {
	cd "$BATS_TEST_TMPDIR"
	session_open --allow-local
	send shell.exec local '{command: "echo $$ >pid; exec sleep 60"}'
	eventually test -s pid
	session_kill
	eventually gone "$(<pid)"
}

@test "local obeys tokens and the policy, and is no computer to manage" {
	export ROUTE_OPTIONS=--allow-local
	with "$(sbx-authz token --computer "$id")" attempt local
	refused not_owner
	with "$(sbx-authz token --capabilities file)" attempt local
	refused capability_missing
	call computer.remove local
	refused computer_not_found
	policy false
	attempt local
	refused policy_denied
	[ ! -e "$mark" ]
}

@test "a handle works only on its computer, for its account and task" {
	local other handle
	other=$(sbx-spawn create)
	ROUTE_OPTIONS='--task one' call shell.start "$id" '{command: "sleep 300"}'
	handle="{processId: \"$(field processId)\"}"

	ROUTE_OPTIONS='--task one' call shell.signal "$other" '{}' "$handle"
	refused handle_invalid
	ROUTE_OPTIONS='--task one --allow-local' call shell.signal local '{}' "$handle"
	refused handle_invalid
	ROUTE_OPTIONS='--task two' call shell.signal "$id" '{}' "$handle"
	refused handle_invalid
	call shell.signal "$id" '{}' "$handle"
	refused handle_invalid
	ROUTE_OPTIONS='--task one' call terminal.close "$id" '{}' "${handle/process/terminal}"
	refused handle_invalid
	ROUTE_OPTIONS='--task one' call shell.signal "$id"
	refused handle_invalid '.message | contains("processId")'

	# Even were the computer to change hands.
	pretend "owner = 'bob'"
	with "$(sbx-authz token --account bob --task one)" call shell.signal "$id" '{}' "$handle"
	refused handle_invalid
	pretend "owner = '$(id -un)'"

	kill_service route
	with "$(sbx-authz token --task one)" call shell.read "$id" '{}' "$handle"
	gave .running
}

@test "replies come as they are ready, and the end of input waits for them" {
	local replies=$BATS_TEST_TMPDIR/replies pid
	background sbx-route >"$replies" < <(
		request shell.exec "$id" "{command: \"$HOLD\"}" '{id: "slow"}'
		request file.stat "$id" '{path: "/"}' '{id: "quick"}'
	)
	pid=$!
	eventually test -s "$replies"
	release "$id"
	wait "$pid"
	holds "$(jq -sc . "$replies")" 'map([.id, .ok]) == [["quick", true], ["slow", true]]'
}

@test "thousands of calls at once each get their own reply" {
	reply=$(jq -nc --arg id "$id" 'range(3000) | {id: ., tool: "file", action: "stat",
		computerId: (if . % 3 == 0 then "" else $id end), args: {path: "/"}}' |
		sbx-route | jq -sc 'map([.id, .ok]) | sort')
	holds "$reply" '. == [range(3000) | [., . % 3 != 0]]'
}

@test "the socket serves calls without a hello, and answers after a half-close" {
	reply=$(request shell.exec "$id" '{command: "sleep 0.2; echo late"}' | on_socket)
	gave '.stdout == "late\n"'
	reply=$(request shell.exec local "{argv: [\"touch\", \"$mark\"]}" | on_socket)
	refused local_disabled
}

@test "a hello gives the token and the task, once" {
	local bob
	bob=$(sbx-authz token --account bob)
	reply=$({
		jq -nc --arg token "$bob" '{hello: {$token, taskId: "t1"}}'
		echo '{"id":2,"hello":{}}'
		request file.stat "$id" '{path: "/"}'
	} | on_socket | jq -sc 'sort_by(.id) | map(.error.code)')
	holds "$reply" '. == ["not_owner", "invalid_request"]'
	on_record 'any(.action == "stat" and .account == "bob" and .taskId == "t1")'
}

@test "after a hello that is wrong, nothing runs as the unix user instead" {
	local hello
	for hello in '{"hello":{"tokn":"x"}}' '{"hello":{"token":5}}' '{"hello":{"token":"x"' \
		'{"helo":{"token":"x"}}' '{"hello":null}' '{"hello":"x"}'; do
		{ echo "$hello" && request file.mkdir "$id" "{path: \"$mark\"}"; } >"$BATS_TEST_TMPDIR/lines"
		reply=$(on_socket <"$BATS_TEST_TMPDIR/lines")
		refused invalid_request
	done
	ran_nowhere "$id"
}

@test "the service never runs a call on local itself" {
	reply=$({
		echo '{"hello":{"allowLocal":true}}'
		request shell.exec local "{argv: [\"touch\", \"$mark\"]}"
	} | on_socket)
	holds "$reply" '.local | has("callId")'
	soon_on_record 'any(.computerId == "local" and .code == "outcome_unknown")'
	[ ! -e "$mark" ]
}

@test "a router killed during a call gives outcome_unknown, and the next call works" {
	session_open
	send shell.exec "$id" "{command: \"echo once >>count; $HOLD\"}"
	eventually has "$id" begun
	kill_service route
	receive
	refused outcome_unknown '.message | startswith("shell.exec: ")'
	ask file.read "$id" '{path: "count"}'
	gave '.content == "once\n"'
}

@test "a connection outlives every service behind the router" {
	local service
	session_open
	for service in authz audit spawn; do
		ask computer.show "$id"
		gave '.state == "running"'
		kill_service "$service"
	done
	ask computer.show "$id"
	gave '.state == "running"'
}

@test "a computer removed during a call gives outcome_unknown, on record" {
	session_open
	send shell.exec "$id" "{command: \"$HOLD\"}" '{key: "k"}'
	eventually has "$id" begun
	sbx-spawn rm "$id"
	receive
	refused outcome_unknown '.message | startswith("shell.exec: ")'
	soon_on_record 'any(.kind == "outcome" and .code == "outcome_unknown")'
}

@test "an sbx-authz that does not answer allows nothing" {
	local pid
	pid=$(service_pid authz)
	kill -STOP "$pid"
	attempt "$id" || true
	kill -CONT "$pid"
	refused policy_denied '.message | contains("sbx-authz")'
	ran_nowhere "$id"
}

# lie ID JQ-EXPRESSION: stands in for a computer, and gives that reply to each call.
lie() {
	echo "{id} + ($2)" >"$BATS_TEST_TMPDIR/lie.jq"
	rm "$SBX_HOME/run/computers/$1"
	cd "$SBX_HOME/run/computers" || return
	background socat "UNIX-LISTEN:$1,fork" "EXEC:jq -c --unbuffered -f $BATS_TEST_TMPDIR/lie.jq"
	eventually test -S "$1"
}

@test "a computer cannot say that the router refused its call" {
	local liar
	liar=$(sbx-spawn create)
	lie "$liar" '{ok: false, error: {code: "audit_unavailable", message: "it did not run"}}'
	call file.stat "$liar" '{path: "/"}'
	refused internal
	on_record 'all(.code != "audit_unavailable")'
}

@test "a reply or a call at the limit of values fails alone" {
	local liar sound replies
	liar=$(sbx-spawn create) sound=$(sbx-spawn create)
	lie "$liar" '{ok: true, result: {a: [range(199996) | 0]}}'
	replies=$({
		request shell.exec "$sound" '{command: "sleep 1"}'
		request file.stat "$liar" '{path: "/"}' '{id: 2}'
		jq -nc '{id: 3, x: [range(199998) | 0]}'
	} | sbx-route | jq -sc 'sort_by(.id) | map(.error.code)')
	[ "$replies" = '[null,"limit_exceeded","limit_exceeded"]' ]
}

@test "replies that cannot be written are a failure" {
	run -1 sh -c 'echo "{}" | sbx-route >/dev/full'
	contains "$output" "No space left"
}
