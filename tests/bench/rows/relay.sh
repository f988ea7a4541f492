# Large CDP messages to and from Puppeteer: through sbx-cdprelay, and straight to the same Chromium
# from within the computer's network namespace.
# shellcheck shell=bash source-path=SCRIPTDIR/..

clients=${bench:?}/../clients
[[ -d $clients/node_modules/puppeteer-core ]] || die "needs the packages of tests/clients/package.json"

id=$(sbx-spawn create --template browser)
relayed=$(sbx-cdprelay url "$id" --ttl 1h)
direct=$(jq -nc --arg id "$id" '{id: 1, tool: "cdp", action: "connect", computerId: $id}' | sbx-route |
	jq -er '.result // error | "ws://127.0.0.1:\(.port)\(.path)"')
init=$(sed -n 's/^init \([0-9]*\):.*/\1/p' "$SBX_HOME/state/native/computers/$id/record")

move=(node "$clients/cdp.js" puppeteer move)
for _ in {1..5}; do
	for way in 'down 100' 'up 16'; do
		read -r way mib <<<"$way"
		sample "sbx.$way" "${move[@]}" "$relayed" "$way" "$mib"
		sample "direct.$way" nsenter --net --target "$init" "${move[@]}" "$direct" "$way" "$mib"
	done
done

row '100 MiB from the browser' MiB/s {sbx,direct}.down '>= 0.9'
row '16 MiB to the browser' MiB/s {sbx,direct}.up '>= 0.9'
