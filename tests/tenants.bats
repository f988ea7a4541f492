#!/usr/bin/env bats
# Mounts, volumes and pools on the system service, where the provider is root and callers are not.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load common
load booted

setup_file() { boot systemd; }

teardown_file() { halt; }

setup() {
	need_boot
	systemctl start sbx.target
	inside sh -ec 'rm -rf /srv/p; mkdir -p /srv/p/closed; cd /srv/p
		echo mine >mine; echo team >team; echo open >open; echo shut >shut; echo in >closed/in
		chown alice:alice . mine; chown alice:sbx-users team; chown bob:bob open shut closed
		chmod 600 mine team shut; chmod 700 closed'
}

teardown() {
	[[ ${SBX_RIG_DIR:-} ]] || return 0
	unset SBX_TOKEN who
	[[ $BATS_TEST_COMPLETED ]] || journal
}

@test "a mount gives the caller's own rights and no more, in every mode" {
	local mode
	for mode in cow ro rw; do
		run -0 as alice sbx-run -n --mount "/srv/p:/p:$mode" -- sh -c 'cd /p
			for f in mine team open shut closed/in; do cat $f 2>/dev/null || echo no; done
			for f in mine team open shut; do
				chmod 666 $f 2>/dev/null && echo changed || echo no
			done 2>&1' 2>/dev/null
		[ "${lines[*]:0:5}" = "mine team open no no" ]
		if [[ $mode == ro ]]; then
			[ "${lines[*]:5:4}" = "no no no no" ]
		else
			[ "${lines[*]:5:4}" = "changed changed no no" ]
		fi
	done
	[ "$(inside stat -c %a /srv/p/{open,shut} | xargs)" = "644 600" ]
}

@test "what is written through rw is the caller's, and cannot be given away" {
	as alice sbx-run -n --mount /srv/p:/p:rw -- sh -c 'touch /p/new && ! chown 1001 /p/new'
	[ "$(inside stat -c %U:%G /srv/p/new)" = alice:alice ]
	run -1 as bob sbx-run -n --mount /srv/p:/p:rw -- touch /p/intruder
	inside test ! -e /srv/p/intruder
}

@test "a source that the caller cannot open is refused, whatever its client says" {
	local source
	for source in /srv/p/closed /srv/p/closed/in /srv/p/shut /var/lib/sbx /run/sbx /etc/sbx; do
		who=alice ROUTE_OPTIONS=--allow-local call computer.create '' "{mounts: [\"$source:/p:ro\"]}"
		refused permission_denied
	done
	[ -z "$(as alice sbx-spawn ls --json)" ]
}

@test "a mount that holds the system's folders does not show them" {
	put /etc/sbx/sbx.json '{}'
	inside install -m 640 /etc/passwd /etc/roots
	run -0 as alice sbx-run -n --mount /etc:/e:ro  -- sh -c \
		'ls -A /e/sbx 2>/dev/null; cat /e/roots 2>&1; test -s /e/passwd'
	[ "$output" = "cat: /e/roots: Permission denied" ]
}

@test "a start opens the source again as the caller, and as it is now" {
	local id
	id=$(as alice sbx-spawn create --mount /srv/p:/p:ro)
	as alice sbx-spawn stop "$id"
	inside sh -c 'chown bob /srv/p && chmod 700 /srv/p'
	run -1 as olga sbx-spawn start "$id"
	[[ $output == *"mount /srv/p"*"(permission_denied)" ]]
	inside chown alice /srv/p
	as alice sbx-spawn start "$id"
	[ "$(as alice sbx-exec -n "$id" -- cat /p/mine)" = mine ]
	remove "$id"
}

@test "a token mounts with the rights of who minted it, not of who holds it" {
	SBX_TOKEN=$(as alice sbx-authz token --mount /srv/p:/p:ro)
	run -0 as root sbx-run -n -- sh -c 'cat /p/mine; ! cat /p/shut 2>/dev/null'
	[ "$output" = mine ]
}

@test "volumes, snapshots and forks stay within their account" {
	local id snapshot
	id=$(as alice sbx-spawn create --volume data:/data)
	as alice sbx-exec -n "$id" -- sh -c 'echo hers | tee /data/f >f && chown 7:8 f /data/f'
	[ -z "$(as bob sbx-run -n --volume data:/data -- ls /data)" ]
	snapshot=$(as alice sbx-spawn snapshot "$id" 2>/dev/null)
	[ "$(as alice sbx-run -n --image "$snapshot" --volume data:/data -- stat -c %u:%g f /data/f | xargs)" = "7:8 7:8" ]
	run -125 as bob sbx-run -n --image "$snapshot" -- cat f
	run -1 as olga sbx-spawn fork "$id"
	[[ $output == *"(not_owner)" ]]
	remove "$id"
}

@test "a user reviews and applies changes with its own rights" {
	local id
	id=$(as alice sbx-spawn create --mount /srv/p:/workspace)
	as alice sbx-exec -n "$id" -- sh -c 'echo more >>mine; echo new >new'
	[ "$(as alice sbx-spawn diff --json "$id" | jq -r .path | xargs)" = "mine new" ]
	as alice sbx-spawn apply "$id"
	[ "$(inside stat -c %U:%s /srv/p/{mine,new} | xargs)" = "alice:10 alice:4" ]
	remove "$id"
}

@test "files outlast the end of every unit" {
	local id
	id=$(as alice sbx-spawn create)
	as alice sbx-exec -n "$id" -- sh -c 'echo kept >f'
	systemctl stop sbx.target sbx-computers.service
	systemctl start sbx.target
	as alice eventually in_state crashed "$id"
	as alice sbx-spawn start "$id"
	[ "$(as alice sbx-exec -n "$id" -- cat f)" = kept ]
	remove "$id"
}
