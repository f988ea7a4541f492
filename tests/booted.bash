# For suites that run sbx under systemd, in the rig that SBX_RIG names and SBX_RIG_DIR holds.
# The programs are functions here that run in the rig, so the helpers of common.bash work on it.
# shellcheck shell=bash

load build

rig() { "$BATS_TEST_DIRNAME/rig/$SBX_RIG" "$1" "$SBX_RIG_DIR" "${@:2}"; }

missing_for() {
	local -A programs=([systemd]=systemd-nspawn [guest]=qemu-system-x86_64)
	if ((EUID != 0)); then
		echo root
	elif ! command -v "${programs[$1]}" >/dev/null; then
		echo "${programs[$1]}"
	elif [[ $1 == guest && $(uname -m) != x86_64 ]]; then
		echo "an x86-64 host"
	elif [[ ! $(configured prefix) =~ ^/usr(/local)?$ ]]; then
		echo "a prefix that systemd looks in"
	fi
}

# For setup, since bats cannot skip in setup_file.
need_boot() { [[ -z ${missing:-} ]] || lacking "$missing"; }

# boot systemd|guest: alice and bob are in sbx-users, olga in sbx-admin too, and carol in neither.
boot() {
	local stage=$BATS_FILE_TMPDIR/stage etc
	export missing
	missing=$(missing_for "$1")
	[[ -z $missing ]] || return 0
	stage "$stage"
	etc=$(configured sysconfdir)
	mkdir -p "$stage"/etc/{sbx/templates,sysusers.d,tmpfiles.d} "$stage$etc"
	[[ $etc == /etc ]] || ln -s /etc/sbx "$stage$etc/sbx"
	printf '%s\n' 'u olga 1002 - /home/olga' 'u carol 1003 - /home/carol' \
		'm '{alice,bob,olga}' sbx-users' 'm olga sbx-admin' >"$stage/etc/sysusers.d/tests.conf"
	printf 'd /home/%s 0700 %s\n' olga olga carol carol >"$stage/etc/tmpfiles.d/tests.conf"
	export SBX_RIG=$1 SBX_RIG_DIR=$BATS_FILE_TMPDIR/rig
	rig up "$stage"
}

halt() { [[ ! -d $BATS_FILE_TMPDIR/rig ]] || rig down; }

# inside CMD...: runs in the rig as $who, or root. With $alone set, without that user's groups.
inside() {
	local -A uids=([root]=0 [alice]=1000 [bob]=1001 [olga]=1002 [carol]=1003)
	local user=${who:-root} groups=--init-groups home=/home/${who:-}
	[[ -z ${alone:-} ]] || groups=--clear-groups
	[[ $user != root ]] || home=/root
	rig run setpriv --reuid "$user" --regid "$user" "$groups" env HOME="$home" \
		XDG_RUNTIME_DIR="/run/user/${uids[$user]}" ${SBX_TOKEN:+"SBX_TOKEN=$SBX_TOKEN"} \
		${home_inside:+"SBX_HOME=$home_inside"} "$@"
}

# as USER CMD...: for functions too.
as() { who=$1 "${@:2}"; }

sbx-audit() { inside sbx-audit "$@"; }
sbx-authz() { inside sbx-authz "$@"; }
sbx-exec() { inside sbx-exec "$@"; }
sbx-route() { inside sbx-route "$@"; }
sbx-run() { inside sbx-run "$@"; }
sbx-services() { inside sbx-services "$@"; }
sbx-spawn() { inside sbx-spawn "$@"; }

# The manager of $who.
manager() { [[ ${who:-root} == root ]] && echo --system || echo --user; }
systemctl() { inside systemctl "$(manager)" "$@"; }

# is STATE UNIT...
is() { [[ $(systemctl is-active "${@:2}" | sort -u) == "$1" ]]; }

journal() { as root inside journalctl --no-pager --lines 300 | grep -v 'run-.*scope' | tail -n 20; }

# put PATH TEXT
put() { inside tee "$1" <<<"$2" >/dev/null; }

# shoot UNIT: kills its main process, and waits until that has ended.
shoot() {
	local pid
	pid=$(systemctl show --value --property MainPID "$1")
	((pid > 0))
	# shellcheck disable=SC2016
	inside sh -ec 'kill -KILL "$0"; while [ -e "/proc/$0" ]; do sleep 0.05; done' "$pid"
}

# in_state STATE ID
in_state() { [[ $(sbx-spawn show --json "$2" | jq -r .state) == "$1" ]]; }

# occupy ID: leaves a process running there. occupied ID: it still runs.
occupy() { sbx-exec -n "$1" -- sh -c 'sleep 9999 >/dev/null 2>&1 & echo $! >pid'; }
# shellcheck disable=SC2016
occupied() { sbx-exec -n "$1" -- sh -c 'grep -q 9999 "/proc/$(cat pid)/cmdline"'; }

# remove ID: nothing of it is left on the host.
remove() {
	local left
	sbx-spawn rm "$1"
	left=$(as root inside find /sys/fs/cgroup /run/sbx /var/lib/sbx /home /root \
		-name bases -prune -o -name "*$1*" -print || true)
	[[ -z $left ]] || { echo "left behind: $left" >&2 && return 1; }
}
