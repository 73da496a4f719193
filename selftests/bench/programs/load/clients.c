// SPDX-License-Identifier: GPL-2.0-only
/*
 * The clients of any runtime's server, whose process id and port are on standard input. SIZE old
 * connections keep a pipeline full, while OPERATIONS new connections each send one message. "late"
 * is a new connection's wait for its reply, and "heavy" an old connection's wait between replies.
 */
#include <netinet/in.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "../meter.h"
#include "workloads.h"

#define DEPTH 32
#define SETTLING (300 * MILLISECOND)
#define ARRIVAL_GAP (20 * MILLISECOND)
#define PATIENCE (12 * SECOND)
#define MAX_EVENTS 1024
#define MAX_TRIPS 100000

struct client {
	int fd;
	int64_t since; /* when it connected or last sent */
	int64_t wait; /* only for a new connection, and 0 until the reply has come */
};

static struct sockaddr_in server = { .sin_family = AF_INET };
static struct client *old, *new;
static char bytes[DEPTH * MESSAGE_SIZE];
static int64_t start, trips[MAX_TRIPS];
static long arrived, answered, trip_count, received;
static int poller;

static void dial(struct client *client)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = client };

	client->fd = MUST(socket(AF_INET, SOCK_STREAM, 0));
	client->since = now();
	MUST(connect(client->fd, (struct sockaddr *)&server, sizeof(server)));
	MUST(epoll_ctl(poller, EPOLL_CTL_ADD, client->fd, &event));
}

static void refill(struct client *client, long count)
{
	client->since = now();
	REQUIRE(write(client->fd, bytes, count) == count);
}

static void take_replies(struct client *client)
{
	long count = MUST(read(client->fd, bytes, sizeof(bytes)));
	int64_t time = now();

	REQUIRE(count);
	if (client >= new) {
		client->wait = time - client->since;
		answered++;
		return;
	}
	if (time >= start) {
		received += count;
		if (trip_count < MAX_TRIPS)
			trips[trip_count++] = time - client->since;
	}
	refill(client, count);
}

/* Polls once a millisecond, since waking for each reply would take the server's CPU time. */
static void poll_clients(void)
{
	static struct epoll_event events[MAX_EVENTS];
	long count;

	usleep(1000);
	for (; arrived < operations && now() >= start + arrived * ARRIVAL_GAP; arrived++) {
		dial(&new[arrived]);
		MUST(write(new[arrived].fd, bytes, MESSAGE_SIZE));
	}
	count = MUST(epoll_wait(poller, events, MAX_EVENTS, 0));
	for (long i = 0; i < count; i++)
		take_replies(events[i].data.ptr);
}

static long count_threads(int pid)
{
	char line[256];
	long threads = 0;
	FILE *status;

	snprintf(line, sizeof(line), "/proc/%d/status", pid);
	status = fopen(line, "r");
	REQUIRE(status);
	while (fgets(line, sizeof(line), status) && sscanf(line, "Threads: %ld", &threads) != 1)
		;
	fclose(status);
	return threads;
}

static void report_all(int pid)
{
	int64_t end = now();

	report("threads", count_threads(pid));
	report("work", received / MESSAGE_SIZE);
	report("elapsed", end - start);
	for (long i = 0; i < arrived; i++)
		report("late", new[i].wait ?: end - new[i].since);
	for (long i = 0; i < trip_count; i++)
		report("heavy", trips[i]);
}

void drive_pipelines(void)
{
	int pid, port;

	REQUIRE(scanf("%d %d", &pid, &port) == 2);
	server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	server.sin_port = htons(port);
	poller = MUST(epoll_create1(0));
	old = calloc(size + operations, sizeof(*old));
	REQUIRE(old);
	new = old + size;
	for (long i = 0; i < size; i++)
		dial(&old[i]);
	/* This is ample time for an idle server to accept every connection. */
	usleep(size * 1000 + SETTLING / MICROSECOND);

	/* From here on the server must not be able to delay its clients. */
	MUST(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }));
	for (long i = 0; i < size; i++)
		refill(&old[i], sizeof(bytes));
	start = now() + SETTLING;
	while (answered < operations && now() < start + PATIENCE)
		poll_clients();
	report_all(pid);
	finish();
}
