// SPDX-License-Identifier: GPL-2.0-only
/* The probes on two of Linux's tracepoints: the entry to every system call, and a thread's exit. */
#include <linux/module.h>
#include <linux/tracepoint.h>

#include "base/work.h"
#include "dispatch/probe.h"
#include "dispatch/classify.h"
#include "dispatch/serve.h"
#include "dispatch/table.h"

static bool dispatch = true;
module_param(dispatch, bool, 0644);
MODULE_PARM_DESC(dispatch, "Let processes have their system calls intercepted, as kloom run does");

static void unregister_if_unused(struct work_struct *work);
static DECLARE_DELAYED_WORK(unregistering, unregister_if_unused);

static DEFINE_MUTEX(probes_lock); /* guards the next three */
static unsigned int users;
static bool registered;
static bool ever_registered;

static struct tracepoint *sys_enter, *process_exit;

/*
 * Whether an ioctl is one of the device's requests that switch or spawn a task. They are by far the
 * commonest calls of a program that uses the library, and need no look-up of the process.
 */
static __always_inline bool switches_or_spawns(const struct pt_regs *regs)
{
	unsigned long args[6];

	kloom_regs_get_args(regs, args);
	return (u16)args[1] >> 4 == (u16)KLOOM_IOC_YIELD >> 4 || (u32)args[1] == KLOOM_IOC_SPAWN;
}

static noinline void classify_if_intercepted(struct pt_regs *regs, struct kloom_rule rule)
{
	struct kloom_process *process;

	rcu_read_lock_sched_notrace();
	process = kloom_process_of(current->mm);
	if (unlikely(process))
		kloom_classify_call(process, regs, rule);
	rcu_read_unlock_sched_notrace();
}

static void call_entered(void *unused, struct pt_regs *regs, long nr)
{
	struct kloom_rule rule;

	if (nr == __NR_ioctl && switches_or_spawns(regs))
		return;
	/* nr may be stale, since an earlier probe may have changed the call. */
	rule = kloom_rule_of_number(syscall_get_nr(current, regs));
	if (rule.kind != KLOOM_HARMLESS)
		classify_if_intercepted(regs, rule);
}

/*
 * do_exit() runs the thread's task work after this tracepoint, and before any other process can see
 * that the thread has gone.
 */
#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 16, 0)
static void thread_exited(void *unused, struct task_struct *thread)
#else
static void thread_exited(void *unused, struct task_struct *thread, bool is_last)
#endif
{
	struct kloom_member *member = kloom_member_of(current);

	if (member)
		kloom_member_ask(member, KLOOM_TODO_EXIT);
}

static void note_tracepoint(struct tracepoint *point, void *unused)
{
	if (!strcmp(point->name, "sys_enter"))
		sys_enter = point;
	else if (!strcmp(point->name, "sched_process_exit"))
		process_exit = point;
}

/* The probe has the lowest priority, so that other tracers see each call as the program made it. */
static int register_probes(void)
{
	int error = tracepoint_probe_register(process_exit, thread_exited, NULL);

	lockdep_assert_held(&probes_lock);
	if (error)
		return error;
	ever_registered = true;
	error = tracepoint_probe_register_prio(sys_enter, call_entered, NULL, INT_MIN);
	if (error)
		tracepoint_probe_unregister(process_exit, thread_exited, NULL);
	registered = !error;
	return error;
}

static void unregister_if_unused(struct work_struct *work)
{
	mutex_lock(&probes_lock);
	if (registered && !users) {
		tracepoint_probe_unregister(sys_enter, call_entered, NULL);
		tracepoint_probe_unregister(process_exit, thread_exited, NULL);
		registered = false;
	}
	mutex_unlock(&probes_lock);
}

int kloom_probes_get(void)
{
	int error = 0;

	if (!READ_ONCE(dispatch) || !sys_enter || !process_exit)
		return -EOPNOTSUPP;
	mutex_lock(&probes_lock);
	if (!registered)
		error = register_probes();
	users += !error;
	mutex_unlock(&probes_lock);
	return error;
}

/*
 * The probes stay for two seconds after the last user. Registering them has to touch every thread
 * and CPU, and another user often comes soon.
 */
void kloom_probes_put(void)
{
	mutex_lock(&probes_lock);
	if (!--users)
		mod_delayed_work(kloom_workqueue, &unregistering, 2 * HZ);
	mutex_unlock(&probes_lock);
}

int __init kloom_dispatch_init(void)
{
	for_each_kernel_tracepoint(note_tracepoint, NULL);
	kloom_members_init(kloom_serve);
	return kloom_contexts_init();
}

void kloom_dispatch_exit(void)
{
	cancel_delayed_work_sync(&unregistering);
	unregister_if_unused(NULL);
	if (ever_registered)
		tracepoint_synchronize_unregister();
	kloom_pthreads_exit();
	kloom_contexts_exit();
}
