# Start a sandbox, run `true` and remove it. The peers see the host's /usr, as sbx does.
# shellcheck shell=bash

root=${work:?}/bundle/rootfs
mkdir -p "$root"/{usr,proc,dev,sys}
ln -s usr/{bin,lib,lib64} "$root"

if have crun crun; then
	crun spec --bundle "$work/bundle"
	spec=$(jq '.process += {args: ["true"], terminal: false}
		| .mounts += [{destination: "/usr", source: "/usr", options: ["rbind", "ro"]}]
		| .linux.cgroupsPath = "/bench-crun"
		| .linux.resources += {memory: {limit: 1073741824}, pids: {limit: 1024}}' \
		"$work/bundle/config.json")
	echo "$spec" >"$work/bundle/config.json"
fi
have bubblewrap bwrap || true

for _ in {1..7}; do
	sample sbx wall_ms sbx-run --warmpool none -- true
	sample crun wall_ms crun --cgroup-manager cgroupfs run --bundle "$work/bundle" bench
	sample bubblewrap wall_ms bwrap --unshare-all --ro-bind "$root" / --ro-bind /usr /usr \
		--proc /proc --dev /dev true
	sample true wall_ms true
done

row 'sbx-run true' ms sbx crun '<= 0.5'
row 'sbx-run true' ms sbx bubblewrap
row 'sbx-run true' ms sbx true
