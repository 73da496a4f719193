// SPDX-License-Identifier: MIT
/* The device's table of operations, and the operations that open and close a runtime. */
#include <string.h>

#include "device.h"
#include "idle.h"
#include "lifetime.h"
#include "mailbox.h"
#include "manager.h"
#include "userlib/backend/alarm.h"
#include "userlib/backend/device/carrier/carrier.h"
#include "userlib/backend/device/carrier/preempt.h"
#include "userlib/backend/device/carrier/stack.h"
#include "userlib/backend/device/carrier/switch.h"
#include "userlib/backend/device/carrier/sys.h"
#include "userlib/backend/device/pthread/intercept.h"
#include "userlib/backend/device/pthread/own_tls.h"
#include "userlib/backend/device/pthread/setxid.h"
#include "userlib/backend/objects.h"
#include "userlib/backend/overflow.h"
#include "userlib/base/cpus.h"
#include "userlib/base/lock.h"

#define DEFAULT_SLICE KLOOM_MILLISECOND

/*
 * With two spares, a second task can block before the manager has replaced the spare that the first
 * used up.
 */
#define SPARE_THREADS 2

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
	return value < least ? least : value > most ? most : value;
}

static struct kloom_ioc_setup setup_for(const struct kloom_config *config,
					const struct kloom_ioc_version *limits)
{
	unsigned int threads =
		clamp(config->max_threads ?: KLOOM__DEFAULT_MAX_THREADS, 1, limits->max_carriers);
	unsigned int executors = config->executors ?: kloom__cpus_usable();
	bool cooperative = config->flags & KLOOM_COOPERATIVE;

	return (struct kloom_ioc_setup){
		.flags = (cooperative ? KLOOM_SETUP_COOPERATIVE : 0) |
			 (config->flags & KLOOM_PIN ? KLOOM_SETUP_PIN : 0),
		.executors = clamp(clamp(executors, 1, limits->max_executors), 1, threads),
		.max_carriers = threads,
		.min_spares = cooperative ? 1 : SPARE_THREADS,
		.slice = clamp(config->slice ?: DEFAULT_SLICE, KLOOM_SLICE_MIN, KLOOM_SLICE_MAX),
	};
}

static void prepare_process(const struct kloom_config *config)
{
	kloom__objects_survey();
	/* In the child of a plain thread's fork, the parent's carriers are still listed. */
	kloom__carriers_free();
	kloom__stacks_init(config->stack_size ?: KLOOM__DEFAULT_STACK_SIZE);
	kloom__lifetimes_init(config->flags & KLOOM_COOPERATIVE);
	/* To freeze a task could change the cooperative order. */
	kloom__idle_init(!(config->flags & KLOOM_COOPERATIVE));
	kloom__preempt_now = kloom__run_deferred_preemption;
	/*
	 * The library must stay loaded: a look-up's thread outlives the run, and so may a handler
	 * of the program's that calls ours.
	 */
	kloom__objects_keep_loaded(prepare_process);
	kloom__switch_prepare();
	kloom__intercept_begin(!(config->flags & KLOOM_SHARED_TLS));
	kloom__handler_install(&kloom__overflow_handler);
	kloom__handler_install(&kloom__preempt_handler);
}

static void remove_handlers(void)
{
	kloom__handler_remove(&kloom__preempt_handler);
	kloom__handler_remove(&kloom__overflow_handler);
}

static void device_stop(void)
{
	kloom__request(KLOOM_IOC_FINISH, 0);
}

static void device_close(void)
{
	remove_handlers();
	kloom__carriers_free();
	kloom__stacks_destroy();
	kloom__intercept_end();
	kloom__mailboxes_unmap();
	kloom__device_close();
}

static int start_carriers(const struct kloom_ioc_setup *setup)
{
	unsigned int threads = clamp(setup->executors + setup->min_spares, 1, setup->max_carriers);
	int error = kloom__manager_start(threads, setup->max_carriers);

	if (error) {
		device_stop();
		kloom__manager_run();
		device_close();
		return error;
	}
	kloom__setxid_wrap();
	return 0;
}

static int device_open(const struct kloom_config *config, const struct kloom__callbacks *callbacks)
{
	struct kloom_ioc_version limits = { 0 };
	struct kloom_ioc_setup setup;
	int error;

	kloom__callbacks = callbacks;
	kloom__cpus_init();
	error = kloom__sanitizer_init() ?: kloom__device_open(&limits);
	if (error)
		return error;
	limits.max_executors = clamp(limits.max_executors, 1, KLOOM__MAX_EXECUTORS);
	setup = setup_for(config, &limits);
	if (config->executors > limits.max_executors)
		error = -EINVAL;
	else
		error = kloom__request(KLOOM_IOC_SETUP, (uintptr_t)&setup);
	error = error ?: kloom__mailboxes_map(setup.executors);
	if (error) {
		kloom__device_close();
		return error;
	}
	kloom__clones_open(kloom__device, setup.executors);
	prepare_process(config);
	return start_carriers(&setup) ?: (int)clamp(limits.max_tasks, 1, KLOOM__SLOT_MASK);
}

static void device_after_fork(void)
{
	kloom__carriers_forget();
	kloom__mailboxes_unmap();
	kloom__device_close();
	remove_handlers();
}

static int device_stats(struct kloom_stats *stats)
{
	struct kloom_ioc_stats counters = { .executor = KLOOM_ALL_EXECUTORS };
	int error = kloom__request(KLOOM_IOC_STATS, (uintptr_t)&counters);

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
	return error;
}

static void device_interrupt(kloom_task_t id, uint32_t flag)
{
	kloom__request(flag == KLOOM__KILLED ? KLOOM_IOC_KILL : KLOOM_IOC_CANCEL, id);
}

static int device_close_fd(int fd)
{
	return kloom__request(KLOOM_IOC_CLOSE, (unsigned int)fd);
}

static int device_add_class(const char *name, unsigned int weight)
{
	struct kloom_ioc_class request = { .weight = weight };
	int class;

	strncat(request.name, name, sizeof(request.name) - 1);
	class = kloom__request(KLOOM_IOC_ADD_CLASS, (uintptr_t)&request);
	return class < KLOOM__MAX_CLASSES ? class : -ENOSPC;
}

static void device_move_to_class(const struct kloom__task *task, bool boost)
{
	struct kloom_ioc_set_class request = {
		.id = task->id,
		.class_id = task->class,
		.flags = boost ? KLOOM_SET_CLASS_LEND : 0,
	};

	kloom__request(KLOOM_IOC_SET_CLASS, (uintptr_t)&request);
}

static int device_delays(unsigned int class, struct kloom_delays *delays)
{
	struct kloom_ioc_delays answer = { .class_id = class };
	int error = kloom__request(KLOOM_IOC_DELAYS, (uintptr_t)&answer);

	if (!error) {
		delays->total = answer.total;
		memcpy(delays->counts, answer.counts, sizeof(delays->counts));
	}
	return error;
}

static void device_bind(bool bound)
{
	kloom__request(KLOOM_IOC_BIND, bound);
}

const struct kloom__backend kloom__device_backend = {
	.open = device_open,
	.run = kloom__manager_run,
	.stop = device_stop,
	.close = device_close,
	.after_fork = device_after_fork,
	.stats = device_stats,
	.get_stack = kloom__stack_get,
	.put_stack = kloom__stack_put,
	.take_ended = kloom__device_take_ended,
	.reserve_thread = kloom__manager_bind,
	.release_thread = kloom__manager_unbind,
	.spawn = kloom__device_spawn,
	.wake = kloom__device_wake,
	.interrupt = device_interrupt,
	.close_fd = device_close_fd,
	.add_class = device_add_class,
	.move_to_class = device_move_to_class,
	.delays = device_delays,
	.bind = device_bind,
	.yield = kloom__switch_yield,
	.wait = kloom__switch_wait,
	.receive = kloom__switch_receive,
	.send = kloom__switch_send,
	.storage = kloom__switch_storage,
	.exchange = kloom__switch_exchange,
	.end_pthread = kloom__pthread_end,
	.exit = kloom__device_exit,
};
