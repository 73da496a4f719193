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

# search EXECUTORS BOUND MAIL RARE BREAK EXPECTED
search() {
	local dir=$top/build/model/$1-$2-$3-$4-$5

	mkdir -p "$dir"
	cd "$dir"
	cp "$top/selftests/model/scheduler.pml" .
	spin -a -DEXECUTORS="$1" -DBOUND="$2" -DMAIL="$3" -DRARE="$4" -DBREAK_"$5" scheduler.pml
	cc -O1 -w -DSAFETY -DMEMLIM=4096 -o pan pan.c
	./pan -m100000 -w24 >log || :
	if ! grep -q "$6" log || grep -q 'depth too small\|out of memory\|MEMLIM bound' log; then
		cat log
		die "with $1 executors, $2 bound, $3 mail, $4 rare and $5 broken, expected: $6"
	fi
	echo "executors $1, bound $2, mail $3, rare $4, broken $5: ${6% (at} after" \
		"$(awk '/states, stored/ { print $1 }' log) states"
}

search 1 0 0 0 NOTHING 'errors: 0'
search 1 1 0 0 NOTHING 'errors: 0'
search 2 0 0 0 NOTHING 'errors: 0'
search 2 1 0 0 NOTHING 'errors: 0'
search 1 0 1 0 NOTHING 'errors: 0'
search 1 1 1 0 NOTHING 'errors: 0'
search 2 0 1 0 NOTHING 'errors: 0'
search 1 0 0 1 NOTHING 'errors: 0'
search 1 0 0 2 NOTHING 'errors: 0'
search 1 0 0 0 RECHECK 'invalid end state (at'
search 1 0 0 0 CLAIM 'assertion violated'
search 1 0 0 0 SEEK 'invalid end state (at'
search 1 0 0 0 HAND_OFF 'invalid end state (at'
search 1 0 0 0 PREEMPT 'invalid end state (at'
search 1 0 0 0 LEAVE 'assertion violated'
search 1 0 0 0 RELEASE 'invalid end state (at'
search 1 1 0 0 HOME 'invalid end state (at'
search 1 0 1 0 DELIVERY 'invalid end state (at'
search 1 0 0 1 REMINDER 'invalid end state (at'
search 1 0 0 1 RETIREMENT 'invalid end state (at'
search 1 0 0 2 RESCUE 'invalid end state (at'
search 1 0 0 2 DEQUEUE 'assertion violated'
