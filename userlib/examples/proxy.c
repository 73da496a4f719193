// SPDX-License-Identifier: MIT
/*
 * A TCP proxy. Each direction is a task that reads and then writes, so a slow receiver slows its
 * sender down, and each ends on its own.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "common/serve.h"

#define DIAL_TIMEOUT (10 * KLOOM_SECOND)

struct direction {
	int from, to;
};

static const char *upstream;

static int pump(void *arg)
{
	const struct direction *direction = arg;
	char buffer[16384];
	ssize_t count;

	while ((count = kloom_read(direction->from, buffer, sizeof(buffer), KLOOM_NEVER)) > 0) {
		/*
		 * The receiver has gone. This is no failure, since the other direction may still
		 * have its last bytes to deliver.
		 */
		if (kloom_write_all(direction->to, buffer, count, NULL, KLOOM_NEVER))
			return 0;
	}
	if (!count)
		shutdown(direction->to, SHUT_WR);
	return count;
}

/* If one direction fails, the group cancels the other. */
static int relay(int client, int server)
{
	struct direction both[] = { { client, server }, { server, client } };
	struct kloom_group *group = NULL;
	int error = kloom_group_new(&group, NULL);

	for (int i = 0; i < 2 && !error; i++)
		error = kloom_group_spawn(group, NULL, pump, &both[i], KLOOM_NEVER);
	if (!error)
		error = kloom_group_wait(group, KLOOM_NEVER);
	kloom_group_free(group);
	return error;
}

/* A reset tells the peer that the stream was cut short. */
static void hang_up(int fd, bool reset)
{
	struct linger option = { .l_onoff = reset };

	setsockopt(fd, SOL_SOCKET, SO_LINGER, &option, sizeof(option));
	kloom_close(fd);
}

static void serve(int client)
{
	int server = kloom_dial(upstream, NULL, kloom_now() + DIAL_TIMEOUT);
	bool failed = server < 0 || relay(client, server);

	if (server < 0)
		warnx("cannot reach %s: %s", upstream, strerror(-server));
	else
		hang_up(server, failed);
	hang_up(client, failed);
}

int main(int argc, char **argv)
{
	if (argc != 3 || !strpbrk(argv[2], ":/@")) {
		fputs("Usage: proxy [ADDRESS:]PORT HOST:PORT\n", stderr);
		return 2;
	}
	upstream = argv[2];
	serve_until_signal(
		&(struct server){ .where = argv[1], .serve = serve, .grace = DEFAULT_GRACE });
}
