// SPDX-License-Identifier: GPL-2.0-only
/* Dense deadlines. Only where time is a count of instructions can interrupts come this fast. */
/* vm: --icount */
/* kernels: 6.12 */
#include "lib/system.h"
#include "lib/tasks.h"

#define SLEEPERS 4000
#define SPACING (4 * USEC)
#define MIN_REST (10 * USEC)

static int64_t first_deadline;

static void *sleep_in_line(void *index)
{
	started++;
	return as_ptr(kloom_sleep_until(first_deadline + as_int(index) * SPACING));
}

/* Otherwise the interrupts of preemption would be counted too. */
TASK_TEST(interrupts_leave_a_rest_between_them, ONE_COOPERATIVE)
{
	kloom_task_t *tasks;
	long before;

	first_deadline = kloom_now() + 10 * SEC;
	tasks = spawn_many(SLEEPERS, sleep_in_line);
	AWAIT(started == SLEEPERS);
	CHECK_OK(kloom_sleep_until(first_deadline - 50 * MSEC));
	before = timer_interrupts();
	CHECK_EQ(join_all(tasks, SLEEPERS), 0);
	CHECK_LT(timer_interrupts() - before, SLEEPERS * SPACING / MIN_REST);
}

TEST_HARNESS_MAIN
