/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_SIGNAL_H
#define _KLOOM_SIGNAL_H

#include "pthread/process.h"

/* These three are for the manager. */
void kloom_signals_watch(struct kloom_process *process);
void kloom_signals_unwatch(struct kloom_process *process);
bool kloom_signals_route(struct kloom_process *process);

void kloom_signals_discard_if_ignored(struct kloom_process *process, int number);

#endif /* _KLOOM_SIGNAL_H */
