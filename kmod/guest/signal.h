/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _KLOOM_SIGNAL_H
#define _KLOOM_SIGNAL_H

#include "guest/host.h"

/* These three are for the manager. */
void kloom_signals_watch(struct kloom_host *host);
void kloom_signals_unwatch(struct kloom_host *host);
bool kloom_signals_route(struct kloom_host *host);

void kloom_signals_discard_if_ignored(struct kloom_host *host, int number);

#endif /* _KLOOM_SIGNAL_H */
