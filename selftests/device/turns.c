// SPDX-License-Identifier: GPL-2.0-only
/* Ordinary loads in which one task could starve another. Time is counted in instructions. */
/* vm: --icount */
/* kernels: 6.1 6.12 */
#include "lib/look.h"
#include "lib/tasks.h"

#define SAMPLES 51

static void release(kloom_task_t *tasks, int count)
{
	released = true;
	join_all(tasks, count);
}

static void *read_cached_file(void *fd)
{
	char buffer[1 << 16];

	while (!released)
		CHECK_EQ(pread((int)as_int(fd), buffer, sizeof(buffer), 0), sizeof(buffer));
	return NULL;
}

TASK_TEST(a_class_gets_its_share_beside_tasks_that_live_in_system_calls, ONE_EXECUTOR)
{
	struct kloom_attr foreground = { 0 }, background = { 0 };
	int fd = CHECK_SYS(memfd_create("cached", 0));
	kloom_task_t spinner;

	CHECK_SYS(fallocate(fd, 0, 0, 1 << 16));
	CHECK_OK(kloom_class_new(&foreground.class_id, NULL, 100));
	CHECK_OK(kloom_class_new(&background.class_id, NULL, 10));
	for (int i = 0; i < 4; i++)
		spawn_with(&background, read_cached_file, as_ptr(fd));
	spinner = spawn_with(&foreground, spin, NULL);
	CHECK_OK(kloom_sleep(200 * MSEC));
	CHECK_GE(look_at(spinner).cpu_time, 200 * MSEC * 85 / 100);
	released = true;
}

static atomic_long rounds;

static void *do_rounds(void *unused)
{
	for (; !released; rounds++)
		count_to(1000);
	return unused;
}

static long rounds_in(int64_t duration)
{
	long before = rounds;

	CHECK_OK(kloom_sleep(duration));
	return rounds - before;
}

static void *poll_by_naps(void *unused)
{
	while (!released)
		CHECK_OK(kloom_sleep(20 * USEC));
	return unused;
}

TASK_TEST(a_task_that_computes_gets_work_done_beside_four_that_poll, ONE_EXECUTOR)
{
	kloom_task_t *pollers;
	long alone;

	spawn(do_rounds, NULL);
	alone = rounds_in(100 * MSEC);
	pollers = spawn_many(4, poll_by_naps);
	CHECK_GE(rounds_in(100 * MSEC), alone / 5);
	release(pollers, 4);
}

TASK_TEST(a_sleep_until_a_time_that_has_passed_keeps_its_turn, ONE_EXECUTOR, .flags = KLOOM_OWN_TLS)
{
	uint64_t switches = look_at(kloom_self()).switches;

	for (int i = 0; i < SAMPLES; i++)
		CHECK_OK(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
					 &(struct timespec){ .tv_nsec = 1 }, NULL));
	CHECK_EQ(look_at(kloom_self()).switches, switches);
}

static pthread_mutex_t hogged = PTHREAD_MUTEX_INITIALIZER;

static void *keep_retaking(void *unused)
{
	while (!released) {
		pthread_mutex_lock(&hogged);
		compute(100 * USEC);
		pthread_mutex_unlock(&hogged);
	}
	return unused;
}

TASK_TEST(a_light_task_gets_a_mutex_that_another_keeps_retaking, ONE_EXECUTOR,
	  .flags = KLOOM_OWN_TLS)
{
	kloom_task_t *hog = spawn_many(1, keep_retaking);

	CHECK_OK(kloom_sleep(20 * MSEC));
	for (int i = 0; i < SAMPLES; i++) {
		int64_t asked;

		CHECK_OK(kloom_sleep(MSEC));
		asked = kloom_now();
		pthread_mutex_lock(&hogged);
		pthread_mutex_unlock(&hogged);
		CHECK_LE(kloom_now() - asked, 5 * MSEC);
	}
	release(hog, 1);
}

static void *produce(void *chan)
{
	for (int i = 0; i < SAMPLES; i++) {
		int64_t made;

		compute(2 * MSEC);
		made = kloom_now();
		CHECK_OK(kloom_chan_send(chan, &made, KLOOM_NEVER));
	}
	return NULL;
}

TASK_TEST(a_light_task_runs_as_soon_as_a_heavy_one_wakes_it, ONE_EXECUTOR, .slice = 100 * MSEC)
{
	struct kloom_chan *chan;
	kloom_task_t producer;
	int ages[SAMPLES];

	CHECK_OK(kloom_chan_new(&chan, sizeof(int64_t), SAMPLES));
	producer = spawn(produce, chan);
	for (int i = 0; i < SAMPLES; i++) {
		int64_t made;

		CHECK_OK(kloom_chan_recv(chan, &made, KLOOM_NEVER));
		ages[i] = (int)(kloom_now() - made);
	}
	CHECK_LE(median(ages, SAMPLES), 100 * USEC);
	join(producer);
	kloom_chan_free(chan);
}

/* The module does not catch this wait, so it blocks the thread. */
static void *block_then_spin(void *index)
{
	sigset_t none;

	CHECK_OK(kloom_sleep(as_int(index) * 5 * MSEC));
	sigemptyset(&none);
	CHECK_EQ(sigtimedwait(&none, NULL, &(struct timespec){ .tv_nsec = MSEC }), -1);
	return spin(NULL);
}

TASK_TEST(a_task_that_is_back_from_a_blocking_call_waits_with_no_thread, ONE_EXECUTOR,
	  .flags = KLOOM_OWN_TLS)
{
	kloom_task_t *spinners = spawn_many(20, block_then_spin);

	AWAIT(started == 20);
	CHECK_GE(stats().handoffs, 10);
	CHECK_LE(stats().threads, 8);
	release(spinners, 20);
}

TEST_HARNESS_MAIN
