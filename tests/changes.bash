# For the tests of diff and apply: a project in the current folder, and a computer $id on it.
# shellcheck shell=bash

project_open() {
	sandbox_open "$BATS_TEST_TMPDIR"
	umask 022
	export TMPDIR=$BATS_TEST_TMPDIR/tmp HOME=$BATS_TEST_TMPDIR XDG_CONFIG_HOME=
	export GIT_{AUTHOR,COMMITTER}_NAME=a GIT_{AUTHOR,COMMITTER}_EMAIL=a@example.com
	mkdir "$TMPDIR" "$BATS_TEST_TMPDIR/project"
	cd "$BATS_TEST_TMPDIR/project" || return
	echo base >file
}

project_close() {
	cd / && home_close
}

commit() { git init -qb main && git add -A && git commit -qm first; }

# Git trusts what it noted of a file only if it wrote the index later.
index_is_settled() { git update-index --force-write-index && [ .git/index -nt other ]; }

start() { id=$(sbx-spawn create --here "$@"); }

# rows [ARG...]: "STATUS PATH, ...".
rows() { (set -o pipefail && sbx-spawn diff --json "$id" "$@" | jq -sr 'map("\(.status) \(.path)") | join(", ")'); }

no_changes() {
	local said
	said=$(sbx-spawn diff "$id" 2>&1) && [[ -z $said ]] && return
	echo "changes: $said" >&2 && return 1
}

no_workers() { [ "$(ours provider-native | wc -l)" = 1 ]; }

# record KIND [PATH]: a frame that holds it.
record() {
	local size=$((${#2} ? ${#2} + 1 : 0))
	printf '%b' "\\0\\0\\0\\x$(printf %02x $((61 + size)))$1\\0\\0\\0\\x$(printf %02x $size)"
	head -c 56 /dev/zero
	[[ -z $2 ]] || printf '%s\0' "$2"
}

# converse ACTION KIND PATH: sends that one record, and prints the text of all that comes back.
converse() {
	{
		echo '{"hello":{}}'
		request "computer.$1" "$id" '{mount: 0}' '{stream: true}'
		record "$2" "$3"
		record e ''
	} | socat -t 20 - "UNIX-CONNECT:$SBX_HOME/run/route.sock" | tr -cd '[:print:]'
}

none_listed() { [ "$(listed)" = '[]' ]; }

# tree DIR: all that a patch can tell of it.
tree() (
	cd "$1" || return
	find . -path ./.git -prune -o -type f -perm -u+x -printf 'runs %p\0' -o -printf '%y %p %l\0' |
		LC_ALL=C sort -z | tr '\0' '\n' | LC_ALL=C cat -v
	find . -path ./.git -prune -o -type f -print0 | LC_ALL=C sort -z | xargs -r0 sha256sum | LC_ALL=C cat -v
)
