# The browser tool beside Playwright MCP and agent-browser, on one Chromium and the same pages.
# The peers are npm's @playwright/mcp and agent-browser, on PATH; they run in no sandbox.
# shellcheck shell=bash

docs=/usr/share/doc/python3.11/html
chromium=$(type -P chromium-headless-shell) || die "needs chromium-headless-shell"
[[ -d $docs ]] || die "needs python3.11-doc"
have playwright playwright-mcp || true
have agent-browser agent-browser || true

declare -A pages=([getpass]=library/getpass [json]=library/json [stdtypes]=library/stdtypes
	[whatsnew]=whatsnew/3.9 [index]=genindex-S)
order=(getpass json stdtypes whatsnew index)
export HOME=${work:?} AGENT_BROWSER_SOCKET_DIR=$work/agent-browser
mkdir "$AGENT_BROWSER_SOCKET_DIR"
cd "$work" || exit

form="data:text/html,$(jq -sRr @uri <<'END'
<input aria-label=Name><button onclick="out.textContent = 'Clicked ' + ++clicks">Save</button>
<p id=out></p><style>@keyframes slide { to { margin-left: 80% } }
:target { animation: slide 2s linear infinite; width: 20%; height: 600px; background: teal }</style>
<div id=moving></div><script>clicks = 0</script>
END
)"

# drive CONTENDER: adds its samples.
drive() {
	local name urls=() figures series figure
	[[ ! -v absent[$1] ]] || return 0
	for name in "${order[@]}"; do urls+=("$name=file://$(realpath "$docs/${pages[$name]}.html")"); done
	settle
	figures=$(node "${rigs:?}/../bench/browser.js" "$1" "$chromium" "$form" "${urls[@]}")
	while read -r series figure; do sample "$1.$series" echo "$figure"; done <<<"$figures"
}

pool_is_ready() { sbx-spawn pool ls --json | jq -se 'any(.readyReplicas == 1)' >/dev/null; }

for _ in {1..5}; do
	for contender in sbx playwright agent-browser; do drive "$contender"; done
	sbx-spawn pool set ready --template browser --replicas 1
	await 60 pool_is_ready
	POOL=ready drive sbx
	sbx-spawn pool rm ready
done

# faster SERIES: of the peers that are there.
faster() {
	[[ ! -v absent[playwright] ]] || { echo "agent-browser.$1" && return; }
	[[ ! -v absent[agent-browser] ]] || { echo "playwright.$1" && return; }
	calculate "$(median "playwright.$1") < $(median "agent-browser.$1") ? \"playwright.$1\" : \"agent-browser.$1\""
}

for name in "${order[@]}"; do
	row "snapshot of $name" ms "sbx.snapshot.$name" "$(faster "snapshot.$name")" \
		"<= $([[ $name == stdtypes ]] && echo 0.333 || echo 0.5)"
	row '  its size' kB "sbx.size.$name" "playwright.size.$name" '<= 0.5'
done
row click ms sbx.click "$(faster click)" '<= 0.5'
row 'type 20 keys' ms sbx.type playwright.type '<= 0.5'
row 'first page, cold' ms sbx.first "$(faster first)" '<= 1'
row 'first page, from a pool' ms sbx.pooled - '<= 100'
row screencast /s sbx.frames - '>= 30'
row "sbx-browser's peak memory" MiB sbx.memory - '<= 20'
