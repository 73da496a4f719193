// SPDX-License-Identifier: GPL-2.0-only
/* kloom_kill(): where it takes effect, and where it must not. */
#include <sys/syscall.h>

#include "lib/system.h"
#include "lib/tasks.h"

TASK_TEST(ends_an_endless_loop, ONE_EXECUTOR)
{
	for (int i = 1; i <= 20; i++) {
		kloom_task_t task = spawn(spin, NULL);

		AWAIT(started == i);
		kill_and_join(task);
	}
	CHECK_EQ(finished, 0);
}

TASK_TEST(ends_a_loop_that_has_an_executor_to_itself, TWO_EXECUTORS)
{
	kloom_task_t task = spawn(spin, NULL);

	AWAIT(started);
	tick(5);
	kill_and_join(task);
}

/*
 * To resume a timed sleep, the kernel puts restart_syscall's number in a thread's register for one
 * instruction. This task spins with the same value there.
 */
static void *die_as_if_about_to_restart(void *unused)
{
	CHECK_OK(kloom_kill(kloom_self()));
#ifdef __x86_64__
	asm volatile("movl $1, (%1); jmp ." : : "a"(SYS_restart_syscall), "r"(&started));
#else
	asm volatile("mov x8, %0; str w8, [%1]; b ."
		     :
		     : "i"(SYS_restart_syscall), "r"(&started)
		     : "x8");
#endif
	return unused;
}

TASK_TEST(reaches_a_loop_whose_registers_look_like_a_restart, ONE_EXECUTOR,
	  .slice = SHORT_SLICE * slowdown())
{
	for (int reached = 0; reached < 20; reached += !!started) {
		started = 0;
		CHECK_EQ(kloom_join(spawn(die_as_if_about_to_restart, NULL), NULL, patience()),
			 -EOWNERDEAD);
	}
}

static void *compute_and_block_for_ever(void *unused)
{
	started++;
	while (!released) {
		count_to(50000);
		usleep(100);
	}
	return unused;
}

TASK_TEST(ends_a_loop_that_blocks_within_each_slice, TWO_EXECUTORS, .slice = 10 * MSEC)
{
	kloom_task_t task = spawn(compute_and_block_for_ever, NULL);

	AWAIT(started);
	kill_and_join(task);
}

static void *spin_bound_and_shielded(void *unused)
{
	CHECK_OK(kloom_bind());
	kloom_shield();
	return spin(unused);
}

static void *sleep_shielded(void *unused)
{
	kloom_shield();
	sleep_for_ever(unused);
	FAIL("a killed task came back from its wait");
}

TASK_TEST(is_not_stopped_by_a_shield, ONE_EXECUTOR)
{
	kloom_task_t spinner = spawn(spin_bound_and_shielded, NULL);
	kloom_task_t sleeper = spawn(sleep_shielded, NULL);
	kloom_task_t bound = spawn_with(ATTR(.flags = KLOOM_BOUND), sleep_shielded, NULL);

	AWAIT(started == 3);
	kill_and_join(spinner);
	kill_and_join(sleeper);
	kill_and_join(bound);
}

TASK_TEST(ends_a_task_that_has_not_started, ONE_COOPERATIVE)
{
	kill_and_join(spawn(sleep_shielded, NULL));
}

static void *kill_self(void *unused)
{
	CHECK_OK(kloom_kill(kloom_self()));
	kloom_yield();
	return give_back(unused);
}

TASK_TEST(ends_the_caller_at_its_next_yield, ONE_COOPERATIVE)
{
	CHECK_EQ(kloom_join(spawn(kill_self, NULL), NULL, patience()), -EOWNERDEAD);
	CHECK_EQ(finished, 0);
}

TEST(of_the_first_task_ends_the_run)
{
	CHECK_EQ(kloom_run(NULL, kill_self, NULL, NULL), -EOWNERDEAD);
	CHECK_EQ(finished, 0);
}

static void *read_then_spin(void *fd)
{
	CHECK_EQ(read_byte((int)as_int(fd), KLOOM_NEVER), 'x');
	return spin(NULL);
}

TASK_TEST(ends_a_task_that_spins_after_io_while_others_are_served, ONE_EXECUTOR)
{
	kloom_task_t spinner;
	int bad[2], good[2];

	tcp_pair(bad);
	tcp_pair(good);
	spinner = spawn_eager(read_then_spin, as_ptr(bad[0]));
	put_byte(bad[1], 'x');
	AWAIT(started);
	for (int i = 0; i < 20; i++) {
		kloom_task_t reader = spawn_eager(await_byte, as_ptr(good[0]));

		put_byte(good[1], 'y');
		CHECK_EQ(join(reader), 'y');
	}
	kill_and_join(spinner);
}

static void *await_task(void *task)
{
	return as_ptr(kloom_join(as_int(task), NULL, KLOOM_NEVER));
}

TASK_TEST(leaves_what_the_task_waited_for_usable, ONE_COOPERATIVE)
{
	kloom_task_t sleeper = spawn(sleep_for_ever, NULL);
	struct sockaddr_in address;
	int listener = tcp_listener(&address);
	int sockets[2], pipe_ends[2];

	unix_pair(sockets);
	CHECK_SYS(pipe(pipe_ends));
	kill_and_join(spawn_eager(await_byte, as_ptr(sockets[0])));
	kill_and_join(spawn_eager(await_byte, as_ptr(pipe_ends[0])));
	kill_and_join(spawn_eager(await_connection, as_ptr(listener)));
	kill_and_join(spawn_eager(await_task, as_ptr((intptr_t)sleeper)));

	put_byte(sockets[1], 's');
	put_byte(pipe_ends[1], 'p');
	tcp_client(&address);
	CHECK_OK(kloom_cancel(sleeper));
	CHECK_EQ(read_byte(sockets[0], patience()), 's');
	CHECK_EQ(read_byte(pipe_ends[0], patience()), 'p');
	CHECK_GE(kloom_accept(listener, NULL, NULL, patience()), 0);
	CHECK_EQ(join(sleeper), -ECANCELED);
}

static FILE *sink;

static void use_libc(void)
{
	void *volatile block = malloc(5000); /* too large for the cache that needs no lock */

	CHECK(block);
	CHECK_GT(fprintf(sink, "%p\n", block), 0);
	free(block);
}

static void *use_libc_for_ever(void *unused)
{
	started++;
	while (!released) {
		use_libc();
		count_to(100);
	}
	return unused;
}

TASK_TEST(leaves_malloc_and_stdio_usable, TWO_EXECUTORS, .slice = SHORT_SLICE)
{
	sink = fopen("/dev/null", "we");
	CHECK(sink);
	for (int i = 1; i <= scaled(100); i++) {
		kloom_task_t task = spawn(use_libc_for_ever, NULL);

		AWAIT(started == i);
		kill_and_join(task);
		CHECK_OK(ftrylockfile(sink));
		funlockfile(sink);
		use_libc();
	}
}

static void *block_then_sleep(void *fd)
{
	CHECK_EQ(block_for_byte(fd), 'x');
	return sleep_shielded(NULL);
}

TASK_TEST(does_not_interrupt_a_plain_call, ONE_EXECUTOR)
{
	kloom_task_t task;
	int fds[2];

	unix_pair(fds);
	task = spawn(block_then_sleep, as_ptr(fds[0]));
	AWAIT(stats().handoffs && started);
	await_waiters();
	CHECK_OK(kloom_kill(task));
	CHECK_EQ(kloom_join(task, NULL, soon()), -ETIME);
	put_byte(fds[1], 'x');
	CHECK_EQ(kloom_join(task, NULL, patience()), -EOWNERDEAD);
}

static void *spin_then_sleep(void *block_sigurg)
{
	sigset_t urgent;

	sigemptyset(&urgent);
	sigaddset(&urgent, SIGURG);
	if (block_sigurg)
		CHECK_OK(pthread_sigmask(SIG_BLOCK, &urgent, NULL));
	spin(NULL);
	CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &urgent, NULL));
	return sleep_shielded(NULL);
}

static void check_kill_waits_for_the_loop(bool block_sigurg)
{
	kloom_task_t task = spawn(spin_then_sleep, as_ptr(block_sigurg));

	while (!started)
		sched_yield();
	CHECK_OK(kloom_kill(task));
	CHECK_EQ(kloom_join(task, NULL, kloom_now() + 20 * MSEC), -ETIME);
	released = true;
	CHECK_EQ(kloom_join(task, NULL, patience()), -EOWNERDEAD);
	CHECK_EQ(finished, 1);
}

TASK_TEST(waits_for_a_cooperative_loop, TWO_EXECUTORS, .flags = KLOOM_COOPERATIVE)
{
	check_kill_waits_for_the_loop(false);
}

TASK_TEST(waits_for_a_loop_that_blocks_sigurg, ONE_EXECUTOR)
{
	check_kill_waits_for_the_loop(true);
}

TASK_TEST(frees_the_stack, ONE_COOPERATIVE)
{
	long before = read_field("/proc/self/status", "VmSize:");
	const size_t stack_size = 64 << 20;

	for (int i = 0; i < 200; i++)
		kill_and_join(spawn_with(ATTR(.stack_size = stack_size, .flags = KLOOM_EAGER),
					 sleep_shielded, NULL));
	CHECK_LT(read_field("/proc/self/status", "VmSize:") - before, 100 * stack_size / 1024);
}

static struct kloom_sem permits;
static _Atomic pid_t victims_id, victims_thread;

/* Without SA_ONSTACK the handler runs on the task's own stack. */
static void be_victim(void)
{
	victims_id = gettid();
	victims_thread = real_thread();
}

static void signal_victim(int flags)
{
	struct sigaction action = { .sa_handler = spin_in_handler, .sa_flags = flags };

	CHECK_SYS(sigaction(SIGUSR1, &action, NULL));
	CHECK_SYS(tgkill(getpid(), victims_id, SIGUSR1));
}

/* Nearly all of its time is spent in the library, and much of that in the list of waiters. */
static void *wait_again_and_again(void *unused)
{
	be_victim();
	while (kloom_sem_acquire(&permits, 1) == -ETIME)
		;
	return unused;
}

static void *block_in_libc(void *fd)
{
	be_victim();
	return as_ptr(getc(fdopen((int)as_int(fd), "r")));
}

TASK_TEST(in_a_signal_handler_leaves_no_waiter_behind, TWO_EXECUTORS, .slice = SHORT_SLICE)
{
	for (int i = 0; i < scaled(40); i++) {
		kloom_task_t task;

		victims_thread = started = released = 0;
		task = spawn_with(ATTR(.flags = KLOOM_BOUND), wait_again_and_again, NULL);
		AWAIT(victims_thread);
		signal_victim(i % 2 ? SA_NODEFER : 0);
		AWAIT(started);
		CHECK_OK(kloom_kill(task));
		tick(3);
		released = true;
		CHECK_EQ(kloom_join(task, NULL, patience()), -EOWNERDEAD);
		CHECK(!kloom_cond_has_waiters(&permits.released));
	}
}

TASK_TEST(waits_for_a_signal_handler_that_interrupted_libc, ONE_EXECUTOR)
{
	kloom_task_t task;
	int fds[2];

	unix_pair(fds);
	task = spawn(block_in_libc, as_ptr(fds[0]));
	AWAIT(victims_thread);
	/* A signal that came before the read would not end it. */
	await_waiters();
	signal_victim(0);
	AWAIT(started);
	CHECK_OK(kloom_kill(task));
	tick(20);
	released = true;
	CHECK_NE(kloom_join(task, NULL, patience()), -ETIME);
	CHECK_EQ(finished, 1);
	/* It takes the lock of every stream. */
	CHECK_OK(fflush(NULL));
}

static void *spin_on_known_thread(void *unused)
{
	be_victim();
	return spin(unused);
}

TASK_TEST(in_a_signal_handler_leaves_the_signal_unblocked, ONE_EXECUTOR)
{
	kloom_task_t task = spawn(spin_on_known_thread, NULL);

	AWAIT(started);
	signal_victim(0);
	AWAIT(started == 2);
	kill_and_join(task);
	AWAIT(!read_field(FORMAT("/proc/self/task/%d/status", victims_thread), "SigBlk:"));
}

TASK_TEST(before_the_start_keeps_a_task_from_running, ONE_COOPERATIVE)
{
	kill_and_join(spawn(give_back, NULL));
	CHECK_EQ(finished, 0);
}

TEST_HARNESS_MAIN
