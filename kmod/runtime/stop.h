/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_STOP_H
#define _KLOOM_STOP_H

#include "base/carrier.h"

/* The callback of carrier->stop. */
void kloom_stop_task(struct callback_head *work);

/* These may be called only from task work. */
void kloom_stop_if_due(struct kloom_carrier *carrier);
bool kloom_is_looking_for_signal(void);
bool kloom_is_between_calls(void);

#endif /* _KLOOM_STOP_H */
