#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The tracepoints, through `kloom trace`.
# quick: 6.1/1 6.12/2

# shellcheck source=selftests/lib/culprits.sh
. "${0%/*}/../lib/culprits.sh"

trace_writes_a_timeline_and_a_picture() {
	"$kloom" trace --json -o run -- "$culprits" busy >out
	expect "$(jq -c '[.task_count, .lost_events]' out)" '[4,0]'
	expect "$(jq -r '.traceEvents | (map(select(.ph == "X").name) | unique[]),
		any(.name == "handoff" and .args.name == "main"), any(.name == "preempt"),
		(map(select(.ph == "X")) | [.[:-1], .[1:]] | transpose |
			all(.[0].ts + .[0].dur < .[1].ts + 0.001))' run.json | paste -sd ' ')" \
		"$odd_name main rival spinner true true true"
	xmllint --xpath '//*[local-name() = "text"]' --noent run.svg >labels
	expect_line labels '>executor 0<'
	expect_line labels '>&lt;a&amp;"b"&gt;'

	"$kloom" trace -o run -- "$examples/mixed"
	grep -q '>executor 1<' run.svg
}

a_failed_trace_leaves_nothing_behind() {
	echo earlier >run.json
	expect "$(status_of "$kloom" trace -o run -- true)" 3
	expect "$(<run.json)" earlier
	expect "$(status_of "$kloom" trace -- ./missing)" 127
	expect "$(echo ./*.svg /sys/kernel/tracing/instances/kloom*)" \
		'./*.svg /sys/kernel/tracing/instances/kloom*'
}

run_cases trace_writes_a_timeline_and_a_picture a_failed_trace_leaves_nothing_behind
