// SPDX-License-Identifier: MIT
/* The state that is a thread's in libc, but has to follow a task. */
#include "thread.h"

__thread struct kloom__thread kloom__thread;

/* The empty statement keeps link-time optimisation from finding out that this is constant. */
__attribute__((noinline)) int *kloom_errno_location(void)
{
	__asm__ volatile("" ::: "memory");
	return __errno_location();
}

void kloom__thread_prepare(void)
{
	kloom__thread.errno_at = &errno;
}

struct kloom__task *kloom__plain_thread(void)
{
	static _Atomic uint64_t count;
	struct kloom__task *plain = &kloom__thread.plain;

	if (!plain->id)
		plain->id = (atomic_fetch_add(&count, 1) + 1) << KLOOM__SLOT_BITS;
	return plain;
}
