// SPDX-License-Identifier: GPL-2.0-only
/* What reads, writes, accepts and connects mean on blocking descriptors, and their options. */
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/timerfd.h>
#include <sys/uio.h>

#include "posix.h"

static int fds[2];
static char bytes[16];
static struct sockaddr_in address;

/* Sets the variable address. */
static int bound_socket(int type)
{
	int fd = CHECK_SYS(socket(AF_INET, type, 0));

	bind_loopback(fd, &address);
	return fd;
}

static int connect_to_address(int fd)
{
	return connect(fd, (struct sockaddr *)&address, sizeof(address));
}

static void *connect_client(void *unused)
{
	fds[1] = tcp_client(&address);
	return NULL;
}

static void set_option(int fd, int option, int value)
{
	CHECK_SYS(setsockopt(fd, SOL_SOCKET, option, &value, sizeof(value)));
}

static void connect_by_tcp(void)
{
	tcp_pair(fds);
	set_option(fds[1], SO_SNDBUF, 32768);
}

/* Whole writes */

#define LARGE (512 << 10)

static unsigned int large[LARGE / sizeof(int)];

static void *drain(void *unused)
{
	static char copy[LARGE + 1];
	size_t total = 0;
	ssize_t count;

	while ((count = CHECK_SYS(read(fds[0], copy + total, sizeof(copy) - total))))
		total += count;
	CHECK_OK(memcmp(copy, large, total));
	return as_ptr(total);
}

static struct iovec parts[] = {
	{ large, 100001 },
	{ NULL, 0 },
	{ (char *)large + 100001, LARGE - 100001 },
};

static pthread_t start_drain(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(large); i += 61)
		large[i] = i;
	return start_thread(drain, NULL);
}

#define WRITES_WHOLE(name, set_up, call)              \
	THREAD_TEST(name##_finishes_whole)            \
	{                                             \
		pthread_t reader;                     \
                                                      \
		set_up;                               \
		reader = start_drain();               \
		CHECK_EQ(call, LARGE);                \
		close(fds[1]);                        \
		CHECK_EQ(join_thread(reader), LARGE); \
		CHECK_EQ(parts[0].iov_len, 100001);   \
	}

static const struct msghdr all_parts = { .msg_iov = parts, .msg_iovlen = 3 };

WRITES_WHOLE(write_to_a_pipe, open_pipe(fds), write(fds[1], large, LARGE))
WRITES_WHOLE(writev_to_a_pipe, open_pipe(fds), writev(fds[1], parts, 3))
WRITES_WHOLE(write_to_tcp, connect_by_tcp(), write(fds[1], large, LARGE))
WRITES_WHOLE(writev_to_tcp, connect_by_tcp(), writev(fds[1], parts, 3))
WRITES_WHOLE(send, unix_pair(fds), send(fds[1], large, LARGE, 0))
WRITES_WHOLE(sendmsg, unix_pair(fds), sendmsg(fds[1], &all_parts, 0))

static atomic_int returned, may_leave;

static void *write_large(void *unused)
{
	ssize_t count = write(fds[1], large, LARGE);

	returned = 1;
	stay_until(&may_leave);
	return as_ptr(count);
}

static int unread(int fd)
{
	int count;

	CHECK_SYS(ioctl(fd, FIONREAD, &count));
	return count;
}

THREAD_TEST(an_interrupted_write_gives_what_it_wrote)
{
	pthread_t writer;

	handle(SIGUSR1, note_signal, SA_RESTART);
	unix_pair(fds);
	writer = start_thread(write_large, NULL);
	AWAIT(unread(fds[0]));
	interrupt_until(writer, SIGUSR1, &returned);
	may_leave = 1;
	CHECK_EQ(join_thread(writer), unread(fds[0]));
}

THREAD_TEST(an_interrupted_write_gives_what_it_wrote_even_after_a_move)
{
	pthread_t writer;
	cpu_set_t cpus;

	handle(SIGUSR1, note_signal, SA_RESTART);
	unix_pair(fds);
	writer = start_thread(write_large, NULL);
	AWAIT(unread(fds[0]));
	CHECK_SYS(sched_getaffinity(0, sizeof(cpus), &cpus));
	CHECK_OK(pthread_setaffinity_np(writer, sizeof(cpus), &cpus));
	interrupt_until(writer, SIGUSR1, &returned);
	may_leave = 1;
	CHECK_EQ(join_thread(writer), unread(fds[0]));
}

THREAD_TEST(a_writer_whose_reader_goes_gives_what_it_wrote)
{
	pthread_t writer;
	intptr_t count;

	handle(SIGPIPE, SIG_IGN, 0);
	open_pipe(fds);
	may_leave = 1;
	writer = start_thread(write_large, NULL);
	AWAIT(unread(fds[0]));
	close(fds[0]);
	count = join_thread(writer);
	CHECK(count > 0 && count < LARGE);
}

static void *write_records(void *index)
{
	char record[PIPE_BUF];

	memset(record, (int)(intptr_t)index, sizeof(record));
	for (int i = 0; i < 8; i++)
		CHECK_EQ(write(fds[1], record, sizeof(record)), sizeof(record));
	return NULL;
}

THREAD_TEST(small_writes_to_a_pipe_do_not_mix)
{
	pthread_t threads[CROWD];
	char record[PIPE_BUF];

	open_pipe(fds);
	start_crowd(threads, write_records);
	for (int i = 0; i < 8 * CROWD; i++) {
		CHECK_EQ(read(fds[0], record, sizeof(record)), sizeof(record));
		CHECK_OK(memcmp(record, record + 1, sizeof(record) - 1));
	}
	finish_crowd(threads);
}

/* Reads */

static void *dribble(void *text)
{
	for (const char *next = text; *next; next++) {
		await_waiters();
		CHECK_EQ(write(fds[1], next, 1), 1);
	}
	return as_ptr(shutdown(fds[1], SHUT_WR));
}

THREAD_TEST(a_read_gives_what_there_is)
{
	struct iovec halves[] = { { bytes + 8, 2 }, { bytes, 8 } };

	connect_by_tcp();
	CHECK_EQ(read(fds[0], bytes, 0), 0);
	CHECK_EQ(write(fds[1], "abc", 3), 3);
	CHECK_EQ(readv(fds[0], halves, 2), 3);
	CHECK_STREQ(bytes + 8, "ab");
	CHECK_STREQ(bytes, "c");
}

THREAD_TEST(waitall_waits_for_all_or_the_end)
{
	struct iovec vector = { bytes + 3, 2 };

	connect_by_tcp();
	start_thread(dribble, "abcdefg");
	CHECK_EQ(recv(fds[0], bytes, 3, MSG_WAITALL), 3);
	CHECK_EQ(recvmsg(fds[0], &(struct msghdr){ .msg_iov = &vector, .msg_iovlen = 1 },
			 MSG_WAITALL),
		 2);
	CHECK_EQ(recv(fds[0], bytes + 5, 9, MSG_WAITALL), 2);
	CHECK_STREQ(bytes, "abcdefg");
}

THREAD_TEST(peek_waits_and_leaves_the_data)
{
	connect_by_tcp();
	start_thread(dribble, "abc");
	CHECK_EQ(recv(fds[0], bytes, 1, MSG_PEEK), 1);
	CHECK_EQ(recv(fds[0], bytes, 3, MSG_PEEK | MSG_WAITALL), 3);
	CHECK_STREQ(bytes, "abc");
	CHECK_EQ(read(fds[0], bytes, 9), 3);
}

THREAD_TEST(a_low_water_mark_holds_a_read_back)
{
	connect_by_tcp();
	set_option(fds[0], SO_RCVLOWAT, 3);
	start_thread(dribble, "abc");
	CHECK_EQ(read(fds[0], bytes, 9), 3);
}

static void *read_byte(void *unused)
{
	char byte;

	return as_ptr(read(fds[0], &byte, 1));
}

THREAD_TEST(readers_of_one_descriptor_get_a_byte_each)
{
	pthread_t threads[CROWD];

	unix_pair(fds);
	start_crowd(threads, read_byte);
	await_waiters();
	CHECK_EQ(write(fds[1], bytes, CROWD), CROWD);
	CHECK_EQ(finish_crowd(threads), CROWD);
}

THREAD_TEST(the_end_of_a_pipe_or_a_shutdown_wakes_all_readers)
{
	pthread_t threads[CROWD];

	open_pipe(fds);
	start_crowd(threads, read_byte);
	await_waiters();
	close(fds[1]);
	CHECK_EQ(finish_crowd(threads), 0);

	connect_by_tcp();
	start_crowd(threads, read_byte);
	await_waiters();
	CHECK_SYS(shutdown(fds[0], SHUT_RD));
	CHECK_EQ(finish_crowd(threads), 0);
}

static void *reset(void *unused)
{
	struct linger at_once = { .l_onoff = 1 };

	await_waiters();
	CHECK_SYS(setsockopt(fds[1], SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)));
	return as_ptr(close(fds[1]));
}

THREAD_TEST(a_reset_reaches_a_reader)
{
	connect_by_tcp();
	start_thread(reset, NULL);
	CHECK_FAILS(read(fds[0], bytes, 1), ECONNRESET);
}

THREAD_TEST(a_descriptor_can_be_reused_for_another_kind_of_file)
{
	int first = -1;

	for (int round = 0; round < 4; round++) {
		pthread_t reader;

		CHECK_SYS(round % 2 ? pipe(fds) : socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
		if (first >= 0 && fds[0] != first)
			fds[0] = CHECK_SYS(dup2(fds[0], first));
		first = fds[0];
		reader = start_thread(read_byte, NULL);
		await_waiters();
		put_byte(fds[1], 'x');
		CHECK_EQ(join_thread(reader), 1);
		close(fds[0]);
	}
}

THREAD_TEST(errors_are_the_kernels)
{
	void *volatile nowhere = as_ptr(8);

	open_pipe(fds);
	CHECK_FAILS(read(900, bytes, 1), EBADF);
	CHECK_FAILS(read(fds[1], bytes, 1), EBADF);
	CHECK_FAILS(write(fds[0], bytes, 1), EBADF);
	CHECK_FAILS(recv(fds[0], bytes, 1, 0), ENOTSOCK);
	CHECK_FAILS(write(fds[1], nowhere, 1), EFAULT);
	CHECK_FAILS(read(open("/", O_RDONLY), bytes, 1), EISDIR);
	CHECK_FAILS(read(bound_socket(SOCK_STREAM), bytes, 1), ENOTCONN);
	CHECK_FAILS(accept(bound_socket(SOCK_STREAM), NULL, NULL), EINVAL);
}

THREAD_TEST(a_regular_file_has_an_offset_and_an_end)
{
	int fd = CHECK_SYS(memfd_create("file", 0));

	CHECK_EQ(write(fd, "abc", 3), 3);
	CHECK_EQ(read(fd, bytes, 9), 0);
	CHECK_EQ(lseek(fd, 1, SEEK_SET), 1);
	CHECK_EQ(read(fd, bytes, 9), 2);
	CHECK_STREQ(bytes, "bc");
}

THREAD_TEST(a_terminal_gives_whole_lines)
{
	fds[1] = CHECK_SYS(posix_openpt(O_RDWR | O_NOCTTY));
	CHECK_SYS(unlockpt(fds[1]));
	fds[0] = CHECK_SYS(ioctl(fds[1], TIOCGPTPEER, O_RDWR | O_NOCTTY));
	start_thread(dribble, "ab\n");
	CHECK_EQ(read(fds[0], bytes, 9), 3);
}

THREAD_TEST(a_timerfd_is_read_when_it_expires)
{
	int fd = CHECK_SYS(timerfd_create(CLOCK_MONOTONIC, 0));
	struct itimerspec when = { .it_value = *after(CLOCK_MONOTONIC, BRIEF) };
	uint64_t count;

	CHECK_SYS(timerfd_settime(fd, TFD_TIMER_ABSTIME, &when, NULL));
	CHECK_EQ(read(fd, &count, sizeof(count)), sizeof(count));
	CHECK_GE(clock_ns(CLOCK_MONOTONIC), nanoseconds(when.it_value));
}

static void *add_to_eventfd(void *unused)
{
	return as_ptr(write(fds[0], &(uint64_t){ 5 }, 8));
}

THREAD_TEST(a_write_to_an_eventfd_waits_for_room_for_its_value)
{
	pthread_t writer;
	eventfd_t value;

	fds[0] = CHECK_SYS(eventfd(0, 0));
	CHECK_SYS(eventfd_write(fds[0], UINT64_MAX - 3));
	writer = start_thread(add_to_eventfd, NULL);
	await_waiters();
	CHECK_SYS(eventfd_read(fds[0], &value));
	CHECK_EQ(join_thread(writer), 8);
	CHECK_SYS(eventfd_read(fds[0], &value));
	CHECK_EQ(value, 5);
}

/* Not waiting, or not for long */

THREAD_TEST(nonblocking_calls_do_not_wait)
{
	int listener = tcp_listener(&address);

	set_nonblocking(listener, true);
	CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN);
	CHECK_SYS(pipe2(fds, O_NONBLOCK));
	CHECK_FAILS(read(fds[0], bytes, 1), EAGAIN);
	CHECK_EQ(write(fds[1], large, LARGE), fcntl(fds[1], F_GETPIPE_SZ));
	CHECK_FAILS(write(fds[1], bytes, 1), EAGAIN);
}

THREAD_TEST(dontwait_is_for_one_call)
{
	unix_pair(fds);
	CHECK_FAILS(recv(fds[0], bytes, 1, MSG_DONTWAIT), EAGAIN);
	CHECK_LT(CHECK_SYS(send(fds[0], large, LARGE, MSG_DONTWAIT)), LARGE);
	CHECK_FAILS(send(fds[0], large, LARGE, MSG_DONTWAIT), EAGAIN);
	start_thread(dribble, "a");
	CHECK_EQ(recv(fds[0], bytes, 1, 0), 1);
}

THREAD_TEST(the_nonblocking_flag_is_the_files_and_only_the_program_sets_it)
{
	unix_pair(fds);
	start_thread(dribble, "a");
	CHECK_EQ(read(fds[0], bytes, 1), 1);
	CHECK(!(fcntl(fds[0], F_GETFL) & O_NONBLOCK));
	CHECK_SYS(ioctl(dup(fds[1]), FIONBIO, &(int){ 1 }));
	CHECK_FAILS(read(fds[1], bytes, 1), EAGAIN);
}

static void set_timeout(int fd, int option)
{
	/* Whole ticks, since the kernel counts these in ticks. */
	struct timeval limit = { .tv_usec = 20000 };

	CHECK_SYS(setsockopt(fd, SOL_SOCKET, option, &limit, sizeof(limit)));
}

THREAD_TEST(a_receive_time_out_ends_reads_and_accepts)
{
	int listener = tcp_listener(&address);

	set_timeout(listener, SO_RCVTIMEO);
	CHECK_FAILS(accept(listener, NULL, NULL), EAGAIN);
	unix_pair(fds);
	set_timeout(fds[0], SO_RCVTIMEO);
	CHECK_FAILS(read(fds[0], bytes, 1), EAGAIN);
	put_byte(fds[1], 'x');
	CHECK_EQ(recv(fds[0], bytes, 2, MSG_WAITALL), 1);
}

THREAD_TEST(a_send_time_out_gives_what_was_sent)
{
	ssize_t count;

	unix_pair(fds);
	set_timeout(fds[1], SO_SNDTIMEO);
	count = write(fds[1], large, LARGE);
	CHECK_EQ(count, unread(fds[0]));
	CHECK_FAILS(send(fds[1], large, LARGE, 0), EAGAIN);
}

/* Connections and datagrams */

THREAD_TEST(accept_gives_the_peer_and_only_the_flags_asked_for)
{
	int listener = tcp_listener(&address);

	for (int flags = 0; flags <= 1; flags++) {
		pthread_t client = start_thread(connect_client, NULL);
		struct sockaddr_storage peer;
		socklen_t size = sizeof(peer);
		int fd = CHECK_SYS(accept4(listener, (struct sockaddr *)&peer, &size,
					   flags ? SOCK_NONBLOCK | SOCK_CLOEXEC : 0));

		join_thread(client);
		CHECK_EQ(size, sizeof(address));
		CHECK_EQ(peer.ss_family, AF_INET);
		CHECK_EQ(!!(fcntl(fd, F_GETFL) & O_NONBLOCK), flags);
		CHECK_EQ(fcntl(fd, F_GETFD), flags);
		CHECK(!(fcntl(fds[1], F_GETFL) & O_NONBLOCK));
	}
}

static void *fail_to_accept(void *listener)
{
	CHECK_FAILS(accept(*(int *)listener, NULL, NULL), EINVAL);
	return NULL;
}

THREAD_TEST(a_shutdown_wakes_an_accept)
{
	int listener = tcp_listener(&address);
	pthread_t thread = start_thread(fail_to_accept, &listener);

	await_waiters();
	CHECK_SYS(shutdown(listener, SHUT_RDWR));
	join_thread(thread);
}

THREAD_TEST(connect_says_how_it_went)
{
	bound_socket(SOCK_STREAM);
	CHECK_FAILS(connect_to_address(socket(AF_INET, SOCK_STREAM, 0)), ECONNREFUSED);
	tcp_listener(&address);
	CHECK_FAILS(connect_to_address(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)),
		    EINPROGRESS);
	connect_client(NULL);
	CHECK_FAILS(connect_to_address(fds[1]), EISCONN);
}

static void *connect_by_sctp(void *listener)
{
	int fd = CHECK_SYS(socket(AF_INET, SOCK_STREAM, IPPROTO_SCTP));

	CHECK_FAILS(connect_to_address(fd), ECONNREFUSED);
	CHECK_SYS(listen(*(int *)listener, 1));
	fd = CHECK_SYS(socket(AF_INET, SOCK_STREAM, IPPROTO_SCTP));
	CHECK_SYS(connect_to_address(fd));
	CHECK_FAILS(connect_to_address(fd), EISCONN);
	return NULL;
}

TEST(connect_says_how_it_went_on_sctp)
{
	int listener = socket(AF_INET, SOCK_STREAM, IPPROTO_SCTP);

	if (listener < 0)
		SKIP(return, "the kernel has no SCTP");
	bind_loopback(listener, &address);
	in_thread(connect_by_sctp, &listener);
}

static void *send_datagrams(void *unused)
{
	int fd = CHECK_SYS(socket(AF_INET, SOCK_DGRAM, 0));

	for (int size = 0; size <= 6; size += 2) {
		await_waiters();
		CHECK_EQ(
			sendto(fd, "abcdef", size, 0, (struct sockaddr *)&address, sizeof(address)),
			size);
	}
	return as_ptr(close(fd));
}

THREAD_TEST(datagrams_keep_their_bounds_and_their_sender)
{
	struct iovec vectors[] = { { bytes, 3 }, { bytes, 9 } };
	struct mmsghdr messages[] = {
		{ .msg_hdr = { .msg_iov = &vectors[0], .msg_iovlen = 1 } },
		{ .msg_hdr = { .msg_iov = &vectors[1], .msg_iovlen = 1 } },
	};
	int fd = bound_socket(SOCK_DGRAM);
	struct sockaddr_in sender;
	socklen_t size = sizeof(sender);

	start_thread(send_datagrams, NULL);
	CHECK_EQ(recvfrom(fd, bytes, 9, 0, (struct sockaddr *)&sender, &size), 0);
	CHECK_EQ(sender.sin_addr.s_addr, address.sin_addr.s_addr);
	CHECK_EQ(recv(fd, bytes, 9, MSG_WAITALL), 2);
	CHECK_EQ(recvmmsg(fd, messages, 2, 0, NULL), 2);
	CHECK(messages[0].msg_hdr.msg_flags & MSG_TRUNC);
	CHECK_EQ(messages[1].msg_len, 6);
}

union rights {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

static void *send_descriptor(void *unused)
{
	union rights rights = { { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = all_parts;

	memcpy(CMSG_DATA(&rights.header), &fds[1], sizeof(int));
	message.msg_control = &rights;
	message.msg_controllen = sizeof(rights);
	return as_ptr(sendmsg(fds[1], &message, 0));
}

THREAD_TEST(a_descriptor_comes_once_with_a_long_message)
{
	static char block[65536];
	struct iovec vector = { block, sizeof(block) };
	pthread_t sender;
	int received = 0;

	unix_pair(fds);
	sender = start_thread(send_descriptor, NULL);
	for (ssize_t total = 0; total < LARGE;) {
		union rights rights;
		struct msghdr message = { NULL, 0, &vector, 1, &rights, sizeof(rights), 0 };

		total += CHECK_SYS(recvmsg(fds[0], &message, 0));
		received += message.msg_controllen != 0;
	}
	CHECK_EQ(received, 1);
	CHECK_EQ(join_thread(sender), LARGE);
}

TEST_HARNESS_MAIN
