# 1000 idle computers: the memory of each, what the last takes to start, and the processor time
# that all of them and the services use while nothing happens.
# shellcheck shell=bash

count=${BENCH_MANY:-1000}

# The median claimMs, which leaves the client out, of a slice of the computers.
claim_ms() { jq -s "map(.claimMs)[$1] | sort | .[length / 2 | floor]" "${work:?}/computers"; }

# In nanoseconds, of every process of sbx's.
processor_time() {
	pgrep '^(sbx-|provider-)' | sed 's|.*|/proc/&/schedstat|' | xargs cat |
		awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

idle_ms_per_minute() {
	local before
	before=$(processor_time)
	sleep 20
	calculate "($(processor_time) - $before) / 1e6 * 3"
}

sbx-spawn rm "$(sbx-spawn create)"
before=$(settled_kb)
for ((i = 0; i < count; i++)); do sbx-spawn create; done >"$work/ids"
defer xargs -a "$work/ids" sbx-spawn rm
sample sbx.memory calculate "($before - $(settled_kb)) * 1024 / 1e6 / $count"
sample sbx.idle idle_ms_per_minute
sbx-spawn ls --json >"$work/computers"
sample first claim_ms :50
sample last claim_ms -50:

row "each of $count idle" MB sbx.memory - '<= 1.2'
row "start of the last of $count" ms last first '<= 1.5'
row "their CPU, a minute" ms sbx.idle - '<= 1'
