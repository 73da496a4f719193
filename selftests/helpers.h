/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What most tests need. A helper that cannot do its job fails the case.
 *
 *	TASK_TEST(sleep_gives_zero, STEPWISE)
 *	{
 *		CHECK_OK(kloom_sleep(MSEC));
 *	}
 *
 *	TEST_HARNESS_MAIN
 *
 * Each case runs in a process of its own, so its static variables start at zero and it need
 * not close what it opened.
 */
#ifndef SELFTESTS_HELPERS_H
#define SELFTESTS_HELPERS_H

#include <stdatomic.h>
#include <sys/resource.h>

#include <kloom.h>

#include "lib/harness.h"

/*
 * Scales @count down for a slow kernel, so that a loop takes about as long as on a stock kernel.
 * Gives at least 1.
 */
static inline int scaled(int count)
{
	return (count + slowdown() - 1) / slowdown();
}

/* Where the case runs */

static inline bool on_threads(void)
{
	const char *backend = getenv("KLOOM_BACKEND");

	return backend && !strcmp(backend, "threads");
}

/* Whether run() asks for KLOOM_SHARED_TLS. */
static inline bool tasks_are_shared(void)
{
	return env_number("KLOOM_TEST_SHARED", 0);
}

/* Time */

/* A deadline that is meant to be missed. */
static inline int64_t soon(void)
{
	return clock_ns(CLOCK_MONOTONIC) + 5 * MSEC;
}

/* Waits for a condition that has no event of its own, such as a count of threads. */
#define AWAIT(condition) AWAIT_WITH(nap(), condition)

/* Lets other tasks, threads and processes run, whether or not the caller is a task. */
static inline void nap(void)
{
	int64_t duration = 2 * MSEC * slowdown();

	if (!kloom_self()) {
		usleep(duration / USEC);
		return;
	}
	kloom_shield();
	CHECK_OK(kloom_sleep(duration));
	kloom_unshield();
}

/* Blocks the thread, as usleep() would in a shared task. It leaves errno alone. */
static inline void block_thread(long microseconds)
{
	struct timespec time = { microseconds * USEC / SEC, microseconds * USEC % SEC };
	int saved_errno = errno;
	sigset_t none;

	sigemptyset(&none);
	sigtimedwait(&none, NULL, &time);
	errno = saved_errno;
}

/* Tasks */

/* Tasks run one at a time, in a known order: after a yield, all others have reached a wait. */
#define ONE_COOPERATIVE .executors = 1, .flags = KLOOM_COOPERATIVE

/*
 * The configuration of a case that must hold in whatever order its tasks run. On both back ends,
 * spawn_eager() then returns only when the new task waits. On the device the runtime is
 * cooperative, so that a call which wrongly blocked its thread would hang the case.
 */
#define STEPWISE                                                       \
	.executors = 1, .flags = on_threads() ? 0 : KLOOM_COOPERATIVE, \
	.slice = on_threads() ? KLOOM_NEVER : 0
#define ONE_EXECUTOR .executors = 1
#define TWO_EXECUTORS .executors = 2
#define DEFAULT_CONFIG .executors = 0

#define CONFIG(...) (&(const struct kloom_config){ __VA_ARGS__ })
#define ATTR(...) (&(const struct kloom_attr){ __VA_ARGS__ })

/* Runs @fn as the first task, and gives its result. */
static inline void *run(const struct kloom_config *config, kloom_fn fn, void *arg)
{
	struct kloom_config chosen = config ? *config : (struct kloom_config){ .flags = 0 };
	void *result;
	int error;

	if (tasks_are_shared() && !(chosen.flags & KLOOM_OWN_TLS))
		chosen.flags |= KLOOM_SHARED_TLS;
	error = kloom_run(&chosen, fn, arg, &result);
	if (error)
		FAIL("kloom_run: %s", kloom_strerror(error));
	return result;
}

/*
 * A case whose body is the first task. @test is the harness's TEST(name) or TEST_F(fixture, name),
 * and @prepare runs before the runtime does. The other arguments initialise the kloom_config.
 */
#define FIRST_TASK_OF(test, name, prepare, ...)                                        \
	static void name##_body(void);                                                 \
	static void *name##_task(void *token)                                          \
	{                                                                              \
		name##_body();                                                         \
		return token;                                                          \
	}                                                                              \
	test                                                                           \
	{                                                                              \
		prepare;                                                               \
		CHECK_EQ(run(CONFIG(__VA_ARGS__), name##_task, _metadata), _metadata); \
	}                                                                              \
	static void name##_body(void)

#define TASK_TEST(name, ...) FIRST_TASK_OF(TEST(name), name, , __VA_ARGS__)
#define TASK_TEST_F(fixture, name, ...) FIRST_TASK_OF(TEST_F(fixture, name), name, , __VA_ARGS__)

static inline kloom_task_t spawn_with(const struct kloom_attr *attr, kloom_fn fn, void *arg)
{
	kloom_task_t task;

	CHECK_OK(kloom_spawn(&task, attr, fn, arg));
	return task;
}

static inline kloom_task_t spawn(kloom_fn fn, void *arg)
{
	return spawn_with(NULL, fn, arg);
}

/* With STEPWISE or ONE_COOPERATIVE, this returns when the new task has reached its first wait. */
static inline kloom_task_t spawn_eager(kloom_fn fn, void *arg)
{
	return spawn_with(ATTR(.flags = KLOOM_EAGER), fn, arg);
}

/* Gives the task's result, as a number. */
static inline intptr_t join(kloom_task_t task)
{
	void *result;

	CHECK_OK(kloom_join(task, &result, patience()));
	return as_int(result);
}

/* Each task's argument is its index. join_all() frees the array. */
static inline kloom_task_t *spawn_many(int count, kloom_fn fn)
{
	kloom_task_t *tasks = count > 0 ? calloc(count, sizeof(*tasks)) : NULL;

	CHECK(tasks);
	for (int i = 0; i < count; i++)
		tasks[i] = spawn(fn, as_ptr(i));
	return tasks;
}

/* Gives the sum of the results. */
static inline intptr_t join_all(kloom_task_t *tasks, int count)
{
	intptr_t sum = 0;

	for (int i = 0; i < count; i++)
		sum += join(tasks[i]);
	free(tasks);
	return sum;
}

static inline void cancel_all(const kloom_task_t *tasks, int count)
{
	for (int i = 0; i < count; i++)
		CHECK_OK(kloom_cancel(tasks[i]));
}

/* The process */

static inline void allow_descriptors(rlim_t count)
{
	CHECK_SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count, count }));
}

static inline void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (fd < 0 || write(fd, text, strlen(text)) != (ssize_t)strlen(text))
		FAIL("writing \"%s\" to %s: %s", text, path, strerror(errno));
	close(fd);
}

/*
 * Makes the process root in a user namespace, so that it may make other namespaces. In a guest it
 * is root already. The process must not have threads yet.
 */
static inline void be_root_of_own_world(void)
{
	char user[32], group[32];

	snprintf(user, sizeof(user), "0 %u 1", geteuid());
	snprintf(group, sizeof(group), "0 %u 1", getegid());
	if (in_guest())
		return;
	if (unshare(CLONE_NEWUSER))
		skip("this machine allows no user namespace");
	write_file("/proc/self/setgroups", "deny");
	write_file("/proc/self/uid_map", user);
	write_file("/proc/self/gid_map", group);
}

static inline int count_cpus(void)
{
	cpu_set_t cpus;

	CHECK_SYS(sched_getaffinity(0, sizeof(cpus), &cpus));
	return CPU_COUNT(&cpus);
}

/* Random numbers. KLOOM_TEST_SEED picks other sequences. */

/* The first state of sequence number @stream. Give each task its own. */
static inline unsigned int random_seed(unsigned int stream)
{
	return (unsigned int)env_number("KLOOM_TEST_SEED", 1) * 1000003 + stream;
}

static inline int random_below(unsigned int *state, int limit)
{
	return rand_r(state) % limit;
}

#endif
