# Fork and snapshot a running computer that has written 10 MB over an image of 1 GB.
# shellcheck shell=bash

builder=$(sbx-spawn create)
sbx-exec -n "$builder" -- sh -c 'mkdir /opt/data && head -c 1G /dev/urandom | split -b 100K -a 4 - /opt/data/'
image=$(sbx-spawn snapshot "$builder")
sbx-spawn rm "$builder"
defer sbx-image gc
defer sbx-image rm "$image"

# writer FILE-SIZE: a computer with 10 MB in such files, and a process to freeze.
writer() {
	local id
	id=$(sbx-spawn create --image "$image")
	sbx-exec -n "$id" -- sh -c "head -c 10M /dev/urandom | split -b $1 -a 4; sleep 1d >/dev/null 2>&1 &"
	echo "$id"
}

fork_ms() {
	settle
	elapsed_ms sbx-spawn fork --name copy "$1"
	sbx-spawn rm copy
}

snapshot_ms() {
	settle
	elapsed_ms sbx-spawn snapshot --name copy "$1"
	sbx-image rm copy >&2
}

large=$(writer 1M) small=$(writer 10K)
defer sbx-spawn rm "$large" "$small"
for _ in {1..9}; do
	sample sbx.large fork_ms "$large"
	sample sbx.small fork_ms "$small"
	sample sbx.snapshot snapshot_ms "$large"
done

row 'fork, 10 MB in 10 files' ms sbx.large - '<= 50'
row 'fork, 10 MB in 1024 files' ms sbx.small - '<= 50'
row 'snapshot, 10 MB in 10 files' ms sbx.snapshot -
