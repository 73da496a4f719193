// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads of files and block devices, and direct writes. A buffered read gets a callback when the
 * page that it lacks is unlocked, and its owner then goes on reading; nobody but the owner touches
 * the buffer. In a direct transfer, the device uses the buffer until the transfer completes.
 */
#include <linux/magic.h>

#include "storage/cached.h"
#include "storage/transfer.h"

static bool is_direct(const struct file *file)
{
	return READ_ONCE(file->f_iocb_flags) & IOCB_DIRECT;
}

static loff_t size_of(const struct file *file)
{
	return i_size_read(file->f_mapping->host);
}

/*
 * A read of a file that offers no callback is served all the same. It blocks the thread, as the
 * system call would, but saves a second kernel entry.
 */
bool kloom_file_transfer_is_served(struct file *file, const struct kloom_storage_call *call)
{
	bool writes = call->operation == KLOOM_STORAGE_WRITE;
	fmode_t needed = writes ? FMODE_WRITE | FMODE_PWRITE : FMODE_READ | FMODE_PREAD;

	if (!kloom_is_storage(file) || (file->f_mode & needed) != needed)
		return false;
	/*
	 * FUSE treats an asynchronous transfer differently: it trusts a cached size, and skips
	 * O_SYNC.
	 */
	if (file_inode(file)->i_sb->s_magic == FUSE_SUPER_MAGIC)
		return false;
	if (writes)
		return file->f_op->write_iter && is_direct(file) && !(file->f_flags & O_APPEND);
	if (call->operation == KLOOM_STORAGE_FETCH)
		return kloom_file_tells_of_pages(file) && !is_direct(file) &&
		       !IS_DAX(file_inode(file));
	/* A regular file without a size may be a stream of the kernel's, such as /proc/kmsg. */
	return file->f_op->read_iter && (kloom_file_tells_of_pages(file) || size_of(file));
}

/*
 * Returns the offset at which the cached folio with this byte ends, or 0 if the byte is not cached.
 */
static loff_t cached_until(struct file *file, loff_t position)
{
	struct folio *folio = filemap_get_folio(file->f_mapping, position >> PAGE_SHIFT);
	loff_t end;

	if (IS_ERR_OR_NULL(folio))
		return 0;
	end = folio_test_uptodate(folio) ? folio_pos(folio) + folio_size(folio) : 0;
	folio_put(folio);
	return end;
}

/*
 * Guesses from the first and the last page of the range, or for a vector from the first page alone.
 * This does not sleep.
 */
bool kloom_file_transfer_would_wait(struct file *file, const struct kloom_storage_call *call)
{
	/* If the position is changing just now, the worst outcome is a wrong guess. */
	loff_t start = call->offset < 0 ? data_race(file->f_pos) : call->offset;
	loff_t size = size_of(file), cached;
	size_t count = call->is_vector ? 1 : call->size;

	if (is_direct(file))
		return true;
	if (!kloom_file_tells_of_pages(file) || start < 0 || start >= size)
		return false;
	count = min_t(u64, count, size - start);
	cached = cached_until(file, start);
	return !cached || (cached < start + count && !cached_until(file, start + count - 1));
}

static int page_unlocked(struct wait_queue_entry *entry, unsigned int mode, int sync, void *key)
{
	struct kloom_io *io = container_of(entry, struct kloom_io, transfer.page.wait);

	if (!wake_page_match(&io->transfer.page, key))
		return 0;
	list_del_init(&entry->entry);
	kloom_io_complete(io, 0);
	return 1;
}

/*
 * Makes one try. The completion may run before the file's method returns, so the I/O is marked as
 * in flight first. No completion comes if the method has a result at once.
 */
static __always_inline long call_file(struct kloom_io *io, bool writes)
{
	struct kloom_file_transfer *transfer = &io->transfer;
	const struct file_operations *ops = io->file->f_op;
	long result;

	transfer->iocb.ki_pos = transfer->start + transfer->done;
	transfer->iocb.ki_flags = transfer->flags;
	io->is_in_flight = true;
	result = (writes ? ops->write_iter : ops->read_iter)(&transfer->iocb, &transfer->rest);
	if (result != KLOOM_IN_FLIGHT)
		io->is_in_flight = false;
	return result;
}

/*
 * With IOCB_WAITQ, a read stops short at a page that has not arrived. read(2) does not stop there,
 * so this tries again until the buffer is full or the file ends.
 */
static __always_inline long read_on(struct kloom_io *io)
{
	struct kloom_file_transfer *transfer = &io->transfer;

	for (;;) {
		long count = call_file(io, false);
		bool is_told = transfer->flags & IOCB_WAITQ;

		if (count == KLOOM_IN_FLIGHT)
			return count;
		/* No callback will come, as after a disk error, so the thread has to block. */
		if (unlikely(count == -EAGAIN) && is_told) {
			transfer->flags &= ~IOCB_WAITQ;
			continue;
		}
		if (count <= 0)
			return (long)transfer->done ?: count;
		transfer->is_pieced = transfer->done;
		transfer->done += count;
		if (!iov_iter_count(&transfer->rest) || !is_told ||
		    transfer->iocb.ki_pos >= size_of(io->file))
			return transfer->done;
	}
}

static void start_again(struct kloom_file_transfer *transfer)
{
	iov_iter_revert(&transfer->rest, transfer->done);
	transfer->done = 0;
}

/*
 * XFS, unlike other file systems, promises that no write lands in the middle of a read. So a read
 * that took several tries is made again in one. All its pages should be cached by now.
 */
static noinline long read_in_one_piece(struct kloom_io *io, long result)
{
	if (file_inode(io->file)->i_sb->s_magic != XFS_SUPER_MAGIC ||
	    io->operation != KLOOM_STORAGE_READ)
		return result;
	start_again(&io->transfer);
	io->transfer.flags &= ~IOCB_WAITQ;
	return read_on(io);
}

/*
 * The file's position moves only when the whole read is done, so a read that is given up has
 * consumed nothing. If another caller has moved the position meanwhile, the read begins again from
 * there.
 */
static long read_buffered(struct kloom_io *io)
{
	struct kloom_file_transfer *transfer = &io->transfer;
	struct file *file = io->file;
	long result;

	if (transfer->moves_position && unlikely(file->f_pos != transfer->start)) {
		start_again(transfer);
		transfer->start = file->f_pos;
	}
	result = read_on(io);
	if (result > 0 && unlikely(transfer->is_pieced))
		result = read_in_one_piece(io, result);
	if (transfer->moves_position && result > 0)
		file->f_pos = transfer->start + result;
	return result;
}

static void end_direct_write(struct file *file)
{
	if (!S_ISREG(file_inode(file)->i_mode))
		return;
	__sb_writers_acquired(file_inode(file)->i_sb, SB_FREEZE_WRITE);
	file_end_write(file);
}

/*
 * Keeps the file system from being frozen during a direct write. Another thread will end that
 * protection, so lockdep is told that this thread no longer has it.
 */
static void begin_direct_write(struct file *file)
{
	if (!S_ISREG(file_inode(file)->i_mode))
		return;
	file_start_write(file);
	__sb_writers_release(file_inode(file)->i_sb, SB_FREEZE_WRITE);
}

static void direct_completed(struct kiocb *iocb, long result)
{
	struct kloom_io *io = container_of(iocb, struct kloom_io, transfer.iocb);

	if (io->operation == KLOOM_STORAGE_WRITE)
		end_direct_write(io->file);
	kloom_io_complete(io, result);
}

/*
 * A direct transfer cannot be made again, so it moves the file's position past its range at once.
 */
static noinline long submit_direct(struct kloom_io *io)
{
	struct kloom_file_transfer *transfer = &io->transfer;
	bool writes = io->operation == KLOOM_STORAGE_WRITE;
	loff_t expected = iov_iter_count(&transfer->rest);
	struct file *file = io->file;
	long result;

	transfer->iocb.ki_complete = direct_completed;
	if (writes) {
		transfer->flags |= IOCB_WRITE;
		begin_direct_write(file);
	} else {
		expected = clamp(size_of(file) - transfer->start, 0LL, expected);
	}
	result = call_file(io, writes);
	if (writes && result != KLOOM_IN_FLIGHT)
		end_direct_write(file);
	transfer->done = result == KLOOM_IN_FLIGHT ? expected : max(result, 0L);
	if (transfer->moves_position)
		file->f_pos = transfer->start + transfer->done;
	return result;
}

/*
 * If the transfer was short, this moves the file's position back over the unused part of its range,
 * unless another caller has moved the position since.
 */
static long conclude_direct(struct kloom_io *io)
{
	const struct kloom_file_transfer *transfer = &io->transfer;
	struct file *file = io->file;

	/*
	 * After an asynchronous write, a block device does not drop pages that were cached
	 * meanwhile.
	 */
	if (S_ISBLK(file_inode(file)->i_mode) && transfer->flags & IOCB_WRITE && io->result > 0)
		invalidate_inode_pages2_range(file->f_mapping, transfer->start >> PAGE_SHIFT,
					      (transfer->start + io->result - 1) >> PAGE_SHIFT);
	if (transfer->moves_position && file->f_pos == transfer->start + transfer->done)
		file->f_pos = transfer->start + max(io->result, 0L);
	return io->result;
}

static void lock_position(const struct kloom_io *io)
{
	if (io->transfer.moves_position)
		kloom_lock_position(io->file);
}

static void unlock_position(const struct kloom_io *io)
{
	if (io->transfer.moves_position)
		kloom_unlock_position(io->file);
}

static __always_inline long report(const struct kloom_io *io, long result)
{
	if (result <= 0)
		return result;
	if (io->operation == KLOOM_STORAGE_READ) {
		kloom_report_read(io->file, result);
	} else if (io->operation == KLOOM_STORAGE_WRITE) {
		fsnotify_modify(io->file);
		add_wchar(current, result);
		inc_syscw(current);
	}
	return result;
}

static __always_inline bool import(struct kloom_file_transfer *transfer,
				   const struct kloom_storage_call *call)
{
	int direction = call->operation == KLOOM_STORAGE_WRITE ? WRITE : READ;

	transfer->parts = &transfer->one_part;
	if (unlikely(call->operation == KLOOM_STORAGE_FETCH)) {
		iov_iter_discard(&transfer->rest, READ, min_t(size_t, call->size, MAX_RW_COUNT));
		return true;
	}
	if (likely(!call->is_vector))
		return call->size <= MAX_RW_COUNT &&
		       !kloom_import_buffer(direction, call->buffer, call->size,
					    &transfer->one_part, &transfer->rest);
	return import_iovec(direction, call->buffer, min_t(size_t, call->size, UINT_MAX), 1,
			    &transfer->parts, &transfer->rest) >= 0;
}

/* For odd arguments this returns -ENOTBLK, and the system call then gives the right answer. */
long kloom_file_transfer_begin(struct kloom_io *io, const struct kloom_storage_call *call)
{
	struct kloom_file_transfer *transfer = &io->transfer;
	bool writes = call->operation == KLOOM_STORAGE_WRITE;
	struct file *file = io->file;
	long result;

	if (unlikely(!import(transfer, call) || !iov_iter_count(&transfer->rest)))
		return -ENOTBLK;
	init_sync_kiocb(&transfer->iocb, file);
	transfer->flags = transfer->iocb.ki_flags;
	/* Another thread may have changed the file's flags since they were looked at. */
	if (unlikely(call->operation != KLOOM_STORAGE_READ) &&
	    (transfer->flags & (IOCB_DIRECT | (writes ? IOCB_APPEND : 0))) !=
		    (writes ? IOCB_DIRECT : 0))
		return -ENOTBLK;
	if (!(transfer->flags & IOCB_DIRECT) && kloom_file_tells_of_pages(file)) {
		init_waitqueue_func_entry(&transfer->page.wait, page_unlocked);
		INIT_LIST_HEAD(&transfer->page.wait.entry);
		transfer->iocb.ki_waitq = &transfer->page;
		transfer->flags |= IOCB_WAITQ;
	}
	transfer->moves_position = call->offset < 0;
	transfer->done = 0;

	lock_position(io);
	transfer->start = transfer->moves_position ? file->f_pos : call->offset;
	result = call->is_permitted ? 0 :
				      rw_verify_area(writes ? WRITE : READ, file, &transfer->start,
						     iov_iter_count(&transfer->rest));
	if (likely(!result))
		result = transfer->flags & IOCB_DIRECT ? submit_direct(io) : read_buffered(io);
	unlock_position(io);
	return report(io, result);
}

/* Call only when the I/O is no longer in flight. */
long kloom_file_transfer_resume(struct kloom_io *io)
{
	long result;

	lock_position(io);
	result = io->transfer.flags & IOCB_DIRECT ? conclude_direct(io) : read_buffered(io);
	unlock_position(io);
	return report(io, result);
}
