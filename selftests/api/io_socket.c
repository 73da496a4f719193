// SPDX-License-Identifier: GPL-2.0-only
/* kloom_accept() and kloom_connect(). */
#include <netinet/tcp.h>
#include <sys/un.h>

#include "lib/tasks.h"

static struct sockaddr_in address;
static int listener;

static int connect_tcp(int fd, int64_t deadline)
{
	return kloom_connect(fd, (struct sockaddr *)&address, sizeof(address), deadline);
}

static void *accept_one(void *deadline)
{
	return as_ptr(
		kloom_accept(listener, NULL, NULL, deadline ? as_int(deadline) : KLOOM_NEVER));
}

static void check_connected(int client, int server)
{
	put_byte(client, 'x');
	CHECK_EQ(read_byte(server, patience()), 'x');
}

static void check_accept_and_connect(int flags)
{
	struct sockaddr_in peer = { 0 }, own;
	socklen_t size = sizeof(struct sockaddr_storage);
	int client = tcp_socket(), server;

	listener = tcp_listener(&address);
	bind_loopback(client, &own);
	CHECK_SYS(fcntl(listener, F_SETFL, flags));
	CHECK_SYS(fcntl(client, F_SETFL, flags));
	CHECK_OK(connect_tcp(client, patience()));
	server = kloom_accept(listener, (struct sockaddr *)&peer, &size, patience());
	CHECK_GE(server, 0);
	CHECK_EQ(size, sizeof(peer));
	CHECK_EQ(peer.sin_port, own.sin_port);
	check_connected(client, server);

	CHECK_EQ(fcntl(server, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(fcntl(server, F_GETFL) & O_NONBLOCK, 0);
	CHECK_EQ(fcntl(client, F_GETFL) & O_NONBLOCK, flags);
	CHECK_EQ(fcntl(listener, F_GETFL) & O_NONBLOCK, flags);
	CHECK_EQ(kloom_accept(listener, NULL, NULL, soon()), -ETIME);
}

TASK_TEST(blocking_sockets_connect_and_keep_their_flags, STEPWISE)
{
	check_accept_and_connect(0);
}

TASK_TEST(nonblocking_sockets_connect_and_keep_their_flags, STEPWISE)
{
	check_accept_and_connect(O_NONBLOCK);
}

TASK_TEST(accept_refuses_what_does_not_listen, STEPWISE)
{
	int fds[2];

	tcp_pair(fds);
	CHECK_EQ(kloom_accept(999, NULL, NULL, patience()), -EBADF);
	CHECK_EQ(kloom_accept(tcp_socket(), NULL, NULL, patience()), -EINVAL);
	CHECK_EQ(kloom_accept(fds[0], NULL, NULL, patience()), -EINVAL);
	CHECK_SYS(pipe(fds));
	CHECK_EQ(kloom_accept(fds[0], NULL, NULL, patience()), -ENOTSOCK);
}

TASK_TEST(accept_without_a_free_descriptor_leaves_the_connection, STEPWISE)
{
	int client, last = -1;

	listener = tcp_listener(&address);
	client = tcp_client(&address);
	allow_descriptors(32);
	for (int fd; (fd = dup(client)) >= 0;)
		last = fd;
	CHECK_EQ(kloom_accept(listener, NULL, NULL, patience()), -EMFILE);
	CHECK_SYS(close(last));
	CHECK_EQ(kloom_accept(listener, NULL, NULL, patience()), last);
	check_connected(client, last);
}

TASK_TEST(accept_skips_an_aborted_connection, STEPWISE)
{
	const struct linger reset = { .l_onoff = 1 };
	int aborted, client;

	listener = tcp_listener(&address);
	aborted = tcp_client(&address);
	CHECK_SYS(setsockopt(aborted, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)));
	close(aborted);
	client = tcp_client(&address);
	check_connected(client, kloom_accept(listener, NULL, NULL, patience()));
}

/* A loser that went on into a blocking accept() would never return. */
TASK_TEST(acceptors_that_lose_a_connection_keep_their_deadline, .executors = 4)
{
	listener = tcp_listener(&address);
	for (int round = 0; round < 10; round++) {
		int64_t deadline = kloom_now() + 20 * MSEC;
		kloom_task_t tasks[8];
		int winners = 0;

		for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
			tasks[i] = spawn(accept_one, as_ptr(deadline));
		tick(2);
		tcp_client(&address);
		for (size_t i = 0; i < ARRAY_SIZE(tasks); i++) {
			intptr_t result = join(tasks[i]);

			CHECK(result >= 0 || result == -ETIME);
			winners += result >= 0;
		}
		if (!winners)
			CHECK_GE(kloom_accept(listener, NULL, NULL, patience()), 0);
		CHECK_LE(winners, 1);
	}
}

static void check_wake_up_is_passed_on(int (*stop)(kloom_task_t task))
{
	kloom_task_t first = spawn_eager(accept_one, NULL);
	kloom_task_t second = spawn_eager(accept_one, NULL);
	void *result = as_ptr(-1);

	tcp_client(&address);
	CHECK_OK(stop(first));
	CHECK_NE(kloom_join(first, &result, patience()), -ETIME);
	if (as_int(result) >= 0)
		tcp_client(&address);
	CHECK_GE(join(second), 0);
}

TASK_TEST(acceptor_that_leaves_passes_its_connection_on, STEPWISE)
{
	listener = tcp_listener(&address);
	check_wake_up_is_passed_on(kloom_cancel);
	check_wake_up_is_passed_on(kloom_kill);
}

TASK_TEST(burst_of_connections_reaches_every_acceptor, TWO_EXECUTORS)
{
	kloom_task_t tasks[50];

	listener = tcp_listener(&address);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = spawn_eager(accept_one, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tcp_client(&address);
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		CHECK_GE(join(tasks[i]), 0);
}

TASK_TEST(shutdown_of_the_listener_ends_an_accept, STEPWISE)
{
	kloom_task_t task;

	listener = tcp_listener(&address);
	task = spawn_eager(accept_one, NULL);
	CHECK_SYS(shutdown(listener, SHUT_RDWR));
	CHECK_EQ(join(task), -EINVAL);
}

TASK_TEST(connect_gives_the_outcome, STEPWISE)
{
	int fd = tcp_socket();

	listener = tcp_socket();
	bind_loopback(listener, &address);
	CHECK_EQ(connect_tcp(fd, patience()), -ECONNREFUSED);
	CHECK_EQ(
		connect_tcp(CHECK_SYS(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)), patience()),
		-ECONNREFUSED);
	CHECK_SYS(listen(listener, 8));
	CHECK_OK(connect_tcp(fd, patience()));
	CHECK_EQ(connect_tcp(fd, patience()), -EISCONN);
	CHECK_OK(connect_tcp(CHECK_SYS(socket(AF_INET, SOCK_DGRAM, 0)), patience()));
	CHECK_EQ(connect_tcp(999, patience()), -EBADF);
	CHECK_EQ(connect_tcp(CHECK_SYS(open("/dev/null", O_RDWR)), patience()), -ENOTSOCK);
	CHECK_EQ(kloom_connect(tcp_socket(), (struct sockaddr *)&address, 3, patience()), -EINVAL);
}

/* With its queue full, the listener ignores further clients. */
static void open_full_listener(void)
{
	listener = tcp_listener(&address);
	CHECK_SYS(listen(listener, 0));
	tcp_client(&address);
	CHECK_EQ(kloom_wait_fd(listener, POLLIN, patience()), POLLIN);
}

static void *connect_for_ever(void *fd)
{
	return as_ptr(connect_tcp((int)as_int(fd), KLOOM_NEVER));
}

TASK_TEST(connect_can_be_repeated_after_a_deadline_or_cancel, STEPWISE)
{
	int fd = tcp_socket();
	kloom_task_t task;

	open_full_listener();
	CHECK_EQ(connect_tcp(fd, soon()), -ETIME);
	task = spawn_eager(connect_for_ever, as_ptr(fd));
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
	CHECK_EQ(fcntl(fd, F_GETFL) & O_NONBLOCK, 0);

	CHECK_GE(kloom_accept(listener, NULL, NULL, patience()), 0);
	CHECK_OK(connect_tcp(fd, patience()));
	check_connected(fd, kloom_accept(listener, NULL, NULL, patience()));
}

TASK_TEST(tcps_own_time_out_is_not_a_missed_deadline, STEPWISE)
{
	const int milliseconds = 100;
	int fd = tcp_socket();

	open_full_listener();
	CHECK_SYS(setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &milliseconds, sizeof(int)));
	CHECK_EQ(connect_tcp(fd, patience()), -ETIMEDOUT);
}

static struct sockaddr_un unix_address = { .sun_family = AF_UNIX };
static socklen_t unix_size = sizeof(unix_address);

static int connect_unix(int flags, int64_t deadline)
{
	int fd = CHECK_SYS(socket(AF_UNIX, SOCK_STREAM | flags, 0));

	return kloom_connect(fd, (struct sockaddr *)&unix_address, unix_size, deadline);
}

static void *connect_unix_for_ever(void *flags)
{
	return as_ptr(connect_unix((int)as_int(flags), KLOOM_NEVER));
}

/* Here a non-blocking connect() gives EAGAIN, and poll() cannot tell when to try again. */
TASK_TEST(connect_waits_for_room_at_a_unix_listener, STEPWISE)
{
	listener = CHECK_SYS(socket(AF_UNIX, SOCK_STREAM, 0));
	CHECK_SYS(bind(listener, (struct sockaddr *)&unix_address, sizeof(sa_family_t)));
	CHECK_SYS(getsockname(listener, (struct sockaddr *)&unix_address, &unix_size));
	CHECK_EQ(connect_unix(0, patience()), -ECONNREFUSED);
	CHECK_SYS(listen(listener, 0));
	CHECK_OK(connect_unix(0, patience()));

	for (int flags = 0; flags <= SOCK_NONBLOCK; flags += SOCK_NONBLOCK) {
		kloom_task_t cancelled = spawn_eager(connect_unix_for_ever, as_ptr(flags));
		kloom_task_t patient = spawn_eager(connect_unix_for_ever, as_ptr(flags));

		CHECK_EQ(connect_unix(flags, soon()), -ETIME);
		CHECK_OK(kloom_cancel(cancelled));
		CHECK_EQ(join(cancelled), -ECANCELED);
		CHECK_GE(kloom_accept(listener, NULL, NULL, patience()), 0);
		CHECK_OK(join(patient));
	}
}

TASK_TEST(connect_works_over_ipv6, STEPWISE)
{
	struct sockaddr_in6 six = { .sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT };
	int client = CHECK_SYS(socket(AF_INET6, SOCK_STREAM, 0));
	socklen_t size = sizeof(six);

	listener = CHECK_SYS(socket(AF_INET6, SOCK_STREAM, 0));
	CHECK_SYS(bind(listener, (struct sockaddr *)&six, size));
	CHECK_SYS(getsockname(listener, (struct sockaddr *)&six, &size));
	CHECK_SYS(listen(listener, 1));
	CHECK_OK(kloom_connect(client, (struct sockaddr *)&six, size, patience()));
	check_connected(client, kloom_accept(listener, NULL, NULL, patience()));
}

TEST_HARNESS_MAIN
