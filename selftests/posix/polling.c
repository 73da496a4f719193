// SPDX-License-Identifier: GPL-2.0-only
/* The poll, select and epoll families, and sleeps. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "posix.h"

static int fds[2];

static void *write_later(void *fd)
{
	await_waiters();
	put_byte(*(int *)fd, 'x');
	return NULL;
}

static void *close_later(void *fd)
{
	await_waiters();
	return as_ptr(close(*(int *)fd));
}

THREAD_TEST(poll_reports_each_entry)
{
	struct pollfd polled[5];
	int file = CHECK_SYS(memfd_create("file", 0));

	unix_pair(fds);
	polled[0] = (struct pollfd){ fds[0], POLLIN, -1 };
	polled[1] = (struct pollfd){ fds[0], POLLIN | POLLOUT, -1 };
	polled[2] = (struct pollfd){ -1, POLLIN, -1 };
	polled[3] = (struct pollfd){ 900, POLLIN, -1 };
	polled[4] = (struct pollfd){ file, POLLIN, -1 };
	CHECK_EQ(poll(polled, 5, -1), 3);
	CHECK_EQ(polled[0].revents, 0);
	CHECK_EQ(polled[1].revents, POLLOUT);
	CHECK_EQ(polled[2].revents, 0);
	CHECK_EQ(polled[3].revents, POLLNVAL);
	CHECK_EQ(polled[4].revents, POLLIN);
}

THREAD_TEST(poll_wakes_for_the_last_of_many_and_for_one_listed_twice)
{
	struct pollfd polled[101];

	for (int i = 0; i < 100; i++) {
		open_pipe(fds);
		polled[i] = (struct pollfd){ .fd = fds[0], .events = POLLIN };
	}
	polled[100] = polled[99];
	start_thread(write_later, &fds[1]);
	CHECK_EQ(poll(polled, 101, -1), 2);
	CHECK_EQ(polled[99].revents, POLLIN);
}

THREAD_TEST(poll_reports_a_hang_up_unasked_and_no_data_unasked)
{
	struct pollfd polled = { 0 };

	open_pipe(fds);
	put_byte(fds[1], 'x');
	polled.fd = fds[0];
	start_thread(close_later, &fds[1]);
	CHECK_EQ(poll(&polled, 1, -1), 1);
	CHECK_EQ(polled.revents, POLLHUP);
}

THREAD_TEST(poll_can_wait_for_the_peers_end_alone)
{
	struct pollfd polled = { .events = POLLRDHUP };

	unix_pair(fds);
	put_byte(fds[1], 'x');
	polled.fd = fds[0];
	start_thread(close_later, &fds[1]);
	CHECK_EQ(poll(&polled, 1, -1), 1);
	CHECK(polled.revents & POLLRDHUP);
}

THREAD_TEST(polls_time_out)
{
	struct timespec limit = *span(BRIEF);
	struct pollfd polled = { .events = POLLIN };

	unix_pair(fds);
	polled.fd = fds[0];
	CHECK_EQ(poll(&polled, 1, 0), 0);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, poll(&polled, 1, BRIEF_MS), 0);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, poll(NULL, 0, BRIEF_MS), 0);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, ppoll(&polled, 1, &limit, NULL), 0);
	CHECK_EQ(nanoseconds(limit), BRIEF);
	CHECK_FAILS(ppoll(&polled, 1, &bad_time, NULL), EINVAL);
}

static fd_set set_of(int first, int second)
{
	fd_set set;

	FD_ZERO(&set);
	FD_SET(first, &set);
	FD_SET(second, &set);
	return set;
}

THREAD_TEST(select_keeps_and_counts_what_is_ready)
{
	fd_set in, out, odd;

	unix_pair(fds);
	put_byte(fds[1], 'x');
	in = out = odd = set_of(fds[0], fds[1]);
	CHECK_EQ(select(fds[1] + 1, &in, &out, &odd, NULL), 3);
	CHECK(FD_ISSET(fds[0], &in) && !FD_ISSET(fds[1], &in));
	CHECK(FD_ISSET(fds[0], &out) && !FD_ISSET(fds[0], &odd));
}

THREAD_TEST(select_wakes_and_leaves_the_rest_of_its_time)
{
	struct timeval limit = { .tv_sec = 3600 };
	fd_set in;

	unix_pair(fds);
	in = set_of(fds[0], fds[1]);
	start_thread(write_later, &fds[1]);
	CHECK_EQ(select(FD_SETSIZE, &in, NULL, NULL, &limit), 1);
	CHECK(FD_ISSET(fds[0], &in) && !FD_ISSET(fds[1], &in));
	CHECK(limit.tv_sec > 3000 && limit.tv_sec < 3600);
}

THREAD_TEST(selects_time_out_with_empty_sets)
{
	struct timeval limit = { .tv_usec = BRIEF / 1000 };
	fd_set in;

	unix_pair(fds);
	in = set_of(fds[0], fds[1]);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, select(fds[1] + 1, &in, NULL, NULL, &limit), 0);
	CHECK(!FD_ISSET(fds[0], &in) && !limit.tv_usec);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, pselect(0, NULL, NULL, NULL, span(BRIEF), NULL), 0);
}

THREAD_TEST(select_refuses_bad_arguments)
{
	fd_set in;

	unix_pair(fds);
	in = set_of(fds[0], fds[1]);
	close(fds[0]);
	CHECK_FAILS(select(fds[1] + 1, &in, NULL, NULL, NULL), EBADF);
	CHECK_FAILS(select(-1, NULL, NULL, NULL, NULL), EINVAL);
	CHECK_FAILS(select(0, NULL, NULL, NULL, &(struct timeval){ .tv_sec = -1 }), EINVAL);
}

static int epoll;

static void watch(int events)
{
	CHECK_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, fds[0],
			    &(struct epoll_event){ events, { .u64 = 77 } }));
}

static void *await_event(void *unused)
{
	struct epoll_event event;

	CHECK_EQ(epoll_wait(epoll, &event, 1, -1), 1);
	CHECK_EQ(event.data.u64, 77);
	return as_ptr(1);
}

static void set_up_epoll(void)
{
	epoll = CHECK_SYS(epoll_create1(0));
	unix_pair(fds);
}

THREAD_TEST(a_level_added_later_wakes_every_epoll_waiter)
{
	pthread_t threads[CROWD];

	set_up_epoll();
	start_crowd(threads, await_event);
	put_byte(fds[1], 'x');
	await_waiters();
	watch(EPOLLIN);
	CHECK_EQ(finish_crowd(threads), CROWD);
}

THREAD_TEST(an_edge_is_reported_once)
{
	struct epoll_event event;

	set_up_epoll();
	watch(EPOLLIN | EPOLLET);
	for (int i = 0; i < 2; i++) {
		start_thread(write_later, &fds[1]);
		await_event(NULL);
		CHECK_TIMES_OUT(CLOCK_MONOTONIC, epoll_wait(epoll, &event, 1, BRIEF_MS), 0);
	}
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, epoll_pwait2(epoll, &event, 1, span(BRIEF), NULL), 0);
}

THREAD_TEST(an_epoll_can_be_polled)
{
	set_up_epoll();
	watch(EPOLLIN);
	start_thread(write_later, &fds[1]);
	CHECK_EQ(poll(&(struct pollfd){ .fd = epoll, .events = POLLIN }, 1, -1), 1);
}

THREAD_TEST(epoll_refuses_bad_arguments)
{
	struct epoll_event event;

	set_up_epoll();
	/* cppcheck-suppress invalidFunctionArg ; on purpose */
	CHECK_FAILS(epoll_wait(epoll, &event, 0, -1), EINVAL);
	CHECK_FAILS(epoll_wait(fds[0], &event, 1, -1), EINVAL);
	CHECK_FAILS(epoll_wait(900, &event, 1, -1), EBADF);
}

THREAD_TEST(sleeps_last_their_time_on_each_clock)
{
	static const clockid_t clocks[] = { CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME,
					    CLOCK_TAI };

	CHECK_TIMES_OUT(CLOCK_MONOTONIC, usleep(BRIEF / 1000), 0);
	CHECK_EQ(sleep(0), 0);
	for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
		CHECK_TIMES_OUT(clocks[i], clock_nanosleep(clocks[i], 0, span(BRIEF), NULL), 0);
		CHECK_TIMES_OUT(clocks[i],
				clock_nanosleep(clocks[i], TIMER_ABSTIME, deadline, NULL), 0);
		CHECK_OK(clock_nanosleep(clocks[i], TIMER_ABSTIME, span(0), NULL));
	}
}

THREAD_TEST(sleeps_refuse_bad_arguments)
{
	CHECK_FAILS(nanosleep(&bad_time, NULL), EINVAL);
	CHECK_FAILS(nanosleep(&(struct timespec){ .tv_sec = -1 }, NULL), EINVAL);
	CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, 0, &bad_time, NULL), EINVAL);
	CHECK_EQ(clock_nanosleep(CLOCK_THREAD_CPUTIME_ID, 0, span(1), NULL), EINVAL);
	CHECK_EQ(clock_nanosleep(99, 0, span(1), NULL), EINVAL);
}

static atomic_int returned, may_leave;

static void *sleep_interrupted(void *unused)
{
	struct timespec rest = *span(AGES);

	CHECK_FAILS(nanosleep(&rest, &rest), EINTR);
	CHECK(nanoseconds(rest) > AGES / 2 && nanoseconds(rest) <= AGES + SEC);
	CHECK_GT(sleep(3600), 1800);
	CHECK_FAILS(nanosleep(&(struct timespec){ .tv_sec = LONG_MAX }, NULL), EINTR);
	rest = bad_time;
	CHECK_EQ(clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, after(CLOCK_MONOTONIC, AGES),
				 &rest),
		 EINTR);
	CHECK_EQ(rest.tv_nsec, bad_time.tv_nsec);
	returned = 1;
	return stay_until(&may_leave);
}

THREAD_TEST(an_interrupted_sleep_gives_the_rest_unless_absolute)
{
	pthread_t thread;

	handle(SIGUSR1, note_signal, 0);
	thread = start_thread(sleep_interrupted, NULL);
	interrupt_until(thread, SIGUSR1, &returned);
	may_leave = 1;
	join_thread(thread);
}

TEST_HARNESS_MAIN
