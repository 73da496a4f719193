// SPDX-License-Identifier: GPL-2.0-only
/* How a pthread becomes a task without the library, and what it then takes from thread to thread. */
#include <sys/resource.h>

#include "lib/intercept.h"

#define KERNEL_ADDRESS 0xffffffff81000000
#define THIRD_TASK TASK_ID(1, 2)
#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))

static int device;
static pid_t thread;
static volatile int upcalls;

/* Declines the upcall, so that the call blocks the thread. */
UPCALL_ENTRY static void enter_upcall(unsigned long token)
{
	upcalls++;
	FAIL("the resume gave %ld", call_doorbell(KLOOM_DOORBELL_RESUME, token, -EBUSY));
}

static void start_with(const struct kloom_library *library)
{
	thread = gettid();
	intercept_calls(INTERCEPT(.flags = 0));
	CHECK_OK(serve_tasks(library));
	device = raw_runtime(SETUP());
}

#define START(...) start_with(LIBRARY(enter_upcall, __VA_ARGS__))

/*
 * Each task yields with its id as its stack pointer, so that the case can tell which task resumes.
 */
static void yield(uint64_t from, uint64_t to)
{
	CHECK_OK(raw_ioctl(device, KLOOM_IOC_YIELD, 0, from));
	CHECK_EQ(raw_switched_to, from == to ? 0 : to);
}

static void *check_child(void *data)
{
	const struct birth *birth = data;

	CHECK_EQ(real_thread(), thread);
	CHECK_LT((uintptr_t)&birth - birth->asked.stack, birth->asked.stack_size);
	CHECK(is_task_id(birth->asked.id));
	CHECK_EQ(raw_stats(device).tasks, 0);
	return spawn_self(data);
}

TEST(clone_returns_in_the_child_first_and_its_spawn_in_the_parent)
{
	void *own = get_thread_pointer();
	struct birth *birth;

	START();
	birth = new_birth(device, FIRST_TASK, 0);
	CHECK_OK(create_with(birth, birth, check_child));
	CHECK_EQ(get_thread_pointer(), own);
	CHECK_EQ(raw_stats(device).queued, 1);
	CHECK_EQ(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK, .flags = KLOOM_SPAWN_PTHREAD)),
		 -EPERM);
}

static void *give_real_thread(void *unused)
{
	(void)unused;
	return as_ptr(real_thread());
}

TEST(clone_that_no_birth_describes_makes_a_thread)
{
	struct birth *birth;

	START();
	birth = new_birth(device, FIRST_TASK, 0);
	const void *asked[] = { NULL, (void *)KERNEL_ADDRESS, edge_of_memory() - 1,
				new_birth(device, FIRST_TASK, 0) };

	for (size_t i = 0; i < ARRAY_SIZE(asked); i++) {
		CHECK_OK(create_with(birth, asked[i], give_real_thread));
		CHECK_NE(join_thread(birth->thread), thread);
	}
}

TEST(clone_fails_if_the_id_cannot_be_stored)
{
	struct kloom_birth *read_only = shared_memory(getpagesize());
	struct birth *birth;

	START();
	birth = new_birth(device, FIRST_TASK, 0);
	*read_only = birth->asked;
	CHECK_SYS(mprotect(read_only, getpagesize(), PROT_READ));
	CHECK_EQ(create_with(birth, read_only, spawn_self), EFAULT);
	become_born(device, 0);
}

/* The child exits with its error. */
static long error_of_birth(uint64_t task, uint32_t flags)
{
	struct birth *birth = new_birth(device, task, flags);
	void *error = NULL;

	CHECK_OK(create_with(birth, birth, spawn_self));
	CHECK_OK(pthread_tryjoin_np(birth->thread, &error));
	CHECK_EQ(or_errno(tgkill(getpid(), birth->asked.id, 0)), -ESRCH);
	return as_int(error);
}

TEST(error_of_the_spawn_goes_to_the_child_whose_exit_ends_the_birth)
{
	START();
	CHECK_EQ(error_of_birth(FIRST_TASK, 1U << 31), -EINVAL);
	CHECK_EQ(error_of_birth(TASK_ID(0, 1), 0), -EINVAL);
	CHECK_EQ(error_of_birth(FIRST_TASK, KLOOM_SPAWN_EAGER), -EPERM);
	raw_become(device, FIRST_TASK);
	CHECK_EQ(error_of_birth(FIRST_TASK, 0), -EEXIST);
	CHECK_EQ(raw(device, KLOOM_IOC_EXIT, 0), KLOOM_RUN_RETIRE);
	CHECK_EQ(error_of_birth(FIRST_TASK, 0), -ESHUTDOWN);
}

static void *act_out_of_turn(void *data)
{
	struct birth *nested = new_birth(device, SECOND_TASK, 0);

	CHECK_EQ(create_with(nested, nested, spawn_self), EAGAIN);
	CHECK_OK(call_doorbell(KLOOM_DOORBELL_LEAVE, 0, 0));
	return spawn_self(data);
}

TEST(child_cannot_give_birth_and_outlasts_a_leave)
{
	struct birth *birth;

	START();
	birth = new_birth(device, FIRST_TASK, 0);
	CHECK_OK(create_with(birth, birth, act_out_of_turn));
	CHECK_EQ(raw_stats(device).tasks, 1);
}

static void *end_process(void *unused)
{
	(void)unused;
	_exit(0);
}

TEST(end_of_the_process_leaves_nothing_of_any_stage)
{
	pid_t child = fork_child();

	if (!child) {
		struct birth *birth;

		START();
		become_born(device, 0);
		give_birth(device, SECOND_TASK, 0);
		give_birth(device, THIRD_TASK, KLOOM_SPAWN_EAGER);
		birth = new_birth(device, TASK_ID(1, 3), 0);
		FAIL("the birth gave %d", create_with(birth, birth, end_process));
	}
	CHECK_OK(wait_child(child));
	await_module_unused();
}

TEST(eager_child_waits_for_start_and_its_parent_comes_next)
{
	pid_t id;

	START();
	raw_become(device, FIRST_TASK);
	id = give_birth(device, SECOND_TASK, KLOOM_SPAWN_EAGER)->asked.id;
	CHECK_EQ(raw_stats(device).queued, 0);
	CHECK_EQ(error_of_birth(THIRD_TASK, 0), -EBUSY);
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(THIRD_TASK)));

	CHECK_OK(raw_ioctl(device, KLOOM_IOC_START, 0, FIRST_TASK));
	CHECK_EQ(raw_switched_to, SECOND_TASK);
	CHECK_EQ(gettid(), id);
	CHECK_EQ(raw(device, KLOOM_IOC_START, 0), -ESRCH);
	CHECK_OK(raw(device, KLOOM_IOC_EXIT, 0));
	CHECK_EQ(raw_switched_to, FIRST_TASK);
}

TEST(thread_pointer_and_id_come_and_go_with_the_task)
{
	void *own = get_thread_pointer();
	const struct birth *birth;

	START();
	birth = become_born(device, 0);
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	for (int i = 0; i < 2; i++) {
		CHECK_LT((uintptr_t)get_thread_pointer() - birth->asked.stack, BIRTH_STACK_SIZE);
		CHECK_EQ(gettid(), birth->asked.id);
		CHECK_EQ(real_thread(), thread);
		yield(FIRST_TASK, SECOND_TASK);
		CHECK_EQ(get_thread_pointer(), own);
		CHECK_EQ(gettid(), thread);
		yield(SECOND_TASK, FIRST_TASK);
	}
	CHECK_EQ(raw(device, KLOOM_IOC_MOVE, 0), -EINVAL);
}

/* Gives the mask as it is afterwards. */
static uint64_t change_mask(int how, uint64_t signals)
{
	uint64_t mask;

	CHECK_SYS(syscall(SYS_rt_sigprocmask, how, &signals, NULL, sizeof(signals)));
	CHECK_SYS(syscall(SYS_rt_sigprocmask, how, NULL, &mask, sizeof(mask)));
	return mask;
}

TEST(mask_is_the_librarys_and_the_births)
{
	const uint64_t first = BIT_OF(SIGINT), of_thread = BIT_OF(SIGHUP), added = BIT_OF(SIGUSR2);
	struct birth *birth;

	START(.blocked = first);
	change_mask(SIG_SETMASK, of_thread);
	become_born(device, 0);
	CHECK_EQ(change_mask(SIG_BLOCK, added), first | added);
	birth = new_birth(device, SECOND_TASK, 0);
	birth->asked.blocked = BIT_OF(SIGTERM) | BIT_OF(SIGKILL) | BIT_OF(SIGURG);
	CHECK_OK(create_with(birth, birth, spawn_self));
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(THIRD_TASK)));
	yield(FIRST_TASK, SECOND_TASK);
	CHECK_EQ(change_mask(SIG_BLOCK, 0), first | BIT_OF(SIGTERM));
	yield(SECOND_TASK, THIRD_TASK);
	CHECK_EQ(change_mask(SIG_BLOCK, 0), of_thread);
	yield(THIRD_TASK, FIRST_TASK);
	CHECK_EQ(change_mask(SIG_BLOCK, 0), first | added);
	CHECK_EQ(raw(device, KLOOM_IOC_TIED, 0), 0);
}

static volatile pid_t handled_by;

static void note_handler(int signal)
{
	(void)signal;
	handled_by = gettid();
}

static void catch_signal(void)
{
	static char stack[1 << 16];

	CHECK_SYS(sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
	CHECK_SYS(sigaction(SIGUSR1,
			    &(struct sigaction){ .sa_handler = note_handler,
						 .sa_flags = SA_ONSTACK | SA_RESTART },
			    NULL));
}

static void check_interruption(pid_t id, unsigned int request, const void *argument)
{
	handled_by = 0;
	CHECK_OK(raw_ioctl(device, request, (uintptr_t)argument, FIRST_TASK));
	CHECK_EQ(raw_switched_to, SECOND_TASK);
	CHECK_SYS(tgkill(getpid(), id, SIGUSR1));
	CHECK_EQ(handled_by, 0);
	CHECK_EQ(raw_ioctl(device, KLOOM_IOC_YIELD, 0, SECOND_TASK), -EINTR);
	CHECK_EQ(raw_switched_to, FIRST_TASK);
	CHECK_EQ(handled_by, id);
}

TEST(signal_for_the_task_ends_each_kind_of_wait_once)
{
	const int64_t never = KLOOM_DEADLINE_NEVER;
	struct pollfd entry = { .events = POLLIN };
	int fds[2];
	pid_t id;

	catch_signal();
	unix_pair(fds);
	entry.fd = fds[0];
	START();
	id = become_born(device, 0)->asked.id;
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	check_interruption(id, KLOOM_IOC_WAIT, WAIT(.deadline = never));
	check_interruption(id, KLOOM_IOC_WAIT,
			   WAIT(.deadline = never, .fds = (uintptr_t)&entry, .nr_fds = 1));
	check_interruption(id, KLOOM_IOC_RECEIVE, TRANSFER(fds[0], .deadline = never));
	check_interruption(id, KLOOM_IOC_EXCHANGE, EXCHANGE(fds[0], .receive.deadline = never));
	while (send(fds[0], "x", 1, MSG_DONTWAIT) == 1)
		;
	check_interruption(id, KLOOM_IOC_SEND, TRANSFER(fds[0], .deadline = never));
}

TEST(blocked_signal_stays_with_its_task)
{
	pid_t id;

	catch_signal();
	START();
	id = become_born(device, 0)->asked.id;
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	change_mask(SIG_BLOCK, BIT_OF(SIGUSR1));
	CHECK_SYS(tgkill(getpid(), id, SIGUSR1));
	yield(FIRST_TASK, SECOND_TASK);
	yield(SECOND_TASK, FIRST_TASK);
	CHECK_EQ(handled_by, 0);
	change_mask(SIG_UNBLOCK, BIT_OF(SIGUSR1));
	CHECK_EQ(handled_by, id);
}

TEST(signal_for_real_threads_finds_no_task)
{
	pid_t id;

	START(.thread_signal = SIGWINCH);
	id = give_birth(device, FIRST_TASK, 0)->asked.id;
	CHECK_EQ(or_errno(tgkill(getpid(), id, SIGWINCH)), -ESRCH);
	CHECK_SYS(tgkill(getpid(), id, SIGCHLD));
}

TEST(change_to_the_thread_ties_the_task_unless_the_library_makes_it)
{
	START();
	become_born(device, 0);
	CHECK_OK(library_call(PRIO_PROCESS, 0, 1, SYS_setpriority));
	yield(FIRST_TASK, FIRST_TASK);
	CHECK_EQ(raw(device, KLOOM_IOC_TIED, 0), 0);
	CHECK_SYS(setpriority(PRIO_PROCESS, 0, 2));
	CHECK_OK(raw(device, KLOOM_IOC_YIELD, 0));
	CHECK_EQ(raw(device, KLOOM_IOC_TIED, 0), 1);

	CHECK_OK(raw(device, KLOOM_IOC_BIND, 0));
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	CHECK_EQ(raw(device, KLOOM_IOC_EXIT, 0), KLOOM_RUN_RETIRE);
}

#define PREEMPTIVE SETUP(.flags = 0)

TEST(rescuer_takes_one_queued_pthread_task_and_no_executor)
{
	const struct birth *birth;

	START();
	CHECK_EQ(raw(device, KLOOM_IOC_RESCUE, FIRST_TASK), -EOPNOTSUPP);
	device = raw_runtime(PREEMPTIVE);
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(SECOND_TASK)));
	birth = give_birth(device, FIRST_TASK, 0);
	CHECK_EQ(raw(device, KLOOM_IOC_RESCUE, SECOND_TASK), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_RESCUE, TASK_ID(2, 0)), -ESRCH);
	CHECK_EQ(raw(device, KLOOM_IOC_RESCUE, UINT64_MAX), -ESRCH);
	CHECK_EQ(raw_stats(device).carriers, 0);

	CHECK_OK(raw(device, KLOOM_IOC_RESCUE, FIRST_TASK));
	CHECK_EQ(raw(device, KLOOM_IOC_RESCUE, FIRST_TASK), -EBUSY);
	CHECK_EQ(raw_stats(device).queued, 1);
	CHECK_OK(raw(device, KLOOM_IOC_LEAVE, 0));
	CHECK_EQ(raw_stats(device).tasks, 1);
	CHECK_EQ(or_errno(tgkill(getpid(), birth->asked.id, 0)), -ESRCH);
}

static void *rescue_as_another_group(void *unused)
{
	CHECK_SYS(syscall(SYS_setgid, getgid() + 1));
	CHECK_EQ(raw(device, KLOOM_IOC_RESCUE, FIRST_TASK), -EPERM);
	return unused;
}

TEST(rescuer_needs_the_managers_credentials)
{
	START(.manager = gettid());
	device = raw_runtime(PREEMPTIVE);
	give_birth(device, FIRST_TASK, 0);
	join_thread(start_thread(rescue_as_another_group, NULL));
	CHECK_EQ(raw_stats(device).queued, 1);
}

static const struct birth *exiting;

UPCALL_ENTRY static void enter_exit(const struct robust_list_head *robust, pid_t id)
{
	CHECK_EQ(id, exiting->asked.id);
	CHECK_LT((uintptr_t)robust - exiting->asked.stack, BIRTH_STACK_SIZE);
	CHECK_EQ(pthread_tryjoin_np(exiting->thread, NULL), EBUSY);
	CHECK_EQ(raw(device, KLOOM_IOC_EXIT, 0), KLOOM_RUN_RETIRE);
	CHECK_OK(pthread_tryjoin_np(exiting->thread, NULL));
	CHECK_EQ(or_errno(tgkill(getpid(), id, 0)), -ESRCH);
	_exit(0);
}

TEST(exit_goes_to_the_library_whose_request_ends_the_pthread)
{
	START(.exit_entry = (uintptr_t)enter_exit);
	exiting = become_born(device, 0);
	syscall(SYS_exit, 1);
	FAIL("the exit returned");
}

/* A sleep that is over before it has been set up needs no upcall. */
#define NAP (&(struct timespec){ .tv_nsec = 200 * MSEC })

static bool sleeps_on_upcall(void)
{
	upcalls = 0;
	CHECK_SYS(nanosleep(NAP, NULL));
	return upcalls;
}

TEST(upcalls_are_for_the_own_calls_of_a_task_that_was_born_to_them)
{
	START();
	become_born(device, 0);
	CHECK(sleeps_on_upcall());
	CHECK_OK(library_call((long)NAP, 0, 0, SYS_nanosleep));
	CHECK_EQ(upcalls, 1);

	give_birth(device, SECOND_TASK, KLOOM_SPAWN_BLOCKS);
	CHECK_OK(raw(device, KLOOM_IOC_SPAWN, SPAWN(THIRD_TASK)));
	yield(FIRST_TASK, SECOND_TASK);
	CHECK(!sleeps_on_upcall());
	yield(SECOND_TASK, THIRD_TASK);
	CHECK(!sleeps_on_upcall());
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_RESUME, 0, 0), -EPERM);
}

TEST(task_that_took_its_thread_goes_on_upcalls_only_for_a_library_that_cancels)
{
	const pid_t *id_word = NULL;

	START();
	become_born(device, 0);
	CHECK_EQ(call_doorbell(KLOOM_DOORBELL_TAKE_THREAD, (uintptr_t)&id_word, 0), thread);
	CHECK_EQ(*id_word, gettid());
	CHECK(!sleeps_on_upcall());
	CHECK_OK(serve_tasks(LIBRARY(enter_upcall, .flags = KLOOM_LIBRARY_CANCELS)));
	CHECK(sleeps_on_upcall());
}

TEST_HARNESS_MAIN
