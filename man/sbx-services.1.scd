sbx-services(1)

# NAME

sbx-services - start, stop, reload and list the services

# SYNOPSIS

*sbx-services* *start* | *stop* | *reload* | *status* [*--json*]

# DESCRIPTION

The services are *sbx-route*, *sbx-authz*, *sbx-audit*, *sbx-spawn* and
*sbx-egressd*, each run with *serve*. That runs one in the foreground, until
SIGTERM or SIGINT; with *--check* it only checks its configuration. There is
also *sbx-image*, which *start* leaves until it is first needed.

With the units of *sbx*(7), systemd starts them, and *start* and *stop* call
*systemctl*(1). Otherwise the first command that needs one starts it, detached
and with a clean environment. It never does so for the system's services, or
while your user units are enabled: after *stop*, those need *start*.

Any service may be killed at any time. Computers and their background commands
go on running, and the next call starts the service again. Calls that were on
their way fail, with *outcome_unknown* if they may have run.

# COMMANDS

*start*
	Start those that are not running.

*stop*
	Stop the services *and all computers*, whose files stay for *sbx-spawn
	start*. Remove computers, volumes and images first if you mean to delete the
	state folder: their files may belong to ids that you cannot delete.

*reload*
	Check all configuration, report the first fault, and send SIGHUP. The
	services take up a changed file by themselves; this tells whether they
	could.

*status*
	List those that are running, with *name* and *pid*. It starts none.

*backup* answers *unsupported*.

# EXIT STATUS

As in *sbx*(7). *status* exits 0 even if none is running.

# LIMITS

A service that has not ended 10 seconds after SIGTERM is killed. For the
system's services, *stop* and *reload* take root.

# FILES

_LOG/sbx-NAME.log_
	A detached service's standard error. At 8 MiB it replaces
	_sbx-NAME.log.1_.

_RUN/NAME.sock_, _RUN/NAME.lock_, _RUN/pids/NAME_
	Its socket, the lock on starting it, and the lock that it holds while it
	runs.

# EXAMPLES

```
$ sbx-services start
$ sbx-services status --json | jq -r .name
sbx-route
sbx-spawn
sbx-egressd
sbx-authz
sbx-audit
$ sbx-services stop
```

# SEE ALSO

*sbx*(7), *sbx.json*(5)
