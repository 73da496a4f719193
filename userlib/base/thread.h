/* SPDX-License-Identifier: MIT */
/* What the library keeps for each thread. A function that uses it must not wait. */
#ifndef KLOOM_THREAD_H
#define KLOOM_THREAD_H

#include "record.h"

struct kloom__thread {
	/* The stub knows where these two are. */
	struct kloom__task *current;
	int *errno_at;

	struct kloom__task *ended; /* its stack is in use until this thread switches away */
	volatile bool parking, must_park; /* shared with the handler that preempts */
	struct kloom__task plain;
};

extern __thread struct kloom__thread kloom__thread __attribute__((tls_model("initial-exec")));

void kloom__thread_prepare(void);

#endif /* KLOOM_THREAD_H */
