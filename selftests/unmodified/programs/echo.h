/* SPDX-License-Identifier: GPL-2.0-only */
/* The sockets of the echo servers in C and C++, and of their client. */
#ifndef UNMODIFIED_ECHO_H
#define UNMODIFIED_ECHO_H

#include <err.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#define HALF 32

/* Makes a socket, and binds or connects it to @port on loopback. */
static inline int open_socket(int (*attach)(int, const struct sockaddr *, socklen_t), int port)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);
	struct sockaddr_in address;

	memset(&address, 0, sizeof(address));
	address.sin_family = AF_INET;
	address.sin_port = htons(port);
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	if (fd < 0 || attach(fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "port %d", port);
	return fd;
}

static inline int listen_on(int port)
{
	int fd = open_socket(bind, port);

	if (listen(fd, SOMAXCONN))
		err(1, "listen");
	return fd;
}

static inline int accept_from(int listener)
{
	int fd = accept(listener, NULL, NULL);

	if (fd < 0)
		err(1, "accept");
	return fd;
}

/* Gives false at the end of the connection. */
static inline bool read_message(int fd, char message[2 * HALF])
{
	for (ssize_t have = 0, count; have < 2 * HALF; have += count) {
		count = read(fd, message + have, 2 * HALF - have);
		if (count < 0)
			err(1, "read");
		if (!count)
			return false;
	}
	return true;
}

#endif
