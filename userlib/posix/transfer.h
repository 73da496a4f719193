/* SPDX-License-Identifier: MIT */
/* A read or a write that blocks, made of tries that do not and waits between them. */
#ifndef KLOOM_POSIX_TRANSFER_H
#define KLOOM_POSIX_TRANSFER_H

#include <sys/uio.h>

#include "wait.h"

struct transfer {
	int fd;
	short event; /* POLLIN or POLLOUT */
	int flags; /* of a socket's call */
	bool is_whole; /* it goes on until all has moved */
	/* Gives a negative errno. Unless it blocks, -EAGAIN for a call that would. */
	long (*attempt)(struct transfer *transfer, bool blocks);

	/* What is left: the caller's at first. A buffer that has partly moved comes alone. */
	struct msghdr *message;
	struct msghdr remainder;
	struct iovec part;
	struct iovec *later;
	size_t nr_later;
	size_t done;
};

long attempt_on_socket(struct transfer *transfer, bool blocks);

/* Gives a count or a negative errno. */
long carry_out(struct transfer *transfer);

/* For what is no socket. It sets the attempt. */
long transfer_on_file(struct transfer *transfer);

/* Whether a socket's call goes on after this result of a wait. If not, that becomes its error. */
bool goes_on(long *result, int fd, short event);

#endif /* KLOOM_POSIX_TRANSFER_H */
