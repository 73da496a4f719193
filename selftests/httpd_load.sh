#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The example httpd under load, on two executors.
# vm: --cpus 2
# kernels: 6.12 debug

# shellcheck source=selftests/lib/helpers.sh
. "$(dirname "$(realpath "$0")")/lib/helpers.sh"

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

# Each reply takes one plain read(), of the file.
has_answered_all() {
	local key reads

	sleep 1
	while read -r key reads && [[ $key != syscr: ]]; do :; done <"/proc/$server/io"
	((reads > connections + 100))
}

wrk_reports_no_error() {
	serve
	wrk -t 1 -c "$connections" -d 1h --timeout "$((60 * slowdown))s" "http://127.0.0.1:$port/" >report &
	patience=$((3 * patience)) await has_answered_all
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
