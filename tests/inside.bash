# For the suites that reach the origin from inside computers.
# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=tests/origin.bash
source "$BATS_TEST_DIRNAME/origin.bash"

export ORIGIN_ROUTES=$BATS_TEST_DIRNAME/clients/routes.js
OPEN=(--allow-private 127.0.0.0/8)

setup() {
	control_setup
	cd "$BATS_TEST_TMPDIR" || return
	origin_start
	HTTP=http://a.test:$HTTP_PORT
	HTTPS=https://a.test:$HTTPS_PORT
}

teardown() { control_teardown; }

# computer [OPTION...]: sets $id to a new one that may reach loopback, and has the origin's cert.pem.
computer() {
	id=$(sbx-spawn create "${OPEN[@]}" "$@")
	sbx-cp "$origin/cert.pem" "$id:/workspace/cert.pem"
}

# inside CMD...: on the computer $id.
inside() { sbx-exec --timeout 60 "$id" -- "$@"; }
get() { inside curl -sS "$@" </dev/null; }

# act ACT HOST PORT [ARGUMENT]: see inside.js.
act() { inside node - "$@" <"$BATS_TEST_DIRNAME/clients/inside.js"; }

# A repository with one file, in the origin's files/repo.git.
publish_repository() {
	git init -q source
	echo cloned >source/file
	git -C source add file
	git -C source -c user.name=t -c user.email=t@a.test commit -qm first
	git clone -q --bare source "$origin/files/repo.git"
	git -C "$origin/files/repo.git" update-server-info
}

# Starts the origin anew on ports 80 and 443, and the services beside it, in a network namespace.
# There, 203.0.113.7 is an address of the host's own. The process $holder is in it.
enter_own_network() {
	need_root
	background unshare --net sh -c \
		'ip link set lo up && ip address add 203.0.113.7/32 dev lo && touch up && exec sleep 600'
	holder=$!
	eventually test -e up
	kill "${started[0]}"
	rm "$origin/ports"
	background nsenter -t "$holder" -n node "$BATS_TEST_DIRNAME/clients/origin.js" "$origin" 80 443
	eventually test -e "$origin/ports"
	# shellcheck disable=SC1091
	source "$origin/ports"
	egress_settings '{}'
	nsenter -t "$holder" -n sbx-services start
}
