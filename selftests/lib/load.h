/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A load that keeps tasks in every state: running, queued, waiting, blocked, preempted, bound,
 * starting and being killed. Each worker counts its rounds where another process can see them.
 */
#ifndef SELFTESTS_LOAD_H
#define SELFTESTS_LOAD_H

#include "lib/system.h"
#include "lib/tasks.h"

static inline void load_sleep(void)
{
	int64_t deadline = kloom_now() + MSEC * slowdown();

	CHECK_OK(kloom_sleep_until(deadline));
	CHECK_GE(kloom_now(), deadline);
}

static inline void load_compute(void)
{
	count_to(100000);
}

static inline void load_block(void)
{
	usleep(1000 * slowdown());
}

/* Set by a test before one of the load's threads begins an exec. */
static atomic_bool load_is_in_exec;

/* Linux makes no thread while the process is in an exec, which is about to end the caller. */
static inline void load_expect_thread(int error)
{
	while (error == -EAGAIN && load_is_in_exec)
		load_sleep();
	CHECK_OK(error);
}

static inline void load_bind(void)
{
	load_expect_thread(kloom_bind());
	load_sleep();
	kloom_unbind();
}

static inline void load_converse(void)
{
	kloom_task_t reader;
	int fds[2];

	unix_pair(fds);
	reader = spawn_eager(await_byte, as_ptr(fds[0]));
	CHECK_EQ(kloom_write(fds[1], "x", 1, KLOOM_NEVER), 1);
	CHECK_EQ(join(reader), 'x');
	CHECK_OK(kloom_close(fds[0]));
	CHECK_OK(kloom_close(fds[1]));
	load_sleep();
}

static inline void *spin_for_ever(void *unused)
{
	for (;;) {
		count_to(1000);
		expose_to_kill();
	}
	return unused;
}

static inline void load_kill(void)
{
	kloom_task_t task = spawn(spin_for_ever, NULL);

	load_sleep();
	kill_and_join(task);
}

static inline void load_end_a_thread(void)
{
	kloom_task_t task;

	load_expect_thread(kloom_spawn(&task, ATTR(.flags = KLOOM_BOUND), give_back, NULL));
	join(task);
	load_sleep();
}

static void (*const load_steps[])(void) = {
	load_sleep, load_compute,  load_compute, load_block,
	load_bind,  load_converse, load_kill,	 load_end_a_thread,
};

#define LOAD_WORKERS ((int)ARRAY_SIZE(load_steps))

static struct load {
	atomic_long rounds[LOAD_WORKERS];
	atomic_bool stop;
} * load;

/* If the load is to run in a child, call this before the fork. */
static inline void load_prepare(void)
{
	load = shared_memory(sizeof(*load));
}

static inline void *load_work(void *index)
{
	for (; !load->stop; load->rounds[as_int(index)]++)
		load_steps[as_int(index)]();
	return NULL;
}

/*
 * The load may run for hours before it is told to stop, so the join has a time limit only after
 * that.
 */
static inline void load_join(kloom_task_t worker)
{
	bool was_told;
	int error;

	do {
		was_told = load->stop;
		error = kloom_join(worker, NULL, patience());
	} while (error == -ETIME && !was_told);
	CHECK_OK(error);
}

/* A task that runs the load until load->stop is set. */
static inline void *load_run(void *unused)
{
	kloom_task_t *workers = spawn_many(LOAD_WORKERS, load_work);

	for (int i = 0; i < LOAD_WORKERS; i++)
		load_join(workers[i]);
	free(workers);
	return unused;
}

/* Fails if a worker is stuck, as it is after a lost wake-up. */
static inline void load_await_progress(void)
{
	long before[LOAD_WORKERS] = { 0 };

	for (int i = 0; i < LOAD_WORKERS; i++)
		before[i] = load->rounds[i];
	for (int i = 0; i < LOAD_WORKERS; i++)
		AWAIT(load->rounds[i] > before[i] + 1);
}

static inline pid_t load_start_child(const struct kloom_config *config)
{
	pid_t child;

	load_prepare();
	child = fork_child();
	if (!child)
		_exit((int)as_int(run(config, load_run, NULL)));
	load_await_progress();
	return child;
}

static inline void load_finish_child(pid_t child)
{
	load_await_progress();
	load->stop = true;
	CHECK_EQ(wait_child(child), 0);
}

/* Returns once all threads have stopped. */
static inline void stop_process(pid_t child)
{
	int status;

	CHECK_SYS(kill(child, SIGSTOP));
	CHECK_SYS(waitpid(child, &status, WUNTRACED));
	CHECK(WIFSTOPPED(status));
}

static inline void freeze_cgroup(bool frozen)
{
	write_file(CGROUP "/cgroup.freeze", frozen ? "1" : "0");
	AWAIT(read_field(CGROUP "/cgroup.events", "frozen") == frozen);
}

#endif
