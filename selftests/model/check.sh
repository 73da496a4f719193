#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/model/check.sh
#
# Search every state of the scheduler's model, which must hold. Then break it in one place at a
# time, which Spin must notice. The output is in build/model/.

# shellcheck source=scripts/common.sh
. "$(dirname "$(realpath "$0")")/../../scripts/common.sh"

[[ ${1-} != --help ]] || show_help
need_packages build model

# search EXECUTORS BREAK EXPECTED
search() {
	local dir=$top/build/model/$1-$2

	mkdir -p "$dir"
	cd "$dir"
	cp "$top/selftests/model/scheduler.pml" .
	spin -a -DEXECUTORS="$1" -DBREAK_"$2" scheduler.pml
	cc -O1 -w -DSAFETY -DMEMLIM=4096 -o pan pan.c
	./pan -m100000 -w24 >log || :
	if ! grep -q "$3" log || grep -q 'depth too small\|out of memory\|MEMLIM bound' log; then
		cat log
		die "with $1 executors and $2 broken, expected: $3"
	fi
	echo "executors $1, broken $2: ${3% (at} after $(awk '/states, stored/ { print $1 }' log) states"
}

search 1 NOTHING 'errors: 0'
search 2 NOTHING 'errors: 0'
search 1 RECHECK 'invalid end state (at'
search 1 CLAIM 'assertion violated'
search 1 SEEK 'invalid end state (at'
search 1 HAND_OFF 'invalid end state (at'
search 2 THIEF 'invalid end state (at'
