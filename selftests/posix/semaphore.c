// SPDX-License-Identifier: GPL-2.0-only
/* Semaphores: private, shared and named. */
#include "posix.h"

static sem_t semaphore;

static int value_of(sem_t *which)
{
	int value;

	CHECK_SYS(sem_getvalue(which, &value));
	return value;
}

THREAD_TEST(a_semaphore_counts)
{
	CHECK_SYS(sem_init(&semaphore, 0, 2));
	CHECK_SYS(sem_wait(&semaphore));
	CHECK_SYS(sem_trywait(&semaphore));
	CHECK_FAILS(sem_trywait(&semaphore), EAGAIN);
	CHECK_SYS(sem_post(&semaphore));
	CHECK_EQ(value_of(&semaphore), 1);
	CHECK_SYS(sem_timedwait(&semaphore, span(0)));
	CHECK_SYS(sem_destroy(&semaphore));
}

THREAD_TEST(the_value_has_a_limit)
{
	CHECK_FAILS(sem_init(&semaphore, 0, SEM_VALUE_MAX + 1u), EINVAL);
	CHECK_SYS(sem_init(&semaphore, 0, SEM_VALUE_MAX));
	CHECK_FAILS(sem_post(&semaphore), EOVERFLOW);
	CHECK_EQ(value_of(&semaphore), SEM_VALUE_MAX);
}

THREAD_TEST(a_timed_wait_gives_up_and_takes_nothing)
{
	CHECK_SYS(sem_init(&semaphore, 0, 0));
	CHECK_TIMES_OUT(CLOCK_REALTIME, sem_timedwait(&semaphore, deadline) ? errno : 0, ETIMEDOUT);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC,
			sem_clockwait(&semaphore, CLOCK_MONOTONIC, deadline) ? errno : 0,
			ETIMEDOUT);
	CHECK_FAILS(sem_timedwait(&semaphore, &bad_time), EINVAL);
	CHECK_FAILS(sem_clockwait(&semaphore, CLOCK_THREAD_CPUTIME_ID, span(0)), EINVAL);
	CHECK_SYS(sem_post(&semaphore));
	CHECK_EQ(value_of(&semaphore), 1);
}

static atomic_int passed;

static void *take(void *unused)
{
	CHECK_SYS(TEMP_FAILURE_RETRY(sem_wait(&semaphore)));
	passed++;
	return NULL;
}

THREAD_TEST(each_post_lets_one_waiter_pass)
{
	pthread_t threads[CROWD];

	CHECK_SYS(sem_init(&semaphore, 0, 0));
	start_crowd(threads, take);
	for (int posts = 2; posts <= CROWD; posts += 2) {
		await_waiters();
		CHECK_EQ(passed, posts - 2);
		CHECK_EQ(value_of(&semaphore), 0);
		CHECK_SYS(sem_post(&semaphore));
		CHECK_SYS(sem_post(&semaphore));
		AWAIT(passed >= posts);
	}
	finish_crowd(threads);
}

THREAD_TEST(a_cancelled_waiter_takes_nothing)
{
	pthread_t cancelled, other;

	CHECK_SYS(sem_init(&semaphore, 0, 0));
	cancelled = start_thread(take, NULL);
	other = start_thread(take, NULL);
	await_waiters();
	CHECK_OK(pthread_cancel(cancelled));
	CHECK_EQ(join_thread(cancelled), PTHREAD_CANCELED);
	CHECK_SYS(sem_post(&semaphore));
	CHECK(!join_thread(other));
}

static void post_in_handler(int signal)
{
	CHECK_SYS(sem_post(&semaphore));
}

TEST(a_handler_may_post_in_the_waiter_or_in_another_thread)
{
	CHECK_SYS(sem_init(&semaphore, 0, 0));
	handle(SIGUSR1, post_in_handler, 0);
	for (int in_main = 0; in_main < 2; in_main++) {
		pthread_t waiter = start_thread(take, NULL);

		await_waiters();
		CHECK_OK(pthread_kill(in_main ? pthread_self() : waiter, SIGUSR1));
		join_thread(waiter);
	}
	CHECK_EQ(passed, 2);
}

static void *post(void *which)
{
	return as_ptr(sem_post(which));
}

THREAD_TEST(a_waiter_may_free_the_semaphore_at_once)
{
	for (int i = 0; i < 20; i++) {
		sem_t *own = shared_memory(sizeof(*own));
		pthread_t poster;

		CHECK_SYS(sem_init(own, 0, 0));
		poster = start_thread(post, own);
		CHECK_SYS(sem_wait(own));
		CHECK_SYS(sem_destroy(own));
		CHECK_SYS(munmap(own, sizeof(*own)));
		CHECK_OK(join_thread(poster));
	}
}

static sem_t *pair[2];

static void *rally(void *side)
{
	for (int i = 0; i < 50; i++) {
		CHECK_SYS(sem_wait(pair[!!side]));
		CHECK_SYS(sem_post(pair[!side]));
	}
	return NULL;
}

static void rally_with_child(void)
{
	pid_t child = start_process_thread(rally, as_ptr(1));

	in_thread(rally, as_ptr(0));
	CHECK_OK(wait_child(child));
	CHECK_EQ(value_of(pair[0]), 1);
	CHECK_EQ(value_of(pair[1]), 0);
}

TEST(a_shared_semaphore_works_between_processes)
{
	for (int i = 0; i < 2; i++) {
		pair[i] = shared_memory(sizeof(sem_t));
		CHECK_SYS(sem_init(pair[i], 1, !i));
	}
	rally_with_child();
}

TEST(a_named_semaphore_works_between_processes)
{
	char name[32];

	snprintf(name, sizeof(name), "/kloom-test-%d", getpid());
	for (int i = 0; i < 2; i++) {
		pair[i] = sem_open(name, O_CREAT | O_EXCL, 0600, !i);
		CHECK(pair[i] != SEM_FAILED);
		CHECK_EQ(sem_open(name, 0), pair[i]);
		CHECK_SYS(sem_unlink(name));
	}
	rally_with_child();
	CHECK_SYS(sem_close(pair[0]));
}

TEST_HARNESS_MAIN
