sbx-exec(1)

# NAME

sbx-exec - run a command or a shell on a computer

# SYNOPSIS

*sbx-exec* [_OPTION_]... _ID_ [[--] _CMD_...]

# DESCRIPTION

Runs _CMD_ on the computer _ID_, and carries its standard input, output and
error as bytes. The words of _CMD_ go as they are, through no shell. No
descriptor or terminal of yours enters the computer, and no variable but those
that you name.

Without _CMD_ it runs bash, or sh where there is none: on a terminal if standard
input is one, and otherwise reading commands from standard input.

*sbx-exec* returns when _CMD_ exits. What _CMD_ left in the background goes on
running, and its later output is discarded. If *sbx-exec* is killed or loses its
connection first, _CMD_ and all that it started are killed.

SIGINT, SIGTERM, SIGHUP and SIGQUIT are passed on to _CMD_ and all that it
started. They are killed if _CMD_ has not ended after 2 seconds, at a second
signal, and with a terminal at once.

# OPTIONS

*--cwd* _DIR_
	The folder to start in; by default _/workspace_.

*--env* _K_[=_V_]
	Set a variable; without a value, to yours. May be repeated.

*--timeout* _D_
	Kill the command and all that it started after this long. By default
	there is no limit.

*-t*, *--tty*
	Run it on a new terminal, which follows your window's size and gets your
	*TERM*. Its standard error then comes with its output.

*-n*, *--no-stdin*
	Give it no input, and leave yours unread, as a *while read* loop needs.

# EXIT STATUS

That of the command, or:

[[ 2
:< a wrong call of *sbx-exec* itself
|  124
:  the time ran out
|  125
:  sbx failed or refused, and says why
|  126
:  the command cannot be run
|  127
:  the command was not found
|  128 + _N_
:  signal _N_ ended it; 141 if the reader of your output went away


A line on standard error tells when the computer's memory or process limit was
reached, or one of its disks is full.

# LIMITS

Arguments must be UTF-8. Their size, and the number of commands that a computer
runs at once, are under LIMITS in *sbx-protocol*(7). Input and output have no
limit.

# FILES

None but the router's socket; see *sbx*(7).

# EXAMPLES

Files stay from one command to the next:

```
$ id=$(sbx-spawn create)
$ echo hello | sbx-exec "$id" -- sh -c 'cat >note'
$ sbx-exec --env WHO=you "$id" -- sh -c 'echo "$(cat note), $WHO, in $PWD"'
hello, you, in /workspace
$ sbx-exec --timeout 100ms "$id" -- sleep 60 || echo "status $?"
status 124
```

# SEE ALSO

*sbx*(7), *sbx-run*(1), *sbx-spawn*(1)
