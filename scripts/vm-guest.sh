# SPDX-License-Identifier: MIT
# shellcheck shell=bash disable=SC2034,SC2154 # the variables are shared with scripts/vm
# The part of scripts/vm that decides what the guest boots: a kernel and an initramfs.

# Set guest_build, and system to where the guest's /usr comes from if not from the host.
find_system() {
	case $arch in
	amd64)
		need_packages vm || exit "$failure_status"
		system='' guest_build=$top/build
		;;
	arm64)
		need_packages vm-arm64 arm64 || exit "$failure_status"
		system=$("$top/scripts/root" arm64) || exit "$failure_status"
		guest_build=$top/build/arm64/build
		;;
	*) bad_usage "--arch takes amd64 or arm64" ;;
	esac
}

# Set kernel_image, kernel_build, and kernel_dir if the kernel is one of the cache.
find_kernel() {
	case $kernel in
	6.1 | 6.12 | debug | kcsan | latest)
		kernel_dir=$("$top/scripts/kernel" --arch "$arch" "$kernel") || exit "$failure_status"
		kernel_image=$kernel_dir/vmlinux
		kernel_build=$kernel_dir/build
		;;
	*)
		[[ -d $kernel ]] || bad_usage "'$kernel' is neither a kernel's name nor a directory"
		kernel_dir=
		kernel_build=$(realpath -- "$kernel")
		kernel_image=$kernel_build/arch/x86/boot/bzImage
		[[ $arch == amd64 ]] || kernel_image=$kernel_build/arch/arm64/boot/Image
		[[ -f $kernel_image ]] || die "there is no $kernel_image; build that kernel first"
		;;
	esac
}

build_module() {
	if [[ $kernel == latest ]]; then
		"$top/scripts/module" --system "$("$top/scripts/root" trixie)" "$kernel_build"
	elif [[ $arch == arm64 ]]; then
		"$top/scripts/module" "$kernel_build" ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-
	else
		"$top/scripts/module" "$kernel_build"
	fi
}

# add_own_driver NAME: from the user's tree, after those it depends on, unless it is built in.
add_own_driver() {
	local pattern="/${1//[-_]/[-_]}\.k\?o$" added=("$run/initramfs/drivers/"*"-${1//-/_}.ko")
	local file dependency

	((${#added[@]} == 0)) || return 0
	! grep -qs "$pattern" "$kernel_build/modules.builtin" || return 0
	file=$(grep -s -m1 "$pattern" "$kernel_build/modules.order") ||
		die "$kernel lacks the driver $1; see scripts/kconfig/base.config for what a guest needs"
	file=$kernel_build/${file%.*}.ko
	for dependency in $(modinfo -F depends "$file" | tr , ' '); do
		add_own_driver "$dependency"
	done
	cp "$file" "$run/initramfs/drivers/$((++driver_number))-${1//-/_}.ko"
}

add_drivers() {
	local drivers=(virtio_pci 9pnet_virtio 9p overlay virtio_console) groups=(root input)
	local name driver_number=100

	if ((${#ports[@]})); then
		drivers+=(virtio_net)
		groups+=(network)
	fi
	if [[ -n $kernel_dir ]]; then
		for name in "${groups[@]}"; do
			[[ ! -d $kernel_dir/drivers/$name ]] ||
				cp -r "$kernel_dir/drivers/$name/." "$run/initramfs/drivers/"
		done
	else
		for name in "${drivers[@]}"; do
			add_own_driver "$name"
		done
	fi
}

# Print each argument as a word of the POSIX shell, which lacks the $'' that bash's own quoting uses.
quote() {
	printf "'%s' " "${@//\'/\'\\\'\'}"
}

write_settings() {
	local name size='' module_name='' forwarded=${ports[*]} build

	! $tty || size=$(stty size)
	[[ -z $module ]] || module_name=$(modinfo -F name "$module") || die "$module is not a module"
	build=$(realpath "$top/build")
	for name in build system kernel_dir module_name forwarded parallel icount tty size; do
		echo "$name=$(quote "${!name}")"
	done
}

write_command() {
	local name

	[[ $kernel != @(debug|kcsan) ]] || local -x KLOOM_TEST_SLOWDOWN=${KLOOM_TEST_SLOWDOWN:-20}
	echo "export KLOOM_TEST_SLOWDOWN=1 USER=root HOME=/root"
	for name in PATH TERM LANG "${!KLOOM_@}"; do
		[[ ! -v $name ]] || echo "export $name=$(quote "${!name}")"
	done
	[[ -z $module ]] || echo "export KLOOM_MODULE=/run/kloom-vm/module.ko"
	[[ -z $system ]] || echo "export PATH=/usr/sbin:/usr/bin"
	echo "cd $(quote "$(pwd -P)") || exit 125"
	echo "exec $(quote "${command[@]}")"
}

make_initramfs() {
	local dir=$run/initramfs

	mkdir -p "$dir"/{bin,dev,drivers,proc,vm}
	cp "$("$top/scripts/kernel" --arch "$arch" busybox)/busybox" "$dir/bin/"
	ln -s busybox "$dir/bin/sh"
	install -m 755 "$top/scripts/vm-init" "$dir/init"
	[[ -z $module ]] || cp "$module" "$dir/vm/module.ko"
	add_drivers
	write_settings >"$dir/vm/settings"
	write_command >"$dir/vm/command"
	(cd "$dir" && find . | "$busybox" cpio -o -H newc -R 0:0 2>/dev/null) >"$run/initramfs.cpio"
}
