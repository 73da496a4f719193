// SPDX-License-Identifier: GPL-2.0-only
/* A library that needs a real thread while the loader holds its lock. */
#include <pthread.h>
#include <signal.h>

static void take_signal(int)
{
}

__attribute__((constructor)) static void demand()
{
	static pthread_mutex_t mutex;
	pthread_mutexattr_t attr;

	signal(SIGUSR1, take_signal);
	raise(SIGUSR1);
	pthread_mutexattr_init(&attr);
	pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&mutex, &attr);
	pthread_mutex_lock(&mutex);
	pthread_mutex_unlock(&mutex);
}
