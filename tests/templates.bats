#!/usr/bin/env bats
# What a template gives a computer, and what a claim may change of that.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load lifecycle

# bats test_tags=essential
@test "a template gives capabilities, variables, labels, limits and a lifetime" {
	template all <<<'{"description": "All of it.", "provider": "native", "image": "host",
		"capabilities": ["shell"], "env": {"A": "a b"}, "labels": {"example.com/team": "red"},
		"limits": {"pids": 50, "disk": "64M"}, "command": "touch ran; sleep 600", "ttl": "2h",
		"idleTimeout": "30m", "ttlSecondsAfterFinished": 600, "shutdownPolicy": "Retain"}'
	id=$(sbx-spawn create --template all --label example.com/team=blue --label mine=yes)
	shows "$id" '.template == "all" and .image == "host" and .capabilities == ["shell"]
		and .labels == {"example.com/team": "red", mine: "yes"}
		and .limits.pids == 50 and .limits.disk == 64 * 1024 * 1024
		and .idleTimeoutMs == 1800000 and .ttlSecondsAfterFinished == 600
		and .shutdownPolicy == "Retain"
		and ((.shutdownTime[:19] + "Z" | fromdate) - .createdAt / 1000 - 7200 | fabs) < 60'
	says 'echo "$A"' 'a b'
	soon has "$id" ran
	call file.list "$id" '{path: "/"}'
	refused capability_missing
}

@test "a template gives an image, volumes and egress rules, and a claim adds to the rules" {
	origin_start
	id=$(sbx-spawn create)
	inside 'echo saved >/etc/note'
	snapshot=$(sbx-spawn snapshot "$id")
	template all <<<'{"image": "'"$snapshot"'", "volumes": ["cache:/cache"],
		"allow": ["a.test:'"$HTTP_PORT"'"], "allowPrivate": ["127.0.0.0/8"]}'
	SBX_TOKEN=$(account alice) && export SBX_TOKEN
	id=$(sbx-spawn create --template all)
	inside 'cp /etc/note /cache'
	reaches a.test
	is_kept_from b.test
	id=$(sbx-spawn create --template all --allow "b.test:$HTTP_PORT")
	says 'cat /cache/note' saved
	reaches a.test
	reaches b.test
}

@test "a template's limits are required, unless it says where possible" {
	start_without_cgroups
	template strict <<<'{"limits": {"memory": "64M"}}'
	template lenient <<<'{"limits": {"memory": "64M"}, "limitsWherePossible": true}'
	fails unsupported sbx-spawn create --template strict
	fails unsupported sbx-spawn create --template lenient --memory 64M
	count_is 0
	shows "$(sbx-spawn create --template lenient)" '.limitsUnenforced | has("memory")'
}

@test "a template with a wrong value is refused by that member's name, and makes nothing" {
	for member in '"ttl": "soon"' '"shutdownPolicy": "Keep"' '"envVarsInjectionPolicy": "Never"' \
		'"setup": ["make"]' '"setupTimeout": 0' '"ttlSecondsAfterFinished": -1' '"env": {"A=": "b"}'; do
		template wrong <<<"{$member}"
		contains "$(fails invalid_request sbx-spawn create --template wrong)" "$(cut -d '"' -f 2 <<<"$member")"
	done
	template wrong <<<'{"volumes": ["/etc:/host"]}'
	fails invalid_request sbx-spawn create --template wrong
	template wrong <<<'{"runtime": "runsc"}'
	fails unsupported sbx-spawn create --template wrong
	count_is 0
}

# bats test_tags=essential
@test "envVarsInjectionPolicy says which variables a claim may set, secrets too" {
	for policy in Allowed Overrides Disallowed; do
		template "$policy" <<<'{"env": {"OLD": "own"}, "envVarsInjectionPolicy": "'$policy'"}'
	done
	fails permission_denied sbx-spawn create --template Allowed --env OLD=claimed
	fails permission_denied sbx-spawn create --template Disallowed --env NEW=claimed
	OLD=value fails permission_denied sbx-spawn create --template Allowed --secret OLD@example.com
	NEW=value fails permission_denied sbx-spawn create --template Disallowed --secret NEW@example.com
	count_is 0
	id=$(sbx-spawn create --template Allowed --env NEW=claimed)
	says 'echo $OLD $NEW' 'own claimed'
	id=$(sbx-spawn create --template Overrides --env OLD=claimed --env NEW=claimed)
	says 'echo $OLD $NEW' 'claimed claimed'
	id=$(sbx-spawn create --template Disallowed)
	says 'echo $OLD' own
}

# bats test_tags=essential
@test "setup runs once, before create returns, and not at a start or for a fork" {
	template made <<<'{"env": {"A": "a"}, "setup": "echo $A $PWD >>log"}'
	id=$(sbx-spawn create --template made)
	says 'cat log' 'a /workspace'
	sbx-spawn stop "$id"
	sbx-spawn start "$id"
	id=$(sbx-spawn fork "$id")
	says 'cat log' 'a /workspace'
}

@test "setup runs without the shell capability, and lends that to no caller" {
	template files <<<'{"capabilities": ["file"], "setup": "echo made >made"}'
	id=$(sbx-spawn create --template files)
	call file.read "$id" '{path: "made"}'
	gave '.content == "made\n"'
	call shell.exec "$id" '{command: "touch ran"}' '{caller: {lifecycle: true}}'
	holds "$reply" '.ok == false'
	call file.stat "$id" '{path: "ran"}'
	refused not_found
	fails capability_missing sbx-spawn create --template files --command 'touch ran'
	count_is 1
}

@test "a server that setup leaves running is there for the claim" {
	template served <<<'{"setup": "sleep 600 & echo started"}'
	id=$(sbx-spawn create --template served)
	soon inside 'pgrep -x sleep'
}

# bats test_tags=essential
@test "a setup that fails or runs out of time fails the create with its words, and leaves nothing" {
	template failing <<<'{"setup": "echo no such package >&2; exit 3"}'
	template slow <<<'{"setup": "sleep 600", "setupTimeout": "0.1s"}'
	contains "$(fails internal sbx-spawn create --template failing)" 'exited with 3: no such package'
	contains "$(fails timeout sbx-spawn create --template slow --name slow)" 'timed out'
	count_is 0
	soon nothing_left
}

@test "a failed setup's message has the end of its output, where the cause is" {
	template noisy <<<'{"setup": "seq 5000 >&2; echo the cause >&2; exit 1"}'
	contains "$(fails internal sbx-spawn create --template noisy)" 'the cause'
}

@test "setup is on record before it runs, and rm ends it" {
	template slow <<<'{"setup": "touch begun; sleep 600"}'
	background fails computer_destroyed sbx-spawn create --template slow --name slow
	soon compgen -G "$SBX_HOME/state/native/computers/*/upper/workspace/begun"
	on_record 'any(.kind == "lifecycle" and .action == "setup" and .args.command == "touch begun; sleep 600")'
	fails computer_offline sbx-exec -n slow -- true
	sbx-spawn rm slow
	wait "${started[0]}"
	nothing_left
}

@test "a setup that cannot be recorded does not run" {
	template made <<<'{"setup": "echo ran >>/log/runs", "volumes": ["log:/log"]}'
	fill warm 1 --template made --account alice
	lock_audit
	crash "$(init_pid "$(waiting)")"
	soon grep -r 'could not be recorded, and did not run' "$SBX_HOME/log"
	is "$(cat "$SBX_HOME"/state/native/volumes/alice/log/runs)" ran
	unlock_audit
	pool_shows warm '.readyReplicas == 1 and .error == null'
}

@test "a fork changes its parent's own labels, and not its template's" {
	template tiered <<<'{"labels": {"tier": "low"}}'
	id=$(sbx-spawn create --template tiered --label try=1)
	shows "$(sbx-spawn fork --label tier=high,try=2 "$id")" '.labels == {tier: "low", try: "2"}'
}

@test "labels under a reserved prefix are refused, in a claim, a fork and a template" {
	id=$(sbx-spawn create --label notkubernetes.io/a=b --label example.com/k8s.io=b)
	for label in kubernetes.io/a app.kubernetes.io/name K8S.io/a agents.x-k8s.io/a sbx/a; do
		contains "$(fails invalid_request sbx-spawn create --label "$label=b")" reserved
		fails invalid_request sbx-spawn fork --label "$label=b" "$id"
	done
	template labelled <<<'{"labels": {"k8s.io/a": "b"}}'
	contains "$(fails invalid_request sbx-spawn create --template labelled)" 'template labelled'
	count_is 1
}

tie() {
	template tight <<<'{"capabilities": ["shell"], "limits": {"pids": 50}, "allow": ["example.com"],
		"ttl": "1h", "idleTimeout": "10m", "command": "sleep 600"}'
	settings "$1"
	alice=$(account alice)
}

@test "a tie holds for forks of what was made before it" {
	alice=$(account alice)
	id=$(with "$alice" sbx-spawn create --pids 9000)
	settings '{quotas: {templates: ["default"]}}'
	fails permission_denied with "$alice" sbx-spawn fork "$id"
	count_is 1
	with "$alice" sbx-spawn fork "$(with "$alice" sbx-spawn create)"
}

@test "a tied account uses only its templates, and an account's own tie comes first" {
	tie '{quotas: {templates: ["tight"]}, accounts: {bob: {templates: ["default"]}}}'
	fill shared 1
	contains "$(fails permission_denied with "$alice" sbx-spawn create)" tight
	fails permission_denied with "$alice" sbx-run -- true
	fails permission_denied with "$alice" sbx-spawn create --warmpool shared
	fails permission_denied with "$alice" sbx-spawn pool set mine --replicas 1
	fails permission_denied with "$(account bob)" sbx-spawn create --template tight
	count_is 0
	with "$alice" sbx-spawn create --template tight
	with "$(account bob)" sbx-spawn create
	sbx-spawn create --template tight --pids 100
}

@test "a tied account may tighten its template, and loosen nothing" {
	tie '{accounts: {alice: {templates: ["tight"]}}}'
	id=$(sbx-spawn create)
	snapshot=$(sbx-spawn snapshot "$id")
	sbx-spawn rm "$id"
	for option in --pids=51 --memory=5G --capabilities=shell,file --allow=example.org \
		'--allow=*.example.com' --allow=example.com:22 --secret=HOME@example.org --ttl=2h \
		--idle-timeout=0 --idle-timeout=11m --shutdown-time=2999-01-01T00:00:00Z \
		--shutdown-policy=Retain --command=true "--image=$snapshot" --volume=data:/data; do
		contains "$(fails permission_denied with "$alice" sbx-spawn create --template tight "$option")" loosen
	done
	fails permission_denied with "$(account alice --mount "$BATS_TEST_DIRNAME:/in:ro")" \
		sbx-spawn create --template tight
	fails permission_denied with "$(account alice --allow-private 127.0.0.0/8)" \
		sbx-spawn create --template tight --allow-private 127.0.0.0/8
	count_is 0
	id=$(with "$alice" sbx-spawn create --template tight --pids 40 --ttl 30m --idle-timeout 5m \
		--allow example.com:443)
	shows "$id" '.limits.pids == 40 and .idleTimeoutMs == 300000'
}

@test "a tied account cannot loosen its computer afterwards, nor a fork of it" {
	tie '{accounts: {alice: {templates: ["tight"]}}}'
	id=$(with "$alice" sbx-spawn create --template tight)
	life() { sbx-spawn show --json "$1" | jq -c '{shutdownTime, shutdownPolicy, idleTimeoutMs, limits}'; }
	before=$(life "$id")
	fails permission_denied with "$alice" sbx-egressd allow "$id" example.org
	for option in --ttl=2h --idle-timeout=0 --shutdown-policy=Retain; do
		fails permission_denied with "$alice" sbx-spawn update "$option" "$id"
		fails permission_denied with "$alice" sbx-spawn fork "$option" "$id"
	done
	fails permission_denied with "$alice" sbx-spawn update --keep "$id"
	count_is 1
	is "$(life "$id")" "$before"
	is "$(sbx-egressd check "$id" example.org:443)" 'deny not_allowed'

	fork=$(with "$alice" sbx-spawn fork "$id")
	is "$(life "$fork")" "$before"
	fails permission_denied with "$alice" sbx-spawn update --keep "$fork"
	sbx-spawn update --ttl 2h "$id"
	fails permission_denied with "$alice" sbx-spawn update --keep "$id"
	sbx-egressd allow "$id" example.org
}

@test "a snapshot gives no files that a tie or a token withholds" {
	template sealed <<<'{"capabilities": ["port"]}'
	tie '{accounts: {alice: {templates: ["sealed"]}}}'
	id=$(with "$alice" sbx-spawn create --template sealed)
	fails capability_missing with "$alice" sbx-spawn snapshot "$id"
	bob=$(account bob --capabilities port)
	snapshot=$(with "$bob" sbx-spawn snapshot "$(with "$bob" sbx-spawn create)")
	fails capability_missing with "$bob" sbx-image export -o out.tar "$snapshot"
	[ ! -e out.tar ]
}

@test "an account that is tied later cannot fork what it made before" {
	id=$(with "$(account alice)" sbx-spawn create)
	tie '{accounts: {alice: {templates: ["tight"]}}}'
	fails permission_denied with "$alice" sbx-spawn fork "$id"
	count_is 1
}
