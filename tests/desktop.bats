#!/usr/bin/env bats
# The desktop tool, with real programs in real windows.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load common
load machine

setup_file() { home_open "$BATS_FILE_TMPDIR"; }

setup() {
	need Xvfb
	need xterm
	/usr/bin/python3 -c 'import tkinter' || lacking python3-tk
	cd "$BATS_TEST_TMPDIR" || return
	computer
}

teardown() {
	local pid
	for pid in "${started[@]}"; do
		kill -TERM "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
	sbx-spawn rm "$ID"
}

# computer [OPTION...]: a new one, in place of the last.
computer() {
	[[ -z ${ID:-} ]] || sbx-spawn rm "$ID"
	ID=$(sbx-spawn create --template desktop --env LC_ALL=C.UTF-8 "$@")
	tar -cC "$BATS_TEST_DIRNAME/desktop" . | sbx-exec "$ID" -- tar -x --no-same-owner
}

# desk ACTION [ARGS [MORE]]: it succeeds.
desk() { on "desktop.$1" "${@:2}" && gave true; }

# witness NAME [GEOMETRY]
witness() {
	desk launch "{argv: [\"/usr/bin/python3\", \"witness.py\", \"$1\", \"${2:-400x300+0+0}\"]}"
	gave ".window.title == \"$1\""
}

# A terminal that writes what it is sent to the file `typed`.
terminal() {
	desk launch '{argv: ["xterm", "-e", "stty raw -echo icrnl; cat >typed"]}'
	eventually inside '[ -e typed ]'
}

# saw NAME KINDS LINE...: of those kinds of event, the witness has seen just these.
saw() { eventually logged "$@" 2>/dev/null || logged "$@"; }
logged() { same "$(inside "grep -E '^($2) ' $1.log")" "$(printf '%s\n' "${@:3}")"; }

# holds_text FILE TEXT
holds_text() { eventually reads "$@" 2>/dev/null || reads "$@"; }
reads() { same "$(inside "cat $1")" "$2"; }

# pixels X,Y...: of the last screenshot.
pixels() {
	field imageBase64 | base64 -d | sbx-exec "$ID" -- sh -c 'cat >shot.png'
	inside '/usr/bin/python3 pixels.py shot.png "$@"' "$@"
}

# han COUNT: that many different characters that no keyboard has.
han() { jq -nr "[range($1) + 19968] | implode"; }

pooled() { holds "$(sbx-spawn pool ls --json | jq -s .)" 'any(.name == "screens" and .readyReplicas == 1)' 2>/dev/null; }

focused() {
	desk windows >/dev/null && gave "[.windows[] | select(.focused).title] == [\"$1\"]"
}

@test "a screenshot shows the windows where they are, and the display has no TCP port" {
	witness a 200x100+300+400
	gave '.window | [.x, .y, .width, .height, .class, .focused] == [300, 400, 200, 100, "Witness", true]'
	desk move '{x: 7, y: 9}'
	desk screenshot
	gave '[.width, .height, .scale, .mimeType, .pointer] == [1280, 800, 1, "image/png", {x: 7, y: 9}]'
	same "$(pixels 299,400 300,400 499,499 499,500)" '1280x800 000000 ff0000 ff0000 000000'
	same "$(inside 'ss -Hltn sport = 6000')" ''
	inside 'grep -q memfd:screen "/proc/$(pgrep -x Xvfb)/maps"'
}

@test "a computer from a pool has its display before the first call" {
	sbx-spawn pool set screens --template desktop --replicas 1
	eventually pooled
	sbx-spawn rm "$ID"
	ID=$(sbx-spawn create --template desktop --warmpool screens)
	sbx-spawn pool rm screens
	inside 'xprop -root >/dev/null'
	desk launch '{argv: ["xterm"]}'
	gave .window.focused
}

@test "a large screen is shrunk, and each task's clicks use its own screenshot's coordinates" {
	computer --env SBX_SCREEN=2560x1440
	witness a 801x600+200+100
	desk screenshot
	gave '[.width, .height, .scale, .screenWidth, .screenHeight] == [1280, 720, 0.5, 2560, 1440]'
	same "$(pixels 99,50 100,50 500,50 501,50)" '1280x720 000000 ff0000 800000 000000'
	desk click '{x: 150, y: 100}'
	desk screenshot '{maxSize: 640}'
	desk click '{x: 150, y: 100}'
	desk windows
	gave '.windows[0] | [.x, .y, .width, .height] == [50, 25, 200, 150]'
	ROUTE_OPTIONS='--task other' desk click '{x: 150, y: 100}'
	on desktop.click '{x: 640, y: 100}'
	refused invalid_request '.message | test("640 by 360")'
	saw a press 'press 1 301 201' 'press 1 602 402' 'press 1 301 201'
}

@test "buttons, double clicks, modifiers, the wheel and drags" {
	witness a
	desk click '{x: 10, y: 20, count: 2}'
	desk click '{x: 50, y: 20, button: "right", modifiers: ["Ctrl", "shift"]}'
	desk scroll '{x: 60, y: 20, dy: 2}'
	desk scroll '{x: 70, y: 20, dy: -1}'
	desk drag '{x: 100, y: 100, toX: 220, toY: 160}'
	saw a 'press|double' 'press 1 10 20' 'double 1 10 20' 'press shift+ctrl+3 50 20' \
		'press 5 60 20' 'press 5 60 20' 'press 4 70 20' 'press 1 100 100'
	eventually inside 'grep -qx "release 1 220 160" a.log'
	(($(inside 'grep -c ^drag a.log') > 1))
}

@test "keys and combinations, as people spell them" {
	witness a
	for key in Ctrl+L enter A ctrl++ 'alt + F4' Page_Down é; do desk key "{key: \"$key\"}"; done
	desk key '{key: "shift+ArrowLeft", count: 2}'
	saw a key 'key Control_L' 'key ctrl+l' 'key Return' 'key Shift_L' 'key shift+A' \
		'key Control_L' 'key ctrl+Shift_L' 'key shift+ctrl+plus' 'key Alt_L' 'key alt+F4' \
		'key Next' 'key eacute' 'key Shift_L' 'key shift+Left' 'key shift+Left'
	eventually inside '[ "$(grep -c ^key a.log)" = "$(grep -c ^up a.log)" ]'
}

@test "a wrong call sends no input" {
	on desktop.type '{text: "nowhere"}'
	refused not_found
	witness a
	on desktop.key '{key: "ctrl+entre"}'
	refused invalid_request '.message | test("enter")'
	for call in 'key {key: "ctrl+"}' 'key {key: ""}' 'key {key: "a+b+c+d+e+f+g+h+i"}' \
		'type {text: "a\u001b"}' 'type {text: "a\u0000"}' 'scroll {x: 1, y: 1}' \
		'click {x: 1, y: 1, modifiers: ["shift", "nonsense"]}' \
		'drag {x: 1, y: 1, toX: 1, toY: 800}' 'launch {argv: []}'; do
		on "desktop.${call%% *}" "${call#* }"
		refused invalid_request
	done
	desk key '{key: "z"}'
	saw a 'key|press' 'key z'
}

@test "any text arrives in a terminal, with far more characters than spare keys" {
	local text
	text=$(jq -nr '[range(32; 127)] | implode')$'\tÉé ß€ Привет Ωω שלום 😀👍🏽\n'$(han 500)
	terminal
	desk type "{text: $(jq -n --arg text "$text" '$text')}"
	desk type '{text: "\r\nend"}'
	holds_text typed "$text"$'\nend'
}

@test "a slow program gets the right characters, also across calls" {
	witness a
	inside 'touch a.slow'
	desk type "{text: \"$(han 100)\"}"
	desk type '{text: "Éé Жж"}'
	holds_text a.text "$(han 100)Éé Жж"
}

@test "Chromium, which answers pings, gets any text and its shortcuts" {
	local text
	need chromium
	text="aB Éé Жж 😀$(han 60)"
	inside 'echo "<title>ready</title><textarea autofocus oninput=\"document.title=value\"></textarea>" >p.html'
	desk launch '{argv: ["chromium", "--no-sandbox", "--no-first-run", "file:///workspace/p.html"]}'
	eventually focused 'ready - Chromium'
	desk type "{text: \"$text\"}"
	eventually focused "$text - Chromium"
	desk key '{key: "ctrl+a"}'
	desk type '{text: "new"}'
	eventually focused 'new - Chromium'
}

@test "text is typed whatever the layout and Caps Lock, which stays as it was" {
	local window
	need setxkbmap
	terminal
	desk key '{key: "CapsLock"}'
	desk type '{text: "aB"}'
	witness a
	window=$(field window.windowId)
	desk click '{x: 5, y: 5}'
	desk key '{key: "CapsLock"}'
	desk click '{x: 50, y: 5}'
	saw a press 'press lock+1 5 5' 'press 1 50 5'
	desk click '{x: 450, y: 5}'
	inside 'setxkbmap de'
	desk type '{text: "yz@ö^{ж"}'
	holds_text typed 'aByz@ö^{ж'
	inside 'setxkbmap us,ru'
	desk key '{key: "ISO_Next_Group"}'
	desk type '{text: "qй"}'
	holds_text typed 'aByz@ö^{жqй'
	desk focus "{windowId: $window}"
	desk click '{x: 99, y: 5}'
	eventually inside 'grep -qx "press layout2+1 99 5" a.log'
}

@test "with no window manager, new, clicked, chosen and remaining windows get the keyboard" {
	local first
	witness a
	first=$(field window.windowId)
	witness b 400x300+200+0
	desk move '{x: 10, y: 10}'
	desk type '{text: "1"}'
	desk click '{x: 10, y: 10}'
	desk type '{text: "2"}'
	desk windows
	gave '[.windows[] | [.title, .focused]] == [["a", true], ["b", false]]'
	inside '/usr/bin/python3 witness.py c 700x400+0+0 &>/dev/null & echo $! >pid'
	eventually focused c
	desk focus "{windowId: $first}"
	desk type '{text: "3"}'
	inside "kill \$(pgrep -f '^/usr/bin/python3 witness.py a')"
	eventually focused c
	holds_text a.text 23
	holds_text b.text 1
	on desktop.focus "{windowId: $first}"
	refused not_found
}

@test "a window manager is left in charge, and its frames are not listed" {
	local first
	need openbox
	desk launch '{argv: ["openbox", "--startup", "touch /workspace/ready"], timeoutMs: 0}'
	eventually inside '[ -e ready ]'
	witness a
	first=$(field window.windowId)
	witness b
	eventually focused b
	gave '[.windows[] | .title] == ["b", "a"] and .windows[0].width == 400 and .windows[0].y > 0'
	desk focus "{windowId: $first}"
	desk type '{text: "añ"}'
	holds_text a.text añ
}

@test "a hostile title is short, harmless and valid" {
	local window
	need xprop
	terminal
	window=$(field window.windowId)
	inside 'xprop -id "$1" -f _NET_WM_NAME 8s -set _NET_WM_NAME "$(printf "\033[2J\n\351\"%9000s")"' "$window"
	desk windows
	gave '.windows[0].title | startswith("\\x1b[2J\\x0aé\"") and length < 300'
	inside 'xprop -id "$1" -f _NET_WM_NAME 32c -set _NET_WM_NAME 7' "$window"
	desk windows
	gave '.windows[0].title == "stty raw -echo icrnl; cat >typed"'
}

@test "launch says what became of a program without a window" {
	on desktop.launch '{argv: ["no-such-program"]}'
	refused not_found
	on desktop.launch '{argv: ["/etc/passwd"]}'
	refused permission_denied
	desk launch '{argv: ["sh", "-c", "pwd; echo $DISPLAY >&2; exit 3"]}'
	gave 'del(.pid) == {exitCode: 3, output: "/workspace\n:0\n"}'
	desk launch '{argv: ["sh", "-c", "until [ -e go ]; do sleep 0.02; done; seq 99999 && touch done"], timeoutMs: 50}'
	gave 'del(.pid) == {timedOut: true, output: ""}'
	inside 'touch go'
	eventually inside '[ -e done ]'
	desk launch '{argv: ["sh", "-c", "xterm -T child; true"]}'
	gave '.window.title == "child" and .window.pid != .pid'
}

@test "a dead X server is reported once and replaced, also after a stop and a start" {
	witness a
	inside 'kill -KILL $(pgrep -x Xvfb)'
	on desktop.click '{x: 1, y: 1}'
	refused conflict
	witness b
	inside 'printf "%10d\n" 1 >/tmp/.X0-lock'
	sbx-spawn stop "$ID"
	sbx-spawn start "$ID"
	witness c
	desk windows
	gave '[.windows[].title] == ["c"]'
}

@test "a stuck X server times out, and no key stays down when it goes on" {
	witness a
	background sbx-route < <(request desktop.key "$ID" '{key: "ctrl", holdMs: 10000}') >held
	saw a key 'key Control_L'
	inside 'kill -STOP $(pgrep -x Xvfb)'
	wait "$pid"
	holds "$(<held)" '.error.code == "timeout"'
	inside 'kill -CONT $(pgrep -x Xvfb)'
	desk key '{key: "x"}'
	saw a key 'key Control_L' 'key x'
}

@test "an X server that stays stuck is replaced" {
	desk windows
	inside 'kill -STOP $(pgrep -x Xvfb); kill -KILL $(pgrep -f "^sbx-desktop serve")'
	eventually desk screenshot
	same "$(inside 'ps -C Xvfb -o stat= | grep -v Z | cut -c1 | tr R S')" S
}

@test "a missing Xvfb names its package, and a wrong size its variable" {
	computer --env SBX_SCREEN=big
	on desktop.screenshot
	refused invalid_request '.message | test("SBX_SCREEN")'
	ID=$(sbx-spawn rm "$ID" >/dev/null && sbx-spawn create --template desktop --env PATH=/nowhere)
	on desktop.screenshot
	refused unsupported '.message | test("package xvfb")'
}

@test "on a machine's own display it starts nothing, and reads 16-bit colour" {
	machine() {
		reply=$(request "desktop.$1" '' "${2:-}" '{caller: {account: "a", capabilities: ["desktop"]}}' |
			sbx-devd --capabilities desktop)
	}
	DISPLAY='' machine screenshot
	refused unsupported
	background Xvfb -displayfd 1 -screen 0 321x200x16 -nolisten tcp -noreset -wr >number
	eventually grep -q . number
	DISPLAY=:$(<number) machine screenshot
	local shot=$reply
	desk windows
	reply=$shot
	same "$(pixels 0,0 320,199)" '321x200 ffffff ffffff'
	kill "$pid"
	ends_with 0
	DISPLAY=:$(<number) machine screenshot
	refused not_found
}
