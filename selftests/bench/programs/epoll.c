// SPDX-License-Identifier: GPL-2.0-only
/* Echo as a bare epoll loop: edge-triggered, registered once, and never a read in vain. */
#include <sys/epoll.h>
#include <sys/socket.h>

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

static const struct workload workloads[] = { { "echo", echo }, { 0 } };

int main(int argc, char **argv)
{
	choose_workload(argc, argv, workloads)->run();
	return 1;
}
