/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_RESCUER_H
#define KLOOM_RESCUER_H

#include "kloom.h"

/*
 * For the manager's signal handler. Starts a thread that gives the task one turn. It takes no lock,
 * and need not report a failure, since the module asks again.
 */
void kloom__rescuer_start(kloom_task_t task);

/* For the manager, once the runtime has finished. */
void kloom__rescuers_await(void);

#endif /* KLOOM_RESCUER_H */
