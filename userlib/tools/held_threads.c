// SPDX-License-Identifier: MIT
/*
 * Nothing here ends the program, since kloom run --stats must outlive the process that it samples.
 */
#include <sys/ioctl.h>

#include "held_threads.h"

void count_own_threads(const struct process *process, unsigned int counts[NR_CAUSES])
{
	struct kloom_ioc_pthreads pthreads = { 0 };

	if (ioctl(process->device, KLOOM_IOC_PTHREADS, &pthreads))
		return;
	for (unsigned int cause = 0; cause < KLOOM_NR_CAUSES; cause++)
		counts[cause] += pthreads.threads[cause];
}

unsigned int count_blocked_threads(const struct process *process, unsigned int counts[NR_CAUSES])
{
	struct kloom_ioc_task entries[PAGE_TASKS];
	struct kloom_ioc_tasks page = { 0 };
	unsigned int held = 0;
	struct call call;
	int count;

	while ((count = read_page(process->device, &page, entries, PAGE_TASKS)) > 0) {
		for (const struct kloom_ioc_task *entry = entries; entry < entries + count;
		     entry++) {
			held += entry->tid && entry->state != KLOOM_STATE_RUNNING;
			if (entry->state == KLOOM_STATE_BLOCKED &&
			    read_call_of_thread(process->pid, entry->tid, &call))
				counts[call.cause]++;
		}
	}
	return held;
}
