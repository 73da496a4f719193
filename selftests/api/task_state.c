// SPDX-License-Identifier: GPL-2.0-only
/* What belongs to a task, and what stays with it when it changes thread. */
#include <fenv.h>

#include "lib/tasks.h"

#define TASKS 8

static atomic_int moves;

/* On the device, a case goes on until tasks have changed thread often enough to prove it. */
static bool needs_more(int round)
{
	return round < 8 || (!on_threads() && moves < 20);
}

/* Waits in each way in turn. A thread that blocks shuffles the others. */
static void wait_somehow(int round)
{
	pid_t thread = real_thread();

	switch (round % 4) {
	case 0:
		CHECK_OK(kloom_yield());
		break;
	case 1:
		CHECK_OK(kloom_sleep(50 * USEC));
		break;
	case 2:
		join(spawn_eager(give_back, NULL));
		break;
	default:
		block_thread(50);
	}
	moves += real_thread() != thread;
}

static void *keep_errno(void *index)
{
	for (int round = 0; needs_more(round); round++) {
		errno = 1000 + (int)as_int(index);
		wait_somehow(round);
		CHECK_EQ(errno, 1000 + as_int(index));
		CHECK_EQ(close(999), -1);
		wait_somehow(round);
		CHECK_EQ(errno, EBADF);
	}
	return NULL;
}

TASK_TEST(errno_follows_the_task, TWO_EXECUTORS)
{
	join_all(spawn_many(TASKS, keep_errno), TASKS);
}

static double third_of(double number)
{
	volatile double dividend = number;

	return dividend / 3;
}

/* fegetround() reads the x87 unit's mode, and the division shows the SSE unit's. */
static void *keep_rounding(void *index)
{
	int mode = as_int(index) % 2 ? FE_UPWARD : FE_DOWNWARD;

	CHECK_OK(fesetround(mode));
	for (int round = 0; needs_more(round); round++) {
		wait_somehow(round);
		CHECK_EQ(fegetround(), mode);
		CHECK_EQ(third_of(1) + third_of(-1) > 0, mode == FE_UPWARD);
	}
	return NULL;
}

TASK_TEST(rounding_mode_follows_the_task, TWO_EXECUTORS)
{
	join_all(spawn_many(TASKS, keep_rounding), TASKS);
	CHECK_EQ(fegetround(), FE_TONEAREST);
}

TASK_TEST(failing_calls_leave_errno_alone, DEFAULT_CONFIG)
{
	struct sockaddr_in address;
	int closed_port = tcp_socket();
	int client = tcp_socket();
	int pipe_ends[2];

	bind_loopback(closed_port, &address);
	CHECK_SYS(pipe(pipe_ends));
	errno = EDOM;
	CHECK_EQ(read_byte(pipe_ends[0], soon()), -ETIME);
	CHECK_EQ(read_byte(-1, KLOOM_NEVER), -EBADF);
	CHECK_OK(kloom_close(pipe_ends[0]));
	CHECK_EQ(kloom_close(pipe_ends[0]), -EBADF);
	CHECK_EQ(kloom_write(pipe_ends[1], "x", 1, KLOOM_NEVER), -EPIPE);
	CHECK_EQ(kloom_accept(pipe_ends[1], NULL, NULL, KLOOM_NEVER), -ENOTSOCK);
	CHECK_EQ(kloom_connect(client, (struct sockaddr *)&address, sizeof(address), KLOOM_NEVER),
		 -ECONNREFUSED);
	CHECK_EQ(kloom_join(0, NULL, KLOOM_NEVER), -ESRCH);
	CHECK(kloom_strerror(-100000));
	CHECK_EQ(errno, EDOM);
}

static void *stay_on_thread(void *index)
{
	static __thread intptr_t owner;
	pid_t thread = real_thread();

	owner = as_int(index);
	for (int i = 0; i < 10; i++) {
		compute(2 * SHORT_SLICE);
		block_thread(100);
		CHECK_OK(kloom_spawn(NULL, NULL, give_back, NULL));
		CHECK(!kloom_cancelled());
		CHECK_EQ(real_thread(), thread);
		CHECK_EQ(*(volatile intptr_t *)&owner, index);
	}
	return NULL;
}

TASK_TEST(a_shared_task_keeps_its_thread_until_it_waits, TWO_EXECUTORS, .slice = SHORT_SLICE,
	  .flags = KLOOM_SHARED_TLS)
{
	join_all(spawn_many(TASKS, stay_on_thread), TASKS);
	CHECK(on_threads() || stats().handoffs > 0);
}

/* On x86-64 the two types are the work of two units, each with flags of its own. */
static void *keep_exception_flags(void *index)
{
	int own = as_int(index) % 2 ? FE_DIVBYZERO : 0;
	volatile long double wide = 0;
	volatile double narrow = 0;

	CHECK_EQ(fetestexcept(FE_DIVBYZERO | FE_INVALID), FE_INVALID);
	CHECK_OK(feclearexcept(FE_ALL_EXCEPT));
	if (as_int(index) % 4 == 1)
		wide = 1 / wide;
	if (as_int(index) % 4 == 3)
		narrow = 1 / narrow;
	for (int round = 0; needs_more(round); round++) {
		wait_somehow(round);
		CHECK_EQ(fetestexcept(FE_DIVBYZERO | FE_INVALID), own);
	}
	return NULL;
}

TASK_TEST(exception_flags_are_inherited_and_then_follow_the_task, TWO_EXECUTORS)
{
	volatile long double zero = 0;

	zero /= zero;
	join_all(spawn_many(TASKS, keep_exception_flags), TASKS);
	CHECK_OK(kloom_bind());
	join_all(spawn_many(TASKS, keep_exception_flags), TASKS);
	CHECK_EQ(fetestexcept(FE_DIVBYZERO | FE_INVALID), FE_INVALID);
}

TEST_HARNESS_MAIN
