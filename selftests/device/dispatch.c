// SPDX-License-Identifier: GPL-2.0-only
/*
 * How a process has its system calls intercepted, which other processes that affects, and what a
 * tool that attaches sees.
 */
#include <sys/user.h>

#include "lib/intercept.h"

#define KERNEL_ADDRESS 0xffffffff81000000
#define CLOSED_FD 999
#define PARAMETER "/sys/module/kloom/parameters/dispatch"

/* A pthread that gives its id for each byte that it gets, and ends at a zero. */
struct echo {
	pthread_t thread;
	int fds[2];
};

static void *answer_with_id(void *fd)
{
	while (get_byte((int)as_int(fd)))
		CHECK_EQ(write((int)as_int(fd), &(pid_t){ gettid() }, sizeof(pid_t)),
			 sizeof(pid_t));
	return NULL;
}

static struct echo start_echo(void)
{
	struct echo echo = { 0 };

	unix_pair(echo.fds);
	echo.thread = start_thread(answer_with_id, as_ptr(echo.fds[1]));
	return echo;
}

static pid_t id_of(struct echo echo)
{
	pid_t id;

	put_byte(echo.fds[0], 1);
	CHECK_EQ(read(echo.fds[0], &id, sizeof(id)), sizeof(id));
	return id;
}

static void end_echo(struct echo echo)
{
	put_byte(echo.fds[0], 0);
	join_thread(echo.thread);
}

static bool makes_tasks(void)
{
	struct echo echo = start_echo();
	pid_t id = id_of(echo);

	end_echo(echo);
	return is_task_id(id);
}

/*
 * Has the process's calls intercepted, starts one pthread, and gives a descriptor that is attached
 * to the process.
 */
static int attach_to_self(struct echo *echo)
{
	long attached;

	intercept_calls(INTERCEPT());
	*echo = start_echo();
	attached = attach_to(raw_open(), getpid());
	CHECK_GE(attached, 0);
	return (int)attached;
}

static struct kloom_ioc_pthreads count_pthreads(int attached)
{
	struct kloom_ioc_pthreads pthreads;

	memset(&pthreads, 0xff, sizeof(pthreads));
	CHECK_OK(raw(attached, KLOOM_IOC_PTHREADS, &pthreads));
	CHECK_EQ(pthreads.reserved, 0);
	return pthreads;
}

static struct kloom_ioc_task first_task(int attached)
{
	struct kloom_ioc_task task;

	CHECK_EQ(raw(attached, KLOOM_IOC_TASKS, TASKS(.entries = (uintptr_t)&task)), 1);
	return task;
}

/* Gives a child whose calls are intercepted. It has one pthread, and lives until it is killed. */
static pid_t start_intercepted_child(void)
{
	int fds[2];
	pid_t child;

	unix_pair(fds);
	child = fork_child();
	if (!child) {
		intercept_calls(INTERCEPT());
		CHECK(is_task_id(id_of(start_echo())));
		put_byte(fds[1], 1);
		for (;;)
			pause();
	}
	close(fds[1]);
	get_byte(fds[0]);
	return child;
}

TEST(intercept_checks_each_argument)
{
	uint32_t max_executors = raw_version().max_executors;
	const struct kloom_ioc_intercept *broken[] = {
		INTERCEPT(.doorbell = 0),     INTERCEPT(.doorbell = KERNEL_ADDRESS),
		INTERCEPT(.thread_entry = 0), INTERCEPT(.thread_entry = KERNEL_ADDRESS),
		INTERCEPT(.clone_args = 0),   INTERCEPT(.clone_args = KERNEL_ADDRESS),
		INTERCEPT(.counters = 8),     INTERCEPT(.flags = 2),
		INTERCEPT(.reserved = 1),     INTERCEPT(.executors = max_executors + 1),
	};
	int device = raw_open();

	for (size_t i = 0; i < ARRAY_SIZE(broken); i++)
		CHECK_EQ(raw(device, KLOOM_IOC_INTERCEPT, broken[i]), -EINVAL);
	CHECK_OK(raw(device, KLOOM_IOC_INTERCEPT, INTERCEPT(.executors = max_executors)));
	CHECK_EQ(raw(device, KLOOM_IOC_INTERCEPT, INTERCEPT()), -EBUSY);
	CHECK(!is_caught());
}

TEST(interception_without_pthreads_needs_only_a_doorbell)
{
	CHECK_EQ(raw(raw_open(), KLOOM_IOC_INTERCEPT, INTERCEPT(.flags = 0, .doorbell = 0)),
		 -EINVAL);
	intercept_calls(&(struct kloom_ioc_intercept){ .doorbell = (uintptr_t)&doorbell });
	CHECK(is_caught());
	CHECK(!makes_tasks());
}

static long map_with(int device, size_t pages, int access, int flags)
{
	return or_errno((long)mmap(NULL, pages * getpagesize(), access, flags, device,
				   KLOOM_INTERCEPT_OFFSET));
}

TEST(mapping_checks_each_argument)
{
	int device = raw_runtime(SETUP()), other = raw_open();

	CHECK_EQ(map_intercept_page(device), -ENXIO);
	CHECK_OK(raw(device, KLOOM_IOC_INTERCEPT, INTERCEPT()));
	CHECK_EQ(map_with(device, 2, PROT_NONE, MAP_PRIVATE), -EINVAL);
	CHECK_EQ(map_with(device, 1, PROT_READ, MAP_PRIVATE), -EINVAL);
	CHECK_EQ(map_with(device, 1, PROT_WRITE, MAP_PRIVATE), -EINVAL);
	CHECK_EQ(map_with(device, 1, PROT_NONE, MAP_SHARED), -EINVAL);
	CHECK_EQ(map_intercept_page((int)raw(device, KLOOM_IOC_CLONE, 0)), -ENODEV);
	CHECK(!is_caught());

	CHECK_GT(map_intercept_page(device), 0);
	CHECK(is_caught());
	CHECK_OK(raw(other, KLOOM_IOC_INTERCEPT, INTERCEPT(.quota = 1)));
	CHECK_EQ(map_intercept_page(other), -EBUSY);
}

TEST(interception_lasts_until_the_last_mapping_with_its_settings_goes)
{
	int device = raw_open();
	void *pages[3] = { intercept_calls(INTERCEPT()) };

	CHECK_OK(raw(device, KLOOM_IOC_INTERCEPT, INTERCEPT()));
	pages[1] = as_ptr(map_intercept_page(device));
	pages[2] = as_ptr(map_intercept_page(device));
	close(device);
	for (size_t i = 0; i < ARRAY_SIZE(pages); i++) {
		CHECK(is_caught());
		CHECK_SYS(munmap(pages[i], getpagesize()));
	}
	CHECK(!is_caught());
	await_module_unused();
}

TEST(another_address_space_cannot_use_the_descriptor_to_ask)
{
	int fresh = raw_open(), ready = raw_open();
	pid_t child;

	CHECK_OK(raw(ready, KLOOM_IOC_INTERCEPT, INTERCEPT()));
	child = fork_child();
	if (!child) {
		CHECK_EQ(raw(fresh, KLOOM_IOC_INTERCEPT, INTERCEPT()), -EPERM);
		CHECK_EQ(map_intercept_page(ready), -EPERM);
		_exit(is_caught() ? 1 : 0);
	}
	CHECK_OK(wait_child(child));
}

TEST(pthreads_stay_threads_without_the_flag)
{
	intercept_calls(INTERCEPT(.flags = 0));
	CHECK(is_caught());
	CHECK(!makes_tasks());
}

TEST(quota_limits_the_executors)
{
	intercept_calls(INTERCEPT(.quota = 1));
	start_echo();
	CHECK_EQ(raw_stats((int)attach_to(raw_open(), getpid())).executors, 1);
}

TEST(counters_counts_the_pthreads)
{
	const struct kloom_counters *counters = shared_memory(getpagesize());

	intercept_calls(INTERCEPT(.counters = (uintptr_t)counters));
	start_echo();
	CHECK(makes_tasks());
	CHECK_EQ(counters->pthreads, 2);
	CHECK_EQ(counters->as_tasks, 2);
	CHECK_EQ(counters->tasks, 1);
	CHECK_EQ(counters->most_tasks, 2);
	CHECK_EQ(counters->nr_processes, 1);
	CHECK_EQ(counters->processes[0], getpid());
}

TEST(counters_in_the_kernel_is_done_without)
{
	intercept_calls(INTERCEPT(.counters = KERNEL_ADDRESS));
	CHECK(makes_tasks());
}

TEST(attach_checks_its_argument)
{
	int device = raw_open(), memory = CHECK_SYS(open("/proc/self/mem", O_RDONLY));
	long attached;

	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, memory), -ENXIO);
	intercept_calls(INTERCEPT());
	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, memory), -ENXIO);
	start_echo();

	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, CLOSED_FD), -EBADF);
	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, -1), -EBADF);
	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, 1UL << 32 | memory), -EBADF);
	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, CHECK_SYS(open("/proc/self/mem", O_PATH))), -EBADF);
	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, device), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, CHECK_SYS(open("/proc/self/environ", O_RDONLY))),
		 -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, CHECK_SYS(creat("/tmp/mem", 0600))), -EINVAL);
	CHECK_SYS(unlink("/tmp/mem"));

	attached = raw(device, KLOOM_IOC_ATTACH, memory);
	CHECK_GE(attached, 0);
	CHECK_EQ(fcntl((int)attached, F_GETFD), FD_CLOEXEC);
}

TEST(pthread_checks_each_argument)
{
	struct echo echo;
	int attached = attach_to_self(&echo);
	struct kloom_ioc_pthread pthread = { .id = first_task(attached).id };
	const uint64_t ids[] = { 0, pthread.id + 1, pthread.id + TASK_ID(1, 0), UINT64_MAX };
	char *one_byte_short = edge_of_memory() - sizeof(pthread) + 1;

	memcpy(one_byte_short, &pthread, sizeof(pthread.id));
	CHECK_EQ(raw(raw_runtime(SETUP()), KLOOM_IOC_PTHREAD, &pthread), -ENXIO);
	CHECK_EQ(raw(attached, WITH_SIZE(KLOOM_IOC_PTHREAD, KLOOM_PTHREAD_SIZE_VER0 - 1), &pthread),
		 -EINVAL);
	CHECK_EQ(raw(attached, KLOOM_IOC_PTHREAD, NULL), -EFAULT);
	CHECK_EQ(raw(attached, KLOOM_IOC_PTHREAD, KERNEL_ADDRESS), -EFAULT);
	CHECK_EQ(raw(attached, KLOOM_IOC_PTHREAD, one_byte_short), -EFAULT);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		CHECK_EQ(raw(attached, KLOOM_IOC_PTHREAD,
			     &(struct kloom_ioc_pthread){ .id = ids[i] }),
			 -ESRCH);
	CHECK_OK(raw(attached, KLOOM_IOC_PTHREAD, &pthread));
	end_echo(echo);
	CHECK_EQ(raw(attached, KLOOM_IOC_PTHREAD, &pthread), -ESRCH);
}

TEST(pthread_tells_the_call_that_a_task_waits_in)
{
	struct kloom_ioc_pthread pthread;
	struct echo echo;
	int attached = attach_to_self(&echo);
	pid_t id = id_of(echo);
	uint64_t sp;
	pthread_attr_t attributes;
	size_t size = 0;
	void *stack = NULL;

	CHECK_OK(pthread_setname_np(echo.thread, "echo"));
	memset(&pthread, 0xff, sizeof(pthread));
	pthread.id = first_task(attached).id;
	AWAIT(!raw(attached, KLOOM_IOC_PTHREAD, &pthread) && pthread.call == SYS_read);
	CHECK_EQ(pthread.tid, id);
	CHECK_EQ(pthread.arguments[0], echo.fds[1]);
	CHECK_EQ(pthread.arguments[2], 1);
	CHECK_EQ(pthread.time_left, KLOOM_DEADLINE_NEVER);
	CHECK_STREQ(pthread.name, "echo");

#ifdef __x86_64__
	sp = pthread.registers[offsetof(struct user_regs_struct, rsp) / sizeof(sp)];
#else
	sp = pthread.registers[offsetof(struct user_regs_struct, sp) / sizeof(sp)];
#endif
	CHECK_OK(pthread_getattr_np(echo.thread, &attributes));
	CHECK_OK(pthread_attr_getstack(&attributes, &stack, &size));
	CHECK_LT(sp - (uintptr_t)stack, size);
}

TEST(pthreads_checks_each_argument)
{
	struct kloom_ioc_pthreads pthreads[2];
	struct echo echo;
	int attached = attach_to_self(&echo);

	memset(pthreads, 0xff, sizeof(pthreads));
	CHECK_EQ(raw(raw_runtime(SETUP()), KLOOM_IOC_PTHREADS, pthreads), -ENXIO);
	CHECK_EQ(raw(attached, WITH_SIZE(KLOOM_IOC_PTHREADS, KLOOM_PTHREADS_SIZE_VER0 - 1),
		     pthreads),
		 -EINVAL);
	CHECK_EQ(raw(attached, KLOOM_IOC_PTHREADS, NULL), -EFAULT);
	CHECK_EQ(raw(attached, KLOOM_IOC_PTHREADS, KERNEL_ADDRESS), -EFAULT);
	CHECK_EQ(raw(attached, KLOOM_IOC_PTHREADS, edge_of_memory() - sizeof(*pthreads) + 1),
		 -EFAULT);
	CHECK_OK(raw(attached, WITH_SIZE(KLOOM_IOC_PTHREADS, sizeof(pthreads)), pthreads));
	CHECK_EQ(pthreads[0].tasks, 1);
	CHECK(!memcmp(&pthreads[1], &(struct kloom_ioc_pthreads){ 0 }, sizeof(*pthreads)));
}

TEST(wait_for_a_call_checks_each_argument)
{
	const uint32_t call = KLOOM_WAIT_CALL;
	struct pollfd entry = { .fd = -1 };
	int device = raw_task();

	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = call | 1U << 31)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = call | KLOOM_WAIT_WAKE)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = call | KLOOM_WAIT_LOCK)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = call | KLOOM_WAIT_EXCLUSIVE)), -EINVAL);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT,
		     WAIT(.flags = call, .fds = (uintptr_t)&entry, .nr_fds = 1)),
		 -EINVAL);
	CHECK_OK(raw(device, KLOOM_IOC_WAKE, FIRST_TASK));
	CHECK_OK(raw(device, KLOOM_IOC_CANCEL, FIRST_TASK));
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT, WAIT(.flags = call, .deadline = soon())), -ETIME);
	CHECK_EQ(raw(device, KLOOM_IOC_WAIT,
		     WAIT(.flags = call | KLOOM_WAIT_CANCEL, .deadline = patience())),
		 -ECANCELED);
}

static void *use_doorbell_out_of_turn(void *unused)
{
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_HELLO, 0, 0), 1);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_LEAVE + 1, 0, 0), -EINVAL);
	CHECK_EQ(call_doorbell(1L << 32, 0, 0), -EINVAL);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_RESUME, 0, 0), -EPERM);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_RESUME, UINT64_MAX, 0), -EPERM);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_REPORT, 0, 0), -EPERM);
	return unused;
}

TEST(doorbell_requests_out_of_turn_are_refused)
{
	intercept_calls(INTERCEPT());
	use_doorbell_out_of_turn(NULL);
	join_thread(start_thread(use_doorbell_out_of_turn, NULL));
	CHECK(makes_tasks());
}

static void *take_thread(void *attached)
{
	pid_t id = gettid();
	const pid_t *id_word = NULL;
	long thread;

	CHECK_EQ(count_pthreads((int)as_int(attached)).tasks, 2);
	thread = call_doorbell(KLOOM_DOORBELL_TAKE_THREAD, (uintptr_t)&id_word, 0);
	CHECK(thread > 0 && !is_task_id((pid_t)thread));
	CHECK_EQ(thread_status((pid_t)thread).state, 'R');
	CHECK_EQ(*id_word, id);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_TAKE_THREAD, 0, 0), -EFAULT);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_TAKE_THREAD, KERNEL_ADDRESS, 0), -EFAULT);
	CHECK_EQ(count_pthreads((int)as_int(attached)).tasks, 1);
	CHECK_EQ(count_pthreads((int)as_int(attached)).threads[KLOOM_CAUSE_LOCK], 1);
	return NULL;
}

TEST(take_thread_gives_a_thread_to_a_task_only)
{
	struct echo echo;
	int attached = attach_to_self(&echo);

	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_TAKE_THREAD, 0, 0), 0);
	join_thread(start_thread(take_thread, as_ptr(attached)));
	CHECK_EQ(count_pthreads(attached).threads[KLOOM_CAUSE_LOCK], 0);
}

static int upcall_device, upcall_fds[2];
static void (*on_upcall)(unsigned long token);

UPCALL_ENTRY static void enter_upcall(unsigned long token, unsigned long kind)
{
	CHECK_EQ(kind, KLOOM_UPCALL_MAY_FAIL);
	on_upcall(token);
	FAIL("the call did not go on");
}

TEST(serve_tasks_checks_each_argument)
{
	intercept_calls(INTERCEPT());
	CHECK_EQ(serve_tasks(NULL), -EFAULT);
	CHECK_EQ(serve_tasks((void *)KERNEL_ADDRESS), -EFAULT);
	CHECK_EQ(serve_tasks(edge_of_memory() - sizeof(struct kloom_library) + 1), -EFAULT);
	CHECK_EQ(serve_tasks(LIBRARY(enter_upcall, .end = (uintptr_t)library_call)), -EINVAL);
	CHECK_EQ(serve_tasks(LIBRARY(KERNEL_ADDRESS)), -EINVAL);
	CHECK_EQ(serve_tasks(LIBRARY(enter_upcall, .exit_entry = KERNEL_ADDRESS)), -EINVAL);
	CHECK_EQ(serve_tasks(LIBRARY(enter_upcall, .thread_signal = 65)), -EINVAL);
	CHECK_EQ(serve_tasks(LIBRARY(enter_upcall, .flags = 2)), -EINVAL);
	CHECK_EQ(serve_tasks(LIBRARY(enter_upcall, .reserved = 1)), -EINVAL);
	CHECK(makes_tasks());
	CHECK_OK(serve_tasks(LIBRARY(enter_upcall)));
	CHECK(!makes_tasks());
	CHECK_EQ(serve_tasks(LIBRARY(enter_upcall, .start = 1)), -EBUSY);
	CHECK_OK(serve_tasks(
		LIBRARY(enter_upcall, .thread_signal = 64, .flags = KLOOM_LIBRARY_CANCELS)));
}

/* Gives the result of a task's read from an empty socket. */
static long read_with_upcall(void (*upcall)(unsigned long token))
{
	char byte;

	intercept_calls(INTERCEPT(.flags = 0));
	CHECK_OK(serve_tasks(LIBRARY(enter_upcall)));
	on_upcall = upcall;
	unix_pair(upcall_fds);
	upcall_device = raw_runtime(SETUP());
	become_born(upcall_device, 0);
	return or_errno(syscall(SYS_read, upcall_fds[0], &byte, 1));
}

static void resume_when_ready(unsigned long token)
{
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_RESUME, token + 1, 0), -ESRCH);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_RESUME, UINT64_MAX, 0), -ESRCH);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_RESUME, token, 0), -EAGAIN);
	put_byte(upcall_fds[1], 'x');
	CHECK_OK(raw(upcall_device, KLOOM_IOC_WAIT,
		     WAIT(.flags = KLOOM_WAIT_CALL, .deadline = patience())));
	call_doorbell(KLOOM_DOORBELL_RESUME, token, 0);
}

TEST(upcall_ends_once_its_call_can_go_on)
{
	CHECK_EQ(read_with_upcall(resume_when_ready), 1);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_RESUME, 0, 0), -ESRCH);
}

static void resume_as_cancelled(unsigned long token)
{
	call_doorbell(KLOOM_DOORBELL_RESUME, token, -ECANCELED);
}

TEST(cancel_of_an_upcall_fails_its_call)
{
	CHECK_EQ(read_with_upcall(resume_as_cancelled), -ECANCELED);
}

static void resume_on_the_thread(unsigned long token)
{
	put_byte(upcall_fds[1], 'x');
	call_doorbell(KLOOM_DOORBELL_RESUME, token, -EBUSY);
}

TEST(any_other_error_of_an_upcall_leaves_the_call_to_its_thread)
{
	CHECK_EQ(read_with_upcall(resume_on_the_thread), 1);
}

static void exit_at_once(unsigned long token)
{
	(void)token;
	_exit(0);
}

TEST(exit_during_an_upcall_leaves_nothing)
{
	pid_t child = fork_child();

	if (!child)
		FAIL("the read gave %ld", read_with_upcall(exit_at_once));
	CHECK_OK(wait_child(child));
	await_module_unused();
}

/* The doorbell request gives the thread a record in the module, as any call that is served does. */
TEST(intercepted_thread_can_carry_for_a_runtime)
{
	int device = raw_runtime(SETUP()), tries = 0;

	intercept_calls(INTERCEPT());
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_RESUME, 0, 0), -EPERM);
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(FIRST_TASK)));
	while (raw_ioctl(device, KLOOM_IOC_RUN, 0, 0) == -EINTR)
		CHECK_LT(++tries, 100);
	CHECK_EQ(raw_switched_to, FIRST_TASK);
}

TEST(bystander_is_not_caught)
{
	pid_t child = start_intercepted_child();

	CHECK(!is_caught());
	CHECK(!makes_tasks());
	kill_child(child);
}

static int exit_with_hello(void *unused)
{
	(void)unused;
	return is_caught();
}

static void *check_children(void *unused)
{
	static char stack[65536] __attribute__((aligned(16)));
	const int as_vfork = CLONE_VM | CLONE_VFORK | SIGCHLD;
	pid_t child = fork_child();

	if (!child) {
		/* The clone comes first, before the module has seen any call of the child's. */
		CHECK_OK(wait_child(clone(exit_with_hello, stack + sizeof(stack), as_vfork, NULL)));
		CHECK(is_caught() && makes_tasks());
		_exit(0);
	}
	CHECK_OK(wait_child(child));
	CHECK_OK(wait_child(clone(exit_with_hello, stack + sizeof(stack), as_vfork, NULL)));
	return unused;
}

TEST(child_of_a_fork_is_caught_and_that_of_a_vfork_is_not)
{
	intercept_calls(INTERCEPT());
	check_children(NULL);
	join_thread(start_thread(check_children, NULL));
}

static void __attribute__((constructor)) go_on_after_exec(void)
{
	if (!getenv("KLOOM_TEST_AFTER_EXEC"))
		return;
	CHECK_EQ(gettid(), getpid());
	CHECK(!is_caught() && !makes_tasks());
	await_module_unused();
	intercept_calls(INTERCEPT());
	CHECK(makes_tasks());
	_exit(0);
}

static void *exec_self(void *unused)
{
	CHECK_SYS(execle("/proc/self/exe", "dispatch", NULL,
			 (char *[]){ "KLOOM_TEST_AFTER_EXEC=1", NULL }));
	return unused;
}

TEST(exec_ends_it_until_the_new_program_asks)
{
	for (int from_task = 0; from_task < 2; from_task++) {
		pid_t child = fork_child();

		if (!child) {
			intercept_calls(INTERCEPT());
			start_echo();
			if (from_task)
				join_thread(start_thread(exec_self, NULL));
			exec_self(NULL);
		}
		CHECK_OK(wait_child(child));
	}
}

TEST(unmapping_an_unused_page_ends_it)
{
	CHECK_SYS(munmap(intercept_calls(INTERCEPT()), getpagesize()));
	CHECK(!is_caught());
	await_module_unused();
	intercept_calls(INTERCEPT());
	CHECK(makes_tasks());
}

static void *try_to_leave(void *unused)
{
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_LEAVE, 0, 0), -EPERM);
	return unused;
}

TEST(process_whose_pthreads_are_tasks_cannot_leave)
{
	intercept_calls(INTERCEPT());
	try_to_leave(NULL);
	join_thread(start_thread(try_to_leave, NULL));
}

TEST(thread_with_a_record_keeps_it_going_until_it_leaves)
{
	void *page = intercept_calls(INTERCEPT(.flags = 0));

	CHECK_OK(call_doorbell(KLOOM_DOORBELL_LEAVE, 0, 0));
	/* SERVE_TASKS undoes the LEAVE. */
	CHECK_OK(serve_tasks(LIBRARY(enter_upcall)));
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_RESUME, 0, 0), -EPERM);
	CHECK_SYS(munmap(page, getpagesize()));
	CHECK(is_caught());
	CHECK_OK(call_doorbell(KLOOM_DOORBELL_LEAVE, 0, 0));
	CHECK(!is_caught());
	await_module_unused();
}

TEST(pthreads_outlive_the_page)
{
	void *page = intercept_calls(INTERCEPT());
	struct echo echo = start_echo();
	pid_t id = id_of(echo), child;

	CHECK(!munmap(page, getpagesize()));
	CHECK_EQ(id_of(echo), id);
	child = fork_child();
	if (!child)
		_exit(is_caught() ? 1 : 0);
	CHECK_OK(wait_child(child));
	end_echo(echo);
}

TEST(page_can_move_but_not_grow)
{
	size_t size = getpagesize();
	void *page = intercept_calls(INTERCEPT());
	struct echo echo = start_echo();
	pid_t id = id_of(echo);

	CHECK_EQ(or_errno((long)mremap(page, size, 2 * size, MREMAP_MAYMOVE)), -EFAULT);
	CHECK_SYS(mremap(page, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, shared_memory(size)));
	CHECK_EQ(id_of(echo), id);
	check_children(NULL);
	end_echo(echo);
}

static void *check_only_looks(void *descriptor)
{
	int attached = (int)as_int(descriptor), known = 0;

	for (unsigned int nr = _IOC_NR(KLOOM_IOC_SETUP); nr <= _IOC_NRMASK; nr++) {
		for (unsigned int direction = 0; direction <= _IOC_DIRMASK; direction++) {
			long result = raw(attached, _IOC(direction, KLOOM_IOC_TYPE, nr, 0), 0);

			if (result != -ENOTTY && result != -EPERM)
				FAIL("request %#x gave %ld", nr, result);
			known += result == -EPERM;
		}
	}
	CHECK_GE(known, 32);
	CHECK_EQ(map_intercept_page(attached), -ENODEV);
	CHECK_OK(raw(attached, KLOOM_IOC_VERSION, &(struct kloom_ioc_version){ 0 }));
	CHECK_OK(raw(attached, KLOOM_IOC_CLASS, CLASS()));
	CHECK_OK(raw(attached, KLOOM_IOC_DELAYS, DELAYS()));
	CHECK_GE(raw_stats(attached).executors, 1);
	return NULL;
}

TEST(attached_descriptor_may_only_look_even_in_the_process_itself)
{
	struct echo echo;
	int attached = attach_to_self(&echo);

	check_only_looks(as_ptr(attached));
	join_thread(start_thread(check_only_looks, as_ptr(attached)));
	end_echo(echo);
}

TEST(attached_descriptor_outlives_the_process)
{
	pid_t child = start_intercepted_child();
	int device = raw_open(), attached = (int)attach_to(device, child);
	int memory = CHECK_SYS(open(FORMAT("/proc/%d/mem", child), O_RDONLY));
	struct kloom_ioc_pthread pthread = { .id = first_task(attached).id };

	CHECK_OK(raw(attached, KLOOM_IOC_PTHREAD, &pthread));
	kill_child(child);
	check_only_looks(as_ptr(attached));
	CHECK_EQ(raw(attached, KLOOM_IOC_PTHREAD, &pthread), -ESRCH);
	CHECK_EQ(count_pthreads(attached).tasks, 0);
	CHECK_GE(raw(attached, KLOOM_IOC_TASKS, TASKS()), 0);
	CHECK_EQ(raw(device, KLOOM_IOC_ATTACH, memory), -ENXIO);
	close(device);
	CHECK_GT(module_users(), 0);
	close(attached);
	await_module_unused();
}

#ifdef __x86_64__
static int call_32(int nr)
{
	__asm__ volatile("int $0x80" : "+a"(nr) : : "r8", "r9", "r10", "r11", "memory");
	return nr;
}

static void *make_32_bit_calls(void *attached)
{
	/* These are numbers of i386. On x86-64, 202 is futex. */
	const int getegid_32 = 202, gettid_32 = 224;
	pid_t id = gettid();

	CHECK_EQ(call_32(getegid_32), getegid());
	CHECK_EQ(thread_status(call_32(gettid_32)).state, 'R');
	CHECK_EQ(gettid(), id);
	return as_ptr(count_pthreads((int)as_int(attached)).threads[KLOOM_CAUSE_OTHER_CALL]);
}

TEST(a_32_bit_call_goes_to_linux_and_takes_a_thread)
{
	struct echo echo;
	int attached = attach_to_self(&echo);

	CHECK_EQ(join_thread(start_thread(make_32_bit_calls, as_ptr(attached))), 1);
	CHECK_EQ(make_32_bit_calls(as_ptr(attached)), 0);
}
#endif

#define TRACER "/sys/kernel/tracing/instances/dispatch"

FIXTURE(tracer){};

FIXTURE_SETUP(tracer)
{
	CHECK_SYS(mkdir(TRACER, 0700));
}

FIXTURE_TEARDOWN_PARENT(tracer)
{
	CHECK_SYS(rmdir(TRACER));
}

static void trace(const char *event, const char *filter)
{
	write_file(FORMAT(TRACER "/events/%s/filter", event), filter);
	write_file(FORMAT(TRACER "/events/%s/enable", event), "1");
}

static int count_in_trace(const char *text)
{
	FILE *file = fopen(TRACER "/trace", "re");
	char line[512];
	int count = 0;

	CHECK(file);
	while (fgets(line, sizeof(line), file))
		count += !!strstr(line, text);
	fclose(file);
	return count;
}

/*
 * The tracer registers after the module's probe, but must still see a call before the probe changes
 * the id in it.
 */
TEST_F(tracer, sees_a_caught_call_as_it_was_made)
{
	pid_t group = getpgrp(), id;
	int seen;

	intercept_calls(INTERCEPT());
	id = id_of(start_echo());
	trace("raw_syscalls/sys_enter", FORMAT("id == %d", SYS_getpgid));
	CHECK_EQ(getpgid(id), group);
	seen = count_in_trace(FORMAT("NR %d (%x,", SYS_getpgid, id));
	CHECK_GE(seen, 1);
	CHECK_EQ(count_in_trace("sys_enter: NR"), seen);
	CHECK(makes_tasks());
	write_file(TRACER "/events/enable", "0");
	CHECK(makes_tasks());
}

/* Linux allocates a new list for a tracepoint that gains a probe. */
static bool asking_adds_a_probe(int device)
{
	write_file(TRACER "/trace", "");
	CHECK_OK(raw(device, KLOOM_IOC_INTERCEPT, INTERCEPT()));
	return count_in_trace("call_site=tracepoint_");
}

TEST_F(tracer, sees_the_probes_go_after_their_last_user)
{
	int first = raw_open(), second = raw_open();

	trace("kmem/kmalloc", FORMAT("common_pid == %d && bytes_req < 200", getpid()));
	CHECK_OK(raw(first, KLOOM_IOC_INTERCEPT, INTERCEPT()));
	CHECK(!asking_adds_a_probe(second));
	write_file(TRACER "/events/enable", "0");
	trace("workqueue/workqueue_execute_end", "0");
	close(first);
	close(second);
	for (int64_t limit = patience(); !count_in_trace("unregister_if_unused"); usleep(250000))
		CHECK_LT(clock_ns(CLOCK_MONOTONIC), limit);
	write_file(TRACER "/events/kmem/kmalloc/enable", "1");
	CHECK(asking_adds_a_probe(raw_open()));
}

FIXTURE(parameter){};

FIXTURE_SETUP(parameter)
{
}

FIXTURE_TEARDOWN_PARENT(parameter)
{
	write_file(PARAMETER, "Y");
}

TEST_F(parameter, turns_away_only_new_interceptions)
{
	int device = raw_open();

	intercept_calls(INTERCEPT());
	write_file(PARAMETER, "N");
	CHECK_EQ(raw(device, KLOOM_IOC_INTERCEPT, INTERCEPT()), -EOPNOTSUPP);
	CHECK_EQ(map_intercept_page(device), -ENXIO);
	CHECK(makes_tasks());
	write_file(PARAMETER, "Y");
	CHECK_OK(raw(device, KLOOM_IOC_INTERCEPT, INTERCEPT()));
}

static long unload(void)
{
	return or_errno(syscall(SYS_delete_module, "kloom", O_NONBLOCK));
}

/*
 * The probes are still registered at the unload, since they stay for a while after their last user.
 */
TEST(module_can_be_unloaded_only_once_the_intercepted_process_has_gone)
{
	const char *path = getenv("KLOOM_MODULE");
	pid_t child;
	int module;

	if (!path)
		skip("only a guest's module may be unloaded");
	module = CHECK_SYS(open(path, O_RDONLY));
	child = start_intercepted_child();
	CHECK_EQ(unload(), -EWOULDBLOCK);
	kill_child(child);
	await_module_unused();
	CHECK_OK(unload());
	CHECK_SYS(syscall(SYS_finit_module, module, "", 0));
	kill_child(start_intercepted_child());
}

TEST_HARNESS_MAIN
