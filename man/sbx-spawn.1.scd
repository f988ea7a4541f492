sbx-spawn(1)

# NAME

sbx-spawn - make, pause, copy and remove computers

# SYNOPSIS

*sbx-spawn create* [_CREATE-OPTION_]... [*--key* _KEY_]++
*sbx-spawn ls* [*--name* _N_] [*--label* _K_=_V_] [*--json*]++
*sbx-spawn show* [*--json*] _ID_++
*sbx-spawn events* [*--computer* _ID_]++
*sbx-spawn pause*|*resume*|*start* _ID_...++
*sbx-spawn stop*|*rm* [*--grace* _D_] _ID_...++
*sbx-spawn update* [*--keep*] [_LIFETIME-OPTION_]... _ID_...++
*sbx-spawn snapshot* [*--name* _N_] [*--key* _KEY_] _ID_++
*sbx-spawn fork* [*--name* _N_] [*--label* _K_=_V_] [_LIFETIME-OPTION_]... [*--key* _KEY_] _ID_++
*sbx-spawn diff* [*--mount* _DIR_] [*--json*|*--bundle*] _ID_ [_PATH_...]++
*sbx-spawn apply* [*--mount* _DIR_] _ID_ [_PATH_...]++
*sbx-spawn pool set* _NAME_ [_POOL-OPTION_]...++
*sbx-spawn pool*|*volume* *ls* [*--json*]++
*sbx-spawn pool*|*volume* *rm* [*--account* _A_] _NAME_...++
*sbx-spawn serve* [*--check*]

# COMMANDS

Those that take several computers work on all side by side, and go on after one
that fails. To ask for the state that a computer has already is no error.

*create*
	Make a computer or take one from a pool, and print its id. It runs until it
	is stopped or removed. With *--key*, the same create again prints the same
	id, even for 7 days after that computer's removal; other options with that
	key are a *conflict*.

*ls*
	List your computers; for the operator, everyone's. *--name* keeps only
	your own of that name, and *--label* those that have all these labels.

*show*
	Describe a computer. *limits* are those in force, and *limitsUnenforced*
	gives the reason for each of the others. *pool* is the pool that it came
	from, and *claimMs* how long its create took in the service.

*events*
	Print each computer as *show --json* does, with the time *at*; and then
	again at each change of its state or lifetime. Changes are not kept for a
	later reader, and one that falls 4096 behind gets *limit_exceeded*.

*pause*, *resume*
	Freeze all processes, and let them go on. Memory stays in use, and calls
	that were running wait. Timeouts and expiry go on counting.

*stop*, *start*
	End all processes and keep the files; and start again with those, the
	same options and the same rules of egress. *stop* drains: it refuses new
	calls, gives those that run *--grace* to end, by default 5 seconds, sends
	SIGTERM, and kills what is left after at most 2 seconds more. A later
	*stop* or *rm* with a shorter grace cuts a longer one short.

*rm*
	Drain, and delete the computer's files. Volumes stay. *--grace 0* does not
	wait.

*update*
	Change the lifetime; a *--ttl* counts from now. *--keep* first lifts every
	expiry, the idle timeout, and the removal at the end of *sbx-run*(1).

*snapshot*
	Save the computer's files as of one instant, and print an id that *--image*
	takes, as it does *--name*. A running computer is frozen for the copy, which
	costs what it has written and not its image. Mounts, volumes, variables and
	processes are left out. *sbx-image*(1) lists, exports and removes
	snapshots. Under a token, *--name* needs *--manage*.

*fork*
	Make a computer with a copy of another's files, and print its id. It has
	the same image, variables, limits, labels, rules, secrets and mounts, with
	a copy of the changes in *cow* mounts. Processes are not copied, and an
	expiry is not inherited. The two share volumes and *rw* mounts.

*diff*, *apply*
	Review the changes in a *cow* mount, and write them to the host; see
	*sbx-changes*(7).

*pool set*, *pool ls*, *pool rm*
	See WARM POOLS.

*volume ls*, *volume rm*
	List volumes, and delete one that no computer has.

*serve*
	Be the service that owns the computers; see *sbx-services*(1).

*egress* answers *unsupported*.

# CREATE OPTIONS

An option overrides the template, but adds to its variables, labels, volumes,
rules and private networks.

*--name* _N_
	A name that commands take for the id, unique within your account. It
	cannot be a UUID or *local*.

*--template* _T_
	By default *default*, or that of the *--warmpool*; see *sbx-template*(5).

*--image* _NAME_
	An image, which is pulled if it is missing, or a snapshot; see
	*sbx-image*(1). Its variables are set, but its entry point, user and folder
	are not used. By default *host*, which is the host's _/usr_, read-only.

*--warmpool* *none*|*default*|_NAME_
	Where to take it from; see WARM POOLS.

*--capabilities* _LIST_
	What it may be asked to do; see *sbx*(7). Under a token, at most the
	token's.

*--env* _K_[=_V_]
	A variable for all its commands; without a value, yours.

*--label* _K_=_V_
	A label, for *ls* and for policies. Keys under *kubernetes.io*, *k8s.io*,
	*agents.x-k8s.io* and *sbx* are reserved.

*--here*, *--mount* _SRC_:_DST_[:*cow*|*ro*|*rw*], *--volume* _NAME_:_DST_[:*ro*]
	See MOUNTS.

*--memory* _SIZE_
	The most memory for all its commands, swap included; at least 4M.

*--cpus* _N_
	The most processor time, in cores; at least 0.01. Its commands start on
	that many processors, rounded up, which is what *nproc* says.

*--pids* _N_
	The most processes and threads.

*--disk* _SIZE_
	The most that it may write, *cow* mounts included, but not volumes or *rw*
	mounts; at least 4M.

*--allow* _RULE_, *--allow-private* _CIDR_, *--secret* _NAME_@_HOST_
	The hosts that it may reach, by default none; the private networks that
	they may be in; and a variable of yours whose value only that host gets.
	See *sbx-egressd*(1).

*--command* _CMD_
	A shell command that runs at each start. When it ends, the computer has
	finished, and stops. *show* then has its *exitCode* and a little of its
	output.

*--provider native*, *--egress direct*
	Other providers and ways out are *unsupported*, as is any *--runtime*.

## Lifetime options

Without these a computer never ends by itself.

*--idle-timeout* _D_
	Stop it when no call has run on it for this long; 0 is never. Background
	processes and their traffic do not count.

*--ttl* _D_
	Expire after this long.

*--shutdown-time* _TIME_
	Expire then, as in 2030-01-02T03:04:05Z.

*--ttl-after-finished* _SECONDS_
	Expire this long after its *--command* has ended, or it has crashed.

*--shutdown-policy* *Delete*|*Retain*
	Whether expiry removes it, or only stops it. By default a ttl removes, and
	a shutdown time stops. One that is retained starts again once *update* has
	given it more time.

# MOUNTS

*--mount* shows a folder of the host at _DST_, and *--here* the current one at
_/workspace_.

*cow*
	The default. The computer's changes go into a copy, and the host's files
	stay as they are until *apply*. Edits on the host show through, but not
	reliably while the computer runs. To rename a folder of the host's, as one
	of an image, fails with EXDEV: *mv* then copies it, but *git mv* gives up.

*ro*
	Read-only, as for a toolchain. _SRC_ may also be a file.

*rw*
	Changes go straight to the host, with no review. _SRC_ may also be a file.

Your files are root's inside. A mount gives no more than your own rights: files
of other owners can be read as far as you can, and not changed. Nor, on your own
installation, can those that have one of your other groups. _SRC_ is opened
again at each *start*, by its real path. sbx's own folders cannot be mounted; in a
mount that holds them they are hidden, and such a mount cannot be *rw*, nor *cow*
if it holds _STATE_.

A linked worktree or a submodule has its repository elsewhere. For git to read
that inside, also mount it *ro* at its own path, which is given by
*git rev-parse --path-format=absolute --git-common-dir*. To commit inside, use a
clone.

*--volume* mounts a folder that sbx keeps for your account. It is made empty at
its first use, and any number of computers may have it at once.

# WARM POOLS

A pool holds computers that have started and run their template's *setup*. A
create takes one if it can, and applies its own variables, capabilities, limits,
rules and lifetime to it. A computer that was taken never returns.

With *--warmpool default*, which is the default, any pool of the template will do,
your own first. A create starts a new computer where the pool is empty, and where
it asks for what only a start can give: another image or disk, a mount, a volume,
a secret, or other limits where there is no cgroup.

The operator's pools are for all accounts. Any other is its account's alone, and
fills only within that account's quotas.

The first *sbx-run* makes the pool *default*, of 2 to 8 computers, for throwaways
only. *pool set default --replicas 0* turns it off.

*pool set* leaves what is not given as it is:

*--template* _T_
	By default *default*.

*--replicas* _N_
	Keep this many ready, at most 4096.

*--min* _N_, *--max* _N_, *--window* _D_
	Instead keep as many as were claimed within the last _D_, by default a
	minute, between these bounds.

*--strategy* *Recreate*|*OnReplenish*
	When the template or its image changes, replace the waiting computers at
	once, which is the default; or only as they are taken. Those that no claim
	could take any more are replaced at once either way.

*--account* _A_
	For the operator: make it that account's. A template with volumes needs
	this.

*pool ls* gives *replicas*, the size that a pool aims at, *readyReplicas*, and
*error* while it cannot fill.

# STATES

*starting*
	It is being made or started.

*idle*
	It waits in a pool. *ls* leaves it out.

*running*
	It takes calls. In every other state they fail as *computer_offline*.

*paused*, *draining*
	It is frozen; or it is about to be stopped or removed.

*stopped*
	Its *reason* is *Stopped*, *IdleTimeout*, *Expired*, *Succeeded*, *Failed*,
	*StartFailed*, *ServicesStopped* or *HostRebooted*.

*crashed*
	Its *sbx-devd* ended unasked. It can be started again.

*destroyed*
	It was removed. *ls* leaves it out, and after 7 days it is forgotten.

Each of the *conditions* has a *type*, a *status* of True or False, a *reason*,
and the time *changedAt*:

[[ *Ready*
:< it is running
|  *Suspended*
:  it is paused, or stopped without having finished
|  *Finished*
:  *Succeeded*, *Failed* or *Crashed*, until the next start
|  *Expired*
:  *ShutdownTime* or *TTLAfterFinished*

# LIMITS

Memory, processor and process limits are kept by cgroups, v1 or v2, which sbx
makes only beneath the cgroup that its services were started in.

*cgroup v2*
	That cgroup must be writable by the services' user, offer the controller,
	and hold no process but sbx's. The cgroup of a login shell is none such.

*cgroup v1*
	That cgroup must be writable in the controller's hierarchy, as it usually
	is only for root.

Where there is no pids cgroup, RLIMIT_NPROC keeps the process limit. It works,
but results cannot say *pidsExhausted*. Without any cgroup, *pause* is by
SIGSTOP, which a process can undo with a timer, and *resume* also wakes jobs that
were stopped before.

Where there is no memory or cpu cgroup, a create that asks for that limit, by an
option, a token or its template, fails as *unsupported*. The exception is a
template with *limitsWherePossible*, such as the default one: its computers then
run *without that limit*, and *show* says so.

The cure is to give the services a cgroup of their own. Either enable the user
or the system units, as *sbx*(7) shows, or start them in a delegated scope:

```
sbx-services stop
systemd-run --user --scope -p Delegate=yes sbx-services start
```

The first line also stops your computers. For a user, both ways take cgroup v2,
and *--cpus* takes a systemd that delegates the cpu controller, as 252 and later
do.

At the memory limit the kernel kills a command's process, and at the process
limit a fork fails. The computer itself survives both. Where lxcfs runs,
_/proc/meminfo_ and its kin tell of these limits, and *sbx-devd* counts towards
them too. For _/proc/cpuinfo_ that takes cgroup v2 and lxcfs's *--enable-cfs*.

Under root, *--disk* is a file system of that size, and a write past it fails.
An ordinary user can have none, so there *the limit is measured*, up to ten times
a second, and *show* says *diskMeasured*. No one file can pass it. A computer
found above it has its processes killed, and takes only Frugal actions, such as
*file.delete*, until it is below.

A computer has at most 16 mounts and 16 volumes. A snapshot or fork takes folders
up to 256 deep, and leaves out ACLs and file capabilities. An installation has at
most 16382 computers, and an account 1024 volumes and 64 pools. For quotas, see
*sbx.json*(5).

# EXIT STATUS

As in *sbx*(7).

# FILES

_STATE/spawn/spawn.db_
	The computers, with the values of their variables until they are removed;
	and the pools and volumes.

_ETC/templates/_
	See *sbx-template*(5).

# EXAMPLES

```
$ id=$(sbx-spawn create --name build --pids 200 --label team=web)
$ sbx-spawn ls --label team=web --json | jq -r '.name + " " + .state'
build running
$ sbx-spawn show --json build | jq .limits.pids
200
```

Its files outlast a stop, and go into forks and snapshots:

```
$ sbx-exec build -- sh -c 'echo one >notes'
$ sbx-spawn stop build && sbx-spawn start build
$ fork=$(sbx-spawn fork build)
$ sbx-exec "$fork" -- cat notes
one
$ sbx-run --image "$(sbx-spawn snapshot build)" -- cat notes
one
$ sbx-spawn rm build "$fork"
```

A volume outlasts its computers:

```
$ sbx-run --volume cache:/cache -- touch /cache/kept
$ sbx-run --volume cache:/cache -- ls /cache
kept
```

Keep two ready, and take one:

```
$ sbx-spawn pool set ready --replicas 2
$ until sbx-spawn pool ls --json | jq -se 'any(.name == "ready" and .readyReplicas == 2)' >/dev/null
> do sleep 0.1; done
$ sbx-spawn show --json "$(sbx-spawn create --warmpool ready)" | jq -r .pool
ready
```

# SEE ALSO

*sbx*(7), *sbx-run*(1), *sbx-image*(1), *sbx-changes*(7), *sbx-template*(5),
*provider-native*(8)
