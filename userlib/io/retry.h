/* SPDX-License-Identifier: MIT */
/* Making a system call that does not block into a call that waits, by the library's rules. */
#ifndef KLOOM_EXTRA_ATTEMPT_H
#define KLOOM_EXTRA_ATTEMPT_H

#include <kloom.h>

#include "userlib/base/step.h"

/* The result of a libc call that gives -1 on failure, or its negative errno. Keeps errno. */
#define KLOOM__LIBC(call)                                         \
	({                                                        \
		int saved_errno_ = errno;                         \
		long result_;                                     \
                                                                  \
		do {                                              \
			result_ = (call);                         \
			result_ = result_ < 0 ? -errno : result_; \
		} while (result_ == -EINTR);                      \
		errno = saved_errno_;                             \
		result_;                                          \
	})

/* Does what any wait does on entry: fails a cancelled caller or a thread, and ends a killed task. */
static inline int kloom__may_wait(void)
{
	return kloom_write_all(-1, NULL, 0, NULL, KLOOM_NEVER);
}

/* malloc() that keeps errno. */
void *kloom__allocate(size_t size);

/* Calls @attempt until it gives anything but -EAGAIN, and waits for @events in between. */
ssize_t kloom__attempt(ssize_t (*attempt)(int fd, void *arg), int fd, void *arg, short events,
		       int64_t deadline);

#endif
