# What the suites of images share. They work in the test's folder, with credentials of their own.
# shellcheck shell=bash
# shellcheck source=tests/control.bash
source "$BATS_TEST_DIRNAME/control.bash"

image_setup() {
	need node
	need zstd
	control_setup
	cd "$BATS_TEST_TMPDIR" || return
	export HOME=$PWD DOCKER_CONFIG=$PWD/docker
	mkdir docker
	store=$SBX_HOME/state/image/layers
	case $(uname -m) in
	x86_64) arch=amd64 ;;
	aarch64) arch=arm64 ;;
	*) arch=$(uname -m) ;;
	esac
}

# Only the service can delete what belongs to a user's subordinate ids.
image_teardown() {
	unset SBX_TOKEN
	if [[ -d ${store:-} ]] && ((EUID != 0)); then
		sbx-spawn ls --json | jq -r .computerId | xargs -r sbx-spawn rm
		remove_images
	fi
	control_teardown
}

# layer ENTRY...: prints a tar; see clients/layer.js.
layer() { node "$BATS_TEST_DIRNAME/clients/layer.js" "$@"; }

# noise FILE SIZE: a gzipped layer of about that size, whose one file is named as it is.
noise() {
	mkdir -p noise
	head -c "$2" /dev/urandom >"noise/$1"
	tar -cf "$1" -I 'gzip -1' -C noise --owner 0 --group 0 "$1"
}

digits() { sha256sum "$@" | cut -c 1-64; }

# blob LAYOUT TYPE: stores stdin there, and prints its descriptor.
blob() {
	local name new=$1/new.$BASHPID
	mkdir -p "$1/blobs/sha256"
	cat >"$new"
	name=$(digits "$new")
	printf '{"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s}\n' \
		"$2" "$name" "$(stat -c %s "$new")"
	mv "$new" "$1/blobs/sha256/$name"
}

# manifest LAYOUT LAYER...: stores an image, and prints its descriptor. The jq filters in CONFIG
# and MANIFEST may change those two.
manifest() {
	local file config layers=() ids=()
	local -A endings=([gz]=+gzip [zst]=+zstd)
	for file in "${@:2}"; do
		layers+=("$(blob "$1" "layer.v1.tar${endings[${file##*.}]:-}" <"$file")")
		ids+=("sha256:$(zstd -dcf "$file" | digits)")
	done
	config=$(jq -nc --arg arch "$arch" '{architecture: $arch, os: "linux", config: {},
		rootfs: {type: "layers", diff_ids: $ARGS.positional}} | '"${CONFIG:-.}" \
		--args "${ids[@]}" | blob "$1" config.v1+json)
	jq -nc --argjson config "$config" '{schemaVersion: 2, $config, layers: $ARGS.positional,
		mediaType: "application/vnd.oci.image.manifest.v1+json"} | '"${MANIFEST:-.}" \
		--jsonargs "${layers[@]}" | blob "$1" manifest.v1+json
}

# An index of the descriptors on stdin.
index() {
	jq -sc '{schemaVersion: 2, mediaType: "application/vnd.oci.image.index.v1+json", manifests: .}'
}

# layout DIR LAYER...: an OCI layout of one image.
layout() {
	mkdir -p "$1"
	echo '{"imageLayoutVersion":"1.0.0"}' >"$1/oci-layout"
	manifest "$@" | index >"$1/index.json"
}

# assemble NAME LAYER...
assemble() { layout "layout-$1" "${@:2}" && sbx-image import "layout-$1" "$1"; }

images() { sbx-image ls --json | jq -sc .; }
names() { sbx-image ls --json | jq -r .name | sort | xargs; }

# layer_of NAME [INDEX]: its folder; by default the topmost.
layer_of() {
	echo "$store/$(images | jq -er --arg name "$1:latest" ".[] | select(.name == \$name).layers[${2:--1}]")"
}

# exported NAME [INDEX]: prints that layer's tar, as export packs it.
exported() {
	sbx-image export "$1" >exported.tar
	tar -xOf exported.tar "$(tar -xOf exported.tar manifest.json | jq -r ".[0].Layers[${2:--1}]")"
}

store_state() { sbx-image ls --json && ls -A "$store"; }
store_is() { [[ $(store_state) == "$1" ]]; }

# harmless CODE PART CMD...: it fails with that code and that in its message, and changes nothing.
harmless() {
	local before said
	before=$(store_state)
	said=$(fails "$1" "${@:3}") && contains "$said" "$2" && store_is "$before"
}

# op JSON: as sbx-spawn sends it. Sets $reply.
op() {
	reply=$(jq -nc "{id: 1} + $1" | socat -t 20 - "UNIX-CONNECT:$SBX_HOME/run/image.sock")
	echo "$reply"
}

# account NAME: a token that may manage its images.
account() { sbx-authz token --account "$1" --manage; }

# registry_start NAME [YAML]: Debian's registry, at the address that it puts in the variable NAME.
# All of a test's registries hold the same images.
registry_start() {
	need docker-registry
	cat >"$1.yml" <<-END
		version: 0.1
		storage: {filesystem: {rootdirectory: $PWD/registry}}
		http: {addr: "127.0.0.1:0"}
		validation: {disabled: true}
		${2:-}
	END
	background docker-registry serve "$1.yml" &>"$1.log"
	eventually grep -q 'listening on' "$1.log"
	printf -v "$1" %s "$(grep -om 1 '127.0.0.1:[0-9]*' "$1.log")"
}

# front_start ADDRESS: sets FRONT, ELSEWHERE, TLS and PROXY; see clients/front.js.
front_start() {
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -config /dev/null \
		-subj /CN=front -keyout key.pem -out cert.pem \
		-addext subjectAltName=IP:127.0.0.1,DNS:registry.test,DNS:registry-1.docker.io 2>/dev/null
	: >requests
	background node "$BATS_TEST_DIRNAME/clients/front.js" "$PWD" "${1#*:}"
	eventually test -e ports
	# shellcheck source=/dev/null
	source ./ports
}

fault() { jq -nc "$1" >fault; }
requests() { holds "$(jq -sc . requests)" "$1"; }

put_manifest() {
	curl -sSf --noproxy '*' -X PUT -H "Content-Type: $(jq -r .mediaType "$3")" --data-binary "@$3" \
		"http://${REGISTRY:?}/v2/$1/manifests/$2"
}

# push LAYOUT REPOSITORY: the first image in it, or index, becomes REPOSITORY:latest at $REGISTRY.
push() {
	local file place
	for file in "$1"/blobs/sha256/*; do
		place=$(curl -sSf --noproxy '*' -X POST -w '%header{location}' \
			"http://$REGISTRY/v2/$2/blobs/uploads/")
		curl -sSf --noproxy '*' -T "$file" "$place&digest=sha256:${file##*/}"
	done
	while read -r file; do
		put_manifest "$2" "sha256:${file##*/}" "$file"
	done < <(grep -l '^{"schemaVersion":2,"config"' "$1"/blobs/sha256/*)
	put_manifest "$2" latest "$1/blobs/sha256/$(jq -r '.manifests[0].digest[7:]' "$1/index.json")"
}

# publish REPOSITORY LAYER...
publish() { rm -rf published && layout published "${@:2}" && push published "$1"; }

# login HOST USER:PASSWORD
login() {
	jq -n --arg host "$1" --arg pair "$2" '{auths: {($host): {auth: ($pair | @base64)}}}' \
		>docker/config.json
}
