sbx-devd(1)

# NAME

sbx-devd - run tools on one computer

# SYNOPSIS

*sbx-devd* *--capabilities* _LIST_ [*--journal*] [*--also* _FD_]++
*sbx-devd serve*

# DESCRIPTION

*sbx-devd* implements the tools *shell*, *terminal*, *file* and *port* of
*sbx-protocol*(7). It hands *browser* to *sbx-browser*(1) and *desktop* to
*sbx-desktop*(1), which it starts at their first use, within the computer's
limits, and again after they have ended. Other programs start it: a provider as the PID 1 of a
sandbox, and a client for its calls on *local*.

It checks each call's form, capability and handles again, whatever the router
decided. It believes what a call says in *caller* about its account and task,
and neither asks a policy nor keeps a record.

Without a command it runs the calls on standard input *on this machine, with
your rights*, and replies on standard output, until its input has ended and all
are answered. Streamed commands end with it; background ones live on.

*serve* reads a provider's settings from standard input, prints *ready*, and
serves a listening socket. The settings are one JSON object: *capabilities*,
*env*, *cwd*, *listenFd*, *egress*, *bundleFd* for the folder that holds those two
and their libraries, and in *confine* the descriptors by which commands are put under the
computer's limits. *sbx-devd* itself stays outside those.

With *egress* true it opens 127.0.0.1:61080 for TCP and for UDP, sets
*SBX_PROXY*, and never reads either socket.

Services send an *op* in place of a tool:

*await*
	Answers when there is traffic, and nobody has the sockets.

*egress*
	Sends both sockets, TCP first, by SCM_RIGHTS with one byte. They count as taken
	until that connection closes.

*claim*
	Takes new *capabilities* and *env*, and the names to *unset*. It is refused
	once a call has come.

*warm*
	Starts the browser, the display or both, as *capabilities* says.

*idle*
	Answers when no call has run for *ms*.

*drain*
	Answers when no call runs, or after *ms*. With *terminate* it then first
	sends all processes SIGTERM, and waits a moment for them.

*hurry*
	Leaves a *drain* at most *ms* more.

*halt*
	Kills all processes.

# OPTIONS

*--capabilities* _LIST_
	What it may be asked to do. There is no default.

*--journal*
	Keep keys and their results in files too, so that they outlast the
	process. Results above 1 MiB are not kept there.

*--also* _FD_
	Serve this connected socket too. A stream cannot use standard input, and
	needs this.

# EXIT STATUS

As in *sbx*(7). A refused call is a reply, not a failure.

# LIMITS

See *sbx-protocol*(7).

To find all that a command started, even a daemon, it marks the command with a
random hard RLIMIT_LOCKS, which Linux does not enforce. So it needs *ulimit -Hx
unlimited*. A process that lowers that limit on purpose escapes timeouts and
signals, though not the computer's limits or its removal.

# FILES

_STATE/keys/_
	The journal, in the user's own folders even beside a system service.

# EXAMPLES

```
$ echo '{"id":1,"tool":"shell","action":"exec","args":{"command":"id"}}' |
>   sbx-devd --capabilities file | jq -c '.error | [.code, .layer]'
["capability_missing","device"]
```

# SEE ALSO

*sbx-protocol*(7), *provider-native*(8)
