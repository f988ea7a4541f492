#!/usr/bin/env bats
# The port tool and sbx-port.
# shellcheck disable=SC2016,SC2154

load common
load machine

# serve PORT COMMAND: a server inside, which runs the command for each connection.
serve() {
	need socat
	inside 'socat "TCP-LISTEN:$1,bind=127.0.0.1,reuseaddr,fork" "SYSTEM:$2,nofork" &' "$@"
	eventually listening "$1"
}

# forward ARG...: starts sbx-port, and sets $address.
forward() {
	background sbx-port "$@" >address 2>errors
	eventually test -s address
	address=$(<address)
}

talk() { socat -t 60 - "TCP:$address"; }

@test "connect tells whether a server is there" {
	on port.connect '{port: 7000}'
	refused not_found '.message | contains("7000")'
	on port.connect '{port: 7000, dryRun: true}'
	gave '. == {connected: false}'
	serve 7000 cat
	on port.connect '{port: 7000}'
	gave '. == {connected: true}'
	for args in '{}' '{port: 0}' '{port: 65536}' '{port: "7000"}' '{port: 7000, host: "localhost"}'; do
		on port.connect "$args"
		refused invalid_request
	done
}

@test "a server on ::1 alone is reached" {
	inside 'grep -q lo /proc/net/if_inet6' || skip "needs IPv6"
	inside 'socat "TCP6-LISTEN:7000,bind=[::1],reuseaddr" "SYSTEM:echo six" &'
	eventually listening 7000
	same "$(sbx-port -W box 7000 </dev/null)" six
}

@test "a server that answers after the end of its input is heard" {
	serve 7000 'wc -c'
	forward box 7000
	has "$address" 127.0.0.1:
	same "$(head -c 5000000 /dev/zero | talk)" 5000000
	same "$(printf abc | sbx-port --stdio box 7000)" 3
}

@test "a server that has ended its output still hears us" {
	need socat
	inside 'socat -t 60 TCP-LISTEN:7000,bind=127.0.0.1,reuseaddr "OPEN:/etc/passwd!!CREATE:got" &'
	eventually listening 7000
	forward box 7000
	exec {socket}<>"/dev/tcp/${address/://}"
	has "$(cat <&"$socket")" root:
	echo late >&"$socket"
	exec {socket}>&-
	eventually inside 'grep -x late got'
}

@test "large transfers go both ways at once, on several connections" {
	serve 7000 cat
	forward box 7000
	head -c 32M /dev/urandom >sent
	local talkers=()
	for i in 1 2 3; do
		talk <sent >"got$i" 3>&- &
		talkers+=($!)
	done
	for i in 1 2 3; do
		wait "${talkers[i - 1]}"
		cmp sent "got$i"
	done
	[ ! -s errors ]
}

@test "a client that stalls holds nobody up, and its leaving reaches the server" {
	serve 7000 'exec yes'
	serve 7001 cat
	forward box 7000
	exec {socket}<>"/dev/tcp/${address/://}"
	eventually stalled yes
	peak_below "$(pgrep -P "$pid")" 32
	same "$(echo hi | sbx-port -W box 7001)" hi
	exec {socket}>&-
	eventually not running yes
}

@test "the server may start later, and one that accepts once is left for the client" {
	forward box 7000
	same "$(talk </dev/null)" ''
	eventually grep -q 'port 7000.*(not_found)' errors
	inside 'socat TCP-LISTEN:7000,bind=127.0.0.1,reuseaddr "SYSTEM:echo once" &'
	eventually listening 7000
	rm address
	forward box 7000
	same "$(talk </dev/null)" once
}

@test "the local port can be chosen, and one that is taken is a conflict" {
	serve 7000 'echo hi'
	forward box 7000
	local port=${address#*:}
	run -1 sbx-port box 7000 "$port"
	has "$output" '(conflict)'
	kill "$pid"
	ends_with 143
	rm address
	forward box 7000 "$port"
	same "$address" "127.0.0.1:$port"
	same "$(talk </dev/null)" hi
}

@test "connections end with sbx-port" {
	serve 7000 'exec cat'
	forward box 7000
	exec {socket}<>"/dev/tcp/${address/://}"
	eventually running cat
	kill -KILL "$pid"
	timeout 20 cat <&"$socket"
	eventually not running cat
}

@test "a refusal comes before any listening" {
	sbx-spawn create --name closed --capabilities shell
	run -1 sbx-port closed 7000
	has "$output" '(capability_missing)'
	run -1 sbx-port nobody 7000
	has "$output" '(computer_not_found)'
	run -1 sbx-port -W box 7000 </dev/null
	has "$output" '(not_found)'
	for words in box 'box 0' 'box http' 'box 80 65536' 'box 1 2 3'; do
		# shellcheck disable=SC2086
		run -2 sbx-port $words
	done
}

@test "output that cannot be written is a failure, unless its reader has left" {
	serve 7000 'exec yes'
	run -1 bash -c 'sbx-port -W box 7000 </dev/null >/dev/full'
	has "$output" 'No space'
	run -0 bash -o pipefail -c 'sbx-port -W box 7000 </dev/null | head -n 1'
	same "$output" y
}

@test "local's ports are this machine's" {
	serve 7000 'echo hi'
	forward box 7000
	same "$(sbx-port -W local "${address#*:}" </dev/null)" hi
	run -1 sbx-port -W box "${address#*:}" </dev/null
	has "$output" '(not_found)'
}
