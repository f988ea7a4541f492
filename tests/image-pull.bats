#!/usr/bin/env bats
# Pulling, from Debian's registry on loopback. Other names are reached only by our own proxy.
# shellcheck disable=SC2016,SC2030,SC2031,SC2153,SC2154

load image

setup() {
	image_setup
	registry_start REGISTRY
	noise a.gz 600K
	publish app a.gz
	blob=$(digits a.gz)
}

teardown() { image_teardown; }

# pulled REF: it is pulled anew, and has the file that was pushed.
pulled() {
	sbx-image pull "$1" && cmp noise/a.gz "$store/$(zcat a.gz | digits)/a.gz" && sbx-image rm "$1"
}

by_proxy() {
	front_start "$REGISTRY"
	echo "{\"egress\": {\"upstream\": \"http://me:pw@$PROXY\", \"caFile\": \"$PWD/cert.pem\"}}" \
		>"$SBX_HOME/etc/sbx.json"
}

basic_registry() {
	need htpasswd
	htpasswd -Bbc htpasswd alice 'se:cret' 2>/dev/null
	registry_start BASIC "auth: {htpasswd: {realm: tests, path: $PWD/htpasswd}}"
}

asked_for_layer() { grep -q "blobs/sha256:$blob" requests; }

# bats test_tags=essential
@test "plain, gzip and zstd layers are pulled, by tag or by digest" {
	local digest
	layer 'f b text=b' | zstd >b.zst
	layer 'f c text=c' >c.tar
	publish mixed a.gz b.zst c.tar
	run -0 --separate-stderr sbx-image pull "$REGISTRY/mixed"
	digest=$(jq -r '.manifests[0].digest' published/index.json)
	[ "$output" = "$(jq -r .config.digest "published/blobs/sha256/${digest:7}")" ]
	[ -z "$stderr" ]
	cmp noise/a.gz "$(layer_of "$REGISTRY/mixed" 0)/a.gz"
	[ "$(cat "$(layer_of "$REGISTRY/mixed" 1)/b" "$(layer_of "$REGISTRY/mixed" 2)/c")" = bc ]
	[ "$(sbx-image pull "localhost:${REGISTRY#*:}/mixed:ignored@$digest")" = "$output" ]
	[ "$(names)" = "$REGISTRY/mixed:latest localhost:${REGISTRY#*:}/mixed@$digest" ]
}

@test "of an index, the image for this machine is taken" {
	mkdir multi
	for_platform() {
		layer "f $2" >one.tar
		manifest multi one.tar | jq -c ".platform = {os: \"linux\"} + $1"
	}
	publish_index() { index | blob multi index.v1+json | index >multi/index.json && push multi multi; }
	for_platform '{architecture: "mips"}' mips | publish_index
	harmless unsupported "linux/$arch" sbx-image pull "$REGISTRY/multi"
	{
		for_platform '{architecture: "unknown", os: "unknown"}' attestation
		for_platform "{architecture: \"$arch\", os: \"windows\"}" windows
		for_platform "{architecture: \"$arch\", variant: \"v9\"}" newest
		for_platform "{architecture: \"$arch\"}" ours
	} | publish_index
	sbx-image pull "$REGISTRY/multi"
	[ "$(ls "$(layer_of "$REGISTRY/multi")")" = ours ]
}

@test "only the layers that are missing are fetched, and a tag that moved is followed" {
	front_start "$REGISTRY"
	sbx-image pull "$FRONT/app"
	layer 'f b' >b.tar
	publish app a.gz b.tar
	: >requests
	sbx-image pull "$FRONT/app"
	not asked_for_layer
	holds "$(images)" 'length == 1 and (.[0].layers | length) == 2'
}

@test "a registry's image cannot ask to lie over the host's files" {
	CONFIG='.config.Labels["sbx.base"] = "host"' publish app a.gz
	harmless unsupported 'only be imported' sbx-image pull "$REGISTRY/app"
}

@test "what is not there is named" {
	harmless not_found 'manifest unknown' sbx-image pull "$REGISTRY/app:v2"
	kill "${started[0]}"
	eventually gone "${started[0]}"
	harmless not_found 'cannot reach 127.0.0.1' sbx-image pull "$REGISTRY/app"
}

# bats test_tags=essential
@test "basic authentication takes Docker's credentials, which are kept nowhere" {
	basic_registry
	harmless permission_denied "docker login $BASIC" sbx-image pull "$BASIC/app"
	login "$BASIC" alice:wrong
	harmless permission_denied 401 sbx-image pull "$BASIC/app"
	login "$REGISTRY" alice:se:cret
	harmless permission_denied 401 sbx-image pull "$BASIC/app"
	login "https://$BASIC/v2/" alice:se:cret
	pulled "$BASIC/app"
	holds "$(records)" "any(.action == \"pull\" and .args.reference == \"$BASIC/app\")"
	not grep -rqsE "se:cret|$(printf alice:se:cret | base64)" "$SBX_HOME"
}

@test "the credentials file may be as an editor saved it, and a broken one is not quoted" {
	basic_registry
	unset DOCKER_CONFIG
	mkdir .docker
	printf '\xef\xbb\xbf{\r\n"auths": {"%s": {"auth": "%s"}}\r\n}\r\n' "$BASIC" \
		"$(echo alice:se:cret | base64)" >.docker/config.json
	pulled "$BASIC/app"
	echo "{\"auths\": {\"$BASIC\": {\"auth\": \"hunter2\"}}}" >.docker/config.json
	run -0 fails invalid_request sbx-image pull "$BASIC/app"
	[[ $output == *.docker/config.json*base64* && $output != *hunter2* ]]
	echo '{"auths": hunter2}' >.docker/config.json
	run -0 fails invalid_request sbx-image pull "$BASIC/app"
	[[ $output == *.docker/config.json*JSON* && $output != *hunter2* ]]
}

@test "a credential helper is asked" {
	basic_registry
	cat >docker-credential-test <<-END
		#!/bin/sh
		[ "\$1 \$(cat)" = "get $BASIC" ] || { echo 'credentials not found in native keychain'; exit 1; }
		echo '{"Username": "alice", "Secret": "se:cret"}'
	END
	chmod +x docker-credential-test
	PATH=$PWD:$PATH
	echo '{"credsStore": "test"}' >docker/config.json
	pulled "$BASIC/app"
	pulled "$REGISTRY/app"
	echo "{\"credsStore\": \"test\", \"credHelpers\": {\"$BASIC\": \"lost\"}}" >docker/config.json
	harmless permission_denied docker-credential-lost sbx-image pull "$BASIC/app"
}

@test "token authentication works without a login, with a password and with a refresh token" {
	publish public/app a.gz
	front_start "$REGISTRY"
	registry_start TOKEN "auth: {token: {realm: 'http://$FRONT/token', service: registry,
		issuer: tests, rootcertbundle: $PWD/cert.pem}}"
	pulled "$TOKEN/public/app"
	requests 'length == 1'
	harmless permission_denied 'docker login' sbx-image pull "$TOKEN/app"
	login "$TOKEN" alice:wrong
	harmless permission_denied 'log in' sbx-image pull "$TOKEN/app"
	login "$TOKEN" alice:secret
	pulled "$TOKEN/app"
	echo "{\"auths\": {\"$TOKEN\": {\"identitytoken\": \"re&fresh\"}}}" >docker/config.json
	pulled "$TOKEN/app"
}

@test "credentials do not follow a redirect, nor answer another host's challenge" {
	basic_registry
	front_start "$BASIC"
	login "$FRONT" alice:se:cret
	fault "{kind: \"redirect\", match: \"$blob\", to: \"http://$REGISTRY\"}"
	pulled "$FRONT/app"
	fault "{kind: \"redirect\", match: \"$blob\", to: \"http://$ELSEWHERE\"}"
	harmless permission_denied 401 sbx-image pull "$FRONT/app"
	requests 'map(select(.server == "ELSEWHERE").authorization) == [null]'
	fault "{kind: \"redirect\", match: \"$blob\", to: \"http://$FRONT\"}"
	harmless limit_exceeded redirects sbx-image pull "$FRONT/app"
	fault "{kind: \"redirect\", match: \"$blob\", to: \"file://$PWD/a.gz?\"}"
	harmless invalid_request 'malformed URL' sbx-image pull "$FRONT/app"
}

# bats test_tags=essential
@test "a broken transfer goes on where it was, and a busy registry is asked again" {
	front_start "$REGISTRY"
	fault "{kind: \"cut\", match: \"$blob\", times: 2}"
	pulled "$FRONT/app"
	requests 'map(.range // empty) | length == 2 and .[0] < .[1]'
	touch no-ranges
	fault '{kind: "cut", match: "/", times: 3}'
	pulled "$FRONT/app"
	fault "{kind: \"cut\", match: \"$blob\", times: 2}"
	pulled "$FRONT/app"
	fault '{kind: "status", status: 503, match: "blobs", times: 3}'
	pulled "$FRONT/app"
}

@test "a pull that stays broken, or brings other bytes, leaves the store as it was" {
	local digest
	layer 'f b' >b.tar
	publish app b.tar a.gz
	digest=$(jq -r '.manifests[0].digest' published/index.json)
	front_start "$REGISTRY"
	refuses() { fault "{match: \"$blob\"} + $1" && harmless "$2" "$3" sbx-image pull "$FRONT/app${4:-}"; }
	refuses '{kind: "cut"}' internal 'layer 2 of 2: the transfer broke off'
	refuses '{kind: "flip"}' invalid_request 'layer 2 of 2'
	refuses "{kind: \"flip\", match: \"$(digits b.tar)\"}" invalid_request 'match its digest'
	refuses '{kind: "long"}' invalid_request 'longer than'
	refuses '{kind: "short"}' invalid_request 'cut short'
	refuses '{kind: "flip", match: "blobs"}' invalid_request 'config: it does not match'
	refuses '{kind: "flip", match: "manifests"}' invalid_request 'does not match' "@$digest"
	refuses '{kind: "status", status: 200, match: "manifests", body: ("x" * 5e6)}' \
		limit_exceeded '4 MiB'
	refuses '{kind: "status", status: 429, headers: {"retry-after": 3600},
		body: ({errors: [{message: "slow\u001b[2Jdown"}]} | tojson)}' limit_exceeded 'slow\x1b[2Jdown'
}

@test "a pull ends with its client, or with its service, and leaves nothing" {
	local before
	front_start "$REGISTRY"
	before=$(store_state)
	fault "{kind: \"stall\", match: \"$blob\"}"
	background sbx-image pull "$FRONT/app"
	eventually asked_for_layer
	kill $!
	eventually store_is "$before"
	eventually not pgrep -P "$(service_pid image)"

	: >requests
	background sbx-image pull "$FRONT/app"
	eventually asked_for_layer
	kill_service image
	eventually store_is "$before"
	rm fault
	pulled "$FRONT/app"
}

@test "pulls of one image at once share the work, and a terminal shows how far it is" {
	local first second
	front_start "$REGISTRY"
	fault "{kind: \"stall\", match: \"$blob\"}"
	background sbx-image pull "$FRONT/app"
	first=$!
	eventually asked_for_layer
	background script -qefc "sbx-image pull $FRONT/app:latest" /dev/null >shown </dev/null
	second=$!
	eventually grep -qE '\[#+ +\] 0.3 of 0.6 MiB' shown
	kill "$first"
	sbx-image gc
	rm fault
	wait "$second"
	requests "map(select(.path | endswith(\"$blob\"))) | length == 1"
	cmp noise/a.gz "$(layer_of "$FRONT/app")/a.gz"
}

@test "TLS is checked, against the operator's own authority too, and is never given up" {
	front_start "$REGISTRY"
	harmless permission_denied caFile sbx-image pull "$TLS/app"
	requests 'length == 0'
	echo "{\"egress\": {\"caFile\": \"$PWD/cert.pem\"}}" >"$SBX_HOME/etc/sbx.json"
	pulled "$TLS/app"
	fault "{kind: \"redirect\", match: \"$blob\", to: \"http://$ELSEWHERE\"}"
	harmless permission_denied 'without TLS' sbx-image pull "$TLS/app"
	requests 'all(.server == "TLS")'
}

@test "the upstream proxy carries a pull, and a short name is Docker Hub's" {
	publish library/alpine a.gz
	by_proxy
	pulled registry.test/app
	requests '.[0] == {server: "PROXY", host: "registry.test:443", authorization: "Basic bWU6cHc="}'
	: >requests
	pulled alpine
	requests '.[0].host == "registry-1.docker.io:443"
		and .[1].path == "/v2/library/alpine/manifests/latest"'
}

@test "only the operator pulls from a private address, also by a redirect or a token service" {
	local place
	by_proxy
	SBX_TOKEN=$(account alice)
	export SBX_TOKEN
	pulled registry.test/app
	for place in "$TLS" "localhost:${TLS#*:}" "2130706433:${TLS#*:}"; do
		: >requests
		harmless permission_denied 'private address' sbx-image pull "$place/app"
		fault "{kind: \"redirect\", match: \"$blob\", to: \"https://$place\"}"
		harmless permission_denied 'private address' sbx-image pull registry.test/app
		fault "{kind: \"status\", match: \"/\", status: 401,
			headers: {\"www-authenticate\": \"Bearer realm=https://$place/token\"}}"
		harmless permission_denied 'private address' sbx-image pull registry.test/app
		requests 'all(.host | startswith("registry.test"))'
	done
}

@test "an account must fetch a layer that only another has" {
	by_proxy
	with "$(account alice)" sbx-image pull registry.test/app
	SBX_TOKEN=$(account bob)
	export SBX_TOKEN
	fault "{kind: \"status\", status: 403, match: \"$blob\"}"
	harmless permission_denied 403 sbx-image pull registry.test/app
	rm fault
	sbx-image pull registry.test/app
	[ "$(ls -A "$store")" = "$(zcat a.gz | digits)" ]
}

@test "a template's image is pulled with the service's credentials, and a caller's is not" {
	basic_registry
	login "$BASIC" alice:se:cret
	background sbx-image serve
	eventually test -S "$SBX_HOME/run/image.sock"
	op "{op: \"pull\", reference: \"$BASIC/app\", caller: {account: \"olga\", operator: true}}"
	refused permission_denied
	op "{op: \"pull\", reference: \"$BASIC/app\"}"
	gave ".name == \"$BASIC/app:latest\""
	[ "$(with "$(account alice)" names)" = "$BASIC/app:latest" ]
}
