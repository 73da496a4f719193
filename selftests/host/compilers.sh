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

# libc's headers may come first or last. Either way each accessor is asked again after the wait.
libcs_accessors_are_not_reused_across_a_wait() {
	local compiler order libc use

	for compiler in {gcc,clang}' -xc' {gcc,clang}' -xc++'; do
		libc=(ctype.h netdb.h pthread.h resolv.h)
		[[ $compiler != *++ ]] || libc[0]=cctype
		for order in "kloom.h ${libc[*]}" "${libc[*]} kloom.h"; do
			# shellcheck disable=SC2086 # a list of words
			printf '#include <%s>\n' $order >uses.c
			for use in 'isalpha(*c)' 'toupper(*c)' 'tolower(*c)' h_errno _res.retry \
				'pthread_self()'; do
				echo "long use_${use//[^a-z]/}(int *c)
					{ long before = *c + $use; kloom_yield(); return before - $use; }"
			done >>uses.c
			$compiler -O2 -Wall -Wextra -pedantic -Werror -I"$top/userlib/include" -S uses.c
			expect "$(grep -c '^\s*call' uses.s)" 18
		done
	done
}

# A statement for each call that takes a deadline, or waits for ever and can be cancelled.
ignore_each_wait() {
	cc -E -P -I"$top/userlib/include" "$top/userlib/include/kloom.h" | tr -d '\n' |
		grep -oP 'kloom_(\w+\([^;]*int64_t deadline|(sleep|generator_new|generator_yield)\([^;]*)\)' |
		sed -E 's/\(\*fn\)\([^)]*\)//; s/[^(,]+([,)])/0\1/g; s/$/;/'
}

each_ignored_wait_earns_a_warning() {
	local compiler compile

	ignore_each_wait >waits
	grep -qx 'kloom_mutex_lock(0,0);' waits
	{ echo -e '#include <kloom.h>\nvoid f(void) {' && cat waits && echo '}'; } >ignored.c
	sed 's/^kloom_/(void)&/; s/^}/kloom_yield(); kloom_group_free(0); &/' ignored.c >meant.c
	for compiler in {gcc,clang}' -xc -std=c11' {gcc,clang}' -xc++ -std=c++17'; do
		compile="$compiler -I$top/userlib/include -S"
		$compile -Wall -Wextra -pedantic -Werror meant.c
		$compile -Werror -Wno-unused-result ignored.c
		expect "$($compile ignored.c 2>&1 | grep -c 'warning: ignoring')" "$(wc -l <waits)"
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

run_cases each_header_is_strict_c11_and_cxx17_on_its_own \
	libcs_accessors_are_not_reused_across_a_wait each_ignored_wait_earns_a_warning \
	errno_survives_link_time_optimisation
