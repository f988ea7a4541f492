#!/usr/bin/env bats
# --secret: the value reaches its host, and nothing else.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load inside

# with_secret [OPTION...]: a computer that knows $value as KEY, by $placeholder, for $API.
with_secret() {
	value=sk-$(openssl rand -hex 12)
	stars=${value//?/*}
	API=https://api.test:$HTTPS_PORT
	KEY=$value computer --secret "KEY@api.test:$HTTPS_PORT" "$@"
	placeholder=$(inside printenv KEY)
}

ask_api() { get -H "X-Key: $placeholder" "${@:2}" "$API/$1"; }
never_sent() { not grep -F "$value" "$origin/seen"; }
last_request() { seen "map(select(.kind == \"request\"))[-1] | $1"; }

# bats test_tags=essential
@test "the computer has a placeholder, and the host gets the value in headers alone" {
	with_secret
	[[ $placeholder == sbx_secret_* ]]
	run -0 ask_api "echo?$placeholder" -H "Authorization: Bearer $placeholder" -d "$placeholder"
	last_request ".tls and .url == \"/echo?$placeholder\" and .headers[\"x-key\"] == \"$value\"
		and .headers.authorization == \"Bearer $value\""
	holds "$output" ".bytes == ${#placeholder} and .headers.authorization == \"Bearer $stars\""
}

@test "inside Basic credentials too, whose echo is masked as well" {
	with_secret
	run -0 get -u "me:$placeholder" "$API/echo"
	last_request ".headers.authorization == \"Basic \" + (\"me:$value\" | @base64)"
	holds "$output" '.headers.authorization | test("^Basic \\*+$")'
}

@test "git, Node and Python trust the computer's authority unasked" {
	need /usr/bin/python3
	publish_repository
	with_secret
	inside git clone -q "https://me:$placeholder@api.test:$HTTPS_PORT/private/repo.git"
	is "$(inside cat repo/file)" cloned
	last_request ".headers.authorization == \"Basic \" + (\"me:$value\" | @base64)"
	is "$(inside node --no-warnings -e 'fetch(process.argv[1], {headers: {"x-key": process.env.KEY}})
		.then((answer) => answer.text()).then(console.log)' "$API/reflect/node")" "<$stars>"
	last_request ".url == \"/reflect/node\" and .headers[\"x-key\"] == \"$value\""
	is "$(inside python3 -c 'import os, sys, urllib.request as u
print(u.urlopen(u.Request(sys.argv[1], headers={"x-key": os.environ["KEY"]})).read().decode())' \
		"$API/reflect/python")" "<$stars>"
	last_request ".url == \"/reflect/python\" and .headers[\"x-key\"] == \"$value\""
}

@test "other hosts and ports, and plain HTTP, get the placeholder; other TLS is untouched" {
	with_secret --allow '*.test:*'
	get -H "X-Key: $placeholder" --cacert cert.pem "$HTTPS/echo"
	last_request ".tls and .headers[\"x-key\"] == \"$placeholder\""
	get -H "X-Key: $placeholder" "http://api.test:$HTTP_PORT/echo"
	last_request "(.tls | not) and .headers[\"x-key\"] == \"$placeholder\""
	is "$(inside openssl s_client -connect "a.test:$HTTPS_PORT" </dev/null 2>/dev/null |
		openssl x509)" "$(<"$origin/cert.pem")"
	contains "$(ask_api echo -H 'Host: a.test')" "(host_mismatch)"
	KEY=$value computer --secret "KEY@api.test:$HTTP_PORT" --allow "api.test:$HTTPS_PORT"
	placeholder=$(inside printenv KEY)
	ask_api echo --cacert cert.pem
	get -H "X-Key: $placeholder" "http://api.test:$HTTP_PORT/echo"
	last_request "(.tls | not) and .headers[\"x-key\"] == \"$placeholder\""
	never_sent
}

@test "a server that cannot be verified gets no request" {
	with_secret --secret "KEY@unnamed.test:$HTTPS_PORT"
	contains "$(API=https://unnamed.test:$HTTPS_PORT ask_api echo)" "hostname mismatch"
	egress_settings '{caFile: "/dev/null"}'
	contains "$(ask_api echo -k)" "no secret was sent (server_tls)"
	egress_record '.reason == "server_tls" and .target == "api.test"'
	seen 'all(.kind != "request")'
}

@test "each secret goes to its own host, also by SBX_PROXY" {
	OTHER=another-value with_secret --secret "OTHER@a.test:$HTTPS_PORT"
	local other
	other=$(inside printenv OTHER)
	ask_api echo -H "X-Other: $other" -x "$(inside printenv SBX_PROXY)"
	last_request ".headers | .[\"x-key\"] == \"$value\" and .[\"x-other\"] == \"$other\""
	API=$HTTPS ask_api echo -H "X-Other: $other"
	last_request ".headers | .[\"x-key\"] == \"$placeholder\" and .[\"x-other\"] == \"another-value\""
}

@test "one computer's authority and placeholder are nothing to another" {
	with_secret
	local first=$placeholder
	inside cat /etc/ssl/sbx.crt >first.crt
	with_secret
	sbx-cp first.crt "$id:/workspace/first.crt"
	run -60 ask_api echo --cacert first.crt
	placeholder=$first ask_api echo
	last_request ".headers[\"x-key\"] == \"$first\""
	inside openssl verify /etc/ssl/sbx.crt
	not inside openssl verify first.crt
}

@test "an echo is masked in the head, in a body and across chunks" {
	with_secret
	run -0 ask_api reflect -i
	contains "$output" "200 OK $stars"
	contains "$output" "x-echo: $stars"
	is "${lines[-1]}" "<$stars>"
	is "$(ask_api drip)" "<$stars>"
	is "$(ask_api drip --http1.0 --no-alpn)" "<$stars>"
	{ head -c 3000001 /dev/zero | tr '\0' x && printf %s "$value"; } >"$origin/files/big"
	cmp <(ask_api files/big) <(sed "s/$value/$stars/" "$origin/files/big")
}

@test "a streamed event is not held up" {
	with_secret
	background ask_api events -N >heard
	eventually grep -qxF "data: $stars" heard
	curl -sS "http://127.0.0.1:$HTTP_PORT/release"
	eventually grep -qx "data: last" heard
}

@test "a WebSocket passes, with its echo masked" {
	with_secret
	mkfifo words
	background inside openssl s_client -quiet -connect "api.test:$HTTPS_PORT" <>words >heard
	printf '%s\r\n' 'GET / HTTP/1.1' 'Host: api.test' 'Connection: Upgrade' 'Upgrade: websocket' '' >words
	eventually grep -q '^HTTP/1.1 101' heard
	echo "<$value>" >words
	eventually grep -qxF "<$stars>" heard
}

@test "answers are asked for uncompressed, and a compressed one is refused" {
	with_secret
	contains "$(ask_api gzip --compressed)" "(bad_response)"
	last_request '.headers["accept-encoding"] == "identity"'
}

# bats test_tags=essential
@test "the value is in one private file, which goes with the computer, and nowhere else" {
	policy 'if tojson | test("sk-[0-9a-f]{24}") then false else true end'
	with_secret
	ask_api reflect -i -o answer
	KEY=$value sbx-run --secret KEY@api.test -- true
	request computer.create '' "{secrets: [\"KEY@api.test\"], secretValues: {KEY: \"$value\"}}" \
		'{key: "once"}' | sbx-route >created
	sbx-spawn rm "$(jq -er .result.computerId created)"
	egress_record '.target == "api.test"'
	{
		inside sh -c 'cat answer /proc/[0-9]*/environ /etc/ssl/sbx.crt 2>&1; env'
		ps -eww -o args
		sbx-spawn show --json "$id"
		sbx-egressd show --json "$id"
		sbx-audit ls --json
		sbx-services status --json | jq '.pid // empty' | xargs -I{} cat /proc/{}/environ || true
	} >visible 2>&1
	not grep -aqF "$value" visible created
	holders() { grep -rlsF -D skip -f <(echo "$value") "$SBX_HOME" || true; }
	is "$(holders)" "$SBX_HOME/state/egressd/secrets/$id"
	is "$(stat -c %a "$(holders)")" 600
	sbx-spawn rm "$id"
	is "$(holders)" ""
}

@test "a secret outlives restarts, and its file goes even while sbx-egressd is down" {
	with_secret
	kill_service egressd
	is "$(ask_api reflect)" "<$stars>"
	kill_service spawn
	is "$(inside printenv KEY)" "$placeholder"
	is "$(ask_api reflect)" "<$stars>"
	kill_service egressd
	sbx-spawn rm "$id"
	is "$(ls -A "$SBX_HOME/state/egressd/secrets")" ""
}

@test "a secret that cannot be used makes no computer, and is not quoted" {
	run -2 sbx-spawn create --secret UNSET@api.test
	run -2 sbx-spawn create --secret KEY=sk-typed@api.test
	[[ $output != *sk-typed* ]]
	KEY=sk-value fails invalid_request sbx-spawn create --secret 'KEY@*.api.test'
	KEY=abc fails invalid_request sbx-spawn create --secret KEY@api.test
	KEY=$'sk-two\r\nX-Line: 2' run -0 fails invalid_request sbx-spawn create --secret KEY@api.test
	[[ $output != *sk-two* ]]
	KEY=$'sk-latin\xe9' run ! sbx-spawn create --secret KEY@api.test
	[[ $output != *sk-latin* ]]
	is "$(sbx-spawn ls --json)" ""
	is "$(ls -A "$SBX_HOME/state/egressd/secrets")" ""
}

@test "an echo is masked inside base64 on any connection, and cannot be had in ranges" {
	local user
	with_secret
	for user in a ab abc; do
		printf '%s:%s' "$user" "$value" | base64 >"$origin/files/kept"
		contains "$(get "$API/files/kept")" '********************************'
	done
	ask_api echo -r 0-9
	last_request '.headers | has("range") | not'
}

@test "the browser trusts the computer's authority, and no stranger's" {
	need chromium-headless-shell
	with_secret --template browser --allow "a.test:$HTTPS_PORT"
	call browser.open "$id" "{url: \"$API/echo\"}"
	gave '.status == 200'
	call browser.evaluate "$id" "{expression: \"fetch('/echo', {headers: {'X-Key': '$placeholder'}}).then(r => r.status)\"}" \
		"$(jq -c '.result | {sessionId, tabId}' <<<"$reply")"
	gave '.value == 200'
	seen "any(.headers[\"x-key\"] == \"$value\")"
	call browser.open "$id" "{url: \"https://a.test:$HTTPS_PORT/echo\"}"
	refused permission_denied '.message | test("ERR_CERT")'
}
