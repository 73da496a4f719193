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

static void *serve(void *fd)
{
	struct request request = { 0 };
	ssize_t count;

	while ((count = st_read(fd, REQUEST_SPACE(&request), FOR_EVER)) > 0)
		if (request_add(&request, count) &&
		    st_write(fd, HTTP_RESPONSE, HTTP_RESPONSE_SIZE, FOR_EVER) < 0)
			break;
	st_netfd_close(fd);
	return NULL;
}

static void http(void)
{
	st_netfd_t listener = st_netfd_open_socket(http_listen());

	for (;;) {
		st_netfd_t fd = st_accept(listener, NULL, NULL, FOR_EVER);

		REQUIRE(fd);
		start(serve, fd, false);
	}
}

static void *leaf(void *arg)
{
	return arg;
}

/* Only the smallest: each stack is a mapping, and a large tree has too many. */
static void tree(void)
{
	REQUIRE(size == 1);
	for (meter_start();; meter_tick())
		MUST(st_thread_join(start(leaf, NULL, true), NULL));
}

static const struct workload workloads[] = {
	{ "channel", channel }, { "echo", echo }, { "http", http }, { "tree", tree }, { 0 },
};

int main(int argc, char **argv)
{
	const struct workload *workload = choose_workload(argc, argv, workloads);

	/* epoll, where the library was built with it. */
	MUST(st_set_eventsys(ST_EVENTSYS_ALT));
	MUST(st_init());
	workload->run();
	st_sleep(-1);
	return 1;
}
