#!/usr/bin/env bats
# The tokens of the stand-alone proxy: their format, their keys, their life and their end.
# shellcheck disable=SC2030,SC2031,SC2153
# shellcheck source=tests/proxy.bash
source "$BATS_TEST_DIRNAME/proxy.bash"

setup() {
	proxy_setup
	echo k | sbx-egressd rotate --key-file - --kid first
}

teardown() { proxy_teardown; }

encode() { basenc -w0 --base64url | tr -d =; }

# part NUMBER: of $token, as JSON.
part() { jq -Rc "split(\".\")[$1] | gsub(\"-\"; \"+\") | gsub(\"_\"; \"/\") | @base64d | fromjson" <<<"$token"; }

# sign CLAIMS [HEADER [OPENSSL-OPTION...]]: sets $token as another issuer would, by default with the
# key k. CLAIMS is a jq expression, which is laid over good ones.
sign() {
	local header=${2:-'{"alg":"HS256"}'} how=("${@:3}")
	((${#how[@]})) || how=(-hmac k)
	token=$(printf %s "$header" | encode).$(jq -njc '{iss: "sandbox-egress-control", session_id: "s1",
		allowed_hosts: "a.test", exp: 4102444800} + '"$1" | encode)
	token+=.$(printf %s "$token" | openssl dgst -sha256 -binary "${how[@]}" | encode)
}

make_rsa() {
	openssl genrsa -out "$tmp/private.pem" 2048 2>/dev/null
	openssl rsa -in "$tmp/private.pem" -pubout -out "$tmp/public.pem" 2>/dev/null
}

@test "agentbox's own token passes, as agentbox sends it, to its host on any port" {
	token=eyJ0eXAiOiJKV1QiLCJhbGciOiJIUzI1NiJ9.eyJpc3MiOiJzYW5kYm94LWVncmVzcy1jb250cm9sIiwic2Vzc2lvbl9pZCI6InMxIiwidGVuYW50X2lkIjpudWxsLCJhbGxvd2VkX2hvc3RzIjoiYS50ZXN0IiwiZXhwIjo0MTAyNDQ0ODAwfQ.YKuNFSfbqStteZmvLWK08zzhXg1G5WS1UGOM0b1la4g
	passes
	get -f --cacert "$origin/cert.pem" "https://a.test:$HTTPS_PORT/"
	answers 403 not_allowed "http://$b/"
	answers 403 not_allowed "http://www.$a/"
	seen 'map(.name // empty) | unique == ["a.test"]'
	egress_record '.taskId == "s1" and .reason == "allowed" and (.tokenId | length) == 32'
}

@test "allowed_hosts is a string or an array, with wildcards and ports" {
	for hosts in "\"*.a.test, B.test:$HTTP_PORT,c.test:1,\"" "[\"*.a.test\", \"B.test:$HTTP_PORT\", \"c.test:1\"]"; do
		sign "{allowed_hosts: $hosts}"
		for host in "$a" "x.y.$a" "$b"; do passes "http://$host/"; done
		for host in "x$a" "x.$b" "c.test:$HTTP_PORT"; do answers 403 not_allowed "http://$host/"; done
	done
}

@test "a token with no hosts allows nothing, and one with a bad rule is refused whole" {
	for hosts in '""' '[]' null; do
		sign "{allowed_hosts: $hosts}"
		answers 403 not_allowed
	done
	token=$(sbx-egressd token)
	answers 403 not_allowed
	for hosts in '"a.test,*.com"' 7 '["a.test", 7]' '{x: "a.test"}' '["a.test\u0000x"]'; do
		sign "{allowed_hosts: $hosts}"
		answers 407 token_invalid
	done
	fails invalid_request sbx-egressd token '*.com'
	nothing_left
}

@test "without a token there is a Basic challenge, on a connection that stays open" {
	hold
	printf 'CONNECT %s HTTP/1.1\r\n\r\n' "$mirror" >&"$held"
	hear_head
	contains "$head" 'HTTP/1.1 407 '
	contains "$head" 'Proxy-Authenticate: Basic realm='
	read -r -t 20 -u "$held" line
	contains "$line" '(token_missing)'
	nothing_left
	sign '{}'
	message "CONNECT $mirror HTTP/1.1" >&"$held"
	hear_head
	contains "$head" 'HTTP/1.1 200 '
	echoes
	egress_record '.reason == "token_missing" and .target == "a.test" and .verdict == "deny"'
}

@test "git, which asks without credentials first, clones" {
	need git
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1 GIT_SSL_CAINFO=$origin/cert.pem
	git init -q "$origin/files/repo"
	git -C "$origin/files/repo" -c user.name=t -c user.email=t@a.test commit -q --allow-empty -m hello
	git -C "$origin/files/repo" update-server-info
	sign '{}'
	git -c "http.proxy=http://sandbox:jwt_$token@$proxy" -c http.proxyAuthMethod=anyauth \
		clone -q "https://a.test:$HTTPS_PORT/files/repo/.git" "$tmp/clone"
	[ "$(git -C "$tmp/clone" log --format=%s)" = hello ]
	egress_record '.reason == "token_missing"'
}

@test "each request on a connection needs its own token" {
	need socat
	{
		sign '{}' && message "GET http://$a/1 HTTP/1.1"
		printf 'GET http://%s/2 HTTP/1.1\r\n\r\n' "$a"
		message "GET http://$a/3 HTTP/1.1"
		sign '{allowed_hosts: "b.test"}' && message "GET http://$a/4 HTTP/1.1"
	} >"$tmp/requests"
	[ "$(wire <"$tmp/requests" | statuses)" = '200 407 200 403' ]
	seen 'map(.url // empty) == ["/1", "/3"]'
}

@test "empty, forged, unsigned and ill-made tokens are refused and recorded" {
	local good bad=('' . .. a.b.c)
	sign '{}' && good=$token
	bad+=("${good%.*}" "${good%.*}." "${good%????}" "$good.x")
	sign '{allowed_hosts: "*"}' && bad+=("${token%.*}.${good##*.}")
	sign '{}' '{"alg":"HS256"}' -hmac other && bad+=("$token")
	sign '{}' '{"alg":"none"}' && bad+=("$token" "${token%.*}.")
	for header in '{}' '[]' '{"alg":"RS256"}' '{"alg":"HS256","kid":"other"}' '{"alg":"HS256","crit":["x"]}'; do
		sign '{}' "$header" && bad+=("$token")
	done
	for claims in '{iss: "other"}' '{session_id: null}' '{session_id: "s\u00001"}' '{exp: null}' \
		'{exp: "4102444800"}' '{exp: -1e300}' '{nbf: 4102444000}' '{nbf: 4102444000.5}'; do
		sign "$claims" && bad+=("$token")
	done
	for token in "${bad[@]}"; do answers 407 token_invalid; done
	sign '{exp: 1000}'
	answers 407 token_expired
	nothing_left
	soon_on_record "map(select(.reason == \"token_invalid\")) | length == ${#bad[@]}"
	egress_record '.reason == "token_expired" and .taskId == "s1"'
	sign '{exp: 4102444800.5, nbf: 1000.5}'
	passes
}

@test "RS256: a public key verifies, signs nothing, and is never taken for an HS256 secret" {
	make_rsa
	sbx-egressd rotate --key-file "$tmp/public.pem" --kid theirs --overlap 0
	for secret in "$(<"$tmp/public.pem")" "$(<"$tmp/public.pem")"$'\n' k; do
		sign '{}' '{"alg":"HS256"}' -hmac "$secret"
		answers 407 token_invalid
	done
	nothing_left
	sign '{}' '{"alg":"RS256","kid":"theirs"}' -sign "$tmp/private.pem"
	passes
	fails unsupported sbx-egressd token a.test
}

@test "a minted token has agentbox's claims, lasts 4 hours, and is signed as OpenSSL signs" {
	token=$(sbx-egressd token --session s2 --tenant bob --allow 'https://A.test/,*.b.test:8')
	holds "$(part 0)" '. == {typ: "JWT", alg: "HS256", kid: "first"}'
	holds "$(part 1)" '.iss == "sandbox-egress-control" and .session_id == "s2" and .tenant_id == "bob"
		and .allowed_hosts == "a.test,*.b.test:8" and (.exp - .iat | . == 14400 or . == 14401)'
	[ "${token##*.}" = "$(printf %s "${token%.*}" | openssl dgst -sha256 -binary -hmac k | encode)" ]
	make_rsa
	sbx-egressd rotate --key-file "$tmp/private.pem"
	token=$(sbx-egressd token a.test)
	[ "${token##*.}" = "$(printf %s "${token%.*}" | openssl dgst -sha256 -binary -sign "$tmp/private.pem" | encode)" ]
	passes
	not grep -e PRIVATE -e "${token##*.}" <(sbx-audit ls --json) <(sbx-egressd keys --json)
}

@test "after a rotation the old key holds for the overlap, and then its tunnels close" {
	local old kid
	old=$(sbx-egressd token a.test)
	kid=$(sbx-egressd rotate --rsa)
	holds "$(sbx-egressd keys --json | jq -sc .)" "map([.kid, .algorithm]) == [[\"first\", \"HS256\"],
		[\"$kid\", \"RS256\"]] and .[0].retiresAt - .[1].createdAt == 14400000"
	fails conflict sbx-egressd rotate --kid first
	token=$old passes
	token=$(sbx-egressd token a.test)
	holds "$(part 0)" ".alg == \"RS256\" and .kid == \"$kid\""
	tunnel
	sbx-egressd rotate --overlap 1s
	is_cut
	answers 407 token_invalid
	token=$(sbx-egressd token a.test) passes
}

@test "a token's tunnels close when it expires, and then it cannot be refreshed" {
	token=$(sbx-egressd token --ttl 3s a.test)
	tunnel
	is_cut
	answers 407 token_expired
	fails permission_denied sbx-egressd refresh "$token"
	egress_record '.reason == "withdrawn" and .bytesOut == 5'
}

@test "a refresh gives the same claims a new id and life, while the session lives" {
	local before
	token=$(sbx-egressd token --ttl 1m --session s2 --tenant bob a.test)
	before=$(part 1)
	token=$(sbx-egressd refresh <<<"jwt_$token")
	holds "[$before, $(part 1)]" '(map(del(.jti, .iat, .exp)) | .[0] == .[1])
		and .[0].jti != .[1].jti and .[1].exp - .[0].exp > 14000'
	passes
	sbx-egressd revoke --session s2
	fails permission_denied sbx-egressd refresh "$token"
	fails conflict sbx-egressd token --session s2 a.test
	sign '{}' '{"alg":"HS256"}' -hmac other
	fails permission_denied sbx-egressd refresh "$token"
}

@test "revocation by token, id, session or key closes its tunnels, and no others" {
	local spared
	token=$(sbx-egressd token a.test)
	tunnel
	spared=$held
	sbx-egressd rotate --kid second
	for way in foreign token id session kid; do
		token=$(sbx-egressd token --session "$way" a.test)
		[[ $way != foreign ]] || sign '{}'
		tunnel
		case $way in
		foreign) sbx-egressd revoke - <<<"$token" ;;
		token) sbx-egressd revoke "$token" ;;
		id) sbx-egressd revoke "$(part 1 | jq -r .jti)" ;;
		session) sbx-egressd revoke --session session ;;
		kid) sbx-egressd revoke --kid second ;;
		esac
		answers 407 "$([[ $way == kid ]] && echo token_invalid || echo token_revoked)"
		is_cut
		held=$spared echoes
	done
	seen 'all(.kind != "request")'
	soon_on_record 'map(select(.reason == "withdrawn").taskId) == ["s1", "token", "id", "session", "kid"]'
	fails not_found sbx-egressd revoke --kid second
	token=$(sbx-egressd token a.test) passes
}

@test "keys and revocations outlive the service, and the proxy works while that is down" {
	local revoked
	revoked=$(sbx-egressd token a.test) token=$(sbx-egressd token a.test)
	sbx-egressd revoke "$revoked"
	kill_service egressd
	passes
	token=$revoked answers 407 token_revoked
	tunnel
	sbx-egressd revoke "$token"
	is_cut
}

@test "only the operator mints, refreshes, revokes or rotates" {
	local other
	other=$(sbx-authz token --account alice --manage)
	token=$(sbx-egressd token a.test)
	for words in 'token a.test' "refresh $token" "revoke $token" 'rotate --overlap 0' keys; do
		# shellcheck disable=SC2086
		fails capability_missing with "$other" sbx-egressd $words
	done
	passes
}
