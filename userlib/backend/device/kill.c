// SPDX-License-Identifier: MIT
/*
 * Where a kill may end a task that does not wait: not in libc or kloom, which may hold a lock or
 * have a waiter linked, nor in a signal handler that interrupted them.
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
 * Whether the code at inner runs in a handler that will return to outer. Each frame that the kernel
 * pushes names the signal stack of the carrier that a pthread was on then. One whose handler has returned may linger in a buffer,
 * but then the mask is back to what it saved.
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

	/* On another stack it is in a handler that has its own, or in a coroutine. */
	if ((uintptr_t)task->stack.top - kloom__context_sp(context) >= task->stack.size)
		return;
	for (const ucontext_t *at = context; at; at = find_interrupted(at, task->stack.top)) {
		if (kloom__is_system_code(kloom__context_pc(at)))
			return;
		outermost = at;
	}
	/* No handler will return, and the thread goes on to other tasks. */
	context->uc_sigmask.__val[0] = mask_of(outermost);
	kloom__context_call(context, kloom__callbacks->die);
}
