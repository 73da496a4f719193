// SPDX-License-Identifier: MIT
/*
 * Gives back the pages below the stack pointer of a task that has been waiting for seconds. The
 * module freezes the task meanwhile, so that it cannot wake up and use them.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "idle.h"
#include "userlib/backend/device/carrier/sys.h"

#define IDLE_TIME (3 * KLOOM_SECOND)
#define SLACK 4096 /* bytes that stay, for the red zone and the task's next calls */
#define TRIM_BATCH 32
/* arm64 may keep a signature in a return address's other bits. */
#define ADDRESS_BITS ((1ULL << 48) - 1)

static struct {
	bool enabled;
	uint32_t slot; /* where the search for idle tasks goes on */
	uintptr_t context_mark;
	size_t page_size;
} idle;

/* The return address that makecontext() gives the first function on a stack. */
static uintptr_t find_context_mark(void)
{
	uintptr_t stack[64];
	ucontext_t context = { .uc_stack = { .ss_sp = stack, .ss_size = sizeof(stack) } };

	/* cppcheck-suppress makecontextCalled */
	makecontext(&context, abort, 0);
	return kloom__context_return_address(&context);
}

void kloom__idle_init(bool enabled)
{
	idle = (typeof(idle)){ .enabled = enabled,
			       .context_mark = find_context_mark(),
			       .page_size = sysconf(_SC_PAGESIZE) };
}

/*
 * Whether the task may be waiting in a context of makecontext(), whose stack is a local array on
 * the task's own stack. The task then has live frames below its stack pointer. Other tasks may be
 * writing to the memory that this reads.
 */
__attribute__((no_sanitize("address", "thread"))) static bool is_in_context(uintptr_t sp,
									    uintptr_t top)
{
	for (uintptr_t at = sp; at < top; at += sizeof(at)) {
		if (at % idle.page_size == 0 && kloom__request(KLOOM_IOC_PROBE, at) == 0)
			at += idle.page_size - sizeof(at);
		else if (!((*(volatile uintptr_t *)at ^ idle.context_mark) & ADDRESS_BITS))
			return true;
	}
	return false;
}

/* sp may be 0, or lie on some other stack. Then nothing is trimmed. */
static void trim_stack(const struct kloom__task *task, uintptr_t sp)
{
	uintptr_t top = (uintptr_t)task->stack.top, bottom = top - task->stack.size;
	uintptr_t end = (sp - SLACK) & -idle.page_size;

	if (sp > bottom && sp < top && end > bottom && !is_in_context(sp, top))
		kloom__syscall(SYS_madvise, bottom, end - bottom, MADV_DONTNEED);
}

/* False after the last task. */
static bool trim_next(void)
{
	struct kloom_ioc_hold freeze = { .idle = IDLE_TIME, .slot = idle.slot };
	int frozen = kloom__request(KLOOM_IOC_HOLD, (uintptr_t)&freeze);

	if (frozen > 0) {
		trim_stack(kloom__callbacks->find(freeze.id), freeze.sp);
		kloom__request(KLOOM_IOC_RELEASE, freeze.id);
	}
	idle.slot = frozen < 0 ? 0 : freeze.slot;
	return frozen >= 0;
}

bool kloom__idle_trim(void)
{
	uint64_t all = -1, mask;
	int budget = TRIM_BATCH;

	if (!idle.enabled)
		return false;

	/* A signal handler that ran here might wait for the very task that is frozen. */
	kloom__syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &mask, KLOOM__SIGSET_SIZE);
	while (budget && trim_next())
		budget--;
	kloom__syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, KLOOM__SIGSET_SIZE);
	return !budget;
}
