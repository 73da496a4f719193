// SPDX-License-Identifier: GPL-2.0-only
/*
 * A native guest's waits in libc, and its preemptions. Only the library can switch such a task, so its
 * registers are set aside, and it goes to a function of the library's. That waits or gives way as usual,
 * and then asks to have the registers back.
 */
#include "guest/errand.h"
#include "guest/native.h"
#include "wait/resume.h"

/* What the library may need of the stack. */
#define ROOM_FOR_ERRAND 2048

static struct kloom_guest *guest_on(const struct kloom_carrier *carrier)
{
	return container_of(carrier->wears, struct kloom_guest, identity);
}

/* A new one costs a tenth of a preemption, so each thread keeps the last. Its wait is not set up. */
static struct kloom_errand *errand_get(struct kloom_member *member, struct kloom_carrier *carrier)
{
	struct kloom_errand *errand = member->spare_errand;

	member->spare_errand = NULL;
	if (!errand) {
		errand = kzalloc(sizeof(*errand), GFP_KERNEL_ACCOUNT);
		if (!errand || kloom_context_init(&errand->context)) {
			kfree(errand);
			return NULL;
		}
	}
	kref_get(&carrier->runtime->refs);
	errand->waiting.waker = (struct kloom_waker){ carrier->runtime, kloom_task_id(carrier->task) };
	errand->waiting.futexes = member->host->futexes;
	return errand;
}

/* Its wait must have ended. */
static void errand_put(struct kloom_member *member, struct kloom_errand *errand)
{
	kloom_runtime_put(errand->waiting.waker.runtime);
	swap(errand, member->spare_errand);
	kloom_errand_free(errand);
}

static long conclude(struct kloom_member *member, struct kloom_errand *errand, long result)
{
	kloom_waiting_end(&errand->waiting);
	kloom_member_conclude(member, &errand->waiting.call, result);
	errand_put(member, errand);
	return KLOOM_DONE;
}

/* A handler that ran in the library would not see where the task was, so signals wait for its return. */
static void set_errand(struct kloom_guest *guest, struct kloom_errand *errand)
{
	struct kloom_host *host = guest->host;

	spin_lock(&host->errands_lock);
	if (errand)
		list_add(&errand->link, &host->errands);
	else
		list_del(&guest->errand->link);
	spin_unlock(&host->errands_lock);

	mutex_lock(&guest->lock);
	guest->errand = errand;
	if (!errand)
		kloom_guest_give_signals(guest);
	mutex_unlock(&guest->lock);
}

/* False if a signal has to be seen to first. */
static bool set_out(struct kloom_guest *guest, struct kloom_errand *errand)
{
	set_errand(guest, errand);
	if (!signal_pending(current) && !kloom_native_takes_more_signals(guest->host))
		return true;
	set_errand(guest, NULL);
	return false;
}

static void call_library(struct kloom_guest *guest, unsigned int kind)
{
	struct pt_regs *regs = current_pt_regs();
	const unsigned long args[6] = { ++guest->errands, kind, user_stack_pointer(regs),
					instruction_pointer(regs) };

	kloom_context_save(&guest->errand->context);
	kloom_call_function(READ_ONCE(guest->host->library.errand_entry), args);
}

/* -ENOMEM leaves the call as it was. */
long kloom_errand_begin(struct kloom_member *member, const struct kloom_waiting_ops *ops)
{
	struct kloom_carrier *carrier = kloom_native_carrier_for_errand(member->host);
	struct kloom_errand *errand = carrier ? errand_get(member, carrier) : NULL;
	const struct kloom_call *call = &member->call;
	long result;

	if (!errand)
		return -ENOMEM;
	result = kloom_waiting_begin(&errand->waiting, ops, call);
	if (result != KLOOM_PARK)
		return conclude(member, errand, result);
	ops = errand->waiting.ops;
	if (!set_out(guest_on(carrier), errand))
		return conclude(member, errand, ops->block(&errand->waiting));

	if (kloom_is_wait_for_lock(call->nr, call->args))
		kloom_wait_for_libc_lock(carrier->task);
	call_library(guest_on(carrier), ops->cannot_fail ? KLOOM_ERRAND_WAITS : KLOOM_ERRAND_MAY_FAIL);
	return KLOOM_DONE;
}

/* A task that keeps its thread anyway gains nothing, and a tracer would lose sight of it. */
static bool can_be_moved(const struct kloom_carrier *carrier, const struct kloom_guest *guest)
{
	unsigned long height = user_stack_pointer(current_pt_regs()) - guest->stack;

	return !READ_ONCE(guest->pinned) && !carrier->task->bound && !kloom_thread_is_traced() &&
	       guest->identity.thread_pointer == kloom_thread_pointer() && !kloom_native_takes_more_signals(guest->host) && kloom_context_fits() && height > ROOM_FOR_ERRAND && height < guest->stack_size;
}

/*
 * For task work, between two calls: sends the carrier's task to the library, to give way there.
 * -EAGAIN if that may work a moment later.
 */
int kloom_errand_interrupt(struct kloom_carrier *carrier, unsigned int kind)
{
	struct kloom_guest *guest = guest_on(carrier);
	struct kloom_member *member = kloom_member_of(current) ?: kloom_member_new(guest->host);
	struct kloom_errand *errand;

	if (!member || member->host != guest->host)
		return -EPERM;
	if (atomic_read(&member->todo) || member->redoes || member->newborn || carrier->eager_child ||
	    guest->errand || guest->is_signalling_all)
		return -EAGAIN;
	errand = can_be_moved(carrier, guest) ? errand_get(member, carrier) : NULL;
	if (!errand)
		return -EOPNOTSUPP;
	if (!set_out(guest, errand)) {
		errand_put(member, errand);
		return -EAGAIN;
	}
	call_library(guest, kind);
	return 0;
}

long kloom_errand_yield(struct kloom_member *member)
{
	struct kloom_carrier *carrier = kloom_native_carrier_for_errand(member->host);

	kloom_call_return(&member->call, 0);
	if (carrier && !kloom_errand_interrupt(carrier, KLOOM_ERRAND_YIELDS))
		return KLOOM_DONE;
	return KLOOM_REAL;
}

/* outcome is that of the library's wait. Unless this gives KLOOM_DONE, the task stays there. */
long kloom_errand_resume(struct kloom_member *member, u32 token, long outcome)
{
	struct kloom_carrier *carrier = kloom_native_carrier();
	struct kloom_guest *guest = carrier && carrier->wears ? guest_on(carrier) : NULL;
	struct kloom_waiting *waiting;
	struct kloom_errand *errand;
	long result;

	if (!guest || guest->host != member->host)
		return -EPERM;
	errand = guest->errand;
	if (!errand || token != guest->errands)
		return -ESRCH;
	waiting = &errand->waiting;
	set_errand(guest, NULL);
	if (!waiting->ops) {
		kloom_context_restore(&errand->context);
		errand_put(member, errand);
		return KLOOM_DONE;
	}

	result = outcome ? KLOOM_PARK : kloom_waiting_resume(waiting);
	if (result == KLOOM_PARK && !outcome && set_out(guest, errand))
		return -EAGAIN;
	kloom_context_restore(&errand->context);
	kloom_regs_set_call(current_pt_regs(), waiting->call.nr);
	if (outcome == -ECANCELED)
		result = waiting->ops->give_up(waiting, outcome);
	else if (result == KLOOM_PARK)
		result = waiting->ops->block(waiting);
	return conclude(member, errand, result);
}
