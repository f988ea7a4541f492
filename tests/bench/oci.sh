# The peers that start a sandbox. They see the host's /usr, as sbx does.
# shellcheck shell=bash

root=${work:?}/bundle/rootfs
mkdir -p "$root"/{usr,proc,dev,sys}
ln -s usr/{bin,lib,lib64} "$root"

if have crun crun; then
	crun spec --bundle "$work/bundle"
	spec=$(jq '.process += {args: ["true"], terminal: false}
		| .mounts += [{destination: "/usr", source: "/usr", options: ["rbind", "ro"]}]
		| .linux.resources += {memory: {limit: 1073741824}, pids: {limit: 1024}}' \
		"$work/bundle/config.json")
	echo "$spec" >"$work/bundle/config.json"
fi
have bubblewrap bwrap || true

# shellcheck disable=SC2034
crun=(crun --cgroup-manager cgroupfs run --bundle "$work/bundle")
# shellcheck disable=SC2034
bwrap=(bwrap --unshare-all --ro-bind "$root" / --ro-bind /usr /usr --proc /proc --dev /dev true)
