/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tests of POSIX's rules share. They know nothing of kloom: each runs natively, which
 * checks the test, and under `kloom run`, which checks the layer. There the main thread stays a
 * thread and every other is a task, so most cases are a THREAD_TEST.
 */
#ifndef SELFTESTS_POSIX_H
#define SELFTESTS_POSIX_H

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "lib/check.h"

#ifdef __cplusplus
#include <atomic>
using std::atomic_int;
#else
#include <stdatomic.h>
#include <kselftest_harness.h>
#endif

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
/* Time-outs that are meant to run out, and not to. */
#define BRIEF_MS 3
#define BRIEF (BRIEF_MS * MILLISECOND)
#define AGES (3600 * SECOND)

#define NUMBER(value) ((void *)(intptr_t)(value))

/* For the calls that give -1 and set errno. */
#define CHECK_FAILS(call, error)        \
	do {                            \
		CHECK_EQ(call, -1);     \
		CHECK_EQ(errno, error); \
	} while (0)

/* Time */

static inline int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t now_on(clockid_t clock)
{
	struct timespec time;

	CHECK_OK(clock_gettime(clock, &time));
	return nanoseconds(time);
}

/* The result lasts until the thread's next call. */
static inline struct timespec *span(int64_t duration)
{
	static __thread struct timespec time;

	time.tv_sec = duration / SECOND;
	time.tv_nsec = duration % SECOND;
	return &time;
}

static inline struct timespec *after(clockid_t clock, int64_t duration)
{
	return span(now_on(clock) + duration);
}

/* @call, which is to use `deadline`, gives @result, and not before its time. */
#define CHECK_TIMES_OUT(clock, call, result)                        \
	do {                                                        \
		const struct timespec time_ = *after(clock, BRIEF); \
		const struct timespec *deadline = &time_;           \
                                                                    \
		CHECK_EQ(call, result);                             \
		CHECK_GE(now_on(clock), nanoseconds(*deadline));    \
	} while (0)

static const struct timespec bad_time = { 1, SECOND };

/* How long a case may take. */
static inline int case_seconds(void)
{
	const char *seconds = getenv("KLOOM_TEST_CASE_SECONDS");
	const char *slowdown = getenv("KLOOM_TEST_SLOWDOWN");

	return seconds ? atoi(seconds) : 30 * (1 + (slowdown ? atoi(slowdown) : 1));
}

/*
 * Gives other threads a chance to reach their waits, or to leave them by mistake. Nothing tells
 * that a thread has reached one, so a case must pass whether or not this was long enough.
 */
static inline void settle(void)
{
	usleep(2000);
}

#define AWAIT_WITH(pause, condition)                                                    \
	do {                                                                            \
		int64_t limit_ = now_on(CLOCK_MONOTONIC) + case_seconds() * SECOND / 2; \
                                                                                        \
		for (; !(condition); pause)                                             \
			if (now_on(CLOCK_MONOTONIC) > limit_)                           \
				FAIL("never saw %s", #condition);                       \
	} while (0)

#define UNTIL(condition) AWAIT_WITH(usleep(500), condition)
/* With no wait and no cancellation point. */
#define SPIN_UNTIL(condition) AWAIT_WITH((void)0, condition)

/* Threads */

typedef void *(*thread_fn)(void *);

static inline pthread_t start_with(const pthread_attr_t *attr, thread_fn fn, void *arg)
{
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, attr, fn, arg));
	return thread;
}

static inline pthread_t start(thread_fn fn, void *arg)
{
	return start_with(NULL, fn, arg);
}

static inline void *finish(pthread_t thread)
{
	void *result = &result;

	CHECK_OK(pthread_join(thread, &result));
	return result;
}

static inline void *in_thread(thread_fn fn, void *arg)
{
	return finish(start(fn, arg));
}

#define CROWD 8

/* Each thread's argument is its index. */
static inline void start_crowd(pthread_t threads[CROWD], thread_fn fn)
{
	for (int i = 0; i < CROWD; i++)
		threads[i] = start(fn, NUMBER(i));
}

/* Gives the sum of the results. */
static inline intptr_t finish_crowd(const pthread_t threads[CROWD])
{
	intptr_t sum = 0;

	for (int i = 0; i < CROWD; i++)
		sum += (intptr_t)finish(threads[i]);
	return sum;
}

static inline intptr_t in_crowd(thread_fn fn)
{
	pthread_t threads[CROWD];

	start_crowd(threads, fn);
	return finish_crowd(threads);
}

/* Thread functions */

static inline void *give_back(void *arg)
{
	return arg;
}

/* Lives until the atomic_int is set. */
static inline void *stay_until(void *flag)
{
	UNTIL(*(atomic_int *)flag);
	return flag;
}

/* A clean-up handler or destructor, for an atomic_int. */
static inline void count_up(void *counter)
{
	++*(atomic_int *)counter;
}

/* A case whose body runs in a created thread, while the main thread waits to join it. */
#define THREAD_TEST(name)                                                 \
	static void name##_body(void);                                    \
	static void *name##_thread(void *token)                           \
	{                                                                 \
		name##_body();                                            \
		return token;                                             \
	}                                                                 \
	TEST(name)                                                        \
	{                                                                 \
		CHECK_EQ(in_thread(name##_thread, _metadata), _metadata); \
	}                                                                 \
	static void name##_body(void)

/* Signals */

static inline void handle(int signal, void (*handler)(int), int flags)
{
	struct sigaction action;

	memset(&action, 0, sizeof(action));
	action.sa_handler = handler;
	action.sa_flags = flags;
	CHECK_SYS(sigaction(signal, &action, NULL));
}

static inline sigset_t only(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	return set;
}

static inline void mask(int how, int signal)
{
	sigset_t set = only(signal);

	CHECK_OK(pthread_sigmask(how, &set, NULL));
}

static inline bool is_blocked(int signal)
{
	sigset_t set;

	CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &set));
	return sigismember(&set, signal);
}

static inline bool is_pending(int signal)
{
	sigset_t set;

	CHECK_SYS(sigpending(&set));
	return sigismember(&set, signal);
}

/* How often note_signal() has run: in all, and in this thread. */
static atomic_int handled;
static __thread volatile sig_atomic_t handled_here;

static inline void note_signal(int signal)
{
	(void)signal;
	handled_here = handled_here + 1;
	handled++;
}

/* Signals @thread, whose handler is note_signal(), until it sets *@done. It must then live on. */
static inline void interrupt_until(pthread_t thread, int signal, const atomic_int *done)
{
	for (int sent = 0; settle(), !*done; sent++) {
		int before = handled;

		CHECK_LT(sent, 50 * case_seconds());
		CHECK_OK(pthread_kill(thread, signal));
		UNTIL(handled > before);
	}
}

/* Descriptors and processes */

static inline void stream_pair(int fds[2])
{
	CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
}

static inline void poke(int fd)
{
	CHECK_EQ(write(fd, "x", 1), 1);
}

static inline void set_nonblocking(int fd, bool on)
{
	CHECK_SYS(fcntl(fd, F_SETFL, on ? O_NONBLOCK : 0));
}

/* Writes until not one more byte fits, and gives the count. */
static inline size_t fill(int fd)
{
	static const char block[16384] = "";
	size_t total = 0;
	ssize_t count;

	set_nonblocking(fd, true);
	while ((count = write(fd, block, sizeof(block))) > 0)
		total += count;
	CHECK_EQ(errno, EAGAIN);
	set_nonblocking(fd, false);
	return total;
}

static inline void *shared_memory(size_t size)
{
	return CHECK_SYS(
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

/* The child's exit status is @fn's result. */
static inline pid_t start_process(thread_fn fn, void *arg)
{
	pid_t child = CHECK_SYS(fork());

	if (!child)
		_exit((int)(intptr_t)fn(arg));
	return child;
}

/* The same, with @fn in a created thread. */
static inline pid_t start_process_thread(thread_fn fn, void *arg)
{
	pid_t child = CHECK_SYS(fork());

	if (!child)
		_exit((int)(intptr_t)in_thread(fn, arg));
	return child;
}

/* Gives the exit status, or the negated number of the signal that ended @child. */
static inline int finish_process(pid_t child)
{
	int status;

	CHECK_EQ(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

/* The harness is for C alone. */
#ifndef __cplusplus
static inline int run_posix_cases(int argc, char **argv)
{
	for (struct __test_metadata *test = _fixture_global.tests; test; test = test->next)
		test->timeout = case_seconds();
	/* A shell may have had it ignored. */
	signal(SIGPIPE, SIG_DFL);
	return test_harness_run(argc, argv);
}
#endif

#define POSIX_MAIN                                  \
	int main(int argc, char **argv)             \
	{                                           \
		return run_posix_cases(argc, argv); \
	}

#endif
