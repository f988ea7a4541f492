#!/usr/bin/env bats
# The file tool.
# shellcheck disable=SC2016,SC2154

load common
load machine

@test "write makes a file and its folders, and read gives it back" {
	on file.write '{path: "a/b c/é", content: "x\r\n\n\u0000€"}'
	gave '.size == 8'
	inside 'cat "a/b c/é"' | cmp - <(printf 'x\r\n\n\0€')
	on file.read '{path: "/workspace/a/b c/é"}'
	gave '. == {content: "x\r\n\n\u0000€", size: 8, truncated: false}'
	on file.write '{path: "a/b c/é", content: ""}'
	inside '[ ! -s "a/b c/é" ]'
}

@test "bytes that are not text go as base64" {
	head -c 3000 /dev/urandom >random
	on file.write "{path: \"f\", contentBase64: \"/wAA$(base64 -w0 random)\"}"
	on file.read '{path: "f", offset: 3}'
	field contentBase64 | base64 -d | cmp - random
}

@test "a wrong write changes nothing" {
	for args in '{path: "d/f"}' '{path: "d/f", contentBase64: "*"}' '{path: "d/", content: ""}' \
		'{path: "d/f", content: "", mode: "8"}' '{path: "d/f", content: "", mode: "4755"}' \
		'{path: "", content: ""}' '{path: ".", content: ""}'; do
		on file.write "$args"
		refused invalid_request
	done
	on file.write '{path: "/usr/bin/new", content: ""}'
	refused permission_denied
	same "$(inside 'ls -A')" ''
}

@test "write keeps a mode unless it is given one, and writes through a link" {
	on file.write '{path: "f", content: "1"}'
	same "$(inside 'stat -c %a f')" 644
	on file.write '{path: "f", content: "2", mode: "750"}'
	inside 'mkdir d; ln -s ../f d/link; ln -s loop loop'
	on file.write '{path: "d/link", content: "3"}'
	same "$(inside 'stat -c "%a %F" f d/link; cat f')" $'750 regular file\n777 symbolic link\n3'
	on file.write '{path: "loop", content: ""}'
	refused invalid_request
}

@test "a write that is cut short leaves the old content whole" {
	need_limit memory
	local ID
	ID=$(sbx-spawn create --memory 64M)
	inside 'cd /dev/shm; echo old >f; head -c 31M /dev/zero >ballast'
	on file.write '{path: "/dev/shm/f", content: ("x" * 2000000)}'
	refused limit_exceeded '.message | contains("No space")'
	on file.edit '{path: "/dev/shm/f", old: "old", new: ("x" * 2000000)}'
	refused limit_exceeded
	head -c 8M /dev/zero >big
	run -1 sbx-cp big "$ID:/dev/shm/f"
	has "$output" 'No space left on device (limit_exceeded)'
	same "$(inside 'cd /dev/shm; cat f; ls -A')" $'old\nballast\nf'
	sbx-spawn rm "$ID"
}

@test "read goes by offset and limit, and cuts text between characters" {
	inside 'printf a€b >f'
	on file.read '{path: "f", limit: 3}'
	gave '. == {content: "a", size: 5, truncated: true, nextOffset: 1}'
	on file.read '{path: "f", offset: 1, limit: 4}'
	gave '. == {content: "€b", size: 5, truncated: false}'
	on file.read '{path: "f", offset: 1, limit: 1}'
	gave '.contentBase64 == "4g==" and .nextOffset == 2'
	on file.read '{path: "f", offset: 99}'
	gave '.content == "" and .truncated == false'
	for args in 'offset: -1' 'limit: "5M"'; do
		on file.read "{path: \"f\", $args}"
		refused invalid_request
	done
}

@test "a FIFO, a device and a huge file are answered at once" {
	inside 'mkfifo fifo; truncate -s 10G huge'
	for path in fifo /dev/zero /dev/ptmx .; do
		on file.read "{path: \"$path\"}"
		refused invalid_request
		on file.edit "{path: \"$path\", old: \"a\", new: \"b\"}"
		refused invalid_request
	done
	on file.write '{path: "fifo", content: "x"}'
	refused invalid_request '.message | contains("not a regular file")'
	on file.read '{path: "huge"}'
	gave '.size == 10737418240 and .truncated and .nextOffset == 1048576'
	on file.read '{path: "huge", offset: 10737418238}'
	gave '.content == "\u0000\u0000"'
	on file.edit '{path: "huge", old: "a", new: "b"}'
	refused limit_exceeded
	on file.read '{path: "/proc/version"}'
	gave '.content | startswith("Linux")'
}

@test "what is missing is not_found, by its name" {
	for action in read stat list delete; do
		on "file.$action" '{path: "no/such"}'
		refused not_found ".message | startswith(\"file.$action: no/such: \")"
	done
	on file.edit '{path: "none", old: "a", new: "b"}'
	refused not_found
	on file.move '{from: "none", to: "other"}'
	refused not_found
}

@test "edit replaces what stands once, or with all, everywhere" {
	inside 'printf "aaa b \377 b" >f; chmod 700 f'
	on file.edit '{path: "f", old: "b", new: "c"}'
	refused conflict
	on file.edit '{path: "f", old: "aa", new: "c"}'
	refused conflict
	on file.edit '{path: "f", old: "z", new: "c"}'
	refused not_found
	on file.edit '{path: "f", old: "", new: "c"}'
	refused invalid_request
	on file.edit '{path: "f", old: "aaa ", new: ""}'
	gave '.replacements == 1'
	on file.edit '{path: "f", old: "b", new: "bb", all: true}'
	gave '.replacements == 2'
	same "$(inside 'stat -c %a f; cat f')" $'700\nbb \377 bb'
}

@test "edit keeps CRLF, and refuses to grow without bound" {
	inside 'printf "a\r\nb\r\n" >f; yes | head -c 100000 >many'
	on file.edit '{path: "f", old: "a\nb", new: "1\n2\n3"}'
	inside 'cat f' | cmp - <(printf '1\r\n2\r\n3\r\n')
	on file.edit '{path: "many", old: "y", new: ("x" * 1000), all: true}'
	refused limit_exceeded
	same "$(inside 'wc -c <many')" 100000
}

@test "stat and list describe each kind of file, by any name" {
	inside 'printf abc >a; chmod 640 a; touch -d @1000.5 a; mkdir b; ln -s nowhere c; mkfifo d
		touch "$(printf "e\n\377")"'
	on file.stat '{path: "a"}'
	gave '. == {type: "file", size: 3, mode: "640", uid: 0, gid: 0, modifiedAt: 1000500}'
	on file.stat '{path: "c"}'
	gave '.type == "symlink" and .target == "nowhere"'
	on file.stat '{path: "/dev/null"}'
	gave '.type == "device"'
	on file.list
	gave '.truncated == false and (.entries | .[0].size == 3 and .[2].target == "nowhere"
		and map(.type) == ["file", "directory", "symlink", "fifo", "file"]
		and .[4].nameBase64 == "ZQr/")'
	on file.list '{path: "b"}'
	gave '. == {entries: [], truncated: false}'
}

@test "list gives a large folder in order, page by page" {
	inside 'touch {1000..2099}'
	on file.list
	gave '.truncated and (.entries | length) == 1000'
	local cursor=null
	for _ in 1 2 3 4; do
		on file.list "{limit: 275, cursor: $cursor}"
		field 'entries[].name' >>names
		cursor=$(jq .result.cursor <<<"$reply")
	done
	gave '.truncated == false and .cursor == null'
	seq 1000 2099 | cmp - names
	on file.list '{cursor: "*"}'
	refused invalid_request
}

@test "mkdir makes what is missing, and minds only a file in its way" {
	for path in a/b/c/ a/b/c a//b/../d/. /; do
		on file.mkdir "{path: \"$path\"}"
		gave '. == {}'
	done
	inside '[ -d a/b/c -a -d a/d ] && touch f'
	on file.mkdir '{path: "f"}'
	refused conflict
	on file.mkdir '{path: "f/g"}'
	refused not_found
}

@test "move replaces only when told to" {
	inside 'echo 1 >a; echo 2 >b; mkdir d'
	on file.move '{from: "a", to: "b"}'
	refused conflict
	on file.move '{from: "a", to: "/dev/shm/a"}'
	refused unsupported
	same "$(inside 'cat a b')" $'1\n2'
	on file.move '{from: "a", to: "b", overwrite: true}'
	on file.move '{from: "b", to: "d/c"}'
	on file.move '{from: "d/", to: "e"}'
	same "$(inside 'ls; cat e/c')" $'e\n1'
}

@test "delete takes a folder's content only when told to, and follows no link" {
	inside 'mkdir -p keep empty d/shut; touch f keep/f d/shut/f; chmod 0 d/shut
		ln -s keep link; ln -s ../keep d/link; cd d; mkdir -p "$(printf "deep/%.0s" {1..1500})"'
	on file.delete '{path: "d"}'
	refused conflict
	for path in link/ keep/. keep/..; do
		on file.delete "{path: \"$path\", recursive: true}"
		holds "$reply" '.ok == false'
	done
	for args in '{path: "f"}' '{path: "empty"}' '{path: "link", recursive: true}' \
		'{path: "d/", recursive: true}'; do
		on file.delete "$args"
		gave '. == {}'
	done
	same "$(inside find)" $'.\n./keep\n./keep/f'
}

@test "a workspace that was deleted comes back" {
	inside 'touch f'
	on file.delete '{path: "/workspace", recursive: true}'
	gave '. == {}'
	on file.write '{path: "g", content: ""}'
	same "$(inside 'ls /workspace')" g
}

@test "upload and download work only as streams" {
	on file.download '{path: "."}'
	refused unsupported
	on file.upload '{path: ".", name: "f"}'
	refused unsupported
}

@test "no path leads through what sbx-devd holds open" {
	inside 'touch f; ln -s /proc/1/cwd link'
	for action in read stat delete; do
		on "file.$action" '{path: "link/f"}'
		refused invalid_request
	done
	on file.list '{path: "link"}'
	refused invalid_request
	on file.write '{path: "link/g", content: ""}'
	refused invalid_request
	on file.mkdir '{path: "link/g/h"}'
	refused invalid_request
	on file.move '{from: "f", to: "link/g"}'
	refused invalid_request
	on shell.exec '{command: "touch g", cwd: "link"}'
	refused invalid_request
	on shell.exec '{argv: ["/proc/1/root/usr/bin/touch", "g"]}'
	gave '.exitCode >= 126'
	touch g
	run -1 sbx-cp g box:link
	run -1 sbx-cp -r box:link out
	same "$(inside ls)" $'f\nlink'
	for path in /proc/self/mem /proc/1/environ /proc/self/exe; do
		on file.read "{path: \"$path\"}"
		holds "$reply" '.ok == false'
	done
}
