#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The example httpd on a slow disk. By the host's clock, an emulated CPU would take a whole slice to
# set a connection up, so each would be preempted and get a thread.
# vm: --icount --cpus 2
# kernels: 6.12

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"
# shellcheck source=selftests/lib/disk.sh
. "${0%/*}/../lib/disk.sh"

[[ -x $top/build/kloom ]] || skip_all "the guest's system has no mkfs"

http_files=$top/build/selftests/programs/http_files

# serve OPTION...
serve() {
	port=$(free_port)
	start_server "$port" "$examples/httpd" "$@" "$port" disk
}

# delay_reads MILLISECONDS
delay_reads() {
	dmsetup reload disk --table "${KLOOM_TEST_DELAY% *} $1 $loop 0 0"
	dmsetup resume disk
}

serves_files_that_are_not_cached_on_a_few_threads() {
	local threads

	mount_disk ext4
	env -C disk "$http_files" 300
	serve
	delay_reads 200
	sync
	echo 3 >/proc/sys/vm/drop_caches
	threads=$(timeout "$patience" "$http_files" 300 "$port" "$server")
	((threads <= 20)) || fail "it had $threads threads"
}

gives_up_on_a_read_at_its_time_out() {
	local status

	mount_disk ext4
	echo alpha >disk/a.txt
	serve --timeout 1
	delay_reads 2000
	dd if=disk/a.txt iflag=nocache count=0 status=none
	exec 3<>"/dev/tcp/127.0.0.1/$port"
	printf 'GET /a.txt HTTP/1.0\r\n\r\n' >&3
	read -r -t "$patience" _ status _ <&3
	expect "$status" 503
}

run_cases serves_files_that_are_not_cached_on_a_few_threads gives_up_on_a_read_at_its_time_out
