// SPDX-License-Identifier: GPL-2.0-only
/*
 * The last case of preempt.c at full size.
 * slow: 700
 */
#include "lib/computing.h"

FIXTURE(backlog){};
FIXTURE_SETUP(backlog)
{
}

FIXTURE_TEARDOWN(backlog)
{
}

TEST_F_TIMEOUT(backlog, ten_thousand_computing_tasks_need_few_threads, 300)
{
	check_computing_tasks(10000);
}

TEST_HARNESS_MAIN
