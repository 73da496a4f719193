#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What an ordinary user can do with the installed library and no module.
# threads: only

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

export MAKEFLAGS=

# The cases share this, outside the checkout: the installed library and the project's builds.
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT

as_user() {
	local drop=()

	((EUID)) || drop=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	(cd "$home" && HOME=$home PATH=/usr/bin:/bin "${drop[@]}" "$@")
}

# build_project NAME FLAGS: into $home/NAME, unless an earlier case has.
build_project() {
	[[ ! -x $home/$1/faults ]] || return 0
	if [[ ! -d $home/prefix ]]; then
		make -s -C "$top" install-lib PREFIX="$home/prefix"
		cp -r "$top/selftests/host/consumer" "$home/"
		((EUID)) || chown -R 65534 "$home"
	fi
	as_user cmake -S consumer -B "$1" -DCMAKE_PREFIX_PATH="$home/prefix" \
		-DCMAKE_C_FLAGS="-g $2" -DCMAKE_CXX_FLAGS="$2"
	as_user cmake --build "$1"
}

# expect_run STATUS COMMAND...: leaves all that it printed in the file out.
expect_run() {
	local status=0

	as_user "${@:2}" >out 2>&1 || status=$?
	((status == $1)) || fail "status $status from ${*:2}: $(<out)"
}

# Without the variable, so that the project's own setting is what counts.
passes_its_tests() {
	expect_run 0 env -u KLOOM_BACKEND ctest --test-dir "$1" --verbose
	expect_match "$(<out)" 'PASSED +. 4 tests'
}

a_cmake_project_passes_its_tests() {
	build_project plain ''
	passes_its_tests plain
}

cmake_and_pkg_config_make_a_large_frame_meet_the_guard() {
	local flags program

	build_project plain ''
	flags=$(PKG_CONFIG_PATH=$home/prefix/lib/pkgconfig pkg-config --cflags --libs kloom)
	# shellcheck disable=SC2086 # a list of words
	as_user cc consumer/faults.c $flags -Wl,-rpath,"$home/prefix/lib" -o faults
	for program in plain/faults ./faults; do
		expect_run 139 "$program" frame
		expect_match "$(<out)" 'overflow'
	done
}

it_passes_them_under_threadsanitizer() {
	build_project tsan -fsanitize=thread
	passes_its_tests tsan
}

threadsanitizer_reports_the_race_and_nothing_else() {
	build_project tsan -fsanitize=thread
	expect_run 0 tsan/faults none
	expect "$(<out)" 200
	expect_run 66 tsan/faults race
	expect_match "$(grep SUMMARY out | sort -u)" '^SUMMARY: [^:]*: data race [^ ]* in add_to_total$'
}

valgrind_reports_the_fault_and_nothing_else() {
	local memcheck=(env KLOOM_BACKEND=auto valgrind -q --error-exitcode=9 --leak-check=full)

	build_project plain ''
	expect_run 0 "${memcheck[@]}" plain/service_test
	expect_run 0 "${memcheck[@]}" --show-leak-kinds=all plain/faults none
	expect "$(<out)" 200
	expect_run 9 "${memcheck[@]}" plain/faults use-after-free
	expect_match "$(<out)" 'Invalid read.*add_to_total.*free.d.*keep_total'
}

# These use the system calls that Valgrind is least likely to follow. It allows no seccomp
# filter, and no lower hard limit on descriptors.
waits_for_signals_and_children_work_under_valgrind() {
	make -s -C "$top" build/selftests/wait_process
	valgrind -q --error-exitcode=9 "$top/build/selftests/wait_process" \
		-T a_signal_is_waited_for_where_signalfd_is_refused \
		-T a_signal_is_waited_for_without_a_free_descriptor \
		-T a_signal_has_the_same_details_without_signalfd \
		-T a_child_is_waited_for_where_pidfds_are_refused \
		-T a_child_is_waited_for_without_a_free_descriptor
}

# Valgrind has no openat2(), so httpd must keep to its directory by other means.
httpd_serves_and_stops_under_valgrind() {
	local port path

	mkdir -p site/docs
	echo alpha | tee site/a.txt site/docs/index.html >private
	ln -s ../private site/link
	ln -s .. site/up
	port=$(free_port)
	start_server "$port" valgrind -q --error-exitcode=9 --leak-check=full \
		--errors-for-leak-kinds=definite "$examples/httpd" "$port" site
	for path in docs/ docs//index.html docs none ../private docs/../../private link up/private; do
		curl -s --noproxy '*' --path-as-is -o body -w '%{http_code} ' "127.0.0.1:$port/$path"
	done >codes
	expect "$(<codes)" '200 200 301 404 404 404 404 404 '
	kill "$server"
	wait "$server"
}

addresssanitizer_makes_no_false_report() {
	local programs=$top/build/selftests/programs mode

	make -s -C "$top" build/selftests/programs/{sanitized,exiting}
	for mode in 'sanitized sound' 'sanitized exit' 'exiting waits' 'exiting preempted'; do
		timeout "$patience" "$programs/${mode% *}" "${mode#* }" 2>err || fail "$mode: $(<err)"
		expect "$(<err)" ''
	done
}

# The compiler has dropped what no case calls. Only api/order.c is skipped on threads.
every_public_call_is_tested_on_threads() {
	local source objects=()

	for source in "$top"/selftests/api/*.c*; do
		[[ $source == */order.c ]] || objects+=("build/obj/${source#"$top"/}.o")
	done
	cd "$top"
	make -s "${objects[@]}"
	expect "$(comm -23 <(nm -Dj --defined-only build/libkloom.so | grep -o '^kloom_[a-z][a-z0-9_]*' | sort) \
		<(nm -uj "${objects[@]}" | sort -u) | xargs)" ''
}

run_cases a_cmake_project_passes_its_tests cmake_and_pkg_config_make_a_large_frame_meet_the_guard \
	it_passes_them_under_threadsanitizer \
	threadsanitizer_reports_the_race_and_nothing_else valgrind_reports_the_fault_and_nothing_else \
	waits_for_signals_and_children_work_under_valgrind httpd_serves_and_stops_under_valgrind \
	addresssanitizer_makes_no_false_report every_public_call_is_tested_on_threads
