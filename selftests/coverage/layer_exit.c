// SPDX-License-Identifier: GPL-2.0-only
/*
 * Saves libkloom-posix's counts when a case ends with _exit(). The programs of posix/ are not linked
 * again for coverage, so the preloaded library stands in for libc's function.
 */
#include <sys/syscall.h>
#include <unistd.h>

void __gcov_dump(void);

void _exit(int status)
{
	__gcov_dump();
	for (;;)
		syscall(SYS_exit_group, status);
}
