sbx.json(5)

# NAME

sbx.json - quotas and the services' settings

# SYNOPSIS

_ETC/sbx.json_

# DESCRIPTION

One JSON object, of the sections below. The file, and all in it, may be left
out. A size is bytes and a duration seconds, or either is a string as in
*sbx*(7). A service does not start while the file is broken.

# QUOTAS

*quotas* holds the quotas of every account, and *accounts* maps an account's
name to those that differ for it. An excess stops only that account. The first
four hold for all that is not done as the operator, and so for all that is done
under a token; past a quota a call is *limit_exceeded*.

*templates*
	A list that ties the account to these templates; see TIES in
	*sbx-template*(5). By default it may use any, and override them.

*computers*
	How many it may have, stopped ones too. By default 128.

*disk*
	How much their files and its volumes may use in all; its images and snapshots
	may use as much again. By default 20G. When an account is
	found above it, all processes on those computers are killed. Until it is
	below again it can make no computer, and they take only the actions
	marked Frugal in *sbx-protocol*(7), such as *file.delete*. It is
	measured, not reserved; see *sbx-security*(7). Its images and snapshots may
	take as much again; see *sbx-image*(1).

*auditPerDay*
	How much its calls may add to the audit in 24 hours, each counting as its
	record and 384 bytes. By default 1G. The count starts again when
	*sbx-audit* does. Calls with a dead token are counted apart, and cannot
	use it up. Its computers' connections count too, and past the quota new
	ones are refused.

*connectionsPerSecond*, *bytesPerSecond*
	The rates of its egress, the operator's too; by default 20000 and 8G, with
	bursts of one second's worth. Connections past the first are refused.
	Bytes count both ways, and wait. Each stand-alone proxy counts by itself,
	and takes all tokens without a tenant for one account.

# EGRESS

The members of *egress*, for *sbx-egressd*(1):

*connectTimeout*, *headerTimeout*
	The time to resolve and connect; and for a request's head or a ClientHello
	to arrive. By default 15s each.

*idleTimeout*
	How long a connection may carry nothing; by default 1h.

*drain*
	How long open connections may go on when the service stops; by default 5s,
	and at most 7s.

*upstream*
	A proxy for all traffic, as http://[_USER_:_PASSWORD_@]_HOST_:_PORT_. If it
	fails, so does the connection. Variables such as *https_proxy* are not
	read.

*direct*
	A list of rules for the hosts that do not go by *upstream*; one without a
	port is for all. It allows nothing.

*nameservers*
	In place of those in _/etc/resolv.conf_: _ADDRESS_[:_PORT_], joined by
	commas.

*caFile*
	Authorities, in PEM, that vouch for the hosts of secrets and for
	registries, beside the system's.

# AUDIT

The members of *audit*:

*sync*
	A record always survives the death of a service. With *second*, the
	default, it is synced to disk within a second; with *each*, before its
	call runs.

*retention*
	How long records are kept; by default 90d. None is removed before every
	sink has it.

*stderr*
	Whether each record is also a line on the service's standard error, and
	so in its log or the journal. By default true.

*sinks*
	Maps names to commands for _/bin/sh_, which run as the service. Each run
	gets a batch of records on standard input, as JSON lines, and has taken
	it if it exits 0 within 60 seconds. Otherwise the batch is offered again,
	after a wait that doubles up to 60 seconds. A new sink starts at the
	oldest record. None is lost, but one may come twice: *seq* tells. The
	system unit lets a sink use the network, and write only in
	_STATE/audit_.

# POLICY

The member of *policy*:

*deadline*
	The processor time that *sbx-policy*(5) has for one call, from 10ms to
	2s. By default 100ms.

# EXAMPLES

A sink could as well be *curl -fsS --data-binary @-* and a collector's URL.

```
$ mkdir -p "$SBX_HOME/etc"
$ cat >"$SBX_HOME/etc/sbx.json" <<'END'
> {
>   "quotas": { "computers": 10, "disk": "5G" },
>   "accounts": { "guest": { "computers": 0 } },
>   "audit": { "retention": "30d", "sinks": { "copy": "cat >>$SBX_HOME/copy" } }
> }
> END
$ sbx-services reload
$ SBX_TOKEN=$(sbx-authz token --account guest) sbx-spawn create || echo "status $?"
sbx-spawn: computer.create: guest has its quota of 0 computers; ... (limit_exceeded)
status 1
```

# SEE ALSO

*sbx*(7), *sbx-audit*(1), *sbx-services*(1)
