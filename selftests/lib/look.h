/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module says of the tasks in the test's own runtime. */
#ifndef SELFTESTS_LOOK_H
#define SELFTESTS_LOOK_H

#include <sys/ioctl.h>

#include "helpers.h"
#include "userlib/backend/device/carrier/sys.h"

static inline int list(struct kloom_ioc_tasks *page)
{
	int count = ioctl(kloom__device, KLOOM_IOC_TASKS, page);

	return count < 0 ? -errno : count;
}

static inline struct kloom_ioc_tasks page_for(void *entries, unsigned int count)
{
	return (struct kloom_ioc_tasks){
		.entries = (uintptr_t)entries,
		.entry_size = sizeof(struct kloom_ioc_task),
		.nr_entries = count,
	};
}

static inline struct kloom_ioc_task look_at(kloom_task_t task)
{
	struct kloom_ioc_task entry = { 0 };
	struct kloom_ioc_tasks page = page_for(&entry, 1);

	page.slot = task & KLOOM_SLOT_MASK;
	CHECK_EQ(list(&page), 1);
	CHECK_EQ(entry.id, task);
	return entry;
}

#endif
