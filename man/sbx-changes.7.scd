sbx-changes(7)

# NAME

sbx-changes - review a computer's changes to your files before they land

# SYNOPSIS

*sbx-spawn diff* [*--mount* _DIR_] [*--json*] _ID_ [_PATH_...]++
*sbx-spawn diff* [*--mount* _DIR_] *--bundle* _ID_++
*sbx-spawn apply* [*--mount* _DIR_] _ID_ [_PATH_...]

# DESCRIPTION

With *--here*, or a copy-on-write *--mount*, a computer works on a folder of the
host, and the host's files do not change. The folder need not be a repository.
Both commands work whether the computer is running, paused, stopped or crashed.
Pause one that is still writing, to apply just what you reviewed.

*diff* prints the changes as a patch that *git apply* takes in that folder.

*apply* writes them there, with your own rights. It checks every path before it
writes any, and each file appears whole or not at all. It follows no link, and
makes no set-id or special file. A link that it makes may point anywhere. What
was applied is no longer a change, and later work goes on from it.

As for git, a change is to a file's content, to whether it is executable, or to
a symbolic link. A new folder comes with its first file, and a deleted one goes
with its last. A file that is replaced keeps its other permissions. FIFOs and
sockets are skipped.

A _PATH_ is a file or a folder, from the top of the mount, or absolute on either
side.

Under a token, *diff* needs the capability *file*, and *apply* also *--manage*.

## What is skipped

Every path with a _.git_ component, in any case, is skipped. So are files that
git ignores, by the host's rules or by the computer's; standard error says how
many. To have one, name it, or a folder above it that is ignored. A file that
the host's repository tracks is never ignored.

## Conflicts

You can go on working in the folder. A path that both sides have changed since
the computer was made, and not to the same content, is a conflict. So is a file
in the place of a folder that still holds something, and the reverse.

*apply* then writes nothing, and fails with *conflict*. The patch leaves your
version alone, and adds the computer's as _PATH.sbx-conflict_. To go on, name
the other paths, or merge the two and copy the result into the computer with
*sbx-cp*(1): a path that is the same on both sides is no change.

The host's files are known by their times and sizes. So one that was only
touched counts as changed, unless git's index still tells what it held.

## Control characters

Names are quoted. On a terminal, a line that holds a control character is shown
with it as _\\xNN_. Elsewhere that file gets a binary patch, which is exact.

# OPTIONS

*--mount* _DIR_
	Which copy-on-write mount, by its folder on either side. Of several, the
	default is the one that holds the current folder, or else _/workspace_.

*--json*
	Print a row a path: *path* (and *pathBase64* if it is not UTF-8); *status*,
	which is _added_, _modified_, _deleted_ or _conflict_; and of the computer's
	version *type* (_file_ or _link_), *size* and *executable*.

*--bundle*
	Print the commits that the computer made, as a bundle for *git fetch*. It
	has those of its branches, tags, stash and HEAD that the host lacks. Only
	objects and refs are read from the computer's _.git_, which must be at the
	top of the mount: never its configuration or hooks.

# EXIT STATUS

As in *sbx*(7). A conflict does not make *diff* fail. *--bundle* fails with
*not_found* where there is no new commit, and so does *apply* for a _PATH_ that
neither side has.

If a write fails, as on a full disk, *apply* stops there and says so. *diff*
then shows what is left.

# LIMITS

[[ files in a copy-on-write folder; changed paths
:> 2,000,000
|  depth of folders
:  256
|  one file
:  1 GiB
|  the files of one *apply* or bundle
:  4 GiB
|  the files of one patch, on both sides
:  512 MiB


Ignored files count only as paths. *--json* also lists new files of any size.

Making the computer takes one *stat*(2) for each file in the folder.

The repository must be one that libgit2 reads: not with SHA-256 ids, reftable,
or a split or sparse index.

# THE STREAM

*computer.diff* and *computer.apply* carry records in both directions. A record
is a kind (1 byte); the size of its text and a mode (4 bytes each); a size, an
inode, a ctime and an mtime in nanoseconds (8 each); a git blob id (20); and the
text. Numbers are big-endian. The text is a path and a NUL, but for *d*, *e* and
*g*. A mode of 0 means that there is no such file.

The provider begins with a list, in no order:

[[ *b*, *a*
:< the base of the next path: as it was at the create, or by the id that was applied
|  *n*
:  a path as the computer has it, which may be the same
|  *x*
:  a folder that is too deep to list
|  *e*
:  the end of the list


Then the caller asks:

[[ *r*
:< a file's content, which comes as *d* records of up to 256 KiB and an *n*
|  *l*
:  only that *n*
|  *g*
:  a list of what the computer wrote in _.git_
|  *a*
:  in *computer.apply*: the host now has this mode, size and id
|  *e*
:  the end, at which the *a* records are kept


# FILES

_STATE/changes/ID.N.patch_, _STATE/changes/ID.N.bundle_
	What *sbx-run*(1) saved of mount number _N_. With the system service they
	are in _~/.local/state/sbx/changes_. Nothing deletes them.

_STATE/native/computers/ID/manifest.N_
	The base, as *b* and *a* records.

_$TMPDIR_, or _/var/tmp_
	Holds the changed files while a command runs.

_BINDIR/sbx-changes_
	The program behind *diff* and *apply*. *sbx-run* calls its *save*.

# EXAMPLES

Review a change, and let it land:

```
$ mkdir project && cd project && echo one >notes.txt
$ git init -qb main && git add . && git config user.name A
$ git config user.email a@example.com && git commit -qm first
$ id=$(sbx-spawn create --here)
$ sbx-exec "$id" -- sh -c 'echo two >>notes.txt; echo 1 >scratch'
$ sbx-spawn diff "$id" notes.txt
diff --git a/notes.txt b/notes.txt
index ... 100644
--- a/notes.txt
+++ b/notes.txt
@@ -1 +1,2 @@
 one
+two
$ sbx-spawn apply "$id" notes.txt
$ sbx-spawn diff --json "$id" | jq -r '.status + " " + .path'
added scratch
```

Take its commits as a branch:

```
$ sbx-exec "$id" -- git commit -qam 'Add a line'
$ sbx-spawn diff --bundle "$id" >../work.bundle
$ git fetch -q ../work.bundle HEAD:agent
$ git log --format=%s agent
Add a line
first
```

# SEE ALSO

*sbx*(7), *sbx-spawn*(1), *sbx-run*(1), *git-apply*(1), *git-bundle*(1)
