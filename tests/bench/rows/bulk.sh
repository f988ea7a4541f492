# 1 GiB each way, as a stream and as a file. Memory counts as constant if its peak for 1 GiB is
# close to its peak for 64 MiB.
# shellcheck shell=bash source-path=SCRIPTDIR/..

source "${bench:?}/ssh.sh"
id=$(sbx-spawn create)
client=("$(type -P time)" --append --format %M --output "${work:?}/client.kb")

# For each contender: run a command there, copy, and name the file there for each of the two.
sbx_run() { "${client[@]}" sbx-exec "$id" -- "$@"; }
sbx_copy() { "${client[@]}" sbx-cp "$@"; }
ssh_run() { ssh -F "$work/ssh/config" peer "$@"; }
ssh_copy() { scp -q -F "$work/ssh/config" "$@"; }
declare -A far=([sbx]=$id:/workspace/far [ssh]=peer:far)

zeros=(dd if=/dev/zero bs=1M status=none)

# The four ways. Each takes a contender and a size in MiB, and prints how many bytes arrived.
stream_in() { "${zeros[@]}" count="$2" | "$1_run" wc -c; }
stream_out() { "$1_run" "${zeros[@]}" count="$2" | wc -c; }
copy_in() { "$1_copy" "$work/$2" "${far[$1]}" && "$1_run" stat -c %s far; }
copy_out() { "$1_copy" "${far[$1]}" "$work/back" && stat -c %s "$work/back"; }
ways=(stream_in stream_out copy_in copy_out)

# mib_per_s WAY CONTENDER MIB
mib_per_s() {
	local start=$EPOCHREALTIME bytes
	bytes=$("$@")
	calculate "$3 / ($EPOCHREALTIME - $start)"
	((bytes == $3 << 20)) || die "$*: $bytes bytes arrived"
	if [[ $1 == copy_out ]]; then
		cmp "$work/$3" "$work/back" >&2
		rm "$work/back"
		"$2_run" rm far
	fi
}

# The services, and the computer's own end of the stream.
servers() {
	sbx-services status --json | jq '.pid | numbers | select(. > 0)'
	pgrep --exact sbx-devd || true
}

# transfer SERIES MIB: one round of sbx, with the peaks of memory that it reached.
transfer() {
	local pid way statuses=()
	: >"$work/client.kb"
	for pid in $(servers | sort -u); do
		echo 5 >"/proc/$pid/clear_refs"
		statuses+=("/proc/$pid/status")
	done
	for way in "${ways[@]}"; do
		sample "$1.$way" mib_per_s "$way" sbx "$2"
	done
	sample "$1.client" calculate "$(sort -n "$work/client.kb" | tail -n 1) / 1024"
	# shellcheck disable=SC2016
	sample "$1.services" awk '/^VmHWM/ { kb += $2 } END { print kb / 1024 }' "${statuses[@]}"
}

# Random, so that no copy can skip holes; on disk already, so that no round pays for writing it.
defer rm -f "$work/64" "$work/1024"
for mib in 64 1024; do
	dd if=/dev/urandom of="$work/$mib" bs=1M count="$mib" iflag=fullblock conv=fsync status=none
done

# First, while no larger transfer can have left the services grown.
transfer 64MiB 64
for _ in {1..3}; do
	transfer sbx 1024
	for way in "${ways[@]}"; do
		sample "ssh.$way" mib_per_s "$way" ssh 1024
	done
done

row '1 GiB into sbx-exec' MiB/s {sbx,ssh}.stream_in '>= 2'
row '1 GiB out of sbx-exec' MiB/s {sbx,ssh}.stream_out '>= 2'
row '1 GiB in by sbx-cp' MiB/s {sbx,ssh}.copy_in '>= 2'
row '1 GiB out by sbx-cp' MiB/s {sbx,ssh}.copy_out '>= 2'
row '1 GiB, peak RSS of client' MiB {sbx,64MiB}.client '<= 1.25'
row '1 GiB, peak RSS of services' MiB {sbx,64MiB}.services '<= 1.25'
