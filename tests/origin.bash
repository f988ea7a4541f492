# The servers that the egress suites reach, and services that resolve names by them alone.
# shellcheck shell=bash
# shellcheck source=tests/control.bash
source "$BATS_TEST_DIRNAME/control.bash"

unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY

# After control_setup. Sets HTTP_PORT, HTTPS_PORT, RAW_PORT and DNS_PORT. $origin/cert.pem is the
# certificate of a.test, b.test and api.test, and its own authority.
origin_start() {
	need node
	origin=$BATS_TEST_TMPDIR/origin
	mkdir -p "$origin/files"
	: >"$origin/seen"
	openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=origin \
		-addext subjectAltName=DNS:a.test,DNS:b.test,DNS:api.test \
		-keyout "$origin/key.pem" -out "$origin/cert.pem" 2>/dev/null
	background node "$BATS_TEST_DIRNAME/clients/origin.js" "$origin"
	eventually test -e "$origin/ports"
	# shellcheck disable=SC1091
	source "$origin/ports"
	egress_settings '{}'
}

# egress_settings EGRESS [OTHERS]: jq expressions for that section of sbx.json, and for the others.
egress_settings() {
	settings "{egress: ({nameservers: \"127.0.0.1:${DNS_PORT:?}\", caFile: \"$origin/cert.pem\"}
		+ ($1))} + (${2:-{\}})"
}

# seen FILTER: holds of all that the origin has seen, as one array.
seen() { holds "$(jq -sc . "$origin/seen")" "$1"; }

# egress_record FILTER: some egress record comes for which it holds.
egress_record() { soon_on_record "any(.kind == \"egress\" and ($1))"; }
