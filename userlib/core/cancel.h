/* SPDX-License-Identifier: MIT */
/* Cancel and kill from inside the library. */
#ifndef KLOOM_CANCEL_H
#define KLOOM_CANCEL_H

#include "userlib/base/record.h"

/* Sets KLOOM__CANCELLED or KLOOM__KILLED, even if the task was detached. Takes no lock. */
int kloom__task_interrupt(kloom_task_t id, uint32_t flag);

#endif /* KLOOM_CANCEL_H */
