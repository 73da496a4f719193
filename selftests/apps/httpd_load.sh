#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The example httpd under load, on two executors. By the host's clock, an emulated CPU would take a
# whole slice for one accept. So would one of two, which take turns on one clock.
# vm: --icount
# kernels: 6.12 debug

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

connections=$(scaled 10000)

serve() {
	echo hello >index.html
	port=$(free_port)
	start_server "$port" "$examples/httpd" --executors 2 --timeout 3600 "$port" .
}

answers_on_ten_thousand_open_connections() {
	serve
	expect "$("$top/build/selftests/programs/http_crowd" "$port" "$connections")" \
		"$connections answers"
}

# is_fully_loaded WRK_PID
is_fully_loaded() {
	local descriptors

	sleep 1
	kill -0 "$1" || fail "wrk ended early: $(<report)"
	[[ -e answered ]] && descriptors=("/proc/$server/fd/"*) && ((${#descriptors[@]} > connections))
}

# It runs until it has all its connections and as many answers, however long that takes.
wrk_reports_no_error() {
	# wrk allocates 8 MB for each second of its time-out, so the count is scaled again in its place.
	connections=$(scaled "$connections")
	serve
	cat >count.lua <<-EOF
		local answers = 0
		function response()
			answers = answers + 1
			if answers == $connections then io.open("answered", "w"):close() end
		end
	EOF
	wrk -t 1 -c "$connections" -d 1h --timeout 60s -s count.lua "http://127.0.0.1:$port/" >report &
	patience=$((3 * patience)) await is_fully_loaded $!
	kill -INT $!
	wait $!
	expect_match "$(cat report)" ' [1-9][0-9]* requests in '
	expect "$(grep -E 'errors|Non-2xx' report)" ''
}

curl_gets_a_large_file_byte_for_byte() {
	serve
	head -c "$(scaled 50000000)" /dev/urandom >large
	curl --disable --noproxy '*' --silent --show-error --fail "http://127.0.0.1:$port/large" |
		cmp - large
}

run_cases answers_on_ten_thousand_open_connections wrk_reports_no_error \
	curl_gets_a_large_file_byte_for_byte
