sbx-snapshot(7)

# NAME

sbx-snapshot - how the browser tool describes a page, and acts on its elements

# DESCRIPTION

*browser.snapshot* describes a page as text for a model. An element that is worth
acting on has a _ref_, which the other actions take. *sbx-protocol*(7) lists all
arguments, and *sbx-browser*(1) covers sessions, tabs and navigation.

```
- heading "Order" [level=1] [ref=e1]
- form [ref=e2]:
  - textbox "Name" [required] [ref=e3]: Ann
  - textbox "Password" [type=password] [ref=e4]: (hidden)
  - button "Save" [disabled] [ref=e5]
- paragraph:
  - text: See the
  - link "terms" [ref=e6]
- iframe [ref=e7]:
  - button "Pay" [ref=f1e8]
```

# FORMAT

A line holds a role, a name in JSON's quotes, states in brackets, a ref, and after a
colon the element's text or value. Its children follow, indented. Roles are those of
WAI-ARIA, with *text*, *iframe*, *canvas*, *audio* and *video* besides. An empty
field whose hint is not its name has a *- /placeholder:* line.

[[ *State*
:[ *Meaning*
|  checked, pressed
:  On; also *checked=mixed* and *pressed=mixed*.
|  disabled, expanded, invalid, readonly, required, selected
:  As in ARIA, whether ARIA or HTML says so.
|  active
:  It has the focus.
|  clickable
:  No control by its role, but it has a hand for a cursor, a tab stop or an attribute
   such as onclick.
|  scrollable
:  It scrolls, and has more than it shows.
|  level=N
:  Of a heading.
|  type=T
:  An input for a password, a file, a date, a time or a colour.

The whole page is described, in view or not, with its frames of any origin and its
shadow roots. What CSS hides is left out, except file inputs, and check boxes and radio
buttons whose label shows. What only *aria-hidden* hides is kept, since a person sees it.
Elements that only wrap or style others have no line, and text that a name gives is not
given again.

A page cannot forge a line or a ref: text with a line break or a control character is
quoted, and its own "[ref=" is written "[ref\\u003d". Its words are still the page's, and
may be written to mislead a model. The value of a password field is never shown.

# READING

*snapshot* {ref, interactive, urls, maxBytes, offset}
	With *ref*, only that element. With *interactive*, only controls, dialogs and
	frames. With *urls*, each link has a *- /url:* line.

	At most *maxBytes* are returned, 40 KiB by default, in whole lines. If there is more,
	*truncated* is true, *totalBytes* tells how much, and a last line that starts with "#"
	says so. Give *nextOffset* as *offset* to read on. A single line that is longer
	than *maxBytes* is cut.

*find* {text, ref, urls, maxBytes, offset}
	The lines that hold *text*, whatever its case and spacing, beneath the landmarks
	around them; *matches* counts them. Whatever holds the text gets a ref. Frames are
	listed even if nothing in them matches.

*wait* {text, gone, timeoutMs}
	Returns once *find* would find *text*, or with *gone* once it would not, even across
	navigations. The tab's other calls queue behind it. After *timeoutMs*, 30 s by default, the error is *timeout*. Without
	*text* it lets *timeoutMs* pass.

# REFS

Controls, headings, images, tables, landmarks and frames have refs. An element keeps its
ref from one snapshot to the next, and a tab never gives a ref to a second element. A ref
whose element has been removed, or whose document has been left, is refused with
*stale_ref*.

# ACTING

Pointer and keys are the browser's own input events, which a page cannot tell from a
person's. The element is first scrolled into view if need be. If it is invisible, disabled,
read-only or covered, the error is *conflict*, and names the cause or what covers it.
A click whose element is covered between the aim and the press is withheld, and is the
same error; so is text whose field loses the focus before the first key. An element of the
wrong kind is *invalid_request*.

*click* {ref or x and y, button, count}++
*hover* {ref or x and y}
	*x* and *y* are pixels of the tab's last screenshot; whatever lies there is hit.
	A *count* of 2 is a double click.

*type* {ref, text, append, submit}
	Replaces the field's text, or with *append* adds to it. *submit* presses Enter
	afterwards, as does a line break in *text*. Up to 256 bytes arrive key by key, and more
	as one insertion. Without *submit*, the result's *value* is the first 200
	characters of what the field then holds. A date, time, colour or range is set instead,
	from HTML's form of it, such as 2030-01-31.

*press* {key, ref}
	A character, or one of Enter, Tab, Escape, Backspace, Delete, Insert, Space, Home, End,
	PageUp, PageDown, ArrowUp, ArrowDown, ArrowLeft, ArrowRight, ContextMenu and F1 to F12,
	after any of Alt+, Control+, Meta+ and Shift+. It goes to *ref*, or to what has the
	focus. The layout is that of a US keyboard.

*select* {ref, values}
	Chooses options of a <select> by their text or their value, and returns the *values*
	now chosen. Other lists are worked by *click*.

*scroll* {ref, dx, dy}
	Turns the wheel over *ref*, or over the middle of the page. With *ref* alone, brings it
	into view. Returns *scrollX*, *scrollY* and *maxScrollY* of what scrolls there.

*upload* {ref, paths}
	Gives files of the computer, by their absolute paths, to a file input. It needs the
	capability *file*, as does every later call in that session.

# LIMITS

- One description is at most 4 Mi characters, of 64 frames. Beyond that it is cut and says so;
  *ref*, *interactive* and *find* still reach the rest. Elements nested more than 500 deep
  give only their text.
- A frame that does not answer within 2 s is left out, with a line that says so.
- A script cannot tell that an element has a closed shadow root. Each snapshot asks the
  browser about at most 512 new custom elements and empty boxes in each frame; a closed root on
  any other element is missed.
- Text that a style sheet generates is read only for empty elements and for those named by
  their content. List markers are not read.
- A listener that a script has added does not make an element *clickable*. Use *find*, or
  *x* and *y*.
- *select*, and *type* into a date, time, colour or range, send *input* and *change* events
  whose *isTrusted* is false.
- A file input that is never put into the document cannot be given files.
- The content of <object> and <embed> is not read.
- A frame that is rotated or skewed cannot be aimed into.

# SEE ALSO

*sbx*(7), *sbx-browser*(1), *sbx-protocol*(7)
