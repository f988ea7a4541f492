#!/usr/bin/env bats
# Input as people, editors and broken programs write it.
# Quoted jq has dollars of its own, and each test has its own variables.
# shellcheck disable=SC2016,SC2030,SC2031,SC2119

# shellcheck source=tests/control.bash
source "$BATS_TEST_DIRNAME/control.bash"

setup() {
	control_setup
	good=$(request computer.list "" '{}' '{id: "good"}')
}

teardown() { control_teardown; }

FORMS=(crlf marked blank_lines unended everything)
crlf() { sed 's/$/\r/'; }
marked() { printf '\xef\xbb\xbf' && cat; }
blank_lines() { sed 's/^/\n \t\n/' && echo; }
unended() { printf %s "$(cat)"; }
everything() { blank_lines | crlf | unended | marked; }

repeat() { head -c "$2" /dev/zero | tr '\0' "$1"; }

# survived CODE: the line on stdin gets that error and the next is served, by filter and by socket.
survived() {
	local lines=$BATS_TEST_TMPDIR/lines
	{ cat && printf '\n%s\n' "$good"; } >"$lines"
	local expected="map(.error.code // .id) | sort == ([\"$1\", \"good\"] | sort)"
	holds "$(sbx-route <"$lines" | jq -sc .)" "$expected"
	holds "$(echo '{"hello":{}}' | cat - "$lines" | on_socket | jq -sc .)" "$expected"
}

@test "a malformed line gets a typed error, and the next is served" {
	local line
	for line in '{' '}' 'hello' '"open' '[]' null 5 '"text"' '{}' "$good$good" "$good," \
		"{'tool': 'shell'}" '{"id":1,}' "${good/\"good\"/nan}" "${good/\"good\"/1e999}"; do
		printf %s "$line" | survived invalid_request
	done
}

@test "a line that is not UTF-8 text is refused, never repaired" {
	local bytes
	for bytes in '\xff' '\xc3' '\xc0\xaf' '\xed\xa0\x80' '\0'; do
		printf '{"tool":"computer","action":"list","args":{"name":"%b"}}' "$bytes" |
			survived invalid_request
	done
}

@test "a line that is too long, too deep or too full is refused, and the next is served" {
	repeat x $((16 * 1024 * 1024 + 1)) | survived limit_exceeded
	repeat '[' 100000 | survived limit_exceeded
	{ repeat '[' 33 && repeat ']' 33; } | survived limit_exceeded
	{ repeat '[' 32 && repeat ']' 32; } | survived invalid_request
	jq -njc '[range(200001)]' | survived limit_exceeded
}

@test "a call of nearly 16 MiB goes through" {
	local id size=$((16 * 1024 * 1024 - 1024))
	id=$(sbx-spawn create)
	reply=$({
		printf '{"tool":"file","action":"write","computerId":"%s","args":{"path":"a","content":"' "$id"
		repeat x "$size" && echo '"}}'
	} | sbx-route)
	gave ".size == $size"
}

@test "no input gives no output" {
	run -0 sbx-route </dev/null
	[ -z "$output" ]
}

@test "a reply has its call's id, as it was" {
	local id
	for id in 0 -1 1.5 9007199254740991 '"ü\n"' '""' null; do
		call computer.list "" '{}' "{id: $id}"
		holds "$reply" ".ok and .id == $id"
	done
}

@test "calls may have CRLF, a byte-order mark, blank lines and no last newline" {
	local form way
	for form in "${FORMS[@]}"; do
		for way in sbx-route on_socket 'sbx-authz check'; do
			reply=$(printf '%s\n' "$good" "$good" | "$form" | $way | jq -sc .)
			holds "$reply" 'map(.ok) == [true, true]'
		done
	done
}

@test "a UUID in capitals, or with spaces around it, is the same UUID" {
	local id
	id=$(sbx-spawn create)
	call shell.start " ${id^^}"$'\r' '{command: "true"}'
	holds "$reply" ".computerId == \"$id\""
	call shell.wait "$id" '{}' "{processId: \"$(field processId)\"}"
	gave '.exitCode == 0'
	on_record "any(.action == \"start\" and .computerId == \"$id\")"
	sbx-spawn rm "${id^^}"
}

@test "a token read from a file with CRLF is the same token" {
	with "$(sbx-authz token | crlf)" sbx-spawn ls
}

@test "a policy may have CRLF, a byte-order mark, blank lines and no last newline" {
	local form
	for form in "${FORMS[@]}"; do
		printf '%s\n' '# Only lists.' 'if .action == "list" then true' "else \"$form é\" end" '# End.' |
			"$form" >"$SBX_HOME/etc/policy.jq"
		sbx-authz check <<<"$good"
		call token.create ""
		refused policy_denied ".message | endswith(\"$form é\")"
	done
}

@test "a fault in a policy is named with its file, its line and the nearest function" {
	printf '%s\n' true 'and (.tool | startwith("a"))' | crlf >"$SBX_HOME/etc/policy.jq"
	run -0 fails invalid_request sbx-authz check
	[[ $output == *"$SBX_HOME/etc/policy.jq: line 2: "*'"startwith/1"'*'"startswith/1"'* ]] || false
	policy $'true\n\nand and'
	contains "$(fails invalid_request sbx-authz check)" 'policy.jq: line 3: syntax error'
	echo true | iconv -t UTF-16 >"$SBX_HOME/etc/policy.jq"
	contains "$(fails invalid_request sbx-authz check)" 'save it as UTF-8'
}

@test "settings may have CRLF, a byte-order mark, blank lines and no last newline" {
	local form ms=10
	policy 'def spin: spin; spin'
	for form in "${FORMS[@]}"; do
		ms=$((ms + 1))
		jq -n "{policy: {deadline: \"${ms}ms\"}}" | "$form" >"$SBX_HOME/etc/sbx.json"
		call token.create ""
		refused policy_denied ".message | endswith(\"deadline of $ms ms\")"
	done
}

@test "a fault in the settings is named with its file, its line and the nearest key" {
	local file=$SBX_HOME/etc/sbx.json
	jq -n '{quotas: {disk: "1G"}, audit: {retension: "1d"}}' | crlf >"$file"
	run -0 fails invalid_request sbx-audit serve --check
	[[ $output == *"$file:6: "*'"retension"'*'"retention"'* ]] || false
	settings '{audit: {sync: "eahc"}}'
	run -0 fails invalid_request sbx-audit serve --check
	[[ $output == *"$file:3: "*'"each"'* ]] || false
	settings '{quotas: {disk: "1G"}, accounts: {bob: {disk: "much"}}}'
	contains "$(fails invalid_request sbx-audit serve --check)" "$file:7: "
	printf '{\n"audit": {}\n"quotas": {}\n}\n' >"$file"
	run -0 fails invalid_request sbx-audit serve --check
	[[ $output == *"$file"*'line 3'* ]] || false
	printf '// Mine.\n{}\n' >"$file"
	contains "$(fails invalid_request sbx-audit serve --check)" 'JSON has no comments'
	: >"$file"
	contains "$(fails invalid_request sbx-audit serve --check)" "$file is empty"
}

@test "with broken settings the last good ones stay in force, and no service starts afresh" {
	local bob
	settings '{quotas: {computers: 0}}'
	bob=$(sbx-authz token --account bob)
	with "$bob" fails limit_exceeded sbx-spawn create
	settings '{quotas: {computer: 5}}'
	with "$bob" fails limit_exceeded sbx-spawn create
	contains "$(<"$SBX_HOME/log/sbx-spawn.log")" 'the last good settings stay in force'

	sbx-services stop
	ROUTE_OPTIONS=--allow-local attempt local
	holds "$reply" '.error.message | contains("sbx.json:3: ")'
	ran_nowhere
}
