// SPDX-License-Identifier: GPL-2.0-only
/* An echo server that computes for each message. clients.c loads and times it. */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "load.h"
#include "workloads.h"

static void *serve(void *arg)
{
	char message[MESSAGE_SIZE];
	int fd = (intptr_t)arg;

	while (task_receive(fd, message, sizeof(message))) {
		burn(200 * MICROSECOND);
		if (!task_send(fd, message, sizeof(message)))
			break;
	}
	/* The clients leave only when they have their figures. */
	finish();
	return NULL;
}

void serve_pipelines(void)
{
	int listener = http_listen();

	/* Replies to a pipeline may share a packet. */
	MUST(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){ 0 }, sizeof(int)));
	for (;;)
		task_start(serve, task_accept(listener));
}
