#!/usr/bin/env bats
# What may leave a computer, and what is on record of it.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load inside

# judges VERDICT TARGET...
judges() {
	local target
	for target in "${@:2}"; do
		is "$target: $(sbx-egressd check "$id" "$target" 2>&1)" "$target: $1" || return
	done
}
allows() { judges allow "$@"; }
denies() { judges 'deny not_allowed' "$@"; }

reaches() { holds "$(get "$@" "$HTTP/echo")" '.url == "/echo"'; }
talk() { inside socat -t 30 - "TCP:$1"; }

# hold HOST: a connection to the origin's raw port, whose fate goes to the file HOST.fate.
hold() {
	background act hold "$1" "$RAW_PORT" >"$1.fate"
	eventually grep -q open "$1.fate"
}

# bats test_tags=essential
@test "by default nothing leaves, not even a query, and the client is told why" {
	id=$(sbx-spawn create)
	contains "$(get -i "$HTTP/")" "HTTP/1.1 403"
	contains "$(get "$HTTP/")" "a.test:$HTTP_PORT is not on the allowlist (not_allowed)"
	contains "$(get -k "$HTTPS/" 2>&1)" "access denied"
	contains "$(talk "a.test:$RAW_PORT" <<<hello)" "(not_allowed)"
	soon_on_record 'map(select(.kind == "egress")) | length == 4 and all(.verdict == "deny"
		and .reason == "not_allowed" and .target == "a.test" and .bytesOut + .bytesIn == 0)'
	seen 'length == 0'
}

@test "only a name that is allowed and connected to reaches the resolver" {
	computer --allow "a.test:$HTTP_PORT"
	inside getent hosts smuggled.b.test
	inside env RES_OPTIONS=use-vc getent hosts by-tcp.b.test
	contains "$(get "http://smuggled.a.test:$HTTP_PORT/")" not_allowed
	contains "$(get "http://a.test:$RAW_PORT/")" not_allowed
	inside socat -u - "UDP:a.test:$DNS_PORT" <<<'a datagram has nowhere to go'
	seen 'length == 0'
	reaches
	seen 'map(select(.kind == "query").name) | unique == ["a.test"]'
}

@test "rules: names, suffixes, ports and URLs, however they are spelt" {
	computer --allow 'a.test,*.b.test' --allow c.test:22 --allow 'https://D.Test./' \
		--allow 'e.test:*' --allow bücher.test --allow 'http://f.test:8080'
	allows a.test:80 a.test:443 A.TEST.:443 b.test:443 x.y.b.test:80 c.test:22 d.test:80 \
		e.test:9 xn--bcher-kva.test:443 BÜCHER.test:443 f.test:8080
	denies a.test:22 x.a.test:443 xa.test:443 xb.test:443 b.test.x:443 b.test:8080 c.test:443 \
		f.test:80
	seen 'length == 0'
}

@test "a template's rules count beside the caller's" {
	echo '{"allow": ["*.b.test"]}' >"$SBX_HOME/etc/templates/wide.json"
	computer --template wide --allow a.test
	allows a.test:443 x.b.test:443
	denies c.test:443
}

@test "a wildcard over a public suffix, or a rule that is none, makes no computer" {
	local rule
	for rule in '*.com' '*.CO.UK.' '*.github.io:443'; do
		contains "$(fails invalid_request sbx-spawn create --allow "a.test,$rule")" "public suffix"
	done
	for rule in 'a.*.test' a.test:0 a.test:65536 a.test/path 10.0.0.0/8 'a b' u@a.test; do
		fails invalid_request sbx-spawn create --allow "$rule"
	done
	fails invalid_request sbx-spawn create --allow-private a.test
	is "$(sbx-spawn ls --json)" ""
	computer
	fails invalid_request sbx-egressd allow "$id" a.test '*.com'
	denies a.test:443
}

@test "a file of rules is read as people save it, and a fault names its line" {
	mkdir lists
	printf '\xef\xbb\xbfa.test\r\n\r\n# c.test\r\n  *.b.test:22 # ssh\r\nhttps://D.test/' >lists/hosts
	local form
	for form in ./lists/hosts @lists/hosts lists/hosts "$PWD/lists/hosts"; do
		computer --allow "$form"
		allows a.test:443 x.b.test:22 d.test:80
		denies c.test:443 ssh:443
	done
	printf 'c.test\r\n\r\n*.com\r\n' >bad
	contains "$(fails invalid_request sbx-spawn create --allow ./bad)" "./bad:3: "
	contains "$(fails invalid_request sbx-run --allow ./bad -- true)" "./bad:3: "
	contains "$(fails invalid_request sbx-egressd allow "$id" ./bad)" "./bad:3: "
	printf 'c.test\na.test:http\n' >bad
	contains "$(fails invalid_request sbx-spawn create --allow ./bad)" "./bad:2: "
	fails not_found sbx-spawn create --allow ./absent
	run -2 sbx-spawn create --allow bad
	contains "$output" ./bad
}

@test "private addresses of every kind stay closed under *, until they are opened" {
	id=$(sbx-spawn create --allow '*')
	allows a.test:443 a.test:22 203.0.113.9:443 '[2001:db8::1]:443' 172.32.0.1:80 100.128.0.1:80
	judges 'deny private_address' {127.0.0.1,127.9.9.9,localhost,169.254.169.254,10.0.0.1}:80 \
		{172.16.0.1,172.31.255.255,192.168.0.1,100.64.0.1,0.0.0.0,0.1.2.3,224.0.0.1}:80 \
		{2130706433,0177.0.0.1,0x7f.1,255.255.255.255}:80 \
		\[{::,::1,fe80::1,fd00::1,::ffff:10.0.0.1,64:ff9b::a00:1,2002:a00:1::,2001::1}\]:80
	sbx-egressd allow "$id" --allow-private 10.1.0.0/16,fd00::/8
	allows 10.1.2.3:80 '[fd00::1]:80'
	judges 'deny private_address' 10.2.0.1:80 '[::ffff:10.1.2.3]:80'
}

@test "an allowed name at a private address is refused, and an opening allows no name" {
	id=$(sbx-spawn create --allow '*')
	contains "$(get "$HTTP/")" "(private_address)"
	egress_record '.reason == "private_address" and .verdict == "deny" and .target == "a.test"'
	computer
	contains "$(get "$HTTP/")" "(not_allowed)"
	seen 'all(.kind == "query")'
}

@test "only the operator opens private addresses" {
	local token
	token=$(sbx-authz token --account alice --manage)
	fails capability_missing with "$token" sbx-spawn create --allow '*' "${OPEN[@]}"
	id=$(with "$token" sbx-spawn create --allow '*')
	fails capability_missing with "$token" sbx-egressd allow "$id" "${OPEN[@]}"
	fails capability_missing with "$token" sbx-authz token "${OPEN[@]}"
	judges 'deny private_address' 127.0.0.1:80
	fails not_owner with "$(sbx-authz token --account bob --manage)" sbx-egressd deny "$id" a.test
	allows a.test:443
}

@test "a token gives its computers no more than it was given" {
	local token wish
	export KEY=some-value
	token=$(sbx-authz token --account alice)
	fails capability_missing with "$token" sbx-spawn create --allow a.test
	fails capability_missing with "$token" sbx-spawn create --secret KEY@a.test
	token=$(sbx-authz token --account alice --allow '*.a.test' --allow-private 127.0.0.0/24)
	for wish in --allow={b.test,'*',a.test:22,'a.test:*'} --secret=KEY@{b.test,a.test:8443}; do
		fails permission_denied with "$token" sbx-spawn create "$wish"
	done
	for wish in --allow-private={127.0.0.0/8,10.0.0.0/24}; do
		fails capability_missing with "$token" sbx-spawn create "$wish"
	done
	is "$(sbx-spawn ls --json)" ""
	id=$(with "$token" sbx-spawn create --allow x.a.test --secret KEY@a.test \
		--allow-private 127.0.0.1)
	fails capability_missing with "$token" sbx-egressd allow "$id" y.a.test
	allows x.a.test:80 a.test:443
	denies b.test:443 y.a.test:443
}

@test "a derived token reaches no further than its parent" {
	local parent child
	parent=$(sbx-authz token --account alice --manage --allow a.test)
	fails permission_denied with "$parent" sbx-authz token --allow b.test
	child=$(with "$parent" sbx-authz token --manage)
	fails permission_denied with "$child" sbx-spawn create --allow b.test
	id=$(with "$child" sbx-spawn create)
	fails permission_denied with "$child" sbx-egressd allow "$id" b.test
	with "$parent" sbx-egressd allow "$id" a.test
	allows a.test:443
	denies b.test:443
}

@test "allow and deny work at once, and deny cuts only that host's connections" {
	computer
	contains "$(get "$HTTP/")" not_allowed
	sbx-egressd allow "$id" '*.test:*'
	reaches
	hold a.test
	hold b.test
	sbx-egressd deny "$id" a.test
	eventually grep -q ECONNRESET a.test.fate
	egress_record '.reason == "withdrawn" and .target == "a.test" and .bytesIn == 5'
	contains "$(get "$HTTP/")" not_allowed
	is "$(<b.test.fate)" open
	sbx-egressd allow "$id" "a.test:$HTTP_PORT"
	reaches
	denies "a.test:$RAW_PORT"
}

@test "a rule or an opening that expires takes its connections along" {
	computer --allow 'a.test:*'
	hold a.test
	sbx-egressd allow "$id" --ttl 4s "b.test:$RAW_PORT"
	hold b.test
	id=$(sbx-spawn create --allow 'c.test:*')
	sbx-egressd allow "$id" --ttl 4s "${OPEN[@]}"
	hold c.test
	eventually grep -q ECONNRESET b.test.fate
	eventually grep -q ECONNRESET c.test.fate
	is "$(<a.test.fate)" open
	contains "$(get "http://c.test:$HTTP_PORT/")" private_address
}

@test "TLS must name the host that was allowed, in however many pieces" {
	computer --allow "a.test:$HTTPS_PORT,b.test:$HTTPS_PORT"
	is "$(act hello a.test "$HTTPS_PORT" b.test)" "alert 49"
	is "$(act hello a.test "$HTTPS_PORT" '')" "alert 49"
	soon_on_record 'map(select(.reason == "sni_mismatch" and .bytesOut == 0)) | length == 2'
	is "$(act hello a.test "$HTTPS_PORT" A.test)" handshake
}

# bats test_tags=essential
@test "every request of a connection must name the host that was allowed" {
	computer --allow "a.test:$HTTP_PORT"
	contains "$(get -H 'Host: b.test' "$HTTP/other")" "(host_mismatch)"
	contains "$(get --request-target http://b.test/other "$HTTP/")" "(host_mismatch)"
	contains "$(get -X PROPFIND -H 'Host: b.test' "$HTTP/other")" "(host_mismatch)"
	run get -w '%{http_code} %{num_connects}\n' -o /dev/null "$HTTP/echo" \
		--next -w '%{http_code} %{num_connects}\n' -so /dev/null -H 'Host: b.test' "$HTTP/other"
	is "$output" $'200 1\n403 0'
	soon_on_record 'map(select(.reason == "host_mismatch" and .verdict == "deny")) | length == 4'
	seen 'map(select(.kind == "request").url) == ["/echo"]'
}

@test "an address is caught like a name, and is no way to a name that is not allowed" {
	enter_own_network
	background nsenter -t "$holder" -n socat -d -d -lf socat.log \
		TCP-LISTEN:80,bind=203.0.113.7,fork TCP:127.0.0.1:80
	eventually grep -qs 'listening on' socat.log
	computer --allow a.test
	contains "$(get http://203.0.113.7/)" "(not_allowed)"
	sbx-egressd allow "$id" 203.0.113.7
	contains "$(get http://203.0.113.7/)" "(private_address)"
	sbx-egressd allow "$id" --allow-private 203.0.113.7
	contains "$(get -H 'Host: b.test' http://203.0.113.7/)" "(host_mismatch)"
	seen 'all(.kind != "request")'
	HTTP=http://203.0.113.7 reaches
	HTTP=http://203.0.113.7 reaches -H 'Host: a.test'
}

@test "a computer's own server on port 443 stays its own" {
	computer --allow "a.test:$HTTP_PORT"
	background inside socat TCP-LISTEN:443,fork,bind=0.0.0.0 'SYSTEM:echo mine' </dev/null
	eventually talk 127.0.0.1:443 </dev/null
	is "$(talk localhost:443 </dev/null)" mine
	contains "$(talk b.test:443 <<<hello)" not_allowed
	reaches
}

@test "SBX_PROXY is a proxy under the same rules" {
	computer --allow "a.test:$HTTP_PORT,a.test:$HTTPS_PORT"
	local proxy
	proxy=$(inside printenv SBX_PROXY)
	reaches -x "$proxy"
	holds "$(get -x "$proxy" --cacert cert.pem "$HTTPS/echo")" '.url == "/echo"'
	contains "$(get -x "$proxy" "http://b.test:$HTTP_PORT/")" not_allowed
	contains "$(get -x "$proxy" "https://b.test:$HTTPS_PORT/" 2>&1)" 403
	seen 'map(select(.kind == "connection")) | length == 2'
}

@test "other protocols pass: the server first, half-closed, and in bulk" {
	local port
	port=$(curl -sS "http://127.0.0.1:$HTTP_PORT/greeter")
	computer --allow 'a.test:*'
	is "$(inside bash -c "head -n 1 </dev/tcp/a.test/$port")" "220 ready"
	is "$(talk "a.test:$port" <<<hello)" $'220 ready\nheard 6'
	is "$(talk "a.test:$port" </dev/null)" $'220 ready\nheard 0'
	is "$(printf GE | talk "a.test:$RAW_PORT")" GE
	is "$(inside bash -c "exec 4<>/dev/tcp/a.test/$RAW_PORT; echo GET key >&4; head -n 1 <&4")" \
		"GET key"
	{ echo && head -c 20M /dev/urandom; } >bulk
	talk "a.test:$RAW_PORT" <bulk >mirrored
	cmp bulk mirrored
}

@test "each connection and each refusal has one record, with its bytes, task and token" {
	local token
	token=$(sbx-authz token --account alice --task t1 --allow '*' "${OPEN[@]}")
	export SBX_TOKEN=$token
	computer --allow 'a.test:*,missing.test'
	talk "a.test:$RAW_PORT" <<<123456789
	get "$HTTP/echo?query" "$HTTP/echo"
	get http://missing.test/
	get http://b.test/
	unset SBX_TOKEN
	egress_record '.target == "b.test"'
	holds "$(records | jq 'map(select(.kind == "egress"))')" "length == 4
		and (map(.connectionId) | unique | length == 4)
		and all(.computerId == \"$id\" and .account == \"alice\" and .taskId == \"t1\"
			and .tokenId == $(sbx-authz ls --json | jq -s '.[0].tokenId')
			and .tokenId != null and .latencyMs >= 0 and (.at | type) == \"number\")
		and any(.port == $RAW_PORT and .verdict == \"allow\" and [.bytesOut, .bytesIn] == [10, 10])
		and any(.port == $HTTP_PORT and .bytesOut > 100 and .bytesIn > 200)
		and any(.target == \"missing.test\" and .reason == \"not_resolved\")"
	sbx-audit verify
}

@test "sbx-run tells a person on a terminal what would allow it, and tells no script" {
	local line="sbx-run --allow a.test:$HTTP_PORT -- curl -so /dev/null -o /dev/null -o /dev/null"
	line+=" http://b.test/ http://c.test:81/ $HTTP/"
	run script -qec "$line" /dev/null </dev/null
	contains "$output" $'add --allow b.test\r'
	contains "$output" "add --allow c.test:81"
	contains "$output" "add --allow-private"
	is "$($line 2>&1 </dev/null)" ""
	is "$(script -qec 'sbx-run -- true' /dev/null </dev/null)" ""
}

# bats test_tags=essential
@test "traffic flows again, under the same rules, after a service is killed" {
	computer --allow "a.test:$HTTP_PORT"
	sbx-egressd allow "$id" "b.test:$RAW_PORT"
	hold b.test
	kill_service egressd
	eventually grep -qE 'ended|ECONNRESET' b.test.fate
	reaches
	kill_service spawn
	reaches
	eventually service_pid spawn
	kill_service spawn
	kill_service egressd
	reaches
	is "$(talk "b.test:$RAW_PORT" <<<hello)" hello
	contains "$(get "http://b.test:$HTTP_PORT/")" not_allowed
}

@test "a command that is under way reaches out again after a service is killed" {
	computer --allow "a.test:$HTTP_PORT"
	mkfifo paths
	background inside sh -c 'echo ready; while read -r path; do curl -sS "$0/$path"; done' "$HTTP" \
		<>paths >said
	eventually grep -q ready said
	kill_service spawn
	echo first >paths
	eventually grep -q /first said
	kill_service egressd
	echo second >paths
	eventually grep -q /second said
	kill_service spawn
	echo third >paths
	eventually grep -q /third said
}

@test "one computer's flood, stalled reader and slow name hold up no other" {
	egress_settings '{connectTimeout: "10m"}'
	computer --allow '*.test:*'
	background act stall a.test "$RAW_PORT"
	background get "http://slow.test:$HTTP_PORT/" >slow 2>&1
	eventually seen 'any(.kind == "bytes") and any(.name == "slow.test")' 2>/dev/null
	reaches
	background act flood a.test "$RAW_PORT" 900
	eventually seen 'map(select(.kind == "connection")) | length > 100' 2>/dev/null
	SBX_TOKEN=$(sbx-authz token --account bob --allow '*' "${OPEN[@]}")
	export SBX_TOKEN
	computer --allow 'a.test:*'
	reaches --max-time 10
	is "$(talk "a.test:$RAW_PORT" <<<hello)" hello
}

@test "a removed computer leaves no rule and no descriptor in sbx-egressd" {
	descriptors() { find "/proc/$(service_pid egressd)/fd" -lname 'socket:*' | wc -l; }
	at_most() { (($(descriptors) <= $1)); }
	computer --allow 'a.test:*'
	reaches
	local before
	before=$(descriptors)
	sbx-spawn rm "$id"
	computer --allow 'a.test:*'
	hold a.test
	sbx-spawn rm "$id"
	eventually at_most $((before - 3))
	is "$(sql egressd 'SELECT count(*) FROM rules')" 0
}

@test "a private network can be closed again, whole, and its connections end" {
	computer --allow "a.test:$RAW_PORT"
	hold a.test
	fails conflict sbx-egressd deny "$id" --close-private 127.0.0.1
	opened=$(sbx-egressd show --json "$id" | jq -r 'select(.kind == "private").rule')
	is "$opened" 127.0.0.0/8
	sbx-egressd deny "$id" --close-private 0.0.0.0/0
	eventually grep -qE 'ended|ECONNRESET' a.test.fate
	contains "$(talk "a.test:$RAW_PORT" <<<hello)" "(private_address)"
}

@test "a computer that is full of rules can still be denied everything" {
	computer --allow a.test
	seq -f 'h%g.test' 4094 >many
	sbx-egressd deny "$id" ./many
	fails limit_exceeded sbx-egressd allow "$id" b.test
	sbx-egressd deny "$id" '*'
	denies a.test:443
}

@test "a rule's password and query stay out of the audit" {
	fails invalid_request sbx-spawn create --allow 'https://me:hunter2@a.test/x?key=hunter2'
	on_record 'any(.args.allow == ["https://a.test/x"]) and (tostring | contains("hunter2") | not)'
}

@test "an empty line does not hide a request for another host" {
	computer --allow "a.test:$HTTP_PORT"
	contains "$(inside sh -c '{ echo; sleep 0.2; printf "GET / HTTP/1.1\r\nHost: b.test\r\n\r\n"; } |
		socat -t 30 - "TCP:$0"' "a.test:$HTTP_PORT")" host_mismatch
	seen 'all(.kind != "request")'
}

@test "one account's open connections leave room for another's" {
	local alice mine own
	sbx-services stop
	(ulimit -n 496 && sbx-services start)
	alice=$(sbx-authz token --account alice)
	for mine in 1 2 3 4 5 6 7 8 9; do
		mine=$(with "$alice" sbx-spawn create)
		with "$alice" sbx-exec -n "$mine" -- bash -c 'for _ in {1..60}; do
			exec {fd}<>"/dev/tcp/127.0.0.1/${SBX_PROXY##*:}"; done; sleep 60 &'
	done
	soon_on_record 'any(.account == "alice" and .reason == "rate_limited")'
	own=$(sbx-spawn create --allow "a.test:$HTTP_PORT" --allow-private 127.0.0.0/8)
	id=$own reaches
}
