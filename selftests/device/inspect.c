// SPDX-License-Identifier: GPL-2.0-only
/* KLOOM_IOC_TASKS, the counters, and backtrace(). */
#include <execinfo.h>

#include "lib/look.h"
#include "lib/system.h"
#include "lib/tasks.h"
#include "userlib/backend/device/carrier/entry.h"
#include "userlib/core/slot.h"

/* Several of the slowest kernel ticks. */
#define TICKS (50 * KLOOM_MILLISECOND)

TASK_TEST(pages_give_each_task_once, ONE_COOPERATIVE)
{
	kloom_task_t tasks[200];
	struct kloom_ioc_task entries[7];
	struct kloom_ioc_tasks page = page_for(entries, 7);
	int seen = 0, count;

	tasks[0] = kloom_self();
	for (int i = 1; i < 200; i++)
		tasks[i] = spawn_eager(sleep_for_ever, NULL);
	while ((count = list(&page)) > 0)
		for (int i = 0; i < count; i++)
			CHECK_EQ(entries[i].id, tasks[seen++]);
	CHECK_EQ(count, 0);
	CHECK_EQ(seen, 200);
	CHECK_EQ(page.owner, getpid());
	page.slot = UINT32_MAX;
	CHECK_EQ(list(&page), 0);
	for (int i = 1; i < 200; i++)
		CHECK_OK(kloom_cancel(tasks[i]));
}

TASK_TEST(bad_requests_are_refused, ONE_COOPERATIVE)
{
	struct kloom_ioc_task entry;
	struct kloom_ioc_tasks pages[5];

	for (int i = 0; i < 5; i++)
		pages[i] = page_for(&entry, 1);
	pages[0].flags = 1;
	pages[1].reserved = 1;
	pages[2].nr_entries = 0;
	pages[3].entry_size = KLOOM_TASK_SIZE_VER0 - 1;
	pages[4].entry_size = UINT32_MAX;
	for (int i = 0; i < 5; i++)
		CHECK_EQ(list(&pages[i]), -EINVAL);
	pages[0] = page_for(NULL, 1);
	CHECK_EQ(list(&pages[0]), -EFAULT);
	CHECK_EQ(list(NULL), -EFAULT);
}

TASK_TEST(a_newer_callers_fields_are_zeroed, ONE_COOPERATIVE)
{
	struct {
		struct kloom_ioc_task entry;
		uint64_t newer;
	} longer = { .newer = 1 };
	struct kloom_ioc_tasks page = page_for(&longer, 1);

	page.entry_size = sizeof(longer);
	CHECK_EQ(list(&page), 1);
	CHECK_EQ(longer.newer, 0);
}

static void *sleep_bound(void *unused)
{
	CHECK_OK(kloom_bind());
	started = real_thread();
	(void)kloom_sleep_until(KLOOM_NEVER);
	return unused;
}

TASK_TEST(each_state_is_told_apart, ONE_COOPERATIVE)
{
	kloom_task_t task = spawn(sleep_bound, NULL);

	CHECK_EQ(look_at(kloom_self()).state, KLOOM_STATE_RUNNING);
	CHECK_EQ(look_at(kloom_self()).tid, real_thread());
	CHECK_EQ(look_at(kloom_self()).sp, 0);
	CHECK_EQ(look_at(task).state, KLOOM_STATE_QUEUED);
	CHECK_EQ(look_at(task).switches, 0);
	CHECK_OK(kloom_yield());
	CHECK_EQ(look_at(task).state, KLOOM_STATE_WAITING);
	CHECK_EQ(look_at(task).switches, 1);
	CHECK_EQ(look_at(task).tid, started);
	CHECK_EQ(look_at(task).sp, (uintptr_t)kloom__task_find(task)->sp);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(look_at(task).state, KLOOM_STATE_QUEUED);
}

/* The spinner ends only once its time is counted, and all the while one task waits and one queues. */
TASK_TEST(time_goes_to_the_right_account, ONE_COOPERATIVE)
{
	kloom_task_t waiter = spawn_eager(sleep_for_ever, NULL),
		     queuer = spawn(sleep_for_ever, NULL);
	uint64_t waiters = look_at(waiter).cpu_time, before = look_at(kloom_self()).cpu_time;

	/* CPU time is exact, and the other times may be a tick behind it. */
	while (look_at(kloom_self()).cpu_time < before + 2 * TICKS)
		;
	CHECK_GE(look_at(waiter).state_time, TICKS);
	CHECK_EQ(look_at(waiter).cpu_time, waiters);
	CHECK_GE(look_at(queuer).queued_time, TICKS);
	CHECK_OK(kloom_yield());
	CHECK_GE(stats().queued_time, TICKS);

	/* Neither a blocking call nor a wait counts as running. */
	before = look_at(kloom_self()).cpu_time;
	block_thread(4 * TICKS / 1000);
	CHECK_OK(kloom_sleep(4 * TICKS));
	CHECK_LT(look_at(kloom_self()).cpu_time - before, 3 * TICKS);
	CHECK_OK(kloom_cancel(waiter));
	CHECK_OK(kloom_cancel(queuer));
}

/* Gives how often it was counted as blocking, beyond the times that its thread did sleep. */
static void *lose_executor_while_spinning(void *unused)
{
	uint64_t counted;
	struct rusage before, after;
	sigset_t urgent;

	(void)unused;
	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &urgent, NULL));
	CHECK_SYS(getrusage(RUSAGE_THREAD, &before));
	counted = look_at(kloom_self()).handoffs;
	/* The task that releases it can run only once this one has lost the executor. */
	spin(NULL);
	counted = look_at(kloom_self()).handoffs - counted;
	CHECK_SYS(getrusage(RUSAGE_THREAD, &after));
	CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &urgent, NULL));
	return as_ptr((intptr_t)counted - (after.ru_nvcsw - before.ru_nvcsw));
}

/* Otherwise `kloom top` would report the task as blocking. */
TASK_TEST(task_that_would_not_stop_has_not_blocked, ONE_EXECUTOR)
{
	for (int round = 0; round < 3; round++) {
		kloom_task_t spinner = spawn(lose_executor_while_spinning, NULL);

		AWAIT(started > round);
		released = true;
		CHECK_LE(join(spinner), 0);
		released = false;
	}
}

static void *yield_wait_and_end(void *unused)
{
	kloom_yield();
	kloom_bind();
	block_thread(1);
	(void)kloom_sleep(1000);
	return unused;
}

static void *churn(void *unused)
{
	for (int i = 0; i < scaled(200); i++)
		join(spawn(yield_wait_and_end, NULL));
	finished++;
	return unused;
}

/* Bound tasks take their threads with them, so this is for KASAN to watch. */
TASK_TEST(tasks_and_threads_may_come_and_go_meanwhile, TWO_EXECUTORS)
{
	struct kloom_ioc_task entries[16];

	spawn(churn, NULL);
	spawn(churn, NULL);
	while (finished < 2) {
		struct kloom_ioc_tasks page = page_for(entries, 16);

		for (int count = list(&page); count-- > 0;) {
			CHECK_GT(entries[count].id, KLOOM_SLOT_MASK);
			CHECK_LT(entries[count].executor, 2);
		}
		kloom_yield();
	}
}

static void *take_backtrace(void *unused)
{
	void *frames[16];
	int depth;

	kloom_yield();
	depth = backtrace(frames, 16);
	CHECK_GE(depth, 3);
	CHECK_LT(depth, 5);
	CHECK_EQ(frames[depth - 2], __builtin_return_address(0));
	CHECK_LT((uintptr_t)frames[depth - 1] - (uintptr_t)kloom__task_entry, 8);
	return unused;
}

TASK_TEST(backtrace_ends_at_the_tasks_entry, DEFAULT_CONFIG)
{
	join(spawn(take_backtrace, NULL));
}

TASK_TEST(fdinfo_has_the_counters, ONE_COOPERATIVE)
{
	const char *path = FORMAT("/proc/self/fdinfo/%d", kloom__device);

	join(spawn(give_back, NULL));
	CHECK_EQ(read_field(path, "kloom-tasks:"), 1);
	CHECK_EQ(read_field(path, "kloom-switches:"), stats().switches);
}

TEST_HARNESS_MAIN
