#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The example fetch: libcurl downloads from httpd, and the sqlite3 shell reads the result.
# vm: --cpus 2

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

# start_httpd DIR: sets $site.
start_httpd() {
	local port

	mkdir -p "$1"
	port=$(free_port)
	start_server "$port" "$examples/httpd" "$port" "$1"
	site=http://127.0.0.1:$port
}

# fetch STATUS ARGUMENT...: on one executor.
fetch() {
	local status=0

	taskset -c 0 "$examples/fetch" "${@:2}" || status=$?
	expect $status "$1"
}

query() {
	sqlite3 db "$1" | paste -sd ' '
}

every_body_is_stored_exactly() {
	local i count urls=()

	start_httpd www
	count=$(scaled 40)
	for ((i = 0; i < count; i++)); do
		printf "%$((i * 3000))s\\0%d" '' $i >www/$i
		urls+=("$site/$i")
	done
	: >www/empty
	fetch 0 --timeout 9999 db "${urls[@]}" "$site/empty"
	expect "$(query "SELECT count(*) FROM downloads
		WHERE error IS NULL AND body = readfile(replace(url, '$site', 'www'))")" $((count + 1))
}

a_failure_is_recorded_and_keeps_the_old_body() {
	start_httpd www
	printf old >www/gone
	printf new >www/here
	fetch 0 db "$site/gone"
	rm www/gone
	fetch 1 db "$site/gone" "$site/here"
	expect_match "$(query 'SELECT body, error FROM downloads ORDER BY url')" '^old\|.*404 new\|$'
}

# A stopped server takes connections and never answers. Two requests to it fill the limit, so the
# last download never starts.
the_limit_and_the_deadline_hold() {
	local stuck

	start_httpd www
	kill -STOP "$server"
	stuck=$site
	start_httpd www
	printf ok | tee www/a >www/b
	fetch 1 --limit 2 --timeout $((2 + slowdown)) db "$stuck/1" "$site/a" "$stuck/2" "$site/b"
	expect "$(query 'SELECT substr(url, -1), body, error FROM downloads ORDER BY 1')" \
		'1||out of time 2||out of time a|ok| b||out of time'
}

bad_arguments_are_refused() {
	fetch 2 db
	fetch 2 --limit 0 db url
	echo 'not a database, and long enough to have a header' | tee db >before
	fetch 1 db url
	cmp db before
}

run_cases every_body_is_stored_exactly a_failure_is_recorded_and_keeps_the_old_body \
	the_limit_and_the_deadline_hold bad_arguments_are_refused
