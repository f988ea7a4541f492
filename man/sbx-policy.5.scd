sbx-policy(5)

# NAME

sbx-policy - the operator's rules for calls, in jq

# SYNOPSIS

_ETC/policy.jq_

# DESCRIPTION

If this file exists, it is a *jq*(1) program that is run for each call that the
other checks of *sbx-authz*(1) have allowed. It can only refuse more.

The call is allowed if the program gives exactly one *true*. A string refuses
it, and is told to the caller as the reason. Anything else refuses it too:
another value, none, several, an error, or running out of time or memory. The
code is *policy_denied*.

Management calls are judged too, such as the *computer.list* by which a command
looks up a name. The operator's calls are exempt only for the actions marked
Rescue in *sbx-protocol*(7), so that a bad policy can be seen and undone.

A change counts from the next call. A file that cannot be read or compiled
leaves the last good policy in force. If the service has had none since it
started, it refuses every call.

Connections are not calls, and are not judged; the calls that allow them are.

# INPUT

*tool*, *action*, *args*
	The call, once checked. *args* is always there, with sizes in bytes and
	durations in milliseconds, and without defaults. It holds what the audit
	leaves out, such as file contents, but not the values of secrets, nor proxy
	tokens and their keys. Rules are as the caller spelt them. A create that
	names a *warmpool* and no *template* gets that pool's.

*computerId*, the handles, *key*, *stream*
	If the call has them.

*account*, *operator*
	Who calls, and whether as the operator.

*taskId*, *tokenId*
	If the caller has them. A caller chooses its own task, unless its token
	has one.

*computer*
	If the call names one: *computerId*, *name*, *state*, *provider*,
	*template*, *owner*, *capabilities* and *labels*. Its maker chose the name
	and the labels. For *local*: only *computerId*, *provider* and
	*capabilities*.

A command is in *args.command* or *args.argv*, and *terminal.open* runs commands
too. In jq a missing member is null, null equals null, and null is less than any
number: say what is allowed, and refuse the rest.

# LIMITS

The program has no environment, opens no file and imports no module. It has
512 MiB of memory, 2 seconds of processor time to compile, and for each call the
*deadline* of *sbx.json*(5). Calls are judged one at a time, so a slow policy
slows everyone. For what a policy cannot prevent, see *sbx-security*(7).

# EXAMPLES

More are installed in _share/doc/sbx/policies/_. Try a policy, and then put it in force:

```
$ cat >policy.jq <<'END'
> if .computerId == "local" then "use a sandbox"
> elif .tool == "token" then .operator
> else true end
> END
$ echo '{"tool":"file","action":"list","computerId":"local"}' |
>   sbx-authz check --policy policy.jq | jq -r .error.message || true
file.list: the policy refuses it: use a sandbox
$ mkdir -p "$SBX_HOME/etc" && mv policy.jq "$SBX_HOME/etc"
$ sbx-exec local -- true || echo "status $?"
sbx-exec: shell.exec: the policy refuses it: use a sandbox (policy_denied)
status 125
```

# SEE ALSO

*sbx*(7), *sbx-authz*(1), *jq*(1)
