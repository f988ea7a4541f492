#!/usr/bin/env bats
# sbx-exec and sbx-run, where ssh would stand in a script.
# shellcheck disable=SC2016,SC2154

load common
load machine

only_box() { [[ $(sbx-spawn ls --json | jq -r .name) == box ]]; }

@test "they exit as the command did" {
	for runner in 'sbx-exec box' sbx-run; do
		# shellcheck disable=SC2086
		{
			run -0 $runner -- true
			run -42 $runner -- sh -c 'exit 42'
			run -143 $runner -- sh -c 'kill $$'
			same "$output" ''
			run -124 $runner --timeout 50ms -- sleep 300
			run -125 $runner --cwd /missing -- true
			has "$output" '/missing: No such file or directory (not_found)'
			run -126 $runner -- /etc/passwd
			run -127 $runner -- no-such-program
			has "$output" no-such-program
		}
	done
}

@test "a failure of sbx is 125, with its code" {
	run -125 --separate-stderr sbx-exec nobody -- touch ran
	same "$output" ''
	[[ $stderr == 'sbx-exec: '*' (computer_not_found)' ]] || false
	run -125 sbx-exec '' -- touch ran
	has "$output" '(target_required)'
	run -125 sbx-run --capabilities file -- touch ran
	has "$output" '(capability_missing)'
	run -125 sbx-run --template none -- touch ran
	[ ! -e ran ]
}

@test "a wrong call is 2, and runs nothing" {
	run -2 sbx-exec
	for options in --timeout=soon --timeout=0 --tiemout=1 -x --env==1 --env=SBX_NOT_SET; do
		run -2 sbx-exec "$options" box -- touch ran
		has "$output" '(invalid_request)'
		run -2 sbx-run "$options" -- true
	done
	run -2 sbx-exec box -- touch ran $'\377'
	inside '[ ! -e ran ]'
}

@test "every program has --help and --version" {
	for program in "$SBX_BUILD"/out/bin/sbx-*; do
		SBX_HOME=$PWD/unused run -0 --separate-stderr "$program" --help
		has "$output" "usage: ${program##*/}"
		same "$stderr" ''
		SBX_HOME=$PWD/unused run -0 "$program" --version
		[[ $output == "${program##*/} "[0-9]* ]] || false
	done
	[ ! -e unused ]
}

@test "words reach the command as they are, with or without --" {
	same "$(sbx-exec box printf '[%s]' -t --help '' 'a  $b' --)" '[-t][--help][][a  $b][--]'
	same "$(sbx-run echo --version -n)" '--version -n'
}

@test "a computer goes by its id, in either case, or by its name" {
	for word in "$ID" "${ID^^}" box; do
		same "$(sbx-exec "$word" -- uname -n)" "${ID:0:8}"
	done
}

@test "--cwd and --env apply, and no other variable crosses" {
	export PASSED=p KEPT=k
	local options=(--cwd /tmp --env 'A=1,2=3' --env PASSED -- sh -c 'echo $PWD $A $PASSED $KEPT')
	same "$(sbx-exec box "${options[@]}")" '/tmp 1,2=3 p'
	same "$(sbx-run "${options[@]}")" '/tmp 1,2=3 p'
}

@test "without a command, a shell reads our input" {
	run -6 sbx-exec box <<<'echo $((1 + 1)); exit 6'
	same "$output" 2
}

@test "the two outputs stay apart and exact" {
	inside 'printf "\n\na\0\377"; printf "e\r" >&2' >out 2>err
	cmp out <(printf '\n\na\0\377')
	cmp err <(printf 'e\r')
}

@test "binary data goes both ways at once, through pipes and files" {
	head -c 48M /dev/urandom >sent
	sbx-exec box -- tee /dev/stderr <sent >out 2>err
	cmp sent out
	cmp sent err
	# shellcheck disable=SC2002
	cat sent | sbx-exec box -- cat | sbx-run -- cat | sbx-exec local -- cat | cmp - sent
}

@test "a file is appended to, and -n leaves input for the next reader" {
	echo first >out
	printf '%s\n' a b | while read -r word; do sbx-exec -n box -- sh -c "cat; echo $word"; done >>out
	same "$(<out)" $'first\na\nb'
}

@test "a reader that leaves ends the command, quietly" {
	run -0 bash -c 'sbx-exec -n box -- yes | head -n 1; echo "${PIPESTATUS[0]}"'
	same "$output" $'y\n141'
	eventually not running yes
}

@test "a command need not read its input, nor wait for its end" {
	same "$(yes | sbx-exec box -- head -n 1)" y
	mkfifo open
	same "$(sbx-exec box -- echo started <>open)" started
}

@test "the end of output is passed on while the command runs" {
	mkfifo out
	background bash -c 'exec sbx-exec -n box -- sh -c "echo all; exec sleep 300 >&-" >out'
	same "$(timeout 20 cat out; echo $?)" $'all\n0'
	eventually running 'sleep 300'
}

@test "closed descriptors do no harm, and a full one is a failure" {
	run -3 bash -c 'sbx-exec box -- sh -c "cat; echo a; echo b >&2; exit 3" <&- >&- 2>&-'
	run -125 bash -c 'sbx-exec -n box -- echo a >/dev/full'
	has "$output" 'No space left on device'
}

@test "descriptors that we share stay blocking" {
	flags() { grep flags /proc/self/fdinfo/0; }
	echo | {
		before=$(flags)
		sbx-exec box -- cat
		same "$(flags)" "$before"
	}
}

@test "a background process neither holds us up nor dies" {
	same "$(inside 'sleep 300 & echo up')" up
	eventually running 'sleep 300'
}

@test "a stalled reader stalls only its command, in bounded memory, and loses nothing" {
	mkfifo out
	exec {reader}<>out
	background sbx-exec -n box -- head -c 256M /dev/zero >out
	eventually stalled head
	peak_below "$pid" 32
	peak_below "$(service_pid route)" 32
	same "$(timeout 60 head -c 256M <&"$reader" | wc -c)" 268435456
	ends_with 0
}

@test "a signal gets through to a command that reads nothing, past a stalled reader" {
	mkfifo out
	exec {reader}<>out
	background sbx-exec box -- yes </dev/zero >out
	eventually stalled yes
	peak_below "$pid" 32
	kill -TERM "$pid"
	eventually gone "$pid"
	ends_with 143
	eventually not running yes
}

@test "signals are passed on, and the command has the last word" {
	for signal in INT TERM HUP QUIT; do
		background env --default-signal sbx-exec -n box -- \
			sh -c "trap 'echo caught; exit 9' $signal; echo ready; while :; do sleep 0.02; done" >"$signal"
		eventually test -s "$signal"
		kill "-$signal" "$pid"
		ends_with 9
		same "$(<"$signal")" $'ready\ncaught'
	done
}

@test "a command that ignores the signal is killed" {
	background sbx-exec -n box -- sh -c 'trap "" TERM; echo ready; sleep 300' >out
	eventually test -s out
	kill "$pid"
	ends_with 143
	eventually not running 'sleep 300'
}

@test "under nohup a hang-up is ignored" {
	inside 'mkfifo go'
	background nohup sbx-exec -n box -- sh -c 'echo ready; cat go' >out
	eventually test -s out
	kill -HUP "$pid"
	timeout 20 sbx-exec -n box -- sh -c 'echo on >go'
	ends_with 0
}

@test "a client that is killed takes the whole command along" {
	background sbx-exec box -- sh -c 'setsid sleep 300 & wait' </dev/zero
	eventually running 'sleep 300'
	kill -KILL "$pid"
	eventually not running 'sleep 300'
}

@test "sbx-run leaves no computer, however it ends" {
	sbx-run -n -- sh -c 'sleep 300 &'
	eventually only_box
	for signal in INT:130 KILL:137; do
		background sbx-run -n -- sh -c 'echo ready; exec sleep 300' >"$signal"
		eventually test -s "$signal"
		not only_box
		kill "-${signal%:*}" "$pid"
		ends_with "${signal#*:}"
		eventually only_box
	done
}

@test "a router that dies is a failure, and ends the command" {
	background sbx-exec -n box -- sleep 300 2>errors
	eventually running 'sleep 300'
	kill_service route
	ends_with 125
	has "$(<errors)" '(outcome_unknown)'
	eventually not running 'sleep 300'
}

outcome_kept() { holds "$(records --computer local)" 'any(.kind == "outcome" and .exitCode == 17)'; }

@test "local runs here, as us, and on record" {
	OURS=1 run -17 sbx-exec local -- sh -c 'echo $PWD $OURS $(id -u); exit 17'
	same "$output" "$(pwd -P) 1 $EUID"
	eventually outcome_kept
	run -124 sbx-exec --timeout 50ms local -- sleep 300
}

@test "a local command ends with its client" {
	for signal in TERM KILL; do
		background sbx-exec local -- sh -c 'setsid sleep 300 & echo $!; wait' </dev/zero >"$signal"
		eventually test -s "$signal"
		kill "-$signal" "$pid"
		eventually gone "$(<"$signal")"
	done
}
