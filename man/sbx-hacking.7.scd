sbx-hacking(7)

# NAME

sbx-hacking - how sbx is built, and how to change it

# LAYOUT

[[ _bin/PROGRAM/_
:< one folder a program, one job a file
|  _lib/_
:  what programs share; they never include each other
|  _man/_
:  this manual, in scdoc
|  _etc/_
:  the default template, which is compiled in, and example policies
|  _systemd/_
:  the parts that the system and user units are assembled from
|  _tests/_
:  bats suites, _unit/_, _fuzz/_, _clients/_, _rig/_ and _bench/_
|  _out/_
:  what *make* builds, in the shape of an installation

# FIVE RULES

. *A computer is an sbx-devd at the end of a connection.* Tools are written once,
  there. A provider only starts and ends it.
. *Nothing is guessed, and nothing falls back*: not the target, the way out or
  the isolation. What cannot be done as asked fails with a typed error that
  names the cause and the cure.
. *Control is JSON lines; bulk is bytes.* Streams never pass through the JSON
  parser.
. *Whatever comes out of a computer is hostile*, its *sbx-devd* included:
  replies, names, trees, sizes and timing.
. *Any service may be killed at any instant.* Computers outlive services. State
  is in SQLite and on disk, and a restart reconciles the two.

# THE WAY OF A CALL

```
 sbx-run, sbx-exec, sbx-cp, sbx-port, the sbx-route filter
                        |
     sbx-authz <--- sbx-route ---> sbx-audit
      may it?         |    |       record it
                      |    +-----> sbx-spawn ---> provider-native
                      v
                  sbx-devd, which checks again
```

_bin/sbx-route/call.c_ is the whole way:

. Check the call against the table of tools.
. Find its computer, by reading *sbx-spawn*'s database.
. Ask *sbx-authz*. Without a policy, leave for one action on one computer stands
  on that connection for up to a second, or until a token call or a policy file
  withdraws it; see _grant.c_.
. Have *sbx-audit* commit the record. A refusal comes this far too.
. Send on the call that was authorized, not the line that was read, with
  *caller* added: to the computer, or to the service that owns a management
  action. Each client has its own connection to each of these.
. Rebuild the reply, or relay the frames, and record the outcome.

# THE WAY OF A COMPUTER

In _bin/sbx-spawn/_, a computer is its row of the database, and every change to
it is a *task*: a recipe of steps, each of which may wait for the provider,
*sbx-egressd* or *sbx-devd*. A computer's tasks run one at a time, and only the
last frees it; see _task.c_.

. _order.c_ settles a template, an image and a claim's arguments into a row,
  within the bounds of _bounds.c_. Its *plan* is what the provider gets at each
  start.
. _warm.c_ offers a waiting computer, or else _create.c_ makes one. _boot.c_ has
  the steps of both.
. _watch.c_ waits, without polling, for a crash, idleness or expiry.
. A task first writes a state or *pending* that tells _reconcile.c_ how to finish
  or undo it.

A snapshot is a layer of the store, and a fork a copy of the upper folder: so
forks of forks get no deeper. _bin/sbx-changes/_ is the client of *diff* and *apply*;
see *sbx-changes*(7).

# THE WAY OF A CONNECTION

. *sbx-spawn* gives *sbx-egressd* a computer's rules and secrets before the
  computer exists, and has them deleted after it is gone.
. The provider's nftables rules send its TCP and DNS to two sockets of
  *sbx-devd*. At their first use, *sbx-spawn* has *sbx-egressd* take them; see
  *sbx-devd*(1). So an unused network costs the service nothing, and the same
  step restarts it after a crash.
. In _bin/sbx-egressd/_, a connection is a *flow*, which goes through phases; see
  _flow.h_. It belongs to a *source*, a computer or a token, and _source.c_ is
  the one matcher for both.
. _tunnel.c_ or _proxy.c_ finds the target, and _dial.c_ resolves it, checks the
  addresses and connects.
. _tunnel.c_ carries bytes, _exchange.c_ HTTP, and _intercept.c_ ends TLS for a
  secret. Bulk goes by *splice*(2), and an idle tunnel holds no buffer.
. _record.c_ keeps each record until *sbx-audit* has acknowledged it.

# THE WAY OF AN IMAGE

. In _bin/sbx-image/_, whatever takes time is a *job*, whose worker blocks and
  builds folders with temporary names; see _job.c_.
. _pull.c_ and _import.c_ are two origins for _manifest.c_, which checks each
  document against the one before.
. _layers.c_ runs two processes a layer: _decode.c_ inflates and hashes, while
  _unpack.c_ writes.
. The worker syncs. Only then does the service rename the folders and commit.
. _collect.c_ deletes what neither its database nor *sbx-spawn*'s names.

# THE LIBRARY

Each header says how its module is used. _libcore.a_ is _lib/\*.c_:

[[ base, undo, error
:< scoped cleanup, buffers, the undo stack, the one list of codes
|  json, text, id, file, paths
:  checked access to libjq's values; small helpers
|  schema, tools, call, options
:  one description for calls, files and command lines
|  loop, child, worker
:  libuv's loop; processes; blocking work in a fork
|  sock, conn, stream
:  sockets and peers; lines and frames; back-pressure
|  rpc, server, launch
:  the calling side; the answering side; starting a service


_lib/client/_ is for commands, _lib/service/_ (configuration, SQLite, SHA-256)
for services, _lib/net/_ for hosts, rules and addresses, _lib/ids/_ for user ids,
_lib/http/_ for reading HTTP, _lib/helper/_ for the programs to which *sbx-devd* hands a tool,
and _lib/tree/_ for trees of files. The wire's limits are in _lib/limits.h_. A program keeps only
the libraries that it uses, since start-up is most of what a client costs.

# ADDING AN ACTION

. Describe it in one of _lib/tools-\*.c_: its parameters, the capability and
  handles that it needs, and which parameters are *audited* or *secret*.
  Validation, both authorizations, the audit, *sbx-route tools* and the
  reference in *sbx-protocol*(7) follow from that.
. Write an *sbx_handler*, and add it to the *routes* in the _main.c_ of
  *sbx-devd* or of the service that the entry names. A handler fails, or else
  answers, now or later. Work that may block goes to a worker.
. For a command, name the action in its *struct sbx_command*: each parameter
  with an *option* becomes one.
. Test it, and put any new option or limit in the manual.

# STYLE

GNU C11, tabs, 100 columns, by _.clang-format_; one thread a process. A file is a
few hundred lines, and opens with its job and whom it trusts. A function fits a
screen. Comments give reasons, order and ownership. Shared names are
*sbx_noun_verb*, and units are in names.

A function returns 0 or -1 and fills its caller's error; callers add context,
and only the top reports. Assert on our bugs, never on input. Memory and
descriptors go with their scope, and changes to the system with an undo stack.
Descriptors are born close-on-exec. Prefer a table to a chain of *if*. Read JSON
only through _lib/json.h_, since libjq aborts on a wrong kind.

# STATE

Each database is SQLite in WAL mode, _STATE/NAME/NAME.db_, and only its own
service writes it. A step that changes the host first records its intent, so
that a restart can finish or undo it.

To change a schema, append to that service's *migrations*; never edit one that
was released. *user_version* counts those applied, each in a transaction. A
database from a newer release is refused untouched. What users must do to
upgrade goes in _CHANGELOG.md_.

# TESTS

*make check* [*SUITES=*"_a b_"]
	Runs _tests/\*.bats_, or only those named, as root or as a user. It names
	what was skipped for want of a component; with *CI* set, that fails.

*make check-full*
	Adds the slow tests, which look at *SBX_TEST_FULL*.

*make fuzz* [*FUZZ=*"_a b_"] [*FUZZ_SECONDS=*30]
	Runs libFuzzer, which takes clang, on each parser in
	_tests/fuzz/_. An input that fails is left in _out/fuzz/_; add it to that
	target's _.seeds_ file, which *make check* replays.

*make lint*
	clang-format, clang-tidy, shellcheck and eslint. *make tidy/*_FILE_ does
	one C file.

*make bench*
	See *sbx-performance*(7).

_.ci/run_
	Builds with warnings as errors, lints, and runs the tests.

Tests drive the real programs, each under an *SBX_HOME* of its own, with the
helpers in _tests/common.bash_. They wait for readiness, never for a fixed time.
A test of a refusal also proves that nothing happened. _tests/manual.bats_ runs
the examples of this manual and of the README, and compares their output.

No test sends traffic off the machine. Those of egress use the servers of
_tests/origin.bash_, whose own name server leads every name to loopback.

The rigs in _tests/rig/_ take root, and each has *up*, *run* and *down*:

[[ _jail_
:< private namespaces and cgroups, which keep daemons off the host
|  _systemd_
:  systemd as PID 1 in a container, with two users
|  _guest_
:  the same in QEMU, for pure cgroup v2
|  _docker_
:  dockerd, as a peer for the benchmark

# SEE ALSO

*sbx*(7), *sbx-protocol*(7), *sbx-security*(7)
