# Start a sandbox, run `true` and remove it: cold, from the default pool, and 100 at once.
# shellcheck shell=bash source-path=SCRIPTDIR

source "$(dirname "${BASH_SOURCE[0]}")/../oci.sh"

# With a pause before each run, in which the pool fills again and the last computer goes.
paced_ms() { PREPARE='sleep 0.05' wall_ms "$@"; }

# burst_ms CMD...: until the last has ended. A {} is each one's number.
burst_ms() {
	settle
	elapsed_ms xargs -a <(seq 100) -P 100 -I {} "$@"
}

for _ in {1..7}; do
	sample sbx wall_ms sbx-run --warmpool none -- true
	sample crun wall_ms "${crun[@]}" bench
	sample bubblewrap wall_ms "${bwrap[@]}"
	sample true wall_ms true
	sample sbx.warm paced_ms sbx-run -- true
	sample bubblewrap.paced paced_ms "${bwrap[@]}"
	sample sbx.unpaced wall_ms sbx-run -- true
	sample sbx.burst burst_ms sbx-run --warmpool none -- true
	sample crun.burst burst_ms "${crun[@]}" 'bench{}'
	settle
done

row 'sbx-run true, cold' ms sbx crun '<= 0.5'
row 'sbx-run true, cold' ms sbx bubblewrap
row 'sbx-run true, cold' ms sbx true
row 'sbx-run true, warm' ms sbx.warm bubblewrap.paced '<= 0.5'
row 'sbx-run true, back to back' ms sbx.unpaced bubblewrap
row '100 cold at once' ms sbx.burst crun.burst '<= 0.5'
