#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# On the debug kernel, scripts/vm finds memory that a module has lost.
# kernels: debug

# shellcheck source=selftests/lib/host.sh
. "${0%/*}/../lib/host.sh"

a_leak_fails() {
	expect_fault leak 125 'unreferenced object.*\[faulty\].*kmemleak found' --mem 512
}

run_cases a_leak_fails
