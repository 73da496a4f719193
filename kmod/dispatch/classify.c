// SPDX-License-Identifier: GPL-2.0-only
/*
 * The probe's decision on each system call of an intercepted process: answer it at once, let it
 * through, or have the task work serve it or follow it up.
 *
 * This code may neither sleep nor fault. Ptrace and seccomp have already seen the call. Linux reads
 * the call's number and arguments again after the probe, so the probe can amend or skip the call by
 * changing the registers.
 */
#include "dispatch/intercepted.h"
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
struct call_facts {
	struct kloom_process *process;
	struct kloom_member *member; /* or NULL */
	struct kloom_pthread *pthread; /* or NULL */
	struct kloom_futexes *futexes; /* NULL until there are tasks */
	struct kloom_rule rule;
	struct kloom_call call;
};

static bool can_wait_as_task(const struct call_facts *facts)
{
	if (!facts->pthread)
		return false;
	if (facts->pthread->is_native)
		return kloom_native_carrier_for_upcall(facts->process);
	return facts->member->carrier || kloom_may_be_task(facts->member);
}

static bool is_read_or_write(struct kloom_rule rule)
{
	return rule.kind == KLOOM_WAITS_IN_TRANSFER || rule.kind == KLOOM_WAITS_ON_STORAGE;
}

static long decide_wait(const struct call_facts *facts)
{
	bool is_epoll = facts->rule.kind == KLOOM_WAITS_IN_EPOLL;

	if (!can_wait_as_task(facts) ||
	    (is_epoll && READ_ONCE(facts->process->epoll_needs_thread)) ||
	    (!is_read_or_write(facts->rule) &&
	     !kloom_waits_of(facts->rule)->would_wait(&facts->call)))
		return LET_THROUGH;
	return is_epoll && facts->call.nr != __NR_epoll_pwait2 ? TRY : SERVE;
}

static long decide_futex(const struct call_facts *facts)
{
	const struct kloom_call *call = &facts->call;

	if (kloom_rings_doorbell(facts->process, call))
		return call->args[3] == KLOOM_DOORBELL_HELLO ? 1 : SERVE;
	if (!facts->futexes)
		return LET_THROUGH;
	if (kloom_futex_has_owner(call))
		return kloom_has_pthreads(facts->process) ? SERVE : LET_THROUGH;
	if (!kloom_futex_is_served(facts->futexes, call))
		return LET_THROUGH;
	return kloom_futex_only_wakes(call) ? kloom_futex_wake_at_once(facts->futexes, call) :
					      SERVE;
}

/* If no other task is queued, the yield goes to Linux, so that other threads get a turn. */
static long decide_yield(const struct call_facts *facts)
{
	const struct kloom_carrier *carrier = NULL;

	if (facts->pthread)
		carrier = facts->pthread->is_native ?
				  kloom_native_carrier_for_upcall(facts->process) :
				  facts->member->carrier;
	return carrier && READ_ONCE(carrier->executor->rq.nr_queued) ? SERVE : LET_THROUGH;
}

static noinline long decide_clone(const struct call_facts *facts)
{
	const struct kloom_call *call = &facts->call;
	u64 flags = (u32)call->args[0];

	if (call->nr == __NR_clone3 &&
	    copy_from_user_nofault(&flags, kloom_call_pointer(call, 0), sizeof(flags)))
		flags = KLOOM_PTHREAD_FLAGS;
	if (flags == KLOOM_PTHREAD_FLAGS &&
	    (READ_ONCE(facts->process->makes_tasks) || kloom_birth_may_be_asked(facts->process)))
		return SERVE;
	return facts->member ? FOLLOW_UP : LET_THROUGH;
}

/*
 * Decides on exit, and on the calls that a pthread's record answers. A new real thread makes such a
 * call first, when glibc registers its rseq area. The thread is made a member then, so that its
 * joiner in the module's futex table is woken however the thread ends.
 */
static long decide_own(const struct call_facts *facts)
{
	if (facts->pthread)
		return facts->call.nr == __NR_gettid ? facts->pthread->id : SERVE;
	if (READ_ONCE(facts->process->is_closing) && facts->rule.kind != KLOOM_EXITS)
		return LET_THROUGH;
	return facts->futexes ? KEEP_RECORD : LET_THROUGH;
}

static long decide_id(const struct call_facts *facts, pid_t id)
{
	if (kloom_may_be_pthread_id(id))
		return SERVE;
	if (id || !facts->pthread)
		return LET_THROUGH;
	switch (facts->rule.kind) {
	case KLOOM_USES_THREAD_CLOCK:
		return SERVE;
	case KLOOM_NEEDS_THREAD:
		kloom_pthread_keep_thread(facts->pthread, facts->call.nr);
		fallthrough;
	case KLOOM_SETS_FOR_THREAD:
		return FOLLOW_UP;
	}
	return LET_THROUGH;
}

static noinline long decide_path(const struct call_facts *facts)
{
	char start[sizeof(KLOOM_PROC)] = "";

	if (!kloom_has_pthreads(facts->process))
		return LET_THROUGH;
	if (copy_from_user_nofault(start, kloom_call_pointer(&facts->call, facts->rule.argument),
				   sizeof(start) - 1))
		return SERVE;
	return kloom_leads_into_proc(&facts->call, facts->rule.argument, start) ? SERVE :
										  LET_THROUGH;
}

/*
 * Decides on a call that changes the thread. If the crew has no tasks, the call is served, which
 * stops the crew first. The crew's threads would not share the change, and some changes are allowed
 * only in a process with a single thread.
 */
static long decide_change(const struct call_facts *facts)
{
	const struct kloom_process *process = facts->process;

	if (facts->rule.kind == KLOOM_UNKNOWN && facts->member)
		facts->member->crew_number = 0;
	if (facts->rule.kind == KLOOM_UNKNOWN && facts->pthread)
		kloom_pthread_keep_thread(facts->pthread,
					  in_compat_syscall() ?
						  KLOOM_CAUSE_OTHER_CALL :
						  min(facts->call.nr, KLOOM_CAUSE_OTHER_CALL));
	if (READ_ONCE(process->state) >= KLOOM_CREW_RUNNING && !READ_ONCE(process->nr_tasks) &&
	    !in_compat_syscall())
		return SERVE;
	return facts->member ? FOLLOW_UP : LET_THROUGH;
}

static long decide_noted(const struct call_facts *facts)
{
	struct kloom_process *process = facts->process;
	const struct kloom_call *call = &facts->call;

	switch (facts->rule.kind) {
	case KLOOM_CHANGES_CREDS:
	case KLOOM_CONFINES:
		return READ_ONCE(process->state) != KLOOM_CREW_NONE ? FOLLOW_UP : LET_THROUGH;
	case KLOOM_SETS_HANDLER:
		return call->args[1] && kloom_has_pthreads(process) ? FOLLOW_UP : LET_THROUGH;
	case KLOOM_GIVES_ID:
		return kloom_has_pthreads(process) ? FOLLOW_UP : LET_THROUGH;
	case KLOOM_KEEPS_THREAD:
		if (!facts->pthread)
			return LET_THROUGH;
		kloom_pthread_keep_thread(facts->pthread, call->nr);
		return facts->member->carrier ? FOLLOW_UP : LET_THROUGH;
	case KLOOM_CHANGES_EPOLL:
		if (kloom_epoll_may_lose_events(call))
			WRITE_ONCE(process->epoll_needs_thread, true);
		return LET_THROUGH;
	case KLOOM_WAITS_IN_LINUX:
		if (facts->futexes)
			WRITE_ONCE(facts->futexes->linux_has_waiters, true);
		return facts->pthread && facts->member->carrier ? FOLLOW_UP : LET_THROUGH;
	}
	return facts->member ? FOLLOW_UP : LET_THROUGH;
}

static long decide(const struct call_facts *facts)
{
	const struct kloom_call *call = &facts->call;

	switch (facts->rule.kind) {
	case KLOOM_WAITS_IN_TRANSFER ... KLOOM_SLEEPS:
		return decide_wait(facts);
	case KLOOM_USES_FUTEX:
		return decide_futex(facts);
	case KLOOM_YIELDS:
		return decide_yield(facts);
	case KLOOM_CLONES:
		return decide_clone(facts);
	case KLOOM_EXITS:
	case KLOOM_IS_OF_THE_TASK:
		return decide_own(facts);
	case KLOOM_USES_THREAD_CLOCK:
		return decide_id(facts, kloom_thread_of_clock(call->args[0]));
	case KLOOM_SIGNALS_THREAD ... KLOOM_NEEDS_THREAD:
		return decide_id(facts, call->args[facts->rule.argument]);
	case KLOOM_NAMES_IN_PATH:
		return decide_path(facts);
	case KLOOM_NAMES_IN_STRUCT:
		if (READ_ONCE(facts->process->crew_number) || kloom_has_pthreads(facts->process))
			return SERVE;
		return LET_THROUGH;
	case KLOOM_USES_STATE:
		return LET_THROUGH;
	case KLOOM_INSTALLS_FILTER:
	case KLOOM_RESTRICTS_ALL_THREADS:
		return SERVE;
	case KLOOM_UNKNOWN:
	case KLOOM_CHANGES_THREAD:
		return decide_change(facts);
	}
	return decide_noted(facts);
}

/*
 * Decides on a native pthread's call that uses state which stays with the thread. rt_sigreturn
 * needs a follow-up because it restores the signal stack from the signal frame. A handler that has
 * waited may return on another thread, which must not get the first thread's signal stack.
 */
static long decide_native_state(const struct call_facts *facts)
{
	const struct kloom_call *call = &facts->call;

	if (call->nr == __NR_prctl)
		return FOLLOW_UP;
	if (call->nr == __NR_rt_sigreturn) {
		if (READ_ONCE(facts->pthread->needs_thread) ||
		    on_sig_stack(current_user_stack_pointer()))
			return LET_THROUGH;
		return FOLLOW_UP;
	}
	if (call->nr != __NR_sigaltstack || call->args[0])
		kloom_native_keep_thread(facts->pthread);
	return LET_THROUGH;
}

/*
 * Whether the call may leave state in the thread that the task depends on. Making a child process
 * does not count, since a carrier that has children does not retire.
 */
static bool needs_own_thread(const struct call_facts *facts)
{
	const struct kloom_call *call = &facts->call;

	switch (facts->rule.kind) {
	case KLOOM_SETS_FOR_THREAD:
	case KLOOM_NEEDS_THREAD:
		return !(pid_t)call->args[facts->rule.argument];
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
static long decide_for_native(struct call_facts *facts)
{
	switch (facts->rule.kind) {
	case KLOOM_USES_STATE:
		return decide_native_state(facts);
	case KLOOM_EXITS:
		/* kloom_native_leave() changes the registers so that Linux skips the exit. */
		if (kloom_carrier_is(kloom_native_carrier(), KLOOM_CARRIER_RUNNING))
			kloom_native_leave(facts->pthread);
		return LET_THROUGH;
	case KLOOM_WAITS_IN_TRANSFER ... KLOOM_YIELDS:
	case KLOOM_IS_OF_THE_TASK:
	case KLOOM_USES_THREAD_CLOCK:
		return decide(facts);
	}
	if (needs_own_thread(facts))
		kloom_native_keep_thread(facts->pthread);
	/* For the remaining rules, the call counts as the thread's own. */
	facts->pthread = NULL;
	return decide(facts);
}

static noinline long decide_in_native_process(struct call_facts *facts)
{
	long answer = KLOOM_REAL;

	if (facts->member && unlikely(facts->member->newborn))
		answer = kloom_birth_answer(facts->member, &facts->call);
	if (answer != KLOOM_REAL)
		return answer;
	facts->pthread = kloom_native_caller(facts->process);
	if (facts->rule.kind == KLOOM_CHANGES_CREDS) {
		if (kloom_native_ends_setuid(facts->process, facts->pthread))
			return 0;
		kloom_native_keep_thread_if_creds_differ();
		return FOLLOW_UP;
	}
	if (facts->call.nr == __NR_tgkill && (u32)facts->call.args[2] &&
	    (u32)facts->call.args[2] == READ_ONCE(facts->process->library.thread_signal))
		kloom_native_begin_setuid(facts->process);
	return facts->pthread ? decide_for_native(facts) : decide(facts);
}

/*
 * Handles the first call after kloom_member_conclude() has sent the thread back to make a call
 * again. Returns true if the call is now left to Linux, and false if it has to be decided on as
 * usual.
 */
static noinline bool finish_redo(struct call_facts *facts, struct pt_regs *regs)
{
	struct kloom_member *member = facts->member;
	enum kloom_verdict verdict = member->redo;

	member->redo = 0;
	sigprocmask(SIG_SETMASK, &member->own_mask, NULL);
	/*
	 * This may be a different call, if a tracer or a seccomp filter stopped the expected one.
	 */
	if (facts->call.nr != member->amended.nr ||
	    instruction_pointer(regs) != member->call_address)
		return false;
	if (verdict == KLOOM_RETRY) {
		facts->call.deadline = member->amended.deadline;
		return false;
	}
	member->call = facts->call;
	kloom_member_amend(member, regs);
	return true;
}

/*
 * If there is no memory for a member, the thread makes the call again. Letting the call through
 * could lose a futex wake.
 */
static void carry_out(const struct call_facts *facts, struct pt_regs *regs, long decision)
{
	struct kloom_member *member = facts->member ?: kloom_member_new(facts->process);

	if (unlikely(!member)) {
		kloom_call_rewind(&facts->call);
		return;
	}
	if (decision == KEEP_RECORD) {
		member->exit_word = current->clear_child_tid;
		return;
	}
	member->call = facts->call;
	if (decision == SERVE) {
		kloom_regs_set_call(regs, -1);
		kloom_member_ask(member, KLOOM_TODO_SERVE);
		return;
	}
	member->amended = facts->call;
	member->only_tries = decision == TRY;
	if (facts->call.nr == __NR_rt_sigreturn)
		kloom_save_signal_stack(&member->before_sigreturn);
	if (decision == TRY)
		member->amended.args[3] = 0;
	kloom_member_amend(member, regs);
}

static bool caller_belongs_to(struct kloom_process *process)
{
	if (unlikely(!READ_ONCE(process->pid)))
		WRITE_ONCE(process->pid, get_pid(task_tgid(current)));
	return process->pid == task_tgid(current);
}

/* Whether the call is one of the crew's own clones or exits, which Linux has to make. */
static bool is_at_thread_entry(const struct call_facts *facts, struct pt_regs *regs)
{
	return (facts->rule.kind == KLOOM_CLONES || facts->rule.kind == KLOOM_EXITS) &&
	       instruction_pointer(regs) - KLOOM_CALL_INSTRUCTION_SIZE ==
		       facts->process->settings.thread_entry;
}

void kloom_classify_call(struct kloom_process *process, struct pt_regs *regs,
			 struct kloom_rule rule)
{
	struct call_facts facts __uninitialized;
	long decision;

	if ((rule.kind == KLOOM_USES_STATE && !READ_ONCE(process->library.end)) ||
	    !caller_belongs_to(process))
		return;
	kloom_call_read(&facts.call, regs, syscall_get_nr(current, regs));
	facts.rule = rule.kind == KLOOM_DEPENDS ? kloom_rule_by_arguments(&facts.call) : rule;
	facts.process = process;
	if (facts.rule.kind == KLOOM_HARMLESS || is_at_thread_entry(&facts, regs))
		return;

	facts.member = kloom_member_of(current);
	if (facts.member && unlikely(facts.member->process != process)) {
		/*
		 * The member is left over from before an exec. Its task work will see that and free
		 * it, and the call is then made again.
		 */
		kloom_member_ask(facts.member, KLOOM_TODO_STOP);
		kloom_call_rewind(&facts.call);
		return;
	}
	if (facts.member && unlikely(facts.member->redo) && finish_redo(&facts, regs))
		return;
	/* Most reads and writes do not wait, and then it does not matter which pthread calls. */
	if (is_read_or_write(facts.rule) && !kloom_waits_of(facts.rule)->would_wait(&facts.call))
		return;
	facts.pthread = facts.member ? facts.member->pthread : NULL;
	/* Pairs with the release in kloom_process_provide_futexes(). */
	facts.futexes = smp_load_acquire(&process->futexes);

	decision = !facts.pthread && READ_ONCE(process->library.end) ?
			   decide_in_native_process(&facts) :
			   decide(&facts);
	if (decision >= 0) {
		kloom_regs_set_call(regs, -1);
		kloom_regs_set_result(regs, decision);
	} else if (decision != LET_THROUGH) {
		carry_out(&facts, regs, decision);
	}
}
