/* SPDX-License-Identifier: MIT */
/*
 * How a worker sleeps, and is notified. The worker calls kloom__worker_prepare_to_sleep(), checks
 * whether its wait is over, and sleeps if it is not. Whoever ends the wait notifies the worker
 * afterwards, so no wake-up is lost.
 */
#ifndef KLOOM_THREADS_SLEEP_H
#define KLOOM_THREADS_SLEEP_H

#include "userlib/base/handler.h"
#include "worker.h"

extern struct kloom__handler kloom__notify_handler;

void kloom__worker_prepare_to_sleep(struct kloom__worker *worker);

/*
 * Sleeps until the deadline, a notification or a signal, or until a descriptor is ready. Gives how
 * many descriptors are ready, or an error of ppoll(2).
 */
int kloom__worker_sleep(struct kloom__worker *worker, struct pollfd *fds, uint32_t nr_fds,
			int64_t deadline);

/* Safe in a signal handler. It never interrupts a system call of the task's own. */
void kloom__worker_notify(struct kloom__worker *worker);

/*
 * The same for a cancel. It records the time, and whether a descriptor was ready. The worker may
 * run much later, and must know what came first.
 */
void kloom__worker_notify_of_cancel(struct kloom__worker *worker);

#endif /* KLOOM_THREADS_SLEEP_H */
