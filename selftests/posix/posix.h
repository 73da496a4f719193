/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What the tests of POSIX's rules share. The cases use only libc. Each runs natively, which checks
 * the test, and under `kloom run`, which checks kloom. There the main thread stays a thread and
 * every other pthread is a task, so most cases are a THREAD_TEST.
 */
#ifndef SELFTESTS_POSIX_H
#define SELFTESTS_POSIX_H

#include <limits.h>
#include <semaphore.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "lib/common.h"
#include "uapi/kloom.h"

#ifdef __cplusplus
#include <atomic>
using std::atomic_int;
#else
#include <stdatomic.h>

#include "lib/harness.h"
#endif

/* A BRIEF time-out is meant to run out, and one of AGES is not. */
#define BRIEF_MS 3
#define BRIEF (BRIEF_MS * MSEC)
#define AGES (3600 * SEC)

/* For the calls that give -1 and set errno. */
#define CHECK_FAILS(call, error)        \
	do {                            \
		CHECK_EQ(call, -1);     \
		CHECK_EQ(errno, error); \
	} while (0)

/* Time */

/* The result lasts until the thread's next call. */
static inline struct timespec *span(int64_t duration)
{
	static __thread struct timespec time;

	time.tv_sec = duration / SEC;
	time.tv_nsec = duration % SEC;
	return &time;
}

static inline struct timespec *after(clockid_t clock, int64_t duration)
{
	return span(clock_ns(clock) + duration);
}

/*
 * Checks that @call gives @result, and takes at least BRIEF. The call may use the variable
 * `deadline`, which is that far ahead on @clock.
 */
#define CHECK_TIMES_OUT(clock, call, result)                        \
	do {                                                        \
		const struct timespec time_ = *after(clock, BRIEF); \
		const struct timespec *deadline = &time_;           \
                                                                    \
		CHECK_EQ(call, result);                             \
		CHECK_GE(clock_ns(clock), nanoseconds(*deadline));  \
	} while (0)

static const struct timespec bad_time = { 1, SEC };

/*
 * A short wait, after which a task may be on another thread. It does not show that any other thread
 * has got anywhere: await_waiters() does.
 */
static inline void nap(void)
{
	usleep(2000);
}

#define AWAIT(condition) AWAIT_WITH(usleep(500), condition)
/* Like AWAIT(), but with no wait and no cancellation point. */
#define SPIN_UNTIL(condition) AWAIT_WITH((void)0, condition)

/* Whether the program runs under `kloom run`. */
static inline bool as_tasks(void)
{
	return getenv("KLOOM_TEST_AS_TASKS");
}

/* /proc does not show a task that waits for its turn, so this asks the module. */
static inline bool no_task_is_queued(void)
{
	struct kloom_ioc_stats stats;
	int device, memory, runtime;

	if (!as_tasks())
		return true;
	device = CHECK_SYS(open("/dev/kloom", O_RDWR | O_CLOEXEC));
	memory = CHECK_SYS(open("/proc/self/mem", O_RDONLY | O_CLOEXEC));
	runtime = ioctl(device, KLOOM_IOC_ATTACH, memory);
	/* A process that has no pthreads may have no runtime. */
	CHECK(runtime >= 0 || errno == ENXIO);
	close(memory);
	close(device);
	if (runtime < 0)
		return true;
	memset(&stats, 0, sizeof(stats));
	stats.executor = KLOOM_ALL_EXECUTORS;
	CHECK_SYS(ioctl(runtime, KLOOM_IOC_STATS, &stats));
	close(runtime);
	return !stats.queued;
}

/* Returns once every other pthread waits, or has ended. None may spin, or poll as AWAIT() does. */
static inline void await_waiters(void)
{
	AWAIT(others_are_waiting(no_task_is_queued));
}

/* Threads */

typedef void *(*thread_fn)(void *);

static inline void *in_thread(thread_fn fn, void *arg)
{
	return as_ptr(join_thread(start_thread(fn, arg)));
}

#define CROWD 8

/* Each thread's argument is its index. */
static inline void start_crowd(pthread_t threads[CROWD], thread_fn fn)
{
	for (int i = 0; i < CROWD; i++)
		threads[i] = start_thread(fn, as_ptr(i));
}

/* Gives the sum of the results. */
static inline intptr_t finish_crowd(const pthread_t threads[CROWD])
{
	intptr_t sum = 0;

	for (int i = 0; i < CROWD; i++)
		sum += join_thread(threads[i]);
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

static inline void *nap_and_give(void *result)
{
	nap();
	return result;
}

/* Lives until the atomic_int is set. */
static inline void *stay_until(void *flag)
{
	AWAIT(*(atomic_int *)flag);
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

/*
 * Signals @thread, whose handler is note_signal(), until the thread sets *@done. The thread must
 * not end before this returns.
 */
static inline void interrupt_until(pthread_t thread, int signal, const atomic_int *done)
{
	for (int sent = 0; nap(), !*done; sent++) {
		int before = handled;

		CHECK_LT(sent, 50 * case_seconds());
		CHECK_OK(pthread_kill(thread, signal));
		AWAIT(handled > before);
	}
}

/* Descriptors and processes */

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

#endif
