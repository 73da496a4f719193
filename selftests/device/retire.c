// SPDX-License-Identifier: GPL-2.0-only
/* A program cannot tell that a thread on which its tasks once ran has retired. */

/* One of libc's headers before kloom.h and one after, since either order has to work. */
/* quick: 6.12/2 */
#include <ctype.h>

#include "lib/system.h"
#include "lib/tasks.h"

#include <linux/io_uring.h>
#include <netdb.h>
#include <sys/syscall.h>

/* More than libc keeps the stacks of. */
#define MANY_THREADS 100
#define FEW_THREADS 8

static int gate[2], nr_tasks;
static struct kloom_sem resume;

/* Blocks until each task has a thread to itself. */
static void take_a_thread(void)
{
	block_for_byte(as_ptr(gate[0]));
}

static void await_retirements(void)
{
	CHECK_OK(kloom_sem_acquire(&resume, KLOOM_NEVER));
}

static void *only_take_a_thread(void *unused)
{
	take_a_thread();
	return unused;
}

/* The threads of @fn become spare last, which makes them the first in line to retire. */
static void run_across_retirements(kloom_fn fn, int count, int threads_that_may_stay)
{
	int before = count_threads();
	kloom_task_t *tasks;

	CHECK_SYS(pipe(gate));
	nr_tasks = count + FEW_THREADS;
	for (int i = 0; i < FEW_THREADS; i++)
		spawn(only_take_a_thread, NULL);
	AWAIT(started == FEW_THREADS);
	tasks = spawn_many(count, fn);
	AWAIT(started == nr_tasks);
	for (int i = 1; i <= nr_tasks; i++) {
		put_byte(gate[1], 0);
		AWAIT(finished == i);
	}

	AWAIT(count_threads() <= before + 1 + threads_that_may_stay);
	CHECK_OK(kloom_sleep(SEC / 2));
	for (int i = 0; i < count; i++)
		CHECK_OK(kloom_sem_release(&resume));
	join_all(tasks, count);
}

static __attribute__((noipa)) pthread_t this_thread(void)
{
	return pthread_self();
}

static __attribute__((noipa)) void set_h_errno(int value)
{
	h_errno = value;
}

static void *use_libcs_thread_locals(void *unused)
{
	volatile int letter = 'q', capital = 'Q';

	take_a_thread();
	h_errno = 0;
	CHECK(isalpha(letter) && toupper(letter) == 'Q' && tolower(capital) == 'q');
	CHECK_EQ(pthread_self(), this_thread());
	await_retirements();
	CHECK(isalpha(letter) && toupper(letter) == 'Q' && tolower(capital) == 'q');
	CHECK_EQ(pthread_self(), this_thread());
	set_h_errno(TRY_AGAIN);
	CHECK_EQ(h_errno, TRY_AGAIN);
	return unused;
}

TASK_TEST(libcs_thread_locals_are_found_anew_after_a_wait, ONE_EXECUTOR)
{
	run_across_retirements(use_libcs_thread_locals, scaled(MANY_THREADS), 0);
}

static void *supervise_child(void *unused)
{
	pid_t child = fork_child();

	if (!child)
		for (;;)
			pause();
	take_a_thread();
	await_retirements();
	CHECK_SYS(kill(child, SIGTERM));
	CHECK_EQ(wait_child(child), 128 + SIGTERM);
	return unused;
}

TASK_TEST(child_outlives_its_parents_idleness_and_then_the_thread_goes, ONE_EXECUTOR)
{
	int before = count_threads();

	run_across_retirements(supervise_child, FEW_THREADS, FEW_THREADS);
	AWAIT(count_threads() <= before + 1);
}

static void *map_ring(int ring, off_t part)
{
	return CHECK_SYS(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part));
}

static void *read_by_io_uring(void *unused)
{
	struct io_uring_params layout = { 0 };
	int ring = CHECK_SYS(syscall(SYS_io_uring_setup, 1, &layout)), fds[2];
	struct io_uring_sqe *request = map_ring(ring, IORING_OFF_SQES);
	char *queues = map_ring(ring, IORING_OFF_SQ_RING), byte = 0;

	CHECK_SYS(pipe(fds));
	*request = (struct io_uring_sqe){
		.opcode = IORING_OP_READ, .fd = fds[0], .addr = (uintptr_t)&byte, .len = 1
	};
	atomic_store((atomic_uint *)(queues + layout.sq_off.tail), 1);
	CHECK_EQ(syscall(SYS_io_uring_enter, ring, 1, 0, 0, NULL, 0), 1);
	take_a_thread();
	await_retirements();
	put_byte(fds[1], 'x');
	CHECK_EQ(kloom_wait_fd(ring, POLLIN, patience()), POLLIN);
	CHECK_EQ(((struct io_uring_cqe *)(queues + layout.cq_off.cqes))->res, 1);
	CHECK_EQ(byte, 'x');
	return unused;
}

TASK_TEST(io_uring_request_stays_pending, ONE_EXECUTOR)
{
	run_across_retirements(read_by_io_uring, FEW_THREADS, FEW_THREADS);
}

TEST_HARNESS_MAIN
