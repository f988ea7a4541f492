#!/usr/bin/env bats
# The store of images: import, export, names, accounts and collection.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load image

setup() { image_setup; }
teardown() { image_teardown; }

@test "the service starts when it is first needed, and stops with the others" {
	sbx-services start
	not service_pid image
	[ "$(images)" = '[]' ]
	local pid
	pid=$(service_pid image)
	sbx-services stop
	gone "$pid"
}

# bats test_tags=essential
@test "a root tar keeps its modes, times, links and attributes, and loses its devices" {
	layer 'd tmp mode=1777' 'd /etc/ mtime=1000' 'f ./etc/a text=hello mode=4750 mtime=2000' \
		'h etc/b link=etc/a' 'l c link=/etc/a mtime=3000' 'p fifo' 'c null' 'f shut mode=0' \
		'f étoile x.user.kept=1 x.trusted.overlay.opaque=y x.user.overlay.redirect=/etc' \
		'd open x.user.overlay.opaque=y' >root.tar
	run -0 sbx-image import root.tar root
	holds "$(images)" "length == 1 and .[0].imageId == \"$output\" and .[0].kind == \"image\""
	[ "$(layer_of root)" = "$store/$(digits root.tar)" ]
	cd "$(layer_of root)"
	[ "$(stat -c '%a %Y %h' tmp etc etc/a c shut | xargs)" = \
		'1777 0 2 755 1000 2 4750 2000 2 777 3000 1 0 0 1' ]
	[ etc/a -ef etc/b ]
	[ "$(readlink c)" = /etc/a ]
	[ -p fifo ]
	[ ! -e null ]
	need getfattr
	[ "$(getfattr -dm '^(user|trusted)' étoile open | grep '=')" = 'user.kept="1"' ]
}

@test "owners and capabilities are stored shifted, and exported as they came" {
	need_root
	need setcap
	mkdir root
	echo x | tee root/{ping,high} >/dev/null
	chown 1000:2000 root/ping
	chown 70000 root/high
	setcap cap_net_raw+ep root/ping
	tar -c --xattrs --xattrs-include '*' -C root ping high | sbx-image import - root
	local first=$((0x7FFE0000))
	[ "$(stat -c '%u %g' "$(layer_of root)"/{ping,high} | xargs)" = \
		"$((first + 1000)) $((first + 2000)) $first $first" ]
	contains "$(getcap -n "$(layer_of root)/ping")" "cap_net_raw=ep [rootid=$first]"
	mkdir back
	exported root | tar -x --xattrs --xattrs-include '*' --numeric-owner -C back
	[ "$(stat -c '%u %g' back/ping)" = '1000 2000' ]
	[ "$(getcap -n back/ping)" = 'back/ping cap_net_raw=ep' ]
}

@test "a root tar may be compressed in any usual way, and come from a pipe" {
	local program
	mkdir root
	head -c 3M /dev/urandom | base64 >root/big
	truncate -s 5M root/holes && echo end >>root/holes && truncate -s 9M root/holes
	tar -cSf root.tar -C root .
	for program in gzip zstd 'xz -0' bzip2; do
		need "${program% *}"
		$program <root.tar | sbx-image import - "${program% *}"
		diff -r root "$(layer_of "${program% *}")"
	done
	{ head -c 1M root.tar >first && gzip -c first && tail -c +1048577 root.tar | gzip && head -c 999 /dev/zero; } |
		sbx-image import - members
	[ "$(layer_of members)" = "$store/$(digits root.tar)" ]
}

# bats test_tags=essential
@test "whiteouts become the overlay's, and are exported as they came" {
	need getfattr
	layer 'f old' >1.tar
	layer 'f .wh.old' 'd clear' 'f clear/.wh..wh..opq' 'f clear/new' 'f .wh.again' 'd again' \
		'f kept text=1' 'f .wh.kept' 'f twice text=1' 'f twice text=2' >2.tar
	assemble app 1.tar 2.tar
	local top
	top=$(layer_of app)
	[ "$(stat -c '%F %t %T' "$top/old")" = 'character special file 0 0' ]
	[ "$(getfattr --absolute-names --only-values -n user.overlay.opaque "$top"/{clear,again})" = yy ]
	[ "$(cat "$top"/{kept,twice})" = 12 ]
	[ "$(exported app | tar -t | LC_ALL=C sort | xargs)" = \
		'.wh.old again/ again/.wh..wh..opq clear/ clear/.wh..wh..opq clear/new kept twice' ]
}

# bats test_tags=essential
@test "a folder that a layer leaves out keeps the mode that each image gives it below" {
	layer 'd tmp mode=1777' 'd var mode=711' 'd var/tmp mode=1777' 'd usr' >open.tar
	layer 'd tmp mode=700' >shut.tar
	layer 'f tmp/a' 'f var/tmp/b' 'f usr/c' 'f new/d' >top.tar
	assemble open open.tar top.tar
	assemble shut shut.tar top.tar
	assemble plain top.tar
	[ "$(cd "$(layer_of open)" && find . -mindepth 1 -printf '%P=%m\n' | sort | xargs)" = \
		'tmp=1777 var/tmp=1777 var=711' ]
	[ "$(cd "$(layer_of shut)" && find . -mindepth 1 -printf '%P=%m')" = tmp=700 ]
	[ "$(layer_of open 1)" = "$(layer_of plain)" ]
	[ "$(layer_of shut 1)" = "$(layer_of plain)" ]
}

@test "a layer that comes twice, or that an opaque root hides, is mounted once or not at all" {
	layer 'f a' >a.tar
	layer 'f b' >b.tar
	layer 'f .wh..wh..opq' >wipe.tar
	assemble twice a.tar b.tar a.tar
	holds "$(images)" ".[0].layers == [\"$(digits b.tar)\", \"$(digits a.tar)\"]"
	assemble wiped a.tar wipe.tar b.tar
	holds "$(images)" ".[1].layers == [\"$(digits wipe.tar)\", \"$(digits b.tar)\"]"
}

# bats test_tags=essential
@test "no entry is written outside its layer" {
	mkdir outside
	echo mine >outside/file
	refuses() { layer "${@:2}" >bad.tar && harmless invalid_request "$1" sbx-image import bad.tar bad; }
	refuses 'outside the root' 'f ../../../../../outside/new'
	refuses 'outside the root' 'd a' 'f a/../../new'
	refuses 'outside the root' 'h a link=../../../../../outside/file'
	refuses 'outside the layer' "l a link=$PWD/outside" 'f a/new'
	refuses 'outside the layer' 'l a link=../../../../../outside' 'f a/.wh.file'
	refuses 'no file in its layer' "h a link=$PWD/outside/file"
	refuses 'no file in its layer' "l a link=$PWD/outside" 'h b link=a/file'
	refuses 'Invalid argument' 'f .wh...'
	refuses 'must be a folder' "l . link=$PWD/outside"

	layer "l a link=$PWD/outside/file" 'f a text=new' "l b link=$PWD/outside" 'd b mode=700' \
		'd usr' 'l lib link=/usr' 'f lib/c text=c' 'l up link=../..' 'f up/d text=d' |
		sbx-image import - tame
	[ "$(cat "$(layer_of tame)"/{a,usr/c,d})" = newcd ]
	[ "$(ls -A outside) $(<outside/file)" = 'file mine' ]
	[ "$(stat -c %a outside)" != 700 ]
}

@test "what is cut short, corrupt or no archive is refused" {
	noise a.gz 300K
	refuses() { harmless invalid_request "$1" sbx-image import bad bad; }
	: >bad && refuses empty
	echo 'FROM alpine' >bad && refuses 'not a sound tar'
	head -c 200K a.gz >bad && refuses 'cut short'
	head -c -4 a.gz >bad && refuses 'cut short'
	zcat a.gz | zstd | head -c 200K >bad && refuses 'cut short'
	zcat a.gz | head -c 200K >bad && refuses 'cut short'
	layer 'f a' 'f b' | head -c 1536 >bad && refuses 'cut short'
	cp a.gz bad && printf 1234 | dd of=bad bs=1 seek=9999 conv=notrunc && refuses corrupt
	harmless invalid_request 'no OCI layout' sbx-image import noise bad
	harmless not_found missing sbx-image import missing bad
}

@test "an image whose parts do not fit each other, or this machine, is refused" {
	layer 'f a' | gzip >a.gz
	refuses() { rm -rf bad && layout bad a.gz && harmless "$1" "$2" sbx-image import bad bad; }
	CONFIG='.rootfs.diff_ids[0] = "sha256:" + "0" * 64' refuses invalid_request "image's config"
	CONFIG='.rootfs.diff_ids[0] = "sha256:../x"' refuses invalid_request 'one SHA-256'
	CONFIG='.config.Env = [1]' refuses invalid_request malformed
	CONFIG='.config.Env = ["x" * 300000]' refuses limit_exceeded '256 KiB'
	CONFIG='.architecture = "mips"' refuses unsupported linux/mips
	MANIFEST='.layers = []' refuses invalid_request 'no layers'
	MANIFEST='.layers[0].size -= 1' refuses invalid_request 'longer than'
	MANIFEST='.layers[0].size = 1e30' refuses limit_exceeded '64 GiB'
	MANIFEST='.layers[0].digest = "sha256:" + "0" * 64' refuses invalid_request 'has no file'
	MANIFEST='.layers[0].mediaType = "text/plain"' refuses unsupported text/plain
	MANIFEST='.layers = [range(129) as $_ | .layers[0]]' refuses limit_exceeded '129 layers'
}

@test "a bomb is refused long before it has gone off" {
	layer 'f huge size=100000000000' >claim.tar
	harmless limit_exceeded '64 GiB' sbx-image import claim.tar bad
	{ layer 'f zeroes size=50000000000' && head -c 300M /dev/zero; } | zstd -1 >bomb.zst
	harmless limit_exceeded '200 times' sbx-image import bomb.zst bad
	zstd -dc bomb.zst | xz -0 >bomb.xz
	harmless limit_exceeded '200 times' sbx-image import bomb.xz bad
	layer "f $(printf 'a/%.0s' {1..300})b" >deep.tar
	harmless limit_exceeded '256 parts' sbx-image import deep.tar bad
}

@test "a full disk is named, and leaves the store as it was" {
	need_root
	noise small.gz 100K
	noise large.gz 8M
	mkdir -p "${store%/*}"
	unshare --mount sh -ec 'mount -t tmpfs -o size=4M none "$0"; sbx-services start' "${store%/*}" 3>&-
	store=/proc/$(service_pid route)/root$store
	sbx-image import small.gz small
	harmless limit_exceeded 'No space left' sbx-image import large.gz large
	sbx-image import small.gz again
}

# bats test_tags=essential
@test "an import that loses its client or its service leaves nothing" {
	local before victim writer client
	noise a.gz 4M
	before=$(store_state)
	begun() { [[ $(find "$store" -name a.gz) ]]; }
	for victim in client service; do
		mkfifo "$victim"
		background sbx-image import "$victim" a 2>said
		client=$!
		exec {writer}>"$victim"
		head -c 2M a.gz >&"$writer"
		eventually begun
		if [[ $victim == client ]]; then kill -KILL "$client"; else kill_service image; fi
		not wait "$client"
		exec {writer}>&-
		eventually store_is "$before"
	done
	contains "$(<said)" outcome_unknown
}

@test "of several images in an archive, the one of the name is taken" {
	layer 'f a' >a.tar
	layer 'f b' >b.tar
	layout both a.tar
	for name in a b; do
		manifest both $name.tar | jq ".annotations[\"org.opencontainers.image.ref.name\"] = \"$name\""
	done | index >both/index.json
	tar -cz -C both . >both.tgz
	sbx-image import both.tgz app:b
	holds "$(images)" ".[0].layers == [\"$(digits b.tar)\"]"
	harmless invalid_request 'several images' sbx-image import both.tgz app:c
}

@test "names mean what they mean in Docker, and ids stand for them" {
	local id name
	layer 'f a' >a.tar
	id=$(sbx-image import a.tar docker.io/library/alpine)
	for name in alpine alpine:latest library/alpine index.docker.io/alpine "$id" "${id:7:12}"; do
		sbx-image export "$name" >/dev/null
	done
	for name in alpine:3 example.com/alpine user/alpine 0123456789ab; do
		fails not_found sbx-image export "$name"
	done
	for name in Alpine host '' a//b a:b:c https://example.com/a "a@$id" "$id" $'a\e[2J'; do
		harmless invalid_request image.import sbx-image import a.tar "$name"
	done
	sbx-image import a.tar Example.com:5000/a/b__c:V1.0
	[ "$(names)" = 'alpine:latest example.com:5000/a/b__c:V1.0' ]
	contains "$(sbx-image ls)" " ${id:7:12} "
	sbx-image rm "$id"
	[ "$(images)" = '[]' ]
}

@test "export writes no terminal, and a file only whole" {
	layer 'f a text=a' | sbx-image import - a
	run -2 script -qec 'sbx-image export a' /dev/null
	contains "$output" terminal
	echo old >out.tar
	fails not_found sbx-image export b -o out.tar
	[ "$(<out.tar)" = old ]
	sbx-image export a -o out.tar
	sbx-image export a | cmp - out.tar
	fails limit_exceeded sh -c 'sbx-image export a >/dev/full'
}

# bats test_tags=essential
@test "a layer is stored once, and goes with the last image that has it" {
	layer 'd own uid=1000 mode=700' 'f own/base uid=1000' >base.tar
	layer 'f a' >a.tar
	layer 'f b' >b.tar
	assemble a base.tar a.tar
	assemble b base.tar b.tar
	stored() { [[ $(ls -A "$store") == "$( (($# == 0)) || digits "$@" | sort)" ]]; }
	stored base.tar a.tar b.tar
	sbx-image rm a
	stored base.tar b.tar
	sbx-image import a.tar b
	sbx-image gc
	stored a.tar
	for _ in first again; do
		call image.remove '' '{name: "b"}' '{key: "k"}'
		gave true
	done
	stored
	fails not_found sbx-image rm b
}

@test "nothing is collected while sbx-spawn holds the lock" {
	local lock
	sbx-image ls
	exec {lock}<"${store%/*}"
	flock --shared "$lock"
	mkdir "$store/unused"
	run -124 timeout 1 sbx-image gc {lock}<&-
	[ -d "$store/unused" ]
	exec {lock}<&-
	sbx-image gc
	[ ! -e "$store/unused" ]
}

@test "an account has its own images and the operator's, and no other's" {
	local alice bob
	alice=$(account alice) bob=$(account bob)
	layer 'f operators' | sbx-image import - base
	layer 'f alices' | with "$alice" sbx-image import - base
	id=$(layer 'f secret' | with "$alice" sbx-image import - private)
	[ "$(with "$alice" exported base | tar -t)" = alices ]
	[ "$(with "$bob" exported base | tar -t)" = operators ]
	[ "$(with "$bob" names)" = base:latest ]
	[ "$(names)" = 'base:latest base:latest private:latest' ]
	for name in private "$id"; do
		with "$bob" fails not_found sbx-image export "$name"
		with "$bob" fails not_found sbx-image rm "$name"
	done
	with "$bob" fails not_owner sbx-image rm base
	with "$bob" fails not_owner sbx-image rm --account alice private
	sbx-image rm --account alice private base
	[ "$(with "$alice" exported base | tar -t)" = operators ]
}

@test "a token of the operator's account does not replace the operator's image" {
	layer 'f operators' | sbx-image import - base
	layer 'f tokens' | with "$(sbx-authz token --manage)" sbx-image import - base
	[ "$(exported base | tar -t)" = operators ]
}

@test "to know a layer's digest is not to have it" {
	layer 'f secret' >secret.tar
	layer 'f guess' >guess.tar
	with "$(account alice)" sbx-image import secret.tar private
	CONFIG=".rootfs.diff_ids[0] = \"sha256:$(digits secret.tar)\"" layout claim guess.tar
	with "$(account bob)" harmless invalid_request 'does not match' sbx-image import claim mine
}

@test "a token without manage only lists, and every call is on record" {
	layer 'f a' >a.tar
	sbx-image import a.tar a
	SBX_TOKEN=$(sbx-authz token)
	export SBX_TOKEN
	for words in 'import a.tar b' 'export a' 'pull localhost:1/a' 'rm a' gc; do
		# shellcheck disable=SC2086
		harmless capability_missing manage sbx-image $words
	done
	unset SBX_TOKEN
	holds "$(records)" 'map(select(.kind == "call" and .tool == "image" and .action != "list")
		| "\(.action) \(.verdict)") == ["import allow", "import deny", "export deny", "pull deny",
		"remove deny", "gc deny"]'
}

@test "an account's images count against its quota, but not the operator's layers" {
	echo '{"quotas": {"disk": "3M"}}' >"$SBX_HOME/etc/sbx.json"
	noise a.gz 2M
	noise b.gz 2M
	noise large.gz 4M
	sbx-image import large.gz large
	SBX_TOKEN=$(account alice)
	export SBX_TOKEN
	sbx-image import a.gz a
	harmless limit_exceeded 'disk quota' sbx-image import b.gz b
	sbx-image rm a
	sbx-image import b.gz b
}

@test "an account's imports that never end hold up only that account" {
	local alice writer
	alice=$(account alice)
	layer 'f a' >a.tar
	mkfifo never
	exec {writer}<>never
	for _ in {1..8}; do
		background env SBX_TOKEN="$alice" sbx-image import never stalled {writer}>&-
	done
	all_begun() { [[ $(find "$store" -mindepth 1 -maxdepth 1 | wc -l) == 8 ]]; }
	eventually all_begun
	with "$alice" fails limit_exceeded sbx-image import a.tar a
	with "$(account bob)" sbx-image import a.tar a
	exec {writer}>&-
	eventually with "$alice" sbx-image import a.tar a
}
