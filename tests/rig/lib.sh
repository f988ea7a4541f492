# What the rigs share: their command line, waiting, and starting daemons.
#
# A rig defines up, and run or down where the jail's own will not do, then calls rig_main. Its DIR
# must be new or empty, outside /run and /dev/shm (the jail has its own). `down` removes DIR, and
# so does an `up` that fails, after showing the logs.
# shellcheck shell=bash

set -euo pipefail
shopt -s inherit_errexit nullglob

rigs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# await SECONDS CMD...: repeat CMD until it succeeds. Gives up early if the last daemon has ended.
await() {
	local deadline=$((SECONDS + $1)) said
	shift
	until said=$("$@" 2>&1); do
		[[ -z ${daemon_pid-} || -e /proc/$daemon_pid ]] || die "a daemon ended before: $*"
		((SECONDS < deadline)) || die "timed out on: $*: $said"
		sleep 0.05
	done
}

# daemon LOG CMD...: start CMD with none of our descriptors, since bats waits for whoever holds its.
daemon() {
	local log=$1 fd
	shift
	(
		for fd in /proc/self/fd/*; do
			fd=${fd##*/}
			((fd <= 2)) || exec {fd}>&-
		done
		exec setsid "$@"
	) </dev/null &>"$log" &
	daemon_pid=$!
	disown
}

# busybox_tree DIR: a root file system that needs no library.
busybox_tree() {
	local applet
	! ldd /bin/busybox &>/dev/null || die "needs a static /bin/busybox (busybox-static)"
	mkdir -p "$1"/{bin,dev,etc,proc,sys,tmp}
	chmod 1777 "$1/tmp"
	cp /bin/busybox "$1/bin/"
	for applet in $(/bin/busybox --list); do
		[[ -e $1/bin/$applet ]] || ln -s busybox "$1/bin/$applet"
	done
}

jail() {
	"$rigs/jail" "$1" "$dir" "${@:2}"
}

run() {
	jail run "$@"
}

down() {
	jail down
}

abandon() {
	local log
	for log in "$dir"/*.log; do
		tail -v -n 20 "$log" >&2
	done
	down
}

# rig_main UP-ARGUMENTS "$@"
rig_main() {
	local up_words verb=${2-}
	read -ra up_words <<<"$1"
	case $verb:$(($# - 2)) in
	"up:${#up_words[@]}" | down:1 | run:[2-9] | run:[1-9][0-9]*) ;;
	*)
		echo "usage: ${0##*/} up $1 | run DIR CMD... | down DIR" >&2
		exit 2
		;;
	esac
	((EUID == 0)) || die "needs root"
	dir=$(realpath -m "$3")
	shift 3

	case $verb in
	up)
		[[ ! -e $dir || -z $(ls -A "$dir") ]] || die "$dir is not empty"
		PATH=/usr/sbin:/usr/bin:/sbin:/bin:$PATH
		umask 022
		trap abandon EXIT
		up "$@"
		trap - EXIT
		;;
	run)
		[[ -e $dir/jail.pid ]] || die "$dir is not up"
		run "$@"
		;;
	down) [[ ! -e $dir/jail.cgroups ]] || down ;;
	esac
}
