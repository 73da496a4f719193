/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_CARRIER_H
#define KLOOM_CARRIER_H

#include <pthread.h>

/* Made by the manager, which also frees it, once it has joined the thread. */
struct kloom__carrier {
	pthread_t thread;
	char *stack; /* its own, with the guard */
	size_t stack_size;
	struct kloom__carrier *next; /* among those that are leaving */
	int refusal; /* from the module, if it would not have the thread */
};

/* The manager hears of the carrier again when it leaves. */
int kloom__carrier_start(void);
void kloom__carrier_free(struct kloom__carrier *carrier);

#endif /* KLOOM_CARRIER_H */
