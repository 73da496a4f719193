/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A short cut for a read that finds all its bytes in the page cache. Setting up a struct kloom_io
 * would add 6% to such a read.
 */
#ifndef _KLOOM_STORAGE_CACHED_H
#define _KLOOM_STORAGE_CACHED_H

#include <linux/fsnotify.h>
#include <linux/sched/xacct.h>

#include "base/compat.h"

static __always_inline void kloom_lock_position(struct file *file)
{
	if (file->f_mode & FMODE_ATOMIC_POS)
		mutex_lock(&file->f_pos_lock);
}

static __always_inline void kloom_unlock_position(struct file *file)
{
	if (file->f_mode & FMODE_ATOMIC_POS)
		mutex_unlock(&file->f_pos_lock);
}

/* Notifies inotify and updates /proc/PID/io, as read(2) does. */
static __always_inline void kloom_report_read(struct file *file, long count)
{
	fsnotify_access(file);
	add_rchar(current, count);
	inc_syscr(current);
}

static __always_inline bool kloom_may_be_cached(const struct file *file)
{
	return kloom_file_tells_of_pages(file) && !(READ_ONCE(file->f_iocb_flags) & IOCB_DIRECT) &&
	       (file->f_mode & (FMODE_READ | FMODE_PREAD)) == (FMODE_READ | FMODE_PREAD);
}

/*
 * Reads only if all the bytes are cached. An offset of -1 stands for the file's position. A result
 * of 0 means that the caller has to make the read with an I/O after all, but need not ask the
 * security modules again.
 */
static __always_inline long kloom_read_cached(struct file *file, void __user *buffer, u32 size,
					      loff_t offset)
{
	struct kiocb iocb = { .ki_filp = file, .ki_flags = IOCB_NOIO, .ki_pos = offset };
	struct iov_iter iter __uninitialized;
	struct iovec part __uninitialized;
	long count;

	if (offset < 0) {
		kloom_lock_position(file);
		iocb.ki_pos = file->f_pos;
	}
	count = rw_verify_area(READ, file, &iocb.ki_pos, size);
	if (likely(!count) && !kloom_import_buffer(READ, buffer, size, &part, &iter)) {
		count = file->f_op->read_iter(&iocb, &iter);
		if (count != size &&
		    (count < 0 || iocb.ki_pos < i_size_read(file->f_mapping->host)))
			count = 0;
	}
	if (offset < 0) {
		if (count > 0)
			file->f_pos = iocb.ki_pos;
		kloom_unlock_position(file);
	}
	if (count > 0)
		kloom_report_read(file, count);
	return count;
}

#endif /* _KLOOM_STORAGE_CACHED_H */
