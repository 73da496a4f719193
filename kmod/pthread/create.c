// SPDX-License-Identifier: GPL-2.0-only
/*
 * Serves the clone by which glibc makes a pthread. The result is a native pthread if the library
 * asked for one, or else a crew pthread. Linux makes an ordinary thread if neither is wanted, or if
 * a carrier could not stand in for the new thread.
 */
#include <linux/sched/signal.h>

#include "pthread/birth.h"
#include "pthread/create.h"
#include "pthread/crew.h"

static bool read_clone(const struct kloom_call *call, struct kloom_new_pthread *child)
{
	const bool backwards = IS_ENABLED(CONFIG_CLONE_BACKWARDS);

	*child = (struct kloom_new_pthread){
		.sp = call->args[1],
		.id_word = kloom_call_pointer(call, 2),
		.exit_word = kloom_call_pointer(call, backwards ? 4 : 3),
		.thread_pointer = call->args[backwards ? 3 : 4],
	};
	return (u32)call->args[0] == KLOOM_PTHREAD_FLAGS;
}

/* The pidfd field is not checked, because glibc fills it in even without CLONE_PIDFD. */
static bool read_clone3(const struct kloom_call *call, struct kloom_new_pthread *child)
{
	struct clone_args args;

	if (call->args[1] < CLONE_ARGS_SIZE_VER0 || call->args[1] > PAGE_SIZE ||
	    copy_struct_from_user(&args, sizeof(args), kloom_call_pointer(call, 0), call->args[1]))
		return false;
	*child = (struct kloom_new_pthread){
		.sp = args.stack + args.stack_size,
		.stack_size = args.stack_size,
		.id_word = u64_to_user_ptr(args.parent_tid),
		.exit_word = u64_to_user_ptr(args.child_tid),
		.thread_pointer = args.tls,
	};
	return args.flags == KLOOM_PTHREAD_FLAGS && !args.exit_signal && !args.set_tid &&
	       !args.set_tid_size && args.stack && args.stack_size &&
	       access_ok(u64_to_user_ptr(args.stack), args.stack_size);
}

static bool read_pthread_clone(const struct kloom_call *call, struct kloom_new_pthread *child)
{
	return (call->nr == __NR_clone3 ? read_clone3 : read_clone)(call, child) && child->sp &&
	       child->thread_pointer < TASK_SIZE_MAX;
}

/*
 * Three things besides the registers rule out a crew pthread. Carriers must not be real-time
 * threads. A new thread does not inherit its parent's thread keyring, but a crew pthread would. And
 * if the exit word is in shared memory, the joiner waits in Linux's futex table, where the module
 * could never wake it.
 */
static bool can_be_crew_pthread(const struct kloom_new_pthread *child)
{
#ifdef CONFIG_KEYS
	if (current_cred()->thread_keyring)
		return false;
#endif
	return current->policy != SCHED_FIFO && current->policy != SCHED_RR &&
	       current->policy != SCHED_DEADLINE && kloom_context_fits() &&
	       kloom_word_is_private(child->exit_word);
}

static void count_task(struct kloom_process *process)
{
	u32 tasks = kloom_counters_add(process, tasks, 0);

	kloom_counters_add(process, as_tasks, 1);
	if (process->counters && tasks > READ_ONCE(process->counters->most_tasks))
		WRITE_ONCE(process->counters->most_tasks, tasks);
}

/*
 * The scheduler groups similar tasks into families, ideally by the function that they run. A clone
 * does not show that function, so the creator's stack pointer and the size of the new stack stand
 * in for it.
 */
static long make_crew_pthread(struct kloom_member *member, const struct kloom_new_pthread *child)
{
	struct kloom_process *process = member->process;
	struct kloom_pthread *pthread =
		kloom_pthread_new(process, child->sp, child->thread_pointer, child->exit_word);
	pid_t id;

	lockdep_assert_held(&process->lock);
	if (!pthread)
		return -ENOMEM;
	id = pthread->id;
	pthread->id_word = (u32 __user *)child->id_word;
	pthread->family = user_stack_pointer(current_pt_regs()) ^ child->stack_size;
	process->nr_pthreads++;
	if (put_user(id, child->id_word) || kloom_pthread_enlist(pthread, member->carrier)) {
		process->nr_pthreads--;
		kloom_pthread_end(pthread);
		return KLOOM_REAL;
	}
	count_task(process);
	return id;
}

static long start_crew(struct kloom_member *member)
{
	struct kloom_process *process = member->process;
	u32 index;

	if (kloom_crew_start(member)) {
		kloom_process_tell(process, KLOOM_NOTICE_NO_RUNTIME);
		return KLOOM_REAL;
	}
	index = kloom_counters_add(process, nr_processes, 1) - 1;
	if (process->counters)
		WRITE_ONCE(process->counters->processes[index % KLOOM_COUNTED_PROCESSES],
			   task_tgid_vnr(current));
	return KLOOM_DONE;
}

/*
 * A carrier must have all that a child of the caller would inherit. If the crew differs from the
 * caller and has no tasks, it is stopped, and the retried clone starts a new crew from the caller.
 */
static long create_in_crew(struct kloom_member *member, const struct kloom_new_pthread *child)
{
	struct kloom_process *process = member->process;
	long result = KLOOM_REAL;
	bool is_alike;

	if (current->ptrace)
		kloom_process_tell(process, KLOOM_NOTICE_TRACED);
	if (current->ptrace || !can_be_crew_pthread(child))
		return KLOOM_REAL;
	if (wait_event_interruptible(process->changes, !READ_ONCE(process->starter)))
		return KLOOM_RETRY;
	is_alike = kloom_member_is_like_crew(member);
	if ((!is_alike || READ_ONCE(process->state) == KLOOM_CREW_STOPPING) &&
	    kloom_crew_stop_if_idle(process))
		return KLOOM_RETRY;

	mutex_lock(&process->lock);
	if (!process->makes_tasks)
		result = KLOOM_REAL;
	else if (process->starter)
		result = KLOOM_RETRY;
	else if (process->state == KLOOM_CREW_NONE)
		result = start_crew(member);
	else if (process->state == KLOOM_CREW_RUNNING && is_alike &&
		 member->crew_number == process->crew_number)
		result = make_crew_pthread(member, child);
	else if (!process->nr_tasks)
		result = KLOOM_RETRY;
	mutex_unlock(&process->lock);
	return result;
}

long kloom_create(struct kloom_member *member)
{
	struct kloom_process *process = member->process;
	struct kloom_new_pthread child;
	long result;

	if (!read_pthread_clone(&member->call, &child))
		return KLOOM_REAL;
	result = kloom_birth_begin(member, &child);
	if (result != KLOOM_REAL || !READ_ONCE(process->makes_tasks))
		return result;
	if (process->settings.counters && !READ_ONCE(process->counters)) {
		mutex_lock(&process->lock);
		kloom_process_provide_counters(process);
		mutex_unlock(&process->lock);
	}
	result = create_in_crew(member, &child);
	if (result > 0 || result == KLOOM_REAL)
		kloom_counters_add(process, pthreads, 1);
	return result;
}
