/* SPDX-License-Identifier: GPL-2.0-only */
/* What a task's requests and caught calls both use to wait for storage. */
#ifndef _KLOOM_STORAGE_H
#define _KLOOM_STORAGE_H

#include "storage/request.h"

bool kloom_storage_would_wait(struct file *file, const struct kloom_storage_call *call);

/*
 * This uses up the reference to the file. -ENOTBLK means that nothing was done, and that the system
 * call should be made. After KLOOM_IN_FLIGHT, *request is set, and the caller must end it.
 */
long kloom_storage_begin(struct kloom_request **request, struct file *file,
			 const struct kloom_storage_call *call, const struct kloom_waker *waker);

/* After a wake, which may be a stale one. */
long kloom_storage_resume(struct kloom_request *request);

/* Goes on with a thread until there is a result. */
long kloom_storage_block(struct kloom_request *request);

/* Whether its owner may leave before it completes, and have the buffer back. */
static inline bool kloom_storage_can_be_left(const struct kloom_request *request)
{
	return kloom_is_sync(request->operation) || !(request->transfer.flags & IOCB_DIRECT);
}

#endif /* _KLOOM_STORAGE_H */
