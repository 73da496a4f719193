// SPDX-License-Identifier: GPL-2.0-only
/* For a debugger to step through: 41 tasks in one function, which waits in every way. */
#include <kloom.h>

#define TASKS 41
#define CHOSEN 17
#define ROUNDS 3

static struct kloom_mutex mutex;
static _Atomic bool done;

static void *echo(void *fd)
{
	kloom_sleep(KLOOM_MILLISECOND);
	kloom_write((int)(intptr_t)fd, "x", 1, KLOOM_NEVER);
	return NULL;
}

static int nap(int me)
{
	kloom_sleep(200 * KLOOM_MILLISECOND); /* nap */
	return me;
}

static void chosen_task_starts(void)
{
}

static void *work(void *index)
{
	const struct kloom_attr eager = { .flags = KLOOM_EAGER };
	int me = (int)(intptr_t)index, fds[2];
	kloom_task_t child;
	char byte;

	socketpair(AF_UNIX, SOCK_STREAM, 0, fds);
	if (me == CHOSEN)
		chosen_task_starts();
	do {
		kloom_sleep(200 * KLOOM_MILLISECOND); /* sleep */
		kloom_mutex_enter(&mutex); /* lock */
		kloom_yield(); /* yield */
		kloom_mutex_unlock(&mutex); /* unlock */
		kloom_spawn(&child, &eager, echo, (void *)(intptr_t)fds[1]); /* spawn */
		kloom_read(fds[0], &byte, 1, KLOOM_NEVER); /* read */
		kloom_join(child, NULL, KLOOM_NEVER); /* join */
		nap(me); /* call */
		for (int i = 0; i < ROUNDS; i++) /* loop */
			kloom_yield(); /* body */
		done |= me == CHOSEN; /* last */
	} while (!done);
	return NULL;
}

static void *start(void *unused)
{
	for (intptr_t i = 0; i < TASKS; i++)
		kloom_spawn(NULL, NULL, work, (void *)i);
	return unused;
}

int main(void)
{
	return kloom_run(&(struct kloom_config){ .executors = 2 }, start, NULL, NULL) != 0;
}
