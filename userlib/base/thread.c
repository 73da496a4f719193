// SPDX-License-Identifier: MIT
/* The library's thread-local state, and errno, which must follow a task from thread to thread. */
#include <signal.h>
#include <sys/auxv.h>

#include "thread.h"

__thread struct kloom__thread kloom__thread;
unsigned long kloom__hwcap2;

/* The empty asm keeps link-time optimisation from deciding that the result never changes. */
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

/*
 * Only a parent with its own thread-local storage has a mask to pass on. SIGURG is never blocked,
 * since the library needs it.
 */
uint64_t kloom__mask_for_child(void)
{
	const struct kloom__task *parent = kloom__current();
	uint64_t blocked = 0;

	if (parent && parent->has_own_tls)
		kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &blocked, KLOOM__SIGSET_SIZE);
	return blocked & ~(1ULL << (SIGURG - 1));
}

struct kloom__task *kloom__plain_thread(void)
{
	static _Atomic uint64_t count;
	struct kloom__task *plain = &kloom__thread.plain;

	if (!plain->id)
		plain->id = (atomic_fetch_add(&count, 1) + 1) << KLOOM__SLOT_BITS;
	return plain;
}
