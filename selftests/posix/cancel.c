// SPDX-License-Identifier: GPL-2.0-only
/* Cancellation: its states and types, and clean-up. waits.c tries it on each kind of wait. */
#include <poll.h>

#include "posix.h"

static atomic_int ready, sent, progress;
static char trail[16];

static void mark(void *letter)
{
	trail[strlen(trail)] = *(char *)letter;
}

/* Returns once the new thread has set the flag ready. */
static pthread_t start_until_ready(thread_fn fn, void *arg)
{
	pthread_t thread;

	ready = sent = 0;
	thread = start_thread(fn, arg);
	AWAIT(ready);
	return thread;
}

static intptr_t cancel_and_join(pthread_t thread)
{
	CHECK_OK(pthread_cancel(thread));
	sent = 1;
	return join_thread(thread);
}

static void cancel_when_ready(thread_fn fn, void *arg)
{
	CHECK_EQ(cancel_and_join(start_until_ready(fn, arg)), PTHREAD_CANCELED);
}

static void cancel_when_waiting(thread_fn fn, void *arg)
{
	pthread_t thread = start_until_ready(fn, arg);

	await_waiters();
	CHECK_EQ(cancel_and_join(thread), PTHREAD_CANCELED);
}

static void spin_until_cancelled(void)
{
	ready = 1;
	SPIN_UNTIL(sent);
}

static void *check_defaults(void *unused)
{
	int old;

	CHECK_OK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &old));
	CHECK_EQ(old, PTHREAD_CANCEL_ENABLE);
	CHECK_OK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &old));
	CHECK_EQ(old, PTHREAD_CANCEL_DEFERRED);
	CHECK_OK(pthread_cancel(pthread_self()));
	return NULL;
}

THREAD_TEST(each_thread_starts_enabled_deferred_and_not_cancelled)
{
	check_defaults(NULL);
	for (int i = 0; i < 3; i++) {
		CHECK(!in_thread(check_defaults, NULL));
		CHECK_EQ(in_thread(nap_and_give, &ready), &ready);
	}
}

THREAD_TEST(a_bad_state_or_type_is_refused)
{
	CHECK_EQ(pthread_setcancelstate(-100, NULL), EINVAL);
	CHECK_EQ(pthread_setcanceltype(-100, NULL), EINVAL);
}

static void *pass_no_cancellation_point(void *unused)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	spin_until_cancelled();
	CHECK_OK(pthread_mutex_lock(&mutex));
	CHECK_OK(pthread_mutex_unlock(&mutex));
	CHECK_OK(pthread_detach(start_thread(give_back, NULL)));
	mask_signal(SIG_BLOCK, SIGUSR1);
	sched_yield();
	progress = 1;
	pthread_testcancel();
	progress = 2;
	return NULL;
}

THREAD_TEST(a_deferred_cancel_waits_for_a_cancellation_point)
{
	cancel_when_ready(pass_no_cancellation_point, NULL);
	CHECK_EQ(progress, 1);
}

static void *enable_late(void *type)
{
	CHECK_OK(pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL));
	CHECK_OK(pthread_setcanceltype((int)(intptr_t)type, NULL));
	spin_until_cancelled();
	pthread_testcancel();
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, nanosleep(span(BRIEF), NULL), 0);
	progress = 1;
	CHECK_OK(pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL));
	progress = 2;
	pthread_testcancel();
	return NULL;
}

THREAD_TEST(a_disabled_cancel_stays_pending)
{
	cancel_when_ready(enable_late, as_ptr(PTHREAD_CANCEL_DEFERRED));
	CHECK_EQ(progress, 2);
}

THREAD_TEST(enabling_acts_on_an_asynchronous_cancel_at_once)
{
	/* glibc 2.36 forgets to set the result here. */
	cancel_and_join(start_until_ready(enable_late, as_ptr(PTHREAD_CANCEL_ASYNCHRONOUS)));
	CHECK_EQ(progress, 1);
}

static void *turn_asynchronous_late(void *unused)
{
	spin_until_cancelled();
	CHECK_OK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL));
	return NULL;
}

THREAD_TEST(turning_asynchronous_acts_on_a_pending_cancel)
{
	cancel_when_ready(turn_asynchronous_late, NULL);
}

static void *be_stuck(void *mutex)
{
	sigset_t all;

	sigfillset(&all);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &all, NULL));
	pthread_cleanup_push(mark, "a");
	CHECK_OK(pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL));
	ready = 1;
	if (mutex)
		pthread_mutex_lock(mutex);
	while (!progress)
		;
	pthread_cleanup_pop(0);
	return NULL;
}

THREAD_TEST(an_asynchronous_cancel_ends_a_loop)
{
	cancel_when_ready(be_stuck, NULL);
	CHECK_STREQ(trail, "a");
	CHECK_EQ(in_thread(nap_and_give, trail), trail);
}

THREAD_TEST(an_asynchronous_cancel_ends_a_wait_for_a_mutex)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

	CHECK_OK(pthread_mutex_lock(&mutex));
	cancel_when_waiting(be_stuck, &mutex);
	CHECK_STREQ(trail, "a");
	CHECK_OK(pthread_mutex_unlock(&mutex));
}

static void *push_three(void *exits)
{
	pthread_key_t key;

	CHECK_OK(pthread_key_create(&key, mark));
	CHECK_OK(pthread_setspecific(key, "k"));
	pthread_cleanup_push(mark, "a");
	pthread_cleanup_push(mark, "b");
	pthread_cleanup_push(mark, "-");
	pthread_cleanup_pop(0);
	pthread_cleanup_push(mark, "c");
	pthread_cleanup_pop(1);
	ready = 1;
	if (exits)
		pthread_exit(exits);
	sleep(3600);
	pthread_cleanup_pop(0);
	pthread_cleanup_pop(0);
	return NULL;
}

THREAD_TEST(a_cancel_runs_handlers_in_reverse_and_then_destructors)
{
	cancel_when_waiting(push_three, NULL);
	CHECK_STREQ(trail, "cbak");
}

THREAD_TEST(exit_runs_handlers_in_reverse_and_then_destructors)
{
	CHECK_EQ(in_thread(push_three, trail), trail);
	CHECK_STREQ(trail, "cbak");
}

static void wait_in_cleanup(void *unused)
{
	CHECK_OK(pthread_cancel(pthread_self()));
	/*
	 * From 2.41 on, glibc marks the thread and then signals it. A thread that acts on the mark
	 * first gets that signal here.
	 */
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, TEMP_FAILURE_RETRY(nanosleep(span(BRIEF), NULL)), 0);
	progress++;
}

static void *clean_up_slowly(void *unused)
{
	pthread_cleanup_push(wait_in_cleanup, NULL);
	ready = 1;
	sleep(3600);
	pthread_cleanup_pop(0);
	return NULL;
}

THREAD_TEST(a_handler_may_wait_and_is_not_cancelled_again)
{
	cancel_when_waiting(clean_up_slowly, NULL);
	CHECK_EQ(progress, 1);
}

THREAD_TEST(a_thread_can_be_cancelled_before_it_runs)
{
	for (int i = 1; i <= 10; i++) {
		pthread_t thread = start_thread(clean_up_slowly, NULL);

		CHECK_OK(pthread_cancel(thread));
		CHECK_EQ(join_thread(thread), PTHREAD_CANCELED);
		CHECK_EQ(progress, i);
	}
}

THREAD_TEST(a_detached_thread_can_be_cancelled)
{
	pthread_t thread = start_thread(clean_up_slowly, NULL);

	CHECK_OK(pthread_detach(thread));
	CHECK_OK(pthread_cancel(thread));
	AWAIT(progress);
}

static void *say_ready(void *result)
{
	ready = 1;
	return result;
}

THREAD_TEST(a_cancel_after_the_end_changes_nothing)
{
	pthread_t thread = start_thread(say_ready, trail);

	AWAIT(ready);
	await_waiters();
	CHECK_OK(pthread_cancel(thread));
	CHECK_EQ(join_thread(thread), trail);
}

static void *outlive(void *unused)
{
	return as_ptr(pause());
}

static void *join_it(void *thread)
{
	ready = 1;
	return as_ptr(join_thread((pthread_t)thread));
}

THREAD_TEST(a_cancelled_joiner_leaves_its_thread_joinable)
{
	pthread_t thread = start_thread(outlive, NULL);

	cancel_when_waiting(join_it, as_ptr(thread));
	CHECK_EQ(cancel_and_join(thread), PTHREAD_CANCELED);
}

static int fds[2];

static void *call_without_waiting(void *which)
{
	sem_t semaphore;
	char byte;

	CHECK_SYS(sem_init(&semaphore, 0, 1));
	spin_until_cancelled();
	switch ((intptr_t)which) {
	case 0:
		return as_ptr(read(fds[0], &byte, 1));
	case 1:
		return as_ptr(write(fds[1], "y", 1));
	case 2:
		return as_ptr(poll(NULL, 0, 0));
	case 3:
		return as_ptr(sem_wait(&semaphore));
	case 4:
		return as_ptr(nanosleep(span(0), NULL));
	case 5:
		return as_ptr(open("/dev/null", O_RDONLY));
	default:
		return as_ptr(fsync(fds[0]));
	}
}

THREAD_TEST(a_pending_cancel_stops_a_call_that_need_not_wait)
{
	char bytes[4];

	unix_pair(fds);
	put_byte(fds[1], 'x');
	for (int which = 0; which < 7; which++)
		cancel_when_ready(call_without_waiting, as_ptr(which));
	CHECK_EQ(read(fds[0], bytes, sizeof(bytes)), 1);
}

static void *read_stream(void *stream)
{
	ready = 1;
	return as_ptr(fgetc(stream));
}

THREAD_TEST(a_cancel_ends_a_wait_inside_stdio_and_frees_the_stream)
{
	FILE *stream;

	open_pipe(fds);
	stream = fdopen(fds[0], "r");
	cancel_when_waiting(read_stream, stream);
	put_byte(fds[1], 'x');
	CHECK_EQ(read_stream(stream), 'x');
	fclose(stream);
}

static void *await_child(void *child)
{
	ready = 1;
	return as_ptr(waitpid((pid_t)(intptr_t)child, NULL, 0));
}

TEST(a_cancel_ends_a_wait_for_a_child)
{
	pid_t child = start_process(outlive, NULL);

	cancel_when_waiting(await_child, as_ptr(child));
	kill_child(child);
}

static void *cancel_main(void *thread)
{
	AWAIT(ready);
	CHECK_OK(pthread_cancel((pthread_t)thread));
	CHECK_EQ(join_thread((pthread_t)thread), PTHREAD_CANCELED);
	_exit(40 + progress);
}

static void *be_cancelled_as_main(void *unused)
{
	start_thread(cancel_main, as_ptr(pthread_self()));
	return clean_up_slowly(NULL);
}

TEST(a_thread_can_cancel_main)
{
	CHECK_EQ(wait_child(start_process(be_cancelled_as_main, NULL)), 41);
}

TEST_HARNESS_MAIN
