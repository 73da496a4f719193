// SPDX-License-Identifier: GPL-2.0-only
/*
 * The birth of a native pthread: the time from its clone until it has become a task.
 *
 * As after vfork, the clone returns in the child first, on the caller's thread. The child goes
 * through glibc's start-up code and makes KLOOM_IOC_SPAWN. That request queues the child, and
 * returns from the clone in the parent. So a pthread has always started by the time that it is
 * queued. This matters because glibc's setuid() waits for every new pthread to have started.
 */
#include "pthread/birth.h"
#include "pthread/upcall.h"
#include "pthread/native.h"
#include "sched/count.h"
#include "sched/wake.h"

/*
 * The thread-local word in which the library points to a struct kloom_birth while it creates a
 * default task.
 */
static u64 __user *birth_word(const struct kloom_process *process)
{
	return (u64 __user *)(kloom_thread_pointer() + READ_ONCE(process->library.birth_offset));
}

/*
 * Whether the library may be creating a default task on this thread. The probe cannot fault, so the
 * answer is also yes if the word cannot be read.
 */
bool kloom_birth_may_be_asked(const struct kloom_process *process)
{
	u64 address;

	return READ_ONCE(process->library.end) &&
	       (copy_from_user_nofault(&address, birth_word(process), sizeof(address)) || address);
}

/*
 * Copies in the library's description of the birth, if this clone is the one that it describes. The
 * stack pointer tells: pthread_create() calls the allocator, which may make a thread of its own on
 * another stack.
 */
static struct kloom_birth __user *find_birth(const struct kloom_process *process, unsigned long sp,
					     struct kloom_birth *birth)
{
	u64 address;

	if (!READ_ONCE(process->library.end) || get_user(address, birth_word(process)) ||
	    copy_from_user(birth, u64_to_user_ptr(address), sizeof(*birth)) ||
	    sp - birth->stack > birth->stack_size)
		return NULL;
	return u64_to_user_ptr(address);
}

/* Returns from the clone in the child, or gives KLOOM_REAL if the clone is not the library's. */
long kloom_birth_begin(struct kloom_member *member, const struct kloom_new_pthread *child)
{
	struct kloom_birth asked;
	struct kloom_birth __user *birth = find_birth(member->process, child->sp, &asked);
	struct pt_regs *regs = current_pt_regs();
	struct kloom_pthread *pthread;

	if (!birth)
		return KLOOM_REAL;
	if (member->newborn)
		return -EAGAIN;
	pthread =
		kloom_pthread_new_native(member->process, child->thread_pointer, child->exit_word);
	if (!pthread)
		return -ENOMEM;
	pthread->stack = asked.stack;
	pthread->stack_size = asked.stack_size;
	pthread->id_word = (u32 __user *)child->id_word;
	siginitset(&pthread->identity.blocked,
		   asked.blocked | READ_ONCE(member->process->library.blocked));
	if (put_user(pthread->id, child->id_word) || put_user(pthread->id, &birth->id)) {
		kloom_pthread_end(pthread);
		kloom_pthread_put(pthread);
		return -EFAULT;
	}

	member->newborn = pthread;
	member->parent_thread_pointer = kloom_thread_pointer();
	kloom_regs_set_call(regs, -1);
	member->parent_regs = *regs;
	regs->sp = child->sp;
	kloom_set_thread_pointer(child->thread_pointer);
	return 0;
}

/*
 * Decides on a system call that is made during a birth. glibc registers a robust list and an rseq
 * area for the child, and these must not reach the thread, which the child only borrows.
 * KLOOM_MUST_WAIT leaves the call to the task work, and KLOOM_REAL to the usual rules.
 */
long kloom_birth_answer(struct kloom_member *member, const struct kloom_call *call)
{
	if (kloom_thread_pointer() != member->newborn->identity.thread_pointer)
		return KLOOM_REAL;
	if (call->nr == __NR_set_robust_list) {
		member->newborn->state.robust_list = kloom_call_pointer(call, 0);
		return 0;
	}
	return call->nr == __NR_rseq || call->nr == __NR_exit ? KLOOM_MUST_WAIT : KLOOM_REAL;
}

/* Gives the thread the parent's registers again, and returns the result of the parent's clone. */
static pid_t return_to_parent(struct kloom_member *member, pid_t id)
{
	member->newborn = NULL;
	kloom_regs_restore(current_pt_regs(), &member->parent_regs);
	kloom_set_thread_pointer(member->parent_thread_pointer);
	return id;
}

/* Ends a birth in which the child has called exit without spawning itself. */
long kloom_birth_abort(struct kloom_member *member)
{
	struct kloom_pthread *pthread = member->newborn;
	pid_t id = pthread->id;

	put_user(0, pthread->state.exit_word);
	kloom_pthread_end(pthread);
	kloom_pthread_put(pthread);
	return return_to_parent(member, id);
}

/* Joins the pthread to its task, which takes over the member's reference to the pthread. */
static void attach(struct kloom_pthread *pthread, struct kloom_runtime *runtime,
		   struct kloom_task *task, const struct kloom_ioc_spawn *spawn)
{
	sigset_t *blocked = &pthread->identity.blocked;

	sigdelsetmask(blocked, sigmask(SIGKILL) | sigmask(SIGSTOP));
	sigdelset(blocked, runtime->preempt_signal);
	pthread->always_blocks = spawn->flags & KLOOM_SPAWN_BLOCKS;

	if (unlikely(READ_ONCE(runtime->identity_ops) != &kloom_native_ops ||
		     READ_ONCE(runtime->send_to_library) != kloom_upcall_interrupt)) {
		WRITE_ONCE(runtime->identity_ops, &kloom_native_ops);
		WRITE_ONCE(runtime->send_to_library, kloom_upcall_interrupt);
	}
	/* Pairs with the acquire in kloom_pthread_in(). */
	smp_store_release(&task->identity, &pthread->identity);
	mutex_lock(&pthread->lock);
	pthread->runtime = runtime;
	pthread->task = spawn->id;
	mutex_unlock(&pthread->lock);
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

/*
 * Serves the child's KLOOM_IOC_SPAWN. spawner is the caller's carrier if the parent is itself a
 * task, and otherwise NULL. On success the thread returns in the parent, and on failure in the
 * child.
 */
long kloom_birth_spawn(struct kloom_runtime *runtime, struct kloom_carrier *spawner,
		       struct kloom_ioc_spawn *spawn)
{
	struct kloom_member *member = kloom_member_of(current);
	struct kloom_task *task;
	long result;

	if (!member || !member->newborn || member->process->mm != current->mm)
		return -EPERM;
	if (spawner && spawner->eager_child)
		return -EBUSY;
	spawn->sp = current_pt_regs()->sp;
	task = kloom_task_new(&runtime->tasks, spawn);
	if (IS_ERR(task))
		return PTR_ERR(task);
	if (spawner)
		return spawn_newborn(member, runtime, spawner, task, spawn);

	/*
	 * Nothing may fail between this get and the put below. The put could otherwise bring the
	 * count of tasks to zero, and finish a runtime that has not had a task yet.
	 */
	if (!kloom_count_get(runtime)) {
		kloom_task_free(task);
		return -ESHUTDOWN;
	}
	result = spawn_newborn(member, runtime, NULL, task, spawn);
	kloom_count_put(runtime, 1);
	return result;
}
