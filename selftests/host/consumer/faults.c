// SPDX-License-Identifier: GPL-2.0-only
/* Usage: faults none|race|use-after-free|frame. Several tasks keep a total, with that one fault. */
#include <kloom.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TASKS 4

static const char *fault;
static struct kloom_mutex mutex;

static int add_to_total(void *arg)
{
	bool locks = strcmp(fault, "race") != 0;
	long *total = arg;
	int error = 0;

	for (int i = 0; i < 50 && !error; i++) {
		if (locks)
			kloom_mutex_enter(&mutex);
		++*total;
		if (locks)
			kloom_mutex_unlock(&mutex);
		error = kloom_sleep(100 * KLOOM_MICROSECOND);
	}
	return error;
}

/* Touches only the far end of a frame that is larger than a stack and its guard together. */
static __attribute__((noinline)) int leap_over_the_guard(void)
{
	volatile char frame[400 << 10];

	frame[0] = 1;
	return frame[0];
}

static void *keep_total(void *unused)
{
	long *volatile total = calloc(1, sizeof(*total));
	struct kloom_group *group;

	if (!total || kloom_group_new(&group, NULL))
		abort();
	for (int i = 0; i < TASKS; i++)
		if (kloom_group_spawn(group, NULL, add_to_total, total, KLOOM_NEVER))
			abort();
	if (kloom_group_wait(group, KLOOM_NEVER))
		abort();
	printf("%ld\n", *total);
	free(total);
	if (!strcmp(fault, "use-after-free"))
		add_to_total(total);
	if (!strcmp(fault, "frame"))
		leap_over_the_guard();
	return unused;
}

int main(int argc, char **argv)
{
	int error;

	fault = argc > 1 ? argv[1] : "none";
	error = kloom_run(NULL, keep_total, NULL, NULL);
	if (error)
		fprintf(stderr, "faults: %s\n", kloom_strerror(error));
	return error != 0;
}
