// SPDX-License-Identifier: GPL-2.0-only
/* Who may make which request, and getting its argument in. */
#include "base/compat.h"
#include "device/argument.h"
#include "device/inspect.h"
#include "device/ioctl.h"
#include "runtime/switch.h"
#include "sched/executor.h"
#include "sched/trace.h"
#include "wait/wait.h"

/* A request without the size of its struct, which differs between old and new callers. */
#define ANY_SIZE(request) ((request) & ~IOCSIZE_MASK)

#define copy_in(to, first, request, argument) \
	kloom_copy_in(to, sizeof(*(to)), first, (void __user *)(argument), _IOC_SIZE(request))
#define copy_out(from, first, request, argument) \
	kloom_copy_out(from, sizeof(*(from)), first, (void __user *)(argument), _IOC_SIZE(request))

static long ioctl_version(unsigned int request, unsigned long argument)
{
	static const struct kloom_ioc_version version = {
		.abi = KLOOM_ABI,
		.features = KLOOM_FEATURE_PREEMPT | KLOOM_FEATURE_STACKS | KLOOM_FEATURE_INSPECT,
		.max_runtimes = KLOOM_MAX_RUNTIMES,
		.max_tasks = KLOOM_MAX_TASKS,
		.max_executors = KLOOM_MAX_EXECUTORS,
		.max_carriers = KLOOM_MAX_CARRIERS,
		.max_fds = KLOOM_MAX_FDS,
	};

	return copy_out(&version, KLOOM_VERSION_SIZE_VER0, request, argument);
}

static long ioctl_stats(struct kloom_runtime *runtime, unsigned int request, unsigned long argument)
{
	struct kloom_ioc_stats stats;

	if (get_user(stats.executor, &((struct kloom_ioc_stats __user *)argument)->executor))
		return -EFAULT;
	return kloom_inspect_stats(runtime, &stats) ?:
		       copy_out(&stats, KLOOM_STATS_SIZE_VER0, request, argument);
}

static long ioctl_tasks(struct kloom_runtime *runtime, unsigned int request, unsigned long argument)
{
	struct kloom_ioc_tasks page;
	int count = copy_in(&page, KLOOM_TASKS_SIZE_VER0, request, argument) ?:
			    kloom_inspect_tasks(runtime, &page);

	if (count < 0)
		return count;
	return copy_out(&page, KLOOM_TASKS_SIZE_VER0, request, argument) ?: count;
}

static long ioctl_setup(struct kloom_runtime *runtime, unsigned int request, unsigned long argument)
{
	struct kloom_ioc_setup setup;

	return copy_in(&setup, KLOOM_SETUP_SIZE_VER0, request, argument) ?:
		       kloom_runtime_setup(runtime, &setup);
}

static long ioctl_manage(struct kloom_runtime *runtime, unsigned int request,
			 unsigned long argument)
{
	struct kloom_ioc_manage manage;
	int error = copy_in(&manage, KLOOM_MANAGE_SIZE_VER0, request, argument);

	if (error)
		return error;
	if (manage.reserved || manage.flags & ~KLOOM_MANAGE_NO_DEMAND)
		return -EINVAL;
	return kloom_manager_wait(&runtime->spares, manage.started,
				  !(manage.flags & KLOOM_MANAGE_NO_DEMAND),
				  kloom_host_time(runtime, manage.deadline));
}

static bool carries_for_this_mm(void)
{
	const struct kloom_carrier *carrier;
	bool carries;

	preempt_disable();
	carrier = kloom_this_carrier();
	carries = carrier && carrier->runtime->mm == current->mm;
	preempt_enable();
	return carries;
}

static long ioctl_run(struct kloom_runtime *runtime, struct kloom_carrier *carrier)
{
	if (!carrier) {
		if (carries_for_this_mm())
			return -EBUSY;
		/* It may still be the carrier that it was before an exec. */
		kloom_carrier_leave();
		carrier = kloom_carrier_join(runtime);
		if (IS_ERR(carrier))
			return PTR_ERR(carrier);
	}
	return kloom_switch_run(carrier);
}

static long ioctl_leave(struct kloom_runtime *runtime, struct kloom_carrier *carrier)
{
	if (!carrier)
		return -EPERM;
	kloom_carrier_leave();
	return 0;
}

/* running is the caller's carrier if the caller is a task, here and below. */
static noinline long ioctl_spawn(struct kloom_runtime *runtime, struct kloom_carrier *running,
				 unsigned int request, unsigned long argument)
{
	struct kloom_ioc_spawn spawn __uninitialized;
	struct kloom_task *task;
	int error = copy_in(&spawn, KLOOM_SPAWN_SIZE_VER0, request, argument);

	if (error)
		return error;
	if (spawn.reserved || spawn.flags & ~KLOOM_SPAWN_EAGER)
		return -EINVAL;
	if (!running && spawn.flags & KLOOM_SPAWN_EAGER)
		return -EPERM;
	if (trace_kloom_spawn_enabled())
		kloom_trace_spawn(runtime, &spawn);
	task = kloom_task_new(runtime, &spawn);
	if (IS_ERR(task))
		return PTR_ERR(task);

	if (running)
		task->executor = running->executor;
	else
		task->executor = &runtime->executors[task->slot % runtime->nr_executors];
	if (spawn.flags & KLOOM_SPAWN_EAGER)
		return kloom_switch_to_child(running, task);
	kloom_executor_submit(task, KLOOM_QUEUE_READY);
	return 0;
}

static long ioctl_wake(struct kloom_runtime *runtime, struct kloom_carrier *running, u64 id)
{
	return kloom_task_signal_id(runtime, id, KLOOM_EVENT_WAKE,
				    running ? running->executor : NULL);
}

static long ioctl_close(struct file *device, unsigned long fd)
{
	struct kloom_runtime *runtime = device->private_data;
	struct file *file = fd <= INT_MAX ? fget_raw(fd) : NULL;
	long error;

	if (!file)
		return -EBADF;
	/* This very call may be using the device without a reference of its own. */
	error = file == device ? -EPERM : kloom_watches_close_fd(&runtime->watches, fd, file);
	fput(file);
	/* The descriptor is gone whatever the flush said, so it must not be closed again. */
	return error <= -ERESTARTSYS && error >= -ERESTART_RESTARTBLOCK ? -EINTR : error;
}

static noinline long ioctl_wait(struct kloom_carrier *running, unsigned int request,
				unsigned long argument)
{
	struct kloom_ioc_wait wait __uninitialized;

	return copy_in(&wait, KLOOM_WAIT_SIZE_VER0, request, argument) ?:
		       kloom_switch_after(running, kloom_wait(running->task, &wait));
}

static noinline long ioctl_receive(struct kloom_carrier *running, unsigned int request,
				   unsigned long argument)
{
	struct kloom_ioc_transfer transfer __uninitialized;

	return copy_in(&transfer, KLOOM_TRANSFER_SIZE_VER0, request, argument) ?:
		       kloom_switch_after(running, kloom_receive(running->task, &transfer));
}

static noinline long ioctl_send(struct kloom_carrier *running, unsigned int request,
				unsigned long argument)
{
	struct kloom_ioc_transfer transfer __uninitialized;

	return copy_in(&transfer, KLOOM_TRANSFER_SIZE_VER0, request, argument) ?:
		       kloom_switch_after(running, kloom_send(running->task, &transfer));
}

static noinline long ioctl_exchange(struct kloom_carrier *running, unsigned int request,
				    unsigned long argument)
{
	struct kloom_ioc_exchange __user *user = (struct kloom_ioc_exchange __user *)argument;
	struct kloom_ioc_exchange exchange __uninitialized;

	return copy_in(&exchange, KLOOM_EXCHANGE_SIZE_VER0, request, argument) ?:
		       kloom_switch_after(running,
					  kloom_exchange(running->task, &exchange, &user->sent));
}

static noinline long ioctl_exit(struct kloom_carrier *running, u64 id_to_wake)
{
	if (id_to_wake)
		ioctl_wake(running->runtime, running, id_to_wake);
	return kloom_switch_exit(running);
}

static long ioctl_bind(struct kloom_carrier *running, unsigned long bound)
{
	if (bound > 1)
		return -EINVAL;
	running->task->bound = bound;
	return 0;
}

static bool is_running(const struct kloom_carrier *carrier)
{
	return carrier && carrier->state == KLOOM_CARRIER_RUNNING;
}

/* The requests of the address space's threads. carrier is the caller's, if it has one here. */
static long thread_request(struct file *file, struct kloom_carrier *carrier, unsigned int request,
			   unsigned long argument)
{
	struct kloom_carrier *running = is_running(carrier) ? carrier : NULL;
	struct kloom_runtime *runtime = file->private_data;

	switch (request) {
	case KLOOM_IOC_WAKE:
		return ioctl_wake(runtime, running, argument);
	case KLOOM_IOC_CANCEL:
		return kloom_task_signal_id(runtime, argument, KLOOM_EVENT_CANCEL, NULL);
	case KLOOM_IOC_KILL:
		return kloom_task_signal_id(runtime, argument, KLOOM_EVENT_KILL, NULL);
	case KLOOM_IOC_CLOSE:
		return ioctl_close(file, argument);
	case KLOOM_IOC_NOTIFY:
		if (argument)
			return -EINVAL;
		kloom_manager_notify(&runtime->spares);
		return 0;
	case KLOOM_IOC_FINISH:
		return argument ? -EINVAL : kloom_tasks_finish(runtime);
	case KLOOM_IOC_RUN:
		return argument ? -EINVAL : ioctl_run(runtime, carrier);
	case KLOOM_IOC_LEAVE:
		return argument ? -EINVAL : ioctl_leave(runtime, carrier);
	case KLOOM_IOC_PREEMPT:
		if (!carrier)
			return -EPERM;
		return argument ? -EINVAL : kloom_switch_preempt(carrier);
	case KLOOM_IOC_YIELD:
	case KLOOM_IOC_EXIT:
	case KLOOM_IOC_BIND:
		return -EPERM;
	}

	switch (ANY_SIZE(request)) {
	case ANY_SIZE(KLOOM_IOC_SPAWN):
		return ioctl_spawn(runtime, running, request, argument);
	case ANY_SIZE(KLOOM_IOC_MANAGE):
		return ioctl_manage(runtime, request, argument);
	case ANY_SIZE(KLOOM_IOC_WAIT):
	case ANY_SIZE(KLOOM_IOC_RECEIVE):
	case ANY_SIZE(KLOOM_IOC_SEND):
	case ANY_SIZE(KLOOM_IOC_EXCHANGE):
		return -EPERM;
	}
	return -ENOTTY;
}

static bool is_known(unsigned int request)
{
	unsigned int number = _IOC_NR(request);

	return _IOC_TYPE(request) == KLOOM_IOC_TYPE &&
	       ((number >= _IOC_NR(KLOOM_IOC_SETUP) && number <= _IOC_NR(KLOOM_IOC_FINISH)) ||
		(number >= _IOC_NR(KLOOM_IOC_YIELD) && number <= _IOC_NR(KLOOM_IOC_PREEMPT)));
}

static noinline long general_request(struct file *file, struct kloom_carrier *carrier,
				     unsigned int request, unsigned long argument)
{
	struct kloom_runtime *runtime = file->private_data;

	if (ANY_SIZE(request) == ANY_SIZE(KLOOM_IOC_VERSION))
		return ioctl_version(request, argument);
	if (ANY_SIZE(request) == ANY_SIZE(KLOOM_IOC_STATS))
		return ioctl_stats(runtime, request, argument);
	if (ANY_SIZE(request) == ANY_SIZE(KLOOM_IOC_TASKS))
		return ioctl_tasks(runtime, request, argument);
	if (!is_known(request))
		return -ENOTTY;

	if (current->mm != runtime->mm)
		return -EPERM;
	if (ANY_SIZE(request) == ANY_SIZE(KLOOM_IOC_SETUP))
		return ioctl_setup(runtime, request, argument);
	if (!kloom_runtime_is_ready(runtime))
		return -ENXIO;
	return thread_request(file, carrier, request, argument);
}

static __always_inline struct kloom_carrier *callers_carrier(const struct kloom_runtime *runtime)
{
	struct kloom_carrier *carrier;

	if (unlikely(current->mm != runtime->mm))
		return NULL;
	preempt_disable();
	carrier = kloom_this_carrier();
	if (carrier && unlikely(carrier->runtime != runtime))
		carrier = NULL;
	preempt_enable();
	return carrier;
}

long kloom_ioctl(struct file *file, unsigned int request, unsigned long argument)
{
	struct kloom_carrier *carrier = callers_carrier(file->private_data);

	if (unlikely(!is_running(carrier)))
		return general_request(file, carrier, request, argument);
	if (request == KLOOM_IOC_YIELD)
		return argument ? -EINVAL : kloom_switch_yield(carrier);

	switch (ANY_SIZE(request)) {
	case ANY_SIZE(KLOOM_IOC_RECEIVE):
		return ioctl_receive(carrier, request, argument);
	case ANY_SIZE(KLOOM_IOC_SEND):
		return ioctl_send(carrier, request, argument);
	case ANY_SIZE(KLOOM_IOC_EXCHANGE):
		return ioctl_exchange(carrier, request, argument);
	case ANY_SIZE(KLOOM_IOC_WAIT):
		return ioctl_wait(carrier, request, argument);
	case ANY_SIZE(KLOOM_IOC_SPAWN):
		return ioctl_spawn(carrier->runtime, carrier, request, argument);
	}

	switch (request) {
	case KLOOM_IOC_WAKE:
		return ioctl_wake(carrier->runtime, carrier, argument);
	case KLOOM_IOC_EXIT:
		return ioctl_exit(carrier, argument);
	case KLOOM_IOC_BIND:
		return ioctl_bind(carrier, argument);
	}
	return general_request(file, carrier, request, argument);
}
