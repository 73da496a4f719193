/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_JOIN_H
#define KLOOM_JOIN_H

#include "userlib/base/record.h"

/* Marks the task as ended and wakes its joiners, but for one task, whose id it gives, or 0. */
kloom_task_t kloom__announce_end(struct kloom__task *task);

/* Ends the handle id to this record. -ESRCH if there is none. */
int kloom__revoke(struct kloom__task *task, kloom_task_t id);

#endif /* KLOOM_JOIN_H */
