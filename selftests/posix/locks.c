// SPDX-License-Identifier: GPL-2.0-only
/* Read-write locks, barriers, spin locks and pthread_once(). */
#include "posix.h"

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static atomic_int count, flag;

static void *read_together(void *unused)
{
	CHECK_OK(pthread_rwlock_rdlock(&rwlock));
	count++;
	AWAIT(count == CROWD);
	return as_ptr(pthread_rwlock_unlock(&rwlock));
}

THREAD_TEST(a_writer_lets_all_waiting_readers_in_together)
{
	pthread_t threads[CROWD];

	CHECK_OK(pthread_rwlock_wrlock(&rwlock));
	start_crowd(threads, read_together);
	await_waiters();
	CHECK_EQ(count, 0);
	CHECK_OK(pthread_rwlock_unlock(&rwlock));
	CHECK_OK(finish_crowd(threads));
}

static void *write_once(void *lock)
{
	CHECK_OK(pthread_rwlock_wrlock(lock));
	flag = 1;
	return as_ptr(pthread_rwlock_unlock(lock));
}

static void *try_read(void *lock)
{
	return as_ptr(pthread_rwlock_tryrdlock(lock) ?: pthread_rwlock_unlock(lock));
}

THREAD_TEST(a_reader_may_read_again_while_a_writer_waits)
{
	pthread_t writer;

	CHECK_OK(pthread_rwlock_rdlock(&rwlock));
	writer = start_thread(write_once, &rwlock);
	await_waiters();
	CHECK_OK(pthread_rwlock_rdlock(&rwlock));
	CHECK_OK(pthread_rwlock_unlock(&rwlock));
	await_waiters();
	CHECK(!flag);
	CHECK_OK(pthread_rwlock_unlock(&rwlock));
	CHECK_OK(join_thread(writer));
}

THREAD_TEST(a_lock_that_prefers_writers_keeps_new_readers_out)
{
	static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
	pthread_t writer;

	CHECK_OK(pthread_rwlock_rdlock(&lock));
	writer = start_thread(write_once, &lock);
	AWAIT(in_thread(try_read, &lock) == as_ptr(EBUSY));
	CHECK_OK(pthread_rwlock_unlock(&lock));
	CHECK_OK(join_thread(writer));
}

THREAD_TEST(a_writer_cannot_lock_again)
{
	CHECK_OK(pthread_rwlock_wrlock(&rwlock));
	nap();
	CHECK_EQ(pthread_rwlock_wrlock(&rwlock), EDEADLK);
	CHECK_EQ(pthread_rwlock_rdlock(&rwlock), EDEADLK);
	CHECK_EQ(pthread_rwlock_trywrlock(&rwlock), EBUSY);
	CHECK_EQ(in_thread(try_read, &rwlock), EBUSY);
	CHECK_OK(pthread_rwlock_unlock(&rwlock));
	CHECK_OK(pthread_rwlock_destroy(&rwlock));
}

static void *fail_to_write(void *lock)
{
	CHECK_EQ(pthread_rwlock_trywrlock(lock), EBUSY);
	CHECK_TIMES_OUT(CLOCK_REALTIME, pthread_rwlock_timedwrlock(lock, deadline), ETIMEDOUT);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC,
			pthread_rwlock_clockwrlock(lock, CLOCK_MONOTONIC, deadline), ETIMEDOUT);
	CHECK_EQ(pthread_rwlock_timedwrlock(lock, &bad_time), EINVAL);
	return NULL;
}

static void *fail_to_read(void *lock)
{
	CHECK_TIMES_OUT(CLOCK_REALTIME, pthread_rwlock_timedrdlock(lock, deadline), ETIMEDOUT);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC,
			pthread_rwlock_clockrdlock(lock, CLOCK_MONOTONIC, deadline), ETIMEDOUT);
	CHECK_EQ(pthread_rwlock_timedrdlock(lock, &bad_time), EINVAL);
	return NULL;
}

TEST(timed_locks_give_up_behind_a_writer)
{
	CHECK_OK(pthread_rwlock_timedwrlock(&rwlock, span(0)));
	in_thread(fail_to_write, &rwlock);
	in_thread(fail_to_read, &rwlock);
	CHECK_OK(pthread_rwlock_unlock(&rwlock));
	CHECK_OK(in_thread(write_once, &rwlock));
}

THREAD_TEST(a_writer_that_gave_up_keeps_no_reader_out)
{
	static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

	CHECK_OK(pthread_rwlock_timedrdlock(&lock, span(0)));
	in_thread(fail_to_write, &lock);
	CHECK_OK(in_thread(try_read, &lock));
}

#define ROUNDS 20

static struct {
	pthread_rwlock_t rwlock;
	pthread_barrier_t barrier;
	pthread_spinlock_t spin;
	volatile int first, second;
	atomic_int arrivals;
} * common;

static void set_up_common(int shared, int parties)
{
	pthread_barrierattr_t barrier;
	pthread_rwlockattr_t attr;

	common = shared_memory(sizeof(*common));
	CHECK_OK(pthread_rwlockattr_init(&attr));
	CHECK_OK(pthread_rwlockattr_setpshared(&attr, shared));
	CHECK_OK(pthread_rwlock_init(&common->rwlock, &attr));
	CHECK_OK(pthread_barrierattr_init(&barrier));
	CHECK_OK(pthread_barrierattr_setpshared(&barrier, shared));
	CHECK_OK(pthread_barrier_init(&common->barrier, &barrier, parties));
	CHECK_OK(pthread_spin_init(&common->spin, shared));
}

#define PARTIES 4

/* Runs @fn in main and three threads, one of them in another process if @shared. */
static intptr_t in_parties(thread_fn fn, int shared)
{
	pthread_t threads[PARTIES - 1];
	intptr_t sum = 0;
	pid_t child = 0;

	set_up_common(shared, PARTIES);
	if (shared)
		child = start_process_thread(fn, NULL);
	for (int i = shared; i < PARTIES - 1; i++)
		threads[i] = start_thread(fn, NULL);
	sum += (intptr_t)fn(NULL);
	for (int i = shared; i < PARTIES - 1; i++)
		sum += join_thread(threads[i]);
	return shared ? sum + wait_child(child) : sum;
}

static void *read_and_write(void *unused)
{
	for (int i = 0; i < ROUNDS; i++) {
		CHECK_OK(pthread_rwlock_wrlock(&common->rwlock));
		common->first++;
		usleep(1);
		common->second++;
		CHECK_OK(pthread_rwlock_unlock(&common->rwlock));
		CHECK_OK(pthread_rwlock_rdlock(&common->rwlock));
		sched_yield();
		CHECK_EQ(common->first, common->second);
		CHECK_OK(pthread_rwlock_unlock(&common->rwlock));
	}
	return NULL;
}

TEST(readers_never_see_half_a_write)
{
	CHECK_OK(in_parties(read_and_write, PTHREAD_PROCESS_PRIVATE));
	CHECK_EQ(common->second, PARTIES * ROUNDS);
}

TEST(a_shared_rwlock_works_between_processes)
{
	CHECK_OK(in_parties(read_and_write, PTHREAD_PROCESS_SHARED));
	CHECK_EQ(common->second, PARTIES * ROUNDS);
}

/* Gives how often it was the serial thread. */
static void *pass_barriers(void *unused)
{
	intptr_t serial = 0;

	for (int round = 1; round <= ROUNDS; round++) {
		int result;

		common->arrivals++;
		result = pthread_barrier_wait(&common->barrier);
		CHECK(!result || result == PTHREAD_BARRIER_SERIAL_THREAD);
		CHECK_GE(common->arrivals, round * PARTIES);
		serial += !!result;
	}
	return as_ptr(serial);
}

TEST(a_barrier_holds_all_and_picks_one_in_each_round)
{
	CHECK_EQ(in_parties(pass_barriers, PTHREAD_PROCESS_PRIVATE), ROUNDS);
}

TEST(a_shared_barrier_works_between_processes)
{
	CHECK_EQ(in_parties(pass_barriers, PTHREAD_PROCESS_SHARED), ROUNDS);
}

THREAD_TEST(a_barrier_of_one_never_waits_and_of_none_is_refused)
{
	pthread_barrier_t barrier;

	CHECK_EQ(pthread_barrier_init(&barrier, NULL, 0), EINVAL);
	CHECK_OK(pthread_barrier_init(&barrier, NULL, 1));
	CHECK_EQ(pthread_barrier_wait(&barrier), PTHREAD_BARRIER_SERIAL_THREAD);
}

static void *pass_and_unmap(void *unused)
{
	if (!pthread_barrier_wait(&common->barrier))
		return NULL;
	CHECK_OK(pthread_barrier_destroy(&common->barrier));
	CHECK_SYS(munmap(common, sizeof(*common)));
	return as_ptr(1);
}

TEST(the_serial_thread_may_destroy_the_barrier_at_once)
{
	for (int i = 0; i < 3; i++)
		CHECK_EQ(in_parties(pass_and_unmap, PTHREAD_PROCESS_PRIVATE), 1);
}

static void *sleep_in_spin_lock(void *unused)
{
	int seen;

	CHECK_OK(pthread_spin_lock(&common->spin));
	CHECK_EQ(pthread_spin_trylock(&common->spin), EBUSY);
	seen = common->first;
	nap();
	common->first = seen + 1;
	return as_ptr(pthread_spin_unlock(&common->spin));
}

TEST(spinners_do_not_keep_a_spin_locks_owner_from_running)
{
	CHECK_OK(in_parties(sleep_in_spin_lock, PTHREAD_PROCESS_PRIVATE));
	CHECK_EQ(common->first, PARTIES);
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

static void initialise(void)
{
	await_waiters();
	count++;
}

static void *run_once(void *routine)
{
	CHECK_OK(pthread_once(&once, routine ?: initialise));
	return as_ptr(count);
}

TEST(once_runs_once_and_all_callers_wait_for_it)
{
	CHECK_EQ(in_parties(run_once, PTHREAD_PROCESS_PRIVATE), PARTIES);
}

static void never_finish(void)
{
	flag = 1;
	sleep(3600);
}

THREAD_TEST(a_cancelled_once_is_left_to_the_next_caller)
{
	pthread_t first = start_thread(run_once, never_finish), second;

	AWAIT(flag);
	second = start_thread(run_once, NULL);
	await_waiters();
	CHECK_OK(pthread_cancel(first));
	CHECK_EQ(join_thread(first), PTHREAD_CANCELED);
	CHECK_EQ(join_thread(second), 1);
}

TEST_HARNESS_MAIN
