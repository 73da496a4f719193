/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_SOCKET_H
#define KLOOM_SOCKET_H

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "arch.h"
#include "kloom.h"

/* The value of an option at SOL_SOCKET, or a negative errno. */
static inline int kloom__socket_option(int fd, int option)
{
	int value = 0;
	socklen_t size = sizeof(value);

	return (int)kloom__syscall(SYS_getsockopt, fd, SOL_SOCKET, option, &value, &size) ?: value;
}

/* With TCP_FASTOPEN_CONNECT, connect() leaves the handshake to the first send. */
static inline bool kloom__connects_at_first_send(int fd)
{
	socklen_t size = sizeof(int);
	uint8_t state = 0; /* the first field of struct tcp_info */
	int defers = 0;

	if (kloom__syscall(SYS_getsockopt, fd, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &defers, &size) ||
	    !defers)
		return false;
	size = sizeof(state);
	kloom__syscall(SYS_getsockopt, fd, IPPROTO_TCP, TCP_INFO, &state, &size);
	return state == TCP_SYN_SENT;
}

/*
 * A shutdown makes a blocked send on a Unix socket fail, but poll() does not report the shutdown.
 * So a task that waits to send tries again this often.
 */
#define KLOOM__SHUTDOWN_PERIOD (250 * KLOOM_MILLISECOND)

static inline bool kloom__hides_shutdown(int fd)
{
	return kloom__socket_option(fd, SO_DOMAIN) == AF_UNIX;
}

#endif /* KLOOM_SOCKET_H */
