// SPDX-License-Identifier: GPL-2.0-only
/* The clone that makes a pthread. It makes a guest, unless a carrier could not stand in for it. */
#include <linux/sched/signal.h>

#include "guest/birth.h"
#include "guest/create.h"
#include "guest/crew.h"

static bool read_clone(const struct kloom_call *call, struct kloom_new_pthread *pthread)
{
	const bool backwards = IS_ENABLED(CONFIG_CLONE_BACKWARDS);

	*pthread = (struct kloom_new_pthread){
		.sp = call->args[1],
		.id_word = kloom_call_pointer(call, 2),
		.exit_word = kloom_call_pointer(call, backwards ? 4 : 3),
		.thread_pointer = call->args[backwards ? 3 : 4],
	};
	return (u32)call->args[0] == KLOOM_PTHREAD_FLAGS;
}

/* glibc fills in pidfd whether or not it asks for one. */
static bool read_clone3(const struct kloom_call *call, struct kloom_new_pthread *pthread)
{
	struct clone_args args;

	if (call->args[1] < CLONE_ARGS_SIZE_VER0 || call->args[1] > PAGE_SIZE ||
	    copy_struct_from_user(&args, sizeof(args), kloom_call_pointer(call, 0), call->args[1]))
		return false;
	*pthread = (struct kloom_new_pthread){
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

static bool read_pthread(const struct kloom_call *call, struct kloom_new_pthread *pthread)
{
	return (call->nr == __NR_clone3 ? read_clone3 : read_clone)(call, pthread) && pthread->sp &&
	       pthread->thread_pointer < TASK_SIZE_MAX;
}

/*
 * Carriers must not be real-time. A new thread gets no thread keyring, and a joiner in Linux's own
 * futex table would never hear of a guest's end.
 */
static bool could_be_guest(const struct kloom_new_pthread *pthread)
{
#ifdef CONFIG_KEYS
	if (current_cred()->thread_keyring)
		return false;
#endif
	return current->policy != SCHED_FIFO && current->policy != SCHED_RR &&
	       current->policy != SCHED_DEADLINE && kloom_context_fits() &&
	       kloom_word_is_private(pthread->exit_word);
}

static void count_task(struct kloom_host *host)
{
	u32 tasks = kloom_tally_add(host, tasks, 0);

	kloom_tally_add(host, as_tasks, 1);
	if (host->tally && tasks > READ_ONCE(host->tally->most_tasks))
		WRITE_ONCE(host->tally->most_tasks, tasks);
}

/* The function that a pthread is to run does not show. The place that makes it is the next best. */
static long make_guest(struct kloom_member *member, const struct kloom_new_pthread *pthread)
{
	struct kloom_host *host = member->host;
	struct kloom_guest *guest =
		kloom_guest_new(host, pthread->sp, pthread->thread_pointer, pthread->exit_word);
	pid_t id;

	lockdep_assert_held(&host->lock);
	if (!guest)
		return -ENOMEM;
	id = guest->id;
	guest->id_word = (u32 __user *)pthread->id_word;
	guest->family = user_stack_pointer(current_pt_regs()) ^ pthread->stack_size;
	host->nr_guests++;
	if (put_user(id, pthread->id_word) || kloom_guest_enlist(guest, member->carrier)) {
		host->nr_guests--;
		kloom_guest_end(guest);
		return KLOOM_REAL;
	}
	count_task(host);
	return id;
}

static long start_crew(struct kloom_member *member)
{
	struct kloom_host *host = member->host;
	u32 index;

	if (kloom_crew_start(member)) {
		kloom_host_tell(host, KLOOM_NOTICE_NO_RUNTIME);
		return KLOOM_REAL;
	}
	index = kloom_tally_add(host, nr_processes, 1) - 1;
	if (host->tally)
		WRITE_ONCE(host->tally->processes[index % KLOOM_TALLY_PROCESSES], task_tgid_vnr(current));
	return KLOOM_DONE;
}

/* A crew that is unlike the caller and has nothing to do makes way for one that is like it. */
static long create_pthread(struct kloom_member *member, const struct kloom_new_pthread *pthread)
{
	struct kloom_host *host = member->host;
	long result = KLOOM_REAL;
	bool is_alike;

	if (current->ptrace)
		kloom_host_tell(host, KLOOM_NOTICE_TRACED);
	if (current->ptrace || !could_be_guest(pthread))
		return KLOOM_REAL;
	if (wait_event_interruptible(host->changes, !READ_ONCE(host->starter)))
		return KLOOM_RETRY;
	is_alike = kloom_member_is_like_crew(member);
	if ((!is_alike || READ_ONCE(host->state) == KLOOM_CREW_STOPPING) && kloom_crew_stop_if_idle(host))
		return KLOOM_RETRY;

	mutex_lock(&host->lock);
	if (!host->makes_guests)
		result = KLOOM_REAL;
	else if (host->starter)
		result = KLOOM_RETRY;
	else if (host->state == KLOOM_CREW_NONE)
		result = start_crew(member);
	else if (host->state == KLOOM_CREW_RUNNING && is_alike &&
		 member->crew_number == host->crew_number)
		result = make_guest(member, pthread);
	else if (!host->nr_tasks)
		result = KLOOM_RETRY;
	mutex_unlock(&host->lock);
	return result;
}

long kloom_create(struct kloom_member *member)
{
	struct kloom_host *host = member->host;
	struct kloom_new_pthread pthread;
	long result;

	if (!read_pthread(&member->call, &pthread))
		return KLOOM_REAL;
	result = kloom_birth_begin(member, &pthread);
	if (result != KLOOM_REAL || !READ_ONCE(host->makes_guests))
		return result;
	if (host->settings.tally && !READ_ONCE(host->tally)) {
		mutex_lock(&host->lock);
		kloom_host_provide_tally(host);
		mutex_unlock(&host->lock);
	}
	result = create_pthread(member, &pthread);
	if (result > 0 || result == KLOOM_REAL)
		kloom_tally_add(host, pthreads, 1);
	return result;
}
