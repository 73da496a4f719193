// SPDX-License-Identifier: GPL-2.0-only
/* The calls that are answered from a pthread's record. */
#include <linux/anon_inodes.h>
#include <linux/module.h>
#include <linux/resource.h>
#include <uapi/linux/rseq.h>

#include "dispatch/own.h"
#include "dispatch/table.h"
#include "pthread/native.h"

/*
 * glibc registers an rseq area as the first act of a new pthread, and ends the process if that
 * fails. So this registration seems to succeed, but the area is marked as having no CPU number, and
 * glibc then asks Linux for the number each time. A pthread that registers an area later really
 * means to use it, and so has to keep its thread.
 */
static long register_rseq(struct kloom_member *member, struct kloom_pthread *pthread)
{
	struct rseq __user *area = kloom_call_pointer(&member->call, 0);

	if ((member->newborn || (!pthread->is_native && !kloom_robust_list(current))) &&
	    !member->call.args[2])
		return put_user(RSEQ_CPU_ID_REGISTRATION_FAILED, &area->cpu_id);
	kloom_pthread_keep_thread(pthread, member->call.nr);
	return KLOOM_REAL;
}

static long set_exit_word(struct kloom_member *member, struct kloom_pthread *pthread)
{
	int __user *word = kloom_call_pointer(&member->call, 0);

	pthread->state.exit_word = word;
	if (pthread->is_native)
		return pthread->id;
	if (word && !kloom_word_is_private(word))
		kloom_pthread_keep_thread(pthread, member->call.nr);
	current->clear_child_tid = word;
	return pthread->id;
}

/*
 * Serves getrusage(RUSAGE_THREAD). All CPU time is reported as user time, and page faults and
 * context switches as zero, since the module does not count them for each pthread.
 */
static long get_usage(struct kloom_pthread *pthread, struct rusage __user *to)
{
	struct rusage usage = { .ru_maxrss = get_mm_hiwater_rss(current->mm) * (PAGE_SIZE / 1024) };

	mutex_lock(&pthread->lock);
	usage.ru_utime = ns_to_kernel_old_timeval(kloom_pthread_cpu_time(pthread));
	mutex_unlock(&pthread->lock);
	return copy_to_user(to, &usage, sizeof(usage)) ? -EFAULT : 0;
}

long kloom_answer_from_record(struct kloom_member *member)
{
	struct kloom_pthread *pthread = member->newborn ?: kloom_calling_pthread(member);

	/* A tracer may have changed the registers since the probe. */
	if (!pthread)
		return KLOOM_REAL;
	if (member->call.nr == __NR_rseq)
		return register_rseq(member, pthread);
	if (member->call.nr == __NR_set_tid_address)
		return set_exit_word(member, pthread);
	return get_usage(pthread, kloom_call_pointer(&member->call, 1));
}

/*
 * Serves clock_gettime() for a pthread's CPU clock. Only Linux has the exact time of a promoted
 * pthread's thread. So in that case Linux reads the thread's clock, and kloom_correct_clock() then
 * adds the pthread's offset.
 */
long kloom_read_clock(struct kloom_pthread *pthread, struct kloom_call *call)
{
	clockid_t clock = call->args[0];
	struct timespec64 time;
	long result = 0;

	mutex_lock(&pthread->lock);
	if (pthread->ended) {
		result = -EINVAL;
	} else if (!pthread->task && pthread->thread) {
		call->args[0] =
			make_thread_cpuclock(task_pid_vnr(pthread->thread),
					     clock < 0 ? CPUCLOCK_WHICH(clock) : CPUCLOCK_SCHED);
		call->addend = pthread->cpu_offset;
		result = KLOOM_REAL;
	}
	time = ns_to_timespec64(kloom_pthread_cpu_time(pthread));
	mutex_unlock(&pthread->lock);
	return result ?: put_timespec64(&time, kloom_call_pointer(call, 1));
}

void kloom_correct_clock(const struct kloom_call *call)
{
	struct timespec64 time;

	if (!call->addend || get_timespec64(&time, kloom_call_pointer(call, 1)))
		return;
	time = ns_to_timespec64(max(timespec64_to_ns(&time) + call->addend, 0LL));
	put_timespec64(&time, kloom_call_pointer(call, 1));
}

static ssize_t name_read(struct file *file, char __user *to, size_t size, loff_t *position)
{
	struct kloom_pthread *pthread = file->private_data;
	char name[TASK_COMM_LEN];
	size_t length;

	mutex_lock(&pthread->lock);
	kloom_pthread_get_name(pthread, name);
	mutex_unlock(&pthread->lock);
	length = strlen(name);
	name[length] = '\n';
	if (READ_ONCE(pthread->ended))
		return -ESRCH;
	return simple_read_from_buffer(to, size, position, name, length + 1);
}

/* As in /proc, only the thread's own process may name it. */
static ssize_t name_write(struct file *file, const char __user *from, size_t size, loff_t *position)
{
	struct kloom_pthread *pthread = file->private_data;
	char name[TASK_COMM_LEN] = "";
	ssize_t result = size;

	if (copy_from_user(name, from, min(size, sizeof(name) - 1)))
		return -EFAULT;
	kloom_pthread_lock(pthread);
	if (pthread->ended)
		result = -ESRCH;
	else if (pthread->process->pid != task_tgid(current))
		result = -EINVAL;
	else
		kloom_pthread_rename(pthread, name);
	mutex_unlock(&pthread->lock);
	return result;
}

static int name_release(struct inode *inode, struct file *file)
{
	kloom_pthread_put(file->private_data);
	return 0;
}

static const struct file_operations name_operations = {
	.owner = THIS_MODULE,
	.read = name_read,
	.write = name_write,
	.release = name_release,
};

/*
 * Opens a file that stands in for /proc/self/task/ID/comm, through which glibc gets and sets the
 * name of another pthread.
 */
long kloom_open_name(struct kloom_pthread *pthread, int flags)
{
	int fd;

	kref_get(&pthread->refs);
	fd = anon_inode_getfd("[kloom-name]", &name_operations, pthread,
			      flags & (O_ACCMODE | O_CLOEXEC));
	if (fd < 0)
		kloom_pthread_put(pthread);
	return fd;
}
