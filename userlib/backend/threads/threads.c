// SPDX-License-Identifier: MIT
/* The thread back end's table of operations, and the operations that are short. */
#include <sys/param.h>

#include "manager.h"
#include "sleep.h"
#include "threads.h"
#include "transfer.h"
#include "userlib/backend/alarm.h"
#include "userlib/backend/objects.h"
#include "userlib/backend/overflow.h"
#include "userlib/base/race.h"
#include "userlib/base/thread.h"
#include "wait.h"

/*
 * Each task takes two of the 65,530 mappings that a process has by default, and counts against
 * RLIMIT_NPROC.
 */
#define DEFAULT_MAX_TASKS 16384U
#define DEFAULT_SLICE (100 * KLOOM_MILLISECOND)

/* The device's limits, so that what the device would refuse is refused here too. */
#define MAX_EXECUTORS 1024
#define NR_SLOTS (1 << 22)

static struct {
	const struct kloom__callbacks *callbacks;
	unsigned int max_threads;
	atomic_uint bound;
	atomic_uint classes; /* that have been made */
} runtime;

static int threads_open(const struct kloom_config *config, const struct kloom__callbacks *callbacks)
{
	if (config->flags & KLOOM_COOPERATIVE)
		return -EOPNOTSUPP;
	if (config->executors > MAX_EXECUTORS)
		return -EINVAL;
	runtime = (__typeof__(runtime)){
		.callbacks = callbacks,
		.max_threads = config->max_threads ?: KLOOM__DEFAULT_MAX_THREADS,
	};
	/*
	 * The library must stay loaded: a look-up's thread outlives the run, and so may a handler
	 * of the program's that calls ours.
	 */
	kloom__objects_keep_loaded(threads_open);
	kloom__objects_survey();
	kloom__workers_init(config->stack_size ?: KLOOM__DEFAULT_STACK_SIZE, callbacks);
	kloom__watches_init();
	kloom__threads_manager_init(MIN(MAX(config->max_threads, DEFAULT_MAX_TASKS), NR_SLOTS),
				    config->slice ?: DEFAULT_SLICE);
	kloom__handler_install(&kloom__overflow_handler);
	/*
	 * ThreadSanitizer defers handlers, so under it an alarm's handler could not keep a call
	 * from restarting.
	 */
	kloom__notify_handler.flags = kloom__races_are_checked() ? 0 : SA_RESTART;
	kloom__handler_install(&kloom__notify_handler);
	return NR_SLOTS;
}

static void remove_handlers(void)
{
	kloom__handler_remove(&kloom__notify_handler);
	kloom__handler_remove(&kloom__overflow_handler);
}

static void threads_close(void)
{
	remove_handlers();
	kloom__workers_free();
}

/* The counters that only a scheduler could keep stay 0. */
static int threads_stats(struct kloom_stats *stats)
{
	*stats = (struct kloom_stats){ .backend = KLOOM_BACKEND_THREADS };
	kloom__threads_count(stats);
	return 0;
}

/*
 * Every task has a thread already. Bound tasks are counted only so that a bind fails where it would
 * on the device.
 */
static int threads_reserve(void)
{
	unsigned int bound = runtime.bound;

	do {
		if (bound + 1 >= runtime.max_threads)
			return -EAGAIN;
	} while (!atomic_compare_exchange_weak(&runtime.bound, &bound, bound + 1));
	return 0;
}

static void threads_release(void)
{
	runtime.bound--;
}

static void threads_bind(bool bound)
{
	(void)bound;
}

static struct kloom__worker *worker_of(kloom_task_t id)
{
	const struct kloom__task *task = runtime.callbacks->find(id);

	return task && task->id == id ? task->worker : NULL;
}

static void threads_wake(kloom_task_t id)
{
	struct kloom__worker *worker = worker_of(id);

	if (!worker)
		return;
	worker->woken = true;
	kloom__worker_notify(worker);
}

/* The waits read the flag from the task's record. */
static void threads_interrupt(kloom_task_t id, uint32_t flag)
{
	struct kloom__worker *worker = worker_of(id);

	if (worker && flag == KLOOM__CANCELLED)
		kloom__worker_notify_of_cancel(worker);
	else if (worker)
		kloom__worker_notify(worker);
}

/* Classes get their numbers, but Linux's scheduler knows nothing of their weights. */
static int threads_add_class(const char *name, unsigned int weight)
{
	unsigned int made = runtime.classes;

	(void)name, (void)weight;
	do {
		if (made + 1 == KLOOM__MAX_CLASSES)
			return -ENOSPC;
	} while (!atomic_compare_exchange_weak(&runtime.classes, &made, made + 1));
	return (int)made + 1;
}

static void threads_move_to_class(const struct kloom__task *task, bool boost)
{
	(void)task, (void)boost;
}

static long threads_yield(void)
{
	kloom__worker_release_spawner(kloom__current()->worker);
	return kloom__syscall(SYS_sched_yield);
}

/* Leaves the system call to the caller, which has a thread of its own to block. */
static long threads_storage(const struct kloom__storage_args *args)
{
	(void)args;
	return -ENOTBLK;
}

static void threads_exit(struct kloom__task *task, kloom_task_t joiner)
{
	task->worker->on_end();
	if (joiner)
		threads_wake(joiner);
	kloom__worker_exit(task->worker);
}

const struct kloom__backend kloom__threads_backend = {
	.open = threads_open,
	.run = kloom__threads_run,
	.stop = kloom__threads_stop,
	.close = threads_close,
	.after_fork = remove_handlers,
	.stats = threads_stats,
	.get_stack = kloom__worker_get_stack,
	.put_stack = kloom__worker_put_stack,
	.reserve_thread = threads_reserve,
	.release_thread = threads_release,
	.spawn = kloom__threads_spawn,
	.wake = threads_wake,
	.interrupt = threads_interrupt,
	.close_fd = kloom__threads_close_fd,
	.add_class = threads_add_class,
	.move_to_class = threads_move_to_class,
	.bind = threads_bind,
	.yield = threads_yield,
	.wait = kloom__threads_wait,
	.receive = kloom__threads_receive,
	.send = kloom__threads_send,
	.storage = threads_storage,
	.exchange = kloom__threads_exchange,
	.exit = threads_exit,
};
