#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The examples hello, ordering and stall.

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

hello_greets() {
	expect "$("$examples/hello")" $'waiting for a greeting\nhello, world'
}

# ordering ARGUMENT...: its lines, joined by commas.
ordering() {
	"$examples/ordering" "$@" | paste -sd,
}

# The next four orders are those of the same programs in Node.js.
sleepers_interleave() {
	expect "$(ordering interleave)" "first starts,first step 0,plain starts,plain ends,\
second starts,second step 0,first step 1,second step 1,first step 2,second step 2,\
first ends,second ends,main ends"
}

slow_wait_holds_nobody_up() {
	expect "$(ordering slow-wait)" \
		"slow starts,quick starts,quick step 0,quick step 1,quick step 2,quick ends,slow ends,main ends"
}

slow_cpu_holds_up_a_cooperative_neighbour() {
	expect "$(ordering slow-cpu)" \
		"quick starts,quick step 0,busy starts,busy ends,quick step 1,quick step 2,quick ends,main ends"
}

yields_go_round() {
	expect "$(ordering round-robin)" "a starts,a step 0,b starts,b step 0,c starts,c step 0,\
a step 1,b step 1,c step 1,a step 2,b step 2,c step 2,a ends,b ends,c ends,main ends"
}

slow_cpu_holds_nobody_up_by_default() {
	expect_match "$(ordering --preemptive slow-cpu)" 'quick ends,.*busy ends,main ends$'
}

ordering_explains_its_arguments() {
	local arguments status

	expect_match "$(ordering --help)" '^Usage: .*round-robin'
	for arguments in '' nonsense --preemptive 'slow-cpu slow-cpu'; do
		status=0
		# shellcheck disable=SC2086 # a list of words
		"$examples/ordering" $arguments 2>errors || status=$?
		expect "$status $(head -c 6 errors)" '2 Usage:'
	done
}

# A stall of 300 ms makes the middle one of 300 ticks at least 149 ms late.
stall_shows_the_difference() {
	"$examples/stall" | tee table
	expect "$(awk '$NF ~ /^[0-9.]+$/ && $(NF - 3) >= 140 && $(NF - 1) < $(NF - 3) { print $1 }' table |
		paste -sd,)" spins,blocks,takes
}

examples_say_what_to_do_without_the_device() {
	local command status

	for command in hello 'ordering slow-cpu' stall "httpd $(free_port) ."; do
		status=0
		# shellcheck disable=SC2016,SC2086 # for the inner shell; a list of words
		unshare --mount sh -c 'mount -t tmpfs none /dev && exec "$@"' - "$examples"/$command \
			>output 2>errors || status=$?
		expect "$status $(cat output)" '1 '
		expect_match "$(cat errors)" "^${command%% *}: .*/dev/kloom"
	done
}

run_cases hello_greets sleepers_interleave slow_wait_holds_nobody_up \
	slow_cpu_holds_up_a_cooperative_neighbour yields_go_round \
	slow_cpu_holds_nobody_up_by_default ordering_explains_its_arguments \
	stall_shows_the_difference examples_say_what_to_do_without_the_device
