// SPDX-License-Identifier: GPL-2.0-only
/* Semaphores, read-write locks, wait groups and once. */
#include "lib/sync.h"

static struct kloom_sem sem;

static void *acquire_and_mark(void *letter)
{
	int error = kloom_sem_acquire(&sem, KLOOM_NEVER);

	if (!error)
		mark(as_int(letter));
	return as_ptr(error);
}

TEST(a_semaphore_counts_its_permits)
{
	CHECK_EQ(kloom_sem_acquire(&sem, soon()), -ETIME);
	kloom_sem_init(&sem, 2);
	CHECK_OK(kloom_sem_release(&sem));
	for (int i = 0; i < 3; i++)
		CHECK_OK(kloom_sem_acquire(&sem, 0));
	CHECK_EQ(kloom_sem_acquire(&sem, 0), -ETIME);
}

TASK_TEST(permits_go_to_waiters_in_order_and_none_is_lost, STEPWISE)
{
	kloom_task_t tasks[3];

	for (int i = 0; i < 3; i++)
		tasks[i] = spawn_eager(acquire_and_mark, as_ptr('a' + i));
	CHECK_OK(kloom_cancel(tasks[1]));
	for (int i = 0; i < 2; i++) {
		CHECK_OK(kloom_sem_release(&sem));
		CHECK_EQ(kloom_sem_acquire(&sem, 0), -ETIME);
	}
	CHECK_OK(kloom_cancel(tasks[0]));
	CHECK_OK(join(tasks[0]));
	CHECK_EQ(join(tasks[1]), -ECANCELED);
	CHECK_OK(join(tasks[2]));
	CHECK(!strcmp(trail, "ac") || !strcmp(trail, "ca"));
}

static struct kloom_rwlock rwlock;
static atomic_int company; /* readers keep the lock until so many have had it */

/*
 * Takes the lock for writing if the letter is a capital, and otherwise for reading. Marks the
 * letter once it has the lock, and a dot when it lets go.
 */
static void *hold(void *letter)
{
	int error = as_int(letter) < 'a' ? kloom_rwlock_write(&rwlock, patience()) :
					   kloom_rwlock_read(&rwlock, KLOOM_NEVER);

	if (error)
		return as_ptr(error);
	mark(as_int(letter));
	started++;
	AWAIT(as_int(letter) < 'a' || started >= company);
	mark('.');
	return as_ptr(kloom_rwlock_unlock(&rwlock));
}

TASK_TEST(a_writer_and_all_the_readers_take_turns, STEPWISE)
{
	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	company = 3;
	for (const char *letter = "AbBb"; *letter; letter++)
		spawn_eager(hold, as_ptr(*letter));
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
	AWAIT(strlen(trail) == 8);
	CHECK_STREQ(trail, "A.bb..B.");
}

TASK_TEST(readers_go_ahead_when_the_writer_gives_up, STEPWISE)
{
	kloom_task_t writer, reader;

	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	writer = spawn_eager(hold, as_ptr('A'));
	reader = spawn_eager(hold, as_ptr('b'));
	CHECK_STREQ(trail, "");
	CHECK_OK(kloom_cancel(writer));
	CHECK_EQ(join(writer), -ECANCELED);
	CHECK_OK(join(reader));
}

TASK_TEST(nobody_passes_the_readers_that_a_killed_writer_held_up, STEPWISE)
{
	kloom_task_t writer, reader;

	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	writer = spawn_eager(hold, as_ptr('A'));
	reader = spawn_eager(hold, as_ptr('b'));
	kill_and_join(writer);
	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	AWAIT(strchr(trail, 'b'));
	CHECK_OK(join(reader));
}

static void *intrude(void *unused)
{
	CHECK_EQ(kloom_rwlock_unlock(&rwlock), -EPERM);
	CHECK_EQ(kloom_rwlock_read(&rwlock, soon()), -ETIME);
	CHECK_EQ(kloom_rwlock_write(&rwlock, 0), -ETIME);
	return unused;
}

static void check_write_lock_is_owned(void)
{
	CHECK_EQ(kloom_rwlock_unlock(&rwlock), -EPERM);
	CHECK_OK(kloom_rwlock_write(&rwlock, 0));
	CHECK_EQ(kloom_rwlock_write(&rwlock, KLOOM_NEVER), -EDEADLK);
	CHECK_EQ(kloom_rwlock_read(&rwlock, KLOOM_NEVER), -EDEADLK);
	join_thread(start_thread(intrude, NULL));
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
}

TASK_TEST(a_task_owns_its_write_lock, DEFAULT_CONFIG)
{
	check_write_lock_is_owned();
}

TEST(a_thread_owns_its_write_lock)
{
	check_write_lock_is_owned();
}

static void *unlock_without_a_hold(void *unused)
{
	struct kloom_rwlock another = { 0 };

	CHECK_EQ(kloom_rwlock_unlock(&rwlock), -EPERM);
	CHECK_OK(kloom_rwlock_read(&another, 0));
	CHECK_EQ(kloom_rwlock_unlock(&rwlock), -EPERM);
	CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
	CHECK_EQ(kloom_rwlock_unlock(&rwlock), -EPERM);
	CHECK_OK(kloom_rwlock_unlock(&another));
	return unused;
}

TASK_TEST(only_a_reader_can_end_its_hold_however_many_there_are, STEPWISE)
{
	kloom_task_t readers[10];

	company = INT_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		readers[i] = spawn_eager(hold, as_ptr('a'));
		join(spawn(unlock_without_a_hold, NULL));
		join_thread(start_thread(unlock_without_a_hold, NULL));
	}
	CHECK_EQ(kloom_rwlock_write(&rwlock, 0), -ETIME);
	company = 0;
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		CHECK_OK(join(readers[i]));
	CHECK_OK(kloom_rwlock_write(&rwlock, 0));
}

TEST(a_reader_may_have_more_holds_than_it_can_count)
{
	for (int i = 0; i < 70000; i++)
		CHECK_OK(kloom_rwlock_read(&rwlock, 0));
	for (int i = 0; i < 70000; i++)
		CHECK_OK(kloom_rwlock_unlock(&rwlock));
	CHECK_EQ(kloom_rwlock_unlock(&rwlock), -EPERM);
}

static struct kloom_waitgroup waitgroup;

static void *work(void *unused)
{
	(void)unused;
	nap();
	finished++;
	return as_ptr(kloom_waitgroup_done(&waitgroup));
}

TASK_TEST(a_wait_group_waits_for_tasks_and_threads_again_and_again, TWO_EXECUTORS)
{
	for (int round = 1; round <= 3; round++) {
		CHECK_OK(kloom_waitgroup_wait(&waitgroup, 0));
		CHECK_EQ(kloom_waitgroup_done(&waitgroup), -EINVAL);
		CHECK_OK(kloom_waitgroup_add(&waitgroup, 10));
		CHECK_EQ(kloom_waitgroup_wait(&waitgroup, soon()), -ETIME);
		free(spawn_many(9, work));
		pthread_detach(start_thread(work, NULL));
		CHECK_OK(kloom_waitgroup_wait(&waitgroup, patience()));
		CHECK_EQ(finished, 10 * round);
	}
}

TASK_TEST(a_cancelled_task_can_still_give_things_back, STEPWISE)
{
	CHECK_OK(kloom_rwlock_write(&rwlock, 0));
	CHECK_OK(kloom_cancel(kloom_self()));
	CHECK_OK(kloom_sem_release(&sem));
	CHECK_OK(kloom_rwlock_unlock(&rwlock));
	CHECK_OK(kloom_waitgroup_add(&waitgroup, 1));
	CHECK_OK(kloom_waitgroup_done(&waitgroup));
}

static struct kloom_once once;

static int initialise(void *result)
{
	CHECK_EQ(kloom_once_call(&once, initialise, NULL, KLOOM_NEVER), -EDEADLK);
	AWAIT(released);
	mark(result ? 'f' : 's');
	return as_int(result);
}

static void *call_once(void *result)
{
	return as_ptr(kloom_once_call(&once, initialise, result, KLOOM_NEVER));
}

TASK_TEST(once_runs_until_it_succeeds_and_the_others_wait, STEPWISE)
{
	kloom_task_t failing = spawn_eager(call_once, as_ptr(-EIO));
	kloom_task_t succeeding = spawn_eager(call_once, NULL);
	kloom_task_t cancelled = spawn_eager(call_once, as_ptr(-EIO));

	CHECK_OK(kloom_cancel(cancelled));
	CHECK_EQ(kloom_once_call(&once, initialise, NULL, 0), -ETIME);
	released = true;
	CHECK_OK(join(cancelled));
	CHECK_STREQ(trail, "fs");
	CHECK_EQ(join(failing), -EIO);
	CHECK_OK(join(succeeding));
	CHECK_OK(call_once(as_ptr(-EIO)));
}

TEST_HARNESS_MAIN
