// SPDX-License-Identifier: MIT
/* The start of a program under kloom run, and what stderr is told if its pthreads cannot be tasks. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "choice.h"
#include "intercept.h"
#include "libc.h"
#include "counters.h"
#include "userlib/base/arch.h"

/* A stack and its guard. */
#define MAPPINGS_PER_PTHREAD 2

static bool is_chosen;
static const char *_Atomic obstacle;

static unsigned long number_in(const char *variable)
{
	return strtoul(secure_getenv(variable) ?: "", NULL, 10);
}

static void set_default_stack_size(size_t size)
{
	pthread_attr_t attr;

	if (pthread_getattr_default_np(&attr))
		return;
	if (!pthread_attr_setstacksize(&attr, MAX(size, (size_t)PTHREAD_STACK_MIN)))
		pthread_setattr_default_np(&attr);
	pthread_attr_destroy(&attr);
}

static void start(void)
{
	const struct counters *counters = counters_open();
	int saved_errno = errno;

	is_chosen = program_is_chosen();
	if (is_chosen && number_in(STACK_VARIABLE))
		set_default_stack_size(number_in(STACK_VARIABLE));
	if (is_chosen)
		obstacle = intercept_calls((struct kloom_ioc_intercept){
			.flags = KLOOM_INTERCEPT_PTHREADS,
			.counters = (uintptr_t)counters,
			.executors = number_in(EXECUTORS_VARIABLE),
			.quota = number_in(QUOTA_VARIABLE),
		});
	errno = saved_errno;
}

/*
 * Start now, before the program drops a privilege or changes its root. Another constructor may call
 * pthread_create() sooner still, so that calls this too.
 */
__attribute__((constructor)) static void start_once(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, start);
}

/*
 * Gives the number of lines in the file, and leaves its last block in @block. It avoids stdio,
 * since no more memory can be mapped.
 */
static long read_lines(const char *path, char *block, size_t size)
{
	long fd = kloom__syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC), count,
	     lines = 0;

	while ((count = kloom__syscall(SYS_read, fd, block, size - 1)) > 0) {
		block[count] = '\0';
		for (const char *next = block; (next = strchr(next, '\n')); next++)
			lines++;
	}
	kloom__syscall(SYS_close, fd);
	return lines;
}

static void say_if_mappings_ran_out(void)
{
	static atomic_bool said;
	char block[1024] = "";
	long limit;

	if (said || !read_lines("/proc/sys/vm/max_map_count", block, sizeof(block)))
		return;
	limit = atol(block);
	if (read_lines("/proc/self/maps", block, sizeof(block)) + MAPPINGS_PER_PTHREAD < limit ||
	    atomic_exchange(&said, true))
		return;
	snprintf(
		block, sizeof(block),
		"kloom run: %s can make no more pthreads: each takes two of its %ld mappings; raise vm.max_map_count\n",
		program_invocation_short_name, limit);
	kloom__syscall(SYS_write, STDERR_FILENO, block, strlen(block));
}

/*
 * This wrapper only prints notices. They wait until now, so that a program that makes no pthread
 * prints none.
 */
EXPORTED int pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*fn)(void *arg),
			    void *arg)
{
	const char *reason;
	int error;

	start_once();
	if (obstacle && (reason = atomic_exchange(&obstacle, NULL)))
		dprintf(STDERR_FILENO, "kloom run: %s keeps its threads: %s\n",
			program_invocation_short_name, reason);
	error = LIBC(pthread_create)(thread, attr, fn, arg);
	if (error == EAGAIN && is_chosen)
		say_if_mappings_ran_out();
	return error;
}
