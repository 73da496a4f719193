// SPDX-License-Identifier: GPL-2.0-only
/* The requests: who may make which, and getting their arguments in and out. */
#include <linux/anon_inodes.h>
#include <linux/module.h>
#include <linux/nospec.h>
#include <linux/slab.h>

#include "base/compat.h"
#include "device/argument.h"
#include "device/inspect.h"
#include "device/intercept.h"
#include "device/ioctl.h"
#include "device/pthreads.h"
#include "device/stack.h"
#include "pthread/birth.h"
#include "pthread/rescue.h"
#include "runtime/switch.h"
#include "runtime/thread.h"
#include "runtime/users.h"
#include "sched/class.h"
#include "sched/count.h"
#include "sched/mailbox.h"
#include "sched/trace.h"
#include "sched/wake.h"
#include "wait/freeze.h"
#include "wait/resume.h"

/* The ranks of callers. Each rank has all the rights of the ranks before it. */
enum caller {
	HOLDER, /* has a descriptor for the runtime */
	OWNER, /* is in the address space that opened the device */
	READY_OWNER, /* is an owner, and the runtime has been set up */
	CARRIER,
	TASK,
};

/*
 * Declares a request's handler. carrier is NULL unless the caller is a CARRIER or a TASK. size is
 * the caller's size of the struct that argument points to.
 */
#define HANDLER(name)                                                          \
	static long name(struct file *file, struct kloom_carrier *carrier,     \
			 unsigned long argument, unsigned int size)

#define copy_in(to) kloom_copy_in(to, sizeof(*(to)), (void __user *)argument, size)
#define copy_out(from) kloom_copy_out(from, sizeof(*(from)), (void __user *)argument, size)

static bool runs_task(const struct kloom_carrier *carrier)
{
	return carrier && kloom_carrier_is(carrier, KLOOM_CARRIER_RUNNING);
}

static struct kloom_executor *callers_executor(const struct kloom_carrier *carrier)
{
	return runs_task(carrier) ? carrier->executor : NULL;
}

HANDLER(ioctl_version)
{
	static const struct kloom_ioc_version version = {
		.abi = KLOOM_ABI,
		.features = KLOOM_FEATURES,
		.max_runtimes = KLOOM_MAX_RUNTIMES,
		.max_tasks = KLOOM_MAX_TASKS,
		.max_executors = KLOOM_MAX_EXECUTORS,
		.max_carriers = KLOOM_MAX_CARRIERS,
		.max_fds = KLOOM_MAX_FDS,
		.max_classes = KLOOM_MAX_CLASSES,
	};

	return copy_out(&version);
}

HANDLER(ioctl_stats)
{
	struct kloom_ioc_stats stats;

	if (get_user(stats.executor, &((struct kloom_ioc_stats __user *)argument)->executor))
		return -EFAULT;
	return kloom_inspect_stats(file->private_data, &stats) ?: copy_out(&stats);
}

HANDLER(ioctl_tasks)
{
	struct kloom_ioc_tasks page;
	int count = copy_in(&page) ?:
			    kloom_inspect_tasks(file->private_data, &page);

	return count < 0 ? count : copy_out(&page) ?: count;
}

HANDLER(ioctl_class)
{
	struct kloom_runtime *runtime = file->private_data;
	struct kloom_ioc_class class;

	if (get_user(class.id, &((struct kloom_ioc_class __user *)argument)->id))
		return -EFAULT;
	if (!kloom_runtime_is_ready(runtime))
		return -ENXIO;
	return kloom_classes_describe(&runtime->classes, &class) ?: copy_out(&class);
}

HANDLER(ioctl_delays)
{
	struct kloom_ioc_delays delays;

	if (get_user(delays.class_id, &((struct kloom_ioc_delays __user *)argument)->class_id))
		return -EFAULT;
	return kloom_inspect_delays(file->private_data, &delays) ?: copy_out(&delays);
}

static long attached_ioctl(struct file *file, unsigned int number, unsigned long argument);

static int attached_release(struct inode *inode, struct file *file)
{
	kloom_detach(file->private_data);
	return 0;
}

static const struct file_operations attached_operations = {
	.owner = THIS_MODULE,
	.release = attached_release,
	.unlocked_ioctl = attached_ioctl,
	.show_fdinfo = kloom_inspect_fdinfo,
};

HANDLER(ioctl_attach)
{
	struct kloom_runtime *runtime = argument <= INT_MAX ? kloom_attach(argument) :
							      ERR_PTR(-EBADF);
	int fd;

	if (IS_ERR(runtime))
		return PTR_ERR(runtime);
	fd = anon_inode_getfd("[kloom]", &attached_operations, runtime, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		kloom_detach(runtime);
	return fd;
}

HANDLER(ioctl_pthread)
{
	struct kloom_ioc_pthread pthread;

	if (get_user(pthread.id, &((struct kloom_ioc_pthread __user *)argument)->id))
		return -EFAULT;
	return kloom_inspect_pthread(file->private_data, &pthread) ?: copy_out(&pthread);
}

HANDLER(ioctl_pthreads)
{
	struct kloom_ioc_pthreads *pthreads = kzalloc(sizeof(*pthreads), GFP_KERNEL);
	int error;

	if (!pthreads)
		return -ENOMEM;
	error = kloom_inspect_pthreads(file->private_data, pthreads) ?: copy_out(pthreads);
	kfree(pthreads);
	return error;
}

HANDLER(ioctl_intercept)
{
	struct kloom_ioc_intercept settings;

	return copy_in(&settings) ?:
		       kloom_intercept_configure(file->private_data, &settings);
}

HANDLER(ioctl_setup)
{
	struct kloom_ioc_setup setup;

	return copy_in(&setup) ?:
		       kloom_runtime_setup(file->private_data, &setup);
}

HANDLER(ioctl_manage)
{
	struct kloom_runtime *runtime = file->private_data;
	struct kloom_ioc_manage manage;
	int error = copy_in(&manage);

	if (error)
		return error;
	if (manage.reserved || manage.flags & ~(KLOOM_MANAGE_NO_DEMAND | KLOOM_MANAGE_AWAIT_WORK))
		return -EINVAL;
	WRITE_ONCE(runtime->spares.failures, manage.thread_failures);
	if (manage.flags & KLOOM_MANAGE_AWAIT_WORK)
		kloom_manager_notify_at_work(runtime);
	return kloom_manager_wait(&runtime->spares, manage.started,
				  !(manage.flags & KLOOM_MANAGE_NO_DEMAND),
				  kloom_kernel_time(runtime, manage.deadline));
}

HANDLER(ioctl_notify)
{
	struct kloom_runtime *runtime = file->private_data;

	kloom_manager_notify(&runtime->spares);
	return 0;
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

static struct kloom_carrier *become_carrier(struct kloom_runtime *runtime)
{
	if (carries_for_this_mm())
		return ERR_PTR(-EBUSY);
	/* The thread may still be a carrier of the runtime that it had before an exec. */
	kloom_carrier_leave();
	return kloom_carrier_join(runtime);
}

HANDLER(ioctl_run)
{
	carrier = carrier ?: become_carrier(file->private_data);
	if (IS_ERR(carrier))
		return PTR_ERR(carrier);
	return kloom_switch_run(carrier, (u32 __user *)argument);
}

HANDLER(ioctl_rescue)
{
	struct kloom_runtime *runtime = file->private_data;
	int error;

	if (!kloom_rq_preempts(&runtime->executors->rq))
		return -EOPNOTSUPP;
	carrier = become_carrier(runtime);
	if (IS_ERR(carrier))
		return PTR_ERR(carrier);
	error = kloom_rescue(carrier, argument);
	if (error)
		kloom_carrier_leave();
	return error;
}

HANDLER(ioctl_leave)
{
	kloom_carrier_leave();
	return 0;
}

static bool spawn_flags_are_valid(u32 flags)
{
	u32 allowed = KLOOM_SPAWN_EAGER;

	if (flags & KLOOM_SPAWN_PTHREAD)
		allowed |= KLOOM_SPAWN_PTHREAD | KLOOM_SPAWN_BLOCKS;
	return !(flags & ~allowed);
}

HANDLER(ioctl_spawn)
{
	struct kloom_runtime *runtime = file->private_data;
	struct kloom_ioc_spawn spawn __uninitialized;
	int error = copy_in(&spawn);
	struct kloom_task *task;

	if (error)
		return error;
	if (spawn.reserved || !spawn_flags_are_valid(spawn.flags) ||
	    !kloom_class_exists(&runtime->classes, &spawn.class_id))
		return -EINVAL;
	if (spawn.flags & KLOOM_SPAWN_EAGER && !runs_task(carrier))
		return -EPERM;
	if (trace_kloom_spawn_enabled())
		kloom_trace_spawn(runtime, &spawn);
	if (spawn.flags & KLOOM_SPAWN_PTHREAD)
		return kloom_birth_spawn(runtime, runs_task(carrier) ? carrier : NULL, &spawn);
	task = kloom_task_new(&runtime->tasks, &spawn);
	if (IS_ERR(task))
		return PTR_ERR(task);

	if (!runs_task(carrier))
		return kloom_task_place_from_outside(runtime, task);
	if (spawn.flags & KLOOM_SPAWN_EAGER)
		return kloom_switch_to_child(carrier, task);
	kloom_task_place(task, carrier->executor);
	return 0;
}

HANDLER(ioctl_wake)
{
	return kloom_task_signal_id(file->private_data, argument, KLOOM_EVENT_WAKE,
				    callers_executor(carrier));
}

HANDLER(ioctl_cancel)
{
	return kloom_task_signal_id(file->private_data, argument, KLOOM_EVENT_CANCEL, NULL);
}

HANDLER(ioctl_kill)
{
	return kloom_task_signal_id(file->private_data, argument, KLOOM_EVENT_KILL, NULL);
}

HANDLER(ioctl_close)
{
	struct file *closing = argument <= INT_MAX ? fget_raw(argument) : NULL;
	struct kloom_runtime *runtime = file->private_data;
	long error = -EPERM;

	if (!closing)
		return -EBADF;
	/*
	 * The runtime's own descriptors are refused, since this very ioctl may be using the file
	 * without a reference of its own.
	 */
	if (closing->private_data != runtime)
		error = kloom_watches_close_fd(&runtime->watches, argument, closing);
	fput(closing);
	/*
	 * The descriptor is gone whatever the flush returned. A restart would close the number a
	 * second time, so it becomes EINTR.
	 */
	return kloom_asks_for_restart(error) ? -EINTR : error;
}

HANDLER(ioctl_finish)
{
	return kloom_count_finish(file->private_data);
}

HANDLER(ioctl_add_class)
{
	struct kloom_ioc_class class;

	return copy_in(&class) ?: kloom_classes_add(file->private_data, &class);
}

HANDLER(ioctl_set_class)
{
	struct kloom_ioc_set_class change;

	return copy_in(&change) ?:
		       kloom_task_set_class(file->private_data, &change);
}

HANDLER(ioctl_rename)
{
	struct kloom_ioc_rename rename;
	int error = copy_in(&rename);

	if (!error && trace_kloom_rename_enabled())
		kloom_trace_rename(file->private_data, &rename);
	return error;
}

HANDLER(ioctl_hold)
{
	struct kloom_runtime *runtime = file->private_data;
	struct kloom_ioc_hold hold;
	int held = copy_in(&hold) ?: kloom_freeze_next(&runtime->tasks, &hold);

	if (held < 0 || !copy_out(&hold))
		return held;
	if (held)
		kloom_thaw(&runtime->tasks, hold.id);
	return -EFAULT;
}

HANDLER(ioctl_release)
{
	struct kloom_runtime *runtime = file->private_data;

	return kloom_thaw(&runtime->tasks, argument);
}

HANDLER(ioctl_probe)
{
	return kloom_stack_probe(file, (const char __user *)argument);
}

/*
 * Makes another descriptor for the runtime. Every ioctl takes and drops a reference to its file, so
 * CPUs that shared one file would contend for the file's count.
 */
HANDLER(ioctl_clone)
{
	struct kloom_runtime *runtime = file->private_data;
	int fd;

	if (argument)
		WRITE_ONCE(runtime->clone_table, (s32 __user *)argument);
	get_file(runtime->file);
	fd = anon_inode_getfd("[kloom]", file->f_op, runtime, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		fput(runtime->file);
	return fd;
}

HANDLER(ioctl_yield)
{
	return kloom_switch_yield(carrier);
}

HANDLER(ioctl_wait)
{
	struct kloom_ioc_wait wait __uninitialized;

	return copy_in(&wait) ?:
		       kloom_switch_after_wait(carrier, kloom_wait(carrier->task, &wait));
}

HANDLER(ioctl_receive)
{
	struct kloom_ioc_transfer transfer __uninitialized;

	return copy_in(&transfer) ?:
		       kloom_switch_after(carrier, kloom_receive(carrier->task, &transfer));
}

HANDLER(ioctl_send)
{
	struct kloom_ioc_transfer transfer __uninitialized;

	return copy_in(&transfer) ?:
		       kloom_switch_after(carrier, kloom_send(carrier->task, &transfer));
}

HANDLER(ioctl_exchange)
{
	struct kloom_ioc_exchange __user *user = (struct kloom_ioc_exchange __user *)argument;
	struct kloom_ioc_exchange exchange __uninitialized;

	return copy_in(&exchange) ?:
		       kloom_switch_after(carrier,
					  kloom_exchange(carrier->task, &exchange, &user->sent));
}

HANDLER(ioctl_storage)
{
	struct kloom_ioc_storage storage __uninitialized;

	return copy_in(&storage) ?:
		       kloom_switch_after(carrier, kloom_wait_for_storage(carrier->task, &storage));
}

HANDLER(ioctl_exit)
{
	if (unlikely(carrier->is_rescuer) && !kloom_rescue_may_end(carrier))
		return -ERESTARTNOINTR;
	return kloom_switch_exit(carrier, argument);
}

HANDLER(ioctl_bind)
{
	if (argument > 1)
		return -EINVAL;
	carrier->task->bound = argument || carrier->is_tied;
	return 0;
}

HANDLER(ioctl_tie)
{
	kloom_carrier_tie(carrier);
	return 0;
}

HANDLER(ioctl_tied)
{
	const struct kloom_runtime *runtime = file->private_data;

	return READ_ONCE(runtime->spares.nr_tied);
}

HANDLER(ioctl_give_way)
{
	return kloom_switch_preempt_without_thread(carrier);
}

HANDLER(ioctl_move)
{
	return kloom_switch_move(carrier);
}

HANDLER(ioctl_start)
{
	struct kloom_task *child = carrier->eager_child;

	carrier->eager_child = NULL;
	return child ? kloom_switch_to_child(carrier, child) : -ESRCH;
}

HANDLER(ioctl_preempt)
{
	return kloom_switch_preempt(carrier);
}

struct request {
	typeof(ioctl_yield) *handle;
	unsigned int number; /* with the module's size of the request's struct */
	u16 least_size; /* of the struct's first version, or 0 if there is no struct */
	u8 caller; /* enum caller */
	bool takes_nothing;
};

#define REQUEST(name, handler, who, ...) \
	[_IOC_NR(KLOOM_IOC_##name)] = { handler, KLOOM_IOC_##name, .caller = who, __VA_ARGS__ }

static const struct request requests[] = {
	REQUEST(VERSION, ioctl_version, HOLDER, .least_size = KLOOM_VERSION_SIZE_VER0),
	REQUEST(STATS, ioctl_stats, HOLDER, .least_size = KLOOM_STATS_SIZE_VER0),
	REQUEST(TASKS, ioctl_tasks, HOLDER, .least_size = KLOOM_TASKS_SIZE_VER0),
	REQUEST(CLASS, ioctl_class, HOLDER, .least_size = KLOOM_CLASS_SIZE_VER0),
	REQUEST(DELAYS, ioctl_delays, HOLDER, .least_size = KLOOM_DELAYS_SIZE_VER0),
	REQUEST(ATTACH, ioctl_attach, HOLDER),
	REQUEST(PTHREAD, ioctl_pthread, HOLDER, .least_size = KLOOM_PTHREAD_SIZE_VER0),
	REQUEST(PTHREADS, ioctl_pthreads, HOLDER, .least_size = KLOOM_PTHREADS_SIZE_VER0),
	REQUEST(INTERCEPT, ioctl_intercept, OWNER, .least_size = KLOOM_INTERCEPT_SIZE_VER0),
	REQUEST(SETUP, ioctl_setup, OWNER, .least_size = KLOOM_SETUP_SIZE_VER0),
	REQUEST(MANAGE, ioctl_manage, READY_OWNER, .least_size = KLOOM_MANAGE_SIZE_VER0),
	REQUEST(NOTIFY, ioctl_notify, READY_OWNER, .takes_nothing = true),
	REQUEST(RUN, ioctl_run, READY_OWNER, .takes_nothing = true),
	REQUEST(LEAVE, ioctl_leave, CARRIER, .takes_nothing = true),
	REQUEST(SPAWN, ioctl_spawn, READY_OWNER, .least_size = KLOOM_SPAWN_SIZE_VER0),
	REQUEST(WAKE, ioctl_wake, READY_OWNER),
	REQUEST(CANCEL, ioctl_cancel, READY_OWNER),
	REQUEST(KILL, ioctl_kill, READY_OWNER),
	REQUEST(CLOSE, ioctl_close, READY_OWNER),
	REQUEST(FINISH, ioctl_finish, READY_OWNER, .takes_nothing = true),
	REQUEST(ADD_CLASS, ioctl_add_class, READY_OWNER, .least_size = KLOOM_CLASS_SIZE_VER0),
	REQUEST(SET_CLASS, ioctl_set_class, READY_OWNER, .least_size = KLOOM_SET_CLASS_SIZE_VER0),
	REQUEST(RENAME, ioctl_rename, READY_OWNER, .least_size = KLOOM_RENAME_SIZE_VER0),
	REQUEST(HOLD, ioctl_hold, READY_OWNER, .least_size = KLOOM_HOLD_SIZE_VER0),
	REQUEST(RELEASE, ioctl_release, READY_OWNER),
	REQUEST(PROBE, ioctl_probe, READY_OWNER),
	REQUEST(CLONE, ioctl_clone, READY_OWNER),
	REQUEST(RUN_AND_TELL, ioctl_run, READY_OWNER),
	REQUEST(TIED, ioctl_tied, READY_OWNER, .takes_nothing = true),
	REQUEST(RESCUE, ioctl_rescue, READY_OWNER),
	REQUEST(YIELD, ioctl_yield, TASK, .takes_nothing = true),
	REQUEST(WAIT, ioctl_wait, TASK, .least_size = KLOOM_WAIT_SIZE_VER0),
	REQUEST(RECEIVE, ioctl_receive, TASK, .least_size = KLOOM_TRANSFER_SIZE_VER0),
	REQUEST(SEND, ioctl_send, TASK, .least_size = KLOOM_TRANSFER_SIZE_VER0),
	REQUEST(EXCHANGE, ioctl_exchange, TASK, .least_size = KLOOM_EXCHANGE_SIZE_VER0),
	REQUEST(STORAGE, ioctl_storage, TASK, .least_size = KLOOM_STORAGE_SIZE_VER0),
	REQUEST(EXIT, ioctl_exit, TASK),
	REQUEST(BIND, ioctl_bind, TASK),
	REQUEST(PREEMPT, ioctl_preempt, CARRIER, .takes_nothing = true),
	REQUEST(START, ioctl_start, TASK, .takes_nothing = true),
	REQUEST(TIE, ioctl_tie, TASK, .takes_nothing = true),
	REQUEST(GIVE_WAY, ioctl_give_way, TASK, .takes_nothing = true),
	REQUEST(MOVE, ioctl_move, TASK, .takes_nothing = true),
};

/* The rank of a caller that runs no task. */
static enum caller rank_of(const struct kloom_runtime *runtime, const struct kloom_carrier *carrier)
{
	if (carrier)
		return CARRIER;
	/* Only the module may put tasks and carriers into a crew's runtime. */
	if (current->mm != runtime->mm || runtime->process)
		return HOLDER;
	return kloom_runtime_is_ready(runtime) ? READY_OWNER : OWNER;
}

static __always_inline long handle(struct file *file, struct kloom_carrier *carrier,
				   enum caller caller, unsigned int number, unsigned long argument)
{
	const struct request *request;

	if (_IOC_NR(number) >= ARRAY_SIZE(requests))
		return -ENOTTY;
	request = &requests[array_index_nospec(_IOC_NR(number), ARRAY_SIZE(requests))];
	if (!request->handle ||
	    (number ^ request->number) & ~(request->least_size ? IOCSIZE_MASK : 0))
		return -ENOTTY;
	if (caller < TASK && caller < request->caller)
		return caller == OWNER ? -ENXIO : -EPERM;
	if (_IOC_SIZE(number) < request->least_size || (request->takes_nothing && argument))
		return -EINVAL;
	return request->handle(file, carrier, argument, _IOC_SIZE(number));
}

static noinline long handle_for_thread(struct file *file, struct kloom_carrier *carrier,
				       unsigned int number, unsigned long argument)
{
	return handle(file, carrier, rank_of(file->private_data, carrier), number, argument);
}

static long attached_ioctl(struct file *file, unsigned int number, unsigned long argument)
{
	return handle_for_thread(file, NULL, number, argument);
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

/* This is a separate function so that kloom_ioctl() has no registers to save. */
static noinline long deliver_and_handle(struct file *file, struct kloom_carrier *carrier,
					unsigned int number, unsigned long argument)
{
	kloom_mailbox_deliver(carrier->executor);
	return handle(file, carrier, TASK, number, argument);
}

long kloom_ioctl(struct file *file, unsigned int number, unsigned long argument)
{
	struct kloom_carrier *carrier = callers_carrier(file->private_data);

	if (unlikely(!runs_task(carrier)))
		return handle_for_thread(file, carrier, number, argument);
	/*
	 * A wait empties the mailbox itself, and may switch straight to the task that is named
	 * there.
	 */
	if (number == KLOOM_IOC_WAIT)
		return ioctl_wait(file, carrier, argument, sizeof(struct kloom_ioc_wait));
	if (unlikely(kloom_has_mail(carrier->executor)))
		return deliver_and_handle(file, carrier, number, argument);
	/*
	 * A short cut for the other requests that tasks make all the time. Going through the table
	 * costs 30 to 45 instructions, which is 4% of a yield.
	 */
	if (number == KLOOM_IOC_YIELD && !argument)
		return kloom_switch_yield(carrier);
	if (number == KLOOM_IOC_RECEIVE)
		return ioctl_receive(file, carrier, argument, sizeof(struct kloom_ioc_transfer));
	if (number == KLOOM_IOC_SEND)
		return ioctl_send(file, carrier, argument, sizeof(struct kloom_ioc_transfer));
	return handle(file, carrier, TASK, number, argument);
}
