// SPDX-License-Identifier: GPL-2.0-only
/*
 * The probe's decision on each system call of an intercepted process: answer it at once, let it
 * through, or have the task work serve it or follow it up.
 *
 * This code may neither sleep nor fault. Ptrace and seccomp have already seen the call. Linux reads
 * the call's number and arguments again after the probe, so the probe can amend or skip the call by
 * changing the registers.
 */
#include "dispatch/caught.h"
#include "dispatch/classify.h"
#include "pthread/birth.h"
#include "pthread/crew.h"
#include "pthread/native.h"
#include "pthread/promote.h"

/* A decision is one of these, or else a result of 0 or more with which the call returns at once. */
enum decision {
	/* Linux makes the call, and the module does nothing more. */
	LET_THROUGH = KLOOM_REAL,
	/* Linux skips the call, and the task work serves it. */
	SERVE = KLOOM_MUST_WAIT,
	/* Linux makes the call, and the task work runs afterwards. */
	FOLLOW_UP = KLOOM_DONE + 1,
	/*
	 * Linux makes the call with a zero time-out, and the task work serves it if that finds no
	 * event.
	 */
	TRY,
	/*
	 * Linux makes the call, but the thread is first made a member, so that the module sees its
	 * exit.
	 */
	KEEP_RECORD,
};

/* The facts on which the decision is based. */
struct caught {
	struct kloom_process *process;
	struct kloom_member *member; /* or NULL */
	struct kloom_pthread *pthread; /* or NULL */
	struct kloom_futexes *futexes; /* NULL until there are tasks */
	struct kloom_rule rule;
	struct kloom_call call;
};

static bool can_wait_as_task(const struct caught *caught)
{
	if (!caught->pthread)
		return false;
	if (caught->pthread->is_native)
		return kloom_native_carrier_for_upcall(caught->process);
	return caught->member->carrier || kloom_may_be_task(caught->member);
}

static long decide_wait(const struct caught *caught)
{
	bool is_epoll = caught->rule.kind == KLOOM_WAITS_IN_EPOLL;

	if (!can_wait_as_task(caught) || (is_epoll && READ_ONCE(caught->process->epoll_needs_thread)) ||
	    (caught->rule.kind != KLOOM_WAITS_ON_STORAGE && !kloom_waits_of(caught->rule)->would_wait(&caught->call)))
		return LET_THROUGH;
	return is_epoll && caught->call.nr != __NR_epoll_pwait2 ? TRY : SERVE;
}

static long decide_futex(const struct caught *caught)
{
	const struct kloom_call *call = &caught->call;

	if (kloom_rings_doorbell(caught->process, call))
		return call->args[3] == KLOOM_DOORBELL_HELLO ? 1 : SERVE;
	if (!caught->futexes)
		return LET_THROUGH;
	if (kloom_futex_has_owner(call))
		return kloom_has_pthreads(caught->process) ? SERVE : LET_THROUGH;
	if (!kloom_futex_is_served(caught->futexes, call))
		return LET_THROUGH;
	return kloom_futex_only_wakes(call) ? kloom_futex_wake_at_once(caught->futexes, call) : SERVE;
}

/* If no other task is queued, the yield goes to Linux, so that other threads get a turn. */
static long decide_yield(const struct caught *caught)
{
	const struct kloom_carrier *carrier = NULL;

	if (caught->pthread)
		carrier = caught->pthread->is_native ? kloom_native_carrier_for_upcall(caught->process) :
						     caught->member->carrier;
	return carrier && READ_ONCE(carrier->executor->rq.nr_queued) ? SERVE : LET_THROUGH;
}

static long decide_clone(const struct caught *caught)
{
	const struct kloom_call *call = &caught->call;
	u64 flags = (u32)call->args[0];

	if (call->nr == __NR_clone3 &&
	    copy_from_user_nofault(&flags, kloom_call_pointer(call, 0), sizeof(flags)))
		flags = KLOOM_PTHREAD_FLAGS;
	if (flags == KLOOM_PTHREAD_FLAGS &&
	    (READ_ONCE(caught->process->makes_tasks) || kloom_birth_may_be_asked(caught->process)))
		return SERVE;
	return caught->member ? FOLLOW_UP : LET_THROUGH;
}

/*
 * Decides on exit, and on the calls that a pthread's record answers. A new real thread makes such a
 * call first, when glibc registers its rseq area. The thread is made a member then, so that its
 * joiner in the module's futex table is woken however the thread ends.
 */
static long decide_own(const struct caught *caught)
{
	if (caught->pthread)
		return caught->call.nr == __NR_gettid ? caught->pthread->id : SERVE;
	if (READ_ONCE(caught->process->is_closing) && caught->rule.kind != KLOOM_EXITS)
		return LET_THROUGH;
	return caught->futexes ? KEEP_RECORD : LET_THROUGH;
}

static long decide_id(const struct caught *caught, pid_t id)
{
	if (kloom_may_be_pthread_id(id))
		return SERVE;
	if (id || !caught->pthread)
		return LET_THROUGH;
	switch (caught->rule.kind) {
	case KLOOM_USES_THREAD_CLOCK:
		return SERVE;
	case KLOOM_NEEDS_THREAD:
		kloom_pthread_keep_thread(caught->pthread, caught->call.nr);
		fallthrough;
	case KLOOM_SETS_FOR_THREAD:
		return FOLLOW_UP;
	}
	return LET_THROUGH;
}

static long decide_path(const struct caught *caught)
{
	char start[sizeof(KLOOM_PROC)] = "";

	if (!kloom_has_pthreads(caught->process))
		return LET_THROUGH;
	if (copy_from_user_nofault(start, kloom_call_pointer(&caught->call, caught->rule.argument),
				   sizeof(start) - 1))
		return SERVE;
	return kloom_leads_into_proc(&caught->call, caught->rule.argument, start) ? SERVE : LET_THROUGH;
}

/*
 * Decides on a call that changes the thread. If the crew has no tasks, the call is served, which
 * stops the crew first. The crew's threads would not share the change, and some changes are allowed
 * only in a process with a single thread.
 */
static long decide_change(const struct caught *caught)
{
	const struct kloom_process *process = caught->process;

	if (caught->rule.kind == KLOOM_UNKNOWN && caught->member)
		caught->member->crew_number = 0;
	if (caught->rule.kind == KLOOM_UNKNOWN && caught->pthread)
		kloom_pthread_keep_thread(caught->pthread,
				     in_compat_syscall() ? KLOOM_CAUSE_OTHER_CALL :
							   min(caught->call.nr, KLOOM_CAUSE_OTHER_CALL));
	if (READ_ONCE(process->state) >= KLOOM_CREW_RUNNING && !READ_ONCE(process->nr_tasks) &&
	    !in_compat_syscall())
		return SERVE;
	return caught->member ? FOLLOW_UP : LET_THROUGH;
}

static long decide_noted(const struct caught *caught)
{
	struct kloom_process *process = caught->process;
	const struct kloom_call *call = &caught->call;

	switch (caught->rule.kind) {
	case KLOOM_CHANGES_CREDS:
	case KLOOM_CONFINES:
		return READ_ONCE(process->state) != KLOOM_CREW_NONE ? FOLLOW_UP : LET_THROUGH;
	case KLOOM_SETS_HANDLER:
		return call->args[1] && kloom_has_pthreads(process) ? FOLLOW_UP : LET_THROUGH;
	case KLOOM_GIVES_ID:
		return kloom_has_pthreads(process) ? FOLLOW_UP : LET_THROUGH;
	case KLOOM_KEEPS_THREAD:
		if (!caught->pthread)
			return LET_THROUGH;
		kloom_pthread_keep_thread(caught->pthread, call->nr);
		return caught->member->carrier ? FOLLOW_UP : LET_THROUGH;
	case KLOOM_CHANGES_EPOLL:
		if (kloom_epoll_may_lose_events(call))
			WRITE_ONCE(process->epoll_needs_thread, true);
		return LET_THROUGH;
	case KLOOM_WAITS_IN_LINUX:
		if (caught->futexes)
			WRITE_ONCE(caught->futexes->linux_has_waiters, true);
		return caught->pthread && caught->member->carrier ? FOLLOW_UP : LET_THROUGH;
	}
	return caught->member ? FOLLOW_UP : LET_THROUGH;
}

static long decide(const struct caught *caught)
{
	const struct kloom_call *call = &caught->call;

	switch (caught->rule.kind) {
	case KLOOM_WAITS_IN_TRANSFER ... KLOOM_SLEEPS:
		return decide_wait(caught);
	case KLOOM_USES_FUTEX:
		return decide_futex(caught);
	case KLOOM_YIELDS:
		return decide_yield(caught);
	case KLOOM_CLONES:
		return decide_clone(caught);
	case KLOOM_EXITS:
	case KLOOM_IS_OF_THE_TASK:
		return decide_own(caught);
	case KLOOM_USES_THREAD_CLOCK:
		return decide_id(caught, kloom_thread_of_clock(call->args[0]));
	case KLOOM_SIGNALS_THREAD ... KLOOM_NEEDS_THREAD:
		return decide_id(caught, call->args[caught->rule.argument]);
	case KLOOM_NAMES_IN_PATH:
		return decide_path(caught);
	case KLOOM_NAMES_IN_STRUCT:
		return READ_ONCE(caught->process->crew_number) || kloom_has_pthreads(caught->process) ?
			       SERVE :
			       LET_THROUGH;
	case KLOOM_USES_STATE:
		return LET_THROUGH;
	case KLOOM_INSTALLS_FILTER:
	case KLOOM_RESTRICTS_ALL_THREADS:
		return SERVE;
	case KLOOM_UNKNOWN:
	case KLOOM_CHANGES_THREAD:
		return decide_change(caught);
	}
	return decide_noted(caught);
}

/*
 * Decides on a native pthread's call that uses state which stays with the thread. rt_sigreturn
 * needs a follow-up because it restores the signal stack from the signal frame. A handler that has
 * waited may return on another thread, which must not get the first thread's signal stack.
 */
static long decide_native_state(const struct caught *caught)
{
	const struct kloom_call *call = &caught->call;

	if (call->nr == __NR_prctl)
		return FOLLOW_UP;
	if (call->nr == __NR_rt_sigreturn)
		return READ_ONCE(caught->pthread->needs_thread) || on_sig_stack(current_user_stack_pointer()) ?
			       LET_THROUGH :
			       FOLLOW_UP;
	if (call->nr != __NR_sigaltstack || call->args[0])
		kloom_native_keep_thread(caught->pthread);
	return LET_THROUGH;
}

/*
 * Whether the call may leave state in the thread that the task depends on. Making a child process
 * does not count, since a carrier that has children does not retire.
 */
static bool needs_own_thread(const struct caught *caught)
{
	const struct kloom_call *call = &caught->call;

	switch (caught->rule.kind) {
	case KLOOM_SETS_FOR_THREAD:
	case KLOOM_NEEDS_THREAD:
		return !(pid_t)call->args[caught->rule.argument];
	case KLOOM_LINKS_TO_THREAD:
		return call->nr == __NR_ptrace || call->nr == __NR_io_uring_register;
	case KLOOM_WAITS_IN_LINUX:
		return call->nr == __NR_io_uring_setup || call->nr == __NR_io_uring_enter;
	case KLOOM_UNKNOWN:
	case KLOOM_KEEPS_THREAD:
	case KLOOM_CHANGES_THREAD:
	case KLOOM_INSTALLS_FILTER:
	case KLOOM_CONFINES:
		return true;
	}
	return false;
}

/*
 * A crew pthread's thread is compared with the manager after a call that may have changed it. A
 * native pthread's thread is never compared. Instead the pthread is marked, before such a call, as
 * needing its thread for good.
 */
static long decide_for_native(struct caught *caught)
{
	switch (caught->rule.kind) {
	case KLOOM_USES_STATE:
		return decide_native_state(caught);
	case KLOOM_EXITS:
		/* kloom_native_leave() changes the registers so that Linux skips the exit. */
		if (kloom_carrier_is(kloom_native_carrier(), KLOOM_CARRIER_RUNNING))
			kloom_native_leave(caught->pthread);
		return LET_THROUGH;
	case KLOOM_WAITS_IN_TRANSFER ... KLOOM_YIELDS:
	case KLOOM_IS_OF_THE_TASK:
	case KLOOM_USES_THREAD_CLOCK:
		return decide(caught);
	}
	if (caught->call.nr == __NR_tgkill &&
	    (u32)caught->call.args[2] == READ_ONCE(caught->process->library.thread_signal))
		caught->pthread->is_signalling_all = true;
	if (needs_own_thread(caught))
		kloom_native_keep_thread(caught->pthread);
	/* For the remaining rules, the call counts as the thread's own. */
	caught->pthread = NULL;
	return decide(caught);
}

static long decide_in_native_process(struct caught *caught)
{
	long answer = KLOOM_REAL;

	if (caught->member && unlikely(caught->member->newborn))
		answer = kloom_birth_answer(caught->member, &caught->call);
	if (answer != KLOOM_REAL)
		return answer;
	caught->pthread = kloom_native_caller(caught->process);
	if (caught->rule.kind == KLOOM_CHANGES_CREDS) {
		if (caught->pthread)
			caught->pthread->is_signalling_all = false;
		kloom_native_keep_thread_if_creds_differ();
		return FOLLOW_UP;
	}
	return caught->pthread ? decide_for_native(caught) : decide(caught);
}

/*
 * Handles the first call after kloom_member_conclude() has sent the thread back to make a call
 * again. Returns true if the call is now left to Linux, and false if it has to be decided on as
 * usual.
 */
static bool finish_redo(struct caught *caught, struct pt_regs *regs)
{
	struct kloom_member *member = caught->member;
	enum kloom_verdict verdict = member->redoes;

	member->redoes = 0;
	sigprocmask(SIG_SETMASK, &member->own_mask, NULL);
	/*
	 * This may be a different call, if a tracer or a seccomp filter stopped the expected one.
	 */
	if (caught->call.nr != member->amended.nr || instruction_pointer(regs) != member->call_address)
		return false;
	if (verdict == KLOOM_RETRY) {
		caught->call.deadline = member->amended.deadline;
		return false;
	}
	member->call = caught->call;
	kloom_member_amend(member, regs);
	return true;
}

/*
 * If there is no memory for a member, the thread makes the call again. Letting the call through
 * could lose a futex wake.
 */
static void carry_out(const struct caught *caught, struct pt_regs *regs, long decision)
{
	struct kloom_member *member = caught->member ?: kloom_member_new(caught->process);

	if (unlikely(!member)) {
		kloom_call_rewind(&caught->call);
		return;
	}
	if (decision == KEEP_RECORD) {
		member->exit_word = current->clear_child_tid;
		return;
	}
	member->call = caught->call;
	if (decision == SERVE) {
		kloom_regs_set_call(regs, -1);
		kloom_member_ask(member, KLOOM_TODO_SERVE);
		return;
	}
	member->amended = caught->call;
	member->only_tries = decision == TRY;
	if (caught->call.nr == __NR_rt_sigreturn)
		kloom_save_signal_stack(&member->before_sigreturn);
	if (decision == TRY)
		member->amended.args[3] = 0;
	kloom_member_amend(member, regs);
}

static bool is_of_process(struct kloom_process *process)
{
	if (unlikely(!READ_ONCE(process->pid)))
		WRITE_ONCE(process->pid, get_pid(task_tgid(current)));
	return process->pid == task_tgid(current);
}

/* Whether the call is one of the crew's own clones or exits, which Linux has to make. */
static bool is_at_thread_entry(const struct caught *caught, struct pt_regs *regs)
{
	return (caught->rule.kind == KLOOM_CLONES || caught->rule.kind == KLOOM_EXITS) &&
	       instruction_pointer(regs) - KLOOM_CALL_INSTRUCTION_SIZE ==
		       caught->process->settings.thread_entry;
}

void kloom_classify_call(struct kloom_process *process, struct pt_regs *regs)
{
	struct caught caught __uninitialized;
	int nr = syscall_get_nr(current, regs);
	long decision;

	caught.rule = kloom_rule_of_number(nr);
	if (caught.rule.kind == KLOOM_HARMLESS ||
	    (caught.rule.kind == KLOOM_USES_STATE && !READ_ONCE(process->library.end)) || !is_of_process(process))
		return;
	kloom_call_read(&caught.call, regs, nr);
	if (caught.rule.kind == KLOOM_DEPENDS)
		caught.rule = kloom_rule_by_arguments(&caught.call);
	caught.process = process;
	if (caught.rule.kind == KLOOM_HARMLESS || is_at_thread_entry(&caught, regs))
		return;

	caught.member = kloom_member_of(current);
	if (caught.member && unlikely(caught.member->process != process)) {
		/*
		 * The member is left over from before an exec. Its task work will see that and free
		 * it, and the call is then made again.
		 */
		kloom_member_ask(caught.member, KLOOM_TODO_STOP);
		kloom_call_rewind(&caught.call);
		return;
	}
	if (caught.member && unlikely(caught.member->redoes) && finish_redo(&caught, regs))
		return;
	/*
	 * Most reads of files find their bytes in the page cache. Such a read does not wait, so
	 * there is no need to find out which pthread makes it.
	 */
	if (caught.rule.kind == KLOOM_WAITS_ON_STORAGE && !kloom_storage_waits.would_wait(&caught.call))
		return;
	caught.pthread = caught.member ? caught.member->pthread : NULL;
	/* Pairs with the release in kloom_process_provide_futexes(). */
	caught.futexes = smp_load_acquire(&process->futexes);

	decision = !caught.pthread && READ_ONCE(process->library.end) ? decide_in_native_process(&caught) :
								   decide(&caught);
	if (decision >= 0) {
		kloom_regs_set_call(regs, -1);
		kloom_regs_set_result(regs, decision);
	} else if (decision != LET_THROUGH) {
		carry_out(&caught, regs, decision);
	}
}
