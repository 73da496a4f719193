#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The module's table gives a kind to every system call. One that it lacks costs a pthread a thread.
# kernels: 6.12

# shellcheck source=selftests/lib/helpers.sh
. selftests/lib/helpers.sh

table=$top/kmod/dispatch/table.c
latest=${XDG_CACHE_HOME:-~/.cache}/kloom/latest-amd64

# listed MACHINE: "NAME" for each entry, or "NAME NUMBER" for one whose name is in a comment.
listed() {
	local others='/^#ifdef CONFIG_X86_64/,/^#endif/d'

	[[ $1 != x86_64 ]] || others=''
	sed -n '/ kloom_rules\[/,/^};/p' "$table" | sed "$others" |
		grep -oP '\b(RULE|H)\(\w+|\bNEWER\(\d+,.*/\* \w+' |
		sed -E 's/^NEWER\(([0-9]+),.* (\w+)$/\2 \1/; s/^[A-Z]+\(//'
}

# missing MACHINE: prints those of the lines "NAME NUMBER" on its input that the table lacks.
missing() {
	listed "$1" >entries
	awk 'NR == FNR { known[$0]; next }
		{ calls++ }
		!($1 in known) && !($0 in known)
		END { if (calls < 300) print "only " calls + 0 " calls were read" }' entries -
}

# calls_in FILE ABIS
calls_in() {
	awk -v abis="^($2)\$" '/^[0-9]/ && $2 ~ abis { print $3, $1 }' \
		"$("$top/scripts/kernel" source)/$1"
}

calls_of_x86_64() {
	calls_in arch/x86/entry/syscalls/syscall_64.tbl 'common|64'
}

calls_of_arm64() {
	calls_in arch/arm64/tools/syscall_64.tbl 'common|64|renameat|rlimit|memfd_secret'
}

every_call_of_x86_64_is_listed() {
	expect "$(calls_of_x86_64 | missing x86_64)" ''
}

every_call_of_arm64_is_listed() {
	expect "$(calls_of_arm64 | missing arm64)" ''
}

every_call_of_the_latest_kernel_is_listed() {
	expect "$(sed -n '/__NR_syscalls/d; s/^#define __NR_//p' \
		"$latest"/build/arch/x86/include/generated/uapi/asm/unistd_64.h | missing x86_64)" ''
}

lost_or_misnumbered_entry_is_noticed() {
	sed 's/H(dup3), //; s/NEWER(452,/NEWER(499,/' "$table" >edited.c
	expect "$(calls_of_x86_64 | table=edited.c missing x86_64 | xargs)" 'dup3 292 fchmodat2 452'
}

entry_for_x86_64_does_not_count_for_arm64() {
	sed 's/H(dup3), //; s/H(dup2),/& H(dup3),/' "$table" >edited.c
	expect "$(calls_of_arm64 | table=edited.c missing arm64)" 'dup3 24'
}

cases=(every_call_of_x86_64_is_listed every_call_of_arm64_is_listed
	lost_or_misnumbered_entry_is_noticed entry_for_x86_64_does_not_count_for_arm64)
# That kernel is too large to fetch for this alone.
[[ ! -d $latest ]] || cases+=(every_call_of_the_latest_kernel_is_listed)
run_cases "${cases[@]}"
