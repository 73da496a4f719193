#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The example kv, under Redis's own clients. By the host's clock, an emulated CPU would take a whole
# slice to set a connection up, so each would be preempted and get a thread.
# vm: --icount --cpus 2
# threads: also

# shellcheck source=selftests/lib/helpers.sh
. "${0%/*}/../lib/helpers.sh"

# start_kv [WRAPPER...]
start_kv() {
	port=$(free_port)
	start_server "$port" "$@" "$examples/kv" "$port"
}

cli() {
	redis-cli -p "$port" "$@"
}

# replies COMMAND...: their replies, on one line.
replies() {
	printf '%s\n' "$@" | cli --no-raw | paste -sd '|'
}

# raw BYTES: all that the server says before it hangs up, on one line.
raw() {
	exec 3<>"/dev/tcp/127.0.0.1/$port"
	# In one write, unlike bash's own, since the server may hang up after any line.
	env printf %b "$1" >&3
	tr -d '\r' <&3 2>/dev/null | paste -sd '|'
}

commands_answer_as_redis_does() {
	start_kv
	expect "$(replies ping 'get a' 'set a "x y"' 'GET a' 'set b ""' 'get b' 'del a b c' 'get a')" \
		'PONG|(nil)|OK|"x y"|OK|""|(integer) 2|(nil)'
	expect_match "$(replies 'incr n' 'set n -1' 'incr n' 'set n 01' 'incr n' \
		'set n 9223372036854775807' 'incr n' get nonsense 'debug sleep x')" \
		'^.integer. 1\|OK\|.integer. 0\|OK\|.*not an integer.*overflow.*wrong number.*unknown.*ERR'
}

any_bytes_are_a_value() {
	start_kv
	{ head -c 150000 /dev/zero && head -c 50000 /dev/urandom && printf '\r\n*1\r\n'; } >value
	expect "$(cli -x set big <value)" OK
	cli get big | head -c -1 | cmp - value
}

is_gone() {
	[[ -z $(cli get "$1") ]]
}

keys_expire_unless_set_again() {
	start_kv
	expect "$(replies 'expire a 1' 'set a 1' 'expire a 0' 'get a' 'set a 1' 'expire a 9999' 'get a')" \
		'(integer) 0|OK|(integer) 1|(nil)|OK|(integer) 1|"1"'
	replies 'set kept 1' 'expire kept 1' 'set kept 2' 'expire a 1' >/dev/null
	await is_gone a
	expect "$(cli get kept)" 2
}

nobody_listens() {
	[[ $(cli publish news late) == 0 ]]
}

subscribers_get_messages_in_order() {
	local name readers=()

	start_kv
	for name in one two; do
		stdbuf -oL redis-cli -p "$port" subscribe news news >$name &
		readers+=($!)
		await grep -qsx 1 $name
	done
	expect "$(replies 'publish news first' 'publish other x' 'publish news last')" \
		'(integer) 2|(integer) 0|(integer) 2'
	for name in one two; do
		await grep -q last $name
		expect "$(tail -n 6 $name | paste -sd ' ')" 'message news first message news last'
	done
	kill "${readers[@]}"
	await nobody_listens
}

# shellcheck disable=SC2016 # the dollars are the protocol's
inline_commands_work_and_bad_input_is_refused() {
	start_kv
	expect "$(raw 'PING\r\n\r\n*0\r\nset k "a b"\n*2\r\n$3\r\nget\r\n$1\r\nk\r\nget "\n')" \
		'+PONG|+OK|$3|a b|-ERR Protocol error: unbalanced quotes in request'
	expect_match "$(raw '*2000000000\r\n')" '^-ERR Protocol error'
	expect_match "$(raw '*x\r\n')" '^-ERR Protocol error'
	expect_match "$(raw '*1\r\n*1\r\n')" '^-ERR Protocol error'
	expect_match "$(raw '*1\r\n$-1\r\n')" '^-ERR Protocol error'
	expect "$(cli ping)" PONG
}

# session COMMAND...: the replies, without the lengths of strings. The bad quote ends it.
session() {
	raw "$(printf '%s\\r\\n' "$@" '"')" | sed -E 's/\$[0-9]+\|//g; s/\|-ERR Protocol error.*//'
}

a_subscriber_gets_pongs_as_arrays() {
	start_kv
	expect "$(session 'subscribe a' ping 'ping hi')" '*3|subscribe|a|:1|*2|pong||*2|pong|hi'
	expect "$(session ping 'ping hi' 'echo hi')" '+PONG|hi|hi'
}

a_subscriber_may_not_use_other_commands() {
	local command only='only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET'

	start_kv
	for command in 'set k v' 'echo hi' 'publish a x'; do
		expect "$(session 'subscribe a' "$command")" \
			"*3|subscribe|a|:1|-ERR Can't execute '${command%% *}': $only are allowed in this context"
	done
	is_gone k
}

# shellcheck disable=SC2016 # the dollars are the protocol's
a_subscriber_can_leave() {
	local joined='*3|subscribe|a|:1|*3|subscribe|b|:2'

	start_kv
	expect "$(session 'subscribe a b' 'unsubscribe c a' ping unsubscribe ping 'publish b x')" \
		"$joined|*3|unsubscribe|c|:2|*3|unsubscribe|a|:1|*2|pong||*3|unsubscribe|b|:0|+PONG|:0"
	expect "$(session unsubscribe)" '*3|unsubscribe|$-1|:0'
	expect "$(session 'subscribe a b' reset ping 'publish a x')" "$joined|+RESET|+PONG|:0"
	expect "$(session 'subscribe a b' quit ping)" "$joined|+OK"
}

# Half a command keeps the server reading, so the message is still queued when the rest comes.
replies_do_not_overtake_messages() {
	local pair line

	start_kv
	for pair in ping:pong unsubscribe:unsubscribe; do
		exec 3<>"/dev/tcp/127.0.0.1/$port"
		env printf 'subscribe %s\r\n%s' "$pair" "${pair%:*}" >&3
		while read -r line <&3 && [[ $line != :* ]]; do :; done
		expect "$(cli publish "$pair" news)" 1
		printf '\r\n"\r\n' >&3
		expect_match "$(tr -d '\r' <&3 | paste -sd ' ')" " message .* news .* ${pair#*:} "
	done
}

# Both counts are whole batches of 16, so that redis-benchmark sends no more than it is asked to.
check_benchmark() {
	local plain=$((16 * $(scaled 25))) pipelined=$((16 * $(scaled 200)))
	local benchmark=(redis-benchmark -p "$port" -t 'ping,set,get,incr' -c "$(scaled 200)" --csv)

	"${benchmark[@]}" -n $plain >output 2>errors
	"${benchmark[@]}" -n $pipelined -P 16 >>output 2>>errors
	expect "$(<errors)" ''
	expect "$(grep -cE '^"(PING_INLINE|PING_MBULK|SET|GET|INCR)"' output)" 10
	expect "$(cli get counter:__rand_int__)" $((plain + pipelined))
}

redis_benchmark_runs() {
	start_kv
	check_benchmark
}

redis_benchmark_runs_through_the_proxy() {
	local kv_port

	start_kv
	kv_port=$port
	port=$(free_port)
	start_server "$port" "$examples/proxy" "$port" "127.0.0.1:$kv_port"
	check_benchmark
}

# The reply to the ping comes just before the sleep, which outlasts the test.
a_blocking_sleep_delays_no_other_client() {
	local reply

	start_kv taskset -c 0
	exec 3<>"/dev/tcp/127.0.0.1/$port"
	printf 'ping\ndebug sleep 0.01\ndebug sleep 9999\n' >&3
	read -r reply <&3
	read -r reply <&3
	expect "$reply" $'+OK\r'
	expect "$(replies 'incr n' 'incr n')" '(integer) 1|(integer) 2'
	if read -rt 0 <&3; then
		fail "the sleep ended"
	fi
}

no_command_is_cut_short_by_a_stop_under_load() {
	start_kv
	expect "$(replies 'set a 1' 'expire a 3600')" 'OK|(integer) 1'
	exec 3<>"/dev/tcp/127.0.0.1/$port"
	printf 'subscribe news\r\n' >&3
	"$top/build/selftests/programs/stop_under_load" "$port" "$server" \
		$'*2\r\n$4\r\necho\r\n' $'$5\r\nhello\r\n' $'$5\r\nhello\r\n'
	wait "$server"
}

# start_logging [WRAPPER...]
start_logging() {
	port=$(free_port)
	start_server "$port" "$@" "$examples/kv" --log log "$port"
}

crash() {
	kill -KILL "$server"
	wait "$server" || true
}

a_restart_finds_what_was_written() {
	start_logging
	{ head -c 100000 /dev/urandom && printf '\0\r\n*1\r\n'; } >value
	expect "$(cli -x set big <value)" OK
	replies 'set a 1' 'set a x' 'incr a' 'set "" ""' 'set b 1' 'set c 1' 'del b no c' \
		'set n 5' 'incr n' 'incr m' >/dev/null
	crash
	start_logging
	expect "$(replies 'get a' 'get ""' 'get b' 'get c' 'get m' 'incr n')" \
		'"x"|""|(nil)|(nil)|"1"|(integer) 7'
	crash
	start_logging
	expect "$(cli get n) $(cli config get appendonly | tail -n 1)" '7 yes'
	cli get big | head -c -1 | cmp - value
}

# The sleep is the time for which the server is down.
keys_expire_on_time_across_a_restart() {
	start_logging
	session 'set gone 1' 'expire gone 2' 'incr gone' 'set kept 1' 'expire kept 2' 'set kept 2' \
		'set longer 1' 'expire longer 2' 'expire longer 9999' \
		'set anew 5' 'expire anew 0' 'incr anew' 'set later 1' 'expire later 4' >/dev/null
	crash
	sleep 2
	start_logging
	expect "$(replies 'get gone' 'get kept' 'get longer' 'get anew')" '(nil)|"2"|"1"|"1"'
	await is_gone later
}

# pipeline: sends the lines of its input with no wait for replies, and prints those.
pipeline() {
	exec 3<>"/dev/tcp/127.0.0.1/$port"
	cat <&0 >&3 &
	cat <&3
}

# kill_under_load [NAME...]: two clients share a counter, a request at a time, and one for each NAME
# pipelines keys of its own. Checks what a new server has.
kill_under_load() {
	local name count clients=()

	for name; do
		seq 1000000 | sed "s/.*/set $name& &/" | pipeline >"acks.$name" 2>/dev/null &
		clients+=($!)
	done
	for name in 1 2; do
		stdbuf -oL redis-cli -p "$port" -r 1000000 incr n >acks.$name 2>/dev/null &
		clients+=($!)
	done
	for name in 1 2 "$@"; do
		await test -s "acks.$name"
	done
	crash
	wait "${clients[@]}" || true
	start_logging
	for name; do
		count=$(grep -c OK "acks.$name")
		((count < 1000000)) || fail "the load ended before the kill"
		{ seq -f "get $name%.0f" "$count" && echo quit; } | pipeline | tr -d '\r' |
			grep -v '^[$+]' | cmp - <(seq "$count")
	done
	# Each of the two may have had one more under way.
	count=$(sort -n acks.[12] | tail -n 1)
	expect_match "$(($(cli get n) - count))" '^[012]$'
	rm acks.*
}

no_acknowledged_write_is_lost_to_a_kill_under_load() {
	start_logging
	kill_under_load
	kill_under_load a b
}

# start_traced OPTION...: on threads, where a sync is a system call. The server is still $server.
start_traced() {
	start_logging env KLOOM_BACKEND=threads strace -D -f -qq -o trace "$@"
}

pipelined_writes_share_a_sync_that_precedes_their_replies() {
	start_traced -e trace=pwrite64,fdatasync,write,sendto,sendmsg
	expect "$(session 'set a 1' 'incr a' 'expire a 99' 'del a')" '+OK|:2|:1|:1'
	await grep -q '"+OK' trace
	expect "$(grep -oE 'pwrite64\(|fdatasync\(|"\+OK' trace | paste -sd ' ')" \
		'pwrite64( fdatasync( "+OK'
}

# expect_no_acknowledgement MESSAGE: of a write that ends the server, whose key a was 1.
expect_no_acknowledgement() {
	local status=0

	expect "$(session "set a $(printf %02000d 0)")" ''
	wait "$server" || status=$?
	expect_match "$status $(<errors)" "^1 .*$1"
	start_logging
	expect "$(cli get a)" 1
}

a_failed_write_or_sync_is_not_acknowledged() {
	trap '' XFSZ
	start_logging prlimit --fsize=1000 2>errors
	expect "$(cli set a 1)" OK
	expect_no_acknowledgement 'cannot write log: File too large'
	crash
	start_traced -e trace=fdatasync -e inject=fdatasync:error=EIO 2>errors
	expect_no_acknowledgement 'cannot sync log: Input/output error'
}

# Leaves the file "whole", with three records of 56 bytes.
make_log() {
	start_logging
	expect "$(session 'set a 1' 'set b 2' 'set c 3')" '+OK|+OK|+OK'
	crash
	mv log whole
	expect "$(stat -c %s whole)" 168
}

a_torn_last_record_is_cut_off() {
	local size

	make_log
	for size in 113 140 141 167; do
		head -c $size whole >log
		start_logging 2>errors
		expect_match "$(stat -c %s log) $(<errors)" '^112 .*unfinished record.* 112'
		expect "$(session 'get b' 'del c' 'set d 4')" '2|:0|+OK'
		crash
	done
	start_logging
	expect "$(cli get d)" 4
}

# expect_refusal MESSAGE [LOG]: a server does not start, and the file "log" stays as it is.
expect_refusal() {
	local status=0

	cp log before
	timeout "$patience" "$examples/kv" --log "${2-log}" "$(free_port)" 2>errors || status=$?
	expect_match "$status $(<errors)" "^1 .*$1"
	cmp log before
}

# The bytes are a record's start, size and checksum, a word's length, a value and a line's end.
a_damaged_log_is_refused_and_left_alone() {
	local offset

	make_log
	for offset in 0 56 58 75 106 109 111 165; do
		{ head -c $offset whole && printf 9 && tail -c +$((offset + 2)) whole; } >log
		expect_refusal "log is damaged at byte $((offset - offset % 56))\b"
	done
	echo notes >log
	expect_refusal 'at byte 0, or is no log'
	expect_refusal 'not a regular file' /dev/null
	expect_refusal 'No such file' missing/log
}

a_second_server_on_a_log_is_refused() {
	start_logging
	expect "$(cli set a 1)" OK
	expect_refusal 'log is in use'
	expect "$(cli incr a)" 2
}

run_cases commands_answer_as_redis_does any_bytes_are_a_value keys_expire_unless_set_again \
	subscribers_get_messages_in_order inline_commands_work_and_bad_input_is_refused \
	a_subscriber_gets_pongs_as_arrays a_subscriber_may_not_use_other_commands \
	a_subscriber_can_leave replies_do_not_overtake_messages \
	redis_benchmark_runs redis_benchmark_runs_through_the_proxy \
	a_blocking_sleep_delays_no_other_client no_command_is_cut_short_by_a_stop_under_load \
	a_restart_finds_what_was_written keys_expire_on_time_across_a_restart \
	no_acknowledged_write_is_lost_to_a_kill_under_load \
	pipelined_writes_share_a_sync_that_precedes_their_replies \
	a_failed_write_or_sync_is_not_acknowledged a_torn_last_record_is_cut_off \
	a_damaged_log_is_refused_and_left_alone a_second_server_on_a_log_is_refused
