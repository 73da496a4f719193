// SPDX-License-Identifier: GPL-2.0-only
/* kloom_wait_signal() and kloom_wait_child(). */
#include <sys/ptrace.h>

#include "helpers.h"
#include "lib/seccomp.h"

static sigset_t blocked;

static __attribute__((constructor)) void block_signals(void)
{
	sigaddset(&blocked, SIGUSR1);
	sigaddset(&blocked, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
}

static void *take_signal(void *info)
{
	return as_ptr(kloom_wait_signal(&blocked, info, KLOOM_NEVER));
}

TASK_TEST(a_signal_wakes_its_waiter, STEPWISE)
{
	int before = count_descriptors();
	struct signalfd_siginfo info;
	kloom_task_t task = spawn_eager(take_signal, &info);

	CHECK_SYS(kill(getpid(), SIGUSR1));
	CHECK_EQ(join(task), SIGUSR1);
	CHECK_EQ(info.ssi_pid, getpid());
	errno = EDOM;
	CHECK_EQ(kloom_wait_signal(&blocked, NULL, soon()), -ETIME);
	CHECK_EQ(errno, EDOM);
	CHECK_EQ(count_descriptors(), before);
}

TASK_TEST(a_cancelled_wait_leaves_the_signal_pending, STEPWISE)
{
	kloom_task_t task = spawn_eager(take_signal, NULL);

	CHECK_OK(kloom_cancel(task));
	CHECK_SYS(kill(getpid(), SIGUSR1));
	CHECK_EQ(join(task), -ECANCELED);
	CHECK_EQ(kloom_wait_signal(&blocked, NULL, 0), SIGUSR1);
}

static void *take_value(void *unused)
{
	struct signalfd_siginfo info;

	(void)unused;
	CHECK_EQ(take_signal(&info), SIGRTMIN);
	return as_ptr(info.ssi_int);
}

TASK_TEST(each_signal_goes_to_one_waiter, TWO_EXECUTORS)
{
	kloom_task_t *tasks = spawn_many(16, take_value);

	for (int i = 0; i < 16; i++) {
		CHECK_SYS(sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_int = 1 << i }));
		kloom_yield();
	}
	CHECK_EQ(join_all(tasks, 16), 0xffff);
}

TASK_TEST(a_signal_that_is_not_blocked_is_refused, STEPWISE)
{
	sigset_t signals = blocked;

	sigaddset(&signals, SIGUSR2);
	CHECK_EQ(kloom_wait_signal(&signals, NULL, 0), -EINVAL);
	sigemptyset(&signals);
	CHECK_EQ(kloom_wait_signal(&signals, NULL, 0), -EINVAL);
	CHECK_EQ(kloom_wait_signal(NULL, NULL, 0), -EINVAL);
}

static void *take_in_every_way(void *unused)
{
	kloom_task_t task = spawn_eager(take_signal, NULL);
	struct kloom_case end = kloom_on_end(task);

	CHECK_EQ(kloom_wait_signal(&blocked, NULL, soon()), -ETIME);
	CHECK_OK(kloom_cancel(task));
	/* On threads the task may be in the midst of a try, which would rightly take the signal. */
	if (on_threads())
		CHECK_EQ(kloom_select(&end, 1, patience()), 0);
	CHECK_SYS(kill(getpid(), SIGUSR1));
	CHECK_EQ(join(task), -ECANCELED);
	CHECK_EQ(kloom_wait_signal(&blocked, NULL, 0), SIGUSR1);
	task = spawn_eager(take_value, NULL);
	CHECK_SYS(sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_int = 7 }));
	CHECK_EQ(join(task), 7);
	return unused;
}

static void refuse_signalfd(void)
{
	CHECK_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	intercept(CALL_NUMBER, SYS_signalfd4, SECCOMP_RET_ERRNO | EPERM);
}

TEST(a_signal_is_waited_for_where_signalfd_is_refused)
{
	refuse_signalfd();
	run(CONFIG(STEPWISE), take_in_every_way, NULL);
}

TASK_TEST(a_signal_is_waited_for_without_a_free_descriptor, STEPWISE)
{
	allow_descriptors(32);
	while (dup(STDERR_FILENO) >= 0)
		;
	take_in_every_way(NULL);
}

/* A thread may send itself a signal with any code, and so with each layout of the details. */
static void check_details(int fd, int number, int code)
{
	struct signalfd_siginfo expected, got;
	siginfo_t info = { .si_signo = number, .si_errno = 3, .si_code = code };
	unsigned char *details = (unsigned char *)&info.si_pid;
	sigset_t one;

	for (int i = 0; i < 32; i++)
		details[i] = i + 1;
	sigemptyset(&one);
	sigaddset(&one, number);
	memset(&got, 0xff, sizeof(got));
	CHECK_SYS(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, &info));
	CHECK_EQ(read(fd, &expected, sizeof(expected)), sizeof(expected));
	CHECK_SYS(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, &info));
	CHECK_EQ(kloom_wait_signal(&one, &got, 0), number);
	if (memcmp(&got, &expected, sizeof(got)))
		FAIL("signal %d with code %d differs", number, code);
}

TASK_TEST(a_signal_has_the_same_details_without_signalfd, STEPWISE)
{
	const struct {
		int number, last_code;
	} kinds[] = {
		{ SIGUSR1, POLL_HUP },	    { SIGRTMIN, POLL_HUP }, { SIGIO, POLL_HUP },
		{ SIGCHLD, CLD_CONTINUED }, { SIGSYS, 1 },	    { SIGBUS, BUS_MCEERR_AO },
		{ SIGSEGV, SEGV_PKUERR },
	};
	sigset_t signals;
	int fd;

	CHECK_OK(kloom_bind());
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		sigaddset(&signals, kinds[i].number);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &signals, NULL));
	fd = CHECK_SYS(signalfd(-1, &signals, 0));
	refuse_signalfd();
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		for (int code = SI_TKILL; code <= kinds[i].last_code; code++)
			check_details(fd, kinds[i].number, code);
		check_details(fd, kinds[i].number, SI_KERNEL);
	}
}

static int gate[2];

/* It exits with @code once it has read a byte from the gate. */
static pid_t start_child(int code)
{
	pid_t child = fork_child();

	if (!child)
		_exit(get_byte(gate[0]) ? code : 255);
	return child;
}

static void *await_status(void *child)
{
	int status, error = kloom_wait_child((pid_t)as_int(child), &status, KLOOM_NEVER);

	return as_ptr(error ? error : status);
}

TASK_TEST(each_waiter_gets_its_own_child, STEPWISE)
{
	kloom_task_t tasks[4];
	int before;

	CHECK_SYS(pipe(gate));
	before = count_descriptors();
	for (int i = 0; i < 4; i++)
		tasks[i] = spawn_eager(await_status, as_ptr(start_child(i)));
	CHECK_EQ(write(gate[1], "open", 4), 4);
	for (int i = 0; i < 4; i++)
		CHECK_EQ(join(tasks[i]), W_EXITCODE(i, 0));
	CHECK_EQ(count_descriptors(), before);
}

TASK_TEST(a_wait_that_gave_up_can_be_repeated, STEPWISE)
{
	kloom_task_t task;
	pid_t child;

	CHECK_SYS(pipe(gate));
	child = start_child(0);
	CHECK_EQ(kloom_wait_child(child, NULL, soon()), -ETIME);
	task = spawn_eager(await_status, as_ptr(child));
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
	CHECK_SYS(kill(child, SIGKILL));
	CHECK_EQ(await_status(as_ptr(child)), W_EXITCODE(0, SIGKILL));
	CHECK_EQ(await_status(as_ptr(child)), -ECHILD);
}

static void *wait_in_every_way(void *unused)
{
	pid_t child = start_child(7);
	kloom_task_t task = spawn_eager(await_status, as_ptr(child));

	CHECK_EQ(kloom_wait_child(child, NULL, soon()), -ETIME);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
	task = spawn_eager(await_status, as_ptr(child));
	put_byte(gate[1], 'x');
	CHECK_EQ(join(task), W_EXITCODE(7, 0));
	CHECK_EQ(await_status(as_ptr(child)), -ECHILD);
	return unused;
}

TEST(a_child_is_waited_for_where_pidfds_are_refused)
{
	static const int calls[] = { SYS_waitid, SYS_pidfd_open };

	CHECK_SYS(pipe(gate));
	CHECK_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		intercept(CALL_NUMBER, calls[i], SECCOMP_RET_ERRNO | EPERM);
		run(CONFIG(STEPWISE), wait_in_every_way, NULL);
	}
}

TASK_TEST(a_child_is_waited_for_without_a_free_descriptor, STEPWISE)
{
	CHECK_SYS(pipe(gate));
	allow_descriptors(32);
	while (dup(gate[0]) >= 0)
		;
	wait_in_every_way(NULL);
}

TASK_TEST(a_traced_childs_stop_ends_the_wait, STEPWISE)
{
	kloom_task_t task;
	pid_t child;

	CHECK_SYS(pipe(gate));
	child = fork_child();
	if (!child) {
		get_byte(gate[0]);
		CHECK_SYS(ptrace(PTRACE_TRACEME, 0, 0, 0));
		_exit(raise(SIGSTOP));
	}
	task = spawn_eager(await_status, as_ptr(child));
	put_byte(gate[1], 'x');
	CHECK_EQ(join(task), W_STOPCODE(SIGSTOP));
	CHECK_SYS(kill(child, SIGKILL));
}

TASK_TEST(only_a_child_can_be_waited_for, STEPWISE)
{
	errno = EDOM;
	CHECK_EQ(await_status(as_ptr(getppid())), -ECHILD);
	CHECK_EQ(await_status(as_ptr(0)), -EINVAL);
	CHECK_EQ(await_status(as_ptr(-1)), -EINVAL);
	CHECK_EQ(errno, EDOM);
}

TEST_HARNESS_MAIN
