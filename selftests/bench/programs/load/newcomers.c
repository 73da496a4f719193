// SPDX-License-Identifier: GPL-2.0-only
/* A short task is spawned just after many spinners, which the scheduler has not yet seen run. */
#include "load.h"
#include "workloads.h"

static void *spin_at_once(void *unused)
{
	for (load_begun++; load_goes_on();)
		burn(MILLISECOND);
	return unused;
}

/* The wait counts from the first spawn, since the spinners may delay the spawner as well. */
static void *arrive_new(void *unused)
{
	load_sample(now() - load_start);
	load_finish();
	return unused;
}

void newcomer_is_spawned(void)
{
	load_launch(spin_at_once, 0);
	task_start(arrive_new, 0);
}
