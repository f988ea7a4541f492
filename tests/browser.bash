# For the browser's suites: one computer, $ID, with a web server on its loopback. Load it after
# common and machine. $SITE and $OTHER_SITE are two sites with the same pages.
# shellcheck shell=bash disable=SC2154,SC2016

export SITE=http://localhost:8000 OTHER_SITE=http://127.0.0.1:8000

setup_file() {
	need chromium-headless-shell
	need python3
	home_open "$BATS_FILE_TMPDIR"
	ID=$(sbx-spawn create --name box --template browser --warmpool none)
	export ID
	site_start
}

site_start() {
	sbx-exec "$ID" -- sh -c 'mkdir -p /tmp/site && cat >/tmp/site.py' \
		<"$BATS_TEST_DIRNAME/clients/site.py"
	on shell.start '{argv: ["python3", "/tmp/site.py", "/tmp/site"]}'
	eventually listening 8000
}

# Chromium and the server stay for the next test.
teardown() {
	local pid
	for pid in "${started[@]}"; do kill -KILL "$pid" 2>/dev/null || true; done
	[[ -z ${handle:-} ]] || browse close >/dev/null
}

# page NAME [HTML]: serves it, or else stdin, as $SITE/NAME.
page() {
	if (($# > 1)); then printf %s "$2"; else cat; fi |
		sbx-exec "$ID" -- sh -c 'cat >"/tmp/site/$1"' sh "$1"
}

# open_session [ARGS]: sets $handle to the session and its tab.
open_session() {
	on browser.open "$@"
	gave '.sessionId and .tabId'
	handle=$(jq -c '.result | {sessionId, tabId}' <<<"$reply")
}

# visit [HTML]: a new session on that page, or else on the one from stdin.
visit() {
	page index.html "$@"
	open_session "{url: \"$SITE/index.html\"}"
}

# browse ACTION [ARGS]: on that tab, or its session.
browse() {
	case $1 in
	close | tabs | newTab | downloads) on "browser.$1" "${2:-}" "$handle | {sessionId}" ;;
	*) to "browser.$1" "${2:-}" ;;
	esac
}

# evaluate JAVASCRIPT [MORE-ARGS]
evaluate() { CODE=$1 browse evaluate "{expression: env.CODE} + ${2:-{\}}"; }

# page_has JAVASCRIPT FILTER: holds of its value.
page_has() { evaluate "$1" && gave ".value | $2"; }

# use_tab TAB-ID
use_tab() { handle=$(jq -c --arg id "$1" '.tabId = $id' <<<"$handle"); }
