// SPDX-License-Identifier: GPL-2.0-only
/*
 * http_crowd PORT COUNT: opens COUNT connections to a server on loopback whose front page is
 * "hello", and has an answer on each before it closes any. It does not use kloom.
 */
#include "lib/common.h"

/* Fewer than the listener's queue holds. */
#define BATCH 500

static int ask(const struct sockaddr_in *server)
{
	static const char request[] = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
	int fd = tcp_client(server);

	CHECK_EQ(write(fd, request, strlen(request)), strlen(request));
	return fd;
}

static void await_answer(int fd)
{
	char reply[512] = "";

	for (ssize_t size = 0, got; !strstr(reply, "\r\n\r\nhello\n"); size += got) {
		got = read(fd, reply + size, sizeof(reply) - 1 - size);
		CHECK_GT(got, 0);
	}
	CHECK(!strncmp(reply, "HTTP/1.1 200 ", 13));
}

int main(int argc, char **argv)
{
	struct sockaddr_in server;
	int count, *fds;
	char byte;

	CHECK_EQ(argc, 3);
	server = loopback_at((int)strtol(argv[1], NULL, 10));
	count = (int)strtol(argv[2], NULL, 10);
	fds = calloc(count, sizeof(*fds));
	CHECK(fds);

	for (int i = 0; i < count + BATCH; i++) {
		if (i < count)
			fds[i] = ask(&server);
		if (i >= BATCH)
			await_answer(fds[i - BATCH]);
	}
	/* The server still has them all open. */
	for (int i = 0; i < count; i++)
		CHECK(recv(fds[i], &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN);
	printf("%d answers\n", count);
	free(fds);
	return 0;
}
