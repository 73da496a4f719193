/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A read, write or sync that waits for storage with no thread. Linux cannot take one back, so a
 * io that its owner has given up lives on until the device answers.
 */
#ifndef _KLOOM_STORAGE_IO_H
#define _KLOOM_STORAGE_IO_H

#include <linux/fs.h>
#include <linux/list_bl.h>
#include <linux/pagemap.h>
#include <linux/uio.h>

#include "sched/waker.h"

/* In place of a result: the waker will be told when it is worth trying again. */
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

struct kloom_file_transfer {
	struct kiocb iocb;
	struct wait_page_queue page;
	struct iov_iter rest;
	struct iovec one_part, *parts; /* those are allocated, unless they are that one */
	loff_t start;
	size_t done; /* by a buffered read; or as much as a direct transfer has moved the position */
	int flags; /* for the kiocb, which each try may change */
	bool moves_position;
	bool is_pieced; /* from more than one try */
};

struct kloom_io {
	struct file *file; /* held; whoever exchanges it for NULL lets it go */
	const struct mm_struct *mm; /* its owner's, once it has been in flight; only ever compared */
	struct hlist_bl_node by_mm;
	atomic_t *nr_abandoned; /* in which it counts, if it is */
	u8 operation;
	bool is_concluded; /* its owner has seen the result */

	spinlock_t lock; /* guards these four */
	bool is_in_flight;
	bool is_abandoned;
	long result; /* of a direct transfer or a sync */
	struct kloom_waker waker;

	union {
		struct kloom_file_transfer transfer;
		struct list_head link; /* of a sync, under the lock in sync.c */
	};
	struct work_struct disposal;
};

/* This uses up the reference to the file, unless it gives NULL. */
struct kloom_io *kloom_io_new(struct file *file, unsigned int operation,
					const struct kloom_waker *waker);
void kloom_io_register(struct kloom_io *io);
void kloom_io_end(struct kloom_io *io);

/* For any context. The I/O may be gone afterwards. */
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
