/* SPDX-License-Identifier: GPL-2.0-only */
/* Host names of a test's own making. */
#ifndef SELFTESTS_RESOLVER_H
#define SELFTESTS_RESOLVER_H

#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

#include "check.h"

static inline void cover_file(const char *path, const char *text)
{
	char cover[] = "/tmp/kloom-cover.XXXXXX";
	int fd = CHECK_SYS(mkstemp(cover));

	CHECK_SYS(dprintf(fd, "%s", text));
	close(fd);
	CHECK_SYS(mount(cover, path, NULL, MS_BIND, NULL));
	unlink(cover);
}

/*
 * Moves the process, which must have one thread, to a network with only loopback. There @hosts is
 * /etc/hosts, and other names go to a server that never answers. Gives that server's socket.
 */
static inline int private_names(const char *hosts)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(53) };
	int server;

	CHECK_SYS(unshare(CLONE_NEWNS | CLONE_NEWNET));
	CHECK_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	cover_file("/etc/hosts", hosts);
	cover_file("/etc/host.conf", "multi on\n");
	cover_file("/etc/nsswitch.conf", "hosts: files dns\n");
	cover_file("/etc/resolv.conf", "nameserver 127.0.0.1\noptions timeout:30 attempts:5\n");

	server = CHECK_SYS(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
	CHECK_SYS(ioctl(server, SIOCSIFFLAGS, &loopback));
	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	CHECK_SYS(bind(server, (struct sockaddr *)&address, sizeof(address)));
	return server;
}

#endif
