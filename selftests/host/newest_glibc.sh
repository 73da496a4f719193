#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What relies on how glibc makes and ends a pthread also works with the one of Debian unstable.
# kernels: 6.12
# slow: 1800

# shellcheck source=selftests/lib/host.sh
. "${0%/*}/../lib/host.sh"

# passes PROGRAM...: each of build/, in a guest whose glibc has been replaced.
passes() {
	local glibc

	glibc=$("$top/scripts/root" glibc)
	cd "$top"
	make -s test-programs "$@"
	# shellcheck disable=SC2016 # the guest's shell expands these
	scripts/vm --kernel "$kernel" -- bash -c '
		old=$(getconf GNU_LIBC_VERSION)
		cp -a --remove-destination "$0"/usr/lib/x86_64-linux-gnu/*.so* /lib/x86_64-linux-gnu/
		getconf GNU_LIBC_VERSION | grep -vx "$old" || exit
		for program; do
			"$program" >/tmp/output 2>&1 || { grep -v "^ok\| RUN \| OK " /tmp/output; status=1; }
		done
		exit "${status-0}"' "$glibc" "$@"
}

tasks_have_their_own_storage() {
	passes build/selftests/{own_tls,layer,as_pthread,libc_waits}
}

pthreads_run_as_tasks() {
	local sources=("$top"/selftests/posix/*.c*) names

	names=("${sources[@]/*\//build/selftests/posix_}")
	passes "${names[@]/%.c*/_tasks}"
}

run_cases tasks_have_their_own_storage pthreads_run_as_tasks
