#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What the benchmarks make of their results. The figures here are made up.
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

# run_of GO-VERSION RESULT...
run_of() {
	local IFS=,

	echo "{\"versions\": {\"go\": \"$1\"}, \"results\": [${*:2}]}"
}

write_emulated_run() {
	run_of go1 "$(result icount yield-2 kloom '"instructions": 800')" \
		"$(result icount yield-2 go '"instructions": 400')" \
		"$(result wall yield-2 kloom '"ns": 9000')" \
		"$(result wall spawn kloom '"ns": 7777')" >emulated.json
}

instructions_lead_under_emulation() {
	write_emulated_run
	report emulated.json
	grep -F "| Runtime | Instructions | Over kloom's | Emulated time, ns |" table
	grep -F '| Go | 400 | 0.50 |' table
	grep -F 'Instructions per yield' yield.svg
	! grep KVM table || fail "an emulator passed for hardware"
}

wall_time_leads_on_hardware() {
	local hardware='"hardware": {"host": {"cpu": "Model 1", "mitigations": {"mds": "Cleared"}},
		"guest": {"cpu": "Model 1", "mitigations": {"mds": "Vulnerable"}}}'

	write_emulated_run
	run_of go1 "$(result wall yield-2 kloom "\"ns\": 120, $hardware")" \
		"$(result wall yield-2 go "\"ns\": 30, $hardware")" >kvm.json
	report emulated.json kvm.json
	grep -F "| Runtime | Wall time, ns | Over kloom's | Instructions |" table
	grep -F '| Go | 30 | 0.25 | 400 |' table
	grep -F 'from KVM, on Model 1' table
	grep -F '| mds | Vulnerable | Cleared |' table
	grep -F 'Nanoseconds per yield' yield.svg
	! grep 7,777 table || fail "an emulator's time stayed among those of hardware"
}

figures_of_an_older_peer_keep_its_version() {
	write_emulated_run
	run_of go2 "$(result icount spawn go '"instructions": 3000')" >newer.json
	report emulated.json newer.json
	report results.json
	grep -F '| Go (go1) | 400 |' table
	grep -F '| Go | 3,000 |' table
}

ratios_are_over_default_tasks_where_a_row_has_them() {
	run_of go1 "$(result icount spawn shared '"instructions": 3000')" \
		"$(result icount spawn kloom '"instructions": 12000')" \
		"$(result icount tree-1000000 shared '"instructions": 4000')" \
		"$(result icount tree-1000000 go '"instructions": 6000')" >run.json
	report run.json
	grep -A1 -F '| Spawn and join | kloom | 12,000 | 1.00 |' table |
		grep -F '| kloom, shared | 3,000 | 0.25 |'
	grep -F '| Go | 6,000 | 1.50 |' table
}

reads_are_compared_with_io_uring_and_threads() {
	run_of go1 "$(result icount file-cold kloom '"instructions": 3000, "threads": 4')" \
		"$(result icount file-cold io_uring '"instructions": 2000, "threads": 1')" \
		"$(result icount file-cold threads '"instructions": 6000, "threads": 513')" >run.json
	report run.json
	grep -F '| kloom | 3,000 | 1.50 | 0.50 | 4 |' table
}

results_that_are_no_longer_measured_are_dropped() {
	run_of go1 "$(result icount spawn kloom '"instructions": 12000')" \
		"$(result icount bygone kloom '"instructions": 1')" \
		"$(result icount tree-1000000 kloom '"instructions": 1')" >run.json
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
		symbols = sharing.Symbols("0000000000401000 T refill\n0000000000402000 B _end\n",
		    "ffffffff81000000 T fput\nffffffff81000100 T spin_lock\nffffffff81000200 T tcp\n"
		    "ffffffffc0000000 t submit.cold\t[kloom]\n")
		found = sharing.figures("40 ffffffff81000000 400 100 100\n"
		                        "80 ffffffff81000110 50 50 0\n80 ffffffffc0000004 50 0 0\n"
		                        "c0 ffffffff81000110 25 25 0\nc0 ffffffff81000210 25 0 0\n"
		                        "100 401008 1 0 0\n100 7f0000000000 0 0 7\n", symbols, 100)
		assert [(line["ours"], line["users"], line["takes"]) for line in found["lines"]] == [
		    (True, "fput", 1), (True, "spin_lock, submit", 0.5), (False, "spin_lock, tcp", 0.25),
		    (True, "refill", 0)], found
		assert (found["our_takes"], found["linux_takes"], found["our_reads"]) == (1.5, 0.25, 0.07)
	END
}

a_few_early_answers_do_not_hide_starvation() {
	in_python <<-'END'
		import json, subprocess, measure
		def median(requests):
		    summary = {"requests": requests, "duration_us": 2000000, "errors": 0,
		               "median_us": 500, "p99_us": 4000}
		    wrk = subprocess.Popen(["echo", json.dumps(summary)], stdout=subprocess.PIPE, text=True)
		    return measure.await_wrk(wrk, may_starve=True)["median_us"]
		assert [median(count) for count in (0, 20, 20000)] == [2000000, 2000000, 500]
	END
}

run_cases instructions_lead_under_emulation wall_time_leads_on_hardware \
	figures_of_an_older_peer_keep_its_version only_the_tables_of_the_manual_are_refreshed \
	ratios_are_over_default_tasks_where_a_row_has_them \
	reads_are_compared_with_io_uring_and_threads results_that_are_no_longer_measured_are_dropped \
	shared_lines_go_to_their_owners a_few_early_answers_do_not_hide_starvation
