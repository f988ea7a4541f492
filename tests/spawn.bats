#!/usr/bin/env bats
# sbx-spawn: making, listing and removing computers; templates; quotas.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load common
load sandbox

setup() { sandbox_open "$BATS_TEST_TMPDIR"; }
teardown() { home_close; }

# as TOKEN CMD...
as() { SBX_TOKEN=$1 "${@:2}"; }

# bats test_tags=essential
@test "a computer is made, listed, shown and removed" {
	id=$(sbx-spawn create)
	[[ $id =~ ^[0-9a-f-]{36}$ ]]
	holds "$(listed)" 'length == 1 and (.[0] | .computerId == "'"$id"'" and has("name")
		and .state == "running" and .provider == "native" and .template == "default"
		and (.owner | length > 0) and (.capabilities | sort) == ["file", "port", "shell"])'
	sbx-spawn ls | grep -E "^$id .* running +native"
	sbx-spawn show "${id^^}" | grep -E '^state +running$'
	[ "$(inside pwd)" = /workspace ]
	[ -n "$(traces)" ]

	[ -z "$(sbx-spawn rm "$id")" ]
	nothing_left
	[ "$(listed)" = '[]' ]
	shows "$id" '.state == "destroyed"'
	fails_with computer_destroyed inside true
	sbx-spawn rm "$id"
}

@test "rm goes on after a computer that it cannot find" {
	first=$(sbx-spawn create) second=$(sbx-spawn create)
	fails_with computer_not_found sbx-spawn rm "$first" nonesuch "$second"
	nothing_left
	fails_with computer_not_found sbx-spawn show 00000000-0000-4000-8000-000000000000
}

@test "a name stands for the id in commands, and is free again after rm" {
	id=$(sbx-spawn create --name build)
	shows build ".computerId == \"$id\""
	fails_with conflict sbx-spawn create --name build
	call shell.exec build '{command: "true"}'
	refused computer_not_found
	sbx-spawn rm build
	[ "$(sbx-spawn create --name build)" != "$id" ]
	holds "$(listed)" 'map(.name) == ["build"]'
}

@test "a name cannot pass for an id" {
	for name in local 00000000-0000-4000-8000-000000000000 a/b 'a b' ''; do
		call computer.create '' "{name: \"$name\"}"
		refused invalid_request
	done
	nothing_left
}

@test "each account has its own names" {
	alice=$(sbx-authz token --account alice) bob=$(sbx-authz token --account bob)
	hers=$(as "$alice" sbx-spawn create --name work)
	as "$bob" sbx-spawn create --name work
	holds "$(as "$alice" listed)" "map(.computerId) == [\"$hers\"]"
	as "$bob" sbx-spawn rm work
	as "$bob" fails_with not_owner sbx-spawn rm "$hers"
	holds "$(listed)" 'map(.owner) == ["alice"]'
}

@test "labels are kept, and select computers" {
	sbx-spawn create --name a --label team=red --label 'note=x = "y"'
	sbx-spawn create --name b --label team=blue
	shows a '.labels == {team: "red", note: "x = \"y\""}'
	holds "$(listed --label team=blue)" 'map(.name) == ["b"]'
	[ "$(listed --label team=blue --label note=z)" = '[]' ]
}

@test "variables reach every command, over the template's, and are not shown" {
	template vars <<<'{"env": {"A": "template", "B": "template"}}'
	id=$(sbx-spawn create --template vars --env B=hush=1,2 --env EMPTY=)
	[ "$(inside 'echo "$A $B [${EMPTY-unset}]"')" = 'template hush=1,2 []' ]
	[[ $(sbx-spawn show --json "$id") != *hush* ]]
}

@test "a computer has only the capabilities that it was made with" {
	id=$(sbx-spawn create --capabilities file)
	call shell.exec "$id" '{command: "touch ran"}'
	refused capability_missing '.required == ["shell"] and .available == ["file"]'
	call file.list "$id"
	gave '.entries == []'
}

@test "one key makes one computer, and other options under it are a conflict" {
	id=$(sbx-spawn create --key k --name n --label a=1 --label b=2)
	kill_service spawn
	[ "$(sbx-spawn create --label b=2 --label a=1 --name n --key k)" = "$id" ]
	fails_with conflict sbx-spawn create --key k --name other
	holds "$(listed)" 'length == 1'
	[ "$(as "$(sbx-authz token --account bob)" sbx-spawn create --key k)" != "$id" ]
}

@test "creates that race under one key all get the one computer" {
	ids=$(seq 12 | xargs -P12 -I{} sbx-spawn create --key raced)
	[ "$(wc -l <<<"$ids")" = 12 ]
	[ "$(sort -u <<<"$ids")" = "$(listed | jq -r '.[].computerId')" ]
	[ "$(our_cgroups | sed 's,.*/,,' | sort -u | wc -l)" -le 1 ]
}

@test "of creates that race for one name, one wins" {
	replies=$(for _ in {1..8}; do request computer.create '' '{name: "n"}'; done | sbx-route | jq -s .)
	holds "$replies" 'map(.error.code) | sort == [null] + [range(7) | "conflict"]'
	holds "$(listed)" 'length == 1'
}

@test "a create that failed does not use up its key" {
	start_without_cgroups
	fails_with unsupported sbx-spawn create --key k --name n --memory 64M
	sbx-spawn create --key k --name n
}

@test "a template may have a byte-order mark, CRLF, blank lines and no final newline" {
	printf '\xef\xbb\xbf{\r\n\r\n"capabilities": ["shell"],\r\n"limits": {"pids": 50}\r\n}' |
		template windows
	shows "$(sbx-spawn create --template windows)" \
		'.template == "windows" and .capabilities == ["shell"] and .limits.pids == 50'
	shows "$(sbx-spawn create --template windows --pids 60 --capabilities file)" \
		'.capabilities == ["file"] and .limits.pids == 60'
}

@test "a fault in a template is refused with its file, its line and the nearest name" {
	printf '{\r\n"env": {},\r\n"capabilites": []\r\n}' | template typo
	fails_with invalid_request sbx-spawn create --template typo
	[[ $said == *templates/typo.json:3:*capabilites*capabilities* ]]
	printf '{\n"limits": {\n\n"memroy": "1G"}}' | template inner
	fails_with invalid_request sbx-spawn create --template inner
	[[ $said == *templates/inner.json:4:*memroy*memory* ]]
	printf '{\n"env": {}\n"limits": {}}' | template syntax
	fails_with invalid_request sbx-spawn create --template syntax
	[[ $said == *templates/syntax.json*3* ]]
	run -1 sbx-spawn serve --check
	nothing_left
}

@test "the last good template stays in force until its file is mended" {
	template default <<<'{"env": {"V": "good"}}'
	[ "$(sbx-run -n -- printenv V)" = good ]
	template default <<<'{"emv": {"V": "broken"}}'
	run -0 --separate-stderr sbx-run -n -- printenv V
	[ "$output" = good ]
	[[ $stderr == *default.json:1:*'last good'* ]]
	template default <<<'{"env": {"V": "repaired"}}'
	[ "$(sbx-run -n -- printenv V 2>&1)" = repaired ]
	rm "$SBX_HOME/etc/templates/default.json"
	run -1 sbx-run -n -- printenv V
}

@test "a template is a file in etc/templates, and nothing stands in for one" {
	echo '{}' >"$SBX_HOME/etc/outside.json"
	fails_with not_found sbx-spawn create --template nonesuch
	call computer.create '' '{template: "../outside"}'
	refused invalid_request
	nothing_left
}

@test "what later releases bring is unsupported, and makes nothing" {
	for option in '--provider docker' '--runtime runsc' '--egress proxy'; do
		# shellcheck disable=SC2086
		fails_with unsupported sbx-spawn create $option
		[[ $said == *"${option%% *}"* ]]
	done
	fails_with unsupported sbx-spawn egress x
	nothing_left
	sbx-spawn create --warmpool none --image host --provider native --egress direct
}

@test "an account at its quota of computers stops only itself" {
	echo '{"quotas": {"computers": 2}, "accounts": {"bob": {"computers": 3}}}' >"$SBX_HOME/etc/sbx.json"
	alice=$(sbx-authz token --account alice) bob=$(sbx-authz token --account bob)
	replies=$(for _ in {1..6}; do request computer.create ''; done | as "$alice" sbx-route | jq -s .)
	holds "$replies" 'map(.error.code) | sort == [null, null] + [range(4) | "limit_exceeded"]'
	for _ in 1 2 3; do
		as "$bob" sbx-spawn create
		sbx-spawn create
	done
	kill_service spawn
	as "$alice" fails_with limit_exceeded sbx-spawn create
	sbx-spawn rm "$(as "$alice" listed | jq -r '.[0].computerId')"
	as "$alice" sbx-spawn create
}

# Leaves alice over her disk quota by the files of $id.
overrun_disk() {
	echo '{"quotas": {"disk": "2M"}}' >"$SBX_HOME/etc/sbx.json"
	alice=$(sbx-authz token --account alice)
	id=$(as "$alice" sbx-spawn create)
	as "$alice" call shell.exec "$id" \
		'{command: "mkdir d; head -c 4M /dev/urandom >d/big; chmod 0 d; sleep 600", timeoutMs: 60000}'
	gave '.signal == "SIGKILL" and .timedOut != true'
}

# bats test_tags=essential
@test "an account over its disk quota stops only itself, until it deletes files" {
	bob=$(sbx-authz token --account bob)
	his=$(as "$bob" sbx-spawn create)
	as "$bob" sbx-exec -n "$his" -- sh -c 'sleep 600 >/dev/null 2>&1 &'
	overrun_disk
	shows "$id" .overQuota
	as "$alice" fails_with limit_exceeded inside 'touch ran'
	as "$alice" fails_with limit_exceeded sbx-spawn create
	as "$bob" sbx-exec -n "$his" -- pgrep -x sleep
	as "$bob" sbx-spawn create

	as "$alice" call file.delete "$id" '{path: "d", recursive: true}'
	gave true
	as "$alice" eventually inside 'test ! -e ran'
}

@test "the disk quota holds across a restart, and rm lifts it at once" {
	overrun_disk
	sbx-services stop
	as "$alice" fails_with limit_exceeded sbx-spawn create
	as "$alice" sbx-spawn rm "$id"
	as "$alice" sbx-spawn create
}

@test "a template keeps the built-in limits that it leaves out" {
	echo '{"limits": {"cpus": 1}, "limitsWherePossible": true}' >"$SBX_HOME/etc/templates/slow.json"
	holds "$(sbx-spawn show --json "$(sbx-spawn create --template slow)")" '.limits.pids == 1024'
}
