// SPDX-License-Identifier: GPL-2.0-only
/* Mutexes and condition variables. */
#include "lib/sync.h"

/* A runtime in which a mutex may be overtaken. Its tasks are seldom preempted. */
#define LONG_TURNS .executors = 1, .slice = on_threads() ? KLOOM_NEVER : SEC

static struct kloom_mutex mutex;
static struct kloom_cond cond;

static void lock(void)
{
	CHECK_OK(kloom_mutex_lock(&mutex, patience()));
}

static void unlock(void)
{
	CHECK_OK(kloom_mutex_unlock(&mutex));
}

static void *lock_and_mark(void *letter)
{
	int error = kloom_mutex_lock(&mutex, patience());

	if (!error) {
		mark(as_int(letter));
		unlock();
	}
	return as_ptr(error);
}

static void *intrude(void *unused)
{
	CHECK_EQ(kloom_mutex_unlock(&mutex), -EPERM);
	CHECK_EQ(kloom_cond_wait(&cond, &mutex, soon()), -EPERM);
	CHECK_EQ(kloom_mutex_lock(&mutex, 0), -ETIME);
	CHECK_EQ(kloom_mutex_lock(&mutex, soon()), -ETIME);
	return unused;
}

TASK_TEST(only_the_owner_may_unlock_and_it_may_not_relock, STEPWISE)
{
	CHECK_EQ(kloom_mutex_unlock(&mutex), -EPERM);
	CHECK_OK(kloom_mutex_lock(&mutex, 0));
	CHECK_EQ(kloom_mutex_lock(&mutex, KLOOM_NEVER), -EDEADLK);
	join(spawn(intrude, NULL));
	join_thread(start_thread(intrude, NULL));
	CHECK_EQ(kloom_mutex_lock(&mutex, 0), -EDEADLK);
	unlock();
	CHECK_OK(join(spawn(lock_and_mark, as_ptr('a'))));
}

TASK_TEST(waiters_are_served_in_order, STEPWISE)
{
	lock();
	for (int letter = 'a'; letter <= 'd'; letter++)
		spawn_eager(lock_and_mark, as_ptr(letter));
	unlock();
	AWAIT(strlen(trail) == 4);
	CHECK_STREQ(trail, "abcd");
}

TASK_TEST(a_cancel_counts_only_before_the_hand_over, STEPWISE)
{
	kloom_task_t early, late;

	lock();
	early = spawn_eager(lock_and_mark, as_ptr('a'));
	late = spawn_eager(lock_and_mark, as_ptr('b'));
	CHECK_OK(kloom_cancel(early));
	unlock();
	CHECK_OK(kloom_cancel(late));
	CHECK_EQ(join(early), -ECANCELED);
	CHECK_OK(join(late));
	CHECK_STREQ(trail, "b");
}

static void *enter_and_mark(void *letter)
{
	kloom_mutex_enter(&mutex);
	mark(as_int(letter));
	unlock();
	return NULL;
}

TASK_TEST(entering_ignores_a_cancel, STEPWISE)
{
	kloom_task_t task;

	lock();
	task = spawn_eager(enter_and_mark, as_ptr('a'));
	CHECK_OK(kloom_cancel(task));
	await_waiters();
	CHECK_STREQ(trail, "");
	unlock();
	join(task);
	CHECK_STREQ(trail, "a");
}

/*
 * Whether the caller gets the mutex back ahead of a waiter. @meanwhile runs while the waiter waits.
 */
static bool overtakes(kloom_fn waiter, void (*meanwhile)(void))
{
	kloom_task_t task;
	bool overtook;

	lock();
	*trail = '\0';
	task = spawn_eager(waiter, as_ptr('a'));
	if (meanwhile)
		meanwhile();
	unlock();
	lock();
	overtook = !*trail;
	unlock();
	CHECK_OK(join(task));
	return overtook;
}

TASK_TEST(a_running_task_overtakes_a_new_waiter_of_either_name, LONG_TURNS)
{
	AWAIT(overtakes(lock_and_mark, NULL));
	AWAIT(overtakes(enter_and_mark, NULL));
}

static void let_the_waiter_wait_a_millisecond(void)
{
	nap();
	CHECK_OK(kloom_sleep(MSEC));
}

TASK_TEST(nobody_overtakes_after_a_millisecond, LONG_TURNS)
{
	CHECK(!overtakes(lock_and_mark, let_the_waiter_wait_a_millisecond));
	CHECK(!overtakes(enter_and_mark, let_the_waiter_wait_a_millisecond));
}

/*
 * On the device the caller keeps the only executor, so the waiter runs only if the mutex is handed
 * to it.
 */
TASK_TEST(a_task_that_never_pauses_overtakes_for_at_most_a_millisecond, LONG_TURNS)
{
	int64_t since;
	int late = 0;

	lock();
	spawn_eager(lock_and_mark, as_ptr('a'));
	for (since = kloom_now(); !*trail; lock()) {
		late += kloom_now() - since > MSEC;
		unlock();
	}
	unlock();
	/* The mutex looks at the clock once in 16 unlocks, so it is slow to see a stalled host. */
	CHECK_LE(late, 16);
}

static void kill_a_waiter_as_it_is_roused(bool runs_meanwhile)
{
	for (int takes_it_back = 0; takes_it_back < 2; takes_it_back++) {
		kloom_task_t first, second;
		int error;

		lock();
		first = spawn_eager(enter_and_mark, as_ptr('a'));
		second = spawn_eager(enter_and_mark, as_ptr('b'));
		unlock();
		CHECK_OK(kloom_kill(first));
		if (takes_it_back)
			enter_and_mark(as_ptr('c'));
		join(second);
		error = kloom_join(first, NULL, patience());
		CHECK(error == -EOWNERDEAD || (runs_meanwhile && !error));
		CHECK_EQ(!strchr(trail, 'a'), !!error);
		memset(trail, 0, sizeof(trail));
	}
}

TASK_TEST(a_waiter_that_is_killed_as_it_is_roused_leaves_the_mutex_to_the_next, STEPWISE)
{
	kill_a_waiter_as_it_is_roused(on_threads());
}

TASK_TEST(a_killed_waiter_leaves_the_mutex_to_the_next_where_it_may_be_overtaken, LONG_TURNS)
{
	kill_a_waiter_as_it_is_roused(true);
}

static int counter, lock_every;

static void *count_up(void *unused)
{
	for (int i = 0; i < scaled(500); i++) {
		int seen;

		if (i % lock_every == 0)
			lock();
		else
			kloom_mutex_enter(&mutex);
		seen = counter;
		if (i % 8 == 0)
			kloom_self() ? kloom_yield() : sched_yield();
		counter = seen + 1;
		unlock();
	}
	return unused;
}

static void count_together(void)
{
	pthread_t first = start_thread(count_up, NULL), second = start_thread(count_up, NULL);

	join_all(spawn_many(6, count_up), 6);
	join_thread(first);
	join_thread(second);
	CHECK_EQ(counter, 8 * scaled(500));
}

TASK_TEST(tasks_and_threads_exclude_each_other, TWO_EXECUTORS)
{
	lock_every = 1;
	count_together();
}

TASK_TEST(they_do_so_also_when_most_enter, TWO_EXECUTORS)
{
	lock_every = 50;
	count_together();
}

static void *wait_and_mark(void *letter)
{
	int error;

	lock();
	error = kloom_cond_wait(&cond, &mutex, KLOOM_NEVER);
	mark(as_int(letter));
	unlock();
	return as_ptr(error);
}

TASK_TEST(signal_wakes_the_first_and_broadcast_the_rest, STEPWISE)
{
	CHECK_EQ(kloom_cond_signal(&cond), 0);
	for (int letter = 'a'; letter <= 'd'; letter++)
		spawn_eager(wait_and_mark, as_ptr(letter));
	CHECK_EQ(kloom_cond_signal(&cond), 1);
	AWAIT(*trail);
	await_waiters();
	CHECK_STREQ(trail, "a");
	CHECK(kloom_cond_has_waiters(&cond));
	CHECK_EQ(kloom_cond_broadcast(&cond), 3);
	CHECK(!kloom_cond_has_waiters(&cond));
	AWAIT(strlen(trail) == 4);
	CHECK(strchr(trail, 'b') && strchr(trail, 'c') && strchr(trail, 'd'));
}

TASK_TEST(a_failed_wait_returns_with_the_mutex, STEPWISE)
{
	kloom_task_t task = spawn_eager(wait_and_mark, as_ptr('b'));

	lock();
	CHECK_EQ(kloom_cond_wait(&cond, &mutex, soon()), -ETIME);
	CHECK_OK(kloom_cancel(task));
	await_waiters();
	mark('a');
	unlock();
	CHECK_EQ(join(task), -ECANCELED);
	CHECK_STREQ(trail, "ab");
}

static void *wait_ignoring_errors(void *unused)
{
	lock();
	while (!released)
		(void)kloom_cond_wait(&cond, &mutex, KLOOM_NEVER);
	unlock();
	return unused;
}

TASK_TEST(a_loop_that_ignores_a_cancel_still_lets_others_have_the_mutex, STEPWISE)
{
	kloom_task_t task = spawn_eager(wait_ignoring_errors, NULL);

	CHECK_OK(kloom_cancel(task));
	nap();
	lock();
	released = true;
	unlock();
	join(task);
}

TASK_TEST(a_signal_is_not_lost_to_a_cancel, STEPWISE)
{
	kloom_task_t early = spawn_eager(wait_and_mark, as_ptr('a'));
	kloom_task_t late = spawn_eager(wait_and_mark, as_ptr('b'));

	CHECK_OK(kloom_cancel(early));
	CHECK_EQ(kloom_cond_signal(&cond), 1);
	CHECK_OK(kloom_cancel(late));
	CHECK_EQ(join(early), -ECANCELED);
	CHECK_OK(join(late));
}

TASK_TEST(a_task_signals_a_thread, DEFAULT_CONFIG)
{
	pthread_t thread = start_thread(wait_and_mark, as_ptr('a'));

	AWAIT(kloom_cond_signal(&cond));
	CHECK_OK(join_thread(thread));
}

TEST_HARNESS_MAIN
