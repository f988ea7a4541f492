# A small call through the sbx-route filter: one at a time, and many in flight.
# shellcheck shell=bash

id=$(sbx-spawn create)
call='{"tool":"file","action":"stat","computerId":"'$id'","args":{"path":"/usr"}}'

for _ in {1..7}; do
	sample sbx.latency bench-calls latency 2000 "$call" sbx-route
	sample true wall_ms true
	sample sbx.rate bench-calls rate 20000 "$call" sbx-route
done

row 'file.stat, round trip' ms sbx.latency true '<= 0.3'
row 'file.stat, pipelined' calls/s sbx.rate - '>= 20000'
