// SPDX-License-Identifier: GPL-2.0-only
/*
 * What the module tells the tools about pthreads. A process under kloom run holds no descriptor
 * that a tool could copy, so the tool attaches to it. The process may take a page fault under
 * process->lock, and its user can make that fault last, so a tool's wait for the lock is killable.
 */
#include <linux/magic.h>
#include <linux/sched/signal.h>

#include "device/pthreads.h"
#include "pthread/member.h"
#include "pthread/upcall.h"

/*
 * A process's mem in /proc can be opened only with the right to trace it, and stays with the
 * address space that it had then. So the open file proves that right. The pointer is only compared.
 */
static struct kloom_process *process_behind(const struct file *memory)
{
	struct kloom_process *process;

	if (file_inode(memory)->i_sb->s_magic != PROC_SUPER_MAGIC ||
	    strcmp(memory->f_path.dentry->d_name.name, "mem"))
		return ERR_PTR(-EINVAL);
	rcu_read_lock_sched();
	process = kloom_process_of(memory->private_data);
	if (!process || !kref_get_unless_zero(&process->refs))
		process = ERR_PTR(-ENXIO);
	rcu_read_unlock_sched();
	return process;
}

/*
 * Takes a reference to the runtime in which a process's pthreads run, and another to the process.
 */
struct kloom_runtime *kloom_attach(int memory_fd)
{
	struct file *memory = fget(memory_fd);
	struct kloom_runtime *runtime;
	struct kloom_process *process;

	if (!memory)
		return ERR_PTR(-EBADF);
	process = process_behind(memory);
	fput(memory);
	if (IS_ERR(process))
		return ERR_CAST(process);

	if (mutex_lock_killable(&process->lock)) {
		kloom_process_put(process);
		return ERR_PTR(-EINTR);
	}
	runtime = process->runtime;
	if (runtime)
		kref_get(&runtime->refs);
	mutex_unlock(&process->lock);
	if (!runtime)
		kloom_process_put(process);
	return runtime ?: ERR_PTR(-ENXIO);
}

void kloom_detach(struct kloom_runtime *runtime)
{
	kloom_process_put(runtime->process);
	kloom_runtime_put(runtime);
}

static void describe_call(const struct kloom_waiting *waiting, struct kloom_ioc_pthread *answer)
{
	if (!waiting->ops)
		return;
	answer->call = waiting->call.nr;
	memcpy(answer->arguments, waiting->call.args, sizeof(answer->arguments));
	answer->time_left = kloom_waiting_time_left(waiting);
}

/* For a native pthread, the caller must be a user of its process. */
static int describe(struct kloom_pthread *pthread, struct kloom_ioc_pthread *answer)
{
	int error = -ESRCH;

	mutex_lock(&pthread->lock);
	if (pthread->task != answer->id)
		goto unlock;
	error = 0;
	answer->tid = pthread->id;
	kloom_pthread_get_name(pthread, answer->name);
	if (pthread->upcall) {
		describe_call(&pthread->upcall->waiting, answer);
	} else if (!pthread->is_native && !pthread->thread) {
		kloom_context_describe(&pthread->stopped->context, answer->registers);
		describe_call(&pthread->stopped->waiting, answer);
	}
unlock:
	mutex_unlock(&pthread->lock);
	return error;
}

static int inspect_default_task(struct kloom_runtime *runtime, struct kloom_ioc_pthread *answer)
{
	struct kloom_pthread *pthread = kloom_pthread_in(runtime, answer->id & KLOOM_SLOT_MASK);
	int error = -ESRCH;

	if (!pthread)
		return -ESRCH;
	/* The last user of a process frees its upcalls, and leaves pthread->upcall dangling. */
	if (refcount_inc_not_zero(&pthread->process->users)) {
		error = describe(pthread, answer);
		kloom_process_leave(pthread->process, false);
	}
	kloom_pthread_put(pthread);
	return error;
}

int kloom_inspect_pthread(struct kloom_runtime *runtime, struct kloom_ioc_pthread *answer)
{
	struct kloom_process *process = runtime->process;
	struct kloom_pthread *pthread = NULL;
	u64 id = answer->id;
	int error;

	*answer = (struct kloom_ioc_pthread){
		.id = id,
		.call = -1,
		.time_left = KLOOM_DEADLINE_NEVER,
	};
	if (READ_ONCE(runtime->identity_ops))
		return inspect_default_task(runtime, answer);
	if (!process)
		return -ENXIO;
	if (mutex_lock_killable(&process->lock))
		return -EINTR;
	if (process->runtime == runtime)
		pthread = xa_load(&process->tasks, id & KLOOM_SLOT_MASK);
	error = pthread ? describe(pthread, answer) : -ESRCH;
	mutex_unlock(&process->lock);
	return error;
}

/* The caller has zeroed *pthreads. */
int kloom_inspect_pthreads(struct kloom_runtime *runtime, struct kloom_ioc_pthreads *pthreads)
{
	struct kloom_process *process = runtime->process;
	const struct kloom_member *member;
	struct task_struct *leader;
	int others;

	if (!process)
		return -ENXIO;
	if (mutex_lock_killable(&process->lock))
		return -EINTR;
	pthreads->tasks = process->nr_tasks;
	memcpy(pthreads->threads, process->promoted, sizeof(pthreads->threads));
	rcu_read_lock();
	leader = pid_task(process->pid, PIDTYPE_PID);
	others = leader ? get_nr_threads(leader) - 1 : 0;
	rcu_read_unlock();
	others -= process->nr_pthreads - process->nr_tasks + process->expects_thread;
	list_for_each_entry(member, &process->crew, in_crew)
		others--;
	pthreads->threads[KLOOM_CAUSE_CREATOR] = max(others, 0);
	mutex_unlock(&process->lock);
	return 0;
}
