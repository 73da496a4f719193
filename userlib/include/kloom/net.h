/* SPDX-License-Identifier: MIT */
/* Sockets by name, and more ways to move bytes. Errors not listed are the system call's. */
#ifndef KLOOM_NET_API_H
#define KLOOM_NET_API_H

#include <sys/uio.h>

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * A name is "HOST:PORT", "[IPV6]:PORT" or ":PORT"; or, for a Unix socket, a path with a slash in
 * it or "@ABSTRACT". -EINVAL: none of those. -ENXIO: no such host or service. -EAGAIN: the name
 * server did not answer. The deadline holds whatever the resolver does. config may be NULL.
 */

#define KLOOM_REUSE_PORT (1U << 8) /* several listeners may share the port */
#define KLOOM_NAGLE (1U << 9) /* do not set TCP_NODELAY */

struct kloom_net_config {
	int type; /* as for socket(2), and may include SOCK_NONBLOCK; default SOCK_STREAM */
	int family; /* AF_INET or AF_INET6; default: either */
	int backlog; /* default: the most that the system allows */
	unsigned int flags;
	int64_t attempt_delay; /* before the next address is tried as well; default 250 ms */
	unsigned int reserved[10];
};

struct kloom_address {
	struct sockaddr_storage storage;
	socklen_t size;
};

/* Waits. Fills in up to capacity addresses to connect or send to, best first, and gives how many. */
KLOOM_WAIT_API int kloom_resolve(const char *name, const struct kloom_net_config *config,
				 struct kloom_address *addresses, size_t capacity,
				 int64_t deadline);

/*
 * Waits. Gives a socket that is bound, and that listens unless it is for datagrams. ":PORT" is
 * every address.
 */
KLOOM_WAIT_API int kloom_listen(const char *name, const struct kloom_net_config *config,
				int64_t deadline);

/* Waits. Gives a socket connected to the first address that answers. ":PORT" is loopback. */
KLOOM_WAIT_API int kloom_dial(const char *name, const struct kloom_net_config *config,
			      int64_t deadline);

/* Wait. Received descriptors are close-on-exec. Each flag is as in a blocking call. */
KLOOM_WAIT_API ssize_t kloom_sendmsg(int fd, const struct msghdr *message, int flags,
				     int64_t deadline);
KLOOM_WAIT_API ssize_t kloom_recvmsg(int fd, struct msghdr *message, int flags, int64_t deadline);

/*
 * Wait. Each call moves one datagram, and the address may be NULL. -EMSGSIZE: buf holds only the
 * start of the datagram.
 */
KLOOM_WAIT_API ssize_t kloom_sendto(int fd, const void *buf, size_t size,
				    const struct kloom_address *to, int64_t deadline);
KLOOM_WAIT_API ssize_t kloom_recvfrom(int fd, void *buf, size_t size, struct kloom_address *from,
				      int64_t deadline);

/* Wait. They give a count as soon as any bytes have moved. */
KLOOM_WAIT_API ssize_t kloom_readv(int fd, const struct iovec *parts, int count, int64_t deadline);
KLOOM_WAIT_API ssize_t kloom_writev(int fd, const struct iovec *parts, int count, int64_t deadline);

/*
 * Wait. They give 0 once all has moved, and set *done, if given, on every return.
 * -ENODATA: the input ended first.
 */
KLOOM_WAIT_API int kloom_writev_all(int fd, const struct iovec *parts, int count, size_t *done,
				    int64_t deadline);
KLOOM_WAIT_API int kloom_read_exact(int fd, void *buf, size_t size, size_t *done, int64_t deadline);

/*
 * Waits, with the same results as the two calls above. Leaves the file's position alone. If fd has
 * O_NONBLOCK, the data is not copied through user space.
 */
KLOOM_WAIT_API int kloom_sendfile(int fd, int file, int64_t offset, size_t size, size_t *done,
				  int64_t deadline);

/* Buffered input, for one task at a time. The fields are the library's. */
struct kloom_reader {
	char *buffer;
	size_t capacity, start, end;
	int fd;
	unsigned int reserved[7];
};

/* Any thread. The buffer and fd stay the caller's, and there is nothing to free. -EINVAL. */
KLOOM_API int kloom_reader_init(struct kloom_reader *reader, int fd, void *buffer, size_t capacity);

/* Any thread. How many bytes can be had without reading the descriptor. */
KLOOM_API size_t kloom_reader_buffered(const struct kloom_reader *reader);

/* Wait. As kloom_read() and kloom_read_exact(). */
KLOOM_WAIT_API ssize_t kloom_reader_read(struct kloom_reader *reader, void *buf, size_t size,
					 int64_t deadline);
KLOOM_WAIT_API int kloom_reader_exact(struct kloom_reader *reader, void *buf, size_t size,
				      size_t *done, int64_t deadline);

/*
 * Waits. Gives the length of the next line, or 0 at the end of the input. The length includes the
 * '\n', which the last line may lack. *line points into the buffer until the next call. After an
 * error no bytes have been consumed. -EMSGSIZE: the line does not fit in the buffer.
 */
KLOOM_WAIT_API ssize_t kloom_reader_line(struct kloom_reader *reader, char **line,
					 int64_t deadline);

/*
 * Waits until size bytes are buffered or the input ends. Gives how many bytes are buffered, points
 * *bytes at them, and consumes none. -EMSGSIZE: size is above the capacity.
 */
KLOOM_WAIT_API ssize_t kloom_reader_peek(struct kloom_reader *reader, const char **bytes,
					 size_t size, int64_t deadline);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_NET_API_H */
