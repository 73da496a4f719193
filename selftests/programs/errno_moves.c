// SPDX-License-Identifier: GPL-2.0-only
/* Sets errno, waits, and looks at it again on another thread. host/compilers.sh builds this. */
#include <kloom.h>
#include <stdlib.h>

#include "lib/check.h"

static struct kloom_chan *chan;

/* Takes over the first task's thread, and overwrites errno there. */
static void *usurp(void *unused)
{
	(void)unused;
	CHECK_OK(kloom_bind());
	errno = EBADF;
	CHECK_OK(kloom_chan_send(chan, NULL, KLOOM_NEVER));
	CHECK_OK(kloom_chan_recv(chan, NULL, KLOOM_NEVER));
	CHECK_EQ(errno, EBADF);
	kloom_unbind();
	return NULL;
}

static void *move_about(void *unused)
{
	(void)unused;
	for (int round = 0; round < 10; round++) {
		pid_t before = gettid();
		kloom_task_t task;

		CHECK_OK(kloom_spawn(&task, NULL, usurp, NULL));
		errno = 1000 + round;
		CHECK_OK(kloom_chan_recv(chan, NULL, KLOOM_NEVER));
		CHECK_NE(gettid(), before);
		CHECK_EQ(errno, 1000 + round);
		/* libc sets the new thread's errno, and that is the one that must be read. */
		CHECK_EQ(chdir(""), -1);
		CHECK_EQ(errno, ENOENT);
		CHECK_OK(kloom_chan_send(chan, NULL, KLOOM_NEVER));
		CHECK_OK(kloom_join(task, NULL, KLOOM_NEVER));
	}
	return NULL;
}

int main(void)
{
	const struct kloom_config config = { .executors = 1,
					     .flags = KLOOM_COOPERATIVE | KLOOM_SHARED_TLS };

	CHECK_OK(kloom_chan_new(&chan, 0, 0));
	CHECK_OK(kloom_run(&config, move_about, NULL, NULL));
	return 0;
}
