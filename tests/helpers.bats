#!/usr/bin/env bats
# How sbx-devd runs sbx-browser and sbx-desktop: at first use, in a pool, in an image, and again.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load lifecycle

PAGE='{url: "data:text/html,<title>up</title>"}'

browses() {
	call browser.open "$id" "$PAGE"
	gave '.title == "up"'
}

pid_of() { inside "pgrep -o -f '^[^ ]*$1'"; }

# bats test_tags=essential
@test "the browser starts at first use, also after a stop, and after its helper is killed" {
	need chromium-headless-shell
	id=$(sbx-spawn create --template browser)
	not pid_of sbx-browser
	browses
	sbx-spawn stop "$id"
	sbx-spawn start "$id"
	browses
	inside "kill -KILL $(pid_of sbx-browser)"
	soon not pid_of chromium
	browses
	sbx-spawn rm "$id"
	nothing_left
}

@test "a helper has no more rights than a command" {
	need chromium-headless-shell
	id=$(sbx-spawn create --template browser)
	browses
	rights() { inside "grep -E '^(Cap|Seccomp|NoNewPrivs)' /proc/$1/status; cut -d: -f2 /proc/$1/cgroup"; }
	is "$(rights "$(pid_of sbx-browser)")" "$(rights self)"
	not inside "ls -l /proc/$(pid_of sbx-browser)/fd | grep -E 'cgroup|-> /\$'"
}

@test "a pool holds Chromium started, and the claim's rules hold for it" {
	need chromium-headless-shell
	origin_start
	fill ready 1 --template browser
	claim ready --warmpool ready --allow "a.test:$HTTP_PORT" --allow-private 127.0.0.0/8
	chromium=$(pid_of chromium)
	call browser.open "$id" "{url: \"http://a.test:$HTTP_PORT/echo\"}"
	gave '.status == 200'
	call browser.open "$id" "{url: \"http://b.test:$HTTP_PORT/echo\"}"
	gave '.status == 403'
	seen 'map(.headers.host // empty | .[:6]) | unique == ["a.test"]'
	is "$(pid_of chromium)" "$chromium"
}

@test "a claim that drops the browser ends it, and one that adds cdp gets a debugging port" {
	need chromium-headless-shell
	template plain <<<'{"capabilities": ["shell", "browser"]}'
	fill ready 2 --template plain
	claim ready --warmpool ready --capabilities shell
	soon not pid_of chromium
	claim ready --warmpool ready --capabilities shell,browser,cdp
	call cdp.connect "$id"
	gave '.path | startswith("/devtools/browser/")'
}

@test "a pooled desktop is up, and what it launches has the claim's variables" {
	need chromium-headless-shell
	need Xvfb
	fill ready 1 --template desktop
	claim ready --warmpool ready --env WORD=claimed
	pid_of Xvfb
	call desktop.launch "$id" '{argv: ["sh", "-c", "echo $WORD >word"]}'
	soon says 'cat word' claimed
}

@test "a first command finds the display, also after a stop" {
	need Xvfb
	need xdpyinfo
	id=$(sbx-spawn create --template desktop)
	contains "$(inside xdpyinfo)" 1280x800
	sbx-spawn stop "$id"
	sbx-spawn start "$id"
	contains "$(inside xdpyinfo)" 1280x800
	not pid_of chromium
}

@test "the port tool does not reach the debugging port" {
	need chromium-headless-shell
	id=$(sbx-spawn create --template browser)
	call cdp.connect "$id"
	call port.connect "$id" "{port: $(field port)}"
	refused permission_denied
}

@test "in an image without a libc the helpers run, and name the packages that are missing" {
	mkdir empty
	touch empty/file
	tar -c -C empty file | sbx-image import - bare
	id=$(sbx-spawn create --template desktop --image bare)
	call browser.open "$id"
	refused unsupported '.message | test("chromium-headless-shell")'
	call desktop.screenshot "$id"
	refused unsupported '.message | test("xvfb")'
	template bare <<<'{"image": "bare", "capabilities": ["browser"]}'
	sbx-spawn pool set bare --template bare --replicas 1
	pool_shows bare '.readyReplicas == 0 and (.error // "" | test("chromium-headless-shell"))'
}

@test "a browser call with a key runs once" {
	need chromium-headless-shell
	id=$(sbx-spawn create --template browser)
	call browser.open "$id" "$PAGE" '{key: "k"}'
	first=$(field sessionId)
	call browser.open "$id" "$PAGE" '{key: "k"}'
	gave ".sessionId == \"$first\""
}

@test "a paste works for one task, and never brings a file's text or another task's" {
	need chromium-headless-shell
	id=$(sbx-spawn create --template browser)
	field_opens() {
		call browser.open "$id" '{url: "data:text/html,<input id=f value=\(env.WORD)>"}'
		tab=$(jq -c '.result | {sessionId, tabId}' <<<"$reply")
		call browser.evaluate "$id" '{expression: "f.select(); f.focus()"}' "$tab"
	}
	press() { call browser.press "$id" "{key: \"$1\"}" "$tab"; }
	holds_text() { call browser.evaluate "$id" '{expression: "f.value"}' "$tab" && gave ".value == \"$1\""; }
	WORD=hers field_opens
	press Control+c
	WORD=old field_opens
	press Control+v
	holds_text hers

	call browser.open "$id" '{url: "FILE:/etc/passwd"}'
	on_record 'any(.args.url == "FILE:/etc/passwd")'
	SBX_TOKEN=$(sbx-authz token --capabilities browser) press Control+v
	refused capability_missing

	export ROUTE_OPTIONS='--task other'
	WORD=his field_opens
	for key in Control+v Control+Shift+V Shift+Insert; do
		press "$key"
		refused permission_denied
	done
	call browser.click "$id" '{x: 20, y: 15, button: "middle"}' "$tab"
	refused permission_denied
	holds_text his
}
