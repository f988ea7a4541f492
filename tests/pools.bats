#!/usr/bin/env bats
# Warm pools: how they fill, and that a computer from one is what a new one would be.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load lifecycle

# cold [OPTION...]: sets $id to a computer that was not.
cold() {
	id=$(sbx-spawn create "$@")
	shows "$id" '.pool == null'
}

# bats test_tags=essential
@test "a pool fills, meets a claim, fills again, shrinks and goes" {
	fill warm 2
	pool_shows warm '.template == "default" and .updateStrategy == "Recreate" and .error == null'
	sbx-spawn pool ls | grep -E '^warm .* default +2 +2 +Recreate'
	count_is 0
	before=$(waiting)
	claim warm --name mine --label a=b
	contains "$before" "$id"
	shows mine '.state == "running" and .claimMs > 0 and .labels == {a: "b"} and .owner != ""'
	says pwd /workspace
	pool_shows warm '.readyReplicas == 2'
	fill warm 1
	soon folders_are 2
	sbx-spawn pool rm warm
	soon folders_are 1
	inside true
	sbx-spawn rm "$id"
	soon nothing_left
}

@test "a computer that waits is nobody's to use" {
	fill warm 1
	id=$(waiting)
	for token in "$(account alice)" "$(sbx-authz token)"; do
		run ! with "$token" inside 'touch ran'
		run ! with "$token" sbx-spawn fork "$id"
		run ! with "$token" sbx-egressd allow "$id" example.com
	done
	run ! inside 'touch ran'
	fails conflict sbx-spawn pause "$id"
	fails conflict sbx-egressd allow "$id" example.com
	claim warm
	not has "$id" ran
	is "$(sbx-egressd check "$id" example.com:443)" 'deny not_allowed'
}

@test "--warmpool names a pool, which brings its template, or none" {
	template other <<<'{"env": {"A": "a"}}'
	fill one 1 --template other
	fill two 1 --template other
	fails not_found sbx-spawn create --warmpool three
	fails conflict sbx-spawn create --warmpool one --template default
	count_is 0
	cold
	cold --template other --warmpool none
	for name in one two; do
		claim "$name" --warmpool "$name"
		says 'echo $A' a
	done
}

@test "pool set refuses what makes no sense, and keeps what it is not told" {
	fails invalid_request sbx-spawn pool set warm
	fails invalid_request sbx-spawn pool set none --replicas 1
	fails invalid_request sbx-spawn pool set warm --replicas 1 --max 2
	fails invalid_request sbx-spawn pool set warm --min 3 --max 2
	fails not_found sbx-spawn pool set warm --replicas 1 --template missing
	fails not_found sbx-spawn pool rm warm
	is "$(sbx-spawn pool ls --json)" ''
	template other <<<'{}'
	fill warm 1 --template other
	sbx-spawn pool set warm --strategy OnReplenish
	pool_shows warm '.template == "other" and .replicas == 1 and .updateStrategy == "OnReplenish"'
}

# bats test_tags=essential
@test "a claim's variables and capabilities hold as on a new computer, also after a restart" {
	template other <<<'{"env": {"A": "own", "B": "own"}, "capabilities": ["shell", "port"]}'
	fill warm 1 --template other
	options=(--template other --env B=claimed --env PATH=/usr/bin --capabilities 'shell,file')
	cold --warmpool none "${options[@]}"
	wanted=$(inside 'env | sort')
	claim warm "${options[@]}"
	for _ in claimed restarted; do
		is "$(inside 'env | sort')" "$wanted"
		says 'echo $A $B' 'own claimed'
		call file.stat "$id" '{path: "/"}'
		gave true
		shows "$id" '.capabilities | sort == ["file", "shell"]'
		sbx-spawn stop "$id"
		sbx-spawn start "$id"
	done
}

@test "a claim's limits hold as on a new computer, lower or higher than the template's" {
	for limit in memory cpus pids; do need_limit "$limit"; done
	template small <<<'{"limits": {"memory": "64M", "cpus": 1, "pids": 30}}'
	fill warm 1 --template small
	probe() {
		inside 'nproc; df --output=size /dev/shm
			for size in 40M 100M; do dd if=/dev/zero of=/dev/null bs=$size count=1 status=none; echo $?; done
			perl -e "for (1..80) { defined(\$p = fork) or last; \$p or sleep 600; \$n++ } print \$n; kill 9, -1"' 2>/dev/null
		sbx-spawn show --json "$id" | jq -cS .limits
	}
	for options in '--memory 32M --cpus 0.9 --pids 10' '--memory 256M --cpus 2 --pids 60'; do
		read -ra options <<<"--template small $options"
		cold --warmpool none "${options[@]}"
		wanted=$(probe)
		[ "$wanted" != "${last:-}" ]
		last=$wanted
		claim warm "${options[@]}"
		is "$(probe)" "$wanted"
	done
}

@test "without a cgroup, a claim with its own process limit has that limit" {
	start_without_cgroups
	fill warm 1
	id=$(sbx-spawn create --pids 10 --name mine)
	shows mine '.limits.pids == 10'
	(($(inside 'ulimit -u') < 20))
	fails unsupported sbx-spawn create --memory 64M
	count_is 1
}

# bats test_tags=essential
@test "a claim's egress rules hold, and its traffic is on record as the claimant's" {
	origin_start
	template online <<<'{"allow": ["a.test:'"$HTTP_PORT"'"], "allowPrivate": ["127.0.0.0/8"],
		"setup": "curl -fsS http://a.test:'"$HTTP_PORT"'/echo"}'
	fill warm 1 --template online
	SBX_TOKEN=$(account alice --task t1) && export SBX_TOKEN
	claim warm --template online --allow "b.test:$HTTP_PORT"
	reaches a.test
	reaches b.test
	is_kept_from api.test
	soon_on_record 'map(select(.kind == "egress")) | length == 3 and all(.account == "alice" and .taskId == "t1")'
	claim warm --template online
	is_kept_from b.test
}

@test "a pool without rules meets a claim with some, and one with none" {
	origin_start
	fill warm 1
	claim warm --allow "a.test:$HTTP_PORT" --allow-private 127.0.0.0/8
	reaches a.test
	SBX_TOKEN=$(account alice) && export SBX_TOKEN
	claim warm
	is_kept_from a.test
	egress_record '.account == "alice" and .verdict == "deny"'
}

@test "a claim for what only a start can give gets a new computer, and leaves the pool alone" {
	mkdir project
	fill warm 1
	before=$(waiting)
	cold --mount project:/project
	has "$id" /project
	cold --volume data:/data
	has "$id" /data
	cold --disk 64M
	KEY=value cold --secret KEY@example.com
	cold --image "$(sbx-spawn snapshot "$id")"
	is "$(waiting)" "$before"
}

@test "a template's lifetime and command begin at the claim, and its setup before" {
	template job <<<'{"setup": "echo setup >>log", "command": "echo $WHO >>log; sleep 600", "ttl": "1h"}'
	fill warm 1 --template job
	shows "$(waiting)" 'has("shutdownTime") | not'
	claim warm --template job --env WHO=claimant
	soon says 'cat log' 'setup claimant'
	shows "$id" 'has("shutdownTime")'
	claim warm --template job --ttl 0.1s
	comes_to destroyed Expired
}

# bats test_tags=essential
@test "of claims that race, one gets each waiting computer, and none gets a used one" {
	fill warm 1
	prize=$(waiting)
	for n in {1..12}; do request computer.create '' "{env: {N: \"$n\"}}" "{id: $n}"; done >claims
	sbx-route <claims >replies
	holds "$(jq -sc . replies)" "all(.ok) and (map(.result.computerId)
		| (unique | length) == 12 and index(\"$prize\") != null)"
	while read -r n id; do
		says 'echo $N; ls; touch used' "$n"
	done < <(jq -r '"\(.id) \(.result.computerId)"' replies)
	remove_all
	claim warm
	not grep -F "$id" replies
	not has "$id" used
	soon folders_are 2
}

@test "claims that race under one key take one computer from the pool" {
	fill warm 3
	for n in 1 2 3; do request computer.create '' '{}' "{id: $n, key: \"once\"}"; done | sbx-route >replies
	holds "$(jq -sc . replies)" 'all(.ok and .result.pool == "warm") and (map(.result.computerId) | unique | length) == 1'
	count_is 1
}

@test "an account's pool is its own, and the operator's is for all" {
	alice=$(account alice) bob=$(account bob)
	with "$alice" fill hers 1
	hers=$(waiting)
	is "$(with "$bob" sbx-spawn pool ls --json)" ''
	fails not_found with "$bob" sbx-spawn create --warmpool hers
	fails not_found with "$bob" sbx-spawn pool rm hers
	fails not_owner with "$bob" sbx-spawn pool rm hers --account alice
	fails not_owner with "$bob" sbx-spawn pool set hers --account alice --replicas 0
	fails capability_missing with "$(sbx-authz token --account alice)" sbx-spawn pool set hers --replicas 0
	with "$bob" cold
	cold
	fill shared 1
	fails not_owner with "$bob" sbx-spawn pool rm shared
	with "$bob" claim shared
	shows "$id" '.owner == "bob"'
	with "$alice" claim hers
	is "$id" "$hers"
}

@test "a template's volumes are never in a pool that is for all" {
	template cached <<<'{"volumes": ["cache:/cache"]}'
	fails invalid_request sbx-spawn pool set warm --template cached --replicas 1
	template later <<<'{}'
	fill warm 1 --template later --strategy OnReplenish
	template later <<<'{"volumes": ["cache:/cache"]}'
	fill hers 1 --template cached --account alice
	with "$(account alice)" claim hers --template cached
	with "$(account alice)" inside 'touch /cache/hers'
	pool_shows warm '.error // "" | contains("volumes")'
	with "$(account bob)" cold --template later
	with "$(account bob)" says 'ls /cache' ''
	holds "$(volumes)" 'map(.account) == ["alice", "bob"]'
}

@test "an account's pool stays within its quota of computers" {
	settings '{quotas: {computers: 2}}'
	SBX_TOKEN=$(account alice) && export SBX_TOKEN
	fails limit_exceeded sbx-spawn pool set hers --replicas 3
	fill hers 2
	claim hers
	claim hers
	fails limit_exceeded sbx-spawn create
	pool_shows hers '.readyReplicas == 0'
	folders_are 2
	sbx-spawn rm "$id"
	soon folders_are 2
	pool_shows hers '.readyReplicas == 1'
}

@test "an account's pool gives way to its other computers" {
	settings '{quotas: {computers: 2}}'
	SBX_TOKEN=$(account alice) && export SBX_TOKEN
	fill hers 2
	sbx-spawn create --warmpool none
	soon folders_are 2
	sbx-spawn create --warmpool none
	soon folders_are 2
	pool_shows hers '.readyReplicas == 0'
}

@test "Recreate replaces what waits when the template changes, and OnReplenish does not" {
	template changing <<<'{"setup": "echo old >version"}'
	fill eager 1 --template changing
	stale=$(waiting)
	fill lazy 1 --template changing --strategy OnReplenish
	template changing <<<'{"setup": "echo new >version"}'
	soon test ! -e "$SBX_HOME/state/native/computers/$stale"
	claim eager --warmpool eager
	says 'cat version' new
	claim lazy --warmpool lazy
	says 'cat version' old
	claim lazy --warmpool lazy
	says 'cat version' new
}

@test "OnReplenish replaces what no claim could take" {
	template other <<<'{"limits": {"cpus": 1}, "limitsWherePossible": true}'
	fill lazy 1 --strategy OnReplenish
	fill lazy 1 --template other
	claim lazy --warmpool lazy
	pool_shows lazy '.readyReplicas == 1'
	template other <<<'{}'
	claim lazy --warmpool lazy
}

@test "under OnReplenish a claim still gets the template's present rules and variables" {
	template changing <<<'{"allow": ["example.com"], "env": {"OLD": "old"}}'
	fill lazy 1 --template changing --strategy OnReplenish
	template changing <<<'{"allow": ["example.org"], "env": {"NEW": "new"}}'
	claim lazy --warmpool lazy
	says 'echo $OLD $NEW' new
	is "$(sbx-egressd check "$id" example.com:443)" 'deny not_allowed'
	is "$(sbx-egressd check "$id" example.org:443)" allow
}

@test "a pool grows with the claims in its window, to its maximum, and shrinks after" {
	sbx-spawn pool set warm --min 1 --max 3 --window 1h
	pool_shows warm '.replicas == 1 and .readyReplicas == 1'
	for replicas in 1 2 3 3; do
		claim warm
		pool_shows warm ".replicas == $replicas and .readyReplicas == $replicas"
	done
	remove_all
	sbx-spawn pool set warm --window 2s
	soon folders_are 1
	pool_shows warm '.replicas == 1 and .readyReplicas == 1'
}

@test "a pool that cannot fill says why, and fills once its template is mended" {
	template broken <<<'{"setup": "echo no such package >&2; exit 1"}'
	sbx-spawn pool set warm --template broken --replicas 2
	pool_shows warm '.readyReplicas == 0 and (.error // "" | contains("no such package"))'
	fails internal sbx-spawn create --warmpool warm
	template broken <<<'{"setup": "true"}'
	pool_shows warm '.readyReplicas == 2 and .error == null'
	rm "$SBX_HOME/etc/templates/broken.json"
	pool_shows warm '.error // "" | contains("no template")'
	fails not_found sbx-spawn create --warmpool warm
	template broken <<<'{"setup": "true"}'
	pool_shows warm '.readyReplicas == 2 and .error == null'
}

@test "pool rm, a smaller size and stopping the services each end setups that still run" {
	template slow <<<'{"setup": "touch begun; sleep 600"}'
	for how in 'sbx-spawn pool rm warm' 'sbx-spawn pool set warm --replicas 0' 'sbx-services stop'; do
		sbx-spawn pool set warm --template slow --replicas 2
		soon compgen -G "$SBX_HOME/state/native/computers/*/upper/workspace/begun"
		pool_shows warm '.readyReplicas == 0'
		$how
		soon nothing_left
	done
}

@test "a claim whose limits a waiting computer is already past gets them in full" {
	need_limit memory
	template full <<<'{"setup": "head -c 40M /dev/zero >/dev/shm/big || true"}'
	fill warm 1 --template full
	id=$(sbx-spawn create --template full --memory 32M --name mine --key once)
	shows mine '.limits.memory == 32 * 1024 * 1024'
	(($(inside 'stat -c %s /dev/shm/big') < 32 * 1024 * 1024))
	is "$(sbx-spawn create --template full --memory 32M --name mine --key once)" "$id"
	count_is 1
}

@test "a computer that crashes while it waits is replaced" {
	fill warm 1
	dead=$(waiting)
	crash "$(init_pid "$dead")"
	soon test ! -e "$SBX_HOME/state/native/computers/$dead"
	claim warm
	inside true
}

# bats test_tags=essential
@test "the default pool fills after the first sbx-run, for throwaways only, until it is turned off" {
	cold
	is "$(sbx-spawn pool ls --json)" ''
	sbx-run -n -- true
	pool_shows default '.readyReplicas == 2'
	before=$(waiting)
	cold
	contains "$before" "$(sbx-run -n -- hostname)"
	remove_all
	sbx-spawn pool set default --replicas 0
	soon folders_are 0
	sbx-services stop
	sbx-run -n -- true
	pool_shows default '.replicas == 0'
	soon nothing_left
}

# bats test_tags=essential
@test "a pool keeps its computers when sbx-spawn is killed, and fills anew after a stop" {
	fill warm 2
	before=$(waiting)
	kill_service spawn
	pool_shows warm '.readyReplicas == 2'
	is "$(waiting)" "$before"
	claim warm --env A=a
	says 'echo $A' a
	sbx-spawn rm "$id"
	sbx-services stop
	nothing_left
	pool_shows warm '.readyReplicas == 2'
}

@test "a kill at any moment of an adoption leaves a claimed computer or none, and a clean pool" {
	fill warm 2
	for which in spawn all; do
		for ms in $(moments); do
			interrupt "$which" "$ms" sbx-spawn create --env A=claimed --pids 99 --allow example.com
			for id in $(listed | jq -r '.[] | select(.state != "starting").computerId'); do
				says 'echo $A' claimed
			done
			remove_all
			claim warm
			says 'echo $A' ''
			is "$(sbx-egressd check "$id" example.com:443)" 'deny not_allowed'
			sbx-spawn rm "$id"
		done
	done
	sbx-spawn pool rm warm
	soon nothing_left
}
