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
	# shellcheck disable=SC2046
	cc hello.c $(pkg-config --cflags --libs kloom-posix) -o layered
	expect_match "$(LD_LIBRARY_PATH=prefix/lib ldd layered)" 'libkloom-posix\.so\.0 => prefix/lib/'
}

# As the Debian packages lay it out, then moved, and reached through a link as /lib is.
cmake_finds_the_library_wherever_it_is_moved() {
	local lib

	lib=lib/$(cc -print-multiarch)
	make -C "$top" install-lib DESTDIR="$PWD/stage" PREFIX=/usr LIBDIR="/usr/$lib"
	mv stage 'new place'
	ln -s usr/lib 'new place/lib'
	cp "$top/userlib/examples/hello.c" .
	cat >CMakeLists.txt <<-'END'
		cmake_minimum_required(VERSION 3.19)
		project(hello C)
		foreach(unfit 0.999 1 0...<0.1 0...0.0.9)
			find_package(kloom ${unfit} QUIET)
			if(kloom_FOUND)
				message(FATAL_ERROR "${kloom_VERSION} passed for ${unfit}")
			endif()
		endforeach()
		find_package(kloom REQUIRED)
		find_package(kloom 0.1...<1 REQUIRED)
		find_package(kloom ${kloom_VERSION} EXACT REQUIRED)
		add_executable(hello hello.c)
		target_link_libraries(hello PRIVATE kloom::kloom)
		add_executable(layered hello.c)
		target_link_libraries(layered PRIVATE kloom::posix)
	END
	cmake -B out -DCMAKE_PREFIX_PATH="$PWD/new place"
	cmake --build out
	expect_match "$(ldd out/hello)" "libkloom\.so\.0 => .*/new place/usr/$lib/"
	expect_match "$(ldd out/layered)" "libkloom-posix\.so\.0 => .*/new place/usr/$lib/"
}

uninstall_removes_all_that_install_stages() {
	local options=(DESTDIR="$PWD/a stage" PREFIX=/usr KDIR="$headers") file name

	make -C "$top" install "${options[@]}"
	for file in usr/bin/kloom usr/include/kloom.h usr/lib/libkloom.{a,so,so.0} \
		usr/lib/libkloom-posix.so{,.0} \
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
	cmake_finds_the_library_wherever_it_is_moved uninstall_removes_all_that_install_stages \
	a_relative_prefix_is_refused kbuild_builds_and_installs_it_as_any_module
