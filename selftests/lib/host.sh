# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# What the tests in host/ start with.

# shellcheck source=selftests/lib/helpers.sh
. "${BASH_SOURCE[0]%/*}/helpers.sh"

kernel=${KLOOM_TEST_KERNEL:-6.12}

vm() {
	"$top/scripts/vm" --kernel "$kernel" --no-module "$@"
}

is_gone() {
	[[ $(ps -o stat= -p "$1") != [RSD]* ]]
}

# expect_fault FAULT STATUS REGEX [OPTION...]: how scripts/vm ends after faulty.ko commits FAULT.
expect_fault() {
	local dir=$top/build/selftests/faulty-$kernel tree status=0

	tree=$("$top/scripts/kernel" "$kernel")/build

	if [[ ! $dir/faulty.ko -nt $top/selftests/host/faulty/faulty.c ]] ||
		[[ ! $dir/faulty.ko -nt $tree/.config ]]; then
		mkdir -p "$dir"
		cp "$top/selftests/host/faulty/faulty.c" "$dir/"
		echo 'obj-m := faulty.o' >"$dir/Kbuild"
		MAKEFLAGS='' make -s -C "$tree" M="$dir" modules
	fi
	"$top/scripts/vm" --kernel "$kernel" --module "$dir/faulty.ko" "${@:4}" -- \
		sh -c "echo $1 >/sys/module/faulty/parameters/fault" 2>errors || status=$?
	expect_match "$(cat errors)" "$3"
	expect "$status" "$2"
}
