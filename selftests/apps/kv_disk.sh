#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The log of the example kv, on a disk that fails.
# vm: --icount --cpus 2
# kernels: 6.12

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"
# shellcheck source=selftests/lib/disk.sh
. "${0%/*}/../lib/disk.sh"

[[ -x $top/build/kloom ]] || skip_all "the guest's system has no mkfs"

start_kv() {
	port=$(free_port)
	start_server "$port" "$examples/kv" --log disk/log "$port"
}

# reply_to COMMAND: its first line, if there is one.
reply_to() {
	exec 3<>"/dev/tcp/127.0.0.1/$port"
	printf '%s\r\n' "$1" >&3
	head -n 1 <&3 | tr -d '\r'
}

# Without --nolockfs, the change would sync the file system.
use_table() {
	dmsetup reload disk --table "$1"
	dmsetup resume --nolockfs disk
}

# The disk still fails at the unmount, so what was only cached is lost, as in a power cut.
only_what_reached_the_disk_is_acknowledged() {
	local status=0

	mount_disk ext4
	start_kv 2>errors
	expect "$(reply_to 'incr n')" :1
	use_table "$KLOOM_TEST_ERROR"
	expect "$(reply_to 'incr n')" ''
	wait "$server" || status=$?
	expect_match "$status $(<errors)" '^1 .*cannot (write|sync) disk/log'
	umount disk
	use_table "$KLOOM_TEST_DELAY"
	mount /dev/mapper/disk disk
	start_kv
	expect "$(reply_to 'incr n')" :2
}

run_cases only_what_reached_the_disk_is_acknowledged
