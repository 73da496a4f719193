// SPDX-License-Identifier: MIT
/*
 * Writes seldom wait, and send() is a far cheaper way into the kernel than an ioctl. But only the
 * module knows whether a socket needs MSG_EOR. So a task uses send() on the one descriptor that it
 * keeps writing to, once it has found that to be TCP.
 */
#include <netinet/in.h>

#include "send.h"
#include "switch.h"
#include "userlib/base/socket.h"
#include "userlib/base/thread.h"

/* Writes until the next look at the protocol. */
#define AFTER_A_CHANGE 2
#define AFTER_A_FULL_BUFFER 16
#define AFTER_ANOTHER_PROTOCOL 255

static bool is_tcp(int fd)
{
	return kloom__socket_option(fd, SO_PROTOCOL) == IPPROTO_TCP;
}

__attribute__((noinline)) static long send_by_module(struct kloom__task *task,
						     const struct kloom__transfer_args *args)
{
	if (task->write_fd != args->fd) {
		task->write_fd = args->fd;
		task->slow_writes = AFTER_A_CHANGE;
	} else if (task->slow_writes && !--task->slow_writes && !is_tcp(args->fd)) {
		task->slow_writes = AFTER_ANOTHER_PROTOCOL;
	}
	return kloom__switch_send(args);
}

__attribute__((noinline)) static long after_short_send(const struct kloom__transfer_args *args,
						       long result)
{
	struct kloom__task *task = kloom__current();

	task->slow_writes = AFTER_A_FULL_BUFFER;
	/* A connection reports its error only once. */
	if (result >= 0 ||
	    (result != -EAGAIN && result != -EINTR && result != -EINVAL && is_tcp(args->fd)))
		return result;
	return send_by_module(task, args);
}

/*
 * The number may have passed to another socket. TCP ignores an address, but the protocols that pass
 * MSG_EOR on to the peer refuse this stump of one, and send nothing.
 */
long kloom__device_send(const struct kloom__transfer_args *args)
{
	struct kloom__task *task = kloom__current();
	long result;

	if (task->slow_writes || task->write_fd != args->fd)
		return send_by_module(task, args);
	result = kloom__syscall(SYS_sendto, args->fd, args->buffer, args->size,
				MSG_DONTWAIT | MSG_NOSIGNAL, "", 1);
	return __builtin_expect(result == args->size, 1) ? result : after_short_send(args, result);
}
