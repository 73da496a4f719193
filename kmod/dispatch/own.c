// SPDX-License-Identifier: GPL-2.0-only
/* The calls that are answered from a guest's record. */
#include <linux/anon_inodes.h>
#include <linux/module.h>
#include <linux/resource.h>
#include <uapi/linux/rseq.h>

#include "dispatch/own.h"
#include "dispatch/table.h"
#include "guest/native.h"

/*
 * glibc registers an area as the first act of a pthread, and ends the process if that fails. It is
 * told that the CPU's number is not to be had there, and then asks Linux each time. A pthread that
 * registers an area later means to use it, and that takes a thread.
 */
static long register_rseq(struct kloom_member *member, struct kloom_guest *guest)
{
	struct rseq __user *area = kloom_call_pointer(&member->call, 0);

	if ((member->newborn || (!guest->is_native && !kloom_robust_list(current))) &&
	    !member->call.args[2])
		return put_user(RSEQ_CPU_ID_REGISTRATION_FAILED, &area->cpu_id);
	kloom_guest_pin_self(guest, member->call.nr);
	return KLOOM_REAL;
}

static long set_exit_word(struct kloom_member *member, struct kloom_guest *guest)
{
	int __user *word = kloom_call_pointer(&member->call, 0);

	guest->state.exit_word = word;
	if (guest->is_native)
		return guest->id;
	if (word && !kloom_word_is_private(word))
		kloom_guest_pin_self(guest, member->call.nr);
	current->clear_child_tid = word;
	return guest->id;
}

/* The time is not told apart by mode, and faults and switches are not counted for each pthread. */
static long get_usage(struct kloom_guest *guest, struct rusage __user *to)
{
	struct rusage usage = { .ru_maxrss = get_mm_hiwater_rss(current->mm) * (PAGE_SIZE / 1024) };

	mutex_lock(&guest->lock);
	usage.ru_utime = ns_to_kernel_old_timeval(kloom_guest_cpu_time(guest));
	mutex_unlock(&guest->lock);
	return copy_to_user(to, &usage, sizeof(usage)) ? -EFAULT : 0;
}

long kloom_answer_from_record(struct kloom_member *member)
{
	struct kloom_guest *guest = member->newborn ?: kloom_calling_guest(member);

	/* A tracer may have changed the registers since the probe. */
	if (!guest)
		return KLOOM_REAL;
	if (member->call.nr == __NR_rseq)
		return register_rseq(member, guest);
	if (member->call.nr == __NR_set_tid_address)
		return set_exit_word(member, guest);
	return get_usage(guest, kloom_call_pointer(&member->call, 1));
}

/* Only Linux has the exact time of a promoted guest's thread, and its answer is corrected. */
long kloom_read_clock(struct kloom_guest *guest, struct kloom_call *call)
{
	clockid_t clock = call->args[0];
	struct timespec64 time;
	long result = 0;

	mutex_lock(&guest->lock);
	if (guest->ended) {
		result = -EINVAL;
	} else if (!guest->task && guest->thread) {
		call->args[0] = make_thread_cpuclock(task_pid_vnr(guest->thread),
						     clock < 0 ? CPUCLOCK_WHICH(clock) : CPUCLOCK_SCHED);
		call->addend = guest->cpu_offset;
		result = KLOOM_REAL;
	}
	time = ns_to_timespec64(kloom_guest_cpu_time(guest));
	mutex_unlock(&guest->lock);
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
	struct kloom_guest *guest = file->private_data;
	char name[TASK_COMM_LEN];
	size_t length;

	mutex_lock(&guest->lock);
	kloom_guest_get_name(guest, name);
	mutex_unlock(&guest->lock);
	length = strlen(name);
	name[length] = '\n';
	return READ_ONCE(guest->ended) ? -ESRCH :
					 simple_read_from_buffer(to, size, position, name, length + 1);
}

/* As in /proc, only the thread's own process may name it. */
static ssize_t name_write(struct file *file, const char __user *from, size_t size, loff_t *position)
{
	struct kloom_guest *guest = file->private_data;
	char name[TASK_COMM_LEN] = "";
	ssize_t result = size;

	if (copy_from_user(name, from, min(size, sizeof(name) - 1)))
		return -EFAULT;
	kloom_guest_lock(guest);
	if (guest->ended)
		result = -ESRCH;
	else if (guest->host->process != task_tgid(current))
		result = -EINVAL;
	else
		kloom_guest_rename(guest, name);
	mutex_unlock(&guest->lock);
	return result;
}

static int name_release(struct inode *inode, struct file *file)
{
	kloom_guest_put(file->private_data);
	return 0;
}

static const struct file_operations name_operations = {
	.owner = THIS_MODULE,
	.read = name_read,
	.write = name_write,
	.release = name_release,
};

/* Stands in for the guest's comm in /proc, through which one pthread names another. */
long kloom_open_name(struct kloom_guest *guest, int flags)
{
	int fd;

	kref_get(&guest->refs);
	fd = anon_inode_getfd("[kloom-name]", &name_operations, guest, flags & (O_ACCMODE | O_CLOEXEC));
	if (fd < 0)
		kloom_guest_put(guest);
	return fd;
}
