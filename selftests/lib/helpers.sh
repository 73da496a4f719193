# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What every shell test starts with. A test defines a function for each case, named for its
# promise, and ends with `run_cases NAME...`. A case fails at its first failing command.

set -uo pipefail

top=$(realpath "${BASH_SOURCE[0]%/*}/../..")
# shellcheck disable=SC2034 # for the tests
examples=$top/build/examples
slowdown=${KLOOM_TEST_SLOWDOWN:-1}
# Seconds that only a fault can use up.
patience=$((20 * (1 + slowdown)))

# shellcheck source=/dev/null
. "$top/build/selftests/ktap_helpers.sh"

# scaled COUNT: a count that takes about as long here as COUNT does on a stock kernel.
scaled() {
	echo $((($1 + slowdown - 1) / slowdown))
}

fail() {
	echo "$*" >&2
	exit 1
}

# skip_all REASON: in place of run_cases.
skip_all() {
	ktap_print_header
	ktap_skip_all "$1"
	exit "$KSFT_SKIP"
}

# expect SEEN WANTED
expect() {
	[[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: expected '$2', not '$1'"
}

# expect_match SEEN REGEX
expect_match() {
	[[ $1 =~ $2 ]] || fail "line ${BASH_LINENO[0]}: expected a match for '$2', not '$1'"
}

# await COMMAND...: repeats COMMAND until it succeeds.
await() {
	local give_up=$((SECONDS + patience))

	until "$@"; do
		((SECONDS < give_up)) || fail "gave up waiting for: $*"
		sleep 0.05
	done
}

# is_listening PORT. The kernel lists listeners first, and the rest can be very many.
is_listening() {
	local table address state

	for table in /proc/net/tcp{,6}; do
		while read -r _ address _ state _ && [[ $state == st || $state == 0A ]]; do
			[[ $state == st ]] || ((16#${address#*:} != $1)) || return 0
		done <"$table"
	done
	return 1
}

# A TCP port that nothing listens on, below those that the kernel gives to clients.
free_port() {
	local port=$((10000 + RANDOM % 20000))

	while is_listening "$port"; do
		port=$((port + 1))
	done
	echo "$port"
}

await_listener() {
	await is_listening "$1"
}

# start_server PORT COMMAND...: returns once it listens, with its process id in $server.
# The end of the case kills it.
start_server() {
	"${@:2}" &
	# shellcheck disable=SC2034 # for the tests
	server=$!
	await_listener "$1"
}

end_jobs() {
	local job

	for job in $(jobs -p); do
		kill -KILL "$job" || true
	done 2>/dev/null
	wait 2>/dev/null
}

# run_cases FUNCTION...: runs each in a subshell, in an empty directory, and then exits.
run_cases() {
	local name scratch status

	ktap_print_header
	ktap_set_plan $#
	for name; do
		scratch=$(mktemp -d)
		# Not in a condition, where `set -e` would have no effect.
		(
			set -eE
			trap 'echo "line $LINENO: status $? from: $BASH_COMMAND" >&2' ERR
			trap end_jobs EXIT
			cd "$scratch"
			"$name"
		) >"$scratch.log" 2>&1
		status=$?
		if ((status == 0)); then
			ktap_test_pass "$name"
		else
			sed 's/^/# /' "$scratch.log"
			ktap_test_fail "$name"
		fi
		rm -rf "$scratch" "$scratch.log"
	done
	ktap_finished
}
