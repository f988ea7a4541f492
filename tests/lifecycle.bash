# What the suites of templates, pools, the lifecycle, snapshots and mounts share.
# shellcheck shell=bash disable=SC2016,SC2034,SC2119,SC2120,SC2154
# shellcheck source=tests/origin.bash
source "$BATS_TEST_DIRNAME/origin.bash"
# shellcheck source=tests/sandbox.bash
source "$BATS_TEST_DIRNAME/sandbox.bash"

setup() {
	control_setup
	sandbox_open "$BATS_TEST_TMPDIR"
	cd "$BATS_TEST_TMPDIR" || return
}

# Pools, volumes and snapshots too may hold files that this user cannot delete.
teardown() {
	unset SBX_TOKEN
	if [[ -d $SBX_HOME/run ]]; then
		rm -f "$SBX_HOME"/etc/sbx.json
		remove_all --grace 0
		remove_listed pool
		[[ -z $(ls "$SBX_HOME/state/native/volumes") ]] || remove_listed volume
		[[ ! -d $SBX_HOME/state/image ]] || { remove_images && sbx-image gc; }
	fi
	control_teardown
	[[ -z ${mounted:-} ]] || umount -l "$mounted"
}

# remove_listed pool|volume
remove_listed() {
	sbx-spawn "$1" ls --json | jq -r '[(.account // empty | "--account", .), .name] | @sh' |
		xargs -rL1 sbx-spawn "$1" rm
}

# account NAME [OPTION...]: a token with all the rights of an account that is not the operator.
account() { sbx-authz token --manage --account "$@"; }

# soon CMD...: as `eventually`, with only the last failure's words.
soon() { eventually "$@" 2>/dev/null || "$@"; }

# says COMMAND WORDS: its output on the computer $id, as one line.
says() { is "$(inside "$1" | xargs -d '\n')" "$2"; }

state_is() { shows "$id" ".state == \"$1\" and .reason == \"${2:-Started}\""; }
comes_to() { soon state_is "$@"; }

# conditions_are TYPE=REASON...: those of $id that are true.
conditions_are() {
	is "$(sbx-spawn show --json "$id" | jq -r '[.conditions[] | select(.status == "True")
		| .type + "=" + .reason] | join(" ")')" "$*"
}

volumes() { sbx-spawn volume ls --json | jq -sc .; }
count_is() { holds "$(listed)" "length == $1"; }

# The number of computers that have files on the host, those in pools among them.
folders_are() { is "$(find "$SBX_HOME/state/native/computers" -mindepth 1 -maxdepth 1 | wc -l)" "$1"; }

# pool_shows NAME FILTER: comes to hold of the pool.
pool_shows() { soon pool_holds "$@"; }
pool_holds() { holds "$(sbx-spawn pool ls --json | jq "select(.name == \"$1\")")" "$2"; }

# fill NAME REPLICAS [OPTION...]
fill() {
	sbx-spawn pool set "$1" --replicas "$2" "${@:3}"
	pool_shows "$1" ".replicas == $2 and .readyReplicas == $2"
}

# claim POOL [OPTION...]: sets $id to a computer that was waiting there.
claim() {
	pool_shows "$1" '.readyReplicas > 0'
	id=$(sbx-spawn create "${@:2}")
	shows "$id" ".pool == \"$1\""
}

# The ids of the computers that are ready in pools.
waiting() { sql spawn "SELECT computerId FROM computers WHERE state = 'idle' ORDER BY seq"; }

# Leaves every kind of file in the current folder of $id.
populate() {
	inside 'set -e; mkdir -p tree/{empty,closed,sticky,a/b/c}; cd tree
		head -c 300K /dev/urandom >a/b/c/random; ln a/b/c/random hard; ln -s /nowhere dangling
		truncate -s 1G sparse; echo middle | dd of=sparse bs=1M seek=500 conv=notrunc status=none
		mv sparse ..; mkfifo fifo; touch -- -rf "with space" $'"'new\\nline' \$'\\xff\\xfe'"' .wh.name é
		echo secret >closed/file; chmod 0 closed/file closed; chmod 1777 sticky
		echo run >setuid; chown 7:8 setuid 2>/dev/null || true; chmod 4755 setuid
		touch -d 2001-02-03 old'
}

# All that is to be known of what `populate` left.
fingerprint() {
	inside 'set -e; tar c --sort=name --numeric-owner tree | cksum
		find tree sparse -printf "%y %m %U:%G %T@ %p %l\n" ! -type d -printf "%n %s %p\n" | sort
		dd if=sparse bs=1M skip=500 count=1 status=none | cksum; (($(stat -c %b sparse) < 1000))'
}

# start_writer [FILE...]: a process on $id that adds a byte to "first" and to each, for ever.
start_writer() {
	inside 'perl -e "for (@ARGV) { open my \$file, q(>), \$_; push @files, \$file }
		while (1) { syswrite \$_, q(x) for @files; select undef, undef, undef, 1e-4 }" \
		first '"$*"' >/dev/null 2>&1 &'
	eventually inside 'test -s first'
}

# As the host sees it, which it can of a computer that is paused.
written() { stat -c %s "$SBX_HOME/state/native/computers/$id/upper/workspace/first"; }
wrote_more_than() { (($(written) > $1)); }
still_writes() { eventually wrote_more_than "$(written)"; }

# Does not write in the time that a neighbour takes to start and do so.
is_frozen() {
	local before neighbour
	before=$(written) neighbour=$(sbx-spawn create)
	id=$neighbour start_writer
	id=$neighbour still_writes
	sbx-spawn rm "$neighbour"
	is "$(written)" "$before"
}

# fetch HOST [OPTION...]: the origin's echo, or the proxy's refusal, as $id gets it.
fetch() { sbx-exec -n "$id" -- curl -sS -m 30 "${@:2}" "http://$1:$HTTP_PORT/echo"; }
reaches() { holds "$(fetch "$1")" '.url == "/echo"'; }
is_kept_from() { contains "$(fetch "$1")" "(not_allowed)"; }

# Sets $id to a computer that reaches a.test, and api.test with a secret.
create_with_secret() {
	origin_start
	id=$(KEY=sk-value sbx-spawn create --allow-private 127.0.0.0/8 --allow "a.test:$HTTP_PORT" \
		--secret "KEY@api.test:$HTTPS_PORT" "$@")
}

sends_secret() {
	contains "$(inside 'printenv KEY')" sbx_secret_
	inside "curl -fsS -m 30 -H \"X-Key: \$KEY\" -H 'X-From: $1' https://api.test:$HTTPS_PORT/echo"
	seen "any(.headers[\"x-from\"] == \"$1\" and .headers[\"x-key\"] == \"sk-value\")"
}

# WHICH/MS, for `interrupt`.
kills() {
	local ms
	[[ -n ${SBX_TEST_FULL:-} ]] || { echo spawn/3 spawn/7 provider/5 workers/4 all/10 && return; }
	for ms in {0..27..3}; do echo {spawn,provider,workers,all}/"$ms"; done
}

no_loop_device() { not grep -sF "$SBX_HOME" /sys/block/loop*/loop/backing_file; }
