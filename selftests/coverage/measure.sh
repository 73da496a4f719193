#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Usage: selftests/coverage/measure.sh [--only kmod|userlib] [TEST...]
#
# Run the C selftests that are named, or those of a folder, or all that run in a guest, and print
# the share of each file's lines that ran. The tests of posix/ run under `kloom run`. The module is
# measured on the debug kernel, with a short pass of the fuzzer too. The libraries are measured on
# 6.12, and with the tests of api/ on the thread back end too. build/coverage/ gets the tests'
# output, and the sources with each line's count.

# shellcheck source=scripts/common.sh
. "$(dirname "$(realpath "$0")")/../../scripts/common.sh"

cd "$top"
out=$top/build/coverage
declare -A kernel_of=([kmod]=debug [userlib]=6.12)

# run_each PART COMMAND...
run_each() {
	local command

	for command in "${@:2}"; do
		"$command" >>"$out/$1.log" 2>&1 || say "$command failed; see $out/$1.log"
	done
}

# guest PART DATA COMMAND...: runs each COMMAND, then keeps the counts from under DATA.
guest() {
	local file

	export GCOV_PREFIX=/dev/shm/gcov
	[[ $1 != userlib ]] || export LD_LIBRARY_PATH=$out
	run_each "$1" "${@:3}"
	find "$2$out/$1" -name '*.gcda' | while read -r file; do
		cat "$file" >"${file#"$2"}"
	done
}

measure_kmod() {
	local module programs=("${tests[@]/#*\//build/selftests/}")

	user_make build/fuzz/fuzz "${programs[@]}"
	module=$(scripts/module --output "$out/kmod" "$(scripts/kernel "$1")/build" GCOV_PROFILE=y)
	scripts/vm --kernel "$1" --cpus 4 --mem 4096 --module "$module" -- \
		"$0" --guest kmod /sys/kernel/debug/gcov "${programs[@]}" selftests/device/fuzz.sh
}

measure_userlib() {
	local program programs=("${tests[@]/#/build/coverage/bin/}")

	user_make build/coverage/libkloom-posix.so.0 "${programs[@]}"
	scripts/vm --kernel "$1" --cpus 4 --mem 4096 -- \
		"$0" --guest userlib /dev/shm/gcov "${programs[@]}"
	# These come second: they add to the files of counts, which the guest overwrites.
	for program in "${programs[@]}"; do
		[[ $program != */api/* ]] || KLOOM_BACKEND=threads run_each userlib "$program"
	done
}

# report PART. In gcov's listing a line starts with its count: "#####" for none, "-" if it has no code.
report() {
	find "$out/$1" -name '*.gcno' ! -name '*mod*' -print0 |
		xargs -0 gcov --stdout >"$out/$1.gcov" 2>/dev/null
	awk -F: -v part="$1" '
		$3 == "Source" { file = match($4, "(^|/)" part "/[^.]*\\.[ch]$") ? $4 : ""
				 sub(".*" part "/", part "/", file) }
		file && $2 > 0 && $1 !~ /-/ { ran[file ":" $2] += $1 !~ /#|=/ }
		END {
			for (line in ran) {
				split(line, at, ":")
				all[at[1]]++; hit[at[1]] += ran[line] > 0
				all[part]++; hit[part] += ran[line] > 0
			}
			for (name in all)
				printf "%-32s %5.1f%% of %d lines\n", name, 100 * hit[name] / all[name], all[name]
		}' "$out/$1.gcov" | sort
}

# choose_tests KERNELS NAME...: sets tests, each as FOLDER/NAME, to the C ones that run on KERNELS.
choose_tests() {
	local plan source name

	tests=()
	plan=$(scripts/test --list --kernels "$1" --cpus 2 "${@:2}")
	for source in selftests/{api,device,apps}/*.c; do
		source=${source#selftests/} source=${source%.c}
		! grep -q "^${source#*/} " <<<"$plan" || tests+=("$source")
	done
	while read -r name _; do
		[[ $name != posix_*_tasks ]] || tests+=("posix/$name")
	done <<<"$plan"
}

parts=(kmod userlib)
case ${1-} in
--help) show_help ;;
--guest) guest "${@:2}" && exit ;;
--only)
	[[ ${2-} == @(kmod|userlib) ]] || bad_usage "--only takes kmod or userlib"
	parts=("$2")
	shift 2
	;;
esac
(($#)) || set -- api device apps posix
for name; do
	choose_tests "${kernel_of[*]}" "$name"
	((${#tests[@]})) || bad_usage "there is no C test '$name' that runs kloom in a guest"
done

need_packages build examples test vm
user_make test-programs
for part in "${parts[@]}"; do
	choose_tests "${kernel_of[$part]}" "$@"
	if ((!${#tests[@]})); then
		say "$part is not measured: none of these tests runs on the kernel ${kernel_of[$part]}"
		continue
	fi
	mkdir -p "$out/$part"
	find "$out/$part" -name '*.gcda' -delete
	: >"$out/$part.log"
	"measure_$part" "${kernel_of[$part]}"
	report "$part"
done
