#!/usr/bin/env bats
# The operator's policy.
# Quoted jq has dollars of its own, and each test has its own variables.
# shellcheck disable=SC2016,SC2030,SC2031,SC2119

# shellcheck source=tests/control.bash
source "$BATS_TEST_DIRNAME/control.bash"

setup() {
	control_setup
	examples=$BATS_TEST_DIRNAME/../etc/policies
}

teardown() { control_teardown; }

# check [MORE]: what `sbx-authz check` says of a call. Sets $reply.
check() {
	reply=$(request shell.exec some-id '{command: "true"}' "${1:-{\}}" | sbx-authz check) || true
	echo "$reply"
}

# denies POLICY [PART-OF-THE-MESSAGE]: in the service, and nothing runs.
denies() {
	policy "$1"
	ROUTE_OPTIONS=--allow-local attempt local
	refused policy_denied '.message | startswith("shell.exec: ")'
	contains "$reply" "${2:-}"
	ran_nowhere
}

allowed() {
	ROUTE_OPTIONS=--allow-local call file.stat local '{path: "/"}'
	gave true
}

@test "only exactly one true allows" {
	local answer
	for answer in false null 1 '[true]' '{}' . empty '' '# a comment' 'true, true' 'true, false' \
		'false, true' 'range(1e9) | true' halt 'true, halt' '"true"'; do
		denies "$answer"
	done
	policy true
	allowed
}

@test "a string is the reason, and an error refuses" {
	denies '"not on \(.computerId) today"' 'not on local today'
	denies 'error("out of order")' 'out of order'
	denies 'true, error("late")' late
	denies '.tool + 1' 'the policy failed'
	denies '"é" * 100000'
	on_record 'map(select(.action == "exec") | [.verdict, .reason]) | unique == [["deny", "policy_denied"]]'
}

@test "the policy sees who calls, on what, and the call as it would run" {
	local token id
	token=$(sbx-authz token --account alice --task t1)
	id=$(with "$token" sbx-spawn create --label tier=gold)
	policy '[.account, .taskId, .operator, (.tokenId | length), .tool, .action, .computerId, .args,
		.computer.labels, .computer.template] | tojson'
	with "$token" call file.read "${id^^}" '{path: "a", limit: "1k"}'
	refused policy_denied ".message | sub(\"^[^[]*\"; \"\") | fromjson == [\"alice\", \"t1\", false, 16,
		\"file\", \"read\", \"$id\", {path: \"a\", limit: 1024}, {tier: \"gold\"}, \"default\"]"
}

@test "of a key given twice, the value that was judged is the one that runs" {
	policy '.args.path | endswith("/good")'
	cd "$BATS_TEST_TMPDIR"
	reply=$(sbx-route --allow-local <<<'{"tool":"file","action":"mkdir","computerId":"local","args":{"path":"./bad","path":"./good"}}')
	gave true
	[ -d good ]
	[ ! -e bad ]
}

@test "an endless policy refuses that call, and the next is judged" {
	denies 'def spin: spin; if .tool == "shell" then spin else true end' 'deadline of 100 ms'
	allowed
	settings '{policy: {deadline: "20ms"}}'
	ROUTE_OPTIONS=--allow-local attempt local
	refused policy_denied '.message | contains("deadline of 20 ms")'
}

@test "a policy that eats memory refuses that call, and the service lives" {
	local pid
	allowed
	pid=$(service_pid authz)
	settings '{policy: {deadline: "2s"}}'
	# It doubles a string up to 1 GiB, twice what a policy may have.
	denies 'if .tool == "shell" then reduce range(30) as $_ ("x"; . + .) | true else true end'
	allowed
	[ "$(service_pid authz)" = "$pid" ]
}

@test "a policy has no variables" {
	policy '[env, $ENV] | tojson'
	PRIVATE=x check
	refused policy_denied '.message | endswith("[{},{}]")'
	denies '[env, $ENV] | tojson' '[{},{}]'
}

@test "a policy reads no file and no input" {
	local dir=$BATS_TEST_TMPDIR program
	echo true >"$dir/data.json"
	echo 'def yes: true;' | tee "$dir/.jq" >"$dir/module.jq"
	cd "$dir"
	for program in 'import "data" as $d {search: "'"$dir"'"}; $d[0]' 'import "data" as $d; $d[0]' \
		'include "module" {search: "'"$dir"'"}; yes' 'include "module"; yes'; do
		denies "$program" 'cannot import or include'
		contains "$(fails invalid_request sbx-authz check)" 'cannot import or include'
	done
	policy yes
	HOME=$dir fails invalid_request sbx-authz check

	policy 'input | true'
	run -1 sbx-authz check < <(request computer.list "" && request computer.list "")
	holds "$(jq -sc . <<<"$output")" 'map(.error.code) == ["policy_denied", "policy_denied"]'
}

@test "a new, changed or removed policy holds from the next call of an open connection" {
	local id made
	id=$(sbx-spawn create)
	made=$(request file.stat "$id" '{path: "/"}')
	again() { echo "$made" >&"$to_session" && receive; }
	session_open
	again
	gave true
	policy '"one"'
	again
	refused policy_denied '.message | endswith("one")'
	echo '"two"' >"$SBX_HOME/etc/policy.jq"
	again
	refused policy_denied '.message | endswith("two")'
	rm "$SBX_HOME/etc/policy.jq"
	again
	gave true
}

@test "a broken file leaves the last good policy in force, and is reported" {
	denies 'if .tool == "file" then true else "files only" end' 'files only'
	denies 'if true' 'files only'
	allowed
	contains "$(<"$SBX_HOME/log/sbx-authz.log")" 'the last good policy stays in force'
	contains "$(fails invalid_request sbx-authz serve --check)" policy.jq
}

@test "with no good policy a broken one refuses all, but the operator can look and clean up" {
	local id token
	id=$(sbx-spawn create)
	token=$(sbx-authz token --manage)
	denies 'if true' policy.jq
	fails policy_denied sbx-spawn create
	with "$token" fails policy_denied sbx-spawn ls
	sbx-authz revoke "$token"
	sbx-spawn rm "$id"
	sbx-audit verify
}

@test "a link to a policy that has gone is not the absence of one" {
	ln -s nowhere "$SBX_HOME/etc/policy.jq"
	ROUTE_OPTIONS=--allow-local attempt local
	refused policy_denied
	ran_nowhere
}

@test "sbx-authz check decides each line, starts nothing, and fails if any was refused" {
	policy '.account == "alice"'
	run -0 sbx-authz check < <(request computer.list "" '{}' '{account: "alice"}')
	holds "$output" '. == {id: 1, ok: true, result: {verdict: "allow"}}'
	run -1 sbx-authz check < <(echo '{' && request computer.list "" '{}' '{account: "alice"}')
	holds "$(jq -sc . <<<"$output")" 'map(.ok) == [false, true]'

	check '{account: "bob"}'
	refused policy_denied
	run -1 sbx-authz check < <(request shell.list "" '{}' '{account: "alice"}')
	holds "$output" '.error.code == "target_required"'
	check '{account: "alice", computer: {owner: "bob"}}'
	refused not_owner
	check '{account: "alice", ceiling: {capabilities: ["file"]}}'
	refused capability_missing
	check '{account: 5}'
	refused invalid_request
	fails not_found sbx-authz check --policy "$BATS_TEST_TMPDIR/none.jq"
	[ ! -e "$SBX_HOME/run" ]
}

@test "example: no-local.jq" {
	denies "$(<"$examples/no-local.jq")" 'work in a sandbox'
	sbx-run -n -- true
}

@test "example: read-only.jq" {
	local reviewer id
	reviewer=$(sbx-authz token --account reviewer)
	id=$(with "$reviewer" sbx-spawn create)
	cp "$examples/read-only.jq" "$SBX_HOME/etc/policy.jq"
	with "$reviewer" call file.write "$id" '{path: "new", content: ""}'
	refused policy_denied '.message | endswith("reviewer may only read")'
	with "$reviewer" fails policy_denied sbx-spawn rm "$id"
	with "$reviewer" call file.list "$id"
	gave '.entries == []'
	sbx-run -n -- true
}

@test "example: small-computers.jq" {
	create() {
		request computer.create "" "$1" "${2:-{\}}" |
			sbx-authz check --policy "$examples/small-computers.jq" |
			jq -r '.result.verdict // .error.message'
	}
	[ "$(create '{labels: {project: "a"}, memory: "2G"}')" = allow ]
	[ "$(create '{}' '{operator: true}')" = allow ]
	contains "$(create '{memory: "1G"}')" --label
	contains "$(create '{labels: {project: "a"}}')" --memory
	contains "$(create '{labels: {project: "a"}, memory: "3G"}')" --memory
}
