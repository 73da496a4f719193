#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# What `make install` and its kin put where. Nothing here touches the host's own directories.
# kernels: 6.12

# shellcheck source=selftests/lib/host.sh
. "${0%/*}/../lib/host.sh"

export MAKEFLAGS=
headers=$("$top/scripts/kernel" "$kernel")/build
release=$(cut -d'"' -f2 "$headers/include/generated/utsrelease.h")

a_program_builds_against_the_installed_library() {
	make -C "$top" install-lib PREFIX="$PWD/prefix" KDIR=/nonexistent
	export PKG_CONFIG_PATH=$PWD/prefix/lib/pkgconfig
	cp "$top/userlib/examples/hello.c" .
	# shellcheck disable=SC2046 # a list of words
	cc hello.c $(pkg-config --cflags --libs kloom) -o shared
	# shellcheck disable=SC2046
	cc -static hello.c $(pkg-config --static --cflags --libs kloom) -o static
	expect_match "$(LD_LIBRARY_PATH=prefix/lib ldd shared)" 'libkloom\.so\.0 => prefix/lib/'
	expect_match "$(nm static)" ' T kloom_run'
}

uninstall_removes_all_that_install_stages() {
	local options=(DESTDIR="$PWD/a stage" PREFIX=/usr KDIR="$headers") file name

	make -C "$top" install "${options[@]}"
	for file in usr/bin/kloom usr/include/kloom.h usr/lib/libkloom.{a,so,so.0} \
		usr/lib/udev/rules.d/60-kloom.rules usr/share/man/man{1/kloom.1,7/kloom.7} \
		"lib/modules/$release/updates/kloom.ko"; do
		[[ -s "a stage/$file" ]] || fail "$file is missing"
	done
	grep -qx prefix=/usr 'a stage/usr/lib/pkgconfig/kloom.pc'
	while read -r name; do
		[[ -s "a stage/usr/share/man/man3/$name.3" ]] || fail "$name has no manual page"
	done < <(nm -D --defined-only "$top/build/libkloom.so" | grep -o 'kloom_[a-z0-9][a-z0-9_]*')

	make -C "$top" uninstall "${options[@]}"
	expect "$(find 'a stage' -name '*kloom*' -o ! -type d)" ''
}

a_relative_prefix_is_refused() {
	make -C "$top" install-lib PREFIX=here 2>errors && fail "it was taken"
	grep -q 'not an absolute path' errors
}

kbuild_builds_and_installs_it_as_any_module() {
	mkdir source
	cp -r "$top"/{Kbuild,Makefile,kmod,uapi} source/
	make -C "$headers" M="$PWD/source"
	make -C "$headers" M="$PWD/source" modules_install INSTALL_MOD_PATH="$PWD/stage" \
		DEPMOD=true CONFIG_MODULE_SIG_ALL=
	expect_match "$(find stage -name 'kloom.ko*')" "^stage/lib/modules/${release//+/.}/"
}

run_cases a_program_builds_against_the_installed_library \
	uninstall_removes_all_that_install_stages a_relative_prefix_is_refused \
	kbuild_builds_and_installs_it_as_any_module
