sbx-template(5)

# NAME

sbx-template - what a new computer is like

# SYNOPSIS

_ETC/templates/NAME.json_

# DESCRIPTION

A template is one JSON object, which *--template* _NAME_ chooses. It is read at
a create. A change leaves existing computers alone, but for those that wait in a
pool. Without a file of that name, *default* is built in:

```
{
  "description": "A shell, files and ports, on the host's /usr.",
  "capabilities": ["shell", "file", "port"],
  "limits": { "memory": "4G", "pids": 1024 },
  "limitsWherePossible": true
}
```

So are *browser*, which adds the capabilities *browser* and *cdp*, and *desktop*,
which also adds *desktop* and sets *DISPLAY*. In a pool, a computer that has
these waits with Chromium and its display running.

A template gives defaults, which a caller's options override, upward too. To
bound those, tie the account to its templates, or use a token's ceiling or a
policy.

A broken file is treated as under CONFIGURATION in *sbx*(7). While its last good
content is in use, each create warns.

# MEMBERS

All may be left out.

*description*
	For people.

*capabilities*
	A list; see *sbx*(7). By default the built-in template's.

*env*
	Variables for all commands, as an object of strings.

*envVarsInjectionPolicy*
	What a create may do with *--env* and *--secret*. *Overrides*, the default:
	anything. *Allowed*: add variables, but change none of the template's.
	*Disallowed*: nothing. A single command can still be given others.

*labels*
	An object of strings. A create or fork adds to them, and cannot change them.

*image*
	By default *host*. It is found among the operator's images and snapshots,
	and pulled as the operator if it is missing.

*volumes*
	A list of _NAME_:_DST_[:*ro*]. Each account has volumes of its own.

*setup*, *setupTimeout*
	A shell command that runs once, before a new computer takes calls or waits
	in a pool, and needs no capability. If it fails or takes longer, by default
	than 10m, so does the create. What it leaves in the background goes on,
	until the first stop. In a pool it sees only the template's variables and
	rules.

*command*, *ttl*, *idleTimeout*, *ttlSecondsAfterFinished*, *shutdownPolicy*
	As the options in *sbx-spawn*(1). They count from the claim.

*allow*, *allowPrivate*
	Lists of rules and of private networks, as in *sbx-egressd*(1), but no
	files. Whoever may use the template gets them, whatever a token's own
	*--allow* says.

*limits*
	Any of *memory*, *cpus*, *pids* and *disk*, as the options in *sbx-spawn*(1).
	One that it leaves out is the built-in template's, where that can be
	enforced.

*limitsWherePossible*
	If true, a limit of this template for which the host has no cgroup is
	dropped; otherwise it fails the create. By default false.

*provider*, *runtime*
	Only *native*, which has no runtimes.

# TIES

*templates* in *sbx.json*(5) ties an account to a list of templates. It can then
use no others, and cannot loosen these. A create may lower a limit, drop
capabilities, shorten the lifetime, and give secrets for hosts that the template
allows. It is *permission_denied* for anything more: a higher limit, another
capability, host, private network, image or command, a mount or a volume. So are
*sbx-egressd allow*, an *update* of a lifetime that the template sets, and a *fork*
of a computer from before the tie.
A *snapshot*, which can be exported, needs a computer with *file* or *shell*.

# EXAMPLES

```
$ mkdir -p "$SBX_HOME/etc/templates"
$ echo '{"env": {"CI": "1"}, "limits": {"pids": 100}, "setup": "mkdir out"}' \\
>   >"$SBX_HOME/etc/templates/ci.json"
$ sbx-run --template ci -- sh -c 'echo $CI; ls'
1
out
```

# SEE ALSO

*sbx*(7), *sbx-spawn*(1), *sbx.json*(5)
