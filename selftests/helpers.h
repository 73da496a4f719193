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

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <time.h>

#include <kloom.h>
#include <kselftest_harness.h>

#include "lib/check.h"

#define USEC INT64_C(1000)
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)

/* Scale */

static inline long env_number(const char *name, long fallback)
{
	const char *text = getenv(name);

	return text && *text ? strtol(text, NULL, 0) : fallback;
}

/* How many times slower than a stock kernel this one is. */
static inline int slowdown(void)
{
	long factor = env_number("KLOOM_TEST_SLOWDOWN", 1);

	CHECK_GE(factor, 1);
	return (int)factor;
}

/* A count that takes about as long here as @count does on a stock kernel. At least 1. */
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

/* Only there may a case load modules, or use what belongs to the whole machine. */
static inline bool in_guest(void)
{
	return getenv("KLOOM_MODULE");
}

/* Unlike the harness's SKIP, this works in a task. */
__attribute__((noreturn)) static inline void skip(const char *reason)
{
	for (const struct __fixture_metadata *f = __fixture_list; f; f = f->next)
		for (struct __test_metadata *t = f->tests; t; t = t->next)
			if (t->results) {
				snprintf(t->results->reason, sizeof(t->results->reason), "%s",
					 reason);
				t->exit_code = KSFT_SKIP;
			}
	_exit(KSFT_SKIP);
}

/* Time */

/* Also for use outside a runtime. */
static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	CHECK_SYS(clock_gettime(clock, &now));
	return now.tv_sec * SEC + now.tv_nsec;
}

/* A deadline that only a fault can miss. It comes before the case's time-out. */
static inline int64_t patience(void)
{
	return clock_ns(CLOCK_MONOTONIC) + 20 * SEC * (1 + slowdown());
}

/* A deadline that is meant to be missed. */
static inline int64_t soon(void)
{
	return clock_ns(CLOCK_MONOTONIC) + 5 * MSEC;
}

/* Waits for a condition that has no event of its own, such as a count of threads. */
#define AWAIT(condition)                                                    \
	do {                                                                \
		int64_t give_up_ = patience();                              \
                                                                            \
		while (!(condition)) {                                      \
			if (clock_ns(CLOCK_MONOTONIC) > give_up_)           \
				FAIL("gave up waiting for %s", #condition); \
			nap();                                              \
		}                                                           \
	} while (0)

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

/* As usleep() would in a shared task. It leaves errno alone. */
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
 * For a case that must hold in any order. On both back ends spawn_eager() returns only when the new
 * task waits. The device is cooperative, so that a call which blocked its thread would hang the case.
 */
#define STEPWISE                                                       \
	.executors = 1, .flags = on_threads() ? 0 : KLOOM_COOPERATIVE, \
	.slice = on_threads() ? KLOOM_NEVER : 0
#define ONE_EXECUTOR .executors = 1
#define TWO_EXECUTORS .executors = 2
#define DEFAULT_CONFIG .executors = 0

#define CONFIG(...) (&(const struct kloom_config){ __VA_ARGS__ })
#define ATTR(...) (&(const struct kloom_attr){ __VA_ARGS__ })

/* Numbers as the arguments and results of tasks */
static inline void *as_ptr(intptr_t number)
{
	return (void *)number;
}

static inline intptr_t as_int(const void *pointer)
{
	return (intptr_t)pointer;
}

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

static inline pthread_t start_thread(void *(*fn)(void *), void *arg)
{
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, fn, arg));
	return thread;
}

static inline intptr_t join_thread(pthread_t thread)
{
	void *result;

	CHECK_OK(pthread_join(thread, &result));
	return as_int(result);
}

/* Descriptors. All are blocking, and on loopback. */

static inline void unix_pair(int fds[2])
{
	CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds));
}

static inline int tcp_socket(void)
{
	return CHECK_SYS(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

/* Binds to a free port, and sets *@address to it. */
static inline void bind_loopback(int fd, struct sockaddr_in *address)
{
	socklen_t size = sizeof(*address);

	memset(address, 0, size);
	address->sin_family = AF_INET;
	address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	CHECK_SYS(bind(fd, (struct sockaddr *)address, size));
	CHECK_SYS(getsockname(fd, (struct sockaddr *)address, &size));
}

static inline int tcp_listener(struct sockaddr_in *address)
{
	int fd = tcp_socket();

	bind_loopback(fd, address);
	CHECK_SYS(listen(fd, SOMAXCONN));
	return fd;
}

/* By a plain connect(), which on loopback need not wait for the accept. */
static inline int tcp_client(const struct sockaddr_in *address)
{
	int fd = tcp_socket();

	CHECK_SYS(connect(fd, (const struct sockaddr *)address, sizeof(*address)));
	return fd;
}

static inline void tcp_pair(int fds[2])
{
	struct sockaddr_in address;
	int listener = tcp_listener(&address);

	fds[0] = tcp_client(&address);
	/* cppcheck-suppress nullPointer ; the address is optional */
	fds[1] = CHECK_SYS(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
	close(listener);
}

static inline void put_byte(int fd, char byte)
{
	CHECK_EQ(write(fd, &byte, 1), 1);
}

/* By a plain read(). */
static inline char get_byte(int fd)
{
	char byte;

	CHECK_EQ(read(fd, &byte, 1), 1);
	return byte;
}

static inline void allow_descriptors(rlim_t count)
{
	CHECK_SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ count, count }));
}

/* Processes */

/* A fork() whose child does not outlive the calling thread. */
static inline pid_t fork_child(void)
{
	pid_t child = CHECK_SYS(fork());

	if (!child)
		CHECK_SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return child;
}

/* Gives the exit status as a shell does: 128 and the signal's number, if one ended the child. */
static inline int wait_child(pid_t child)
{
	int status;

	CHECK_SYS(waitpid(child, &status, 0));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static inline int count_entries(const char *path)
{
	DIR *dir = opendir(path);
	int count = 0;

	CHECK(dir);
	/* cppcheck-suppress readdirCalled ; the stream is ours alone */
	for (const struct dirent *entry; (entry = readdir(dir));)
		count += entry->d_name[0] != '.';
	closedir(dir);
	return count;
}

static inline int count_descriptors(void)
{
	/* Less the one that lists them. */
	return count_entries("/proc/self/fd") - 1;
}

/* The number after @key, which starts a line of a file such as /proc/meminfo. */
static inline long read_field(const char *path, const char *key)
{
	FILE *file = fopen(path, "re");
	char line[256];

	CHECK(file);
	do {
		if (!fgets(line, sizeof(line), file))
			FAIL("no \"%s\" in %s", key, path);
	} while (strncmp(line, key, strlen(key)) != 0);
	fclose(file);
	return strtol(line + strlen(key), NULL, 10);
}

static inline void write_file(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	if (fd < 0 || write(fd, text, strlen(text)) != (ssize_t)strlen(text))
		FAIL("writing \"%s\" to %s: %s", text, path, strerror(errno));
	close(fd);
}

/* Gives the right to make other namespaces. The process must not have threads yet. */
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

static inline int count_threads(void)
{
	return (int)read_field("/proc/self/status", "Threads:");
}

/* The id of the kernel thread that the caller is on, which gettid() does not tell a task. */
static inline pid_t real_thread(void)
{
	char path[64] = "";

	CHECK_SYS(readlink("/proc/thread-self", path, sizeof(path) - 1));
	return (pid_t)strtol(strrchr(path, '/') + 1, NULL, 10);
}

static inline int count_cpus(void)
{
	cpu_set_t cpus;

	CHECK_SYS(sched_getaffinity(0, sizeof(cpus), &cpus));
	return CPU_COUNT(&cpus);
}

/* Chance. KLOOM_TEST_SEED picks another sequence. */

/* The first state of sequence number @stream. Give each task its own. */
static inline unsigned int random_seed(unsigned int stream)
{
	return (unsigned int)env_number("KLOOM_TEST_SEED", 1) * 1000003 + stream;
}

static inline int random_below(unsigned int *state, int limit)
{
	return rand_r(state) % limit;
}

/* The harness's main(), with time-outs that allow for a busy host and a slow kernel. */
static inline int run_cases(int argc, char **argv)
{
	for (const struct __fixture_metadata *f = __fixture_list; f; f = f->next)
		for (struct __test_metadata *t = f->tests; t; t = t->next)
			t->timeout *= 1 + slowdown();
	return test_harness_run(argc, argv);
}

#undef TEST_HARNESS_MAIN
#define TEST_HARNESS_MAIN                     \
	int main(int argc, char **argv)       \
	{                                     \
		return run_cases(argc, argv); \
	}

#endif
