// SPDX-License-Identifier: MIT
/* kloom_run(), and who may use the runtime while it runs. */
#include <linux/futex.h>
#include <pthread.h>

#include "userlib/backend/device/manager.h"
#include "userlib/backend/device/objects.h"
#include "userlib/backend/device/sanitizer.h"
#include "userlib/backend/device/sys.h"
#include "userlib/base/cpus.h"
#include "userlib/base/handler.h"
#include "userlib/core/gate.h"
#include "userlib/core/slot.h"
#include "userlib/io/io.h"

#define DEFAULT_MAX_THREADS 10000
#define DEFAULT_SLICE KLOOM_MILLISECOND
#define DEFAULT_STACK_SIZE ((size_t)256 << 10)
#define MAX_THREADS (1U << 20)
#define MAX_EXECUTORS 1024

/* With two, a second task can block before the manager has replaced the first one's spare. */
#define SPARE_THREADS 2

/* A futex: the count of plain threads that are using the runtime, and whether more may. */
#define OPEN_TO_VISITORS (1U << 31)
static atomic_uint visitors;

static atomic_bool running;

bool kloom__runtime_admit_visitor(void)
{
	unsigned int now = visitors;

	do {
		if (!(now & OPEN_TO_VISITORS))
			return false;
	} while (!atomic_compare_exchange_weak(&visitors, &now, now + 1));
	return true;
}

void kloom__runtime_dismiss_visitor(void)
{
	if (!--visitors)
		kloom__syscall(SYS_futex, &visitors, FUTEX_WAKE_PRIVATE, 1);
}

static void close_to_visitors(void)
{
	unsigned int left;

	visitors &= ~OPEN_TO_VISITORS;
	while ((left = visitors))
		kloom__syscall(SYS_futex, &visitors, FUTEX_WAIT_PRIVATE, left, NULL);
}

static void remove_handlers(void)
{
	kloom__handler_remove(&kloom__preempt_handler);
	kloom__handler_remove(&kloom__overflow_handler);
}

/* A task's child lives on that task's stack, so it can have no runtime. A plain thread's can. */
static void forget_runtime_in_child(void)
{
	struct kloom__task *task = kloom__current();

	if (!running)
		return;
	visitors = 0;
	kloom__device_close();
	remove_handlers();
	if (task)
		task->state |= KLOOM__FORKED;
	else
		running = false;
}

static int watch_for_forks(void)
{
	static bool watching;

	if (!watching && pthread_atfork(NULL, NULL, forget_runtime_in_child))
		return -ENOMEM;
	watching = true;
	return 0;
}

static bool config_is_valid(const struct kloom_config *config)
{
	return !(config->flags & ~(KLOOM_COOPERATIVE | KLOOM_PIN)) && config->slice >= 0 &&
	       config->executors <= MAX_EXECUTORS && config->stack_size <= KLOOM__STACK_MAX &&
	       kloom__all_zero(config->reserved, sizeof(config->reserved));
}

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
	return value < least ? least : value > most ? most : value;
}

static struct kloom_ioc_setup setup_for(const struct kloom_config *config)
{
	unsigned int threads = clamp(config->max_threads ?: DEFAULT_MAX_THREADS, 1, MAX_THREADS);
	unsigned int executors = config->executors ?: kloom__cpus_usable();
	bool cooperative = config->flags & KLOOM_COOPERATIVE;

	return (struct kloom_ioc_setup){
		.flags = (cooperative ? KLOOM_SETUP_COOPERATIVE : 0) |
			 (config->flags & KLOOM_PIN ? KLOOM_SETUP_PIN : 0),
		.executors = clamp(clamp(executors, 1, MAX_EXECUTORS), 1, threads),
		.max_carriers = threads,
		.min_spares = cooperative ? 1 : SPARE_THREADS,
		.slice = clamp(config->slice ?: DEFAULT_SLICE, KLOOM_SLICE_MIN, KLOOM_SLICE_MAX),
	};
}

struct first_task {
	kloom_fn fn;
	void *arg;
	void *result;
	bool returned;
};

/* A task that a plain thread spawned any sooner could end first, and the runtime with it. */
static void *run_first_task(void *data)
{
	struct first_task *first = data;

	visitors |= OPEN_TO_VISITORS;
	first->result = first->fn(first->arg);
	first->returned = true;
	return NULL;
}

static int run_tasks(const struct kloom_ioc_setup *setup, struct first_task *first)
{
	static const struct kloom_attr attr = { .name = "main" };
	unsigned int threads = clamp(setup->executors + setup->min_spares, 1, setup->max_carriers);
	int error = kloom__manager_start(threads, setup->max_carriers);
	struct kloom__task *task;

	error = error ?: kloom__task_new(&task, false, &attr, run_first_task, first);
	error = error ?: kloom__task_start(task, &attr);
	if (error)
		kloom__request(KLOOM_IOC_FINISH, 0);
	kloom__manager_run();
	close_to_visitors();
	return error ?: first->returned ? 0 : -EOWNERDEAD;
}

static int run(const struct kloom_config *config, struct first_task *first)
{
	struct kloom_ioc_setup setup;
	int error;

	kloom__cpus_init();
	setup = setup_for(config);
	error = kloom__sanitizer_init() ?: watch_for_forks() ?: kloom__device_open(&setup);
	if (error)
		return error;

	/* A look-up's thread outlives the run, and so may a handler that chains to ours. */
	kloom__objects_pin(run);
	kloom__objects_survey();
	kloom__switch_prepare();
	kloom__slots_init();
	kloom__turns_init();
	kloom__stacks_init(config->stack_size ?: DEFAULT_STACK_SIZE);
	kloom__handler_install(&kloom__overflow_handler);
	if (!(config->flags & KLOOM_COOPERATIVE))
		kloom__handler_install(&kloom__preempt_handler);

	error = run_tasks(&setup, first);

	remove_handlers();
	kloom__stacks_destroy();
	kloom__slots_destroy();
	kloom__device_close();
	return error;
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

	error = run(config ?: &defaults, &first);
	running = false;
	if (!error && result)
		*result = first.result;
	errno = saved_errno;
	return error;
}

int kloom_stats(struct kloom_stats *stats)
{
	struct kloom_ioc_stats counters = { .executor = KLOOM_ALL_EXECUTORS };
	int error;

	if (!stats)
		return -EINVAL;
	if (!kloom__runtime_enter())
		return -EPERM;
	error = kloom__request(KLOOM_IOC_STATS, (uintptr_t)&counters);
	if (!error)
		*stats = (struct kloom_stats){
			.executors = counters.executors,
			.threads = counters.carriers,
			.spare_threads = counters.spares,
			.tasks = counters.tasks,
			.queued = counters.queued,
			.switches = counters.switches,
			.steals = counters.steals,
			.handoffs = counters.handoffs,
			.preemptions = counters.preemptions,
			.thread_shortages = counters.shortages,
			.queued_time = counters.queued_time,
			.thread_failures = kloom__manager_failures(),
		};
	kloom__runtime_leave();
	return error;
}
