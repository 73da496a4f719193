// SPDX-License-Identifier: GPL-2.0-only
/* The manager of a crew: it makes carriers, routes signals, and ends a crew that has no work. */
#include <linux/sched/signal.h>

#include "pthread/crew.h"
#include "pthread/manager.h"
#include "pthread/creds.h"
#include "pthread/signal.h"

#define FIRST_RETRY NSEC_PER_MSEC
#define LAST_RETRY NSEC_PER_SEC
#define LOOK_PERIOD NSEC_PER_SEC
#define SIGNAL_PERIOD NSEC_PER_MSEC
#define CLONE_DELAY (200 * NSEC_PER_USEC)
#define BURST_GAP (500 * NSEC_PER_USEC)

static void note_refusal(struct kloom_member *member)
{
	struct kloom_manager_state *state = &member->manager;
	struct kloom_process *process = member->process;
	bool is_first;

	WRITE_ONCE(member->runtime->spares.failures, member->runtime->spares.failures + 1);
	state->retry_delay = clamp_t(ktime_t, 2 * state->retry_delay, FIRST_RETRY, LAST_RETRY);
	state->retry_at = ktime_get() + state->retry_delay;
	mutex_lock(&process->lock);
	WRITE_ONCE(process->expects_thread, false);
	is_first = !process->carriers_started;
	if (is_first)
		kloom_crew_begin_stopping(process);
	mutex_unlock(&process->lock);
	/* A refused thread does no harm, and earns no notice, as long as some spare is left. */
	if (!is_first && !READ_ONCE(member->runtime->spares.count))
		kloom_process_tell(process, KLOOM_NOTICE_NO_THREAD);
}

/*
 * Stops a crew that has had no pthread for a whole period. If all of the program's threads end with
 * exit, and none with exit_group, the crew would otherwise keep the process alive for ever.
 */
static void stop_if_unused(struct kloom_member *member, ktime_t now)
{
	struct kloom_manager_state *state = &member->manager;
	struct kloom_process *process = member->process;

	if (now < state->next_look)
		return;
	mutex_lock(&process->lock);
	if (process->state == KLOOM_CREW_RUNNING && !process->nr_pthreads && state->next_look &&
	    process->generation == state->generation_seen)
		kloom_crew_begin_stopping(process);
	state->generation_seen = process->generation;
	mutex_unlock(&process->lock);
	state->next_look = now + LOOK_PERIOD;
}

static int await_news(struct kloom_member *member, bool takes_demand, ktime_t deadline)
{
	return kloom_manager_wait(&member->runtime->spares,
				  READ_ONCE(member->process->carriers_started), takes_demand,
				  deadline);
}

/*
 * Sends the manager to user mode to clone a carrier. The spare that has just been taken may need
 * this very CPU, to run a task that has woken. Unless carriers are wanted in a burst, another spare
 * is still left, so the manager first sleeps for a moment.
 */
static void clone_carrier(struct kloom_member *member)
{
	struct kloom_manager_state *state = &member->manager;
	struct kloom_process *process = member->process;
	struct kloom_call clone = kloom_crew_clone_call(process);
	ktime_t now = ktime_get();

	if (READ_ONCE(process->carriers_started) && now - state->last_start > BURST_GAP)
		await_news(member, false, now + CLONE_DELAY);
	state->last_start = ktime_get();
	state->is_cloning = true;
	mutex_lock(&process->lock);
	WRITE_ONCE(process->expects_thread, true);
	mutex_unlock(&process->lock);
	kloom_call_arrange(&clone, process->settings.thread_entry);
}

/*
 * The manager's loop. It returns when the manager's registers have been set for its next system
 * call. reported is the result of the previous call.
 */
void kloom_manage(struct kloom_member *member, long reported)
{
	struct kloom_manager_state *state = &member->manager;
	struct kloom_process *process = member->process;
	int news = 0;

	if (state->is_cloning && reported < 0)
		note_refusal(member);
	else if (state->is_cloning)
		state->retry_delay /= 2;
	state->is_cloning = false;
	if (wait_event_interruptible(process->changes, !READ_ONCE(process->expects_thread)))
		news = -EINTR;

	while (news != -EINTR) {
		ktime_t now = ktime_get(), deadline;

		kloom_creds_adopt(process);
		stop_if_unused(member, now);
		if (READ_ONCE(process->state) == KLOOM_CREW_STOPPING)
			break;
		deadline = kloom_signals_route(process) ? now + SIGNAL_PERIOD : state->next_look;
		if (now < state->retry_at)
			deadline = min(deadline, state->retry_at);
		news = await_news(member, now >= state->retry_at, deadline);
		if (news == KLOOM_MANAGE_DEMAND) {
			clone_carrier(member);
			return;
		}
		if (signal_pending(current))
			news = -EINTR;
	}
	kloom_crew_send_home(process, news != -EINTR);
}
