// SPDX-License-Identifier: MIT
/*
 * Ordering through descriptors. ThreadSanitizer has keys for those that libc made, and uses them in
 * a transfer of nothing. It knows nothing of the sockets that kloom makes, so these have keys here.
 */
#include <netinet/in.h>
#include <sys/uio.h>

#include "race.h"
#include "socket.h"

IF_LINKED void __tsan_write_range(void *start, size_t size);

/* Each end of a TCP connection finds the same one by the two ports. Other sockets share the first. */
static char keys[1 << 16];

/* NULL for what is not a socket, or is one of a pair. */
static const void *key_of(int fd)
{
	struct sockaddr_in own = { 0 }, peer = { 0 };
	socklen_t own_size = sizeof(own), peer_size = sizeof(peer);

	if (kloom__syscall(SYS_getsockname, fd, &own, &own_size))
		return NULL;
	/* Unlike getpeername(), this still answers when the connection is over. */
	if (kloom__socket_option(fd, SO_PROTOCOL) == IPPROTO_TCP &&
	    (own.sin_family == AF_INET || own.sin_family == AF_INET6) &&
	    !kloom__syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERNAME, &peer, &peer_size))
		return &keys[own.sin_port ^ peer.sin_port];
	if (own_size == sizeof(sa_family_t) &&
	    !kloom__syscall(SYS_getpeername, fd, &peer, &peer_size) && peer_size == own_size)
		return NULL;
	return keys;
}

/* kloom_close() may come at any time, so this must not count as a use of the descriptor. */
static void transfer_nothing(ssize_t (*transfer)(int, const struct iovec *, int), int fd)
{
	int saved_errno = errno;

	AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
	transfer(fd, NULL, 0);
	AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
	errno = saved_errno;
}

void kloom__before_write(int fd)
{
	const void *key = key_of(fd);

	if (key)
		kloom__before(key);
	transfer_nothing(writev, fd);
}

void kloom__after_read(int fd, void *buffer, size_t count)
{
	const void *key = key_of(fd);

	if (key)
		kloom__after(key);
	transfer_nothing(readv, fd);
	__tsan_write_range(buffer, count);
}
