# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# A file system on the device mapper's "disk", which is kept in memory and answers after a millisecond.

# mount_disk TYPE: on ./disk, until the case ends. Exports the tables that make it slow or faulty.
mount_disk() {
	local sectors=$((320 << 11))

	PATH+=:/usr/sbin:/sbin
	modprobe -a loop dm-delay dm-flakey "$1"
	truncate -s $((sectors * 512)) /dev/shm/disk
	loop=$(losetup --find --show /dev/shm/disk)
	rm /dev/shm/disk
	export KLOOM_TEST_DELAY="0 $sectors delay $loop 0 1"
	export KLOOM_TEST_ERROR="0 $sectors error"
	export KLOOM_TEST_FLAKEY="0 $sectors flakey $loop 0 0 3600 1 error_writes"
	export DM_DISABLE_UDEV=1
	dmsetup create disk --table "0 $sectors linear $loop 0"
	trap 'end_jobs; remove_disk' EXIT
	case $1 in
	ext4) mkfs.ext4 -q -b 4096 -N 4096 -E nodiscard,assume_storage_prezeroed=1 /dev/mapper/disk ;;
	*) "mkfs.$1" -q -K /dev/mapper/disk >/dev/null ;;
	esac
	mkdir disk
	mount -t "$1" -o noatime /dev/mapper/disk disk
	dmsetup reload disk --table "$KLOOM_TEST_DELAY"
	dmsetup resume disk
}

remove_disk() {
	dmsetup resume disk
	! mountpoint -q overlay || umount --lazy overlay
	umount --lazy disk
	await dmsetup remove disk 2>/dev/null
	losetup --detach "$loop"
}
