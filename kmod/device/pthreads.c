// SPDX-License-Identifier: GPL-2.0-only
/*
 * What a host shows to those who look in. It holds no descriptor for them to copy. It may take a page
 * fault under its lock, which its user can make last, so a visitor's wait for that can be killed.
 */
#include <linux/magic.h>
#include <linux/sched/signal.h>

#include "device/pthreads.h"
#include "guest/member.h"

/*
 * A process's mem in /proc can be opened only with the right to trace it, and stays with the address
 * space that it had then. So the open file proves that right. The pointer is only compared.
 */
static struct kloom_host *host_behind(const struct file *memory)
{
	struct kloom_host *host;

	if (file_inode(memory)->i_sb->s_magic != PROC_SUPER_MAGIC ||
	    strcmp(memory->f_path.dentry->d_name.name, "mem"))
		return ERR_PTR(-EINVAL);
	rcu_read_lock_sched();
	host = kloom_host_of(memory->private_data);
	if (!host || !kref_get_unless_zero(&host->refs))
		host = ERR_PTR(-ENXIO);
	rcu_read_unlock_sched();
	return host;
}

/* Holds the runtime in which a process's pthreads run, and its host. */
struct kloom_runtime *kloom_visit_begin(int memory_fd)
{
	struct file *memory = fget(memory_fd);
	struct kloom_runtime *runtime;
	struct kloom_host *host;

	if (!memory)
		return ERR_PTR(-EBADF);
	host = host_behind(memory);
	fput(memory);
	if (IS_ERR(host))
		return ERR_CAST(host);

	if (mutex_lock_killable(&host->lock)) {
		kloom_host_put(host);
		return ERR_PTR(-EINTR);
	}
	runtime = host->runtime;
	if (runtime)
		kref_get(&runtime->refs);
	mutex_unlock(&host->lock);
	if (!runtime)
		kloom_host_put(host);
	return runtime ?: ERR_PTR(-ENXIO);
}

void kloom_visit_end(struct kloom_runtime *runtime)
{
	kloom_host_put(runtime->host);
	kloom_runtime_put(runtime);
}

static void describe(struct kloom_guest *guest, struct kloom_ioc_pthread *pthread)
{
	const struct kloom_waiting *waiting = &guest->stopped->waiting;

	lockdep_assert_held(&guest->lock);
	pthread->tid = guest->id;
	kloom_guest_get_name(guest, pthread->name);
	if (guest->thread)
		return;
	kloom_context_describe(&guest->stopped->context, pthread->registers);
	if (waiting->ops) {
		pthread->call = waiting->call.nr;
		memcpy(pthread->arguments, waiting->call.args, sizeof(pthread->arguments));
		pthread->time_left = kloom_waiting_time_left(waiting);
	}
}

int kloom_inspect_pthread(struct kloom_runtime *runtime, struct kloom_ioc_pthread *pthread)
{
	struct kloom_host *host = runtime->host;
	struct kloom_guest *guest = NULL;
	u64 id = pthread->id;
	int error = -ESRCH;

	if (!host)
		return -ENXIO;
	*pthread = (struct kloom_ioc_pthread){ .id = id, .call = -1, .time_left = KLOOM_DEADLINE_NEVER };
	if (mutex_lock_killable(&host->lock))
		return -EINTR;
	if (host->runtime == runtime)
		guest = xa_load(&host->tasks, id & KLOOM_SLOT_MASK);
	if (guest) {
		mutex_lock(&guest->lock);
		if (guest->task == id) {
			describe(guest, pthread);
			error = 0;
		}
		mutex_unlock(&guest->lock);
	}
	mutex_unlock(&host->lock);
	return error;
}

/* pthreads must be zeroed. */
int kloom_inspect_pthreads(struct kloom_runtime *runtime, struct kloom_ioc_pthreads *pthreads)
{
	struct kloom_host *host = runtime->host;
	const struct kloom_member *member;
	struct task_struct *leader;
	int others;

	if (!host)
		return -ENXIO;
	if (mutex_lock_killable(&host->lock))
		return -EINTR;
	pthreads->tasks = host->nr_tasks;
	memcpy(pthreads->threads, host->promoted, sizeof(pthreads->threads));
	rcu_read_lock();
	leader = pid_task(host->process, PIDTYPE_PID);
	others = leader ? get_nr_threads(leader) - 1 : 0;
	rcu_read_unlock();
	others -= host->nr_guests - host->nr_tasks + host->expects_thread;
	list_for_each_entry(member, &host->crew, in_crew)
		others--;
	pthreads->threads[KLOOM_CAUSE_CREATOR] = max(others, 0);
	mutex_unlock(&host->lock);
	return 0;
}
