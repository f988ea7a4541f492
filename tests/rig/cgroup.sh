# The jail's cgroups: one beneath the caller's in every hierarchy, v1 or v2.
#
# Pure v2 hands controllers only to the children of a cgroup that holds no process. So the caller
# and its neighbours wait in a child of their cgroup, rig-callers, until the last jail is down.
# shellcheck shell=bash

cgroup_is_pure_v2() {
	[[ -e /sys/fs/cgroup/cgroup.controllers ]]
}

# Prints, for each hierarchy: its mount point, our path in it, its type and its mount options.
cgroup_hierarchies() {
	local top=/sys/fs/cgroup controllers path
	if cgroup_is_pure_v2; then
		echo "$top $(sed -n 's/^0:://p' /proc/self/cgroup) cgroup2 rw"
		return
	fi
	while IFS=: read -r _ controllers path; do
		case $controllers in
		'') [[ ! -d $top/unified ]] || echo "$top/unified $path cgroup2 rw" ;;
		name=*) echo "$top/${controllers#name=} $path cgroup none,$controllers" ;;
		*) echo "$top/$controllers $path cgroup $controllers" ;;
		esac
	done </proc/self/cgroup
}

# cgroup_move FROM TO: succeeds once FROM has no process of its own.
cgroup_move() {
	local pid
	for pid in $(<"$1/cgroup.procs"); do
		echo "$pid" >"$2/cgroup.procs" || true
	done
	[[ -z $(<"$1/cgroup.procs") ]]
}

# cgroup_share CGROUP +|-: give all of its controllers to its children, or take them back.
cgroup_share() {
	sed -E "s/[^ ]+/$2&/g" "$1/cgroup.controllers" >"$1/cgroup.subtree_control"
}

# cgroup_vacate CGROUP: let it share its controllers. The true root, which has no type, always may.
cgroup_vacate() {
	if [[ -e $1/cgroup.type ]]; then
		mkdir -p "$1/rig-callers"
		await 10 cgroup_move "$1" "$1/rig-callers"
	fi
	cgroup_share "$1" +
}

# cgroup_reoccupy CGROUP: undo cgroup_vacate, unless a jail still needs it.
cgroup_reoccupy() {
	local jails=("$1"/rig-jail.*)
	[[ -d $1/rig-callers && ${#jails[@]} == 0 ]] || return 0
	cgroup_share "$1" -
	await 10 cgroup_move "$1/rig-callers" "$1"
	await 10 rmdir "$1/rig-callers"
}

# Makes the cgroups and prints their folders.
cgroup_create() {
	local name=rig-jail.$SRANDOM mount path parent file
	while read -r mount path _; do
		parent=$mount${path%/rig-callers}
		mkdir "$parent/$name"
		echo "$parent/$name"
		if cgroup_is_pure_v2; then
			cgroup_vacate "$parent"
		elif [[ -e $parent/cpuset.mems ]]; then
			for file in cpuset.cpus cpuset.mems; do
				cat "$parent/$file" >"$parent/$name/$file"
			done
		fi
	done < <(cgroup_hierarchies)
}

# cgroup_join CGROUP...
cgroup_join() {
	local cgroup
	for cgroup; do
		echo $$ >"$cgroup/cgroup.procs"
	done
}

# Replaces the mounts of /sys with ones that show only our network and cgroup namespaces.
cgroup_remount() {
	local hierarchies mount type options controller
	hierarchies=$(cgroup_hierarchies)
	umount -R /sys/fs/cgroup
	mount -t sysfs -o ro sysfs /sys
	[[ $hierarchies == '/sys/fs/cgroup '* ]] || mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
	while read -r mount _ type options; do
		mount --mkdir -t "$type" -o "$options" "$type" "$mount"
		[[ $mount == *,* ]] || continue
		for controller in ${options//,/ }; do
			ln -s "$options" "/sys/fs/cgroup/$controller"
		done
	done <<<"$hierarchies"
}

# cgroup_remove CGROUP...: one attempt to end what is in them and remove them.
cgroup_remove() {
	local cgroup status=0
	for cgroup; do
		[[ -d $cgroup ]] || continue
		# A process frozen by v1 does not die. A pid of 0 is one that we cannot see.
		find "$cgroup" -name freezer.state -exec sh -c 'echo THAWED >"$1"' sh {} \;
		grep -rhvx --include=cgroup.procs 0 "$cgroup" | xargs -r kill -KILL
		find "$cgroup" -depth -type d -exec rmdir {} + || status=1
	done
	return "$status"
}
