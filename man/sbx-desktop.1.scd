sbx-desktop(1)

# NAME

sbx-desktop - the screen, pointer and keyboard of a computer

# SYNOPSIS

*sbx-desktop* *serve* [*--own-display*]

# DESCRIPTION

Does the actions of the tool *desktop* on an X11 display. *sbx-devd*(1) starts
it when it is needed, within the computer's limits, and passes it the calls
that it has checked. The computer needs the capability *desktop*, which the
template *desktop* has. *sbx-protocol*(7) lists the arguments of each action.

Calls run one at a time, so that their input never mixes; only the waiting of
*launch* goes on beside others. After input, a call waits up to 250 ms for the
program that has the keyboard to handle it.

## The display

In a sandbox the display is an Xvfb of 1280 by 800 pixels, which listens on no
TCP port. It starts with the computer, so commands of the tool *shell* can open
windows on it too.
Xvfb comes from the computer's image, or for the image *host* from the host; the
package is *xvfb*.

No window manager is needed. Without one, a new window gets the keyboard, a
clicked window gets it and is raised, and when a window closes the topmost gets
it. Windows have no frames, and lie where their programs put them. If a window
manager runs, all this is left to it.

## Actions

*screenshot*
	A PNG whose longer side is at most *maxSize*, by default 1280 pixels. A
	larger screen is shrunk by *scale*. *Every coordinate, given or returned,
	is in the pixels of the task's last screenshot*, or before the first, of
	one of the default size. The pointer is not drawn; *pointer* gives its
	place.

*click*, *move*, *drag*, *scroll*
	A point outside the screenshot is refused. *scroll* counts notches of the
	wheel, not pixels.

*type*
	Types any Unicode text, whatever the layout and Caps Lock. A line end
	presses Enter and a tab Tab; other controls are refused before anything is
	typed. A character that the keyboard lacks is bound to a key that has no
	symbol, and stays bound. Keys are bound anew only once the program has read the
	earlier ones; after 10 seconds the call fails with *timeout*, and says how
	much was typed.

*key*
	Names joined by *+*, in either case: *Enter*, *ctrl+l*, *alt+F4*, *ctrl++*.
	A name is a character, an X11 keysym such as *Page_Down*, or one of *ctrl*,
	*control*, *shift*, *alt*, *option*, *super*, *meta*, *cmd*, *win*,
	*Enter*, *Esc*, *Del*, *Ins*, *PageUp*, *PageDown*, *PgUp*, *PgDn*,
	*ArrowUp* and its like, *CapsLock*, *NumLock*, *PrintScreen* and
	*ContextMenu*. *Ctrl+C* is *ctrl+c*, without Shift.

*windows*, *focus*
	The windows that are shown, topmost first, without menus and tooltips.
	Programs choose their *title* and *class*, so these are untrusted text: cut
	at 256 bytes, with controls and stray bytes as \\xNN. *focus* raises a window
	and gives it the keyboard.

*launch*
	Starts *argv* in a session of its own, and returns when a process of that
	session shows a new window, when the program ends, or after *timeoutMs*.
	Without a window, the result has the last 4 KiB of its *output*. Later
	output is dropped. A missing program is *not_found*.

## When the X server fails

[[ *Error*
:[ *Cause*
|  *timeout*
:  It has been silent for 5 seconds.
|  *conflict*
:  It ended before the call, and its windows are gone.
|  *outcome_unknown*
:  It ended during the call.
|  *not_found*
:  Nothing lets us in at *DISPLAY*.
|  *unsupported*
:  *DISPLAY* is not set, or Xvfb, XTEST or XKEYBOARD is missing.

The next call connects again, and first releases any key or button that was left
down. In a sandbox it replaces a server that has ended, or that stays silent for
5 seconds more.

# OPTIONS

*--own-display*
	Start Xvfb on *DISPLAY*, by default :0, unless a server answers there.
	Sandboxes run it so. Without this it uses the machine's display, and
	neither starts nor ends a server.

# ENVIRONMENT

*DISPLAY*, *XAUTHORITY*
	The display, and the file with its cookie.

*SBX_SCREEN*
	The size of Xvfb's screen, such as 1920x1080: from 64 to 8192 a side. Give
	it with *sbx-spawn create --env*, or in a template.

# EXIT STATUS

0 when *sbx-devd* has gone, and otherwise as in *sbx*(7).

# LIMITS

X11 only. All tasks of a computer share its one screen, pointer and keyboard,
and X11 lets every program there see and drive the others. *launch* runs any
program, and so does typing into a terminal: *the capability desktop gives as
much as shell does.*

*type* takes 64 KiB. *windows* lists 256, and then says *truncated*. The audit
has neither the text that was typed nor the keys of *key*.

Whether a program has read its keys is learnt from *\_NET_WM_PING*, or else from
its process waiting for events for 8 ms. This matters for a text with more
unusual characters than there are spare keys, of which Xvfb has 18. A program
that answers no ping can then get wrong characters if it waits for something
else between keys, such as the network; and if it never rests, *type* fails.

A screenshot's *maxSize* is remembered for 256 tasks, until the computer stops.

# FILES

_/tmp/.X11-unix/X0_
	The socket of the display :0, in the computer.

# EXAMPLES

Type into a terminal, and take a picture:

```
$ id=$(sbx-spawn create --template desktop)
$ desktop() {
>   jq -nc --arg id "$id" --arg action "$1" --argjson args "$2" \\
>     '{id: 1, tool: "desktop", $action, computerId: $id, $args}' | sbx-route
> }
$ desktop launch '{"argv": ["xterm", "-e", "head -1 >note"]}' | jq .result.window.focused
true
$ desktop screenshot '{}' | jq -r .result.imageBase64 | base64 -d >screen.png
$ desktop type '{"text": "Hello\\n"}' | jq .ok
true
$ sbx-exec "$id" -- sh -c 'until grep . note; do sleep 0.1; done 2>/dev/null'
Hello
```

# SEE ALSO

*sbx*(7), *sbx-devd*(1), *sbx-protocol*(7), *sbx-template*(5), *Xvfb*(1)
