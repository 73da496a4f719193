#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# That the benchmarks run, at a tiny size, and that a report comes of it. No speed is judged.
# Counting kernel entries takes one CPU.
# kernels: 6.12
# vm: --cpus 1

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

bench=$top/selftests/bench
python=(/usr/bin/python3 -B)

every_workload_runs_and_is_reported() {
	local jobs

	mapfile -t jobs < <(PYTHONPATH=$bench "${python[@]}" -c 'import rows
jobs = {(row.method, row.workload, runtime): f"{row.name}:{runtime}" for row in rows.ROWS[::-1]
        for runtime in row.runtimes if runtime in rows.OURS}
print(*jobs.values(), "spawn:threads", "burst:threads", "load-nap:threads", "echo-100:epoll",
      sep="\n")')
	# The scale rows are reported only in a mode of their own.
	"${python[@]}" "$bench/measure.py" --small icount "${jobs[@]}" |
		sed '/"row": "scale-/s/"icount"/"scaling"/' | tee lines
	expect "$(wc -l <lines)" ${#jobs[@]}
	echo "{\"versions\": {}, \"results\": [$(paste -sd , lines)]}" >run.json
	"${python[@]}" "$bench/main.py" --report run.json --output . >table
	grep -E '^\| +\| epoll +\| +[0-9,]+ \| +[0-9.]+ \| +[0-9.]+ \|' table
	grep -A1 -E '^\| Spawn in a first burst [^|]+\| kloom +\|' table | grep -F '| kloom, shared '
	grep -E '^\| New connection [^|]+\| kloom +\| +[0-9.,]+ \|' table
	grep -E '^\| A mutex, by kloom_mutex_enter +\| kloom +(\| +[0-9.,]+ ){3}\|$' table
	grep -E '^\| [0-9,]+ tasks that end +\| kloom +(\| +-?[0-9.,]+ ){3}\|$' table
	grep -E '^\| Message in a ping-pong +\| kloom +\| +[0-9,]+ \|$' table
	grep -E '^\| Cached +\| kloom +\| +-?[0-9.,]+ \| +[0-9]+ \|$' table
	grep -E '^\| 1,000 readers +\| kloom +(\| +[0-9.,]+ ){3}\|$' table
	grep -E '^\| A sync +\| kloom +\| +[0-9.,]+ \|$' table
	grep -E '^\| 1,000 tasks, one file +\| kloom +(\| +[0-9.,]+ ){3}\|$' table
	# The last column: fewer than 200 mappings.
	grep -E '^\| [0-9,]+ parked tasks +\| kloom +\|[^|]+\| +1?[0-9]{1,2} \|$' table
	"${python[@]}" -c 'import xml.dom.minidom as dom; dom.parse("echo.svg")'
	grep -q '>epoll<' echo.svg
}

run_cases every_workload_runs_and_is_reported
