// SPDX-License-Identifier: GPL-2.0-only
/* The life of a request: its owner ends it, or else its completion does. */
#include <linux/file.h>
#include <linux/fsnotify.h>
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "base/work.h"
#include "storage/request.h"

/* No task stands for these. Beyond this many, a user's calls block their threads as they would without kloom. */
#define MAX_ABANDONED 16384
#define USER_BITS 6
#define HOLDER_BITS 8

/* A device that takes longer may never answer, and a process must be able to end. */
#define PATIENCE_AT_END (60 * HZ)

/* By a hash of the user, who may be gone before the request is. */
static atomic_t nr_abandoned[1 << USER_BITS];

/* Allocating one for each would make a direct read a good deal dearer. */
static DEFINE_PER_CPU(struct kloom_request *, spare_request);

/* The requests that have been in flight and still hold their files, by a hash of the address space. */
static struct hlist_bl_head holders[1 << HOLDER_BITS];

static struct hlist_bl_head *holders_of(const struct mm_struct *mm)
{
	return &holders[hash_ptr(mm, HOLDER_BITS)];
}

/*
 * Linux reports an error to one sync of each open file. If that one's caller has left, the next must
 * hear of it. Where it can, this has the one file forget that it was told, and leaves the others alone.
 */
static void keep_error(const struct kloom_request *request, struct file *file)
{
	if (!kloom_is_sync(request->operation) || request->result >= 0)
		return;
	if (filemap_check_wb_err(file->f_mapping, 0))
		WRITE_ONCE(file->f_wb_err, 0);
	else if (file->f_mode & FMODE_WRITE || request->result == -EIO)
		__filemap_set_wb_err(file->f_mapping, request->result);
}

/* A buffered read stands on a page's queue, and needs nothing else while it does. */
static bool uses_file_in_flight(const struct kloom_request *request)
{
	return kloom_is_sync(request->operation) || request->transfer.flags & IOCB_DIRECT;
}

/* Unless the end of its process has done so. That waits for this, so a worker must not put the close off. */
static void let_go_of_file(struct kloom_request *request)
{
	struct file *file = xchg(&request->file, NULL);

	if (file && unlikely(!request->is_concluded)) {
		if (!request->is_abandoned)
			keep_error(request, file);
		if (request->operation == KLOOM_STORAGE_WRITE && request->result > 0)
			fsnotify_modify(file);
	}
	if (file)
		(current->flags & PF_KTHREAD ? __fput_sync : fput)(file);
	hlist_bl_lock(holders_of(request->mm));
	hlist_bl_del_init(&request->by_mm);
	hlist_bl_unlock(holders_of(request->mm));
}

static void recycle(struct kloom_request *request)
{
	if (!kloom_is_sync(request->operation) &&
	    unlikely(request->transfer.parts != &request->transfer.one_part))
		kfree(request->transfer.parts);
	kfree(this_cpu_xchg(spare_request, request));
}

static void dispose(struct work_struct *work)
{
	struct kloom_request *request = container_of(work, struct kloom_request, disposal);

	/* The completion queued this with the lock held. */
	kloom_request_is_in_flight(request);
	let_go_of_file(request);
	atomic_dec(request->nr_abandoned);
	recycle(request);
	/* Unloading waits for the workqueue. */
	module_put(THIS_MODULE);
}

static noinline struct kloom_request *allocate(void)
{
	struct kloom_request *request = kmalloc(sizeof(*request), GFP_KERNEL_ACCOUNT);

	if (request) {
		spin_lock_init(&request->lock);
		INIT_WORK(&request->disposal, dispose);
	}
	return request;
}

struct kloom_request *kloom_request_new(struct file *file, unsigned int operation,
					const struct kloom_waker *waker)
{
	atomic_t *abandoned = &nr_abandoned[hash_32(__kuid_val(current_uid()), USER_BITS)];
	struct kloom_request *request;

	if (unlikely(atomic_read(abandoned) >= MAX_ABANDONED))
		return NULL;
	request = this_cpu_xchg(spare_request, NULL) ?: allocate();
	if (unlikely(!request))
		return NULL;
	request->file = file;
	request->nr_abandoned = abandoned;
	request->operation = operation;
	request->mm = NULL;
	request->is_concluded = false;
	request->is_in_flight = false;
	request->is_abandoned = false;
	request->waker = *waker;
	return request;
}

/* For a request that is in flight for the first time. */
void kloom_request_hold(struct kloom_request *request)
{
	/* Its owner may end while the module is being unloaded, which is too late for this. */
	__module_get(THIS_MODULE);
	request->mm = current->mm;
	hlist_bl_lock(holders_of(request->mm));
	hlist_bl_add_head(&request->by_mm, holders_of(request->mm));
	hlist_bl_unlock(holders_of(request->mm));
}

void kloom_request_complete(struct kloom_request *request, long result)
{
	unsigned long flags;

	spin_lock_irqsave(&request->lock, flags);
	request->result = result;
	request->is_in_flight = false;
	if (request->is_abandoned) {
		keep_error(request, request->file);
		queue_work(kloom_workqueue, &request->disposal);
	} else {
		kloom_waker_wake(&request->waker, NULL);
	}
	spin_unlock_irqrestore(&request->lock, flags);
}

/* After false, the completion no longer touches the request. */
bool kloom_request_is_in_flight(struct kloom_request *request)
{
	bool is_in_flight;

	spin_lock_irq(&request->lock);
	is_in_flight = request->is_in_flight;
	spin_unlock_irq(&request->lock);
	return is_in_flight;
}

/* Waits on the thread, as Linux would: only the end of the process cuts that short. */
int kloom_request_sleep(struct kloom_request *request)
{
	int error = 0;

	spin_lock_irq(&request->lock);
	request->waker.thread = current;
	while (request->is_in_flight && !error) {
		set_current_state(TASK_KILLABLE);
		spin_unlock_irq(&request->lock);
		io_schedule();
		error = fatal_signal_pending(current) ? -EINTR : 0;
		spin_lock_irq(&request->lock);
	}
	spin_unlock_irq(&request->lock);
	return error;
}

/* False if it has been completed meanwhile. */
static noinline bool abandon(struct kloom_request *request)
{
	bool is_abandoned;

	if (!uses_file_in_flight(request))
		let_go_of_file(request);
	spin_lock_irq(&request->lock);
	is_abandoned = request->is_in_flight;
	request->is_abandoned = is_abandoned;
	if (is_abandoned)
		atomic_inc(request->nr_abandoned);
	spin_unlock_irq(&request->lock);
	return is_abandoned;
}

/* After this, nothing wakes the owner. */
void kloom_request_end(struct kloom_request *request)
{
	if (!request->mm) {
		fput(request->file);
	} else if (likely(request->is_concluded) || !abandon(request)) {
		let_go_of_file(request);
		module_put(THIS_MODULE);
	} else {
		return;
	}
	recycle(request);
}

/* Gives the file of a request that can do without it, or NULL. *any says whether mm has requests left. */
static struct file *take_idle_file(const struct mm_struct *mm, bool *any)
{
	struct kloom_request *request;
	struct hlist_bl_node *node;
	struct file *file = NULL;

	*any = false;
	hlist_bl_lock(holders_of(mm));
	hlist_bl_for_each_entry(request, node, holders_of(mm), by_mm) {
		if (request->mm != mm)
			continue;
		*any = true;
		if (!uses_file_in_flight(request) || !kloom_request_is_in_flight(request))
			file = xchg(&request->file, NULL);
		if (file) {
			keep_error(request, file);
			hlist_bl_del_init(&request->by_mm);
		}
		break;
	}
	hlist_bl_unlock(holders_of(mm));
	return file;
}

/*
 * For a thread that is ending a process. As with threads, its direct transfers and syncs are over, and
 * its files and their locks are let go, before anyone hears that it has gone.
 */
void kloom_requests_outlast(const struct mm_struct *mm)
{
	unsigned long give_up = jiffies + PATIENCE_AT_END;
	/* Only while it has no user can no owner resume a request. */
	bool any = !atomic_read(&mm->mm_users);

	while (any && time_before(jiffies, give_up)) {
		struct file *file = take_idle_file(mm, &any);

		if (file)
			fput(file);
		else if (any)
			schedule_timeout_uninterruptible(1);
		cond_resched();
	}
}

void kloom_requests_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		kfree(per_cpu(spare_request, cpu));
}
