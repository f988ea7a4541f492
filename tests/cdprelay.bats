#!/usr/bin/env bats
# sbx-cdprelay: with Chromium and real clients, and with a stand-in for a computer that lies.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load common
load machine

KEY=('Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==' 'Sec-WebSocket-Version: 13')
UPGRADE=('Connection: Upgrade' 'Upgrade: websocket')
SWITCH='HTTP/1.1 101 Switching Protocols'

setup_file() {
	home_open "$BATS_FILE_TMPDIR"
	ID=$(sbx-spawn create --template browser --name box)
	export ID
}

# The computer's browser stays from one test to the next.
teardown() {
	local pid
	rm -f "$SBX_HOME/etc/policy.jq"
	sbx-cdprelay ls --json | jq -r .urlId | xargs -r -n 1 sbx-cdprelay revoke || true
	for pid in "${started[@]}"; do
		kill -KILL "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	SBX_HOME=$BATS_TEST_TMPDIR/home home_close
}

need_browser() { command -v chromium-headless-shell >/dev/null || need chromium; }

need_clients() {
	need_browser
	[[ -d $BATS_TEST_DIRNAME/clients/node_modules/playwright-core ]] ||
		lacking "the packages of tests/clients/package.json"
}

# client playwright|puppeteer WORK [ARG...]
client() { node "$BATS_TEST_DIRNAME/clients/cdp.js" "$1" "$2" "$url" "${@:3}"; }

# relay ARG...: makes a URL, and sets $url, its parts, and $relay_pid.
relay() {
	url=$(sbx-cdprelay url "$@")
	[[ $url =~ ^ws://(127\.0\.0\.1:([0-9]+))(/([0-9a-f]{16})/([0-9a-f]{64}))$ ]]
	host=${BASH_REMATCH[1]} port=${BASH_REMATCH[2]} path=${BASH_REMATCH[3]}
	url_id=${BASH_REMATCH[4]} secret=${BASH_REMATCH[5]}
	relay_pid=$(sbx-cdprelay ls --json | jq -se --arg id "$url_id" 'map(select(.urlId == $id))[0].pid')
}

# The stand-in, which is honest until its files are changed.
pretend() {
	need node
	export SBX_HOME=$BATS_TEST_TMPDIR/pretence
	mkdir -p "$SBX_HOME/run"
	echo '{"port":9222,"path":"/devtools/browser/a-1"}' >result
	head_of "$SWITCH" "${UPGRADE[@]}" 'Sec-WebSocket-Accept: yes' >answer
	background node "$BATS_TEST_DIRNAME/clients/cdp-router.js" pretence/run/route.sock
	eventually test -S pretence/run/route.sock
	relay "$ID" "$@"
}

head_of() { printf '%s\r\n' "$@" ''; }
dial() { exec {fd}<>"/dev/tcp/127.0.0.1/$port"; }
hang_up() { exec {fd}>&-; }

# Reads a head from $fd into $heard.
hear() {
	local line
	heard=
	while IFS= read -r -t 30 -u "$fd" line && [[ $line != $'\r' ]]; do heard+=${line%$'\r'}$'\n'; done
}

# knock STATUS LINE...: sends that head on a new connection, $fd, and is answered so.
knock() {
	local text
	text=$(head_of "${@:2}" && echo .)
	dial
	cat <<<"${text%$'\n'.}" >&"$fd"
	hear
	has "$heard" "HTTP/1.1 $1 "
}

# enter STATUS [HEADER...]: the same with a proper handshake.
enter() { knock "$1" "GET $path HTTP/1.1" "Host: $host" "${UPGRADE[@]}" "${KEY[@]}" "${@:2}"; }

echoes() {
	local line
	echo "$1" >&"$fd"
	read -r -t 20 -u "$fd" line
	same "$line" "$1"
}

# The connection $fd ends, and the relay with it.
all_ends() {
	timeout 20 cat <&"$fd" >/dev/null
	eventually gone "$relay_pid"
	not dial 2>/dev/null
	[ ! -e "$SBX_HOME/state/cdprelay/$url_id" ]
}

# url_fails CODE ARG...: and leaves no relay.
url_fails() {
	run -1 --separate-stderr sbx-cdprelay url "${@:2}"
	same "$output" ''
	has "$stderr" "($1)"
	same "$(sbx-cdprelay ls --json)" ''
}

connections() {
	records --computer "$ID" | jq 'map(select(.kind == "call" and .tool == "cdp" and
		.verdict == "allow" and (tostring | contains("dryRun") | not))) | length'
}

@test "Playwright and Puppeteer work at once, beside a session of the browser tool" {
	local name clients=() session
	need_clients
	on browser.open
	gave '.tabId != null'
	session=$(jq -c '.result | {sessionId, tabId}' <<<"$reply")
	on browser.evaluate '{expression: "window.kept = 42"}' "$session"
	relay box
	for name in playwright-one puppeteer-two playwright-three puppeteer-four; do
		background client "${name%-*}" form "${name#*-}" >"$name"
		clients+=("$pid")
	done
	for pid in "${clients[@]}"; do wait "$pid"; done
	same "$(cat playwright-one puppeteer-two playwright-three puppeteer-four | xargs)" 'ONE TWO THREE FOUR'
	on browser.evaluate '{expression: "window.kept"}' "$session"
	gave '.value == 42'
}

@test "messages of 100 MiB pass whole, in little memory" {
	need_clients
	relay box
	client playwright move down 100
	client puppeteer move down 100
	# Chromium itself takes no message of 100 MiB or more.
	client puppeteer move up 99
	peak_below "$relay_pid" 16
}

@test "each connection is on record before its bytes, and the secret is nowhere" {
	local before
	need_browser
	relay box
	before=$(connections)
	enter 101
	has "$heard" 'Sec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo='
	same "$(connections)" $((before + 1))
	enter 101
	same "$(connections)" $((before + 2))
	run -1 grep -rqaFf <(echo "$secret") -D skip "$SBX_HOME"/{log,state/audit*,state/cdprelay} \
		"/proc/$relay_pid"/{cmdline,environ}
	[[ $(sbx-cdprelay ls) == *"$url_id"* && $(sbx-cdprelay ls --json) != *"$secret"* ]]
}

@test "a policy that changes its mind refuses the next connection" {
	relay box
	echo '.tool != "cdp"' >"$SBX_HOME/etc/policy.jq"
	enter 502
	has "$heard" policy_denied
	holds "$(records --computer "$ID")" 'any(.tool == "cdp" and .verdict == "deny")'
}

@test "web pages, other hosts, wrong secrets and other requests are refused, and nothing is called" {
	local get origin wrong before
	relay box
	before=$(records | jq 'map(select(.tool == "cdp")) | length')
	get="GET $path HTTP/1.1"
	for origin in https://example.com "http://$host" null ''; do enter 403 "oRiGiN: $origin"; done
	for wrong in "example.com:$port" 127.0.0.1 "127.0.0.1:1$port" "$host.example.com"; do
		knock 403 "$get" "Host: $wrong" "${UPGRADE[@]}" "${KEY[@]}"
	done
	knock 403 "$get" "${UPGRADE[@]}" "${KEY[@]}"
	enter 403 "Host: $host"
	for wrong in / "/$url_id/" "${path%?}" "${path%?}x" "${path}0" "$path/json" "http://$host$path"; do
		path=$wrong enter 403
	done
	knock 400 "$get" "Host: $host"
	knock 400 "$get" "Host: $host" "${UPGRADE[@]}"
	knock 400 "$get" "Host: $host" 'Connection: Upgrade' 'Upgrade: h2c' "${KEY[@]}"
	knock 400 "$get" "Host: $host" 'Upgrade: websocket' "${KEY[@]}"
	knock 400 "POST $path HTTP/1.1" "Host: $host" "${UPGRADE[@]}" "${KEY[@]}"
	knock 400 'no request'
	enter 400 'Content-Length: 1'
	enter 400 '' early
	enter 431 "Padding: $(printf %065536d 0)"
	same "$(records | jq 'map(select(.tool == "cdp")) | length')" "$before"
}

@test "no URL without the capability, for one task, or for a part of the computer" {
	local plain
	plain=$(sbx-spawn create)
	url_fails capability_missing "$plain"
	url_fails computer_not_found nobody
	SBX_TOKEN=wrong url_fails unauthenticated "$ID"
	SBX_TOKEN=$(sbx-authz token --account "$(id -un)" --task t1) url_fails permission_denied "$ID"
	SBX_TOKEN=$(sbx-authz token --account "$(id -un)" --capabilities cdp) url_fails capability_missing "$ID"
	SBX_TOKEN=$(sbx-authz token --account stranger) url_fails not_owner "$ID"
	run -2 sbx-cdprelay url box --ttl 2d
}

@test "revoking a URL closes its connections, and no other's" {
	local other
	need_browser
	relay box
	other=$url_id
	relay box
	enter 101
	sbx-cdprelay revoke "$url"
	gone "$relay_pid"
	all_ends
	same "$(sbx-cdprelay ls --json | jq -r '"\(.urlId) \(.computerId)"')" "$other $ID"
	run -1 sbx-cdprelay revoke "$url"
	[[ $output == *'(not_found)' && $output != *"$secret"* ]]
	run -2 sbx-cdprelay revoke ../spawn
	sbx-cdprelay revoke "$other"
	same "$(sbx-cdprelay ls --json)" ''
}

@test "revoking the token closes its connections" {
	local token
	need_browser
	token=$(sbx-authz token --account "$(id -un)" --computer "$ID" --json)
	SBX_TOKEN=$(jq -r .token <<<"$token") relay "$ID"
	enter 101
	sbx-authz revoke "$(jq -r .tokenId <<<"$token")"
	all_ends
}

@test "removing the computer closes its connections" {
	local id
	need_browser
	id=$(sbx-spawn create --template browser)
	relay "$id"
	enter 101
	sbx-spawn rm "$id"
	all_ends
}

@test "a relay ends with the services, and does not start them again" {
	home_open "$BATS_TEST_TMPDIR"
	relay "$(sbx-spawn create --capabilities cdp)"
	dial
	sbx-services stop
	all_ends
	not service_pid route
}

@test "a relay holds nothing of its caller's, and one that was killed is forgotten" {
	relay box 7>held
	same "$(readlink "/proc/$relay_pid"/{cwd,fd/{0,1,2}} | xargs)" '/ /dev/null /dev/null /dev/null'
	[[ $(readlink "/proc/$relay_pid"/fd/*) != *held* ]]
	kill -KILL "$relay_pid"
	eventually gone "$relay_pid"
	same "$(sbx-cdprelay ls --json)" ''
	[ ! -e "$SBX_HOME/state/cdprelay/$url_id" ]
}

@test "an expired URL takes no connection, and its relay ends with the last one" {
	pretend --ttl 3s
	enter 101
	shut() { ! (dial) 2>/dev/null; }
	eventually shut
	echoes 'still here'
	hang_up
	eventually gone "$relay_pid"
}

@test "both heads are written anew, with only WebSocket's headers" {
	pretend
	head_of 'HTTP/1.1 101 Hello' "${UPGRADE[@]}" 'Set-Cookie: a=b' 'Sec-WebSocket-Accept: yes' >answer
	host=localhost:$port enter 101 'Cookie: c=d' "Referer: $url"
	same "$heard" "$(printf '%s\n' "$SWITCH" 'Upgrade: websocket' 'Connection: Upgrade' 'Sec-WebSocket-Accept: yes')"$'\n'
	head_of 'GET /devtools/browser/a-1 HTTP/1.1' 'Host: 127.0.0.1:9222' 'Upgrade: websocket' \
		'Connection: Upgrade' "${KEY[@]}" | cmp - asked
	echoes 'no WebSocket frame'
}

@test "a computer's path and port are checked before anything is sent" {
	local lie
	pretend
	for lie in '{}' '{port: 9222, path: "x"}' '{port: 9222, path: "/ HTTP/1.1\r\nX: y"}' \
		'{port: 9222, path: "/a\u0000b"}' '{port: 9222, path: ("/" * 257)}' '{port: 9222, path: ["/"]}' \
		'{port: 65536, path: "/"}' '{port: "9222", path: "/"}'; do
		jq -nc "$lie" >result
		enter 502
	done
	[ ! -e asked ]
}

@test "a computer cannot redirect the client, or answer with anything but an upgrade" {
	pretend
	head_of 'HTTP/1.1 302 Found' 'Location: ws://example.com/' >answer
	enter 502
	[[ $heard != *example.com* ]]
	head_of "$SWITCH" >answer
	enter 502
	head_of "$SWITCH" "${UPGRADE[@]}" '' 'HTTP/1.1 302 Found' >answer
	enter 502
	head_of "$SWITCH" "${UPGRADE[@]}" "Sec-WebSocket-Accept: $(printf %04096d 0)" >answer
	enter 502
	head_of "$SWITCH" "Padding: $(printf %070000d 0)" >answer
	enter 502
	echo nonsense >answer
	enter 502
	: >answer
	enter 502
}

@test "a client that does not read holds up only itself" {
	local writer
	pretend
	enter 101
	background dd if=/dev/zero bs=64K count=4096 status=none >&"$fd"
	writer=$pid
	blocked() {
		local before
		before=$(grep wchar "/proc/$writer/io")
		(enter 101 && echoes free) && [[ $before != *' 0' && $(grep wchar "/proc/$writer/io") == "$before" ]]
	}
	eventually blocked
	same "$(head -c 256M <&"$fd" | wc -c)" $((256 << 20))
	peak_below "$relay_pid" 16
}

@test "idle connections keep nobody out, and are closed" {
	local first last
	pretend
	dial
	first=$fd
	for _ in {1..128}; do dial; done
	last=$fd
	printf 'GET /' >&"$last"
	enter 101
	echoes in
	fd=$first hear
	has "$heard" 'HTTP/1.1 408 '
	not read -r -t 0 -u "$last"
	fd=$last hear
	has "$heard" 'HTTP/1.1 408 '
	echoes 'still in'
}
