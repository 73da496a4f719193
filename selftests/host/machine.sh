#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Both ways to install, on a whole Debian 12 with systemd, udev and DKMS. The guest compiles the
# module itself, which takes an emulator many minutes.
# kernels: 6.12
# slow: 5400

# shellcheck source=selftests/lib/host.sh
. "${0%/*}/../lib/host.sh"

new_machine() {
	system=$("$top/scripts/root" machine)
	cp --sparse=always "$system/disk.img" .
	mkdir share
	cp "$top/userlib/examples/hello.c" share/
}

# boot: power the machine on, run the script on standard input there as root, and power off.
boot() {
	local accel=tcg

	if [[ -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo; then
		accel=kvm
	fi
	cat >share/script
	echo 'bash -ex /mnt/script >/mnt/output 2>&1; echo $? >/mnt/status' >share/boot
	echo none >share/status
	setpriv --pdeathsig KILL qemu-system-x86_64 -nodefaults -display none -no-reboot \
		-accel "$accel" -cpu max,la57=off,cx16=off -m 2048 -serial file:console \
		-drive file=disk.img,format=raw,if=virtio,cache=unsafe \
		-virtfs local,path=share,mount_tag=share,security_model=none \
		-kernel "$system/vmlinuz" -initrd "$system/initrd.img" \
		-append 'root=/dev/vda rw console=ttyS0 quiet loglevel=5 panic=-1 no_timer_check'
	if [[ $(<share/status) != 0 ]] || grep -qE 'WARNING: CPU|BUG:|Oops' console; then
		fail "$(tail -n 30 console share/output)"
	fi
}

# What a new user does after installing and restarting.
use_it() {
	boot <<-'END'
		test "$(stat -c '%G %a' /dev/kloom)" = 'kloom 660'
		su - member -c '
			set -ex
			cp /mnt/hello.c .
			cc hello.c $(pkg-config --cflags --libs kloom) -o hello
			ldd hello | grep libkloom.so.0
			./hello
			kloom doctor
			man -w kloom_run
			cp hello /tmp'
		su - stranger -c /tmp/hello >/tmp/refusal 2>&1 && exit 1
		grep -i -e permission -e group /tmp/refusal
	END
}

add_users='useradd -m stranger; useradd -m member; usermod -aG kloom member'

the_packages_install_and_purge() {
	make -s -C "$top" deb
	new_machine
	cp "$top"/build/*.deb share/
	boot <<-END
		apt-get install -y /mnt/*.deb
		$add_users
	END
	use_it
	boot <<-'END'
		rmmod kloom
		apt-get purge -y kloom-dkms kloom-tools libkloom0 libkloom-dev
		test -z "$(find /usr /var/lib/dkms -name '*kloom*')"
	END
}

a_clone_installs_and_uninstalls() {
	new_machine
	git -C "$top" bundle create "$PWD/share/kloom.bundle" HEAD
	boot <<-END
		useradd -m builder
		echo 'builder ALL=NOPASSWD: ALL' >/etc/sudoers.d/builder
		su - builder -c 'git clone /mnt/kloom.bundle kloom && cd kloom && sudo make install'
		$add_users
	END
	use_it
	boot <<-'END'
		rmmod kloom
		make -C /home/builder/kloom uninstall
		test -z "$(find /usr /etc/udev -name '*kloom*')"
	END
}

dkms_builds_for_the_newest_kernel() {
	local headers version release

	headers=$("$top/scripts/kernel" latest)/build
	release=$(cut -d'"' -f2 "$headers/include/generated/utsrelease.h")
	version=$(<"$top/scripts/packaging/version")
	"$top/scripts/packages" trixie
	dpkg -x "$top/build/kloom-dkms_${version}_all.deb" package
	mkdir dkms
	bwrap --unshare-user --uid 0 --dev-bind / / --ro-bind "$("$top/scripts/root" trixie)/usr" /usr \
		--tmpfs /var --bind dkms /var/lib/dkms --setenv PATH /usr/bin:/usr/sbin \
		dkms build "kloom/$version" -k "$release" --kernelsourcedir "$headers" \
		--sourcetree "$PWD/package/usr/src" || fail "$(find dkms -name make.log -exec cat {} +)"
	expect_match "$(/usr/sbin/modinfo -F vermagic dkms/kloom/*/*/*/module/kloom.ko*)" "^${release//+/.} "
}

run_cases the_packages_install_and_purge dkms_builds_for_the_newest_kernel \
	a_clone_installs_and_uninstalls
