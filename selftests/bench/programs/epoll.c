// SPDX-License-Identifier: GPL-2.0-only
/* Bare epoll loops. A connection is edge-triggered and registered once, and no read is in vain. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "meter.h"

#define BATCH 1024

static void echo(void)
{
	const int *fds = connect_pairs();
	int epoll = MUST(epoll_create1(0));
	char message[MESSAGE_SIZE] = "";

	for (long i = 0; i < 2 * size; i++) {
		struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.u64 = i };

		MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, fds[i], &event));
		if (i % 2 == 0)
			MUST(send(fds[i], message, MESSAGE_SIZE, MSG_DONTWAIT));
	}
	for (meter_start();;) {
		struct epoll_event events[BATCH];
		int count = MUST(epoll_wait(epoll, events, BATCH, -1));

		for (int i = 0; i < count; i++) {
			int fd = fds[events[i].data.u64];

			REQUIRE(recv(fd, message, MESSAGE_SIZE, MSG_DONTWAIT) == MESSAGE_SIZE);
			if (events[i].data.u64 % 2 == 0)
				meter_tick();
			REQUIRE(send(fd, message, MESSAGE_SIZE, MSG_DONTWAIT) == MESSAGE_SIZE);
		}
	}
}

struct connection {
	int fd;
	struct request request;
};

static void accept_one(int epoll, int listener)
{
	int fd = MUST(accept(listener, NULL, NULL));
	struct connection *connection = calloc(1, sizeof(*connection));
	struct epoll_event event = { .events = EPOLLIN | EPOLLRDHUP | EPOLLET,
				     .data.ptr = connection };

	REQUIRE(connection);
	connection->fd = fd;
	MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
}

/* Gives false if the connection has ended. */
static bool serve(struct connection *connection)
{
	ssize_t count = recv(connection->fd, REQUEST_SPACE(&connection->request), MSG_DONTWAIT);

	return count > 0 &&
	       (!request_add(&connection->request, count) ||
		send(connection->fd, HTTP_RESPONSE, HTTP_RESPONSE_SIZE, MSG_DONTWAIT) > 0);
}

/* The listener is level-triggered, and its events carry no connection. */
static void http(void)
{
	int listener = http_listen(), epoll = MUST(epoll_create1(0));

	MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, listener, &(struct epoll_event){ .events = EPOLLIN }));
	for (;;) {
		struct epoll_event events[BATCH];
		int count = MUST(epoll_wait(epoll, events, BATCH, -1));

		for (int i = 0; i < count; i++) {
			struct connection *connection = events[i].data.ptr;

			if (!connection) {
				accept_one(epoll, listener);
			} else if (events[i].events & EPOLLRDHUP || !serve(connection)) {
				close(connection->fd);
				free(connection);
			}
		}
	}
}

static const struct workload workloads[] = { { "echo", echo }, { "http", http }, { 0 } };

int main(int argc, char **argv)
{
	choose_workload(argc, argv, workloads)->run();
	return 1;
}
