# The peer ssh: an sshd of our own on the jail's loopback, and an open master connection to it.
# Afterwards `ssh -F "$work/ssh/config" peer CMD` uses that connection.
# shellcheck shell=bash

ssh_up() {
	local home=${work:?}/ssh
	mkdir -p "$home" /run/sshd
	ssh-keygen -q -t ed25519 -N '' -f "$home/key"
	echo "127.0.0.1 $(<"$home/key.pub")" >"$home/known_hosts"
	cat >"$home/config" <<-END
		HostName 127.0.0.1
		User bench
		BatchMode yes
		IdentityAgent none
		IdentityFile "$home/key"
		UserKnownHostsFile "$home/known_hosts"
		ControlPath /run/sshd/master
	END
	# With SHLVL set, bash reads no start-up file.
	cat >"$home/sshd_config" <<-END
		ListenAddress 127.0.0.1
		HostKey "$home/key"
		AuthorizedKeysFile "$home/key.pub"
		StrictModes no
		SetEnv SHLVL=1
		Subsystem sftp internal-sftp
	END

	# Only sshd sees this account: root, with a home that holds none of root's settings.
	{ cat /etc/passwd && echo "bench:*:0:0::$home:/bin/bash"; } >"$home/passwd"
	# shellcheck disable=SC2016
	daemon "$home/sshd.log" unshare --mount sh -c \
		'mount --bind "$1/passwd" /etc/passwd && exec "$2" -D -e -f "$1/sshd_config"' \
		sh "$home" "$(type -P sshd)"
	defer kill "${daemon_pid:?}"
	await 30 ssh -F "$home/config" peer true

	daemon "$home/master.log" ssh -F "$home/config" -M -N peer
	defer ssh -q -F "$home/config" -O exit peer
	await 30 ssh -F "$home/config" -O check peer
}

if have ssh ssh scp sshd; then
	ssh_up
fi
