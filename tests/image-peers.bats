#!/usr/bin/env bats
# Archives pass between sbx and Docker, Podman and skopeo, which run in the rig of dockerd.
# shellcheck disable=SC2016,SC2154

load image

rig() { "$BATS_TEST_DIRNAME/rig/docker" "$1" "$BATS_FILE_TMPDIR/rig" "${@:2}"; }
peer() { rig run env -C "$PWD" "$@"; }

setup_file() {
	((EUID == 0)) && command -v dockerd && command -v busybox || return 0
	rig up
	# Podman and skopeo keep a cache there, whatever they are told.
	rig run mount -t tmpfs tmpfs /var/lib
}

teardown_file() { [[ ! -d $BATS_FILE_TMPDIR/rig ]] || rig down; }

setup() {
	need_root
	need dockerd
	need busybox
	image_setup
	mkdir -p root/{bin,tmp,clear}
	cp "$(type -P busybox)" root/bin
	touch root/{old,clear/old}
	chmod 1777 root/tmp
	tar -cf 1.tar -C root .
	layer 'f .wh.old' 'f clear/.wh..wh..opq' 'f clear/é uid=7 mode=4750 text=new' \
		'h tmp/link link=clear/é' >2.tar
	CONFIG='.config.Env = ["GREETING=hello"]' assemble app 1.tar 2.tar
	sbx-image export app -o app.tar
}

teardown() { image_teardown; }

@test "Docker runs what is exported, and what it saves is imported" {
	[ "$(peer docker load -q -i app.tar)" = 'Loaded image: app:latest' ]
	run -0 peer docker run --name made --network none app /bin/busybox sh -ec '
		echo $GREETING /old* /clear/*; /bin/busybox stat -c "%u %a %h" /tmp/link
		/bin/busybox stat -c %a /tmp; /bin/busybox rm /clear/é; echo more >/more'
	[ "$(xargs <<<"$output")" = 'hello /old* /clear/é 7 4750 2 1777' ]

	peer docker commit made made
	peer docker save made busybox >saved.tar
	[ "$(sbx-image import saved.tar made)" = "$(peer docker inspect -f '{{.Id}}' made:latest)" ]
	[ -c "$(layer_of made)/clear/é" ]
	[ "$(<"$(layer_of made)/more")" = more ]
	harmless invalid_request 'several images' sbx-image import saved.tar other
}

@test "Podman loads what is exported, and what it saves is imported" {
	local format id podman=(peer podman --storage-driver vfs --events-backend none)
	need podman
	"${podman[@]}" load -q -i app.tar
	id=$("${podman[@]}" inspect -f '{{.Id}}' docker.io/library/app)
	for format in oci-archive docker-archive oci-dir; do
		"${podman[@]}" save -q --format $format -o $format "$id"
		[ "$(sbx-image import $format $format)" = "sha256:$id" ]
		[ "$(<"$(layer_of $format 1)/tmp/link")" = new ]
	done
}

@test "skopeo reads what is exported in both its forms, and its zstd is imported" {
	local form
	need skopeo
	for form in oci docker; do
		peer skopeo copy -q --dest-compress-format zstd $form-archive:app.tar oci:$form:app
		grep -rq tar+zstd $form/blobs
		sbx-image import $form $form
		[ "$(<"$(layer_of $form 1)/tmp/link")" = new ]
	done
}
