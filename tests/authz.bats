#!/usr/bin/env bats
# Accounts and tokens: who may do what.
# Quoted jq has dollars of its own, and each test has its own variables.
# shellcheck disable=SC2016,SC2030,SC2031,SC2119

# shellcheck source=tests/control.bash
source "$BATS_TEST_DIRNAME/control.bash"

setup() {
	control_setup
	alice=$(sbx-authz token --account alice --manage)
	id=$(with "$alice" sbx-spawn create --name box)
}

teardown() { control_teardown; }

# mint PARENT [OPTION...]
mint() { with "$1" sbx-authz token "${@:2}"; }
id_of() { cut -d_ -f2 <<<"$1"; }
listed() { sbx-spawn ls --json | jq -r .computerId | sort | xargs; }

works() {
	with "$1" call file.stat "$id" '{path: "/"}'
	gave true
}

dead() {
	with "$1" attempt "$id"
	refused unauthenticated
	with "$alice" ran_nowhere "$id"
}

@test "a token acts as its account, and is on record by its id" {
	works "$alice"
	holds "$(sbx-spawn ls --json)" '.owner == "alice"'
	on_record "any(.action == \"stat\" and .account == \"alice\" and .tokenId == \"$(id_of "$alice")\")"
}

@test "an empty, wrong or altered token never acts as the unix user" {
	local own token
	own=$(sbx-spawn create)
	for token in '' ' ' wrong "$(id_of "$alice")" "${alice%?}" "${alice}0" \
		"$(sql authz 'SELECT hash FROM tokens')"; do
		with "$token" attempt "$own"
		refused unauthenticated
	done
	with '' fails unauthenticated sbx-spawn ls
	with '' fails unauthenticated sbx-authz token
	ran_nowhere "$own"
}

@test "a token's secret is in no file and no listing" {
	local secret=${alice##*_}
	works "$alice"
	holds "$(sbx-authz ls --json)" ".account == \"alice\" and (tojson | contains(\"$secret\") | not)"
	contains "$(sbx-authz ls)" "$(id_of "$alice")"
	sbx-authz revoke "$alice"
	sbx-services stop
	grep -rqa "$(id_of "$alice")" "$SBX_HOME"/state/authz
	run -1 grep -rla "$secret" "$SBX_HOME"/state/{authz,audit,spawn} "$SBX_HOME/log"
}

@test "one account cannot see, call, remove or audit another's computer" {
	local bob
	bob=$(sbx-authz token --account bob --manage)
	[ -z "$(with "$bob" listed)" ]
	with "$bob" attempt "$id"
	refused not_owner
	with "$bob" fails not_owner sbx-spawn show "$id"
	with "$bob" fails not_owner sbx-spawn rm "$id"
	with "$bob" fails computer_not_found sbx-spawn rm box
	with "$(mint "$bob" --computer "$id")" attempt "$id"
	refused not_owner
	holds "$(with "$bob" records --computer "$id")" 'length > 0 and all(.account == "bob")'
	with "$alice" ran_nowhere "$id"
}

@test "only the operator acts for another account, and a token is never the operator" {
	local token
	for token in "$(sbx-authz token --account bob --manage)" "$(sbx-authz token --manage)"; do
		with "$token" fails not_owner sbx-authz token --account alice
		with "$token" fails not_owner sbx-authz ls --account alice
		with "$token" fails not_owner sbx-authz revoke --account alice
		with "$token" fails not_found sbx-authz revoke "$(id_of "$alice")"
		with "$token" fails not_owner sbx-audit ls --account alice
		with "$token" fails not_owner sbx-spawn rm "$id"
		with "$token" fails capability_missing sbx-audit verify
		with "$token" fails capability_missing sbx-audit head
	done
	works "$alice"
	[ "$(sbx-authz ls --account alice --json | wc -l)" = 1 ]
}

@test "the operator lists and removes others' computers, and calls them only as their account" {
	[ "$(listed)" = "$id" ]
	attempt "$id"
	refused not_owner
	with "$alice" ran_nowhere "$id"
	sbx-spawn rm "$id"
	[ -z "$(with "$alice" listed)" ]
}

@test "without --manage a token mints, lists and revokes no token, and reads no audit" {
	local token
	token=$(mint "$alice")
	works "$token"
	with "$token" fails capability_missing sbx-authz token
	with "$token" fails capability_missing sbx-authz ls
	with "$token" fails capability_missing sbx-authz revoke --account alice
	with "$token" fails capability_missing sbx-audit ls
	[ "$(sbx-authz ls --json | wc -l)" = 2 ]
}

@test "--computer keeps a token to those computers, and from making any" {
	local other token
	other=$(with "$alice" sbx-spawn create)
	token=$(mint "$alice" --computer box)
	works "$token"
	works "$(mint "$alice" --computer "${id^^}")"
	[ "$(with "$token" listed)" = "$id" ]
	with "$token" attempt "$other"
	refused not_owner
	with "$token" fails not_owner sbx-spawn rm "$other"
	with "$token" fails capability_missing sbx-spawn create
	with "$alice" ran_nowhere "$other"
	with "$alice" fails computer_not_found sbx-authz token --computer nonesuch
}

@test "an empty list in a ceiling allows nothing" {
	with "$(mint "$alice" --computer '')" attempt "$id"
	refused not_owner
	with "$(mint "$alice" --capabilities '')" attempt "$id"
	refused capability_missing
	with "$(mint "$alice" --template '')" fails permission_denied sbx-spawn create
	with "$alice" ran_nowhere "$id"
}

@test "with --create a token also reaches what it makes, and its sibling does not" {
	local token sibling made
	token=$(mint "$alice" --computer "$id" --create)
	sibling=$(mint "$alice" --computer "$id" --create)
	made=$(with "$token" sbx-spawn create)
	with "$sibling" attempt "$made"
	refused not_owner
	with "$token" ran_nowhere "$made"
}

@test "--capabilities bounds both calls and new computers" {
	local token made
	token=$(mint "$alice" --capabilities file)
	works "$token"
	with "$token" attempt "$id"
	refused capability_missing '.required == ["shell"] and .available == ["file"]'
	with "$alice" ran_nowhere "$id"
	with "$token" fails capability_missing sbx-spawn create --capabilities file,shell
	made=$(with "$token" sbx-spawn create)
	with "$alice" attempt "$made"
	refused capability_missing '.available == ["file"]'
}

@test "a token makes computers only within its templates and limits, and mounts nothing" {
	local token
	echo '{}' >"$SBX_HOME/etc/templates/small.json"
	token=$(mint "$alice" --template small)
	with "$token" fails permission_denied sbx-spawn create
	with "$token" not sbx-spawn create --template small --mount "$BATS_TEST_TMPDIR:/mnt"
	with "$token" fails capability_missing sbx-spawn create --template small --allow-private 127.0.0.0/8
	[ "$(listed)" = "$id" ]
	with "$token" sbx-spawn create --template small

	token=$(mint "$alice" --memory 64M --cpus 0.5 --pids 50)
	with "$token" fails permission_denied sbx-spawn create --memory 65M
	with "$token" fails permission_denied sbx-spawn create --cpus 0.6
	with "$token" fails permission_denied sbx-spawn create --pids 51
}

@test "a token's limit is that of its computers, whatever the template says" {
	need_limit pids
	with "$(mint "$alice" --pids 50)" call computer.create ""
	gave '.limits.pids == 50'
}

@test "--task does not override a token's task" {
	ROUTE_OPTIONS='--task two' works "$(mint "$alice" --task one)"
	ROUTE_OPTIONS='--task three' works "$alice"
	on_record 'map(select(.action == "stat").taskId) == ["one", "three"]'
}

@test "a token with a task or computers reads only that part of the audit" {
	ROUTE_OPTIONS='--task two' works "$alice"
	ROUTE_OPTIONS='--task one' works "$alice"
	holds "$(with "$(mint "$alice" --task one --manage)" records)" 'length > 1 and all(.taskId == "one")'
	holds "$(with "$(mint "$alice" --computer "$id" --manage)" records)" \
		"length > 1 and all(.computerId == \"$id\")"
}

@test "a derived token has its parent's ceiling, and can only narrow it" {
	local other parent wider
	other=$(with "$alice" sbx-spawn create)
	parent=$(mint "$alice" --manage --task one --computer "$id" --capabilities file,port \
		--template default --memory 64M --ttl 1h --json)
	holds "$(mint "$(jq -r .token <<<"$parent")" --ttl 100h --json)" "($parent) as \$parent
		| .parentId == \$parent.tokenId and .manage == false and
		([., \$parent | {account, taskId, computers, capabilities, templates, memory, create, expiresAt}]
			| .[0] == .[1])"

	parent=$(jq -r .token <<<"$parent")
	for wider in --task=two "--computer=$other" --computer=local --template=big --memory=65M; do
		with "$parent" fails permission_denied sbx-authz token "$wider"
	done
	with "$parent" fails capability_missing sbx-authz token --capabilities shell
	with "$parent" fails capability_missing sbx-authz token --create
	works "$(mint "$parent" --capabilities file --computer "${id^^}")"
}

@test "tokens derive only so deep" {
	local token=$alice
	for _ in {2..16}; do token=$(mint "$token" --manage); done
	works "$token"
	with "$token" fails limit_exceeded sbx-authz token
}

@test "a revoked token takes its descendants with it, and no others" {
	local parent child grandchild sibling
	parent=$(mint "$alice" --manage)
	sibling=$(mint "$alice")
	child=$(mint "$parent" --manage)
	grandchild=$(mint "$child")
	with "$child" fails not_found sbx-authz revoke "$(id_of "$parent")"
	with "$child" fails not_found sbx-authz revoke "$(id_of "$sibling")"
	[ "$(with "$child" sbx-authz ls --json | wc -l)" = 2 ]
	fails not_found sbx-authz revoke "$(id_of "$parent" | cut -c1-8)"

	with "$alice" sbx-authz revoke "$(id_of "$parent")"
	kill_service authz
	dead "$parent"
	dead "$child"
	dead "$grandchild"
	works "$sibling"
	soon_on_record "any(.revokedTokenId == \"$(id_of "$parent")\")"
}

@test "revoke --account ends all of an account's tokens" {
	local first second bob
	first=$alice second=$(sbx-authz token --account alice) bob=$(sbx-authz token --account bob)
	sbx-authz revoke --account alice
	alice=$(sbx-authz token --account alice)
	dead "$first"
	dead "$second"
	with "$bob" sbx-spawn ls
	run -2 sbx-authz revoke
}

@test "revocation holds from the very next call of an open connection" {
	local token made
	token=$(mint "$alice")
	made=$(request file.mkdir "$id" '{path: "before"}')
	with "$token" session_open
	echo "$made" >&"$to_session"
	receive
	gave true
	sbx-authz revoke "$token"
	echo "${made/before/after}" >&"$to_session"
	receive
	refused unauthenticated '.message | contains("revoked")'
	with "$alice" sbx-exec -n "$id" -- test ! -e after
}

@test "revocation ends running calls and streams, and their commands" {
	local token pid errors=$BATS_TEST_TMPDIR/errors
	token=$(mint "$alice")
	sleepers() { [ "$(with "$alice" sbx-exec -n "$id" -- sh -c 'cat /proc/[0-9]*/comm | grep -c sleep')" = "$1" ]; }
	with "$token" background sbx-exec -n "$id" -- sleep 300 2>"$errors"
	pid=$!
	with "$token" session_open
	send shell.exec "$id" '{argv: ["sleep", "300"]}'
	eventually sleepers 2

	sbx-authz revoke "$token"
	receive
	refused outcome_unknown '.message | contains("revoked")'
	wait "$pid" || echo "exit $?" >>"$errors"
	contains "$(<"$errors")" $'the token has been revoked (outcome_unknown)\nexit 125'
	eventually sleepers 0
}

@test "an expired token is refused, with its descendants, and its stream ends" {
	local token child
	token=$(mint "$alice" --manage --ttl 3s)
	child=$(mint "$token" --ttl 1h)
	with "$child" fails outcome_unknown sbx-exec -n "$id" -- sh -c 'touch begun; sleep 300'
	with "$alice" has "$id" begun
	dead "$token"
	refused unauthenticated '.message | contains("expired")'
	dead "$child"
	[ "$(sbx-authz ls --json | wc -l)" = 1 ]
}

@test "a quota of computers stops only its account, and never the operator" {
	settings '{quotas: {computers: 1}, accounts: {bob: {computers: 2}}}'
	local bob
	bob=$(sbx-authz token --account bob)
	with "$alice" fails limit_exceeded sbx-spawn create
	with "$bob" sbx-spawn create
	with "$bob" sbx-spawn create
	with "$bob" fails limit_exceeded sbx-spawn create
	sbx-spawn create
	sbx-spawn create
	with "$alice" sbx-spawn rm "$id"
	with "$alice" sbx-spawn create
}

@test "a peer with a computer's namespaces is refused" {
	local inside=(unshare --user --map-root-user --net --pid --fork)
	"${inside[@]}" true || lacking "user namespaces"
	with "$alice" fails unauthenticated "${inside[@]}" sbx-spawn rm "$id"
	works "$alice"
}

@test "a long list of tokens comes whole" {
	jq -nc 'range(300) | {id: ., tool: "token", action: "create", args: {account: "bob"}}' |
		sbx-route >/dev/null
	[ "$(sbx-authz ls --account bob --json | jq .tokenId | sort -u | wc -l)" = 300 ]
}

@test "a narrowed token removes only what it made" {
	local lent maker
	lent=$(mint "$alice" --computer box)
	maker=$(mint "$alice" --capabilities file)
	with "$lent" fails capability_missing sbx-spawn rm "$id"
	with "$maker" fails capability_missing sbx-spawn rm "$id"
	with "$maker" sbx-spawn rm "$(with "$maker" sbx-spawn create)"
	[ "$(listed)" = "$id" ]
}

@test "a stream ends with its token even while sbx-authz is silent" {
	local pid
	pid=$(service_pid authz)
	SBX_TOKEN=$(mint "$alice" --ttl 3s) background sbx-exec -n "$id" -- sh -c 'touch begun; sleep 300'
	eventually with "$alice" has "$id" begun
	kill -STOP "$pid"
	run eventually gone "${started[0]}"
	kill -CONT "$pid"
	[ "$status" = 0 ]
}
