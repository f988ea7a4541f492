#!/usr/bin/env bats
# What `make install` and `make dist` give.
# shellcheck disable=SC2016

load common
load build

setup() {
	home_open "$BATS_TEST_TMPDIR"
	root=$BATS_TEST_TMPDIR/stage
}

teardown() { home_close; }

@test "installed programs work with the checkout and the build out of sight" {
	local hide=(unshare --mount) checkout=${BATS_TEST_DIRNAME%/*}
	[[ $root != "$checkout"/* && $root != "$SBX_BUILD"/* ]] || skip "TMPDIR is in the checkout"
	# Capabilities last for the mounts only: the programs run as they would for this user.
	((EUID == 0)) || hide+=(--map-current-user --keep-caps)
	stage "$root"
	cd /
	run -0 "${hide[@]}" sh -ec '
		mount -t tmpfs tmpfs "$1"
		mount -t tmpfs tmpfs "$2"
		PATH=$0:/usr/bin:/bin exec setpriv --inh-caps=-all --ambient-caps=-all sh -ec "$3"' \
		"$root$(configured bindir)" "$SBX_BUILD" "$checkout" '
		id=$(sbx-spawn create)
		echo hello >"$SBX_HOME/file"
		sbx-cp "$SBX_HOME/file" "$id:file"
		sbx-exec -n "$id" -- cat file
		echo "{\"tool\": \"shell\", \"action\": \"exec\", \"computerId\": \"local\",
			\"args\": {\"command\": \"true\"}}" | tr -d "\n" | sbx-route --allow-local
		sbx-audit verify
		sbx-spawn rm "$id"
		sbx-services stop'
	[ "${lines[0]}" = hello ]
	holds "${lines[1]}" '.result.exitCode == 0'
}

@test "each program is installed with a manual, units name programs, and uninstall leaves nothing" {
	local program
	stage "$root"
	for program in "$root$(configured bindir)"/* "$root$(configured pkglibexecdir)"/*; do
		"$program" --version
		ls "$root$(configured mandir)"/man?/"${program##*/}".?
	done
	run -0 grep -rhoP '^ExecStart=\K\S+' "$root$(configured prefix)/lib/systemd"
	ls "${lines[@]/#/$root}"
	in_build uninstall DESTDIR="$root"
	[ -z "$(find "$root" ! -type d)" ]
}

@test "make distcheck passes" {
	[[ -n ${SBX_TEST_FULL:-} ]] || skip "is for make check-full"
	cd "$BATS_TEST_TMPDIR"
	in_build distdir distdir="$PWD/source"
	[ -z "$(find source -name '*.o' -o -name .deps -o -name .dirstamp)" ]
	cd source
	./configure --quiet
	# Without SBX_TEST_FULL, the check within does not come here again.
	env -i PATH="${PATH#"$BATS_LIBEXEC:"}" HOME="$HOME" TMPDIR="$BATS_TEST_TMPDIR" \
		make --silent --jobs "$(nproc)" distcheck SUITES='install services' 3>&-
}
