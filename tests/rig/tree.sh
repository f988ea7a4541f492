# The system that the systemd and guest rigs boot: the host's /usr under a staged install, a small
# /etc, and the users alice (1000) and bob (1001). No unit of the install is enabled.
# shellcheck shell=bash

tree_path=/usr/sbin:/usr/bin:/usr/local/bin

# tree_user NAME UID
tree_user() {
	echo "u $1 $2 - /home/$1 /bin/bash" >>etc/sysusers.d/rig.conf
	echo "d /home/$1 0700 $1 $1" >>etc/tmpfiles.d/rig.conf
	echo "$1:$((100000 + ($2 - 1000) * 65536)):65536" | tee -a etc/subuid >>etc/subgid
	touch "var/lib/systemd/linger/$1"
}

tree_etc() {
	echo 'root:x:0:0::/root:/bin/bash' >etc/passwd
	echo 'root:x:0:' >etc/group
	echo 'root:*:::::::' >etc/shadow
	printf '%s: files systemd\n' passwd group >etc/nsswitch.conf
	echo '127.0.0.1 localhost rig' >etc/hosts
	echo rig >etc/hostname
	echo "ENV_PATH PATH=$tree_path" >etc/login.defs
	systemd-id128 new >etc/machine-id
	ln -s ../usr/lib/os-release etc/
	ln -s /dev/null etc/systemd/system/getty.target
	cp -a /etc/alternatives etc/

	# Root may become anyone, and gets a login session, so `runuser -u alice` finds her manager.
	tee etc/pam.d/other >etc/pam.d/systemd-user <<-END
		auth required pam_rootok.so
		account required pam_permit.so
		session required pam_permit.so
		session optional pam_systemd.so
	END
}

# tree_build DIR STAGE: make DIR/root, with an empty usr, and DIR/layer, the stage's usr.
tree_build() (
	local stage link
	stage=$(realpath -e "$2")
	mkdir -p "$1/root"
	cd "$1/root" || exit
	mkdir -p dev proc sys run tmp home root usr var/lib/systemd/linger \
		etc/{pam.d,sysusers.d,tmpfiles.d,systemd/system/multi-user.target.wants}
	for link in /usr/{bin,sbin,lib,lib64}; do
		[[ ! -e $link ]] || ln -s "${link#/}" .
	done
	tree_etc
	tree_user alice 1000
	tree_user bob 1001

	tar -C "$stage" -c . | tar -x --no-same-owner --no-overwrite-dir --keep-directory-symlink
	mv usr ../layer
	mkdir usr
)

# tree_mount_usr TARGET: in the jail. Relative names keep DIR out of overlay's option syntax.
tree_mount_usr() {
	jail run env -C "${dir:?}" mount --mkdir -t overlay -o ro,lowerdir=layer:/usr overlay "$1"
}

# Returns once the boot is over and both users' managers answer.
tree_await_boot() {
	(run timeout 300 systemctl start multi-user.target user@1000.service user@1001.service)
}
