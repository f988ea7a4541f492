# What the suites of the stand-alone proxy share.
# shellcheck shell=bash
# shellcheck source=tests/origin.bash
source "$BATS_TEST_DIRNAME/origin.bash"

proxy_setup() {
	need curl
	control_setup
	ORIGIN_ROUTES=$BATS_TEST_DIRNAME/clients/proxy-routes.js origin_start
	tmp=$BATS_TEST_TMPDIR
	proxies=()
	# shellcheck disable=SC2034
	a=a.test:$HTTP_PORT b=b.test:$HTTP_PORT mirror=a.test:$RAW_PORT
	proxy_start --listen 127.0.0.1:0 --allow-private 127.0.0.0/8
}

# The proxies go first: one that had a record left would start sbx-audit again.
proxy_teardown() {
	local pid
	for pid in "${proxies[@]}"; do kill -KILL "$pid" && wait "$pid"; done 2>/dev/null || true
	control_teardown
	SBX_HOME=$tmp/upstream/home home_close
	not grep -E 'Sanitizer|runtime error' "$tmp/proxy.log"
}

# proxy_start OPTION...: sets $proxy to where it listens, and $proxy_pid.
proxy_start() {
	local said=$tmp/place${#proxies[@]}
	sbx-egressd serve "$@" >"$said" 2>>"$tmp/proxy.log" 3>&- &
	proxy_pid=$!
	proxies+=("$proxy_pid")
	eventually test -s "$said"
	proxy=$(<"$said")
}

# get CURL-ARGUMENT...: through the proxy, with $token.
get() { curl -q -sS -m 60 -x "http://$proxy" -U "sandbox:jwt_${token?}" "$@"; }

# answers STATUS REASON [URL]: the proxy's own answer to a request.
answers() {
	local said
	said=$(get -i "${3:-http://$a/}")
	contains "$said" "HTTP/1.1 $1 " && contains "$said" "X-Sbx-Reason: $2"$'\r'
}

passes() { holds "$(get "${1:-http://$a/}")" '.method == "GET"'; }

# message LINE [HEADER...]: a head with $token. Escapes are those of printf.
message() {
	printf '%b\r\n' "$@" "Proxy-Authorization: Bearer $token" ''
}

# wire: sends its input, half-closes, and prints all that comes back.
wire() { socat -t 30 - "TCP:$proxy"; }

# Of the responses in its input.
statuses() { grep -ao '^HTTP/1.1 [0-9]*' | cut -d' ' -f2 | xargs; }

# A connection that the test holds, on descriptor $held.
hold() { exec {held}<>"/dev/tcp/${proxy%:*}/${proxy##*:}"; }

# Reads one head from it, into $head.
hear_head() {
	local line
	head=
	while IFS= read -r -t 20 -u "$held" line; do
		[[ $line != $'\r' ]] || return 0
		head+=$line$'\n'
	done
	return 1
}

# tunnel: holds a tunnel to the origin's mirror.
tunnel() {
	hold
	message "CONNECT $mirror HTTP/1.1" >&"$held"
	hear_head && contains "$head" 'HTTP/1.1 200 ' && echoes
}

echoes() {
	local line
	echo ping >&"$held"
	read -r -t 20 -u "$held" line && [[ $line == ping ]]
}

# The held connection is reset, and not just ended.
is_cut() { contains "$(LC_ALL=C timeout 20 cat <&"$held" 2>&1 >/dev/null)" 'reset by peer'; }

nothing_left() { seen 'length == 0'; }
