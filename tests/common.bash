# What the suites share. `make check` puts the programs on PATH, and names the build in SBX_BUILD.
# shellcheck shell=bash

bats_require_minimum_version 1.8.0
unset SBX_TOKEN SBX_SYSTEM

# home_open DIR: services of the test's own, which the first command starts.
home_open() {
	export SBX_HOME=$1/home
	mkdir -p "$SBX_HOME/etc/templates"
}

# Removes the computers first: their files may belong to ids that this user cannot delete.
home_close() {
	unset SBX_TOKEN
	[[ -d ${SBX_HOME:-}/run ]] || return 0
	rm -f "$SBX_HOME"/etc/{policy.jq,sbx.json}
	sbx-spawn ls --json 2>/dev/null | jq -r .computerId | xargs -r sbx-spawn rm
	sbx-services stop
}

# lacking WHAT: skips the test. In CI every component is there, so it fails instead.
lacking() {
	[[ -z ${CI:-} ]] || { echo "CI lacks $*" >&2 && return 1; }
	skip "needs $*"
}

need() { command -v "$1" >/dev/null || lacking "$1"; }
need_root() { ((EUID == 0)) || lacking root; }

# need_limit memory|cpus|pids
need_limit() {
	local -A some=([memory]=64M [cpus]=1 [pids]=64)
	sbx-run -n "--$1" "${some[$1]}" -- true 2>/dev/null || lacking "a cgroup to limit $1 in"
}

# eventually CMD...: waits until it succeeds, for up to 20 s.
eventually() {
	local deadline=$((SECONDS + 20))
	until "$@"; do
		((SECONDS < deadline)) || { echo "never came true: $*" >&2 && return 1; }
		sleep 0.02
	done
}

# `! CMD` cannot fail a test, and `not CMD` can.
not() { ! "$@"; }

# request TOOL.ACTION COMPUTER-ID [ARGS [MORE]]: prints a call. ARGS and MORE are jq expressions.
request() {
	jq -nc --arg name "$1" --arg id "$2" '($name | split(".")) as [$tool, $action]
		| {id: 1, $tool, $action, args: ('"${3:-{\}}"')} + ('"${4:-{\}}"')
		| if $id == "" then . else .computerId = $id end'
}

# call ...: the same through sbx-route, with the options in ROUTE_OPTIONS. Sets and prints $reply.
call() {
	# shellcheck disable=SC2086
	reply=$(request "$@" | sbx-route ${ROUTE_OPTIONS:-})
	echo "${reply:0:2000}"
}

# holds JSON FILTER: the filter gives true, and only that.
holds() {
	[[ $(jq -c "$2" <<<"$1") == true ]] || { echo "not true: $2 of ${1:0:2000}" >&2 && return 1; }
}

# Of the last call.
gave() { holds "$reply" ".ok and (.result | $1)"; }
refused() { holds "$reply" ".ok == false and .error.code == \"$1\" and (.error | ${2:-true})"; }
field() { jq -r ".result.$1" <<<"$reply"; }

# The audit, as one array.
records() { sbx-audit ls --json "$@" | jq -sc .; }

service_pid() {
	sbx-services status --json | jq -se --arg name "sbx-$1" 'map(select(.name == $name))[0].pid'
}

# gone PID: it has ended, reaped or not.
gone() { [[ $(ps -o stat= -p "$1") != [^Z]* ]]; }

# kill_service NAME [SIGNAL]
kill_service() {
	local pid
	pid=$(service_pid "$1")
	kill "-${2:-KILL}" "$pid"
	eventually gone "$pid"
}
