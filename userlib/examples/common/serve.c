// SPDX-License-Identifier: MIT
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "serve.h"

#define HANDSHAKE (200 * KLOOM_MILLISECOND)
#define LINGER (2 * KLOOM_SECOND)

static const struct server *server;
static struct kloom_group *tasks;

int await_input(int fd, int64_t deadline)
{
	struct kloom_case cases[] = { kloom_on_fd(fd, POLLIN), kloom_on_closing() };
	int chosen = kloom_select(cases, 2, deadline);

	return chosen == 1 ? -ESHUTDOWN : chosen;
}

void linger(int fd)
{
	int64_t deadline = kloom_now() + LINGER;
	char buffer[1024];

	shutdown(fd, SHUT_WR);
	while (kloom_read(fd, buffer, sizeof(buffer), deadline) > 0 && kloom_now() < deadline)
		;
}

static int open_listener(void)
{
	const struct kloom_net_config options = { .type = SOCK_STREAM | SOCK_NONBLOCK };
	const char *host = strpbrk(server->where, ":/@") ? "" : "127.0.0.1:";
	char *name;
	int fd;

	if (asprintf(&name, "%s%s", host, server->where) < 0)
		err(1, "cannot listen");
	fd = kloom_listen(name, &options, KLOOM_NEVER);
	if (fd < 0)
		errx(1, "cannot listen on %s: %s", name, strerror(-fd));
	free(name);
	return fd;
}

static int serve(void *fd)
{
	server->serve((int)(intptr_t)fd);
	return 0;
}

/* False once there is no client to wait for. */
static bool take_client(int listener, int64_t deadline)
{
	const struct kloom_attr attr = { .name = "connection" };
	int fd = kloom_accept(listener, NULL, NULL, deadline), error = fd;

	if (fd >= 0) {
		error = kloom_group_spawn(tasks, &attr, serve, (void *)(intptr_t)fd, KLOOM_NEVER);
		if (!error)
			return true;
		close(fd);
	}
	if (error == -ETIME || error == -ECANCELED)
		return false;
	/* Out of descriptors or memory. Clients stay queued until others have left. */
	warnx("cannot take a connection: %s", strerror(-error));
	return kloom_sleep(100 * KLOOM_MILLISECOND) == 0;
}

/*
 * Binds the listener to an interface that does not exist. New clients are then refused, while those
 * whose handshake has begun still get in. A socket filter could do the same, but may need a
 * privilege.
 */
static void refuse_newcomers(int listener)
{
	const int nowhere = INT_MAX;

	if (setsockopt(listener, SOL_SOCKET, SO_BINDTOIFINDEX, &nowhere, sizeof(nowhere)))
		warn("cannot keep new clients out");
}

static int take_clients(void *unused)
{
	int listener = open_listener();
	int64_t deadline;

	(void)unused;
	while (!kloom_closing() && await_input(listener, KLOOM_NEVER) != -ESHUTDOWN)
		take_client(listener, 0);

	/*
	 * Closing the listener resets the clients that are queued or in a handshake, and they may
	 * have sent a request. So serve them first.
	 */
	refuse_newcomers(listener);
	deadline = kloom_now() + HANDSHAKE;
	/*
	 * That does not keep clients from a Unix socket, whose queue may never be empty. So the
	 * late clients are counted.
	 */
	for (int late = 0; late < SOMAXCONN && take_client(listener, deadline);)
		late += kloom_now() >= deadline;
	return kloom_close(listener);
}

static void must(int result)
{
	if (result < 0)
		errx(1, "%s", kloom_strerror(result));
}

static void *run_server(void *signals)
{
	const struct kloom_attr attr = { .name = "listener" };
	int error;

	if (server->start)
		server->start();
	must(kloom_group_new(&tasks, NULL));
	must(kloom_group_spawn(tasks, &attr, take_clients, NULL, KLOOM_NEVER));
	must(kloom_wait_signal(signals, NULL, KLOOM_NEVER));

	/* With the signals unblocked in this task, a second signal ends the process. */
	pthread_sigmask(SIG_UNBLOCK, signals, NULL);
	error = kloom_group_drain(tasks, kloom_now() + server->grace);
	if (error)
		warnx("connections were cut short: %s", kloom_strerror(error));
	kloom_group_free(tasks);

	/*
	 * Exit here, since kloom_run() would also wait for tasks outside the group, such as kv's
	 * timers.
	 */
	exit(error != 0);
}

void serve_until_signal(const struct server *settings)
{
	sigset_t signals;

	server = settings;
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	errx(1, "%s", kloom_strerror(kloom_run(&server->config, run_server, &signals, NULL)));
}
