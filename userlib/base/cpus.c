// SPDX-License-Identifier: MIT
/* Counts the CPUs that a runtime may use, and pins threads to them. */
#include <sched.h>

#include "arch.h"
#include "cpus.h"
#include "quota.h"

/* As many as a kernel can be built for. */
#define MAX_CPUS 8192

typedef cpu_set_t wide_cpu_set[MAX_CPUS / CPU_SETSIZE];

static wide_cpu_set allowed;
static unsigned int nr_allowed;

void kloom__cpus_init(void)
{
	CPU_ZERO_S(sizeof(allowed), allowed);
	sched_getaffinity(0, sizeof(allowed), allowed);
	nr_allowed = CPU_COUNT_S(sizeof(allowed), allowed) ?: 1;
}

/* If the process has lost that CPU since kloom__cpus_init(), the thread keeps its affinity. */
void kloom__cpus_pin(unsigned int executor)
{
	unsigned int skip = executor % nr_allowed;
	wide_cpu_set one = { 0 };

	for (unsigned int cpu = 0; cpu < MAX_CPUS; cpu++) {
		if (CPU_ISSET_S(cpu, sizeof(allowed), allowed) && !skip--) {
			CPU_SET_S(cpu, sizeof(one), one);
			kloom__syscall(SYS_sched_setaffinity, 0, sizeof(one), one);
			return;
		}
	}
}

unsigned int kloom__cpus_usable(void)
{
	unsigned long quota = kloom__quota_cpus();

	return quota < nr_allowed ? quota : nr_allowed;
}
