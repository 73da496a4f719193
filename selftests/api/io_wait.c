// SPDX-License-Identifier: GPL-2.0-only
/* kloom_wait_fd() and kloom_poll(), on each kind of file. */
/* quick: 6.1/1 6.12/2 debug/2 */
#include <pty.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/pidfd.h>
#include <sys/timerfd.h>

#include "lib/system.h"
#include "lib/tasks.h"

static void *wait_for_events(void *arg)
{
	struct pollfd wanted = *(struct pollfd *)arg;

	return as_ptr(kloom_wait_fd(wanted.fd, wanted.events, KLOOM_NEVER));
}

/* Gives a task that is waiting, as @fd is not ready. */
static kloom_task_t start_waiter(int fd, short events)
{
	kloom_task_t task = spawn_eager(wait_for_events, &(struct pollfd){ fd, events, 0 });

	CHECK_EQ(kloom_join(task, NULL, soon()), -ETIME);
	return task;
}

TASK_TEST(gives_only_the_events_asked_for, STEPWISE)
{
	int fds[2];

	unix_pair(fds);
	CHECK_EQ(kloom_wait_fd(fds[0], POLLIN | POLLOUT, KLOOM_NEVER), POLLOUT);
	put_byte(fds[1], 'x');
	CHECK_EQ(kloom_wait_fd(fds[0], POLLIN | POLLOUT, 0), POLLIN | POLLOUT);
	CHECK_EQ(kloom_wait_fd(fds[0], POLLIN, 0), POLLIN);
	CHECK_EQ(kloom_wait_fd(fds[0], 0, 0), -ETIME);
	CHECK_EQ(get_byte(fds[0]), 'x');
}

TASK_TEST(refuses_a_descriptor_that_is_not_open, STEPWISE)
{
	CHECK_EQ(kloom_wait_fd(-1, POLLIN, KLOOM_NEVER), -EBADF);
	CHECK_EQ(kloom_wait_fd(999, POLLIN, KLOOM_NEVER), -EBADF);
	CHECK_EQ(kloom_wait_fd(INT_MAX, POLLIN, KLOOM_NEVER), -EBADF);
}

TASK_TEST(reader_and_writer_of_one_socket_wake_apart, STEPWISE)
{
	kloom_task_t reader, writer;
	char sink[65536];
	int fds[2];

	unix_pair(fds);
	fill(fds[0]);
	reader = start_waiter(fds[0], POLLIN);
	writer = start_waiter(fds[0], POLLOUT);
	while (kloom_read(fds[1], sink, sizeof(sink), 0) > 0)
		;
	CHECK_EQ(join(writer), POLLOUT);
	CHECK_EQ(kloom_join(reader, NULL, soon()), -ETIME);
	put_byte(fds[1], 'x');
	CHECK_EQ(join(reader), POLLIN);
}

TASK_TEST(always_reports_hang_up_and_error, STEPWISE)
{
	kloom_task_t waiter;
	int fds[2];

	CHECK_SYS(pipe(fds));
	waiter = start_waiter(fds[0], 0);
	put_byte(fds[1], 'x');
	CHECK_EQ(kloom_join(waiter, NULL, soon()), -ETIME);
	close(fds[1]);
	CHECK_EQ(join(waiter), POLLHUP);

	CHECK_SYS(pipe(fds));
	waiter = start_waiter(fds[1], POLLIN);
	close(fds[0]);
	CHECK_EQ(join(waiter), POLLERR);
}

TASK_TEST(tcp_peer_half_closes_and_then_resets, STEPWISE)
{
	const struct linger reset = { .l_onoff = 1 };
	kloom_task_t half_close, hang_up;
	ssize_t error;
	int fds[2];

	tcp_pair(fds);
	half_close = start_waiter(fds[0], POLLRDHUP);
	hang_up = start_waiter(fds[0], 0);
	put_byte(fds[1], 'x');
	CHECK_SYS(shutdown(fds[1], SHUT_WR));
	CHECK_EQ(join(half_close), POLLRDHUP);
	CHECK_EQ(read_byte(fds[0], patience()), 'x');
	CHECK_EQ(read_byte(fds[0], patience()), 0);
	CHECK_EQ(kloom_write(fds[0], "y", 1, patience()), 1);
	CHECK_EQ(read_byte(fds[1], patience()), 'y');
	CHECK_EQ(kloom_join(hang_up, NULL, soon()), -ETIME);

	CHECK_SYS(setsockopt(fds[1], SOL_SOCKET, SO_LINGER, &reset, sizeof(reset)));
	close(fds[1]);
	CHECK(join(hang_up) & POLLHUP);
	error = kloom_write(fds[0], "z", 1, patience());
	CHECK(error == -EPIPE || error == -ECONNRESET);
}

TASK_TEST(files_that_cannot_wait_are_ready_at_once, STEPWISE)
{
	const int fds[] = {
		open("/dev/null", O_RDWR),
		memfd_create("regular", 0),
	};

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
		CHECK_EQ(kloom_wait_fd(fds[i], POLLIN | POLLOUT, KLOOM_NEVER), POLLIN | POLLOUT);
		CHECK_EQ(kloom_wait_fd(fds[i], 0, soon()), -ETIME);
		CHECK_EQ(read_byte(fds[i], KLOOM_NEVER), 0);
	}
}

/* Both queues of a FIFO that is open for reading and writing get an entry. */
TASK_TEST(file_with_two_wait_queues_wakes_from_either, STEPWISE)
{
	int pipe_ends[2], fd;
	kloom_task_t waiter;
	char sink[4096];

	CHECK_SYS(pipe(pipe_ends));
	fd = CHECK_SYS(open(FORMAT("/proc/self/fd/%d", pipe_ends[0]), O_RDWR));
	waiter = start_waiter(fd, POLLIN);
	put_byte(fd, 'x');
	CHECK_EQ(join(waiter), POLLIN);

	fill(fd);
	waiter = start_waiter(fd, POLLOUT);
	while (kloom_read(fd, sink, sizeof(sink), 0) > 0)
		;
	CHECK_EQ(join(waiter), POLLOUT);
}

/* A hang-up wakes the queues without saying which event it is. */
TASK_TEST(terminal_wakes_for_input_and_hang_up, STEPWISE)
{
	kloom_task_t waiter;
	int master, slave;

	CHECK_SYS(openpty(&master, &slave, NULL, NULL, NULL));
	waiter = start_waiter(slave, POLLIN);
	put_byte(master, '\n');
	CHECK_EQ(join(waiter), POLLIN);
	waiter = start_waiter(slave, 0);
	close(master);
	CHECK(join(waiter) & POLLHUP);
}

TASK_TEST(timerfd_wakes_from_an_interrupt, STEPWISE)
{
	int fd = CHECK_SYS(timerfd_create(CLOCK_MONOTONIC, 0));
	kloom_task_t waiter = start_waiter(fd, POLLIN);
	uint64_t expiries;

	CHECK_SYS(timerfd_settime(fd, 0, &(struct itimerspec){ .it_value.tv_nsec = MSEC }, NULL));
	CHECK_EQ(join(waiter), POLLIN);
	CHECK_EQ(kloom_read(fd, &expiries, sizeof(expiries), 0), sizeof(expiries));
	CHECK_EQ(expiries, 1);
}

TASK_TEST(epoll_descriptor_wakes_for_what_it_watches, STEPWISE)
{
	int epoll = CHECK_SYS(epoll_create1(0));
	int event = CHECK_SYS(eventfd(0, 0));
	kloom_task_t waiter;

	CHECK_SYS(
		epoll_ctl(epoll, EPOLL_CTL_ADD, event, &(struct epoll_event){ .events = EPOLLIN }));
	waiter = start_waiter(epoll, POLLIN);
	CHECK_SYS(eventfd_write(event, 1));
	CHECK_EQ(join(waiter), POLLIN);
}

TASK_TEST(pidfd_wakes_when_the_process_ends, STEPWISE)
{
	pid_t child = fork_child();
	kloom_task_t waiter;

	while (!child)
		pause();
	waiter = start_waiter(CHECK_SYS(pidfd_open(child, 0)), POLLIN);
	CHECK_SYS(kill(child, SIGKILL));
	CHECK_EQ(join(waiter), POLLIN);
	CHECK_EQ(wait_child(child), 128 + SIGKILL);
}

TASK_TEST(poll_marks_each_entry_as_poll_does, STEPWISE)
{
	struct pollfd ours[6], theirs[ARRAY_SIZE(ours)];
	int fds[2];

	unix_pair(fds);
	put_byte(fds[1], 'x');
	ours[0] = (struct pollfd){ fds[0], POLLIN, -1 };
	ours[1] = (struct pollfd){ fds[1], POLLIN, -1 };
	ours[2] = (struct pollfd){ -1, POLLIN, -1 };
	ours[3] = (struct pollfd){ 999, POLLIN, -1 };
	ours[4] = (struct pollfd){ fds[0], POLLOUT, -1 };
	ours[5] = (struct pollfd){ fds[0], 0, -1 };
	memcpy(theirs, ours, sizeof(ours));
	CHECK_EQ(poll(theirs, ARRAY_SIZE(theirs), 0), 3);
	CHECK_EQ(kloom_poll(ours, ARRAY_SIZE(ours), KLOOM_NEVER), 3);
	CHECK_OK(memcmp(ours, theirs, sizeof(ours)));
}

TASK_TEST(poll_of_nothing_waits_for_its_deadline, STEPWISE)
{
	struct pollfd ignored = { -1, POLLIN, -1 };
	int64_t deadline = soon();

	CHECK_EQ(kloom_poll(NULL, 0, deadline), -ETIME);
	CHECK_GE(kloom_now(), deadline);
	CHECK_EQ(kloom_poll(&ignored, 1, soon()), -ETIME);
	CHECK_EQ(ignored.revents, 0);
}

TASK_TEST(poll_refuses_bad_arrays, STEPWISE)
{
	struct pollfd entry = { -1, 0, 0 };

	CHECK_EQ(kloom_poll(&entry, 65537, KLOOM_NEVER), -EINVAL);
	CHECK_EQ(kloom_poll(&entry, (nfds_t)1 << 32, KLOOM_NEVER), -EINVAL);
	CHECK_EQ(kloom_poll(NULL, 1, KLOOM_NEVER), -EFAULT);
}

static struct pollfd many[500];

static void *poll_many(void *unused)
{
	(void)unused;
	return as_ptr(kloom_poll(many, ARRAY_SIZE(many), KLOOM_NEVER));
}

TASK_TEST(poll_wakes_for_any_of_many, STEPWISE)
{
	static const size_t chosen[] = { 0, 277, ARRAY_SIZE(many) - 1 };

	for (size_t i = 0; i < ARRAY_SIZE(many); i++)
		many[i] = (struct pollfd){ eventfd(0, 0), POLLIN, 0 };
	for (size_t round = 0; round < ARRAY_SIZE(chosen); round++) {
		kloom_task_t poller = spawn_eager(poll_many, NULL);
		eventfd_t value;

		CHECK_SYS(eventfd_write(many[chosen[round]].fd, 1));
		CHECK_EQ(join(poller), 1);
		for (size_t i = 0; i < ARRAY_SIZE(many); i++)
			CHECK_EQ(many[i].revents, i == chosen[round] ? POLLIN : 0);
		CHECK_SYS(eventfd_read(many[chosen[round]].fd, &value));
	}
}

static void *remount_after(void *microseconds)
{
	usleep(as_int(microseconds));
	CHECK_SYS(mount(NULL, "/tmp", NULL, MS_REMOUNT, NULL));
	return NULL;
}

/* The other descriptors make the start of the wait long enough for the change to come within it. */
static void *await_remounts(void *unused)
{
	struct pollfd fds[1000] = { { open("/proc/self/mountinfo", O_RDONLY), POLLPRI, 0 } };
	int quiet = CHECK_SYS(eventfd(0, 0));
	unsigned int seed = random_seed(0);

	for (size_t i = 1; i < ARRAY_SIZE(fds); i++)
		fds[i] = (struct pollfd){ quiet, POLLIN, 0 };
	for (int round = 0; round < scaled(200); round++) {
		int delay = random_below(&seed, 1000 * slowdown());
		pthread_t thread = start_thread(remount_after, as_ptr(delay));

		CHECK_EQ(kloom_poll(fds, ARRAY_SIZE(fds), patience()), 1);
		CHECK(fds[0].revents & POLLPRI);
		join_thread(thread);
	}
	return unused;
}

TEST(event_that_a_file_reports_only_once_is_not_lost)
{
	hide_directory("/tmp");
	run(CONFIG(STEPWISE), await_remounts, NULL);
}

TEST_HARNESS_MAIN
