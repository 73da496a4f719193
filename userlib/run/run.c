// SPDX-License-Identifier: MIT
/* kloom_run(): takes the process's one runtime from start to finish. */
#include <pthread.h>

#include "choice.h"
#include "error.h"
#include "userlib/base/check.h"
#include "userlib/core/class.h"
#include "userlib/core/end.h"
#include "userlib/core/gate.h"
#include "userlib/core/slot.h"
#include "userlib/core/task.h"
#include "userlib/io/lookup.h"
#include "userlib/sync/mutex.h"

static const struct kloom__callbacks callbacks = {
	.task_main = kloom__task_main,
	.die = kloom__die,
	.end = kloom__end,
	.abandoned = kloom__task_abandon,
	.reap = kloom__slot_put,
	.find = kloom__task_find,
	.trim = kloom__slots_trim,
};

static atomic_bool running;

/*
 * If a task forked, the child runs on that task's stack, so it can never have a runtime. If a plain
 * thread forked, the child can start its own.
 */
static void forget_runtime_in_child(void)
{
	struct kloom__task *task = kloom__current();

	kloom__thread.keeps_thread--;
	kloom__lookups_forget();
	if (!running)
		return;
	kloom__gate_reset();
	kloom__mutex_order_is_strict = false;
	if (kloom__backend)
		kloom__backend->after_fork();
	if (task)
		task->state |= KLOOM__FORKED;
	else
		running = false;
}

/*
 * fork() is about to take all of malloc's locks. If the task lost its thread meanwhile, the manager
 * could make no thread to run it again.
 */
static void note_start_of_fork(void)
{
	kloom__thread.keeps_thread++;
}

static void note_end_of_fork(void)
{
	kloom__thread.keeps_thread--;
}

static int watch_for_forks(void)
{
	static bool watching;

	if (!watching &&
	    pthread_atfork(note_start_of_fork, note_end_of_fork, forget_runtime_in_child))
		return -ENOMEM;
	watching = true;
	return 0;
}

static bool config_is_valid(const struct kloom_config *config)
{
	return !(config->flags &
		 ~(KLOOM_COOPERATIVE | KLOOM_PIN | KLOOM__TLS_FLAGS | KLOOM__BACKEND_FLAGS)) &&
	       (config->flags & KLOOM__TLS_FLAGS) != KLOOM__TLS_FLAGS &&
	       (config->flags & KLOOM__BACKEND_FLAGS) != KLOOM__BACKEND_FLAGS &&
	       config->slice >= 0 && config->stack_size <= KLOOM__STACK_MAX &&
	       kloom__all_zero(config->reserved, sizeof(config->reserved));
}

struct first_task {
	kloom_fn fn;
	void *arg;
	void *result;
	bool returned;
};

/*
 * The gate opens only now. A task that a plain thread spawned any sooner could end first, and so
 * end the runtime.
 */
static void *run_first_task(void *data)
{
	struct first_task *first = data;

	kloom__gate_open();
	first->result = first->fn(first->arg);
	first->returned = true;
	return NULL;
}

static int start(const struct kloom_config *config)
{
	int nr_slots;

	nr_slots = watch_for_forks() ?: kloom__backend_open(config, &callbacks);
	if (nr_slots < 0)
		return nr_slots;
	kloom__slots_init(nr_slots, kloom__count_executors());
	kloom__default_tls_flags = config->flags & KLOOM__TLS_FLAGS;
	kloom__mutex_order_is_strict = config->flags & KLOOM_COOPERATIVE;
	kloom__classes_init();
	return 0;
}

/*
 * Spawns the caller's function as the first task, and lends the calling thread to the back end
 * until all tasks have ended.
 */
static int adopt(struct first_task *first)
{
	static const struct kloom_attr attr = { .name = "main" };
	struct kloom__task *task;
	int error = kloom__task_new(&task, false, &attr, run_first_task, first);

	error = error ?: kloom__task_start(task, &attr, (uintptr_t)first->fn);
	if (error)
		kloom__backend->stop();
	kloom__backend->run();
	return error ?: first->returned ? 0 : -EOWNERDEAD;
}

static void finish(void)
{
	kloom__gate_close();
	kloom__backend->close();
	kloom__slots_destroy();
	kloom__mutex_order_is_strict = false;
}

int kloom_run(const struct kloom_config *config, kloom_fn fn, void *arg, void **result)
{
	static const struct kloom_config defaults;
	struct first_task first = { .fn = fn, .arg = arg };
	int saved_errno = errno, error;

	if (!fn || (config && !config_is_valid(config)))
		return -EINVAL;
	if (atomic_exchange(&running, true))
		return kloom__current() && !kloom_self() ? -EPERM : -EBUSY;

	error = kloom__note_start(start(config ?: &defaults));
	if (!error) {
		error = adopt(&first);
		finish();
	}
	running = false;
	if (!error && result)
		*result = first.result;
	errno = saved_errno;
	return error;
}
