// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of an I/O. Normally its owner, the task or thread that began it, also ends it. If the
 * owner leaves while the I/O is in flight, the I/O is "abandoned", and its completion frees it.
 */
#include <linux/file.h>
#include <linux/fsnotify.h>
#include <linux/hash.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>

#include "base/work.h"
#include "storage/io.h"

/*
 * The limit on tasks does not bound abandoned I/Os, so each user has this limit on them. Beyond it,
 * the user's calls block their threads, as they would without kloom.
 */
#define MAX_ABANDONED 16384
#define USER_BITS 6
#define MM_HASH_BITS 8

/* A device that takes longer than this may never answer, and a process must be able to end. */
#define DRAIN_TIMEOUT (60 * HZ)

/*
 * Indexed by a hash of the user id, since the user's other records may be gone before the I/O is.
 */
static atomic_t nr_abandoned[1 << USER_BITS];

/* Each CPU caches one free I/O, since an allocation would add a good deal to each direct read. */
static DEFINE_PER_CPU(struct kloom_io *, spare_io);

/* The I/Os that have been in flight and still hold their files, by a hash of the address space. */
static struct hlist_bl_head ios_by_mm[1 << MM_HASH_BITS];

static struct hlist_bl_head *bucket_of(const struct mm_struct *mm)
{
	return &ios_by_mm[hash_ptr(mm, MM_HASH_BITS)];
}

/*
 * Keeps the error of a sync whose caller has left. Linux reports a writeback error to only one sync
 * of each open file, so the next sync must be made to report it again. If the mapping has the error
 * on record, only this file's cursor is reset, and other open files are not affected. Otherwise the
 * error is recorded in the mapping.
 */
static void keep_error(const struct kloom_io *io, struct file *file)
{
	if (!kloom_is_sync(io->operation) || io->result >= 0)
		return;
	if (filemap_check_wb_err(file->f_mapping, 0))
		WRITE_ONCE(file->f_wb_err, 0);
	else if (file->f_mode & FMODE_WRITE || io->result == -EIO)
		__filemap_set_wb_err(file->f_mapping, io->result);
}

/* A buffered read that is in flight is only an entry on a page's wait queue, and needs no file. */
static bool uses_file_in_flight(const struct kloom_io *io)
{
	return kloom_is_sync(io->operation) || io->transfer.flags & IOCB_DIRECT;
}

/*
 * Drops the I/O's file, unless kloom_io_drain() has taken it. The drain waits only until the I/O is
 * off its list, so a worker must close the file at once, and not defer the close as fput() would.
 */
static void let_go_of_file(struct kloom_io *io)
{
	struct file *file = xchg(&io->file, NULL);

	if (file && unlikely(!io->is_concluded)) {
		if (!io->is_abandoned)
			keep_error(io, file);
		if (io->operation == KLOOM_STORAGE_WRITE && io->result > 0)
			fsnotify_modify(file);
	}
	if (file)
		(current->flags & PF_KTHREAD ? __fput_sync : fput)(file);
	hlist_bl_lock(bucket_of(io->mm));
	hlist_bl_del_init(&io->by_mm);
	hlist_bl_unlock(bucket_of(io->mm));
}

static void recycle(struct kloom_io *io)
{
	if (!kloom_is_sync(io->operation) &&
	    unlikely(io->transfer.parts != &io->transfer.one_part))
		kfree(io->transfer.parts);
	kfree(this_cpu_xchg(spare_io, io));
}

static void dispose(struct work_struct *work)
{
	struct kloom_io *io = container_of(work, struct kloom_io, disposal);

	/* The completion queued this work with io->lock held. Wait for it to drop the lock. */
	kloom_io_is_in_flight(io);
	let_go_of_file(io);
	atomic_dec(io->nr_abandoned);
	recycle(io);
	/* This is safe in the module's own code, since unloading waits for the workqueue. */
	module_put(THIS_MODULE);
}

static noinline struct kloom_io *allocate(void)
{
	struct kloom_io *io = kmalloc(sizeof(*io), GFP_KERNEL_ACCOUNT);

	if (io) {
		spin_lock_init(&io->lock);
		INIT_WORK(&io->disposal, dispose);
	}
	return io;
}

struct kloom_io *kloom_io_new(struct file *file, unsigned int operation,
			      const struct kloom_waker *waker)
{
	atomic_t *abandoned = &nr_abandoned[hash_32(__kuid_val(current_uid()), USER_BITS)];
	struct kloom_io *io;

	if (unlikely(atomic_read(abandoned) >= MAX_ABANDONED))
		return NULL;
	io = this_cpu_xchg(spare_io, NULL) ?: allocate();
	if (unlikely(!io))
		return NULL;
	io->file = file;
	io->nr_abandoned = abandoned;
	io->operation = operation;
	io->mm = NULL;
	io->is_concluded = false;
	io->is_in_flight = false;
	io->is_abandoned = false;
	io->waker = *waker;
	return io;
}

/* Call when an I/O is in flight for the first time. */
void kloom_io_register(struct kloom_io *io)
{
	/*
	 * An abandoned I/O needs the module. The reference is taken now because the owner might
	 * abandon the I/O while the module is being unloaded, when it would be too late.
	 */
	__module_get(THIS_MODULE);
	io->mm = current->mm;
	hlist_bl_lock(bucket_of(io->mm));
	hlist_bl_add_head(&io->by_mm, bucket_of(io->mm));
	hlist_bl_unlock(bucket_of(io->mm));
}

void kloom_io_complete(struct kloom_io *io, long result)
{
	unsigned long flags;

	spin_lock_irqsave(&io->lock, flags);
	io->result = result;
	io->is_in_flight = false;
	if (io->is_abandoned) {
		keep_error(io, io->file);
		queue_work(kloom_workqueue, &io->disposal);
	} else {
		kloom_waker_wake(&io->waker, NULL);
	}
	spin_unlock_irqrestore(&io->lock, flags);
}

/* Once this has returned false, the completion no longer touches the I/O. */
bool kloom_io_is_in_flight(struct kloom_io *io)
{
	bool is_in_flight;

	spin_lock_irq(&io->lock);
	is_in_flight = io->is_in_flight;
	spin_unlock_irq(&io->lock);
	return is_in_flight;
}

/* Blocks the thread until the I/O completes. As in Linux, only a fatal signal ends that early. */
int kloom_io_sleep(struct kloom_io *io)
{
	int error = 0;

	spin_lock_irq(&io->lock);
	io->waker.thread = current;
	while (io->is_in_flight && !error) {
		set_current_state(TASK_KILLABLE);
		spin_unlock_irq(&io->lock);
		io_schedule();
		error = fatal_signal_pending(current) ? -EINTR : 0;
		spin_lock_irq(&io->lock);
	}
	spin_unlock_irq(&io->lock);
	return error;
}

/* Leaves the I/O for its completion to free. Returns false if it has completed already. */
static noinline bool abandon(struct kloom_io *io)
{
	bool is_abandoned;

	if (!uses_file_in_flight(io))
		let_go_of_file(io);
	spin_lock_irq(&io->lock);
	is_abandoned = io->is_in_flight;
	io->is_abandoned = is_abandoned;
	if (is_abandoned)
		atomic_inc(io->nr_abandoned);
	spin_unlock_irq(&io->lock);
	return is_abandoned;
}

/* The owner is done with the I/O, whether or not it has completed. No wake comes after this. */
void kloom_io_end(struct kloom_io *io)
{
	if (!io->mm) {
		fput(io->file);
	} else if (likely(io->is_concluded) || !abandon(io)) {
		let_go_of_file(io);
		module_put(THIS_MODULE);
	} else {
		return;
	}
	recycle(io);
}

/*
 * Looks at the first I/O of the address space. If that I/O can do without its file, this takes the
 * file and returns it; otherwise it returns NULL. *any says whether there was an I/O at all.
 */
static struct file *take_idle_file(const struct mm_struct *mm, bool *any)
{
	struct kloom_io *io;
	struct hlist_bl_node *node;
	struct file *file = NULL;

	*any = false;
	hlist_bl_lock(bucket_of(mm));
	hlist_bl_for_each_entry(io, node, bucket_of(mm), by_mm) {
		if (io->mm != mm)
			continue;
		*any = true;
		if (!uses_file_in_flight(io) || !kloom_io_is_in_flight(io))
			file = xchg(&io->file, NULL);
		if (file) {
			keep_error(io, file);
			hlist_bl_del_init(&io->by_mm);
		}
		break;
	}
	hlist_bl_unlock(bucket_of(mm));
	return file;
}

/*
 * For a thread that is ending a process. Waits for the process's direct transfers and syncs, and
 * drops the files of all its I/Os. So, as with threads, the files and their locks are released
 * before anyone hears that the process has gone.
 */
void kloom_io_drain(const struct mm_struct *mm)
{
	unsigned long give_up = jiffies + DRAIN_TIMEOUT;
	/* While the address space has users, an owner might still resume its I/O. */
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

void kloom_io_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		kfree(per_cpu(spare_io, cpu));
}
