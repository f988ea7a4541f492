# The memory of one idle computer, the kernel's share and the services' growth included: what the
# whole machine loses to BENCH_COMPUTERS of them (default 50). Other work on it blurs the figure.
# shellcheck shell=bash

count=${BENCH_COMPUTERS:-50}

docker() { "${rigs:?}/docker" run "${work:?}/docker" docker "$@"; }

sbx_add() { sbx-spawn create --warmpool none; }
sbx_remove() { sbx-spawn rm "$@"; }
docker_add() { docker run -d --network none --memory 1g --pids-limit 1024 busybox sleep 1d; }
docker_remove() { docker rm --force "$@"; }

# mb_each CONTENDER. The first of them pays for what all share, and is not counted.
mb_each() {
	local ids before i
	ids=("$("$1_add")")
	before=$(settled_kb)
	for ((i = 0; i < count; i++)); do
		ids+=("$("$1_add")")
	done
	calculate "($before - $(settled_kb)) * 1024 / 1e6 / $count"
	"$1_remove" "${ids[@]}" >/dev/null
}

if have docker dockerd busybox; then
	"$rigs/docker" up "$work/docker"
	defer "$rigs/docker" down "$work/docker"
fi

for _ in {1..3}; do
	sample sbx mb_each sbx
	sample docker mb_each docker
done

row 'idle computer' MB sbx docker '<= 0.333'
