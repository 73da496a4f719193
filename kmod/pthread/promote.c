// SPDX-License-Identifier: GPL-2.0-only
/*
 * Promotion gives a crew pthread a thread of its own, and demotion makes it a task again. The
 * carrier that runs the pthread already has all of the pthread's state, so to promote the pthread
 * the carrier only has to leave the crew.
 */
#include "pthread/crew.h"
#include "pthread/promote.h"
#include "runtime/thread.h"

bool kloom_may_be_task(const struct kloom_member *member)
{
	return !kloom_must_promote(member) && !kloom_thread_would_be_missed() &&
	       kloom_member_is_like_crew(member);
}

static unsigned int cause_of_promotion(const struct kloom_member *member)
{
	if (READ_ONCE(member->pthread->needs_thread))
		return READ_ONCE(member->pthread->cause);
	if (kloom_thread_is_traced())
		return KLOOM_CAUSE_TRACER;
	if (!kloom_context_fits())
		return KLOOM_CAUSE_REGISTERS;
	return min_t(unsigned int, member->call.nr, KLOOM_CAUSE_OTHER_CALL);
}

static void count_promotion(struct kloom_member *member, unsigned int cause)
{
	struct kloom_process *process = member->process;

	lockdep_assert_held(&process->lock);
	member->promoted_for = cause;
	process->promoted[cause]++;
	kloom_counters_add(process, promotions[cause], 1);
}

void kloom_promote(struct kloom_member *member)
{
	unsigned int cause = cause_of_promotion(member);
	struct kloom_pthread *pthread = member->pthread;
	struct kloom_process *process = member->process;
	u64 task = pthread->task;

	mutex_lock(&pthread->lock);
	pthread->cpu_offset = kloom_pthread_cpu_time(pthread) - current->se.sum_exec_runtime;
	pthread->task = 0;
	mutex_unlock(&pthread->lock);
	kloom_carrier_leave();

	mutex_lock(&process->lock);
	kloom_pthread_delist(process, task);
	kloom_crew_remove(member);
	count_promotion(member, cause);
	mutex_unlock(&process->lock);
}

static bool make_task_again(struct kloom_member *member)
{
	struct kloom_pthread *pthread = member->pthread;
	s64 time = current->se.sum_exec_runtime;

	if (!kloom_pthread_unload(pthread))
		return false;
	mutex_lock(&pthread->lock);
	pthread->cpu_offset += time;
	mutex_unlock(&pthread->lock);
	if (!kloom_pthread_enlist(pthread, NULL))
		return true;

	mutex_lock(&pthread->lock);
	pthread->cpu_offset -= time;
	mutex_unlock(&pthread->lock);
	kloom_pthread_load(pthread);
	kloom_pthread_keep_thread(pthread, member->promoted_for);
	return false;
}

/*
 * Makes a promoted pthread a task again. The thread's user registers must be those with which the
 * pthread is to go on. Returns true if that worked, and the thread is then a carrier with no
 * pthread on it.
 */
bool kloom_demote(struct kloom_member *member)
{
	struct kloom_process *process = member->process;
	bool is_task = false;

	mutex_lock(&process->lock);
	if (process->state != KLOOM_CREW_RUNNING || !process->makes_tasks ||
	    process->crew_number != member->crew_number || kloom_crew_add_carrier(member)) {
		member->crew_number = 0;
		goto unlock;
	}
	/* The manager did not start this carrier, so must not count it as a new arrival. */
	member->carrier->has_arrived = true;
	is_task = make_task_again(member);
	if (is_task) {
		process->promoted[member->promoted_for]--;
		WRITE_ONCE(member->pthread, NULL);
	} else {
		kloom_carrier_leave();
		kloom_crew_remove(member);
	}
unlock:
	mutex_unlock(&process->lock);
	return is_task;
}

/* Cleans up after a thread that is exiting, or that has begun another program by exec. */
void kloom_member_exit(struct kloom_member *member)
{
	struct kloom_pthread *pthread = member->pthread;
	struct kloom_process *process = member->process;
	int __user *exit_word = member->exit_word ?: pthread ? pthread->state.exit_word : NULL;

	if (member->newborn) {
		kloom_pthread_end(member->newborn);
		kloom_pthread_put(member->newborn);
	}
	if (member->role == KLOOM_ROLE_CARRIER)
		kloom_carrier_leave();
	mutex_lock(&process->lock);
	if (pthread) {
		if (pthread->task)
			kloom_pthread_delist(process, pthread->task);
		else
			process->promoted[member->promoted_for]--;
		process->nr_pthreads--;
		WRITE_ONCE(member->pthread, NULL);
		kloom_pthread_end(pthread);
	}
	if (process->starter == member)
		process->starter = NULL;
	if (member->role != KLOOM_ROLE_PROGRAM)
		kloom_crew_remove(member);
	mutex_unlock(&process->lock);

	/*
	 * Linux has cleared the exit word, but has woken only the waiters in its own futex table.
	 */
	if (exit_word && READ_ONCE(process->futexes))
		kloom_futex_wake_joiner(process->futexes, exit_word);
	kloom_member_free(member);
}
