/* SPDX-License-Identifier: MIT */
/* The device's services to a host: see host.h. */
#ifndef KLOOM_HOSTING_H
#define KLOOM_HOSTING_H

#include <signal.h>

#include "userlib/backend/host.h"

extern const struct kloom__hosting kloom__device_hosting;

/* Takes the place of the handler of SIGURG, which stays the program's. */
void kloom__hosting_catch_signal(void);

/* The end of a task that seceded, and of its thread. */
_Noreturn void kloom__hosting_exit(struct kloom__task *task);

#endif /* KLOOM_HOSTING_H */
