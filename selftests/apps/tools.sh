#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The command kloom names the faults that are planted for it, and only to those who may ptrace.
# vm: --cpus 2

# shellcheck source=selftests/lib/culprits.sh
. "${0%/*}/../lib/culprits.sh"

# An address or a task's id.
at='0x[0-9a-f]+'

# Other users may not be able to reach the checkout.
share_programs() {
	cp "$kloom" "$culprits" .
	chmod 755 .
}

as_user() {
	setpriv --reuid "$1" --regid "$1" --clear-groups "${@:2}"
}

ps_says_what_each_task_waits_for() {
	plant_faults
	"$kloom" ps >out
	expect_line out "^ *$pid .* alice +waiting .* mutex 0x[0-9a-f]+, held by 0x[0-9a-f]+ \"bob\"$"
	expect_line out ' main +waiting .* default +join 0x[0-9a-f]+ "alice"$'
	expect_line out ' reader +waiting .* read fd [0-9]+ \(socket:'
	expect_line out ' napper +waiting .* sleep, 5[0-9]m[0-9]+s left$'
	expect_line out ' crowd +waiting .* recv on channel 0x'
	expect_line out ' blocker +blocked .* preadv2 fd [0-9]+ \(socket:.*\), on thread [0-9]+$'
	expect_line out ' spinner +(running|queued|preempted) .* batch[?]\[2J *$'
	grep -qF " $odd_name " out

	"$kloom" ps --json "$pid" >out
	expect "$(jq -rs 'length, (map(select(.wait.kind == "sleep").name) | sort[]),
		(.[] | select(.name == "bob").wait.task_name)' out)" $'19\n'"$odd_name"$'\nnapper\nalice'
}

ps_pages_through_a_crowd() {
	local count

	count=$(scaled 5000)
	plant "$culprits" calm "$count"
	"$kloom" ps "$pid" >out
	expect "$(awk '$3 == "crowd" && !seen[$2]++' out | wc -l)" "$count"
	expect "$(awk -v columns='%7s %14s %-16s %-9s %7s %7s  %-10s recv on channel %s' \
		'/crowd +wait/ && $0 != sprintf(columns, $1, $2, $3, $4, $5, $6, $7, $NF)' out)" ''
	"$kloom" ps --summary "$pid" >out
	expect_line out " $count crowd +waiting .* recv$"
}

top_names_the_hog_and_the_blocker() {
	plant_faults
	"$kloom" top --count 1 --interval 0.5 >out
	expect_line out '^Hogs: 0x[0-9a-f]+ "(spinner|rival)" used [0-9]+% '
	expect_line out '^Blocks: 0x[0-9a-f]+ "blocker" has held its thread in preadv2 '
	expect_line out ' batch[?]\[2J +spinner$'
	expect_line out '^ +10 +[1-9][0-9]* +[0-9.]+[um]?s +[0-9.]+[um]?s  batch[?]\[2J$'
	expect_line out '^ +100 +0 +- +-  default$'
	"$kloom" top -n 1 -i 0.5 --json "$pid" >out
	expect "$(jq -c '[.blocker.name, ([.tasks[].name] | sort), .executors[0].queued_ns > 0,
		.hog.preemptions + .hog.handoffs > 0, .hog.weight, .blocker.class]' out)" \
		'["blocker",["blocker","rival","spinner"],true,true,10,"default"]'
}

stats_gives_each_class_its_histogram() {
	local count

	plant_faults
	"$kloom" stats --json >out
	expect "$(jq -r '.tasks, (.classes[] | .name, .weight, .delays.count > 0)' out | xargs -d '\n')" \
		"19 default 100 true batch?[2J 10 true $odd_name\\ 1 false"
	# Each percentile lies in the bucket that holds the delay of that rank.
	jq -e '.classes[:2] | all(.delays | . as $all | .count == ([.buckets[].count] | add) and
		all([0.5, .p50_ns], [0.99, .p99_ns]; . as [$part, $ns] |
			([$all.buckets[] | select(.below_ns < $ns).count] | add) < $part * $all.count and
			([$all.buckets[] | select(.below_ns < 2 * $ns or .below_ns == 1000).count] | add) >=
				$part * $all.count))' out >/dev/null
	count=$(jq .classes[0].delays.count out)

	"$kloom" stats "$pid" >out
	expect "$(grep -vE '^(# (HELP|TYPE) \w+ .+|\w+(\{(\w+="([^"\\]|\\["\\])*",?)+\})? [0-9.]+)$' out)" ''
	expect_line out '^kloom_tasks 19$'
	expect_line out '^kloom_preemptions_total [0-9]+$'
	expect_line out '^kloom_thread_failures_total 0$'
	expect_line out '^kloom_blocked_threads\{call="preadv2"\} 1$'
	expect_line out '^kloom_held_threads [1-3]$'
	expect_line out '^kloom_delay_seconds_bucket\{class="default",class_id="0",le="0.001024"\} '
	expect_line out "^kloom_delay_seconds_bucket.class=\"default\".*Inf\"} $count$"
	grep -qxF 'kloom_delay_seconds_count{class="<a&\"b\">?[2J??é\\",class_id="2"} 0' out
	grep '_bucket{class="batch' out | cut -d ' ' -f 2 | sort -cn
}

a_calm_program_has_no_culprit() {
	plant "$culprits" calm 3
	"$kloom" dump "$pid" >out
	"$kloom" top -n 1 -i 0.1 "$pid" >>out
	expect "$(grep -c '^Hogs\|^Blocks\|^Deadlock' out)" 0

	"$kloom" top -i 0.1 "$pid" >watched &
	await test -s watched
	kill "$pid"
	wait $!
}

dump_finds_the_deadlock_and_each_backtrace() {
	plant_faults
	expect "$(status_of "$kloom" dump --json "$pid")" 1
	expect "$(jq -c '[.cycles[] | [.tasks[].name] | sort]' out)" '[["alice","bob"]]'
	jq -r '.groups[] | [.tasks[0].name, .count, .state, .frames[].function] | join(" ")' out >stacks
	expect_line stacks '^crowd 10 waiting .*kloom_chan_recv receive kloom__task_main kloom_task_root$'
	expect_line stacks '^alice 2 waiting .* lock_both kloom__task_main kloom_task_root$'
	expect_line stacks '^blocker 1 blocked .*read.* block kloom__task_main kloom_task_root$'
	# One that runs may be on its way into the handler that preempts it, or out of it.
	expect_line stacks '^(spinner|rival) '
	expect "$(grep -E '^(spinner|rival) ' stacks |
		grep -vE ' (running.*|queued|preempted) spin kloom__task_main kloom_task_root$')" ''
	expect "$(grep -c '^State:.*stop' "/proc/$pid/status")" 0

	expect "$(status_of "$kloom" dump "$pid")" 1
	expect_line out '^    lock_both at .*culprits.c:[0-9]+$'
	expect_match "$(tail -3 out)" '^Deadlock.*"alice": mutex .* "bob".*"bob": mutex .* "alice"$'
}

# Whether ps, whose output is left in the file out, has a line for each line of the file wanted.
# If not, the file missing has the first line that it lacks.
ps_shows_all() {
	local name wait rows pattern

	"$kloom" ps "$pid" >out || return
	rows=$(<out)$'\n'
	while read -r name wait; do
		pattern=" $name +(waiting|blocked) +[^ ]+ +[^ ]+ +default +$wait(, [0-9.ms]+ left)?(, on thread [0-9]+)?"
		if [[ ! $rows =~ $pattern$'\n' ]]; then
			echo "$name $wait" >missing
			return 1
		fi
	done <wanted
}

# check_waits_and_ring NAMES: those of the deadlock's members. The input has more lines for wanted.
check_waits_and_ring() {
	cat - >wanted /dev/fd/3 3<<-EOF
		holder read fd [0-9]+ .pipe:.[0-9]+..
		on-pmutex pthread_mutex $at, held by $at "holder"
		on-prwlock-r pthread_rwlock $at, held by $at "holder"
		on-prwlock-w pthread_rwlock $at, held by $at "holder"
		on-preaders pthread_rwlock $at, held for reading
		on-psem posix_sem $at
		on-pcond pthread_cond $at
		on-futex futex $at
		on-open openat fifo
		on-flock flock fd [0-9]+ .$PWD/locked.
		on-fault a page fault
	EOF
	(await ps_shows_all) || fail "no line for $(<missing) in: $(<out)"
	expect "$(status_of "$kloom" dump --json "$pid")" 1
	expect "$(jq -r '.cycles[] | [.tasks[].name] | join(" ")' out)" "$1"
}

check_tasks() {
	plant "$locks" "$1"
	check_waits_and_ring 'ring1 ring2 ring3 ring4 ring5 ring6' <<-EOF
		on-mutex mutex $at, held by $at "holder"
		on-rwlock rwlock $at, held by $at "holder"
		on-readers rwlock $at, held for reading by ($at "reader",? ){4}and 2 more
		on-sem sem $at
		on-waitgroup waitgroup $at
		on-cond cond $at
		on-inheriting pthread_mutex $at, held by $at "holder"
		ring1 rwlock $at, held for reading by $at "bystander", $at "ring2"
		ring2 pthread_mutex $at, held by $at "ring3"
		ring3 pthread_rwlock $at, held by $at "ring4"
		ring4 pthread_mutex $at, held by $at "ring5"
		ring5 join $at "ring6"
		ring6 mutex $at, held by $at "ring1"
	EOF
	expect "$(jq -c '[.cycles[0].tasks[:2][].wait | .kind, .task_name, .reader_count, .readers[1].task_name],
		(.groups[].tasks[] | select(.name == "on-open").wait)' out)" \
		'["rwlock",null,2,"ring2","pthread_mutex","ring3",null,null]
{"kind":"openat","file":"fifo"}'
}

the_waits_and_deadlock_of_default_tasks_are_named() {
	check_tasks default
}

the_waits_and_deadlock_of_shared_tasks_are_named() {
	check_tasks shared
}

main_thread_sleeps_in_futex() {
	[[ $(cut -d ' ' -f 4 "/proc/$pid/syscall") == 0x2 ]]
}

the_waits_and_deadlock_of_pthreads_are_named() {
	plant "$kloom" run -- "$locks" pthreads
	await main_thread_sleeps_in_futex
	check_waits_and_ring 'ring1 ring2 ring3 locks' <<-EOF
		ring1 pthread_rwlock $at, held by $at "ring2"
		ring2 pthread_join $at "ring3"
		ring3 pthread_mutex $at, held by thread $pid
	EOF
}

has_failed_to_make_a_thread() {
	"$kloom" stats --json "$pid" >out &&
		jq -e '.thread_failures > 0 and .blocked_threads[0].call == "openat"' out >/dev/null
}

# The limit on threads does not hold for root.
stats_counts_failures_to_make_a_thread() {
	local command

	share_programs
	cp "$locks" "$top/build/libkloom-posix.so.0" .
	mkfifo -m 644 fifo
	for command in './locks default' './kloom run -- ./locks pthreads'; do
		rm -f planted
		# shellcheck disable=SC2086 # a list of words
		plant setpriv --reuid 1001 --regid 1001 --groups "$(stat -c %g /dev/kloom)" $command starved
		await has_failed_to_make_a_thread
	done
}

only_those_who_may_ptrace_can_look_in() {
	local command

	share_programs
	plant setpriv --reuid 1001 --regid 1001 --groups "$(stat -c %g /dev/kloom)" ./culprits calm 1
	for command in ps top stats dump; do
		expect "$(status_of as_user 1002 ./kloom $command "$pid")" 4
		expect "$(<out)" ''
		expect_line err ptrace
	done
	expect "$(status_of as_user 1002 ./kloom ps)" 3
	expect "$(status_of as_user 1002 ./kloom trace -- true)" 4

	# The owner needs no right to the device. Yama, where it is on, would refuse even the owner.
	if ! grep -qs '[1-3]' /proc/sys/kernel/yama/ptrace_scope; then
		as_user 1001 ./kloom ps "$pid" >out
		expect_line out ' crowd '
	fi
}

doctor_says_what_to_do() {
	share_programs
	"$kloom" doctor >out
	expect "$(grep -c '^ok ' out)" 5
	expect "$(status_of as_user 1002 ./kloom doctor --json)" 1
	expect_match "$(jq -r '.checks[-1] | .check + " " + .fix' out)" '^device sudo .*(usermod|chgrp)'
	expect "$(status_of unshare -m sh -c 'mount -t tmpfs none /dev && ./kloom doctor')" 1
	expect_line out mknod
	expect "$(status_of unshare -m sh -c 'mount --bind /dev/null /dev/kloom && ./kloom doctor')" 1
	expect_line out '^FAIL version'
	expect "$(status_of unshare -m sh -c 'mount --bind /dev/null /proc/misc && ./kloom doctor')" 1
	expect_line out 'modprobe kloom'
	expect "$(status_of setarch --uname-2.6 ./kloom doctor)" 1
	expect_line out '^FAIL kernel'
}

bad_usage_is_refused() {
	local words

	for words in '' frob dump 'dump 1x' 'ps 1 2' 'ps --limit 1' 'top -i nan' 'top -n 0' trace \
		'trace -p 1 true' 'trace -d 1 true' 'trace -p 1 -d 0' 'ps --pid 1'; do
		# shellcheck disable=SC2086
		expect "$words $(status_of "$kloom" $words)" "$words 2"
		test -s err
	done
	expect "$(status_of "$kloom" ps $$)" 3
	expect "$(status_of "$kloom" trace --pid $$)" 3
	expect "$(status_of "$kloom" dump 2000000000)" 3
	expect "$(status_of "$kloom" trace -o missing/name -- true)" 3
	"$kloom" top --help >out
	expect_line out --interval
}

run_cases ps_says_what_each_task_waits_for ps_pages_through_a_crowd \
	top_names_the_hog_and_the_blocker stats_gives_each_class_its_histogram \
	a_calm_program_has_no_culprit \
	the_waits_and_deadlock_of_default_tasks_are_named the_waits_and_deadlock_of_shared_tasks_are_named \
	the_waits_and_deadlock_of_pthreads_are_named stats_counts_failures_to_make_a_thread \
	dump_finds_the_deadlock_and_each_backtrace only_those_who_may_ptrace_can_look_in \
	doctor_says_what_to_do bad_usage_is_refused
