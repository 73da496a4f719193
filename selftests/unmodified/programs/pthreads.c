// SPDX-License-Identifier: GPL-2.0-only
/*
 * pthreads create COUNT: prints the nanoseconds that it takes to create a thread and join it, for
 * the main thread and for a created one.
 * pthreads sleep COUNT: prints how many threads, of COUNT, it could have asleep at once.
 */
#include <err.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "elapsed.h"

static long count;
static atomic_long asleep;

static void *run_thread(void *(*fn)(void *), void *arg)
{
	pthread_t thread;
	void *result;

	if (pthread_create(&thread, NULL, fn, arg) || pthread_join(thread, &result) ||
	    result != arg)
		errx(1, "a thread failed");
	return result;
}

static void *give_back(void *arg)
{
	return arg;
}

static void *time_threads(void *label)
{
	run_thread(give_back, label);
	elapsed();
	for (long i = 0; i < count; i++)
		run_thread(give_back, (void *)i);
	printf("%s %ld\n", (char *)label, elapsed() / count);
	return label;
}

static void *sleep_on(void *arg)
{
	asleep++;
	sleep(36000);
	asleep--;
	return arg;
}

static void start_sleepers(void)
{
	pthread_t thread;
	long started = 0;

	while (started < count && !pthread_create(&thread, NULL, sleep_on, NULL))
		started++;
	while (asleep < started)
		usleep(10000);
	printf("asleep %ld\n", started);
}

int main(int argc, char **argv)
{
	count = argc == 3 ? atol(argv[2]) : 0;
	if (count > 0 && !strcmp(argv[1], "create")) {
		time_threads("by_main");
		run_thread(time_threads, "by_thread");
	} else if (count > 0 && !strcmp(argv[1], "sleep")) {
		start_sleepers();
	} else {
		errx(2, "usage: pthreads create|sleep COUNT");
	}
	return 0;
}
