// SPDX-License-Identifier: MIT
/* A guest's mask and signal stack, and its waits for signals. */
#include <setjmp.h>
#include <unistd.h>

#include "settle.h"
#include "watch.h"

/* Words of a jump buffer's set that the kernel does not use, nor a shadow stack. */
#define SAVED_MARK 8
#define SAVED_MASK 9

INTERCEPT int pthread_sigmask(int how, const sigset_t *set, sigset_t *earlier)
{
	struct guest *guest = this_guest_task();
	uint64_t before, after;

	if (!guest)
		return LIBC(pthread_sigmask)(how, set, earlier);
	if (set && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
		return EINVAL;
	before = after = guest->mask;
	if (set)
		after = how == SIG_BLOCK   ? before | set->__val[0] :
			how == SIG_UNBLOCK ? before & ~set->__val[0] :
					     set->__val[0];
	if (earlier)
		earlier->__val[0] = before;
	guest->mask = after &= ~NEVER_BLOCKED;
	apply_mask(guest);
	take_signals(before & ~after);
	return 0;
}

INTERCEPT int sigprocmask(int how, const sigset_t *set, sigset_t *earlier)
{
	return (int)with_errno(-pthread_sigmask(how, set, earlier));
}

INTERCEPT int sigpending(sigset_t *set)
{
	const struct guest *guest = this_guest_task();

	if (!guest || !set)
		return LIBC(sigpending)(set);
	set->__val[0] = pending_signals() & guest->mask;
	return 0;
}

/* Until it settles, the handlers of its faults run on its carrier's. */
INTERCEPT int sigaltstack(const stack_t *stack, stack_t *earlier)
{
	struct guest *guest = this_guest_task();
	const stack_t none = { .ss_flags = SS_DISABLE };
	stack_t before;

	if (guest && stack && stack->ss_flags != SS_DISABLE &&
	    (stack->ss_flags || stack->ss_size < (size_t)sysconf(_SC_MINSIGSTKSZ)))
		settle("sigaltstack");
	if (!if_task(guest) || !task_that_may_wait())
		return LIBC(sigaltstack)(stack, earlier);
	before = guest->signal_stack;
	if (stack)
		guest->signal_stack = stack->ss_flags ? none : *stack;
	if (earlier)
		*earlier = before;
	return 0;
}

/* Called by the stub that stands in for __sigsetjmp(). libc will save the carrier's mask. */
void *before_sigsetjmp(sigjmp_buf buffer, int saves_mask);

void *before_sigsetjmp(sigjmp_buf buffer, int saves_mask)
{
	const struct guest *guest = saves_mask ? this_guest_task() : NULL;

	if (saves_mask) {
		buffer->__saved_mask.__val[SAVED_MARK] = guest ? (uintptr_t)buffer : 0;
		buffer->__saved_mask.__val[SAVED_MASK] = guest ? guest->mask : 0;
	}
	return LIBC(__sigsetjmp);
}

static void before_jump(sigjmp_buf buffer)
{
	unsigned long *saved = buffer->__saved_mask.__val;
	const struct guest *guest;

	if (!buffer->__mask_was_saved || saved[SAVED_MARK] != (uintptr_t)buffer)
		return;
	if (this_guest_task()) {
		sigset_t mask = set_of(saved[SAVED_MASK]);

		pthread_sigmask(SIG_SETMASK, &mask, NULL);
	}
	guest = this_guest_task();
	saved[0] = guest ? CARRIERS_MASK & ~signals_to_open(guest) : saved[SAVED_MASK];
}

_Noreturn void __longjmp_chk(sigjmp_buf buffer, int value);

#define JUMP(name)                                        \
	INTERCEPT void name(sigjmp_buf buffer, int value) \
	{                                                 \
		before_jump(buffer);                      \
		LIBC(name)(buffer, value);                \
		__builtin_unreachable();                  \
	}

JUMP(longjmp)
JUMP(siglongjmp)
JUMP(__longjmp_chk)
