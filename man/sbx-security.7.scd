sbx-security(7)

# NAME

sbx-security - what is a boundary, and what is not

# DESCRIPTION

sbx has two boundaries: between a computer and all that is outside it, and on a
system installation, between accounts. Code inside a computer is taken to be
hostile, and so is all that comes out of it. The host, its kernel, the operator
and the services' user are trusted. That user tells the provider whose rights a
mount has, so on a system installation it can reach any file.

*The kernel is shared.* A kernel bug that code inside can reach breaks every
boundary here, and side channels are not addressed. For code that may attack the
kernel, run sbx in a virtual machine of its own.

# THE SANDBOX

A computer has its own user, mount, PID, network, IPC, UTS and cgroup
namespaces, and cannot make user namespaces. Its mounts are locked. Its only
network device is a loopback, so a fault in capture or in *sbx-egressd*(1)
opens no other route. No descriptor, terminal or variable of a caller enters it,
and the services refuse a peer that is inside one.

Commands run as root inside, with *no_new_privs*, and with the Linux
capabilities CHOWN, DAC_OVERRIDE, FOWNER, FSETID, KILL, SETGID, SETUID, SETPCAP,
NET_BIND_SERVICE, SYS_CHROOT, AUDIT_WRITE and SETFCAP, in their namespace only.
They cannot trace, kill or replace *sbx-devd*(1).

A seccomp allowlist refuses, among others, mounts, modules, keys, BPF, perf,
io_uring, userfaultfd, 32-bit calls, and all sockets but unix, IP and two kinds
of netlink. Containers, and programs that build a sandbox out of namespaces, do
not run inside.

## What it sees of the host

- With the host image: _/usr_, read-only, with all that is mounted beneath it.
  That is whatever the computer's ids may read, which is what anyone may. Keep no
  world-readable secret there. sbx's own folders are hidden if they lie in it.
- With it too, a copy of the world-readable part of these in _/etc_: _alternatives_,
  _ld.so.cache_, _ssl/certs_, _ssl/openssl.cnf_, _pki/ca-trust/extracted_,
  _pki/tls/certs_, _ca-certificates/extracted_, _crypto-policies/back-ends_,
  _chromium.d_, _fonts_, _protocols_, _services_, _mime.types_, _debian_version_, _inputrc_,
  _terminfo_, and the settings of OpenJDK and Python 3; and of
  _/var/cache/fontconfig_. The rest of its _/etc_
  is generated.
- The devices null, zero, full, random, urandom and tty.
- What any _/proc_ tells of the machine, such as its kernel, processors, memory
  and load. _/sys_ is empty.

## Mounts

A mount's source is opened with the caller's user and groups alone, and through
no link. Beneath it the caller's files are root's, and other owners' are
nobody's, which no capability inside overrides. Mounts are *nosuid* and *nodev*.

*All that a mount holds can be read*, _.git_ and _.env_ too, and in *ro* and *rw*
a unix socket can be connected to. *Through rw a computer acts as the caller*: it
can plant a hook, a link or a setuid file that the host later runs, and for root
that is setuid root. Prefer *cow*,
and read the diff. A volume passes whatever one computer left to the next.

## Its ids

Root inside is never root outside. Who it is depends on who runs the provider:

*Root*
	Each computer has 65536 ids of its own, from 1073741824 up; give those to
	nothing else. Where root lacks them, as in some containers, it needs
	subordinate ids, as a user would.

*A user with subordinate ids*
	That takes a range in _/etc/subuid_ and _/etc/subgid_, and *newuidmap*(1).
	All of that user's computers *share the range*: namespaces keep them
	apart, but ids do not, from each other or from the user's other rootless
	containers. In one that has an image, a mount or a volume, root inside *is
	that user* outside, as in rootless Podman: there is no other way to show it
	the user's files.

*A user without: single-id mode*
	Root inside *is that user* outside, with the user's groups. It can read in
	_/usr_ whatever the user can, and code that got out of the namespaces
	would have all of the user's rights. There is no other user inside, and
	*chown* succeeds and does nothing.

## Its resources

Memory and processor limits hold only where there is a cgroup for them; see
LIMITS in *sbx-spawn*(1). By default there is no processor limit, and a caller
may ask for higher limits than the template's. Nothing limits disk bandwidth.
Inside, a process has at most 65536 open files and dumps no core, there are 256
terminals, and _/dev/shm_ holds half of the memory limit, or else 1 GiB.

*The disk quota is measured*, at most once a second and less often for large
trees; so is *--disk* for an ordinary user, more often. An account can overshoot by what it writes in between, and files that are
deleted but still open are not counted. *Without --disk the operator's computers have
no disk limit*, and on a user's own installation that is every computer not made
under a token. They can fill the file system of _STATE_, with files or with the
records of their connections, and then no call can be recorded, so none runs.
Give _STATE/native_ a file system of its own where that matters.

*fsync* works as on the host, but *sync* does nothing. On the throwaway computer of
*sbx-run*(1) neither does, which spares the host a flush of its disk at each end.

# EGRESS

*sbx-egressd*(1) decides which hosts and ports a computer connects to. It does
not judge what is said to them: *an allowed host can be sent all that the
computer can read*, also into an attacker's own account there. Under a wildcard,
the names that are asked for reach that domain's name servers. Any account may
allow its own computers all public hosts; a token's ceiling or a policy bounds
that.

*Fronting inside TLS*
	Only the name in the first ClientHello is checked. A server that hosts
	many sites, such as a CDN, may serve another one that is named in the
	encrypted request.

*Encrypted Client Hello*
	It is not refused, and only its outer name is checked. If that name is
	allowed, all sites behind it are. The name server inside gives no ECH
	keys, but a program can bring them.

*Other protocols, on other ports*
	Off ports 80 and 443, what does not begin as TLS or HTTP is checked by its
	host and port alone, and a client can disguise HTTP so. The same holds for
	all that follows STARTTLS, ssh's greeting or a WebSocket upgrade. An allowed
	proxy, ssh server or DNS-over-HTTPS server leads wherever it is willing to.

*A denied name under \**
	Its server can still be reached by its address, or by another name.

*An upstream proxy*
	It resolves the name again, and may get another address than the one that
	was checked. A name that does not resolve here is passed to it unchecked.
	It must refuse private addresses itself.

*Public addresses that lead inward*
	An address that a router translates back to the host or its network is not
	known as private.

## Secrets

A secret keeps a value out of the computer, not its use: code inside can make
any request to that host with it, such as one that mints another key.

*Only exact echoes are masked.* The computer chooses the headers that the value
goes into. If the host can be made to return one encoded, in pieces or in
another case, or to store it where the computer can fetch it in such a form, the
computer learns the value. Give secrets only to hosts that do none of this, and
prefer keys that are narrow and short-lived.

Root and the services' user can read the values, and the keys of proxy tokens.

# IMAGES

Registries and archives are not trusted: *sbx-image*(1) checks every digest,
confines each entry to its layer, and shifts owners and file capabilities so
that they mean nothing on the host. It is not itself sandboxed. On the system
service it runs as the services' user, with the Linux capabilities that it takes
to set owners and modes, and so it can read any file that its unit shows it.

# THE BROWSER

Chromium runs without its own sandbox, which needs namespaces: the computer is
its sandbox. A page that breaks Chromium has a shell there. Any page can reach
the servers on the computer's loopback, and so can whoever has *browser*, with
or without *port*. Sessions keep tasks' tabs and cookies apart, and a paste that
could cross between tasks is refused.

The debugging port is open only on a computer that has *cdp*. Chromium lets no
page connect to it, and the *port* tool refuses it; a shell can. *cdp* reaches
all sessions, files and ports, so it is refused to a caller that has a task, and
to a token that lacks any of the computer's capabilities.

# WHAT IS NOT A BOUNDARY

*Capabilities*
	They gate calls, and nothing else. With *shell* or *desktop* one reaches all files and
	ports of that computer, and with *file* one can change what its next
	command runs.

*Tasks*
	Their handles are apart, but their processes and files are not. Tasks that
	distrust each other need separate computers.

*A token, against its holder's own unix user*
	A program that can run as you can unset *SBX_TOKEN*. A token restrains
	only one whose sole way out is calls, such as a model behind
	*sbx-route*(1).

*local*
	It is no sandbox. Whoever may call it has all your rights, those over sbx
	included.

*Output*
	*sbx-exec* passes a command's bytes to your terminal as they are, as ssh
	does. Only sbx's own messages and tables are made harmless. Files that you
	copy out, and what an agent reads, are the computer's to choose.

# THE POLICY

A policy sees calls, not what they do. It cannot see the bytes of a stream, the
script that a command runs, or where a path leads through links and dots. A list
of forbidden commands or paths stops mistakes, not an attacker. Rules on
accounts, tools, templates and limits do hold.

# THE AUDIT

The audit shows which calls were made, by whom, and whether they were allowed.
It does not show what a command went on to do, or what was fed to a shell. An
outcome's exit code is the computer's word, and for *local* the client's. A
secret on a command line is recorded; pass it by *--secret*, *--env* or standard
input.

*A connection is recorded when it ends*, not before it begins. One that is open
is not in the audit yet, and if *sbx-egressd* is killed it never will be; nor
will the records that were still on their way. No connection begins while
records are known not to get through, but open ones go on. Records name hosts
and ports, never URLs, and a name that is only looked up leaves none.

The chain has no key. *sbx-audit verify* alone finds damage and careless edits;
but whoever can write the database can cut off its end, or rewrite it whole, and
it will verify. With a *head* that was kept out of that person's reach, it
proves that the records still kept, up to that head, are unchanged. It proves
nothing of later ones, nor that a *retention* record removed only old ones. For
those, forward the records to another machine with a sink; see *sbx.json*(5).

Whoever is root or the services' user can also reach a computer's socket
directly, with no decision and no record.

# APPARMOR

Where _kernel.apparmor_restrict_unprivileged_userns_ is 1, as from Ubuntu 24.04,
an ordinary user's provider cannot use user namespaces. Use the system units, or
put this in _/etc/apparmor.d/sbx_, with the path of your provider:

```
abi <abi/4.0>,
include <tunables/global>

profile sbx /usr/local/libexec/sbx/provider-native flags=(unconfined) {
  userns,
}
```

Load it with *apparmor_parser -r /etc/apparmor.d/sbx*, and run *sbx-services
stop*, so that a new provider starts. Whoever can write to that path gains user
namespaces, so name an installed file.

# EXAMPLES

```
$ SECRET=1 sbx-run -- sh -c 'echo "${SECRET-unset}"; ls /home; cat /proc/1/environ' ||
>   echo "status $?"
unset
cat: /proc/1/environ: No such file or directory
status 1
```

# SEE ALSO

*sbx*(7), *provider-native*(8), *sbx-authz*(1), *sbx-audit*(1)
