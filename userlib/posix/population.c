// SPDX-License-Identifier: MIT
/* Counts the program's pthreads, whether they are tasks or threads. */
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>

#include "population.h"

static atomic_uint population;
static atomic_bool is_ours_to_end;
static pthread_key_t key;

void take_over_population(void)
{
	is_ours_to_end = true;
}

void count_birth(void)
{
	population++;
}

void count_death(void)
{
	if (!--population && is_ours_to_end)
		exit(0);
}

static void await_last_round(void *round)
{
	if ((uintptr_t)round < PTHREAD_DESTRUCTOR_ITERATIONS)
		pthread_setspecific(key, (char *)round + 1);
	else
		count_death();
}

void count_own_death_later(void)
{
	pthread_setspecific(key, (void *)1);
}

void begin_population(void)
{
	static bool has_key;

	has_key = has_key || !pthread_key_create(&key, await_last_round);
	population = 1;
	is_ours_to_end = false;
	count_own_death_later();
}
