// SPDX-License-Identifier: GPL-2.0-only
/* Closing a descriptor that tasks wait on. */
/* quick: 6.1/1 6.12/2 debug/2 */
#include "lib/system.h"
#include "lib/tasks.h"

static int fds[2];

TASK_TEST(reader_fails_and_the_peer_sees_the_end, STEPWISE)
{
	kloom_task_t reader;

	tcp_pair(fds);
	reader = spawn_eager(await_byte, as_ptr(fds[0]));
	CHECK_OK(kloom_close(fds[0]));
	CHECK_EQ(read_byte(fds[1], patience()), 0);
	CHECK_EQ(join(reader), -EBADF);
	CHECK_EQ(kloom_close(fds[0]), -EBADF);
	CHECK_EQ(kloom_close(-1), -EBADF);
}

static void check_close_wakes_all(int fd, kloom_fn wait)
{
	kloom_task_t tasks[3];

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		tasks[i] = spawn_eager(wait, as_ptr(fd));
	CHECK_OK(kloom_close(fd));
	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		CHECK_EQ(join(tasks[i]), -EBADF);
}

TASK_TEST(wakes_every_kind_of_waiter, STEPWISE)
{
	struct sockaddr_in address;

	unix_pair(fds);
	check_close_wakes_all(fds[0], await_readable);
	unix_pair(fds);
	fill(fds[1]);
	check_close_wakes_all(fds[1], write_one_byte);
	CHECK_SYS(pipe(fds));
	check_close_wakes_all(fds[0], await_byte);
	CHECK_SYS(pipe(fds));
	fill(fds[1]);
	check_close_wakes_all(fds[1], write_one_byte);
	check_close_wakes_all(tcp_listener(&address), await_connection);
}

static void *poll_both(void *entries)
{
	return as_ptr(kloom_poll(entries, 2, KLOOM_NEVER));
}

TASK_TEST(poll_reports_pollnval_though_the_number_is_reused, STEPWISE)
{
	struct pollfd entries[2];
	kloom_task_t poller;
	int other[2];

	unix_pair(fds);
	unix_pair(other);
	entries[0] = (struct pollfd){ other[0], POLLIN, -1 };
	entries[1] = (struct pollfd){ fds[0], POLLIN, -1 };
	poller = spawn_eager(poll_both, entries);
	CHECK_OK(kloom_close(fds[0]));
	CHECK_EQ(open("/dev/null", O_RDONLY), fds[0]);
	CHECK_EQ(join(poller), 1);
	CHECK_EQ(entries[0].revents, 0);
	CHECK_EQ(entries[1].revents, POLLNVAL);
}

TASK_TEST(leaves_waiters_on_a_duplicate_alone, STEPWISE)
{
	kloom_task_t on_original, on_copy;

	unix_pair(fds);
	on_original = spawn_eager(await_byte, as_ptr(fds[0]));
	on_copy = spawn_eager(await_byte, as_ptr(CHECK_SYS(dup(fds[0]))));
	CHECK_OK(kloom_close(fds[0]));
	CHECK_EQ(join(on_original), -EBADF);
	put_byte(fds[1], 'x');
	CHECK_EQ(join(on_copy), 'x');
}

/* Closes fds[0] under a reader, and gives its number to a new file with a byte in it. */
static kloom_task_t reuse_under_reader(void (*open_pair)(int ends[2]), int (*close_fd)(int fd),
				       bool wake_first)
{
	kloom_task_t reader;
	int fresh[2];

	open_pair(fds);
	reader = spawn_eager(await_byte, as_ptr(fds[0]));
	await_waiters();
	if (wake_first)
		put_byte(fds[1], 'o');
	CHECK_OK(close_fd(fds[0]));
	open_pair(fresh);
	CHECK_EQ(fresh[0], fds[0]);
	put_byte(fresh[1], 'n');
	return reader;
}

TASK_TEST(plain_close_wakes_nobody_and_the_new_file_is_apart, STEPWISE)
{
	for (int is_pipe = 0; is_pipe < 2; is_pipe++) {
		kloom_task_t reader =
			reuse_under_reader(is_pipe ? open_pipe : unix_pair, close, false);

		CHECK_EQ(kloom_join(reader, NULL, soon()), -ETIME);
		CHECK_EQ(read_byte(fds[0], patience()), 'n');
		CHECK_OK(kloom_close(fds[0]));
		CHECK_EQ(kloom_join(reader, NULL, soon()), -ETIME);
		CHECK_OK(kloom_cancel(reader));
		CHECK_EQ(join(reader), -ECANCELED);
	}
}

/*
 * On threads a woken task runs at once, and its system call races with the close as any thread's
 * would. Only kloom_close() of a socket prevents that race, so the other ways to close are tried
 * only on the cooperative runtime.
 */
TASK_TEST(woken_reader_never_reads_the_new_file, STEPWISE)
{
	for (int i = 0; i < 4; i++) {
		intptr_t result;

		if (on_threads() && i != 2)
			continue;
		result = join(reuse_under_reader(i & 1 ? open_pipe : unix_pair,
						 i & 2 ? kloom_close : close, true));

		CHECK(result == 'o' || result == -EBADF);
		CHECK_EQ(read_byte(fds[0], patience()), 'n');
	}
}

TASK_TEST(reader_woken_after_the_close_never_reads_the_new_file, STEPWISE)
{
	for (int is_pipe = 0; is_pipe < 2; is_pipe++) {
		void (*open_pair)(int ends[2]) = is_pipe ? open_pipe : unix_pair;
		kloom_task_t reader;
		intptr_t result;
		int fresh[2];

		open_pair(fds);
		open_pair(fresh);
		CHECK_SYS(dup(fds[0]));
		reader = spawn_eager(await_byte, as_ptr(fds[0]));
		await_waiters();
		CHECK_SYS(dup2(fresh[0], fds[0]));
		put_byte(fresh[1], 'n');
		put_byte(fds[1], 'o');
		result = join(reader);
		CHECK(result == 'o' || result == -EBADF);
		CHECK_EQ(read_byte(fds[0], patience()), 'n');
	}
}

static void *write_a_megabyte(void *fd)
{
	static const char zeros[1 << 20];

	return as_ptr(kloom_write_all((int)as_int(fd), zeros, sizeof(zeros), NULL, KLOOM_NEVER));
}

TASK_TEST(write_all_never_goes_on_in_the_new_file, STEPWISE)
{
	for (int is_pipe = 0; is_pipe < 2; is_pipe++) {
		void (*open_pair)(int ends[2]) = is_pipe ? open_pipe : unix_pair;
		kloom_task_t writer;
		char sink[65536];
		int fresh[2];

		open_pair(fds);
		open_pair(fresh);
		writer = spawn_eager(write_a_megabyte, as_ptr(fds[1]));
		await_waiters();
		CHECK_SYS(dup2(fresh[1], fds[1]));
		while (kloom_read(fds[0], sink, sizeof(sink), patience()) > 0)
			;
		CHECK_EQ(read_byte(fresh[0], soon()), -ETIME);
		CHECK_EQ(join(writer), -EBADF);
	}
}

TASK_TEST(cancelled_write_all_leaves_a_new_regular_file_alone, STEPWISE)
{
	int file = CHECK_SYS(memfd_create("new", 0));
	kloom_task_t writer;

	unix_pair(fds);
	writer = spawn_eager(write_a_megabyte, as_ptr(fds[0]));
	await_waiters();
	CHECK_SYS(dup2(file, fds[0]));
	CHECK_OK(kloom_cancel(writer));
	CHECK_LT(join(writer), 0);
	CHECK_EQ(lseek(file, 0, SEEK_END), 0);
}

TASK_TEST(woken_acceptor_never_takes_from_the_new_listener, STEPWISE)
{
	struct sockaddr_in old, address;
	int listener = tcp_listener(&old);
	kloom_task_t acceptor = spawn_eager(await_connection, as_ptr(listener));

	/* On threads a woken task runs at once, so there it is woken last, through a duplicate. */
	await_waiters();
	if (on_threads())
		CHECK_SYS(dup(listener));
	else
		tcp_client(&old);
	CHECK_OK(close(listener));
	CHECK_EQ(tcp_listener(&address), listener);
	put_byte(tcp_client(&address), 'n');
	if (on_threads())
		tcp_client(&old);
	CHECK_EQ(join(acceptor), -EBADF);
	CHECK_EQ(read_byte(kloom_accept(listener, NULL, NULL, patience()), patience()), 'n');
}

TASK_TEST(old_files_event_ends_the_wait_though_the_new_file_is_idle, STEPWISE)
{
	struct sockaddr_in old, address;
	int listener = tcp_listener(&old);
	kloom_task_t acceptor = spawn_eager(await_connection, as_ptr(listener));

	await_waiters();
	CHECK_SYS(dup(listener));
	CHECK_SYS(dup2(tcp_listener(&address), listener));
	tcp_client(&old);
	CHECK_EQ(join(acceptor), -EBADF);
}

static void *close_from_thread(void *fd)
{
	return as_ptr(kloom_close((int)as_int(fd)));
}

TASK_TEST(works_from_a_plain_thread, STEPWISE)
{
	kloom_task_t reader;

	unix_pair(fds);
	reader = spawn_eager(await_byte, as_ptr(fds[0]));
	CHECK_OK(join_thread(start_thread(close_from_thread, as_ptr(fds[0]))));
	CHECK_EQ(join(reader), -EBADF);
}

TASK_TEST(never_misses_a_task_on_its_way_into_a_wait, TWO_EXECUTORS)
{
	unsigned int seed = random_seed(0);

	for (int i = 0; i < scaled(1000); i++) {
		kloom_task_t reader;

		unix_pair(fds);
		reader = spawn(await_byte, as_ptr(fds[0]));
		count_to(random_below(&seed, 10000));
		CHECK_OK(kloom_close(fds[0]));
		CHECK_EQ(join(reader), -EBADF);
		close(fds[1]);
	}
}

static void *await_end(void *fd)
{
	char byte;

	CHECK_EQ(read((int)as_int(fd), &byte, 1), 0);
	return as_ptr(kloom_close(fds[1]));
}

/*
 * The wait holds the file's last reference. When that is dropped, the kernel leaves the release to
 * task work, which must still run.
 */
TASK_TEST(file_is_released_though_the_runtime_then_goes_idle, STEPWISE)
{
	kloom_task_t reader;
	pthread_t peer;
	int watched[2];

	unix_pair(fds);
	unix_pair(watched);
	reader = spawn_eager(await_byte, as_ptr(watched[0]));
	peer = start_thread(await_end, as_ptr(watched[1]));
	CHECK_SYS(close(watched[0]));
	CHECK_OK(kloom_kill(reader));
	CHECK_EQ(read_byte(fds[0], patience()), 0);
	CHECK_OK(join_thread(peer));
}

TEST_HARNESS_MAIN
