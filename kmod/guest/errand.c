// SPDX-License-Identifier: GPL-2.0-only
/*
 * libc's waits in a native guest. Only the library can switch such a task, so the call's
 * registers are set aside, and the task goes to a function of the library's. That waits in the
 * usual way, and then asks for the call to go on.
 */
#include "guest/errand.h"
#include "guest/native.h"

static struct kloom_errand *errand_new(struct kloom_host *host, struct kloom_carrier *carrier)
{
	struct kloom_errand *errand = kzalloc(sizeof(*errand), GFP_KERNEL_ACCOUNT);

	if (!errand || kloom_context_init(&errand->context)) {
		kfree(errand);
		return NULL;
	}
	kref_get(&carrier->runtime->refs);
	errand->waiting.waker.runtime = carrier->runtime;
	errand->waiting.waker.task = kloom_task_id(carrier->task);
	errand->waiting.futexes = host->futexes;
	return errand;
}

static long conclude(struct kloom_member *member, struct kloom_errand *errand, long result)
{
	kloom_waiting_end(&errand->waiting);
	kloom_member_conclude(member, &errand->waiting.call, result);
	kloom_errand_free(errand);
	return KLOOM_DONE;
}

static void call_library(const struct kloom_host *host, u32 token, bool may_fail)
{
	struct pt_regs *regs = current_pt_regs();
	const unsigned long args[6] = { token, may_fail, user_stack_pointer(regs),
					instruction_pointer(regs) };

	kloom_call_function(READ_ONCE(host->library.errand_entry), args);
}

/* A handler that ran in the library would not interrupt the call, so signals wait for its return. */
static void set_on_errand(const struct kloom_carrier *carrier, bool is_on_errand)
{
	struct kloom_guest *guest = container_of(carrier->wears, struct kloom_guest, identity);

	mutex_lock(&guest->lock);
	guest->is_on_errand = is_on_errand;
	if (!is_on_errand)
		kloom_guest_give_signals(guest);
	mutex_unlock(&guest->lock);
}

/* True if the task may go to the library now. */
static bool may_leave_call(const struct kloom_host *host, const struct kloom_carrier *carrier)
{
	set_on_errand(carrier, true);
	if (!signal_pending(current) && !kloom_native_takes_more_signals(host))
		return true;
	set_on_errand(carrier, false);
	return false;
}

static void tell_policy_of_lock(struct kloom_carrier *carrier)
{
	struct kloom_executor *executor = carrier->executor;

	raw_spin_lock_irq(&executor->lock);
	kloom_rq_hold_up(&executor->rq, &carrier->task->entity);
	kloom_executor_lend_to_likely_holder(executor);
	raw_spin_unlock_irq(&executor->lock);
}

/* -ENOMEM leaves the call as it was. */
long kloom_errand_begin(struct kloom_member *member, const struct kloom_waiting_ops *ops)
{
	struct kloom_host *host = member->host;
	struct kloom_carrier *carrier = kloom_native_carrier_for_errand(host);
	struct kloom_errand *errand = carrier ? errand_new(host, carrier) : NULL;
	long result;
	u32 token;

	if (!errand)
		return -ENOMEM;
	result = kloom_waiting_begin(&errand->waiting, ops, &member->call);
	if (result != KLOOM_PARK)
		return conclude(member, errand, result);
	if (xa_alloc(&host->errands, &token, NULL, xa_limit_31b, GFP_KERNEL_ACCOUNT))
		return conclude(member, errand, ops->block(&errand->waiting));
	if (!may_leave_call(host, carrier)) {
		xa_erase(&host->errands, token);
		return conclude(member, errand, ops->block(&errand->waiting));
	}

	if (kloom_is_wait_for_lock(member->call.nr, member->call.args))
		tell_policy_of_lock(carrier);
	kloom_context_save(&errand->context);
	xa_store(&host->errands, token, errand, GFP_KERNEL_ACCOUNT);
	call_library(host, token, member->call.nr != __NR_futex);
	return KLOOM_DONE;
}

/* The token stays reserved, so that the errand can be put back under it. */
static struct kloom_errand *take(struct kloom_host *host, unsigned long token)
{
	struct kloom_errand *errand;

	xa_lock(&host->errands);
	errand = xa_load(&host->errands, token);
	if (errand)
		__xa_store(&host->errands, token, NULL, GFP_NOWAIT);
	xa_unlock(&host->errands);
	return errand;
}

/* outcome is that of the library's wait. Unless this gives KLOOM_DONE, the task stays there. */
long kloom_errand_resume(struct kloom_member *member, unsigned long token, long outcome)
{
	struct kloom_host *host = member->host;
	struct kloom_carrier *carrier = kloom_native_carrier();
	struct kloom_waiting *waiting;
	struct kloom_errand *errand;
	long result;

	if (!carrier || !carrier->wears)
		return -EPERM;
	errand = take(host, token);
	if (!errand)
		return -ESRCH;
	waiting = &errand->waiting;
	set_on_errand(carrier, false);
	if (outcome == -EOWNERDEAD) {
		xa_erase(&host->errands, token);
		kloom_errand_free(errand);
		return outcome;
	}

	result = outcome ? KLOOM_PARK : kloom_waiting_resume(waiting);
	if (result == KLOOM_PARK && !outcome && may_leave_call(host, carrier)) {
		xa_store(&host->errands, token, errand, GFP_KERNEL_ACCOUNT);
		return -EAGAIN;
	}
	xa_erase(&host->errands, token);
	kloom_context_restore(&errand->context);
	kloom_regs_set_call(current_pt_regs(), waiting->call.nr);
	if (outcome == -ECANCELED)
		result = waiting->ops->give_up(waiting, outcome);
	else if (result == KLOOM_PARK)
		result = waiting->ops->block(waiting);
	return conclude(member, errand, result);
}
