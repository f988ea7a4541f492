sbx-template(5)

# NAME

sbx-template - what a new computer is like

# SYNOPSIS

_ETC/templates/NAME.json_

# DESCRIPTION

A template is one JSON object, which *--template* _NAME_ chooses. It is read at
a create, and a change leaves existing computers alone. Without a file of that
name, *default* is built in:

```
{
  "description": "A shell, files and ports, on the host's /usr.",
  "capabilities": ["shell", "file", "port"],
  "limits": { "memory": "4G", "pids": 1024 },
  "limitsWherePossible": true
}
```

A template gives defaults, which a caller's options override, upward too. To
bound those, use a token's ceiling or a policy.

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

*allow*, *allowPrivate*
	Lists of rules and of private networks, as in *sbx-egressd*(1), but no
	files. Whoever may use the template gets them, whatever a token's own
	*--allow* says.

*limits*
	Any of *memory*, *cpus* and *pids*, as the options in *sbx-spawn*(1). One
	that it leaves out is the built-in template's, where that can be enforced.

*limitsWherePossible*
	If true, a limit of this template that the host cannot enforce is
	dropped; otherwise it fails the create. By default false.

*provider*, *image*
	Only *native* and *host*.

# EXAMPLES

```
$ mkdir -p "$SBX_HOME/etc/templates"
$ echo '{"env": {"CI": "1"}, "limits": {"pids": 100}}' \\
>   >"$SBX_HOME/etc/templates/ci.json"
$ sbx-run --template ci -- printenv CI
1
```

# SEE ALSO

*sbx*(7), *sbx-spawn*(1)
