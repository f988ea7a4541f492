sbx-protocol(7)

# NAME

sbx-protocol - calls, replies, streams, errors, records, and every action

# CONNECTING

Calls and replies are JSON objects, one a line, in UTF-8. Pipe them through
*sbx-route*(1), or connect to the unix stream socket _RUN/route.sock_, where the
kernel tells the router which user you are. On the socket the first line may be
a hello, each of whose members is optional:

```
{"hello":{"token":"sbx_...","taskId":"t1","allowLocal":false}}
```

A good hello has no reply; its token is checked at each call. A bad hello, or a
first line that is neither a hello nor has a *tool*, gets an error and ends the
connection. Any later bad line gets an error, and the next is served. Blank
lines are skipped.

After you shut down your sending side, the replies that you are owed still come.
Closing the connection kills the commands of its unanswered *shell.exec* calls,
except those with a key.

# CALLS

```
{"id":1,"tool":"shell","action":"exec","computerId":"6f1c...","args":{"command":"uname"}}
```

*id*
	A number or string of your choice, which the reply repeats. Calls run
	side by side, and replies come in any order.

*tool*, *action*, *args*
	See ACTIONS.

*computerId*
	A UUID or *local*, for the actions that take one. There is no default.

*processId*, *terminalId*, *sessionId*, *tabId*
	See HANDLES.

*key*, *stream*
	See KEYS and STREAMS.

An unknown member is refused, and a null one is as if absent. The account and
task come from the connection, never from a call.

# REPLIES

```
{"id":1,"ok":true,"computerId":"6f1c...","result":{"exitCode":0,"stdout":"Linux\\n",...}}
{"id":2,"ok":false,"error":{"code":"target_required","message":"..."}}
```

The *id* is null where the call had none, or could not be read. Times, such as
*createdAt*, are milliseconds since 1970.

Text in a result is valid UTF-8. Where the bytes were not, the same name with
*Base64* after it, such as *stdoutBase64*, stands beside it with the exact
bytes.

A command's own failure is a result, not an error. *exitCode* is as a shell
would give it, 128 and more for a *signal*. *timedOut* says that sbx killed it.
*oomKilled* and *pidsExhausted* say that the computer met that limit while the
command ran, and *diskFull* that it failed with a file system all but full.

# HANDLES

*shell.start* gives a *processId*, and *terminal.open* a *terminalId*. Later
calls put it at the top level, beside *computerId*. A handle works on any
connection, but only on its computer and for the account and task that made it.

# KEYS

A call with a *key* does not run twice. For an hour after it has ended, the same
call from the same account and task gets the first one's reply, and while it
runs, waits for it. Another call with that key on that computer is a *conflict*.
If the reply is no longer kept, or the call was a stream, the repeat is
*outcome_unknown*. Each repeat is authorized and recorded.

Of management calls, *computer.create* keeps its key as *sbx-spawn*(1) says. A
repeated call that mints a token is *outcome_unknown*, since the token is not
kept. The others that change rules, keys or tokens get their first reply, as
does *image.remove*. A repeated pull or import is done again. The rest change
nothing when repeated.

# LOCAL

*local* is the caller's own machine, and has the capabilities *shell*, *file*
and *port*. It needs *allowLocal*: *sbx-route* sends that only with
*--allow-local*, and the other commands always. No service runs such a call. The
router authorizes and records it, and replies with leave to run it:

```
{"id":1,"local":{"callId":"...","caller":{"account":"alice"}}}
```

The client runs its own copy of the call in an *sbx-devd*(1) of its own, whose
handles end with the client. Then it reports how that went, without any output,
in a line that has no reply:

```
{"outcome":"CALL-ID","summary":{"ok":true,"result":{"exitCode":0}}}
```

# STREAMS

An action marked Streams may be called with *"stream":true*, on a connection
that awaits no other reply. One reply line comes. If it is an error, the
connection ends. Otherwise both sides go on in frames: a channel in 1 byte, a
length in 3 bytes, big-endian, and that many bytes.

[[ *Channel*
:[ *Sent by*
:< *Carries*
|  0
:  the caller
:  input, keys, an uploaded tree, bytes to a port
|  1
:  the other end
:  output, a downloaded tree, bytes from a port, records
|  2
:  the other end
:  standard error
|  3
:  the other end
:  the closing reply, as JSON without an id; it is the last


An empty frame ends its channel, and shutting down your sending side ends
channel 0. Frame boundaries mean nothing on channels 0 to 2. A side that does
not read holds up the sender. Closing the connection kills the command and all
that it started.

The first reply of a streamed command has its handle, for *shell.signal* or
*terminal.resize* on another connection. The closing reply says how it ended.

# TREES

*file.upload* and *file.download* carry one file or folder, as entries. Each is
a header of 8 bytes, big-endian: kind (1), length of the name (1), permissions
(2) and size (4). The name follows, and then _size_ bytes.

[[ *f*
:< a file; *b* entries follow, and then *e*
|  *b*
:  up to 1 MiB of the file's bytes
|  *d*
:  a folder; its entries follow, and then *e*
|  *l*
:  a symbolic link, whose bytes are its target
|  *e*
:  the end of the file or folder that is open


The first entry is *f* or *d*, and has no name: the receiver chooses it. A name
has no slash or NUL, and is not one dot or two. Folders nest at most 256 deep.

# ERRORS

Programs should read *code*; *message* is for people, and names the tool and
action. Where the router finds several faults, it gives the first in this list.

*invalid_request*
	Not JSON; an unknown tool, action or member; a wrong type or value.

*unauthenticated*
	An empty, unknown, expired or revoked token; a peer inside a computer.

*target_required*
	*computerId* is missing, null or blank.

*local_disabled*
	*local*, or a mount, where *local* was not allowed.

*computer_not_found*
	No computer has this id. A name is not an id.

*not_owner*
	Another account, its computer, or a computer that the token was not given.

*computer_destroyed*
	It has been removed.

*computer_offline*
	It is not running; *state* says what it is.

*provider_missing*
	Its provider is not installed.

*capability_missing*
	With *required*, *available*, and *layer*: *router* or *device*.

*handle_invalid*
	Missing, closed, or of another computer, account or task.

*policy_denied*
	The policy refused or failed, or *sbx-authz* did not answer.

*audit_unavailable*
	The call could not be recorded, and did not run.

*outcome_unknown*
	The call was sent, and may have run. See KEYS for a safe retry.

*not_found*
	No such file, text, template or token; nothing listens on the port.

*permission_denied*
	The system refused, or it goes past the token's ceiling.

*conflict*
	It exists already, is in the wrong state, or the key was used otherwise.

*timeout*
	Something that sbx waited for did not come.

*limit_exceeded*
	One of the limits below, a quota, or a full disk.

*unsupported*
	sbx or this host cannot do it.

*internal*
	Anything else.

*computer_revoked*, *egress_unavailable*, *stale_ref* and *dialog_open* are
reserved: nothing gives them.

# LIMITS

[< *What*
:[ *At most*
|  A call's line
:  16 MiB
|  A reply's line; a closing reply
:  64 MiB; 64 KiB
|  Nesting of JSON; values in a line
:  32; 200000
|  *id*, *key*, *computerId*, a handle, a map's key
:  256 bytes
|  A numeric *id*, any number
:  2^53
|  A string; a path
:  131071; 4095 bytes
|  Members of a list of strings; of another list or a map
:  16384; 4096
|  The recorded arguments of a call
:  256 KiB
|  Unanswered calls, after which a connection is not read
:  256, or 16 MiB
|  Connections of a unix user other than the operator
:  2048
|  *local* calls that await their outcome, on a connection
:  1024
|  The router's wait for *sbx-authz* or *sbx-audit*
:  5 s
|  Commands running on a computer
:  512
|  Handles on a computer; the oldest ended one gives way
:  256
|  Output kept for a handle; the oldest gives way
:  1 MiB
|  Input that a command has not read yet
:  16 MiB
|  Keys on a computer; their kept replies
:  100000; 16 MiB
|  A file after *file.edit*
:  32 MiB
|  The wait of *port.connect*
:  5 s
|  A page of *computer.list* or *token.list*
:  256 rows


The bounds of single arguments are under ACTIONS, and quotas in *sbx.json*(5).

# AUDIT RECORDS

Every record has *kind*, *at* in milliseconds, *seq*, which counts from 1, and
*hash*; see *sbx-audit*(1). Members that do not apply are left out.

*call*
	*tool*, *action*, *computerId*, the handles, *account*, *taskId*,
	*tokenId*, *callId*, and *verdict*: *allow*, or *deny* with an error code
	as *reason*. *args* holds the arguments marked as recorded. Merged
	refusals have only *account*, *verdict*, *reason* and *count*.

*outcome*
	Follows an allowed call, with its *callId*, *computerId*, *account* and
	*taskId*; *ok*, or the error's *code*; *durationMs*; *exitCode* and the
	flags that say how a command ended; and *madeTokenId*, *revokedTokenId*,
	*madeComputerId* or *madeSnapshotId*. It is missing if a service was killed first. With the code
	*audit_unavailable*, the call did not run.

*egress*
	A connection or a refusal: *connectionId*, *target*, *port*, *verdict*, and
	a *reason* from *sbx-egressd*(1); *bytesOut* to the server and *bytesIn*
	from it; *latencyMs* until it was connected, and *durationMs*. *at* is its
	end. A computer's has *computerId*, its owner as *account*, and the
	*taskId* and *tokenId* that made it. A proxy token's has its tenant,
	session and id in those three. Merged refusals have a *count*.

*lifecycle*
	What no call asked for, with *computerId* and its owner as *account*. The
	*action* is *setup* or *command*, with that command in *args*, before it
	runs; or *stop* or *remove*, with a *reason* from *sbx-spawn*(1).

*retention*
	Records up to the seq *through*, whose hash was *throughHash*, were
	removed.

So records hold commands as typed, paths, and the names of variables. They never
hold file contents, input, output, typed keys, the values of variables or
secrets, tokens or error messages.

# ACTIONS

The types of arguments: a *string* or *path* has no NUL; *text* may hold
anything; a *name* is as in *sbx*(7); a *flag* is true or false; a *size* is
bytes and a *duration* milliseconds, or either is a string such as "4M" or
"30s"; a *map* is an object. A command takes either *command* or *argv*.
Relative paths start at _/workspace_. A path cannot lead through the links in
_/proc_ to what a process holds open, such as _/proc/PID/fd/N_.

Streams marks the actions that may be a stream; Frugal, those that work above
the disk quota of *sbx.json*(5); and Rescue, those for which the operator is
exempt from *sbx-policy*(5).

For more on *browser*, see *sbx-browser*(1); on *desktop*, *sbx-desktop*(1).

; man/reference.c puts the actions here.

# EXAMPLES

A background command, on the bare socket:

```
$ id=$(sbx-spawn create)
$ call() {
>   jq -nc --arg id "$id" "{id: 1, computerId: \\$id, tool: \\"shell\\", $1}" |
>     socat -t 60 - "UNIX:$SBX_HOME/run/route.sock"
> }
$ handle=$(call 'action: "start", args: {command: "echo hi"}' | jq .result.processId)
$ call 'action: "wait", processId: '"$handle" | jq -c .result
{"running":false,"exitCode":0}
$ call 'action: "read", processId: '"$handle" | jq -c '.result | {stdout, cursor}'
{"stdout":"hi\\n","cursor":3}
```

# SEE ALSO

*sbx*(7), *sbx-route*(1), *sbx-devd*(1)
