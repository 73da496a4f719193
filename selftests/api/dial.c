// SPDX-License-Identifier: GPL-2.0-only
/* kloom_resolve(), kloom_listen() and kloom_dial(), each case on a network of its own. */
#include <netinet/tcp.h>

#include "helpers.h"
#include "lib/resolver.h"

#define NET(...) (&(const struct kloom_net_config){ __VA_ARGS__ })

static const char hosts[] = "::1 both.test\n127.0.0.1 both.test\n127.0.0.2 both.test\n";
static int name_server;

static void set_up_network(void)
{
	be_root_of_own_world();
	name_server = private_names(hosts);
}

#define NET_TEST(name, ...) FIRST_TASK_OF(TEST(name), name, set_up_network(), __VA_ARGS__)

static int listen_at(const char *name, const struct kloom_net_config *config)
{
	int fd = kloom_listen(name, config, patience());

	CHECK_GE(fd, 0);
	return fd;
}

static int must_dial(const char *name, const struct kloom_net_config *config)
{
	int fd = kloom_dial(name, config, patience());

	CHECK_GE(fd, 0);
	return fd;
}

static int option(int fd, int level, int name)
{
	int value;

	CHECK_SYS(getsockopt(fd, level, name, &value, &(socklen_t){ sizeof(value) }));
	return value;
}

static void check_reaches(const char *name, int listener, int family)
{
	int client = must_dial(name, NULL), server = kloom_accept(listener, NULL, NULL, patience());

	CHECK_EQ(option(client, SOL_SOCKET, SO_DOMAIN), family);
	put_byte(client, 'x');
	CHECK_EQ(get_byte(server), 'x');
	close(server);
	close(client);
}

/* A listener whose queue is full drops each new SYN. */
static void be_silent(const char *name)
{
	int listener = listen_at(name, NULL);

	CHECK_SYS(listen(listener, 0));
	must_dial(name, NULL);
	CHECK_EQ(kloom_wait_fd(listener, POLLIN, patience()), POLLIN);
}

NET_TEST(every_kind_of_name_connects, STEPWISE)
{
	char directory[] = "/tmp/kloom-dial.XXXXXX";

	check_reaches("127.0.0.1:1001", listen_at("127.0.0.1:1001", NULL), AF_INET);
	check_reaches("[::1]:1002", listen_at("[::1]:1002", NULL), AF_INET6);
	check_reaches("127.0.0.1:1003", listen_at("both.test:1003", NULL), AF_INET);
	check_reaches("@abstract", listen_at("@abstract", NULL), AF_UNIX);
	CHECK(mkdtemp(directory));
	CHECK_SYS(chdir(directory));
	check_reaches("./a:b", listen_at("./a:b", NULL), AF_UNIX);
	CHECK_SYS(unlink("a:b"));
	CHECK_SYS(rmdir(directory));
}

NET_TEST(a_bare_port_serves_both_families, DEFAULT_CONFIG)
{
	int listener = listen_at(":1000", NULL);

	check_reaches("127.0.0.1:1000", listener, AF_INET);
	check_reaches("[::1]:1000", listener, AF_INET6);
	listen_at(":1001", NET(.family = AF_INET6));
	CHECK_EQ(kloom_dial("127.0.0.1:1001", NULL, patience()), -ECONNREFUSED);
	check_reaches(":1002", listen_at(":1002", NET(.family = AF_INET)), AF_INET);
}

NET_TEST(sockets_are_set_up_as_documented, STEPWISE)
{
	int listener = listen_at("127.0.0.1:1000", NULL), fd = must_dial("127.0.0.1:1000", NULL);

	CHECK_EQ(fcntl(fd, F_GETFL), O_RDWR);
	CHECK_EQ(fcntl(listener, F_GETFL), O_RDWR);
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	CHECK_EQ(fcntl(listener, F_GETFD), FD_CLOEXEC);
	CHECK(option(fd, IPPROTO_TCP, TCP_NODELAY));
	CHECK(option(kloom_accept(listener, NULL, NULL, patience()), IPPROTO_TCP, TCP_NODELAY));
	fd = must_dial("127.0.0.1:1000", NET(.type = SOCK_NONBLOCK, .flags = KLOOM_NAGLE));
	CHECK_EQ(fcntl(fd, F_GETFL), O_RDWR | O_NONBLOCK);
	CHECK(!option(fd, IPPROTO_TCP, TCP_NODELAY));
}

NET_TEST(a_port_is_shared_only_on_request, STEPWISE)
{
	int listener = listen_at("both.test:1000", NULL);

	CHECK_EQ(kloom_listen("both.test:1000", NULL, patience()), -EADDRINUSE);
	/* The server's end closes first, and so lingers on the port. */
	check_reaches("127.0.0.1:1000", listener, AF_INET);
	close(listener);
	listen_at("both.test:1000", NET(.flags = KLOOM_REUSE_PORT));
	listen_at("both.test:1000", NET(.flags = KLOOM_REUSE_PORT));
	listen_at(":1000", NET(.type = SOCK_DGRAM));
	CHECK_EQ(kloom_listen(":1000", NET(.type = SOCK_DGRAM), patience()), -EADDRINUSE);
}

NET_TEST(the_families_take_turns, STEPWISE)
{
	struct kloom_address found[4];

	errno = EDOM;
	CHECK_EQ(kloom_resolve("both.test:1000", NULL, found, 4, patience()), 3);
	CHECK_EQ(errno, EDOM);
	CHECK_EQ(found[0].storage.ss_family, AF_INET6);
	CHECK_EQ(found[1].storage.ss_family, AF_INET);
	CHECK_EQ(found[1].size, sizeof(struct sockaddr_in));
	CHECK_EQ(((struct sockaddr_in *)&found[1].storage)->sin_port, htons(1000));
	CHECK_EQ(kloom_resolve("both.test:1000", NET(.family = AF_INET6), found, 4, patience()), 1);
	CHECK_EQ(kloom_resolve("both.test:1000", NULL, found, 1, patience()), 1);
}

NET_TEST(a_refusal_moves_on_without_the_delay, STEPWISE)
{
	int before;

	listen_at("127.0.0.1:1000", NULL);
	before = count_descriptors();
	close(must_dial("both.test:1000", NET(.attempt_delay = KLOOM_NEVER)));
	errno = EDOM;
	CHECK_EQ(kloom_dial("both.test:1001", NULL, patience()), -ECONNREFUSED);
	CHECK_EQ(errno, EDOM);
	CHECK_EQ(count_descriptors(), before);
}

NET_TEST(a_silent_address_is_overtaken, STEPWISE)
{
	int listener = listen_at("127.0.0.1:1000", NULL), before;
	int64_t start;

	be_silent("[::1]:1000");
	before = count_descriptors();
	start = kloom_now();
	check_reaches("both.test:1000", listener, AF_INET);
	CHECK_GE(kloom_now() - start, 250 * MSEC);
	CHECK_EQ(count_descriptors(), before);
}

static void *dial_for_ever(void *name)
{
	return as_ptr(kloom_dial(name, NET(.attempt_delay = 1), KLOOM_NEVER));
}

NET_TEST(giving_up_closes_every_attempt, STEPWISE)
{
	kloom_task_t task;
	int before;

	be_silent("[::1]:1000");
	be_silent("127.0.0.1:1000");
	before = count_descriptors();
	CHECK_EQ(kloom_dial("[::1]:1000", NULL, soon()), -ETIME);
	CHECK_EQ(kloom_dial("[::1]:1000", NULL, INT64_MIN), -ETIME);
	task = spawn(dial_for_ever, "both.test:1000");
	AWAIT(count_descriptors() == before + 2);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
	CHECK_EQ(count_descriptors(), before);
}

static void await_query(void)
{
	char query[512];

	CHECK_GT(kloom_read(name_server, query, sizeof(query), patience()), 0);
}

/* The resolver hangs for longer than the case may take, so kloom_run() must not wait for it. */
NET_TEST(a_hung_resolver_holds_up_nothing, STEPWISE)
{
	kloom_task_t task = spawn(dial_for_ever, "silent.test:1000");

	await_query();
	CHECK_EQ(kloom_dial("silent.test:1000", NULL, soon()), -ETIME);
	CHECK_EQ(kloom_listen("silent.test:1000", NULL, soon()), -ETIME);
	check_reaches("both.test:1000", listen_at("127.0.0.1:1000", NULL), AF_INET);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
}

/* Turns a query into the answer that there is no such name. */
static void *deny_names(void *unused)
{
	struct kloom_address from;
	unsigned char packet[512];
	ssize_t size;

	while ((size = kloom_recvfrom(name_server, packet, sizeof(packet), &from, patience())) >
	       3) {
		packet[2] = 0x81;
		packet[3] = 0x83;
		CHECK_EQ(kloom_sendto(name_server, packet, size, &from, patience()), size);
	}
	CHECK_EQ(size, -ECANCELED);
	return unused;
}

NET_TEST(a_lookup_outlives_its_killed_caller, STEPWISE)
{
	int before = count_descriptors();
	kloom_task_t task = spawn(dial_for_ever, "absent.test:1000");

	CHECK_EQ(kloom_wait_fd(name_server, POLLIN, patience()), POLLIN);
	CHECK_OK(kloom_kill(task));
	CHECK_EQ(kloom_join(task, NULL, patience()), -EOWNERDEAD);
	task = spawn(deny_names, NULL);
	CHECK_EQ(kloom_dial("absent.test:1000", NULL, patience()), -ENXIO);
	AWAIT(count_descriptors() == before);
	CHECK_OK(kloom_cancel(task));
	join(task);
}

static void *resolve_known_name(void *unused)
{
	struct kloom_address found;

	(void)unused;
	return as_ptr(kloom_resolve("both.test:1", NULL, &found, 1, patience()));
}

NET_TEST(more_lookups_than_threads_all_finish, TWO_EXECUTORS)
{
	int count = scaled(400);

	CHECK_EQ(join_all(spawn_many(count, resolve_known_name), count), count);
}

static void *resolve_silent_name(void *index)
{
	struct kloom_address found;
	char name[32];

	snprintf(name, sizeof(name), "silent%d.test:1", (int)as_int(index));
	return as_ptr(kloom_resolve(name, NET(.family = AF_INET), &found, 1, KLOOM_NEVER));
}

/* The runtime may make a spare thread at any time. */
static int count_other_threads(void)
{
	struct kloom_stats stats = { 0 };

	CHECK_OK(kloom_stats(&stats));
	return count_threads() - (int)stats.threads;
}

/*
 * There are more lookups than may have threads, and each would hang for longer than the case may
 * take.
 */
NET_TEST(abandoned_lookups_make_way_and_stay_bounded, STEPWISE)
{
	int threads = count_other_threads(), descriptors = count_descriptors();

	for (int i = 0; i < 400; i++) {
		kloom_task_t task = spawn(resolve_silent_name, as_ptr(i));

		await_query();
		CHECK_OK(i % 2 ? kloom_cancel(task) : kloom_kill(task));
		CHECK_NE(kloom_join(task, NULL, patience()), -ETIME);
	}
	CHECK_EQ(resolve_known_name(NULL), 1);
	AWAIT(count_other_threads() <= threads + 128);
	AWAIT(count_descriptors() <= descriptors + 128);
}

NET_TEST(bad_names_and_options_are_refused, STEPWISE)
{
	static const char *const bad[] = { "",	    "host",  "80",	   "host:", "::1:80",
					   "[::1]", "[]:80", "[::1:80",	   "a]:80", ":65536",
					   ":-1",   ": 80",  ":4294967376" };
	char long_name[2000] = "";

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		if (kloom_dial(bad[i], NULL, patience()) != -EINVAL)
			FAIL("'%s' was not refused", bad[i]);
	CHECK_EQ(kloom_dial(NULL, NULL, patience()), -EINVAL);
	CHECK_EQ(kloom_dial("127.0.0.1:no-such-service", NULL, patience()), -ENXIO);
	CHECK_EQ(kloom_dial("/no/such/socket", NULL, patience()), -ENOENT);
	memset(long_name, 'a', 1990);
	strcat(long_name, ":80");
	CHECK_EQ(kloom_dial(long_name, NULL, patience()), -ENAMETOOLONG);
	long_name[0] = '/';
	CHECK_EQ(kloom_listen(long_name, NULL, patience()), -ENAMETOOLONG);
	CHECK_EQ(kloom_listen(":0", NET(.type = SOCK_RAW), patience()), -EINVAL);
	CHECK_EQ(kloom_listen(":0", NET(.family = AF_UNIX), patience()), -EINVAL);
	CHECK_EQ(kloom_listen(":0", NET(.backlog = -1), patience()), -EINVAL);
	CHECK_EQ(kloom_listen(":0", NET(.flags = 1), patience()), -EINVAL);
	CHECK_EQ(kloom_listen(":0", NET(.attempt_delay = -1), patience()), -EINVAL);
	CHECK_EQ(kloom_listen(":0", NET(.reserved[9] = 1), patience()), -EINVAL);
	CHECK_OK(kloom_cancel(kloom_self()));
	CHECK_EQ(kloom_listen(":0", NULL, patience()), -ECANCELED);
}

TEST_HARNESS_MAIN
