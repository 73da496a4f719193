#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The stress test again, on CPUs that run at the same time even under emulation.
# vm: --cpus 4 --parallel
# quick: 6.12

KLOOM_TEST_SEED=${KLOOM_TEST_SEED:-2} exec build/selftests/stress
