sbx-route(1)

# NAME

sbx-route - carry each call to the computer that it names, or refuse it

# SYNOPSIS

*sbx-route* [*--allow-local*] [*--task* _T_]++
*sbx-route tools* [*--json*]++
*sbx-route serve* [*--check*]

# DESCRIPTION

Without a command, *sbx-route* is the filter to give to an agent: calls on
standard input, replies on standard output, as *sbx-protocol*(7) describes them.
At the end of its input it waits for the replies that it owes.

A call never falls back to this machine, to the computer used last, or to any
other.

# OPTIONS

*--allow-local*
	Let calls name *local*, and so run on this machine with your rights and
	no sandbox. Calls that mount a folder need it too.

*--task* _T_
	The task that calls are made for. A token that has a task overrides it.

# COMMANDS

*tools*
	List every action. With *--json*, each row has *tool*, *action*,
	*description*, *needs*, *targeted*, *handles*, *streams*, *result*, and
	in *args* the JSON Schema of its arguments.

*serve*
	Be the router, through which every command's calls go; see
	*sbx-services*(1).

# EXIT STATUS

As in *sbx*(7). A refused call is a reply, not a failure: the filter still
exits 0.

# LIMITS

See *sbx-protocol*(7). The filter carries no streams, and answers them
*unsupported*. Calls run side by side, so wait for one's reply before you send
another that depends on it.

# FILES

_RUN/route.sock_
	The router's socket.

# EXAMPLES

```
$ id=$(sbx-spawn create)
$ jq -nc --arg id "$id" '{id: 1, tool: "shell", action: "exec",
>     computerId: $id, args: {command: "uname -s"}}' |
>   sbx-route | jq -c .result
{"exitCode":0,"stdout":"Linux\\n","stderr":"","truncated":false}
$ echo '{"id":2,"tool":"shell","action":"exec","args":{"command":"id"}}' |
>   sbx-route | jq -r .error.code
target_required
```

# SEE ALSO

*sbx*(7), *sbx-protocol*(7), *sbx-authz*(1)
