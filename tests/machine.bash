# For the suites that drive tools: one set of services and one computer, $ID, for a whole file.
# shellcheck shell=bash disable=SC2154

setup_file() {
	home_open "$BATS_FILE_TMPDIR"
	ID=$(sbx-spawn create --name box)
	export ID
}

teardown_file() { home_close; }

# Each test has an empty folder here, and an empty workspace there.
setup() { cd "$BATS_TEST_TMPDIR" || return; }

teardown() {
	local pid
	[[ ! -S tmux ]] || screen kill-server || true
	for pid in "${started[@]}"; do
		kill -KILL "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	chmod -R u+rwX "$BATS_TEST_TMPDIR"
	inside 'kill -KILL -1 2>/dev/null; cd /; rm -rf /workspace'
}

# inside SCRIPT [ARG...]: runs it on the computer, without input.
inside() { sbx-exec -n "$ID" -- bash -c "$1" bash "${@:2}"; }

# on TOOL.ACTION [ARGS [MORE]]: a call to the computer.
on() { call "$1" "$ID" "${@:2}"; }

# to TOOL.ACTION [ARGS]: the same with the handle that `begin` got.
to() { on "$1" "${2:-}" "$handle"; }

# begin shell.start|terminal.open [ARGS]
begin() {
	on "$@"
	gave '.pid > 1'
	handle=$(jq -c '.result | del(.pid)' <<<"$reply")
}

# background CMD...: starts it on our stdin, and sets $pid. It ends with the test at the latest.
background() {
	"$@" <&0 3>&- &
	pid=$!
	started+=("$pid")
}

# ends_with STATUS: waits for the last `background`.
ends_with() {
	local status=0
	wait "$pid" || status=$?
	unset 'started[-1]'
	((status == $1)) || { echo "it ended with $status, not $1" >&2 && return 1; }
}

# running COMMAND-LINE: on the computer.
running() { sbx-exec -n "$ID" -- pgrep -fx "$1" >/dev/null; }

listening() { [[ $(inside "ss -Hltn sport = $1") ]]; }

# same GOT WANTED
same() { [[ $1 == "$2" ]] || { printf 'got:    %q\nwanted: %q\n' "$1" "$2" >&2 && return 1; }; }

# has TEXT PART
has() { [[ $1 == *"$2"* ]] || { printf 'no %q in %q\n' "$2" "$1" >&2 && return 1; }; }

# peak_below PID MIB. The sanitizers keep freed memory, so with them this says nothing.
peak_below() {
	! grep -q libasan "/proc/$1/maps" 2>/dev/null || return 0
	awk -v most="$2" '/^VmHWM/ { print; fits = $2 < most * 1024 } END { exit !fits }' \
		"/proc/$1/status"
}

# stalled COMMAND-NAME: it has written on the computer, and between two looks wrote no more.
stalled() {
	local look="grep wchar /proc/\$(pgrep -x $1)/io" before
	before=$(inside "$look") && [[ $before != *' 0' && $(inside "$look") == "$before" ]]
}

# screen ARG...: a tmux of the test's own.
screen() { tmux -S "$BATS_TEST_TMPDIR/tmux" -f /dev/null "$@" 3>&-; }
