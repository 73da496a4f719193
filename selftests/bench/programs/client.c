// SPDX-License-Identifier: GPL-2.0-only
/*
 * A client that leaves any runtime's HTTP server idle between requests. The server's port is on
 * standard input. The client makes OPERATIONS requests, and reports "busy" before and after them.
 */
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "meter.h"

static struct sockaddr_in server = { .sin_family = AF_INET };

static int dial(void)
{
	int fd = MUST(socket(AF_INET, SOCK_STREAM, 0));

	MUST(connect(fd, (struct sockaddr *)&server, sizeof(server)));
	return fd;
}

static void let_server_idle(void)
{
	usleep(1000);
}

static void make_request(int fd)
{
	static const char request[] = "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n";
	char reply[HTTP_RESPONSE_SIZE];

	REQUIRE(send(fd, request, sizeof(request) - 1, 0) == sizeof(request) - 1);
	REQUIRE(recv(fd, reply, sizeof(reply), MSG_WAITALL) == sizeof(reply));
	let_server_idle();
}

/* The requests go to SIZE lasting connections in turn. */
static void trips(void)
{
	int *fds = calloc(size, sizeof(*fds));

	REQUIRE(fds);
	for (long i = 0; i < size; i++)
		fds[i] = dial();
	report_busy();
	for (long i = 0; i < operations; i++)
		make_request(fds[i % size]);
	report_busy();
	free(fds);
}

/* Each request has a connection of its own. */
static void connections(void)
{
	report_busy();
	for (long i = 0; i < operations; i++) {
		int fd = dial();

		make_request(fd);
		close(fd);
		let_server_idle();
	}
	report_busy();
}

static const struct workload workloads[] = {
	{ "trips", trips },
	{ "connections", connections },
	{ 0 },
};

int main(int argc, char **argv)
{
	const struct workload *workload = choose_workload(argc, argv, workloads);
	int port;

	REQUIRE(scanf("%d", &port) == 1);
	server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	server.sin_port = htons(port);
	/* No server can preempt a real-time client, so all servers see the same order of events. */
	MUST(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }));
	workload->run();
	finish();
}
