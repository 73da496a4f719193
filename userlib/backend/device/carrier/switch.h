/* SPDX-License-Identifier: MIT */
/* The requests that may come back on another thread. Only a task makes them. */
#ifndef KLOOM_SWITCH_H
#define KLOOM_SWITCH_H

#include "userlib/backend/backend.h"

/* Call this at the start of a run. */
void kloom__switch_prepare(void);

long kloom__switch(uintptr_t argument, unsigned long request);

/* The back end's operations of these names. */
long kloom__switch_yield(void);
long kloom__switch_wait(const struct kloom__wait_args *args);
long kloom__switch_receive(const struct kloom__transfer_args *args);
long kloom__switch_send(const struct kloom__transfer_args *args);
long kloom__switch_storage(const struct kloom__storage_args *args);
long kloom__switch_exchange(struct kloom__exchange_args *args);

#endif /* KLOOM_SWITCH_H */
