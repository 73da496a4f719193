/* SPDX-License-Identifier: MIT */
/*
 * How a worker sleeps, and is roused. It calls kloom__worker_look(), looks for a reason to go on,
 * and without one sleeps. Whoever makes a reason rouses it afterwards, so none is missed.
 */
#ifndef KLOOM_THREADS_SLEEP_H
#define KLOOM_THREADS_SLEEP_H

#include "userlib/base/handler.h"
#include "worker.h"

extern struct kloom__handler kloom__rouse_handler;

void kloom__worker_look(struct kloom__worker *worker);

/*
 * Until the deadline, a rousing or a signal, or until a descriptor is ready. Gives how many are, or
 * an error of ppoll(2).
 */
int kloom__worker_sleep(struct kloom__worker *worker, struct pollfd *fds, uint32_t nr_fds,
			int64_t deadline);

/* Safe in a signal handler. It never interrupts a system call of the task's own. */
void kloom__worker_rouse(struct kloom__worker *worker);

/* The same, but first notes for the worker what has happened by now, since it may run much later. */
void kloom__worker_rouse_for_cancel(struct kloom__worker *worker);

#endif /* KLOOM_THREADS_SLEEP_H */
