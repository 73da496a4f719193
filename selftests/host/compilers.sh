#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# The headers and errno under gcc and clang.
# kernels: 6.12

# shellcheck source=selftests/lib/host.sh
. "${0%/*}/../lib/host.sh"

each_header_is_strict_c11_and_cxx17_on_its_own() {
	local header compiler

	for header in "$top"/userlib/include/{.,kloom}/*.h; do
		for compiler in {gcc,clang}' -xc -std=c11' {gcc,clang}' -xc++ -std=c++17'; do
			# shellcheck disable=SC2086 # a command and its options
			echo "#include \"$header\"" |
				$compiler -Wall -Wextra -pedantic -Werror -fsyntax-only \
					-I"$top/userlib/include" -
		done
	done
}

errno_survives_link_time_optimisation() {
	local dir=$top/build/selftests/lto compiler

	mkdir -p "$dir"
	for compiler in gcc clang; do
		(cd "$top" && "$compiler" -O2 -flto -pthread -D_GNU_SOURCE -I. -Iuserlib/include \
			-Iselftests -o "$dir/$compiler" selftests/programs/errno_moves.c \
			build/libkloom.a)
	done
	"$top/scripts/vm" --kernel "$kernel" -- sh -ec "'$dir/gcc'; '$dir/clang'"
}

run_cases each_header_is_strict_c11_and_cxx17_on_its_own errno_survives_link_time_optimisation
