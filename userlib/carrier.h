/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_CARRIER_H
#define KLOOM_CARRIER_H

#include <pthread.h>

/* Made by the manager, which also frees it, once it has joined the thread. */
struct kloom__carrier {
	pthread_t thread;
	struct kloom__carrier *next; /* among those that are leaving */
	int refusal; /* from the module, if it would not have the thread */
};

#define KLOOM__CARRIER_STACK_SIZE ((size_t)512 << 10)

void *kloom__carrier_main(void *carrier);

#endif /* KLOOM_CARRIER_H */
