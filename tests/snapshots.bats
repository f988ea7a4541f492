#!/usr/bin/env bats
# Snapshots and forks: the files of one instant, exactly, for their own account.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load lifecycle

# copies: the ids of a fork of $id, and of a computer from a snapshot of it.
copies() {
	local snapshot
	sbx-spawn fork "$id" && snapshot=$(sbx-spawn snapshot "$id") && sbx-spawn create --image "$snapshot"
}

# in_copies CMD...: succeeds with $id as each of those.
in_copies() {
	local ids copy
	ids=$(copies)
	for copy in $ids; do id=$copy "$@"; done
	# shellcheck disable=SC2086
	sbx-spawn rm $ids
}

# from_name NAME: sets $id to a computer from that image, which is not looked for in a registry.
from_name() {
	call computer.create '' "{image: \"$1\", pull: false}"
	id=$(field computerId)
	gave true
}

has_fingerprint() { is "$(fingerprint)" "$1"; }
snapshots_are() { is "$(sbx-image ls --json | wc -l)" "$1"; }
layers_are() { is "$(find "$SBX_HOME/state/image/layers" -mindepth 1 -maxdepth 1 | wc -l)" "$1"; }

# bats test_tags=essential
@test "a copy has owners, modes, times, hard links, holes, FIFOs and odd names as they were" {
	id=$(sbx-spawn create)
	populate
	wanted=$(fingerprint)
	in_copies has_fingerprint "$wanted"
	has_fingerprint "$wanted"
	state_is running
}

# bats test_tags=essential
@test "a copy is of one instant, while a writer runs that goes on afterwards" {
	id=$(sbx-spawn create)
	inside 'mkdir many.{1..9}; touch many.{1..9}/{1..50}'
	start_writer many.{1..9}/count
	agrees() {
		holds "$(inside 'stat -c %s first */count' | jq -sc .)" 'length == 10 and max - min <= 1'
		not inside 'pgrep perl'
	}
	for _ in 1 2 3; do
		in_copies agrees
		still_writes
	done
}

# bats test_tags=essential
@test "a snapshot of a snapshot keeps deletions and replaced folders, and outlives the first" {
	id=$(sbx-spawn create)
	inside 'mkdir -p gone/in replaced becomes-file kept; touch {gone/in,replaced,becomes-file,kept}/old becomes-folder
		rm /etc/group'
	first=$(sbx-spawn snapshot "$id")
	sbx-spawn rm "$id"
	id=$(sbx-spawn create --image "$first")
	inside 'set -e; rm -r gone replaced becomes-*; mkdir replaced becomes-folder; mv kept moved
		touch replaced/new becomes-file'
	list='find . -mindepth 1 -printf "%P:%y\n" | sort; test -e /etc/group || echo no-group'
	wanted='becomes-file:f becomes-folder:d moved/old:f moved:d replaced/new:f replaced:d no-group'
	in_copies says "$list" "$wanted"
	second=$(sbx-spawn snapshot "$id")
	sbx-spawn rm "$id"
	sbx-image rm "$first"
	sbx-image gc
	id=$(sbx-spawn create --image "$second")
	says "$list" "$wanted"
}

@test "a copy and its original go their own ways, each under its own name" {
	id=$(sbx-spawn create)
	inside 'echo original >file'
	ids=$(copies)
	inside 'echo changed >file'
	sbx-spawn rm "$id"
	for id in $ids; do
		says 'echo $HOSTNAME >>file; cat file; getent hosts $HOSTNAME | wc -l' "original ${id:0:8} 1"
	done
}

# bats test_tags=essential
@test "a paused, stopped or crashed computer can be copied, and stays so" {
	id=$(sbx-spawn create)
	start_writer
	sbx-spawn pause "$id"
	in_copies says 'stat -c %s first' "$(written)"
	state_is paused Paused
	is_frozen
	sbx-spawn stop "$id"
	in_copies says 'stat -c %s first' "$(written)"
	state_is stopped Stopped
	sbx-spawn start "$id"
	crash "$(init_pid "$id")"
	comes_to crashed Crashed
	in_copies says 'stat -c %s first' "$(written)"
	state_is crashed Crashed
}

@test "a snapshot's name stands for the latest of that name, and a bad one makes none" {
	id=$(sbx-spawn create)
	for name in 'two words' '' host; do run ! sbx-spawn snapshot --name "$name" "$id"; done
	snapshots_are 0
	for version in 1 2; do
		inside "echo $version >file"
		sbx-spawn snapshot --name base "$id"
		from_name base
		says 'cat file' "$version"
	done
}

@test "a key makes one fork or snapshot, and other options under it are a conflict" {
	id=$(sbx-spawn create)
	fork=$(sbx-spawn fork --key once "$id")
	snapshot=$(sbx-spawn snapshot --key twice "$id")
	kill_service spawn
	is "$(sbx-spawn fork --key once "$id")" "$fork"
	is "$(sbx-spawn snapshot --key twice "$id")" "$snapshot"
	fails conflict sbx-spawn fork --key once --name other "$id"
	fails conflict sbx-spawn fork --key once "$fork"
	fails conflict sbx-spawn snapshot --key twice --name other "$id"
	count_is 2
	snapshots_are 1
}

@test "a fork has its parent's variables, limits and labels, and not its name or expiry" {
	parent=$(sbx-spawn create --name parent --env A=a --pids 77 --capabilities shell --label a=1 --ttl 1h)
	fails conflict sbx-spawn fork --name parent "$parent"
	count_is 1
	id=$(sbx-spawn fork --label b=2 parent)
	shows "$id" '.name == null and .limits.pids == 77 and .capabilities == ["shell"]
		and .labels == {a: "1", b: "2"} and (has("shutdownTime") | not)'
	says 'echo $A' a
	id=$(sbx-spawn fork --ttl 0.1s parent)
	comes_to destroyed Expired
}

# bats test_tags=essential
@test "a fork has its parent's rules and secrets as its own, and a snapshot has neither" {
	create_with_secret
	parent=$id
	sbx-egressd allow "$id" "b.test:$HTTP_PORT"
	snapshot=$(sbx-spawn snapshot "$id")
	id=$(sbx-spawn fork "$id")
	sbx-egressd deny "$parent" a.test
	sbx-spawn rm "$parent"
	reaches a.test
	reaches b.test
	is_kept_from other.test
	sends_secret fork
	id=$(sbx-spawn create --image "$snapshot")
	says 'echo $KEY' ''
	is_kept_from a.test
}

# bats test_tags=essential
@test "a fork keeps the changes to a cow mount, and a snapshot says that it does not" {
	mkdir project
	echo host | tee project/{changed,deleted,same}
	id=$(sbx-spawn create --mount project:/workspace --volume data:/data)
	inside 'echo parent >changed; rm deleted; touch /data/shared'
	parent=$id id=$(sbx-spawn fork "$id")
	says 'ls . /data; cat changed; echo fork >changed' '.: changed same  /data: shared parent'
	id=$parent says 'cat changed' parent
	is "$(cat project/* | xargs)" 'host host host'
	snapshot=$(sbx-spawn snapshot "$id" 2>warning)
	grep 'leaves out mounts' warning
	is "$(sbx-run -n --image "$snapshot" -- ls)" ''
}

# bats test_tags=essential
@test "a computer with a disk limit can be copied, and its fork has the limit" {
	id=$(sbx-spawn create --disk 32M)
	inside 'echo kept >file'
	in_copies says 'cat file' kept
	shows "$(sbx-spawn fork "$id")" '.limits.disk == 32 * 1024 * 1024'
	sbx-spawn stop "$id"
	in_copies says 'cat file' kept
	remove_all
	soon no_loop_device
}

@test "a token without --manage cannot give a snapshot the name of an image" {
	agent=$(sbx-authz token --account "$(id -un)")
	id=$(with "$agent" sbx-spawn create)
	fails permission_denied with "$agent" sbx-spawn snapshot --name base "$id"
	is "$(sbx-image ls --json)" ''
	with "$agent" sbx-run -n --image "$(with "$agent" sbx-spawn snapshot "$id")" -- true
}

@test "other accounts can neither copy a computer nor use its snapshot" {
	alice=$(account alice) bob=$(account bob)
	id=$(with "$alice" sbx-spawn create)
	snapshot=$(with "$alice" sbx-spawn snapshot --name hers "$id")
	for action in snapshot fork; do
		fails not_owner with "$bob" sbx-spawn "$action" "$id"
		fails not_owner sbx-spawn "$action" "$id"
	done
	fails not_found with "$bob" sbx-spawn create --image "$snapshot"
	not with "$bob" from_name hers
	refused not_found
	fails not_found with "$bob" sbx-image export -o out.tar "$snapshot"
	fails not_found with "$bob" sbx-image rm "$snapshot"
	is "$(with "$bob" sbx-image ls --json)" ''
	count_is 1
	with "$alice" from_name hers
}

@test "a fork counts against the quota of computers" {
	settings '{quotas: {computers: 2}}'
	SBX_TOKEN=$(account alice) && export SBX_TOKEN
	id=$(sbx-spawn create)
	sbx-spawn fork "$id"
	fails limit_exceeded sbx-spawn fork "$id"
	folders_are 2
	inside true
}

@test "snapshots count against the quota of disk" {
	settings '{quotas: {disk: "8M"}}'
	SBX_TOKEN=$(account alice) && export SBX_TOKEN
	id=$(sbx-spawn create)
	inside 'head -c 5M /dev/urandom >big'
	sbx-spawn snapshot "$id"
	fails limit_exceeded sbx-spawn snapshot "$id"
	snapshots_are 1
	soon layers_are 1
}

# copying_fails CODE WORDS: and leaves $id writing, and nothing else.
copying_fails() {
	local action
	for action in snapshot fork; do
		contains "$(fails "$1" sbx-spawn "$action" "$id")" "$2"
		still_writes
	done
	count_is 1
	snapshots_are 0
	soon folders_are 1
	soon layers_are 0
}

# bats test_tags=essential
@test "too deep a tree fails a copy, and leaves the computer running" {
	id=$(sbx-spawn create)
	start_writer
	inside 'perl -e "for (1..300) { mkdir q(deep) and chdir q(deep) or die }"'
	copying_fails limit_exceeded deep
	inside 'rm -r deep'
	in_copies inside 'test -s first'
}

@test "a full disk fails a copy, and leaves the computer running" {
	need_root
	need mkfs.ext4
	truncate -s 64M small.ext4
	mkfs.ext4 -q -m0 small.ext4
	mkdir "$SBX_HOME/state"
	mounted=$SBX_HOME/state
	mount -o loop small.ext4 "$mounted" || lacking "loop devices"
	id=$(sbx-spawn create)
	start_writer
	inside 'head -c 32M /dev/zero >big'
	copying_fails limit_exceeded 'No space left'
	inside 'rm big'
	in_copies inside 'test -s first'
}

@test "a kill at any moment of a copy leaves the computer running, and a whole copy or none" {
	id=$(sbx-spawn create)
	inside 'mkdir many; touch many/{1..200}'
	start_writer
	for action in snapshot fork; do
		for kill in $(kills); do
			interrupt "${kill%/*}" "${kill#*/}" sbx-spawn "$action" "$id"
			state_is running
			still_writes
		done
	done
	sbx-spawn snapshot "$id"
	for snapshot in $(sbx-image ls --json | jq -r .imageId); do sbx-spawn create --image "$snapshot"; done
	for id in $(listed | jq -r '.[].computerId'); do says 'ls many | wc -l' 200; done
	remove_all
	remove_images
	sbx-image gc
	soon nothing_left
	layers_are 0
}

@test "rm of a computer while it is copied leaves a whole copy or none" {
	for action in snapshot fork; do
		id=$(sbx-spawn create)
		inside 'mkdir many; touch many/{1..500}'
		{ request "computer.$action" "$id" && request computer.remove "$id" '{graceMs: 0}' '{id: 2}'; } |
			sbx-route >replies
		holds "$(jq -sc . replies)" 'all(.ok or (.id == 1 and .error.code == "computer_destroyed"))'
		for id in $(listed | jq -r '.[].computerId'); do soon says 'ls many | wc -l' 500; done
		remove_all
		soon nothing_left
	done
}
