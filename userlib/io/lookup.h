/* SPDX-License-Identifier: MIT */
/* One call of getaddrinfo(), with a deadline. */
#ifndef KLOOM_LOOKUP_H
#define KLOOM_LOOKUP_H

#include <netdb.h>
#include <pthread.h>

#include "userlib/base/record.h"

/* The caller holds one reference. If the look-up has a thread, that thread holds another. */
struct kloom__lookup {
	/* The caller fills these in. */
	struct addrinfo hints;
	char host[NI_MAXHOST], service[NI_MAXSERV];

	struct addrinfo *found;
	int error;
	struct kloom_chan *ended; /* is closed once found and error are set */
	atomic_uint references;
	pthread_t thread;
	struct kloom__hook caller_died;

	/* These are under the lock of the list of abandoned look-ups. */
	struct kloom__link link;
	bool finished;
};

/* NULL if there is no memory. */
struct kloom__lookup *kloom__lookup_new(void);
void kloom__lookup_put(struct kloom__lookup *lookup);

/* Waits. Gives 0 once found is set. It may change errno. */
int kloom__lookup_run(struct kloom__lookup *lookup, int64_t deadline);

/* For the child of a fork, which has none of the threads. */
void kloom__lookups_forget(void);

#endif /* KLOOM_LOOKUP_H */
