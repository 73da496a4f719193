#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The cases of storage.c, on a file of each file system. The debug kernel has none of them.
# kernels: 6.1 6.12
# quick: 6.12/2
# tasks: default

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"
# shellcheck source=selftests/lib/disk.sh
. "${0%/*}/../lib/disk.sh"

[[ -x $top/build/kloom ]] || skip_all "the guest's system has no mkfs"

# run_in FOLDER
run_in() {
	KLOOM_TEST_DISK=$PWD/$1 env -C "$top" build/selftests/storage
}

ext4_passes() {
	mount_disk ext4
	run_in disk
}

xfs_passes() {
	mount_disk xfs
	run_in disk
}

btrfs_passes() {
	mount_disk btrfs
	run_in disk
}

overlayfs_passes() {
	mount_disk ext4
	mkdir overlay disk/{lower,upper,work}
	mount -t overlay -o noatime,lowerdir=disk/lower,upperdir=disk/upper,workdir=disk/work none overlay
	run_in overlay
}

run_cases ext4_passes xfs_passes btrfs_passes overlayfs_passes
