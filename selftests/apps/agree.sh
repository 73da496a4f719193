#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A few of the random programs of agree/. `make agree` runs many.

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

[[ -x $top/build/kloom ]] || skip_all "the tools are not cross-built"

random_programs_print_the_same_as_tasks() {
	"$top/selftests/agree/compare.sh" "${KLOOM_TEST_SEED:-1}" "$(scaled 6)" "$top/build/kloom" run --
}

run_cases random_programs_print_the_same_as_tasks
