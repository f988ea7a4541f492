#!/usr/bin/env bats
# sbx-audit: what is on record, when, for how long, and where else it goes.
# Quoted jq has dollars of its own, and each test has its own variables.
# shellcheck disable=SC2016,SC2030,SC2031,SC2119

# shellcheck source=tests/control.bash
source "$BATS_TEST_DIRNAME/control.bash"

setup() {
	control_setup
	ROUTE_OPTIONS=--allow-local
	database=$SBX_HOME/state/audit/audit.db
}

teardown() { control_teardown; }

# stats COUNT [TARGET]: that many calls at once. Sets $reply to the array of their replies.
stats() {
	reply=$(jq -nc --arg id "${2-local}" --argjson count "$1" 'range($count)
		| {id: ., tool: "file", action: "stat", computerId: $id, args: {path: "/"}}' |
		sbx-route --allow-local | jq -sc .)
}

unavailable() {
	refused audit_unavailable '.message | startswith("shell.exec: ")'
	ran_nowhere
}

broken() { contains "$(fails conflict sbx-audit verify "${@:2}")" "$1"; }

@test "a call's record and its outcome say who did what, where and when" {
	local token id before
	token=$(sbx-authz token --account alice --task t1)
	id=$(with "$token" sbx-spawn create)
	before=$(date +%s%3N)
	with "$token" call shell.exec "$id" '{command: "exit 3", cwd: "/tmp"}'
	soon_on_record "(.[] | select(.action == \"exec\")) as \$call | map(select(.callId == \$call.callId))
		| all(.account == \"alice\" and .taskId == \"t1\" and .computerId == \"$id\"
			and .at >= $before and .at <= now * 1000)
		and map(.kind) == [\"call\", \"outcome\"] and .[1].exitCode == 3
		and .[0].verdict == \"allow\" and .[0].args == {command: \"exit 3\", cwd: \"/tmp\"}"
	on_record "any(.tool == \"computer\" and .action == \"create\") and any(.madeTokenId)"
}

@test "refusals are on record with their reason" {
	attempt ""
	call shell.wrong local
	with bad attempt local
	on_record 'map(select(.verdict == "deny").reason)
		== ["target_required", "invalid_request", "unauthenticated"]'
}

@test "a command finds its own record committed" {
	call shell.exec local "{argv: [\"sqlite3\", \"$database\", \"SELECT body FROM records\"]}"
	gave '.stdout | fromjson | .verdict == "allow" and .args.argv[0] == "sqlite3"'
}

@test "a record survives a command that kills sbx-audit and the router" {
	stats 1
	local audit route
	audit=$(service_pid audit) route=$(service_pid route)
	call shell.exec local "{command: \"kill -KILL $audit $route\"}"
	eventually gone "$audit"
	eventually gone "$route"
	on_record 'any(.args.command // "" | startswith("kill -KILL"))'
	sbx-audit verify
}

@test "while sbx-audit is stopped nothing runs, and the record says so" {
	stats 1
	local pid
	pid=$(service_pid audit)
	kill -STOP "$pid"
	attempt local || true
	kill -CONT "$pid"
	unavailable
	soon_on_record '(.[] | select(.action == "exec").callId) as $id
		| any(.callId == $id and .code == "audit_unavailable")'
}

@test "while the database is locked nothing runs, and no outcome is lost" {
	cd "$BATS_TEST_TMPDIR"
	session_open --allow-local
	send shell.exec local "{command: \"$HOLD; exit 7\"}"
	eventually test -e begun
	lock_audit
	touch go
	receive
	ask shell.exec local "{argv: [\"touch\", \"$mark\"]}"
	unavailable
	fails audit_unavailable sbx-spawn create
	unlock_audit
	on_record 'map(select(.exitCode == 7)) | length == 1'
	[ -z "$(sbx-spawn ls --json)" ]
	sbx-audit verify
}

@test "while the database cannot be written nothing runs" {
	stats 1
	local pid
	pid=$(service_pid audit)
	prlimit --pid "$pid" --fsize=1:
	attempt local
	prlimit --pid "$pid" --fsize=unlimited:
	unavailable
	attempt local
	[ -e "$mark" ]
	sbx-audit verify
}

@test "a database that is taken away is not written on unseen" {
	stats 1
	local pid
	pid=$(service_pid audit)
	mv "${database%/*}" "$BATS_TEST_TMPDIR/archive"
	stats 1
	eventually gone "$pid"
	attempt local
	contains "$(sql audit 'SELECT body FROM records')" "$mark"
}

@test "a database from a newer release is refused untouched, and nothing runs" {
	local service sum
	local -A code=([audit]=audit_unavailable [authz]=policy_denied)
	stats 1
	for service in audit authz; do
		sbx-services stop
		sql "$service" 'PRAGMA user_version = 99'
		sum=$(cksum "$SBX_HOME/state/$service/$service.db")
		attempt local
		refused "${code[$service]}" '.message | contains("newer release")'
		ran_nowhere
		[ "$(cksum "$SBX_HOME/state/$service/$service.db")" = "$sum" ]
		[ ! -s "$SBX_HOME/state/$service/$service.db-wal" ]
		sql "$service" 'PRAGMA user_version = 1'
	done
}

@test "no record holds content, input, typed text, a variable's value or a token" {
	local token id
	token=$(sbx-authz token --manage)
	id=$(sbx-spawn create --env NAMED=hush1)
	call file.write "$id" '{path: "notes", content: "hush2"}'
	call file.write "$id" '{path: "bytes", contentBase64: "hush"}'
	call file.edit "$id" '{path: "notes", old: "hush2", new: "hush3"}'
	call file.read "$id" '{path: "notes"}'
	call shell.exec "$id" '{command: "cat; env", stdin: "hush4", env: {ALSO: "hush5"}}'
	call terminal.open "$id"
	call terminal.write "$id" '{data: "hush6"}' "{terminalId: \"$(field terminalId)\"}"
	call desktop.type "$id" '{text: "hush7"}'
	call browser.navigate "$id" '{url: "https://me:hush8@example.com/page?hush9#hush10"}'
	call shell.exec "$id" '{hush11: "hush12"}'
	echo hush13 | sbx-exec "$id" -- cat
	echo '{"hush14' | on_socket
	with hush15 attempt "$id"
	sbx-authz revoke "$token"
	on_record 'map(.args) | any(.env == ["NAMED"]) and any(.env == ["ALSO"]) and any(.path == "notes")
		and any(.url == "https://example.com/page")'
	sbx-services stop
	run -1 grep -rlaE "hush|${token##*_}" "${database%/*}" "$SBX_HOME/log"
}

@test "a command too long to record does not run" {
	call shell.exec local "{argv: [\"touch\", \"$mark\", (range(3) | \"x\" * 100000)]}"
	refused limit_exceeded
	ran_nowhere
	on_record 'any(.action == "exec" and .reason == "limit_exceeded")'
}

@test "ls filters by computer, account and age" {
	local id
	id=$(sbx-spawn create --name box)
	stats 1 "$id"
	with "$(sbx-authz token --account bob)" stats 1
	holds "$(records --computer box)" "any(.action == \"stat\") and all(.computerId == \"$id\")"
	holds "$(records --computer "${id^^}")" 'any(.action == "stat")'
	holds "$(records --computer ' ')" '. == []'
	holds "$(records --account bob)" 'length > 0 and all(.account == "bob")'
	holds "$(records --since 1h)" '.[0].seq == 1'
	aged() { holds "$(records --since 100ms)" 'all(.action != "stat")'; }
	eventually aged
}

@test "the table has a line for each record, and is safe for a terminal" {
	attempt $'\e[2J'
	call shell.exec local '{command: "true \u001b[2J \u009b\ntrue"}'
	run -0 sbx-audit ls
	[[ ${lines[0]} == AT*ACCOUNT*COMPUTER*WHAT*VERDICT*DETAIL ]] || false
	[[ ${lines[1]} == *"$(id -un)"*shell.exec*deny*computer_not_found* ]] || false
	[[ ${lines[2]} == *local*shell.exec*allow*'true '*true* ]] || false
	[[ $output != *$'\e'* && $output != *$'\xc2\x9b'* ]] || false
}

@test "a long audit comes whole, as a stream and by pages" {
	local cursor=0 count=0
	stats 1500
	on_record 'map(.seq) == [range(length) + 1] and (map(select(.action == "stat")) | length) == 1500'
	while call audit.list "" "{cursor: $cursor}" >/dev/null; do
		count=$((count + $(field 'records | map(select(.action == "stat")) | length')))
		[[ $(field more) == true ]] || break
		cursor=$(field cursor)
	done
	((cursor > 0 && count == 1500))
}

@test "--follow shows new records as they come" {
	local json=$BATS_TEST_TMPDIR/json table=$BATS_TEST_TMPDIR/table
	background sbx-audit ls --follow --json >"$json"
	background sbx-audit ls --follow >"$table"
	eventually test -s "$json" -a -s "$table"
	call file.stat local '{path: "/followed"}'
	eventually grep -q /followed "$json"
	eventually grep -q /followed "$table"
}

@test "each hash is SHA-256 of the hash before and the record's text" {
	local before line head
	stats 2
	head=$(sbx-audit head)
	printf -v before %064d 0
	while read -r line; do
		before=$(printf %s "$before${line%,\"hash\":*}}" | sha256sum | cut -c1-64)
		[ "$(jq -r .hash <<<"$line")" = "$before" ]
	done < <(sbx-audit ls --json)
	on_record "any(.hash == \"$head\")"
	contains "$(sbx-audit verify --head "${head^^}")" ok:
}

@test "verify finds a record that was changed, removed or moved" {
	stats 5
	sql audit "UPDATE records SET body = replace(body, 'stat', 'list') WHERE seq = 3"
	broken 'record 3 has been changed'
	sql audit "UPDATE records SET body = replace(body, 'list', 'stat') WHERE seq = 3"
	sbx-audit verify
	sql audit 'DELETE FROM records WHERE seq = 4'
	broken 'record 4 is missing'
	sql audit 'UPDATE records SET seq = 4 WHERE seq = 5'
	broken 'record 4 has been changed'
}

@test "verify finds the start cut off, even with the anchor moved" {
	stats 5
	sql audit 'UPDATE anchor SET (seq, hash) = (SELECT seq, hash FROM records WHERE seq = 2);
		DELETE FROM records WHERE seq <= 2'
	broken 'not by retention'
}

@test "verify finds the end cut off; after a restart, by a head kept elsewhere" {
	local head
	stats 5
	head=$(sbx-audit head)
	sql audit 'DELETE FROM records WHERE seq > 3'
	broken 'record 4 is missing'
	sbx-services stop
	sql audit 'DELETE FROM records WHERE seq > 3'
	sbx-audit verify
	broken 'not in the chain' --head "$head"
}

@test "retention removes old records, and the chain still verifies" {
	settings '{audit: {retention: "1s"}}'
	stats 5
	soon_on_record 'any(.kind == "retention") and all(.action != "stat")'
	sbx-audit verify
	kill_service audit
	sbx-audit verify
}

@test "retention keeps what a sink has not taken" {
	local taken=$BATS_TEST_TMPDIR/taken tries=$BATS_TEST_TMPDIR/tries
	settings "{audit: {retention: \"1s\", sinks: {late: \"echo >>'$tries'; test -e '$mark' && cat >>'$taken'\"}}}"
	stats 1
	# The waits before the fourth try come to 2.75 s.
	tried() { [[ -e $tries ]] && (($(wc -l <"$tries") >= 4)); }
	eventually tried
	on_record '.[0].action == "stat"'
	touch "$mark"
	soon_on_record 'all(.action != "stat")'
	grep -q '"stat"' "$taken"
}

@test "records are synced within moments, or each before its call runs" {
	need strace
	local trace=$BATS_TEST_TMPDIR/trace before
	strace -o /dev/null true || lacking ptrace
	background strace -o "$trace" -e trace=fsync,fdatasync sbx-audit serve 2>/dev/null
	eventually test -S "$SBX_HOME/run/audit.sock"
	syncs() { grep -c 'sync(' "$trace"; }
	synced() { (($(syncs) >= before + $1)); }

	before=$(syncs)
	stats 1
	eventually synced 1

	settings '{audit: {sync: "each"}}'
	before=$(syncs)
	for _ in {1..20}; do sbx-spawn ls >/dev/null; done
	synced 20
}

@test "each record is a line on the service's stderr, unless that is turned off" {
	local log=$SBX_HOME/log/sbx-audit.log
	call file.stat local '{path: "/first"}'
	eventually grep -qxF "$(sbx-audit ls --json | sed -n 1p)" "$log"
	settings '{audit: {stderr: false}}'
	call file.stat local '{path: "/second"}'
	sbx-services stop
	run -1 grep /second "$log"
}

@test "a collector gets every record, across its own outage and a crash of sbx-audit" {
	local port collector
	cd "$BATS_TEST_TMPDIR"
	cat >collect <<-'EOS'
		while read -r name value && [ -n "$value" ]; do
			[ "$name" != Content-Length: ] || size=${value%?}
		done
		head -c "$size" >>collected
		printf 'HTTP/1.0 200 OK\r\n\r\n'
	EOS
	listening() { port=$(ss -Hltnp | awk -v pid="pid=$collector," '$0 ~ pid { sub(/.*:/, "", $4); print $4 }') && [[ $port ]]; }
	collect() {
		background socat "TCP-LISTEN:${port:-0},bind=127.0.0.1,reuseaddr,fork" 'EXEC:sh collect'
		collector=$!
		eventually listening
	}
	collect
	settings "{audit: {sinks: {web: \"curl -fsS --noproxy '*' -H Expect: --data-binary @- http://127.0.0.1:$port/\"}}}"
	stats 1
	eventually test -s collected

	kill "$collector"
	eventually gone "$collector"
	stats 1000
	eventually grep -q 'sink "web": its command failed' "$SBX_HOME/log/sbx-audit.log"
	kill_service audit
	stats 1
	collect
	sbx-audit ls --json >wanted
	complete() { not grep -qvxFf collected wanted; }
	eventually complete
	[ "$(grep -c '"stat"' wanted)" = 1002 ]
}

@test "a flood of refusals is merged, with a count that misses none" {
	with "$(sbx-authz token --account bob)" stats 1000 ""
	holds "$reply" 'length == 1000 and all(.error.code == "target_required")'
	holds "$(records --account bob)" 'length < 200 and (map(.count // 1) | add) == 1000
		and all(.verdict == "deny" and .reason == "target_required")'
}

@test "an account past its audit quota is stopped, and no other" {
	local bob
	settings '{quotas: {auditPerDay: "8k"}}'
	bob=$(sbx-authz token --account bob)
	with "$bob" stats 50
	holds "$reply" 'any(.ok) and any(.error.code == "limit_exceeded")'
	with "$bob" attempt local
	refused limit_exceeded '.message | contains("audit quota")'
	ran_nowhere
	with "$(sbx-authz token --account eve)" stats 1
	holds "$reply" 'all(.ok)'
	stats 50
	holds "$reply" 'all(.ok)'
	on_record 'any(.account == "bob" and .reason == "limit_exceeded" and .count > 1)'
}

@test "a revoked token cannot use up its account's quota" {
	local old
	settings '{quotas: {auditPerDay: "8k"}}'
	old=$(sbx-authz token --account bob)
	sbx-authz revoke "$old"
	with "$old" stats 50
	holds "$reply" 'all(.error.code == "unauthenticated")'
	with "$(sbx-authz token --account bob)" stats 1
	holds "$reply" 'all(.ok)'
}
