#!/usr/bin/env bats
# Computers that start from images and snapshots.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load image

setup() {
	need busybox
	image_setup
	mkdir -p root/{bin,tmp,etc,data/deep}
	cp "$(type -P busybox)" root/bin
	for name in sh cat ls rm mkdir stat id; do ln -s busybox "root/bin/$name"; done
	echo old | tee root/{etc/old,etc/kept,data/deep/old} >/dev/null
	chmod 1777 root/tmp
	tar -cf base.tar --owner 0 --group 0 -C root .
}

teardown() { image_teardown; }

# on IMAGE COMMAND: its output, on one line.
on() { sbx-run -n --image "$1" -- sh -ec "$2" | xargs; }

# bats test_tags=essential
@test "a computer sees an image's layers as one, with its whiteouts and its environment" {
	layer 'f etc/.wh.old' 'f data/.wh..wh..opq' 'f data/new' 'f tmp/left' >top.tar
	CONFIG='.config.Env = ["GREETING=hello", "PATH=/bin"]' assemble app base.tar top.tar
	[ "$(on app 'echo $GREETING /etc/old* /data/*; cat /etc/kept; stat -c "%a %u" /tmp')" = \
		'hello /etc/old* /data/new old 1777 0' ]
	on app 'echo changed >/etc/kept; rm /data/new'
	[ "$(on app 'cat /etc/kept; ls /data')" = 'old new' ]
}

@test "an image needs no shell and no libc" {
	need cc
	mkdir bare
	cc -static -o bare/hello -xc - <<<'int puts(const char *); int main(void) { puts("hello"); }'
	tar -c -C bare hello | sbx-image import - bare
	[ "$(sbx-run -n --image bare -- /hello)" = hello ]
	run -127 sbx-run -n --image bare -- sh
}

@test "--image pulls what is missing, once" {
	registry_start REGISTRY
	publish app base.tar
	[ "$(on "$REGISTRY/app" 'cat /etc/kept')" = old ]
	kill "${started[0]}"
	[ "$(on "$REGISTRY/app" 'cat /etc/kept')" = old ]
}

# bats test_tags=essential
@test "a computer keeps the layers of a removed image, until it is removed too" {
	sbx-image import base.tar base
	id=$(sbx-spawn create --image base)
	sbx-image rm base
	sbx-image gc
	[ "$(sbx-exec -n "$id" -- cat /etc/kept)" = old ]
	sbx-spawn rm "$id"
	sbx-image gc
	[ -z "$(ls -A "$store")" ]
}

# bats test_tags=essential
@test "a snapshot is exported and imported with what it changed and deleted" {
	sbx-image import base.tar base
	id=$(sbx-spawn create --image base)
	sbx-exec -n "$id" -- sh -ec 'rm -r /etc/old /data; mkdir /data; echo new >/data/new'
	snapshot=$(sbx-spawn snapshot "$id")
	holds "$(images)" "any(.imageId == \"$snapshot\" and .kind == \"snapshot\")"
	sbx-image export "$snapshot" -o snapshot.tar
	sbx-spawn rm "$id"
	sbx-image rm "$snapshot" base
	[ -z "$(ls -A "$store")" ]
	sbx-image import snapshot.tar back
	[ "$(on back 'echo /etc/old* /data/*; cat /data/new /etc/kept')" = '/etc/old* /data/new new old' ]
}

@test "a snapshot of the host image lies over it again when imported" {
	id=$(sbx-spawn create)
	sbx-exec -n "$id" -- sh -c 'echo mine >/workspace/file'
	sbx-image export "$(sbx-spawn snapshot "$id")" | sbx-image import - back
	holds "$(images)" 'map(.host) == [true, true] and .[1].bytes < 1e6'
	[ "$(on back 'bash -c "cat /workspace/file"')" = mine ]
}

@test "a snapshot is its account's alone, even the operator's, and a narrow token sees its own" {
	local snapshot narrow own
	id=$(sbx-spawn create)
	snapshot=$(sbx-spawn snapshot "$id")
	with "$(account alice)" fails not_found sbx-image export "$snapshot"
	with "$(account alice)" fails not_found sbx-spawn create --image "$snapshot"
	narrow=$(sbx-authz token --computer "$id" --create --manage)
	with "$narrow" fails not_found sbx-image export "$snapshot"
	own=$(with "$narrow" sbx-spawn snapshot "$id")
	[ "$(with "$narrow" names)" = "$own" ]
	holds "$(images)" 'length == 2'
}

@test "a snapshot counts against the quota, and keeps its id when it loses its name" {
	local first second
	echo '{"quotas": {"disk": "3M"}}' >"$SBX_HOME/etc/sbx.json"
	sbx-image ls
	commit() {
		local id
		id=$(</proc/sys/kernel/random/uuid)
		mkdir "$store/$id"
		head -c "$1" /dev/zero >"$store/$id/a"
		op "{op: \"commit\", snapshotId: \"$id\", name: \"work\", layers: [\"$id\"], host: true,
			caller: {account: \"alice\"}}"
	}
	exec {lock}<"${store%/*}"
	flock --shared "$lock"
	commit 1M && gave '.name == "work:latest"'
	first=$(field imageId)
	commit 1M && gave true
	second=$(field imageId)
	commit 2M && refused limit_exceeded
	exec {lock}<&-
	holds "$(images)" "map([.name, .imageId]) == [[\"$first\", \"$first\"], [\"work:latest\", \"$second\"]]"
}

# bats test_tags=essential
@test "apt-get installs a package inside a Debian image" {
	need dpkg-deb
	need apt-get
	debian_root | sbx-image import - debian
	mkdir -p package/{DEBIAN,usr/bin} repository
	printf '%s\n' 'Package: greet' 'Version: 1' 'Architecture: all' 'Description: greets' \
		'Maintainer: Nobody <nobody@example.com>' >package/DEBIAN/control
	printf '#!/bin/sh\necho hello\n' >package/usr/bin/greet
	printf '#!/bin/sh -e\nmkdir /var/lib/greet\nchown "$OWNER" /var/lib/greet\n' >package/DEBIAN/postinst
	chmod -R 755 package
	dpkg-deb --root-owner-group --build package repository/greet.deb
	{
		cat package/DEBIAN/control
		echo "Filename: ./greet.deb"
		echo "Size: $(stat -c %s repository/greet.deb)"
		echo "SHA256: $(digits repository/greet.deb)"
	} >repository/Packages

	# A user without subordinate ids has only root inside.
	local owner=0
	if ((EUID == 0)) || grep -qs "^$(id -un):" /etc/subuid; then owner=1; fi
	id=$(sbx-spawn create --image debian --env OWNER=$owner)
	sbx-cp -r repository "$id:/repository"
	sbx-exec -n "$id" -- sh -ec 'echo "deb [trusted=yes] file:/repository ./" >/etc/apt/sources.list
		apt-get update; apt-get install -y greet'
	[ "$(sbx-exec -n "$id" -- sh -c 'greet; stat -c %u /var/lib/greet' | xargs)" = "hello $owner" ]
}

# Prints a root of this machine's own apt, dpkg and what they need, with no package installed.
debian_root() {
	local files
	mkdir -p debian/{tmp,etc/apt/{apt.conf.d,preferences.d,sources.list.d},var/{log/apt,cache/apt}} \
		debian/var/lib/{apt/lists,dpkg/{info,updates}} debian/{root,usr}
	touch debian/var/lib/dpkg/status
	chmod 1777 debian/tmp
	ln -s usr/{bin,sbin,lib,lib64} debian
	printf '%s\n' root:x:0:0::/root:/bin/sh _apt:x:42:65534::/nonexistent:/bin/false >debian/etc/passwd
	printf '%s\n' root:x:0: adm:x:4: nogroup:x:65534: >debian/etc/group
	files=$(dpkg -L apt dpkg dash coreutils tar diffutils libc-bin |
		grep -E '^(/usr)?/(s?bin|lib/apt|share/dpkg)/')
	{
		echo "$files"
		xargs ldd 2>/dev/null <<<"$files" | grep -oP '\s\K/\S+'
	} | sed -E 's,^(/usr)?/,usr/,' | sort -u |
		tar -c --owner 0 --group 0 -C / --no-recursion --dereference --ignore-failed-read -T - |
		tar -x -C debian
	tar -c --owner 0 --group 0 -C debian .
}
