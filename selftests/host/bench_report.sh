#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The benchmarks' report. Most cases give it made-up figures, and none judges a speed.
# kernels: 6.12

# shellcheck source=selftests/lib/helpers.sh
. selftests/lib/helpers.sh

bench=$top/selftests/bench

in_python() {
	PYTHONPATH=$bench /usr/bin/python3 -B -
}

report() {
	/usr/bin/python3 -B "$bench/main.py" --output . --report "$@" | tr -s ' ' >table
}

# result MODE ROW RUNTIME FIGURES
result() {
	echo "{\"mode\": \"$1\", \"kernel\": \"6.12\", \"row\": \"$2\", \"runtime\": \"$3\", $4}"
}

# [machines=JSON] run_of GO-VERSION RESULT...
run_of() {
	local IFS=,

	echo "{\"versions\": {\"go\": \"$1\"}, \"machines\": {${machines-}}, \"results\": [${*:2}]}"
}

# machine CPU MITIGATION
machine() {
	echo "{\"cpu\": \"$1\", \"kernel\": \"7.0\", \"mitigations\": {\"mds\": \"$2\"}}"
}

write_emulated_run() {
	run_of go1 "$(result icount yield-2 kloom '"instructions": 800, "entries": 1.001')" \
		"$(result icount yield-2 go '"instructions": 400')" \
		"$(result wall yield-2 kloom '"ns": 9000')" \
		"$(result wall spawn kloom '"ns": 7777')" >emulated.json
}

an_emulator_does_not_pass_for_hardware() {
	write_emulated_run
	report emulated.json
	grep -F '| Instructions | kloom | Go | kloom/Go |' table
	grep -F '| Yield, 2 tasks | 800 | 400 | 2.00 |' table
	grep -Fx '| Yield, 2 tasks | 1 |' table
	grep -F '| Emulated time, ns | kloom |' table
	! grep -E 'KVM|Host:|Wall time' table || fail "an emulator passed for hardware"
}

wall_time_from_kvm_replaces_an_emulators() {
	write_emulated_run
	machines="\"wall\": {\"host\": $(machine 'Model 1' Cleared), \"guest\": $(machine vCPU Open)}" \
		run_of go1 "$(result wall yield-2 kloom '"ns": 120')" \
		"$(result wall yield-2 go '"ns": 30')" >kvm.json
	report emulated.json kvm.json
	grep -A2 -F '| Wall time, ns | kloom | Go |' table | grep -F '| 120 | 30 |'
	grep -F 'from KVM, on Model 1' table
	grep -F '| mds | Open | Cleared |' table
	! grep 7,777 table || fail "an emulator's time stayed among those of hardware"
}

entries_are_priced_as_ioctls_of_the_latest_host() {
	machines="\"host\": {\"host\": $(machine 'Model 1' Open)}" \
		run_of go1 "$(result host spawn tokio '"ns": 7777')" >earlier.json
	machines="\"host\": {\"host\": $(machine 'Model 2' Open)}" \
		run_of go1 "$(result host ioctl threads '"ns": 200')" \
		"$(result host spawn go '"ns": 300')" >later.json
	run_of go1 "$(result icount spawn kloom '"instructions": 12000, "entries": 11')" \
		"$(result icount spawn shared '"instructions": 3000, "entries": 3')" >counted.json
	report earlier.json later.json counted.json
	grep -F 'Host: Model 2, with Linux 7.0.' table
	grep -F '| Spawn and join | ≥2,200 | ≥600 | 300 | |' table
	! grep 7,777 table || fail "the times of two hosts were mixed"
}

the_host_is_timed_with_no_module() {
	/usr/bin/python3 -B "$bench/measure.py" --small host ioctl:threads echo-100:epoll | tee lines
	expect "$(grep -cE '"mode": "host".*"ns": [0-9]' lines)" 2
}

figures_of_an_older_peer_keep_its_version() {
	write_emulated_run
	run_of go2 "$(result icount spawn go '"instructions": 3000')" >newer.json
	report emulated.json newer.json
	report results.json
	grep -F '| 800 | 400 (go1) |' table
	grep -F '| Spawn and join | | 3,000 |' table
}

work_under_load_is_compared_with_that_of_threads() {
	run_of go1 "$(result icount load-nap kloom '"p99_ms": 2, "work_per_s": 300')" \
		"$(result icount load-nap threads '"p99_ms": 5, "work_per_s": 400')" >run.json
	report run.json
	grep -F '| kloom | 2 | 0.75 |' table
}

results_that_are_no_longer_measured_are_dropped() {
	run_of go1 "$(result icount spawn kloom '"instructions": 12000')" \
		"$(result icount bygone kloom '"instructions": 1')" \
		"$(result icount parked-1000000 kloom '"bytes": 1')" \
		"$(result icount-6.1 spawn kloom '"instructions": 1')" >run.json
	report run.json
	expect "$(grep -c '"row"' results.json)" 1
}

only_the_tables_of_the_manual_are_refreshed() {
	in_python <<-'END'
		import manual
		page = "Prose.\n\n| Load | old |\n\n| Load, on 6.1 | old |\n\n| Mode | old |\n"
		text, unplaced = manual.refresh(page, "| Load   | new |\n\n| Work | new |\n\nCaveat.\n")
		assert text == page.replace("Load | old", "Load   | new"), text
		assert unplaced == ["Work"], unplaced
	END
}

shared_lines_go_to_their_owners() {
	in_python <<-'END'
		import sharing
		symbols = sharing.Symbols(
		    "ffffffff81000000 T fput\nffffffff81000100 T spin_lock\nffffffff81000200 T tcp\n"
		    "ffffffffc0000000 t submit.cold\t[kloom]\n")
		found = sharing.figures("40 ffffffff81000000 400 100 100\n"
		                        "80 ffffffff81000110 50 50 0\n80 ffffffffc0000004 50 0 0\n"
		                        "c0 ffffffff81000110 25 25 0\nc0 ffffffff81000210 25 0 0\n"
		                        "100 401008 1 0 0\n100 7f0000000000 0 0 7\n", symbols, 100)
		assert (found["our_takes"], found["linux_takes"], found["our_reads"]) == (1.5, 0.25, 0.07)
	END
}

a_few_early_answers_do_not_hide_starvation() {
	in_python <<-'END'
		import subprocess, measure
		def median(requests):
		    summary = f"requests {requests}\nduration_us 2000000\nerrors 0\nmedian_us 500\np99_us 4000"
		    wrk = subprocess.Popen(["echo", summary], stdout=subprocess.PIPE, text=True)
		    return measure.await_wrk(wrk, may_starve=True)["median_us"]
		assert [median(count) for count in (0, 20, 20000)] == [2000000, 2000000, 500]
	END
}

run_cases an_emulator_does_not_pass_for_hardware wall_time_from_kvm_replaces_an_emulators \
	entries_are_priced_as_ioctls_of_the_latest_host the_host_is_timed_with_no_module \
	figures_of_an_older_peer_keep_its_version only_the_tables_of_the_manual_are_refreshed \
	work_under_load_is_compared_with_that_of_threads results_that_are_no_longer_measured_are_dropped \
	shared_lines_go_to_their_owners a_few_early_answers_do_not_hide_starvation
