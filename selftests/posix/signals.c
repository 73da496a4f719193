// SPDX-License-Identifier: GPL-2.0-only
/* Which thread a signal goes to, when, and how its handler runs. */
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "posix.h"

static atomic_int ready, flag;

/* Masks */

THREAD_TEST(a_mask_can_be_added_to_taken_from_and_replaced)
{
	sigset_t set = only_signal(SIGHUP), old;

	mask_signal(SIG_BLOCK, SIGUSR1);
	mask_signal(SIG_BLOCK, SIGUSR2);
	mask_signal(SIG_UNBLOCK, SIGUSR1);
	CHECK_EQ(pthread_sigmask(-1, &set, NULL), EINVAL);
	CHECK_FAILS(sigprocmask(-1, &set, NULL), EINVAL);
	CHECK_SYS(sigprocmask(SIG_SETMASK, &set, &old));
	CHECK(sigismember(&old, SIGUSR2) && !sigismember(&old, SIGUSR1));
	nap();
	CHECK(is_blocked(SIGHUP) && !is_blocked(SIGUSR2));
}

THREAD_TEST(all_but_kill_and_stop_can_be_blocked)
{
	sigset_t all;

	sigfillset(&all);
	CHECK_OK(pthread_sigmask(SIG_SETMASK, &all, NULL));
	nap();
	for (int signal = 1; signal <= SIGRTMAX; signal++)
		if (sigismember(&all, signal))
			CHECK_EQ(is_blocked(signal), signal != SIGKILL && signal != SIGSTOP);
}

static void *keep_own_mask(void *index)
{
	int own = SIGRTMIN + (int)(intptr_t)index;

	mask_signal(SIG_BLOCK, own);
	ready++;
	AWAIT(ready % CROWD == 0);
	for (int signal = 1; signal <= SIGRTMAX; signal++)
		CHECK_EQ(is_blocked(signal), signal == own || signal == SIGUSR1);
	return NULL;
}

THREAD_TEST(a_mask_is_inherited_and_then_a_threads_own)
{
	mask_signal(SIG_SETMASK, SIGUSR1);
	in_crowd(keep_own_mask);
	in_crowd(keep_own_mask);
	CHECK(!is_blocked(SIGRTMIN));
}

/* Pending signals */

THREAD_TEST(a_blocked_signal_is_delivered_once_by_the_call_that_unblocks_it)
{
	handle(SIGUSR1, note_signal, 0);
	mask_signal(SIG_BLOCK, SIGUSR1);
	CHECK_OK(raise(SIGUSR1));
	CHECK_OK(pthread_kill(pthread_self(), SIGUSR1));
	CHECK_TIMES_OUT(CLOCK_MONOTONIC, nanosleep(span(BRIEF), NULL), 0);
	CHECK(is_pending(SIGUSR1) && !handled);
	mask_signal(SIG_UNBLOCK, SIGUSR1);
	CHECK_EQ(handled_here, 1);
	CHECK(!is_pending(SIGUSR1));
}

static void *see_pending(void *unused)
{
	stay_until(&flag);
	return as_ptr(is_pending(SIGUSR1));
}

THREAD_TEST(a_pending_signal_is_one_threads_and_ends_with_it)
{
	pthread_t target, other;

	mask_signal(SIG_BLOCK, SIGUSR1);
	target = start_thread(see_pending, NULL);
	other = start_thread(see_pending, NULL);
	CHECK_OK(pthread_kill(target, SIGUSR1));
	CHECK(!is_pending(SIGUSR1));
	flag = 1;
	CHECK(join_thread(target));
	CHECK(!join_thread(other));
	CHECK(!in_thread(see_pending, NULL));
	CHECK_OK(raise(SIGUSR1));
	CHECK(!in_thread(see_pending, NULL));
}

static void *unblock_and_count(void *unused)
{
	CHECK(is_pending(SIGUSR1));
	mask_signal(SIG_UNBLOCK, SIGUSR1);
	return as_ptr(handled_here);
}

TEST(a_signal_that_all_block_waits_for_the_first_to_unblock_it)
{
	handle(SIGUSR1, note_signal, 0);
	mask_signal(SIG_BLOCK, SIGUSR1);
	start_thread(stay_until, &flag);
	CHECK_SYS(kill(getpid(), SIGUSR1));
	nap();
	CHECK(!handled);
	CHECK_EQ(in_thread(unblock_and_count, NULL), 1);
	CHECK(!is_pending(SIGUSR1));
}

THREAD_TEST(ignoring_a_signal_discards_it)
{
	mask_signal(SIG_BLOCK, SIGUSR1);
	CHECK_OK(raise(SIGUSR1));
	handle(SIGUSR1, SIG_IGN, 0);
	CHECK(!is_pending(SIGUSR1));
	handle(SIGUSR1, SIG_DFL, 0);
	mask_signal(SIG_UNBLOCK, SIGUSR1);
}

static siginfo_t infos[4];

static void keep_info(int signal, siginfo_t *info, void *context)
{
	CHECK(context);
	infos[handled] = *info;
	note_signal(signal);
}

static void handle_with_info(int signal)
{
	struct sigaction action = { .sa_sigaction = keep_info, .sa_flags = SA_SIGINFO };

	sigfillset(&action.sa_mask);
	CHECK_SYS(sigaction(signal, &action, NULL));
}

static void queue(pthread_t thread, int signal, int value)
{
	CHECK_OK(pthread_sigqueue(thread, signal, (union sigval){ .sival_int = value }));
}

THREAD_TEST(real_time_signals_queue_and_come_lowest_first)
{
	sigset_t none;

	for (int i = 0; i < 2; i++) {
		handle_with_info(SIGRTMIN + i);
		mask_signal(SIG_BLOCK, SIGRTMIN + i);
	}
	queue(pthread_self(), SIGRTMIN + 1, 2);
	queue(pthread_self(), SIGRTMIN, 0);
	queue(pthread_self(), SIGRTMIN + 1, 3);
	queue(pthread_self(), SIGRTMIN, 1);
	sigemptyset(&none);
	CHECK_OK(pthread_sigmask(SIG_SETMASK, &none, NULL));
	CHECK_EQ(handled_here, 4);
	for (int i = 0; i < 4; i++)
		CHECK_EQ(infos[i].si_value.sival_int, i);
}

static int take_queued_signals(void)
{
	sigset_t set = only_signal(SIGRTMIN);
	int count = 0;

	while (sigtimedwait(&set, NULL, span(0)) == SIGRTMIN)
		count++;
	return count;
}

static void *run_twice_and_take_signals(void *turns)
{
	for (int turn = 0; turn < 2; turn++) {
		ready++;
		get_byte((int)as_int(turns));
	}
	return as_ptr(take_queued_signals());
}

TEST(a_queued_signal_outlasts_a_time_when_the_quota_is_full)
{
	pthread_t thread;
	int turns[2];

	CHECK_SYS(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 256, 256 }));
	mask_signal(SIG_BLOCK, SIGRTMIN);
	open_pipe(turns);
	thread = start_thread(run_twice_and_take_signals, as_ptr(turns[0]));
	AWAIT(ready == 1);
	await_waiters();
	for (int i = 0; i < 3; i++)
		queue(thread, SIGRTMIN, i);
	await_waiters();
	for (int i = 0; i < 256; i++)
		sigqueue(getpid(), SIGRTMIN, (union sigval){ .sival_int = i });
	put_byte(turns[1], 0);
	AWAIT(ready == 2);
	await_waiters();
	CHECK_GT(take_queued_signals(), 0);
	put_byte(turns[1], 0);
	CHECK_EQ(join_thread(thread), 3);
}

/* Delivery */

static void *wait_for_handler(void *signal)
{
	mask_signal(SIG_UNBLOCK, (int)(intptr_t)signal);
	ready = 1;
	AWAIT(handled_here);
	return NULL;
}

static void *spin_for_handler(void *signal)
{
	mask_signal(SIG_UNBLOCK, (int)(intptr_t)signal);
	ready = 1;
	SPIN_UNTIL(handled_here);
	return NULL;
}

static pthread_t start_target(thread_fn fn, int signal)
{
	pthread_t thread;

	ready = 0;
	thread = start_thread(fn, as_ptr(signal));
	AWAIT(ready);
	return thread;
}

THREAD_TEST(raise_runs_the_handler_before_it_returns)
{
	handle(SIGUSR1, note_signal, 0);
	CHECK_OK(raise(SIGUSR1));
	CHECK_EQ(handled_here, 1);
	CHECK_OK(pthread_kill(pthread_self(), SIGUSR1));
	CHECK_EQ(handled_here, 2);
}

THREAD_TEST(signal_zero_only_checks_and_a_bad_one_is_refused)
{
	pthread_t thread = start_thread(stay_until, &flag);

	CHECK_OK(pthread_kill(thread, 0));
	CHECK_EQ(pthread_kill(thread, -1), EINVAL);
	CHECK_EQ(pthread_kill(thread, SIGRTMAX + 1), EINVAL);
}

THREAD_TEST(a_signal_reaches_a_thread_that_computes_and_says_who_sent_it)
{
	pthread_t thread;

	handle_with_info(SIGUSR1);
	thread = start_target(spin_for_handler, SIGUSR1);
	CHECK_OK(pthread_kill(thread, SIGUSR1));
	join_thread(thread);
	CHECK_EQ(infos[0].si_signo, SIGUSR1);
	CHECK_EQ(infos[0].si_code, SI_TKILL);
	CHECK_EQ(infos[0].si_pid, getpid());
}

THREAD_TEST(a_queued_signal_brings_its_value)
{
	pthread_t thread;

	handle_with_info(SIGUSR1);
	thread = start_target(wait_for_handler, SIGUSR1);
	queue(thread, SIGUSR1, 77);
	join_thread(thread);
	CHECK_EQ(infos[0].si_code, SI_QUEUE);
	CHECK_EQ(infos[0].si_value.sival_int, 77);
}

static void *spin_unmasked(void *unused)
{
	SPIN_UNTIL(handled_here);
	return NULL;
}

THREAD_TEST(signals_reach_threads_that_have_not_run_yet)
{
	pthread_t threads[CROWD];

	handle(SIGUSR1, note_signal, 0);
	start_crowd(threads, spin_unmasked);
	for (int i = CROWD - 1; i >= 0; i--)
		CHECK_OK(pthread_kill(threads[i], SIGUSR1));
	finish_crowd(threads);
	CHECK_EQ(handled, CROWD);
}

static void *signal_it(void *thread)
{
	return as_ptr(pthread_kill((pthread_t)thread, SIGUSR1));
}

TEST(a_thread_can_signal_main)
{
	handle(SIGUSR1, note_signal, 0);
	CHECK_OK(in_thread(signal_it, as_ptr(pthread_self())));
	AWAIT(handled_here);
}

static void send_to_process(thread_fn target, int signal)
{
	pthread_t thread;

	handle(signal, note_signal, 0);
	mask_signal(SIG_BLOCK, signal);
	start_thread(stay_until, &flag);
	thread = start_target(target, signal);
	start_thread(stay_until, &flag);
	if (signal == SIGALRM)
		ualarm(1000, 0);
	else
		CHECK_SYS(kill(getpid(), signal));
	join_thread(thread);
	CHECK_EQ(handled, 1);
}

TEST(a_process_signal_goes_to_the_one_waiter_that_allows_it)
{
	send_to_process(wait_for_handler, SIGUSR1);
}

TEST(a_process_signal_goes_to_the_one_spinner_that_allows_it)
{
	send_to_process(spin_for_handler, SIGUSR1);
}

TEST(an_alarm_goes_to_the_one_thread_that_allows_it)
{
	send_to_process(wait_for_handler, SIGALRM);
}

TEST(sigurg_can_be_sent_to_the_process)
{
	send_to_process(wait_for_handler, SIGURG);
}

static void *spin_with_the_crowd(void *index)
{
	if ((intptr_t)index % 2)
		mask_signal(SIG_BLOCK, SIGURG);
	ready++;
	SPIN_UNTIL(ready == CROWD);
	return NULL;
}

THREAD_TEST(sigurg_comes_only_when_the_program_sends_it)
{
	struct sigaction old;
	pthread_t thread;

	CHECK_SYS(sigaction(SIGURG, NULL, &old));
	CHECK_EQ(old.sa_handler, SIG_DFL);
	handle(SIGURG, note_signal, 0);
	in_crowd(spin_with_the_crowd);
	CHECK_EQ(handled, 0);
	thread = start_target(spin_for_handler, SIGURG);
	CHECK_OK(pthread_kill(thread, SIGURG));
	join_thread(thread);
	CHECK_EQ(handled, 1);
}

static void *sleep_in_full(void *unused)
{
	ready = 1;
	while (!flag)
		CHECK_SYS(nanosleep(span(BRIEF), NULL));
	return NULL;
}

THREAD_TEST(an_ignored_or_blocked_signal_interrupts_nothing)
{
	pthread_t thread;

	handle(SIGUSR1, SIG_IGN, 0);
	mask_signal(SIG_BLOCK, SIGUSR2);
	thread = start_target(sleep_in_full, 0);
	CHECK_OK(pthread_kill(thread, SIGUSR1));
	CHECK_OK(pthread_kill(thread, SIGUSR2));
	CHECK_OK(pthread_kill(thread, SIGWINCH));
	nap();
	flag = 1;
	join_thread(thread);
}

static void *terminate_a_thread(void *unused)
{
	pthread_t thread = start_target(wait_for_handler, SIGTERM);

	CHECK_OK(pthread_kill(thread, SIGTERM));
	return as_ptr(join_thread(thread));
}

static void *terminate_the_process(void *unused)
{
	pthread_t thread;

	mask_signal(SIG_BLOCK, SIGTERM);
	thread = start_target(wait_for_handler, SIGTERM);
	CHECK_SYS(kill(getpid(), SIGTERM));
	return as_ptr(join_thread(thread));
}

TEST(a_fatal_signal_to_a_thread_ends_the_process)
{
	CHECK_EQ(wait_child(start_process(terminate_a_thread, NULL)), 128 + SIGTERM);
}

TEST(a_fatal_signal_that_one_thread_allows_ends_the_process)
{
	CHECK_EQ(wait_child(start_process(terminate_the_process, NULL)), 128 + SIGTERM);
}

static void *abort_blocked(void *unused)
{
	CHECK_SYS(prctl(PR_SET_DUMPABLE, 0));
	mask_signal(SIG_BLOCK, SIGABRT);
	abort();
}

TEST(abort_ends_the_process_even_if_blocked)
{
	CHECK_EQ(wait_child(start_process_thread(abort_blocked, NULL)), 128 + SIGABRT);
}

/* Handlers */

static void check_mask_in_handler(int signal)
{
	CHECK_EQ(is_blocked(SIGUSR1), !flag);
	CHECK(is_blocked(SIGUSR2));
	CHECK_OK(raise(SIGUSR2));
	nap();
	CHECK_EQ(handled, flag);
	mask_signal(SIG_BLOCK, SIGHUP);
}

THREAD_TEST(a_handler_has_its_own_mask_and_may_wait)
{
	struct sigaction action = { .sa_handler = check_mask_in_handler,
				    .sa_mask = only_signal(SIGUSR2) };

	handle(SIGUSR2, note_signal, 0);
	for (flag = 0; flag < 2; flag++) {
		action.sa_flags = flag ? SA_NODEFER : 0;
		CHECK_SYS(sigaction(SIGUSR1, &action, NULL));
		CHECK_OK(raise(SIGUSR1));
		CHECK_EQ(handled_here, flag + 1);
		CHECK(!is_blocked(SIGUSR1) && !is_blocked(SIGHUP));
	}
}

THREAD_TEST(an_action_reads_back_and_can_be_for_one_use)
{
	struct sigaction old;

	CHECK_EQ(signal(SIGUSR1, note_signal), SIG_DFL);
	CHECK_EQ(signal(SIGUSR1, SIG_IGN), note_signal);
	handle(SIGUSR1, note_signal, SA_RESETHAND);
	CHECK_SYS(sigaction(SIGUSR1, NULL, &old));
	CHECK_EQ(old.sa_handler, note_signal);
	CHECK_EQ(old.sa_flags & (SA_RESETHAND | SA_SIGINFO | SA_RESTART | SA_ONSTACK),
		 SA_RESETHAND);
	CHECK_OK(raise(SIGUSR1));
	CHECK_EQ(handled_here, 1);
	CHECK_EQ(signal(SIGUSR1, SIG_IGN), SIG_DFL);
}

static __thread sigjmp_buf way_out;
static __thread char *volatile handler_frame;

static void jump_out(int signal)
{
	handler_frame = __builtin_frame_address(0);
	siglongjmp(way_out, signal);
}

THREAD_TEST(siglongjmp_restores_the_mask_only_if_it_was_saved)
{
	handle(SIGUSR1, jump_out, 0);
	mask_signal(SIG_BLOCK, SIGHUP);
	if (!sigsetjmp(way_out, 1))
		FAIL("raise gave %d", raise(SIGUSR1));
	CHECK(!is_blocked(SIGUSR1) && is_blocked(SIGHUP));
	if (!sigsetjmp(way_out, 0))
		FAIL("raise gave %d", raise(SIGUSR1));
	nap();
	CHECK(is_blocked(SIGUSR1));
}

static void *fault_twice(void *index)
{
	volatile char *page = shared_memory(1);

	CHECK_SYS(mprotect((void *)page, 1, PROT_NONE));
	if (!sigsetjmp(way_out, 1))
		FAIL("read %d", *page);
	nap();
	if (!sigsetjmp(way_out, 1))
		FAIL("read %d", *page);
	return as_ptr(1);
}

TEST(a_fault_is_handled_in_its_thread)
{
	handle(SIGSEGV, jump_out, 0);
	CHECK_EQ(in_crowd(fault_twice), CROWD);
}

#define SPARE_SIZE (128 << 10)

static char *set_spare_stack(void)
{
	stack_t stack = { .ss_sp = shared_memory(SPARE_SIZE), .ss_size = SPARE_SIZE }, old;

	CHECK_SYS(sigaltstack(&stack, &old));
	CHECK_EQ(old.ss_flags, SS_DISABLE);
	return stack.ss_sp;
}

static void *handle_on_spare_stack(void *unused)
{
	char *volatile spare = set_spare_stack();
	stack_t stack;

	nap();
	CHECK_SYS(sigaltstack(NULL, &stack));
	CHECK_EQ(stack.ss_sp, spare);
	if (!sigsetjmp(way_out, 1))
		FAIL("raise gave %d", raise(SIGUSR1));
	CHECK(handler_frame > spare && handler_frame < spare + SPARE_SIZE);
	return NULL;
}

THREAD_TEST(an_alternate_stack_is_a_threads_own_and_not_inherited)
{
	handle(SIGUSR1, jump_out, SA_ONSTACK);
	set_spare_stack();
	in_crowd(handle_on_spare_stack);
	in_thread(handle_on_spare_stack, NULL);
}

static int descend(volatile char *above)
{
	volatile char frame[1024] = { *above };

	return flag ? 0 : descend(frame) + frame[1];
}

static void *overflow(void *unused)
{
	set_spare_stack();
	nap();
	if (!sigsetjmp(way_out, 1))
		FAIL("came back with %d", descend(""));
	return as_ptr(1);
}

TEST(an_overflow_is_handled_on_the_alternate_stack)
{
	pthread_attr_t attr;

	handle(SIGSEGV, jump_out, SA_ONSTACK);
	CHECK_OK(pthread_attr_init(&attr));
	CHECK_OK(pthread_attr_setstacksize(&attr, 256 << 10));
	CHECK_EQ(join_thread(start_thread_with(&attr, overflow, NULL)), 1);
}

/* SIGPIPE */

static void *write_to_nobody(void *is_socket)
{
	int fds[2];

	CHECK_SYS(is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, fds) : pipe(fds));
	close(fds[0]);
	if (is_socket)
		CHECK_FAILS(send(fds[1], "x", 1, MSG_NOSIGNAL), EPIPE);
	CHECK_FAILS(write(fds[1], "x", 1), EPIPE);
	return NULL;
}

TEST(sigpipe_ends_the_process_by_default)
{
	CHECK_EQ(wait_child(start_process_thread(write_to_nobody, as_ptr(0))), 128 + SIGPIPE);
	CHECK_EQ(wait_child(start_process_thread(write_to_nobody, as_ptr(1))), 128 + SIGPIPE);
}

THREAD_TEST(sigpipe_can_be_ignored_or_handled_by_the_writer)
{
	for (int is_socket = 0; is_socket < 2; is_socket++) {
		handle(SIGPIPE, SIG_IGN, 0);
		write_to_nobody(as_ptr(is_socket));
		handle(SIGPIPE, note_signal, 0);
		write_to_nobody(as_ptr(is_socket));
		CHECK_EQ(handled_here, is_socket + 1);
	}
}

THREAD_TEST(a_blocked_sigpipe_stays_with_the_writer)
{
	sigset_t set = only_signal(SIGPIPE);

	mask_signal(SIG_BLOCK, SIGPIPE);
	for (int is_socket = 0; is_socket < 2; is_socket++) {
		in_thread(write_to_nobody, as_ptr(is_socket));
		CHECK(!is_pending(SIGPIPE));
		write_to_nobody(as_ptr(is_socket));
		nap();
		CHECK(is_pending(SIGPIPE));
		CHECK_EQ(sigtimedwait(&set, NULL, span(0)), SIGPIPE);
	}
}

TEST_HARNESS_MAIN
