// SPDX-License-Identifier: GPL-2.0-only
/*
 * The manager needs glibc's and the allocator's locks to make a carrier. A native pthread that is
 * in an upcall may hold one of them, and needs a carrier to release it. If all the carriers are
 * blocked, each would wait for the other for ever.
 *
 * Nothing says which pthread holds a lock. So for as long as the manager waits for one, the module
 * names each such pthread to it in turn. The manager answers by making a rescuer: a bare thread,
 * for which it needs no lock. The rescuer gives that pthread one short turn, and then ends.
 */
#include <linux/sched/signal.h>

#include "call/kinds.h"
#include "pthread/creds.h"
#include "pthread/rescue.h"
#include "pthread/run.h"
#include "pthread/upcall.h"
#include "sched/executor.h"

/* How long the manager waits for the lock between two rescues. */
#define PATIENCE NSEC_PER_MSEC

/* The most upcalls to look at in one go. This bounds the time for which their list is locked. */
#define MOST_LOOKS 1024

/* Whether the caller is the library's manager, and its call waits for a lock with no time-out. */
bool kloom_manager_wants_lock(const struct kloom_member *member)
{
	const struct kloom_process *process = member->process;
	const struct kloom_call *call = &member->call;

	return READ_ONCE(process->library.manager) && !member->carrier &&
	       READ_ONCE(process->model_thread) == task_pid_nr(current) &&
	       kloom_is_wait_for_lock(call->nr, call->args) && kloom_futex_waits_for_wake(call) &&
	       !call->args[3];
}

/* This is only a hint, which kloom_rescue() checks under the executor's lock. */
static bool lacks_thread(struct kloom_runtime *runtime, u64 id)
{
	const struct kloom_task *task;
	bool lacks;

	if (READ_ONCE(runtime->spares.count) || !kloom_rq_preempts(&runtime->executors->rq))
		return false;
	rcu_read_lock_sched();
	task = kloom_task_in(&runtime->tasks, id & KLOOM_SLOT_MASK);
	lacks = task && kloom_task_id(task) == id && READ_ONCE(task->queued_on) &&
		!READ_ONCE(task->carrier);
	rcu_read_unlock_sched();
	return lacks;
}

/* Returns the id of the next task to rescue, or 0. Rotating the list gives every task its turn. */
static u64 choose_task(struct kloom_process *process)
{
	const struct kloom_upcall *first = NULL, *upcall;
	u64 id = 0;

	spin_lock(&process->upcalls_lock);
	for (int left = MOST_LOOKS; left && !id; left--) {
		upcall = list_first_entry_or_null(&process->upcalls, struct kloom_upcall, link);
		if (upcall == first)
			break;
		first = first ?: upcall;
		list_rotate_left(&process->upcalls);
		if (lacks_thread(upcall->waiting.waker.runtime, upcall->waiting.waker.task))
			id = upcall->waiting.waker.task;
	}
	spin_unlock(&process->upcalls_lock);
	return id;
}

static void ask_for_rescuer(const struct kloom_process *process, u64 id)
{
	unsigned int number = READ_ONCE(process->library.thread_signal);
	struct kernel_siginfo info;

	/* A real-time signal that is blocked would pile up. */
	if (!number || sigismember(&current->blocked, number))
		return;
	clear_siginfo(&info);
	info.si_signo = number;
	info.si_code = SI_QUEUE;
	info.si_errno = KLOOM_RESCUE_MARK;
	info.si_ptr = u64_to_user_ptr(id);
	send_sig_info(number, &info, current);
}

/*
 * Serves the manager's wait for a lock. If the wait outlasts PATIENCE, the manager is sent back to
 * make its call again, and handles any request for a rescuer on the way.
 */
long kloom_rescue_await_lock(struct kloom_member *member)
{
	u64 id;

	member->call.deadline = ktime_get() + PATIENCE;
	kloom_run_wait(member, &kloom_futex_waits);
	if (member->redo || syscall_get_return_value(current, current_pt_regs()) != -ETIMEDOUT)
		return KLOOM_DONE;
	kloom_call_rewind(&member->call);
	id = choose_task(member->process);
	if (id && !READ_ONCE(member->process->setuid_caller))
		ask_for_rescuer(member->process, id);
	return KLOOM_DONE;
}

/*
 * glibc does not know a rescuer, so setuid() can reach it only through its pthread, under that
 * pthread's lock. A rescue must therefore begin before a setuid() does, or after it has ended and
 * with its result.
 */
static bool has_current_creds(const struct kloom_process *process)
{
	const struct task_struct *manager;
	bool has;

	/* Pairs with the release in kloom_native_ends_setuid(). */
	if (smp_load_acquire(&process->setuid_caller))
		return false;
	rcu_read_lock();
	manager = kloom_model_thread(process);
	has = manager && kloom_creds_are_same(process, current_cred(), __task_cred(manager));
	rcu_read_unlock();
	return has;
}

/* Makes a new carrier the rescuer of a queued task, which its next KLOOM_IOC_RUN runs. */
int kloom_rescue(struct kloom_carrier *carrier, u64 id)
{
	struct kloom_pthread *pthread = kloom_pthread_in(carrier->runtime, id & KLOOM_SLOT_MASK);
	int error;

	if (!pthread)
		return -ESRCH;
	/* The task cannot end while its pthread is locked. */
	mutex_lock(&pthread->lock);
	if (!pthread->task || pthread->task != id)
		error = -ESRCH;
	else if (!has_current_creds(pthread->process))
		error = -EPERM;
	else
		error = kloom_take_to_rescue(carrier, id);
	if (!error) {
		pthread->rescuer = current;
		WRITE_ONCE(pthread->identity.needs_slow_path, true);
	}
	mutex_unlock(&pthread->lock);
	kloom_pthread_put(pthread);
	return error;
}

/*
 * For a rescuer whose task is about to end. Returns false if the task must first handle setuid()'s
 * signal, for whose answer glibc is waiting. After true, that signal passes the task over.
 */
bool kloom_rescue_may_end(struct kloom_carrier *carrier)
{
	struct kloom_pthread *pthread = kloom_pthread_of(carrier->identity);
	unsigned int number = READ_ONCE(pthread->process->library.thread_signal);
	bool may_end;

	mutex_lock(&pthread->lock);
	may_end = !number || sigismember(&current->blocked, number) ||
		  /* The sender holds the pthread's lock, so it cannot race with this read. */
		  !data_race(sigismember(&current->pending.signal, number));
	if (may_end)
		pthread->rescuer = NULL;
	mutex_unlock(&pthread->lock);
	return may_end;
}
