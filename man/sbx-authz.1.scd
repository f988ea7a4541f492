sbx-authz(1)

# NAME

sbx-authz - mint and revoke tokens, and decide calls

# SYNOPSIS

*sbx-authz token* [_OPTION_]...++
*sbx-authz ls* [*--account* _A_] [*--json*]++
*sbx-authz revoke* _ID_ | *--account* _A_++
*sbx-authz check* [*--policy* _FILE_]++
*sbx-authz serve* [*--check*]

# DESCRIPTION

A command with a token in *SBX_TOKEN* acts as the token's account, under the
token's ceiling. A token is never the operator, whoever minted it. One that a
token mints can only be narrower, and expires and is revoked with its parent.

A call is allowed if all of these hold:

. Its token, if it has one, is live.
. The computer is the account's own, and the token reaches it. The operator may
  show, stop and remove any computer and change its egress, but to use or copy
  another account's must mint a token for that account.
. It names no other account, unless the caller is the operator.
. The computer and the token both have the capability that the action needs.
. What it makes or allows stays under the token's ceiling.
. The policy, if there is one, allows it; see *sbx-policy*(5).

# COMMANDS

*token*
	Mint a token, and print it. Only its hash is kept, so it is shown this
	once.

*ls*
	List live tokens: your account's, for the operator everyone's, and under
	a token only itself and those derived from it.

*revoke*
	Revoke a token, given by its id or itself, and those derived from it; or
	with *--account*, all of an account's. Its next call is refused, and the
	calls and streams that it has open end in about a second, as
	*outcome_unknown*; also after 10 s in which sbx-authz is silent. Its computers,
	its background commands and its calls with a key go on.

*check*
	Decide the calls on standard input, and run and record none. It asks no
	service, so a line may say who calls, with *account*, *taskId*,
	*operator*, *tokenId* and *ceiling*, and describe its *computer*. By
	default the caller is you, not as operator, and the computer is the
	caller's and has every capability. *--policy* tries _FILE_ in place of
	the policy in force.

*serve*
	Be the service that decides; see *sbx-services*(1).

*invite* answers *unsupported*.

# TOKEN OPTIONS

What is left out is as the parent token has it, or else unrestricted except
as said here; but *--manage* is never passed on by itself.

*--account* _A_
	The account to act as; by default yours. The operator may name any, and
	naming it is all that it takes to make one.

*--task* _T_
	The task to act as.

*--computer* _ID_
	Reach only these computers, and those that it or a token derived from it
	makes. *local* may be among them. Without this it reaches all of the
	account's. A token that is limited to some computers or capabilities needs
	*--manage* to pause, stop, start, update or remove a computer that it did
	not make, and any token does to snapshot or fork one.

*--capabilities* _LIST_
	The most that it may ask of a computer.

*--create*
	Make computers. This is the default unless *--computer* is given.

*--template* _T_
	Make computers only from these templates, and with their images.

*--here*, *--mount* _SRC_:_DST_[:_MODE_], *--volume* _NAME_:_DST_
	What each computer that it makes has mounted, with the rights of whoever
	minted it; a create may name only some of these. A token never chooses a
	path of the host, and chooses volumes only with *--manage*.

*--memory* _SIZE_, *--cpus* _N_, *--pids* _N_, *--disk* _SIZE_
	The highest limits of each computer that it makes. These are always
	enforced, or the create fails.

*--allow* _RULE_
	The most that it may allow a computer, the hosts of secrets included; see
	*sbx-egressd*(1). It allows nothing by itself. Without this, a token may
	allow any host if it has *--manage*, and else none.

*--allow-private* _CIDR_
	The private networks that it may open; by default none.

*--manage*
	Mint, list and revoke narrower tokens, add to the rules of a computer that
	exists, change pools, volumes and images, *apply*, and read the audit.

*--ttl* _D_
	How long it lives; by default 24 hours.

*--json*
	Print its id, expiry and ceiling with it.

# EXIT STATUS

As in *sbx*(7). *check* exits 1 if it refused any call.

# LIMITS

Tokens derive at most 16 deep, and an account has at most 10000 live ones. For
what a token does not restrain, see *sbx-security*(7).

# FILES

_STATE/authz/authz.db_
	The tokens' hashes and ceilings.

_ETC/policy.jq_
	See *sbx-policy*(5).

# EXAMPLES

Lend one computer's files for an hour:

```
$ id=$(sbx-spawn create)
$ token=$(sbx-authz token --computer "$id" --capabilities file --ttl 1h)
$ SBX_TOKEN=$token sbx-cp "$id":/etc/hostname .
$ SBX_TOKEN=$token sbx-exec "$id" -- true || echo "status $?"
sbx-exec: shell.exec: this token lacks the capability "shell" (capability_missing)
status 125
$ sbx-authz revoke "$token"
```

# SEE ALSO

*sbx*(7), *sbx-policy*(5), *sbx-security*(7)
