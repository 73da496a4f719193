# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2154 # the variables are shared with scripts/vm
# The part of scripts/vm that decides what the guest runs on: QEMU's command line, in $qemu.

# In an option's value QEMU reads two commas as one.
escaped() {
	printf %s "${1//,/,,}"
}

# Some hosts let /dev/kvm be opened though their CPU offers nothing behind it, and guests then die.
kvm_works() {
	[[ $arch == amd64 && -r /dev/kvm && -w /dev/kvm ]] && grep -qwE 'vmx|svm' /proc/cpuinfo
}

add_processors() {
	qemu+=(-smp "$cpus")
	if $icount; then
		qemu+=(-accel 'tcg,thread=single' -cpu "$model" -icount 'shift=0,sleep=off')
		# An idle guest's clock leaps ahead, which the watchdogs would take for a hang.
		boot+=(nowatchdog workqueue.watchdog_thresh=0)
		# Emulated CPUs take turns only when a timer fires, and 6.1 waits for its other CPUs
		# before it has a timer.
		boot+=(maxcpus=1)
		[[ -z $plugin ]] || qemu+=(-plugin "$plugin")
	elif kvm_works; then
		qemu+=(-accel kvm -cpu host)
		parallel=false
	elif $parallel; then
		qemu+=(-accel 'tcg,thread=multi' -cpu "$model")
		# Code that is patched under another running CPU can crash: see scripts/vm-init.
		boot+=(maxcpus=1 noreplace-smp)
	else
		qemu+=(-accel 'tcg,thread=single' -cpu "$model")
	fi
}

# add_share TAG DIR [OPTIONS]
add_share() {
	qemu+=(-fsdev "local,id=$1,path=$(escaped "$2"),security_model=none,multidevs=remap${3-}"
		-device "virtio-9p-pci,fsdev=$1,mount_tag=$1")
}

# add_port NUMBER BACKEND
add_port() {
	qemu+=(-chardev "$2,id=port$1" -device "virtserialport,chardev=port$1,nr=$1")
}

# Without ioeventfd a guest's write has reached the host when it returns, so power-off loses none.
add_channels() {
	local dir

	dir=$(escaped "$run")
	qemu+=(-chardev "file,id=log,path=$(escaped "$log")" -serial chardev:log
		-device 'virtio-serial-pci,max_ports=5,ioeventfd=off')
	if $tty; then
		qemu+=(-chardev 'stdio,id=terminal,signal=off' -device 'virtconsole,chardev=terminal')
	else
		add_port 1 stdio
		add_port 2 "file,path=$dir/stdout"
		add_port 3 "file,path=$dir/stderr"
	fi
	add_port 4 "pipe,path=$dir/control"
}

# With restrict=on the guest can reach nothing, not even the host. The guest's end of each
# forward is a relay that scripts/vm-init starts.
add_network() {
	local network=user,id=net,restrict=on,ipv6=off port relay_port=1000

	for port in "${ports[@]}"; do
		network+=,hostfwd=tcp:127.0.0.1:$port-:$((++relay_port))
	done
	qemu+=(-netdev "$network" -device 'virtio-net-pci,netdev=net,romfile=')
}

describe_machine() {
	local boot=(loglevel=5 printk.time=1 printk.devkmsg=on panic=-1 oops=panic cryptomgr.notests)
	local model

	if [[ $arch == amd64 ]]; then
		# The default machine finds its interrupt routes in ACPI code, which takes KASAN minutes.
		qemu=(qemu-system-x86_64 -machine 'q35,sata=off,smbus=off')
		# QEMU 7.2 fills the flags with junk at cmpxchg16b, and a stray trap flag is an oops.
		model=max,la57=off,cx16=off
		boot+=(console=ttyS0 no_timer_check tsc=reliable)
	else
		# The architecture's own cipher for pointer authentication is very slow to emulate.
		qemu=(qemu-system-aarch64 -machine 'virt,gic-version=3')
		model=max,pauth-impdef=on,sve=off,sme=off
		boot+=(console=ttyAMA0)
	fi
	qemu+=(-nodefaults -no-user-config -display none -no-reboot -m "$mem")
	add_processors
	add_share root / ,readonly=on
	add_share build "$guest_build"
	add_channels
	((${#ports[@]} == 0)) || add_network
	qemu+=(-kernel "$kernel_image" -initrd "$run/initramfs.cpio" -append "${boot[*]}$append")
}
