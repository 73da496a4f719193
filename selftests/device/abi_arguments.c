// SPDX-License-Identifier: GPL-2.0-only
/* Each request with one argument broken at a time, and then with none. */
#include <netinet/tcp.h>

#include "lib/raw.h"

#define KERNEL_ADDRESS 0xffffffff81000000
#define CLOSED_FD 999

TEST(unknown_request_is_not_taken_for_a_known_one)
{
	static const unsigned int requests[] = {
		0,
		UINT32_MAX,
		_IO(KLOOM_IOC_TYPE, 0x0f),
		_IO(KLOOM_IOC_TYPE, 0xff),
		_IO(KLOOM_IOC_TYPE + 1, _IOC_NR(KLOOM_IOC_YIELD)),
		_IO(KLOOM_IOC_TYPE, _IOC_NR(KLOOM_IOC_SPAWN)),
		KLOOM_IOC_WAIT | IOC_OUT,
		KLOOM_IOC_VERSION | IOC_IN,
		WITH_SIZE(KLOOM_IOC_YIELD, 8),
		WITH_SIZE(KLOOM_IOC_EXIT, 8),
		WITH_SIZE(KLOOM_IOC_FINISH, 8),
	};
	int device = raw_runtime(SETUP());

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		CHECK_EQ(raw(device, requests[i], 0), -ENOTTY);
	raw_become(device, FIRST_TASK);
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		CHECK_EQ(raw(device, requests[i], 0), -ENOTTY);
}

TEST(struct_must_be_in_the_callers_memory)
{
	static const unsigned int requests[] = {
		KLOOM_IOC_VERSION,   KLOOM_IOC_STATS,  KLOOM_IOC_SETUP,	    KLOOM_IOC_MANAGE,
		KLOOM_IOC_SPAWN,     KLOOM_IOC_WAIT,   KLOOM_IOC_RECEIVE,   KLOOM_IOC_SEND,
		KLOOM_IOC_EXCHANGE,  KLOOM_IOC_TASKS,  KLOOM_IOC_CLASS,	    KLOOM_IOC_ADD_CLASS,
		KLOOM_IOC_SET_CLASS, KLOOM_IOC_DELAYS, KLOOM_IOC_INTERCEPT, KLOOM_IOC_STORAGE,
	};
	int device = raw_task();

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		char *one_byte_short = edge_of_memory() - _IOC_SIZE(requests[i]) + 1;

		CHECK_EQ(raw(device, requests[i], NULL), -EFAULT);
		CHECK_EQ(raw(device, requests[i], KERNEL_ADDRESS), -EFAULT);
		CHECK_EQ(raw(device, requests[i], -8), -EFAULT);
		CHECK_EQ(raw(device, requests[i], one_byte_short), -EFAULT);
	}
}

TEST(unused_argument_must_be_zero)
{
	static const unsigned int requests[] = {
		KLOOM_IOC_NOTIFY, KLOOM_IOC_RUN,     KLOOM_IOC_LEAVE,	 KLOOM_IOC_FINISH,
		KLOOM_IOC_YIELD,  KLOOM_IOC_PREEMPT, KLOOM_IOC_START,	 KLOOM_IOC_TIE,
		KLOOM_IOC_MOVE,	  KLOOM_IOC_TIED,    KLOOM_IOC_GIVE_WAY,
	};
	int device = raw_task();

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		CHECK_EQ(raw(device, requests[i], 1), -EINVAL);
		CHECK_EQ(raw(device, requests[i], 1UL << 32), -EINVAL);
	}
	CHECK_EQ(raw(device, KLOOM_IOC_BIND, 2), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_BIND, 1UL << 32), -EINVAL);
	CHECK_OK(raw(device, KLOOM_IOC_YIELD, 0));
}

TEST(setup_checks_each_argument)
{
	struct kloom_ioc_version limits = raw_version();
	const struct kloom_ioc_setup *broken[] = {
		SETUP(.flags = 1U << 31),
		SETUP(.executors = 0),
		SETUP(.executors = limits.max_executors + 1),
		SETUP(.max_carriers = 0),
		SETUP(.max_carriers = limits.max_carriers + 1),
		SETUP(.min_spares = 0),
		SETUP(.min_spares = limits.max_carriers + 1),
		SETUP(.slice = -MSEC),
		SETUP(.slice = KLOOM_SLICE_MIN - 1),
		SETUP(.slice = KLOOM_SLICE_MAX + 1),
		SETUP(.preempt_signal = SIGKILL),
		SETUP(.preempt_signal = 65),
		SETUP(.reserved = 1),
	};
	int device = raw_open();

	for (size_t i = 0; i < ARRAY_SIZE(broken); i++)
		CHECK_EQ(raw(device, KLOOM_IOC_SETUP, broken[i]), -EINVAL);
	CHECK_OK(raw(device, KLOOM_IOC_SETUP,
		     SETUP(.executors = limits.max_executors, .max_carriers = limits.max_carriers,
			   .min_spares = limits.max_carriers, .slice = KLOOM_SLICE_MAX)));
	CHECK_EQ(raw(device, KLOOM_IOC_SETUP, SETUP()), -EBUSY);
	CHECK_EQ(raw_stats(device).executors, limits.max_executors);
}

TEST(stats_checks_each_argument)
{
	int device = raw_runtime(SETUP(.executors = 2));

	CHECK_EQ(raw(device, KLOOM_IOC_STATS, STATS(.executor = 2)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_STATS, STATS(.executor = 1U << 31)), -EINVAL);
	CHECK_OK(raw(device, KLOOM_IOC_STATS, STATS(.executor = 1)));
}

TEST(tasks_checks_each_argument)
{
	int device = raw_task();

	CHECK_EQ(raw(device, KLOOM_IOC_TASKS, TASKS(.flags = 1U << 31)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_TASKS, TASKS(.reserved = 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_TASKS, TASKS(.entry_size = 103)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_TASKS, TASKS(.entries = 0)), -EFAULT);
	CHECK_EQ(raw(device, KLOOM_IOC_TASKS, TASKS(.entries = KERNEL_ADDRESS)), -EFAULT);
	CHECK_EQ(raw(device, KLOOM_IOC_TASKS, TASKS(.slot = UINT32_MAX)), 0);
	CHECK_EQ(raw(device, KLOOM_IOC_TASKS, TASKS()), 1);
}

TEST(manage_checks_each_argument)
{
	int device = raw_runtime(SETUP());

	CHECK_EQ(raw(device, KLOOM_IOC_MANAGE, MANAGE(.flags = 1U << 31)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_MANAGE, MANAGE(.reserved = 1)), -EINVAL);
	CHECK_OK(raw(device, KLOOM_IOC_MANAGE, MANAGE(.deadline = INT64_MIN)));
	CHECK_EQ(raw(device, KLOOM_IOC_MANAGE, MANAGE(.flags = 0)), KLOOM_MANAGE_DEMAND);
}

TEST(spawn_checks_each_argument)
{
	uint32_t max_tasks = raw_version().max_tasks;
	int device = raw_task();

	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK, .flags = 1U << 31)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK, .flags = KLOOM_SPAWN_BLOCKS)),
		 -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK, .reserved = 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK, .class_id = 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK, .class_id = 256)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(TASK_ID(0, 1))), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(TASK_ID(1, max_tasks))), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(FIRST_TASK)), -EEXIST);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(TASK_ID(2, 0))), -EEXIST);
	CHECK_EQ(raw_stats(device).tasks, 1);
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(TASK_ID(-1, max_tasks - 1))));
	CHECK_EQ(raw_stats(device).tasks, 2);
}

TEST(add_class_checks_each_argument)
{
	uint32_t max_classes = raw_version().max_classes;
	struct kloom_ioc_class *endless = CLASS(), *answer = CLASS(.id = 1);
	int device = raw_task();

	memset(endless->name, 'x', sizeof(endless->name));
	CHECK_EQ(raw(device, KLOOM_IOC_ADD_CLASS, endless), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_ADD_CLASS, CLASS(.id = 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_ADD_CLASS, CLASS(.weight = 0)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_ADD_CLASS, CLASS(.weight = KLOOM_WEIGHT_MAX + 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_CLASS, answer), -ENOENT);

	for (uint32_t id = 1; id < max_classes; id++)
		CHECK_EQ(raw(device, KLOOM_IOC_ADD_CLASS, CLASS(.weight = 7, .name = "low")), id);
	CHECK_EQ(raw(device, KLOOM_IOC_ADD_CLASS, CLASS()), -ENOSPC);
	CHECK_EQ(raw(device, KLOOM_IOC_CLASS, CLASS(.id = max_classes)), -ENOENT);
	CHECK_OK(raw(device, KLOOM_IOC_CLASS, answer));
	CHECK_EQ(answer->weight, 7);
	CHECK_STREQ(answer->name, "low");
}

TEST(delays_are_those_of_a_class_that_exists)
{
	struct kloom_ioc_delays *answer = DELAYS(.class_id = 1, .reserved = 7, .counts[5] = 7);
	int device = raw_task();

	CHECK_EQ(raw(device, KLOOM_IOC_DELAYS, answer), -ENOENT);
	CHECK_EQ(raw(device, KLOOM_IOC_DELAYS, DELAYS(.class_id = UINT32_MAX)), -ENOENT);
	CHECK_EQ(raw(device, KLOOM_IOC_ADD_CLASS, CLASS()), 1);
	CHECK_OK(raw(device, KLOOM_IOC_DELAYS, answer));
	CHECK(!memcmp(answer, DELAYS(.class_id = 1), sizeof(*answer)));
}

TEST(set_class_checks_each_argument)
{
	int device = raw_task();

	CHECK_EQ(raw(device, KLOOM_IOC_SET_CLASS, SET_CLASS(FIRST_TASK, .flags = 2)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SET_CLASS, SET_CLASS(FIRST_TASK, .class_id = 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SET_CLASS, SET_CLASS(FIRST_TASK, .class_id = 256)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_SET_CLASS, SET_CLASS(TASK_ID(2, 0))), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_SET_CLASS, SET_CLASS(SECOND_TASK)), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_SET_CLASS, SET_CLASS(1)), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_SET_CLASS, SET_CLASS(UINT64_MAX)), -ESRCH);
	CHECK_OK(raw(device, KLOOM_IOC_SET_CLASS, SET_CLASS(FIRST_TASK)));
}

TEST(stack_pointer_is_only_handed_back)
{
	static const uint64_t pointers[] = { 1, KERNEL_ADDRESS, 1UL << 63, UINT64_MAX };
	int device = raw_task();

	for (size_t i = 0; i < ARRAY_SIZE(pointers); i++) {
		CHECK_OK(raw(device, KLOOM_IOC_SPAWN,
			     SPAWN(SECOND_TASK, .sp = pointers[i], .flags = KLOOM_SPAWN_EAGER)));
		CHECK_EQ(raw_switched_to, pointers[i]);
		CHECK_OK(raw(device, KLOOM_IOC_EXIT, 0));
	}
}

TEST(id_must_be_of_a_live_task)
{
	static const unsigned int requests[] = { KLOOM_IOC_WAKE, KLOOM_IOC_CANCEL, KLOOM_IOC_KILL };
	static const uint64_t ids[] = {
		0, 1, TASK_ID(2, 0), SECOND_TASK, TASK_ID(1, 2), TASK_ID(1, 100000), UINT64_MAX,
	};
	const uint32_t all = KLOOM_WAIT_WAKE | KLOOM_WAIT_CANCEL | KLOOM_WAIT_KILL;
	int device = raw_task();

	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK, .flags = KLOOM_SPAWN_EAGER)));
	CHECK_OK(raw(device, KLOOM_IOC_EXIT, TASK_ID(2, 0)));
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		for (size_t j = 0; j < ARRAY_SIZE(ids); j++)
			CHECK_EQ(raw(device, requests[i], ids[j]), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = all, .deadline = soon())), -ETIME);
}

TEST(close_checks_each_argument)
{
	int device = raw_task(), fd = CHECK_SYS(eventfd(0, 0));

	CHECK_EQ(raw(device, KLOOM_IOC_CLOSE, CLOSED_FD), -EBADF);
	CHECK_EQ(raw(device, KLOOM_IOC_CLOSE, -1), -EBADF);
	CHECK_EQ(raw(device, KLOOM_IOC_CLOSE, 1UL << 32 | fd), -EBADF);
	CHECK_EQ(raw(device, KLOOM_IOC_CLOSE, device), -EPERM);
	CHECK_EQ(raw(device, KLOOM_IOC_CLOSE, CHECK_SYS(dup(device))), -EPERM);
	CHECK_OK(raw(device, KLOOM_IOC_CLOSE, fd));
	CHECK_EQ(raw(device, KLOOM_IOC_CLOSE, fd), -EBADF);
}

#define POLL(...) WAIT(.fds = (uintptr_t)fds, .nr_fds = 1, __VA_ARGS__)

TEST(wait_checks_each_argument)
{
	static const struct pollfd read_only = { .fd = -1 };
	int device = raw_task(), fd = CHECK_SYS(eventfd(1, 0));
	struct pollfd fds[2] = { { .fd = fd, .events = POLLIN }, { .fd = CLOSED_FD } };

	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = 1U << 31)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = KLOOM_WAIT_EXCLUSIVE)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.deadline = INT64_MIN)), -ETIME);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = KLOOM_WAIT_LOCK)), -ETIME);

	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.flags = 1U << 31)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.flags = KLOOM_WAIT_LOCK)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.fds = 0)), -EFAULT);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.fds = KERNEL_ADDRESS)), -EFAULT);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.fds = (uintptr_t)&read_only)), -EFAULT);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.nr_fds = UINT32_MAX)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.nr_fds = 2, .flags = KLOOM_WAIT_EXCLUSIVE)),
		 -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.flags = KLOOM_WAIT_EXCLUSIVE)), 1);
	fds[0].events |= POLLOUT;
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.flags = KLOOM_WAIT_EXCLUSIVE)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, POLL(.nr_fds = 2)), 2);
	CHECK_EQ(fds[0].revents, POLLIN | POLLOUT);
	CHECK_EQ(fds[1].revents, POLLNVAL);
}

TEST(wait_reports_a_deadline_that_came_before_a_cancel)
{
	int device = raw_runtime(SETUP(.executors = 2));
	int64_t delay = MSEC;

	raw_become(device, FIRST_TASK);
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	/* A deadline that has passed already makes no switch. */
	while (raw(device, KLOOM_IOC_WAIT,
		   WAIT(.flags = KLOOM_WAIT_CANCEL,
			.deadline = clock_ns(CLOCK_MONOTONIC) + delay)) == -ETIME)
		delay *= 2;
	CHECK_EQ(raw_switched_to, SECOND_TASK);
	AWAIT(raw_stats(device).queued == 1);
	CHECK_OK(raw(device, KLOOM_IOC_CANCEL, FIRST_TASK));
	CHECK_EQ(raw(device, KLOOM_IOC_EXIT, 0), -ETIME);
}

static void check_transfer(int device, unsigned int request, int fd)
{
	CHECK_EQ(raw(device, request, TRANSFER(fd, .flags = 1U << 31)), -EINVAL);
	CHECK_EQ(raw(device, request, TRANSFER(fd, .flags = KLOOM_WAIT_WAKE)), -EINVAL);
	CHECK_EQ(raw(device, request, TRANSFER(fd, .reserved = 1)), -EINVAL);
	CHECK_EQ(raw(device, request, TRANSFER(-1)), -EBADF);
	CHECK_EQ(raw(device, request, TRANSFER(CLOSED_FD)), -EBADF);
	CHECK_EQ(raw(device, request, TRANSFER(device)), -ENOTSOCK);
	CHECK_EQ(raw(device, request, TRANSFER(fd, .buffer = 0)), -EFAULT);
	CHECK_EQ(raw(device, request, TRANSFER(fd, .buffer = KERNEL_ADDRESS)), -EFAULT);
	CHECK_EQ(raw(device, request, TRANSFER(fd, .size = 0)), 0);
	CHECK_EQ(raw(device, request, TRANSFER(fd)), 1);
}

TEST(send_and_receive_check_each_argument)
{
	int device = raw_task(), fds[2];

	unix_pair(fds);
	check_transfer(device, KLOOM_IOC_SEND, fds[0]);
	check_transfer(device, KLOOM_IOC_RECEIVE, fds[1]);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, TRANSFER(fds[1])), -ETIME);
}

TEST(a_posix_transfer_ends_where_the_system_call_would)
{
	const struct timeval briefly = { .tv_usec = 1000 };
	int device = raw_task(), fds[2], pipes[2];

#define POSIX(fd, ...) \
	TRANSFER(fd, .flags = KLOOM_TRANSFER_POSIX, .deadline = KLOOM_DEADLINE_NEVER, __VA_ARGS__)
	unix_pair(fds);
	CHECK_SYS(fcntl(fds[0], F_SETFL, O_NONBLOCK));
	CHECK_SYS(fcntl(fds[1], F_SETFL, 0));
	CHECK_SYS(setsockopt(fds[1], SOL_SOCKET, SO_RCVTIMEO, &briefly, sizeof(briefly)));
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, POSIX(fds[0])), -ETIME);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, POSIX(fds[1])), -ETIME);
	CHECK_EQ(raw(device, KLOOM_IOC_SEND, POSIX(fds[0])), 1);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, POSIX(fds[1])), 1);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, POSIX(fds[1], .reserved = 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, POSIX(CLOSED_FD)), -EBADF);

	CHECK_SYS(pipe(pipes));
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, POSIX(pipes[0])), -EINPROGRESS);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, TRANSFER(pipes[0])), -ENOTSOCK);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, POSIX(pipes[1])), -ENOTSOCK);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, POSIX(device)), -ENOTSOCK);
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, EXCHANGE(fds[0], .receive = *POSIX(fds[0]))),
		 -EINVAL);
}

TEST(an_ordinary_transfer_refuses_what_takes_more_than_one_try)
{
	int device = raw_task(), fds[2], opening = tcp_socket();
	struct sockaddr_in address;

#define ORDINARY(fd) TRANSFER(fd, .flags = KLOOM_TRANSFER_ORDINARY)
	unix_pair(fds);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, ORDINARY(fds[1])), -ETIME);
	CHECK_EQ(raw(device, KLOOM_IOC_SEND, ORDINARY(fds[0])), 1);
	CHECK_SYS(setsockopt(fds[1], SOL_SOCKET, SO_RCVLOWAT, &(int){ 2 }, sizeof(int)));
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, ORDINARY(fds[1])), -ERANGE);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, TRANSFER(fds[1])), 1);

	tcp_listener(&address);
	CHECK_SYS(setsockopt(opening, IPPROTO_TCP, TCP_FASTOPEN_CONNECT, &(int){ 1 }, sizeof(int)));
	CHECK_SYS(
		setsockopt(opening, IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE, &(int){ 1 }, sizeof(int)));
	CHECK_SYS(connect(opening, (struct sockaddr *)&address, sizeof(address)));
	CHECK_EQ(raw(device, KLOOM_IOC_SEND, ORDINARY(opening)), -ERANGE);
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, EXCHANGE(opening, .receive = *ORDINARY(opening))),
		 -ERANGE);
	CHECK_EQ(raw(device, KLOOM_IOC_SEND, TRANSFER(opening)), 1);
}

TEST(exchange_checks_each_argument)
{
	struct kloom_ioc_exchange *bad_send;
	int device = raw_task(), fds[2];

	unix_pair(fds);
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, EXCHANGE(fds[0], .receive.flags = 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, EXCHANGE(fds[0], .receive.reserved = 1)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, EXCHANGE(CLOSED_FD)), -EBADF);
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, EXCHANGE(device)), -ENOTSOCK);
	bad_send = EXCHANGE(fds[0], .send_buffer = KERNEL_ADDRESS);
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, bad_send), -EINPROGRESS);
	CHECK_EQ(bad_send->sent, -EFAULT);
	/* None of those sent anything. */
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, EXCHANGE(fds[1])), -ETIME);
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, EXCHANGE(fds[0], .receive.buffer = 0)), -EFAULT);
	CHECK_EQ(raw(device, KLOOM_IOC_EXCHANGE, EXCHANGE(fds[0])), 1);
}

TEST(storage_checks_its_arguments)
{
	int device = raw_task(), fd = CHECK_SYS(memfd_create("file", 0));
	const struct kloom_ioc_storage *invalid[] = {
		STORAGE(fd, .flags = KLOOM_WAIT_WAKE),
		STORAGE(fd, .offset = -2),
		STORAGE(fd, .operation = KLOOM_STORAGE_SYNC_DATA + 1),
		STORAGE(fd, .operation = KLOOM_STORAGE_FETCH, .offset = KLOOM_STORAGE_POSITION),
		STORAGE(fd, .operation = KLOOM_STORAGE_FETCH, .flags = KLOOM_STORAGE_VECTOR),
		STORAGE(fd, .operation = KLOOM_STORAGE_SYNC, .buffer = 1),
		STORAGE(fd, .operation = KLOOM_STORAGE_SYNC, .size = 1),
		STORAGE(fd, .operation = KLOOM_STORAGE_SYNC, .offset = 1),
	};

	CHECK_SYS(ftruncate(fd, 100));
	for (size_t i = 0; i < ARRAY_SIZE(invalid); i++)
		CHECK_EQ(raw(device, KLOOM_IOC_STORAGE, invalid[i]), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_STORAGE, STORAGE(CLOSED_FD)), -EBADF);
	CHECK_EQ(raw(device, KLOOM_IOC_STORAGE, STORAGE(device, .size = 1)), -ENOTBLK);
	CHECK_EQ(raw(device, KLOOM_IOC_STORAGE, STORAGE(fd, .buffer = KERNEL_ADDRESS, .size = 1)),
		 -ENOTBLK);
	CHECK_EQ(raw(device, KLOOM_IOC_STORAGE,
		     STORAGE(fd, .size = 1, .flags = KLOOM_STORAGE_VECTOR)),
		 -ENOTBLK);
	CHECK_EQ(raw(device, KLOOM_IOC_STORAGE, STORAGE(fd, .size = 1)), -EFAULT);
	CHECK_EQ(raw(device, KLOOM_IOC_RECEIVE, TRANSFER(fd, .flags = KLOOM_TRANSFER_STORAGE)), 1);
}

#define STACK (64 * KLOOM_STACK_UNIT)
#define LAYOUT KLOOM_STACK_OFFSET(STACK, KLOOM_GUARD_UNIT)

static long map_error(int device, size_t length, int flags, uint64_t offset)
{
	void *stacks = mmap(NULL, length, PROT_READ, flags | MAP_NORESERVE, device, (off_t)offset);

	return stacks == MAP_FAILED ? errno : munmap(stacks, length);
}

TEST(mmap_checks_each_argument)
{
	const size_t longest = 1UL << KLOOM_STACK_SHIFT;
	int device = raw_open();

	CHECK_EQ(map_error(device, STACK, MAP_SHARED, LAYOUT), EINVAL);
	CHECK_EQ(map_error(device, STACK, MAP_PRIVATE, 0), EINVAL);
	CHECK_EQ(map_error(device, STACK, MAP_PRIVATE, LAYOUT + STACK), EINVAL);
	CHECK_EQ(map_error(device, STACK, MAP_PRIVATE, KLOOM_STACK_OFFSET(STACK, 0)), EINVAL);
	CHECK_EQ(map_error(device, STACK, MAP_PRIVATE, KLOOM_STACK_OFFSET(0, 65536)), EINVAL);
	CHECK_EQ(map_error(device, STACK, MAP_PRIVATE, KLOOM_STACK_OFFSET(STACK, 64 * 65536)),
		 EINVAL);
	CHECK_EQ(map_error(device, longest + STACK, MAP_PRIVATE, LAYOUT), EINVAL);
	CHECK_OK(map_error(device, longest, MAP_PRIVATE, KLOOM_STACK_OFFSET(STACK, 63 * 65536)));
}

/* The kernel answers EFAULT where the caller would get SIGSEGV. */
static bool is_writable(char *address)
{
	return !syscall(SYS_clock_gettime, CLOCK_MONOTONIC, address);
}

TEST(guards_follow_a_mapping_that_grows_or_moves)
{
	const size_t pitch = KLOOM_GUARD_UNIT + STACK;
	int device = raw_open();
	char *stacks = CHECK_SYS(
		mmap(NULL, 3 * pitch, PROT_READ | PROT_WRITE, MAP_PRIVATE, device, LAYOUT));
	char *moved = shared_memory(pitch);

	stacks = CHECK_SYS(mremap(stacks, 3 * pitch, 4 * pitch, MREMAP_MAYMOVE));
	CHECK(!is_writable(stacks + 3 * pitch));
	CHECK(is_writable(stacks + 3 * pitch + KLOOM_GUARD_UNIT));
	close(device);
	CHECK_SYS(
		mremap(stacks + pitch + STACK, pitch, pitch, MREMAP_MAYMOVE | MREMAP_FIXED, moved));
	CHECK(is_writable(moved + KLOOM_GUARD_UNIT - 16));
	CHECK(!is_writable(moved + KLOOM_GUARD_UNIT));
	CHECK(!is_writable(moved + 2 * (size_t)KLOOM_GUARD_UNIT - 16));
	CHECK(is_writable(moved + 2 * (size_t)KLOOM_GUARD_UNIT));
}

/*
 * A mapping's offset has the position in its low bits, and the sizes of stack and guard above them.
 * Past the last layout the position overflows into those sizes, which then describe only guards.
 */
TEST(mapping_that_grows_past_the_last_layout_has_no_pages_there)
{
	const size_t most = (size_t)1 << KLOOM_STACK_SHIFT;
	const uint64_t last = ((uint64_t)64 << KLOOM_GUARD_SHIFT) - most;
	char *stacks = CHECK_SYS(mmap(NULL, STACK, PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_NORESERVE, raw_open(), (off_t)last));

	stacks = CHECK_SYS(mremap(stacks, STACK, most + (8 << 20), MREMAP_MAYMOVE));
	CHECK(!is_writable(stacks + most + (7 << 20)));
}

TEST(device_cannot_be_read_written_or_sought)
{
	int device = raw_open();
	char byte = 0;

	CHECK(read(device, &byte, 1) == -1 && errno == EINVAL);
	CHECK(write(device, &byte, 1) == -1 && errno == EINVAL);
	CHECK(lseek(device, 0, SEEK_SET) == -1 && errno == ESPIPE);
}

TEST_HARNESS_MAIN
