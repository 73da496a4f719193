/* SPDX-License-Identifier: MIT */
/* Making a system call that does not block into a call that waits, by the library's rules. */
#ifndef KLOOM_RETRY_H
#define KLOOM_RETRY_H

#include "io.h"

/* Calls attempt for as long as it gives -EAGAIN, which waits for the event first, or -EINTR. */
long kloom__io_retry(struct kloom__io *io, long (*attempt)(struct kloom__io *io));

/* A whole public call on that loop, for an attempt that never blocks. */
ssize_t kloom__attempt(ssize_t (*attempt)(int fd, void *arg), int fd, void *arg, short events,
		       int64_t deadline);

/* The same with one try, whose -EAGAIN is the result. */
ssize_t kloom__attempt_once(ssize_t (*attempt)(int fd, void *arg), int fd, void *arg, short events);

#endif /* KLOOM_RETRY_H */
