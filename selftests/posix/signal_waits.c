// SPDX-License-Identifier: GPL-2.0-only
/* The calls that wait for a signal, or change the mask for as long as they wait. */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>

#include "posix.h"

static atomic_int count;

static void *accept_signal(void *unused)
{
	sigset_t set = only_signal(SIGUSR1);
	int signal;

	CHECK_OK(sigwait(&set, &signal));
	CHECK(is_blocked(SIGUSR1) && !is_pending(SIGUSR1));
	count++;
	return as_ptr(signal);
}

THREAD_TEST(sigwait_takes_a_pending_signal_and_runs_no_handler)
{
	handle(SIGUSR1, note_signal, 0);
	mask_signal(SIG_BLOCK, SIGUSR1);
	CHECK_OK(raise(SIGUSR1));
	CHECK_EQ(accept_signal(NULL), SIGUSR1);
	CHECK_EQ(handled, 0);
}

TEST(sigwait_takes_a_process_signal_from_before_its_thread)
{
	mask_signal(SIG_BLOCK, SIGUSR1);
	CHECK_SYS(kill(getpid(), SIGUSR1));
	CHECK_EQ(in_thread(accept_signal, NULL), SIGUSR1);
}

TEST(sigwait_works_when_threads_came_and_went_before_the_mask)
{
	pthread_t thread;

	in_crowd(give_back);
	mask_signal(SIG_BLOCK, SIGUSR1);
	thread = start_thread(accept_signal, NULL);
	await_waiters();
	CHECK_SYS(kill(getpid(), SIGUSR1));
	CHECK_EQ(join_thread(thread), SIGUSR1);
}

static void *signal_process(void *unused)
{
	await_waiters();
	return as_ptr(kill(getpid(), SIGUSR1));
}

TEST(main_can_sigwait_for_a_thread)
{
	mask_signal(SIG_BLOCK, SIGUSR1);
	start_thread(signal_process, NULL);
	CHECK_EQ(accept_signal(NULL), SIGUSR1);
}

TEST(each_process_signal_ends_one_sigwait)
{
	pthread_t threads[3];

	mask_signal(SIG_BLOCK, SIGUSR1);
	for (int i = 0; i < 3; i++)
		threads[i] = start_thread(accept_signal, NULL);
	for (int i = 0; i < 3; i++) {
		await_waiters();
		CHECK_EQ(count, i);
		CHECK_SYS(kill(getpid(), SIGUSR1));
		AWAIT(count > i);
	}
	for (int i = 0; i < 3; i++)
		CHECK_EQ(join_thread(threads[i]), SIGUSR1);
}

THREAD_TEST(a_thread_signal_ends_only_that_threads_sigwait)
{
	pthread_t first, second;

	mask_signal(SIG_BLOCK, SIGUSR1);
	first = start_thread(accept_signal, NULL);
	second = start_thread(accept_signal, NULL);
	await_waiters();
	CHECK_OK(pthread_kill(second, SIGUSR1));
	CHECK_EQ(join_thread(second), SIGUSR1);
	CHECK_EQ(pthread_tryjoin_np(first, NULL), EBUSY);
}

static void *accept_values(void *unused)
{
	sigset_t set = only_signal(SIGRTMIN);
	siginfo_t info;

	for (int i = 0; i < 3; i++) {
		CHECK_EQ(sigwaitinfo(&set, &info), SIGRTMIN);
		CHECK_EQ(info.si_code, SI_QUEUE);
		CHECK_EQ(info.si_pid, getpid());
		CHECK_EQ(info.si_value.sival_int, i);
	}
	return NULL;
}

TEST(sigwaitinfo_gives_queued_values_in_order)
{
	mask_signal(SIG_BLOCK, SIGRTMIN);
	for (int to_process = 0; to_process < 2; to_process++) {
		pthread_t thread = start_thread(accept_values, NULL);

		for (union sigval value = { 0 }; value.sival_int < 3; value.sival_int++)
			CHECK_OK(to_process ? sigqueue(getpid(), SIGRTMIN, value) :
					      pthread_sigqueue(thread, SIGRTMIN, value));
		join_thread(thread);
	}
}

THREAD_TEST(sigtimedwait_gives_up_and_leaves_other_signals)
{
	sigset_t set = only_signal(SIGUSR1);

	mask_signal(SIG_BLOCK, SIGUSR1);
	mask_signal(SIG_BLOCK, SIGUSR2);
	CHECK_OK(raise(SIGUSR2));
	CHECK_FAILS(sigtimedwait(&set, NULL, span(0)), EAGAIN);
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, sigtimedwait(&set, NULL, span(BRIEF)) < 0 ? errno : 0,
			EAGAIN);
	CHECK_FAILS(sigtimedwait(&set, NULL, &bad_time), EINVAL);
	CHECK(is_pending(SIGUSR2));
}

static void *accept_child(void *unused)
{
	pid_t child = start_process(give_back, as_ptr(3));
	sigset_t set = only_signal(SIGCHLD);
	siginfo_t info;

	CHECK_EQ(sigtimedwait(&set, &info, span(AGES)), SIGCHLD);
	CHECK_EQ(info.si_pid, child);
	return as_ptr(info.si_status);
}

TEST(a_blocked_sigchld_can_be_waited_for)
{
	mask_signal(SIG_BLOCK, SIGCHLD);
	CHECK_EQ(in_thread(accept_child, NULL), 3);
}

static int call_sigsuspend(const sigset_t *set)
{
	return sigsuspend(set);
}

static int call_ppoll(const sigset_t *set)
{
	return ppoll(NULL, 0, NULL, set);
}

static int call_pselect(const sigset_t *set)
{
	return pselect(0, NULL, NULL, NULL, NULL, set);
}

static int call_epoll_pwait(const sigset_t *set)
{
	struct epoll_event event;

	return epoll_pwait(CHECK_SYS(epoll_create1(0)), &event, 1, -1, set);
}

static int (*masked_call)(const sigset_t *set);

/* The call lets SIGUSR1 in and keeps SIGUSR2 out, the reverse of the thread's own mask. */
static void *wait_with_mask(void *raises)
{
	sigset_t set = only_signal(SIGUSR2);

	if (raises)
		CHECK_OK(raise(SIGUSR1));
	CHECK_FAILS(masked_call(&set), EINTR);
	CHECK_EQ(handled_here, 1);
	CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
	return NULL;
}

static void check_masked_call(int (*call)(const sigset_t *set))
{
	masked_call = call;
	handle(SIGUSR1, note_signal, SA_RESTART);
	mask_signal(SIG_BLOCK, SIGUSR1);
	in_thread(wait_with_mask, as_ptr(true));
	for (int to_process = 0; to_process < 2; to_process++) {
		pthread_t thread = start_thread(wait_with_mask, NULL);

		await_waiters();
		CHECK_OK(to_process ? kill(getpid(), SIGUSR1) : pthread_kill(thread, SIGUSR1));
		join_thread(thread);
	}
}

TEST(sigsuspend_swaps_the_mask_while_it_waits)
{
	check_masked_call(call_sigsuspend);
}

TEST(ppoll_swaps_the_mask_while_it_waits)
{
	check_masked_call(call_ppoll);
}

TEST(pselect_swaps_the_mask_while_it_waits)
{
	check_masked_call(call_pselect);
}

TEST(epoll_pwait_swaps_the_mask_while_it_waits)
{
	check_masked_call(call_epoll_pwait);
}

static void *read_signal(void *polls)
{
	sigset_t set = only_signal(SIGUSR1);
	int fd = CHECK_SYS(signalfd(-1, &set, 0));
	struct pollfd polled = { .fd = fd, .events = POLLIN };
	struct signalfd_siginfo info;

	if (polls)
		CHECK_EQ(poll(&polled, 1, -1), 1);
	CHECK_EQ(read(fd, &info, sizeof(info)), sizeof(info));
	CHECK(!is_pending(SIGUSR1));
	return as_ptr(info.ssi_signo);
}

static void check_signalfd(bool to_process)
{
	mask_signal(SIG_BLOCK, SIGUSR1);
	for (int polls = 0; polls < 2; polls++) {
		pthread_t thread = start_thread(read_signal, as_ptr(polls));

		await_waiters();
		CHECK_OK(to_process ? kill(getpid(), SIGUSR1) : pthread_kill(thread, SIGUSR1));
		CHECK_EQ(join_thread(thread), SIGUSR1);
	}
}

TEST(a_signalfd_gives_a_process_signal)
{
	check_signalfd(true);
}

TEST(a_signalfd_gives_its_readers_own_signal)
{
	check_signalfd(false);
}

static void post_on_expiry(union sigval value)
{
	CHECK_SYS(sem_post(value.sival_ptr));
}

THREAD_TEST(a_timers_own_thread_can_wake_a_waiter)
{
	static sem_t expired;
	struct sigevent event = {
		.sigev_notify = SIGEV_THREAD,
		.sigev_notify_function = post_on_expiry,
		.sigev_value.sival_ptr = &expired,
	};
	timer_t timer;

	CHECK_SYS(sem_init(&expired, 0, 0));
	CHECK_SYS(timer_create(CLOCK_MONOTONIC, &event, &timer));
	CHECK_SYS(timer_settime(timer, 0, &(struct itimerspec){ .it_value = *span(BRIEF) }, NULL));
	CHECK_SYS(sem_wait(&expired));
}

TEST_HARNESS_MAIN
