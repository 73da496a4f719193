// SPDX-License-Identifier: GPL-2.0-only
/*
 * Deadlines on every kind of descriptor, as it is when opened. On one cooperative executor a call
 * that blocked its thread would hang the case.
 */
#include <mqueue.h>
#include <pty.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "lib/system.h"
#include "lib/tasks.h"

#define STEP (1 << 20)
#define STEPS 64
#define LOTS (8 * STEP)

static char bytes[LOTS];
static const struct iovec parts[] = { { bytes, 100 }, { bytes + 100, LOTS - 100 } };

/* Each kind sets fds[0] to read from, and fds[1] to write to. */

static void open_fifo(int fds[2])
{
	const char *path = FORMAT("/tmp/fifo-%d", getpid());

	CHECK_SYS(mkfifo(path, 0600));
	fds[0] = CHECK_SYS(open(path, O_RDWR));
	fds[1] = CHECK_SYS(open(path, O_WRONLY));
	CHECK_SYS(unlink(path));
}

static void open_to_master(int fds[2])
{
	CHECK_SYS(openpty(&fds[0], &fds[1], NULL, NULL, NULL));
}

static void open_to_slave(int fds[2])
{
	CHECK_SYS(openpty(&fds[1], &fds[0], NULL, NULL, NULL));
}

static void open_eventfd(int fds[2])
{
	fds[0] = fds[1] = CHECK_SYS(eventfd(0, 0));
}

static void open_timerfd(int fds[2])
{
	fds[0] = CHECK_SYS(timerfd_create(CLOCK_MONOTONIC, 0));
}

static void open_signalfd(int fds[2])
{
	sigset_t none;

	sigemptyset(&none);
	fds[0] = CHECK_SYS(signalfd(-1, &none, 0));
}

static void open_inotify(int fds[2])
{
	fds[0] = CHECK_SYS(inotify_init());
}

/* A regular file by its type, which blocks as a pipe does. */
static void open_trace_pipe(int fds[2])
{
	if (!in_guest())
		skip("this needs a guest, whose trace it can use up");
	write_file("/sys/kernel/tracing/trace", "");
	fds[0] = CHECK_SYS(open("/sys/kernel/tracing/trace_pipe", O_RDONLY));
}

static void open_unix_datagrams(int fds[2])
{
	CHECK_SYS(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
}

static void open_unix_records(int fds[2])
{
	CHECK_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds));
}

static void open_udp(int fds[2])
{
	struct sockaddr_in address;

	fds[0] = CHECK_SYS(socket(AF_INET, SOCK_DGRAM, 0));
	fds[1] = CHECK_SYS(socket(AF_INET, SOCK_DGRAM, 0));
	bind_loopback(fds[0], &address);
	CHECK_SYS(connect(fds[1], (struct sockaddr *)&address, sizeof(address)));
}

/* Only for reading: a write to a regular file is always whole, as file.c checks. */
static void open_regular_input(int fds[2])
{
	fds[0] = CHECK_SYS(memfd_create("in", 0));
	CHECK_SYS(ftruncate(fds[0], LOTS));
}

static void open_zero_and_null(int fds[2])
{
	fds[0] = CHECK_SYS(open("/dev/zero", O_RDONLY));
	fds[1] = CHECK_SYS(open("/dev/null", O_WRONLY));
}

static void open_random(int fds[2])
{
	fds[0] = CHECK_SYS(open("/dev/urandom", O_RDONLY));
}

static void make_roomy(int fd)
{
	if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &(int){ 2 * LOTS }, sizeof(int))) {
		CHECK_EQ(errno, EPERM);
		skip("only root may have so large a socket buffer");
	}
}

/* Room for everything stands in for a peer that is always quick enough. */
static void open_roomy_unix(int fds[2])
{
	unix_pair(fds);
	make_roomy(fds[0]);
	make_roomy(fds[1]);
	CHECK_EQ(write(fds[1], bytes, LOTS), LOTS);
	fds[1] = fds[0];
}

static void open_roomy_tcp(int fds[2])
{
	tcp_pair(fds);
	make_roomy(fds[1]);
	fds[0] = -1;
}

FIXTURE(kind){};

FIXTURE_VARIANT(kind)
{
	void (*open)(int fds[2]);
	bool endless; /* it is always ready; other kinds start with nothing to read */
	size_t record; /* writes of this size fill it in the end; 0 if there is no such size */
};

FIXTURE_VARIANT_ADD(kind, pipe){ open_pipe, .record = 5000 };
FIXTURE_VARIANT_ADD(kind, fifo){ open_fifo, .record = 5000 };
FIXTURE_VARIANT_ADD(kind, pty_slave_to_master){ open_to_master, .record = 5000 };
FIXTURE_VARIANT_ADD(kind, pty_master_to_slave){ open_to_slave, .record = 5000 };
FIXTURE_VARIANT_ADD(kind, eventfd){ open_eventfd, .record = sizeof(eventfd_t) };
FIXTURE_VARIANT_ADD(kind, timerfd){ .open = open_timerfd };
FIXTURE_VARIANT_ADD(kind, signalfd){ .open = open_signalfd };
FIXTURE_VARIANT_ADD(kind, inotify){ .open = open_inotify };
FIXTURE_VARIANT_ADD(kind, trace_pipe){ .open = open_trace_pipe };
FIXTURE_VARIANT_ADD(kind, unix_stream){ unix_pair, .record = 5000 };
FIXTURE_VARIANT_ADD(kind, unix_datagrams){ open_unix_datagrams, .record = 5000 };
FIXTURE_VARIANT_ADD(kind, unix_records){ open_unix_records, .record = 5000 };
FIXTURE_VARIANT_ADD(kind, tcp){ tcp_pair, .record = 100000 };
FIXTURE_VARIANT_ADD(kind, udp){ .open = open_udp };
FIXTURE_VARIANT_ADD(kind, regular){ open_regular_input, .endless = true };
FIXTURE_VARIANT_ADD(kind, zero_and_null){ open_zero_and_null, .endless = true };
FIXTURE_VARIANT_ADD(kind, random){ open_random, .endless = true };
FIXTURE_VARIANT_ADD(kind, roomy_unix){ open_roomy_unix, .endless = true };
FIXTURE_VARIANT_ADD(kind, roomy_tcp){ open_roomy_tcp, .endless = true };

FIXTURE_SETUP(kind)
{
}

FIXTURE_TEARDOWN(kind)
{
}

#define CHECK_ONE_STEP(call)            \
	do {                            \
		ssize_t moved = (call); \
                                        \
		CHECK_GT(moved, 0);     \
		CHECK_LE(moved, STEP);  \
	} while (0)

/* @call has a deadline in the past, and reports in done. */
#define CHECK_STOPS(call)                 \
	do {                              \
		size_t done = SIZE_MAX;   \
                                          \
		CHECK_EQ(call, -ETIME);   \
		CHECK_GT(done, 0);        \
		CHECK_LT(done, 2 * STEP); \
	} while (0)

static void check_endless_input(int fd)
{
	struct kloom_reader reader;
	const char *peeked;

	CHECK_STOPS(kloom_read_exact(fd, bytes, LOTS, &done, 0));
	CHECK_ONE_STEP(kloom_read(fd, bytes, LOTS, KLOOM_NEVER));
	CHECK_ONE_STEP(kloom_readv(fd, &parts[1], 1, KLOOM_NEVER));
	CHECK_OK(kloom_reader_init(&reader, fd, bytes, LOTS));
	CHECK_EQ(kloom_reader_peek(&reader, &peeked, LOTS, 0), -ETIME);
	CHECK(kloom_reader_buffered(&reader) > 0 && kloom_reader_buffered(&reader) < 2 * STEP);
}

static void check_endless_output(int fd)
{
	int file[2];

	open_regular_input(file);
	CHECK_STOPS(kloom_write_all(fd, bytes, LOTS, &done, 0));
	CHECK_STOPS(kloom_writev_all(fd, parts, 2, &done, 0));
	CHECK_STOPS(kloom_exchange(fd, bytes, LOTS, &done, bytes, 1, 0));
	CHECK_STOPS(kloom_sendfile(fd, file[0], 0, LOTS, &done, 0));
	CHECK_ONE_STEP(kloom_write(fd, bytes, LOTS, KLOOM_NEVER));
	CHECK_ONE_STEP(kloom_writev(fd, &parts[1], 1, KLOOM_NEVER));
	CHECK_SYS(fcntl(fd, F_SETFL, O_NONBLOCK));
	CHECK_STOPS(kloom_sendfile(fd, file[0], 0, LOTS, &done, 0));
}

static void check_silent_input(int fd)
{
	size_t done = SIZE_MAX;

	CHECK_EQ(kloom_read(fd, bytes, 4096, 0), -ETIME);
	CHECK_EQ(kloom_readv(fd, parts, 2, soon()), -ETIME);
	CHECK_EQ(kloom_read_exact(fd, bytes, LOTS, &done, soon()), -ETIME);
	CHECK_EQ(done, 0);
}

static void check_output_fills(int fd, size_t size, const char *text)
{
	int error;

	for (size_t i = 0; i < size; i++)
		bytes[i] = text[i % strlen(text)];
	CHECK_GT(kloom_write(fd, bytes, size, 0), 0);
	do
		error = kloom_write_all(fd, bytes, size, NULL, soon());
	while (!error);
	CHECK_EQ(error, -ETIME);
}

static void *try_kind(void *arg)
{
	const FIXTURE_VARIANT(kind) *kind = arg;
	int fds[2] = { -1, -1 };

	kind->open(fds);
	if (fds[0] >= 0)
		(kind->endless ? check_endless_input : check_silent_input)(fds[0]);
	if (fds[1] >= 0 && kind->endless)
		check_endless_output(fds[1]);
	if (kind->record)
		check_output_fills(fds[1], kind->record, "a line of some text\n");
	return NULL;
}

TEST_F_TIMEOUT(kind, keeps_its_deadline, 10)
{
	run(CONFIG(STEPWISE), try_kind, (void *)variant);
}

/* Its descriptor gives a status to read(), and is waited on for mq_receive(). */
static void *try_message_queue(void *queue)
{
	int fd = (int)as_int(queue);

	CHECK_GT(kloom_read(fd, bytes, LOTS, soon()), 0);
	CHECK_EQ(kloom_write(fd, "x", 1, soon()), -EINVAL);
	CHECK_EQ(kloom_wait_fd(fd, POLLIN, soon()), -ETIME);
	CHECK_SYS(mq_send(fd, "x", 1, 0));
	CHECK_EQ(kloom_wait_fd(fd, POLLIN, 0), POLLIN);
	return NULL;
}

TEST(message_queue_keeps_its_deadline)
{
	const char *name = FORMAT("/kloom-%d", getpid());
	int fd = mq_open(name, O_RDWR | O_CREAT | O_EXCL, 0600, NULL);

	if (fd < 0 && errno == ENOSYS)
		SKIP(return, "this kernel has no POSIX message queues");
	CHECK_SYS(mq_unlink(name));
	run(CONFIG(STEPWISE), try_message_queue, as_ptr(fd));
}

static void open_terminal(int fds[2], tcflag_t output_flags)
{
	struct termios modes;

	open_to_master(fds);
	CHECK_SYS(tcgetattr(fds[1], &modes));
	modes.c_oflag |= output_flags;
	CHECK_SYS(tcsetattr(fds[1], TCSANOW, &modes));
}

TASK_TEST(terminal_that_rewrites_its_output_keeps_the_deadline, STEPWISE)
{
	static const char *const texts[] = { "\n", "\t", "ab\tc\r\n", "one more line of text\n" };
	static const tcflag_t flags[] = { 0, XTABS | OCRNL, OLCUC };

	for (size_t i = 0; i < ARRAY_SIZE(texts) * ARRAY_SIZE(flags); i++) {
		int fds[2];

		open_terminal(fds, flags[i % ARRAY_SIZE(flags)]);
		check_output_fills(fds[1], 200, texts[i / ARRAY_SIZE(flags)]);
	}
}

TASK_TEST(terminal_with_room_takes_lines_in_one_write, STEPWISE)
{
	int fds[2];

	open_terminal(fds, XTABS);
	CHECK_EQ(kloom_write(fds[1], NULL, 5, 0), -EFAULT);
	CHECK_EQ(kloom_write(fds[1], "ab\tc\nd\n", 7, 0), 7);
	CHECK_OK(kloom_read_exact(fds[0], bytes, 14, NULL, patience()));
	CHECK_STREQ(bytes, "ab      c\r\nd\r\n");
}

static void *add_the_most(void *fd)
{
	const eventfd_t most = UINT64_MAX - 1;

	return as_ptr(kloom_write((int)as_int(fd), &most, sizeof(most), KLOOM_NEVER));
}

TASK_TEST(eventfd_write_that_would_overflow_waits_for_a_read, STEPWISE)
{
	int fd = CHECK_SYS(eventfd(1, 0));
	kloom_task_t cancelled = spawn_eager(add_the_most, as_ptr(fd));
	kloom_task_t patient = spawn_eager(add_the_most, as_ptr(fd));
	eventfd_t value = UINT64_MAX;

	CHECK_EQ(kloom_write(fd, &value, sizeof(value), 0), -EINVAL);
	CHECK_EQ(kloom_write(fd, NULL, sizeof(value), 0), -EFAULT);
	CHECK_OK(kloom_cancel(cancelled));
	CHECK_EQ(join(cancelled), -ECANCELED);
	CHECK_SYS(eventfd_read(fd, &value));
	CHECK_EQ(value, 1);
	CHECK_EQ(join(patient), sizeof(value));
}

TASK_TEST(line_without_an_end_keeps_its_deadline, STEPWISE)
{
	struct kloom_reader reader;
	int fds[2];
	char *line;

	open_zero_and_null(fds);
	CHECK_OK(kloom_reader_init(&reader, fds[0], bytes, LOTS));
	CHECK_EQ(kloom_reader_line(&reader, &line, 0), -ETIME);
	CHECK(kloom_reader_buffered(&reader) > 0 && kloom_reader_buffered(&reader) < 2 * STEP);
}

TASK_TEST(deadline_in_the_past_allows_so_many_small_steps, STEPWISE)
{
	size_t done;
	int fds[2];

	open_unix_records(fds);
	for (int i = 0; i < 2 * STEPS + 1; i++)
		put_byte(fds[1], 'x');
	CHECK_OK(kloom_read_exact(fds[0], bytes, STEPS, NULL, 0));
	CHECK_EQ(kloom_read_exact(fds[0], bytes, STEPS + 1, &done, 0), -ETIME);
	CHECK_EQ(done, STEPS);
}

TASK_TEST(record_larger_than_a_step_stays_whole, STEPWISE)
{
	const struct iovec record[] = { { bytes, 100 }, { bytes, STEP } };
	int fds[2];

	for (int i = 0; i < 2; i++) {
		(i ? open_unix_records : open_unix_datagrams)(fds);
		make_roomy(fds[1]);
		CHECK_OK(kloom_write_all(fds[1], bytes, STEP + 100, NULL, 0));
		CHECK_OK(kloom_writev_all(fds[1], record, 2, NULL, 0));
		CHECK_EQ(kloom_read(fds[0], bytes, LOTS, 0), STEP + 100);
		CHECK_EQ(kloom_readv(fds[0], parts, 2, 0), STEP + 100);
	}
}

static kloom_task_t writer;

static void cancel_writer(int number)
{
	(void)number;
	kloom_cancel(writer);
}

/* The first bytes raise SIGIO at the reading end, so the cancel comes within the first step. */
TASK_TEST(cancel_stops_a_write_that_never_waits, STEPWISE)
{
	struct f_owner_ex owner = { F_OWNER_TID, gettid() };
	size_t done;
	int fds[2];

	unix_pair(fds);
	make_roomy(fds[1]);
	writer = kloom_self();
	signal(SIGIO, cancel_writer);
	CHECK_SYS(fcntl(fds[0], F_SETOWN_EX, &owner));
	CHECK_SYS(fcntl(fds[0], F_SETFL, O_ASYNC));
	CHECK_EQ(kloom_write_all(fds[1], bytes, LOTS, &done, KLOOM_NEVER), -ECANCELED);
	CHECK(done > 0 && done <= STEP);
}

TASK_TEST(accept_keeps_its_deadline_among_reset_connections, STEPWISE)
{
	const struct linger reset = { .l_onoff = 1 };
	struct sockaddr_in address;
	int listener = tcp_listener(&address);

	for (int i = 0; i < STEPS + 10; i++) {
		int fd = tcp_client(&address);

		CHECK_SYS(setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)));
		close(fd);
	}
	tcp_client(&address);
	CHECK_EQ(kloom_accept(listener, NULL, NULL, 0), -ETIME);
	CHECK_GE(kloom_accept(listener, NULL, NULL, patience()), 0);
}

TASK_TEST(socket_time_outs_do_not_apply, STEPWISE)
{
	const struct timeval brief = { .tv_usec = 1 };
	int fds[2];

	unix_pair(fds);
	CHECK_SYS(setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &brief, sizeof(brief)));
	CHECK_SYS(setsockopt(fds[0], SOL_SOCKET, SO_SNDTIMEO, &brief, sizeof(brief)));
	CHECK_EQ(read_byte(fds[0], kloom_now() + 30 * MSEC), -ETIME);
	CHECK_EQ(kloom_write_all(fds[0], bytes, LOTS, NULL, kloom_now() + 30 * MSEC), -ETIME);
}

TEST_HARNESS_MAIN
