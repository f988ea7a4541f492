#!/usr/bin/env bats
# The browser tool, but for its elements: sessions, tabs, navigation, and what goes wrong.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031,SC2034

load common
load machine
load browser

@test "open, navigate and back give the page's address, title and status" {
	page two.html '<title>Two</title>'
	visit '<title>One</title>'
	gave '.title == "One" and .status == 200 and .url == env.SITE + "/index.html"'
	browse navigate '{url: "\(env.OTHER_SITE)/two.html?delay=200#part"}'
	gave '.title == "Two" and (.url | endswith("#part")) and .loading == null'
	browse back
	gave '.title == "One"'
	page_has 'document.title' '. == "One"'
	browse navigate '{url: "\(env.SITE)/missing"}'
	gave '.status == 404'
	browse navigate '{url: "http://127.0.0.1:8001/"}'
	refused not_found '.message | contains("ERR_CONNECTION_REFUSED")'
	page_has '1 + 1' '. == 2'
}

@test "an action waits for the navigation, request or script that it caused" {
	page two.html '<title>Two</title>'
	page three.html '<script>location.replace("two.html?delay=100")</script>'
	visit '<form action=three.html><input name=delay value=200></form>'
	evaluate 'void fetch("two.html?delay=300").then(r => r.text()).then(t => document.title = t)'
	gave '.title == "<title>Two</title>"'
	evaluate 'history.pushState(0, "", "moved")'
	gave '.url | endswith("/moved")'
	browse back
	gave '.url | endswith("/index.html")'
	evaluate 'document.forms[0].submit()'
	gave '.title == "Two"'
	browse navigate '{url: "\(env.SITE)/two.html?policy=sandbox"}'
	gave '.title == "Two"'
}

@test "a page whose last image never comes is given as still loading" {
	visit '<title>Slow</title><img src="x?delay=60000">'
	gave '.title == "Slow" and .loading'
	evaluate 1 '{timeoutMs: 1500}'
	gave '.value == 1'
}

@test "a server that never answers and a script that never ends time out, and the tab goes on" {
	visit '<title>One</title>'
	browse navigate '{url: "\(env.SITE)/x?delay=60000", timeoutMs: 300}'
	refused timeout
	page_has 'document.title' '. == "One"'
	evaluate 'for (;;);' '{timeoutMs: 300}'
	refused timeout
	page_has 'document.title' '. == "One"'
}

@test "evaluate gives JSON, whatever the page returns" {
	open_session
	page_has 'Promise.resolve({a: [1, "日本語😀", null]})' '. == {a: [1, "日本語😀", null]}'
	page_has 'undefined' '. == null'
	page_has '0 / 0' '. == "NaN"'
	evaluate 'document.title = "a\ud800b\udc00\\ud800"'
	gave '.value == "a\ufffdb\ufffd\\ud800" and .title == .value'
	evaluate 'nothing.here'
	refused invalid_request '.message | contains("ReferenceError")'
	for code in '"x".repeat(5e6)' '"x".repeat(3e7)' 'Array(3e5).fill(0)' \
		'Array(40).fill().reduce(a => [a], 0)'; do
		evaluate "$code"
		refused limit_exceeded
	done
	page_has '"x".repeat(3e6)' 'length == 3e6'
	eventually resident_below 20
}

resident_below() {
	inside 'cd "/proc/$(pgrep -x sbx-browser)"; grep -qs libasan maps ||
		(($(awk "/^VmRSS/ { print \$2 }" status) < $1 * 1024))' "$1"
}

@test "a dialog ends the call at once, also while the page loads, and stops others until answered" {
	visit '<script>document.title = prompt("Who?", "me"); alert("Hello")</script>'
	gave '.dialog == {type: "prompt", message: "Who?", defaultText: "me"}'
	evaluate 'window.ran = true'
	refused dialog_open '.message | contains("Who?")'
	browse dialog '{accept: true, text: "you"}'
	gave '.dialog.message == "Hello"'
	browse dialog '{accept: true}'
	gave '.title == "you" and .dialog == null'
	browse dialog '{accept: true}'
	refused not_found
	evaluate 'window.sure = confirm("Sure?")'
	gave '.dialog.type == "confirm"'
	browse dialog '{accept: false}'
	page_has '[window.ran, sure]' '. == [null, false]'
}

@test "a page that asks before it is left is left only if that is accepted" {
	page two.html '<title>Two</title>'
	visit '<title>One</title>'
	evaluate 'onbeforeunload = event => event.preventDefault()'
	for answer in 'false One' 'true Two'; do
		browse navigate '{url: "\(env.SITE)/two.html?delay=100"}'
		gave '.dialog.type == "beforeunload"'
		browse dialog "{accept: ${answer% *}}"
		gave ".title == \"${answer#* }\""
	done
}

@test "popups become tabs, and closing a tab leaves the session" {
	page two.html '<title>Two</title>'
	visit '<title>One</title><a href="two.html?delay=100" target=_blank>Two</a>'
	first=$(field tabId)
	evaluate 'document.links[0].click()'
	gave '.title == "One" and .tab.title == "Two"'
	evaluate 'open("").alert("Mine")'
	gave '.tab.dialog.message == "Mine"'
	popup=$(field tab.tabId)
	evaluate 1
	refused dialog_open ".message | contains(\"$popup\")"
	use_tab "$popup"
	browse dialog '{accept: true}'
	evaluate 'close()'
	eventually tabs_are '["One", "Two"]'
	use_tab "$first"
	browse closeTab
	evaluate 1
	refused handle_invalid
	browse newTab '{url: "http://127.0.0.1:8001/"}'
	refused not_found
	browse newTab '{url: "data:text/html,<title>Three</title>"}'
	tabs_are '["Two", "Three"]'
	browse close
	browse tabs
	refused handle_invalid
}

tabs_are() { browse tabs && gave "[.tabs[].title] == $1"; }

@test "a page gets no more than its share of tabs, and closing them ends their actions" {
	visit '<title>One</title>'
	background evaluate 'for (let i = 0; i < 33; i++) open(""); console.log("begun");
		new Promise(() => {})' >pending
	eventually logged begun
	browse newTab
	refused limit_exceeded
	browse close
	ends_with 0
	reply=$(<pending)
	refused outcome_unknown '.message | contains("closed")'
}

@test "two tasks in one browser neither see nor touch the other's tabs or cookies" {
	ROUTE_OPTIONS='--task one' visit '<title>One</title>'
	ROUTE_OPTIONS='--task one' evaluate 'document.cookie = localStorage.who = "who=one"'
	theirs=$handle
	export ROUTE_OPTIONS='--task two'
	evaluate 'document.title = "touched"'
	refused handle_invalid
	browse close
	refused handle_invalid
	open_session '{url: "\(env.SITE)/index.html"}'
	page_has '[document.cookie, localStorage.who]' '. == ["", null]'
	tabs_are '["One"]'
	browse close
	handle=$theirs ROUTE_OPTIONS='--task one'
	page_has '[document.title, document.cookie]' '. == ["One", "who=one"]'
}

@test "without the capability file, no file is reached, nor a session that has shown one" {
	page secret.html '<title>secret</title>'
	token=$(sbx-authz token --computer "$ID" --capabilities browser)
	visit '<title>One</title>'
	for url in file:///tmp/site/secret.html FILE:/tmp/site/secret.html; do
		SBX_TOKEN=$token browse navigate "{url: \"$url\"}"
		refused capability_missing
	done
	for url in {view-source:,' ',blob:,filesystem:}file:///tmp/site/secret.html chrome://version \
		javascript:1 /tmp/site/secret.html; do
		SBX_TOKEN=$token browse navigate "{url: \"$url\"}"
		refused invalid_request
	done
	SBX_TOKEN=$token evaluate 'location = "file:///tmp/site/secret.html"'
	gave '.title == "One"'
	browse navigate '{url: "file:///tmp/site/secret.html"}'
	gave '.title == "secret"'
	browse navigate '{url: "about:blank"}'
	for action in back screenshot console tabs; do
		SBX_TOKEN=$token browse "$action"
		refused capability_missing
	done
}

@test "no page reaches the debugging port, which is open" {
	visit '<title>One</title>'
	listening 6566
	page_has 'fetch("http://127.0.0.1:6566/json", {mode: "no-cors"}).then(() => 1, () => 0)' '. == 0'
	evaluate 'new Promise(done => new WebSocket("ws://localhost:6566/").onerror = () => done())'
	browse console
	gave '[.messages[].text | select(test("ERR_UNSAFE_PORT"))] | length > 0'
	browse navigate '{url: "http://127.0.0.1:6566/json"}'
	refused permission_denied '.message | contains("ERR_UNSAFE_PORT")'
}

@test "a download is saved in the computer, under a name that is no path and replaces nothing" {
	page data.txt 'some data'
	visit '<a href="data.txt?name=../../report.txt">Get</a>'
	evaluate 'document.links[0].click()'
	gave '.download | .state == "completed" and .bytes == 9
		and (.path | test("^/tmp/downloads-[0-9a-f]+/[^/]*report.txt$"))'
	same "$(inside 'cat "$1"' "$(field download.path)")" 'some data'
	browse navigate '{url: "\(env.SITE)/data.txt?name=../../report.txt"}'
	gave '.download.state == "completed" and (.url | endswith("/index.html"))'
	evaluate 'Object.assign(document.createElement("a"),
		{href: URL.createObjectURL(new Blob(["made"])), download: "made.txt"}).click()'
	gave '.download.path | endswith("/made.txt")'
	evaluate 'Object.assign(document.createElement("a"),
		{href: "data.txt?delay=300", download: "slow.txt"}).click()'
	gave '.download.path | endswith("/slow.txt")'
	browse downloads
	gave '[.downloads[].path] | unique | length == 4'
}

@test "workers and worklets run" {
	page inner.js 'postMessage("ran")'
	page outer.js 'new Worker("inner.js").onmessage = ({data}) => postMessage(data)'
	visit '<title>One</title>'
	evaluate 'new Promise(done => new Worker("outer.js").onmessage = ({data}) => done(data))' \
		'{timeoutMs: 10000}'
	gave '.value == "ran"'
	page sound.js ''
	evaluate 'new AudioContext().audioWorklet.addModule("sound.js")' '{timeoutMs: 10000}'
	gave '.title == "One"'
}

@test "console keeps the newest messages and exceptions, of frames too" {
	page frame.html '<script>console.warn("framed")</script>'
	visit "<script>console.log('a', 1, {b: 2}, [3], null); missing()</script>
		<iframe src=$OTHER_SITE/frame.html></iframe>"
	browse console '{clear: true}'
	gave '.messages | .[0] == {level: "log", text: "a 1 {b: 2} [3] null"}
		and (.[1].text | contains("ReferenceError")) and any(.text == "framed")'
	evaluate 'for (let i = 0; i < 300; i++) console.log(i, "x".repeat(5000))'
	browse console
	gave '.dropped == 100 and (.messages | length == 200 and (.[-1].text | test("^299 x{2044}…$")))'
}

# picture_is PATTERN: what file(1) says of the last screenshot.
picture_is() { has "$(field imageBase64 | base64 -d | file -)" "$1"; }

@test "a screenshot is capped, and gives its scale" {
	need file
	visit '<body style="margin: 0; height: 6272px; background: linear-gradient(red, blue)">'
	browse screenshot
	gave '.scale == 1 and .width == 1280 and .height == 800 and .mimeType == "image/png"'
	picture_is '1280 x 800'
	browse screenshot '{maxSide: 640, format: "jpeg"}'
	gave '.scale == 0.5 and .mimeType == "image/jpeg"'
	picture_is 640x400
	browse screenshot '{fullPage: true}'
	gave '.scale == 0.25 and .width == 320 and .height == 1568'
	picture_is '320 x 1568'
	browse close
	open_session '{width: 400, height: 300}'
	page_has '[innerWidth, innerHeight]' '. == [400, 300]'
}

# watch_tab COUNT [GATE]
watch_tab() {
	node "$BATS_TEST_DIRNAME/clients/screencast.js" "$SBX_HOME/run/route.sock" \
		"$(request browser.screencast "$ID" '' "$handle + {stream: true}")" "$@"
}

@test "a screencast goes on beside a viewer that does not read, and ends with its tab" {
	need node
	need file
	visit '<body style="overflow-wrap: anywhere"><script>setInterval(() =>
		document.body.textContent = Math.random().toString(36).repeat(900), 10)</script>'
	background watch_tab 0 gate >slow
	eventually test -e gate.waiting
	holds "$(watch_tab 80)" '.frames == 80'
	has "$(file frame.jpg)" 1280x800
	browse closeTab
	touch gate
	ends_with 0
	holds "$(<slow)" '.ended and .frames > 0 and .frames < 80'
}

@test "a crashed tab gives a typed error, and can be navigated again" {
	visit '<title>One</title>'
	background evaluate 'console.log("begun"); new Promise(() => {})' >pending
	eventually logged begun
	kill_chromium --type=renderer
	ends_with 0
	reply=$(<pending)
	refused outcome_unknown '.message | contains("crashed")'
	evaluate 1
	refused conflict
	browse navigate '{url: "\(env.SITE)/index.html"}'
	gave '.title == "One"'
	page_has '1' '. == 1'
}

logged() { browse console && gave "any(.messages[]; .text == \"$1\")"; }

# chromium_pids [PATTERN]: in the computer.
chromium_pids() { inside 'pgrep -f -- "^[^ ]*/chromium[^ ]* .*$1"' "${1:-}"; }
kill_chromium() { chromium_pids "$1" | xargs sbx-exec -n "$ID" -- kill -KILL; }

@test "after Chromium or sbx-browser is killed, the next open works and nothing is left" {
	visit '<title>One</title>'
	background evaluate 'console.log("begun"); new Promise(() => {})' >pending
	eventually logged begun
	inside 'kill -KILL "$(pgrep -P "$(pgrep -P "$(pgrep -x sbx-browser)")")"'
	ends_with 0
	reply=$(<pending)
	refused outcome_unknown
	eventually not chromium_pids
	evaluate 1
	refused handle_invalid
	open_session
	inside 'kill -KILL "$(pgrep -x sbx-browser)"'
	eventually not chromium_pids
	open_session
	same "$(inside 'ls -d /tmp/sbx-browser-* | wc -l')" 1
}

@test "raw clients keep their own pages and dialogs, and may close ours" {
	need node
	[[ -d $BATS_TEST_DIRNAME/clients/node_modules/puppeteer-core ]] ||
		lacking "the packages of tests/clients/package.json"
	visit '<title>One</title>'
	url=$(sbx-cdprelay url "$ID")
	run -0 env -C "$BATS_TEST_DIRNAME/clients" node -e '(async () => {
		const browser = await require("puppeteer-core").connect({browserWSEndpoint: process.argv[1]});
		const own = await browser.newPage();
		own.on("dialog", dialog => dialog.accept("theirs"));
		console.log(await own.evaluate("prompt()"));
		for (const page of await browser.pages()) await page.close();
		await browser.disconnect();
	})()' "$url"
	sbx-cdprelay revoke "$(sbx-cdprelay ls --json | jq -r .urlId)"
	same "$output" theirs
	eventually tabs_are '[]'
	browse newTab '{url: "\(env.SITE)/index.html"}'
	gave '.title == "One"'
}

@test "a pool holds Chromium started, and the first open takes its spare page" {
	sbx-spawn pool set browsers --template browser --replicas 1
	ID=$(eventually claim_ready browsers)
	renderers=$(chromium_pids --type=renderer)
	open_session '{width: 500}'
	page_has innerWidth '. == 500'
	same "$(chromium_pids --type=renderer)" "$renderers"
	sbx-spawn pool rm browsers
}

claim_ready() {
	sbx-spawn pool ls --json | jq -se --arg name "$1" 'any(.name == $name and .readyReplicas > 0)' >/dev/null &&
		sbx-spawn create --template browser --warmpool "$1"
}

# other_computer VARIABLE=VALUE: makes $ID one with that variable.
other_computer() { ID=$(sbx-spawn create --template browser --warmpool none --env "$1"); }

@test "where Chromium is missing or broken, the error says so" {
	other_computer PATH=/nowhere
	on browser.open
	refused unsupported '.message | contains("package chromium-headless-shell")'
	other_computer SBX_CHROMIUM=/usr/bin/ls
	on browser.open
	refused internal '.message | test("did not start: .*--help")'
}

egress_hosts() { records | jq -c "map(select(.kind == \"egress\" and .computerId == \"$ID\").target) | unique"; }
egress_tried() { [[ $(egress_hosts) == *"$1"* ]]; }

@test "either Chromium obeys the computer's egress, and connects to nothing by itself" {
	need chromium
	for program in chromium-headless-shell chromium; do
		[[ $program != chromium ]] || other_computer SBX_CHROMIUM=chromium
		open_session '{url: "data:text/html,<title>One</title><form><input type=password>"}'
		gave '.title == "One"'
		evaluate 'void open("")'
		gave '.tab.tabId'
		browse screenshot
		gave '.width == 1280'
		browse navigate '{url: "https://barred.test/"}'
		refused permission_denied '.message | contains("egress")'
		eventually egress_tried barred.test
		same "$(egress_hosts)" '["barred.test"]'
		browse close
	done
}
