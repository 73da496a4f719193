// SPDX-License-Identifier: GPL-2.0-only
/*
 * The order in which a cooperative runtime runs tasks. These are the only cases of api/ that do not
 * run on threads.
 */
#include "lib/sync.h"

static void need_the_device(void)
{
	if (on_threads())
		skip("threads have no cooperative order");
}

#define ORDER_TEST(name, ...) FIRST_TASK_OF(TEST(name), name, need_the_device(), __VA_ARGS__)

static void *mark_once(void *event)
{
	mark(as_int(event));
	return NULL;
}

static void *mark_around_yield(void *event)
{
	mark_once(event);
	CHECK_OK(kloom_yield());
	mark(toupper((int)as_int(event)));
	return NULL;
}

ORDER_TEST(tasks_start_in_order_when_the_spawner_waits, ONE_COOPERATIVE)
{
	spawn(mark_once, as_ptr('a'));
	spawn(mark_once, as_ptr('b'));
	mark('-');
	join(spawn(mark_once, as_ptr('c')));
	CHECK_STREQ(trail, "-abc");
}

ORDER_TEST(yield_goes_to_the_back_of_the_queue, ONE_COOPERATIVE)
{
	spawn(mark_around_yield, as_ptr('a'));
	spawn(mark_around_yield, as_ptr('b'));
	for (int i = 0; i < 3; i++) {
		CHECK_OK(kloom_yield());
		mark('-');
	}
	CHECK_STREQ(trail, "ab-AB--");
}

ORDER_TEST(eager_task_runs_at_once_and_then_its_spawner, ONE_COOPERATIVE)
{
	spawn(mark_once, as_ptr('q'));
	spawn_eager(mark_around_yield, as_ptr('a'));
	mark('-');
	spawn_eager(mark_once, as_ptr('b'));
	mark('-');
	CHECK_OK(kloom_yield());
	CHECK_STREQ(trail, "a-b-qA");
}

static struct kloom_mutex mutex;

static void *mark_under_mutex(void *event)
{
	if (isupper((int)as_int(event)))
		kloom_mutex_enter(&mutex);
	else
		CHECK_OK(kloom_mutex_lock(&mutex, KLOOM_NEVER));
	mark_once(event);
	return as_ptr(kloom_mutex_unlock(&mutex));
}

ORDER_TEST(nobody_overtakes_a_waiter_for_a_mutex, ONE_COOPERATIVE)
{
	for (const char *event = "abcDEFgHiJKl"; *event; event += 3) {
		kloom_mutex_enter(&mutex);
		spawn_eager(mark_under_mutex, as_ptr(event[0]));
		spawn_eager(mark_under_mutex, as_ptr(event[1]));
		CHECK_OK(kloom_mutex_unlock(&mutex));
		mark_under_mutex(as_ptr(event[2]));
	}
	CHECK_STREQ(trail, "abcDEFgHiJKl");
}

static void *nest(void *depth)
{
	mark('0' + as_int(depth));
	if (as_int(depth) < 3)
		spawn_eager(nest, as_ptr(as_int(depth) + 1));
	mark('a' + as_int(depth));
	tick(1);
	return NULL;
}

ORDER_TEST(nested_eager_spawns_unwind_like_calls, ONE_COOPERATIVE)
{
	spawn(mark_once, as_ptr('q'));
	spawn_eager(nest, as_ptr(0));
	CHECK_STREQ(trail, "0123dcba");
}

static struct kloom_group *awaited;

static int yield_as_member(void *unused)
{
	return kloom_yield() + (int)as_int(unused);
}

static void *mark_after_the_group(void *event)
{
	CHECK_OK(kloom_group_wait(awaited, KLOOM_NEVER));
	return mark_once(event);
}

ORDER_TEST(waiters_for_a_group_go_on_as_they_came, ONE_COOPERATIVE)
{
	awaited = new_group(NULL);
	add_member(awaited, yield_as_member, NULL);
	spawn_eager(mark_after_the_group, as_ptr('a'));
	spawn_eager(mark_after_the_group, as_ptr('b'));
	mark_after_the_group(as_ptr('c'));
	CHECK_STREQ(trail, "abc");
}

static void *release(void *unused)
{
	released = true;
	return unused;
}

ORDER_TEST(idle_executor_takes_work_from_a_busy_one, TWO_EXECUTORS, .flags = KLOOM_COOPERATIVE)
{
	for (int i = 0; i < 20; i++) {
		kloom_task_t task = spawn(release, NULL);

		while (!released)
			sched_yield();
		join(task);
		released = false;
	}
	CHECK_GT(stats().steals, 0);
}

#define TIMERS 500

static int64_t deadlines[TIMERS];
static int fired[TIMERS];

static void *note_firing(void *index)
{
	CHECK_OK(kloom_sleep_until(deadlines[as_int(index)]));
	fired[finished++] = (int)as_int(index);
	return NULL;
}

/* Gives false if the first timer was due before the last was set, which proves nothing. */
static bool check_timer_order(int64_t lead, bool overdue)
{
	int64_t first = kloom_now() + lead;
	unsigned int seed = random_seed(0);
	int count = TIMERS / (slowdown() > 1 ? 5 : 1);
	kloom_task_t *tasks;
	bool in_time;

	finished = 0;
	for (int i = 0; i < count; i++)
		deadlines[i] = first + random_below(&seed, 20) * 100 * USEC;
	tasks = spawn_many(count, note_firing);
	CHECK_OK(kloom_yield());
	in_time = kloom_now() < first;
	while (overdue && kloom_now() < first + 5 * MSEC)
		;
	join_all(tasks, count);

	for (int i = 1; in_time && i < count; i++) {
		CHECK_LE(deadlines[fired[i - 1]], deadlines[fired[i]]);
		if (deadlines[fired[i - 1]] == deadlines[fired[i]])
			CHECK_LT(fired[i - 1], fired[i]);
	}
	return in_time;
}

ORDER_TEST(timers_fire_by_deadline_and_then_as_set, ONE_COOPERATIVE)
{
	for (int64_t lead = 100 * MSEC; !check_timer_order(lead, false);)
		lead *= 2;
}

ORDER_TEST(overdue_timers_keep_their_order, ONE_COOPERATIVE)
{
	for (int64_t lead = 100 * MSEC; !check_timer_order(lead, true);)
		lead *= 2;
}

ORDER_TEST(timers_set_in_the_past_fire_by_deadline, ONE_COOPERATIVE)
{
	deadlines[0] = kloom_now() + 2 * MSEC;
	deadlines[1] = deadlines[0] + 1;
	spawn_eager(note_firing, as_ptr(0));
	while (kloom_now() <= deadlines[1])
		;
	join(spawn_eager(note_firing, as_ptr(1)));
	AWAIT(finished == 2);
	CHECK_EQ(fired[0], 0);
}

TEST_HARNESS_MAIN
