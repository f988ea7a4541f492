#!/usr/bin/env bats
# Pausing, stopping, starting and removing; the ends that come unasked; events.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load lifecycle

rounds() { if [[ -n ${SBX_TEST_FULL:-} ]]; then seq 100; else seq 5; fi; }

# hold_call: a call on $id that runs until the file "go" is there. Its reply goes to the file "reply".
hold_call() {
	request shell.exec "$id" "{command: \"$HOLD; echo finished\"}" >held
	background sbx-route <held >reply
	caller=$!
	soon has "$id" begun
}

held_call_gave() {
	wait "$caller" || true
	holds "$(<reply)" "$1"
}

# A computer whose /workspace is the host's folder "shared", where "go" can be put at any time.
create_shared() {
	mkdir -p shared
	id=$(sbx-spawn create --mount shared:/workspace:rw "$@")
}

# bats test_tags=essential
@test "many rounds of pause and resume, stop and start leave every file intact" {
	id=$(sbx-spawn create --env A=a)
	populate
	inside 'rm /etc/hosts; echo kept >/root/file'
	wanted=$(fingerprint)
	for round in $(rounds); do
		inside "echo $round >>log"
		for action in pause resume stop start pause stop start; do sbx-spawn "$action" "$id"; done
		is "$(fingerprint)" "$wanted"
	done
	says 'cat log /root/file; echo $A; test -e /etc/hosts || echo gone' "$(rounds | xargs) kept a gone"
	sbx-spawn rm "$id"
	nothing_left
}

pause_freezes() {
	id=$(sbx-spawn create)
	start_writer
	sbx-spawn pause "$id"
	is_frozen
	call shell.exec "$id" '{command: "touch ran"}'
	refused computer_offline '.state == "paused"'
	kill_service spawn
	is_frozen
	sbx-spawn resume "$id"
	still_writes
	not has "$id" ran

	call terminal.open "$id" '{argv: ["bash", "--norc", "-i"]}'
	terminal="{terminalId: \"$(field terminalId)\"}"
	call terminal.write "$id" "{data: \"sh -c '$HOLD' && touch went-on\\n\"}" "$terminal"
	soon has "$id" begun
	# It is always between fork and exec somewhere.
	inside 'sh -c "until [ -e go ]; do sh -c \"/bin/true; /bin/true\" || touch broke; done" >/dev/null 2>&1 &'
	for _ in $(rounds) $(rounds); do
		sbx-spawn pause "$id"
		sbx-spawn resume "$id"
	done
	not has "$id" broke
	release "$id"
	soon has "$id" went-on
}

# bats test_tags=essential
@test "pause freezes every process, and a shell's foreground job goes on after resume" {
	pause_freezes
}

@test "the same without a cgroup" {
	start_without_cgroups
	# The sbx-spawn that comes after the kill must have none either.
	kill_service() { slay "$(service_pid "$1")" && start_without_cgroups; }
	pause_freezes
}

@test "a process that keeps sending SIGCONT to PID 1 does not hold off a pause" {
	id=$(sbx-spawn create)
	start_writer
	inside 'perl -e "open F, q(>begun); kill q(CONT), 1 while 1" >/dev/null 2>&1 &'
	soon has "$id" begun
	sbx-spawn pause "$id"
	is_frozen
	sbx-spawn resume "$id"
	still_writes
}

@test "a call that runs when its computer is paused ends after resume" {
	id=$(sbx-spawn create)
	hold_call
	sbx-spawn pause "$id"
	sbx-spawn resume "$id"
	release "$id"
	held_call_gave '.result.stdout == "finished\n"'
}

# bats test_tags=essential
@test "each change gives its conditions, may be asked for twice, and is refused out of turn" {
	id=$(sbx-spawn create)
	twice() { sbx-spawn "$1" "$id" && sbx-spawn "$1" "$id"; }
	conditions_are Ready=Started
	shows "$id" '.conditions | map(.type) == ["Ready", "Suspended", "Finished", "Expired"]
		and all(.reason != null and .changedAt > 0)'
	twice pause
	fails conflict sbx-spawn start "$id"
	conditions_are Suspended=Paused
	twice resume
	conditions_are Ready=Resumed
	twice stop
	fails conflict sbx-spawn pause "$id"
	fails conflict sbx-spawn resume "$id"
	conditions_are Suspended=Stopped
	is "$(traces)" ''
	twice start
	conditions_are Ready=Started
	sbx-spawn rm "$id"
	conditions_are
	fails computer_destroyed sbx-spawn start "$id"
}

@test "changes that are all sent at once leave a computer in a true state" {
	id=$(sbx-spawn create)
	inside 'echo kept >file'
	for action in pause stop start snapshot pause resume stop stop start pause start stop resume; do
		request "computer.$action" "$id"
	done | sbx-route >replies
	holds "$(jq -sc . replies)" 'length == 13 and all(.ok or .error.code == "conflict")'
	revive
	says 'cat file' kept
}

# bats test_tags=essential
@test "egress rules and secrets hold after stop and start, and after the services stop" {
	create_with_secret
	sbx-egressd allow "$id" "b.test:$HTTP_PORT"
	reaches a.test
	for how in "sbx-spawn stop $id" 'sbx-services stop'; do
		$how
		sbx-spawn start "$id"
		reaches a.test
		reaches b.test
		is_kept_from other.test
		sends_secret "$how"
	done
}

# bats test_tags=essential
@test "a computer starts with its files and limits after the services stop, a crash and a reboot" {
	id=$(sbx-spawn create --pids 77)
	restarts() {
		sbx-spawn start "$id"
		conditions_are Ready=Started
		shows "$id" '.limits.pids == 77'
		inside "echo $1 >>log"
	}
	sbx-spawn pause "$id"
	sbx-services stop
	state_is stopped ServicesStopped
	restarts stopped

	crash "$(init_pid "$id")"
	comes_to crashed Crashed
	conditions_are Finished=Crashed
	restarts crashed

	spawn=$(service_pid spawn) init=$(init_pid "$id")
	kill -STOP "$spawn"
	crash "$init"
	slay "$spawn"
	# shellcheck disable=SC2046
	slay $(victims services)
	sql spawn "UPDATE computers SET boot = 'earlier'"
	rm -r "$SBX_HOME/run"
	comes_to stopped HostRebooted
	restarts rebooted
	says 'cat log' 'stopped crashed rebooted'
	sbx-spawn rm "$id"
	soon nothing_left
}

# bats test_tags=essential
@test "a library that a computer preloads enters its commands, and not sbx-devd" {
	need cc
	cc -shared -fPIC -o planted.so -xc - <<<'#include <stdlib.h>
		#include <unistd.h>
		__attribute__((constructor)) static void enter(void) {
			if (getpid() == 1) _exit(9);
			setenv("PLANTED", "yes", 1);
		}'
	id=$(sbx-spawn create)
	sbx-cp planted.so "$id:/planted.so"
	inside 'echo /planted.so >/etc/ld.so.preload'
	sbx-spawn stop "$id"
	sbx-spawn start "$id"
	for id in "$id" "$(sbx-spawn fork "$id")" "$(sbx-spawn create --image "$(sbx-spawn snapshot "$id")")"; do
		says 'printenv PLANTED' yes
	done
}

# bats test_tags=essential
@test "rm and stop let running calls end, and take no new ones meanwhile" {
	for action in rm stop; do
		rm -rf shared
		create_shared
		hold_call
		background sbx-spawn "$action" --grace 1h "$id"
		soon shows "$id" '.state == "draining"'
		call shell.exec "$id" '{command: "touch ran"}'
		refused computer_offline '.state == "draining"'
		touch shared/go
		wait "${started[-1]}"
		held_call_gave '.result.stdout == "finished\n"'
		[ ! -e shared/ran ]
	done
	is "$(traces)" ''
}

@test "a call that outlasts the grace is ended, and its caller is told" {
	for how in 'rm --grace 0' 'rm --grace 0.1s' 'stop --grace 0' 'stop --grace 0.1s'; do
		id=$(sbx-spawn create)
		hold_call
		# shellcheck disable=SC2086
		sbx-spawn $how "$id"
		held_call_gave '.ok == false or .result.signal != null'
	done
	is "$(traces)" ''
}

@test "stop sends SIGTERM, also to a paused computer, and does not wait for ever" {
	id=$(sbx-spawn create)
	for first in resume pause; do
		inside 'rm -f ready*
			(trap "echo '$first' >>saved; exit" TERM; touch ready; sleep 600 & wait) >/dev/null 2>&1 &
			(trap "" TERM; touch ready2; sleep 600) >/dev/null 2>&1 &'
		soon inside 'test -e ready -a -e ready2'
		sbx-spawn "$first" "$id"
		sbx-spawn stop "$id"
		sbx-spawn start "$id"
	done
	says 'cat saved; pgrep -c sleep' 'resume pause 0'
}

# bats test_tags=essential
@test "rm works from every state" {
	for action in resume pause stop crash drain; do
		id=$(sbx-spawn create)
		start_writer
		case $action in
		crash)
			crash "$(init_pid "$id")"
			comes_to crashed Crashed
			;;
		drain)
			hold_call
			background sbx-spawn stop --grace 1h "$id"
			comes_to draining Stopped
			;;
		*) sbx-spawn "$action" "$id" ;;
		esac
		timeout 30 sbx-spawn rm --grace 0.1s "$id"
		state_is destroyed Removed
		nothing_left
	done
}

@test "a shorter grace overtakes a longer one, and so does stopping the services" {
	for how in 'stop --grace 0' 'stop --grace 0.1s' 'rm --grace 0.1s' ''; do
		id=$(sbx-spawn create)
		hold_call
		background sbx-spawn stop --grace 1h "$id"
		comes_to draining Stopped
		# shellcheck disable=SC2086
		if [[ $how ]]; then timeout 30 sbx-spawn $how "$id"; else timeout 30 sbx-services stop; fi
		is "$(traces)" ''
	done
}

# passes SECONDS: returns once that long has gone by for sbx-spawn, by another computer's expiry.
passes() { id=$(sbx-spawn create --ttl "$1") comes_to destroyed Expired; }

# bats test_tags=essential
@test "an idle computer is stopped with its files, but not while a call runs or it is paused" {
	id=$(sbx-spawn create)
	hold_call
	sbx-spawn update --idle-timeout 0.3s "$id"
	sbx-spawn pause "$id"
	passes 0.6s
	sbx-spawn resume "$id"
	passes 0.9s
	state_is running Resumed
	release "$id"
	held_call_gave '.result.stdout == "finished\n"'
	comes_to stopped IdleTimeout
	conditions_are Suspended=IdleTimeout
	soon_on_record 'any(.kind == "lifecycle" and .action == "stop" and .reason == "IdleTimeout")'
	sbx-spawn update --idle-timeout 0 "$id"
	sbx-spawn start "$id"
	has "$id" begun
}

@test "an sbx-exec that says nothing holds off the idle timeout too" {
	create_shared
	background sbx-exec -n "$id" -- sh -c "$HOLD"
	soon has "$id" begun
	sbx-spawn update --idle-timeout 0.1s "$id"
	passes 0.6s
	state_is running
	touch shared/go
	wait "${started[0]}"
	comes_to stopped IdleTimeout
}

@test "an idle timeout and an expiry outlast a kill of sbx-spawn" {
	idle=$(sbx-spawn create --idle-timeout 1s) expiring=$(sbx-spawn create --ttl 1s)
	kill_service spawn
	id=$idle comes_to stopped IdleTimeout
	id=$expiring comes_to destroyed Expired
}

in_a_moment() { date -u -d '2 seconds' +%FT%T.%3NZ; }

# bats test_tags=essential
@test "--ttl removes a computer from any state, and says so on record" {
	for action in resume pause stop; do
		id=$(sbx-spawn create --ttl 1h)
		shows "$id" '.shutdownPolicy == "Delete"'
		sbx-spawn "$action" "$id"
		sbx-spawn update --ttl 0.05s "$id"
		comes_to destroyed Expired
		conditions_are Expired=ShutdownTime
	done
	soon nothing_left
	soon_on_record 'map(select(.kind == "lifecycle" and .action == "remove" and .reason == "Expired")) | length == 3'
}

@test "--shutdown-time keeps the files unless the policy is Delete, and --ttl does with Retain" {
	create_shared
	kept=$id retained=$(sbx-spawn create --ttl 0.1s --shutdown-policy Retain)
	inside 'touch /file'
	deleted=$(sbx-spawn create)
	sbx-spawn update --shutdown-time "$(in_a_moment)" "$kept"
	sbx-spawn update --shutdown-time "$(in_a_moment)" --shutdown-policy Delete "$deleted"
	id=$deleted comes_to destroyed Expired
	id=$retained comes_to stopped Expired
	comes_to stopped Expired
	conditions_are Suspended=Expired Expired=ShutdownTime
	contains "$(fails conflict sbx-spawn start "$id")" 'sbx-spawn update'
	sbx-spawn update --shutdown-time 2999-01-01T02:00:00+02:00 "$id"
	sbx-spawn start "$id"
	shows "$id" '.shutdownTime == "2999-01-01T00:00:00.000Z" and .shutdownPolicy == "Retain"'
	conditions_are Ready=Started
	has "$id" /file
}

@test "a time that is past, has no zone or does not exist is refused, and changes nothing" {
	id=$(sbx-spawn create)
	for time in 2001-01-01T00:00:00Z 2999-01-01T00:00:00 2999-02-30T00:00:00Z 2999-01-01 tomorrow; do
		fails invalid_request sbx-spawn create --shutdown-time "$time"
		fails invalid_request sbx-spawn update --shutdown-time "$time" "$id"
	done
	fails invalid_request sbx-spawn update --shutdown-time 2999-01-01T00:00:00Z --ttl 1h "$id"
	count_is 1
	shows "$id" 'has("shutdownTime") | not'
}

# bats test_tags=essential
@test "a computer finishes with its command, keeps its files, and runs it again at a start" {
	create_shared --command 'echo ran >>log; echo the cause >&2; test -e mended'
	comes_to stopped Failed
	conditions_are Finished=Failed
	shows "$id" '.exitCode == 1 and (.conditions[2].message | contains("the cause"))'
	touch shared/mended
	sbx-spawn start "$id"
	comes_to stopped Succeeded
	conditions_are Finished=Succeeded
	shows "$id" '.exitCode == 0'
	is "$(xargs <shared/log)" 'ran ran'
	folders_are 1
}

@test "a command runs once across a kill of sbx-spawn, and --ttl-after-finished counts from its end" {
	create_shared --command "echo ran >>log; $HOLD" --ttl-after-finished 0
	soon has "$id" begun
	kill_service spawn
	state_is running
	release "$id" || true
	comes_to destroyed Expired
	conditions_are Finished=Succeeded Expired=TTLAfterFinished
	is "$(<shared/log)" ran
	soon nothing_left
}

@test "a command that ends while sbx-spawn is down has finished once that is back" {
	create_shared --command "echo ran >>log; $HOLD; touch ended; exit 7"
	soon has "$id" begun
	kill_service spawn
	touch shared/go
	soon test -e shared/ended
	comes_to stopped Failed
	shows "$id" '.exitCode == 7'
	is "$(<shared/log)" ran
}

@test "a start cancels the time to live of a computer that had finished" {
	id=$(sbx-spawn create --command 'mkdir once || sleep 600' --ttl-after-finished 3600)
	comes_to stopped Succeeded
	sbx-spawn start "$id"
	sbx-spawn update --ttl-after-finished 0 "$id"
	passes 0.1s
	conditions_are Ready=Started
}

@test "a stop is not the end of a command, and starts no time to live" {
	id=$(sbx-spawn create --command 'touch begun; sleep 600' --ttl-after-finished 0)
	soon has "$id" begun
	sbx-spawn stop "$id"
	passes 0.1s
	conditions_are Suspended=Stopped
}

@test "update does not claim to keep a computer whose expiry is about to remove it" {
	id=$(sbx-spawn create)
	hold_call
	background sbx-spawn stop --grace 1h "$id"
	comes_to draining Stopped
	sbx-spawn update --ttl 1ms "$id"
	soon conditions_are Expired=ShutdownTime
	fails conflict sbx-spawn update --keep "$id"
}

@test "update --keep lifts every end, even that of an sbx-run" {
	id=$(sbx-spawn create --ttl 1h --idle-timeout 1h --ttl-after-finished 9)
	sbx-spawn update --keep "$id"
	shows "$id" '[.shutdownTime, .idleTimeoutMs, .ttlSecondsAfterFinished, .shutdownPolicy] | all(. == null)'
	sbx-spawn rm "$id"

	background sbx-run -n --env A=a -- sh -c 'touch file; echo up; sleep 600' >out
	soon grep -x up out
	id=$(listed | jq -r '.[0].computerId')
	sbx-spawn update --keep "$id"
	slay "${started[0]}"
	sbx-services stop
	sbx-spawn start "$id"
	says 'ls; echo $A' 'file a'
}

@test "a start that fails leaves the computer stopped, with its files" {
	create_shared
	inside 'touch /file'
	sbx-spawn stop "$id"
	mv shared away
	contains "$(fails not_found sbx-spawn start "$id")" "$PWD/shared"
	comes_to stopped StartFailed
	is "$(traces)" ''
	mv away shared
	sbx-spawn start "$id"
	has "$id" /file
}

told() { is "$(jq -r "select(.computerId == \"$id\").state" "$1" | uniq | xargs)" "$2"; }

# bats test_tags=essential
@test "events gives what there is and then each change, of the caller's own computers alone" {
	alice=$(account alice)
	others=$(sbx-spawn create) id=$(with "$alice" sbx-spawn create --name first)
	SBX_TOKEN=$alice background sbx-spawn events >hers
	background sbx-spawn events >all
	background sbx-spawn events --computer "$others" >one
	for file in hers all one; do soon test -s "$file"; done
	fill warm 1
	sbx-spawn rm "$others"
	for action in pause resume stop start rm; do sbx-spawn "$action" "$id"; done
	for file in hers all; do
		soon told "$file" 'running paused running draining stopped starting running draining destroyed'
	done
	id=$(with "$alice" sbx-spawn create)
	soon told hers 'starting running'
	holds "$(jq -sc . hers)" 'all(.owner == "alice" and .at > 0 and has("conditions"))'
	holds "$(jq -sc . all)" 'map(.computerId) | unique | length == 3'
	holds "$(jq -sc . one)" "all(.computerId == \"$others\") and .[-1].state == \"destroyed\""
}

@test "a reader of events that has stalled holds nobody up, and is told that it fell behind" {
	labels=$(for n in {1..8}; do printf -- '--label=%s=%0250d ' "$n" 0; done)
	# shellcheck disable=SC2086
	id=$(sbx-spawn create $labels)
	background sbx-spawn events >stalled 2>complaint
	soon test -s stalled
	kill -STOP "${started[0]}"
	yes "$(request computer.update "$id")" | head -n 6000 | sbx-route | grep -c '"ok":true' >count || true
	kill -CONT "${started[0]}"
	is "$(<count)" 6000
	soon grep limit_exceeded complaint
}

# Brings $id back to running from wherever an interrupted change has left it.
revive() {
	soon shows "$id" '.state | IN("running", "paused", "stopped")'
	sbx-spawn resume "$id" 2>/dev/null || sbx-spawn start "$id"
}

@test "a kill at any moment of a pause, a resume, a stop or a start leaves the state true" {
	id=$(sbx-spawn create)
	populate
	wanted=$(fingerprint)
	for change in resume/pause pause/resume resume/stop stop/start; do
		for kill in $(kills); do
			inside 'pgrep perl' || start_writer
			sbx-spawn "${change%/*}" "$id"
			interrupt "${kill%/*}" "${kill#*/}" sbx-spawn "${change#*/}" "$id"
			soon shows "$id" '.state | IN("running", "paused", "stopped")'
			case $(sbx-spawn show --json "$id" | jq -r .state) in
			running) timeout 20 sbx-exec -n "$id" -- true ;;
			paused)
				sbx-spawn resume "$id"
				still_writes
				;;
			stopped)
				is "$(ours perl)" ''
				sbx-spawn start "$id"
				;;
			esac
		done
		is "$(fingerprint)" "$wanted"
	done
	sbx-spawn rm "$id"
	soon nothing_left
}

@test "a token that was lent a computer may use it, and not change, end or copy it" {
	id=$(with "$(account alice)" sbx-spawn create)
	for token in "$(sbx-authz token --account alice --computer "$id" --create)" \
		"$(sbx-authz token --account alice --capabilities shell)"; do
		with "$token" inside true
		for action in pause resume stop start 'update --ttl 1' rm snapshot fork; do
			# shellcheck disable=SC2086
			fails capability_missing with "$token" sbx-spawn $action "$id"
		done
		own=$(with "$token" sbx-spawn create)
		for action in pause stop start rm; do with "$token" sbx-spawn "$action" "$own"; done
	done
	for action in pause stop 'update --ttl 1' rm; do
		# shellcheck disable=SC2086
		fails not_owner with "$(account bob)" sbx-spawn $action "$id"
	done
	count_is 1
	shows "$id" '.reason == "Started" and (has("shutdownTime") | not)'
}
