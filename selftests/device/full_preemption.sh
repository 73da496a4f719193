#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The fuzzer and the stress test on a kernel that may preempt the module almost anywhere.
# vm: --cpus 2 --append preempt=full
# kernels: 6.1 6.12

# shellcheck source=selftests/lib/helpers.sh
. selftests/lib/helpers.sh

if [[ $(uname -m) == aarch64 && ! -e /sys/kernel/debug/sched/preempt ]]; then
	skip_all "Debian's arm64 kernel has no PREEMPT_DYNAMIC"
fi

kernel_is_fully_preemptible() {
	expect_match "$(cat /sys/kernel/debug/sched/preempt)" '\(full\)'
}

random_requests_harm_nothing() {
	"$top/build/fuzz/fuzz" --seed 2 --programs "$(scaled 15)"
}

disturbed_runtimes_end_cleanly() {
	KLOOM_TEST_SEED=3 KLOOM_TEST_ROUNDS=8 "$top/build/selftests/stress"
}

run_cases kernel_is_fully_preemptible random_requests_harm_nothing disturbed_runtimes_end_cleanly
