// SPDX-License-Identifier: GPL-2.0-only
/* What classes promise, apart from a prompt request: shares by weight, and no wait behind a lock. */
#include "load.h"
#include "workloads.h"

#define PIECE (50 * MICROSECOND)
#define HELD (3 * MILLISECOND)
#define REQUEST_PERIOD (20 * MILLISECOND)
#define CLASSES 3

static atomic_long pieces[CLASSES];

static void *compute_for(void *id)
{
	task_sleep_until(load_start);
	for (; load_goes_on(); pieces[(intptr_t)id]++)
		burn(PIECE);
	return NULL;
}

/* The lighter a class, the more tasks it has. Reports each one's "work" for a weight of 1,000. */
void classes_compete(void)
{
	static const unsigned int weights[CLASSES] = { 100, 200, 500 };
	long before[CLASSES];

	load_start = now() + LOAD_LEAD;
	for (int id = 0; id < CLASSES; id++) {
		task_new_class(NULL, weights[id]);
		for (long i = 0; i < size >> id; i++)
			task_start(compute_for, id);
	}
	task_sleep_until(load_start + operations * MILLISECOND / 3);
	for (int id = 0; id < CLASSES; id++)
		before[id] = pieces[id];
	task_sleep_until(now() + operations * MILLISECOND);
	for (int id = 0; id < CLASSES; id++)
		report("work", (pieces[id] - before[id]) * 1000 / weights[id]);
	finish();
}

/* What the holder has yet to compute before it unlocks. */
static _Atomic int64_t left;

static void *hold_lock(void *unused)
{
	task_sleep_until(load_start);
	while (load_goes_on()) {
		task_mutex.take();
		for (left = HELD; left; left -= PIECE)
			burn(PIECE);
		task_mutex.release();
	}
	return unused;
}

static void *compute_beside(void *unused)
{
	task_sleep_until(load_start);
	for (load_begun++; load_goes_on(); load_work++)
		burn(MILLISECOND);
	return unused;
}

/* It comes only while the lock is held. */
static int64_t pass_through_lock(void)
{
	int64_t due;

	do
		task_sleep_until(now() + REQUEST_PERIOD);
	while (!left && load_goes_on());
	due = now() + left;
	task_mutex.take();
	task_mutex.release();
	return now() - due;
}

void requests_behind_holder(void)
{
	load_launch(compute_beside, LOAD_LEAD);
	task_new_class("batch", 10);
	for (long i = 0; i < size; i++)
		task_start(compute_beside, 0);
	task_start(hold_lock, 0);
	task_new_class("requests", 1000);
	load_watch(pass_through_lock, 0);
}
