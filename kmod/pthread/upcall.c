// SPDX-License-Identifier: GPL-2.0-only
/*
 * Upcalls: how a native pthread gives up its thread when it waits in libc, or is preempted.
 *
 * Only the library can switch such a task. So the module sets the task's registers aside, and sends
 * the task to a function in the library. That function waits or gives way like any other code of
 * the library, and then asks through the doorbell to have the registers back.
 */
#include "pthread/upcall.h"
#include "pthread/native.h"
#include "wait/resume.h"

/* The bytes of the task's stack that the library may need during an upcall. */
#define ROOM_FOR_UPCALL 2048

/*
 * Allocating an upcall costs a tenth as much as a whole preemption, so each thread keeps its last
 * upcall for reuse. The caller still has to begin the wait, if there is one.
 */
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
	upcall->waiting.waker =
		(struct kloom_waker){ carrier->runtime, kloom_task_id(carrier->task) };
	upcall->waiting.futexes = member->process->futexes;
	return upcall;
}

/* The upcall's wait must have ended. */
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

/*
 * Marks the start of an upcall, or with NULL its end. A signal handler that ran during the upcall
 * would see the library's registers, and not the task's. So the pthread's signals stay in its
 * record until the end.
 */
static void set_upcall(struct kloom_pthread *pthread, struct kloom_upcall *upcall)
{
	struct kloom_process *process = pthread->process;

	spin_lock(&process->upcalls_lock);
	if (upcall)
		list_add_tail(&upcall->link, &process->upcalls);
	else
		list_del(&pthread->upcall->link);
	spin_unlock(&process->upcalls_lock);

	mutex_lock(&pthread->lock);
	pthread->upcall = upcall;
	if (!upcall)
		kloom_pthread_give_signals(pthread);
	mutex_unlock(&pthread->lock);
}

/* Marks the start of the upcall, unless signals require the task to stay on its thread. */
static bool try_set_upcall(struct kloom_pthread *pthread, struct kloom_upcall *upcall)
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
	const unsigned long args[6] = { ++pthread->upcall_token, kind, user_stack_pointer(regs),
					instruction_pointer(regs) };

	kloom_context_save(&pthread->upcall->context);
	kloom_call_function(READ_ONCE(pthread->process->library.upcall_entry), args);
}

/*
 * Serves member->call as a wait that may need an upcall. Returns KLOOM_DONE, or -ENOMEM if no
 * upcall can be made, for whatever reason. The call is then untouched.
 */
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
	if (!try_set_upcall(kloom_pthread_of(carrier->identity), upcall))
		return conclude(member, upcall, ops->block(&upcall->waiting));

	if (kloom_is_wait_for_lock(call->nr, call->args))
		kloom_wait_for_libc_lock(carrier->task);
	call_library(kloom_pthread_of(carrier->identity),
		     ops->cannot_fail ? KLOOM_UPCALL_WAITS : KLOOM_UPCALL_MAY_FAIL);
	return KLOOM_DONE;
}

/*
 * Whether the task can be taken off its thread at an arbitrary instruction. A task that keeps its
 * thread anyway would gain nothing, and a tracer would lose sight of a task that moved. The task
 * must also be on its own stack, with room left for the library.
 */
static bool can_be_moved(const struct kloom_carrier *carrier, const struct kloom_pthread *pthread)
{
	unsigned long height = user_stack_pointer(current_pt_regs()) - pthread->stack;

	return !READ_ONCE(pthread->needs_thread) && !carrier->task->bound &&
	       !kloom_thread_is_traced() &&
	       pthread->identity.thread_pointer == kloom_thread_pointer() &&
	       !kloom_native_takes_more_signals(pthread->process) && kloom_context_fits() &&
	       height > ROOM_FOR_UPCALL && height < pthread->stack_size;
}

/*
 * Sends the carrier's task to the library, to give way there. It is called from task work, while no
 * system call is under way. Returns -EAGAIN if it may work a moment later.
 */
int kloom_upcall_interrupt(struct kloom_carrier *carrier, unsigned int kind)
{
	struct kloom_pthread *pthread = kloom_pthread_of(carrier->identity);
	struct kloom_member *member =
		kloom_member_of(current) ?: kloom_member_new(pthread->process);
	struct kloom_upcall *upcall;

	if (!member || member->process != pthread->process)
		return -EPERM;
	if (atomic_read(&member->todo) || member->redo || member->newborn || carrier->eager_child ||
	    pthread->upcall || kloom_is_in_setuid(pthread->process))
		return -EAGAIN;
	upcall = can_be_moved(carrier, pthread) ? upcall_get(member, carrier) : NULL;
	if (!upcall)
		return -EOPNOTSUPP;
	if (!try_set_upcall(pthread, upcall)) {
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

/*
 * Serves the library's doorbell call at the end of an upcall. outcome is the result of the
 * library's wait. With KLOOM_DONE the task has its own registers back. With any other result it
 * stays in the library, and -EAGAIN tells it to wait again.
 */
long kloom_upcall_resume(struct kloom_member *member, u32 token, long outcome)
{
	struct kloom_carrier *carrier = kloom_native_carrier();
	struct kloom_pthread *pthread =
		carrier && carrier->identity ? kloom_pthread_of(carrier->identity) : NULL;
	struct kloom_waiting *waiting;
	struct kloom_upcall *upcall;
	long result;

	if (!pthread || pthread->process != member->process)
		return -EPERM;
	upcall = pthread->upcall;
	if (!upcall || token != pthread->upcall_token)
		return -ESRCH;
	waiting = &upcall->waiting;
	set_upcall(pthread, NULL);
	if (!waiting->ops) {
		kloom_context_restore(&upcall->context);
		upcall_put(member, upcall);
		return KLOOM_DONE;
	}

	result = outcome ? KLOOM_MUST_WAIT : kloom_waiting_resume(waiting);
	if (result == KLOOM_MUST_WAIT && !outcome && try_set_upcall(pthread, upcall))
		return -EAGAIN;
	kloom_context_restore(&upcall->context);
	kloom_regs_set_call(current_pt_regs(), waiting->call.nr);
	if (outcome == -ECANCELED)
		result = waiting->ops->give_up(waiting, outcome);
	else if (result == KLOOM_MUST_WAIT)
		result = waiting->ops->block(waiting);
	return conclude(member, upcall, result);
}
