// SPDX-License-Identifier: GPL-2.0-only
/* Reading and writing. Most cases run on each kind of stream, blocking and not. */
/* quick: 6.1/1 6.12/2 debug/2 */
#include <pty.h>
#include <sys/eventfd.h>

#include "lib/tasks.h"

/* Bytes go from out to in. */
static int in, out;

static void open_terminal(int fds[2])
{
	struct termios raw = { 0 };

	cfmakeraw(&raw);
	raw.c_cflag |= CREAD;
	CHECK_SYS(openpty(&fds[1], &fds[0], NULL, &raw, NULL));
}

FIXTURE(stream){};

FIXTURE_VARIANT(stream)
{
	void (*open)(int fds[2]);
	int flags;
};

FIXTURE_VARIANT_ADD(stream, tcp){ tcp_pair, 0 };
FIXTURE_VARIANT_ADD(stream, unix_nonblocking){ unix_pair, O_NONBLOCK };
FIXTURE_VARIANT_ADD(stream, pipe){ open_pipe, 0 };
FIXTURE_VARIANT_ADD(stream, pipe_nonblocking){ open_pipe, O_NONBLOCK };
FIXTURE_VARIANT_ADD(stream, terminal){ open_terminal, 0 };

FIXTURE_SETUP(stream)
{
	int fds[2];

	variant->open(fds);
	in = fds[0];
	out = fds[1];
	CHECK_SYS(fcntl(in, F_SETFL, variant->flags));
	CHECK_SYS(fcntl(out, F_SETFL, variant->flags));
}

FIXTURE_TEARDOWN(stream)
{
	CHECK_EQ(fcntl(in, F_GETFL) & O_NONBLOCK, variant->flags);
	CHECK_EQ(fcntl(out, F_GETFL) & O_NONBLOCK, variant->flags);
}

TASK_TEST_F(stream, read_that_gave_up_takes_no_later_byte, STEPWISE)
{
	int flags = fcntl(in, F_GETFL);
	kloom_task_t reader = spawn_eager(await_byte, as_ptr(in));

	CHECK_EQ(read_byte(in, soon()), -ETIME);
	CHECK_EQ(fcntl(in, F_GETFL), flags);
	CHECK_OK(kloom_cancel(reader));
	CHECK_EQ(join(reader), -ECANCELED);
	put_byte(out, 'x');
	CHECK_EQ(read_byte(in, patience()), 'x');
}

TASK_TEST_F(stream, read_gives_what_there_is, STEPWISE)
{
	char buffer[16] = "";

	CHECK_EQ(kloom_read(in, buffer, 0, patience()), 0);
	CHECK_EQ(kloom_write(out, "", 0, patience()), 0);
	CHECK_EQ(kloom_write(out, "abc", 3, 0), 3);
	CHECK_EQ(kloom_read(in, buffer, sizeof(buffer), patience()), 3);
	CHECK_STREQ(buffer, "abc");
}

TASK_TEST_F(stream, bad_buffer_is_refused, STEPWISE)
{
	CHECK_EQ(kloom_write(out, NULL, 1, patience()), -EFAULT);
	put_byte(out, 'x');
	CHECK_EQ(kloom_read(in, NULL, 1, patience()), -EFAULT);
}

static void *read_briefly(void *unused)
{
	int byte = read_byte(in, kloom_now() + 20 * MSEC);

	(void)unused;
	CHECK(byte == 'x' || byte == -ETIME);
	return as_ptr(byte == 'x');
}

/* A loser that went on into a blocking read() would never return. */
TASK_TEST_F(stream, readers_that_lose_a_byte_keep_their_deadline, .executors = 4)
{
	for (int round = 0; round < 5; round++) {
		kloom_task_t *readers = spawn_many(8, read_briefly);
		intptr_t winners;

		tick(2);
		put_byte(out, 'x');
		winners = join_all(readers, 8);
		if (!winners)
			CHECK_EQ(read_byte(in, patience()), 'x');
		CHECK_LE(winners, 1);
	}
}

static void *fill_terminal_between_bursts(void *unused)
{
	static const char bytes[1 << 17];
	unsigned int seed = random_seed(1) + (unsigned int)kloom_self();
	int fds[2];

	open_terminal(fds);
	for (int round = 0; round < 100 / slowdown(); round++) {
		int64_t end = kloom_now() + rand_r(&seed) % MSEC;

		while (kloom_now() < end)
			;
		CHECK_SYS(tcflush(fds[0], TCIFLUSH));
		CHECK_SYS(tcflush(fds[1], TCOFLUSH));
		CHECK_LT(kloom_write(fds[1], bytes, sizeof(bytes), 0), (ssize_t)sizeof(bytes));
	}
	return unused;
}

/* The write blocks until a timer signals its thread, so the task must not move to another. */
TASK_TEST(write_to_a_terminal_keeps_its_deadline_when_it_is_preempted, ONE_EXECUTOR,
	  .slice = 200 * USEC)
{
	join_all(spawn_many(8, fill_terminal_between_bursts), 8);
}

static unsigned char *make_pattern(size_t size)
{
	unsigned char *pattern = malloc(size);

	CHECK(pattern);
	for (size_t i = 0; i < size; i++)
		pattern[i] = i % 251;
	return pattern;
}

static void *expect_pattern(void *size)
{
	unsigned char *pattern = make_pattern(251 + 8192);
	unsigned char buffer[8192];

	for (ssize_t offset = 0, got; offset < as_int(size); offset += got) {
		got = kloom_read(in, buffer, sizeof(buffer), patience());
		CHECK_GT(got, 0);
		CHECK_OK(memcmp(buffer, pattern + offset % 251, got));
	}
	free(pattern);
	return NULL;
}

/* On one cooperative executor, a write that blocked its thread would never see the reader run. */
TASK_TEST_F(stream, write_all_can_go_on_where_its_deadline_stopped_it, STEPWISE)
{
	const size_t size = 400000;
	unsigned char *pattern = make_pattern(size);
	size_t done = SIZE_MAX, rest = SIZE_MAX;
	kloom_task_t reader;

	setsockopt(out, SOL_SOCKET, SO_SNDBUF, &(int){ 65536 }, sizeof(int));
	CHECK_EQ(kloom_write_all(out, pattern, size, &done, soon()), -ETIME);
	CHECK(done > 0 && done < size);
	reader = spawn(expect_pattern, as_ptr((intptr_t)size));
	CHECK_OK(kloom_write_all(out, pattern + done, size - done, &rest, patience()));
	CHECK_EQ(rest, size - done);
	join(reader);
	CHECK_EQ(read_byte(in, 0), -ETIME);
	free(pattern);
}

static void *write_slowly(void *count)
{
	unsigned int seed = random_seed(1);

	for (int i = 0; i < as_int(count); i++) {
		CHECK_OK(kloom_write_all(out, &(char){ (char)(i % 100) }, 1, NULL, patience()));
		CHECK_OK(kloom_sleep(random_below(&seed, 400 * USEC) * slowdown()));
	}
	return NULL;
}

static void *read_until_cancelled(void *next)
{
	unsigned int seed = random_seed(*(int *)next);
	int byte;

	do {
		byte = read_byte(in, kloom_now() + random_below(&seed, 400 * USEC) * slowdown());
		if (byte >= 0)
			CHECK_EQ(byte, (*(int *)next)++ % 100);
	} while (byte >= 0 || byte == -ETIME);
	return as_ptr(byte);
}

TASK_TEST_F(stream, no_byte_is_lost_to_a_deadline_or_cancel, TWO_EXECUTORS)
{
	int count = scaled(500), next = 0;
	kloom_task_t writer = spawn(write_slowly, as_ptr(count));
	int64_t give_up = patience();

	while (next < count) {
		kloom_task_t reader = spawn(read_until_cancelled, &next);

		CHECK_OK(kloom_sleep(500 * USEC * slowdown()));
		CHECK_OK(kloom_cancel(reader));
		CHECK_EQ(join(reader), -ECANCELED);
		CHECK_LT(kloom_now(), give_up);
	}
	join(writer);
}

static void check_no_sigpipe(void (*open_pair)(int fds[2]))
{
	size_t done = SIZE_MAX;
	sigset_t pending;
	int fds[2];

	open_pair(fds);
	close(fds[0]);
	CHECK_EQ(kloom_write(fds[1], "x", 1, patience()), -EPIPE);
	CHECK_EQ(kloom_write_all(fds[1], "x", 1, &done, patience()), -EPIPE);
	CHECK_EQ(done, 0);
	CHECK_SYS(sigpending(&pending));
	CHECK(!sigismember(&pending, SIGPIPE));
}

static void *write_to_nobody(void *unused)
{
	check_no_sigpipe(unix_pair);
	check_no_sigpipe(open_pipe);
	return unused;
}

TEST(write_never_raises_sigpipe)
{
	sigset_t blocked;

	signal(SIGPIPE, SIG_DFL);
	run(NULL, write_to_nobody, NULL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGPIPE);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &blocked, NULL));
	run(NULL, write_to_nobody, NULL);
}

static size_t written = SIZE_MAX;

static void *write_a_megabyte(void *fd)
{
	static const char zeros[1 << 20];

	return as_ptr(
		kloom_write_all((int)as_int(fd), zeros, sizeof(zeros), &written, KLOOM_NEVER));
}

TASK_TEST(cancelled_write_all_tells_how_far_it_came, STEPWISE)
{
	kloom_task_t writer;
	int fds[2], queued;

	unix_pair(fds);
	writer = spawn_eager(write_a_megabyte, as_ptr(fds[1]));
	CHECK_OK(kloom_cancel(writer));
	CHECK_EQ(join(writer), -ECANCELED);
	CHECK_SYS(ioctl(fds[0], FIONREAD, &queued));
	CHECK_GT(queued, 0);
	CHECK_EQ(written, queued);
}

TASK_TEST(waiting_reader_and_writer_see_the_other_end_close, STEPWISE)
{
	kloom_task_t reader, writer;
	int empty[2], full[2];

	signal(SIGPIPE, SIG_DFL);
	open_pipe(empty);
	open_pipe(full);
	reader = spawn_eager(await_byte, as_ptr(empty[0]));
	writer = spawn_eager(write_a_megabyte, as_ptr(full[1]));
	close(empty[1]);
	close(full[0]);
	CHECK_EQ(join(reader), 0);
	CHECK_EQ(join(writer), -EPIPE);
	CHECK_EQ(written, fcntl(full[1], F_GETPIPE_SZ));
}

TASK_TEST(wrong_descriptor_gives_the_system_calls_error, STEPWISE)
{
	size_t done = SIZE_MAX;
	int fds[2];

	open_pipe(fds);
	CHECK_EQ(read_byte(999, patience()), -EBADF);
	CHECK_EQ(read_byte(fds[1], patience()), -EBADF);
	CHECK_EQ(kloom_write(fds[0], "x", 1, patience()), -EBADF);
	CHECK_EQ(kloom_write_all(-1, "x", 1, &done, patience()), -EBADF);
	CHECK_EQ(done, 0);
	CHECK_EQ(read_byte(CHECK_SYS(open("/", O_RDONLY)), patience()), -EISDIR);
	CHECK_EQ(read_byte(CHECK_SYS(open("/", O_PATH)), patience()), -EBADF);
	CHECK_EQ(read_byte(tcp_socket(), patience()), -ENOTCONN);
	CHECK_EQ(kloom_write(CHECK_SYS(open("/dev/full", O_WRONLY)), "x", 1, patience()), -ENOSPC);
}

TASK_TEST(regular_file_keeps_its_position, STEPWISE)
{
	const size_t size = 300000;
	unsigned char *pattern = make_pattern(size);

	in = CHECK_SYS(memfd_create("regular", 0));
	CHECK_OK(kloom_write_all(in, pattern, size, NULL, patience()));
	CHECK_EQ(lseek(in, 0, SEEK_CUR), size);
	CHECK_SYS(lseek(in, 0, SEEK_SET));
	expect_pattern(as_ptr((intptr_t)size));
	CHECK_EQ(read_byte(in, patience()), 0);
	free(pattern);
}

TASK_TEST(datagrams_keep_their_bounds, STEPWISE)
{
	char buffer[16];
	int fds[2];

	CHECK_SYS(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
	CHECK_EQ(kloom_write(fds[1], "abc", 3, patience()), 3);
	CHECK_EQ(kloom_write(fds[1], "", 0, patience()), 0);
	CHECK_EQ(kloom_write(fds[1], "defgh", 5, patience()), 5);
	CHECK_EQ(kloom_read(fds[0], buffer, sizeof(buffer), patience()), 3);
	CHECK_EQ(kloom_read(fds[0], buffer, sizeof(buffer), patience()), 0);
	CHECK_EQ(kloom_read(fds[0], buffer, 2, patience()), 2);
	CHECK_EQ(kloom_read(fds[0], buffer, sizeof(buffer), 0), -ETIME);
}

static void *take_token(void *fd)
{
	eventfd_t token;

	CHECK_EQ(kloom_read((int)as_int(fd), &token, sizeof(token), patience()), sizeof(token));
	return give_back(as_ptr((intptr_t)token));
}

TASK_TEST(blocking_eventfd_serves_one_reader_for_each_token, STEPWISE)
{
	int fd = CHECK_SYS(eventfd(0, EFD_SEMAPHORE));

	for (int i = 0; i < 5; i++)
		spawn_eager(take_token, as_ptr(fd));
	CHECK_EQ(kloom_write(fd, &(eventfd_t){ 2 }, sizeof(eventfd_t), 0), sizeof(eventfd_t));
	AWAIT(finished == 2);
	tick(2);
	CHECK_EQ(finished, 2);
	CHECK_SYS(eventfd_write(fd, 3));
}

/* A poll before the read would wait, since the eventfd is empty. */
TASK_TEST(short_read_of_an_eventfd_fails_at_once, STEPWISE)
{
	CHECK_EQ(read_byte(CHECK_SYS(eventfd(0, 0)), 0), -EINVAL);
}

/* The eventfd polls as writable all the while. */
TASK_TEST(eventfd_write_that_never_fits_keeps_its_deadline, STEPWISE)
{
	const eventfd_t most = UINT64_MAX - 1;

	CHECK_EQ(kloom_write(eventfd(1, EFD_NONBLOCK), &most, sizeof(most), soon()), -ETIME);
}

static void *answer_pattern(void *size)
{
	expect_pattern(size);
	put_byte(in, 'k');
	return NULL;
}

TASK_TEST(exchange_writes_all_and_then_reads, STEPWISE)
{
	const size_t size = 1 << 20;
	unsigned char *buffer = make_pattern(size);
	size_t sent = SIZE_MAX;
	int fds[2];

	unix_pair(fds);
	in = fds[0];
	spawn(answer_pattern, as_ptr((intptr_t)size));
	CHECK_EQ(kloom_exchange(fds[1], buffer, size, &sent, buffer, size, patience()), 1);
	CHECK_EQ(buffer[0], 'k');
	CHECK_EQ(sent, size);

	CHECK_EQ(kloom_exchange(fds[1], buffer, 5, &sent, buffer, size, soon()), -ETIME);
	CHECK_EQ(sent, 5);
	CHECK_EQ(kloom_exchange(fds[1], buffer, size, &sent, buffer, size, soon()), -ETIME);
	CHECK(sent > 0 && sent < size);
	free(buffer);
}

TASK_TEST(exchange_works_on_other_files_too, STEPWISE)
{
	int fd = CHECK_SYS(eventfd(1, 0));
	eventfd_t value = 2;

	CHECK_EQ(kloom_exchange(fd, &value, sizeof(value), NULL, &value, sizeof(value), patience()),
		 sizeof(value));
	CHECK_EQ(value, 3);
}

/*
 * poll() needs the whole low-water mark to be there, but a read needs no more bytes than it asks
 * for.
 */
TASK_TEST(read_smaller_than_the_low_water_mark_takes_what_is_there, STEPWISE)
{
	int64_t deadline = patience();
	char bytes[100] = "";
	int fds[2];

	tcp_pair(fds);
	CHECK_SYS(setsockopt(fds[0], SOL_SOCKET, SO_RCVLOWAT, &(int){ 100 }, sizeof(int)));
	CHECK_EQ(write(fds[1], bytes, 100), 100);
	CHECK_EQ(kloom_read(fds[0], bytes, 4, patience()), 4);
	CHECK_EQ(kloom_read(fds[0], bytes, 96, deadline), 96);
	CHECK_LT(kloom_now(), deadline);
}

TEST_HARNESS_MAIN
