// SPDX-License-Identifier: GPL-2.0-only
/*
 * Each allocation and user copy of each request fails in turn. The request must give a clean error
 * and then work when it is made again. The guest looks for leaks when it shuts down.
 */
/* kernels: debug */
#include "lib/intercept.h"

static int fail_nth_fd, nth;
static bool struck;

static void arm(void)
{
	const char *text = FORMAT("%d", nth);

	CHECK_SYS(pwrite(fail_nth_fd, text, strlen(text), 0));
}

/* If the fault is still to come, it may strike these calls. */
static void disarm(void)
{
	char left[16];

	struck = pread(fail_nth_fd, left, sizeof(left), 0) > 0 && left[0] == '0';
	while (pwrite(fail_nth_fd, "0", 1, 0) < 0)
		;
}

static bool was_refused(long result)
{
	return struck && (result == -ENOMEM || result == -EFAULT || result == -ENOBUFS);
}

static long make_with_fault(int device, unsigned int request, uintptr_t argument)
{
	long result;

	arm();
	result = raw(device, request, argument);
	disarm();
	return result;
}

/* Gives the result of the request, or of the second try if the fault made it fail. */
static long insist(int device, unsigned int request, const void *argument)
{
	long result = make_with_fault(device, request, (uintptr_t)argument);

	return was_refused(result) ? raw(device, request, argument) : result;
}

static void allow_any_fault(void)
{
	static const char *const settings[] = {
		"failslab/ignore-gfp-wait",	   "failslab/verbose",
		"fail_page_alloc/ignore-gfp-wait", "fail_page_alloc/ignore-gfp-highmem",
		"fail_page_alloc/min-order",	   "fail_page_alloc/verbose",
		"fail_usercopy/verbose",
	};

	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		write_file(FORMAT("/sys/kernel/debug/%s", settings[i]), "0");
	fail_nth_fd = CHECK_SYS(open("/proc/thread-self/fail-nth", O_RDWR));
}

static void fail_each(void (*scenario)(int device, const int fds[2]))
{
	allow_any_fault();
	for (nth = 1; nth == 1 || struck; nth++) {
		int device = raw_task(), fds[2];

		unix_pair(fds);
		scenario(device, fds);
		CHECK_OK(raw(device, KLOOM_IOC_LEAVE, 0));
		close_range(device, ~0U, 0);
	}
	CHECK_GT(nth, 2);
	await_module_unused();
}

/* The body runs as a new runtime's task, with a new pair of sockets, until no fault strikes. */
#define FAULT_TEST(name)                                                \
	static void name##_scenario(int device, const int fds[2]);      \
	TEST(name##_survives_each_fault)                                \
	{                                                               \
		fail_each(name##_scenario);                             \
	}                                                               \
	static void name##_scenario(__attribute__((unused)) int device, \
				    __attribute__((unused)) const int fds[2])

FAULT_TEST(open)
{
	int other, error;

	CHECK_SYS(setresuid(NOBODY, 0, 0));
	arm();
	other = open("/dev/kloom", O_RDWR);
	error = errno;
	disarm();
	CHECK_SYS(setresuid(0, 0, 0));
	CHECK_OK(raw(other < 0 && was_refused(-error) ? raw_open() : other, KLOOM_IOC_SETUP,
		     SETUP()));
}

FAULT_TEST(setup)
{
	CHECK_OK(insist(raw_open(), KLOOM_IOC_SETUP, SETUP(.executors = 64)));
}

FAULT_TEST(version)
{
	CHECK_OK(insist(device, KLOOM_IOC_VERSION, &(struct kloom_ioc_version){ 0 }));
}

FAULT_TEST(stats)
{
	CHECK_OK(insist(device, KLOOM_IOC_STATS, STATS()));
}

FAULT_TEST(tasks)
{
	CHECK_EQ(insist(device, KLOOM_IOC_TASKS, TASKS()), 1);
}

FAULT_TEST(classes)
{
	CHECK_EQ(insist(device, KLOOM_IOC_ADD_CLASS, CLASS()), 1);
	CHECK_OK(raw(device, KLOOM_IOC_SET_CLASS, SET_CLASS(FIRST_TASK, .class_id = 1)));
}

FAULT_TEST(manage)
{
	CHECK_OK(raw(device, KLOOM_IOC_NOTIFY, 0));
	CHECK_OK(insist(device, KLOOM_IOC_MANAGE, MANAGE(.deadline = KLOOM_DEADLINE_NEVER)));
}

FAULT_TEST(run)
{
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	CHECK_OK(raw(device, KLOOM_IOC_LEAVE, 0));
	CHECK_OK(insist(device, KLOOM_IOC_RUN, NULL));
	CHECK_EQ(raw_switched_to, SECOND_TASK);
	CHECK_EQ(raw_stats(device).carriers, 1);
}

FAULT_TEST(spawn)
{
	CHECK_OK(insist(device, KLOOM_IOC_SPAWN, SPAWN(TASK_ID(1, 1000000))));
	CHECK_EQ(raw_stats(device).tasks, 2);
}

FAULT_TEST(wait)
{
	int far = CHECK_SYS(fcntl(eventfd(0, 0), F_DUPFD, 100));
	struct pollfd entries[] = {
		{ .fd = fds[0], .events = POLLIN },
		{ .fd = far, .events = POLLIN },
	};
	struct kloom_ioc_wait wait = { KLOOM_DEADLINE_NEVER, (uintptr_t)entries, 2, 0 };

	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	CHECK_OK(insist(device, KLOOM_IOC_WAIT, &wait));
	CHECK_EQ(raw_switched_to, SECOND_TASK);
	put_byte(fds[1], 'x');
	CHECK_EQ(raw(device, KLOOM_IOC_EXIT, 0), 1);
}

FAULT_TEST(send)
{
	char bytes[2];

	CHECK_EQ(insist(device, KLOOM_IOC_SEND, TRANSFER(fds[0])), 1);
	CHECK_EQ(read(fds[1], bytes, sizeof(bytes)), 1);
}

FAULT_TEST(receive)
{
	put_byte(fds[1], 'x');
	CHECK_EQ(insist(device, KLOOM_IOC_RECEIVE, TRANSFER(fds[0])), 1);
}

FAULT_TEST(resumed_receive)
{
	struct kloom_ioc_transfer *receive = TRANSFER(fds[0], .deadline = KLOOM_DEADLINE_NEVER);
	long result;

	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	CHECK_OK(raw(device, KLOOM_IOC_RECEIVE, receive));
	put_byte(fds[1], 'x');
	result = make_with_fault(device, KLOOM_IOC_EXIT, 0);
	CHECK_EQ(was_refused(result) ? raw(device, KLOOM_IOC_RECEIVE, receive) : result, 1);
}

FAULT_TEST(exchange)
{
	struct kloom_ioc_exchange *exchange = EXCHANGE(fds[0]);
	long result;

	put_byte(fds[1], 'x');
	result = make_with_fault(device, KLOOM_IOC_EXCHANGE, (uintptr_t)exchange);
	if (was_refused(result == -EINPROGRESS ? exchange->sent : result))
		result = raw(device, KLOOM_IOC_EXCHANGE, exchange);
	CHECK_EQ(result, 1);
}

FAULT_TEST(close)
{
	int fd = CHECK_SYS(fcntl(fds[0], F_DUPFD, 100));
	char byte;

	close(fds[0]);
	CHECK_OK(insist(device, KLOOM_IOC_CLOSE, as_ptr(fd)));
	CHECK_EQ(recv(fds[1], &byte, 1, MSG_DONTWAIT), 0);
}

/* The kernel does the writing, so that a failure is an error and not an endless retry. */
FAULT_TEST(new_stack_page)
{
	const size_t stack = 16 * KLOOM_STACK_UNIT, length = KLOOM_GUARD_UNIT + stack;
	char *mapping = CHECK_SYS(mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE, device,
				       KLOOM_STACK_OFFSET(stack, KLOOM_GUARD_UNIT)));
	struct kloom_ioc_version *version = (void *)(mapping + KLOOM_GUARD_UNIT);

	CHECK_OK(insist(device, KLOOM_IOC_VERSION, version));
	CHECK_EQ(version->abi, KLOOM_ABI);
	CHECK_SYS(munmap(mapping, length));
}

FAULT_TEST(intercept)
{
	int other = raw_open();
	long page;

	CHECK_OK(insist(other, KLOOM_IOC_INTERCEPT, INTERCEPT()));
	CHECK_EQ(raw(other, KLOOM_IOC_INTERCEPT, INTERCEPT()), -EBUSY);
	page = map_intercept_page(other);
	CHECK(is_caught());
	CHECK_SYS(munmap(as_ptr(page), getpagesize()));
}

FAULT_TEST(intercept_page)
{
	long page;

	CHECK_OK(raw(device, KLOOM_IOC_INTERCEPT, INTERCEPT()));
	arm();
	page = map_intercept_page(device);
	disarm();
	if (was_refused(page))
		page = map_intercept_page(device);
	CHECK(is_caught());
	CHECK_SYS(munmap(as_ptr(page), getpagesize()));
	CHECK(!is_caught());
}

/* A process stays intercepted once it has had a pthread, so each fault gets a new process. */
static void fail_each_when_intercepted(void (*scenario)(void))
{
	int status;

	allow_any_fault();
	do {
		pid_t child;

		nth++;
		child = fork_child();
		if (!child) {
			fail_nth_fd = CHECK_SYS(open("/proc/thread-self/fail-nth", O_RDWR));
			intercept_calls(INTERCEPT(.executors = 1));
			scenario();
			_exit(struck ? 2 : 0);
		}
		status = wait_child(child);
	} while (status == 2);
	CHECK_OK(status);
	CHECK_GT(nth, 2);
	await_module_unused();
}

static void *give_byte(void *fd)
{
	return as_ptr(get_byte((int)as_int(fd)));
}

static void create_first_pthread(void)
{
	static char stack[256 << 10] __attribute__((aligned(4096)));
	pthread_attr_t attributes;
	pthread_t thread;
	int fds[2], error;

	unix_pair(fds);
	CHECK_OK(pthread_attr_init(&attributes));
	CHECK_OK(pthread_attr_setstack(&attributes, stack, sizeof(stack)));
	arm();
	error = pthread_create(&thread, &attributes, give_byte, as_ptr(fds[0]));
	disarm();
	if (struck && (error == EAGAIN || error == EFAULT))
		error = pthread_create(&thread, &attributes, give_byte, as_ptr(fds[0]));
	CHECK_OK(error);
	put_byte(fds[1], 'x');
	CHECK_EQ(join_thread(thread), 'x');
}

TEST(first_pthread_survives_each_fault)
{
	fail_each_when_intercepted(create_first_pthread);
}

static void attach_and_count(void)
{
	int device = raw_open(), memory = CHECK_SYS(open("/proc/self/mem", O_RDONLY)), fds[2];
	struct kloom_ioc_pthreads pthreads = { 0 };
	long attached, result;

	unix_pair(fds);
	start_thread(give_byte, as_ptr(fds[0]));
	arm();
	attached = raw(device, KLOOM_IOC_ATTACH, memory);
	result = attached < 0 ? attached : raw(attached, KLOOM_IOC_PTHREADS, &pthreads);
	disarm();
	if (was_refused(result))
		result = raw(attach_to(device, getpid()), KLOOM_IOC_PTHREADS, &pthreads);
	CHECK_OK(result);
	CHECK_EQ(pthreads.tasks, 1);
}

TEST(attach_survives_each_fault)
{
	fail_each_when_intercepted(attach_and_count);
}

TEST_HARNESS_MAIN
