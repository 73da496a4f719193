#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# `kloom run`, the command. What a program's pthreads may rely on is tested in posix/.

# shellcheck source=selftests/lib/culprits.sh
. "${0%/*}/../lib/culprits.sh"

pthreaded=$top/build/selftests/programs/pthreaded

it_keeps_arguments_streams_and_status() {
	# shellcheck disable=SC2016 # for the inner shell
	local script='printf "[%s]" "$0" "$@"; cat; echo oops >&2; exit 7'

	expect "$(echo in | status_of "$kloom" run -- sh -c "$script" zero --stats '' 'a b')" 7
	expect "$(<out)" '[zero][--stats][][a b]in'
	expect "$(<err)" oops
	expect "$("$kloom" run sh -c 'ls /proc/$$/fd' | xargs)" "$(sh -c 'ls /proc/$$/fd' | xargs)"
	expect "$(trap '' INT && "$kloom" run -- grep SigIgn /proc/self/status)" \
		"$(trap '' INT && grep SigIgn /proc/self/status)"
}

pthreads_are_tasks_in_children_and_constructors_and_without_root() {
	ulimit -s 4096
	expect "$("$pthreaded" | xargs)" 'thread 4096'
	expect "$("$kloom" run -- "$pthreaded" | xargs)" 'task 4096'
	expect "$("$kloom" run --stack-size 128K -- sh -c "$pthreaded; :" | xargs)" 'task 128'
	expect "$("$kloom" run -- "$pthreaded" drop | xargs)" 'task 4096'
	expect "$("$kloom" run -- "$pthreaded" load "$top/build/selftests/plugins/eager.so")" task
}

refuses() {
	expect "$(status_of "$kloom" run "${@:3}")" "$1"
	expect_line err "$2"
	expect "$(<out)" ''
}

it_says_when_it_cannot_apply() {
	cp "$pthreaded" privileged
	chmod u+s privileged
	echo '#! /sbin/ldconfig -p' >script
	chmod +x script
	touch plain
	refuses 3 'ldconfig as tasks: it is a static program' -- /sbin/ldconfig -p
	refuses 3 'ldconfig as tasks: it is a static program' -- ./script
	refuses 3 'it is set-uid' -- ./privileged
	refuses 127 'command not found' -- no-such-program
	refuses 126 'Permission denied' -- ./plain
	refuses 2 'from 16K to 1G' --stack-size 1x -- true
	refuses 2 'needs a program'
}

without_the_device() {
	unshare -m sh -c 'mount -t tmpfs none /dev && exec "$@"' - "$@"
}

only_a_program_that_allows_it_runs_without_the_device() {
	expect "$(status_of without_the_device "$kloom" run -- "$pthreaded")" 3
	expect_line err '/dev/kloom: No such file'
	expect "$(KLOOM_BACKEND=auto status_of without_the_device "$kloom" run -- "$pthreaded")" 0
	expect_line out '^thread$'
	expect_line err 'keeps its threads'

	# It is lost on the way.
	"$kloom" run -- unshare -m sh -c "mount -t tmpfs none /dev && $pthreaded" >out 2>err
	expect_line out '^thread$'
	expect_line err '^kloom run: pthreaded keeps its threads: .*/dev/kloom is missing'
}

# start_with_input COMMAND...: its input ends when descriptor 8 is closed.
start_with_input() {
	mkfifo input
	"$@" <input >out 2>err &
	pid=$!
	exec 8>input
}

reads_its_input() {
	grep -qs '^\(0\|63\) 0x0 ' "/proc/$pid"/task/*/syscall
}

# A sample takes at most two for each thread.
reads_of_reporter() {
	local tally

	tally=$(tr '\0' '\n' <"/proc/$pid/environ" | grep '^KLOOM_RUN_TALLY=')
	tally=${tally#*=}
	awk '/^syscr/ { print $2 }' "${tally%/fd/*}/io"
}

has_read_since() {
	(($(reads_of_reporter) >= $1))
}

stats_count_tasks_and_name_what_costs_a_thread() {
	start_with_input "$kloom" run --stats -- "$pthreaded" costs
	await reads_its_input
	await has_read_since $(($(reads_of_reporter) + 4 * $(find "/proc/$pid/task" -maxdepth 1 | wc -l)))
	exec 8>&-
	wait "$pid"
	expect_line err '^kloom run: 302 pthreads, 302 as tasks, at most 300 tasks and [12]?[0-9] threads at once$'
	expect_line err '^kloom run: pthread_kill gave 1 of them a thread for good$'
	expect_line err '^kloom run: read was seen to hold up to 1 threads at once$'
}

stats_come_even_if_a_signal_ends_it() {
	local status=0

	start_with_input "$kloom" run --stats --json -- "$pthreaded" names
	await test -s out
	expect "$(<out)" "$pid"
	kill -TERM "$pid"
	wait "$pid" || status=$?
	expect "$status" 143
	await jq -e .pthreads err
	expect "$(jq -c '[.pthreads, .as_tasks, .most_tasks]' err)" '[2,2,2]'
}

the_tools_show_pthreads_by_name() {
	local tool

	start_with_input "$kloom" run -- "$pthreaded" names
	await test -s out
	for tool in ps 'top -n 1 -i 1' dump; do
		# shellcheck disable=SC2086 # a list of words
		"$kloom" $tool "$pid" >shown
		expect_line shown 'by itself'
		expect_line shown 'by <main>'
	done
	expect_line shown tick

	"$kloom" trace -o run -- "$kloom" run -- "$pthreaded" names </dev/null
	expect "$(jq -c '.traceEvents | map(select(.ph == "X").name) | unique' run.json)" \
		'["by <main>","by itself","kloom signals"]'
}

run_cases it_keeps_arguments_streams_and_status \
	pthreads_are_tasks_in_children_and_constructors_and_without_root it_says_when_it_cannot_apply \
	only_a_program_that_allows_it_runs_without_the_device \
	stats_count_tasks_and_name_what_costs_a_thread stats_come_even_if_a_signal_ends_it \
	the_tools_show_pthreads_by_name
