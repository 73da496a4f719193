/* SPDX-License-Identifier: MIT */
/*
 * The main loop of a server with a task for each connection. At SIGTERM or SIGINT it stops listening
 * and lets the connections finish. A second signal ends it at once.
 */
#ifndef EXAMPLES_SERVE_H
#define EXAMPLES_SERVE_H

#include <stdint.h>

#include <kloom.h>

#define DEFAULT_GRACE (20 * KLOOM_SECOND)

/*
 * A client that is silent for this long counts as idle. Until then, wait for its next request with a
 * plain read: that is cheaper than await_input(), and never hangs up on a request that is on its way.
 */
#define QUIET KLOOM_SECOND

struct server {
	const char *where; /* a port of loopback, or any name for kloom_listen() */
	void (*start)(void); /* if set, runs in a task before the server listens */
	void (*serve)(int fd); /* must close fd */
	int64_t grace; /* from the signal until the connections that are left are cancelled */
	struct kloom_config config;
};

/* Exits with 0 if every connection finished within the grace. */
_Noreturn void serve_until_signal(const struct server *server);

/* Waits until @fd can be read. -ESHUTDOWN: there is no input, and the server is stopping. */
int await_input(int fd, int64_t deadline);

/*
 * Call this before a close. Closing a socket with unread input resets it, which could cost the
 * client its last reply.
 */
void linger(int fd);

#endif
