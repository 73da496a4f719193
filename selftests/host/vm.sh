#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The promises of scripts/vm.
# kernels: 6.12

# shellcheck source=selftests/lib/host.sh
. "${0%/*}/../lib/host.sh"

streams_and_status_come_through_clean() {
	local status=0

	head -c 1000000 /dev/urandom >input
	vm -- sh -c 'cat; printf "%s|" "$@" >/dev/stderr; exit 42' - "it's" '' $'$a\n*' \
		<input >output 2>errors || status=$?
	expect "$status" 42
	cmp input output
	expect "$(cat errors)" $'it\'s||$a\n*|'
}

only_build_is_written() {
	local kept=$top/build/vm/kept-$$

	echo host >file
	# shellcheck disable=SC2016 # for the guest's shell
	expect "$(vm -- sh -c 'cat file; echo guest | tee file new "$0"; ls /sys/class/net
		sleep 1000 &' "$kept")" $'host\nguest\nlo'
	expect "$(cat file "$kept")" $'host\nguest'
	[[ ! -e new ]]
	rm "$kept"
}

a_warning_fails() {
	expect_fault warning 125 'WARNING: CPU.*commit_fault.*the kernel reported a fault'
}

an_oops_fails() {
	expect_fault oops 125 'NULL pointer dereference.*the kernel reported a fault'
}

a_failed_rmmod_fails() {
	expect_fault busy 125 'rmmod faulty failed'
}

a_hung_kernel_times_out() {
	expect_fault hang 124 'timed out after 12 s' --cpus 1 --timeout 12
}

# start_waiter: a guest that has started and will never end, as $runner and $qemu.
start_waiter() {
	# Job control keeps bash from making its child ignore SIGINT.
	set -m
	# shellcheck disable=SC2016 # for the guest's shell
	"$top/scripts/vm" --no-module -- sh -c 'sleep 1000 &
		until grep -q nanosleep /proc/$!/stack; do :; done; echo started; wait' \
		>output 2>errors &
	runner=$!
	set +m
	await grep -q started output
	qemu=$(pgrep -P "$runner" qemu)
}

a_time_out_names_what_is_stuck() {
	local status=0

	start_waiter
	kill -ALRM "$runner"
	wait "$runner" || status=$?
	expect "$status" 124
	expect_match "$(cat errors)" '\(sleep\) S.*nanosleep'
}

ctrl_c_leaves_no_qemu() {
	local status=0

	start_waiter
	kill -INT -- "-$runner"
	wait "$runner" || status=$?
	expect "$status" 130
	is_gone "$qemu"
}

a_terminal_keeps_its_size() {
	script -qec "stty rows 20 cols 90; '$top/scripts/vm' --no-module --tty -- stty size" output
	grep -q '20 90' output
}

a_closed_output_ends_the_guest() {
	local status=0

	vm -- yes | head -n 1 >output || status=$?
	expect "$status $(cat output)" '141 y'
}

icount_boots_two_cpus() {
	expect "$("$top/scripts/vm" --kernel 6.1 --icount --cpus 2 --timeout 300 -- nproc)" 2
}

bad_options_are_refused() {
	local options status

	for options in '--cpus 0' '--mem x' --timeout --what true '--kernel 2.6' \
		'--icount --parallel' '--forward 70000' '--plugin x.so'; do
		status=0
		# shellcheck disable=SC2086 # a list of words
		"$top/scripts/vm" $options 2>errors || status=$?
		expect "$options $status" "$options 2"
		grep -q -e --help errors
	done
}

make_run_makes_a_large_frame_meet_the_guard() {
	expect_match "$(MAKEFLAGS='' make -s -C "$top" run PROG=selftests/host/consumer/faults.c \
		ARGS=frame 2>&1)" 'overflow'
}

make_run_builds_and_runs_a_program() {
	expect_match "$(MAKEFLAGS='' make -s -C "$top" run PROG=userlib/examples/hello.c)" 'hello, world'
}

run_cases streams_and_status_come_through_clean only_build_is_written a_warning_fails \
	an_oops_fails a_failed_rmmod_fails a_hung_kernel_times_out a_time_out_names_what_is_stuck \
	ctrl_c_leaves_no_qemu a_closed_output_ends_the_guest a_terminal_keeps_its_size \
	icount_boots_two_cpus bad_options_are_refused make_run_builds_and_runs_a_program \
	make_run_makes_a_large_frame_meet_the_guard
