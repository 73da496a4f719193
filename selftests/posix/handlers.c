// SPDX-License-Identifier: GPL-2.0-only
/* Handlers that wait, jump, nest and change the mask, as those of language runtimes do. */
#include <setjmp.h>
#include <ucontext.h>

#include "connections.h"
#include "kernel_threads.h"

#define ALTERNATE_SIZE (64 << 10)

static void catch (int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

	CHECK_SYS(sigaction(signal, &action, NULL));
}

static volatile char *forbidden_page(void)
{
	return CHECK_SYS(mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static void use_alternate_stack(void)
{
	stack_t stack = { .ss_sp = malloc(ALTERNATE_SIZE), .ss_size = ALTERNATE_SIZE };

	CHECK_SYS(sigaltstack(&stack, NULL));
}

static bool is_on_alternate_stack(void)
{
	stack_t stack;

	CHECK_SYS(sigaltstack(NULL, &stack));
	return stack.ss_flags & SS_ONSTACK;
}

static char *bottom_of_stack(void)
{
	pthread_attr_t attr;
	void *bottom = NULL;
	size_t size = 0;

	CHECK_OK(pthread_getattr_np(pthread_self(), &attr));
	CHECK_OK(pthread_attr_getstack(&attr, &bottom, &size));
	CHECK_OK(pthread_attr_destroy(&attr));
	return bottom;
}

/* Waiting */

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static int logged;
static __thread char *volatile own_frame;

static void log_and_allow(int signal, siginfo_t *info, void *context)
{
	char *frame = own_frame;
	int before;

	/* Without SA_ONSTACK, a handler runs just below the code that it interrupts. */
	CHECK_LT((uintptr_t)frame - (uintptr_t)__builtin_frame_address(0), 32 << 10);
	CHECK_OK(pthread_mutex_lock(&log_lock));
	before = logged;
	usleep(100);
	logged = before + 1;
	CHECK_OK(pthread_mutex_unlock(&log_lock));
	CHECK_EQ(own_frame, frame);
	CHECK_SYS(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE));
}

static void *fault_repeatedly(void *unused)
{
	volatile char *page = forbidden_page();

	own_frame = __builtin_frame_address(0);
	for (int i = 0; i < 5; i++) {
		*page = i;
		CHECK_EQ(*page, i);
		CHECK_SYS(mprotect((void *)page, 1, PROT_NONE));
		sched_yield();
		CHECK_EQ(own_frame, __builtin_frame_address(0));
	}
	return NULL;
}

TEST(a_handler_of_a_fault_takes_a_lock_on_its_threads_stack)
{
	catch (SIGSEGV, log_and_allow, 0);
	in_crowd(fault_repeatedly);
	CHECK_EQ(logged, 5 * CROWD);
}

#define LINE 8192

static int broken[2], log_socket[2];

static void log_a_line(int signal)
{
	static const char line[LINE];
	int error = errno;

	note_signal(signal);
	CHECK_EQ(write(log_socket[1], line, LINE), LINE);
	errno = error;
}

static void *write_to_broken(void *unused)
{
	for (int i = 1; i <= 4; i++) {
		CHECK_FAILS(write(broken[1], "x", 1), EPIPE);
		CHECK_EQ(handled_here, i);
	}
	return NULL;
}

static void *drain_log(void *unused)
{
	await_waiters();
	return as_ptr(drain(log_socket[0]));
}

TEST(a_handler_of_sigpipe_waits_for_room_in_a_log)
{
	pthread_t reader;

	handle(SIGPIPE, log_a_line, 0);
	small_unix_pair(broken);
	small_unix_pair(log_socket);
	close(broken[0]);
	reader = start_thread(drain_log, NULL);
	in_crowd(write_to_broken);
	close(log_socket[1]);
	CHECK_EQ(join_thread(reader), 4 * CROWD * LINE);
}

static atomic_int suspended, resumed, stop;

static void suspend(int signal)
{
	sigset_t none;

	sigemptyset(&none);
	suspended++;
	CHECK_FAILS(sigsuspend(&none), EINTR);
	resumed++;
}

static void *work_until_stopped(void *index)
{
	while (!stop)
		if ((intptr_t)index % 2)
			usleep(1000);
		else
			sched_yield();
	return as_ptr(handled_here);
}

TEST(a_collector_stops_the_world_and_starts_it_again)
{
	pthread_t threads[CROWD];

	handle(SIGUSR1, suspend, SA_RESTART);
	handle(SIGUSR2, note_signal, 0);
	mask_signal(SIG_BLOCK, SIGUSR2);
	start_crowd(threads, work_until_stopped);
	for (int round = 1; round <= 3; round++) {
		for (int i = 0; i < CROWD; i++)
			CHECK_OK(pthread_kill(threads[i], SIGUSR1));
		AWAIT(suspended == round * CROWD);
		CHECK_EQ(resumed, (round - 1) * CROWD);
		for (int i = 0; i < CROWD; i++)
			CHECK_OK(pthread_kill(threads[i], SIGUSR2));
		AWAIT(resumed == round * CROWD);
	}
	stop = 1;
	CHECK_EQ(finish_crowd(threads), 3 * CROWD);
}

static void *count_handled(void *unused)
{
	return as_ptr(handled_here);
}

TEST(waiters_that_were_signalled_soon_hold_no_thread)
{
	struct idlers *idlers = start_idlers(3 * FEW_THREADS, count_handled);

	handle(SIGUSR1, note_signal, 0);
	for (int i = 0; i < idlers->count; i++)
		CHECK_OK(pthread_kill(idlers->threads[i], SIGUSR1));
	AWAIT(handled == idlers->count);
	expect_few_threads();
	CHECK_EQ(dismiss(idlers), 3 * FEW_THREADS);
}

static void wait_for_good(int signal)
{
	handled++;
	for (;;)
		pause();
}

static void *raise_with_clean_up(void *cleaned)
{
	pthread_cleanup_push(count_up, cleaned);
	raise(SIGUSR1);
	pthread_cleanup_pop(0);
	return NULL;
}

TEST(a_cancel_unwinds_through_a_handler_that_waits)
{
	atomic_int cleaned = 0;
	pthread_t thread;

	handle(SIGUSR1, wait_for_good, 0);
	thread = start_thread(raise_with_clean_up, &cleaned);
	AWAIT(handled);
	CHECK_OK(pthread_cancel(thread));
	CHECK_EQ(join_thread(thread), PTHREAD_CANCELED);
	CHECK_EQ(cleaned, 1);
}

/* Jumping */

static __thread sigjmp_buf back;

static void jump_back(int signal)
{
	siglongjmp(back, 1);
}

THREAD_TEST(a_fault_that_is_left_by_a_jump_stays_blocked_until_unblocked_by_hand)
{
	volatile char *page = forbidden_page();

	handle(SIGSEGV, jump_back, 0);
	for (volatile int i = 0; i < 3; i++) {
		if (!sigsetjmp(back, 0)) {
			*page = 1;
			FAIL("there was no fault");
		}
		nap();
		CHECK(is_blocked(SIGSEGV));
		mask_signal(SIG_UNBLOCK, SIGSEGV);
	}
}

static atomic_int entered;

static void *read_until_jumped_out(void *fd)
{
	char byte = 0;

	if (!sigsetjmp(back, 1)) {
		entered = 1;
		FAIL("read gave %zd", read((intptr_t)fd, &byte, 1));
	}
	CHECK(!is_blocked(SIGUSR1));
	entered = 2;
	AWAIT(stop);
	return as_ptr(read((intptr_t)fd, &byte, 1));
}

TEST(a_wait_that_is_left_by_a_jump_takes_nothing_afterwards)
{
	pthread_t reader;
	int fds[2];

	handle(SIGUSR1, jump_back, SA_RESTART);
	small_unix_pair(fds);
	reader = start_thread(read_until_jumped_out, as_ptr(fds[0]));
	AWAIT(entered);
	await_waiters();
	CHECK_OK(pthread_kill(reader, SIGUSR1));
	AWAIT(entered == 2);
	put_byte(fds[1], 'x');
	nap();
	CHECK(is_readable(fds[0]));
	stop = 1;
	CHECK_EQ(join_thread(reader), 1);
}

/* Nesting, and the mask */

static int depth, deepest;

static void nest(int signal)
{
	deepest = ++depth;
	nap();
	if (depth < 5)
		CHECK_OK(raise(signal));
	nap();
	depth--;
}

THREAD_TEST(handlers_nest_and_each_waits)
{
	handle(SIGUSR1, nest, SA_NODEFER);
	CHECK_OK(raise(SIGUSR1));
	CHECK_EQ(deepest, 5);
	CHECK_EQ(depth, 0);
}

static void unblock_the_other(int signal)
{
	CHECK_OK(raise(SIGUSR2));
	nap();
	CHECK_EQ(handled_here, 0);
	mask_signal(SIG_UNBLOCK, SIGUSR2);
	CHECK_EQ(handled_here, 1);
	mask_signal(SIG_BLOCK, SIGHUP);
	nap();
	CHECK(is_blocked(SIGHUP));
}

THREAD_TEST(a_handlers_changes_to_the_mask_end_with_it)
{
	handle(SIGUSR1, unblock_the_other, 0);
	handle(SIGUSR2, note_signal, 0);
	mask_signal(SIG_BLOCK, SIGUSR2);
	CHECK_OK(raise(SIGUSR1));
	CHECK_EQ(handled_here, 1);
	CHECK(is_blocked(SIGUSR2) && !is_blocked(SIGHUP) && !is_blocked(SIGUSR1));
}

static void edit_saved_mask(int signal, siginfo_t *info, void *context)
{
	sigset_t *saved = &((ucontext_t *)context)->uc_sigmask;

	CHECK(sigismember(saved, SIGUSR2) && !sigismember(saved, signal));
	sigdelset(saved, SIGUSR2);
	sigaddset(saved, SIGHUP);
	CHECK_SYS(mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE));
}

THREAD_TEST(a_handler_can_change_the_mask_that_it_returns_to)
{
	catch (SIGSEGV, edit_saved_mask, 0);
	mask_signal(SIG_BLOCK, SIGUSR2);
	*forbidden_page() = 1;
	nap();
	CHECK(!is_blocked(SIGUSR2) && is_blocked(SIGHUP));
}

static void fault_within(int signal)
{
	own_frame = __builtin_frame_address(0);
	*forbidden_page() = 1;
	CHECK(is_blocked(signal) && !is_blocked(SIGSEGV));
}

THREAD_TEST(a_handler_can_fault)
{
	catch (SIGSEGV, log_and_allow, 0);
	handle(SIGUSR1, fault_within, 0);
	CHECK_OK(raise(SIGUSR1));
	CHECK_EQ(logged, 1);
}

static void *fault_while_blocked(void *unused)
{
	handle(SIGSEGV, _exit, 0);
	mask_signal(SIG_BLOCK, SIGSEGV);
	*forbidden_page() = 1;
	return NULL;
}

TEST(a_fault_that_is_blocked_ends_the_process)
{
	CHECK_EQ(wait_child(start_process_thread(fault_while_blocked, NULL)), 128 + SIGSEGV);
}

static ucontext_t outside, inside;

static void run_inside(void)
{
	for (;;) {
		nap();
		CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2));
		// cppcheck-suppress swapcontextCalled
		CHECK_SYS(swapcontext(&inside, &outside));
	}
}

THREAD_TEST(contexts_have_masks_and_stacks_of_their_own)
{
	mask_signal(SIG_BLOCK, SIGUSR1);
	// cppcheck-suppress getcontextCalled
	CHECK_SYS(getcontext(&inside));
	inside.uc_stack = (stack_t){ .ss_sp = malloc(ALTERNATE_SIZE), .ss_size = ALTERNATE_SIZE };
	// cppcheck-suppress makecontextCalled
	makecontext(&inside, run_inside, 0);
	mask_signal(SIG_SETMASK, SIGUSR2);
	for (volatile int i = 0; i < 2; i++) {
		// cppcheck-suppress swapcontextCalled
		CHECK_SYS(swapcontext(&outside, &inside));
		CHECK(!is_blocked(SIGUSR1) && is_blocked(SIGUSR2));
	}
}

/* Stacks */

static void wait_and_note(int signal)
{
	nap();
	note_signal(signal);
}

static void *take_signals(void *unused)
{
	raise(SIGUSR1);
	entered = 1;
	while (handled_here < 2)
		usleep(1000);
	return NULL;
}

TEST(a_handler_waits_on_the_smallest_stack)
{
	pthread_attr_t attr;
	pthread_t thread;

	handle(SIGUSR1, wait_and_note, 0);
	/* Binding a function at its first call takes as much stack as a signal does. */
	CHECK_OK(raise(SIGUSR1));
	CHECK_OK(pthread_attr_init(&attr));
	CHECK_OK(pthread_attr_setstacksize(&attr, PTHREAD_STACK_MIN));
	thread = start_thread_with(&attr, take_signals, NULL);
	AWAIT(entered);
	CHECK_OK(pthread_kill(thread, SIGUSR1));
	join_thread(thread);
	CHECK_EQ(handled, 3);
}

static __thread char *volatile guard_end;

/* With @calls, it makes a system call at each depth, down to the last bytes of the stack. */
static __attribute__((noinline)) int descend(bool calls)
{
	volatile char frame[128];

	frame[0] = 1;
	if (calls && (uintptr_t)frame - (uintptr_t)guard_end < 4096)
		syscall(SYS_nanosleep, &(struct timespec){ 0, 1 }, NULL);
	return frame[0] ? descend(calls) + frame[0] : 0;
}

static void wait_and_jump(int signal, siginfo_t *info, void *context)
{
	CHECK(is_on_alternate_stack());
	CHECK_LT((uintptr_t)guard_end - (uintptr_t)info->si_addr, 2 * getpagesize());
	CHECK_OK(pthread_mutex_lock(&log_lock));
	usleep(100);
	logged++;
	CHECK_OK(pthread_mutex_unlock(&log_lock));
	siglongjmp(back, 1);
}

static void *overflow_repeatedly(void *unused)
{
	use_alternate_stack();
	guard_end = bottom_of_stack();
	syscall(SYS_getpid);
	for (volatile int i = 0; i < 3; i++) {
		if (!sigsetjmp(back, 1))
			descend(i == 1);
		CHECK(!is_on_alternate_stack());
		nap();
	}
	return NULL;
}

TEST(threads_overflow_their_stacks_again_and_again)
{
	pthread_t threads[4];

	catch (SIGSEGV, wait_and_jump, SA_ONSTACK);
	for (int i = 0; i < 4; i++)
		threads[i] = start_small(overflow_repeatedly, NULL);
	for (int i = 0; i < 4; i++)
		join_thread(threads[i]);
	CHECK_EQ(logged, 3 * 4);
}

static void *overflow(void *unused)
{
	return as_ptr(descend(false));
}

static void *overflow_with_handler(void *unused)
{
	handle(SIGSEGV, _exit, 0);
	return as_ptr(join_thread(start_small(overflow, NULL)));
}

TEST(an_overflow_with_no_alternate_stack_ends_the_process)
{
	CHECK_EQ(wait_child(start_process(overflow_with_handler, NULL)), 128 + SIGSEGV);
}

static __thread char *volatile zone;

static void open_zone_and_jump(int signal, siginfo_t *info, void *context)
{
	size_t page = getpagesize();

	CHECK_EQ((uintptr_t)info->si_addr & -page, zone);
	CHECK_SYS(mprotect(zone, page, PROT_READ | PROT_WRITE));
	nap();
	siglongjmp(back, 1);
}

/* As the JVM does, it protects a page of its own stack and touches it well ahead of need. */
static void *bang_on_zone(void *unused)
{
	zone = bottom_of_stack();
	for (volatile int i = 0; i < 3; i++) {
		CHECK_SYS(mprotect(zone, 1, PROT_NONE));
		if (!sigsetjmp(back, 1)) {
			*(volatile char *)zone = 1;
			return NULL;
		}
	}
	return as_ptr(1);
}

TEST(threads_keep_guard_zones_of_their_own)
{
	catch (SIGSEGV, open_zone_and_jump, 0);
	CHECK_EQ(in_crowd(bang_on_zone), CROWD);
}

static void check_alternate_stack(int signal)
{
	stack_t none = { .ss_flags = SS_DISABLE };

	nap();
	CHECK(is_on_alternate_stack());
	CHECK_FAILS(sigaltstack(&none, NULL), EPERM);
	if (signal == SIGUSR1)
		CHECK_OK(raise(SIGUSR2));
	note_signal(signal);
}

THREAD_TEST(a_nested_handler_stays_on_the_alternate_stack)
{
	use_alternate_stack();
	handle(SIGUSR1, check_alternate_stack, SA_ONSTACK);
	handle(SIGUSR2, check_alternate_stack, 0);
	nap();
	CHECK_OK(raise(SIGUSR1));
	CHECK_EQ(handled_here, 2);
	CHECK(!is_on_alternate_stack());
}

TEST_HARNESS_MAIN
