#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Two runs of scripts/vm keep out of each other's way.
# kernels: 6.12
# alone: it has two guests of its own

# shellcheck source=selftests/lib/host.sh
. "${0%/*}/../lib/host.sh"

# One guest serves a file through a forwarded port, while another comes and goes.
two_run_at_once_and_ports_forward() {
	local port busybox

	port=$(free_port)
	busybox=$("$top/scripts/kernel" busybox)/busybox
	echo served >page
	TMPDIR=$PWD "$top/scripts/vm" --no-module --forward "$port" -- \
		sh -c "'$busybox' httpd -p 127.0.0.1:$port && echo started && sleep 1000" >output &
	runner=$!
	expect "$(vm --cpus 3 --parallel -- nproc)" 3
	await grep -q started output
	expect "$(curl -sS --noproxy '*' "http://127.0.0.1:$port/page")" served
	grep -q "0100007F:$(printf %04X "$port") 00000000:0000 0A" /proc/net/tcp
	qemu=$(pgrep -P "$runner" qemu)
	kill -KILL "$runner"
	await is_gone "$qemu"
}

run_cases two_run_at_once_and_ports_forward
