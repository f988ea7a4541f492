# What the suites of the router, of sbx-authz and of sbx-audit share.
# shellcheck shell=bash
# shellcheck source=tests/common.bash
source "$BATS_TEST_DIRNAME/common.bash"

# Services for this test alone, and a host file that no call but one on `local` could make.
control_setup() {
	home_open "$BATS_TEST_TMPDIR"
	mark=$BATS_TEST_TMPDIR/ran
	started=()
}

control_teardown() {
	((${#started[@]} == 0)) || kill "${started[@]}" 2>/dev/null || true
	home_close
}

remove_images() {
	local image owner
	sbx-image ls --json | jq -r '"\(.imageId) \(.owner)"' | while read -r image owner; do
		sbx-image rm "$image" 2>/dev/null || sbx-image rm --account "$owner" "$image"
	done
}

# background CMD...: starts it on the caller's stdin, to be ended with the test. Its pid is $!.
background() {
	"$@" <&0 3>&- &
	started+=($!)
}

# with TOKEN CMD...
with() { SBX_TOKEN=$1 "${@:2}"; }

# fails CODE CMD...: the command fails with that typed error.
fails() {
	local said
	if said=$("${@:2}" 2>&1 >/dev/null </dev/null) || [[ $said != *"($1)" ]]; then
		echo "did not fail with $1: ${*:2}: $said" >&2
		return 1
	fi
	echo "$said"
}

# is GOT WANTED
is() { [[ $1 == "$2" ]] || { printf 'got:    %q\nwanted: %q\n' "$1" "$2" >&2 && return 1; }; }

# contains TEXT PART
contains() { [[ $1 == *"$2"* ]] || { echo "no \"$2\" in: ${1:0:2000}" >&2 && return 1; }; }

# attempt COMPUTER-ID [MORE]: a call that leaves $mark wherever it runs.
attempt() {
	call shell.exec "$1" "{command: \"mkdir -p '${mark%/*}' && touch '$mark'\"}" "${2:-{\}}"
}

# ran_nowhere COMPUTER-ID...: neither here nor on those computers.
ran_nowhere() {
	local id
	[[ ! -e $mark ]] || return
	for id; do sbx-exec -n "$id" -- test ! -e "$mark" || return; done
}

# has COMPUTER-ID PATH
has() { sbx-exec -n "$1" -- test -e "$2"; }

# For a command inside a computer: says that it has begun, and waits until `release`.
# shellcheck disable=SC2034
HOLD='touch begun; until [ -e go ]; do sleep 0.02; done'
release() { sbx-exec -n "$1" -- touch go; }

# session_open [OPTION...]: one sbx-route that stays, for `send`, `receive` and `ask`.
session_open() {
	local dir=$BATS_TEST_TMPDIR
	mkfifo "$dir/calls" "$dir/replies"
	sbx-route "$@" <"$dir/calls" >"$dir/replies" 3>&- &
	started+=($!)
	exec {to_session}>"$dir/calls" {from_session}<"$dir/replies"
}

session_kill() {
	kill -KILL "${started[0]}"
	wait "${started[0]}" 2>/dev/null || true
}

send() { request "$@" >&"$to_session"; }
receive() { read -r -t 30 -u "$from_session" reply && echo "${reply:0:2000}"; }
ask() { send "$@" && receive; }

# on_socket: stdin and stdout to the router's socket. It half-closes, and waits for the router.
on_socket() { (cd "$SBX_HOME/run" && socat -t 60 - UNIX-CONNECT:route.sock); }

# settings JQ-EXPRESSION
settings() {
	jq -n "$1" >"$SBX_HOME/etc/new.json"
	mv "$SBX_HOME/etc/new.json" "$SBX_HOME/etc/sbx.json"
}

policy() {
	printf '%s\n' "$1" >"$SBX_HOME/etc/new.jq"
	mv "$SBX_HOME/etc/new.jq" "$SBX_HOME/etc/policy.jq"
}

# sql SERVICE STATEMENTS
sql() { sqlite3 -cmd '.timeout 10000' "$SBX_HOME/state/$1/$1.db" "$2"; }

# on_record FILTER: holds of the audit, as one array.
# shellcheck disable=SC2119
on_record() { holds "$(records)" "$1"; }
soon_on_record() { eventually on_record "$1" 2>/dev/null || on_record "$1"; }

# lock_audit: another process holds the audit's write lock until `unlock_audit`.
lock_audit() {
	local dir=$BATS_TEST_TMPDIR
	mkfifo "$dir/statements"
	sqlite3 -cmd '.timeout 10000' "$SBX_HOME/state/audit/audit.db" \
		<"$dir/statements" >"$dir/locked" 3>&- &
	locker=$!
	started+=("$locker")
	exec {to_locker}>"$dir/statements"
	echo "BEGIN IMMEDIATE; SELECT 'locked';" >&"$to_locker"
	eventually test -s "$dir/locked"
}

unlock_audit() {
	echo .quit >&"$to_locker"
	wait "$locker"
}
