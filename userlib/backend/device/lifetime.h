/* SPDX-License-Identifier: MIT */
/* The operations of the seam that begin and end a task. */
#ifndef KLOOM_LIFETIME_H
#define KLOOM_LIFETIME_H

#include "userlib/base/record.h"

int kloom__device_get_stack(struct kloom__stack *stack, size_t size);
int kloom__device_get_own_stack(struct kloom__stack *stack, size_t size);
int kloom__device_spawn(struct kloom__task *task, uint32_t family, bool eager);
void kloom__device_exit(struct kloom__task *task, kloom_task_t joiner);

#endif /* KLOOM_LIFETIME_H */
