// SPDX-License-Identifier: MIT
/*
 * Decides whether a kill may end a running task where it was interrupted. It may not in libc or
 * kloom, where the task may hold a lock or be in a list of waiters. Nor may it in a signal handler
 * that interrupted such code.
 */
#include <signal.h>

#include "kill.h"
#include "sys.h"
#include "userlib/backend/objects.h"

#define FRAME_ALIGNMENT 16

/* The kernel saves only the first word of libc's set. */
static unsigned long mask_of(const ucontext_t *context)
{
	return context->uc_sigmask.__val[0];
}

static bool some_handler_blocks_nothing(void)
{
	struct sigaction action;

	for (int number = 1; number < NSIG; number++)
		if ((number < __SIGRTMIN || number >= SIGRTMIN) &&
		    !sigaction(number, NULL, &action) &&
		    (action.sa_flags & (SA_NODEFER | SA_ONSTACK)) == SA_NODEFER)
			return true;
	return false;
}

/*
 * Whether @outer is a live signal frame, so that the code of @inner runs in a handler that will
 * return to it.
 *
 * Each frame that the kernel pushes records the thread's signal stack. All carriers' signal stacks
 * have one size. The address must match too, unless the task is a pthread, which may have changed
 * carriers since. The frame of a handler that has returned may linger in an unwritten buffer, but
 * then the signal mask is back to what that frame saved.
 */
static bool returns_to(const ucontext_t *inner, const ucontext_t *outer, const char *top)
{
	uintptr_t sp = kloom__context_sp(outer);

	return (outer->uc_stack.ss_sp == inner->uc_stack.ss_sp || kloom__thread.stack_top) &&
	       outer->uc_stack.ss_size == inner->uc_stack.ss_size && sp > (uintptr_t)outer &&
	       sp < (uintptr_t)top &&
	       (mask_of(outer) != mask_of(inner) || some_handler_blocks_nothing());
}

static const ucontext_t *find_interrupted(const ucontext_t *inner, const char *top)
{
	for (uintptr_t at = kloom__context_sp(inner) & -FRAME_ALIGNMENT;
	     at + sizeof(*inner) <= (uintptr_t)top; at += FRAME_ALIGNMENT)
		if (returns_to(inner, (const ucontext_t *)at, top))
			return (const ucontext_t *)at;
	return NULL;
}

void kloom__kill_if_safe(const struct kloom__task *task, ucontext_t *context)
{
	const ucontext_t *outermost = context;

	/*
	 * If the task is on another stack, it is in a coroutine or in a handler with a stack of its
	 * own.
	 */
	if ((uintptr_t)task->stack.top - kloom__context_sp(context) >= task->stack.size)
		return;
	for (const ucontext_t *at = context; at; at = find_interrupted(at, task->stack.top)) {
		if (kloom__is_system_code(kloom__context_pc(at)))
			return;
		outermost = at;
	}
	/*
	 * None of the task's handlers will return to restore the mask, and the thread goes on to
	 * run other tasks.
	 */
	context->uc_sigmask.__val[0] = mask_of(outermost);
	kloom__context_call(context, kloom__callbacks->die);
}
