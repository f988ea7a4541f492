#!/usr/bin/env bats
# The stand-alone proxy: HTTP, tunnels, listeners, records, limits and upstream proxies.
# shellcheck disable=SC2030,SC2031,SC2153
# shellcheck source=tests/proxy.bash
source "$BATS_TEST_DIRNAME/proxy.bash"

setup() {
	need socat
	proxy_setup
	token=$(sbx-egressd token --tenant alice '*.a.test' b.test)
}

teardown() { proxy_teardown; }

# Sets $big to a file of the origin's, larger than the buffers on the way.
make_big() {
	big=$origin/files/big
	head -c 12000001 /dev/urandom >"$big"
}

# canned NAME TEXT: a response for /raw/NAME.
canned() { printf '%b' "$2" >"$origin/files/$1"; }

many() { node "$BATS_TEST_DIRNAME/clients/proxy-many.js" "$proxy" "$@"; }
descriptors() { find "/proc/$proxy_pid/fd" -lname 'socket:*' | wc -l; }
resident_kb() { awk '$1 == "RssAnon:" { print $2 }' "/proc/$proxy_pid/status"; }
sanitized() { grep -q libasan "/proc/$proxy_pid/maps"; }

@test "downloads are exact: of known length, in chunks, until the close, and in tunnels" {
	make_big
	{ printf 'HTTP/1.1 200 OK\r\n\r\n' && cat "$big"; } >"$origin/files/endless"
	for path in files/big chunks/big raw/endless/end; do
		get -o "$tmp/got" "http://$a/$path"
		cmp "$big" "$tmp/got"
		get -o "$tmp/got" --proxytunnel "http://$a/$path"
		cmp "$big" "$tmp/got"
	done
	get -o "$tmp/got" --cacert "$origin/cert.pem" "https://a.test:$HTTPS_PORT/files/big"
	cmp "$big" "$tmp/got"
}

@test "uploads are exact, of known length or in chunks, while the response streams back" {
	make_big
	get -o "$tmp/got" -T "$big" "http://$a/back/sized"
	cmp "$big" "$tmp/got"
	get -o "$tmp/got" -T - "http://$a/back/chunked" <"$big"
	cmp "$big" "$tmp/got"
	seen 'map(.headers // empty | .["content-length"] // .["transfer-encoding"])
		== ["12000001", "chunked"]'
}

@test "a body waits for 100 Continue, and each chunk passes as it comes" {
	hold
	message "POST http://$a/back HTTP/1.1" 'Transfer-Encoding: chunked' 'Expect: 100-continue' >&"$held"
	hear_head
	contains "$head" 'HTTP/1.1 100 '
	printf '4;x=y\r\none\n\r\n' >&"$held"
	hear_head
	contains "$head" 'HTTP/1.1 200 '
	[ "$(timeout 20 head -c 9 <&"$held")" = $'4\r\none\n\r' ]
	printf '0\r\nTrailing: x\r\n\r\n' >&"$held"
	[ "$(timeout 20 head -c 5 <&"$held")" = $'0\r\n\r' ]
}

@test "pipelined requests are answered in order, and HEAD, 204 and 304 have no body" {
	canned head 'HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n'
	canned chunky 'HTTP/1.1 201 OK\r\nTransfer-Encoding: chunked\r\n\r\n'
	canned 204 'HTTP/1.1 204 No Content\r\n\r\n'
	canned 304 'HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n'
	{
		message "HEAD http://$a/raw/head/keep HTTP/1.1"
		message "HEAD http://$b/raw/chunky/keep HTTP/1.1"
		message "GET http://$a/raw/204/keep HTTP/1.1"
		message "GET http://$b/raw/304/keep HTTP/1.1"
		message "POST http://$a/sized HTTP/1.1" 'Content-Length: 3' && printf 'abc\r\n'
		message "POST http://$a/chunked HTTP/1.1" 'Transfer-Encoding: chunked'
		printf '2\r\nab\r\n0\r\n\r\n\r\n'
	} >"$tmp/requests"
	wire <"$tmp/requests" >"$tmp/got"
	[ "$(statuses <"$tmp/got")" = '200 201 204 103 304 200 200' ]
	holds "$(grep -a '^{' "$tmp/got" | jq -sc .)" 'map([.url, .bytes]) == [["/sized", 3], ["/chunked", 2]]'
}

@test "an early answer to an upload reaches the client" {
	make_big
	hold
	message "PUT http://$a/early HTTP/1.1" 'Content-Length: 99000000' >&"$held"
	background timeout 20 cat "$big" >&"$held"
	hear_head
	contains "$head" 'HTTP/1.1 413 '
	contains "$head" 'Connection: close'
	contains "$(timeout 20 cat <&"$held")" 'too much'
}

@test "an HTTP/1.0 client gets no chunks, no interim response and no kept connection" {
	hold
	message "GET http://$a/ HTTP/1.0" 'Connection: keep-alive' >&"$held"
	hear_head
	contains "$head" 'Connection: close'
	timeout 20 cat <&"$held" >"$tmp/got"
	holds "$(<"$tmp/got")" ".headers.host == \"$a\""
	canned hints 'HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 204 None\r\n\r\n'
	[ "$(message "GET http://$a/raw/hints/keep HTTP/1.0" | wire | statuses)" = 204 ]
}

@test "a WebSocket upgrade becomes a tunnel, and no other upgrade is passed on" {
	hold
	message "GET http://$a/ HTTP/1.1" 'Connection: Upgrade' 'Upgrade: websocket' >&"$held"
	hear_head
	contains "$head" 'HTTP/1.1 101 '
	contains "$head" 'Upgrade: websocket'
	echoes
	holds "$(get -H 'Connection: Upgrade' -H 'Upgrade: h2c' "http://$a/")" '.headers | has("upgrade") | not'
	canned 101 'HTTP/1.1 101 Unasked\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n'
	answers 502 bad_response "http://$a/raw/101/keep"
}

@test "a client that half-closes gets every byte, of a tunnel and of a response" {
	make_big
	{ message "CONNECT $mirror HTTP/1.1" && echo && echo ping && cat "$big"; } | wire >"$tmp/got"
	tail -c 12000001 "$tmp/got" | cmp - "$big"
	# Its window is small, so that the proxy has finished long before it has.
	message "GET http://$a/files/big HTTP/1.1" | socat -b 1024 -t 30 - "TCP:$proxy,rcvbuf=16384" >"$tmp/got"
	tail -c 12000001 "$tmp/got" | cmp - "$big"
}

@test "a server that closes after its response, inside a tunnel, loses none of it" {
	make_big
	{ printf 'HTTP/1.1 200 OK\r\nContent-Length: 12000001\r\n\r\n' && cat "$big"; } >"$origin/files/sized"
	{ message "CONNECT $a HTTP/1.1" && message 'GET /raw/sized/end HTTP/1.1' "Host: $a"; } |
		socat -b 1024 -t 30 - "TCP:$proxy,rcvbuf=16384,shut-none" >"$tmp/got"
	tail -c 12000001 "$tmp/got" | cmp - "$big"
}

@test "a response that is cut short does not look whole" {
	canned sized 'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\npart'
	canned chunked 'HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n'
	canned endless 'HTTP/1.1 200 OK\r\n\r\npart'
	for path in sized/end chunked/end endless/reset; do
		not get -f "http://$a/raw/$path"
	done
	soon_on_record 'map(select(.reason == "bad_response")) | length == 3'
}

@test "a response that is not HTTP, or of ambiguous length, is a 502" {
	for response in '' 'hello\r\n\r\n' 'HTTP/1.1 200 OK\r\nContent-Le' \
		'HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab' \
		'HTTP/1.1 200 OK\r\nContent-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n'; do
		canned bad "$response"
		answers 502 bad_response "http://$a/raw/bad/end"
	done
}

@test "when a client goes away, before or during the response, so does its connection to the server" {
	for path in stall stall/begun; do
		rm -f "$origin/left"
		hold
		message "GET http://$a/$path HTTP/1.1" >&"$held"
		eventually seen "any(.url == \"/$path\")" 2>/dev/null
		exec {held}>&-
		eventually test -e "$origin/left"
	done
	soon_on_record 'map(select(.kind == "egress")) | length == 2'
}

@test "one connection serves several hosts, and each request is checked" {
	run get -o "$tmp/got#1" -w '%{num_connects}:%{http_code} ' "http://{$a,$a,$b,$a,c.test:$HTTP_PORT}/"
	[ "$output" = '1:200 0:200 0:200 0:200 0:403 ' ]
	seen '(map(select(.kind == "connection")) | length == 3) and all(.name != "c.test")'
	soon_on_record 'map(select(.kind == "egress") | "\(.target) \(.reason)")
		== ["a.test allowed", "b.test allowed", "a.test allowed", "c.test not_allowed"]'
}

@test "hop-by-hop headers are removed both ways, and the others pass" {
	message "GET http://$a?q=1#part HTTP/1.1" 'Host: A.test.:1' 'Connection: X-Mine, TE' 'X-Mine: 1' \
		'Proxy-Connection: keep-alive' 'Keep-Alive: 5' 'TE: trailers' 'Upgrade: x' 'X-Empty:' \
		'Authorization: theirs ' | wire >"$tmp/got"
	holds "$(grep -a '^{' "$tmp/got")" \
		".url == \"/?q=1\" and .headers == {host: \"$a\", \"x-empty\": \"\", authorization: \"theirs\"}"
	canned hops 'HTTP/1.1 200 Fine\r\nConnection: X-Mine, Content-Length\r\nX-Mine: 1\r\nKeep-Alive: 5\r\n'\
'Proxy-Authenticate: Basic\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: 1\r\n\r\n.'
	[ "$(get -i "http://$a/raw/hops/keep")" = \
		$'HTTP/1.1 200 Fine\r\nSet-Cookie: a\r\nSet-Cookie: b\r\nContent-Length: 1\r\n\r\n.' ]
	contains "$(message "OPTIONS http://$a HTTP/1.1" | wire)" '"url":"*"'
}

@test "a host is spelt one way for the rule, the resolver, the server and the record" {
	token=$(sbx-egressd token a.test bücher.test 127.0.0.1)
	local -A spelt=([A.TEST]=a.test [a.test.]=a.test [XN--bcher-kva.test]=xn--bcher-kva.test
		[2130706433]=127.0.0.1 [0177.0.0.01]=127.0.0.1 [0x7f.1]=127.0.0.1)
	for host in "${!spelt[@]}"; do
		contains "$(message "GET http://$host:$HTTP_PORT/ HTTP/1.1" | wire)" "\"host\":\"${spelt[$host]}:"
		contains "$(message "CONNECT $host:$RAW_PORT HTTP/1.1" | wire)" 'HTTP/1.1 200 '
	done
	contains "$(message "GET http://xn--bcher-kva.test:$HTTP_PORT/ HTTP/1.1" 'Host: BÜCHER.test' | wire)" '"host":"xn--'
	contains "$(message "CONNECT [0:0::01]:$RAW_PORT HTTP/1.1" | wire)" "[::1]:$RAW_PORT is not on the allowlist"
	seen 'map(.name // empty) | unique == ["a.test", "xn--bcher-kva.test"]'
	soon_on_record 'map(select(.kind == "egress").target) | length == 14
		and unique == ["127.0.0.1", "::1", "a.test", "xn--bcher-kva.test"]'
}

@test "loopback stays closed under *, by name and in every spelling, unless it is opened" {
	proxy_start --listen 127.0.0.1:0
	token=$(sbx-egressd token '*')
	for host in a.test localhost 127.0.0.1 2130706433 0177.1 '[::1]' '[::ffff:127.0.0.1]'; do
		contains "$(message "CONNECT $host:$RAW_PORT HTTP/1.1" | wire)" '(private_address)'
	done
	seen 'all(.kind == "query")'
	soon_on_record 'map(select(.reason == "private_address" and .verdict == "deny")) | length == 7'
}

@test "malformed and ambiguous requests are refused and recorded, and nothing is forwarded" {
	local post="POST http://$a/ HTTP/1.1\r\n" heads
	heads=(
		'hello' '\x16\x03\x01\x00\x05hello' 'GET / HTTP/1.1' 'PRI * HTTP/2.0' "GET http://$a/"
		"GET http://$a/ HTTP/2.0" "GET https://$a/ HTTP/1.1" "GET http://b.test@$a/ HTTP/1.1"
		"GET http://$a/a b HTTP/1.1" "GET http://a.test\\x00.b.test:$HTTP_PORT/ HTTP/1.1"
		"GET http://a.test%00:$HTTP_PORT/ HTTP/1.1" 'GET http:/// HTTP/1.1' 'CONNECT a.test HTTP/1.1'
		'CONNECT a.test:0 HTTP/1.1' 'CONNECT a.test:65616 HTTP/1.1' "CONNECT [a.test]:$RAW_PORT HTTP/1.1"
		"CONNECT bücher.a.test:$RAW_PORT HTTP/1.1" "CONNECT a..test:$RAW_PORT HTTP/1.1" "CONNECT $mirror HTTP/1.1\r\nContent-Length: 1"
		"${post}Content-Length: 1\r\nContent-Length: 2" "${post}Content-Length: 1, 1"
		"${post}Content-Length: +1" "${post}Content-Length: 99999999999999999999"
		"${post}Content-Length: 5\r\nTransfer-Encoding: chunked" "${post}Content-Length : 1"
		"${post}Transfer-Encoding: gzip, chunked" "${post}Transfer-Encoding: xchunked"
		"${post}Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked"
		"POST http://$a/ HTTP/1.0\r\nTransfer-Encoding: chunked" "${post}Host: $a\r\nHost: $b"
		"${post}X: a\\x00b" "${post}X: a\rY: b" "${post}: a" "${post}X: $(printf '%070000d' 0)"
	)
	for each in "${heads[@]}"; do
		echo "${each:0:100}"
		contains "$(message "$each" | wire)" 'X-Sbx-Reason: malformed'
	done
	contains "$(printf 'GET http://a.te' | wire)" 'cut short'
	contains "$(message "${post}Host: $b" | wire)" '(host_mismatch)'
	nothing_left
	soon_on_record "map(select(.reason == \"malformed\" and .verdict == \"deny\")) | length == ${#heads[@]} + 1"
}

@test "a bad request spoils neither the one before it nor that one's record" {
	{ message "GET http://$a/first HTTP/1.1" && message 'hello'; } >"$tmp/requests"
	[ "$(wire <"$tmp/requests" | statuses)" = '200 400' ]
	soon_on_record 'map(select(.kind == "egress") | [.target, .port > 0, .reason])
		== [["a.test", true, "allowed"], [null, false, "malformed"]]'
	{ message "POST http://$a/ HTTP/1.1" 'Transfer-Encoding: chunked' && printf 'zz\r\n'; } >"$tmp/requests"
	[ "$(wire <"$tmp/requests" | statuses)" = 400 ]
	egress_record '.target == "a.test" and .reason == "malformed" and .bytesOut == 0'
}

@test "a name that does not exist and a port that is closed are each a 502 that says so" {
	answers 502 not_resolved "http://missing.a.test:$HTTP_PORT/"
	# The origin listens on 127.0.0.1 alone.
	token=$(sbx-egressd token 127.0.0.2)
	answers 502 connect_failed "http://127.0.0.2:$HTTP_PORT/"
	egress_record '.reason == "connect_failed" and .verdict == "allow"'
}

@test "it listens on a unix socket, which it does not take from another and removes at its end" {
	cd "$tmp"
	proxy_start --listen unix:proxy.sock --allow-private 127.0.0.0/8
	fails conflict sbx-egressd serve --listen ./proxy.sock
	contains "$(message "GET http://$a/ HTTP/1.1" | socat -t 30 - UNIX-CONNECT:proxy.sock)" '"method":"GET"'
	kill "$proxy_pid"
	wait "$proxy_pid"
	[ ! -e proxy.sock ]
}

@test "clear text off loopback is refused, and so is half of mutual TLS" {
	for place in 0.0.0.0:0 '[::]:0'; do
		run -2 timeout 20 sbx-egressd serve --listen "$place"
		contains "$output" 'clear text'
	done
	run -2 timeout 20 sbx-egressd serve --listen 127.0.0.1:0 --tls-cert "$origin/cert.pem" --tls-key "$origin/key.pem"
	run -2 timeout 20 sbx-egressd serve --listen 127.0.0.1
}

@test "mutual TLS carries bulk, and only for a client with the right certificate" {
	cd "$tmp"
	for name in proxy client stranger; do
		openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$name" \
			-addext subjectAltName=IP:127.0.0.1 -keyout "$name.key" -out "$name.pem" 2>/dev/null
	done
	proxy_start --listen 127.0.0.1:0 --allow-private 127.0.0.0/8 \
		--tls-cert proxy.pem --tls-key proxy.key --tls-client-ca client.pem
	local secure=(-x "https://$proxy" --proxy-cacert proxy.pem)
	not get "http://$a/"
	run ! get "${secure[@]}" "http://$a/"
	contains "$output" 'certificate required'
	not get "${secure[@]}" --proxy-cert stranger.pem --proxy-key stranger.key "http://$a/"
	nothing_left
	soon_on_record 'map(select(.reason == "client_tls")) | length == 3'

	secure+=(--proxy-cert client.pem --proxy-key client.key)
	contains "$(token='' get "${secure[@]}" "http://$a/")" '(token_invalid)'
	make_big
	get "${secure[@]}" -o got -T "$big" "http://$a/back"
	cmp "$big" got
	get "${secure[@]}" -o got --cacert "$origin/cert.pem" "https://a.test:$HTTPS_PORT/files/big"
	cmp "$big" got
}

@test "a record has the bytes each way, the latency and the token's id, and no secret" {
	sbx-egressd token --json --tenant bob --session s7 a.test >"$tmp/minted"
	token=$(jq -r .token "$tmp/minted")
	{ message "CONNECT $mirror HTTP/1.1" && printf '%0100000d' 0; } | wire >/dev/null
	egress_record ".target == \"a.test\" and .port == $RAW_PORT and .verdict == \"allow\"
		and .bytesOut == 100000 and .bytesIn == 100000 and .latencyMs <= .durationMs
		and .latencyMs >= 0 and .account == \"bob\" and .taskId == \"s7\"
		and .tokenId == $(jq .tokenId "$tmp/minted") and (.connectionId | length) == 36"
	canned none 'HTTP/1.1 204 None\r\n\r\n'
	get "http://$a/raw/none/keep/?hush"
	egress_record ".port == $HTTP_PORT and .bytesIn == 21 and .bytesOut > 21"
	not grep -e hush -e "${token##*.}" <(sbx-audit ls --json) "$tmp/proxy.log"
	sbx-audit verify
}

@test "a flood of refusals is merged, and every one is counted" {
	message 'CONNECT c.test:1 HTTP/1.1' >"$tmp/request"
	holds "$(many 1000 "$tmp/request")" '. == {"403": 1000}'
	soon_on_record 'map(select(.reason == "not_allowed") | .count // 1) | add == 1000 and length < 500'
}

@test "no connection begins while sbx-audit is down, and what waited is recorded after" {
	tunnel
	local version
	version=$(sql audit 'PRAGMA user_version')
	# A database from a newer release keeps it from starting again.
	sql audit 'PRAGMA user_version = 999'
	kill_service audit
	answers 503 audit_unavailable
	echoes
	exec {held}>&-
	seen "all(.port != $HTTP_PORT)"
	sql audit "PRAGMA user_version = $version"
	eventually passes 2>/dev/null
	egress_record '.reason == "audit_unavailable"'
	egress_record ".port == $RAW_PORT and .bytesOut == 10"
}

@test "no record is lost when sbx-audit is killed with some unacknowledged" {
	message "CONNECT $mirror HTTP/1.1" >"$tmp/request"
	passes
	kill -STOP "$(service_pid audit)"
	many 50 "$tmp/request" >"$tmp/statuses"
	kill_service audit
	holds "$(<"$tmp/statuses")" '.["200"] > 0'
	soon_on_record "map(select(.port == $RAW_PORT).connectionId) | unique | length == 50"
	sbx-audit verify
}

@test "an account past its rate of connections is refused for a while, and no other is" {
	egress_settings '{}' '{accounts: {alice: {connectionsPerSecond: 2}}}'
	message "CONNECT $mirror HTTP/1.1" >"$tmp/request"
	many 60 "$tmp/request" >"$tmp/statuses"
	holds "$(<"$tmp/statuses")" '.["200"] >= 2 and .["429"] > 30 and add == 60'
	seen "map(select(.kind == \"connection\")) | length == $(jq '.["200"]' "$tmp/statuses")"
	egress_record '.reason == "rate_limited" and .account == "alice"'
	eventually passes 2>/dev/null
	token=$(sbx-egressd token --tenant bob a.test)
	message "CONNECT $mirror HTTP/1.1" >"$tmp/request"
	holds "$(many 60 "$tmp/request")" '. == {"200": 60}'
}

@test "an account's bytes are slowed to its rate, which its connections share" {
	egress_settings '{}' '{accounts: {alice: {bytesPerSecond: 200000}}}'
	head -c 400000 /dev/urandom >"$origin/files/some"
	for path in files/some chunks/some; do
		holds "$(get -o "$tmp/got" -w '%{time_total}' "http://$a/$path")" '. > 0.8'
		cmp "$origin/files/some" "$tmp/got"
	done
	head -c 40000 /dev/urandom >"$origin/files/little"
	for i in 1 2 3; do background curl -qsN -x "$proxy" -U "x:$token" -o "$tmp/flood$i" "http://$a/flood"; done
	all_flow() { (($(find "$tmp" -name 'flood?' -size +60k | wc -l) == 3)); }
	eventually all_flow
	get -m 15 -o "$tmp/got" "http://$a/files/little"
	cmp "$origin/files/little" "$tmp/got"
}

@test "connecting, a head and silence each time out" {
	egress_settings '{connectTimeout: "1s"}'
	answers 504 connect_timeout "http://slow.a.test:$HTTP_PORT/"
	egress_settings '{headerTimeout: "1s"}'
	hold
	printf 'GET http://a.test/ HT' >&"$held"
	hear_head
	contains "$head" 'HTTP/1.1 408 '
	egress_settings '{idleTimeout: "1s"}'
	answers 504 idle_timeout "http://$a/stall"
	tunnel
	# Traffic keeps it open for longer than that.
	for _ in {1..15}; do sleep 0.1 && echoes; done
	is_cut
	soon_on_record 'map(select(.kind == "egress").reason)
		== ["connect_timeout", "header_timeout", "idle_timeout", "idle_timeout"]'
}

@test "a shutdown takes no new connection, lets open ones finish, and records them" {
	egress_settings '{drain: "7s"}'
	tunnel
	kill "$proxy_pid"
	eventually not socat -u /dev/null "TCP:$proxy"
	echoes
	exec {held}>&-
	wait "$proxy_pid"
	on_record 'any(.reason == "allowed" and .bytesOut == 10)'
}

@test "a shutdown cuts what outlasts the drain" {
	egress_settings '{drain: 0.2}'
	tunnel
	kill "$proxy_pid"
	is_cut
	wait "$proxy_pid"
	on_record 'any(.reason == "shutdown" and .bytesOut == 5)'
}

@test "slow names and a stalled reader delay no other, and are not buffered for" {
	local before
	passes
	before=$(resident_kb)
	hold
	message "GET http://$a/flood HTTP/1.1" >&"$held"
	eventually test -e "$origin/stalled"
	for i in {1..8}; do
		hold
		message "CONNECT slow.$i.a.test:1 HTTP/1.1" >&"$held"
	done
	eventually seen 'any(.name == "slow.8.a.test")' 2>/dev/null
	passes "http://$b/"
	not read -r -t 0 -u "$held"
	sanitized || (($(resident_kb) - before < 2048))
}

@test "descriptors and memory are flat after many connections" {
	local sockets memory count=1000
	[[ -z ${SBX_TEST_FULL:-} ]] || count=20000
	{ message "CONNECT $mirror HTTP/1.1" && echo ping; } >"$tmp/request1"
	message "GET http://$a/ HTTP/1.1" >"$tmp/request2"
	message 'CONNECT c.test:1 HTTP/1.1' >"$tmp/request3"
	token=forged message "GET http://$a/ HTTP/1.1" >"$tmp/request4"
	message hello >"$tmp/request5"
	many 500 "$tmp"/request?
	sockets=$(descriptors) memory=$(resident_kb)
	holds "$(many $((5 * count)) "$tmp"/request?)" \
		". == {\"200\": $((2 * count)), \"400\": $count, \"403\": $count, \"407\": $count}"
	few_again() { (($(descriptors) <= sockets)); }
	eventually few_again
	sanitized || (($(resident_kb) - memory < 512))
}

@test "short of descriptors, it turns the newest away on record, and serves those it has" {
	local first others=()
	ulimit -n 256
	proxy_start --listen 127.0.0.1:0 --allow-private 127.0.0.0/8
	tunnel
	first=$held
	for _ in {1..100}; do hold && others+=("$held"); done
	egress_record '.reason == "rate_limited"'
	held=$first echoes
	for held in "${others[@]}"; do exec {held}>&-; done
	eventually passes 2>/dev/null
}

# Sets $upstream to another proxy, with services of its own, and $pass to a token for it.
upstream_start() {
	local SBX_HOME ours=$proxy
	mkdir "$tmp/upstream"
	home_open "$tmp/upstream"
	egress_settings '{}'
	proxy_start --listen 127.0.0.1:0 --allow-private 127.0.0.0/8
	upstream=$proxy proxy=$ours
	pass=$(sbx-egressd token a.test missing.a.test)
}

upstream_records() { SBX_HOME=$tmp/upstream/home soon_on_record "map(select(.kind == \"egress\")) | $1"; }

@test "an upstream proxy carries tunnels and plain HTTP, with its credentials, but not what is direct" {
	upstream_start
	egress_settings "{upstream: \"http://sandbox:jwt%5F$pass@$upstream/\", direct: [\"b.test\"]}"
	holds "$(get "http://$a/")" '.headers | has("proxy-authorization") | not'
	tunnel
	exec {held}>&-
	passes "http://$b/"
	# A name that is unknown here may be known there.
	answers 502 not_resolved "http://missing.a.test:$HTTP_PORT/"
	answers 403 not_allowed "http://c.test:$HTTP_PORT/"
	upstream_records "map([.target, .port]) | sort
		== ([[\"a.test\", $HTTP_PORT], [\"a.test\", $RAW_PORT], [\"missing.a.test\", $HTTP_PORT]] | sort)"
	egress_record ".port == $RAW_PORT and .bytesOut == 5 and .bytesIn == 5"
}

@test "an upstream proxy that refuses or is down is a 502, and nothing goes direct" {
	upstream_start
	egress_settings "{upstream: \"http://sandbox:wrong@$upstream\"}"
	for request in "GET http://$a/" "CONNECT $mirror"; do
		run wire < <(message "$request HTTP/1.1")
		contains "$output" 'HTTP/1.1 502 '
		contains "$output" 'the upstream proxy answered 407'
	done
	kill "$proxy_pid"
	wait "$proxy_pid"
	answers 502 connect_failed
	contains "$(message "CONNECT $mirror HTTP/1.1" | wire)" 'connect to the upstream proxy'
	# A setting that is at fault leaves the last good one in force.
	egress_settings '{upstream: "socks5://127.0.0.1:1"}'
	answers 502 connect_failed
	fails invalid_request sbx-egressd serve --listen 127.0.0.1:0
	seen 'all(.kind == "query")'
}
