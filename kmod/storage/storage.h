/* SPDX-License-Identifier: GPL-2.0-only */
/* How requests and intercepted system calls both wait for storage. */
#ifndef _KLOOM_STORAGE_H
#define _KLOOM_STORAGE_H

#include "storage/io.h"

bool kloom_storage_would_wait(struct file *file, const struct kloom_storage_call *call);

/*
 * Begins an I/O, and consumes the reference to the file. -ENOTBLK means that nothing was done, and
 * that the ordinary system call should be made. After KLOOM_IN_FLIGHT, *io is set, and the caller
 * must end it with kloom_io_end().
 */
long kloom_storage_begin(struct kloom_io **io, struct file *file,
			 const struct kloom_storage_call *call, const struct kloom_waker *waker);

/* Call after a wake, which may be stale. Returns the I/O's result, or KLOOM_IN_FLIGHT again. */
long kloom_storage_resume(struct kloom_io *io);

/* Blocks the calling thread until the I/O has a result. */
long kloom_storage_block(struct kloom_io *io);

/*
 * Whether the owner may leave before the I/O completes. It may not leave a direct transfer, since
 * the device is still using the buffer.
 */
static inline bool kloom_storage_can_be_left(const struct kloom_io *io)
{
	return kloom_is_sync(io->operation) || !(io->transfer.flags & IOCB_DIRECT);
}

#endif /* _KLOOM_STORAGE_H */
