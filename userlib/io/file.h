/* SPDX-License-Identifier: MIT */
/* Reads (POLLIN) and writes (POLLOUT) of what is not a socket. */
#ifndef KLOOM_FILE_H
#define KLOOM_FILE_H

#include <stdint.h>
#include <sys/uio.h>

ssize_t kloom__file_transfer(int fd, short event, void *buffer, size_t size, int64_t deadline);

/* The parts must hold at least one byte. */
ssize_t kloom__file_transfer_parts(int fd, short event, const struct iovec *parts, int count,
				   int64_t deadline);

#endif /* KLOOM_FILE_H */
