/* SPDX-License-Identifier: GPL-2.0-only */
/* Each of these functions takes executors' locks, so the caller must hold none. */
#ifndef _KLOOM_BALANCE_H
#define _KLOOM_BALANCE_H

#include "sched/executor.h"

void kloom_seek_work(struct kloom_runtime *runtime);
void kloom_offer_surplus(struct kloom_executor *executor);
bool kloom_steal(struct kloom_executor *thief);
void kloom_balance(struct kloom_executor *executor, unsigned int round);

#endif /* _KLOOM_BALANCE_H */
