#!/usr/bin/env bats
# sbx as an ordinary user. Root runs the other suites' essential tests as one, of either kind.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load common
load sandbox

USER_ID=54321

teardown() {
	home_close
	[[ -z ${stage:-} ]] || rm -rf "$stage"
}

# stage_user SUBORDINATE-IDS: a copy of the project and an /etc, for a user that the host lacks.
stage_user() {
	((EUID == 0)) || skip "the other suites run as an ordinary user already"
	stage=$(mktemp -d)
	mkdir "$stage"/{etc,project,tmp}
	tar c -C "$BATS_TEST_DIRNAME/.." --exclude '*.[oa]' --exclude ./out --exclude ./.git \
		--exclude './sbx-*' . | tar x -C "$stage/project"
	cp -r "$SBX_BUILD/out" "$stage"
	{ cat /etc/passwd && echo "tester:x:$USER_ID:$USER_ID::$stage:/bin/sh"; } >"$stage/etc/passwd"
	echo "$1" | tee "$stage/etc/subuid" >"$stage/etc/subgid"
	chmod -R a+rX "$stage"
	chown "$USER_ID" "$stage/tmp"
}

stage_user_with_ids() {
	need newuidmap
	[[ -e /etc/subuid && -e /etc/subgid ]] || lacking /etc/subuid
	stage_user tester:900000000:65536
}

as_user() {
	unshare --mount sh -ec 'for file in "$0"/etc/*; do
			[ ! -e "/etc/${file##*/}" ] || mount --bind "$file" "/etc/${file##*/}"
		done; cd "$0"; exec "$@"' "$stage" \
		setpriv --reuid "$USER_ID" --regid "$USER_ID" --clear-groups \
		env -i PATH="$stage/out/bin:/usr/local/bin:/usr/bin:/bin" HOME="$stage" \
		TMPDIR="$stage/tmp" SBX_TEST_FULL="${SBX_TEST_FULL:-}" "$@" 3>&-
}

# root_inside_is UID: as the host sees it.
root_inside_is() {
	[ "$(as_user SBX_HOME="$stage/tmp/home" sh -ec 'id=$(sbx-spawn create)
		stat -c %u "$SBX_HOME/state/native/computers/$id/upper"
		sbx-spawn rm "$id"; sbx-services stop')" = "$1" ]
}

essentials() {
	as_user bats --filter-tags essential \
		project/tests/{spawn,isolation,limits,recovery,egress,secrets,changes}.bats
}

@test "the essentials hold for a user with one id" {
	stage_user ''
	root_inside_is "$USER_ID"
	essentials
}

@test "the essentials hold for a user with subordinate ids" {
	stage_user_with_ids
	root_inside_is 900000000
	essentials
}

images() { as_user bats --filter-tags essential project/tests/image{,-pull,-run}.bats; }

@test "images work for a user with one id" {
	stage_user ''
	images
}

@test "images work for a user with subordinate ids" {
	stage_user_with_ids
	images
}

lifecycle() {
	as_user bats --filter-tags essential project/tests/{templates,pools,lifecycle,snapshots,mounts,helpers}.bats
}

@test "the lifecycle holds for a user with one id" {
	stage_user ''
	lifecycle
}

@test "the lifecycle holds for a user with subordinate ids" {
	stage_user_with_ids
	lifecycle
}

# The limit is that of a user namespace of our own, in which we are an ordinary user.
@test "where user namespaces are forbidden, the error gives the cure" {
	sandbox_open "$BATS_TEST_TMPDIR"
	unshare --map-user "$USER_ID" --map-group "$USER_ID" --keep-caps sh -ec '
		echo 0 >/proc/sys/user/max_user_namespaces
		exec setpriv --inh-caps -all --ambient-caps -all sbx-services start'
	for _ in first again; do
		fails_with unsupported sbx-run -n -- touch "$BATS_TEST_TMPDIR/ran"
		[[ $said == *user.max_user_namespaces* || $said == *AppArmor* ]]
	done
	[ ! -e "$BATS_TEST_TMPDIR/ran" ]
	eventually nothing_left
	[ "$(listed)" = '[]' ]
}
