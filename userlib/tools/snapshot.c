// SPDX-License-Identifier: MIT
/*
 * A thread that is being ptraced keeps whichever pthread it runs, so stopping all threads would
 * change what is being looked at. So the stack of a pthread that is on no thread is walked with no
 * stop, and is walked again if the pthread ran meanwhile.
 */
#include <string.h>

#include "snapshot.h"
#include "threads.h"

#define ATTEMPTS 20

/* False if the pthread had left its thread by the time that the thread stopped. */
static bool walk_on_thread(struct unwinder *unwinder, const struct process *process,
			   const struct task *task, struct backtrace *backtrace)
{
	struct threads thread = threads_stop_one(task->kernel.tid);
	struct task now;
	/*
	 * A pthread that is no longer a task has been given this thread, because we trace the
	 * thread.
	 */
	bool stayed = !process_find_task(process, task->kernel.id, &now) ||
		      now.kernel.tid == task->kernel.tid;

	if (stayed)
		unwind(unwinder, task, backtrace);
	threads_resume(&thread);
	return stayed;
}

static bool has_not_run(const struct process *process, const struct task *task)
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
			/*
			 * A busy pthread keeps running between our looks, but comes back to the
			 * same wait.
			 */
			if (has_not_run(process, task) || are_equal(backtrace, &earlier))
				return;
			earlier = *backtrace;
		} else if (task->kernel.tid && walk_on_thread(unwinder, process, task, backtrace)) {
			return;
		}
	}
	backtrace->depth = 0;
}
