// SPDX-License-Identifier: MIT
/* Listening and dialling. */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "io.h"
#include "resolve.h"

#define ADDRESSES_MAX 16

static const struct sockaddr *as_sockaddr(const struct kloom_address *address)
{
	return (const struct sockaddr *)&address->storage;
}

static int set_option(int fd, int level, int option, int value)
{
	return kloom__syscall(SYS_setsockopt, fd, level, option, &value, sizeof(value));
}

static int fd_unless(int error, int fd)
{
	if (!error)
		return fd;
	kloom__syscall(SYS_close, fd);
	return error;
}

static int socket_kind(const struct kloom_net_config *config)
{
	return config->type & ~KLOOM__SOCKET_FLAGS;
}

static bool is_tcp(int family, const struct kloom_net_config *config)
{
	return family != AF_UNIX && socket_kind(config) == SOCK_STREAM;
}

static int new_socket(int family, const struct kloom_net_config *config, int flags)
{
	int fd = kloom__syscall(SYS_socket, family, config->type | SOCK_CLOEXEC | flags, 0);

	if (fd < 0 || !is_tcp(family, config) || config->flags & KLOOM_NAGLE)
		return fd;
	return fd_unless(set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1), fd);
}

static int listen_at(const struct kloom_address *address, const struct kloom_net_config *config)
{
	int family = address->storage.ss_family;
	int fd = new_socket(family, config, 0), error = 0;

	if (fd < 0)
		return fd;
	/*
	 * This lets a server restart at once. On UDP it would let two servers share a port without
	 * knowing it.
	 */
	if (is_tcp(family, config))
		error = set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (!error && config->flags & KLOOM_REUSE_PORT)
		error = set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	if (!error && family == AF_INET6)
		error = set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, config->family == AF_INET6);
	if (!error)
		error = kloom__restarting(
			kloom__syscall(SYS_bind, fd, as_sockaddr(address), address->size));
	if (!error && socket_kind(config) != SOCK_DGRAM)
		error = kloom__syscall(SYS_listen, fd, config->backlog);
	return fd_unless(error, fd);
}

int kloom_listen(const char *name, const struct kloom_net_config *given, int64_t deadline)
{
	struct kloom_address addresses[ADDRESSES_MAX];
	struct kloom_net_config config;
	int result = kloom__net_config(&config, given), count, preferred;

	if (result)
		return result;
	count = kloom__resolve(name, &config, true, addresses, ADDRESSES_MAX, deadline);
	if (count < 0)
		return count;
	/*
	 * For ":PORT", prefer the IPv6 wildcard, which serves both families. For a host, prefer
	 * IPv4, which most clients can reach.
	 */
	preferred = name[0] == ':' ? AF_INET6 : AF_INET;
	for (int i = 0; i < 2 * count; i++) {
		const struct kloom_address *address = &addresses[i % count];

		if ((address->storage.ss_family == preferred) != (i < count))
			continue;
		result = listen_at(address, &config);
		if (result != -EAFNOSUPPORT && result != -EADDRNOTAVAIL)
			break;
	}
	return result;
}

/* Connections under way, in the order they were begun. */
struct dialling {
	struct pollfd attempts[ADDRESSES_MAX];
	int count;
	int error;
};

/*
 * Keeps the most telling error. That an address is unusable from this machine says less than
 * another address's answer.
 */
static void note_failure(struct dialling *dialling, int error)
{
	if (!dialling->error || dialling->error == -EAFNOSUPPORT ||
	    dialling->error == -EADDRNOTAVAIL || dialling->error == -ENETUNREACH)
		dialling->error = error;
}

static bool begin_attempt(struct dialling *dialling, const struct kloom_address *address,
			  const struct kloom_net_config *config)
{
	int fd = new_socket(address->storage.ss_family, config, SOCK_NONBLOCK);

	if (fd >= 0) {
		int error = kloom__restarting(
			kloom__syscall(SYS_connect, fd, as_sockaddr(address), address->size));

		fd = fd_unless(error == -EINPROGRESS ? 0 : error, fd);
	}
	if (fd < 0)
		note_failure(dialling, fd);
	else
		dialling->attempts[dialling->count++] =
			(struct pollfd){ .fd = fd, .events = POLLOUT };
	return fd >= 0;
}

/*
 * If nobody uses the port that a socket dials on this machine, Linux may give the socket that very
 * port as its own. The socket then connects to itself.
 */
static int refuse_if_own_peer(int fd)
{
	struct kloom_address own = { .size = sizeof(own.storage) }, peer = own;
	const struct linger reset = { .l_onoff = 1 };

	if (kloom__syscall(SYS_getsockname, fd, (struct sockaddr *)&own.storage, &own.size) ||
	    kloom__syscall(SYS_getpeername, fd, (struct sockaddr *)&peer.storage, &peer.size) ||
	    memcmp(&own.storage, &peer.storage, own.size) != 0)
		return 0;
	/* Reset it. In TIME_WAIT it would keep the port from the server that is expected there. */
	kloom__syscall(SYS_setsockopt, fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
	return -ECONNREFUSED;
}

/* Removes the first attempt that has ended, and gives its socket or its error. */
static int take_ended(struct dialling *dialling)
{
	struct pollfd *ended = dialling->attempts;
	int fd, error = EBADF;

	while (!ended->revents)
		ended++;
	fd = ended->fd;
	for (dialling->count--; ended < dialling->attempts + dialling->count; ended++)
		ended[0] = ended[1];
	kloom__syscall(SYS_getsockopt, fd, SOL_SOCKET, SO_ERROR, &error,
		       &(socklen_t){ sizeof(error) });
	return fd_unless(error ? -error : refuse_if_own_peer(fd), fd);
}

static int run_attempts(struct dialling *dialling, const struct kloom_address *addresses, int count,
			const struct kloom_net_config *config, int64_t deadline)
{
	for (int next = 0; next < count || dialling->count;) {
		int64_t until = deadline, now = kloom_now();
		int result;

		if (next < count && !begin_attempt(dialling, &addresses[next++], config))
			continue;
		if (next < count && deadline > now && deadline - now > config->attempt_delay)
			until = now + config->attempt_delay;
		result = kloom_poll(dialling->attempts, dialling->count, until);
		if (result == -ETIME && until < deadline)
			continue;
		if (result < 0)
			return result;
		result = take_ended(dialling);
		if (result >= 0)
			return result;
		note_failure(dialling, result);
	}
	return dialling->error;
}

static int dial_first(const struct kloom_address *addresses, int count,
		      const struct kloom_net_config *config, int64_t deadline)
{
	struct dialling dialling = { 0 };
	int fd = run_attempts(&dialling, addresses, count, config, deadline);

	while (dialling.count)
		kloom__syscall(SYS_close, dialling.attempts[--dialling.count].fd);
	if (fd < 0 || config->type & SOCK_NONBLOCK)
		return fd;
	return fd_unless(kloom__syscall(SYS_ioctl, fd, FIONBIO, &(int){ 0 }), fd);
}

int kloom_dial(const char *name, const struct kloom_net_config *given, int64_t deadline)
{
	struct kloom_address addresses[ADDRESSES_MAX];
	struct kloom_net_config config;
	int error = kloom__net_config(&config, given), count, fd;

	if (error)
		return error;
	count = kloom__resolve(name, &config, false, addresses, ADDRESSES_MAX, deadline);
	if (count < 0)
		return count;
	if (addresses->storage.ss_family != AF_UNIX)
		return dial_first(addresses, count, &config, deadline);
	/* A connect to a full Unix listener cannot be polled, so it is left to kloom_connect(). */
	fd = new_socket(AF_UNIX, &config, 0);
	if (fd < 0)
		return fd;
	return fd_unless(kloom_connect(fd, as_sockaddr(addresses), addresses->size, deadline), fd);
}
