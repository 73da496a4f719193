// SPDX-License-Identifier: GPL-2.0-only
/*
 * Giving a guest a thread of its own, and taking it back. The carrier that the guest is on already
 * has all that is the pthread's, so it only has to leave the crew.
 */
#include "guest/crew.h"
#include "guest/promote.h"
#include "runtime/thread.h"

bool kloom_may_be_task(const struct kloom_member *member)
{
	return !kloom_is_tied(member) && !kloom_thread_would_be_missed() &&
	       kloom_member_is_like_crew(member);
}

static unsigned int cause_of_promotion(const struct kloom_member *member)
{
	if (READ_ONCE(member->guest->pinned))
		return READ_ONCE(member->guest->cause);
	if (kloom_thread_is_traced())
		return KLOOM_CAUSE_TRACER;
	if (!kloom_context_fits())
		return KLOOM_CAUSE_REGISTERS;
	return min_t(unsigned int, member->call.nr, KLOOM_CAUSE_OTHER_CALL);
}

static void count_promotion(struct kloom_member *member, unsigned int cause)
{
	struct kloom_host *host = member->host;

	lockdep_assert_held(&host->lock);
	member->promoted_for = cause;
	host->promoted[cause]++;
	kloom_tally_add(host, promotions[cause], 1);
}

void kloom_promote(struct kloom_member *member)
{
	unsigned int cause = cause_of_promotion(member);
	struct kloom_guest *guest = member->guest;
	struct kloom_host *host = member->host;
	u64 task = guest->task;

	mutex_lock(&guest->lock);
	guest->cpu_offset = kloom_guest_cpu_time(guest) - current->se.sum_exec_runtime;
	guest->task = 0;
	mutex_unlock(&guest->lock);
	kloom_carrier_leave();

	mutex_lock(&host->lock);
	kloom_guest_delist(host, task);
	kloom_crew_remove(member);
	count_promotion(member, cause);
	mutex_unlock(&host->lock);
}

static bool make_task_again(struct kloom_member *member)
{
	struct kloom_guest *guest = member->guest;
	s64 time = current->se.sum_exec_runtime;

	if (!kloom_guest_take_off(guest))
		return false;
	mutex_lock(&guest->lock);
	guest->cpu_offset += time;
	mutex_unlock(&guest->lock);
	if (!kloom_guest_enlist(guest, NULL))
		return true;

	mutex_lock(&guest->lock);
	guest->cpu_offset -= time;
	mutex_unlock(&guest->lock);
	kloom_guest_put_on(guest);
	kloom_guest_pin_self(guest, member->promoted_for);
	return false;
}

/* The registers must be those with which the guest is to go on. True: the thread is a free carrier. */
bool kloom_demote(struct kloom_member *member)
{
	struct kloom_host *host = member->host;
	bool is_task = false;

	mutex_lock(&host->lock);
	if (host->state != KLOOM_CREW_RUNNING || !host->makes_guests ||
	    host->crew_number != member->crew_number || kloom_crew_add_carrier(member)) {
		member->crew_number = 0;
		goto unlock;
	}
	/* The manager is not waiting for this one. */
	member->carrier->has_arrived = true;
	is_task = make_task_again(member);
	if (is_task) {
		host->promoted[member->promoted_for]--;
		WRITE_ONCE(member->guest, NULL);
	} else {
		kloom_carrier_leave();
		kloom_crew_remove(member);
	}
unlock:
	mutex_unlock(&host->lock);
	return is_task;
}

/* For a thread that has exited, or has begun another program. */
void kloom_retire(struct kloom_member *member)
{
	struct kloom_guest *guest = member->guest;
	struct kloom_host *host = member->host;
	int __user *exit_word = member->exit_word ?: guest ? guest->state.exit_word : NULL;

	if (member->newborn) {
		kloom_guest_end(member->newborn);
		kloom_guest_put(member->newborn);
	}
	if (member->role == KLOOM_ROLE_CARRIER)
		kloom_carrier_leave();
	mutex_lock(&host->lock);
	if (guest) {
		if (guest->task)
			kloom_guest_delist(host, guest->task);
		else
			host->promoted[member->promoted_for]--;
		host->nr_guests--;
		WRITE_ONCE(member->guest, NULL);
		kloom_guest_end(guest);
	}
	if (host->starter == member)
		host->starter = NULL;
	if (member->role != KLOOM_ROLE_PROGRAM)
		kloom_crew_remove(member);
	mutex_unlock(&host->lock);

	/* Linux has cleared the word, but has woken only its own waiters. */
	if (exit_word && READ_ONCE(host->futexes))
		kloom_futex_wake_joiner(host->futexes, exit_word);
	kloom_member_free(member);
}
