#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# gdb, perf, AddressSanitizer and Valgrind.
# vm: --cpus 2
# kernels: 6.12

# shellcheck source=selftests/lib/culprits.sh
. "${0%/*}/../lib/culprits.sh"

sanitized=$top/build/selftests/programs/sanitized
stepped=$top/build/selftests/programs/stepped
exiting=$top/build/selftests/programs/exiting
notice='kloom: each task without KLOOM_SHARED_TLS takes a thread: a sanitizer follows each thread'

# Leaves a line for each task in the file tasks.
run_gdb() {
	gdb -nx -batch -iex 'set auto-load off' \
		-x "$top/userlib/tools/kloom-gdb.py" -ex 'info kloom' "$@" >out 2>&1
	awk '/^Task/ { printf "\n%s |", $0 } /^    / { printf " %s", $1 }' out >tasks
}

gdb_shows_the_tasks_of_a_live_process() {
	plant_faults
	run_gdb -ex 'kloom-apply napper backtrace full' -p "$pid"
	expect_line tasks '"alice": parked, mutex .* "bob" \|.* lock_both kloom__task_main kloom_task_root$'
	expect_line tasks '"main": parked, join .* "alice" \|.* stuck '
	expect_line tasks '"blocker": on thread .* block kloom__task_main kloom_task_root$'
	expect_line tasks '"spinner": (on thread|parked) .* spin kloom__task_main kloom_task_root$'
	expect "$(grep -c '"crowd": parked, recv .* receive ' tasks)" 10
	expect_line out 'answer = 42'
	await deadlock_has_formed
}

all_wait_for_locks() {
	"$kloom" ps "$pid" >out && (($(grep -cE ' on-(rwlock|readers|sem|waitgroup) +waiting' out) == 4))
}

gdb_tells_the_kinds_of_lock_apart() {
	plant "$locks" default
	await all_wait_for_locks
	run_gdb -p "$pid"
	expect_line tasks '"on-rwlock": parked, rwlock .*, held by .* "holder" \|'
	expect_line tasks '"on-readers": parked, rwlock .*, held for reading \|'
	expect_line tasks '"on-sem": parked, sem 0x'
	expect_line tasks '"on-waitgroup": parked, waitgroup 0x'
}

gdb_finds_the_overflow_in_a_core_file() {
	local pattern

	pattern=$(</proc/sys/kernel/core_pattern)
	echo core >/proc/sys/kernel/core_pattern
	ulimit -c unlimited
	expect "$(status_of "$culprits" overflow)" 139
	echo "$pattern" >/proc/sys/kernel/core_pattern
	expect_line err 'overflow in task "diver"'
	run_gdb "$culprits" core*
	expect_line tasks '"diver": on thread 1 \| recurse recurse .* kloom_task_root$'
	expect_line tasks '"napper": parked \|.* nap kloom__task_main kloom_task_root$'
}

# step_through COMMAND...: prints, for each stop, the task's number and the comment of its line.
step_through() {
	local command

	{
		printf '%s\n' 'tbreak chosen_task_starts' run finish
		for command; do
			printf '%s\n' "$command" 'printf "task %d at ", me' frame
		done
	} >commands
	taskset -c "0-$(($(nproc --all) - 1))" gdb -nx -batch -iex 'set auto-load off' -directory "$top" \
		-x "$top/userlib/tools/kloom-gdb.py" -x commands "$stepped" >out 2>&1 || tail out >&2
	awk '/^task / { task = $2; getline; print task ":" $(NF - 1) }' out | xargs
}

gdb_steps_over_waits_and_stays_in_the_task() {
	local another=$'tbreak chosen_task_starts\ncontinue\nfinish'

	# The second task has thread-local storage of its own.
	expect "$(step_through next step next next next next next step finish next until until \
		"$another" next step next)" \
		"$(echo 17:{lock,yield,unlock,spawn,read,join,call,nap,loop,body,loop,last} \
			18:{sleep,lock,yield,unlock})"
}

perf_call_graphs_end_at_the_tasks_entry() {
	local method drop_repeats=cat

	# On arm64 perf adds the link register as a frame, which can repeat the caller.
	[[ $(uname -m) != aarch64 ]] || drop_repeats='uniq'
	plant_faults
	for method in fp dwarf; do
		perf record -qBN --no-bpf-event -e cpu-clock:u -F 100 --call-graph $method \
			-o samples -p "$pid" -- sleep 0.3
		perf script -i samples --no-inline -F ip,sym | awk '{ print $2 }' | $drop_repeats |
			awk -v RS= '$1 == "spin" { $1 = $1; print }' | sort -u >out
		expect "$method $(<out)" "$method spin kloom__task_main kloom_task_root"
	done
}

the_sanitizer_makes_no_false_report() {
	local mode fake_stacks

	for fake_stacks in 0 1; do
		for mode in sound exit; do
			ASAN_OPTIONS=detect_stack_use_after_return=$fake_stacks "$sanitized" $mode 2>err ||
				fail "$mode: $(<err)"
			expect "$(<err)" "$notice"
		done
	done
}

what_tasks_hold_at_exit_is_no_leak() {
	local mode fake_stacks

	for fake_stacks in 0 1; do
		export ASAN_OPTIONS=symbolize=0:detect_stack_use_after_return=$fake_stacks
		for mode in waits spawns preempted; do
			expect "$mode $(status_of "$exiting" $mode) $(<err)" "$mode 0 $notice"
		done
	done
}

the_sanitizer_catches_real_faults() {
	export ASAN_OPTIONS=symbolize=0
	expect "$(status_of "$sanitized" overflow)" 1
	expect_line err "'victim'.* overflows this variable"
	expect "$(status_of "$sanitized" leak)" 1
	expect_line err 'Direct leak of [0-9]+00 byte'
}

valgrind_is_refused_with_a_message() {
	expect "$(status_of valgrind -q --tool=none "$culprits" busy)" 1
	expect_line err 'Valgrind and shadow stacks need KLOOM_BACKEND=threads'
}

run_cases gdb_shows_the_tasks_of_a_live_process gdb_tells_the_kinds_of_lock_apart \
	gdb_finds_the_overflow_in_a_core_file gdb_steps_over_waits_and_stays_in_the_task \
	perf_call_graphs_end_at_the_tasks_entry the_sanitizer_makes_no_false_report \
	what_tasks_hold_at_exit_is_no_leak the_sanitizer_catches_real_faults \
	valgrind_is_refused_with_a_message
