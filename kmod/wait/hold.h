/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_HOLD_H
#define _KLOOM_HOLD_H

#include "base/task.h"

int kloom_hold_next(struct kloom_tasks *tasks, struct kloom_ioc_hold *hold);
int kloom_hold_release(struct kloom_tasks *tasks, u64 id);

#endif /* _KLOOM_HOLD_H */
