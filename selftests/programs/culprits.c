// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: culprits stuck | calm COUNT | alone | busy | overflow
 * Faults for the tools to find. The first three print a line once all is in place, and never end.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "kloom.h"
#include "lib/check.h"

#define ODD_NAME "<a&\"b\">\033[2J\n\xff\xc3\xa9"
#define KEPT __attribute__((noinline, noclone))

static struct kloom_mutex left, right;
static struct kloom_chan *silent;
static volatile bool for_ever = true;
static int idle[2];

static kloom_task_t start(const char *name, kloom_fn fn, void *arg)
{
	kloom_task_t task;

	CHECK_OK(kloom_spawn(&task, &(struct kloom_attr){ .name = name, .flags = KLOOM_EAGER }, fn,
			     arg));
	return task;
}

KEPT static void *lock_both(void *first)
{
	static _Atomic int holders;

	CHECK_OK(kloom_mutex_lock(first, KLOOM_NEVER));
	for (holders++; holders < 2;)
		kloom_yield();
	CHECK_OK(kloom_mutex_lock(first == &left ? &right : &left, KLOOM_NEVER));
	return NULL;
}

KEPT static void *spin(void *unused)
{
	/* Even a leaf needs a frame record, for its caller to be found by frame pointers. */
	while (for_ever)
		__asm__ volatile("" : : "r"(__builtin_frame_address(0)));
	return unused;
}

KEPT static void *block(void *unused)
{
	char byte;

	CHECK_SYS(preadv2(idle[0], &(struct iovec){ &byte, 1 }, 1, -1, 0));
	return unused;
}

KEPT static void *read_socket(void *unused)
{
	char byte;

	(void)kloom_read(idle[0], &byte, 1, KLOOM_NEVER);
	return unused;
}

KEPT static void *nap(void *unused)
{
	volatile int answer = 42;

	(void)kloom_sleep(3600 * KLOOM_SECOND + answer);
	return answer ? unused : NULL;
}

KEPT static void *receive(void *unused)
{
	char item;

	(void)kloom_chan_recv(silent, &item, KLOOM_NEVER);
	return unused;
}

static void announce(void)
{
	puts("ready");
	fflush(stdout);
}

static void *stuck(void *unused)
{
	kloom_task_t alice = start("alice", lock_both, &left);
	kloom_class_t batch, idle_class;

	start("bob", lock_both, &right);
	start("reader", read_socket, NULL);
	start("napper", nap, NULL);
	start(ODD_NAME, nap, NULL);
	for (int i = 0; i < 10; i++)
		start("crowd", receive, NULL);
	start("blocker", block, NULL);
	CHECK_OK(kloom_class_new(&batch, "batch\033[2J", 10));
	CHECK_OK(kloom_set_class(batch));
	CHECK_OK(kloom_class_new(&idle_class, ODD_NAME "\\", 1));
	start("spinner", spin, NULL);
	start("rival", spin, NULL);
	CHECK_OK(kloom_set_class(KLOOM_CLASS_DEFAULT));
	announce();
	(void)kloom_join(alice, NULL, KLOOM_NEVER);
	return unused;
}

static void *calm(void *count)
{
	for (int i = 0; i < atoi(count); i++)
		start("crowd", receive, NULL);
	announce();
	return nap(NULL);
}

static void *alone(void *unused)
{
	announce();
	return spin(unused);
}

static void *work_in_turns(void *turns)
{
	for (long i = 0; i < (long)turns; i++)
		(void)kloom_sleep(KLOOM_MILLISECOND);
	return NULL;
}

KEPT static void *spin_until_preempted(void *unused)
{
	struct kloom_stats stats;

	do {
		for (volatile int i = 0; i < 100000; i++)
			;
		CHECK_OK(kloom_stats(&stats));
	} while (stats.preemptions < 5);
	return unused;
}

static void *busy(void *unused)
{
	kloom_task_t other = start(ODD_NAME, work_in_turns, (void *)5);
	sigset_t none;

	/* The module does not serve this wait, so it blocks the thread. */
	sigemptyset(&none);
	sigtimedwait(&none, NULL, &(struct timespec){ .tv_nsec = 20 * KLOOM_MILLISECOND });
	start("spinner", spin_until_preempted, NULL);
	start("rival", spin_until_preempted, NULL);
	(void)kloom_join(other, NULL, KLOOM_NEVER);
	return unused;
}

KEPT static void *recurse(void *outer)
{
	char frame[4000];

	return for_ever && recurse(frame) ? outer : NULL;
}

static void *overflow(void *unused)
{
	start("napper", nap, NULL);
	start("diver", recurse, NULL);
	return unused;
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	kloom_fn fn = !strcmp(mode, "stuck") ? stuck :
		      !strcmp(mode, "calm")  ? calm :
		      !strcmp(mode, "alone") ? alone :
		      !strcmp(mode, "busy")  ? busy :
					       overflow;
	int error;

	CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM, 0, idle));
	CHECK_OK(kloom_chan_new(&silent, 1, 0));
	error = kloom_run(&(struct kloom_config){ .executors = 1 }, fn, argv[argc - 1], NULL);
	if (error)
		fprintf(stderr, "culprits: %s\n", kloom_strerror(error));
	return !!error;
}
