sbx-browser(1)

# NAME

sbx-browser - drive the Chromium inside a computer

# SYNOPSIS

*sbx-browser serve* [*--cdp*]

# DESCRIPTION

Runs the actions of the tool *browser*, whose arguments are in
*sbx-protocol*(7). *sbx-devd*(1) starts it at the first such call, within the
computer's limits and with its variables; you do not run it yourself. The
template *browser* gives a computer the capability, and a pool of those holds
Chromium started, with a page ready.

Chromium is _$SBX_CHROMIUM_, or else *chromium-headless-shell* or *chromium* on
the computer's PATH. It reaches what the computer's egress allows, and makes no
connections but its pages'.

# OPTIONS

*--cdp*
	Also open Chromium's debugging port, 6566 on the computer's loopback, for
	*sbx-cdprelay*(1). Chromium lets no page connect to that port, and
	*port.connect* refuses it.

# SESSIONS AND TABS

*open* makes a session with one tab. A session has cookies, storage and tabs of
its own, kept in memory, and only the account and task that opened it can use
it. It lasts until *close*, even with no tabs. A popup becomes a tab of its
opener's session. If *open* or *newTab* fails, it leaves nothing open.

A *url* is *about:blank*, or begins with *https:*, *http:*, *data:* or *file:*.
The last needs the capability *file*. Once a session has been sent to a file,
a caller without that capability can only close it.

# ACTIONS

A tab runs one action at a time, in the order of arrival. *timeoutMs* counts
from arrival. At a timeout the action's navigation is stopped, and so is a
script that keeps the page from answering. A Chromium that is then silent for
30 s is ended.

An action waits for what it caused. It waits until the timeout for a new
document to be parsed. It then waits for up to 2 s for the rest of the load,
for frames, for the requests of scripts, and for a popup or a download. It does
not wait for a page's timers. Its result has:

[[ *Member*
:< *Meaning*
|  url, title
:  the tab's, afterwards
|  status
:  the HTTP status, if a document was fetched; 404 is not an error
|  loading
:  true if the page is still loading
|  dialog
:  _type_, _message_ and _defaultText_ of a dialog that is open
|  tab
:  _tabId_, _url_, _title_ and _dialog_ of a tab that it opened
|  download
:  _url_, _name_, _state_ and _bytes_; and _path_ once _state_ is *completed*
|  closed
:  true if the page closed itself


A dialog ends the action at once, without the rest of its result. Until *dialog*
answers it, actions on that tab, and on tabs that can script it, are refused
with *dialog_open*.

*evaluate* awaits a promise and gives its *value* as JSON: undefined is null,
and NaN, the infinities and big integers are strings. In all text from a page,
half a surrogate pair becomes U+FFFD.

*screenshot* scales the picture down to *maxSide*, and gives *scale*: its pixels
to one of the page's. A PNG of more than 3 MiB is taken again as a JPEG; see
*mimeType*.

*console* gives a tab's messages and uncaught exceptions, each with *level* and
*text*, and how many older ones were *dropped*.

# SCREENCAST

*screencast* is a stream; see *sbx-protocol*(7). Its channel 1 carries pictures,
each a length in 4 bytes, big-endian, and then a JPEG of that length. One comes
at the start and one whenever the page changes. A viewer that falls behind
misses pictures, and always gets the last. The stream ends with the tab.

# ERRORS

[[ *Code*
:< *When*
|  unsupported
:  the computer has no Chromium
|  invalid_request
:  an unknown scheme; an exception in *evaluate*
|  not_found, permission_denied
:  the page did not load; the message has Chromium's reason
|  outcome_unknown
:  the tab or the browser crashed or was closed during the action
|  conflict
:  the tab crashed earlier; *navigate* revives it
|  handle_invalid
:  the tab or session is gone; after a crash, *open* starts Chromium again

# EXIT STATUS

0 once *sbx-devd* has gone, and Chromium has been ended. Otherwise as in
*sbx*(7).

# LIMITS

64 sessions; 32 tabs and 256 downloads a session; 16 viewers a tab. Further
popups are closed, and further downloads cancelled. A value from *evaluate* is
at most 4 MiB, within the JSON limits of *sbx-protocol*(7). A tab keeps 200
messages of 2 KiB. A full-page screenshot stops at 16,384 pixels, and says
*truncated*.

Chromium has one clipboard. So once a second task or a CDP client has used it,
keys that paste and the middle button are *permission_denied* until it restarts;
and once it has shown a file, they need the capability *file*.

In a computer, and for root, Chromium runs without its own sandbox: a page that
breaks out of it has the computer, with every session in it. So does a caller
with *shell* or *cdp*. Give tasks that distrust each other a computer each.

# FILES

_/tmp/downloads-\*/_
	In the computer: a session's downloads. They outlast the session.

_/tmp/sbx-browser-\*/_
	Chromium's profile, removed when it ends or at the next launch.

# EXAMPLES

Open a page, and ask it something:

```
$ id=$(sbx-spawn create --template browser)
$ tab=$(jq -nc --arg id "$id" '{tool: "browser", action: "open",
>   computerId: $id, args: {url: "data:text/html,<h1>Hello</h1>"}}' |
>   sbx-route | jq '.result | {sessionId, tabId}')
$ jq -c --arg id "$id" '. + {tool: "browser", action: "evaluate",
>   computerId: $id, args: {expression: "document.body.innerText"}}' <<<"$tab" |
>   sbx-route | jq -r .result.value
Hello
```

# SEE ALSO

*sbx*(7), *sbx-protocol*(7), *sbx-snapshot*(7), *sbx-cdprelay*(1), *sbx-devd*(1)
