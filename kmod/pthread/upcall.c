// SPDX-License-Identifier: GPL-2.0-only
/*
 * A native pthread's waits in libc, and its preemptions. Only the library can switch such a task, so its
 * registers are set aside, and it goes to a function of the library's. That waits or gives way as usual,
 * and then asks to have the registers back.
 */
#include "pthread/upcall.h"
#include "pthread/native.h"
#include "wait/resume.h"

/* What the library may need of the stack. */
#define ROOM_FOR_UPCALL 2048

/* A new one costs a tenth of a preemption, so each thread keeps the last. Its wait is not set up. */
static struct kloom_upcall *upcall_get(struct kloom_member *member, struct kloom_carrier *carrier)
{
	struct kloom_upcall *upcall = member->spare_upcall;

	member->spare_upcall = NULL;
	if (!upcall) {
		upcall = kzalloc(sizeof(*upcall), GFP_KERNEL_ACCOUNT);
		if (!upcall || kloom_context_init(&upcall->context)) {
			kfree(upcall);
			return NULL;
		}
	}
	kref_get(&carrier->runtime->refs);
	upcall->waiting.waker = (struct kloom_waker){ carrier->runtime, kloom_task_id(carrier->task) };
	upcall->waiting.futexes = member->process->futexes;
	return upcall;
}

/* Its wait must have ended. */
static void upcall_put(struct kloom_member *member, struct kloom_upcall *upcall)
{
	kloom_runtime_put(upcall->waiting.waker.runtime);
	swap(upcall, member->spare_upcall);
	kloom_upcall_free(upcall);
}

static long conclude(struct kloom_member *member, struct kloom_upcall *upcall, long result)
{
	kloom_waiting_end(&upcall->waiting);
	kloom_member_conclude(member, &upcall->waiting.call, result);
	upcall_put(member, upcall);
	return KLOOM_DONE;
}

/* A handler that ran in the library would not see where the task was, so signals wait for its return. */
static void set_upcall(struct kloom_pthread *pthread, struct kloom_upcall *upcall)
{
	struct kloom_process *process = pthread->process;

	spin_lock(&process->upcalls_lock);
	if (upcall)
		list_add(&upcall->link, &process->upcalls);
	else
		list_del(&pthread->upcall->link);
	spin_unlock(&process->upcalls_lock);

	mutex_lock(&pthread->lock);
	pthread->upcall = upcall;
	if (!upcall)
		kloom_pthread_give_signals(pthread);
	mutex_unlock(&pthread->lock);
}

/* False if a signal has to be seen to first. */
static bool set_out(struct kloom_pthread *pthread, struct kloom_upcall *upcall)
{
	set_upcall(pthread, upcall);
	if (!signal_pending(current) && !kloom_native_takes_more_signals(pthread->process))
		return true;
	set_upcall(pthread, NULL);
	return false;
}

static void call_library(struct kloom_pthread *pthread, unsigned int kind)
{
	struct pt_regs *regs = current_pt_regs();
	const unsigned long args[6] = { ++pthread->upcalls, kind, user_stack_pointer(regs),
					instruction_pointer(regs) };

	kloom_context_save(&pthread->upcall->context);
	kloom_call_function(READ_ONCE(pthread->process->library.upcall_entry), args);
}

/* -ENOMEM leaves the call as it was. */
long kloom_upcall_begin(struct kloom_member *member, const struct kloom_waiting_ops *ops)
{
	struct kloom_carrier *carrier = kloom_native_carrier_for_upcall(member->process);
	struct kloom_upcall *upcall = carrier ? upcall_get(member, carrier) : NULL;
	const struct kloom_call *call = &member->call;
	long result;

	if (!upcall)
		return -ENOMEM;
	result = kloom_waiting_begin(&upcall->waiting, ops, call);
	if (result != KLOOM_MUST_WAIT)
		return conclude(member, upcall, result);
	ops = upcall->waiting.ops;
	if (!set_out(kloom_pthread_of(carrier->identity), upcall))
		return conclude(member, upcall, ops->block(&upcall->waiting));

	if (kloom_is_wait_for_lock(call->nr, call->args))
		kloom_wait_for_libc_lock(carrier->task);
	call_library(kloom_pthread_of(carrier->identity), ops->cannot_fail ? KLOOM_UPCALL_WAITS : KLOOM_UPCALL_MAY_FAIL);
	return KLOOM_DONE;
}

/* A task that keeps its thread anyway gains nothing, and a tracer would lose sight of it. */
static bool can_be_moved(const struct kloom_carrier *carrier, const struct kloom_pthread *pthread)
{
	unsigned long height = user_stack_pointer(current_pt_regs()) - pthread->stack;

	return !READ_ONCE(pthread->needs_thread) && !carrier->task->bound && !kloom_thread_is_traced() &&
	       pthread->identity.thread_pointer == kloom_thread_pointer() && !kloom_native_takes_more_signals(pthread->process) && kloom_context_fits() && height > ROOM_FOR_UPCALL && height < pthread->stack_size;
}

/*
 * For task work, between two calls: sends the carrier's task to the library, to give way there.
 * -EAGAIN if that may work a moment later.
 */
int kloom_upcall_interrupt(struct kloom_carrier *carrier, unsigned int kind)
{
	struct kloom_pthread *pthread = kloom_pthread_of(carrier->identity);
	struct kloom_member *member = kloom_member_of(current) ?: kloom_member_new(pthread->process);
	struct kloom_upcall *upcall;

	if (!member || member->process != pthread->process)
		return -EPERM;
	if (atomic_read(&member->todo) || member->redoes || member->newborn || carrier->eager_child ||
	    pthread->upcall || pthread->is_signalling_all)
		return -EAGAIN;
	upcall = can_be_moved(carrier, pthread) ? upcall_get(member, carrier) : NULL;
	if (!upcall)
		return -EOPNOTSUPP;
	if (!set_out(pthread, upcall)) {
		upcall_put(member, upcall);
		return -EAGAIN;
	}
	call_library(pthread, kind);
	return 0;
}

long kloom_upcall_yield(struct kloom_member *member)
{
	struct kloom_carrier *carrier = kloom_native_carrier_for_upcall(member->process);

	kloom_call_return(&member->call, 0);
	if (carrier && !kloom_upcall_interrupt(carrier, KLOOM_UPCALL_YIELDS))
		return KLOOM_DONE;
	return KLOOM_REAL;
}

/* outcome is that of the library's wait. Unless this gives KLOOM_DONE, the task stays there. */
long kloom_upcall_resume(struct kloom_member *member, u32 token, long outcome)
{
	struct kloom_carrier *carrier = kloom_native_carrier();
	struct kloom_pthread *pthread = carrier && carrier->identity ? kloom_pthread_of(carrier->identity) : NULL;
	struct kloom_waiting *waiting;
	struct kloom_upcall *upcall;
	long result;

	if (!pthread || pthread->process != member->process)
		return -EPERM;
	upcall = pthread->upcall;
	if (!upcall || token != pthread->upcalls)
		return -ESRCH;
	waiting = &upcall->waiting;
	set_upcall(pthread, NULL);
	if (!waiting->ops) {
		kloom_context_restore(&upcall->context);
		upcall_put(member, upcall);
		return KLOOM_DONE;
	}

	result = outcome ? KLOOM_MUST_WAIT : kloom_waiting_resume(waiting);
	if (result == KLOOM_MUST_WAIT && !outcome && set_out(pthread, upcall))
		return -EAGAIN;
	kloom_context_restore(&upcall->context);
	kloom_regs_set_call(current_pt_regs(), waiting->call.nr);
	if (outcome == -ECANCELED)
		result = waiting->ops->give_up(waiting, outcome);
	else if (result == KLOOM_MUST_WAIT)
		result = waiting->ops->block(waiting);
	return conclude(member, upcall, result);
}
