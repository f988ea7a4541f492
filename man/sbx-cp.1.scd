sbx-cp(1)

# NAME

sbx-cp - copy files to, from and between computers

# SYNOPSIS

*sbx-cp* [*-r*] _SRC_... _DST_

# DESCRIPTION

Either side, or both, is _ID_:_PATH_. A colon before any slash marks a computer,
so write _./a:b_ for a file here. A relative or empty _PATH_ starts at
_/workspace_. No shell expands it.

If _DST_ is a folder, each source goes into it under its own name, and _DIR/._
copies the content of _DIR_. Otherwise _DST_ is the copy's name. Several sources
need a folder that exists.

Each file appears whole or not at all. A new one gets the source's permissions
less the umask, without set-id bits; one that is replaced keeps its own. Owners,
times, hard links, holes and extended attributes are not copied.

A symbolic link that you name is followed. One within a folder is copied as a
link, and sockets, FIFOs and devices there are skipped. Whatever a computer
sends, nothing is written outside _DST_; but the links that it sends may point
anywhere.

The computer needs the capability *file*.

# OPTIONS

*-r*, *--recursive*
	Copy folders too.

# EXIT STATUS

As in *sbx*(7). After a source that fails it goes on with the next, and exits 1.
What was copied of a folder before the failure stays.

# LIMITS

Files may have any size, and nothing bounds how much a computer sends. For the
depth of folders, see TREES in *sbx-protocol*(7).

# FILES

_.sbx-RANDOM_
	A file on its way, beside its destination.

# EXAMPLES

```
$ mkdir project && echo one >project/a.txt
$ id=$(sbx-spawn create)
$ sbx-cp -r project "$id":
$ sbx-exec "$id" -- sh -c 'tr a-z A-Z <project/a.txt >result.txt'
$ sbx-cp "$id":result.txt .
$ cat result.txt
ONE
```

# SEE ALSO

*sbx*(7), *sbx-exec*(1)
