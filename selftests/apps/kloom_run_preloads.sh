#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# `kloom run` beside other libraries that stand in for libc: libfaketime and AddressSanitizer.

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

kloom=$top/build/kloom
short_waits=$top/build/unmodified/short_waits
faketime=/usr/lib/$(uname -m)-linux-gnu/faketime/libfaketimeMT.so.1
year=$(date -u +%Y)

[[ -x $kloom && -e $faketime ]] || skip_all "needs the tools and libfaketime"

# prints WORDS COMMAND...: it succeeds in good time, and prints them.
prints() {
	timeout "$patience" "${@:2}" >out
	expect "$(xargs <out)" "$1"
}

# A wait until a faked time would end at once in the past, and never in the future.
with_faked_times() {
	local years

	for years in -4 +4; do
		# Four years are a whole number of days.
		export FAKETIME=${years%4}1461d
		prints "$1 $((year + years))" "${@:2}" "$short_waits"
	done
}

libfaketime_works_on_threads() {
	with_faked_times thread env LD_PRELOAD="$faketime"
}

libfaketime_can_be_preloaded_first() {
	with_faked_times task env LD_PRELOAD="$faketime" "$kloom" run --
}

libfaketime_can_be_preloaded_second() {
	# shellcheck disable=SC2016 # for the inner shell
	with_faked_times task "$kloom" run -- sh -c 'LD_PRELOAD=$LD_PRELOAD:$0 exec "$1"' "$faketime"
}

a_sanitized_program_keeps_its_threads() {
	# The search for leaks takes many seconds in an emulator.
	export ASAN_OPTIONS=detect_leaks=0
	prints "thread $year" "$kloom" run -- "${short_waits}_asan"
	prints "thread $year" "$kloom" run -- sh -c "${short_waits}_asan; exit"
}

run_cases libfaketime_works_on_threads libfaketime_can_be_preloaded_first \
	libfaketime_can_be_preloaded_second a_sanitized_program_keeps_its_threads
