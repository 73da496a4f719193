// SPDX-License-Identifier: GPL-2.0-only
/* Requests with valid arguments, from callers that may not make them. */

#include "lib/raw.h"
#include "lib/seccomp.h"

/* The ranks of callers. A caller may also make the requests of every earlier rank. */
enum rank {
	HOLDER,
	THREAD,
	CARRIER,
	TASK
};

#define REQUEST(name, rank, argument)                                \
	{                                                            \
#name, KLOOM_IOC_##name, rank, (uintptr_t)(argument) \
	}

/* Makes each request that is not for a caller of this rank. */
static void check_refusals(int device, enum rank rank, long error)
{
	const struct {
		const char *name;
		unsigned int number;
		enum rank rank;
		uintptr_t argument;
	} requests[] = {
		REQUEST(MANAGE, THREAD, MANAGE()),
		REQUEST(NOTIFY, THREAD, 0),
		REQUEST(RUN, THREAD, 0),
		REQUEST(SPAWN, THREAD, SPAWN(TASK_ID(1, 9))),
		REQUEST(WAKE, THREAD, FIRST_TASK),
		REQUEST(CANCEL, THREAD, FIRST_TASK),
		REQUEST(KILL, THREAD, FIRST_TASK),
		REQUEST(CLOSE, THREAD, STDERR_FILENO),
		REQUEST(FINISH, THREAD, 0),
		REQUEST(ADD_CLASS, THREAD, CLASS()),
		REQUEST(SET_CLASS, THREAD, SET_CLASS(FIRST_TASK)),
		REQUEST(RENAME, THREAD, &(struct kloom_ioc_rename){ 0 }),
		REQUEST(HOLD, THREAD, HOLD()),
		REQUEST(RELEASE, THREAD, FIRST_TASK),
		REQUEST(PROBE, THREAD, &device),
		REQUEST(CLONE, THREAD, 0),
		REQUEST(RUN_AND_TELL, THREAD, &(uint32_t){ 0 }),
		REQUEST(TIED, THREAD, 0),
		REQUEST(RESCUE, THREAD, FIRST_TASK),
		REQUEST(LEAVE, CARRIER, 0),
		REQUEST(SPAWN, TASK, SPAWN(TASK_ID(1, 9), .flags = KLOOM_SPAWN_EAGER)),
		REQUEST(YIELD, TASK, 0),
		REQUEST(WAIT, TASK, WAIT()),
		REQUEST(RECEIVE, TASK, TRANSFER(device)),
		REQUEST(SEND, TASK, TRANSFER(device)),
		REQUEST(EXCHANGE, TASK, EXCHANGE(device)),
		REQUEST(STORAGE, TASK, STORAGE(device)),
		REQUEST(EXIT, TASK, 0),
		REQUEST(BIND, TASK, 1),
		REQUEST(PREEMPT, TASK, 0),
		REQUEST(START, TASK, 0),
		REQUEST(TIE, TASK, 0),
		REQUEST(MOVE, TASK, 0),
		REQUEST(GIVE_WAY, TASK, 0),
	};

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		long result;

		if (requests[i].rank <= rank)
			continue;
		result = raw(device, requests[i].number, requests[i].argument);
		if (result != error || raw_switched_to)
			FAIL("%s gave %ld, not %ld", requests[i].name, result, error);
	}
}

/* The caller is the runtime's only task, and nothing has happened to it. */
static void check_unharmed(int device)
{
	const uint32_t all = KLOOM_WAIT_WAKE | KLOOM_WAIT_CANCEL | KLOOM_WAIT_KILL;

	CHECK_EQ(raw_stats(device).tasks, 1);
	CHECK_EQ(raw_stats(device).carriers, 1);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = all, .deadline = soon())), -ETIME);
	CHECK_EQ(raw(device, KLOOM_IOC_EXIT, 0), KLOOM_RUN_RETIRE);
}

TEST(before_setup)
{
	int device = raw_open();

	check_refusals(device, HOLDER, -ENXIO);
	CHECK_EQ(raw(device, KLOOM_IOC_STATS, STATS()), -ENXIO);
	CHECK_EQ(raw(device, KLOOM_IOC_TASKS, TASKS()), -ENXIO);
	CHECK_EQ(raw(device, KLOOM_IOC_CLASS, CLASS()), -ENXIO);
	CHECK_EQ(raw(device, KLOOM_IOC_DELAYS, DELAYS()), -ENXIO);
	CHECK_OK(raw(device, KLOOM_IOC_SETUP, SETUP()));
	raw_become(device, FIRST_TASK);
	check_unharmed(device);
}

static void *refuse_thread(void *device)
{
	check_refusals((int)as_int(device), THREAD, -EPERM);
	return NULL;
}

TEST(from_a_plain_thread)
{
	int device = raw_task();

	join_thread(start_thread(refuse_thread, as_ptr(device)));
	check_unharmed(device);
}

TEST(from_a_task)
{
	int device = raw_task();

	CHECK_EQ(raw(device, KLOOM_IOC_SETUP, SETUP()), -EBUSY);
	CHECK_EQ(raw(device, KLOOM_IOC_RUN, 0), -EBUSY);
	CHECK_EQ(raw(device, KLOOM_IOC_FINISH, 0), -EBUSY);
	CHECK_OK(raw(device, KLOOM_IOC_PREEMPT, 0));
	CHECK_EQ(raw(device, KLOOM_IOC_START, 0), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK, .flags = KLOOM_SPAWN_PTHREAD)),
		 -EPERM);
	check_unharmed(device);
}

TEST(from_a_task_that_is_bound_or_tied)
{
	int device = raw_task();

	CHECK_OK(raw(device, KLOOM_IOC_BIND, 1));
	CHECK_EQ(raw(device, KLOOM_IOC_MOVE, 0), -EINVAL);
	CHECK_OK(raw(device, KLOOM_IOC_TIE, 0));
	CHECK_OK(raw(device, KLOOM_IOC_BIND, 0));
	CHECK_EQ(raw(device, KLOOM_IOC_MOVE, 0), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_EXIT, 0), KLOOM_RUN_RETIRE);
}

static void *run_moved_task(void *device)
{
	CHECK_OK(raw(as_int(device), KLOOM_IOC_RUN, 0));
	CHECK_EQ(raw_switched_to, FIRST_TASK);
	CHECK_OK(raw(as_int(device), KLOOM_IOC_LEAVE, 0));
	return NULL;
}

TEST(from_a_carrier_whose_task_has_moved)
{
	int device = raw_task();

	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	CHECK_EQ(raw_ioctl(device, KLOOM_IOC_MOVE, 0, FIRST_TASK), KLOOM_RUN_RETIRE);
	check_refusals(device, CARRIER, -EPERM);
	CHECK_EQ(raw_stats(device).queued, 2);
	join_thread(start_thread(run_moved_task, as_ptr(device)));
}

TEST(from_a_task_of_another_runtime)
{
	int other = raw_runtime(SETUP()), device = raw_task();

	check_refusals(other, THREAD, -EPERM);
	CHECK_EQ(raw(other, KLOOM_IOC_RUN, 0), -EBUSY);
	CHECK_EQ(raw(other, KLOOM_IOC_KILL, FIRST_TASK), -ESRCH);
	check_unharmed(device);
}

TEST(from_a_carrier_at_home)
{
	int device = raw_runtime(SETUP(.flags = KLOOM_SETUP_COOPERATIVE | KLOOM_SETUP_PIN));

	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(FIRST_TASK)));
	CHECK_EQ(raw(device, KLOOM_IOC_RUN, 0), KLOOM_RUN_MOVED + 0);
	check_refusals(device, CARRIER, -EPERM);
	CHECK_OK(raw(device, KLOOM_IOC_RUN, 0));
	CHECK_EQ(raw_switched_to, FIRST_TASK);
	check_unharmed(device);
}

TEST(after_the_finish)
{
	int device = raw_task();

	CHECK_EQ(raw(device, KLOOM_IOC_EXIT, 0), KLOOM_RUN_RETIRE);
	check_refusals(device, CARRIER, -EPERM);
	CHECK_EQ(raw(device, KLOOM_IOC_SETUP, SETUP()), -EBUSY);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)), -ESHUTDOWN);
	CHECK_EQ(raw(device, KLOOM_IOC_WAKE, SECOND_TASK), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_MANAGE, MANAGE()), KLOOM_MANAGE_FINISHED);
	CHECK_EQ(raw(device, KLOOM_IOC_RUN, 0), KLOOM_RUN_RETIRE);
	CHECK_OK(raw(device, KLOOM_IOC_FINISH, 0));
	CHECK_OK(raw(device, KLOOM_IOC_LEAVE, 0));
	check_refusals(device, THREAD, -EPERM);
	CHECK_EQ(raw_stats(device).tasks, 0);
}

TEST(after_leaving_in_the_middle_of_a_task)
{
	int device = raw_task();

	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	CHECK_OK(raw(device, KLOOM_IOC_LEAVE, 0));
	check_refusals(device, THREAD, -EPERM);
	CHECK_EQ(raw(device, KLOOM_IOC_WAKE, FIRST_TASK), -ESRCH);
	CHECK_OK(raw(device, KLOOM_IOC_RUN, 0));
	CHECK_EQ(raw_switched_to, SECOND_TASK);
	check_unharmed(device);
}

static void *manage_until_finished(void *device)
{
	long result;

	do
		result = raw(as_int(device), KLOOM_IOC_MANAGE, MANAGE(.deadline = patience()));
	while (result == -EBUSY);
	return as_ptr(result);
}

TEST(from_a_second_manager)
{
	int device = raw_runtime(SETUP());
	pthread_t manager = start_thread(manage_until_finished, as_ptr(device));

	AWAIT(raw(device, KLOOM_IOC_MANAGE, MANAGE()) == -EBUSY);
	CHECK_OK(raw(device, KLOOM_IOC_FINISH, 0));
	CHECK_EQ(join_thread(manager), KLOOM_MANAGE_FINISHED);
}

/* A stranger may inspect the runtime, and do nothing else. */
static void check_stranger(int device)
{
	struct kloom_ioc_version version;

	check_refusals(device, HOLDER, -EPERM);
	CHECK_EQ(raw(device, KLOOM_IOC_SETUP, SETUP()), -EPERM);
	CHECK_OK(raw(device, KLOOM_IOC_VERSION, &version));
	CHECK_EQ(raw_stats(device).executors, 1);
	CHECK_GE(raw(device, KLOOM_IOC_TASKS, TASKS()), 0);
}

TEST(from_a_forked_child)
{
	int device = raw_task();
	pid_t child = fork_child();

	if (!child) {
		check_stranger(device);
		check_unharmed(raw_task());
		_exit(0);
	}
	CHECK_EQ(wait_child(child), 0);
	check_unharmed(device);
}

TEST(from_a_process_that_took_the_descriptor)
{
	int fds[2], device;
	pid_t owner;

	unix_pair(fds);
	owner = fork_child();
	if (!owner) {
		device = raw_task();
		put_byte(fds[1], (char)device);
		get_byte(fds[1]);
		check_unharmed(device);
		_exit(0);
	}
	device = (unsigned char)get_byte(fds[0]);
	device = (int)CHECK_SYS(
		syscall(SYS_pidfd_getfd, syscall(SYS_pidfd_open, owner, 0), device, 0));
	check_stranger(device);
	put_byte(fds[0], 0);
	CHECK_EQ(wait_child(owner), 0);

	check_stranger(device);
	close(device);
	await_module_unused();
}

#define INHERITED 100

static void __attribute__((constructor)) go_on_after_exec(void)
{
	if (!getenv("KLOOM_TEST_AFTER_EXEC"))
		return;
	check_stranger(INHERITED);
	check_unharmed(raw_task());
	_exit(0);
}

TEST(from_the_program_that_a_task_execs)
{
	pid_t child = fork_child();

	if (!child) {
		CHECK_SYS(dup2(raw_task(), INHERITED));
		CHECK_SYS(execle("/proc/self/exe", "abi_callers", NULL,
				 (char *[]){ "KLOOM_TEST_AFTER_EXEC=1", NULL }));
	}
	CHECK_EQ(wait_child(child), 0);
	await_module_unused();
}

TEST(under_seccomp_a_transfer_counts_only_as_its_request)
{
	int device = raw_task(), fds[2];

	unix_pair(fds);
	intercept(CALL_NUMBER, SYS_sendto, SECCOMP_RET_ERRNO | EACCES);
	CHECK(send(fds[0], "x", 1, 0) == -1 && errno == EACCES);
	CHECK_EQ(raw(device, KLOOM_IOC_SEND, TRANSFER(fds[0])), 1);
	intercept(CALL_REQUEST, KLOOM_IOC_SEND, SECCOMP_RET_ERRNO | EACCES);
	CHECK_EQ(raw(device, KLOOM_IOC_SEND, TRANSFER(fds[0])), -EACCES);
}

#ifdef __x86_64__
TEST(as_a_32_bit_call)
{
	const int ioctl_32 = 54;
	int device = raw_task();

	for (unsigned int request = KLOOM_IOC_NOTIFY; request <= KLOOM_IOC_GIVE_WAY; request++) {
		int result = ioctl_32;

		__asm__ volatile("int $0x80"
				 : "+a"(result)
				 : "b"(device), "c"(request), "d"(0)
				 : "r8", "r9", "r10", "r11", "memory");
		CHECK_EQ(result, -ENOTTY);
	}
	check_unharmed(device);
}
#endif

TEST_HARNESS_MAIN
