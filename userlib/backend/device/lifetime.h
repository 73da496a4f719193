/* SPDX-License-Identifier: MIT */
/* The operations of the seam that begin and end a task. */
#ifndef KLOOM_LIFETIME_H
#define KLOOM_LIFETIME_H

#include "userlib/base/record.h"

struct kloom__task *kloom__device_take_ended(size_t stack_size);
int kloom__device_get_stack(struct kloom__stack *stack, size_t size);
int kloom__device_get_own_stack(struct kloom__stack *stack, size_t size);
int kloom__device_spawn(struct kloom__task *task, uint32_t family, bool eager);
void kloom__device_exit(struct kloom__task *task, kloom_task_t joiner);

#endif /* KLOOM_LIFETIME_H */
