#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Leaving tests out of a run drops those alone, and never passes for success.
# kernels: 6.12

# shellcheck source=selftests/lib/helpers.sh
. selftests/lib/helpers.sh

# make_test TESTS EXCEPT
make_test() {
	MAKEFLAGS='' make -s -C "$top" test KERNELS=6.12 CPUS=1 JOBS=1 TESTS="$1" EXCEPT="$2" \
		>output 2>errors
}

only_the_rest_run() {
	make_test 'stack version task' 'task stack'
	expect "$(awk '$2 == "6.12" { print $5 }' output)" version
}

leaving_all_out_fails() {
	! make_test version version || fail 'an empty run passed'
	expect_match "$(cat output)" 'no test ran.*0 passed, 1 failed'
}

an_unknown_name_is_refused() {
	! make_test version verison || fail 'the run passed'
	expect_match "$(cat errors)" "there is no test 'verison'"
}

run_cases only_the_rest_run leaving_all_out_fails an_unknown_name_is_refused
