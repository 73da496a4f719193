#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The example httpd, as its clients see it.
# vm: --cpus 2
# threads: also

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

without_privilege=()
((EUID)) || without_privilege=(setpriv --bounding-set=-all --inh-caps=-all)

# serve [OPTION...]: starts httpd on $port, for a small site with a file just outside it.
serve() {
	mkdir -p site/docs site/bare
	echo home >site/index.html
	echo docs >site/docs/index.html
	echo alpha >site/a.txt
	echo beta >'site/b c.txt'
	: >site/empty
	echo private >private
	port=$(free_port)
	start_server "$port" "${without_privilege[@]}" "$examples/httpd" "$@" "$port" site
}

connect() {
	exec 3<>"/dev/tcp/127.0.0.1/$port"
}

send() {
	printf '%b' "$@" >&3
}

# Reads one reply into $status, $head and, unless the argument is HEAD, $body.
receive() {
	local line size=0

	IFS=' ' read -r -t "$patience" _ status _ <&3
	head='' body=''
	while read -r -t "$patience" line <&3 && [[ $line != $'\r' ]]; do
		head+=${line%$'\r'}$'\n'
	done
	[[ ${1-} == HEAD || ! $head =~ Content-Length:\ ([0-9]+) ]] || size=${BASH_REMATCH[1]}
	((size == 0)) || read -r -t "$patience" -N "$size" body <&3
	body=${body%$'\n'}
}

# ask METHOD TARGET [HEADER]
ask() {
	send "$1 $2 HTTP/1.1\r\nHost: localhost\r\n${3:+$3\r\n}\r\n"
	receive "$1"
}

# expect_reply TARGET STATUS [BODY]
expect_reply() {
	ask GET "$1"
	expect "$1 $status ${3+$body}" "$1 $2 ${3-}"
}

expect_end() {
	local status=0

	read -r -t "$patience" -N 1 <&3 || status=$?
	expect "$status" 1
}

serves_files_over_one_connection() {
	serve
	connect
	expect_reply /a.txt 200 alpha
	expect_match "$head" 'Content-Type: text/plain'
	expect_reply '/b%20c.txt?query=1' 200 beta
	expect_reply /docs/../a.txt 200 alpha
	expect_reply http://localhost/a.txt 200 alpha
	expect_reply /empty 200 ''
	ask HEAD /a.txt
	expect_match "$status $head" '^200 .*Content-Length: 6'
	ask HEAD /missing
	expect_reply / 200 home
	expect_match "$head" 'Content-Type: text/html'
	expect_reply /docs/ 200 docs
	expect_reply //docs 301
	expect_match "$head" $'Location: /\\.//docs/\n'
}

refuses_what_it_cannot_serve_and_goes_on() {
	serve
	mkfifo site/fifo
	connect
	expect_reply /missing 404
	expect_reply /bare/ 404
	expect_reply /a.txt/ 404
	expect_reply /fifo 404
	expect_reply /a.txt%00.html 400
	expect_reply /a%2 400
	expect_reply "/$(printf '%05000d' 0)" 404
	expect_reply "/$(printf '%09000d' 0)" 414
	send 'POST /a.txt HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\nhello'
	receive
	expect_match "$status $head" '^405 .*Allow: GET, HEAD'
	expect_reply /a.txt 200 alpha
}

has_no_way_out_of_its_directory() {
	local target

	serve
	ln -s ../private site/relative
	ln -s "$PWD/private" site/absolute
	ln -s .. site/up
	ln -s a.txt site/inside
	connect
	for target in /../private /%2e%2e/private /..%2fprivate /docs/../../private "/$PWD/private" \
		"/%2f$PWD/private" /relative /absolute /up/private /../site/a.txt; do
		expect_reply "$target" 404
	done
	expect_reply /inside 200 alpha
}

answers_pipelined_and_split_requests_in_order() {
	local wanted

	serve
	connect
	send "$(printf 'GET %s HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n' /a.txt /missing /)GET /do"
	for wanted in '200 alpha' '404 404 Not Found' '200 home'; do
		receive
		expect "$status $body" "$wanted"
	done
	send 'cs/ HTTP/1.1\r\nHost: a\r\n\r\n'
	receive
	expect "$status $body" '200 docs'
}

closes_when_asked_and_after_nonsense() {
	serve
	connect
	ask GET /a.txt 'Connection: close'
	expect_end
	connect
	send 'GET /a.txt HTTP/1.0\r\n\r\n'
	receive
	expect "$status $body" '200 alpha'
	expect_end
	connect
	send "nonsense\r\n$(printf '%020000d' 0)"
	receive
	expect "$status" 400
	expect_end
}

# field NAME: its value in the last reply.
field() {
	[[ $head =~ (^|$'\n')$1:\ ([^$'\n']*) ]] || fail "no $1 in: $head"
	echo "${BASH_REMATCH[2]}"
}

http_date() {
	LC_ALL=C TZ=UTC printf '%(%a, %d %b %Y %T GMT)T' "$1"
}

# expect_dated REQUEST STATUS. Clocks that are read in different ways may differ by a tick.
expect_dated() {
	local second end dates=''

	printf -v second '%(%s)T' -1
	send "$1"
	receive
	printf -v end '%(%s)T' -1
	for ((second--; second <= end + 1; second++)); do
		dates+="|$(http_date "$second")"
	done
	expect_match "$status $(field Date)" "^$2 (${dates#|})\$"
}

date_is_not() {
	ask GET /a.txt
	[[ $(field Date) != "$1" ]]
}

dates_every_reply() {
	TZ=EST5 serve
	connect
	expect_dated 'GET /a.txt HTTP/1.1\r\nHost: a\r\n\r\n' 200
	await date_is_not "$(field Date)"
	expect_dated 'GET /docs HTTP/1.1\r\nHost: a\r\n\r\n' 301
	expect_dated 'GET / HTTP/1.1\r\nHost: a\r\nIf-None-Match: *\r\n\r\n' 304
	expect_dated 'GET /missing HTTP/1.1\r\nHost: a\r\n\r\n' 404
	expect_dated 'nonsense\r\n' 400
}

# expect_last STATUS REQUEST: on a new connection, which the reply ends.
expect_last() {
	connect
	send "$2"
	receive
	expect "$2 $status" "$2 $1"
	expect "$(field Connection)" close
	expect_end
}

wants_one_valid_host() {
	local host

	serve
	expect_last 400 'GET / HTTP/1.1\r\n\r\n'
	expect_last 400 'GET http://a/ HTTP/1.1\r\nHosts: a\r\n\r\n'
	expect_last 400 'GET / HTTP/1.0\r\nHost: a\r\nHost: a\r\n\r\n'
	for host in 'a\r\nhOST: a' '\r\nHost:' 'a b' a/b u@a a:b a:1:2 a%2 '[::1' '[a]' '[::1]x' ::1; do
		expect_last 400 "GET / HTTP/1.1\r\nHost: $host\r\n\r\n"
	done
	connect
	for host in '' a.example:80 'a \t' a: a%2d 127.0.0.1 '[::1]:80'; do
		send "GET / HTTP/1.1\r\nhost: $host\r\n\r\n"
		receive
		expect "$host $status" "$host 200"
	done
	# A trailer is not part of the head.
	send 'GET / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nIf-Match: "x"\r\n\r\n'
	receive
	expect "$status" 200
}

# The server reads 2,048 bytes at a time. This moves the end of a read through two fields.
# bash's own printf would write a line at a time.
reads_fields_that_arrive_in_parts() {
	local size

	serve
	connect
	for ((size = 1995; size < 2030; size++)); do
		env printf 'GET / HTTP/1.1\r\nX: %0*d\r\nHost: ab\r\nIf-None-Match: *\r\n\r\n' $size 0 >&3
		receive
		expect "$size $status" "$size 304"
	done
}

refuses_doubtful_framing_and_other_versions() {
	local get='GET / HTTP/1.1\r\nHost: a\r\n' chunked='Transfer-Encoding: chunked\r\n'

	serve
	expect_last 400 "GET / HTTP/1.0\r\nConnection: keep-alive\r\n$chunked\r\n0\r\n\r\n"
	expect_last 400 "${get}Content-Length: 5\r\n$chunked\r\n0\r\n\r\n"
	expect_last 400 "${get}Transfer-Encoding: gzip\r\n\r\n"
	expect_last 400 "${get}X : y\r\n\r\n"
	expect_last 400 "${get}Content-Length : 5\r\n\r\nhello"
	expect_last 400 'GET / HTTP/1.1\r\n X: y\r\nHost: a\r\n\r\n'
	expect_last 505 'GET / HTTP/2.0\r\nHost: a\r\n\r\n'
	connect
	expect_reply '*' 400
	expect_reply http://user@a/ 400
	expect_reply ftp://a/ 421
	expect_reply HTTP://a 200 home
	ask HEAD /
	send '?\r\n'
	receive
	expect "$body" '400 Bad Request'
}

# expect_given FIELDS STATUS: for /a.txt.
expect_given() {
	ask GET /a.txt "$1"
	expect "$1 $status" "$1 $2"
}

answers_an_expectation_before_the_content() {
	local rest='Host: a\r\nContent-Length: 5\r\nExpect:'

	serve
	connect
	expect_given 'Expect: wonders' 417
	expect_given 'Expect: 100-continue, wonders' 417
	expect_given 'Expect: 100-continue' 200
	expect_given 'Expect: 100-Continue\r\nTransfer-Encoding: chunked' 100
	send '0\r\n\r\n'
	receive
	expect "$status $body" '200 alpha'
	expect_given 'Expect: 100-continue\r\nContent-Length: 5' 100
	send hello
	receive
	expect "$status $body" '200 alpha'
	expect_last 405 "PUT / HTTP/1.1\r\n$rest 100-continue\r\n\r\n"
	expect_last 417 "GET / HTTP/1.1\r\n$rest wonders\r\n\r\n"
	expect_last 200 "GET / HTTP/1.0\r\n$rest 100-continue\r\n\r\nhello"
}

compares_entity_tags() {
	local tag tags

	serve
	connect
	expect_given 'If-None-Match: *' 304
	tag=$(field ETag)
	for tags in "$tag" "W/$tag" "\"a,b\" , W/\"c\",,$tag " "\"a\"\r\nIf-None-Match: $tag"; do
		expect_given "If-None-Match: $tags" 304
	done
	for tags in '' '"*"' '"a,*,b"' "${tag%\"}" "${tag%\"}0\""; do
		expect_given "If-None-Match: $tags" 200
	done
	expect "$(field ETag) $body" "$tag alpha"
	expect_given 'If-Match: *' 200
	expect_given "If-Match: \"a\", $tag" 200
	expect_given "If-Match: W/$tag" 412
	expect_given 'If-Match: "a"\r\nIf-None-Match: *' 412
	expect_given "If-None-Match: \"$(printf '%09000d' 0)\"" 431
	ask GET /missing 'If-None-Match: *'
	expect "$status" 404
	echo gamma >site/a.txt
	expect_given "If-None-Match: $tag" 200
}

compares_dates() {
	local at='Tue, 29 Feb 2000 08:49:37 GMT' before='Tue, 29 Feb 2000 08:49:36 GMT' date

	serve
	connect
	for date in 1 68255999 946684799 951868800 1709251199 951814177; do
		touch -d "@$date" site/a.txt
		expect_given "If-Modified-Since: $(http_date $date)" 304
		expect_given "If-Modified-Since: $(http_date $((date - 1)))" 200
		expect "$(field Last-Modified)" "$(http_date $date)"
	done
	expect_given 'If-Modified-Since: Tuesday, 29-Feb-00 08:49:37 GMT' 304
	expect_given 'If-Modified-Since: Wed Mar  1 00:00:00 2000' 304
	expect_given "If-Modified-Since: $at, $at" 200
	expect_given "If-Modified-Since: $at\r\nIf-None-Match: \"a\"" 200
	expect_given "If-Unmodified-Since: $at" 200
	expect_given "If-Unmodified-Since: $before" 412
	expect_given "If-Unmodified-Since: $before\r\nIf-Match: *" 200
	expect_given 'If-Unmodified-Since: never' 200
	touch -d '+1 year' site/a.txt
	expect_reply /a.txt 200
	(($(date -d "$(field Last-Modified)" +%s) <= $(date -d "$(field Date)" +%s)))
}

keeps_the_query_in_a_redirect() {
	local query

	serve
	connect
	for query in '?x=1&y=/%20?' '?' "?$(printf '%08000d' 0)"; do
		expect_reply "/docs$query" 301
		expect "$(field Location)" "/./docs/$query"
	done
	expect_reply 'http://a/docs?x' 301
	expect "$(field Location)" '/./docs/?x'
}

drops_idle_and_dawdling_clients() {
	serve --timeout 1
	connect
	expect_end
	connect
	trap '' PIPE
	send 'GET / HTTP/1.1\r\nSlow: '
	await refuses_a_byte
}

refuses_a_byte() {
	! send x
}

outlives_a_client_that_leaves_early() {
	serve
	truncate -s 1G site/large
	connect
	send 'GET /large HTTP/1.1\r\nHost: a\r\n\r\n'
	receive HEAD
	connect
	expect_reply /a.txt 200 alpha
	await has_closed large
}

has_closed() {
	[[ $(ls -l "/proc/$server/fd/") != *"/site/$1"* ]]
}

# stop_during_a_reply [GRACE]
# Leaves a reply under way on descriptor 3 and an idle connection on 4, then sends SIGTERM.
stop_during_a_reply() {
	serve --grace "${1:-$patience}"
	truncate -s 10M site/large
	connect
	expect_reply /a.txt 200 alpha
	exec 4<&3
	connect
	send 'GET /large HTTP/1.1\r\nHost: a\r\n\r\n'
	receive HEAD
	kill -TERM "$server"
	expect_end 3<&4
	await has_stopped_listening
}

has_stopped_listening() {
	! is_listening "$port"
}

finishes_its_replies_on_sigterm() {
	stop_during_a_reply
	cmp - site/large <&3
	exec 3<&-
	wait "$server"
}

cuts_no_request_short_when_stopped_under_load() {
	serve --grace "$patience" 2>errors
	"$top/build/selftests/programs/stop_under_load" "$port" "$server" \
		$'GET /a.txt HTTP/1.1\r\n' $'Host: a\r\n\r\n' $'\r\n\r\nalpha\n'
	wait "$server"
	expect "$(<errors)" ''
}

gives_up_on_a_reply_after_the_grace() {
	local status=0

	stop_during_a_reply 1 2>errors
	wait "$server" || status=$?
	expect_match "$status $(<errors)" '^1 .*cut short'
}

ends_at_a_second_sigterm() {
	local status=0

	stop_during_a_reply
	kill -TERM "$server"
	wait "$server" || status=$?
	expect "$status" 143
}

listens_on_loopback_unless_told_otherwise() {
	serve
	grep -q " 0100007F:$(printf %04X "$port") 0*:0000 0A " /proc/net/tcp
	serve --address ::1
	exec 3<>"/dev/tcp/::1/$port"
	expect_reply /a.txt 200 alpha
}

# expect_refusal STATUS MESSAGE ARGUMENT...
expect_refusal() {
	local status=0

	"$examples/httpd" "${@:3}" 2>errors || status=$?
	expect_match "$status $(cat errors)" "^$1 .*$2"
}

explains_bad_arguments() {
	serve
	expect_refusal 2 Usage
	expect_refusal 2 PORT 65536 site
	expect_refusal 1 'missing: No such file' "$port" missing
	expect_refusal 1 'already in use' "$port" site
}

run_cases serves_files_over_one_connection refuses_what_it_cannot_serve_and_goes_on \
	has_no_way_out_of_its_directory answers_pipelined_and_split_requests_in_order \
	dates_every_reply wants_one_valid_host reads_fields_that_arrive_in_parts \
	refuses_doubtful_framing_and_other_versions answers_an_expectation_before_the_content \
	compares_entity_tags compares_dates keeps_the_query_in_a_redirect \
	closes_when_asked_and_after_nonsense drops_idle_and_dawdling_clients \
	outlives_a_client_that_leaves_early listens_on_loopback_unless_told_otherwise \
	finishes_its_replies_on_sigterm cuts_no_request_short_when_stopped_under_load \
	gives_up_on_a_reply_after_the_grace ends_at_a_second_sigterm explains_bad_arguments
