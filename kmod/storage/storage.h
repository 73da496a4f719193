/* SPDX-License-Identifier: GPL-2.0-only */
/* What a task's ios and caught calls both use to wait for storage. */
#ifndef _KLOOM_STORAGE_H
#define _KLOOM_STORAGE_H

#include "storage/io.h"

bool kloom_storage_would_wait(struct file *file, const struct kloom_storage_call *call);

/*
 * This uses up the reference to the file. -ENOTBLK means that nothing was done, and that the system
 * call should be made. After KLOOM_IN_FLIGHT, *io is set, and the caller must end it.
 */
long kloom_storage_begin(struct kloom_io **io, struct file *file,
			 const struct kloom_storage_call *call, const struct kloom_waker *waker);

/* After a wake, which may be a stale one. */
long kloom_storage_resume(struct kloom_io *io);

/* Goes on with a thread until there is a result. */
long kloom_storage_block(struct kloom_io *io);

/* Whether its owner may leave before it completes, and have the buffer back. */
static inline bool kloom_storage_can_be_left(const struct kloom_io *io)
{
	return kloom_is_sync(io->operation) || !(io->transfer.flags & IOCB_DIRECT);
}

#endif /* _KLOOM_STORAGE_H */
