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

turns_in() {
	jq -r '.traceEvents | map(select(.ph == "X").name) | unique | join(" ")' "$1"
}

# Whether a trace of the planted program has turns of just these tasks.
a_short_trace_shows() {
	"$kloom" trace --json -b 1 -o run --pid "$pid" --duration 0.2 >out && [[ $(turns_in run.json) == "$1" ]]
}

trace_attaches_and_names_the_tasks_that_exist() {
	plant_faults
	await a_short_trace_shows 'rival spinner'
	expect "$(jq -c '[.task_count, .length_ns >= 2e8]' out)" '[19,true]'
	expect "$(status_of unshare -pf --mount-proc "$kloom" trace --pid 1)" 3
	expect_line err 'PID namespace'
}

trace_attaches_under_kloom_run() {
	plant "$kloom" run -- "$top/build/selftests/programs/locks" ticking
	await a_short_trace_shows ticker
}

# attach NAME: returns once the planted program is being traced, with the command's id in $tracer.
attach() {
	"$kloom" trace -b 1 -o "$1" --pid "$pid" 2>"$1.err" &
	tracer=$!
	await grep -qs Ctrl-C "$1.err"
}

# A task that is alone on its executor causes no event at all.
trace_shows_a_lone_spinner_until_an_interrupt_or_its_end() {
	local tracer

	plant "$culprits" alone
	attach interrupted
	kill -INT "$tracer"
	wait "$tracer"
	grep -q '>executor 0<' interrupted.svg

	attach ended
	kill "$pid"
	wait "$tracer"
	expect "$(turns_in ended.json)" main
}

run_cases trace_writes_a_timeline_and_a_picture a_failed_trace_leaves_nothing_behind \
	trace_attaches_and_names_the_tasks_that_exist trace_attaches_under_kloom_run \
	trace_shows_a_lone_spinner_until_an_interrupt_or_its_end
