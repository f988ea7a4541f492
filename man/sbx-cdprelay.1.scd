sbx-cdprelay(1)

# NAME

sbx-cdprelay - give Playwright or Puppeteer a computer's browser

# SYNOPSIS

*sbx-cdprelay url* [*--ttl* _D_] _ID_++
*sbx-cdprelay ls* [*--json*]++
*sbx-cdprelay revoke* _URL_|_URL-ID_

# DESCRIPTION

*url* prints a short-lived WebSocket URL on 127.0.0.1 that leads to the Chromium
of one computer, and returns. Any client of the Chrome DevTools Protocol (CDP)
takes it as it is:

```
await playwright.chromium.connectOverCDP(url);
await puppeteer.connect({ browserWSEndpoint: url });
```

Several clients may use one URL at once, beside sessions of the *browser* tool.
The first connection starts Chromium if need be.

The computer needs the capability *cdp*, which the template *browser* has. CDP
reaches every task's tabs and the computer's files, so it is for the owner of
the whole computer: a token is refused if it has a task, or leaves out any of
the computer's capabilities.

Behind each URL is one detached process, the relay, with the credentials of
whoever ran *url*. Each connection is a *cdp.connect* call, authorized and
recorded before the browser gets a byte. After the handshake the relay carries
bytes without reading them, so single CDP commands are neither checked nor
recorded.

The relay ends, and closes its connections, when the URL is revoked, its token
is revoked or expires, the computer is removed, or *sbx-route* or *sbx-spawn*
stops or restarts. When the URL expires, open connections go on, and the relay
ends with the last.

# COMMANDS

*url* [*--ttl* _D_] _ID_
	Prints *ws://127.0.0.1:*_PORT_*/*_URL-ID_*/*_SECRET_. It takes new
	connections for _D_: 10 minutes by default, 24 hours at most.

*ls* [*--json*]
	Lists this user's relays: *urlId*, *computerId*, *port*, *expiresAt* and
	*pid*. A secret is shown only once, by *url*.

*revoke* _URL_|_URL-ID_
	Ends that relay, and returns once it has gone.

# REFUSALS

Whoever has the URL has the browser, so keep it off command lines, which other
users can read. Its secret has 256 bits, and reaches no file, no record and no
computer.

Browsers send *Origin* with every WebSocket request, so a web page cannot use
the URL even if it learns it. Nor can a DevTools front end that runs as a page.

[[ 400
:< not a WebSocket upgrade; */json/version* and its like are not served
|  403
:  an *Origin*; a *Host* other than 127.0.0.1 or localhost with the port; a wrong
   secret
|  408, 431
:  the head took more than 5 seconds, or has more than 64 KiB
|  502
:  the call was refused or failed, or the browser did not upgrade
|  503
:  the URL has 256 connections already
|  504
:  the browser did not answer within a minute

The reason phrase is an error code of *sbx-protocol*(7), and the body has the
message. Only 502 and 504 come after a call, so only they can be on record.

Both heads are written anew, with WebSocket's own headers alone. A computer thus
cannot redirect a client to another server.

# EXIT STATUS

As in *sbx*(7).

# LIMITS

The relay sets no limit on a message's size. Chromium takes messages of less
than 100 MiB, and sends up to 256 MiB.

The client runs outside the computer, and parses what a hostile browser may
send it. Paths in CDP, as of uploads and downloads, are the computer's.

A connection counts as open until the browser, too, has closed it, which that of
a paused computer does not.

Of the connections that have not yet sent a head, the newest 128 are kept.

*ls* and *revoke* go by the unix user, whatever *SBX_TOKEN* is, and are not
recorded.

# FILES

_cdprelay/URL-ID_
	In the state folder of *sbx*(7), or with the system's service in the user's
	own: what *ls* shows of a relay.

# EXAMPLES

Make a URL, see it listed, and revoke it:

```
$ id=$(sbx-spawn create --template browser)
$ url=$(sbx-cdprelay url "$id" --ttl 1m)
$ echo "$url"
ws://127.0.0.1:.../.../...
$ sbx-cdprelay ls --json | jq -c keys
["computerId","expiresAt","pid","port","urlId"]
$ sbx-cdprelay revoke "$url"
```

# SEE ALSO

*sbx*(7), *sbx-authz*(1), *sbx-port*(1), *sbx-protocol*(7)
