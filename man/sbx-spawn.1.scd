sbx-spawn(1)

# NAME

sbx-spawn - make, list and remove computers

# SYNOPSIS

*sbx-spawn create* [_CREATE-OPTION_]... [*--key* _KEY_]++
*sbx-spawn ls* [*--name* _N_] [*--label* _K_=_V_] [*--json*]++
*sbx-spawn show* [*--json*] _ID_++
*sbx-spawn rm* _ID_...++
*sbx-spawn serve* [*--check*]

# COMMANDS

*create*
	Make a computer, and print its id. It runs until it is removed. With
	*--key*, the same create again prints the same id, even for 7 days after
	that computer's removal; other options with that key are a *conflict*.

*ls*
	List your computers; for the operator, everyone's. *--name* keeps only
	your own of that name, and *--label* those that have all these labels.

*show*
	Describe a computer. *limits* are those in force, and *limitsUnenforced*
	gives the reason for each of the others.

*rm*
	Kill all that runs on the computers, and delete their files. It goes on
	after one that fails.

*serve*
	Be the service that owns the computers; see *sbx-services*(1).

# CREATE OPTIONS

An option overrides the template, but adds to its variables, rules and private
networks.

*--name* _N_
	A name that commands take for the id, unique within your account. It
	cannot be a UUID or *local*.

*--template* _T_
	By default *default*; see *sbx-template*(5).

*--capabilities* _LIST_
	What it may be asked to do; see *sbx*(7). Under a token, at most the
	token's.

*--env* _K_[=_V_]
	A variable for all its commands; without a value, yours.

*--label* _K_=_V_
	A label, for *ls* and for policies.

*--memory* _SIZE_
	The most memory for all its commands, swap included; at least 4M.

*--cpus* _N_
	The most processor time, in cores; at least 0.01.

*--pids* _N_
	The most processes and threads.

*--allow* _RULE_, *--allow-private* _CIDR_, *--secret* _NAME_@_HOST_
	The hosts that it may reach, by default none; the private networks that
	they may be in; and a variable of yours whose value only that host gets.
	See *sbx-egressd*(1).

*--provider native*, *--image host*, *--egress direct*, *--warmpool none*|*default*
	These values are taken, and change nothing. Other providers, images,
	ways out and pools are *unsupported*.

*--runtime*, *--mount*, *--here*, *--volume*, *--disk* and *--ttl* answer
*unsupported*, as do the commands *pause*, *resume*, *stop*, *start*,
*snapshot*, *fork*, *diff*, *apply*, *pool* and *egress*.

# STATES

*starting*
	It is being made.

*running*
	It takes calls.

*stopped*, *crashed*
	*sbx-services stop* ended it; or something else did, such as a reboot.
	It cannot be started again. Its files stay on the host until *rm*; see
	FILES in *provider-native*(8).

*destroyed*
	It was removed. *ls* leaves it out, and after 7 days it is forgotten.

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
but results cannot say *pidsExhausted*.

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
limit a fork fails. The computer itself survives both.

An installation has at most 16382 computers. Accounts have quotas of computers
and disk; see *sbx.json*(5).

# EXIT STATUS

As in *sbx*(7).

# FILES

_STATE/spawn/spawn.db_
	The computers, with the values of their variables until they are removed.

_ETC/templates/_
	See *sbx-template*(5).

# EXAMPLES

```
$ id=$(sbx-spawn create --name build --pids 200 --label team=web)
$ sbx-spawn ls --label team=web --json | jq -r '.name + " " + .state'
build running
$ sbx-spawn show --json build | jq .limits.pids
200
$ sbx-spawn rm build
```

# SEE ALSO

*sbx*(7), *sbx-run*(1), *sbx-template*(5), *provider-native*(8)
