// SPDX-License-Identifier: GPL-2.0-only
/* The harness ends each case with _exit(), which would lose its counts. */

void __gcov_dump(void);
void __real__exit(int status) __attribute__((noreturn));

void __wrap__exit(int status)
{
	__gcov_dump();
	__real__exit(status);
}
