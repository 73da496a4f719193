// SPDX-License-Identifier: GPL-2.0-only
/*
 * Switching between crew pthreads. It happens in task work, where the thread's user registers are
 * all in memory and no system call is under way. So a wait costs one kernel entry, and a pthread
 * that is preempted needs neither a signal nor a thread.
 */
#include <linux/sched/signal.h>

#include "pthread/crew.h"
#include "pthread/promote.h"
#include "pthread/creds.h"
#include "pthread/run.h"
#include "runtime/stop.h"
#include "runtime/switch.h"
#include "wait/wait.h"

static void promote_if_needed(struct kloom_member *member)
{
	if (kloom_carries_pthread(member) && unlikely(kloom_must_promote(member)))
		kloom_promote(member);
}

static __always_inline bool unload(struct kloom_member *member)
{
	if (!kloom_carries_pthread(member) || signal_pending(current) ||
	    !kloom_pthread_unload(member->pthread))
		return false;
	WRITE_ONCE(member->pthread, NULL);
	return true;
}

/*
 * Acts on the result of a wait's first or later attempt. Returns true if the pthread has been taken
 * off the thread and suspended. Otherwise the call has been concluded, after blocking the thread if
 * that was needed.
 */
static __always_inline bool suspend_or_conclude(struct kloom_member *member,
						struct kloom_waiting *waiting, long result)
{
	if (result == KLOOM_MUST_WAIT) {
		bool for_lock = kloom_is_wait_for_lock(waiting->call.nr, waiting->call.args);

		if (unload(member)) {
			kloom_switch_suspend(member->carrier, for_lock);
			return true;
		}
		promote_if_needed(member);
		result = waiting->ops->block(waiting);
	}
	kloom_waiting_end(waiting);
	kloom_member_conclude(member, &waiting->call, result);
	return false;
}

static void become_idle(struct kloom_member *member)
{
	static const char name[TASK_COMM_LEN] = "kloom";

	kloom_block_all_signals(NULL);
	kloom_creds_adopt(member->process);
	memcpy(current->comm, name, sizeof(name));
}

/*
 * Gives work to a carrier that has no pthread on it. Returns when the thread has the registers of a
 * pthread that can go on in user mode, or has been sent home.
 */
void kloom_run_pthreads(struct kloom_member *member)
{
	struct kloom_carrier *carrier = member->carrier;

	for (;;) {
		struct kloom_waiting *waiting;
		struct kloom_pthread *pthread;

		if (!carrier->task) {
			long result;

			become_idle(member);
			result = kloom_switch_find(carrier);
			if (result) {
				kloom_crew_send_home(member->process, result == KLOOM_RUN_RETIRE);
				return;
			}
		}
		pthread = carrier->task->pthread;
		waiting = &pthread->stopped->waiting;
		kloom_wait_end(carrier->task);
		kloom_task_forget(carrier->task, KLOOM_EVENT_READY);
		WRITE_ONCE(member->pthread, pthread);
		kloom_pthread_load(pthread);
		promote_if_needed(member);
		if (!waiting->ops)
			return;
		kloom_regs_set_call(current_pt_regs(), waiting->call.nr);
		if (!suspend_or_conclude(member, waiting, kloom_waiting_resume(waiting)))
			return;
		cond_resched();
	}
}

static long become_task_again(struct kloom_member *member)
{
	kloom_call_rewind(&member->call);
	if (kloom_demote(member))
		kloom_run_pthreads(member);
	return KLOOM_DONE;
}

long kloom_run_wait(struct kloom_member *member, const struct kloom_waiting_ops *ops)
{
	struct kloom_pthread *pthread = member->pthread;
	struct kloom_waiting *waiting = pthread ? &pthread->stopped->waiting : &member->waiting;

	if (likely(kloom_carries_pthread(member))) {
		waiting->waker = (struct kloom_waker){ pthread->runtime, pthread->task };
	} else {
		if (pthread && !member->call.deadline && kloom_may_be_task(member))
			return become_task_again(member);
		waiting->waker = (struct kloom_waker){ .thread = current };
		waiting->futexes = member->process->futexes;
	}
	if (suspend_or_conclude(member, waiting, kloom_waiting_begin(waiting, ops, &member->call)))
		kloom_run_pthreads(member);
	return KLOOM_DONE;
}

long kloom_run_yield(struct kloom_member *member)
{
	kloom_call_return(&member->call, 0);
	if (unload(member)) {
		kloom_switch_give_way(member->carrier, true);
		kloom_run_pthreads(member);
	}
	return KLOOM_DONE;
}

/*
 * Preempts the pthread on a carrier that is on its way to user mode. If this is not a safe moment
 * it does nothing, and a later kick tries again.
 */
void kloom_run_preempt(struct kloom_member *member)
{
	/*
	 * A tracer alone is no reason to promote here. It may attach only briefly, and a pthread
	 * that computes and never waits would never be demoted again.
	 */
	if (kloom_thread_is_traced() && !READ_ONCE(member->pthread->needs_thread))
		return;
	promote_if_needed(member);
	if (member->carrier && !member->redo && kloom_is_between_calls() &&
	    kloom_switch_is_due(member->carrier) && unload(member)) {
		kloom_switch_give_way(member->carrier, false);
		kloom_run_pthreads(member);
	}
}

/*
 * Linux releases the robust locks of a thread that ends, but only locks whose word holds the
 * thread's own id. This replaces the pthread's id with the thread's in each lock that the pthread
 * holds. Returns whether the pthread holds any robust lock.
 */
static bool pass_on_robust_locks(const struct kloom_pthread *pthread)
{
	struct robust_list_head __user *head = kloom_robust_list(current);
	unsigned long entry;
	long offset;

	if (!head || get_user(entry, (unsigned long __user *)&head->list.next) ||
	    entry == (unsigned long)head || get_user(offset, &head->futex_offset))
		return false;
	for (int left = ROBUST_LIST_LIMIT; left && entry != (unsigned long)head; left--) {
		u32 __user *word = (u32 __user *)((entry & ~1UL) + offset);
		pid_t thread = task_pid_vnr(current);
		u32 value;

		while (!get_user(value, word) && (value & FUTEX_TID_MASK) == pthread->id &&
		       kloom_word_exchange(word, value, value - pthread->id + thread) == -EAGAIN &&
		       !fatal_signal_pending(current))
			cond_resched();
		if (get_user(entry, (unsigned long __user *)(entry & ~1UL)))
			break;
	}
	return true;
}

/*
 * Serves a crew pthread's exit. The joiner is woken last, so that it finds the pthread wholly gone.
 */
long kloom_run_exit(struct kloom_member *member)
{
	struct kloom_pthread *pthread = member->pthread;
	int __user *exit_word = current->clear_child_tid;
	struct kloom_process *process = member->process;
	u64 task = pthread->task;

	kloom_block_all_signals(NULL);
	if (pass_on_robust_locks(pthread))
		kloom_pthread_keep_thread(pthread, KLOOM_CAUSE_LOCK);
	if (!unload(member)) {
		promote_if_needed(member);
		return member->carrier ? KLOOM_RETRY : KLOOM_REAL;
	}

	mutex_lock(&process->lock);
	kloom_pthread_end(pthread);
	kloom_switch_end(member->carrier);
	kloom_pthread_delist(process, task);
	process->nr_pthreads--;
	mutex_unlock(&process->lock);
	member->exit_word = NULL;
	if (exit_word && !put_user(0, exit_word))
		kloom_futex_wake_joiner(process->futexes, exit_word);
	kloom_run_pthreads(member);
	return KLOOM_DONE;
}
