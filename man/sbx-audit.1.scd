sbx-audit(1)

# NAME

sbx-audit - read and verify the record of calls and connections

# SYNOPSIS

*sbx-audit ls* [_OPTION_]...++
*sbx-audit head*++
*sbx-audit verify* [*--head* _HASH_]++
*sbx-audit serve* [*--check*]

# DESCRIPTION

Every call, allowed or refused, is committed to the audit before it is sent on.
One that cannot be recorded does not run. *sbx-egressd*(1) adds the connections.
*sbx-protocol*(7) describes the records, and *sbx.json*(5) their syncing,
retention and forwarding.

Records form a chain. A record's *hash* is the SHA-256 of the hash before it, in
hexadecimal, followed by the record's text without *hash*. The first follows 64
zeros. When retention removes the oldest, it adds a record that names the last
one removed, so the chain still verifies. *sbx-security*(7) says what the chain
proves.

# COMMANDS

*ls*
	List records, oldest first: your account's, and for the operator
	everyone's. A token needs *--manage*, and sees only its task and its
	named computers, if it has those.

*head*
	Print the hash of the newest record, to be kept somewhere else. Operator
	only.

*verify*
	Check the whole chain, and with *--head* that it holds _HASH_. Operator
	only.

*serve*
	Be the service that keeps the records; see *sbx-services*(1).

# OPTIONS OF LS

*--computer* _ID_, *--account* _A_
	Only this computer's, or this account's. A removed computer has no name:
	give its id.

*--since* _D_
	Only those of at most this age.

*-f*, *--follow*
	Go on with new records.

*--json*
	Print whole records.

# EXIT STATUS

As in *sbx*(7). A broken chain, or a head that is not in it, is a *conflict*.

# LIMITS

Of the refused calls of callers other than the operator, an account's first 50 in
10 seconds are kept whole. The rest are merged into one record for each reason,
with a *count*, when the 10 seconds are over. Such callers also have a daily
quota; see *sbx.json*(5).

# FILES

_STATE/audit/audit.db_
	The chain, and how far each sink has got. If it is moved or replaced,
	the service ends at its next sync, and starts again on what is there.

# EXAMPLES

```
$ head=$(sbx-audit head)
$ sbx-run -- echo hello
hello
$ sbx-audit ls --json | jq -c 'select(.tool == "shell") | [.verdict, .args]'
["allow",{"argv":["echo","hello"]}]
$ sbx-audit verify --head "$head"
ok: ... records, head ...
```

# SEE ALSO

*sbx*(7), *sbx-protocol*(7), *sbx.json*(5)
