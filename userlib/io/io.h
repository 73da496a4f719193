/* SPDX-License-Identifier: MIT */
/* Descriptors that the module does not read or write itself. */
#ifndef KLOOM_IO_H
#define KLOOM_IO_H

#include "userlib/base/record.h"

/* A system call that uses up what is ready on a descriptor. */
struct kloom__io {
	int fd;
	short event; /* POLLIN or POLLOUT */
	int64_t deadline;
	long (*call)(struct kloom__io *io);
};

/* Waits in line with others that will use up the event. 0 once it is there. */
int kloom__io_await(const struct kloom__io *io);

/* poll(2) with no wait: the bits that are ready, or an error. */
int kloom__poll_now(int fd, short events);

void kloom__turns_init(void);

/* For a call that has no way not to block: makes it only if it will not, or gives -EAGAIN. */
long kloom__io_call_if_ready(struct kloom__io *io);

ssize_t kloom__file_transfer(int fd, short event, void *buffer, size_t size, int64_t deadline);

#endif /* KLOOM_IO_H */
