sbx-egressd(1)

# NAME

sbx-egressd - let allowed traffic out, and account for it

# SYNOPSIS

*sbx-egressd allow* [*--allow-private* _CIDR_] [*--ttl* _D_] _ID_ [_RULE_]...++
*sbx-egressd deny* [*--ttl* _D_] [*--close-private* _CIDR_] _ID_ [_RULE_]...++
*sbx-egressd check* [*--json*] _ID_ _HOST_:_PORT_++
*sbx-egressd show* [*--json*] _ID_++
*sbx-egressd serve* [*--check*]

*sbx-egressd serve --listen* _PLACE_ [_OPTION_]...++
*sbx-egressd token* | *refresh* | *revoke* | *rotate* | *keys* ...

# DESCRIPTION

*sbx-egressd* is a computer's only way out, and lets nothing through until a
rule allows it. A computer gets its first rules from the create options of
*sbx-spawn*(1). Programs inside need no setting and no credential.

It is also a STAND-ALONE PROXY, for containers that sbx did not start.
*sbx-security*(7) says what it does not prevent.

# COMMANDS

*allow*
	Add rules, and with *--allow-private* open private networks: all of them
	or none. With *--ttl* they expire.

*deny*
	Add rules that refuse, for good or for *--ttl*. Unlike *allow*, any token
	that reaches the computer may do this. *--close-private* takes back, for
	good, each *--allow-private* that lies within _CIDR_.

*check*
	Print *allow*, or *deny* and the reason. It connects to nothing and asks
	no name server, so it knows a name's address only from _/etc/hosts_.

*show*
	List the rules in order, the secrets without their values, and the first
	64 targets that were refused since the service started.

*serve*
	Be the service; see *sbx-services*(1).

# RULES

[[ example.com
:< that host, on ports 80 and 443; for *deny*, on all
|  example.com:22
:  on that port only
|  example.com:\*
:  on any port
|  \*.example.com
:  example.com and all names below it; ports as above
|  \*
:  all public hosts, on any port unless one follows
|  203.0.113.7, [2001:db8::7]:22
:  an address, when a program asks for the address
|  ./FILE, DIR/FILE, @FILE
:  the rules in that file, split by white space or commas; # starts a comment


*The last rule that matches decides.* When a rule is denied or expires, the
connections that depended on it are reset.

Rules and requests are spelt one way, which is then matched, resolved and
recorded: lower case, no final dot, international names in ASCII, and addresses
in their usual form. A rule may be a URL without a path; its scheme is ignored.
A wildcard over a public suffix, such as \*.com or \*.github.io, is refused.

# PRIVATE ADDRESSES

These stay closed whatever the rules say:

- 0/8, 10/8, 100.64/10, 127/8, 169.254/16, 172.16/12, 192.0.0/24, 192.88.99/24,
  192.168/16, 198.18/15, 224/3, and Azure's 168.63.129.16;
- all IPv6 outside 2000::/3, and in it Teredo and 6to4;
- the addresses of the host's own interfaces.

*--allow-private* _CIDR_ opens a network until it is closed again, or for
*--ttl*. It allows no host: that still takes a rule. Only the operator can give
it: directly, in a template, or in a token.

A name is resolved on the host, once it has been allowed, and without search
domains. Only an address that passed this check is connected to.

# INSIDE A COMPUTER

*Names*
	Its name server, 198.18.0.2, asks nobody. It gives every name, allowed or
	not, a stand-in address in 198.18.0.0/15, and has no other kind of record.

*Capture*
	All TCP over IPv4 goes to *sbx-egressd*, except that to loopback and to
	the computer's own 198.18.0.1. A stand-in counts as its name, and any
	other address as itself. So *connect*(2) always succeeds, and a refusal
	comes after it. Other UDP, ICMP and IPv6 do not leave, but a name whose
	server has only IPv6 works.

*The plain proxy port*
	*SBX_PROXY* holds the URL of an HTTP proxy on loopback, which takes
	CONNECT and http:// URLs under the same rules. Use it for an IPv6
	address, or for the host's own loopback.

While *sbx-egressd* is down, new connections wait for it. Its restart breaks the
open ones.

# WHAT IS CHECKED

Once the target is allowed, the client's first bytes decide:

*TLS*, on any port
	The name in the ClientHello must be the target. The rest passes untouched,
	unless the target has a secret.

*HTTP/1*, on any port
	The *Host* of every request must be the target. Bodies are streamed, and
	hop-by-hop headers and trailers removed. The only upgrade is to WebSocket,
	and a method that llhttp does not know is refused.
	That a client has closed its side is passed on once the server has been
	silent for 2 seconds.

*Anything else*
	Passes as it is, except on ports 80 and 443. There it is refused, but for
	ssh on 443.

Where the target is an address, the name may also be one that is allowed itself,
and TLS may have none.

A refused client gets an HTTP response with the reason in *X-Sbx-Reason*, a TLS
alert, or a line of text, by what it speaks.

# SECRETS

With the create option *--secret* _NAME_@_HOST_[:_PORT_], the value of your
variable _NAME_ goes to *sbx-egressd*, and the computer's _NAME_ holds a
placeholder. The host is allowed, on port 443 unless another is given. Repeat
the option to use one secret at several hosts.

For that host and port only, *sbx-egressd* ends the computer's TLS, verifies the
real server, and puts the value in place of the placeholder in request headers,
also inside *Basic* credentials. A placeholder in a URL or a body, in plain HTTP
or for another host stays as it is.

Responses are asked for uncompressed, and one that is compressed anyway is
refused. *Range* is removed, so that nothing comes back in pieces. An exact echo
of the value, also within base64, becomes as many stars.

The certificate comes from an authority that this computer alone trusts. It is
in _/etc/ssl/sbx.crt_ and _/etc/ssl/certs/ca-certificates.crt_, to which
*SSL_CERT_FILE*, *CURL_CA_BUNDLE*, *GIT_SSL_CAINFO*, *PIP_CERT*,
*REQUESTS_CA_BUNDLE* and *NODE_EXTRA_CA_CERTS* lead. A program with a store of
its own, such as Java, must be given it; *sbx-browser*(1) gives Chromium the hash
of its key, which is in *SBX_AUTHORITY_PIN*. Pinned certificates, client
certificates and HTTP/2, and so gRPC, do not work with that host.

# STAND-ALONE PROXY

*serve --listen* _PLACE_ prints where it listens, and runs until SIGTERM or
SIGINT. It takes CONNECT and http:// URLs, with the checks above, and needs the
services for its keys and records.

_PLACE_
	_ADDRESS_:_PORT_, where port 0 is any free one; or the path of a unix
	socket, with a slash in it, which is removed at the end. Anyone who can
	reach the socket's folder can connect.

*--tls-cert* _FILE_, *--tls-key* _FILE_, *--tls-client-ca* _FILE_
	Speak mutual TLS. An address other than loopback requires it.

*--allow-private* _CIDR_
	Open this network for all tokens.

Each request brings a token in *Proxy-Authorization*: as *Bearer*, or as the
*Basic* password of any user, with or without *jwt\_* before it.

## Tokens

These are not the tokens of *sbx-authz*(1), but JSON Web Tokens in agentbox's
format: *iss* is sandbox-egress-control, and *session_id* and *exp* are
required. *allowed_hosts* holds rules, as a list or joined by commas; there *a
host without a port is for any port*. *tenant_id* is the account for quotas and
records. When a token expires or is revoked, its connections are reset.

These commands are the operator's. A _TOKEN_ of *-* is read from standard input.

*token* [*--allow* _RULE_] [*--session* _S_] [*--tenant* _T_] [*--ttl* _D_] [*--json*]
	Mint a token, by default for 4 hours and a new session.

*refresh* [*--ttl* _D_] [*--json*] [_TOKEN_]
	Mint a new one with the claims of a live one, which stays valid.

*revoke* _TOKEN_ | _TOKEN-ID_ | *--session* _S_ | *--kid* _KID_
	Revoke one token; or a session, with all that was refreshed in it, for
	good; or a key, with all that it signed.

## Keys

The first *token* makes an HS256 key. The key decides the algorithm, never the
token, and a token without a *kid* is tried against each key.

*rotate* [*--rsa* | *--key-file* _FILE_] [*--kid* _KID_] [*--overlap* _D_]
	Sign with a new key, and print its id. The old one verifies for the
	overlap, by default 4 hours. The key is random, HS256 or with *--rsa*
	RS256; or it is in _FILE_: text for HS256, or for RS256 an RSA key of 2048
	to 8192 bits in PEM. To accept another issuer's tokens, give its key; a
	public one only verifies.

*keys* [*--json*]
	List those in use.

# RECORDS

Each refusal is recorded, and each connection to a server when it ends; see
*sbx-protocol*(7). After a crash of *sbx-audit* a record may stand twice, with one
*connectionId*. These reasons have the verdict *deny*:

[[ *not_allowed*
:[ 403
:< no rule allows it
|  *private_address*
:  403
:  it has no address that is open
|  *unknown_address*
:  403
:  a forgotten stand-in; look the name up again
|  *sni_mismatch*
:  403
:  TLS names another host, or none
|  *host_mismatch*
:  403
:  HTTP names another host
|  *malformed*
:  400
:  bad HTTP, DNS or ClientHello
|  *client_tls*
:  400
:  the client's TLS handshake with us failed
|  *header_timeout*
:  408
:  the request came too slowly
|  *token_missing*
:  407
:  the client may try again on this connection
|  *token_invalid*
:  407
:  malformed, or not signed by a key in use
|  *token_expired*
:  407
:  past its *exp*
|  *token_revoked*
:  407
:  by itself or with its session
|  *rate_limited*
:  429
:  past a quota, or one of the LIMITS
|  *audit_unavailable*
:  503
:  records are not getting through


These have the verdict *allow*, and say how it ended:

[[ *allowed*
:[ 200
:< one side closed it
|  *not_resolved*
:  502
:  the name has no address
|  *connect_failed*
:  502
:  the server or the upstream proxy refused
|  *server_tls*
:  502
:  a secret's server failed verification
|  *bad_response*
:  502
:  bad, cut short, or compressed for a secret
|  *connect_timeout*
:  504
:  the server was not reached in time
|  *idle_timeout*
:  504
:  it carried nothing for too long
|  *withdrawn*
:  403
:  its rule or token ended
|  *shutdown*
:  503
:  it outlasted the drain

# EXIT STATUS

As in *sbx*(7). *check* exits 1 for *deny*.

# LIMITS

Timeouts, each account's rates, and an upstream proxy are set in *sbx.json*(5).

[< *What*
:[ *At most*
|  A computer's rules; its secrets
:  4096; 32
|  A secret's value, one line of at least 4 bytes
:  4096 bytes
|  A computer's open connections
:  2048, or a third of what is left; an account, as many as are left
|  A computer's stand-ins; the oldest gives way
:  4096
|  Names being resolved, in all
:  16384
|  An HTTP head; a ClientHello; a token
:  64; 32; 32 KiB


Of a computer's or a token's refusals, the first 200 in 10 seconds are kept
whole. The rest are merged by reason, with a *count* and no target.

# FILES

_STATE/egressd/egressd.db_
	The rules, the signing keys and the revocations.

_STATE/egressd/secrets/ID_
	A computer's secrets and the key of its authority, unencrypted, with mode
	0600. It is removed with the computer.

# EXAMPLES

Change rules while a computer runs, and try them:

```
$ id=$(sbx-spawn create --allow '*.example.com')
$ sbx-egressd deny "$id" ads.example.com
$ sbx-egressd allow --ttl 10m "$id" git.example.com:22
$ sbx-egressd check "$id" git.example.com:22
allow
$ sbx-exec "$id" -- curl -s http://ads.example.com/
sbx: ads.example.com:80 is not on the allowlist (not_allowed)
```

Give it a key that it can use and cannot read:

```
$ export API_KEY=sk-0123456789
$ sbx-run --secret API_KEY@api.example.com -- printenv API_KEY
sbx_secret_...
```

A stand-alone proxy, and a token for it:

```
$ exec 4< <(exec sbx-egressd serve --listen 127.0.0.1:0)
$ proxy=$! && trap 'kill $proxy' EXIT && read -r place <&4
$ token=$(sbx-egressd token --allow example.com --session job-1)
$ get() { curl -s -x "http://sandbox:jwt_$token@$place" "$1"; }
$ get http://www.example.com/
sbx: www.example.com:80 is not on the allowlist (not_allowed)
$ sbx-egressd revoke --session job-1
$ get http://example.com/
sbx: the token has been revoked (token_revoked)
```

# SEE ALSO

*sbx*(7), *sbx-spawn*(1), *sbx.json*(5), *sbx-security*(7)
