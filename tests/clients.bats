#!/usr/bin/env bats
# Real clients inside a computer, with no setting for a proxy.
# shellcheck disable=SC2016,SC2154,SC2030,SC2031

load inside

allowed_computer() {
	computer --allow 'a.test:*'
	is "$(inside env | grep -i proxy | cut -d= -f1)" SBX_PROXY
	echo '<p>served</p>' >"$origin/files/page.html"
}

# An sshd on loopback, as this user. Sets $port.
sshd_start() {
	ssh-keygen -q -t ed25519 -N '' -f host-key
	ssh-keygen -q -t ed25519 -N '' -f key
	printf '%s\n' "HostKey $PWD/host-key" "AuthorizedKeysFile $PWD/key.pub" 'StrictModes no' \
		'UsePAM no' 'PasswordAuthentication no' >sshd_config
	local own_run=()
	# As root it wants /run/sshd, which the host may lack.
	((EUID)) || own_run=(unshare --mount sh -c 'mount -t tmpfs none /run && mkdir /run/sshd &&
		exec "$@"' sh)
	background "${own_run[@]}" socat -d -d -lf socat.log TCP-LISTEN:0,bind=127.0.0.1,fork \
		'EXEC:/usr/sbin/sshd -i -e -f sshd_config'
	eventually grep -qs 'listening on' socat.log
	port=$(sed -n '/listening on/{s/.*://p;q}' socat.log)
}

@test "curl: HTTP and HTTPS, up and down" {
	allowed_computer
	head -c 5M /dev/urandom >"$origin/files/big"
	get -o plain "$HTTP/files/big"
	get --cacert cert.pem "$HTTPS/files/big" | cmp - "$origin/files/big"
	inside cat plain | cmp - "$origin/files/big"
	holds "$(get -T plain "$HTTP/echo")" '.bytes == 5242880'
	holds "$(get -T plain -H 'Transfer-Encoding: chunked' "$HTTP/echo")" '.bytes == 5242880'
}

@test "git over HTTPS" {
	publish_repository
	allowed_computer
	inside git -c http.sslCAInfo=/workspace/cert.pem clone -q "$HTTPS/files/repo.git"
	is "$(inside cat repo/file)" cloned
}

@test "git over ssh, which is told why where it is refused" {
	need /usr/sbin/sshd
	grep -qxF "$(getent passwd "$EUID" | cut -d: -f7)" /etc/shells || lacking "a user who may log in"
	publish_repository
	sshd_start
	allowed_computer
	sbx-cp key "$id:/workspace/key"
	local ssh='core.sshCommand=ssh -v -i /workspace/key -o StrictHostKeyChecking=no'
	inside git -c "$ssh" clone -q "ssh://$(id -un)@a.test:$port$origin/files/repo.git"
	is "$(inside cat repo/file)" cloned
	run -128 inside git -c "$ssh" clone -q "ssh://b.test:$port/other.git"
	contains "$output" "b.test:$port is not on the allowlist"
}

@test "apt" {
	need dpkg-deb
	mkdir -p package/DEBIAN
	chmod 755 package/DEBIAN
	printf '%s\n' 'Package: probe' 'Version: 1' 'Architecture: all' 'Maintainer: t <t@a.test>' \
		'Description: probe' >package/DEBIAN/control
	local deb=$origin/files/probe_1_all.deb
	dpkg-deb -b package "$deb"
	printf '%s\n' "$(<package/DEBIAN/control)" "Filename: ${deb##*/}" "Size: $(stat -c %s "$deb")" \
		"SHA256: $(sha256sum <"$deb" | cut -d' ' -f1)" >"$origin/files/Packages"
	allowed_computer
	inside sh -ec 'mkdir -p apt/etc/apt apt/var/lib/apt/lists apt/var/cache/apt apt/var/lib/dpkg
		touch apt/var/lib/dpkg/status
		echo "deb [trusted=yes] $0/files ./" >apt/etc/apt/sources.list
		apt-get -o Dir=/workspace/apt update
		apt-get -o Dir=/workspace/apt download probe' "$HTTP"
	inside cat probe_1_all.deb | cmp - "$deb"
}

@test "pip" {
	need /usr/bin/pip3
	local info=probe-1.dist-info
	mkdir -p "$info" "$origin/files/probe"
	echo 'print("installed")' >probe.py
	printf '%s\n' 'Metadata-Version: 2.1' 'Name: probe' 'Version: 1' >"$info/METADATA"
	printf '%s\n' 'Wheel-Version: 1.0' 'Root-Is-Purelib: true' 'Tag: py3-none-any' >"$info/WHEEL"
	touch "$info/RECORD"
	git init -q && git add probe.py "$info"
	git archive --format=zip -o "$origin/files/probe/probe-1-py3-none-any.whl" "$(git write-tree)"
	echo '<a href="probe-1-py3-none-any.whl">probe</a>' >"$origin/files/probe/index.html"
	allowed_computer
	inside /usr/bin/pip3 install --disable-pip-version-check --cert cert.pem --target lib \
		--index-url "$HTTPS/files" probe
	is "$(inside /usr/bin/python3 lib/probe.py)" installed
}

@test "Node's fetch" {
	allowed_computer
	is "$(inside env NODE_EXTRA_CA_CERTS=cert.pem node --no-warnings -e '(async () => {
		for (const base of process.argv.slice(1))
			process.stdout.write(await (await fetch(base + "/files/page.html")).text());
		})()' "$HTTP" "$HTTPS")" $'<p>served</p>\n<p>served</p>'
}

@test "Java" {
	need /usr/bin/javac
	allowed_computer
	sbx-cp "$BATS_TEST_DIRNAME/clients/Fetch.java" "$id:/workspace/Fetch.java"
	inside keytool -importcert -noprompt -file cert.pem -keystore trust -storepass unused
	is "$(inside java -Djavax.net.ssl.trustStore=trust -Djavax.net.ssl.trustStorePassword=unused \
		Fetch.java {"$HTTP","$HTTPS"}/files/page.html)" $'<p>served</p>\n<p>served</p>'
}

@test "Chromium" {
	need chromium-headless-shell
	allowed_computer
	browse() {
		inside chromium-headless-shell --no-sandbox --disable-gpu --disable-background-networking \
			--disable-component-update --no-first-run --ignore-certificate-errors --dump-dom "$1"
	}
	contains "$(browse "$HTTP/files/page.html")" '<p>served</p>'
	contains "$(browse "$HTTPS/files/page.html")" '<p>served</p>'
	contains "$(browse "http://b.test:$HTTP_PORT/")" 'is not on the allowlist'
}

@test "ports 80 and 443 carry HTTP and TLS and nothing unknown; the host's address is private" {
	enter_own_network
	KEY=some-value computer --allow a.test --secret KEY@api.test
	holds "$(get http://a.test/echo)" '.headers.host == "a.test"'
	holds "$(get --cacert cert.pem https://a.test/echo)" '.headers.host == "a.test"'
	is "$(get -H "X-Key: $(inside printenv KEY)" https://api.test/reflect)" '<**********>'
	contains "$(get http://api.test/echo)" "(not_allowed)"
	contains "$(inside socat -t 30 - TCP:a.test:80 <<<'some other protocol')" "(malformed)"
	contains "$(inside socat -t 30 - TCP:a.test:443 <<<'some other protocol')" "(malformed)"
	soon_on_record 'map(select(.reason == "malformed" and .bytesOut == 0)) | length == 2'
	sbx-egressd allow "$id" '*'
	run -1 sbx-egressd check "$id" 203.0.113.7:80
	is "$output" "deny private_address"
	sbx-egressd check "$id" 203.0.113.8:80
}
