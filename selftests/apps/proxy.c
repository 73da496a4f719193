// SPDX-License-Identifier: GPL-2.0-only
/* The example proxy, between plain sockets. kv.sh has it carry redis-benchmark. */
#include "helpers.h"

static int client, server, upstream;
static struct sockaddr_in front;
static pid_t proxy;

static bool is_up(void)
{
	close(client);
	client = tcp_socket();
	return !connect(client, (struct sockaddr *)&front, sizeof(front));
}

static void connect_through_proxy(void)
{
	struct sockaddr_in back;
	char port[16], target[32];

	upstream = tcp_listener(&back);
	close(tcp_listener(&front));
	snprintf(port, sizeof(port), "%d", ntohs(front.sin_port));
	snprintf(target, sizeof(target), "127.0.0.1:%d", ntohs(back.sin_port));
	proxy = fork_child();
	if (!proxy)
		CHECK_SYS(execl("build/examples/proxy", "proxy", port, target, NULL));
	client = -1;
	AWAIT(is_up());
	server = CHECK_SYS(accept(upstream, NULL, NULL));
}

static int read_result(int fd)
{
	char byte;
	ssize_t count = read(fd, &byte, 1);

	return count < 0 ? -errno : (int)count;
}

static void check_half_close(int closer, int other)
{
	put_byte(closer, 'a');
	CHECK_SYS(shutdown(closer, SHUT_WR));
	CHECK_EQ(get_byte(other), 'a');
	CHECK_EQ(read_result(other), 0);
	put_byte(other, 'b');
	close(other);
	CHECK_EQ(get_byte(closer), 'b');
	CHECK_EQ(read_result(closer), 0);
}

static int count_proxy_descriptors(void)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/fd", proxy);
	return count_entries(path);
}

TEST(the_client_may_half_close)
{
	int before;

	connect_through_proxy();
	before = count_proxy_descriptors();
	check_half_close(client, server);
	AWAIT(count_proxy_descriptors() == before - 2);
}

TEST(the_server_may_half_close)
{
	connect_through_proxy();
	check_half_close(server, client);
}

TEST(a_connection_may_finish_after_sigterm)
{
	int open_one;

	connect_through_proxy();
	open_one = client;
	client = -1;
	close(upstream);
	CHECK_SYS(kill(proxy, SIGTERM));
	AWAIT(!is_up() && errno == ECONNREFUSED);
	check_half_close(open_one, server);
	CHECK_EQ(wait_child(proxy), 0);
}

TEST(a_reset_is_passed_on)
{
	struct linger at_once = { .l_onoff = 1 };

	connect_through_proxy();
	put_byte(client, 'a');
	CHECK_EQ(get_byte(server), 'a');
	CHECK_SYS(setsockopt(server, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)));
	close(server);
	CHECK_EQ(read_result(client), -ECONNRESET);
}

TEST(a_dead_server_resets_the_client)
{
	connect_through_proxy();
	close(upstream);
	client = -1;
	CHECK_EQ(is_up() ? read_result(client) : -errno, -ECONNRESET);
}

/* The four sockets' buffers hold a few megabytes. A proxy that queued would take any amount. */
TEST(a_full_direction_pushes_back_and_spares_the_other)
{
	static char bytes[65536];
	size_t sent = 0, received = 0;
	ssize_t count;

	connect_through_proxy();
	while (poll(&(struct pollfd){ .fd = client, .events = POLLOUT }, 1, 200)) {
		sent += CHECK_SYS(send(client, bytes, sizeof(bytes), MSG_DONTWAIT));
		CHECK_LT(sent, 64 << 20);
	}
	put_byte(server, 'b');
	CHECK_EQ(get_byte(client), 'b');
	CHECK_SYS(shutdown(client, SHUT_WR));
	while ((count = CHECK_SYS(read(server, bytes, sizeof(bytes)))))
		received += count;
	CHECK_EQ(received, sent);
}

TEST_HARNESS_MAIN
