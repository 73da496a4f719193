// SPDX-License-Identifier: GPL-2.0-only
/* Tasks that keep a thread to themselves. */
/* quick: 6.1/1 6.12/2 debug/2 */
#include "lib/system.h"
#include "lib/tasks.h"

#define NEIGHBOURS 6

static _Atomic pid_t reserved_thread;

static void *avoid_reserved_thread(void *index)
{
	while (!released) {
		pid_t reserved = reserved_thread, thread = real_thread();

		/* This task may have changed threads meanwhile, as the reservation began or ended. */
		if (reserved == reserved_thread)
			CHECK_NE(thread, reserved);
		if (as_int(index) % 2)
			block_thread(200);
		CHECK_OK(kloom_sleep(500 * USEC * slowdown()));
	}
	return NULL;
}

static void check_waits_keep_the_thread(void)
{
	pid_t thread = real_thread();
	int fds[2];

	unix_pair(fds);
	reserved_thread = thread;
	for (int i = 0; i < scaled(20); i++) {
		CHECK_OK(kloom_yield());
		CHECK_EQ(real_thread(), thread);
		CHECK_EQ(read_byte(fds[0], kloom_now() + MSEC), -ETIME);
		CHECK_EQ(real_thread(), thread);
		join(spawn_eager(give_back, NULL));
		CHECK_EQ(real_thread(), thread);
	}
	reserved_thread = 0;
}

static void check_binding(void)
{
	kloom_task_t *neighbours = spawn_many(NEIGHBOURS, avoid_reserved_thread);

	kloom_unbind(); /* one too many changes nothing */
	CHECK_OK(kloom_bind());
	check_waits_keep_the_thread();
	CHECK_OK(kloom_bind());
	kloom_unbind();
	check_waits_keep_the_thread();
	kloom_unbind();
	released = true;
	join_all(neighbours, NEIGHBOURS);
}

TASK_TEST(keeps_the_thread_and_nests, TWO_EXECUTORS)
{
	check_binding();
}

TASK_TEST(works_without_preemption, STEPWISE)
{
	check_binding();
}

static void *born_bound(void *unused)
{
	check_waits_keep_the_thread();
	return unused;
}

TASK_TEST(task_can_start_bound, TWO_EXECUTORS)
{
	kloom_task_t *neighbours = spawn_many(NEIGHBOURS, avoid_reserved_thread);

	join(spawn_with(ATTR(.flags = KLOOM_BOUND), born_bound, NULL));
	join(spawn_with(ATTR(.flags = KLOOM_BOUND | KLOOM_EAGER), born_bound, NULL));
	released = true;
	join_all(neighbours, NEIGHBOURS);
}

TASK_TEST(task_that_ends_bound_takes_its_thread_along, ONE_EXECUTOR)
{
	for (int i = 0; i < 20; i++) {
		pid_t thread =
			(pid_t)join(spawn_with(ATTR(.flags = KLOOM_BOUND), report_thread, NULL));

		AWAIT(thread_status(thread).state == 'X');
	}
}

static void *bind_and_end(void *unused)
{
	CHECK_OK(kloom_bind());
	return unused;
}

static void *end_thread(void *unused)
{
	pthread_exit(unused);
}

/* For a moment the runtime may have no thread at all, which is not its end. */
static void check_reader_outlasts(kloom_fn ends_its_thread)
{
	kloom_task_t reader;
	int fds[2];

	unix_pair(fds);
	reader = spawn_eager(await_byte, as_ptr(fds[0]));
	for (int i = 0; i < 10 + scaled(50); i++)
		CHECK_OK(kloom_spawn(NULL, NULL, ends_its_thread, NULL));
	AWAIT(stats().tasks <= 2);
	put_byte(fds[1], 'x');
	CHECK_EQ(join(reader), 'x');
}

TASK_TEST(waits_outlast_all_threads_ending_in_turn, STEPWISE)
{
	check_reader_outlasts(bind_and_end);
}

TASK_TEST(waits_outlast_the_exit_of_the_only_thread, ONE_EXECUTOR, .max_threads = 1)
{
	check_reader_outlasts(end_thread);
	CHECK_EQ(kloom_join(spawn(end_thread, NULL), NULL, patience()), -EOWNERDEAD);
}

static ino_t network_namespace(void)
{
	struct stat info;

	CHECK_SYS(stat("/proc/thread-self/ns/net", &info));
	return info.st_ino;
}

/* Blocks, so that the runtime needs new threads, which must not be copies of the changed one. */
static void *check_namespace(void *home)
{
	for (int i = 0; i < 3; i++) {
		CHECK_EQ(network_namespace(), home);
		block_thread(2000);
		CHECK_OK(kloom_yield());
	}
	return NULL;
}

static void *leave_namespace(void *home)
{
	CHECK_OK(kloom_bind());
	CHECK_SYS(unshare(CLONE_NEWNET));
	for (int i = 0; i < 20; i++)
		spawn_with(ATTR(.flags = i % 2 ? KLOOM_EAGER : KLOOM_BOUND), check_namespace, home);
	tick(3);
	CHECK_NE(network_namespace(), home);
	for (int i = 0; i < 20; i++)
		spawn(check_namespace, home);
	return NULL;
}

TEST(no_other_task_meets_a_bound_tasks_namespace)
{
	ino_t home = network_namespace();

	be_root_of_own_world();
	run(CONFIG(ONE_EXECUTOR), leave_namespace, as_ptr((intptr_t)home));
	CHECK_EQ(network_namespace(), home);
}

static void *bind_and_sleep(void *unused)
{
	int error = kloom_bind();

	if (error)
		return give_back(as_ptr(error));
	CHECK_EQ(sleep_for_ever(unused), -ECANCELED);
	return NULL;
}

TASK_TEST(never_takes_the_last_thread, ONE_EXECUTOR, .max_threads = 4)
{
	for (int round = 0; round < 2; round++) {
		kloom_task_t *tasks = spawn_many(5, bind_and_sleep);

		AWAIT(started + finished == 5);
		CHECK_EQ(started, 3);
		CHECK_EQ(kloom_bind(), -EAGAIN);
		CHECK_EQ(kloom_spawn(NULL, ATTR(.flags = KLOOM_BOUND), give_back, NULL), -EAGAIN);
		cancel_all(tasks, 5);
		CHECK_EQ(join_all(tasks, 5), 2 * -EAGAIN);
		started = finished = 0;
	}
}

TASK_TEST(fails_with_a_single_thread, ONE_EXECUTOR, .max_threads = 1)
{
	CHECK_EQ(kloom_bind(), -EAGAIN);
	CHECK_EQ(join(spawn(give_back, as_ptr(1))), 1);
}

static void *await_byte_on_reserved_thread(void *fd)
{
	reserved_thread = real_thread();
	return await_byte(fd);
}

/* The executor goes to the task's thread, which is too busy to notice. */
TASK_TEST(signal_handler_that_computes_on_its_thread_stalls_nobody_else, ONE_EXECUTOR)
{
	kloom_task_t task;
	int fds[2];

	unix_pair(fds);
	signal(SIGUSR1, spin_in_handler);
	task = spawn_with(ATTR(.flags = KLOOM_BOUND), await_byte_on_reserved_thread,
			  as_ptr(fds[0]));
	AWAIT(started && thread_status(reserved_thread).state == 'S');
	CHECK_SYS(tgkill(getpid(), reserved_thread, SIGUSR1));
	AWAIT(started == 2);
	put_byte(fds[1], 'x');
	tick(10);
	released = true;
	CHECK_EQ(join(task), 'x');
}

TEST_HARNESS_MAIN
