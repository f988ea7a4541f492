#!/usr/bin/env bats
# The native sandbox: what code inside cannot see or do, and that ordinary work functions there.
# bats file_tags=essential
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load common
load sandbox

# The services start with a variable and a descriptor that no computer may get.
setup_file() {
	sandbox_open "$BATS_FILE_TMPDIR"
	echo of-the-host >"$BATS_FILE_TMPDIR/secret"
	export HOST_VARIABLE=of-the-host
	sbx-services start 9<"$BATS_FILE_TMPDIR/secret"
}

teardown_file() { home_close; }
setup() { id=$(sbx-spawn create); }

teardown() {
	[[ -z ${background:-} ]] || kill "$background"
	sbx-spawn rm "$id"
}

need_in_usr() { [[ -x /usr/bin/$1 ]] || lacking "/usr/bin/$1"; }

# compile NAME: from stdin, on the computer.
compile() { sbx-exec "$id" -- cc -x c -o "$1" -; }

# through_proxy PORT: what its proxy port says to a tunnel to that port of 127.0.0.1.
through_proxy() {
	inside 'exec 3<>"/dev/tcp/127.0.0.1/${SBX_PROXY##*:}"
		printf "CONNECT 127.0.0.1:'"$1"' HTTP/1.1\r\n\r\n" >&3; head -1 <&3'
}

# The ids that it has outside: the first, and how many.
id_range() { awk '{ print $2, $3 }' "/proc/$(init_pid "$1")/uid_map"; }

@test "no file of the host's outside /usr is in sight" {
	[ -z "$(inside 'find /home /opt /root /run /sys /tmp /var/tmp /workspace /dev/shm -mindepth 1')" ]
	[ "$(inside 'ls -A / | grep -vxE "s?bin|lib(64)?" | xargs')" = \
		'dev etc home opt proc root run sys tmp usr var workspace' ]
	[ "$(inside 'ls /dev | xargs')" = \
		'fd full null ptmx pts random shm stderr stdin stdout tty urandom zero' ]
	for path in "$BATS_FILE_TMPDIR/secret" "/usr/../..$BATS_FILE_TMPDIR/secret" /etc/shadow \
		/etc/machine-id /etc/ssl/private; do
		denied "ls '$path'" 'No such file'
		call file.stat "$id" "{path: \"$path\"}"
		refused not_found
	done
	denied "ls '/proc/self/root$SBX_HOME'" 'No such file'
	[ "$(inside 'cut -d: -f1 /etc/passwd | xargs')" = 'root nobody' ]
	[[ $(inside 'cat /proc/self/mountinfo /proc/self/cgroup') != *"$SBX_HOME"* ]]
	[ -z "$(inside 'cat /proc/cmdline')" ]
}

@test "of /usr, only what anyone may read is readable" {
	private=$(find /usr -maxdepth 4 ! -type l ! -perm -g=r \( -user root -o ! -user "$EUID" \) \
		! -perm -o=r -print -quit 2>/dev/null || true)
	[[ -n $private ]] || skip "all of this /usr is public"
	denied "exec <'$private'" 'Permission denied'
}

@test "every namespace is its own" {
	for kind in user mnt pid net ipc uts cgroup; do
		theirs=$(inside "readlink /proc/self/ns/$kind")
		[[ $theirs == "$kind:"* && $theirs != "$(readlink "/proc/self/ns/$kind")" ]]
	done
	[ "$(inside 'uname -n')" = "${id:0:8}" ]
}

@test "no process, variable or descriptor of the host's is in sight" {
	[ "$(sbx-exec -n "$id" -- ps -eo comm=)" = ps ]
	[ "$(sbx-exec -n "$id" -- env | cut -d= -f1 | sort | xargs)" = 'HOME LANG PATH SBX_PROXY USER' ]
	[[ $(inside 'cat /proc/[0-9]*/environ | tr "\0" " "') != *of-the-host* ]]
	# The fourth is ls's own, of the folder.
	[ "$(sbx-exec -n "$id" -- ls /proc/self/fd 9<"$BATS_FILE_TMPDIR/secret" | xargs)" = '0 1 2 3' ]
	[[ $(sbx-exec "$id" -- readlink /proc/self/fd/0 <"$BATS_FILE_TMPDIR/secret") == pipe:* ]]
}

@test "there is a loopback and nothing else, and it is not the host's" {
	perl -MIO::Socket::INET -e '$| = 1; $s = IO::Socket::INET->new(Listen => 5, LocalAddr => "127.0.0.1");
		print $s->sockport, "\n"; print("came\n"), print {$c} "host\n" while $c = $s->accept' \
		>"$BATS_TEST_TMPDIR/port" 3>&- &
	background=$!
	eventually test -s "$BATS_TEST_TMPDIR/port"
	port=$(<"$BATS_TEST_TMPDIR/port")
	fetch="head -1 </dev/tcp/127.0.0.1/$port"
	[ "$(bash -c "$fetch")" = host ]
	denied "$fetch" 'Connection refused'
	[[ $(through_proxy "$port") == 'HTTP/1.1 403 '* ]]
	[ "$(grep -c came "$BATS_TEST_TMPDIR/port")" = 1 ]
	[ "$(inside 'tail -n +2 /proc/net/route | cut -f1,3' | xargs)" = 'lo 00000000' ]
	[ "$(inside 'awk "NR > 2 { print \$1 }" /proc/net/dev')" = lo: ]
	[ "$(inside 'awk "{ print \$NF }" /proc/net/ipv6_route 2>/dev/null | grep -vx lo | wc -l')" = 0 ]
	# The heading; sbx-devd's listener and its connections: the router's and sbx-egressd's.
	[ "$(inside 'wc -l </proc/net/unix')" -le 5 ]
}

@test "no other computer is in sight" {
	inside 'touch /tmp/mine /workspace/mine /dev/shm/mine /etc/mine; ipcmk -Q
		perl -MIO::Socket::INET -e "\$s = IO::Socket::INET->new(Listen => 5, LocalPort => 8000);
			fork and exit; sleep 600" >/dev/null 2>&1'
	look='ls /tmp/mine /workspace/mine /dev/shm/mine /etc/mine; pgrep -x perl
		tail -n +2 /proc/sysvipc/msg; : </dev/tcp/127.0.0.1/8000 && echo port'
	[ "$(inside "$look" | wc -l)" = 7 ]
	run -1 --separate-stderr sbx-run -n -- bash -c "$look"
	[ -z "$output" ]
	# Every computer has this address, and it leads to that computer alone.
	inside ': </dev/tcp/198.18.0.1/8000'
	run -1 sbx-run -n -- bash -c ': </dev/tcp/198.18.0.1/8000'
	[[ $output == *'Connection refused'* ]]
}

@test "/usr, /dev and the kernel's settings are read-only" {
	denied 'touch /usr/new' 'Read-only'
	denied 'chmod 666 /dev/null' 'Read-only|not permitted'
	denied 'touch /dev/new' 'Read-only'
	denied 'echo 1 >/proc/sys/user/max_user_namespaces' 'Read-only'
	denied 'mknod /tmp/zero c 1 5' 'not permitted'
	[ -z "$(inside 'awk "\$5 ~ /^.usr/ && \$6 !~ /^ro,nosuid,nodev/" /proc/self/mountinfo')" ]
}

@test "mounts can be neither undone nor made" {
	before=$(inside 'cat /proc/self/mountinfo')
	for command in 'umount /proc/sys' 'umount -l /usr' 'mount -o remount,rw,bind /usr' \
		'mount -t tmpfs none /tmp' 'unshare --mount true'; do
		denied "$command" 'superuser|permission denied|not permitted|not implemented'
	done
	[ "$(inside 'cat /proc/self/mountinfo')" = "$before" ]
}

@test "there is no nested user namespace, not even by clone3" {
	denied 'unshare --user true' 'not implemented|not permitted'
	# clone3 has one number everywhere. The flag is CLONE_NEWUSER.
	denied 'perl -e "syscall(435, \$a = pack(q(Q8), 0x10000000, 0, 0, 0, 17), 64) < 0 and die \$!"' \
		'No space left'
}

@test "commands run under seccomp and no_new_privs, without the powerful capabilities" {
	status=$(inside 'cat /proc/self/status')
	[[ $status == *$'\nSeccomp:\t2\n'* && $status == *$'\nNoNewPrivs:\t1\n'* ]]
	# NET_ADMIN, NET_RAW, SYS_MODULE, SYS_RAWIO, SYS_PTRACE, SYS_ADMIN, SYS_NICE, SYS_RESOURCE, MKNOD
	for bit in 12 13 16 17 19 21 23 24 27; do
		while read -r _ set; do
			(((0x$set >> bit & 1) == 0))
		done < <(grep ^Cap <<<"$status")
	done
	# AF_VSOCK is 40. The socket is only made, never connected.
	denied 'perl -e "socket(S, 40, 1, 0) or die \$!"' 'not implemented'
	inside 'perl -e "socket(S, 2, 1, 0) or die \$!"'
}

@test "root inside is not root outside" {
	[ "$(inside 'id -u')" = 0 ]
	read -r first _ < <(id_range "$id")
	((first > 0))
	[ "$(ps -o uid= -p "$(init_pid "$id")")" -eq "$first" ]
	[ "$(stat -c %a "$SBX_HOME/state/native/computers/$id")" = 700 ]
}

@test "root's computers each have a range of ids of their own" {
	((EUID == 0)) || skip "an ordinary user's computers share its ids"
	read -r first count < <(id_range "$id")
	kill_service spawn
	read -r other _ < <(id_range "$(sbx-spawn create)")
	((count == 65536 && (other >= first + count || first >= other + count)))
}

@test "PID 1 cannot be traced, killed, stopped, reniced or limited" {
	compile trace <<-'C'
		#include <stdio.h>
		#include <sys/ptrace.h>
		int main(void) { return ptrace(PTRACE_SEIZE, 1, 0, 0) ? perror("ptrace"), 1 : 0; }
	C
	pid=$(init_pid "$id")
	settings() { cat "/proc/$pid/"{limits,oom_score_adj} && ps -o ni=,cls= -p "$pid"; }
	before=$(settings)
	denied ./trace 'not permitted'
	denied 'renice -n 19 -p 1' 'not permitted'
	denied 'chrt --idle -p 0 1' 'not permitted|No such'
	denied 'prlimit --pid 1 --nofile=1:1' 'not implemented|not permitted'
	denied 'echo 1000 >/proc/1/oom_score_adj' 'No such file|not permitted'
	denied 'cat /proc/1/exe' 'No such file|not permitted'
	inside 'for signal in KILL STOP TERM INT HUP QUIT TSTP USR1 PIPE CHLD; do kill -$signal 1; done'
	[ "$(inside 'echo alive')" = alive ]
	[ "$(settings)" = "$before" ]
}

@test "links do not lead the file tool into PID 1's files in /proc" {
	for target in 1/environ 1/mem 1/maps 1/exe self/environ thread-self/maps 1/task/1/environ \
		1/root/proc/1/maps 1/oom_score_adj; do
		inside "ln -sfn /proc/$target link"
		call file.read "$id" '{path: "link"}'
		holds "$reply" '.ok == false'
		not sbx-cp "$id:link" "$BATS_TEST_TMPDIR/copy"
		[ ! -e "$BATS_TEST_TMPDIR/copy" ]
	done
	call file.write "$id" '{path: "link", content: "1000"}'
	holds "$reply" '.ok == false'
	[ "$(<"/proc/$(init_pid "$id")/oom_score_adj")" != 1000 ]
}

# On cgroup v2 it holds a folder of the host's.
@test "no descriptor of PID 1 leads out of the computer" {
	for fd in {3..12}; do
		inside "ln -sfn /proc/1/fd/$fd/../../../../../../../../../../../.. link"
		call file.stat "$id" "{path: \"link$BATS_FILE_TMPDIR/secret\"}"
		holds "$reply" '.ok == false'
		run ! sbx-exec -n --cwd "/proc/1/fd/$fd" "$id" -- test -w pids.max
	done
}

@test "cc, make, git, perl and awk work" {
	need_in_usr git
	run -0 inside 'set -e; echo "int main(void) { return 0; }" >a.c; make -s a; ./a
		git init -q . 2>/dev/null; git add a.c; git -c user.name=n -c user.email=n@a.test commit -qm first
		git log --format=%s | perl -pe "\$_ = uc" | awk "{ print \$1, NR }"'
	[ "$output" = 'FIRST 1' ]
}

@test "a server can listen on port 80" {
	inside 'perl -MIO::Socket::INET -e "\$s = IO::Socket::INET->new(Listen => 5, LocalPort => 80)
		or die \$!; fork and exit; print {\$s->accept} qq(served\n)" >/dev/null'
	[ "$(inside 'head -1 </dev/tcp/localhost/80')" = served ]
}

@test "the runtimes that /usr has work" {
	local -A programs=(
		[python3]='python3 -c "import multiprocessing as m, ssl; print(m.Pool(2).apply(abs, [-42]))"'
		[node]='node -e "require(\"child_process\").exec(\"printf 42\", (e, out) => console.log(out))"'
		[javac]='echo "class A { public static void main(String[] a) {
			System.out.println(42 + new java.security.SecureRandom().nextInt(1)); } }" >A.java; java A.java'
	)
	for name in "${!programs[@]}"; do
		[[ $(realpath -qe "/usr/bin/$name") != /usr/* ]] || [ "$(inside "${programs[$name]}")" = 42 ]
	done
}

@test "tar unpacks another owner's files" {
	echo content >"$BATS_TEST_TMPDIR/file"
	tar c -C "$BATS_TEST_TMPDIR" --owner 1234 --group 4321 file | sbx-exec "$id" -- tar x
	[ "$(inside 'echo more >>file; xargs <file')" = 'content more' ]
	read -r _ count < <(id_range "$id")
	[ "$(inside 'stat -c %u file')" = $((count > 1 ? 1234 : 0)) ]
}

@test "this project builds in a sandbox" {
	[[ -n ${SBX_TEST_FULL:-} ]] || skip "only in make check-full"
	tar c -C "$BATS_TEST_DIRNAME/.." --exclude '*.[oa]' --exclude ./out --exclude ./.git . |
		sbx-run -- sh -c 'tar x && autoreconf -i && ./configure && make && out/bin/sbx-run --version'
}
