#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# A few of the random loads of compare/. `make compare` runs many.
# vm: --icount
# kernels: 6.1 6.12

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

[[ -x $top/build/kloom ]] || skip_all "the tools are not cross-built"

# Four of the first five seeds are for one CPU.
random_loads_fare_as_well_as_on_threads() {
	cd "$top" || return
	build/compare/compare 1 1 5
}

run_cases random_loads_fare_as_well_as_on_threads
