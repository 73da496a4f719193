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

	# The device is there when kloom run starts, and gone when the program does.
	"$kloom" run -- unshare -m sh -c "mount -t tmpfs none /dev && $pthreaded" >out 2>err
	expect_line out '^thread$'
	expect_line err '^kloom run: pthreaded keeps its threads: .*/dev/kloom is missing'
}

only_the_named_programs_are_affected() {
	local both="$pthreaded; ./other"

	cp "$pthreaded" other
	kinds() { "$kloom" run "$@" | grep '^t' | xargs; }
	expect "$(kinds --only other -- sh -c "$both")" 'thread task'
	expect "$(kinds --only other --only pthreaded -- sh -c "$both")" 'task task'
	expect "$(kinds --only othe --only pthreaded2 -- sh -c "$both")" 'thread thread'
	expect "$(kinds --only alias -- bash -c 'exec -a /bin/alias ./other')" task
	expect "$(kinds --only other -- bash -c 'exec -a alias ./other')" task
	refuses 2 'only' --only a/b -- true
}

# with_setting FILE VALUE COMMAND...: as status_of, while a file of the kernel's has that value.
with_setting() {
	local before

	before=$(<"$1")
	echo "$2" >"$1"
	status_of "${@:3}"
	echo "$before" >"$1"
}

threads_are_kept_while_dispatch_is_off() {
	local dispatch=/sys/module/kloom/parameters/dispatch

	expect "$(with_setting $dispatch 0 "$kloom" run -- "$pthreaded")" 0
	expect_line out '^thread$'
	expect_line err "^kloom run: pthreaded keeps its threads: .*'dispatch' is off"
	expect "$(with_setting $dispatch 0 "$kloom" doctor)" 1
	expect_line out "^FAIL dispatch .*'dispatch' is off"
	expect_line out "tee $dispatch"
}

it_says_when_mappings_run_out() {
	expect "$(with_setting /proc/sys/vm/max_map_count 200 "$kloom" run -- "$pthreaded" exhaust)" 0
	expect_line err '^kloom run: pthreaded can make no more pthreads: .* 200 .*vm.max_map_count$'
	expect "$(wc -l <err)" 1

	# Here it is the address space that runs out.
	expect "$(status_of prlimit --as=500000000 "$kloom" run -k 16M -- "$pthreaded" exhaust)" 0
	expect "$(<err)" ''
}

a_traced_program_keeps_its_threads() {
	expect "$(status_of "$kloom" run -- strace -f -e trace=gettid -o calls "$pthreaded")" 0
	expect_line out '^thread$'
	expect "$(<err)" 'kloom run: pthreaded keeps its threads while it is traced'
	expect_line calls '^([0-9]+) +gettid\(\) += \1$'
}

# start_with_input COMMAND...: its input ends when descriptor 8 is closed.
start_with_input() {
	mkfifo input
	"$@" <input >out 2>err &
	pid=$!
	exec 8>input
}

# shows REGEX COMMAND...: whether a tool prints such a line for the program. It is left in shown.
shows() {
	"$kloom" "${@:2}" "$pid" >shown && grep -qE -- "$1" shown
}

# Counts the reporter's reads. A sample takes at most two reads for the process, and two for each
# blocked thread.
reads_of_reporter() {
	local counters

	counters=$(tr '\0' '\n' <"/proc/$pid/environ" | grep '^KLOOM_RUN_COUNTERS=')
	counters=${counters#*=}
	awk '/^syscr/ { print $2 }' "${counters%/fd/*}/io"
}

has_read_since() {
	(($(reads_of_reporter) >= $1))
}

stats_count_tasks_and_name_what_costs_a_thread() {
	start_with_input "$kloom" run --stats -- "$pthreaded" costs
	await shows ' read fd 0 ' ps
	await shows ' flock ' ps
	await has_read_since $(($(reads_of_reporter) + 10))
	exec 8>&-
	wait "$pid"
	expect_line err '^kloom run: 306 pthreads, 306 as tasks, at most 300 tasks and [12]?[0-9] threads at once$'
	expect "$(grep 'of its own' err | sort)" \
		"kloom run: clone gave a pthread a thread of its own 2 times
kloom run: sched_setaffinity gave a pthread a thread of its own 1 time"
	expect_line err '^kloom run: flock was seen to hold up to 1 threads at once$'
	expect "$(grep -c ': read ' err)" 0

	"$kloom" run --stats --json -- "$pthreaded" costs </dev/null 2>err
	expect "$(jq -c '.calls | map(select(.settled > 0) | [.name, .settled]) | sort' err)" \
		'[["clone",2],["sched_setaffinity",1]]'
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
		'["by <main>","by itself"]'
}

all_are_in_their_waits() {
	shows '^kloom_held_threads 3$' stats && shows . ps && (($(grep -c ' waiting ' shown) == 4))
}

plant_waits() {
	start_with_input "$kloom" run -- "$pthreaded" waits
	await test -s out
	await all_are_in_their_waits
}

ps_says_in_which_call_each_pthread_waits() {
	plant_waits
	"$kloom" ps >shown
	expect_line shown "^ *$pid .* reader +waiting .* read fd [0-9]+ \(pipe:\[[0-9]+\]\)$"
	expect_line shown ' poller +waiting .* p?poll fds [0-9]+ [0-9]+$'
	expect_line shown ' napper +waiting .* clock_nanosleep, (59m|1h).* left$'
	expect_line shown ' 1"\?\[2J\? +waiting .* futex 0x[0-9a-f]+$'
	expect_line shown ' locker +blocked .* flock fd [0-9]+ \(/.*/lock\), on thread [0-9]+$'
	shows ' 2 locker +blocked .* flock$' ps --summary
	shows '^Blocks: .*"locker" has held its thread in flock for ' top -n 1 -i 0.1

	shows . ps --json
	expect "$(jq -sc 'map([.name, .wait.kind]) | unique | del(.[3])' shown)" \
		'[["1\"?[2J?","futex"],["locker","flock"],["napper","clock_nanosleep"],["reader","read"]]'
	jq -se 'map(.pthread_id) | (unique | length) == 6 and min >= 134217728' shown
}

stats_say_who_holds_a_thread_now() {
	plant_waits
	"$kloom" stats >shown
	expect "$(grep -E '^kloom_(own|blocked|held)_' shown)" \
		'kloom_own_threads{cause="sched_setaffinity"} 1
kloom_blocked_threads{call="flock"} 2
kloom_held_threads 3'
	expect "$(grep -cE '^# TYPE kloom_(own|blocked|held)_threads gauge$' shown)" 3
	shows . stats --json
	expect "$(jq -c '[.tasks, .held_threads, .own_threads, .blocked_threads]' shown)" \
		'[6,3,[{"cause":"sched_setaffinity","count":1}],[{"call":"flock","count":2}]]'
}

# Leaves a line for each group in the file stacks.
dump_stacks() {
	"$kloom" dump --json "$pid" |
		jq -r '.groups[] | [.tasks[0].name, .count, .state, .frames[].function] | join(" ")' >stacks
}

dump_walks_waiting_and_blocked_pthreads_and_leaves_them_so() {
	plant_waits
	dump_stacks
	expect_line stacks '^reader 1 waiting .*read.* wait_in_read'
	expect_line stacks '^napper 1 waiting .*sleep.* wait_an_hour'
	expect_line stacks '^locker 2 blocked .*flock.* wait_in_flock'
	await all_are_in_their_waits
	expect "$(grep -c ' locker  *blocked ' shown)" 2
}

dump_walks_pthreads_that_never_wait() {
	start_with_input nice -n 19 "$kloom" run -- "$pthreaded" spinners
	await test -s out
	await shows ' spinner .* [1-9][0-9.]*m?s  default' ps
	await shows ' rival .* [1-9][0-9.]*m?s  default' ps
	dump_stacks
	expect "$(grep -E '^(spinner|rival) [12] (running|queued) spin( |$)' stacks |
		awk '{ sum += $2 } END { print sum }')" 2
}

top_ends_with_the_program() {
	local watcher

	start_with_input "$kloom" run -- "$pthreaded" names
	await test -s out
	"$kloom" top -i 0.1 >shown 2>said 8>&- &
	watcher=$!
	await test -s shown
	exec 8>&-
	wait "$watcher"
	expect_line said "runtime of process $pid has ended"
}

looking_in_takes_the_rights_to_ptrace_and_to_the_device() {
	cp "$kloom" .
	chmod 755 .
	start_with_input "$kloom" run -- "$pthreaded" names
	await test -s out
	expect "$(status_of setpriv --reuid 1002 --regid "$(stat -c %g /dev/kloom)" --clear-groups \
		./kloom ps "$pid")" 4
	expect_line err ptrace
	expect "$(status_of without_the_device "$kloom" ps "$pid")" 4
	expect_line err 'right to open /dev/kloom'
	expect "$(status_of without_the_device "$kloom" ps $$)" 3
}

gdb_points_to_dump() {
	start_with_input "$kloom" run -- "$pthreaded" names
	await test -s out
	gdb -batch -nx -p "$pid" -x "$top/userlib/tools/kloom-gdb.py" -ex 'info kloom' >shown 2>&1 || true
	expect_line shown 'cannot see the pthreads .*kloom dump PID'
}

run_cases it_keeps_arguments_streams_and_status \
	pthreads_are_tasks_in_children_and_constructors_and_without_root it_says_when_it_cannot_apply \
	only_a_program_that_allows_it_runs_without_the_device only_the_named_programs_are_affected \
	threads_are_kept_while_dispatch_is_off it_says_when_mappings_run_out \
	a_traced_program_keeps_its_threads \
	stats_count_tasks_and_name_what_costs_a_thread stats_come_even_if_a_signal_ends_it \
	the_tools_show_pthreads_by_name ps_says_in_which_call_each_pthread_waits \
	stats_say_who_holds_a_thread_now dump_walks_waiting_and_blocked_pthreads_and_leaves_them_so \
	dump_walks_pthreads_that_never_wait top_ends_with_the_program \
	looking_in_takes_the_rights_to_ptrace_and_to_the_device gdb_points_to_dump
