#!/usr/bin/env bats
# sbx-spawn diff and apply: what a computer changed in a copy-on-write mount, and how it lands.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load common
load sandbox
load changes

setup() { project_open; }
teardown() { project_close; }

# bats test_tags=essential
@test "the patch, and apply, each turn the host's folder into what the computer has" {
	printf 'one\r\ntwo\r\n' >crlf
	printf 'no end' >unended
	head -c 70000 /dev/urandom >binary
	mkdir -p gone/deep remade was-folder/sub moved
	touch empty-gone emptied was-file was-file-now-link runs-now
	echo x | tee emptied gone/{a,deep/b} remade/{old,same} was-folder/sub/c moved/d ran >/dev/null
	chmod +x ran
	ln -s crlf link
	ln -s gone was-link
	ln -s gone link-now-folder
	commit
	before=$(tree .)
	start
	inside 'set -e
		printf "one\r\n2\r\n" >crlf; printf ", still" >>unended; echo x >>binary
		head -c 600000 /dev/urandom >new-binary; touch new-empty; : >emptied; rm empty-gone
		rm -r gone remade was-folder was-file was-link link-now-folder; mv moved arrived
		mkdir -p remade was-file link-now-folder new/deep
		echo x | tee remade/{new,same} was-folder was-file/e was-link link-now-folder/f new/deep/g
		chmod +x runs-now; chmod -x ran; ln -sf unended link; ln -sf /etc/passwd was-file-now-link
		for name in "a b" " lead" "tail " "-dash" "q\"uote" "back\\slash" é $'"'\\n\\t\\e[2J\\xff'"'; do
			echo odd >"./$name"
		done
		printf "caf\xe9\n" >latin; touch "empty one"; ln new/deep/g hard'
	wanted=$(inside "$(declare -f tree); tree .")
	[ "$(tree .)" = "$before" ]

	cp -a . ../copy
	sbx-spawn diff "$id" >../patch
	git -C ../copy apply ../patch
	diff <(tree ../copy) - <<<"$wanted"
	not grep -q remade/same ../patch

	run -0 sbx-spawn apply "$id"
	[ -z "$output" ]
	diff <(tree .) - <<<"$wanted"
	no_changes
}

@test "the patch is the one that git prints" {
	seq 100 >numbers
	commit
	start
	inside 'sed -i "s/^5$/five/; /^70$/d" numbers; echo new >"a b"; rm file'
	sbx-spawn diff "$id" >../patch
	sbx-spawn apply "$id"
	git add -A
	git diff --cached --full-index | diff - ../patch
}

@test "--json gives a row a path" {
	echo x >old
	start
	inside 'echo more >>file; rm old; ln -s file link; printf 12 >$'"'\\xff'"'; chmod +x $'"'\\xff'"
	holds "$(sbx-spawn diff --json "$id" | jq -s .)" '. == [
		{path: "file", status: "modified", type: "file", size: 10, executable: false},
		{path: "link", status: "added", type: "link", size: 4, executable: false},
		{path: "old", status: "deleted"},
		{path: "\ufffd", pathBase64: "/w==", status: "added", type: "file", size: 2, executable: true}]'
}

@test "a file that was only copied up, or was written as it was, is no change" {
	echo x | tee touched rewritten opened >/dev/null
	start
	inside 'touch touched; echo x >rewritten; : >>opened; chmod 600 file; mkdir empty'
	no_changes
	echo host >>opened
	no_changes
}

@test "an edit that keeps the size and the time is seen, on either side" {
	echo aaaa >other
	start
	inside 'for f in file other; do cp -p $f /tmp/time; echo edit >$f; touch -r /tmp/time $f; done'
	[ "$(rows)" = "modified file, modified other" ]
	inside 'touch other'
	cp -p other ../time
	echo host >other
	touch -r ../time other
	[ "$(rows)" = "modified file, conflict other" ]
}

# bats test_tags=essential
@test "what the host does meanwhile is never undone" {
	mkdir folder
	echo x | tee edited deleted folder/old >/dev/null
	start
	inside 'echo computer >>file; rm -r folder'
	echo host | tee -a edited added folder/new >/dev/null
	rm deleted
	[ "$(rows)" = "modified file, deleted folder/old" ]
	sbx-spawn apply "$id"
	[ "$(cat edited added folder/new)" = $'x\nhost\nhost\nhost' ]
	[ ! -e deleted ] && [ ! -e folder/old ]
}

# bats test_tags=essential
@test "a path changed on both sides is a conflict: apply writes nothing, and the patch keeps both" {
	mkdir folder
	echo x | tee host-deletes computer-deletes alike both-delete folder/old >/dev/null
	start
	inside 'rm -r computer-deletes both-delete folder; mkdir blocked
		echo computer | tee file host-deletes both-add clean folder blocked/in; echo same >alike'
	echo host | tee file computer-deletes both-add folder/new blocked file.sbx-conflict >/dev/null
	echo same >alike
	rm host-deletes both-delete
	[ "$(rows)" = "conflict blocked/in, conflict both-add, added clean, conflict computer-deletes, conflict file, conflict folder, deleted folder/old, conflict host-deletes" ]

	before=$(tree .)
	fails_with conflict sbx-spawn apply "$id"
	[[ $said == *"blocked/in, both-add, computer-deletes, file, folder, host-deletes "* ]]
	[ "$(tree .)" = "$before" ]

	cp -a . ../copy
	sbx-spawn diff "$id" 2>../said | git -C ../copy apply
	[ "$(grep -c 'conflict: ' ../said)" = 6 ]
	[ "$(cd ../copy && cat file computer-deletes both-add folder/new blocked file.sbx-conflict | uniq)" = host ]
	[ "$(cd ../copy && cat file.sbx-conflict-* {both-add,folder,host-deletes}.sbx-conflict \
		blocked.sbx-conflict/in clean | uniq)" = computer ]
	[ ! -e ../copy/host-deletes ]

	sbx-spawn apply "$id" clean
	[ "$(cat clean file)" = $'computer\nhost' ]
}

@test "where git knows the base, a side that only touched a file has not changed it" {
	echo x >other
	commit
	eventually index_is_settled
	start
	inside 'echo computer >file; touch other'
	touch file
	echo host >other
	[ "$(rows)" = "modified file" ]
}

# bats test_tags=essential
@test "after an apply, work goes on from what was applied" {
	echo x >old
	start
	inside 'echo 1 | tee file kept; mkdir new; echo 1 >new/a; rm old'
	sbx-spawn apply "$id"
	no_changes
	echo host | tee kept old >/dev/null
	no_changes
	inside 'echo 2 >file; rm -r new'
	[ "$(rows)" = "modified file, deleted new/a" ]
	sbx-spawn apply "$id"
	[ "$(cat file kept old)" = $'2\nhost\nhost' ]
	[ ! -e new ]
	no_changes
	inside 'echo 2 >kept'
	[ "$(rows)" = "conflict kept" ]
}

@test "a folder that the computer emptied and kept stays, and it can go on using it" {
	mkdir -p kept/gone
	touch kept/gone/a
	start
	inside 'rm -r kept/gone'
	sbx-spawn apply "$id"
	[ "$(inside 'touch kept/b; ls kept')" = b ]
	[ "$(find kept)" = kept ]
}

@test "paths choose changes, and a wrong one is refused" {
	start
	inside 'mkdir a ab; touch a/1 a/2 ab/3 b c'
	[ "$(rows a)" = "added a/1, added a/2" ]
	[ "$(rows ./a//1 "$PWD/b" /workspace/c)" = "added a/1, added b, added c" ]
	[ "$(rows .)" = "$(rows)" ]
	for path in '' ../x a/../.. /etc/passwd .git/config; do
		fails_with invalid_request sbx-spawn apply "$id" b "$path"
	done
	fails_with not_found sbx-spawn apply "$id" b misspelt
	[ "$(ls)" = file ]
	sbx-spawn apply "$id" a/ b
	[ "$(rows)" = "added ab/3, added c" ]
}

@test "nothing with a .git component is shown or written" {
	commit
	before=$(tree .git)
	start
	inside 'mkdir -p .git/hooks sub/.git .GIT "git~1" ".git ." .github
		echo x | tee -a .git/config .git/hooks/post-commit {sub/.git,.GIT,git~1,".git .",.github}/config
		mkdir linked; echo "gitdir: /x" >linked/.Git; rm .git/HEAD'
	[ "$(rows)" = "added .github/config" ]
	sbx-spawn apply "$id"
	[ "$(tree .git)" = "$before" ]
	[ "$(ls -A)" = "$(printf '%s\n' .git .github file | sort)" ]
}

@test "what git ignores is skipped unless it is named or tracked" {
	mkdir build src
	printf '*.o\nbuild/\n.env\n' >.gitignore
	echo x | tee build/{tracked,old} >/dev/null
	commit
	git add -f build/tracked
	start
	inside 'echo y | tee build/{tracked,new} src/a.{c,o} .env; rm build/old; truncate -s 50G build/huge
		echo modules >.gitignore; mkdir modules; touch modules/m'
	run -0 --separate-stderr rows
	[ "$output" = "modified .gitignore, modified build/tracked, added src/a.c" ]
	[ "$stderr" = "sbx-spawn: skipped 6 files that git ignores" ]
	[ "$(rows src)" = "added src/a.c" ]
	[ "$(rows src/a.o modules)" = "added modules/m, added src/a.o" ]
	sbx-spawn apply "$id" src build/new
	[ "$(echo src/* build/*)" = "src/a.c build/new build/old build/tracked" ]
}

@test "patterns mean what they mean to git" {
	mkdir sub nested
	commit
	printf '%s\r\n' $'\xef\xbb\xbf*.log' '#c' '\#h' '\!b' '/top' 'a/**/z' '**/any' 'all/**' '!all/k' 'dir/' \
		'sp\ ' 'trail  ' '[x-y]?.[!c]' 'out' '!out/k' 'a/*.one' '[[:digit:]]d' '!mine2' >.gitignore
	printf '!keep.log\n/here' >sub/.gitignore
	printf 'mine\nmine2\n' >.git/info/exclude
	echo global >../ignore
	git config core.excludesFile "$BATS_TEST_TMPDIR/ignore"
	git -C nested init -q
	echo own >nested/.gitignore
	paths=({,sub/,sub/in/,a/,a/b/c/}{x.log,keep.log,'#c','#h','!b',top,z,any,here,'sp ',sp,trail,xa.b,xa.c,f.one,1d,mine,mine2,global}
		all/{k,j,d/k} dir/f sub/dir out/k)
	start
	sbx-exec -n "$id" -- sh -c 'for p; do mkdir -p "$(dirname "$p")"; touch "./$p"; done' - \
		"${paths[@]}" nested/{own,x.log}
	diff <(sbx-spawn diff --json "$id" | jq -r .path | sort) <({
		echo nested/x.log
		printf '%s\n' "${paths[@]}" | git check-ignore --stdin | grep -vxFf - <(printf '%s\n' "${paths[@]}")
	} | sort)
}

@test "the folder may be in a repository, ignored by one, or a worktree" {
	mkdir sub hidden
	printf '*.o\n/hidden\n' >.gitignore
	touch sub/tracked.o
	commit
	git add -f sub/tracked.o
	git worktree add -q ../linked
	for pair in "sub=added a, modified tracked.o" "../linked=added a" \
		"hidden=added a, added b.o, added tracked.o"; do
		cd "$BATS_TEST_TMPDIR/project/${pair%=*}"
		start
		inside 'echo x | tee a b.o tracked.o'
		[ "$(rows)" = "${pair#*=}" ]
		sbx-spawn diff "$id" | git apply
		[ "$(cat a)" = x ]
	done
}

# bats test_tags=essential
@test "apply follows no link out of the folder, whichever side planted it" {
	mkdir ../outside swapped
	echo safe | tee ../outside/target swapped/target >/dev/null
	ln -s ../outside/target old-link
	ln -s ../outside old-way
	start
	inside "ln -s $BATS_TEST_TMPDIR/outside way"
	sbx-spawn apply "$id"
	inside 'rm way old-link old-way; mkdir way old-way
		echo evil | tee {way,old-way,swapped}/{target,new} old-link'
	rm -r swapped
	ln -s ../outside swapped
	fails_with conflict sbx-spawn apply "$id"
	fails_with conflict sbx-spawn apply "$id" way/new
	sbx-spawn apply "$id" way old-way old-link
	[ "$(cat way/target old-way/new old-link | uniq)" = evil ]
	[ "$(ls ../outside) $(cat ../outside/target)" = "target safe" ]
}

@test "apply makes no set-id or special file, and keeps the host's permissions" {
	chmod 640 file
	start
	inside 'echo x | tee -a file tool key; chmod 6777 file tool; chmod 600 key; mkfifo fifo
		mkdir sticky; touch sticky/in; chmod 3777 sticky'
	run -0 timeout 20 sbx-spawn apply "$id"
	[ "$output" = "sbx-spawn: skipped 1 FIFO or socket" ]
	[ "$(stat -c '%n %a' -- * | xargs)" = "file 750 key 600 sticky 755 tool 755" ]
}

# bats test_tags=essential
@test "a path that the caller may not write stops apply before it writes any" {
	mkdir z
	start
	inside 'echo x | tee a z/new'
	chmod a-w z
	((EUID)) || powerless=(setpriv --bounding-set -dac_override)
	fails_with permission_denied "${powerless[@]}" sbx-spawn apply "$id"
	[ ! -e a ]
}

@test "a folder that the caller cannot read does not stop the create" {
	mkdir -m 0 closed
	start
	chmod 700 closed
	inside 'echo x >>file'
	[ "$(rows)" = "modified file" ]
}

@test "on a full disk apply says how far it came, and leaves no half file" {
	need_root
	start
	inside 'echo x >a; head -c 1M /dev/urandom >b'
	run -0 unshare --mount bash -c 'mount -t tmpfs -o size=64k none "$PWD" && cd "$PWD"
		sbx-spawn apply "$0"; ls -A; rm a; sbx-spawn diff --json "$0" | jq -r .path' "$id"
	[[ ${lines[0]} == *"part of the way"*"/b: No space"*"(limit_exceeded)" ]]
	[ "${lines[*]:1}" = "a b" ]
}

@test "the stream gives nothing outside the mount, and diff cannot mark a change as applied" {
	need socat
	start
	inside 'touch new; ln -s / root'
	[[ $(converse diff r ../../manifest.0) == *"malformed record"* ]]
	[[ $(converse diff a new) == *"takes no record"* ]]
	said=$(converse diff r root/etc/passwd)
	[[ $said == *root/etc/passwd* && $said != *root:* ]]
	[ "$(rows)" = "added new, added root" ]
}

@test "a service that is killed in mid-stream leaves no worker, and the next diff works" {
	start
	inside 'seq 1000000 >long'
	sbx-spawn diff "$id" 2>../said 3>&- | { head -c 1 >/dev/null && kill_service spawn && cat >/dev/null; }
	grep -q outcome_unknown ../said
	[ "$(rows)" = "added long" ]
	eventually no_workers
	[ -z "$(ls "$SBX_HOME/state/spawn/channels")" ]
}

@test "no control character reaches a terminal, or a saved patch" {
	need script
	start
	inside 'printf "shown\e[2K\rhidden\xc2\x9b\n" >>file; touch $'"'\\e]0;x\\a'"
	sbx-spawn diff "$id" >../patch
	sbx-spawn diff --json "$id" >../rows
	script -qec "sbx-spawn diff $id" /dev/null </dev/null | sed 's/\r$//' >../screen
	not env LC_ALL=C grep -q $'[\e\r\a\x9b]' ../patch ../rows ../screen
	grep -qF '+shown\x1b[2K\x0dhidden\xc2\x9b' ../screen
	git apply ../patch
	no_changes
}

@test "what is past a limit is refused at once, by name, and the rest can still be had" {
	start
	inside 'echo x >small; truncate -s 1T sparse; mkdir -p deep/$(printf "d/%.0s" {1..300})'
	fails_with limit_exceeded sbx-spawn diff "$id"
	[[ $said == *deep/d/d/* ]]
	[ "$(rows sparse)" = "added sparse" ]
	for command in diff apply; do
		fails_with limit_exceeded timeout 5 sbx-spawn "$command" "$id" small sparse
		[[ $said == *sparse* ]]
	done
	[ "$(ls)" = file ]
	sbx-spawn apply "$id" small
	[ "$(cat small)" = x ]
}

@test "thousands of files, while others come and go" {
	start
	inside 'mkdir many; cd many; seq 3000 | split -l 1 -a 4'
	inside 'mkdir churn; cd churn; (for i in {1..100000}; do
		mkdir d; echo $i >d/f; ln -s / l; rm -r d l; mkfifo d; rm d; [ ! -e /tmp/stop ] || break
		done) &>/dev/null &'
	for _ in {1..5}; do
		[ "$(sbx-spawn diff "$id" | grep -c '^diff --git a/many/')" = 3000 ]
	done
	inside 'touch /tmp/stop'
	run -0 bash -c "sbx-spawn diff $id many | head -n 1"
	[ "${#lines[@]}" = 1 ]
	sbx-spawn apply "$id" many
	cat many/* | cmp - <(seq 3000)
}

# bats test_tags=essential
@test "--bundle has the computer's commits, and runs nothing of its .git" {
	head -c 300000 /dev/urandom >large
	commit
	start
	fails_with not_found sbx-spawn diff --bundle "$id"
	inside "set -e; git config user.name a; git config user.email a@example.com
		echo 2 >file; git commit -qam second; git tag -am one v1; git gc -q
		git checkout -qb topic; echo 3 >file; git commit -qam third
		git config core.fsmonitor 'touch $BATS_TEST_TMPDIR/ran'; git replace HEAD~ HEAD~2
		echo /etc >.git/objects/info/alternates; mkfifo .git/refs/heads/fifo
		cp .git/refs/heads/topic '.git/refs/heads/a b'"
	before=$(tree .git)
	sbx-spawn diff --bundle "$id" >../bundle
	[ "$(tree .git)" = "$before" ]
	[ ! -e ../ran ]
	(($(wc -c <../bundle) < 10000))
	[ "$(git bundle list-heads ../bundle | cut -d' ' -f2 | sort | xargs)" = \
		"HEAD refs/heads/main refs/heads/topic refs/tags/v1" ]
	git fetch -q ../bundle 'refs/heads/*:refs/remotes/sbx/*'
	[ "$(git log --format=%s sbx/topic | xargs)" = "third second first" ]
	git fsck --strict
}

@test "--bundle works on a shallow clone, and where the computer began the repository" {
	commit
	git commit -q --allow-empty -m second
	git clone -q --depth 1 "file://$PWD" ../shallow
	mkdir ../plain
	for folder in shallow plain; do
		cd "../$folder"
		start
		inside 'git init -q; echo x >new; git add new
			git -c user.name=a -c user.email=a@example.com commit -qm made'
		sbx-spawn diff --bundle "$id" >../bundle
		git init -q
		git fetch -q ../bundle
		[ "$(git show FETCH_HEAD:new)" = x ]
	done
}

@test "a damaged history gives an error, and no bundle" {
	commit
	start
	inside 'mkdir -p .git/objects/pack; printf "%040d\n" 7 >.git/refs/heads/lost'
	fails_with invalid_request sbx-spawn diff --bundle "$id"
	inside 'head -c 1000 /dev/urandom >.git/objects/pack/pack-1.pack'
	fails_with invalid_request sbx-spawn diff --bundle "$id"
	[[ $said == *pack-1.pack* ]]
	[ -z "$(ls "$TMPDIR")" ]
}

@test "a token needs file to diff and manage to apply, and the operator has no way in" {
	start
	inside 'touch new'
	local me token
	me=$(sbx-spawn show --json "$id" | jq -r .owner)
	token=$(sbx-authz token --account "$me" --capabilities shell)
	SBX_TOKEN=$token fails_with capability_missing sbx-spawn diff "$id"
	token=$(sbx-authz token --account "$me")
	[ "$(SBX_TOKEN=$token rows)" = "added new" ]
	SBX_TOKEN=$token fails_with capability_missing sbx-spawn apply "$id"
	token=$(sbx-authz token --account other --manage)
	SBX_TOKEN=$token fails_with not_owner sbx-spawn apply "$id"
	call computer.diff "$(SBX_TOKEN=$token sbx-spawn create)" '{mount: 0}'
	refused not_owner
	[ ! -e new ]
	SBX_TOKEN=$(sbx-authz token --account "$me" --manage) sbx-spawn apply "$id"
	[ -e new ]
	holds "$(records)" 'map(select(.kind == "call" and .action == "apply").verdict) == ["deny", "allow"]'
}

@test "a file that another mount covers is no change, and a folder that became a link is refused" {
	echo x >../outer
	start --mount ../outer:/workspace/inner:ro
	inside 'touch new'
	[ "$(rows)" = "added new" ]
	mv ../project ../moved
	ln -s moved ../project
	fails_with conflict sbx-spawn apply "$id"
	[ ! -e new ]
}

@test "a large file that was applied is not read again until it changes" {
	start
	inside 'truncate -s 2M large'
	sbx-spawn apply "$id"
	TMPDIR=/nonexistent no_changes
	inside 'echo x | dd of=large conv=notrunc status=none'
	[ "$(rows)" = "modified large" ]
}

@test "with several mounts, the one that we are in is meant, or the one that is named" {
	mkdir ../a ../b ../c
	id=$(sbx-spawn create --mount ../c:/c:ro --mount ../a:/a --mount ../b:/b)
	inside 'touch /a/1 /b/2'
	fails_with invalid_request sbx-spawn diff "$id"
	[[ $said == *"/a, /b"* ]]
	fails_with invalid_request sbx-spawn diff --mount /c "$id"
	[ "$(rows --mount /b/), $(rows --mount ../a), $(cd ../b && rows)" = "added 2, added 1, added 2" ]
	start --mount ../a:/a
	inside 'touch /a/1 3'
	[ "$(cd / && rows)" = "added 3" ]
	fails_with not_found sbx-spawn diff "$(sbx-spawn create)"
}

# bats test_tags=essential
@test "it works on a computer that is paused, stopped or crashed, and on a fork" {
	start
	inside 'echo 1 >applied'
	sbx-spawn apply "$id"
	inside 'rm file; touch new'
	[ "$(id=$(sbx-spawn fork "$id") && rows)" = "deleted file, added new" ]
	for step in pause resume stop start; do
		sbx-spawn "$step" "$id"
		[ "$(rows)" = "deleted file, added new" ]
	done
	kill -KILL "$(init_pid "$id" | tail -n 1)"
	eventually shows "$id" '.state == "crashed"'
	sbx-spawn apply "$id"
	[ "$(echo *)" = "applied new" ]
}

# bats test_tags=essential
@test "sbx-run saves changes and commits in private files, and keeps the command's status" {
	commit
	run -3 --separate-stderr sbx-run -n --here -- sh -c 'echo 2 >file
		git -c user.name=a -c user.email=a@example.com commit -qam second; echo 3 >new; exit 3'
	[ -z "$output" ]
	[ -z "$(git status --porcelain)" ]
	patch=${stderr_lines[0]##* in } bundle=${stderr_lines[1]##* in }
	[ "$(stat -c %a "$patch" "$bundle" "${patch%/*}" | xargs)" = "600 600 700" ]
	git apply "$patch"
	[ "$(cat file new)" = $'2\n3' ]
	git fetch -q "$bundle"
	[ "$(git log -1 --format=%s FETCH_HEAD)" = second ]
	eventually none_listed
}

@test "sbx-run saves nothing where nothing has changed, and tells of what git ignores" {
	echo '*.o' >.gitignore
	commit
	for line in true 'touch file; git status -s'; do
		run -0 sbx-run -n --here -- sh -c "$line"
		[ -z "$output" ]
	done
	run -0 sbx-run -n --here -- touch a.o
	[ "$output" = "sbx-run: skipped 1 file that git ignores" ]
	[ -z "$(find "$SBX_HOME" -name '*.patch' -o -name '*.bundle')" ]
}

@test "sbx-run saves after a timeout, and after Ctrl-C" {
	run -124 sbx-run -n --here --timeout 1s -- sh -c 'echo late >a; sleep 100'
	git apply "${output##* in }"
	env --default-signal=INT sbx-run -n --here -- sh -c 'echo cut >b; echo up; sleep 100' &>../said 3>&- &
	eventually grep -q up ../said
	kill -INT $!
	wait $! || ended=$?
	[ "$ended" = 130 ]
	git apply "$(sed -n 's/.* in //p' ../said)"
	[ "$(cat a b)" = $'late\ncut' ]
}

@test "sbx-run saves after its computer has expired" {
	run sbx-run -n --here --ttl 2s -- sh -c 'echo work >a; sleep 3'
	git apply "${output##* in }"
	[ "$(cat a)" = work ]
	eventually none_listed
}

@test "where sbx-run cannot save, it keeps the computer" {
	run -0 sbx-run -n --here -- sh -c 'echo work >small; truncate -s 2G large'
	id=$(listed | jq -r '.[0].computerId')
	[[ $output == *limit_exceeded*"$id"* ]]
	kill_service spawn
	sbx-spawn apply "$id" small
	[ "$(cat small)" = work ]
}
