sbx(7)

# NAME

sbx - sandboxed computers for AI agents

# DESCRIPTION

sbx gives an agent a shell, files, ports, a browser and a desktop on a sandbox.
Every call names its computer, is authorized twice, and is on record before it runs. There is no
program named sbx, but one for each job:

[[ *sbx-run*(1)
:< one command on a throwaway computer
|  *sbx-spawn*(1)
:  make, pause, copy and remove computers; pools and mounts
|  *sbx-exec*(1), *sbx-cp*(1), *sbx-port*(1)
:  commands, files and ports
|  *sbx-cdprelay*(1)
:  a computer's browser, for Playwright and Puppeteer
|  *sbx-image*(1)
:  pull, import and export images
|  *sbx-browser*(1), *sbx-desktop*(1), *sbx-cdprelay*(1)
:  Chromium and a display; Playwright and Puppeteer
|  *sbx-egressd*(1)
:  what a computer may reach, and its secrets
|  *sbx-route*(1)
:  an agent's calls, as JSON lines
|  *sbx-authz*(1), *sbx-audit*(1)
:  tokens, and the record
|  *sbx-services*(1)
:  start and stop the services
|  *sbx-devd*(1), *provider-native*(8)
:  what a computer is made of

# CONCEPTS

*computer*
	A sandbox, with a UUID for its id. It sees an image, by default the
	host's _/usr_, has files of its own, and reaches only the hosts that it was
	allowed.
	Commands run as its root, in _/workspace_, with *PATH*, *HOME*, *USER*,
	*LANG* and *SBX_PROXY* set.

*local*
	In place of an id: your own machine, with your rights, folder and
	environment, and no sandbox.

*call*
	One action of one tool, such as *shell.exec*; see *sbx-protocol*(7). The
	commands are made of calls, and so is management.

*capability*
	What a computer may be asked to do: *shell* (with terminals), *file*,
	*port*, *browser*, *desktop*, and *cdp* for the browser's own protocol.
	Callers also have rights, which errors name as
	capabilities: *create*, *manage* and *operator*.

*account*
	Who calls, and who owns a computer: the unix user, or a token's account.

*task*
	An optional name for one piece of an account's work. Handles and keys
	belong to an account and task; computers only to an account.

*token*
	A secret that acts as an account, under a ceiling; see *sbx-authz*(1).

*operator*
	Root, the user that the services run as, or a member of *sbx-admin*,
	without a token. The operator has no quotas but the rates of egress, sees
	all computers and records, mints tokens for any account, and opens private
	addresses.

# FOLDERS

The pages call sbx's folders _ETC_, _STATE_, _RUN_ and _LOG_. A command uses the
first of these sets that applies:

*SBX_HOME* is set
	Its subfolders _etc_, _state_, _run_ and _log_. Each *SBX_HOME* is an
	installation of its own, with its own services. As an absolute path it
	may have 450 bytes.

You may connect to _/run/sbx/route.sock_
	The system's: _SYSCONFDIR/sbx_, _/var/lib/sbx_, _/run/sbx_, and the
	journal.

Otherwise
	Yours: _~/.config/sbx_, _~/.local/state/sbx_, and in that _run_ and _log_.

# ENVIRONMENT

*SBX_HOME*
	See above.

*SBX_TOKEN*
	Act as this token. An empty one is *unauthenticated*.

*XDG_CONFIG_HOME*, *XDG_STATE_HOME*
	In place of _~/.config_ and _~/.local/state_. The user units know only the
	usual state folder.

*SBX_SYSTEM*
	Makes a service use the system's folders. The system units set it.

# CONFIGURATION

None is needed. _ETC_ may hold *sbx.json*(5), *sbx-policy*(5) and
*sbx-template*(5) files, each UTF-8 and at most 1 MiB. JSON has no comments. A
change counts without a restart. An unknown key is an error that names the file
and line. When a file breaks, a running service keeps its last good content;
*sbx-services reload* says what is wrong.

# CONVENTIONS

- Every program has *-h*, *--help* and *--version*.
- A command that makes something prints its id, or the token, and nothing else.
  One that lists prints a table, or with *--json* JSON lines.
- A failure prints _program_: _message_ (_code_) on standard error, and exits 1.
  The codes are in *sbx-protocol*(7). A wrong call exits 2. *sbx-run* and
  *sbx-exec* have statuses of their own.
- An _ID_ may be the name of one of your computers. In a call it may not.
- Sizes are like 512M, 2g or 1.5GiB, in powers of 1024. Durations are like 90
  (seconds), 250ms, 30s, 10m, 4h or 7d.
- An option that takes a list may be repeated, or split by commas; *--env* may
  only be repeated.
- A name is up to 128 letters, digits and marks of \_.-@+$, and does not start
  with a dash or a dot.
- In examples, *$* starts a command, *>* continues it, and three dots stand for
  output that varies. Those that write configuration need *SBX_HOME* set.

# INSTALLING

sbx runs from its build, with _out/bin_ on *PATH*. The build needs autoconf,
automake, GNU make, pkg-config, scdoc, glibc 2.36, libuv, libjq, SQLite, OpenSSL
3, libseccomp, c-ares, llhttp, libpsl, libidn2, libnftnl, libmnl, libcurl,
libarchive, ISA-L, zstd, libgit2, xcb and xkbcommon, which *./quickstart* installs
on Debian. What the host needs is in
*provider-native*(8). To install:

```
autoreconf -i && ./configure --sysconfdir=/etc && make
sudo make install
```

That is enough: the first command starts a user's services. The units add
cgroups for limits (see LIMITS in *sbx-spawn*(1)), and need systemd 250.

## For one user

```
systemctl --user enable --now sbx.target
loginctl enable-linger     # so that computers outlive your last logout
```

The units take over from services that a command has started.

## For the system

```
sudo systemd-sysusers
sudo systemd-tmpfiles --create sbx.conf
sudo systemctl daemon-reload
sudo systemctl enable --now sbx.target
sudo usermod -aG sbx-users alice
sudo usermod -aG sbx-users,sbx-admin bob
```

The services run as the user *sbx*, which must be able to read _ETC_; only the
provider is root. From their next login, members of *sbx-users* may call, each as
an account of their own. Those who are also in *sbx-admin* are operators.

With either kind of unit, restarting _sbx.target_ leaves computers running, and
stopping _sbx-computers.service_ ends them.

# EXAMPLES

An installation of its own, for a trial:

```
$ export SBX_HOME=$PWD/trial
$ sbx-run -- id -un
root
$ sbx-services stop
$ ls trial
etc
log
run
state
```

# SEE ALSO

*sbx-protocol*(7), *sbx-security*(7), *sbx-performance*(7), *sbx-hacking*(7)
