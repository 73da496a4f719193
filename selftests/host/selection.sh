#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Which tests run where. Leaving some out drops those alone, and never passes for success.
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

# listed OPTION...: the tests that scripts/test would run.
listed() {
	"$top/scripts/test" --list "$@" | cut -d' ' -f1 | sort -u
}

a_folder_stands_for_its_tests() {
	diff <(listed apps) <(find "$top/selftests/apps" -type f -printf '%f\n' | sed 's/\..*//' | sort)
	expect "$(listed api/task apps version --except apps | xargs)" 'task version'
}

ci_runs_each_test_somewhere() {
	listed --kernels '6.1 6.12 debug threads' >all
	grep -qx faults all
	diff all <({ listed --quick && listed --quick --kernels debug --cpus 2; } | sort -u)
}

a_named_test_runs_on_each_kernel_with_each_number_of_cpus() {
	MAKEFLAGS='' make -s -C "$top" test KERNELS= CPUS= EXCEPT= TESTS='--list proxy' >output
	expect "$(sed 's/^proxy//' output | xargs)" '6.1 --cpus 1 6.1 --cpus 2 6.12 --cpus 1 6.12 --cpus 2'
}

run_cases only_the_rest_run leaving_all_out_fails an_unknown_name_is_refused \
	a_folder_stands_for_its_tests ci_runs_each_test_somewhere \
	a_named_test_runs_on_each_kernel_with_each_number_of_cpus
