// SPDX-License-Identifier: GPL-2.0-only
/*
 * stop_under_load PORT PID START REST ANSWER: keeps a server on loopback busy with requests that are
 * sent in two parts, and sends it SIGTERM meanwhile. Each request that was begun by then must get a
 * reply with ANSWER in it. So must each later one in HTTP, which can announce a close. Clients keep
 * coming until they are refused, and none that got in may be dropped without a word. It does not use
 * kloom.
 */
#include <netinet/tcp.h>
#include <stdatomic.h>

#include "lib/common.h"

#define CLIENTS 128 /* enough that the listener's queue is seldom empty */
#define STALLERS 4
#define REGULARS 4 /* keep their connections; the rest make one for each request */
#define ANSWERS_BEFORE_SIGNAL 300
#define QUIET SEC /* the silence after which httpd may take a client for idle */

static struct sockaddr_in server;
static const char *start, *rest, *answer;
static atomic_int answers, stalled;
static atomic_bool signalled, refused;
static bool http;

/* Gives -1 once the server has stopped listening. */
static int try_to_connect(void)
{
	int fd = tcp_socket();

	CHECK_SYS(setsockopt(fd, SOL_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)));
	if (!connect(fd, (const struct sockaddr *)&server, sizeof(server)))
		return fd;
	CHECK(signalled && (errno == ECONNREFUSED || errno == ECONNRESET));
	close(fd);
	return -1;
}

static void say(int fd, const char *text)
{
	if (send(fd, text, strlen(text), MSG_NOSIGNAL) < 0)
		CHECK(errno == EPIPE || errno == ECONNRESET);
}

enum debt {
	NOTHING,
	A_WORD,
	THE_ANSWER
};

/* Whether the connection is good for another request. */
static bool finish_request(int fd, enum debt owed)
{
	char reply[512] = "";

	say(fd, rest);
	for (ssize_t size = 0, got; !strstr(reply, answer); size += got) {
		got = read(fd, reply + size, sizeof(reply) - 1 - size);
		if (got > 0)
			continue;
		if (owed == THE_ANSWER || (owed == A_WORD && !size))
			FAIL("a request got only \"%s\"", reply);
		return false;
	}
	answers++;
	return !strstr(reply, "Connection: close");
}

/* For a request that has just been begun, on a connection that may have been silent since @since. */
static enum debt debt_for(bool is_first, int64_t since)
{
	if (!signalled)
		return THE_ANSWER;
	if (clock_ns(CLOCK_MONOTONIC) - since >= QUIET)
		return NOTHING;
	return http ? THE_ANSWER : is_first ? A_WORD : NOTHING;
}

/* Makes up to @limit requests on each connection. */
static void *keep_asking(void *limit)
{
	for (;;) {
		int64_t earlier = clock_ns(CLOCK_MONOTONIC);
		int fd = try_to_connect();

		if (fd < 0)
			return NULL;
		for (long i = 0, open = true; open && i < (long)limit; i++) {
			int64_t begun = clock_ns(CLOCK_MONOTONIC);

			say(fd, start);
			open = finish_request(fd, debt_for(!i, earlier));
			earlier = begun;
		}
		close(fd);
	}
}

/* Stays in the middle of a request until the server has stopped listening. */
static void *stall(void *unused)
{
	int fd = try_to_connect();

	CHECK_GE(fd, 0);
	say(fd, start);
	stalled++;
	while (!refused)
		usleep(10000);
	finish_request(fd, THE_ANSWER);
	close(fd);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t clients[CLIENTS];
	char goodbye[64];
	int idle;

	CHECK_EQ(argc, 6);
	server = loopback_at((int)strtol(argv[1], NULL, 10));
	start = argv[3];
	rest = argv[4];
	answer = argv[5];
	http = strstr(start, "HTTP/");

	idle = try_to_connect();
	for (int i = 0; i < CLIENTS; i++)
		CHECK_OK(pthread_create(&clients[i], NULL, i < STALLERS ? stall : keep_asking,
					(void *)(i < STALLERS + REGULARS ? 1000000L : 1L)));
	while (answers < ANSWERS_BEFORE_SIGNAL || stalled < STALLERS)
		usleep(10000);
	signalled = true;
	CHECK_SYS(kill((pid_t)strtol(argv[2], NULL, 10), SIGTERM));

	while (CHECK_SYS(read(idle, goodbye, sizeof(goodbye))))
		;
	close(idle);
	for (int fd; (fd = try_to_connect()) >= 0; usleep(10000))
		close(fd);
	refused = true;
	for (int i = 0; i < CLIENTS; i++)
		CHECK_OK(pthread_join(clients[i], NULL));
	return 0;
}
