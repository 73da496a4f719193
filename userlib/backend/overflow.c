// SPDX-License-Identifier: MIT
/* Says which task ran out of stack, before the fault takes its usual course. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "overflow.h"
#include "userlib/base/thread.h"

size_t kloom__tls_room;

static bool is_in_guard(const struct kloom__task *task, uintptr_t address)
{
	uintptr_t bottom = (uintptr_t)task->stack.top - task->stack.size;

	return address < bottom &&
	       bottom - address <=
		       (task->has_own_tls ? KLOOM__GUARD_SIZE : KLOOM__SMALL_GUARD_SIZE);
}

static void report(const struct kloom__task *task)
{
	char name[sizeof(task->name)] = "", message[256];
	int length;

	/* A name must not be able to steer the terminal. */
	for (size_t i = 0; i < KLOOM_NAME_MAX && task->name[i]; i++)
		name[i] = task->name[i] >= ' ' && task->name[i] <= '~' ? task->name[i] : '?';
	length = snprintf(message, sizeof(message),
			  "kloom: stack overflow in task \"%s\" (%#" PRIx64 "), whose stack is %zu "
			  "KiB; raise stack_size in its kloom_attr or in kloom_config\n",
			  name, task->id,
			  (task->stack.size - (task->has_own_tls ? kloom__tls_room : 0)) >> 10);
	kloom__syscall(SYS_write, STDERR_FILENO, message, length);
}

static void handle_fault(int number, siginfo_t *info, void *context)
{
	const struct kloom__task *task = kloom__current();
	bool was_sent = info->si_code <= 0;

	if (task && !was_sent &&
	    (is_in_guard(task, (uintptr_t)info->si_addr) ||
	     is_in_guard(task, kloom__context_sp(context))))
		report(task);
	if (kloom__handler_pass_on(&kloom__overflow_handler, info, context))
		return;
	if (was_sent && kloom__overflow_handler.previous.sa_handler == SIG_IGN)
		return;

	/*
	 * The signal is delivered when this handler returns, so a core dump shows the faulting code
	 * and address.
	 */
	signal(number, SIG_DFL);
	kloom__syscall(SYS_rt_tgsigqueueinfo, getpid(), kloom__syscall(SYS_gettid), number, info);
}

struct kloom__handler kloom__overflow_handler = { .signal = SIGSEGV, .handle = handle_fault };
