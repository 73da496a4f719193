/* SPDX-License-Identifier: MIT */
/* What the calls on descriptors share. */
#ifndef KLOOM_IO_H
#define KLOOM_IO_H

#include <netinet/in.h>
#include <sys/stat.h>

#include "userlib/base/race.h"
#include "userlib/base/socket.h"
#include "userlib/base/step.h"
#include "userlib/core/end.h"

/* A system call that needs a descriptor to be ready. */
struct kloom__io {
	int fd;
	short event; /* what it needs, as for poll(2) */
	int64_t deadline;
	/* The call may leave the event for other tasks, so it does not wait exclusively. */
	bool leaves_event;
	/*
	 * Set if the descriptor may poll as ready and still give EAGAIN. It is then called in place
	 * of the wait.
	 */
	int (*pause)(const struct kloom__io *io);
	int ready; /* what the last wait gave */
};

/* The bits that are ready, once there are any, or an error. */
int kloom__io_await(const struct kloom__io *io);

/* poll(2) with no wait: the bits that are ready, or an error. */
int kloom__poll_now(int fd, short events);

/*
 * As kloom_wait_fd(), but gives 0 once @period has passed. It is for a change that no poll reports.
 */
int kloom__wait_fd_briefly(int fd, short events, int64_t period, int64_t deadline);

/*
 * The inode's number, which tells a file from a later file with the same descriptor. 0 if fd is not
 * open.
 */
static inline ino_t kloom__inode_of(int fd)
{
	struct stat status = { 0 };

	kloom__syscall(SYS_fstat, fd, &status);
	return status.st_ino;
}

/*
 * Only on such a socket may a transfer be cut into steps. SCTP keeps records even as SOCK_STREAM.
 */
static inline bool kloom__is_byte_stream(int fd)
{
	return kloom__socket_option(fd, SO_TYPE) == SOCK_STREAM &&
	       kloom__socket_option(fd, SO_PROTOCOL) != IPPROTO_SCTP;
}

#endif /* KLOOM_IO_H */
