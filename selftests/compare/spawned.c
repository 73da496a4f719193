// SPDX-License-Identifier: GPL-2.0-only
/* The workers as default tasks of a kloom program. */
#include <err.h>
#include <kloom.h>

#include "workers.h"

static void check(int result, const char *call)
{
	if (result)
		errx(1, "%s: %s", call, kloom_strerror(result));
}

uint64_t start_worker(void *(*function)(void *), void *argument)
{
	kloom_task_t task;

	check(kloom_spawn(&task, NULL, function, argument), "kloom_spawn");
	return task;
}

void join_worker(uint64_t worker)
{
	check(kloom_join(worker, NULL, KLOOM_NEVER), "kloom_join");
}

int main(void)
{
	struct kloom_config config = { .stack_size = STACK_SIZE };

	check(kloom_run(&config, run_workers, NULL, NULL), "kloom_run");
	return 1;
}
