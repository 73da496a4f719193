// SPDX-License-Identifier: GPL-2.0-only
/* The workers as pthreads, with nothing of kloom in the program. */
#include <error.h>
#include <pthread.h>

#include "workers.h"

static pthread_attr_t attributes;

uint64_t start_worker(void *(*function)(void *), void *argument)
{
	pthread_t thread;
	int failure = pthread_create(&thread, &attributes, function, argument);

	if (failure)
		error(1, failure, "pthread_create");
	return thread;
}

void join_worker(uint64_t worker)
{
	int failure = pthread_join(worker, NULL);

	if (failure)
		error(1, failure, "pthread_join");
}

int main(void)
{
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	run_workers(NULL);
	return 1;
}
