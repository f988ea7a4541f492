# Tunnels through a proxy, by name, to a server on loopback. Every proxy authenticates, has an
# allowlist, and logs each connection; sbx's log is the audit, whose cost counts as its own.
# shellcheck shell=bash

origin=(origin.test 7000)
declare -A port=([sbx]=7001 [squid]=7002 [tinyproxy]=7003) credentials pids
credentials=([squid]=$(printf bench:secret | base64) [tinyproxy]=$(printf bench:secret | base64))

# The jail has a mount namespace of its own.
echo "127.0.0.1 localhost origin.test" >"${work:?}/hosts"
mount --bind "$work/hosts" /etc/hosts
defer umount /etc/hosts
ulimit -n "$(ulimit -Hn)"
idle_count=$(($(ulimit -n) < 20300 ? ($(ulimit -n) - 300) / 2 : 10000))

listening() { [[ $(ss -Htln "sport = $1") ]]; }

# launch NAME PORT CMD...
launch() {
	"${@:3}" >"$work/$1.out" 2>&1 &
	pids[$1]=$!
	defer kill -KILL $!
	disown
	for _ in {1..200}; do
		listening "$2" && return
		sleep 0.05
	done
	die "$1 did not start: $(<"$work/$1.out")"
}

launch origin 7000 bench-tunnels origin 7000

credentials[sbx]=$(printf 'sandbox:jwt_%s' "$(sbx-egressd token --allow origin.test)" | base64 -w0)
launch sbx 7001 sbx-egressd serve --listen 127.0.0.1:7001 --allow-private 127.0.0.0/8
pids[sbx]+=" $(sbx-services status --json | jq 'select(.name == "sbx-audit").pid')"

if have squid squid; then
	install -d -o proxy "$work/squid"
	echo "bench:$(openssl passwd -apr1 secret)" >"$work/squid/users"
	cat >"$work/squid.conf" <<-END
		http_port 127.0.0.1:7002
		auth_param basic program /usr/lib/squid/basic_ncsa_auth $work/squid/users
		acl users proxy_auth REQUIRED
		acl allowed dstdomain origin.test
		http_access allow users allowed
		http_access deny all
		cache deny all
		access_log daemon:$work/squid/access.log
		cache_log $work/squid/cache.log
		pid_filename none
		pinger_enable off
		netdb_filename none
		dns_nameservers 127.0.0.1
		visible_hostname localhost
		max_filedescriptors $(ulimit -n)
	END
	launch squid 7002 squid -N -f "$work/squid.conf"
fi

if have tinyproxy tinyproxy; then
	echo '^origin\.test$' >"$work/tinyproxy.allow"
	cat >"$work/tinyproxy.conf" <<-END
		Listen 127.0.0.1
		Port 7003
		MaxClients 1000
		Timeout 600
		BasicAuth bench secret
		Filter "$work/tinyproxy.allow"
		FilterDefaultDeny Yes
		LogLevel Connect
		LogFile "$work/tinyproxy.log"
	END
	launch tinyproxy 7003 tinyproxy -d -c "$work/tinyproxy.conf"
fi

# through PROXY MODE COUNT
through() { bench-tunnels "$2" "$3" "${origin[@]}" "${port[$1]}" "${credentials[$1]}"; }

# summed PROXY FILE AWK-PROGRAM: over that file of each of its processes.
summed() {
	local pid
	for pid in ${pids[$1]}; do cat "/proc/$pid/$2"; done | awk "$3 END { print sum }"
}

# shellcheck disable=SC2016
cpu_ms() { summed "$1" stat '{ sum += 10 * ($14 + $15) }'; }
# shellcheck disable=SC2016
memory_kb() { summed "$1" status '/^RssAnon/ { sum += $2 * 1.024 }'; }

cpu_per_gib() {
	local before
	before=$(cpu_ms "$1")
	sample "$1.bulk" through "$1" bulk 2048
	calculate "($(cpu_ms "$1") - $before) / 2"
}

idle_kb() {
	local before line
	before=$(memory_kb "$1")
	coproc holder { through "$1" idle "$idle_count"; }
	read -r -u "${holder[0]}" line || die "$1 did not take $idle_count tunnels"
	calculate "($(memory_kb "$1") - $before) / $idle_count"
	line=${holder[1]}
	exec {line}>&-
	wait
}

# First, while neither has memory left over from other work.
for proxy in sbx squid; do
	sample "$proxy.idle" idle_kb "$proxy"
done

id=$(sbx-spawn create --allow origin.test:7000 --allow-private 127.0.0.0/8)
sbx-cp "$(type -P bench-tunnels)" "$id:"
# inside MODE COUNT [PROXY-PORT]
inside() { sbx-exec -n "$id" -- ./bench-tunnels "$1" "$2" "${origin[@]}" "${@:3}"; }
proxy_port=$(sbx-exec -n "$id" -- printenv SBX_PROXY)

for _ in {1..5}; do
	for proxy in sbx squid tinyproxy; do
		sample "$proxy.cpu" cpu_per_gib "$proxy"
		sample "$proxy.short" through "$proxy" short 8000
	done
	sample direct.bulk bench-tunnels bulk 2048 "${origin[@]}"
	sample sbx.caught-bulk inside bulk 2048
	sample CONNECT.bulk inside bulk 2048 "${proxy_port##*:}"
	sample sbx.caught-short inside short 8000
	sample CONNECT.short inside short 8000 "${proxy_port##*:}"
done

row 'one tunnel' MiB/s {sbx,squid}.bulk '>= 2'
row 'one tunnel' MiB/s {sbx,tinyproxy}.bulk
row 'one tunnel' MiB/s {sbx,direct}.bulk
row 'one tunnel, CPU per GiB' ms {sbx,squid}.cpu '<= 0.333'
row 'short tunnels' /s {sbx,squid}.short '>= 2'
row 'short tunnels' /s {sbx,tinyproxy}.short
row "each of $idle_count idle tunnels" kB sbx.idle - '<= 2'
row "each of $idle_count idle tunnels" kB {sbx,squid}.idle
row 'transparent, one tunnel' MiB/s sbx.caught-bulk CONNECT.bulk '>= 1'
row 'transparent, short tunnels' /s sbx.caught-short CONNECT.short '>= 1'
