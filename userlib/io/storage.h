/* SPDX-License-Identifier: MIT */
/* Regular files and block devices, which have no event to poll for. */
#ifndef KLOOM_STORAGE_H
#define KLOOM_STORAGE_H

#include <sys/stat.h>
#include <sys/uio.h>

#include "userlib/backend/backend.h"
#include "userlib/core/end.h"

static inline bool kloom__is_storage_type(mode_t type)
{
	return S_ISREG(type) || S_ISBLK(type) || S_ISDIR(type);
}

bool kloom__is_storage(int fd);

/*
 * Has the back end serve the request, for a caller that has passed kloom__may_wait(). After
 * -ENOTBLK the caller must make the system call itself.
 */
static inline long kloom__storage_request(const struct kloom__task *caller,
					  struct kloom__storage_args *args)
{
	args->flags |= kloom__wait_flags(caller);
	return kloom__die_if_killed(kloom__restarting(kloom__backend->storage(args)));
}

/*
 * Writes what follows the first *done bytes of the parts, in spite of any deadline, cancel or kill,
 * since a write to storage is never torn. The caller must ask kloom__is_storage() right after its
 * first write: after a wait, the number may be another file's.
 */
int kloom__finish_write(int fd, const struct iovec *parts, int count, int64_t offset, size_t *done);

#endif /* KLOOM_STORAGE_H */
