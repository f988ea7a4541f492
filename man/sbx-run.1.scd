sbx-run(1)

# NAME

sbx-run - run one command on a throwaway computer

# SYNOPSIS

*sbx-run* [_OPTION_]... [--] [_CMD_...]

# DESCRIPTION

Makes a computer, and runs _CMD_ on it as *sbx-exec*(1) would. When *sbx-run*
ends, even by SIGKILL, the computer and its files are removed; the removal may
finish after *sbx-run* has exited. Nothing of the current folder is inside,
unless *--here* puts it there. From its second use on, the computer comes from a
warm pool.

Changes to a copy-on-write mount are not applied. They are saved as a patch, and
commits as a bundle, in private files whose paths go to standard error; see
*sbx-changes*(7). That holds also after a failure, a timeout, an expiry or Ctrl-C,
but not after SIGKILL. If they cannot be saved, the computer is kept, and
*sbx-run* gives its id. Neither changes the exit status.

If standard error is a terminal, it ends by saying which hosts the command was
refused, and which option would allow them.

# OPTIONS

*--cwd* _DIR_, *--timeout* _D_, *-t*, *--tty*, *-n*, *--no-stdin*
	As in *sbx-exec*(1).

It also takes all CREATE OPTIONS of *sbx-spawn*(1), such as *--memory*,
*--allow* and *--secret*.

# EXIT STATUS

As *sbx-exec*(1). A computer that cannot be made is 125.

# LIMITS

Those of *sbx-spawn*(1) and *sbx-exec*(1). The services must be able to see the
process of *sbx-run*, so it cannot run in a PID namespace above or beside
theirs.

# FILES

_ETC/templates/default.json_
	What the computer is like, unless *--template* names another; see
	*sbx-template*(5).

# EXAMPLES

Build and run a project, with a time limit:

```
$ echo 'int main(void) { return 3; }' >main.c
$ tar c main.c | sbx-run --timeout 1m -- sh -c 'tar x && cc main.c && ./a.out' ||
>   echo "status $?"
status 3
```

# SEE ALSO

*sbx*(7), *sbx-exec*(1), *sbx-spawn*(1), *sbx-changes*(7), *sbx-egressd*(1)
