/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_FREEZE_H
#define _KLOOM_FREEZE_H

#include "base/task.h"

int kloom_freeze_next(struct kloom_tasks *tasks, struct kloom_ioc_hold *hold);
int kloom_thaw(struct kloom_tasks *tasks, u64 id);

#endif /* _KLOOM_FREEZE_H */
