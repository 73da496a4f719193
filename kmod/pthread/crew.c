// SPDX-License-Identifier: GPL-2.0-only
/*
 * Starting and stopping the crew: the manager and the carriers that run a process's crew pthreads.
 *
 * glibc does not know of these threads, and they have neither a stack nor code of their own. The
 * module sets their registers for one system call at a time, and sends them to an entry point in
 * the library. The code there makes the call, and reports its result through the doorbell.
 *
 * The starter is the thread that creates the program's first pthread. It clones the manager, and
 * the manager clones the carriers. So they all inherit what that pthread would have inherited.
 */
#include <linux/sched/signal.h>

#include "pthread/crew.h"
#include "pthread/creds.h"
#include "pthread/signal.h"
#include "runtime/thread.h"
#include "sched/count.h"

#define SLICE NSEC_PER_MSEC

/*
 * With two spares, a second task can block before the manager has replaced the spare that was used
 * up when the first task blocked.
 */
#define SPARES 2

/* Uses the same call and flags as the program did, so that a seccomp filter allows the clone. */
struct kloom_call kloom_crew_clone_call(const struct kloom_process *process)
{
	if (process->clone_nr == __NR_clone3)
		return (struct kloom_call){
			__NR_clone3, { process->settings.clone_args, CLONE_ARGS_SIZE_VER0 }
		};
	return (struct kloom_call){ __NR_clone, { KLOOM_PTHREAD_FLAGS } };
}

struct kloom_call kloom_crew_report_call(const struct kloom_process *process)
{
	return (struct kloom_call){ __NR_futex,
				    { process->settings.doorbell, FUTEX_WAKE_PRIVATE, 0,
				      KLOOM_DOORBELL_REPORT } };
}

/*
 * Sends a thread of the crew to user mode. If for_good is set, it exits there. Otherwise it reports
 * again at once, and the trip only gives Linux the chance to stop, freeze or kill it.
 */
void kloom_crew_send_home(const struct kloom_process *process, bool for_good)
{
	struct kloom_call call = for_good ? (struct kloom_call){ __NR_exit } :
					    kloom_crew_report_call(process);

	kloom_call_arrange(&call, process->settings.thread_entry);
}

static struct kloom_runtime *runtime_for(struct kloom_process *process)
{
	struct kloom_runtime *runtime = kloom_runtime_new();
	struct kloom_ioc_setup setup = {
		.executors = process->settings.executors,
		.max_carriers = KLOOM_MAX_CARRIERS,
		.min_spares = SPARES,
		.slice = SLICE,
	};
	int error;

	if (IS_ERR(runtime))
		return runtime;
	runtime->process = process;
	if (!setup.executors)
		setup.executors =
			min3(cpumask_weight_and(&current->cpus_mask, cpu_online_mask) ?: 1,
			     process->settings.quota ?: UINT_MAX, (u32)KLOOM_MAX_EXECUTORS);
	error = kloom_runtime_setup(runtime, &setup);
	if (error) {
		kloom_runtime_put(runtime);
		return ERR_PTR(error);
	}
	return runtime;
}

/*
 * Sets up a runtime, and sends the starter to user mode to clone the manager.
 * kloom_crew_finish_starting() later has the starter repeat the call that it was making.
 */
int kloom_crew_start(struct kloom_member *starter)
{
	struct kloom_process *process = starter->process;
	struct kloom_runtime *runtime;
	struct kloom_call clone;
	int error;

	lockdep_assert_held(&process->lock);
	error = kloom_process_provide_futexes(process);
	if (error)
		return error;
	runtime = runtime_for(process);
	if (IS_ERR(runtime))
		return PTR_ERR(runtime);
	/* This count makes the runtime outlive its last task, until the crew stops. */
	kloom_count_get(runtime);

	process->runtime = runtime;
	WRITE_ONCE(process->state, KLOOM_CREW_STARTING);
	WRITE_ONCE(process->crew_number, process->crew_number + 1);
	WRITE_ONCE(process->carriers_started, 0);
	WRITE_ONCE(process->expects_thread, true);
	process->clone_nr = starter->call.nr;
	process->starter = starter;
	process->starters_call = starter->call;
	process->starters_address = instruction_pointer(current_pt_regs());
	starter->crew_number = process->crew_number;
	kloom_creds_publish(process);

	kloom_block_all_signals(&starter->own_mask);
	clone = kloom_crew_clone_call(process);
	kloom_call_arrange(&clone, process->settings.thread_entry);
	return 0;
}

static void add(struct kloom_member *member, enum kloom_member_role role)
{
	struct kloom_process *process = member->process;

	lockdep_assert_held(&process->lock);
	kref_get(&process->runtime->refs);
	if (member->runtime)
		kloom_runtime_put(member->runtime);
	member->runtime = process->runtime;
	member->role = role;
	member->crew_number = process->crew_number;
	list_add_tail(&member->in_crew, &process->crew);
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
	carrier = kloom_carrier_join(member->process->runtime);
	if (IS_ERR(carrier))
		return PTR_ERR(carrier);
	WRITE_ONCE(carrier->ask_to_stop, ask_to_stop);
	member->carrier = carrier;
	add(member, KLOOM_ROLE_CARRIER);
	return 0;
}

/*
 * Ends what is left once the crew's last thread has gone, since no remaining task could run again.
 * This runs as part of that thread's exit, so the files that the pthreads wait on are closed before
 * the parent hears that the process has ended.
 */
static void finish_crew(struct kloom_process *process)
{
	struct kloom_pthread *pthread;
	unsigned long slot;

	lockdep_assert_held(&process->lock);
	xa_for_each(&process->tasks, slot, pthread) {
		kloom_pthread_delist(process, slot);
		process->nr_pthreads--;
		kloom_pthread_end(pthread);
		cond_resched();
	}
	kloom_runtime_put(process->runtime);
	process->runtime = NULL;
	WRITE_ONCE(process->expects_thread, false);
	WRITE_ONCE(process->state, KLOOM_CREW_NONE);
}

/*
 * Takes a member out of the crew. A carrier must already have left its runtime, and its task must
 * have been delisted.
 */
void kloom_crew_remove(struct kloom_member *member)
{
	struct kloom_process *process = member->process;

	lockdep_assert_held(&process->lock);
	if (member->role == KLOOM_ROLE_MANAGER) {
		kloom_signals_unwatch(process);
		kloom_crew_begin_stopping(process);
		RCU_INIT_POINTER(process->manager, NULL);
	}
	member->role = KLOOM_ROLE_PROGRAM;
	member->carrier = NULL;
	list_del(&member->in_crew);
	if (list_empty(&process->crew))
		finish_crew(process);
	wake_up_all(&process->changes);
}

/* The manager exits at once, and the carriers exit when the last task has ended. */
void kloom_crew_begin_stopping(struct kloom_process *process)
{
	lockdep_assert_held(&process->lock);
	if (process->state == KLOOM_CREW_NONE || process->state == KLOOM_CREW_STOPPING)
		return;
	WRITE_ONCE(process->state, KLOOM_CREW_STOPPING);
	kloom_count_put(process->runtime, 1);
	kloom_manager_notify(&process->runtime->spares);
	wake_up_all(&process->changes);
}

/* Traced threads do not count, since they linger until their tracer has reaped them. */
static bool some_thread_is_exiting(void)
{
	struct task_struct *thread;
	bool found = false;

	rcu_read_lock();
	for_each_thread(current, thread)
		found |= thread->flags & PF_EXITING && !thread_group_leader(thread) &&
			 !thread->ptrace;
	rcu_read_unlock();
	return found;
}

/*
 * Stops a crew that has no tasks, and waits until its threads have gone. This comes before a call
 * that needs the process to have a single thread, or that makes a change which the crew would not
 * share.
 */
int kloom_crew_stop_if_idle(struct kloom_process *process)
{
	unsigned int crew_number;
	bool stops;

	mutex_lock(&process->lock);
	stops = !process->nr_tasks && process->state >= KLOOM_CREW_RUNNING;
	crew_number = process->crew_number;
	if (stops)
		kloom_crew_begin_stopping(process);
	mutex_unlock(&process->lock);
	if (!stops)
		return 0;

	if (wait_event_interruptible(process->changes,
				     READ_ONCE(process->state) == KLOOM_CREW_NONE ||
					     READ_ONCE(process->crew_number) != crew_number))
		return -EINTR;
	for (int tries = 0; tries < HZ && some_thread_is_exiting(); tries++)
		schedule_timeout_killable(1);
	return 0;
}

static struct kloom_pthread *next_pthread(struct kloom_process *process, unsigned long *slot)
{
	struct kloom_pthread *pthread;

	mutex_lock(&process->lock);
	pthread = xa_find_after(&process->tasks, slot, ULONG_MAX, XA_PRESENT);
	if (pthread)
		kref_get(&pthread->refs);
	mutex_unlock(&process->lock);
	return pthread;
}

/*
 * Gives every crew pthread a thread for good, and returns once the manager has gone, so that the
 * crew makes no more threads.
 */
int kloom_crew_disband(struct kloom_process *process, unsigned int cause)
{
	struct kloom_pthread *pthread;
	unsigned long slot = 0;

	mutex_lock(&process->lock);
	WRITE_ONCE(process->makes_tasks, false);
	mutex_unlock(&process->lock);
	while ((pthread = next_pthread(process, &slot))) {
		pid_t thread = kloom_pthread_require_thread(pthread, cause);

		kloom_pthread_put(pthread);
		if (thread == -EINTR)
			return thread;
	}
	mutex_lock(&process->lock);
	if (process->state == KLOOM_CREW_RUNNING)
		kloom_crew_begin_stopping(process);
	mutex_unlock(&process->lock);
	if (wait_event_interruptible(process->changes, !rcu_access_pointer(process->manager)))
		return -EINTR;
	return 0;
}

static int take_role(struct kloom_member *member)
{
	struct kloom_process *process = member->process;
	int error;

	if (process->state == KLOOM_CREW_STARTING && list_empty(&process->crew)) {
		add(member, KLOOM_ROLE_MANAGER);
		member->manager = (struct kloom_manager_state){};
		rcu_assign_pointer(process->manager, current);
		kloom_signals_watch(process);
		return 0;
	}
	error = kloom_crew_add_carrier(member);
	if (!error)
		WRITE_ONCE(process->carriers_started, process->carriers_started + 1);
	return error;
}

/*
 * Serves a new thread's first report, by making it the manager or a carrier. Returns -EPERM if no
 * new thread was expected.
 */
int kloom_crew_welcome(struct kloom_member *member)
{
	struct kloom_process *process = member->process;
	int error = -EPERM;

	mutex_lock(&process->lock);
	if (process->expects_thread && !member->pthread) {
		error = take_role(member);
		WRITE_ONCE(process->expects_thread, false);
		wake_up_all(&process->changes);
	}
	mutex_unlock(&process->lock);
	return error;
}

/*
 * Serves the starter's report; cloned is the result of its clone of the manager. The first pthread
 * must not wait for a carrier that never comes, so the starter waits here until a carrier exists.
 * It then repeats its own clone, which is left to Linux if the crew failed to start.
 */
void kloom_crew_finish_starting(struct kloom_member *starter, long cloned)
{
	struct kloom_process *process = starter->process;
	bool failed;

	if (cloned >= 0 &&
	    wait_event_interruptible(process->changes,
				     READ_ONCE(process->carriers_started) ||
					     READ_ONCE(process->state) != KLOOM_CREW_STARTING)) {
		kloom_crew_send_home(process, false);
		return;
	}

	mutex_lock(&process->lock);
	failed = process->state != KLOOM_CREW_STARTING || !process->carriers_started;
	if (!failed)
		WRITE_ONCE(process->state, KLOOM_CREW_RUNNING);
	else if (process->runtime && list_empty(&process->crew))
		finish_crew(process);
	else
		kloom_crew_begin_stopping(process);
	process->starter = NULL;
	starter->call = process->starters_call;
	kloom_call_arrange(&starter->call, process->starters_address);
	wake_up_all(&process->changes);
	mutex_unlock(&process->lock);

	sigprocmask(SIG_SETMASK, &starter->own_mask, NULL);
	if (failed)
		kloom_process_tell(process, KLOOM_NOTICE_NO_RUNTIME);
	kloom_member_conclude(starter, &starter->call, failed ? KLOOM_REAL : KLOOM_RETRY);
}
