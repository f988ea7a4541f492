# Pull and unpack an image from a registry on loopback, into an empty store. Its three layers are
# this machine's compiler, headers and Perl library: a few large files, and many small ones. sbx's
# time includes having it all on disk; Podman leaves that for later.
# shellcheck shell=bash

: "${work:?}"
address=127.0.0.1:5000
image=$address/bench:latest
export DOCKER_CONFIG=$work/docker HOME=$work
mkdir "$DOCKER_CONFIG"
echo '{}' >"$DOCKER_CONFIG/config.json"
for program in docker-registry skopeo; do
	type -P $program >/dev/null || die "needs $program"
done

# Podman and skopeo keep a cache there, whatever they are told.
mount -t tmpfs tmpfs /var/lib
defer umount /var/lib
have podman podman || true

cat >"$work/registry.yml" <<-END
	version: 0.1
	storage: {filesystem: {rootdirectory: $work/registry}}
	http: {addr: "$address"}
END
docker-registry serve "$work/registry.yml" &>"$work/registry.log" &
defer kill $!
await 20 curl -sf --noproxy '*' "http://$address/v2/"

mkdir "$work/saved"
for folder in lib/gcc include share/perl; do
	tar -c -C /usr "$folder" >"$work/saved/${folder#*/}.tar"
done
(
	cd "$work/saved" || exit
	sha256sum ./*.tar | jq -Rn --arg arch "$(dpkg --print-architecture)" '{os: "linux",
		architecture: $arch, rootfs: {type: "layers", diff_ids: [inputs | "sha256:\(.[:64])"]}}' \
		>config.json
	jq -n '[{Config: "config.json", Layers: $ARGS.positional}]' --args -- *.tar >manifest.json
	tar -cf ../saved.tar -- *
)
skopeo copy -q --dest-tls-verify=false "docker-archive:$work/saved.tar" "docker://$image"
megabytes=$(du -sm "$work/saved" | cut -f 1)

# once_ms CMD...: one run, on a disk that has nothing else to write.
once_ms() {
	local start
	sync
	start=$EPOCHREALTIME
	"$@" >/dev/null
	calculate "($EPOCHREALTIME - $start) * 1000"
}

# Nothing is deleted in between: a file system is slow to reuse the inodes that it has just freed.
for round in {1..5}; do
	export SBX_HOME=$work/sbx-$round
	defer env SBX_HOME="$SBX_HOME" sbx-services stop
	sbx-image ls >/dev/null
	sample sbx once_ms sbx-image pull "$image"

	podman=(podman --root "$work/podman-$round" --runroot "/run/podman-$round"
		--tmpdir "/run/podman-$round.tmp" --storage-driver overlay --events-backend none)
	[[ -v absent[podman] ]] || "${podman[@]}" images >/dev/null
	sample podman once_ms "${podman[@]}" pull -q --tls-verify=false "$image"
done
export SBX_HOME=$work/sbx

row "pull and unpack $megabytes MiB" ms sbx podman '<= 0.5'
