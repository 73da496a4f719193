// SPDX-License-Identifier: GPL-2.0-only
/*
 * How a pthread becomes a task of the native API. As after vfork, the clone returns in the child first,
 * on the caller's thread. The child goes through glibc's start and makes KLOOM_IOC_SPAWN, and that
 * returns from the clone in the parent. So glibc never has to wait for a queued task to have started,
 * as setuid() would.
 */
#include "guest/birth.h"
#include "guest/errand.h"
#include "guest/native.h"
#include "sched/census.h"
#include "sched/wake.h"

static u64 __user *birth_word(const struct kloom_host *host)
{
	return (u64 __user *)(kloom_thread_pointer() + READ_ONCE(host->library.birth_offset));
}

/* It errs on the side of yes. */
bool kloom_birth_may_be_asked(const struct kloom_host *host)
{
	u64 address;

	return READ_ONCE(host->library.end) &&
	       (copy_from_user_nofault(&address, birth_word(host), sizeof(address)) || address);
}

/* The allocator that pthread_create() calls may make a thread of its own, on another stack. */
static struct kloom_birth __user *find_birth(const struct kloom_host *host, unsigned long sp,
					     struct kloom_birth *birth)
{
	u64 address;

	if (!READ_ONCE(host->library.end) || get_user(address, birth_word(host)) ||
	    copy_from_user(birth, u64_to_user_ptr(address), sizeof(*birth)) ||
	    sp - birth->stack > birth->stack_size)
		return NULL;
	return u64_to_user_ptr(address);
}

/* KLOOM_REAL if the clone is not the library's. */
long kloom_birth_begin(struct kloom_member *member, const struct kloom_new_pthread *pthread)
{
	struct kloom_birth asked;
	struct kloom_birth __user *birth = find_birth(member->host, pthread->sp, &asked);
	struct pt_regs *regs = current_pt_regs();
	struct kloom_guest *guest;

	if (!birth)
		return KLOOM_REAL;
	if (member->newborn)
		return -EAGAIN;
	guest = kloom_guest_new_native(member->host, pthread->thread_pointer, pthread->exit_word);
	if (!guest)
		return -ENOMEM;
	guest->stack = asked.stack;
	guest->stack_size = asked.stack_size;
	guest->id_word = (u32 __user *)pthread->id_word;
	siginitset(&guest->identity.blocked, asked.blocked | READ_ONCE(member->host->library.blocked));
	if (put_user(guest->id, pthread->id_word) || put_user(guest->id, &birth->id)) {
		kloom_guest_end(guest);
		kloom_guest_put(guest);
		return -EFAULT;
	}

	member->newborn = guest;
	member->parent_thread_pointer = kloom_thread_pointer();
	kloom_regs_set_call(regs, -1);
	member->parent_regs = *regs;
	regs->sp = pthread->sp;
	kloom_set_thread_pointer(pthread->thread_pointer);
	return 0;
}

/* For a call during a birth. The thread must not get what glibc registers for the child. */
long kloom_birth_answer(struct kloom_member *member, const struct kloom_call *call)
{
	if (kloom_thread_pointer() != member->newborn->identity.thread_pointer)
		return KLOOM_REAL;
	if (call->nr == __NR_set_robust_list) {
		member->newborn->state.robust_list = kloom_call_pointer(call, 0);
		return 0;
	}
	return call->nr == __NR_rseq || call->nr == __NR_exit ? KLOOM_PARK : KLOOM_REAL;
}

/* Gives what the clone is to return. */
static pid_t return_to_parent(struct kloom_member *member, pid_t id)
{
	member->newborn = NULL;
	kloom_regs_restore(current_pt_regs(), &member->parent_regs);
	kloom_set_thread_pointer(member->parent_thread_pointer);
	return id;
}

/* The child has made its exit in place of a spawn. */
long kloom_birth_abort(struct kloom_member *member)
{
	struct kloom_guest *guest = member->newborn;
	pid_t id = guest->id;

	put_user(0, guest->state.exit_word);
	kloom_guest_end(guest);
	kloom_guest_put(guest);
	return return_to_parent(member, id);
}

/* The task gets the reference that the member had. */
static void attach(struct kloom_guest *guest, struct kloom_runtime *runtime, struct kloom_task *task,
		   const struct kloom_ioc_spawn *spawn)
{
	sigset_t *blocked = &guest->identity.blocked;

	sigdelsetmask(blocked, sigmask(SIGKILL) | sigmask(SIGSTOP));
	sigdelset(blocked, runtime->preempt_signal);
	guest->blocks = spawn->flags & KLOOM_SPAWN_BLOCKS;

	if (unlikely(READ_ONCE(runtime->identity_ops) != &kloom_native_ops ||
		     READ_ONCE(runtime->send_to_library) != kloom_errand_interrupt)) {
		WRITE_ONCE(runtime->identity_ops, &kloom_native_ops);
		WRITE_ONCE(runtime->send_to_library, kloom_errand_interrupt);
	}
	task->identity = &guest->identity;
	mutex_lock(&guest->lock);
	guest->runtime = runtime;
	guest->task = spawn->id;
	mutex_unlock(&guest->lock);
}

static long spawn_newborn(struct kloom_member *member, struct kloom_runtime *runtime,
			  struct kloom_carrier *spawner, struct kloom_task *task,
			  const struct kloom_ioc_spawn *spawn)
{
	pid_t id = member->newborn->id;

	task->executor = spawner ? spawner->executor :
				   &runtime->executors[task->slot % runtime->nr_executors];
	attach(member->newborn, runtime, task, spawn);
	if (spawn->flags & KLOOM_SPAWN_EAGER)
		spawner->eager_child = task;
	else
		kloom_task_place(task, task->executor);
	return return_to_parent(member, id);
}

/* spawner is the caller's carrier, if it runs a task. An error goes to the child. */
long kloom_birth_spawn(struct kloom_runtime *runtime, struct kloom_carrier *spawner,
		       struct kloom_ioc_spawn *spawn)
{
	struct kloom_member *member = kloom_member_of(current);
	struct kloom_task *task;
	long result;

	if (!member || !member->newborn || member->host->mm != current->mm)
		return -EPERM;
	if (spawner && spawner->eager_child)
		return -EBUSY;
	spawn->sp = current_pt_regs()->sp;
	task = kloom_task_new(&runtime->tasks, spawn);
	if (IS_ERR(task))
		return PTR_ERR(task);
	if (spawner)
		return spawn_newborn(member, runtime, spawner, task, spawn);

	/* Nothing may fail between these two, or the put would finish a runtime that has no task yet. */
	if (!kloom_census_get(runtime)) {
		kloom_task_free(task);
		return -ESHUTDOWN;
	}
	result = spawn_newborn(member, runtime, NULL, task, spawn);
	kloom_census_put(runtime, 1);
	return result;
}
