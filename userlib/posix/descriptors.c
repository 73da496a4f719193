// SPDX-License-Identifier: MIT
/* To the program, the runtime's two descriptors are closed ones, whose numbers it may take. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <unistd.h>

#include "mutex.h"
#include "numbers.h"
#include "runtime.h"
#include "watch.h"

static int device(void)
{
	return backend()->hosting->descriptor();
}

static bool is_runtimes(int fd)
{
	return runtime_process() && (fd == device() || fd == watch_descriptor());
}

INTERCEPT int close(int fd)
{
	return is_runtimes(fd) ? (int)with_errno(-EBADF) : LIBC(close)(fd);
}

static long close_around(const unsigned int kept[2], unsigned int first, unsigned int last,
			 int flags)
{
	for (int i = 0; i < 2; i++) {
		long error = 0;

		if (kept[i] < first || kept[i] > last)
			continue;
		if (kept[i] > first)
			error = kloom__syscall(SYS_close_range, first, kept[i] - 1, flags);
		if (error || kept[i] == last)
			return error;
		first = kept[i] + 1;
	}
	return kloom__syscall(SYS_close_range, first, last, flags);
}

INTERCEPT int close_range(unsigned int first, unsigned int last, int flags)
{
	if (!runtime_process())
		return LIBC(close_range)(first, last, flags);
	if (flags & CLOSE_RANGE_UNSHARE)
		settle("close_range");
	return (int)with_errno(close_around((unsigned int[]){ MIN(device(), watch_descriptor()),
							      MAX(device(), watch_descriptor()) },
					    first, last, flags));
}

INTERCEPT void closefrom(int first)
{
	if (runtime_process())
		close_range(MAX(first, 0), UINT32_MAX, 0);
	else
		LIBC(closefrom)(first);
}

static void *stay(void *has_thread)
{
	*(atomic_uint *)has_thread = true;
	kloom__syscall(SYS_futex, has_thread, FUTEX_WAKE_PRIVATE, 1);
	(void)kloom_sleep_until(KLOOM_NEVER);
	return NULL;
}

/*
 * Once any copy of its descriptor has been closed, the module ends all waits when the last carrier
 * leaves. So from then on one stays, even if all the others settle at once.
 */
static int keep_a_carrier(void)
{
	static const struct kloom_attr attr = { .name = "kloom anchor", .flags = KLOOM_BOUND };
	static atomic_uint has_thread;
	static pid_t process;

	if (process == runtime_process())
		return 0;
	has_thread = false;
	if (kloom_spawn(NULL, &attr, stay, &has_thread))
		return -EBUSY;
	while (!has_thread)
		kloom__syscall(SYS_futex, &has_thread, FUTEX_WAIT_PRIVATE, false, NULL);
	process = runtime_process();
	return 0;
}

/* The number stays open, for the caller to replace. */
static long move_from(int number)
{
	long duplicate = number == device() ? keep_a_carrier() : 0;

	if (duplicate < 0)
		return duplicate;
	duplicate = kloom__syscall(SYS_fcntl, number, F_DUPFD_CLOEXEC, number + DESCRIPTORS_HELD);
	if (duplicate < 0)
		duplicate = kloom__syscall(SYS_fcntl, number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (duplicate < 0)
		return -EBUSY;
	if (number == device())
		backend()->hosting->move_descriptor((int)duplicate);
	else
		move_watch((int)duplicate);
	return 0;
}

/* The child of vfork() has copies, which it may lose. */
static long take_number(int fd, int number, int flags)
{
	static atomic_uint lock;
	bool moves;
	long result;

	if (is_runtimes(fd))
		return -EBADF;
	lock_word(&lock);
	moves = is_runtimes(number) && runtime_process() == getpid();
	result = moves ? move_from(number) : 0;
	if (!result) {
		result = kloom__syscall(SYS_dup3, fd, number, flags);
		if (result < 0 && moves)
			kloom__syscall(SYS_close, number);
	}
	unlock_word(&lock);
	return result;
}

INTERCEPT int dup2(int fd, int number)
{
	return is_runtimes(number) ? (int)with_errno(take_number(fd, number, 0)) :
				     LIBC(dup2)(fd, number);
}

INTERCEPT int dup3(int fd, int number, int flags)
{
	return is_runtimes(number) ? (int)with_errno(take_number(fd, number, flags)) :
				     LIBC(dup3)(fd, number, flags);
}
