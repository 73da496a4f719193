/* SPDX-License-Identifier: GPL-2.0-only */
/* Pairs of descriptors with small buffers. What is written to the second comes out of the first. */
#ifndef SELFTESTS_POSIX_CONNECTIONS_H
#define SELFTESTS_POSIX_CONNECTIONS_H

#include <poll.h>

#include "posix.h"

/* More than any of these pairs holds. */
#define TOO_MUCH (128 << 10)

static inline void shrink(int fd, int buffer)
{
	CHECK_SYS(setsockopt(fd, SOL_SOCKET, buffer, &(int){ 8192 }, sizeof(int)));
}

static inline void small_pipe(int fds[2])
{
	open_pipe(fds);
	CHECK_SYS(fcntl(fds[0], F_SETPIPE_SZ, 4096));
}

static inline void small_unix_pair(int fds[2])
{
	unix_pair(fds);
	shrink(fds[1], SO_SNDBUF);
}

static inline int small_listener(void)
{
	struct sockaddr_in address;
	int listener = tcp_socket();

	shrink(listener, SO_RCVBUF);
	bind_loopback(listener, &address);
	CHECK_SYS(listen(listener, 4));
	return listener;
}

static inline int connect_to(int listener)
{
	int fd = tcp_socket();
	struct sockaddr_in address;
	socklen_t size = sizeof(address);

	shrink(fd, SO_SNDBUF);
	CHECK_SYS(getsockname(listener, (struct sockaddr *)&address, &size));
	CHECK_SYS(connect(fd, (struct sockaddr *)&address, size));
	return fd;
}

static inline void small_tcp_pair(int fds[2])
{
	int listener = small_listener();

	fds[1] = connect_to(listener);
	fds[0] = CHECK_SYS(accept(listener, NULL, NULL));
	close(listener);
}

static inline bool is_readable(int fd)
{
	return CHECK_SYS(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0));
}

/* Reads to the end of the stream, and gives the count. */
static inline size_t drain(int fd)
{
	char block[16384];
	size_t total = 0;
	ssize_t count;

	while ((count = CHECK_SYS(read(fd, block, sizeof(block)))))
		total += count;
	return total;
}

#endif
