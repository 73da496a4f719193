// SPDX-License-Identifier: GPL-2.0-only
/* Transfers that end part of the way, and files whose readiness does not tell what a call does. */
#include <aio.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/fanotify.h>
#include <sys/mount.h>
#include <sys/uio.h>

#include "connections.h"
#include "kernel_threads.h"

static int fds[2];
static char data[TOO_MUCH];
static atomic_int entered;

static pthread_t block_in(thread_fn fn, void *arg)
{
	int before = entered;
	pthread_t thread = start_thread(fn, arg);

	AWAIT(entered > before);
	await_waiters();
	return thread;
}

static void reset(int fd)
{
	CHECK_SYS(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			     sizeof(struct linger)));
	close(fd);
}

/* Partial transfers */

static void *receive_part_and_then_error(void *unused)
{
	entered++;
	CHECK_EQ(recv(fds[0], data, 100, MSG_WAITALL), 1);
	CHECK_FAILS(recv(fds[0], data, 100, MSG_WAITALL), ECONNRESET);
	CHECK_EQ(recv(fds[0], data, 100, MSG_WAITALL), 0);
	return NULL;
}

TEST(a_reset_after_part_of_a_receive_is_kept_for_the_next)
{
	pthread_t reader;

	small_tcp_pair(fds);
	put_byte(fds[1], 'x');
	reader = block_in(receive_part_and_then_error, NULL);
	reset(fds[1]);
	join_thread(reader);
}

static void *send_part_and_then_error(void *unused)
{
	ssize_t sent;

	entered++;
	sent = write(fds[1], data, TOO_MUCH);
	CHECK(sent > 0 && sent < TOO_MUCH);
	CHECK_FAILS(write(fds[1], data, 1), ECONNRESET);
	CHECK_EQ(handled, 0);
	CHECK_FAILS(write(fds[1], data, 1), EPIPE);
	CHECK_EQ(handled_here, 1);
	return NULL;
}

TEST(a_reset_after_part_of_a_send_is_kept_for_the_next)
{
	pthread_t writer;

	handle(SIGPIPE, note_signal, 0);
	small_tcp_pair(fds);
	writer = block_in(send_part_and_then_error, NULL);
	reset(fds[0]);
	join_thread(writer);
}

static void *receive_all(void *size)
{
	entered++;
	return as_ptr(recv(fds[0], data, (size_t)size, MSG_WAITALL));
}

TEST(a_handler_ends_waitall_with_the_part_even_if_it_restarts_calls)
{
	pthread_t reader;

	handle(SIGUSR1, note_signal, SA_RESTART);
	small_tcp_pair(fds);
	put_byte(fds[1], 'x');
	reader = block_in(receive_all, as_ptr(100));
	CHECK_OK(pthread_kill(reader, SIGUSR1));
	CHECK_EQ(join_thread(reader), 1);
}

THREAD_TEST(a_time_out_ends_waitall_with_the_part)
{
	struct timeval limit = { .tv_usec = 1000 * BRIEF_MS };

	small_unix_pair(fds);
	CHECK_SYS(setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
	put_byte(fds[1], 'x');
	CHECK_EQ(receive_all(as_ptr(100)), 1);
	CHECK_FAILS(receive_all(as_ptr(100)), EAGAIN);
}

static void *write_in_pieces(void *source)
{
	char *bytes = source;
	struct iovec pieces[] = {
		{ bytes, 1 }, { NULL, 0 }, { bytes + 1, 70000 }, { bytes + 70001, TOO_MUCH - 70001 }
	};
	const struct iovec long_piece = pieces[2];

	CHECK_EQ(writev(fds[1], pieces, 4), TOO_MUCH);
	CHECK_EQ(pieces[2].iov_base, long_piece.iov_base);
	CHECK_EQ(pieces[2].iov_len, long_piece.iov_len);
	return NULL;
}

THREAD_TEST(a_long_writev_keeps_its_order_and_leaves_its_vector_alone)
{
	static char source[TOO_MUCH];
	pthread_t writer;

	for (int i = 0; i < TOO_MUCH; i++)
		source[i] = i % 251;
	small_unix_pair(fds);
	writer = start_thread(write_in_pieces, source);
	CHECK_EQ(receive_all(as_ptr(TOO_MUCH)), TOO_MUCH);
	CHECK_OK(memcmp(source, data, TOO_MUCH));
	join_thread(writer);
}

static void *read_to_nowhere(void *unused)
{
	void *page = CHECK_SYS(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

	entered++;
	CHECK_FAILS(read(fds[0], page, 1), EFAULT);
	CHECK_EQ(read(fds[0], data, 2), 1);
	return NULL;
}

TEST(a_bad_buffer_fails_only_when_data_comes_and_loses_none)
{
	pthread_t reader;

	small_tcp_pair(fds);
	reader = block_in(read_to_nowhere, NULL);
	put_byte(fds[1], 'x');
	join_thread(reader);
}

THREAD_TEST(transfers_of_nothing_do_not_wait)
{
	small_pipe(fds);
	CHECK_EQ(read(fds[0], data, 0), 0);
	fill(fds[1]);
	CHECK_EQ(write(fds[1], data, 0), 0);
	small_unix_pair(fds);
	CHECK_EQ(read(fds[0], data, 0), 0);
	CHECK_EQ(readv(fds[0], &(struct iovec){ data, 0 }, 1), 0);
}

THREAD_TEST(calls_that_cannot_succeed_do_not_wait)
{
	int listener = small_listener();

	small_pipe(fds);
	CHECK_FAILS(read(fds[1], data, 1), EBADF);
	CHECK_FAILS(recv(fds[0], data, 1, 0), ENOTSOCK);
	CHECK_FAILS(read(listener, data, 1), ENOTCONN);
	CHECK_FAILS(read(eventfd(0, 0), data, 1), EINVAL);
	small_tcp_pair(fds);
	CHECK_FAILS(accept(fds[0], NULL, NULL), EINVAL);
	CHECK_FAILS(recv(fds[0], data, 1, MSG_OOB), EINVAL);
	CHECK_FAILS(recv(fds[0], data, 1, MSG_ERRQUEUE), EAGAIN);
}

/* Descriptors in messages */

struct parcel {
	struct msghdr message;
	struct iovec vector;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static struct msghdr *wrap(struct parcel *parcel, size_t size, int fd)
{
	struct cmsghdr *header = (struct cmsghdr *)parcel->control;

	parcel->vector = (struct iovec){ data, size };
	parcel->message = (struct msghdr){ .msg_iov = &parcel->vector,
					   .msg_iovlen = 1,
					   .msg_control = parcel->control,
					   .msg_controllen = sizeof(parcel->control) };
	*header = (struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), &fd, sizeof(fd));
	return &parcel->message;
}

static void *send_descriptor(void *fd)
{
	struct parcel parcel = { 0 };

	entered++;
	CHECK_EQ(sendmsg(fds[1], wrap(&parcel, 1, (intptr_t)fd), 0), 1);
	return NULL;
}

static void *receive_descriptor(void *unused)
{
	struct parcel parcel = { 0 };
	int fd;

	entered++;
	CHECK_EQ(recvmsg(fds[0], wrap(&parcel, 100, -1), MSG_WAITALL | MSG_CMSG_CLOEXEC), 1);
	CHECK_EQ(parcel.message.msg_controllen, sizeof(parcel.control));
	memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&parcel.message)), sizeof(fd));
	CHECK_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
	return as_ptr(fd);
}

static void expect_counter(int fd, eventfd_t wanted)
{
	eventfd_t value;

	CHECK_SYS(eventfd_read(fd, &value));
	CHECK_EQ(value, wanted);
}

TEST(a_descriptor_wakes_a_receiver_and_ends_waitall)
{
	pthread_t reader;

	small_unix_pair(fds);
	reader = block_in(receive_descriptor, NULL);
	send_descriptor(as_ptr(eventfd(7, 0)));
	expect_counter(join_thread(reader), 7);
}

TEST(a_blocked_send_passes_the_file_that_it_began_with)
{
	int passed = CHECK_SYS(eventfd(7, 0));
	pthread_t writer;
	size_t filled;

	small_unix_pair(fds);
	filled = fill(fds[1]);
	writer = block_in(send_descriptor, as_ptr(passed));
	CHECK_SYS(dup2(eventfd(8, 0), passed));
	CHECK_EQ(receive_all(as_ptr(filled)), filled);
	join_thread(writer);
	expect_counter((intptr_t)in_thread(receive_descriptor, NULL), 7);
}

static void *receive_without_room(void *unused)
{
	struct msghdr message = { .msg_iov = &(struct iovec){ data, 1 }, .msg_iovlen = 1 };

	entered++;
	CHECK_EQ(recvmsg(fds[0], &message, 0), 1);
	return as_ptr(message.msg_flags);
}

TEST(a_descriptor_without_room_is_reported_and_closed)
{
	pthread_t reader;
	int passed[2];

	small_unix_pair(fds);
	small_pipe(passed);
	reader = block_in(receive_without_room, NULL);
	send_descriptor(as_ptr(passed[1]));
	close(passed[1]);
	CHECK_EQ(join_thread(reader), MSG_CTRUNC);
	CHECK_EQ(drain(passed[0]), 0);
}

/* Calls that would not block, though poll() says that they would */

static void *write_while_it_fits(void *fd)
{
	for (int left = CHECK_SYS(fcntl((intptr_t)fd, F_GETPIPE_SZ)); left; left -= 256)
		CHECK_EQ(write((intptr_t)fd, data, 256), 256);
	return NULL;
}

TEST(a_pipe_and_a_fifo_take_writes_into_their_last_page)
{
	char path[64];

	open_pipe(fds);
	in_thread(write_while_it_fits, as_ptr(fds[1]));
	snprintf(path, sizeof(path), "/dev/shm/kloom-fifo-%d", getpid());
	CHECK_SYS(mkfifo(path, 0600));
	fds[0] = CHECK_SYS(open(path, O_RDONLY | O_NONBLOCK));
	fds[1] = CHECK_SYS(open(path, O_WRONLY));
	CHECK_SYS(unlink(path));
	in_thread(write_while_it_fits, as_ptr(fds[1]));
}

THREAD_TEST(a_socket_takes_a_write_after_it_stops_polling_as_writable)
{
	unix_pair(fds);
	while (poll(&(struct pollfd){ .fd = fds[1], .events = POLLOUT }, 1, 0))
		CHECK_EQ(write(fds[1], data, 4096), 4096);
	put_byte(fds[1], 'x');
}

static void *read_counter(void *fd)
{
	return as_ptr(read((intptr_t)fd, data, sizeof(uint64_t)));
}

TEST(a_performance_counter_is_read_at_once)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_TASK_CLOCK };
	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	NEEDS(fd >= 0, "needs perf_event_open");
	/* The counter polls as not ready only once it is mapped. */
	CHECK_SYS(mmap(NULL, getpagesize(), PROT_READ, MAP_SHARED, fd, 0));
	CHECK_EQ(in_thread(read_counter, as_ptr(fd)), sizeof(uint64_t));
}

static void *allow_one_open(void *group)
{
	struct fanotify_event_metadata event;
	struct fanotify_response answer = { .response = FAN_ALLOW };

	CHECK_EQ(read((intptr_t)group, &event, sizeof(event)), sizeof(event));
	answer.fd = event.fd;
	return as_ptr(write((intptr_t)group, &answer, sizeof(answer)));
}

TEST(fanotify_takes_an_answer_though_it_never_polls_as_writable)
{
	int group = fanotify_init(FAN_CLASS_CONTENT, O_RDONLY);
	char path[] = "/dev/shm/kloom-guarded-XXXXXX";
	pthread_t guard;

	NEEDS(group >= 0, "needs root and fanotify");
	close(CHECK_SYS(mkstemp(path)));
	if (fanotify_mark(group, FAN_MARK_ADD, FAN_OPEN_PERM, AT_FDCWD, path)) {
		unlink(path);
		SKIP(return, "the kernel has no permission events");
	}
	guard = start_thread(allow_one_open, as_ptr(group));
	CHECK_SYS(open(path, O_RDONLY));
	CHECK_SYS(unlink(path));
	CHECK_EQ(join_thread(guard), sizeof(struct fanotify_response));
}

/* Events that are told only once */

static atomic_int woken;

static void *await_event(void *epoll)
{
	struct epoll_event event;

	entered++;
	CHECK_EQ(epoll_wait((intptr_t)epoll, &event, 1, -1), 1);
	woken++;
	return as_ptr(event.events);
}

static int epoll_of(int fd, uint32_t events)
{
	int epoll = CHECK_SYS(epoll_create1(0));

	CHECK_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = events }));
	return epoll;
}

static void *poll_for_priority(void *fd)
{
	struct pollfd polled = { .fd = (intptr_t)fd, .events = POLLPRI };

	entered++;
	CHECK_EQ(poll(&polled, 1, -1), 1);
	return as_ptr(polled.revents);
}

static int open_mounts(void)
{
	return CHECK_SYS(open("/proc/self/mountinfo", O_RDONLY));
}

TEST(a_new_mount_reaches_epoll_and_poll)
{
	pthread_t by_epoll, by_poll;

	NEEDS_GUEST();
	CHECK_SYS(unshare(CLONE_NEWNS));
	CHECK_SYS(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	by_epoll = block_in(await_event, as_ptr(epoll_of(open_mounts(), EPOLLPRI)));
	by_poll = block_in(poll_for_priority, as_ptr(open_mounts()));
	CHECK_SYS(mount("none", "/dev/shm", "tmpfs", 0, NULL));
	CHECK(join_thread(by_epoll) & EPOLLPRI);
	CHECK(join_thread(by_poll) & POLLPRI);
}

TEST(each_edge_wakes_one_waiter_of_a_shared_epoll)
{
	int event = CHECK_SYS(eventfd(0, 0)), epoll = epoll_of(event, EPOLLIN | EPOLLET);
	pthread_t waiters[CROWD];

	for (int i = 0; i < CROWD; i++)
		waiters[i] = start_thread(await_event, as_ptr(epoll));
	AWAIT(entered == CROWD);
	for (int i = 0; i < CROWD; i++) {
		await_waiters();
		CHECK_EQ(woken, i);
		CHECK_SYS(eventfd_write(event, 1));
		AWAIT(woken > i);
	}
	CHECK_EQ(finish_crowd(waiters), CROWD * EPOLLIN);
}

/* glibc's own threads */

/* glibc orders requests by a priority that it reads into a variable on the stack. */
static __attribute__((noinline)) void litter_stack(int value)
{
	int litter[128];

	for (int i = 0; i < 128; i++)
		litter[i] = value;
	__asm__ volatile("" : : "r"(litter) : "memory");
}

THREAD_TEST(asynchronous_appends_land_in_the_order_of_the_calls)
{
	enum {
		COUNT = 64
	};
	static struct aiocb requests[COUNT];
	int file = CHECK_SYS(memfd_create("journal", 0)), records[COUNT], seen[COUNT];

	CHECK_SYS(fcntl(file, F_SETFL, O_APPEND));
	for (int i = 0; i < COUNT; i++) {
		records[i] = i;
		requests[i] = (struct aiocb){ .aio_fildes = file,
					      .aio_buf = &records[i],
					      .aio_nbytes = sizeof(int),
					      .aio_sigevent.sigev_notify = SIGEV_NONE };
		litter_stack(i);
		CHECK_SYS(aio_write(&requests[i]));
	}
	for (int i = 0; i < COUNT; i++)
		while (aio_error(&requests[i]) == EINPROGRESS)
			CHECK_SYS(aio_suspend(&(const struct aiocb *){ &requests[i] }, 1, NULL));
	CHECK_EQ(pread(file, seen, sizeof(seen), 0), sizeof(seen));
	CHECK_OK(memcmp(seen, records, sizeof(seen)));
}

TEST_HARNESS_MAIN
