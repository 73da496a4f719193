#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A short pass of the fuzzer. `make fuzz` makes longer ones, guided by coverage.

# shellcheck source=selftests/lib/helpers.sh
. selftests/lib/helpers.sh

random_requests_harm_nothing() {
	"$top/build/fuzz/fuzz" --seed "${KLOOM_TEST_SEED:-1}" --programs "$((4 + $(scaled 10)))"
}

run_cases random_requests_harm_nothing
