// SPDX-License-Identifier: GPL-2.0-only
/* The record of each thread that has had a call served, and the ways in which a call can end. */
#include <linux/ioprio.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "pthread/upcall.h"
#include "pthread/member.h"

static DEFINE_HASHTABLE(members, 12);
static DEFINE_SPINLOCK(members_lock); /* guards changes to the table */
static task_work_func_t serve_member;

void __init kloom_members_init(task_work_func_t serve)
{
	serve_member = serve;
}

/*
 * Returns the thread's member, or NULL. The member of a thread other than the caller stays valid
 * only while the caller holds the RCU read lock.
 */
struct kloom_member *kloom_member_of(const struct task_struct *thread)
{
	struct kloom_member *member;

	rcu_read_lock_sched();
	hash_for_each_possible_rcu_notrace(members, member, by_thread, (unsigned long)thread)
		if (member->thread == thread)
			break;
	rcu_read_unlock_sched();
	return member;
}

struct kloom_member *kloom_member_new(struct kloom_process *process)
{
	struct kloom_member *member =
		kzalloc(sizeof(*member), GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN);

	if (!member || !refcount_inc_not_zero(&process->users)) {
		kfree(member);
		return NULL;
	}
	member->thread = current;
	member->process = process;
	member->exit_word = current->clear_child_tid;
	init_task_work(&member->work, serve_member);
	spin_lock(&members_lock);
	hash_add_rcu(members, &member->by_thread, (unsigned long)current);
	spin_unlock(&members_lock);
	return member;
}

void kloom_member_free(struct kloom_member *member)
{
	struct kloom_process *process = member->process;

	spin_lock(&members_lock);
	hash_del_rcu(&member->by_thread);
	spin_unlock(&members_lock);
	if (member->runtime)
		kloom_runtime_put(member->runtime);
	kloom_upcall_free(member->spare_upcall);
	kfree_rcu(member, rcu);
	kloom_process_leave(process, false);
}

/*
 * Queues the member's task work. Only the member's own thread may call this, or an interrupt on
 * that thread.
 */
void kloom_member_ask(struct kloom_member *member, unsigned int todo)
{
	if (!atomic_fetch_or(todo, &member->todo))
		kloom_add_own_task_work(&member->work);
}

/*
 * Called in the probe. Lets Linux make the call with the arguments in member->amended, and has the
 * task work follow the call up afterwards.
 */
void kloom_member_amend(struct kloom_member *member, struct pt_regs *regs)
{
	if (memcmp(member->amended.args, member->call.args, sizeof(member->call.args)))
		kloom_regs_set_args(regs, member->amended.args);
	member->call_address = instruction_pointer(regs);
	kloom_member_ask(member, KLOOM_TODO_FOLLOW_UP);
}

void kloom_block_all_signals(sigset_t *earlier)
{
	sigset_t all;

	siginitsetinv(&all, sigmask(SIGKILL) | sigmask(SIGSTOP));
	sigprocmask(SIG_SETMASK, &all, earlier);
}

static noinline void make_again(struct kloom_member *member, const struct kloom_call *call,
				long result)
{
	struct pt_regs *regs = current_pt_regs();

	member->amended = *call;
	member->call_address = instruction_pointer(regs);
	member->redo = result;
	kloom_block_all_signals(&member->own_mask);
	kloom_call_read(&member->call, regs, member->amended.nr);
	kloom_call_rewind(&member->call);
}

/*
 * Ends a call that the probe has skipped, with a result or a verdict. A module cannot make a system
 * call itself. So for KLOOM_REAL and KLOOM_RETRY the thread goes back to the same instruction, and
 * finish_redo() recognises the call when it reaches the probe again. With KLOOM_REAL the probe then
 * lets it through, with the arguments in *call.
 */
void kloom_member_conclude(struct kloom_member *member, const struct kloom_call *call, long result)
{
	if (unlikely(result == KLOOM_REAL || result == KLOOM_RETRY))
		make_again(member, call, result);
	else if (result != KLOOM_DONE)
		kloom_call_return(call, result);
}

static int io_priority_of(struct task_struct *thread)
{
	int priority;

	task_lock(thread);
	priority = thread->io_context ? thread->io_context->ioprio : IOPRIO_DEFAULT;
	task_unlock(thread);
	return priority;
}

/*
 * Other processes can change many of these attributes too, unseen by the probe. So they are
 * compared each time, and not tracked.
 */
static bool is_like(struct task_struct *other)
{
	return current->nsproxy == other->nsproxy && current->fs == other->fs &&
	       current->files == other->files && current->policy == other->policy &&
	       current->static_prio == other->static_prio &&
	       current->sched_reset_on_fork == other->sched_reset_on_fork &&
	       current->personality == other->personality &&
	       current->timer_slack_ns == other->timer_slack_ns &&
	       task_no_new_privs(current) == task_no_new_privs(other) &&
	       kloom_filter_of(current) == kloom_filter_of(other) &&
	       cpumask_equal(&current->cpus_mask, &other->cpus_mask) &&
	       io_priority_of(current) == io_priority_of(other);
}

/* Whether a carrier has all that a child of the calling thread would inherit. */
bool kloom_member_is_like_crew(const struct kloom_member *member)
{
	struct task_struct *manager;
	bool alike;

	rcu_read_lock();
	manager = rcu_dereference(member->process->manager);
	alike = manager && member->crew_number == READ_ONCE(member->process->crew_number);
	/* A change from outside that races with the comparison counts as made after it. */
	alike = alike && data_race(is_like(manager));
	rcu_read_unlock();
	return alike;
}
