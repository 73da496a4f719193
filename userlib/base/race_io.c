// SPDX-License-Identifier: MIT
/*
 * Tells ThreadSanitizer that a read happens after the write whose bytes it took.
 *
 * The sanitizer has its own keys for the descriptors that libc made, and an empty readv() or
 * writev() makes it use them. It knows nothing of the sockets that kloom makes, so those get keys
 * here.
 */
#include <netinet/in.h>
#include <sys/uio.h>

#include "race.h"
#include "socket.h"

IF_LINKED void __tsan_write_range(void *start, size_t size);

/*
 * Both ends of a TCP connection find the same key from its two ports. Other sockets share keys[0].
 */
static char keys[1 << 16];

/* NULL if fd is not a socket, or comes from socketpair(). The sanitizer has keys for those. */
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

/*
 * Another task may call kloom_close() at any time, so the sanitizer must not count this as a use of
 * fd.
 */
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
		kloom__happens_before(key);
	transfer_nothing(writev, fd);
}

void kloom__after_read(int fd, void *buffer, size_t count)
{
	const void *key = key_of(fd);

	if (key)
		kloom__happens_after(key);
	transfer_nothing(readv, fd);
	__tsan_write_range(buffer, count);
}
