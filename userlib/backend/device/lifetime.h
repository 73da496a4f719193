/* SPDX-License-Identifier: MIT */
/* The back end's operations that begin and end a task. */
#ifndef KLOOM_LIFETIME_H
#define KLOOM_LIFETIME_H

#include "userlib/base/record.h"

void kloom__lifetimes_init(bool is_cooperative);

struct kloom__task *kloom__device_take_ended(size_t stack_size, bool has_own_tls);
int kloom__device_spawn(struct kloom__task *task, uint32_t family, unsigned int flags);
void kloom__device_exit(struct kloom__task *task, kloom_task_t joiner);

#endif /* KLOOM_LIFETIME_H */
