// SPDX-License-Identifier: GPL-2.0-only
/*
 * Syncs. Linux can sync a file only by blocking a thread, so a few kernel workers make the syncs
 * for all tasks. The callers that wait for one open file share the next sync that begins after they
 * asked.
 */
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/magic.h>
#include <linux/slab.h>

#include "storage/sync.h"

/* The limit is for each runtime on each device, so a slow disk delays only those who use it. */
#define MAX_WORKERS 8

/*
 * With at most this many pools, the workqueue can run every pool's workers at once, so no pool
 * waits for another. Beyond this, a sync blocks its caller's thread.
 */
#define MAX_POOLS (WQ_MAX_ACTIVE / (MAX_WORKERS + 1))

/* The syncs of one runtime on one device. A pool is freed when it has no work left. */
struct pool {
	struct list_head link;
	const struct kloom_runtime *runtime; /* only ever compared */
	dev_t device;
	unsigned int nr_working;
	struct list_head waiting; /* files that lack a worker */
	struct list_head unflushed; /* the waiting files whose writeback has not been started yet */
	struct work_struct flushing;
	bool is_flushing;
};

/* An open file that has syncs pending. It lasts as long as it has I/Os, which hold the file. */
struct synced_file {
	struct hlist_node link;
	struct file *file;
	struct pool *pool;
	struct list_head ios; /* the I/Os that wait for the next sync to begin */
	struct list_head in_waiting, in_unflushed;
	struct work_struct work;
};

/*
 * Guards all pools and files. One lock will do, since a sync takes far longer than work under it.
 */
static DEFINE_MUTEX(syncs_lock);
static DEFINE_HASHTABLE(synced_files, 10);
static LIST_HEAD(pools);
static unsigned int nr_pools;

/* This is separate from kloom_workqueue, whose work must not wait for a disk. */
static struct workqueue_struct *workers;

/*
 * No signal reaches a worker. So workers do not serve file systems that an ordinary user could keep
 * from ever answering.
 */
bool kloom_sync_is_served(const struct file *file)
{
	const struct super_block *sb = file->f_mapping->host->i_sb;

	return file->f_op->fsync && file->f_op->fsync != noop_fsync &&
	       !(file->f_mode & FMODE_STREAM) &&
	       (S_ISBLK(file_inode(file)->i_mode) || !special_file(file_inode(file)->i_mode)) &&
	       sb->s_user_ns == &init_user_ns && sb->s_magic != FUSE_SUPER_MAGIC;
}

static void free_if_idle(struct pool *pool)
{
	if (pool->nr_working || pool->is_flushing)
		return;
	list_del(&pool->link);
	nr_pools--;
	kfree(pool);
}

static void put_to_work(struct pool *pool)
{
	lockdep_assert_held(&syncs_lock);
	while (pool->nr_working < MAX_WORKERS && !list_empty(&pool->waiting)) {
		struct synced_file *next =
			list_first_entry(&pool->waiting, struct synced_file, in_waiting);

		list_del(&next->in_waiting);
		list_del(&next->in_unflushed);
		pool->nr_working++;
		queue_work(workers, &next->work);
	}
	if (!list_empty(&pool->unflushed) && !pool->is_flushing) {
		pool->is_flushing = true;
		queue_work(workers, &pool->flushing);
	}
}

/*
 * Starts writeback for the files that are waiting for a worker. With their data on its way
 * together, their syncs need only one commit of the journal.
 */
static void flush_waiting_files(struct work_struct *work)
{
	struct pool *pool = container_of(work, struct pool, flushing);

	mutex_lock(&syncs_lock);
	while (!list_empty(&pool->unflushed)) {
		struct synced_file *next =
			list_first_entry(&pool->unflushed, struct synced_file, in_unflushed);

		/* Off the waiting list the file cannot be synced, so its I/Os keep holding it. */
		list_del_init(&next->in_unflushed);
		list_del(&next->in_waiting);
		mutex_unlock(&syncs_lock);
		filemap_flush(next->file->f_mapping);
		mutex_lock(&syncs_lock);
		list_add_tail(&next->in_waiting, &pool->waiting);
		put_to_work(pool);
	}
	pool->is_flushing = false;
	free_if_idle(pool);
	mutex_unlock(&syncs_lock);
}

static void line_up(struct synced_file *synced)
{
	list_add_tail(&synced->in_waiting, &synced->pool->waiting);
	list_add_tail(&synced->in_unflushed, &synced->pool->unflushed);
}

/*
 * A stacked file system does not look for an error that keep_error() has left on the upper file, so
 * this looks for such an error too.
 */
static int sync_now(struct file *file, bool only_data)
{
	const struct cred *own = override_creds(file->f_cred);
	int error = vfs_fsync(file, only_data);
	int kept = file_check_and_advance_wb_err(file);

	revert_creds(own);
	return error ?: kept;
}

static void sync_file(struct work_struct *work)
{
	struct synced_file *synced = container_of(work, struct synced_file, work);
	struct kloom_io *io, *next;
	struct pool *pool = synced->pool;
	bool only_data = true;
	LIST_HEAD(covered);
	int error;

	mutex_lock(&syncs_lock);
	list_splice_init(&synced->ios, &covered);
	mutex_unlock(&syncs_lock);
	list_for_each_entry(io, &covered, link)
		only_data &= io->operation == KLOOM_STORAGE_SYNC_DATA;
	error = sync_now(synced->file, only_data);

	mutex_lock(&syncs_lock);
	/*
	 * The data that failed may belong to callers who asked after this sync began. Their own
	 * sync would not report the error again, so they get it now.
	 */
	if (error)
		list_splice_tail_init(&synced->ios, &covered);
	list_for_each_entry_safe(io, next, &covered, link)
		kloom_io_complete(io, error);
	if (list_empty(&synced->ios)) {
		hash_del(&synced->link);
		kfree(synced);
	} else {
		line_up(synced);
	}
	pool->nr_working--;
	put_to_work(pool);
	free_if_idle(pool);
	mutex_unlock(&syncs_lock);
}

static struct pool *pool_for(const struct kloom_io *io)
{
	const struct inode *inode = file_inode(io->file);
	dev_t device = S_ISBLK(inode->i_mode) ? inode->i_rdev : inode->i_sb->s_dev;
	struct pool *pool;

	list_for_each_entry(pool, &pools, link)
		if (pool->runtime == io->waker.runtime && pool->device == device)
			return pool;
	pool = nr_pools < MAX_POOLS ? kzalloc(sizeof(*pool), GFP_KERNEL_ACCOUNT) : NULL;
	if (!pool)
		return NULL;
	pool->runtime = io->waker.runtime;
	pool->device = device;
	INIT_LIST_HEAD(&pool->waiting);
	INIT_LIST_HEAD(&pool->unflushed);
	INIT_WORK(&pool->flushing, flush_waiting_files);
	list_add(&pool->link, &pools);
	nr_pools++;
	return pool;
}

static struct synced_file *synced_file_for(const struct kloom_io *io)
{
	struct synced_file *synced;

	hash_for_each_possible(synced_files, synced, link, (unsigned long)io->file)
		if (synced->file == io->file)
			return synced;
	synced = kzalloc(sizeof(*synced), GFP_KERNEL_ACCOUNT);
	if (synced)
		synced->pool = pool_for(io);
	if (!synced || !synced->pool) {
		kfree(synced);
		return NULL;
	}
	synced->file = io->file;
	INIT_LIST_HEAD(&synced->ios);
	INIT_WORK(&synced->work, sync_file);
	hash_add(synced_files, &synced->link, (unsigned long)synced->file);
	line_up(synced);
	return synced;
}

/* If memory or pools have run out, this returns -ENOTBLK and the caller's thread makes the sync. */
long kloom_sync_begin(struct kloom_io *io)
{
	struct synced_file *synced;

	mutex_lock(&syncs_lock);
	synced = synced_file_for(io);
	if (synced) {
		io->is_in_flight = true;
		list_add_tail(&io->link, &synced->ios);
		put_to_work(synced->pool);
	}
	mutex_unlock(&syncs_lock);
	return synced ? KLOOM_IN_FLIGHT : -ENOTBLK;
}

int __init kloom_syncs_init(void)
{
	workers = alloc_workqueue("kloom_sync", WQ_UNBOUND, WQ_MAX_ACTIVE);
	return workers ? 0 : -ENOMEM;
}

void kloom_syncs_exit(void)
{
	destroy_workqueue(workers);
}
