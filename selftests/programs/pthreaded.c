// SPDX-License-Identifier: GPL-2.0-only
/* A plain pthread program for apps/kloom_run.sh. Its first argument says what it does. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/check.h"

#define CROWD 300

static pthread_barrier_t barrier;
static atomic_bool has_ended;

static pthread_t start(void *(*fn)(void *arg), void *arg)
{
	pthread_t thread;

	CHECK_OK(pthread_create(&thread, NULL, fn, arg));
	return thread;
}

static void finish(pthread_t thread)
{
	CHECK_OK(pthread_join(thread, NULL));
}

/* Tells a task from a thread by its id, which is higher than any kernel thread's. */
static void say_kind(pid_t tid)
{
	puts(tid >= 1 << 22 ? "task" : "thread");
}

static void *describe(void *unused)
{
	pthread_attr_t attr;
	size_t size;

	CHECK_OK(pthread_getattr_np(pthread_self(), &attr));
	CHECK_OK(pthread_attr_getstacksize(&attr, &size));
	say_kind(gettid());
	printf("%zu\n", size >> 10);
	return unused;
}

static void *meet_twice(void *unused)
{
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	return unused;
}

/* `kloom top` shows only the tasks that run. */
static void *tick(void *name)
{
	if (name)
		CHECK_OK(pthread_setname_np(pthread_self(), name));
	pthread_barrier_wait(&barrier);
	do
		usleep(10000);
	while (!has_ended);
	return NULL;
}

static void say_pid_and_await_input(void)
{
	printf("%d\n", getpid());
	fflush(stdout);
	getchar();
}

/* Two threads with names, until a line of input or its end. */
static void have_names(void)
{
	pthread_t first, second;

	pthread_barrier_init(&barrier, NULL, 3);
	first = start(tick, "by itself");
	second = start(tick, NULL);
	pthread_barrier_wait(&barrier);
	CHECK_OK(pthread_setname_np(second, "by <main>"));
	say_pid_and_await_input();
	has_ended = true;
	finish(first);
	finish(second);
}

static void *read_by_stdio(void *unused)
{
	getchar();
	return unused;
}

static void *signal_itself(void *unused)
{
	CHECK_OK(raise(SIGUSR1));
	return unused;
}

static void take_signal(int signal)
{
	(void)signal;
}

static void *set_affinity(void *unused)
{
	cpu_set_t cpus;

	/* All of them, which is more than the test lets the process have. */
	memset(&cpus, 0xff, sizeof(cpus));
	CHECK_SYS(sched_setaffinity(0, sizeof(cpus), &cpus));
	return unused;
}

static void *fork_and_reap(void *unused)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	CHECK_EQ(waitpid(child, NULL, 0), child);
	return unused;
}

static int lock_file(void)
{
	int fd = open("lock", O_RDWR | O_CREAT, 0600);

	CHECK_SYS(flock(fd, LOCK_EX));
	return fd;
}

static void *wait_in_flock(void *unused)
{
	close(lock_file());
	return unused;
}

/*
 * First come a crowd and a signal, which cost no thread, and then the calls that do cost one. The
 * flock waits until a read of the input, which costs no thread, has ended.
 */
static void have_costs(void)
{
	pthread_t crowd[CROWD], locker;
	int lock = lock_file();

	signal(SIGUSR1, take_signal);
	finish(start(signal_itself, NULL));
	pthread_barrier_init(&barrier, NULL, CROWD + 1);
	for (int i = 0; i < CROWD; i++)
		crowd[i] = start(meet_twice, NULL);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < CROWD; i++)
		finish(crowd[i]);
	finish(start(set_affinity, NULL));
	finish(start(fork_and_reap, NULL));
	finish(start(fork_and_reap, NULL));
	locker = start(wait_in_flock, NULL);
	finish(start(read_by_stdio, NULL));
	close(lock);
	finish(locker);
	CHECK_EQ(wait(NULL), -1);
}

static void *wait_in_read(void *fds)
{
	char byte;

	CHECK_EQ(read(*(int *)fds, &byte, 1), 1);
	return NULL;
}

static void *wait_in_poll(void *fds)
{
	struct pollfd both[] = { { .fd = ((int *)fds)[0], .events = POLLIN },
				 { .fd = ((int *)fds)[1], .events = POLLIN } };

	CHECK_EQ(poll(both, 2, -1), 1);
	return NULL;
}

static void *wait_an_hour(void *unused)
{
	sleep(3600);
	return unused;
}

static void *wait_on_own_thread(void *unused)
{
	set_affinity(NULL);
	pause();
	return unused;
}

static void *spin(void *unused)
{
	while (!has_ended)
		continue;
	return unused;
}

static void start_named(const char *name, void *(*fn)(void *arg), void *arg)
{
	CHECK_OK(pthread_setname_np(start(fn, arg), name));
}

/* A pthread in each kind of wait, until a line of input or its end. */
static void have_waits(void)
{
	static int fds[2];

	CHECK_SYS(pipe(fds));
	CHECK_SYS(lock_file());
	pthread_barrier_init(&barrier, NULL, 2);
	start_named("reader", wait_in_read, fds);
	start_named("poller", wait_in_poll, fds);
	start_named("napper", wait_an_hour, NULL);
	start_named("1\"\033[2J\n", meet_twice, NULL);
	start_named("locker", wait_in_flock, NULL);
	start_named("locker", wait_in_flock, NULL);
	start(wait_on_own_thread, NULL);
	say_pid_and_await_input();
}

static void have_spinners(void)
{
	start_named("spinner", spin, NULL);
	start_named("rival", spin, NULL);
	say_pid_and_await_input();
}

/* Twice, since the reason is to be given only once. */
static void run_out_of_pthreads(void)
{
	pthread_t thread;

	for (int i = 0; i < CROWD && !pthread_create(&thread, NULL, wait_an_hour, NULL); i++)
		continue;
	CHECK_EQ(pthread_create(&thread, NULL, wait_an_hour, NULL), EAGAIN);
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";

	if (!strcmp(what, "names")) {
		have_names();
	} else if (!strcmp(what, "costs")) {
		have_costs();
	} else if (!strcmp(what, "waits")) {
		have_waits();
	} else if (!strcmp(what, "spinners")) {
		have_spinners();
	} else if (!strcmp(what, "exhaust")) {
		run_out_of_pthreads();
	} else if (!strcmp(what, "load") && argc > 2) {
		void *library = dlopen(argv[2], RTLD_NOW);

		CHECK(library);
		say_kind(*(pid_t *)dlsym(library, "eager_tid"));
	} else {
		if (!strcmp(what, "drop"))
			CHECK_SYS(setuid(65534));
		finish(start(describe, NULL));
	}
	return 0;
}
