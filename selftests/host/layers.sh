#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
# Lint finds each breach of the layers that is planted in a small tree.
# kernels: 6.12

# shellcheck source=selftests/lib/helpers.sh
. selftests/lib/helpers.sh

# define FILE FUNCTION [CALLEE]
define() {
	mkdir -p "${1%/*}"
	echo "${3:+void $3(void);} void $2(void) { ${3:+$3();} }" >"$1"
}

# Calls go down the layers, and one way within one.
make_tree() {
	cp -r "$top/scripts" "$top/Makefile" .
	define userlib/run/run.c run task
	define userlib/core/task.c task slot
	define userlib/core/slot.c slot request
	define userlib/backend/device/sys.c request ioctl
	define userlib/base/list.c list
	define kmod/sched/wake.c wake enqueue
	define kmod/policy/fair.c enqueue __list_add_valid
	mkdir -p uapi selftests userlib/examples
	touch uapi/kloom.h selftests/build.mk userlib/examples/build.mk
	echo '#include "uapi/kloom.h"' >userlib/backend/device/sys.h
	echo '#include "sys.h"' >>userlib/backend/device/sys.c
	# shellcheck disable=SC2016 # make's own syntax
	echo 'lib: $(call objects,$(shell find userlib -name "*.c"))' >userlib/build.mk
}

lint_library() {
	MAKEFLAGS='' scripts/lint --check layers userlib >output 2>&1
}

check_module() {
	local source

	for source in kmod/*/*.c; do
		cc -c -fno-pic -o "${source%.c}.o" "$source"
	done
	scripts/layers kmod . >output
}

# expect_refusal CHECK TEXT...
expect_refusal() {
	local text

	! "$1" || fail "$1 passed"
	for text in "${@:2}"; do
		grep -qF "$text" output || fail "expected '$text' in: $(cat output)"
	done
}

a_cycle_fails_though_the_tree_passed_before() {
	make_tree
	lint_library
	define userlib/core/slot.c slot task
	expect_refusal lint_library cycle 'userlib/core/slot.c uses task of userlib/core/task.c' \
		'userlib/core/task.c uses slot of userlib/core/slot.c'
}

an_upward_call_fails() {
	make_tree
	define userlib/base/list.c list run
	expect_refusal lint_library \
		'userlib/base/list.c uses run of userlib/run/run.c, in a higher layer'
}

an_upward_include_fails() {
	make_tree
	touch userlib/core/task.h kmod/sched/wake.h
	echo '#include "../core/task.h"' >userlib/base/list.h
	echo '#include "sched/wake.h"' >kmod/policy/fair.h
	expect_refusal lint_library 'userlib/base/list.h includes userlib/core/task.h, of a higher'
	expect_refusal check_module 'kmod/policy/fair.h includes kmod/sched/wake.h, of a higher'
}

the_object_of_a_removed_file_does_not_count() {
	make_tree
	define userlib/base/old.c old run
	expect_refusal lint_library userlib/base/old.c
	rm userlib/base/old.c
	lint_library
}

a_file_outside_the_layers_fails() {
	make_tree
	define userlib/stray.c stray
	define userlib/core/deeper/stray.c deeper
	expect_refusal lint_library 'userlib/stray.c is in no layer' 'deeper/stray.c is in no layer'
}

only_the_device_back_end_includes_the_uapi() {
	make_tree
	echo '#include "uapi/kloom.h"' >userlib/base/list.h
	echo '#include "../backend/device/sys.h"' >>userlib/core/task.c
	expect_refusal lint_library 'userlib/base/list.h includes uapi/' \
		'userlib/core/task.c includes uapi/'
}

a_policy_calls_neither_the_kernel_nor_the_scheduler() {
	make_tree
	check_module
	define kmod/policy/clock.c now ktime_get
	define kmod/policy/fifo.c push wake
	expect_refusal check_module 'kmod/policy/clock.c uses ktime_get of the kernel' \
		'kmod/policy/fifo.c uses wake of kmod/sched/wake.c, in a higher layer'
}

run_cases a_cycle_fails_though_the_tree_passed_before an_upward_call_fails \
	an_upward_include_fails the_object_of_a_removed_file_does_not_count \
	a_file_outside_the_layers_fails \
	only_the_device_back_end_includes_the_uapi a_policy_calls_neither_the_kernel_nor_the_scheduler
