// SPDX-License-Identifier: GPL-2.0-only
/* SIZE tasks share out OPERATIONS brief uses of one lock. Reports the whole as a "lap". */
#include "load.h"
#include "workloads.h"

#define HELD 250

static const struct lock *lock;
static atomic_long finished;

static void *use_lock(void *unused)
{
	task_sleep_until(load_start);
	for (long i = operations / size; i; i--) {
		lock->take();
		burn(HELD);
		lock->release();
	}
	if (++finished == size) {
		report("lap", now() - load_start);
		finish();
	}
	return unused;
}

static void contend(const struct lock *chosen)
{
	lock = chosen;
	load_launch(use_lock, LOAD_LEAD);
}

void contend_by_enter(void)
{
	contend(&task_mutex);
}

void contend_as_readers(void)
{
	contend(&task_read_lock);
}
