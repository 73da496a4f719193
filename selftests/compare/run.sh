#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: [VERBOSE=1] selftests/compare/run.sh FIRST SEEDS [OPTION...]
#
# Boots one guest for the seeds with 1 CPU and one for those with 4, with these options of
# scripts/vm, and adds up. A seed that a guest never got to counts as failed.

set -uo pipefail
cd "${0%/*}/../.." || exit

first=$1 seeds=$2 status=0
output=$(mktemp)
trap 'rm -f "$output"' EXIT

for cpus in 1 4; do
	count=$(build/compare/compare -n -- "$cpus" "$first" "$seeds") || exit
	((count)) || continue
	# guest.c takes every second CPU offline.
	scripts/vm --icount --cpus $((2 * cpus - 1)) --timeout $((300 + 60 * count)) "${@:3}" -- \
		build/compare/compare ${VERBOSE:+-v} "$cpus" "$first" "$seeds" </dev/null |
		tee -a "$output" || status=1
done

passed=$(grep -c '^ok ' "$output")
echo "$passed passed, $((10#$seeds - passed)) failed"
((status == 0 && passed > 0 && passed == 10#$seeds))
