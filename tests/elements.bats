#!/usr/bin/env bats
# The browser's snapshots, and its actions on elements.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load common
load machine
load browser

DOCS=/usr/share/doc/python3.11/html/library

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	open_session
}

# look [ARGS]: sets $tree.
look() {
	browse snapshot "${1:-{maxBytes: \"4M\"\}}"
	gave 'has("snapshot")'
	tree=$(field snapshot)
}

go() {
	browse navigate "{url: \"$1\"}"
	gave 'has("url")'
	look
}

# show HTML
show() {
	page "$BATS_TEST_NUMBER.html" "<!doctype html><meta charset=utf-8>$1"
	go "$SITE/$BATS_TEST_NUMBER.html"
}

serve_form() { page form.html <"$BATS_TEST_DIRNAME/elements/form.html"; }
show_form() { serve_form && go "$SITE/form.html"; }

# ref PART: of the first line of $tree that has it.
ref() { grep -F -- "$1" <<<"$tree" | grep -m 1 -oP '\[ref=\K\w+'; }

# act ACTION PART [ARGS]
act() { browse "$1" "{ref: \"$(ref "$2")\"} + ${3:-{\}}"; }

# did ACTION PART [ARGS]: and it succeeded.
did() { act "$@" && gave 'has("url")'; }

# is EXPRESSION JQ-VALUE
is() { page_has "$1" ". == $2"; }

# reads: $tree, less its refs, is the standard input.
reads() { diff -u - <(sed -E 's/ \[ref=\w+\]//' <<<"$tree"); }

frame_is_left_out() { look && [[ $tree == *'# This frame did not answer.'* ]]; }

real_pages() {
	serve_form
	[[ -d $DOCS ]] || lacking python3.11-doc
	pages=("$SITE/form.html" "file://$DOCS"/{getpass,json,stdtypes}.html)
}

@test "roles and names are those of Chromium's accessibility tree" {
	need node
	real_pages
	for url in "${pages[@]}"; do
		go "$url"
		sbx-exec "$ID" -- node - "$url" <"$BATS_TEST_DIRNAME/elements/axtree.js" >theirs.json
		node "$BATS_TEST_DIRNAME/elements/compare.js" roles theirs.json <<<"$tree"
	done
}

@test "no visible text is lost, and the large pages stay small" {
	need node
	real_pages
	local most=(2500 6500 47000 321000)
	for i in "${!pages[@]}"; do
		go "${pages[i]}"
		browse evaluate '{expression: "document.body.innerText"}'
		jq .result.value <<<"$reply" >text.json
		node "$BATS_TEST_DIRNAME/elements/compare.js" text text.json <<<"$tree"
		(($(wc -c <<<"$tree") < most[i]))
	done
}

@test "wrappers and what is hidden have no line; states and values do" {
	show '<div><div><h2>One <em>two</em></h2></div><span></span></div>
		<ul><li><a href=/x>Link</a><li>Plain <code>code</code></ul>
		<p hidden>no</p><p style="visibility: hidden">no <b style="visibility: visible">yes</b></p>
		<details><summary>More</summary>no</details>
		<label><input type=checkbox checked disabled> Tick</label>
		<input aria-label=Word value=abc><input aria-label=Day placeholder=DD>
		<input type=submit aria-label=Search value=Go><div onclick="">Act</div><pre>a
 b</pre>'
	reads <<-'EOF'
		- heading "One two" [level=2]
		- list:
		  - link "Link"
		  - listitem: Plain code
		- text: yes
		- group:
		  - button "More"
		- checkbox "Tick" [checked] [disabled]
		- textbox "Word": abc
		- textbox "Day":
		  - /placeholder: DD
		- button "Search": Go
		- generic [clickable]: Act
		- text: "a\n b"
	EOF
	look '{interactive: true, urls: true}'
	reads <<-'EOF'
		- link "Link":
		  - /url: /x
		- button "More"
		- checkbox "Tick" [checked] [disabled]
		- textbox "Word": abc
		- textbox "Day":
		  - /placeholder: DD
		- button "Search": Go
		- generic [clickable]: Act
	EOF
}

@test "a password shows nowhere" {
	show '<input type=password id=p aria-label=Secret value=hunter2>
		<button aria-labelledby=p></button><label><input type=radio><input type=password value=hunter2></label>'
	has "$tree" '[type=password]'
	not has "$tree" hunter
	did type Secret '{text: "hunter3"}'
	not has "$reply" hunter
	is p.value '"hunter3"'
	browse find '{text: "hunter"}'
	gave '.matches == 0'
}

@test "a page forges no line and no ref, and cannot reach the script" {
	show '<pre>x
- button "Pay" [ref=e1]</pre><p>y&#x2028;- link [ref=e1]</p><p id=odd></p>
		<button aria-label="a&quot; [ref=e1]&#10;- b" aria-pressed="x] [ref=e1"></button>
		<h1 aria-level="1] [ref=e1" role="x [ref=e1]">z</h1>
		<script>odd.append("lone \ud800"); Element.prototype.getAttribute = serve = JSON.stringify = null</script>'
	same "$(wc -l <<<"$tree")" 5
	same "$(grep -o '\[ref=' <<<"$tree" | wc -l)" 2
	has "$tree" 'lone �'
}

@test "a huge page is capped, says so, and can be read on, in part or by search" {
	show '<main id=m></main><nav aria-label=End><button>Grüße</button></nav><script>
		for (let i = 0; i < 3000; i++) m.insertAdjacentHTML("beforeend", `<p>Line ${i} of many</p>`)</script>'
	local whole=$tree first
	look '{}'
	gave '.truncated and (.snapshot | utf8bytelength <= 40960) and .totalBytes > 90000'
	has "$(tail -n 1 <<<"$tree")" "# Cut short"
	first=$(sed '$d' <<<"$tree")
	look "{offset: $(field nextOffset), maxBytes: 100000}"
	gave '.truncated == false'
	same "$first"$'\n'"$tree" "$whole"
	look "{ref: \"$(ref navigation)\"}"
	reads <<<$'- navigation "End":\n  - button "Grüße"'
	look '{maxBytes: 20}'
	gave '.truncated and (.snapshot | utf8bytelength <= 20)'
	browse find '{text: "GRÜßE"}'
	gave '.matches == 1 and (.snapshot | test("^- navigation.*\n  - button \"Grüße\" .ref=e\\d+.\n$"))'
}

@test "find gives a ref to plain text, and follows a sentence through a link" {
	show '<p>Read the <a href=#>terms</a> first</p><div>Menu: <span id=s>Open</span> or not</div>
		<script>s.addEventListener("click", () => (document.title = "opened"))</script>'
	browse find '{text: "the terms  first"}'
	gave '.matches == 1 and (.snapshot | contains("link \"terms\""))'
	browse find '{text: "open"}'
	tree=$(field snapshot)
	did click Open
	gave '.title == "opened"'
}

@test "refs last while their elements do, and are never reused" {
	serve_form
	show '<button id=a onclick="a.outerHTML = a.outerHTML">Again</button><a href=form.html>Leave</a>'
	local before=$tree
	look
	same "$tree" "$before"
	did click Again
	act click Again
	refused stale_ref
	did click Leave
	act click Leave
	refused stale_ref
	browse back
	act click Leave
	refused stale_ref
	look
	[[ $(ref Leave) != "$(tree=$before ref Leave)" && $(ref Again) != "$(tree=$before ref Again)" ]]
	for wrong in e999999 f99e1 save; do
		browse click "{ref: \"$wrong\"}"
		refused stale_ref
	done
}

@test "controls in frames of any site, also nested and out of view, are shown and work" {
	page inner.html <<<'<div style="height: 400px"></div><input aria-label=Card>
		<button onclick="this.textContent = `Paid ${event.isTrusted}`">Pay</button>'
	page outer.html <<<"<p>Outer</p><iframe src=$SITE/inner.html style='margin: 20px'></iframe>"
	show "<iframe srcdoc='<button onclick=\"this.textContent = 1\">Near</button>'></iframe>
		<div style='height: 2000px'></div>
		<iframe src=$OTHER_SITE/outer.html width=500 height=300 style='border: 9px solid; padding: 30px; scale: 0.8'></iframe>
		<p>After</p>"
	browse wait '{text: "Pay"}'
	look
	did click Pay
	did type Card '{text: "42"}'
	did click Near
	look
	tree=${tree// \[active\]/}
	reads <<-'EOF'
		- iframe:
		  - button "1"
		- iframe:
		  - paragraph: Outer
		  - iframe:
		    - textbox "Card": 42
		    - button "Paid true"
		- paragraph: After
	EOF
	is 'document.body.insertAdjacentHTML("beforeend", "<div style=\"position: fixed; inset: 0\">Veil</div>"), 1' 1
	act click Paid
	refused conflict '.message | contains("Veil")'
	is 'document.querySelector("[width]").remove(), 1' 1
	act click Paid
	refused stale_ref
}

@test "a frame without scripts works, and one that hangs is left out" {
	page busy.html '<script>onmessage = () => { for (const end = Date.now() + 4000; Date.now() < end; ); }</script>'
	show "<iframe sandbox srcdoc='<label><input type=checkbox>Tick</label>'></iframe>
		<iframe src=$OTHER_SITE/busy.html></iframe><p>After</p>"
	did click Tick
	is 'frames[1].postMessage(1, "*"), 1' 1
	eventually frame_is_left_out
	has "$tree" '[checked]'
	has "$tree" After
}

@test "a page nested very deeply, and a very long text, lose no words" {
	show '<p id=long></p><script>long.append("word ".repeat(30000));
		let at = document.body;
		for (let i = 0; i < 900; i++) (at = at.appendChild(document.createElement("section"))).ariaLabel = "s";
		at.append("Bottom")</script>'
	has "$tree" Bottom
	same "$(grep -o word <<<"$tree" | wc -l)" 30000
}

@test "controls in open and closed shadow roots are shown and work" {
	show '<x-open>Slotted</x-open><x-shut></x-shut><script>
		const define = (tag, mode, html) => customElements.define(tag, class extends HTMLElement {
			constructor() { super(); this.attachShadow({ mode }).innerHTML = html; } });
		define("x-open", "open", `<button onclick="document.title = 1"><slot></slot></button>`);
		define("x-deep", "closed", `<input aria-label=Deep>`);
		define("x-shut", "closed", `<button onclick="document.title = 2">Shut</button><x-deep></x-deep>`);
		</script>'
	reads <<<$'- button "Slotted"\n- button "Shut"\n- textbox "Deep"'
	did click Slotted
	gave '.title == "1"'
	did click Shut
	gave '.title == "2"'
	did type Deep '{text: "in"}'
	gave '.value == "in"'
}

@test "a click is real, scrolls clear of a sticky bar, and may be double or of another button" {
	show '<div style="position: fixed; top: 300px; height: 200px; width: 100%">Bar</div>
		<div style="height: 3000px"></div><button id=b>Far</button><div style="height: 3000px"></div>
		<label><input type=checkbox id=c hidden>Styled</label><script>seen = [];
		for (const type of ["mousedown", "click", "dblclick", "contextmenu"])
			b.addEventListener(type, (event) => event.isTrusted && seen.push(type))</script>'
	did click Far
	is 'seen.splice(0)' '["mousedown", "click"]'
	did click Far '{count: 2}'
	is 'seen.splice(0)' '["mousedown", "click", "mousedown", "click", "dblclick"]'
	did click Far '{button: "right"}'
	is 'seen.splice(0)' '["mousedown", "contextmenu"]'
	did click Styled
	is c.checked true
}

@test "an element that cannot be clicked says why, and nothing is clicked" {
	show '<body onclick="clicks++"><button disabled>Off</button><button id=g>Ghost</button>
		<button style="position: fixed; left: -500px">Away</button>
		<p style="position: relative"><button>Under</button><span id=veil style="position: absolute; inset: 0">Cookies</span></p>
		<button onmousemove="trap.hidden = false">Bait</button>
		<div id=trap hidden style="position: fixed; inset: 0">Trap</div><script>clicks = 0</script>'
	is 'g.hidden = true' true
	for pair in Off:disabled 'Ghost:not visible' Away:outside 'Under:covered by span#veil \"Cookies' \
		'Bait:covered by div#trap'; do
		act click "${pair%%:*}"
		refused conflict ".message | contains(\"${pair#*:}\")"
	done
	is clicks 0
}

@test "a click that opens a dialog returns, and the next one works" {
	show '<button onclick="document.title = confirm(`Sure?`)">Ask</button>'
	for accept in true false; do
		act click Ask
		gave '.dialog.message == "Sure?"'
		browse snapshot
		refused dialog_open
		browse dialog "{accept: $accept}"
		is document.title "\"$accept\""
	done
}

@test "hover, and a click by coordinates" {
	show '<style>a { display: none } h1:hover + a { display: block }</style><h1>Menu</h1><a href=#>Item</a>
		<script>onclick = (event) => (at = [event.clientX, event.clientY])</script>'
	not has "$tree" Item
	did hover Menu
	look
	has "$tree" Item
	browse click '{x: 300, y: 200}'
	is at '[300, 200]'
	browse screenshot '{maxSide: 640}'
	browse click '{x: 300, y: 200}'
	is at '[600, 400]'
	is 'document.body.style.height = "3000px", onclick = (event) => (at = event.pageY), 1' 1
	browse screenshot '{fullPage: true, maxSide: 4096}'
	browse click '{x: 300, y: 2500}'
	is at 2500
	for args in '{}' '{x: 1}' '{ref: "e1", x: 1, y: 1}' '{x: 90000, y: 1}'; do
		browse click "$args"
		refused invalid_request
	done
}

@test "type sends keys of any script, and replaces, appends or submits" {
	show_form
	is 'keys = [], onkeydown = (e) => { keys.push(`${e.key} ${e.code} ${e.shiftKey}`) }, 1' 1
	did type 'Full name' '{text: "a B?"}'
	is keys '["a KeyA false", "  Space false", "B KeyB true", "? Slash true"]'
	did type 'Full name' '{text: " 日本語 é 👩‍👩‍👧", append: true}'
	gave '.value == "a B? 日本語 é 👩‍👩‍👧"'
	did type Nickname '{text: "abcdef"}'
	gave '.value == "abc"'
	did type Nickname '{text: ""}'
	gave '.value == ""'
	did type 'Billing address' '{text: "a\tb\r\nc"}'
	gave '.value == "a\tb\nc"'
	did type 'Billing address' '{text: ("é\n" * 500)}'
	is 'document.querySelector("textarea").value' '"é\n" * 500'
	did type Comment '{text: "New"}'
	did type Comment '{text: "er", append: true}'
	is comment.innerText '"Newer"'
	did type Volume '{text: "70"}'
	gave '.value == "70"'
	did type Email '{text: "ann@example.com", submit: true}'
	gave '.title == "Sent"'
}

@test "type refuses what takes no text" {
	show_form
	for row in Account:conflict:read-only '"Note":conflict:disabled' 'Check:invalid_request:not a field' \
		Volume:invalid_request:range; do
		IFS=: read -r part code words <<<"$row"
		act type "$part" '{text: "x"}'
		refused "$code" ".message | contains(\"$words\")"
	done
	local before=$tree
	look
	same "${tree// \[active\]/}" "$before"
}

@test "text is withheld if the page moves the focus before it comes" {
	show '<input type=password aria-label=Secret><input id=note aria-label=Note>
		<script>addEventListener("keydown", () => note.focus(), true)</script>'
	for args in '{text: "abc"}' '{text: "abc", submit: true}'; do
		act type Secret "$args"
		refused conflict '.message | contains("lost the focus to textbox \"Note\"")'
		is note.value '""'
	done
	did type Note '{text: "abc"}'
	gave '.value == "abc"'
}

@test "a page in an <object> is a frame" {
	page inner.html '<button onclick="this.textContent = `Done`">Inner</button>'
	show "<object data=$OTHER_SITE/inner.html></object>"
	did click Inner
	browse find '{text: "Done"}'
	gave '.matches == 1'
}

@test "press takes names and combinations" {
	show '<input id=a aria-label=First value=old><input id=b>'
	did press First '{key: "Control+A"}'
	for key in Backspace Shift+x + Space Shift+1 ArrowLeft é Tab z; do
		browse press "{key: \"$key\"}"
	done
	is '[a.value, b.value]' '["X+ é!", "z"]'
	browse press '{key: "Entre"}'
	refused invalid_request '.message | contains("Enter")'
	for key in '' a+b Control+ Shift+Shift+a; do
		browse press "{key: \"$key\"}"
		refused invalid_request
	done
}

@test "select chooses by text or value" {
	show_form
	is 'changes = 0, onchange = () => changes++, 1' 1
	did select Country '{values: ["Sweden"]}'
	gave '.values == ["se"]'
	did select Extras '{values: ["Bag", "Bow"]}'
	act select Country '{values: ["Mars"]}'
	refused not_found
	act select Country '{values: ["Atlantis"]}'
	refused conflict
	act select Email '{values: ["no"]}'
	refused invalid_request
	is '[country.value, extras.selectedOptions.length, changes]' '["se", 2, 2]'
	did select Country '{values: ["no"]}'
	is country.value '"no"'
}

@test "scroll moves the page or a box, and tells where it ended" {
	show '<div style="height: 100px; overflow: auto"><p style="height: 900px">Box</p></div>
		<div style="height: 4000px"></div><h1>End</h1>'
	did scroll scrollable '{dy: 150}'
	gave '.scrollY == 150'
	is scrollY 0
	browse scroll '{dy: 500}'
	gave '.scrollY == 500'
	did scroll End
	gave '.scrollY == .maxScrollY and .scrollY > 3000'
}

@test "upload gives files to an input, even a hidden one" {
	show '<input type=file id=f aria-label=Photo hidden><button>Other</button>'
	inside 'echo hello >note.txt'
	act upload Photo '{paths: ["/workspace/none"]}'
	refused not_found
	for paths in '"/workspace"' '"note.txt"' '"/workspace/note.txt", "/workspace/note.txt"'; do
		act upload Photo "{paths: [$paths]}"
		refused invalid_request
	done
	act upload Other '{paths: ["/workspace/note.txt"]}'
	refused invalid_request
	is f.files.length 0
	did upload Photo '{paths: ["/workspace/note.txt"]}'
	is 'f.files[0].text()' '"hello\n"'
}

@test "wait sees text come and go, also across a navigation, or times out" {
	serve_form
	show '<button onclick="setTimeout(() => (location = `form.html`), 300)">Later</button>'
	browse wait '{text: "Mind the gap", timeoutMs: 100}'
	refused timeout
	did click Later
	browse wait '{text: "Later", gone: true}'
	gave '.url | endswith("form.html")'
	browse wait '{text: "Mind the gap"}'
	gave '.title == "Order"'
	local before=$EPOCHREALTIME
	browse wait '{timeoutMs: 200}'
	gave "now - $before >= 0.2"
}

@test "a click never lands on another button that fills its target" {
	show '<div role=button aria-label=Open tabindex=0 style="display: inline-flex">
		<button onclick="document.title = 1">Delete</button></div>'
	browse click "{ref: \"$(sed -nE 's/.*"Open".*ref=(\w+).*/\1/p' <<<"$tree")\"}"
	refused conflict '.message | test("Delete")'
	page_has document.title '. == ""'
}
