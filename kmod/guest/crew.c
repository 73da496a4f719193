// SPDX-License-Identifier: GPL-2.0-only
/*
 * The crew's coming and going. Its threads are not glibc's, and have neither a stack nor code of
 * their own: the module sets their registers for one system call at a time, at an entry point in the
 * library, which then reports the result. The first is cloned from the thread that makes the first
 * pthread, and clones the rest. So they inherit what that pthread would have.
 */
#include <linux/sched/signal.h>

#include "guest/crew.h"
#include "guest/rights.h"
#include "guest/signal.h"
#include "runtime/thread.h"
#include "sched/census.h"

#define SLICE NSEC_PER_MSEC

/* With two, a second task can block before the manager has replaced the first one's spare. */
#define SPARES 2

/* To a filter, it looks like the program's own. */
struct kloom_call kloom_crew_clone_call(const struct kloom_host *host)
{
	if (host->clone_nr == __NR_clone3)
		return (struct kloom_call){ __NR_clone3,
					    { host->settings.clone_args, CLONE_ARGS_SIZE_VER0 } };
	return (struct kloom_call){ __NR_clone, { KLOOM_PTHREAD_FLAGS } };
}

struct kloom_call kloom_crew_report_call(const struct kloom_host *host)
{
	return (struct kloom_call){ __NR_futex,
				    { host->settings.bell, FUTEX_WAKE_PRIVATE, 0, KLOOM_RING_REPORT } };
}

/* On the way to user mode Linux stops, freezes or kills the thread. Otherwise it comes back. */
void kloom_crew_send_home(const struct kloom_host *host, bool for_good)
{
	struct kloom_call call = for_good ? (struct kloom_call){ __NR_exit } :
					    kloom_crew_report_call(host);

	kloom_call_arrange(&call, host->settings.thread_entry);
}

static struct kloom_runtime *runtime_for(struct kloom_host *host)
{
	struct kloom_runtime *runtime = kloom_runtime_new();
	struct kloom_ioc_setup setup = {
		.executors = host->settings.executors,
		.max_carriers = KLOOM_MAX_CARRIERS,
		.min_spares = SPARES,
		.slice = SLICE,
	};
	int error;

	if (IS_ERR(runtime))
		return runtime;
	runtime->host = host;
	if (!setup.executors)
		setup.executors = min3(cpumask_weight_and(&current->cpus_mask, cpu_online_mask) ?: 1,
				       host->settings.quota ?: UINT_MAX, (u32)KLOOM_MAX_EXECUTORS);
	error = kloom_runtime_setup(runtime, &setup);
	if (error) {
		kloom_runtime_put(runtime);
		return ERR_PTR(error);
	}
	return runtime;
}

/* The starter goes off to clone the manager. Its own call is made again afterwards. */
int kloom_crew_start(struct kloom_member *starter)
{
	struct kloom_host *host = starter->host;
	struct kloom_runtime *runtime;
	struct kloom_call clone;
	int error;

	lockdep_assert_held(&host->lock);
	error = kloom_host_provide_futexes(host);
	if (error)
		return error;
	runtime = runtime_for(host);
	if (IS_ERR(runtime))
		return PTR_ERR(runtime);
	/* It is not to finish with its last task, but only when the crew stops. */
	kloom_census_get(runtime);

	host->runtime = runtime;
	WRITE_ONCE(host->state, KLOOM_CREW_STARTING);
	WRITE_ONCE(host->crew_number, host->crew_number + 1);
	WRITE_ONCE(host->carriers_started, 0);
	WRITE_ONCE(host->expects_thread, true);
	host->clone_nr = starter->call.nr;
	host->starter = starter;
	host->starters_call = starter->call;
	host->starters_address = instruction_pointer(current_pt_regs());
	starter->crew_number = host->crew_number;
	kloom_rights_publish(host);

	kloom_block_all_signals(&starter->own_mask);
	clone = kloom_crew_clone_call(host);
	kloom_call_arrange(&clone, host->settings.thread_entry);
	return 0;
}

static void add(struct kloom_member *member, enum kloom_member_role role)
{
	struct kloom_host *host = member->host;

	lockdep_assert_held(&host->lock);
	kref_get(&host->runtime->refs);
	if (member->runtime)
		kloom_runtime_put(member->runtime);
	member->runtime = host->runtime;
	member->role = role;
	member->crew_number = host->crew_number;
	list_add_tail(&member->in_crew, &host->crew);
}

static void ask_to_stop(void)
{
	struct kloom_member *member = kloom_member_of(current);

	if (member)
		kloom_member_ask(member, KLOOM_TODO_STOP);
}

int kloom_crew_add_carrier(struct kloom_member *member)
{
	struct kloom_carrier *carrier;
	bool is_taken;

	preempt_disable();
	is_taken = kloom_this_carrier();
	preempt_enable();
	if (is_taken || !kloom_context_fits())
		return -EBUSY;
	carrier = kloom_carrier_join(member->host->runtime);
	if (IS_ERR(carrier))
		return PTR_ERR(carrier);
	WRITE_ONCE(carrier->ask_to_stop, ask_to_stop);
	member->carrier = carrier;
	add(member, KLOOM_ROLE_CARRIER);
	return 0;
}

/*
 * With the last thread gone, no guest that is left can run again. This is part of that thread's exit,
 * so the files that the guests wait on are closed before the parent hears of the process's end.
 */
static void wind_up(struct kloom_host *host)
{
	struct kloom_guest *guest;
	unsigned long slot;

	lockdep_assert_held(&host->lock);
	xa_for_each(&host->tasks, slot, guest) {
		kloom_guest_delist(host, slot);
		host->nr_guests--;
		kloom_guest_end(guest);
		cond_resched();
	}
	kloom_runtime_put(host->runtime);
	host->runtime = NULL;
	WRITE_ONCE(host->expects_thread, false);
	WRITE_ONCE(host->state, KLOOM_CREW_NONE);
}

/* A carrier must have left its runtime, and its task been delisted. */
void kloom_crew_remove(struct kloom_member *member)
{
	struct kloom_host *host = member->host;

	lockdep_assert_held(&host->lock);
	if (member->role == KLOOM_ROLE_MANAGER) {
		kloom_signals_unwatch(host);
		kloom_crew_begin_stopping(host);
		RCU_INIT_POINTER(host->manager, NULL);
	}
	member->role = KLOOM_ROLE_PROGRAM;
	member->carrier = NULL;
	list_del(&member->in_crew);
	if (list_empty(&host->crew))
		wind_up(host);
	wake_up_all(&host->changes);
}

/* The manager goes now, and the carriers with the last task. */
void kloom_crew_begin_stopping(struct kloom_host *host)
{
	lockdep_assert_held(&host->lock);
	if (host->state == KLOOM_CREW_NONE || host->state == KLOOM_CREW_STOPPING)
		return;
	WRITE_ONCE(host->state, KLOOM_CREW_STOPPING);
	kloom_census_put(host->runtime, 1);
	kloom_manager_notify(&host->runtime->spares);
	wake_up_all(&host->changes);
}

/* A traced thread lingers until its tracer has seen it, so those are not waited for. */
static bool some_thread_is_exiting(void)
{
	struct task_struct *thread;
	bool found = false;

	rcu_read_lock();
	for_each_thread(current, thread)
		found |= thread->flags & PF_EXITING && !thread_group_leader(thread) && !thread->ptrace;
	rcu_read_unlock();
	return found;
}

/* For a call that needs the process to have no other thread, or that the crew would not follow. */
int kloom_crew_stop_if_idle(struct kloom_host *host)
{
	unsigned int crew_number;
	bool stops;

	mutex_lock(&host->lock);
	stops = !host->nr_tasks && host->state >= KLOOM_CREW_RUNNING;
	crew_number = host->crew_number;
	if (stops)
		kloom_crew_begin_stopping(host);
	mutex_unlock(&host->lock);
	if (!stops)
		return 0;

	if (wait_event_interruptible(host->changes, READ_ONCE(host->state) == KLOOM_CREW_NONE ||
							    READ_ONCE(host->crew_number) != crew_number))
		return -EINTR;
	for (int tries = 0; tries < HZ && some_thread_is_exiting(); tries++)
		schedule_timeout_killable(1);
	return 0;
}

static struct kloom_guest *next_guest(struct kloom_host *host, unsigned long *slot)
{
	struct kloom_guest *guest;

	mutex_lock(&host->lock);
	guest = xa_find_after(&host->tasks, slot, ULONG_MAX, XA_PRESENT);
	if (guest)
		kref_get(&guest->refs);
	mutex_unlock(&host->lock);
	return guest;
}

/* Gives every guest a thread for good, and returns once the crew will make no more. */
int kloom_crew_disband(struct kloom_host *host, unsigned int cause)
{
	struct kloom_guest *guest;
	unsigned long slot = 0;

	mutex_lock(&host->lock);
	WRITE_ONCE(host->makes_guests, false);
	mutex_unlock(&host->lock);
	while ((guest = next_guest(host, &slot))) {
		pid_t thread = kloom_guest_pin(guest, cause);

		kloom_guest_put(guest);
		if (thread == -EINTR)
			return thread;
	}
	mutex_lock(&host->lock);
	if (host->state == KLOOM_CREW_RUNNING)
		kloom_crew_begin_stopping(host);
	mutex_unlock(&host->lock);
	return wait_event_interruptible(host->changes, !rcu_access_pointer(host->manager)) ? -EINTR : 0;
}

static int take_role(struct kloom_member *member)
{
	struct kloom_host *host = member->host;
	int error;

	if (host->state == KLOOM_CREW_STARTING && list_empty(&host->crew)) {
		add(member, KLOOM_ROLE_MANAGER);
		member->manager = (struct kloom_manager_state){};
		rcu_assign_pointer(host->manager, current);
		kloom_signals_watch(host);
		return 0;
	}
	error = kloom_crew_add_carrier(member);
	if (!error)
		WRITE_ONCE(host->carriers_started, host->carriers_started + 1);
	return error;
}

/* For a new thread's first report. -EPERM if none was expected. */
int kloom_crew_welcome(struct kloom_member *member)
{
	struct kloom_host *host = member->host;
	int error = -EPERM;

	mutex_lock(&host->lock);
	if (host->expects_thread && !member->guest) {
		error = take_role(member);
		WRITE_ONCE(host->expects_thread, false);
		wake_up_all(&host->changes);
	}
	mutex_unlock(&host->lock);
	return error;
}

/* The first pthread must not wait for a carrier that never comes, so the starter sees one first. */
void kloom_crew_finish_starting(struct kloom_member *starter, long cloned)
{
	struct kloom_host *host = starter->host;
	bool failed;

	if (cloned >= 0 &&
	    wait_event_interruptible(host->changes, READ_ONCE(host->carriers_started) ||
							    READ_ONCE(host->state) != KLOOM_CREW_STARTING)) {
		kloom_crew_send_home(host, false);
		return;
	}

	mutex_lock(&host->lock);
	failed = host->state != KLOOM_CREW_STARTING || !host->carriers_started;
	if (!failed)
		WRITE_ONCE(host->state, KLOOM_CREW_RUNNING);
	else if (host->runtime && list_empty(&host->crew))
		wind_up(host);
	else
		kloom_crew_begin_stopping(host);
	host->starter = NULL;
	starter->call = host->starters_call;
	kloom_call_arrange(&starter->call, host->starters_address);
	wake_up_all(&host->changes);
	mutex_unlock(&host->lock);

	sigprocmask(SIG_SETMASK, &starter->own_mask, NULL);
	if (failed)
		kloom_host_tell(host, KLOOM_NOTICE_NO_RUNTIME);
	kloom_member_conclude(starter, &starter->call, failed ? KLOOM_REAL : KLOOM_RETRY);
}
