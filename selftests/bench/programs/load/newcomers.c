// SPDX-License-Identifier: GPL-2.0-only
/* One short task, just behind a crowd that has given no sign yet of being long. */
#include "load.h"
#include "workloads.h"

static void *spin_at_once(void *unused)
{
	for (load_begun++; load_goes_on();)
		burn(MILLISECOND);
	return unused;
}

static void *wake_and_spin(void *unused)
{
	task_sleep_until(load_start);
	return spin_at_once(unused);
}

static void *arrive_by_waking(void *unused)
{
	int64_t due = load_start + MILLISECOND;

	task_sleep_until(due);
	load_sample(now() - due);
	load_finish();
	return unused;
}

void newcomer_wakes(void)
{
	load_launch(wake_and_spin, LOAD_LEAD);
	task_start(arrive_by_waking, 0);
}

/* The wait counts from the first spawn, since the crowd may hold up the spawner as well. */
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
