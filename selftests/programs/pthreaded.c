// SPDX-License-Identifier: GPL-2.0-only
/* A plain pthread program for apps/kloom_run.sh. Its first argument says what it does. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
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

/* No thread of the kernel's has so high an id. */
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

/* Two threads with names, until a line of input or its end. */
static void have_names(void)
{
	pthread_t first, second;

	pthread_barrier_init(&barrier, NULL, 3);
	first = start(tick, "by itself");
	second = start(tick, NULL);
	pthread_barrier_wait(&barrier);
	CHECK_OK(pthread_setname_np(second, "by <main>"));
	printf("%d\n", getpid());
	fflush(stdout);
	getchar();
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

/* A crowd that costs no thread, and two that do. The second waits for the input. */
static void have_costs(void)
{
	pthread_t crowd[CROWD];

	signal(SIGUSR1, take_signal);
	finish(start(signal_itself, NULL));
	pthread_barrier_init(&barrier, NULL, CROWD + 1);
	for (int i = 0; i < CROWD; i++)
		crowd[i] = start(meet_twice, NULL);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	for (int i = 0; i < CROWD; i++)
		finish(crowd[i]);
	finish(start(read_by_stdio, NULL));
	CHECK_EQ(wait(NULL), -1);
}

int main(int argc, char **argv)
{
	const char *what = argc > 1 ? argv[1] : "";

	if (!strcmp(what, "names")) {
		have_names();
	} else if (!strcmp(what, "costs")) {
		have_costs();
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
