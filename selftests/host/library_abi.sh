#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Programs that were linked with an earlier libkloom.so keep working. Additions are allowed.
# kernels: 6.12

# shellcheck source=selftests/lib/helpers.sh
. selftests/lib/helpers.sh

baseline=$top/selftests/baseline/libkloom.abi

# keeps ABI: whether the library still has all that this file records.
keeps() {
	MAKEFLAGS='' make -s -C "$top" build/libkloom.abi || fail "could not read the library's ABI"
	abidiff --no-added-syms "$1" "$top/build/libkloom.abi"
}

# edited SCRIPT: print the name of a copy of the baseline that sed has changed.
edited() {
	sed -E "$1" "$baseline" >edited.abi
	! cmp -s "$baseline" edited.abi || fail "'$1' changes nothing"
	echo edited.abi
}

library_keeps_its_baseline() {
	keeps "$baseline"
}

addition_is_allowed() {
	keeps "$(edited "/<elf-symbol name='kloom_yield'/d; /<function-decl name='kloom_yield'/,/<\/function-decl/d")"
}

removal_is_noticed() {
	expect_match "$(keeps "$(edited 's/kloom_yield/kloom_gone/g')")" '1 Removed'
}

changed_struct_is_noticed() {
	expect_match "$(keeps "$(edited "s/(name='kloom_config' size-in-bits=')/\\11/")")" 'size changed'
}

run_cases library_keeps_its_baseline addition_is_allowed removal_is_noticed changed_struct_is_noticed
