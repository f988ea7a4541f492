#!/usr/bin/env bats
# The shell tool, and sbx-devd on its own.
# shellcheck disable=SC2016,SC2154

load common
load machine

# read_holds FILTER [ARGS]
read_holds() {
	to shell.read "${2:-}"
	gave "$1"
}

@test "exec gives both outputs, and a failure as a result" {
	on shell.exec '{command: "echo out; echo err >&2; exit 3"}'
	gave '. == {exitCode: 3, stdout: "out\n", stderr: "err\n", truncated: false}'
	on shell.exec '{command: "kill -SEGV $$"}'
	gave '.exitCode == 139 and .signal == "SIGSEGV"'
}

@test "argv reaches the program with no shell between" {
	on shell.exec '{argv: ["printf", "[%s]", "$HOME *", "", "é\n"]}'
	gave '.stdout == "[$HOME *][][é\n]"'
	on shell.exec '{argv: ["no-such-program"]}'
	gave '.exitCode == 127 and (.stderr | contains("no-such-program"))'
	on shell.exec '{argv: ["/etc/passwd"]}'
	gave '.exitCode == 126'
}

@test "a call needs exactly one of command and argv" {
	for args in '{}' '{argv: []}' '{command: "touch ran", argv: ["touch", "ran"]}' \
		'{command: "touch ran\u0000"}' '{command: "touch ran", stdinBase64: "*"}' \
		'{command: "touch ran", timeoutMs: 0}' '{command: "touch ran", env: {"a=b": "c"}}'; do
		on shell.exec "$args"
		refused invalid_request
	done
	inside '[ ! -e ran ]'
}

@test "cwd and env hold for one command" {
	inside 'mkdir sub'
	on shell.exec '{command: "pwd; echo $A", cwd: "sub", env: {A: "a b=c"}}'
	gave '.stdout == "/workspace/sub\na b=c\n"'
	on shell.exec '{command: "pwd; echo $A"}'
	gave '.stdout == "/workspace\n\n"'
	on shell.exec '{command: "touch /workspace/ran", cwd: "missing"}'
	refused not_found '.message | contains("missing")'
	inside '[ ! -e ran ]'
}

@test "a command starts with three descriptors, and no signal ignored or blocked" {
	on shell.exec '{argv: ["ls", "/proc/self/fd"]}'
	gave '.stdout == "0\n1\n2\n3\n"'
	on shell.exec '{argv: ["grep", "-cE", "^Sig(Ign|Blk):.0{7}[0-9a-f]{2}0{7}$", "/proc/self/status"]}'
	gave '.stdout == "2\n"'
}

@test "stdin is what the call gave, or nothing" {
	on shell.exec '{command: "cat"}'
	gave '.stdout == "" and .exitCode == 0'
	on shell.exec '{command: "wc -c", stdin: ("x" * 3000000)}'
	gave '.stdout == "3000000\n"'
	on shell.exec '{command: "od -An -tx1", stdinBase64: "AP8K"}'
	gave '.stdout == " 00 ff 0a\n"'
	on shell.exec '{command: "true", stdin: ("x" * 3000000)}'
	gave '.exitCode == 0'
}

@test "output is exact: blank lines, no final newline, NUL, invalid UTF-8" {
	on shell.exec '{argv: ["printf", "\\n\\na\\r\\n\\0b"]}'
	gave '.stdout == "\n\na\r\n\u0000b" and (has("stdoutBase64") | not)'
	on shell.exec '{command: "printf a\\\\377b; printf \\\\303 >&2"}'
	gave '.stdout == "a\ufffdb" and .stdoutBase64 == "Yf9i" and .stderrBase64 == "ww=="'
}

@test "a character that is split across writes is read whole" {
	begin shell.start '{command: "printf a\\\\342\\\\202; read; printf \\\\254"}'
	read_holds '.stdout == "a" and .cursor == 1 and (has("stdoutBase64") | not)' '{waitMs: "20s"}'
	to shell.write '{data: "\n"}'
	read_holds '.stdout == "€"' '{cursor: 1, waitMs: "20s"}'
}

@test "long output keeps its head and tail, and tells its size" {
	on shell.exec '{command: "seq 1000000", maxOutputBytes: "1k"}'
	gave '.truncated and .stdoutBytes == 6888896 and .stderrBytes == 0 and (.stdout |
		length <= 1024 and startswith("1\n2\n") and endswith("\n1000000\n")
		and contains("bytes left out"))'
	on shell.exec '{command: "yes € | tr -d \\\\n | head -c 3000", maxOutputBytes: 20}'
	gave '.stdout == "€€€€€€" and (has("stdoutBase64") | not)'
	on shell.exec '{command: "printf 1234", maxOutputBytes: 4}'
	gave '.stdout == "1234" and .truncated == false'
	on shell.exec '{command: "printf 1234", maxOutputBytes: 0}'
	gave '.stdout == "" and .stdoutBytes == 4'
}

@test "endless output ends with the timeout" {
	on shell.exec '{command: "yes", timeoutMs: 1000, maxOutputBytes: 100}'
	gave '.timedOut and .truncated and .stdoutBytes > 100'
}

@test "a command returns while its background process lives on, and may write" {
	on shell.exec '{command: "mkfifo go; (read <go; seq 100000 && sleep 300) & echo up"}'
	gave '.stdout == "up\n"'
	inside 'echo >go'
	eventually running 'sleep 300'
}

@test "a timeout kills children that left the group, frees their ports and keeps the output" {
	on shell.exec '{timeoutMs: "2s", command: "(setsid env -i socat TCP-LISTEN:7001,bind=127.0.0.1 - &)
		until ss -Hltn | grep -q 7001; do :; done; trap \"\" TERM; echo so far; sleep 300"}'
	gave '.timedOut and .exitCode == 137 and .stdout == "so far\n"'
	not listening 7001
	not running 'sleep 300'
}

@test "a timeout spares other commands' processes" {
	inside 'sleep 301 &'
	on shell.exec '{command: "sleep 300", timeoutMs: 20}'
	gave .timedOut
	eventually running 'sleep 301'
}

@test "hundreds of orphans leave no zombies" {
	inside 'for i in {1..300}; do (true &); done'
	eventually inside '! ps -eo stat= | grep Z'
}

@test "a caller that is killed takes its command along" {
	request shell.exec "$ID" '{command: "setsid sleep 300 & wait"}' >calls
	background sbx-route <calls
	eventually running 'sleep 300'
	kill -KILL "$pid"
	eventually not running 'sleep 300'
}

@test "calls on one connection run side by side" {
	inside 'mkfifo meet'
	{
		request shell.exec "$ID" '{command: "cat meet", timeoutMs: "20s"}'
		request shell.exec "$ID" '{command: "echo met >meet", timeoutMs: "20s"}' '{id: 2}'
	} | sbx-route >replies
	holds "$(jq -s . replies)" 'sort_by(.id) | map(.result.stdout) == ["met\n", ""]'
}

@test "a background command is written to, read by cursor and waited for" {
	begin shell.start '{command: "cat; echo $A $PWD >&2; exit 4", stdin: "one\n", cwd: "/tmp", env: {A: "a"}}'
	read_holds '. == {stdout: "one\n", stderr: "", cursor: 4, running: true}' '{waitMs: "20s"}'
	read_holds '.stdout == "" and .cursor == 4 and .running' '{cursor: 4, waitMs: 10}'
	to shell.wait '{timeoutMs: 10}'
	gave '. == {running: true}'
	to shell.write '{dataBase64: "/w==", close: true}'
	gave '.bytes == 1'
	to shell.wait
	gave '. == {running: false, exitCode: 4}'
	read_holds '.stdoutBase64 == "/w==" and .stderr == "a /tmp\n" and .exitCode == 4' '{cursor: 4}'
	read_holds '.stdout == "one\n" and .more and .cursor == 4' '{maxOutputBytes: 4}'
	to shell.read '{cursor: 1000}'
	refused invalid_request
	to shell.write '{data: "late"}'
	refused conflict
}

@test "input that is closed, or piles up unread, is refused" {
	begin shell.start '{command: "sleep 300"}'
	to shell.write '{data: ("x" * 9000000)}'
	gave '.bytes == 9000000'
	to shell.write '{data: ("x" * 9000000)}'
	refused limit_exceeded
	to shell.write '{close: true}'
	to shell.write '{data: "x"}'
	refused conflict
}

@test "a command does not wait for its reader, who is told what was lost" {
	begin shell.start '{command: "seq 1000000"}'
	to shell.wait
	read_holds '.lostBytes > 5000000 and .lostBytes + (.stdout | length) == 6888896
		and .cursor == 6888896 and (.stdout | endswith("\n1000000\n"))' '{maxOutputBytes: "4M"}'
}

@test "a signal reaches all that a command started" {
	begin shell.start '{command: "setsid sleep 300 & wait"}'
	eventually running 'sleep 300'
	for name in NOPE 9x 0 SIG; do
		to shell.signal "{signal: \"$name\"}"
		refused invalid_request
	done
	running 'sleep 300'
	to shell.signal
	to shell.wait
	gave '.signal == "SIGTERM" and .exitCode == 143'
	eventually not running 'sleep 300'
}

@test "a signal is named in any of the usual ways" {
	for name in SIGINT:130 hup:129 9:137; do
		begin shell.start '{argv: ["sleep", "300"]}'
		to shell.signal "{signal: \"${name%:*}\"}"
		to shell.wait
		gave ".exitCode == ${name#*:}"
	done
}

@test "a background command has its timeout too" {
	begin shell.start '{command: "sleep 300", timeoutMs: 20}'
	to shell.wait
	gave '.timedOut and .signal == "SIGKILL"'
}

@test "a task lists and reaches only its own commands" {
	ROUTE_OPTIONS='--task mine' begin shell.start '{argv: ["sleep", "300"]}'
	ROUTE_OPTIONS='--task mine' on shell.list
	gave ".processes | length == 1 and (.[0] | {processId} == $handle
		and .argv == [\"sleep\", \"300\"] and .running and .startedAt > 1e12 and .pid > 1)"
	ROUTE_OPTIONS='--task other' on shell.list
	gave '.processes == []'
	ROUTE_OPTIONS='--task other' to shell.signal
	refused handle_invalid
	on shell.wait
	refused handle_invalid
	running 'sleep 300'
}

@test "of many commands that have ended, the oldest are forgotten" {
	begin shell.start '{argv: ["true"]}'
	to shell.wait
	for _ in 1 2 3; do
		yes "$(request shell.start "$ID" '{argv: ["true"]}')" | head -n 100 | sbx-route >replies
		holds "$(jq -s . replies)" 'length == 100 and all(.ok)'
		eventually not running true
	done
	to shell.wait
	refused handle_invalid
}

@test "a full disk is a result that says so, and the computer goes on" {
	need_limit memory
	local ID
	ID=$(sbx-spawn create --memory 64M)
	on shell.exec '{command: "head -c 40M /dev/zero >/dev/shm/big"}'
	gave '.exitCode == 1 and .diskFull'
	run -1 inside 'echo more >/dev/shm/more'
	has "$output" 'disk of the computer is full'
	on shell.exec '{command: "rm /dev/shm/*; false"}'
	gave '.exitCode == 1 and (has("diskFull") | not)'
	sbx-spawn rm "$ID"
}

# device CAPABILITIES TOOL.ACTION ARGS [MORE]: a call to sbx-devd, with no router before it.
# shellcheck disable=SC2034
device() { reply=$(request "$2" local "${@:3}" | sbx-devd --capabilities "$1"); }

@test "sbx-devd checks its own capabilities" {
	device file,port shell.exec '{command: "touch ran"}'
	refused capability_missing \
		'.layer == "device" and .required == ["shell"] and .available == ["file", "port"]'
	device file terminal.open '{command: "touch ran"}'
	refused capability_missing '.layer == "device" and .required == ["shell"]'
	device shell file.write '{path: "ran", content: ""}'
	refused capability_missing '.layer == "device" and .required == ["file"]'
	device shell port.connect '{port: 1, dryRun: true}'
	refused capability_missing '.layer == "device" and .required == ["port"]'
	device shell desktop.screenshot '{}'
	refused capability_missing '.layer == "device" and .required == ["desktop"]'
	[ ! -e ran ]
	device shell shell.exec '{command: "touch ran"}'
	gave '.exitCode == 0'
	[ -e ran ]
}

@test "sbx-devd has no default capabilities, and checks calls itself" {
	run -2 sbx-devd </dev/null
	device shell shell.exec '{command: "touch ran", timeout: 1}'
	refused invalid_request '.message | contains("timeoutMs")'
	device shell shell.exec '{command: "touch ran"}' '{stream: true}'
	refused invalid_request
	device shell shell.wait '{}' '{processId: "p-1"}'
	refused handle_invalid
	[ ! -e ran ]
}

@test "sbx-devd serves the line after a bad one" {
	{ echo '{nonsense' && request file.stat local '{path: "."}'; } |
		sbx-devd --capabilities file >replies
	holds "$(jq -s . replies)" 'map(.error.code // .result.type) == ["invalid_request", "directory"]'
}
