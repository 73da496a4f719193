/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An I/O is a read, write or sync that waits for storage without blocking a thread. Linux cannot
 * cancel these operations, so an I/O that its owner has given up lives on until the device answers.
 */
#ifndef _KLOOM_STORAGE_IO_H
#define _KLOOM_STORAGE_IO_H

#include <linux/fs.h>
#include <linux/list_bl.h>
#include <linux/pagemap.h>
#include <linux/uio.h>

#include "sched/waker.h"

/* Returned in place of a result: the I/O's waker will be woken when it is worth trying again. */
#define KLOOM_IN_FLIGHT (-EIOCBQUEUED)

/* What a caller asks for. The fields are as in struct kloom_ioc_storage. */
struct kloom_storage_call {
	u32 operation;
	bool is_vector;
	bool is_permitted; /* security modules have been asked already */
	void __user *buffer;
	size_t size;
	loff_t offset;
};

/* The state of a read or a write, which lasts across its tries. */
struct kloom_file_transfer {
	struct kiocb iocb;
	struct wait_page_queue page; /* a buffered read's entry on a page's wait queue */
	struct iov_iter rest; /* the part of the buffer that has yet to be transferred */
	struct iovec one_part, *parts; /* parts is allocated, unless it points to one_part */
	loff_t start; /* the offset in the file */
	size_t done; /* bytes read so far; for a direct transfer, bytes claimed of the position */
	int flags; /* a copy of the kiocb's flags, since each try may change those */
	bool moves_position; /* the transfer uses the file's position */
	bool is_pieced; /* the bytes were read in more than one try */
};

struct kloom_io {
	struct file *file; /* held; whoever exchanges it for NULL drops the reference */
	const struct mm_struct *mm; /* its owner's, once it has been in flight; only compared */
	struct hlist_bl_node by_mm;
	atomic_t *nr_abandoned; /* the user's counter, which counts the I/O if it is abandoned */
	u8 operation;
	bool is_concluded; /* its owner has seen the result */

	spinlock_t lock; /* guards the next four fields */
	bool is_in_flight;
	bool is_abandoned;
	long result; /* of a direct transfer or a sync */
	struct kloom_waker waker;

	union {
		struct kloom_file_transfer transfer;
		struct list_head link; /* a sync's place in its file's list, under syncs_lock */
	};
	struct work_struct disposal;
};

/* The I/O takes over the caller's reference to the file, unless this returns NULL. */
struct kloom_io *kloom_io_new(struct file *file, unsigned int operation,
			      const struct kloom_waker *waker);
void kloom_io_register(struct kloom_io *io);
void kloom_io_end(struct kloom_io *io);

/* May be called from any context. The I/O may have been freed by the time that this returns. */
void kloom_io_complete(struct kloom_io *io, long result);

bool kloom_io_is_in_flight(struct kloom_io *io);
int kloom_io_sleep(struct kloom_io *io);

void kloom_io_drain(const struct mm_struct *mm);
void kloom_io_exit(void);

static inline bool kloom_is_storage(const struct file *file)
{
	return S_ISREG(file_inode(file)->i_mode) || S_ISBLK(file_inode(file)->i_mode);
}

static inline bool kloom_is_sync(unsigned int operation)
{
	return operation == KLOOM_STORAGE_SYNC || operation == KLOOM_STORAGE_SYNC_DATA;
}

#endif /* _KLOOM_STORAGE_IO_H */
