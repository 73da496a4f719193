#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Today's programs run on a module whose structs have all gained a field.
# kernels: 6.12

# shellcheck source=selftests/lib/host.sh
. "${0%/*}/../lib/host.sh"

programs_outlive_a_new_field_in_each_struct() {
	local dir=$top/build/selftests/grown module

	rm -rf "$dir"
	mkdir -p "$dir"
	cp -r "$top"/{Kbuild,kmod,scripts,uapi} "$dir/"
	# An exchange ends in a transfer, and grows with it.
	sed -i '/^struct kloom_ioc_exchange/,/^};/b; s/^};/\t__u64 added;\n};/' "$dir/uapi/kloom.h"
	expect "$(grep -c 'u64 added;' "$dir/uapi/kloom.h")" $(($(grep -c '^struct' "$top/uapi/kloom.h") - 1))
	module=$("$dir/scripts/module" "$("$top/scripts/kernel" "$kernel")/build")

	MAKEFLAGS='' make -s -C "$top" build/selftests/abi_1
	"$top/scripts/vm" --kernel "$kernel" --module "$module" -- \
		sh -ec "'$top/build/selftests/abi_1'; '$examples/hello'"
}

run_cases programs_outlive_a_new_field_in_each_struct
