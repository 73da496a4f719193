/* SPDX-License-Identifier: MIT */
/* Where a new task begins. */
#ifndef KLOOM_ENTRY_H
#define KLOOM_ENTRY_H

#include "userlib/base/record.h"

/*
 * In entry-*.S. A task's pthread calls the first. Any other task's first frame returns into the
 * second. Both call kloom__task_begin().
 */
void kloom__pthread_entry(void);
void kloom__task_entry(void);
void kloom__task_begin(void);

/*
 * For a task that is to take a thread for its own: the signals that it is to block there. The word
 * lies at the top of its stack, above the first frame.
 */
static inline uint64_t *kloom__first_mask_of(const struct kloom__task *task)
{
	return (uint64_t *)task->stack.top - 1;
}

#endif /* KLOOM_ENTRY_H */
