// SPDX-License-Identifier: GPL-2.0-only
/*
 * Programs whose steps are taken by the library's default tasks, and the steps that only such tasks
 * can take.
 */
#include "fuzz.h"
#include "userlib/backend/device/carrier/sys.h"

#define WORKER_STACK_SIZE (1 << 20)

static _Atomic kloom_task_t workers[MAX_THREADS];
static atomic_bool has_started;

static void *keep_runtime(void *unused)
{
	has_started = true;
	CHECK_OK(kloom_sleep_until(KLOOM_NEVER));
	return unused;
}

static void *run_runtime(void *config)
{
	FAIL("the runtime gave %d", kloom_run(config, keep_runtime, NULL, NULL));
}

void start_library(void)
{
	static struct kloom_config config;

	config.executors = 1 + below(3);
	config.slice = ONE_OF(KLOOM_SLICE_MIN, MSEC) * slowdown();
	start_thread(run_runtime, &config);
	AWAIT(has_started);
}

bool spawn_worker(kloom_fn work, void *index)
{
	kloom_task_t task;

	if (kloom_spawn(&task, ATTR(.stack_size = WORKER_STACK_SIZE), work, index))
		return false;
	workers[as_int(index)] = task;
	return true;
}

static int64_t in_a_moment(void)
{
	return kloom_now() + ONE_OF(0, 50 * USEC, MSEC) * slowdown();
}

static void wait_briefly(void)
{
	if (one_in(2))
		kloom_yield();
	else
		CHECK_NE(kloom_sleep_until(in_a_moment()), -EINTR);
}

/* The task may be cancelled or killed at any point in this function. */
static void *live_briefly(void *seed)
{
	dice = (unsigned int)as_int(seed);
	if (one_in(4))
		CALL(sched_setscheduler, 0, SCHED_BATCH, &(int){ 0 });
	if (one_in(2))
		CALL(tgkill, getpid(), gettid(), SIGCHLD);
	if (one_in(2))
		usleep(500 * slowdown());
	wait_briefly();
	if (one_in(4))
		pthread_exit(NULL);
	if (one_in(4))
		syscall(SYS_exit, 0);
	return NULL;
}

static void *give_way(void *unused)
{
	kloom_yield();
	return unused;
}

static void look_at_task(kloom_task_t task)
{
	raw(kloom__device, KLOOM_IOC_PTHREAD, &(struct kloom_ioc_pthread){ .id = task });
}

static void look_at_worker(void)
{
	look_at_task(workers[below(MAX_THREADS)]);
}

static void spawn_child(void)
{
	unsigned int flags = ONE_OF(0, 0, KLOOM_EAGER, KLOOM_EAGER, KLOOM_BOUND, KLOOM_SHARED_TLS);
	kloom_task_t child;

	if (kloom_spawn(&child, ATTR(.flags = flags),
			flags & KLOOM_SHARED_TLS ? give_way : live_briefly, as_ptr(below(INT_MAX))))
		return;
	if (one_in(2))
		wait_briefly();
	if (one_in(3))
		kloom_kill(child);
	else if (one_in(2))
		kloom_cancel(child);
	look_at_task(child);
	if (one_in(3) || kloom_join(child, NULL, in_a_moment()))
		kloom_detach(child);
}

static void interrupt_worker(void)
{
	kloom_task_t worker = workers[below(MAX_THREADS)];

	if (one_in(2))
		kloom_kill(worker);
	else
		kloom_cancel(worker);
}

static void wait_bound(void)
{
	if (kloom_bind())
		return;
	wait_briefly();
	kloom_unbind();
}

const struct action library_actions[] = {
	{ 20, wait_briefly }, { 15, spawn_child },   { 2, interrupt_worker },
	{ 3, wait_bound },    { 6, look_at_worker }, { 0, NULL },
};
