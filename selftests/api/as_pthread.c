// SPDX-License-Identifier: GPL-2.0-only
/*
 * A task has all that a thread has, with no flag.
 * tasks: default
 * quick: 6.1/1 6.12/2 debug/2
 */
#include <linux/ioprio.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "lib/overflow.h"
#include "lib/system.h"

#define CROWD 20

static __thread volatile intptr_t local;

/* On one executor, every other task runs on the caller's thread meanwhile, unless it is kept. */
static void let_others_run(void)
{
	for (int i = 0; i < 3; i++) {
		CHECK_OK(kloom_yield());
		CHECK_OK(kloom_sleep(100 * USEC));
	}
}

static void change_mask(int how, int signal)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, signal);
	CHECK_OK(pthread_sigmask(how, &one, NULL));
}

static pid_t ids[CROWD];

static void *keep_id_mask_and_name(void *index)
{
	const char *name = FORMAT("task-%d", (int)as_int(index));
	int signal = SIGRTMIN + (int)as_int(index);
	char found[16];

	ids[as_int(index)] = gettid();
	change_mask(SIG_BLOCK, signal);
	CHECK_OK(pthread_setname_np(pthread_self(), name));
	let_others_run();
	CHECK_EQ(gettid(), ids[as_int(index)]);
	for (int other = SIGRTMIN; other < SIGRTMIN + CROWD; other++)
		CHECK_EQ(is_blocked(other), other == signal);
	CHECK_OK(pthread_getname_np(pthread_self(), found, sizeof(found)));
	CHECK_STREQ(found, name);
	return NULL;
}

TASK_TEST(the_id_the_mask_and_the_name_are_its_own, ONE_EXECUTOR)
{
	char name[16];

	join_all(spawn_many(CROWD, keep_id_mask_and_name), CROWD);
	qsort(ids, CROWD, sizeof(*ids), compare_ints);
	for (int i = 1; i < CROWD; i++)
		CHECK_NE(ids[i], ids[i - 1]);
	CHECK_OK(pthread_getname_np(pthread_self(), name, sizeof(name)));
	CHECK(strncmp(name, "task-", 5));
	CHECK(!is_blocked(SIGRTMIN));
}

static void *tell_if_blocked(void *signal)
{
	return as_ptr(is_blocked((int)as_int(signal)));
}

TASK_TEST(a_child_inherits_the_mask, DEFAULT_CONFIG)
{
	change_mask(SIG_BLOCK, SIGUSR1);
	change_mask(SIG_BLOCK, SIGURG);
	CHECK(join(spawn(tell_if_blocked, as_ptr(SIGUSR1))));
	CHECK(join(spawn_with(ATTR(.flags = KLOOM_BOUND), tell_if_blocked, as_ptr(SIGUSR1))));
	CHECK(!join(spawn(tell_if_blocked, as_ptr(SIGURG))));
}

static void *work_a_while(void *unused)
{
	compute(50 * MSEC);
	return unused;
}

TASK_TEST(the_cpu_clock_counts_its_own_work_alone, ONE_EXECUTOR)
{
	int64_t before = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	join(spawn(work_a_while, NULL));
	CHECK_LT(clock_ns(CLOCK_THREAD_CPUTIME_ID) - before, 25 * MSEC * slowdown());
	compute(MSEC);
	CHECK_GE(clock_ns(CLOCK_THREAD_CPUTIME_ID) - before, MSEC);
}

static void *_Atomic handled_in;
static _Atomic kloom_task_t handled_by;
static _Atomic pthread_t target;
static int fds[2];

static void note_handler(int signal)
{
	(void)signal;
	handled_by = kloom_self();
	handled_in = (void *)&local;
}

static void handle(int signal)
{
	CHECK_SYS(sigaction(signal, &(struct sigaction){ .sa_handler = note_handler }, NULL));
}

enum {
	SLEEPS,
	READS,
	READS_IN_LIBC,
	SPINS,
	SLEEPS_ON_OWN_THREAD,
	NR_ACTIVITIES
};

static void *await_signal(void *activity)
{
	char byte;

	if (as_int(activity) == SLEEPS_ON_OWN_THREAD)
		CHECK_SYS(prctl(PR_SET_TIMERSLACK, 12345));
	target = pthread_self();
	if (as_int(activity) == READS) {
		CHECK_EQ(read_byte(fds[0], KLOOM_NEVER), -ECANCELED);
	} else if (as_int(activity) == READS_IN_LIBC) {
		CHECK_EQ(read(fds[0], &byte, 1), -1);
		CHECK_EQ(errno, EINTR);
	} else if (as_int(activity) == SPINS) {
		while (!kloom_cancelled())
			;
	} else {
		CHECK_EQ(kloom_sleep_until(KLOOM_NEVER), -ECANCELED);
	}
	CHECK_EQ(handled_in, &local);
	CHECK_EQ(handled_by, kloom_self());
	return NULL;
}

TASK_TEST(a_signal_runs_its_handler_in_the_task_and_ends_only_libcs_waits, TWO_EXECUTORS)
{
	handle(SIGUSR1);
	unix_pair(fds);
	for (int activity = 0; activity < NR_ACTIVITIES; activity++) {
		kloom_task_t task;

		target = 0;
		handled_in = NULL;
		task = spawn(await_signal, as_ptr(activity));
		AWAIT(target);
		/*
		 * A signal that came before the read began would not end the read, so this sends
		 * more.
		 */
		do
			CHECK_OK(pthread_kill(target, SIGUSR1));
		while (activity == READS_IN_LIBC && kloom_join(task, NULL, soon()) == -ETIME);
		AWAIT(handled_in);
		if (activity != READS_IN_LIBC) {
			CHECK_EQ(kloom_join(task, NULL, soon()), -ETIME);
			CHECK_OK(kloom_cancel(task));
			join(task);
		}
	}
}

static void *expect_nothing_pending(void *unused)
{
	sigset_t pending;

	CHECK_SYS(sigpending(&pending));
	CHECK(!sigismember(&pending, SIGUSR1));
	change_mask(SIG_UNBLOCK, SIGUSR1);
	return unused;
}

static void *end_with_one_pending(void *unused)
{
	CHECK_OK(raise(SIGUSR1));
	return unused;
}

TASK_TEST(a_blocked_signal_stays_with_its_task, ONE_EXECUTOR)
{
	handle(SIGUSR1);
	change_mask(SIG_BLOCK, SIGUSR1);
	CHECK_OK(raise(SIGUSR1));
	join(spawn(end_with_one_pending, NULL));
	join(spawn(expect_nothing_pending, NULL));
	CHECK(!handled_in);
	change_mask(SIG_UNBLOCK, SIGUSR1);
	CHECK_EQ(handled_in, &local);
}

static void *keep_one_pending(void *unused)
{
	CHECK_OK(raise(SIGUSR1));
	started++;
	AWAIT(released);
	return expect_nothing_pending(unused);
}

TASK_TEST(ignoring_a_signal_discards_it_there_too, ONE_EXECUTOR)
{
	kloom_task_t task;

	change_mask(SIG_BLOCK, SIGUSR1);
	task = spawn(keep_one_pending, NULL);
	AWAIT(started);
	signal(SIGUSR1, SIG_IGN);
	handle(SIGUSR1);
	released = true;
	join(task);
}

static void check_identity_and_wait(int signal)
{
	(void)signal;
	CHECK_EQ(pthread_self(), target);
	usleep(100);
	started++;
}

static void *pester_target(void *unused)
{
	for (int round = 0; round < scaled(200); round++) {
		CHECK_OK(pthread_kill(target, SIGUSR1));
		while (started == round)
			usleep(100);
	}
	released = true;
	return unused;
}

TASK_TEST(a_handler_may_come_and_wait_in_any_spawn_or_switch, TWO_EXECUTORS)
{
	pthread_t thread;

	signal(SIGUSR1, check_identity_and_wait);
	target = pthread_self();
	thread = start_thread(pester_target, NULL);
	while (!released)
		CHECK_EQ(join_all(spawn_many(4, give_back), 4), 0 + 1 + 2 + 3);
	join_thread(thread);
}

static void *unblock_and_sleep(void *unused)
{
	change_mask(SIG_UNBLOCK, SIGUSR1);
	target = pthread_self();
	CHECK_EQ(kloom_sleep_until(KLOOM_NEVER), -ECANCELED);
	CHECK_EQ(handled_in, &local);
	return unused;
}

static void *signal_the_process(void *unused)
{
	kloom_task_t task = spawn(unblock_and_sleep, NULL);

	AWAIT(target);
	let_others_run();
	CHECK_SYS(kill(getpid(), SIGUSR1));
	AWAIT(handled_in);
	CHECK_OK(kloom_cancel(task));
	join(task);
	return unused;
}

TEST(the_one_task_that_unblocks_a_signal_gets_it)
{
	handle(SIGUSR1);
	change_mask(SIG_BLOCK, SIGUSR1);
	run(CONFIG(ONE_EXECUTOR), signal_the_process, NULL);
}

enum {
	IO_PRIORITY,
	NICE,
	SLACK,
	SIGNAL_STACK,
	FILE_USER,
	NR_SETTINGS
};

static long get_setting(intptr_t which)
{
	stack_t stack;

	switch (which) {
	case IO_PRIORITY:
		return syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0) == 3 << 13;
	case NICE:
		return getpriority(PRIO_PROCESS, 0) == 19;
	case SLACK:
		return prctl(PR_GET_TIMERSLACK) == 12345;
	case SIGNAL_STACK:
		CHECK_SYS(sigaltstack(NULL, &stack));
		return stack.ss_size == 99 << 10;
	}
	return setfsuid(-1) == NOBODY;
}

static void *change_setting(void *which)
{
	static char stack[99 << 10];

	if (as_int(which) == IO_PRIORITY)
		CHECK_SYS(syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, 3 << 13));
	else if (as_int(which) == NICE)
		CHECK_SYS(setpriority(PRIO_PROCESS, gettid(), 19));
	else if (as_int(which) == SLACK)
		CHECK_SYS(prctl(PR_SET_TIMERSLACK, 12345));
	else if (as_int(which) == SIGNAL_STACK)
		CHECK_SYS(
			sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL));
	else
		setfsuid(NOBODY);
	for (int i = 0; i < 3; i++) {
		let_others_run();
		CHECK(get_setting(as_int(which)));
	}
	finished++;
	return NULL;
}

TASK_TEST(what_it_changes_of_its_thread_stays_with_it_and_reaches_no_other, ONE_EXECUTOR)
{
	for (int which = 0; which < NR_SETTINGS - !in_guest(); which++) {
		kloom_task_t task = spawn(change_setting, as_ptr(which));

		while (finished == which) {
			CHECK(!get_setting(which));
			let_others_run();
		}
		join(task);
		let_others_run();
		CHECK(!get_setting(which));
	}
}

static void *change_and_meet(void *unused)
{
	CHECK_SYS(prctl(PR_SET_TIMERSLACK, 12345));
	started++;
	AWAIT(started == CROWD);
	return unused;
}

TASK_TEST(such_tasks_do_not_use_up_the_limit_on_threads, ONE_EXECUTOR, .max_threads = 2)
{
	join_all(spawn_many(CROWD, change_and_meet), CROWD);
}

static pthread_mutex_t *robust;

static void make_robust(int sharing, int protocol)
{
	pthread_mutexattr_t attr;

	robust = sharing ? shared_memory(sizeof(*robust)) : malloc(sizeof(*robust));
	CHECK_OK(pthread_mutexattr_init(&attr));
	CHECK_OK(pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST));
	CHECK_OK(pthread_mutexattr_setpshared(&attr, sharing));
	CHECK_OK(pthread_mutexattr_setprotocol(&attr, protocol));
	CHECK_OK(pthread_mutex_init(robust, &attr));
}

static void *end_holding_it(void *unused)
{
	CHECK_OK(pthread_mutex_lock(robust));
	started++;
	CHECK_OK(kloom_sleep(5 * MSEC));
	return unused;
}

TASK_TEST(a_robust_mutex_tells_of_its_owners_end, TWO_EXECUTORS)
{
	for (int round = 0; round < 4; round++) {
		kloom_task_t task;

		make_robust(PTHREAD_PROCESS_PRIVATE,
			    round & 1 ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
		task = spawn(end_holding_it, NULL);
		AWAIT(started > round);
		if (round & 2)
			join(task);
		CHECK_EQ(pthread_mutex_lock(robust), EOWNERDEAD);
	}
}

static pthread_mutex_t inheriting;
static int depth_reached;

static void *lock_twice(void *unused)
{
	for (int i = 0; i < 5; i++) {
		CHECK_OK(pthread_mutex_lock(&inheriting));
		CHECK_EQ(depth_reached++, 0);
		nap();
		CHECK_OK(pthread_mutex_lock(&inheriting));
		CHECK_OK(pthread_mutex_trylock(&inheriting));
		depth_reached--;
		for (int depth = 0; depth < 3; depth++)
			CHECK_OK(pthread_mutex_unlock(&inheriting));
	}
	return unused;
}

TASK_TEST(one_that_passes_priorities_on_may_be_recursive, TWO_EXECUTORS)
{
	pthread_mutexattr_t attr;
	pthread_t threads[2];

	CHECK_OK(pthread_mutexattr_init(&attr));
	CHECK_OK(pthread_mutexattr_settype(&attr, PTHREAD_MUTEX_RECURSIVE));
	CHECK_OK(pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT));
	CHECK_OK(pthread_mutex_init(&inheriting, &attr));
	for (int i = 0; i < 2; i++)
		threads[i] = start_thread(lock_twice, NULL);
	join_all(spawn_many(4, lock_twice), 4);
	for (int i = 0; i < 2; i++)
		join_thread(threads[i]);
}

static void *exit_holding_it(void *unused)
{
	(void)unused;
	CHECK_OK(pthread_mutex_lock(robust));
	let_others_run();
	_exit(0);
}

static void *spawn_bound_holder(void *unused)
{
	return as_ptr(join(spawn_with(ATTR(.flags = KLOOM_BOUND), exit_holding_it, unused)));
}

TEST(a_bound_task_may_share_one_with_another_process)
{
	pid_t child;

	make_robust(PTHREAD_PROCESS_SHARED, PTHREAD_PRIO_NONE);
	child = fork_child();
	if (!child)
		run(NULL, spawn_bound_holder, NULL);
	CHECK_OK(wait_child(child));
	CHECK_EQ(pthread_mutex_trylock(robust), EOWNERDEAD);
}

static void note_clean_up(void *unused)
{
	(void)unused;
	finished++;
}

static void *read_until_cancelled(void *unused)
{
	pthread_cleanup_push(note_clean_up, NULL);
	target = pthread_self();
	get_byte(fds[0]);
	pthread_cleanup_pop(false);
	return unused;
}

TASK_TEST(pthread_cancel_unwinds_it, DEFAULT_CONFIG)
{
	kloom_task_t task;

	unix_pair(fds);
	task = spawn(read_until_cancelled, NULL);
	AWAIT(target);
	let_others_run();
	CHECK_OK(pthread_cancel(target));
	CHECK_EQ(kloom_join(task, NULL, patience()), -EOWNERDEAD);
	CHECK_EQ(finished, 1);
}

static void *find_own_frame(void *unused)
{
	pthread_attr_t attr;
	size_t size = 0;
	char *low;

	CHECK_OK(pthread_getattr_np(pthread_self(), &attr));
	CHECK_OK(pthread_attr_getstack(&attr, (void **)&low, &size));
	CHECK_LT((size_t)((char *)&attr - low), size);
	pthread_attr_destroy(&attr);
	return unused;
}

TASK_TEST(libc_knows_its_stack, DEFAULT_CONFIG)
{
	find_own_frame(NULL);
	join(spawn_with(ATTR(.stack_size = 16 << 10), find_own_frame, NULL));
}

/*
 * Steps past the guard as code without stack probes would, with a frame of 1 MiB at the very end of
 * the stack.
 */
static void *step_far(void *unused)
{
	size_t size;
	char *low;

	CHECK_OK(kloom_stack_bounds((void **)&low, &size));
	join_all(spawn_many(CROWD, give_back), CROWD);
	*(volatile char *)(low - (1 << 20) - 128) = 1;
	return unused;
}

static void *spawn_stepper(void *unused)
{
	spawn_many(CROWD, sleep_for_ever);
	return as_ptr(join(spawn_with(ATTR(.name = "stepper"), step_far, unused)));
}

TEST(no_frame_of_a_megabyte_steps_over_the_guard)
{
	check_overflow_is_reported(spawn_stepper, NULL, "stepper");
}

TEST_HARNESS_MAIN
