provider-native(8)

# NAME

provider-native - make sandboxes out of Linux namespaces

# SYNOPSIS

_LIBEXECDIR_/sbx/*provider-native* [*--held*]++
_LIBEXECDIR_/sbx/*provider-native hold*

# DESCRIPTION

Starts, freezes, copies, stops and removes computers for *sbx-spawn*(1), which runs it
as a child or reaches it through _sbx-provider-native.socket_. In a system
installation it is the only part that runs as root. Computers do not depend on
it once they run. *sbx-security*(7) describes what it builds.

# OPTIONS

*--held*
	Put computers beneath the cgroup that *hold* keeps, not beneath its own.

*hold*
	Write down this process's cgroups, and wait for ever. It is all that
	_sbx-computers.service_ runs, so that computers have a delegated cgroup
	which no restart of a service ends.

# PROTOCOL

Requests are JSON lines on standard input, each with an *id* and an *op*.
Replies are as in *sbx-protocol*(7), in any order. A request names no program of
the host, and no path but the source of a mount.

*create*
	Takes *computerId*, a UUID; *slot*, a number from 0 that no other
	computer has, which chooses its user ids; *capabilities*; *env*;
	*limits*, with any of *memory* in bytes, *cpus*, *pids* and *disk*; *required*,
	the names of the limits without which it is to fail; *capture*, true if it
	is to fail where traffic cannot be captured; and *trust*, the certificate
	of an authority for it to trust.

	For its files it takes *layers*, names in the store of *sbx-image*(1),
	lowest first; *foreign*, true unless they lie over the host image;
	*volatile*, true if *fsync* may be ignored; *mounts*, each with *source*,
	*target* and *mode*, and the *user* whose *uid*, *gid* and *groups* open
	them; *volumes*, each with *name*, *target* and *mode*, and their *account*;
	and for a fork *parent*, the request that made the computer to copy.

	Gives *limits*, *limitsUnenforced*, *captured*, and *diskMeasured* if the
	caller must keep the disk limit. From then on the computer's *sbx-devd*(1)
	takes calls on its socket. A failure undoes all steps.

*start*
	The same, for a computer that has its files already.

*limit*
	Takes the same, and gives a running computer its *limits*.

*pause*, *resume*
	Take *computerId*.

*snapshot*
	Takes the request that made a computer, and *layer*, a UUID under which its
	changes go into the store. It is frozen meanwhile, unless *paused* says
	that it is already; so is a fork's *parent*.

*stop*
	Takes *computerId*. Kills its processes, and removes its cgroups and its
	socket.

*remove*
	The same, and deletes its files. Both may be repeated, and succeed for a
	computer that does not exist.

*measure*
	Takes *computerIds*, and gives for each id the bytes of disk that its
	files use; and *accounts*, for each of which *volumes* gives the same.

*removeVolume*
	Takes *account* and *name*.

# EXIT STATUS

As in *sbx*(7). It exits 0 when its input has ended and all is answered.

# LIMITS

It needs:

- Linux 5.14 or later, with user namespaces allowed; for AppArmor, see
  *sbx-security*(7).
- For capture, the kernel's nf_tables, nft_chain_nat and nft_redir. Without
  them a create with rules or secrets is *unsupported*, and other computers have
  only the plain proxy port of *sbx-egressd*(1).
- For the host image, a merged _/usr_: _/bin_, _/sbin_ and _/lib_ are links into
  it. The libraries of *sbx-devd* must be there too.
- As root, for images, mounts and volumes: Linux 5.19, and file systems that
  have idmapped mounts, as ext4, XFS and Btrfs do and NFS does not. For a disk
  limit: *mkfs.ext4*(8), *mount*(8) and loop devices.
- _STATE_ on a local file system that has user extended attributes and is not
  itself an overlay.
- As an ordinary user, a _/proc_ of which no part is covered; containers often
  cover some.

One provider works on a _STATE_ at a time, and the next waits for it. A computer
has 2 minutes to start. For cgroups, see LIMITS in *sbx-spawn*(1).

# FILES

_STATE/native/computers/ID/upper/_
	All files that the computer has written; those in its Nth mount are in
	_cow.N/upper/_ beside it. Under root and with a disk limit, both are within
	_disk.ext4_.

_STATE/native/volumes/ACCOUNT/NAME/_
	A volume.

_STATE/native/computers/ID/record_
	Its cgroups and its PID 1, written before either is put to use.

_STATE/native/bases/_
	The shared copies of part of _/etc_.

_RUN/computers/ID_
	The socket of its *sbx-devd*.

_RUN/computers.cgroup_
	Written by *hold*.

# EXAMPLES

With no services running:

```
$ provider=$(dirname "$(command -v sbx-run)")/../libexec/sbx/provider-native
$ id=0b5c1e0e-6f1c-4d57-9a55-3f6d2c1b7a90
$ jq -nc --arg id $id '{id: 1, op: "create", computerId: $id, slot: 0,
>     capabilities: ["shell"], limits: {pids: 64}}' | "$provider"
{"id":1,"ok":true,"result":{"limits":{"pids":64},"limitsUnenforced":{},"captured":true}}
$ jq -nc --arg id $id '{id: 2, op: "remove", computerId: $id}' | "$provider"
{"id":2,"ok":true,"result":{}}
```

# SEE ALSO

*sbx*(7), *sbx-spawn*(1), *sbx-security*(7)
