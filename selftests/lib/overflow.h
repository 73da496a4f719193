/* SPDX-License-Identifier: GPL-2.0-only */
/* Runtimes that are meant to crash. */
#ifndef SELFTESTS_OVERFLOW_H
#define SELFTESTS_OVERFLOW_H

#include "lib/system.h"
#include "lib/tasks.h"

static inline void *recurse_for_ever(void *outer)
{
	char frame[512] = "";

	if (!released)
		recurse_for_ever(frame);
	/* Keeps the frame, and the call from becoming a jump. */
	__asm__ volatile("" : : "r"(frame), "r"(outer) : "memory");
	return NULL;
}

/* Runs @fn as a child's first task. Gives the child's status, and its stderr in @message. */
static inline int run_child(kloom_fn fn, void *arg, char *message, size_t size)
{
	int errors = CHECK_SYS(memfd_create("stderr", 0));
	pid_t child = fork_child();
	int status;

	if (!child) {
		CHECK_SYS(dup2(errors, STDERR_FILENO));
		_exit((int)as_int(run(NULL, fn, arg)));
	}
	status = wait_child(child);
	message[CHECK_SYS(pread(errors, message, size - 1, 0))] = '\0';
	return status;
}

static inline void check_overflow_is_reported(kloom_fn fn, void *arg, const char *name)
{
	char message[256];
	int status = run_child(fn, arg, message, sizeof(message));

	if (status != 128 + SIGSEGV || !strstr(message, "overflow") || !strstr(message, name) ||
	    !strstr(message, " KiB; raise stack_size"))
		FAIL("status %d, with the message \"%s\"", status, message);
}

#endif
