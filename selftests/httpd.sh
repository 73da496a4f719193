#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The example httpd, as its clients see it.
# vm: --cpus 2

# shellcheck source=selftests/lib/helpers.sh
. "$(dirname "$(realpath "$0")")/lib/helpers.sh"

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
	start_server "$port" "$examples/httpd" "$@" "$port" site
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
	send 'POST /a.txt HTTP/1.1\r\nContent-Length: 5\r\n\r\nhello'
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
	send 'GET /a.txt HTTP/1.1\r\n\r\nGET /missing HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\nGET /do'
	for wanted in '200 alpha' '404 404 Not Found' '200 home'; do
		receive
		expect "$status $body" "$wanted"
	done
	send 'cs/ HTTP/1.1\r\n\r\n'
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
	send 'GET /large HTTP/1.1\r\n\r\n'
	receive HEAD
	connect
	expect_reply /a.txt 200 alpha
	await has_closed large
}

has_closed() {
	[[ $(ls -l "/proc/$server/fd/") != *"/site/$1"* ]]
}

# Leaves a reply under way on descriptor 3 and an idle connection on 4, then sends SIGTERM.
stop_during_a_reply() {
	serve
	truncate -s 10M site/large
	connect
	expect_reply /a.txt 200 alpha
	exec 4<&3
	connect
	send 'GET /large HTTP/1.1\r\n\r\n'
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
	closes_when_asked_and_after_nonsense drops_idle_and_dawdling_clients \
	outlives_a_client_that_leaves_early listens_on_loopback_unless_told_otherwise \
	finishes_its_replies_on_sigterm ends_at_a_second_sigterm explains_bad_arguments
