// SPDX-License-Identifier: GPL-2.0-only
/*
 * echo_client PORT CONNECTIONS ROUNDS: checks every reply of an echo server, one request at a time.
 *
 * It prints "first 1" when one connection has had a reply, "connected N" when all have, and
 * "round_trip NANOSECONDS" after ROUNDS more for each. After each line it waits for a line of input,
 * or its end, so that the server can be looked at.
 */
#include <stdio.h>
#include <stdlib.h>

#include "echo.h"
#include "elapsed.h"

static void exchange(int fd, int connection, int round)
{
	int request[2][HALF / sizeof(int)] = { { connection + 1, round } };
	char reply[2 * HALF];

	if (write(fd, request, sizeof(request)) != sizeof(request))
		err(1, "write");
	if (!read_message(fd, reply))
		errx(1, "connection %d was closed", connection);
	if (round) {
		request[1][0] = connection + 1;
		request[1][1] = round - 1;
	}
	if (memcmp(reply, request[0], HALF))
		errx(1, "connection %d got other data back", connection);
	if (memcmp(reply + HALF, request[1], HALF))
		errx(1, "connection %d was served with another's thread-local", connection);
}

static void say_and_wait(const char *word, long number)
{
	printf("%s %ld\n", word, number);
	fflush(stdout);
	getchar();
}

int main(int argc, char **argv)
{
	int count, rounds, *fds;

	if (argc != 4 || (count = atoi(argv[2])) < 1 || (rounds = atoi(argv[3])) < 1)
		errx(2, "usage: echo_client PORT CONNECTIONS ROUNDS");
	fds = calloc(count, sizeof(*fds));
	if (!fds)
		err(1, "calloc");
	for (int i = 0; i < count; i++) {
		fds[i] = open_socket(connect, atoi(argv[1]));
		exchange(fds[i], i, 0);
		if (!i)
			say_and_wait("first", 1);
	}
	say_and_wait("connected", count);

	elapsed();
	for (int round = 1; round <= rounds; round++)
		for (int i = 0; i < count; i++)
			exchange(fds[i], i, round);
	say_and_wait("round_trip", elapsed() / rounds / count);
	free(fds);
	return 0;
}
