# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# A file system on the device mapper's "disk", which is kept in memory and answers after a millisecond.
# Below that is "gate", which a test may suspend or make faulty. A suspended device refuses to read
# ahead, so a loop device between the two turns read-ahead into ordinary reads.

# mount_disk TYPE: on ./disk, until the case ends. Exports the tables of the two devices.
mount_disk() {
	local sectors=$((320 << 11))

	PATH+=:/usr/sbin:/sbin
	export DM_DISABLE_UDEV=1
	modprobe -a loop dm-delay dm-flakey "$1"
	truncate -s $((sectors * 512)) /dev/shm/disk
	memory=$(losetup --find --show /dev/shm/disk)
	rm /dev/shm/disk
	case $1 in
	ext4) mkfs.ext4 -q -b 4096 -N 4096 -E nodiscard,assume_storage_prezeroed=1 "$memory" ;;
	*) "mkfs.$1" -q -K "$memory" >/dev/null ;;
	esac

	export KLOOM_TEST_SOUND="0 $sectors linear $memory 0"
	export KLOOM_TEST_ERROR="0 $sectors error"
	export KLOOM_TEST_FLAKEY="0 $sectors flakey $memory 0 0 3600 1 error_writes"
	dmsetup create gate --table "$KLOOM_TEST_SOUND"
	loop=$(losetup --find --show --direct-io=on /dev/mapper/gate)
	export KLOOM_TEST_DELAY="0 $sectors delay $loop 0 1"
	dmsetup create disk --table "$KLOOM_TEST_DELAY"
	trap 'end_jobs; remove_disk' EXIT
	mkdir disk
	mount -t "$1" -o noatime /dev/mapper/disk disk
}

remove_disk() {
	dmsetup resume gate
	! mountpoint -q overlay || umount --lazy overlay
	umount --lazy disk
	await dmsetup remove disk 2>/dev/null
	losetup --detach "$loop"
	await dmsetup remove gate 2>/dev/null
	losetup --detach "$memory"
}
