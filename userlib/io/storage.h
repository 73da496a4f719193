/* SPDX-License-Identifier: MIT */
/* Regular files and block devices, which have no event to poll for. */
#ifndef KLOOM_STORAGE_H
#define KLOOM_STORAGE_H

#include <sys/stat.h>
#include <sys/uio.h>

#include "userlib/backend/backend.h"

static inline bool kloom__is_storage_type(mode_t type)
{
	return S_ISREG(type) || S_ISBLK(type) || S_ISDIR(type);
}

bool kloom__is_storage(int fd);

/* For a task that may wait, whose flags it adds. -ENOTBLK leaves the system call to the caller. */
long kloom__storage_request(struct kloom__storage_args *args);

/* Writes what follows the first *done bytes of the parts, whatever the deadline or a cancel say. */
int kloom__finish_write(int fd, const struct iovec *parts, int count, int64_t offset, size_t *done);

#endif /* KLOOM_STORAGE_H */
