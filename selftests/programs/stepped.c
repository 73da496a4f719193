// SPDX-License-Identifier: GPL-2.0-only
/* For a debugger to step through: 41 tasks in one function, which waits in every way. */
#include <kloom.h>

#define TASKS 41
#define FIRST_CHOSEN 17
#define LAST_CHOSEN 18
#define ROUNDS 3

static struct kloom_mutex mutex;
static _Atomic int chosen = FIRST_CHOSEN;

static void *echo(void *fd)
{
	(void)kloom_sleep(KLOOM_MILLISECOND);
	(void)kloom_write((int)(intptr_t)fd, "x", 1, KLOOM_NEVER);
	return NULL;
}

static int nap(int me)
{
	(void)kloom_sleep(200 * KLOOM_MILLISECOND); /* nap */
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
	do {
		bool mine = me == chosen;

		if (mine)
			chosen_task_starts();
		(void)kloom_sleep(200 * KLOOM_MILLISECOND); /* sleep */
		kloom_mutex_enter(&mutex); /* lock */
		kloom_yield(); /* yield */
		kloom_mutex_unlock(&mutex); /* unlock */
		kloom_spawn(&child, &eager, echo, (void *)(intptr_t)fds[1]); /* spawn */
		(void)kloom_read(fds[0], &byte, 1, KLOOM_NEVER); /* read */
		(void)kloom_join(child, NULL, KLOOM_NEVER); /* join */
		nap(me); /* call */
		for (int i = 0; i < ROUNDS; i++) /* loop */
			kloom_yield(); /* body */
		chosen += mine; /* last */
	} while (chosen <= LAST_CHOSEN);
	return NULL;
}

static void *start(void *unused)
{
	const struct kloom_attr own_tls = { .flags = KLOOM_OWN_TLS };

	for (intptr_t i = 0; i < TASKS; i++)
		kloom_spawn(NULL, i % 6 ? NULL : &own_tls, work, (void *)i);
	return unused;
}

int main(void)
{
	return kloom_run(&(struct kloom_config){ .executors = 2 }, start, NULL, NULL) != 0;
}
