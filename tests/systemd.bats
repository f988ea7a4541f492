#!/usr/bin/env bats
# The units, with systemd as PID 1: in a container, or in the machine that guest.bats has booted.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load common
load booted

services=(sbx-{route,authz,audit,spawn,egressd}.service)

setup_file() { [[ ${SBX_RIG_DIR:-} ]] || boot systemd; }

teardown_file() { halt; }

setup() {
	need_boot
	systemctl start sbx.target
}

teardown() {
	[[ ${SBX_RIG_DIR:-} ]] || return 0
	unset SBX_TOKEN who alone
	[[ $BATS_TEST_COMPLETED ]] || journal
	inside rm -f /etc/sbx/{sbx.json,policy.jq}
	[[ -z ${HTTPS_PORT:-} ]] || systemctl stop origin.service
}

# The servers of origin.js, on the rig's own loopback, and the only ones that resolve names there.
origin_start() {
	[[ -x /usr/bin/node ]] || lacking /usr/bin/node
	inside mkdir /run/origin
	put /run/origin/origin.js "$(<"$BATS_TEST_DIRNAME/clients/origin.js")"
	inside openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
		-config /dev/null -subj /CN=origin -addext subjectAltName=DNS:api.test \
		-keyout /run/origin/key.pem -out /run/origin/cert.pem
	inside systemd-run --quiet --collect --unit origin node /run/origin/origin.js /run/origin
	inside timeout 200 sh -c 'until [ -e /run/origin/ports ]; do sleep 0.1; done'
	eval "$(inside cat /run/origin/ports)"
	put /etc/sbx/sbx.json \
		"{\"egress\": {\"nameservers\": \"127.0.0.1:$DNS_PORT\", \"caFile\": \"/run/origin/cert.pem\"}}"
}

@test "systemd-analyze has nothing to say of the units" {
	local units
	units=$(configured prefix)/lib/systemd
	run -0 inside sh -c 'systemd-analyze verify --man=no "$0"/system/sbx*' "$units"
	[ -z "$output" ]
	run -0 as alice inside sh -c 'systemd-analyze --user verify --man=no "$0"/user/sbx*' "$units"
	[ -z "$output" ]
}

@test "a call activates the services, and only the provider and the holder are root" {
	systemctl stop "${services[@]}"
	is inactive "${services[@]}"
	run -0 as alice sbx-run -n -- echo hello
	[ "$output" = hello ]
	is active "${services[@]}"
	run -0 inside ps -o user=,comm= -C sbx-route,sbx-authz,sbx-audit,sbx-spawn,sbx-egressd,provider-native
	[ "$(tr -s ' ' <<<"$output" | sort -u | xargs)" = \
		"root provider-native sbx sbx-audit sbx sbx-authz sbx sbx-egressd sbx sbx-route sbx sbx-spawn" ]
	holds "$(as alice sbx-services status --json | jq -s .)" 'length == 5'
}

@test "a service is started only once it is ready, and one that cannot be says why" {
	systemctl stop sbx-route.service sbx-spawn.service
	put /etc/sbx/sbx.json '{"qoutas": {}}'
	run -1 systemctl start sbx-spawn.service
	inside rm /etc/sbx/sbx.json
	eventually inside journalctl --quiet --identifier sbx-spawn --grep 'sbx.json:1.*qoutas'
	systemctl start sbx-spawn.service
	inside test -s /var/lib/sbx/spawn/spawn.db
}

@test "a reload takes a good configuration and fails on a bad one, without a restart" {
	local before
	sbx-services start
	before=$(sbx-services status)
	put /etc/sbx/policy.jq 'if .action == "list" then "not today" else true end'
	systemctl reload sbx.target
	run -1 as alice sbx-spawn ls
	[[ $output == *"not today"*policy_denied* ]]

	put /etc/sbx/policy.jq 'if then'
	run -1 systemctl reload sbx-authz.service
	run -1 sbx-services reload
	[[ $output == *policy.jq* ]]
	inside rm /etc/sbx/policy.jq
	sbx-services reload
	as alice sbx-spawn ls
	[ "$(sbx-services status)" = "$before" ]
}

@test "nothing starts itself while the target is stopped" {
	systemctl stop sbx.target
	eventually is inactive "${services[@]}"
	for user in root alice; do
		run -1 as $user sbx-spawn ls
		[[ $output == *"systemctl start sbx.target"* ]]
	done
	run -1 inside pgrep '^sbx-(route|spawn|authz|audit|egressd)$'
}

@test "computers outlive a restart of the target, and of each unit, and SIGKILL" {
	local id unit
	id=$(as alice sbx-spawn create)
	as alice occupy "$id"
	systemctl restart sbx.target
	as alice occupied "$id"
	for unit in "${services[@]}"; do
		systemctl restart "$unit"
		as alice occupied "$id"
		shoot "$unit"
		as alice occupied "$id"
	done
	for unit in 'sbx-provider-native@*' sbx-computers.service; do
		sbx-run -n -- true
		shoot "$unit"
		as alice occupied "$id"
	done
	sbx-run -n -- true
	systemctl stop 'sbx-provider-native@*'
	systemctl daemon-reload
	as alice occupied "$id"
	as alice remove "$id"
}

@test "the end of sbx-computers is theirs, and new ones can be made" {
	local id verb
	for verb in restart stop; do
		id=$(sbx-spawn create)
		inside timeout 60 systemctl $verb sbx-computers.service
		eventually in_state crashed "$id"
		eventually is active sbx-computers.service
		sbx-run -n -- true
		remove "$id"
	done
}

@test "sbx-services stops the units and the computers, whose files stay" {
	local id
	id=$(as alice sbx-spawn create)
	as alice sbx-exec -n "$id" -- touch kept
	run -1 as alice sbx-services stop
	in_state running "$id"

	systemctl stop sbx.target
	sbx-services stop
	run -1 inside pgrep '^(sbx-|provider-)'
	inside test -e "/var/lib/sbx/native/computers/$id/upper/workspace/kept"
	sbx-services start
	is active "${services[@]}"
	in_state stopped "$id"
	remove "$id"
}

@test "users neither see, call, remove nor audit each other's computers" {
	local id owner other
	for owner in alice bob; do
		[[ $owner == alice ]] && other=bob || other=alice
		id=$(as $owner sbx-spawn create --name mine)
		who=$other
		run -0 sbx-spawn ls --json
		[[ $output != *"$id"* ]]
		run -1 sbx-spawn show "$id"
		[[ $output == *not_owner* ]]
		run -1 sbx-spawn rm "$id"
		[[ $output == *not_owner* ]]
		run -125 sbx-exec -n mine -- touch mark
		call shell.exec "$id" '{command: "touch mark"}'
		refused not_owner
		holds "$(records)" "length > 0 and all(.account == \"$other\")"
		run sbx-audit ls --json --account $owner
		[[ $output != *"\"account\":\"$owner\""* ]]

		who=$owner
		sbx-exec -n mine -- test ! -e mark
		sbx-spawn rm "$id"
	done
}

@test "users neither mint, list nor revoke each other's tokens" {
	local token
	token=$(as alice sbx-authz token --task secret-plan)
	who=bob
	run -1 sbx-authz token --account alice
	run sbx-authz ls --json --account alice
	[[ $output != *secret-plan* ]]
	run -1 sbx-authz revoke --account alice
	who=alice
	holds "$(sbx-authz ls --json | jq -s .)" 'length == 1'
	SBX_TOKEN=$token sbx-spawn ls
	sbx-authz revoke --account alice
}

@test "the private sockets and the state are closed to users, the operator too" {
	local id user
	id=$(as alice sbx-spawn create)
	local paths=(/run/sbx/{authz,audit,spawn,egressd,image,provider-native}.sock "/run/sbx/computers/$id"
		/var/lib/sbx/{authz,audit,spawn,egressd,image,native})
	inside ls -d "${paths[@]}"
	for user in alice olga; do
		run -0 as $user inside sh -c \
			'for path; do if [ -r "$path" ] || [ -w "$path" ]; then echo "$path"; fi; done' \
			sh "${paths[@]}"
		[ -z "$output" ]
	done
	sbx-spawn rm "$id"
}

@test "a user imports an image, whose files keep their owners and modes under the unit" {
	local layer
	inside sh -ec 'mkdir -p /run/tree/own; cd /run/tree; echo x >own/file; chown -R 7:8 own
		chmod 4750 own/file; chmod 700 own; tar -cf /run/tree.tar own; chmod 644 /run/tree.tar'
	as alice inside sbx-image import /run/tree.tar mine
	layer=$(as alice inside sbx-image ls --json | jq -r '.layers[0]')
	[ "$(inside stat -c '%u %g %a' "/var/lib/sbx/image/layers/$layer/own/file")" = \
		"$((0x7FFE0007)) $((0x7FFE0008)) 4750" ]
	[ "$(inside ps -o user= -C sbx-image | sort -u | xargs)" = sbx ]
	as alice inside sh -c 'sbx-image export mine | sbx-image import - copy'
	run -1 as bob inside sbx-image export mine -o /home/bob/stolen
	[[ $output == *not_found* ]]
	as alice inside sbx-image rm mine copy
	[ -z "$(inside ls -A /var/lib/sbx/image/layers)" ]
	systemctl stop sbx-image.service
}

@test "egress works for a user, with a secret that she cannot read, across a restart of its unit" {
	local id file round value=value-of-alice
	origin_start
	id=$(as alice inside env KEY=$value sbx-spawn create --secret "KEY@api.test:$HTTPS_PORT")
	run -1 as alice inside sbx-egressd allow "$id" --allow-private 127.0.0.0/8
	[[ $output == *capability_missing* ]]
	as olga inside sbx-egressd allow "$id" --allow-private 127.0.0.0/8

	file=/var/lib/sbx/egressd/secrets/$id
	inside grep -q $value "$file"
	[ "$(inside stat -c '%U %a' "$file")" = 'sbx 600' ]
	run -1 as alice inside cat "$file"
	[[ $output == *'Permission denied'* ]]

	for round in 1 2; do
		run -0 as alice sbx-exec -n "$id" -- sh -c 'echo "$KEY"; curl -sS -m 60 -H "Key: $KEY" "$0"' \
			"https://api.test:$HTTPS_PORT/echo"
		[[ ${lines[0]} == sbx_secret_* ]]
		holds "${lines[1]}" ".headers.key == \"${value//?/*}\""
		run -0 as alice sbx-exec -n "$id" -- curl -sS -m 60 -o /dev/null -w '%{http_code}' \
			"http://b.test:$HTTP_PORT/"
		[ "$output" = 403 ]
		holds "$(inside jq -s 'map(select(.kind == "request").headers.key)' /run/origin/seen)" \
			"length == $round and all(. == \"$value\")"
		((round == 2)) || systemctl restart sbx-egressd.service
	done
	holds "$(as alice records --computer "$id")" \
		'any(.kind == "egress" and .account == "alice" and .target == "api.test")'
	as alice sbx-spawn rm "$id"
	eventually inside test ! -e "$file"
}

@test "a member of sbx-admin is the operator" {
	local id token
	id=$(as alice sbx-spawn create)
	who=olga
	holds "$(sbx-spawn ls --json | jq -s .)" "any(.computerId == \"$id\" and .owner == \"alice\")"
	holds "$(records --computer "$id")" 'any(.account == "alice")'
	token=$(sbx-authz token --account alice)
	SBX_TOKEN=$token sbx-exec -n "$id" -- true
	sbx-authz revoke --account alice
	remove "$id"
}

@test "local runs as the caller, and is on record" {
	who=alice
	ROUTE_OPTIONS=--allow-local call shell.exec local '{command: "id -un"}'
	gave '.stdout == "alice\n"'
	holds "$(records)" 'any(.computerId == "local" and .account == "alice")'
}

@test "a user outside sbx-users gets a service of their own" {
	local id
	who=carol
	id=$(sbx-spawn create)
	sbx-exec -n "$id" -- true
	[ "$(inside ps -o user= -p "$(service_pid route)")" = carol ]
	inside test -S /home/carol/.local/state/sbx/run/route.sock
	run -1 as root sbx-spawn show "$id"
	[[ $output == *computer_not_found* ]]
	remove "$id"
	sbx-services stop
}

@test "a user's own units run computers on subordinate ids, which outlive them" {
	local id
	who=alice alone=1
	systemctl enable --now sbx.target
	id=$(sbx-spawn create)
	is active "${services[@]}" sbx-computers.service
	sbx-exec -n "$id" -- sh -c 'touch file && chown 7:7 file'
	[ "$(as root inside stat -c %u \
		"/home/alice/.local/state/sbx/native/computers/$id/upper/workspace/file")" = 100007 ]
	occupy "$id"
	systemctl restart sbx.target
	occupied "$id"
	shoot sbx-spawn.service
	occupied "$id"

	systemctl stop sbx.target
	run -1 sbx-spawn ls
	[[ $output == *"systemctl --user start sbx.target"* ]]
	sbx-services start
	is active "${services[@]}"
	occupied "$id"
	remove "$id"
	sbx-services stop
	systemctl disable sbx.target
	run -1 inside pgrep -u alice '^(sbx-|provider-)'
}

@test "a user's units take over from services that a command started" {
	local id
	who=bob alone=1
	id=$(sbx-spawn create)
	occupy "$id"
	systemctl start sbx.target
	occupied "$id"
	is active "${services[@]}"
	remove "$id"
	sbx-services stop
	run -1 inside pgrep -u bob '^(sbx-|provider-)'
}
