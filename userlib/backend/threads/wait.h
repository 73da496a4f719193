/* SPDX-License-Identifier: MIT */
/* Waits for a wake, for time and for descriptors. */
#ifndef KLOOM_THREADS_WAIT_H
#define KLOOM_THREADS_WAIT_H

#include "watch.h"

/*
 * As the operation wait, but the caller has begun a watch for each descriptor, and they are not
 * polled before the first sleep.
 */
long kloom__threads_await(struct kloom__worker *worker, const struct kloom__wait_args *args,
			  const struct kloom__watch *watches);

long kloom__threads_wait(const struct kloom__wait_args *args);

#endif /* KLOOM_THREADS_WAIT_H */
