// SPDX-License-Identifier: GPL-2.0-only
/*
 * A member's task work, which runs on the thread's way back to user mode and may sleep. It serves a
 * call that the probe has skipped, or follows up a call that Linux has made.
 */
#include <linux/fdtable.h>
#include <linux/sched/signal.h>

#include "call/owned.h"
#include "dispatch/intercepted.h"
#include "dispatch/filter.h"
#include "dispatch/names.h"
#include "dispatch/own.h"
#include "dispatch/serve.h"
#include "pthread/birth.h"
#include "pthread/create.h"
#include "pthread/crew.h"
#include "pthread/upcall.h"
#include "pthread/manager.h"
#include "pthread/native.h"
#include "pthread/promote.h"
#include "pthread/creds.h"
#include "pthread/rescue.h"
#include "pthread/run.h"
#include "pthread/signal.h"
#include "runtime/stop.h"

static long serve_wait(struct kloom_member *member, const struct kloom_waiting_ops *ops)
{
	if (READ_ONCE(member->process->library.end)) {
		if (!member->pthread && kloom_upcall_begin(member, ops) == KLOOM_DONE)
			return KLOOM_DONE;
		if (kloom_manager_wants_lock(member))
			return kloom_rescue_await_lock(member);
	}
	return kloom_run_wait(member, ops);
}

/* A thread of the crew, or its starter, reports the result of the call that it was sent to make. */
static long take_report(struct kloom_member *member, long reported)
{
	struct kloom_process *process = member->process;

	if (member == READ_ONCE(process->starter)) {
		kloom_crew_finish_starting(member, reported);
		return KLOOM_DONE;
	}
	if (member->pthread ||
	    (member->role == KLOOM_ROLE_PROGRAM && kloom_crew_welcome(member) == -EPERM))
		return -EPERM;
	if (member->role == KLOOM_ROLE_MANAGER)
		kloom_manage(member, reported);
	else if (member->role == KLOOM_ROLE_CARRIER && kloom_context_fits())
		kloom_run_pthreads(member);
	else
		kloom_crew_send_home(process, true);
	return KLOOM_DONE;
}

static long serve_native_tasks(struct kloom_process *process, const void __user *from)
{
	struct kloom_library library;

	if (copy_from_user(&library, from, sizeof(library)))
		return -EFAULT;
	return kloom_native_serve(process, &library);
}

/*
 * Gives the calling pthread its thread for good. Returns the thread's id, and stores the address at
 * which glibc keeps the pthread's id. Returns 0 if the caller is a real thread.
 */
static long take_thread(struct kloom_member *member, u64 __user *id_word)
{
	struct kloom_pthread *pthread = kloom_calling_pthread(member);

	if (!pthread)
		return 0;
	if (pthread->is_native)
		kloom_native_keep_thread(pthread);
	else
		kloom_pthread_keep_thread(pthread, KLOOM_CAUSE_LOCK);
	if (member->carrier)
		kloom_promote(member);
	return put_user((uintptr_t)pthread->id_word, id_word) ?: task_pid_vnr(current);
}

/*
 * Lets the interception end once the library has unmapped its page. A process under kloom run is
 * refused, since its crew pthreads need their calls intercepted for as long as it lives.
 */
static long begin_closing(struct kloom_process *process)
{
	if (process->settings.flags & KLOOM_INTERCEPT_PTHREADS)
		return -EPERM;
	WRITE_ONCE(process->is_closing, true);
	return 0;
}

static noinline long answer_doorbell(struct kloom_member *member)
{
	const unsigned long *args = member->call.args;

	switch (args[3]) {
	case KLOOM_DOORBELL_REPORT:
		return take_report(member, args[4]);
	case KLOOM_DOORBELL_SERVE_TASKS:
		return serve_native_tasks(member->process, kloom_call_pointer(&member->call, 4));
	case KLOOM_DOORBELL_RESUME:
		/*
		 * An upcall is only for a native pthread. A thread of the crew may be using a crew
		 * pthread's floating-point buffer, which the resume would overwrite.
		 */
		if (member->pthread || member->role != KLOOM_ROLE_PROGRAM)
			return -EPERM;
		return kloom_upcall_resume(member, args[4], args[5]);
	case KLOOM_DOORBELL_TAKE_THREAD:
		return take_thread(member, kloom_call_pointer(&member->call, 4));
	case KLOOM_DOORBELL_LEAVE:
		return begin_closing(member->process);
	}
	return -EINVAL;
}

static bool is_native_id(const struct kloom_process *process, pid_t id)
{
	struct kloom_pthread *pthread = kloom_pthread_find(process, id);
	bool is_native = pthread && pthread->is_native;

	if (pthread)
		kloom_pthread_put(pthread);
	return is_native;
}

/*
 * Serves a priority-inheriting futex: in call/owned.c if a native pthread holds or wants it, and
 * otherwise through Linux. The caller's id is read from where glibc keeps it, because the libc
 * layer may have put the thread's id there for the duration of the call.
 */
static noinline long serve_owned_lock(struct kloom_member *member)
{
	const struct kloom_pthread *pthread = kloom_native_caller(member->process);
	u32 __user *word = kloom_call_pointer(&member->call, 0);
	u32 caller = task_pid_vnr(current), value;
	long result;

	if (member->pthread || (pthread && get_user(caller, pthread->id_word)) ||
	    get_user(value, word) ||
	    !(is_native_id(member->process, caller) ||
	      is_native_id(member->process, value & FUTEX_TID_MASK)) ||
	    !IS_ALIGNED((unsigned long)word, sizeof(*word)) || !kloom_word_is_private(word))
		return kloom_translate_lock(member);
	result = kloom_owned_lock_try(member->process->futexes, &member->call, caller);
	return result == KLOOM_MUST_WAIT ? serve_wait(member, &kloom_owned_lock_waits) : result;
}

static long serve_futex(struct kloom_member *member)
{
	struct kloom_call *call = &member->call;

	if (kloom_rings_doorbell(member->process, call))
		return answer_doorbell(member);
	if (kloom_futex_has_owner(call))
		return serve_owned_lock(member);
	if (kloom_futex_waits_for_wake(call))
		return serve_wait(member, &kloom_futex_waits);
	return kloom_futex_wake(member->process->futexes, call);
}

/* Returns a result or a verdict. With KLOOM_REAL, member->call may have been amended for Linux. */
static long serve_call(struct kloom_member *member)
{
	struct kloom_rule rule = kloom_rule_for(&member->call);
	struct kloom_process *process = member->process;

	if (kloom_carries_pthread(member) && unlikely(kloom_must_promote(member)))
		kloom_promote(member);
	switch (rule.kind) {
	case KLOOM_WAITS_IN_TRANSFER ... KLOOM_SLEEPS:
		return serve_wait(member, kloom_waits_of(rule));
	case KLOOM_USES_FUTEX:
		return serve_futex(member);
	case KLOOM_YIELDS:
		return member->pthread ? kloom_run_yield(member) : kloom_upcall_yield(member);
	case KLOOM_CLONES:
		return kloom_create(member);
	case KLOOM_EXITS:
		return member->newborn ? kloom_birth_abort(member) : kloom_run_exit(member);
	case KLOOM_IS_OF_THE_TASK:
		return kloom_answer_from_record(member);
	case KLOOM_USES_THREAD_CLOCK ... KLOOM_NAMES_IN_STRUCT:
		return kloom_translate(member, rule);
	case KLOOM_INSTALLS_FILTER:
		return kloom_prepare_for_filter(member) ? KLOOM_RETRY : KLOOM_REAL;
	case KLOOM_RESTRICTS_ALL_THREADS:
		return kloom_crew_disband(process, member->call.nr) ? KLOOM_RETRY : KLOOM_REAL;
	}
	return kloom_crew_stop_if_idle(process) ? KLOOM_RETRY : KLOOM_REAL;
}

static void follow_up_futex(struct kloom_member *member, long result)
{
	if (kloom_futex_command(&member->call) == FUTEX_UNLOCK_PI && !result &&
	    READ_ONCE(member->process->library.end))
		kloom_owned_lock_wake(member->process->futexes, &member->call);
	if (member->amended.addend)
		kloom_call_return(&member->call, max(result, 0L) + member->amended.addend);
	else if (result == -ESRCH && kloom_lock_has_changed_hands(member))
		kloom_call_rewind(&member->call);
}

static void follow_up_change(struct kloom_member *member, enum kloom_call_kind kind, long result)
{
	const struct kloom_call *call = &member->call;

	if (kind == KLOOM_CHANGES_CREDS && !member->pthread)
		kloom_native_note_creds(member->process, result);

	if (call->nr == __NR_rt_sigreturn)
		kloom_load_signal_stack(&member->before_sigreturn);
	else if (kind == KLOOM_USES_STATE)
		kloom_native_note_name(member->process);
	else if (kind == KLOOM_CHANGES_CREDS || kind == KLOOM_CONFINES ||
		 (kind == KLOOM_NAMES_IN_STRUCT && call->nr == __NR_capset))
		kloom_creds_spread(member->process, kind == KLOOM_CONFINES);
	else if (kind == KLOOM_SETS_HANDLER)
		kloom_signals_discard_if_ignored(member->process, call->args[0]);
	else if (kind == KLOOM_GIVES_ID && !result)
		kloom_translate_owner_back(member);
	else if (kind == KLOOM_USES_THREAD_CLOCK && !result)
		kloom_correct_clock(&member->amended);
	else if (kloom_carries_pthread(member) && !kloom_may_be_task(member))
		kloom_promote(member);
}

/*
 * Returns true if the call was an epoll wait that was tried with a zero time-out and found no
 * event, so that it still has to be served.
 */
static noinline bool follow_up(struct kloom_member *member)
{
	struct pt_regs *regs = current_pt_regs();
	long result = syscall_get_return_value(current, regs);
	enum kloom_call_kind kind = kloom_rule_for(&member->call).kind;
	bool only_tried = member->only_tries;

	member->only_tries = false;
	if (memcmp(member->amended.args, member->call.args, sizeof(member->call.args)))
		kloom_regs_restore_args(regs, member->call.args, member->call_address);
	if (member->amended.owns_fd)
		close_fd(member->amended.args[0]);

	if (kind == KLOOM_USES_FUTEX)
		follow_up_futex(member, result);
	else if (kind < KLOOM_WAITS_IN_TRANSFER || kind > KLOOM_SLEEPS)
		follow_up_change(member, kind, result);
	return only_tried && !result;
}

/*
 * Preempts the running native pthread if that is due. This must not follow a doorbell call: a task
 * that has put off its preemption returns through the doorbell, and would be stopped again before
 * it got any further.
 */
static void stop_native_if_due(void)
{
	struct kloom_carrier *carrier = kloom_native_carrier();

	if (carrier && carrier->identity)
		kloom_stop_if_due(carrier);
}

void kloom_serve(struct callback_head *work)
{
	struct kloom_member *member = container_of(work, struct kloom_member, work);
	/*
	 * Linux may run this work in the middle of its signal handling, too early for a switch or a
	 * wait.
	 */
	bool is_early = kloom_is_looking_for_signal();
	unsigned int todo = atomic_xchg(&member->todo, 0);

	if (unlikely(current->flags & PF_EXITING || current->mm != member->process->mm)) {
		if (todo & KLOOM_TODO_EXIT || !(current->flags & PF_EXITING))
			kloom_member_exit(member);
		return;
	}

	if (todo & KLOOM_TODO_FOLLOW_UP && follow_up(member)) {
		kloom_member_conclude(member, &member->call,
				      is_early && !signal_pending(current) ? KLOOM_RETRY :
									     serve_call(member));
	} else if (todo & KLOOM_TODO_SERVE) {
		/*
		 * The probe set the call's number to -1. It has to be put back, since Linux tells
		 * by the number whether structs have the layout of 32-bit programs.
		 */
		kloom_regs_set_call(current_pt_regs(), member->call.nr);
		/* A pending signal is handled first, as if it had come just before the call. */
		if (unlikely(is_early || signal_pending(current)))
			kloom_call_rewind(&member->call);
		else
			kloom_member_conclude(member, &member->call, serve_call(member));
	}

	if (kloom_carries_pthread(member) && unlikely(kloom_should_preempt(member->carrier)) &&
	    !is_early)
		kloom_run_preempt(member);
	else if (unlikely(READ_ONCE(member->process->is_closing)) && !member->newborn &&
		 !member->redo)
		kloom_member_free(member);
	else if (!member->pthread && !is_early &&
		 !kloom_rings_doorbell(member->process, &member->call))
		stop_native_if_due();
}
