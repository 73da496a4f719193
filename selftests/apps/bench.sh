#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The benchmarks run at a tiny size, and their results make a report. No speed is judged.
# The guest has one CPU, since kernel entries are counted only on the first.
# kernels: 6.12
# vm: --cpus 1

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

bench=$top/selftests/bench
python=(/usr/bin/python3 -B)

# has_figures TITLE COUNT: the line of that title has so many figures, and its other cells are empty.
has_figures() {
	grep -E "^\| $1( \|)+(( -?[0-9.,]+)( \|)+){$2}$" table
}

every_workload_runs_and_is_reported() {
	local jobs

	mapfile -t jobs < <(PYTHONPATH=$bench "${python[@]}" -c 'import rows
jobs = {(row.method, row.workload, runtime): f"{row.name}:{runtime}" for row in rows.ROWS[::-1]
        for runtime in row.runtimes if runtime in rows.OURS}
print(*jobs.values(), "ioctl:threads", "spawn:threads", "burst:threads", "load-nap:threads",
      "echo-100:epoll", "idle-connection:epoll", sep="\n")')
	# The scale rows are reported only in a mode of their own.
	"${python[@]}" "$bench/measure.py" --small icount "${jobs[@]}" |
		sed '/"row": "scale-/s/"icount"/"scaling"/' | tee lines
	expect "$(wc -l <lines)" ${#jobs[@]}
	echo "{\"versions\": {}, \"results\": [$(paste -sd , lines)]}" >run.json
	"${python[@]}" "$bench/main.py" --report run.json --output . | tr -s ' ' >table
	has_figures 'Round trip, 100 connections' 3
	has_figures 'Connection, accept to close' 3
	has_figures 'Mutex, 32 tasks' 1
	has_figures '100,000 parked' 2
	has_figures 'Cached read: instructions' 2
	has_figures 'Slow disk: threads' 2
	has_figures 'Read with a deadline: ms' 1
	has_figures 'Syncs of one file: ms' 2
	grep -E '^\| New connection \| kloom (\| [0-9.,]+ ){3}\|' table
	grep -E '^\| [0-9,]+ tasks end \| kloom (\| -?[0-9.,]+ ){2}\|$' table
	grep -E '^\| Message \| kloom \| [0-9,]+ \|$' table
	"${python[@]}" -c 'import xml.dom.minidom as dom; dom.parse("echo.svg")'
	grep -q '>epoll<' echo.svg
}

# dd makes two calls for each byte. The first dd is the client, and the second stands for a server.
entries_are_counted_except_for_the_clients() {
	local count

	mkfifo go finished
	(read -r <go && dd if=/dev/zero of=/dev/null bs=1 count=10000 && echo >finished) &
	read -r _ count < <("$top/build/bench/entries" \
		"$(</sys/kernel/tracing/events/raw_syscalls/sys_enter/id)" sh -c \
		'dd if=/dev/zero of=/dev/null bs=1 count=10000 && echo >go && read -r line <finished')
	((count >= 20000 && count < 30000)) || fail "$count entries were counted"
}

run_cases every_workload_runs_and_is_reported entries_are_counted_except_for_the_clients
