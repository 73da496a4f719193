/* SPDX-License-Identifier: MIT */
#ifndef KLOOM_SOCKET_H
#define KLOOM_SOCKET_H

#include <sys/socket.h>
#include <sys/syscall.h>

#include "arch.h"

/* The value of an option at SOL_SOCKET, or a negative errno. */
static inline int kloom__socket_option(int fd, int option)
{
	int value = 0;
	socklen_t size = sizeof(value);

	return (int)kloom__syscall(SYS_getsockopt, fd, SOL_SOCKET, option, &value, &size) ?: value;
}

#endif /* KLOOM_SOCKET_H */
