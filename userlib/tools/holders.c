// SPDX-License-Identifier: MIT
/* Nothing here ends the program, since the reporter of kloom run must outlive what it samples. */
#include <sys/ioctl.h>

#include "holders.h"

void count_own_threads(const struct process *process, unsigned int counts[NR_CAUSES])
{
	struct kloom_ioc_pthreads pthreads = { 0 };

	if (ioctl(process->device, KLOOM_IOC_PTHREADS, &pthreads))
		return;
	for (unsigned int cause = 0; cause < KLOOM_NR_CAUSES; cause++)
		counts[cause] += pthreads.threads[cause];
}

void count_blocked_threads(const struct process *process, unsigned int counts[NR_CAUSES])
{
	struct kloom_ioc_task entries[PAGE_TASKS];
	struct kloom_ioc_tasks page = { 0 };
	struct call call;
	int count;

	while ((count = read_page(process->device, &page, entries, PAGE_TASKS)) > 0)
		for (int i = 0; i < count; i++)
			if (entries[i].state == KLOOM_STATE_BLOCKED &&
			    read_call_of_thread(process->pid, entries[i].tid, &call))
				counts[call.cause]++;
}
