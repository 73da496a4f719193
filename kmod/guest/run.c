// SPDX-License-Identifier: GPL-2.0-only
/*
 * Switching between guests. It happens in task work, where the thread's user registers are all in
 * memory and no system call is under way. So a wait costs one kernel entry, and a guest that is
 * preempted needs neither a signal nor a thread.
 */
#include <linux/sched/signal.h>

#include "guest/crew.h"
#include "guest/promote.h"
#include "guest/rights.h"
#include "guest/run.h"
#include "runtime/stop.h"
#include "runtime/switch.h"
#include "wait/wait.h"

static void promote_if_tied(struct kloom_member *member)
{
	if (kloom_carries_guest(member) && unlikely(kloom_is_tied(member)))
		kloom_promote(member);
}

static bool take_off(struct kloom_member *member)
{
	if (!kloom_carries_guest(member) || signal_pending(current) ||
	    !kloom_guest_take_off(member->guest))
		return false;
	WRITE_ONCE(member->guest, NULL);
	return true;
}

/* True if the guest has been parked. Otherwise its call has ended, if need be by blocking. */
static bool park_or_conclude(struct kloom_member *member, struct kloom_waiting *waiting, long result)
{
	if (result == KLOOM_PARK) {
		bool for_lock = kloom_is_wait_for_lock(waiting->call.nr, waiting->call.args);

		if (take_off(member)) {
			kloom_switch_park(member->carrier, for_lock);
			return true;
		}
		promote_if_tied(member);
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
	kloom_rights_adopt(member->host);
	memcpy(current->comm, name, sizeof(name));
}

/* For a carrier that has no guest on it. */
void kloom_run_guests(struct kloom_member *member)
{
	struct kloom_carrier *carrier = member->carrier;

	for (;;) {
		struct kloom_waiting *waiting;
		struct kloom_guest *guest;

		if (!carrier->task) {
			long result;

			become_idle(member);
			result = kloom_switch_find(carrier);
			if (result) {
				kloom_crew_send_home(member->host, result == KLOOM_RUN_RETIRE);
				return;
			}
		}
		guest = carrier->task->guest;
		waiting = &guest->stopped->waiting;
		kloom_wait_end(carrier->task);
		kloom_task_forget(carrier->task, KLOOM_EVENT_READY);
		WRITE_ONCE(member->guest, guest);
		kloom_guest_put_on(guest);
		promote_if_tied(member);
		if (!waiting->ops)
			return;
		kloom_regs_set_call(current_pt_regs(), waiting->call.nr);
		if (!park_or_conclude(member, waiting, kloom_waiting_resume(waiting)))
			return;
		cond_resched();
	}
}

static long become_task_again(struct kloom_member *member)
{
	kloom_call_rewind(&member->call);
	if (kloom_demote(member))
		kloom_run_guests(member);
	return KLOOM_DONE;
}

long kloom_run_wait(struct kloom_member *member, const struct kloom_waiting_ops *ops)
{
	struct kloom_guest *guest = member->guest;
	struct kloom_waiting *waiting = guest ? &guest->stopped->waiting : &member->waiting;

	if (likely(kloom_carries_guest(member))) {
		waiting->waker = (struct kloom_waker){ guest->runtime, guest->task };
	} else {
		if (guest && !member->call.deadline && kloom_may_be_task(member))
			return become_task_again(member);
		waiting->waker = (struct kloom_waker){ .thread = current };
		waiting->futexes = member->host->futexes;
	}
	if (park_or_conclude(member, waiting, kloom_waiting_begin(waiting, ops, &member->call)))
		kloom_run_guests(member);
	return KLOOM_DONE;
}

long kloom_run_yield(struct kloom_member *member)
{
	kloom_call_return(&member->call, 0);
	if (take_off(member)) {
		kloom_switch_give_way(member->carrier, true);
		kloom_run_guests(member);
	}
	return KLOOM_DONE;
}

/* For a carrier that has a guest on it, and is on its way to user mode. A later nudge may do better. */
void kloom_run_preempt(struct kloom_member *member)
{
	/* A tracer may only be taking a look, and a guest that computes would never give the thread back. */
	if (kloom_thread_is_traced() && !READ_ONCE(member->guest->pinned))
		return;
	promote_if_tied(member);
	if (member->carrier && !member->redoes && kloom_is_between_calls() &&
	    kloom_switch_is_due(member->carrier) && take_off(member)) {
		kloom_switch_give_way(member->carrier, false);
		kloom_run_guests(member);
	}
}

/*
 * Linux releases the robust locks of a thread that ends, but only those that have the thread's own id
 * in them. This gives that id to the locks that have the guest's, and says whether any lock is held.
 */
static bool pass_on_robust_locks(const struct kloom_guest *guest)
{
	struct robust_list_head __user *head = kloom_robust_list(current);
	unsigned long entry;
	long offset;

	if (!head || get_user(entry, (unsigned long __user *)&head->list.next) ||
	    entry == (unsigned long)head || get_user(offset, &head->futex_offset))
		return false;
	for (int left = ROBUST_LIST_LIMIT; left && entry != (unsigned long)head; left--) {
		u32 __user *word = (u32 __user *)((entry & ~1UL) + offset);
		u32 value;

		while (!get_user(value, word) && (value & FUTEX_TID_MASK) == guest->id &&
		       kloom_word_exchange(word, value, value - guest->id + task_pid_vnr(current)) ==
			       -EAGAIN && !fatal_signal_pending(current))
			cond_resched();
		if (get_user(entry, (unsigned long __user *)(entry & ~1UL)))
			break;
	}
	return true;
}

/* The joiner comes last, so that it finds the pthread gone in every way. */
long kloom_run_exit(struct kloom_member *member)
{
	struct kloom_guest *guest = member->guest;
	int __user *exit_word = current->clear_child_tid;
	struct kloom_host *host = member->host;
	u64 task = guest->task;

	kloom_block_all_signals(NULL);
	if (pass_on_robust_locks(guest))
		kloom_guest_pin_self(guest, KLOOM_CAUSE_LOCK);
	if (!take_off(member)) {
		promote_if_tied(member);
		return member->carrier ? KLOOM_RETRY : KLOOM_REAL;
	}

	mutex_lock(&host->lock);
	kloom_guest_end(guest);
	kloom_switch_end(member->carrier);
	kloom_guest_delist(host, task);
	host->nr_guests--;
	mutex_unlock(&host->lock);
	member->exit_word = NULL;
	if (exit_word && !put_user(0, exit_word))
		kloom_futex_wake_joiner(host->futexes, exit_word);
	kloom_run_guests(member);
	return KLOOM_DONE;
}
