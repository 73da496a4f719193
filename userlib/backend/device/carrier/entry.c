// SPDX-License-Identifier: MIT
/* A new task's first steps. */
#include "carrier.h"
#include "entry.h"
#include "sanitizer.h"
#include "stub.h"
#include "switch.h"
#include "sys.h"

_Static_assert(offsetof(struct kloom__task, carrier) == KLOOM__RECORD_CARRIER, "for the stub");
_Static_assert(offsetof(struct kloom__thread, is_used) == KLOOM__THREAD_IS_USED, "for the stub");
_Static_assert(offsetof(struct kloom__thread, is_switching) == KLOOM__THREAD_IS_SWITCHING,
	       "for the stub");
_Static_assert(offsetof(struct kloom__thread, stack_top) == KLOOM__THREAD_STACK_TOP,
	       "for the stub");
_Static_assert(offsetof(struct kloom__carrier, executor) == KLOOM__CARRIER_EXECUTOR,
	       "for the stub");
_Static_assert(KLOOM__CARRIER_EXECUTOR == 0, "for kloom__executor_of()");

/* Not inlined, since the caller may be on another thread at each call. */
static __attribute__((noinline)) bool thread_is_used(void)
{
	__asm__ volatile("" ::: "memory");
	return kloom__thread.is_used;
}

/*
 * For a task that needs its own thread-local storage but could not be made as a pthread. It moves
 * to a carrier that has run no other task, and keeps that thread for good.
 */
static __attribute__((noinline)) void take_new_thread(const struct kloom__task *task)
{
	while (thread_is_used())
		kloom__switch(0, KLOOM_IOC_MOVE);
	kloom__request(KLOOM_IOC_TIE, 0);
	kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, kloom__first_mask_of(task), NULL,
		       KLOOM__SIGSET_SIZE);
}

/* It ends in a tail call, so that it shows in no backtrace. */
void kloom__task_begin(void)
{
	struct kloom__task *task = kloom__current();

	if (kloom__sanitized)
		kloom__sanitizer_enter(task);
	if (task->has_own_tls && !task->is_pthread)
		take_new_thread(task);
	else if (task->binds)
		kloom__request(KLOOM_IOC_BIND, 1);
	kloom__callbacks->task_main();
}
