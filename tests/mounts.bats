#!/usr/bin/env bats
# What a computer has of the host's files; volumes; the limit on what it writes.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load lifecycle

# A folder of the host's, and what `unchanged` holds it to.
make_project() {
	mkdir -p project/src
	echo host | tee project/{file,src/file} >/dev/null
	before=$(project_sum)
}
project_sum() { tar c --sort=name project | cksum; }
unchanged() { is "$(project_sum)" "$before"; }

# bats test_tags=essential
@test "a cow mount takes every change, keeps it across a restart, and leaves the host alone" {
	make_project
	id=$(cd project && sbx-spawn create --here)
	shows "$id" ".mounts == [{source: \"$(realpath project)\", target: \"/workspace\", mode: \"cow\"}]"
	inside 'set -e; echo more >>file; chmod 700 file; mv src moved; mkdir src; touch src/new'
	sbx-spawn stop "$id"
	sbx-spawn start "$id"
	says 'cat file moved/file; ls src; stat -c %u:%a file' 'host more host new 0:700'
	is "$(sbx-run -n --mount project:/p -- cat /p/file)" host
	sbx-spawn rm "$id"
	unchanged
	nothing_left
}

# bats test_tags=essential
@test "a ro mount shows the host's changes, and takes none" {
	make_project
	id=$(sbx-spawn create --mount project:/in:ro)
	for command in 'echo more >>/in/file' 'touch /in/src/new' 'rm /in/file' 'chmod 777 /in'; do
		denied "$command" 'Read-only'
	done
	denied 'mount -o remount,rw /in' 'denied|must be superuser'
	unchanged
	echo later >project/file
	says 'cat /in/file' later
}

# bats test_tags=essential
@test "what a computer writes to a rw mount is the caller's, and outlives the computer" {
	make_project
	id=$(sbx-spawn create --mount project:/out:rw)
	inside 'set -e; cd /out; echo more >>file; mkdir new; touch new/file; rm -r src'
	sbx-spawn rm "$id"
	is "$(xargs <project/file)" 'host more'
	is "$(stat -c %u:%g project/new{,/file} | uniq)" "$(id -u):$(id -g)"
	[ ! -e project/src ]
}

# bats test_tags=essential
@test "a single file is mounted ro or rw, without its neighbours, and not cow" {
	make_project
	contains "$(fails invalid_request sbx-spawn create --mount project/file:/in/file)" ':ro'
	id=$(sbx-spawn create --mount project/file:/in/file:ro --mount project/src/file:/etc/hosts:rw)
	says 'ls /in; cat /in/file' 'file host'
	denied 'echo more >>/in/file' Read-only
	inside 'echo more >>/etc/hosts'
	is "$(cat project/file project/src/file | xargs)" 'host host more'
}

# bats test_tags=essential
@test "mounts nest in any order, and make nothing on the host beneath a cow one" {
	make_project
	mkdir inner
	touch inner/own
	id=$(sbx-spawn create --mount inner:/p/new/inner:ro --volume data:/p/src --mount project:/p)
	for _ in made restarted; do
		says 'touch /p/src/kept; cd /p; echo * src/* new/inner/*' 'file new src src/kept new/inner/own'
		sbx-spawn stop "$id"
		sbx-spawn start "$id"
	done
	unchanged
}

@test "a folder beneath /usr takes a mount only where it exists" {
	make_project
	id=$(sbx-spawn create --mount project:/usr/local:ro)
	says 'cat /usr/local/file' host
	contains "$(not sbx-spawn create --mount project:/usr/no-such-folder:ro 2>&1)" /usr/no-such-folder
	count_is 1
}

# bats test_tags=essential
@test "a source may have spaces, colons, commas and backslashes, or be a link, or begin with ~" {
	for name in 'a b' 'a:b' 'a\b' 'a:ro' é; do
		mkdir "$name"
		echo "$name" >"$name/file"
		is "$(sbx-run -n --mount "$name:/c ow" --mount "$name:/ro:ro" -- cat '/c ow/file' /ro/file | uniq)" "$name"
	done
	mkdir -p a,b/within
	is "$(cd a,b && sbx-run -n --here -- ls)" within
	ln -s 'a b' link
	is "$(sbx-run -n --mount link/:/in/ -- cat /in/file)" 'a b'
	is "$(HOME=$PWD sbx-run -n '--mount=~/a b:/in' -- cat /in/file)" 'a b'
}

@test "a mount that makes no sense is refused, and makes nothing" {
	make_project
	mkfifo fifo
	for mount in project project:in project:/ project:/in:rx project:/proc/in project:/dev project:/a/../b :/in; do
		run -2 sbx-spawn create --mount "$mount"
	done
	fails not_found sbx-spawn create --mount missing:/in
	fails invalid_request sbx-spawn create --mount fifo:/in:ro
	contains "$(not sbx-spawn create --mount project:/etc/hosts 2>&1)" /etc/hosts
	contains "$(not sbx-spawn create --mount project/file:/tmp:ro 2>&1)" /tmp
	fails invalid_request sbx-spawn create --mount project:/in --mount project/src:/in/
	fails invalid_request sbx-spawn create --mount project:/in --volume data:/in
	count_is 0
	is "$(sbx-spawn volume ls --json)" ''
	soon nothing_left
}

# bats test_tags=essential
@test "every mount is nosuid and nodev, and shows no path of the host's above its source" {
	make_project
	ln -s "$PWD/private" project/link
	echo private >private
	id=$(sbx-spawn create --mount project:/m/cow --mount project:/m/ro:ro --mount project:/m/rw:rw --volume data:/m/volume)
	says 'grep -c " /m/[a-z]* r[ow],nosuid,nodev" /proc/self/mountinfo' 4
	for mode in cow ro rw; do
		denied "cat /m/$mode/link" 'No such file'
		denied "cat /m/$mode/../private" 'No such file'
	done
}

# bats test_tags=essential
@test "sbx's own folders are refused as sources, and hidden within one" {
	sbx-services start
	template private <<<'{}'
	ln -s "$SBX_HOME/state" link
	for mount in home/{etc,run,state,state/spawn}:/in:ro link:/in:ro .:/in:rw .:/in:cow; do
		fails permission_denied sbx-spawn create --mount "$mount"
	done
	count_is 0
	touch visible
	id=$(sbx-spawn create --mount .:/in:ro)
	has "$id" /in/visible
	says 'find /in/home -mindepth 2' ''
}

# bats test_tags=essential
@test "a link that takes a source's place before a restart leads nowhere" {
	make_project
	mkdir private
	id=$(sbx-spawn create --mount project:/out:rw --mount project/src:/in:ro)
	sbx-spawn stop "$id"
	is "$(sbx-run -n --mount project:/out:rw -- sh -c "rm -r /out/src && ln -s '$PWD/private' /out/src")" ''
	contains "$(fails invalid_request sbx-spawn start "$id")" link
	fails invalid_request sbx-spawn fork "$id"
	comes_to stopped StartFailed
	count_is 1
}

# bats test_tags=essential
@test "a link that a computer plants on the way to a target leads nowhere on the host" {
	make_project
	mkdir private
	id=$(sbx-spawn create --mount project:/way/to/target:rw --mount project/file:/way/to/file:ro)
	inside "mv /way /aside; ln -s '$PWD/private' /way; mkdir -p '$PWD/private'"
	sbx-spawn stop "$id"
	sbx-spawn start "$id"
	says 'cat /way/to/target/file /way/to/file' 'host host'
	is "$(ls -A private)" ''
	unchanged
}

@test "nor does a link into /proc, to what the provider has open" {
	make_project
	id=$(sbx-spawn create --mount project:/way/planted:rw)
	for link in /proc/self/{fd/{3,4},cwd,root}; do
		fork=$(sbx-spawn fork "$id")
		id=$fork inside "mv /way /aside; ln -s $link /way"
		sbx-spawn stop "$fork"
		contains "$(not sbx-spawn start "$fork" 2>&1)" 'mount at /way/planted'
		sbx-spawn rm "$fork"
	done
	is "$(find "$SBX_HOME" -maxdepth 4 -name planted)" ''
}

# bats test_tags=essential
@test "a token has the mounts that it was minted with, and chooses no others" {
	make_project
	token=$(account alice --mount project:/in:ro)
	for mount in project:/in:rw project:/elsewhere:ro project/src:/in:ro; do
		fails permission_denied with "$token" sbx-spawn create --mount "$mount"
		fails permission_denied with "$token" sbx-authz token --mount "$mount"
	done
	fails permission_denied with "$(account alice)" sbx-spawn create --mount project:/in:ro
	fails permission_denied with "$(sbx-authz token)" sbx-spawn create --volume data:/data
	count_is 0
	is "$(with "$token" sbx-run -n -- cat /in/file)" host
	is "$(with "$(with "$token" sbx-authz token)" sbx-run -n -- cat /in/file)" host
	id=$(with "$token" sbx-spawn create)
	fails permission_denied with "$(account alice)" sbx-spawn fork "$id"
	with "$token" sbx-spawn fork "$id"
}

@test "a call through sbx-route mounts only with --allow-local, and only a real path" {
	make_project
	ln -s project link
	source=$(realpath project)
	call computer.create '' "{mounts: [\"$source:/in\"]}"
	refused local_disabled
	call token.create '' "{mounts: [\"$source:/in\"]}"
	refused local_disabled
	export ROUTE_OPTIONS=--allow-local
	for args in '{here: true}' '{mounts: ["project:/in"]}' "{mounts: [\"$PWD/link:/in\"]}"; do
		call computer.create '' "$args"
		refused invalid_request
	done
	for path in "$source/../home/state" "${source%/*}//home/state" "${source%/*}/./home/state"; do
		call computer.create '' "{mounts: [\"$path:/in:ro\"]}"
		refused invalid_request
	done
	count_is 0
	call computer.create '' "{mounts: [\"$source:/in\"]}"
	has "$(field computerId)" /in/file
}

# bats test_tags=essential
@test "a volume is shared, outlives its computers, and goes only by volume rm" {
	id=$(sbx-spawn create --volume data:/workspace)
	populate
	wanted=$(fingerprint)
	writer=$id id=$(sbx-spawn create --volume data:/workspace:ro)
	is "$(fingerprint)" "$wanted"
	denied 'touch new' Read-only
	sbx-spawn stop "$id"
	holds "$(volumes)" "length == 1 and .[0].name == \"data\" and (.[0].computers | sort) == ([\"$id\", \"$writer\"] | sort)"
	sbx-spawn rm "$writer"
	contains "$(fails conflict sbx-spawn volume rm data)" "$id"
	sbx-spawn rm "$id"
	sbx-services stop
	id=$(sbx-spawn create --volume data:/workspace)
	is "$(fingerprint)" "$wanted"
	sbx-spawn rm "$id"
	sbx-spawn volume rm data
	is "$(volumes)" '[]'
	fails not_found sbx-spawn volume rm data
	is "$(sbx-run -n --volume data:/workspace -- ls -A)" ''
}

@test "each account has its own volumes" {
	alice=$(account alice) bob=$(account bob)
	with "$alice" sbx-run -n --volume data:/data -- touch /data/hers
	is "$(with "$bob" volumes)" '[]'
	fails not_found with "$bob" sbx-spawn volume rm data
	fails not_owner with "$bob" sbx-spawn volume rm data --account alice
	run ! with "$bob" sbx-spawn create --volume ../alice/data:/data
	is "$(with "$bob" sbx-run -n --volume data:/data -- ls /data)" ''
	holds "$(volumes)" 'map(.account) == ["alice", "bob"]'
	soon with "$bob" sbx-spawn volume rm data
	is "$(with "$alice" sbx-run -n --volume data:/data -- ls /data)" hers
}

@test "a volume counts against its account's disk quota, also once no computer has it" {
	settings '{quotas: {disk: "4M"}}'
	SBX_TOKEN=$(account alice) && export SBX_TOKEN
	id=$(sbx-spawn create --volume data:/data)
	inside 'head -c 8M /dev/zero >/data/big' || true
	soon shows "$id" '.overQuota'
	fails limit_exceeded sbx-spawn create
	sbx-spawn rm "$id"
	id=$(sbx-spawn create)
	soon shows "$id" '.overQuota'
	sbx-spawn volume rm data
	soon inside true
}

# fill_up FOLDER: tries to write 64M there, and waits to be ended if nothing stops it.
fill_up() {
	call shell.exec "$id" "{command: \"set -e; for n in \$(seq 64); do head -c 1M /dev/zero >$1/big.\$n; done; sleep 600\",
		timeoutMs: 60000}"
	if ((EUID == 0)); then
		gave '.stderr | contains("No space left")'
	else
		gave '.signal != null and .timedOut != true'
		shows "$id" '.diskMeasured and .overQuota'
	fi
}

# bats test_tags=essential
@test "--disk stops a writer, in a cow mount too, and deleting makes room again" {
	make_project
	id=$(sbx-spawn create --disk 16M --mount project:/in)
	for folder in /tmp /in; do
		fill_up "$folder"
		call file.list "$id" "{path: \"$folder\"}"
		gave true
		jq -r '.result.entries[].name | select(startswith("big"))' <<<"$reply" | while read -r name; do
			echo "{\"id\":1,\"tool\":\"file\",\"action\":\"delete\",\"computerId\":\"$id\",\"args\":{\"path\":\"$folder/$name\"}}"
		done | sbx-route >replies
		holds "$(jq -sc . replies)" 'length > 0 and all(.ok)'
		soon inside 'head -c 1M /dev/zero >/small'
	done
	unchanged
}

# bats test_tags=essential
@test "a computer whose disk is full starts again, and leaves no loop device" {
	id=$(sbx-spawn create --disk 16M)
	inside 'echo kept >file'
	((EUID != 0)) || not no_loop_device
	fill_up /tmp
	sbx-spawn stop "$id"
	soon no_loop_device
	sbx-spawn start "$id"
	call file.read "$id" '{path: "file"}'
	gave '.content == "kept\n"'
	call file.delete "$id" '{path: "/tmp/big.1"}'
	gave true
	sbx-spawn rm "$id"
	soon no_loop_device
	nothing_left
}

@test "so does one whose disk has room for no more files, time after time" {
	need_root
	make_project
	id=$(sbx-spawn create --disk 4M --mount project:/in)
	inside 'touch /in/new new'
	for round in 1 2 3; do
		denied "for n in {1..2000}; do : >$round.\$n || exit; done" 'No space left'
		sbx-spawn stop "$id"
		sbx-spawn start "$id"
	done
	inside 'rm 1.* && touch /in/other other'
}

@test "nproc follows --cpus, also after a restart" {
	need_limit cpus
	for cpus in 0.5=1 1=1 "1.5=$(($(nproc) > 1 ? 2 : 1))" "$(nproc)=$(nproc)"; do
		id=$(sbx-spawn create --cpus "${cpus%=*}")
		says nproc "${cpus#*=}"
	done
	id=$(sbx-spawn create --cpus 1)
	sbx-spawn stop "$id"
	sbx-spawn start "$id"
	says nproc 1
}

@test "a linked worktree is told of, and git reads it once its repository is mounted" {
	git init -q main
	git -C main -c user.name=A -c user.email=a@example.com commit -q --allow-empty -m first
	git -C main worktree add -q ../linked
	cd linked
	contains "$(sbx-run -n --here -- true 2>&1)" 'keeps its repository elsewhere'
	repository=$(git rev-parse --path-format=absolute --git-common-dir)
	is "$(sbx-run -n --here --mount "$repository:$repository:ro" -- git log --format=%s 2>/dev/null)" first
}
