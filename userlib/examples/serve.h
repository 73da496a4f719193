/* SPDX-License-Identifier: MIT */
/* The main loop of a server with a task for each connection. */
#ifndef EXAMPLES_SERVE_H
#define EXAMPLES_SERVE_H

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <kloom.h>

struct server {
	char name[256];
	kloom_fn serve;
};

static inline void *accept_for_ever(void *arg)
{
	const struct server *server = arg;
	int listener = kloom_listen(server->name, NULL, KLOOM_NEVER);

	if (listener < 0)
		errx(1, "cannot listen on %s: %s", server->name, strerror(-listener));
	for (;;) {
		int fd = kloom_accept(listener, NULL, NULL, KLOOM_NEVER);
		int error = fd < 0 ? fd : kloom_spawn(NULL, NULL, server->serve, (void *)(long)fd);

		if (!error)
			continue;
		warnx("turning clients away for a moment: %s", strerror(-error));
		if (fd >= 0)
			close(fd);
		kloom_sleep(KLOOM_SECOND / 10);
	}
	return NULL;
}

/* @where is a port of loopback, or any name for kloom_listen(). @serve gets a socket to close. */
static inline _Noreturn void serve_for_ever(const char *where, kloom_fn serve)
{
	struct server server = { .serve = serve };

	snprintf(server.name, sizeof(server.name), "%s%s",
		 strpbrk(where, ":/@") ? "" : "127.0.0.1:", where);
	errx(1, "%s", kloom_strerror(kloom_run(NULL, accept_for_ever, &server, NULL)));
}

#endif
