# What a file of rows is written with.
#
# Such a file runs under `set -e` with sbx's services up and $work as its scratch folder. In each of
# several rounds it takes one `sample` of every contender, so that drift touches all alike, and then
# prints each `row`. A series of samples is named CONTENDER or CONTENDER.DETAIL.
# shellcheck shell=bash source-path=SCRIPTDIR

source "$(dirname "${BASH_SOURCE[0]}")/../rig/lib.sh"

work=
deferred=
declare -A absent=()

# defer CMD...: run CMD at exit, the latest first.
defer() {
	deferred="${*@Q} >&2 || true; $deferred"
	trap 'eval "$deferred"' EXIT
}

# have PEER PROGRAM...: whether its programs exist. If not, its samples are skipped.
have() {
	local program
	for program in "${@:2}"; do
		type -P "$program" >/dev/null || absent[$1]=$program
	done
	[[ ! -v absent[$1] ]]
}

# sample SERIES CMD...: add the number that CMD prints.
sample() {
	local figure
	[[ ! -v absent[${1%%.*}] ]] || return 0
	figure=$("${@:2}")
	[[ $figure =~ ^-?[0-9.]+$ ]] || die "$1: not a figure: $figure"
	echo "$figure" >>"$work/samples/$1"
}

median() {
	sort -g "$work/samples/$1" |
		awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}

# wall_ms CMD...: the median time of the whole command, which must succeed. PREPARE runs before each.
wall_ms() {
	hyperfine -N --style none --warmup 5 --runs 50 ${PREPARE:+--prepare "$PREPARE"} \
		--export-json "$work/wall.json" -- "${*@Q}" 2>"$work/wall.log" || die "$*: $(<"$work/wall.log")"
	jq '.results[0].median * 1000' "$work/wall.json"
}

# elapsed_ms CMD...: of one run, without its output.
elapsed_ms() {
	local began=${EPOCHREALTIME/./}
	"$@" >/dev/null || die "$*: failed"
	calculate "(${EPOCHREALTIME/./} - $began) / 1000"
}

# What the last contender left to be done later is not to fall on the next.
settle() { sync && sleep 0.5; }

# MemAvailable leaves out the free pages that each processor keeps at hand, which can be many.
available_kb() {
	awk -v page="$(getconf PAGESIZE)" '
		$1 == "MemAvailable:" { kb += $2 }
		$1 == "count:" { kb += $2 * page / 1024 }
		END { printf "%d\n", kb }' /proc/meminfo /proc/zoneinfo
}

# The kernel frees namespaces and cgroups late, so wait for two seconds in which little changes.
settled_kb() {
	local before now
	now=$(available_kb)
	for _ in {1..15}; do
		sleep 2
		before=$now now=$(available_kb)
		(((now - before) ** 2 > 2048 ** 2)) || break
	done
	echo "$now"
}

calculate() {
	awk "BEGIN { print ($1) }"
}

# A number to about three digits.
rounded() {
	printf '%.*f' "$(calculate "$1 >= 100 ? 0 : $1 >= 10 ? 1 : $1 >= 1 ? 2 : 3")" "$1"
}

table_line() {
	printf '%-30s %14s  %-11s %12s %7s  %-9s %s\n' "$@" | sed 's/ *$//'
}

# row WORK UNIT SERIES PEER-SERIES|- [TARGET]
# TARGET, such as '<= 0.5', bounds the ratio to the peer, or with no peer the figure itself.
row() {
	local unit=$2 peer=${4%%.*} target=${5-} figure judged theirs='' ratio='' verdict=''
	figure=$(median "$3")
	judged=$figure
	if [[ -v absent[$peer] ]]; then
		verdict="skipped: no ${absent[$peer]}"
	elif [[ $peer != - ]]; then
		theirs=$(median "$4")
		judged=$(calculate "$figure / $theirs")
		theirs="$(rounded "$theirs") $unit"
		ratio=$(rounded "$judged")
	fi
	if [[ $target && ! $verdict ]]; then
		verdict=$(calculate "$judged $target ? \"met\" : \"missed\"")
	fi
	table_line "$1" "$(rounded "$figure") $unit" "$peer" "$theirs" "$ratio" "$target" "$verdict"
}
