/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The helpers that need only libc, for C and C++. The tests of kloom's API get them through
 * helpers.h, and those of POSIX's rules through posix/posix.h. A helper that cannot do its job
 * fails the case.
 */
#ifndef SELFTESTS_COMMON_H
#define SELFTESTS_COMMON_H

#include <arpa/inet.h>
#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "check.h"

#define USEC INT64_C(1000)
#define MSEC (1000 * USEC)
#define SEC (1000 * MSEC)

#define NOBODY 65534

/* Numbers as the arguments and results of threads and tasks */

#define as_ptr(number) ((void *)(intptr_t)(number))

static inline intptr_t as_int(const void *pointer)
{
	return (intptr_t)pointer;
}

/* Where the case runs */

static inline long env_number(const char *name, long fallback)
{
	const char *text = getenv(name);

	return text && *text ? strtol(text, NULL, 0) : fallback;
}

/* How many times slower the running kernel is than a stock kernel. */
static inline int slowdown(void)
{
	long factor = env_number("KLOOM_TEST_SLOWDOWN", 1);

	CHECK_GE(factor, 1);
	return (int)factor;
}

/* Only in a VM's guest may a case load modules, or use what belongs to the whole machine. */
static inline bool in_guest(void)
{
	return getenv("KLOOM_MODULE");
}

/* Time */

/* How long a case may take. */
static inline int case_seconds(void)
{
	return (int)env_number("KLOOM_TEST_CASE_SECONDS", 30L * (1 + slowdown()));
}

static inline int64_t nanoseconds(struct timespec time)
{
	return time.tv_sec * SEC + time.tv_nsec;
}

/* Unlike kloom_now(), this needs no runtime. */
static inline int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	CHECK_SYS(clock_gettime(clock, &now));
	return nanoseconds(now);
}

/* A deadline that only a fault can miss. It comes before the case's time-out. */
static inline int64_t patience(void)
{
	return clock_ns(CLOCK_MONOTONIC) + case_seconds() * SEC * 2 / 3;
}

/* Evaluates @pause again and again until @condition holds. */
#define AWAIT_WITH(pause, condition)                                        \
	do {                                                                \
		int64_t give_up_ = patience();                              \
                                                                            \
		for (; !(condition); pause)                                 \
			if (clock_ns(CLOCK_MONOTONIC) > give_up_)           \
				FAIL("gave up waiting for %s", #condition); \
	} while (0)

/* Threads */

static inline pthread_t start_thread_with(const pthread_attr_t *attr, void *(*fn)(void *),
					  void *arg)
{
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, attr, fn, arg));
	return thread;
}

static inline pthread_t start_thread(void *(*fn)(void *), void *arg)
{
	return start_thread_with(NULL, fn, arg);
}

/* Gives the thread's result, as a number. */
static inline intptr_t join_thread(pthread_t thread)
{
	/* A join that stores no result must not pass for one that stores NULL. */
	void *result = &result;

	CHECK_OK(pthread_join(thread, &result));
	return as_int(result);
}

/* Signals */

static inline sigset_t only_signal(int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	return set;
}

/* Changes the calling thread's mask. @how is as for pthread_sigmask(). */
static inline void mask_signal(int how, int signal)
{
	sigset_t set = only_signal(signal);

	CHECK_OK(pthread_sigmask(how, &set, NULL));
}

static inline bool is_blocked(int signal)
{
	sigset_t set;

	CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &set));
	return sigismember(&set, signal);
}

/* Descriptors. All are blocking, and network sockets are on loopback. */

static inline void open_pipe(int fds[2])
{
	CHECK_SYS(pipe(fds));
}

static inline void unix_pair(int fds[2])
{
	CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds));
}

static inline int tcp_socket(void)
{
	return CHECK_SYS(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
}

static inline struct sockaddr_in loopback_at(int port)
{
	struct sockaddr_in address;

	memset(&address, 0, sizeof(address));
	address.sin_family = AF_INET;
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	address.sin_port = htons(port);
	return address;
}

/* Binds to a free port, and sets *@address to that port on loopback. */
static inline void bind_loopback(int fd, struct sockaddr_in *address)
{
	socklen_t size = sizeof(*address);

	*address = loopback_at(0);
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

/* Uses libc's connect(), which on loopback need not wait for the accept. */
static inline int tcp_client(const struct sockaddr_in *address)
{
	int fd = tcp_socket();

	CHECK_SYS(connect(fd, (const struct sockaddr *)address, sizeof(*address)));
	return fd;
}

/* The client is fds[0], and the accepted socket is fds[1]. */
static inline void tcp_pair(int fds[2])
{
	struct sockaddr_in address;
	int listener = tcp_listener(&address);

	fds[0] = tcp_client(&address);
	/* cppcheck-suppress nullPointer ; the address is optional */
	fds[1] = CHECK_SYS(accept4(listener, NULL, NULL, SOCK_CLOEXEC));
	close(listener);
}

/* These two use libc's write() and read(). */
static inline void put_byte(int fd, char byte)
{
	CHECK_EQ(write(fd, &byte, 1), 1);
}

static inline char get_byte(int fd)
{
	char byte;

	CHECK_EQ(read(fd, &byte, 1), 1);
	return byte;
}

/* Processes */

/* Zeroed memory that the process shares with the children that it forks later. */
static inline void *shared_memory(size_t size)
{
	return CHECK_SYS(
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

/* A fork() whose child does not outlive the calling thread. */
static inline pid_t fork_child(void)
{
	pid_t child = CHECK_SYS(fork());

	if (!child)
		CHECK_SYS(prctl(PR_SET_PDEATHSIG, SIGKILL));
	return child;
}

/* Gives the exit status as a shell does: if a signal ended the child, 128 plus the signal's number. */
static inline int wait_child(pid_t child)
{
	int status;

	CHECK_SYS(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)));
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* The child must still be running. */
static inline void kill_child(pid_t child)
{
	CHECK_SYS(kill(child, SIGKILL));
	CHECK_EQ(wait_child(child), 128 + SIGKILL);
}

/* What /proc says */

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
	/* The descriptor that reads the folder does not count. */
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

/* From here on, a thread is one that the kernel knows, whichever tasks it runs. */

static inline int count_threads(void)
{
	return (int)read_field("/proc/self/status", "Threads:");
}

/* The id of the thread that the caller is on. In a task, gettid() gives the task's own id. */
static inline pid_t real_thread(void)
{
	char path[64] = "";

	CHECK_SYS(readlink("/proc/thread-self", path, sizeof(path) - 1));
	return (pid_t)strtol(strrchr(path, '/') + 1, NULL, 10);
}

/* Stores the ids of at most @max threads of @process, and gives how many it stored. */
static inline int list_threads(pid_t process, pid_t *threads, int max)
{
	char path[32];
	int count = 0;
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/task", process);
	dir = opendir(path);
	CHECK(dir);
	/* cppcheck-suppress readdirCalled ; the stream is ours alone */
	for (const struct dirent *entry; count < max && (entry = readdir(dir));)
		if (entry->d_name[0] != '.')
			threads[count++] = (pid_t)strtol(entry->d_name, NULL, 10);
	closedir(dir);
	return count;
}

struct thread_status {
	char state; /* the letter that ps shows, or X for a thread that has gone */
	long sleeps; /* how often the thread has gone to sleep */
};

static inline struct thread_status thread_status(pid_t thread)
{
	static const char state_key[] = "\nState:\t", sleeps_key[] = "\nvoluntary_ctxt_switches:";
	struct thread_status status = { 'X', 0 };
	const char *state, *sleeps;
	char path[64], text[8192];
	ssize_t size;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/task/%d/status", thread, thread);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		CHECK(errno == ENOENT || errno == ESRCH);
		return status;
	}
	size = read(fd, text, sizeof(text) - 1);
	close(fd);
	if (size <= 0)
		return status;
	text[size] = '\0';
	state = strstr(text, state_key);
	sleeps = strstr(text, sleeps_key);
	CHECK(state && sleeps);
	status.state = state[strlen(state_key)];
	status.sleeps = strtol(sleeps + strlen(sleeps_key), NULL, 10);
	return status;
}

static inline int count_threads_in_state(pid_t process, char state)
{
	pid_t threads[2048];
	int total = list_threads(process, threads, sizeof(threads) / sizeof(*threads));
	int count = 0;

	for (int i = 0; i < total; i++)
		count += thread_status(threads[i]).state == state;
	return count;
}

/* How often the process's other threads have gone to sleep in all, or -1 if any of them is awake. */
static inline long count_sleeps_of_others(void)
{
	const int max = 512;
	pid_t threads[max], own = real_thread();
	int count = list_threads(getpid(), threads, max);
	long sleeps = 0;

	CHECK_LT(count, max);
	for (int i = 0; i < count; i++) {
		struct thread_status status;

		if (threads[i] == own)
			continue;
		status = thread_status(threads[i]);
		if (!strchr("SZX", status.state))
			return -1;
		sleeps += status.sleeps;
	}
	return sleeps;
}

/*
 * Whether every thread and task but the caller waits, or has ended.
 *
 * One pass over the threads proves nothing, since a thread that it has yet to reach may wake one
 * that it has passed. If a second pass finds that none has slept anew, all were asleep in between.
 * A task that is queued has no thread to show for it, so @no_task_is_queued is asked at that moment.
 *
 * This may never hold while another thread spins or polls.
 */
static inline bool others_are_waiting(bool (*no_task_is_queued)(void))
{
	long sleeps = count_sleeps_of_others();

	return sleeps >= 0 && no_task_is_queued() && sleeps == count_sleeps_of_others();
}

#endif
