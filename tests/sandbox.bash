# For the suites that look at computers from the host's side.
# shellcheck shell=bash

# sandbox_open DIR: a home whose processes can be told from others': each inherits a limit that
# nothing else sets.
sandbox_open() {
	home_open "$1"
	export LINEAGE=$((400000 + BASHPID % 400000))
	ulimit -S -q "$LINEAGE"
}

# ours NAME: the pids of this home's living processes of that name.
ours() {
	local pid
	for pid in $(pgrep -x -r D,R,S,T,t "$1"); do
		if grep -qsE "^Max msgqueue size +$LINEAGE " "/proc/$pid/limits"; then echo "$pid"; fi
	done
}

# inside COMMAND: a shell line on the computer $id.
inside() { sbx-exec -n "${id:?}" -- bash -c "$1"; }

# denied COMMAND PATTERN: it fails there, and for the right reason.
denied() {
	local said
	said=$(inside "$1" 2>&1) && echo "succeeded: $1" >&2 && return 1
	[[ $said =~ $2 ]] || { echo "$1 said: $said" >&2 && return 1; }
}

# fails_with CODE CMD...: it prints nothing but an error of that code, which is left in $said.
fails_with() {
	said=$("${@:2}" 2>&1) && echo "succeeded: ${*:2}: $said" >&2 && return 1
	[[ $said == sbx-*"($1)" ]] || { echo "not $1: $said" >&2 && return 1; }
}

listed() { sbx-spawn ls --json "$@" | jq -sc .; }
shows() { holds "$(sbx-spawn show --json "$1")" "$2"; }

# template NAME: from stdin.
template() { cat >"$SBX_HOME/etc/templates/$1.json"; }

# init_pid ID: its PID 1, as the host numbers it.
init_pid() { sed -n 's/^init \([0-9]*\):.*/\1/p' "$SBX_HOME/state/native/computers/$1/record"; }

# The cgroups of every computer that this home ever set out to make.
our_cgroups() {
	find /sys/fs/cgroup -type d -name 'sbx-*' 2>/dev/null |
		grep -Ff <(grep -rahoE '[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}' "$SBX_HOME/state/spawn")
}

# What computers have on the host, but for their files.
traces() {
	ours sbx-devd
	ours provider-native | tail -n +2
	our_cgroups
	grep -F "$SBX_HOME" /proc/self/mountinfo
	find "$SBX_HOME/run" -type s -name '*-*-*-*-*'
}

# The default pool is not left over, so it goes first.
nothing_left() {
	local left
	if service_pid route &>/dev/null && sbx-spawn pool ls --json | grep -q '"name":"default"'; then
		sbx-spawn pool rm default
		eventually nothing_left 2>/dev/null || true
	fi
	left=$(traces || true; ls -A "$SBX_HOME/state/native/computers" 2>/dev/null || true)
	[[ -z $left ]] || { echo "left: $left" >&2 && return 1; }
}

# Starts the services where no cgroup is theirs to use.
start_without_cgroups() {
	if ((EUID == 0)); then
		unshare --mount sh -c 'mount -t tmpfs -o ro none /sys/fs/cgroup && sbx-services start'
	elif sbx-run -n --memory 64M -- true 2>/dev/null; then
		lacking "root, to hide the cgroups"
	fi
}

# remove_all [OPTION...]
remove_all() { sbx-spawn ls --json | jq -r .computerId | xargs -r sbx-spawn rm "$@"; }

# The subordinate ids are the user's to kill only from the provider's user namespace.
crash() { kill -KILL "$1" 2>/dev/null || nsenter -U -t "$(victims provider)" kill -KILL "$1"; }

# slay PID...: some may have ended already.
slay() {
	local pid
	(($#)) || return 0
	kill -KILL "$@" 2>/dev/null || true
	for pid; do eventually gone "$pid"; done
}

# victims WHICH: services, provider, all, or one service.
victims() {
	case $1 in
	services) sbx-services status --json | jq .pid ;;
	provider) pgrep -P "$(service_pid spawn)" ;;
	all) victims provider && victims services ;;
	*) service_pid "$1" ;;
	esac
}

# interrupt WHICH MS CMD...: kills that long after starting the command, which may well fail.
# The workers of a provider live for milliseconds, so they are looked up at the last moment.
interrupt() {
	local pids client
	sbx-services start
	eventually sbx-run -n --warmpool none -- true
	pids=$(victims "${1/workers/provider}")
	"${@:3}" >/dev/null 2>&1 3>&- &
	client=$!
	sleep "$2e-3"
	[[ $1 != workers ]] || pids=$(pgrep -P "$pids" -x provider-native || true)
	# shellcheck disable=SC2086
	slay $pids
	wait "$client" || true
}

# The moments to kill at, in milliseconds.
moments() { if [[ -n ${SBX_TEST_FULL:-} ]]; then seq 0 40; else echo 2 5 12; fi; }
