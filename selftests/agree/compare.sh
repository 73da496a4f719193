#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/agree/compare.sh FIRST COUNT [PREFIX...]
#
# Run the programs of COUNT seeds natively, and again after PREFIX, and show where they differ.
# With no PREFIX both runs are native, which checks that the programs are deterministic.

set -euo pipefail

if [[ ${1-} == --help ]] || (($# < 2)); then
	sed -n '3,6s/^# \?//p' "$0"
	[[ ${1-} == --help ]] || exit 2
	exit
fi

programs=$(realpath "${0%/*}/../..")/build/agree/programs
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# agree SEED
agree() {
	"$programs" "$1" >"$scratch/native" && "${prefix[@]}" "$programs" "$1" >"$scratch/other" &&
		diff -u --label native --label "${prefix[*]:-again}" \
			"$scratch/native" "$scratch/other" | sed -n 1,40p
}

prefix=("${@:3}") passed=0 failed=0
for ((seed = $1; seed < $1 + $2; seed++)); do
	if agree "$seed"; then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		echo "FAIL seed $seed"
	fi
done
echo "$passed passed, $failed failed"
((failed == 0))
