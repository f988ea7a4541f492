#!/usr/bin/env bats
# The terminal tool, and sbx-exec and sbx-run on a real terminal.
# shellcheck disable=SC2016,SC2154

load common
load machine

shown() {
	to terminal.read
	gave ".output | contains(\"$1\")"
}

ended() {
	to terminal.read
	gave '.running == false'
}

@test "a terminal has a shell by default, of 24 by 80" {
	begin terminal.open
	to terminal.write '{data: "echo $((6 * 7)) $(stty size) $TERM $PWD; exit 5\n"}'
	gave '.bytes == 48'
	eventually ended
	gave '.exitCode == 5 and (.output | contains("42 24 80 xterm-256color /workspace\r\n"))'
	to terminal.write '{data: "x"}'
	refused conflict
}

@test "a terminal takes a command, a size, a folder and variables" {
	begin terminal.open '{argv: ["sh", "-c", "stty size </dev/tty; echo $TERM $PWD >&2"],
		rows: 10, cols: 132, cwd: "/tmp", env: {TERM: "vt100"}}'
	eventually ended
	gave '.output == "10 132\r\nvt100 /tmp\r\n" and (has("stderr") | not)'
	to terminal.read '{cursor: 3, maxOutputBytes: 5}'
	gave '.output == "132\r\n" and .cursor == 8 and .more'
}

@test "a resize reaches the command" {
	begin terminal.open '{command: "trap \"stty size\" WINCH; echo ready; while :; do sleep 0.02; done"}'
	eventually shown ready
	to terminal.resize '{rows: 0, cols: 5}'
	refused invalid_request
	to terminal.resize '{rows: 50}'
	refused invalid_request
	to terminal.resize '{rows: 50, cols: 100}'
	eventually shown '50 100'
}

@test "Ctrl-C, typed as a byte, interrupts" {
	begin terminal.open '{command: "echo ready; exec sleep 300"}'
	eventually running 'sleep 300'
	to terminal.write '{dataBase64: "Aw=="}'
	eventually ended
	gave '.signal == "SIGINT"'
}

@test "a terminal has its timeout" {
	begin terminal.open '{command: "sleep 300", timeoutMs: 20}'
	to terminal.read '{waitMs: "20s"}'
	gave .timedOut
}

@test "closing a terminal ends all that it started, and its handle" {
	export ROUTE_OPTIONS='--task closing'
	begin terminal.open '{command: "setsid nohup sleep 300 & wait"}'
	eventually running 'sleep 300'
	on shell.list
	gave ".processes | map({terminalId}) == [$handle]"
	to terminal.close
	gave '. == {}'
	eventually not running 'sleep 300'
	to terminal.read
	refused handle_invalid
	on shell.list
	gave '.processes == []'
}

@test "a terminal's handle is no process's, and no other task's" {
	begin terminal.open '{argv: ["sleep", "300"]}'
	on shell.signal '{}' "$handle | {processId: .terminalId}"
	refused handle_invalid
	ROUTE_OPTIONS='--task other' to terminal.close
	refused handle_invalid
	running 'sleep 300'
}

@test "-t gives a terminal where we have none, and passes the end of input on" {
	run -3 sbx-exec -t "$ID" -- sh -c 'test -t 0 -a -t 1 -a -t 2 && stty size; exit 3' </dev/null
	same "$output" $'24 80\r'
	for text in '' $'whole\n' 'in a line'; do
		printf %s "$text" | sbx-exec -t --timeout 20s "$ID" -- sh -c 'cat >got'
		inside 'cat got' | cmp - <(printf %s "$text")
	done
}

@test "all that a command wrote to its terminal arrives" {
	sbx-exec -nt "$ID" -- seq 100000 | tr -d '\r' | cmp - <(seq 100000)
}

# in_tmux COMMAND-LINE: runs it on a terminal of 30 by 100, between two looks at its modes.
in_tmux() {
	need tmux
	screen new-session -d -x 100 -y 30 bash -c \
		"trap : INT; stty -g >before; $1"'; echo $? >status; stty -g >after; exec cat'
}

displays() { screen capture-pane -p | grep -qE -- "$1"; }
enter() { screen send-keys "$1" Enter; }
client_pid() { pgrep -P "$(screen display-message -p '#{pane_pid}')"; }

# left_with STATUS: and the terminal is as it was.
left_with() {
	eventually test -s after
	same "$(<status)" "$1"
	cmp before after
}

@test "without a command there is an interactive shell, which follows the window" {
	in_tmux 'sbx-exec box'
	eventually displays '[#$] *$'
	enter 'echo $(stty size) $PWD'
	eventually displays '^30 100 /workspace$'
	enter 'until [ "$(stty size)" = "20 60" ]; do sleep 0.02; done; echo resized$?'
	screen resize-window -x 60 -y 20
	eventually displays '^resized0$'
	enter 'exit 7'
	left_with 7
}

@test "Ctrl-C and Ctrl-Z go to the shell's job, and Ctrl-D leaves" {
	in_tmux 'sbx-exec box'
	eventually displays '[#$] *$'
	enter 'sleep 300'
	eventually running 'sleep 300'
	screen send-keys C-c
	eventually not running 'sleep 300'
	enter 'echo status $?; sleep 301'
	eventually displays '^status 130$'
	eventually running 'sleep 301'
	screen send-keys C-z
	eventually displays Stopped
	enter 'kill -KILL %1; wait; exec cat'
	eventually running cat
	screen send-keys C-d
	left_with 0
}

@test "without -t a command has no terminal, and Ctrl-C ends it and us" {
	in_tmux "sbx-exec box -- sh -c 'tty; exec sleep 300'"
	eventually displays 'not a tty'
	eventually running 'sleep 300'
	screen send-keys C-c
	left_with 130
	not running 'sleep 300'
}

@test "sbx-run gives a shell too, with our TERM" {
	in_tmux 'TERM=vt220 sbx-run'
	eventually displays '[#$] *$'
	enter 'echo is $TERM; exit 9'
	left_with 9
	displays '^is vt220$'
}

@test "the terminal's modes come back after a signal" {
	in_tmux "sbx-exec -t box -- sh -c 'echo ready; exec sleep 300'"
	eventually displays ready
	[ "$(stty -g -F "$(screen display-message -p '#{pane_tty}')")" != "$(<before)" ]
	kill -TERM "$(client_pid)"
	left_with 143
	eventually not running 'sleep 300'
}

@test "the terminal's modes come back after a timeout" {
	in_tmux 'sbx-exec -t --timeout 100ms box -- sleep 300'
	left_with 124
}

@test "the terminal's modes come back when the computer goes" {
	sbx-spawn create --name doomed
	in_tmux 'sbx-exec doomed'
	eventually displays '[#$] *$'
	sbx-spawn rm doomed
	left_with 125
	displays 'sbx-exec: '
}

@test "a window that is closed ends the command" {
	in_tmux 'sbx-exec -t box -- nohup sleep 300'
	eventually running 'sleep 300'
	screen kill-server
	eventually not running 'sleep 300'
}

@test "local has terminals too" {
	in_tmux "sbx-exec -t local -- sh -c 'stty size; until stty size | grep 60; do sleep 0.02; done'"
	eventually displays '^30 100$'
	screen resize-window -x 60 -y 20
	left_with 0
}
