// SPDX-License-Identifier: GPL-2.0-only
/* The echo workload as libuv callbacks. */
#include <stdlib.h>
#include <uv.h>

#include "meter.h"

struct connection {
	uv_tcp_t tcp;
	/* This has room to spare, since libuv reads again after a read that fills its buffer. */
	char buffer[2 * MESSAGE_SIZE];
};

static struct connection *new_connection(void)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	REQUIRE(connection);
	MUST(uv_tcp_init(uv_default_loop(), &connection->tcp));
	return connection;
}

static void offer_space(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
	struct connection *connection = (struct connection *)handle;

	(void)suggested;
	*buffer = uv_buf_init(connection->buffer, sizeof(connection->buffer));
}

/* With one message in flight there is always room, so this spares libuv its write queue. */
static int send_now(uv_stream_t *stream, char *bytes, size_t count)
{
	uv_buf_t buffer = uv_buf_init(bytes, count);

	return uv_try_write(stream, &buffer, 1);
}

static void server_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
	REQUIRE(count == MESSAGE_SIZE);
	REQUIRE(send_now(stream, buffer->base, MESSAGE_SIZE) == MESSAGE_SIZE);
}

static void client_read(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
	meter_tick();
	server_read(stream, count, buffer);
}

static void echo(void)
{
	int *fds = connect_pairs();

	for (long i = 0; i < 2 * size; i++) {
		struct connection *connection = new_connection();
		uv_stream_t *stream = (uv_stream_t *)connection;

		MUST(uv_tcp_open(&connection->tcp, fds[i]));
		MUST(uv_read_start(stream, offer_space, i % 2 ? server_read : client_read));
		if (i % 2 == 0)
			MUST(send_now(stream, connection->buffer, MESSAGE_SIZE));
	}
	free(fds);
	meter_start();
}

static const struct workload workloads[] = { { "echo", echo }, { 0 } };

int main(int argc, char **argv)
{
	choose_workload(argc, argv, workloads)->run();
	uv_run(uv_default_loop(), UV_RUN_DEFAULT);
	return 1;
}
