/* SPDX-License-Identifier: MIT */
/* Turns a system call that does not block into a call that waits, with a deadline and a cancel. */
#ifndef KLOOM_RETRY_H
#define KLOOM_RETRY_H

#include "io.h"

/*
 * Calls attempt until it gives neither -EAGAIN nor -EINTR. After -EAGAIN it first waits for the
 * event.
 */
long kloom__io_retry(struct kloom__io *io, long (*attempt)(struct kloom__io *io));

/*
 * The whole of a public call: the check for a cancel, and then that loop. attempt must never block.
 */
ssize_t kloom__attempt(ssize_t (*attempt)(int fd, void *arg), int fd, void *arg, short events,
		       int64_t deadline);

/* The same with a single try, so the result may be -EAGAIN. */
ssize_t kloom__attempt_once(ssize_t (*attempt)(int fd, void *arg), int fd, void *arg, short events);

#endif /* KLOOM_RETRY_H */
