// SPDX-License-Identifier: MIT
/*
 * A traced thread keeps whichever pthread it has or takes, so stopping them all would change what is
 * being looked at. A pthread on no thread is walked as it lies, and walked again if it ran meanwhile.
 */
#include <string.h>

#include "snapshot.h"
#include "threads.h"

#define ATTEMPTS 20

/* False if the pthread had left the thread by the time that it stopped. */
static bool walk_on_thread(struct unwinder *unwinder, const struct process *process,
			   const struct task *task, struct backtrace *backtrace)
{
	struct threads thread = threads_stop_one(task->kernel.tid);
	struct task now;
	/* One that is no longer a task has been given this very thread, because we trace it. */
	bool stayed = !process_find_task(process, task->kernel.id, &now) ||
		      now.kernel.tid == task->kernel.tid;

	if (stayed)
		unwind(unwinder, task, backtrace);
	threads_resume(&thread);
	return stayed;
}

static bool has_lain_still(const struct process *process, const struct task *task)
{
	struct task now;

	return !task->kernel.tid && process_find_task(process, task->kernel.id, &now) &&
	       now.kernel.switches == task->kernel.switches;
}

static bool are_equal(const struct backtrace *a, const struct backtrace *b)
{
	return a->depth == b->depth && !memcmp(a->pcs, b->pcs, a->depth * sizeof(*a->pcs));
}

void snapshot_pthread(struct unwinder *unwinder, const struct process *process, struct task *task,
		      struct backtrace *backtrace)
{
	struct backtrace earlier = { 0 };

	for (int i = 0; i < ATTEMPTS && process_find_task(process, task->kernel.id, task); i++) {
		struct user_regs_struct registers;

		if (process_read_registers(process, task->kernel.id, &registers)) {
			unwind_from(unwinder, &registers, backtrace);
			/* A busy one never lies still for long, but comes back to the same wait. */
			if (has_lain_still(process, task) || are_equal(backtrace, &earlier))
				return;
			earlier = *backtrace;
		} else if (task->kernel.tid && walk_on_thread(unwinder, process, task, backtrace)) {
			return;
		}
	}
	backtrace->depth = 0;
}
