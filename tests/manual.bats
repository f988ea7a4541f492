#!/usr/bin/env bats
# The manual and the README: their examples run and print what they show, and they miss nothing.

load origin

setup() {
	source_dir=$BATS_TEST_DIRNAME/..
	pages=$SBX_BUILD/out/share/man
	control_setup
	mkdir "$BATS_TEST_TMPDIR/work"
	cd "$BATS_TEST_TMPDIR/work" || return
}

teardown() {
	control_teardown
	SBX_HOME=$BATS_TEST_TMPDIR/work/trial home_close
}

# replay SESSION: runs its lines that start with "$ " or "> ". They must succeed, and print its
# other lines, in which "..." is any text within the line.
replay() {
	local script wanted got i
	script=$(sed -n 's/^[$>] //p' <<<"$1")
	mapfile -t wanted < <(sed '/^[$>] /d' <<<"$1")
	[ -n "$script" ]
	run -0 bash -euo pipefail -c "$script" 3>&-
	mapfile -t got <<<"$output"
	[ "${#got[@]}" = "${#wanted[@]}" ]
	for i in "${!wanted[@]}"; do
		grep -qx -- "$(sed 's/[][\\.*^$]/\\&/g; s/\(\\\.\)\{3\}/.*/g' <<<"${wanted[i]}")" \
			<<<"${got[i]}" || { echo "wanted: ${wanted[i]}" && return 1; }
	done
}

# blocks PAGE SECTION: the literal blocks there, as a reader sees them.
blocks() {
	awk -v heading="# $2" '
		/^```/ { inside = !inside; next }
		!inside && /^# / { wanted = $0 == heading }
		inside && wanted' "$source_dir/man/$1.scd" | sed 's/\\\(.\)/\1/g'
}

examples() { replay "$(blocks "$1" EXAMPLES)"; }

# offline CMD...: the hosts that it names are neither looked up nor reached.
offline() {
	need curl
	origin_start
	"$@"
	seen 'length == 0'
}

# text PAGE: as plain text, with no line broken.
text() { LC_ALL=C MANWIDTH=2000 man -l "$pages/man${1##*.}/$1" | tr -s ' '; }

# shows TEXT WORD...: each stands in it, and not just as part of a longer word.
shows() {
	local word
	(($# > 1))
	for word in "${@:2}"; do
		grep -qE -- "(^|[^-[:alnum:]_])$word([^-[:alnum:]_]|\$)" <<<"$1" ||
			{ echo "missing: $word" && return 1; }
	done
}

@test "the README's examples" {
	offline replay "$(awk '/^```/ { inside = $0 == "```console"; next } inside' "$source_dir/README.md")"
}

@test "the examples of provider-native(8)" { examples provider-native.8; }
@test "the examples of sbx(7)" { examples sbx.7; }
@test "the examples of sbx-audit(1)" { examples sbx-audit.1; }
@test "the examples of sbx-authz(1)" { examples sbx-authz.1; }
@test "the examples of sbx-browser(1)" { need chromium-headless-shell && examples sbx-browser.1; }
@test "the examples of sbx-cdprelay(1)" { examples sbx-cdprelay.1; }
@test "the examples of sbx-changes(7)" { examples sbx-changes.7; }
@test "the examples of sbx-cp(1)" { examples sbx-cp.1; }
@test "the examples of sbx-desktop(1)" { need Xvfb && need xterm && examples sbx-desktop.1; }
@test "the examples of sbx-devd(1)" { examples sbx-devd.1; }
@test "the examples of sbx-egressd(1)" { offline examples sbx-egressd.1; }
@test "the examples of sbx-exec(1)" { examples sbx-exec.1; }
@test "the examples of sbx-image(1)" { examples sbx-image.1; }
@test "the examples of sbx-policy(5)" { examples sbx-policy.5; }
@test "the examples of sbx-port(1)" { need socat && need ss && examples sbx-port.1; }
@test "the examples of sbx-protocol(7)" { need socat && examples sbx-protocol.7; }
@test "the examples of sbx-route(1)" { examples sbx-route.1; }
@test "the examples of sbx-run(1)" { examples sbx-run.1; }
@test "the examples of sbx-security(7)" { examples sbx-security.7; }
@test "the examples of sbx-services(1)" { examples sbx-services.1; }
@test "the examples of sbx-spawn(1)" { examples sbx-spawn.1; }
@test "the examples of sbx-template(5)" { examples sbx-template.5; }
@test "the examples of sbx.json(5)" { examples sbx.json.5; }

@test "every page is built, is in the README, and has its examples run here" {
	local file page
	for file in "$source_dir"/man/*.scd; do
		page=$(basename "$file" .scd)
		echo "$page"
		[ -s "$pages/man${page##*.}/$page" ]
		grep -qF "(man/$page.scd)" "$source_dir/README.md"
		not grep -qx '# EXAMPLES' "$file" || grep -qF "examples $page;" "$BATS_TEST_FILENAME"
	done
}

@test "every page renders without a warning" {
	local page
	need man
	for page in "$pages"/man?/*; do
		echo "$page"
		LC_ALL=C.UTF-8 MANWIDTH=80 run -0 --separate-stderr man --warnings=w -l "$page"
		[ -z "$stderr" ]
		shows "$output" NAME 'SEE ALSO'
	done
}

@test "every reference to a page of ours leads to one" {
	local page count=0
	while read -r page; do
		echo "$page"
		[ -e "$source_dir/man/$page.scd" ]
		count=$((count + 1))
	done < <(cd "$source_dir" && cat README.md man/*.scd bin/*/*.[ch] lib/*.[ch] | tr -d '*' |
		grep -oE '\b(sbx|provider-)[-.a-z]*\([1-8]\)' | tr '(' . | tr -d ')' | sort -u)
	((count > 10))
}

@test "every command and option in a program's --help is in its page" {
	local program name page words
	need man
	for program in "$SBX_BUILD"/out/{bin,libexec/sbx}/*; do
		name=${program##*/}
		echo "$name"
		page=$(text "$(basename "$pages"/man[178]/"$name".[178])")
		shows "$page" 'EXIT STATUS' LIMITS FILES EXAMPLES
		# The create options are described once.
		[[ $name != sbx-run ]] || page+=$(text sbx-spawn.1 | sed -n '/^CREATE OPTIONS/,/^STATES/p')
		mapfile -t words < <("$program" --help |
			sed -nE 's/^usage: [^ ]+ ([a-z]+).*/\1/p; s/^ +((-.), )?(--[-a-z]+).*/\2 \3/p' |
			xargs -n 1 printf '%s\n')
		shows "$page" "${words[@]}"
	done
}

@test "sbx-protocol(7) has every action, argument and error code" {
	local words
	need man
	mapfile -t words < <(
		sbx-route tools --json | jq -r '"\(.tool).\(.action)", (.args.properties | keys[])' | sort -u
		sed -nE 's/^\tX\([A-Z_]+, ([a-z_]+)\).*/\1/p' "$source_dir/lib/error.h"
	)
	shows "${words[*]}" shell.exec maxOutputBytes internal
	shows "$(text sbx-protocol.7)" "${words[@]}"
}

@test "sbx-egressd(1) has every reason, with its status" {
	local reason status count=0
	while read -r reason status; do
		echo "$reason"
		grep -A 1 -E "^(\[\[|\|) .*\*$reason\*" "$source_dir/man/sbx-egressd.1.scd" | grep -q " $status\$"
		count=$((count + 1))
	done < <(sed -nE 's/^\tX\([A-Z_]+, ([a-z_]+), [a-z]+, ([0-9]+)\).*/\1 \2/p' "$source_dir/bin/sbx-egressd/egressd.h")
	((count > 10))
}

@test "sbx.json(5) has every setting" {
	local words
	need man
	mapfile -t words < <(sed -nE 's/^\t\{ "([a-zA-Z]+)", SBX_.*/\1/p' "$source_dir/lib/service/config.c")
	shows "${words[*]}" egress computers
	shows "$(text sbx.json.5)" "${words[@]}"
}

@test "sbx-template(5) shows the built-in template" {
	[ "$(blocks sbx-template.5 DESCRIPTION | jq -S .)" = "$(jq -S . "$source_dir/etc/templates/default.json")" ]
}
