#!/usr/bin/env bats
# sbx-cp, where scp would stand in a script.
# shellcheck disable=SC2016,SC2154

load common
load machine

make_tree() {
	mkdir -p tree/{empty,sub/deep,shut}
	head -c 3000000 /dev/urandom >tree/sub/deep/random
	(cd tree && touch -- 'a b' -r a:b .hidden $'new\nline' $'\377' "$(printf %0255d 0)" shut/f)
	install -m 750 /dev/null tree/program
	install -m 400 /etc/passwd tree/secret
	ln -s sub/deep tree/inward
	ln -s /etc/passwd tree/outward
	ln -s nowhere tree/dangling
	chmod 500 tree/shut
}

listing() { (cd "$1" && find . -printf '%p %y %m %l\n' | sort); }

same_trees() {
	diff -r --no-dereference "$1" "$2"
	same "$(listing "$2")" "$(listing "$1")"
}

@test "a file goes in and out, under a new name or into a folder" {
	head -c 20M /dev/urandom >f
	mkdir out
	run -0 sbx-cp f box:
	same "$output" ''
	sbx-cp f "$ID:/workspace/g"
	sbx-cp box:f out
	sbx-cp box:g out/h
	cmp f out/f
	cmp f out/h
}

@test "a tree keeps its names, links and modes: in, across and out" {
	umask 022
	make_tree
	sbx-spawn create --name other
	sbx-cp -r tree box:
	sbx-cp -r box:tree other:/tmp/copy
	sbx-cp -r other:/tmp/copy back
	same_trees tree back
	sbx-spawn rm other
}

@test "a folder goes into one that exists, and with /. only its content" {
	mkdir d
	touch d/f
	sbx-cp -r d/ box:new/
	sbx-cp -r d/ box:new
	sbx-cp -r d/. box:
	same "$(inside 'find . -type f | sort')" $'./f\n./new/d/f\n./new/f'
	sbx-cp -r box:new/. .
	[ -f f ]
}

@test "a copy merges, and a file that it replaces keeps its mode" {
	mkdir d
	echo old | tee d/f >d/kept
	chmod 600 d/f
	inside 'mkdir d; echo new >d/f'
	sbx-cp -r box:d .
	same "$(cat d/f d/kept; stat -c %a d/f)" $'new\nold\n600'
}

@test "what comes out obeys our umask and is never setuid" {
	inside 'mkdir d; touch d/f; chmod 6777 d d/f'
	(umask 027 && sbx-cp -r box:d .)
	same "$(stat -c %a d d/f)" $'750\n750'
}

@test "a link that is named is followed, on either side" {
	inside 'echo there >f; ln -s f link'
	ln -s target here
	sbx-cp box:link here
	[ -L here ]
	same "$(<target)" there
}

@test "a FIFO is refused when named, and skipped in a tree" {
	inside 'mkdir d; mkfifo d/fifo; touch d/f'
	for path in d/fifo /dev/zero; do
		run -1 sbx-cp "box:$path" out
		has "$output" 'not a regular file'
	done
	sbx-cp -r box:d .
	same "$(find . -mindepth 1)" $'./d\n./d/f'
}

@test "a source that is missing, or a folder without -r, makes nothing" {
	mkdir d
	for words in 'none box:x' 'box:none x' 'box:none box:x'; do
		# shellcheck disable=SC2086
		run -1 sbx-cp $words
		has "$output" 'none: No such file or directory (not_found)'
	done
	for words in 'd box:x' 'box:/etc x' 'box:/etc box:x'; do
		# shellcheck disable=SC2086
		run -1 sbx-cp $words
		has "$output" 'copy it with -r'
	done
	same "$(ls -A; inside 'ls -A')" d
}

@test "a destination that cannot be written is named" {
	head -c 8M /dev/zero >f
	sbx-cp f box:
	for words in 'f box:no/' 'box:f no/' 'box:f box:no/f'; do
		# shellcheck disable=SC2086
		run -1 sbx-cp $words
		[[ $output == *' no/'*'(not_found)' ]] || false
	done
	run -1 sbx-cp f box:/usr/bin
	has "$output" '(permission_denied)'
	run -1 sbx-cp f nobody:
	has "$output" '(computer_not_found)'
	run -1 sbx-cp f :
	has "$output" '(target_required)'
}

@test "several sources go into a folder, past one that fails" {
	touch a ./b:c
	run -1 sbx-cp a none ./b:c box:
	same "$(inside ls)" $'a\nb:c'
	mkdir out
	sbx-cp box:a box:b:c out
	same "$(ls out)" $'a\nb:c'
}

@test "several sources need a folder that is there" {
	mkdir a b
	echo old >f
	run -1 sbx-cp -r a b box:new
	same "$(inside ls)" ''
	run -1 sbx-cp box:/etc/passwd box:/etc/group f
	same "$(<f)" old
}

@test "a wrong call is 2, and copies nothing" {
	touch a
	mkdir out
	run -2 sbx-cp a
	run -2 sbx-cp a b
	run -2 sbx-cp box:/etc/passwd a out
	run -2 sbx-cp box:none box:none2 ''
	same "$(ls . out)" $'.:\na\nout\n\nout:'
}

@test "local may stand on either side, or both, any number of times" {
	mkdir out
	echo 1 >a
	echo 2 >b
	sbx-cp local:a local:b box:
	sbx-cp box:a box:b local:out
	sbx-cp local:a local:out/c
	same "$(cat out/{a,b,c})" $'1\n2\n1'
	eventually outcomes_of_local 6
}

outcomes_of_local() {
	holds "$(records --computer local)" "map(select(.kind == \"outcome\" and .ok)) | length == $1"
}

@test "copying needs the file capability, and no other" {
	touch f
	sbx-spawn create --name files --capabilities file
	sbx-spawn create --name shells --capabilities shell
	sbx-cp f files:
	run -1 sbx-cp files:f shells:
	has "$output" '(capability_missing)'
	sbx-exec -n shells -- test ! -e f
	sbx-spawn rm files shells
}

@test "links that are here already lead nothing astray" {
	mkdir -p outside d
	echo old >outside/f
	ln -s ../outside/f d/f
	inside 'mkdir -p d; echo new >d/f'
	sbx-cp -r box:d .
	same "$(<d/f)" new
	ln -s ../outside d/sub
	inside 'mkdir d/sub; echo new >d/sub/f'
	run -1 sbx-cp -r box:d .
	same "$(<outside/f)" old
}

drafting() { compgen -G '.sbx-*'; }

@test "a copy out that is interrupted leaves the old file, and nothing else" {
	inside 'truncate -s 2G huge'
	echo old >f
	background setsid sbx-cp box:huge f
	eventually drafting
	kill -TERM -- "-$pid"
	eventually not drafting
	same "$(<f)" old
}

@test "a copy in that is interrupted leaves the old file, and nothing else" {
	truncate -s 2G huge
	inside 'echo old >f'
	background sbx-cp huge box:f
	eventually inside 'ls .sbx-*'
	kill -KILL "$pid"
	eventually not inside 'ls .sbx-*'
	same "$(inside 'cat f')" old
}

# entry KIND [NAME [BODY]]: of a packed tree. NAME is a format of printf.
# shellcheck disable=SC2059
entry() {
	local name=${2:-} body=${3:-}
	printf "$1\\x$(printf %02x "$(printf "$name" | wc -c)")\\x01\\xed\\0\\0\\0\\x$(printf %02x ${#body})"
	printf "$name%s" "$body"
}

file_entry() { entry f "$1" && entry b '' data && entry e; }

# from_mock OPTION...: copies to jail/out what stdin holds, as if a computer had sent it.
from_mock() {
	cat >packed
	mkdir -p mock jail
	cp "$SBX_BUILD/out/bin/sbx-cp" mock
	cat >mock/sbx-devd <<-'END'
		#!/usr/bin/env bash
		frame() { printf "\\x0$1\\0\\x$(printf '%02x\\x%02x' $(($2 >> 8)) $(($2 & 255)))"; }
		read -r call <&3
		reply=$(jq -c '{id, ok: true, result: {}}' <<<"$call")
		{ echo "$reply"; frame 1 "$(wc -c <packed)"; cat packed; frame 3 ${#reply}; echo -n "$reply"; } >&3
	END
	chmod +x mock/sbx-devd
	mock/sbx-cp "$@" local:anything jail/out
}

@test "a well-formed stream from a mock is unpacked" {
	from_mock -r < <(entry d && entry d sub && file_entry f && entry e && entry l link sub && entry e)
	same "$(<jail/out/link/f)" data
}

@test "no name in a stream leads out of the destination" {
	for name in ../escaped "$PWD/jail/escaped" .. . '' 'a\0b'; do
		run -1 from_mock -r < <(entry d && file_entry "$name" && entry e)
		run -1 from_mock -r < <(entry d && entry d "$name" && file_entry escaped && entry e && entry e)
		run -1 from_mock -r < <(entry d && entry l "$name" x && entry e)
	done
	same "$(find jail ! -type d)" ''
	rm -r jail
	from_mock < <(file_entry .bashrc)
	same "$(ls -A jail)" out
}

@test "no link in a stream leads out of the destination" {
	run -1 from_mock -r < <(entry d && entry l up .. && entry d up && file_entry escaped)
	rm -r jail/out
	from_mock -r < <(entry d && entry l f ../escaped && file_entry f && entry e)
	same "$(ls -A jail)" out
	rm -r jail/out
	run -1 from_mock -r < <(entry l '' /etc)
	same "$(ls -A jail)" ''
}

@test "a stream that is cut short, malformed, or not what was asked for makes no file" {
	run -1 from_mock < <(entry f && entry b '' half)
	has "$output" 'cut short'
	run -1 from_mock < <(entry f && printf 'b\0\0\0\377\377\377\377')
	has "$output" malformed
	run -1 from_mock < <(entry x)
	run -1 from_mock < <(entry d && file_entry f && entry e)
	has "$output" 'not asked for'
	same "$(ls -A jail)" ''
}

@test "folders that nest too deeply are refused" {
	inside 'mkdir -p "$(printf "d/%.0s" {1..300})"'
	run -1 sbx-cp -r box:d .
	has "$output" '(limit_exceeded)'
	run -1 from_mock -r < <(printf 'd\1\1\355\0\0\0\0d%.0s' {1..300})
	has "$output" '(invalid_request)'
}
