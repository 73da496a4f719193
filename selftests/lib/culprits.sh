# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# For the tests that look into culprits.c and locks.c, in selftests/programs/.

# shellcheck source=selftests/lib/helpers.sh
. "${BASH_SOURCE[0]%/*}/helpers.sh"

kloom=$top/build/kloom
culprits=$top/build/selftests/programs/culprits
# shellcheck disable=SC2034 # for the tests
locks=$top/build/selftests/programs/locks
# One of the names of culprits' tasks, as the tools must show it.
# shellcheck disable=SC2034 # for the tests
odd_name='<a&"b">?[2J??é'
unset DEBUGINFOD_URLS

if [[ $(uname -m) != x86_64 && ! -x $kloom ]]; then
	skip_all "the tools are not cross-built"
fi

# Under emulation a spinner on another CPU would halve the speed of the test. The tools would
# also spend many seconds on the symbols of libc, the kernel and its modules.
if [[ -z ${confined-} ]]; then
	confined=1 exec taskset -c 0 unshare -m "$0"
fi
for symbols in /usr/lib/debug /lib/modules; do
	[[ ! -d $symbols ]] || mount -t tmpfs none "$symbols"
done
mount --bind /dev/null /proc/kallsyms

# plant COMMAND...: returns once the program says that it is ready, with its process id in $pid.
plant() {
	nice -n 19 "$@" >planted &
	pid=$!
	await test -s planted
}

deadlock_has_formed() {
	[[ $("$kloom" ps "$pid" | grep -c 'held by\|join 0x\|blocked') == 4 ]]
}

plant_faults() {
	plant "$culprits" stuck
	await deadlock_has_formed
}

# status_of COMMAND...: prints its status, and leaves what it wrote in the files out and err.
status_of() {
	local status=0

	"$@" >out 2>err || status=$?
	echo "$status"
}

# expect_line FILE REGEX
expect_line() {
	grep -qE -- "$2" "$1" || fail "line ${BASH_LINENO[0]}: no match for '$2' in: $(head -c 6000 "$1")"
}
