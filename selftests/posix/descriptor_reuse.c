// SPDX-License-Identifier: GPL-2.0-only
/* A blocked call keeps the file that it began with, though its number goes to another. */
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/uio.h>

#include "connections.h"
#include "kernel_threads.h"

static int number;
static char data[TOO_MUCH];
static struct iovec halves[] = { { data, TOO_MUCH / 2 }, { data + TOO_MUCH / 2, TOO_MUCH / 2 } };
static struct mmsghdr batch = { .msg_hdr = { .msg_iov = halves, .msg_iovlen = 2 } };
static struct sockaddr_storage sender;
static struct epoll_event event;
static struct pollfd polled;
static atomic_int entered;

/* Gives the call's result, or its negated error. */
#define CALL(name, call)                                     \
	static void *call_##name(void *unused)               \
	{                                                    \
		long result;                                 \
                                                             \
		entered = 1;                                 \
		result = call;                               \
		return as_ptr(result < 0 ? -errno : result); \
	}

CALL(read, read(number, data, TOO_MUCH))
CALL(readv, readv(number, halves, 2))
CALL(recv, recv(number, data, TOO_MUCH, 0))
CALL(recvfrom, recvfrom(number, data, TOO_MUCH, 0, (struct sockaddr *)&sender,
			&(socklen_t){ sizeof(sender) }))
CALL(recvmsg, recvmsg(number, &batch.msg_hdr, 0))
CALL(recvmmsg, recvmmsg(number, &batch, 1, 0, NULL) == 1 ? (long)batch.msg_len : -1)
CALL(waitall, recv(number, data, 3, MSG_WAITALL))
CALL(write, write(number, data, TOO_MUCH))
CALL(writev, writev(number, halves, 2))
CALL(send, send(number, data, TOO_MUCH, 0))
CALL(sendmsg, sendmsg(number, &batch.msg_hdr, 0))
CALL(sendmmsg, sendmmsg(number, &batch, 1, 0) == 1 ? (long)batch.msg_len : -1)
CALL(accept, accept(number, NULL, NULL))
CALL(epoll_wait, epoll_wait(number, &event, 1, -1))
CALL(poll, poll(&polled, 1, -1))

static pthread_t block_in(thread_fn call, int fd)
{
	pthread_t thread;

	number = fd;
	entered = 0;
	thread = start_thread(call, NULL);
	AWAIT(entered);
	await_waiters();
	return thread;
}

static void give_number_to(int fd)
{
	close(number);
	CHECK_EQ(fcntl(fd, F_DUPFD, number), number);
}

static void expect_text(int fd, const char *wanted)
{
	char text[16] = "";

	CHECK_SYS(read(fd, text, sizeof(text) - 1));
	CHECK_STREQ(text, wanted);
}

static void reader_keeps_its_file(thread_fn call, void (*pair)(int[2]))
{
	int old[2], new[2];
	pthread_t reader;

	pair(old);
	pair(new);
	CHECK_EQ(write(new[1], "next", 4), 4);
	memset(data, 0, 8);
	reader = block_in(call, old[0]);
	give_number_to(new[0]);
	CHECK_EQ(write(old[1], "own", 3), 3);
	CHECK_EQ(join_thread(reader), 3);
	CHECK_STREQ(data, "own");
	expect_text(number, "next");
	/* The call held the last reference. */
	CHECK_EQ(poll(&(struct pollfd){ .fd = old[1], .events = POLLRDHUP }, 1, -1), 1);
}

static void writer_keeps_its_file(thread_fn call, void (*pair)(int[2]))
{
	int old[2], new[2];
	pthread_t writer;

	pair(old);
	pair(new);
	writer = block_in(call, old[1]);
	give_number_to(new[1]);
	CHECK_EQ(drain(old[0]), TOO_MUCH);
	CHECK_EQ(join_thread(writer), TOO_MUCH);
	CHECK(!is_readable(new[0]));
}

#define KEEPS(role, call, on_pipes)                                     \
	TEST(call##_keeps_its_file)                                     \
	{                                                               \
		role##_keeps_its_file(call_##call, small_unix_pair);    \
		role##_keeps_its_file(call_##call, small_tcp_pair);     \
		if (on_pipes)                                           \
			role##_keeps_its_file(call_##call, small_pipe); \
	}

KEEPS(reader, read, true)
KEEPS(reader, readv, true)
KEEPS(reader, recv, false)
KEEPS(reader, recvfrom, false)
KEEPS(reader, recvmsg, false)
KEEPS(reader, recvmmsg, false)
KEEPS(reader, waitall, false)
KEEPS(writer, write, true)
KEEPS(writer, writev, true)
KEEPS(writer, send, false)
KEEPS(writer, sendmsg, false)
KEEPS(writer, sendmmsg, false)

TEST(a_read_of_an_eventfd_keeps_its_file)
{
	int old = CHECK_SYS(eventfd(0, 0)), new = CHECK_SYS(eventfd(2, 0));
	pthread_t reader = block_in(call_read, CHECK_SYS(dup(old)));
	eventfd_t value;

	give_number_to(new);
	CHECK_SYS(eventfd_write(old, 1));
	CHECK_EQ(join_thread(reader), sizeof(value));
	memcpy(&value, data, sizeof(value));
	CHECK_EQ(value, 1);
}

TEST(accept_keeps_its_listener)
{
	int old = small_listener(), new = small_listener();
	pthread_t acceptor = block_in(call_accept, CHECK_SYS(dup(old)));

	give_number_to(new);
	CHECK_EQ(write(connect_to(new), "next", 4), 4);
	CHECK_EQ(write(connect_to(old), "own", 3), 3);
	expect_text(join_thread(acceptor), "own");
	expect_text(accept(number, NULL, NULL), "next");
}

static int epoll_of(int fd)
{
	int epoll = CHECK_SYS(epoll_create1(0));

	CHECK_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, fd,
			    &(struct epoll_event){ EPOLLIN | EPOLLET, { .fd = fd } }));
	return epoll;
}

TEST(epoll_wait_keeps_its_set)
{
	int old = CHECK_SYS(eventfd(0, 0)), new = CHECK_SYS(eventfd(1, 0));
	pthread_t waiter = block_in(call_epoll_wait, epoll_of(old));

	CHECK_SYS(dup2(epoll_of(new), number));
	CHECK_SYS(eventfd_write(old, 1));
	CHECK_EQ(join_thread(waiter), 1);
	CHECK_EQ(event.data.fd, old);
	CHECK_EQ(epoll_wait(number, &event, 1, 0), 1);
	CHECK_EQ(event.data.fd, new);
}

TEST(poll_looks_its_numbers_up_again_when_it_wakes)
{
	pthread_t waiter;
	int fds[2];

	small_unix_pair(fds);
	polled = (struct pollfd){ .fd = fds[0], .events = POLLIN };
	waiter = block_in(call_poll, fds[0]);
	CHECK_SYS(close(fds[0]));
	put_byte(fds[1], 'x');
	CHECK_EQ(join_thread(waiter), 1);
	CHECK_EQ(polled.revents, POLLNVAL);
}

TEST(a_restarted_call_takes_the_new_file)
{
	int old[2], new[2];
	pthread_t reader;

	handle(SIGUSR1, note_signal, SA_RESTART);
	small_unix_pair(old);
	small_unix_pair(new);
	CHECK_EQ(write(new[1], "next", 4), 4);
	reader = block_in(call_read, old[0]);
	give_number_to(new[0]);
	CHECK_OK(pthread_kill(reader, SIGUSR1));
	CHECK_EQ(join_thread(reader), 4);
}

TEST(a_failing_write_puts_nothing_in_the_next_file)
{
	int log = CHECK_SYS(memfd_create("log", 0)), fds[2];
	pthread_t writer;

	signal(SIGPIPE, SIG_IGN);
	small_unix_pair(fds);
	fill(fds[1]);
	writer = block_in(call_write, fds[1]);
	give_number_to(log);
	CHECK_SYS(shutdown(fds[0], SHUT_RDWR));
	close(fds[0]);
	CHECK_LT(join_thread(writer), 0);
	CHECK_EQ(lseek(log, 0, SEEK_END), 0);
}

TEST(the_end_of_a_pipe_reaches_a_reader_whose_number_is_gone)
{
	int old[2], new[2];
	pthread_t reader;

	small_pipe(old);
	small_pipe(new);
	put_byte(new[1], 'x');
	reader = block_in(call_read, old[0]);
	give_number_to(new[0]);
	close(old[1]);
	CHECK_EQ(join_thread(reader), 0);
}

/* The reader is already awake when the number changes hands, but has not run yet. */
TEST(a_reader_that_was_shut_down_takes_nothing_from_the_next_client)
{
	int old[2], new[2];

	small_unix_pair(new);
	put_byte(new[1], 'x');
	for (int round = 0; round < 10; round++) {
		pthread_t reader;

		small_unix_pair(old);
		reader = block_in(round % 2 ? call_recvfrom : call_read, old[0]);
		CHECK_SYS(shutdown(old[0], SHUT_RDWR));
		give_number_to(new[0]);
		CHECK_EQ(join_thread(reader), 0);
	}
}

TEST_HARNESS_MAIN
