// SPDX-License-Identifier: MIT
/* The state that is a thread's in libc, but has to follow a task. */
#include <sys/auxv.h>

#include "thread.h"

__thread struct kloom__thread kloom__thread;
unsigned long kloom__hwcap2;

/* The empty statement keeps link-time optimisation from finding out that this is constant. */
__attribute__((noinline)) int *kloom_errno_location(void)
{
	__asm__ volatile("" ::: "memory");
	return __errno_location();
}

__attribute__((constructor)) static void note_capabilities(void)
{
	kloom__hwcap2 = getauxval(AT_HWCAP2);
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
