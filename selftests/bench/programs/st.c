// SPDX-License-Identifier: GPL-2.0-only
/* The workloads on State Threads, which switches in user space and never preempts. */
#include <st.h>
#include <stdlib.h>

#include "meter.h"

#define FOR_EVER ST_UTIME_NO_TIMEOUT

static st_thread_t start(void *(*fn)(void *), void *arg, bool joinable)
{
	st_thread_t thread = st_thread_create(fn, arg, joinable, 0);

	REQUIRE(thread);
	return thread;
}

static void *take_turns(void *changed)
{
	for (;;) {
		st_cond_signal(changed);
		MUST(st_cond_wait(changed));
		meter_tick();
	}
	return NULL;
}

static void channel(void)
{
	st_cond_t changed = st_cond_new();

	start(take_turns, changed, false);
	start(take_turns, changed, false);
	meter_start();
}

static void *echo_client(void *fd)
{
	char message[MESSAGE_SIZE] = "";

	for (;;) {
		REQUIRE(st_write(fd, message, MESSAGE_SIZE, FOR_EVER) == MESSAGE_SIZE);
		REQUIRE(st_read(fd, message, MESSAGE_SIZE, FOR_EVER) == MESSAGE_SIZE);
		meter_tick();
	}
	return NULL;
}

static void *echo_server(void *fd)
{
	char message[MESSAGE_SIZE];

	for (;;) {
		REQUIRE(st_read(fd, message, MESSAGE_SIZE, FOR_EVER) == MESSAGE_SIZE);
		REQUIRE(st_write(fd, message, MESSAGE_SIZE, FOR_EVER) == MESSAGE_SIZE);
	}
	return NULL;
}

static void echo(void)
{
	int *fds = connect_pairs();

	for (long i = 0; i < 2 * size; i++)
		start(i % 2 ? echo_server : echo_client, st_netfd_open_socket(fds[i]), false);
	free(fds);
	meter_start();
}

static void *leaf(void *arg)
{
	return arg;
}

static void spawn(void)
{
	for (meter_start();; meter_tick())
		MUST(st_thread_join(start(leaf, NULL, true), NULL));
}

static const struct workload workloads[] = {
	{ "channel", channel },
	{ "echo", echo },
	{ "spawn", spawn },
	{ 0 },
};

int main(int argc, char **argv)
{
	const struct workload *workload = choose_workload(argc, argv, workloads);

	/* This chooses epoll if the library was built with epoll, and select() otherwise. */
	MUST(st_set_eventsys(ST_EVENTSYS_ALT));
	MUST(st_init());
	workload->run();
	st_sleep(-1);
	return 1;
}
