// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: exiting waits | spawns | preempted
 * Built with AddressSanitizer. It exits while a task holds memory where that is hard to see.
 */
#include <sanitizer/lsan_interface.h>
#include <semaphore.h>

#include "lib/system.h"
#include "lib/tasks.h"

#define BLOCKS 10

static sem_t leak_check_began;
static atomic_bool has_waiter;
static atomic_int waiters_thread;
static uintptr_t disguised[BLOCKS];
static atomic_int spinning;

/* The leak check calls this when it has taken its lock, and has yet to stop the threads. */
int __lsan_is_turned_off(void)
{
	if (has_waiter) {
		sem_post(&leak_check_began);
		while (!waiters_thread || thread_status(waiters_thread).state != 'S')
			usleep(1000);
	}
	return 0;
}

static void *wait_during_leak_check(void *unused)
{
	void *volatile held[1024];

	has_waiter = true;
	CHECK_SYS(sem_wait(&leak_check_began));
	for (int i = 0; i < BLOCKS; i++)
		held[i] = malloc(100);
	waiters_thread = gettid();
	(void)kloom_sleep_until(KLOOM_NEVER);
	for (int i = 0; i < BLOCKS; i++)
		free(held[i]);
	return unused;
}

static void *exit_before_a_wait(void *unused)
{
	spawn(wait_during_leak_check, unused);
	AWAIT(has_waiter);
	exit(0);
}

static void *free_argument(void *block)
{
	free(block);
	return NULL;
}

static void spawn_with_arguments(void)
{
	for (int i = 0; i < BLOCKS; i++)
		spawn(free_argument, malloc(100));
}

static void *exit_at_once(void *unused)
{
	(void)unused;
	exit(0);
}

static void *spin_with_a_register(void *index)
{
	uintptr_t block = ~disguised[as_int(index)];

	__asm__ volatile("" : "+r"(block));
	spinning++;
	while (!released)
		__asm__ volatile("" : "+r"(block));
	return NULL;
}

static void *exit_among_spinners(void *unused)
{
	(void)unused;
	for (int i = 0; i < BLOCKS; i++) {
		disguised[i] = ~(uintptr_t)malloc(100);
		spawn(spin_with_a_register, as_ptr(i));
	}
	AWAIT(spinning == BLOCKS);
	exit(0);
}

int main(int argc, char **argv)
{
	CHECK_EQ(argc, 2);
	CHECK_SYS(sem_init(&leak_check_began, 0, 0));
	if (!strcmp(argv[1], "waits"))
		run(CONFIG(ONE_EXECUTOR), exit_before_a_wait, NULL);
	if (!strcmp(argv[1], "preempted"))
		run(CONFIG(ONE_EXECUTOR), exit_among_spinners, NULL);
	if (!strcmp(argv[1], "spawns")) {
		/* This runs after the library's handler, which is registered later. */
		CHECK_OK(atexit(spawn_with_arguments));
		run(CONFIG(ONE_EXECUTOR, .flags = KLOOM_COOPERATIVE), exit_at_once, NULL);
	}
	return 2;
}
