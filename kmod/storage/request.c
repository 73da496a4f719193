// SPDX-License-Identifier: GPL-2.0-only
/* The life of a request: its owner ends it, or else its completion does. */
#include <linux/file.h>
#include <linux/fsnotify.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "base/work.h"
#include "storage/request.h"

/* No task stands for these. Beyond this many, callers block their threads as they would without kloom. */
#define MAX_ABANDONED 65536

static atomic_t nr_abandoned;

/* Allocating one would add a tenth to a read that finds its bytes in the cache. */
static DEFINE_PER_CPU(struct kloom_request *, spare_request);

static void release(struct kloom_request *request)
{
	if (!kloom_is_sync(request->operation) && unlikely(request->transfer.parts))
		kfree(request->transfer.parts);
	fput(request->file);
	request = this_cpu_xchg(spare_request, request);
	if (request)
		kfree(request);
}

static void dispose(struct work_struct *work)
{
	struct kloom_request *request = container_of(work, struct kloom_request, disposal);

	/* The completion queued this with the lock held. */
	kloom_request_is_in_flight(request);
	if (request->operation == KLOOM_STORAGE_WRITE && request->result > 0)
		fsnotify_modify(request->file);
	release(request);
	atomic_dec(&nr_abandoned);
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
	struct kloom_request *request;

	if (unlikely(atomic_read(&nr_abandoned) >= MAX_ABANDONED))
		return NULL;
	request = this_cpu_xchg(spare_request, NULL) ?: allocate();
	if (unlikely(!request))
		return NULL;
	request->file = file;
	request->operation = operation;
	request->holds_module = false;
	request->is_concluded = false;
	request->is_in_flight = false;
	request->is_abandoned = false;
	request->waker = *waker;
	return request;
}

/* Linux reports an error to one sync only. If that one's caller has left, the next must hear of it. */
static void keep_error(const struct kloom_request *request)
{
	if (kloom_is_sync(request->operation) && request->result < 0)
		__filemap_set_wb_err(request->file->f_mapping, request->result);
}

void kloom_request_complete(struct kloom_request *request, long result)
{
	unsigned long flags;

	spin_lock_irqsave(&request->lock, flags);
	request->result = result;
	request->is_in_flight = false;
	if (request->is_abandoned) {
		keep_error(request);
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

	spin_lock_irq(&request->lock);
	is_abandoned = request->is_in_flight;
	request->is_abandoned = is_abandoned;
	if (is_abandoned)
		atomic_inc(&nr_abandoned);
	else
		keep_error(request);
	spin_unlock_irq(&request->lock);
	return is_abandoned;
}

/* After this, nothing wakes the owner. */
void kloom_request_end(struct kloom_request *request)
{
	if (request->holds_module) {
		if (unlikely(!request->is_concluded) && abandon(request))
			return;
		module_put(THIS_MODULE);
	}
	release(request);
}

void kloom_requests_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		kfree(per_cpu(spare_request, cpu));
}
