#!/usr/bin/env bats
# Calls with a key never run twice.
# Quoted jq has dollars of its own, and each test has its own variables.
# shellcheck disable=SC2016,SC2030,SC2031,SC2119

# shellcheck source=tests/control.bash
source "$BATS_TEST_DIRNAME/control.bash"

setup() {
	control_setup
	id=$(sbx-spawn create)
	cd "$BATS_TEST_TMPDIR" || return
}

teardown() { control_teardown; }

KEY='{key: "k"}'
COUNTING='{command: "echo >>count; wc -l <count"}'
HELD="{command: \"echo >>count; $HOLD; wc -l <count\"}"

runs() { [ "$(sbx-exec -n "$1" -- sh -c 'wc -l <count')" = "$2" ]; }

@test "a repeat gets the first result, however it is spelt" {
	call shell.exec "$id" '{timeoutMs: 60000, command: "echo >>count; echo $RANDOM$$"}' "$KEY"
	local first=$reply
	call shell.exec "${id^^}" '{command: "echo >>count; echo $RANDOM$$", timeoutMs: "1m"}' \
		'{key: "k", id: "again"}'
	holds "$reply" ".ok and .id == \"again\" and .result == ($first).result"
	runs "$id" 1
}

@test "a failure is a result that is kept too" {
	call file.delete "$id" '{path: "later"}' "$KEY"
	refused not_found
	call file.write "$id" '{path: "later", content: ""}'
	call file.delete "$id" '{path: "later"}' "$KEY"
	refused not_found
	has "$id" later
}

@test "a call that the router refused has not used its key" {
	policy false
	call shell.exec "$id" "$COUNTING" "$KEY"
	refused policy_denied
	policy true
	call shell.exec "$id" "$COUNTING" "$KEY"
	gave '.stdout == "1\n"'
}

@test "another call under the same key is a conflict" {
	call shell.exec "$id" "$COUNTING" "$KEY"
	attempt "$id" "$KEY"
	refused conflict '.message | startswith("shell.exec: ")'
	call shell.start "$id" "$COUNTING" "$KEY"
	refused conflict
	ran_nowhere "$id"
	runs "$id" 1
}

@test "a repeat waits for a first call that is still running" {
	session_open
	send shell.exec "$id" "$HELD" "$KEY"
	eventually has "$id" begun
	send shell.exec "$id" "$HELD" '{key: "k", id: 2}'
	ask shell.exec "$id" "$COUNTING" '{key: "k", id: 3}'
	refused conflict
	release "$id"
	receive
	gave '.stdout == "1\n"'
	receive
	gave '.stdout == "1\n"'
	runs "$id" 1
}

@test "keys are each task's own" {
	ROUTE_OPTIONS='--task one' call shell.exec "$id" "$COUNTING" "$KEY"
	ROUTE_OPTIONS='--task two' call shell.exec "$id" "$COUNTING" "$KEY"
	gave '.stdout == "2\n"'
	ROUTE_OPTIONS='--task one' call shell.exec "$id" "$COUNTING" "$KEY"
	gave '.stdout == "1\n"'
}

@test "a kept result is given only to a caller who may still make the call" {
	call shell.exec "$id" "$COUNTING" "$KEY"
	with "$(sbx-authz token --capabilities file)" call shell.exec "$id" "$COUNTING" "$KEY"
	refused capability_missing
}

@test "a result that is no longer kept is outcome_unknown" {
	call shell.exec "$id" "$COUNTING" "$KEY"
	jq -nc --arg id "$id" 'range(5) | {id: ., key: "large\(.)", tool: "shell", action: "exec",
		computerId: $id, args: {command: "yes xxxxxxx | head -c 4M", maxOutputBytes: "4M"}}' |
		sbx-route >/dev/null
	call shell.exec "$id" "$COUNTING" "$KEY"
	refused outcome_unknown
	runs "$id" 1
}

@test "a call goes on when the router dies, and its repeat gets the result" {
	session_open
	send shell.exec "$id" "$HELD" "$KEY"
	eventually has "$id" begun
	kill_service route
	receive
	refused outcome_unknown
	release "$id"
	ask shell.exec "$id" "$HELD" "$KEY"
	gave '.stdout == "1\n" and .exitCode == 0'
	runs "$id" 1
}

@test "on local, a key holds from one client to the next" {
	export ROUTE_OPTIONS=--allow-local
	call shell.exec local "$COUNTING" "$KEY"
	call shell.exec local "$COUNTING" "$KEY"
	gave '.stdout == "1\n"'
	attempt local "$KEY"
	refused conflict
	ran_nowhere
	runs local 1
}

@test "on local, a call whose client was killed does not run again" {
	session_open --allow-local
	send shell.exec local "$HELD" "$KEY"
	eventually test -e begun
	session_kill
	ROUTE_OPTIONS=--allow-local call shell.exec local "$HELD" "$KEY"
	touch go
	refused outcome_unknown
	runs local 1
}

@test "creates with one key make one computer, side by side or across a restart" {
	local made
	made=$(seq 4 | xargs -P4 -I{} sbx-spawn create --key k | sort -u)
	kill_service spawn
	[ "$(sbx-spawn create --key k)" = "$made" ]
	fails conflict sbx-spawn create --key k --label other=options
	[ "$(sbx-spawn ls --json | wc -l)" = 2 ]
	[ "$(with "$(sbx-authz token --account bob)" sbx-spawn create --key k)" != "$made" ]
}

@test "a key mints one token, whose secret is shown once" {
	call token.create "" '{account: "bob"}' "$KEY"
	local token_id
	token_id=$(field tokenId)
	kill_service authz
	call token.create "" '{account: "bob"}' "$KEY"
	refused outcome_unknown ".message | contains(\"$token_id\")"
	call token.create "" '{account: "eve"}' "$KEY"
	refused conflict
	[ "$(sbx-authz ls --json | jq -r .tokenId)" = "$token_id" ]
}

@test "a revocation sent again with its key spares the tokens minted since" {
	sbx-authz token --account bob
	call token.revoke "" '{account: "bob"}' "$KEY"
	gave '.revoked == 1'
	sbx-authz token --account bob
	kill_service authz
	call token.revoke "" '{account: "bob"}' "$KEY"
	gave '.revoked == 1'
	[ "$(sbx-authz ls --json | jq -r .account)" = bob ]
}
