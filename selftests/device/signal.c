// SPDX-License-Identifier: GPL-2.0-only
/* The program's own signals, and being stopped, frozen and suspended. */
#include <sys/signalfd.h>

#include "lib/load.h"

static atomic_int handled;

static void count_signal(int signal)
{
	(void)signal;
	handled++;
}

static void *read_signal(void *fd)
{
	struct signalfd_siginfo info;

	CHECK_EQ(kloom_read((int)as_int(fd), &info, sizeof(info), patience()), sizeof(info));
	return as_ptr(info.ssi_signo);
}

static void *receive_sigterms(void *fd)
{
	kloom_task_t busy = spawn(load_run, NULL);

	for (int i = 0; i < scaled(40); i++) {
		kloom_task_t reader = spawn(read_signal, fd);

		tick(i % 2);
		CHECK_SYS(kill(getpid(), SIGTERM));
		CHECK_EQ(join(reader), SIGTERM);
	}
	load->stop = true;
	return as_ptr(join(busy));
}

TEST(blocked_signal_arrives_through_a_signalfd)
{
	sigset_t signals;

	load_prepare();
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &signals, NULL));
	run(CONFIG(TWO_EXECUTORS), receive_sigterms, as_ptr(CHECK_SYS(signalfd(-1, &signals, 0))));
}

static void await_preemptions(void)
{
	uint64_t before = stats().preemptions;

	AWAIT(stats().preemptions > before + 10);
}

static void *send_one_sigurg(void *wanted)
{
	kloom_task_t *spinners = spawn_many(3, spin);

	await_preemptions();
	CHECK_EQ(handled, 0);
	CHECK_SYS(kill(getpid(), SIGURG));
	AWAIT(handled == as_int(wanted));
	await_preemptions();
	CHECK_EQ(handled, wanted);
	released = true;
	return as_ptr(join_all(spinners, 3));
}

TEST(sigurg_handler_gets_only_the_programs_own_signals)
{
	signal(SIGURG, count_signal);
	run(CONFIG(ONE_EXECUTOR), send_one_sigurg, as_ptr(1));
	CHECK_EQ(signal(SIGURG, SIG_DFL), count_signal);
}

static void count_signal_with_info(int signal, siginfo_t *info, void *context)
{
	CHECK(context && info->si_code == SI_USER && info->si_pid == getpid());
	count_signal(signal);
}

TEST(sigurg_handler_gets_its_siginfo)
{
	struct sigaction action = { .sa_sigaction = count_signal_with_info,
				    .sa_flags = SA_SIGINFO };

	CHECK_SYS(sigaction(SIGURG, &action, NULL));
	run(CONFIG(ONE_EXECUTOR), send_one_sigurg, as_ptr(1));
}

TEST(sigurg_may_have_been_ignored)
{
	signal(SIGURG, SIG_IGN);
	run(CONFIG(ONE_EXECUTOR), send_one_sigurg, as_ptr(0));
	CHECK_EQ(signal(SIGURG, SIG_DFL), SIG_IGN);
}

/*
 * The handler runs on whichever stack the thread is on. On a parked task's stack, it would wreck
 * that task.
 */
static void scribble_on_stack(int signal)
{
	char scratch[2048];

	explicit_bzero(scratch, sizeof(scratch));
	count_signal(signal);
}

static void *signal_every_thread(void *unused)
{
	while (!released) {
		pid_t threads[64];
		int count = list_threads(getpid(), threads, ARRAY_SIZE(threads));

		for (int i = 0; i < count; i++)
			tgkill(getpid(), threads[i], SIGUSR1);
		nap();
	}
	return unused;
}

static void *wait_through_signals(void *unused)
{
	struct sockaddr_in address;
	int listener = tcp_listener(&address), pipe_ends[2];
	kloom_task_t busy = spawn(load_run, NULL);
	pthread_t sender = start_thread(signal_every_thread, NULL);

	CHECK_SYS(pipe(pipe_ends));
	while (handled < scaled(400)) {
		int64_t deadline = soon();

		CHECK_EQ(kloom_accept(listener, NULL, NULL, deadline), -ETIME);
		CHECK_GE(kloom_now(), deadline);
		CHECK_EQ(read_byte(pipe_ends[0], soon()), -ETIME);
		CHECK_EQ(kloom_join(busy, NULL, soon()), -ETIME);
	}
	load_await_progress();
	released = load->stop = true;
	join_thread(sender);
	join(busy);
	return unused;
}

TEST(handlers_neither_interrupt_waits_nor_harm_stacks)
{
	/* No SA_RESTART */
	CHECK_SYS(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = scribble_on_stack }, NULL));
	load_prepare();
	run(CONFIG(.executors = 4), wait_through_signals, NULL);
}

static sigjmp_buf way_out;
static _Atomic pid_t spinning_thread, spinning_id;

static void jump_out(int signal)
{
	siglongjmp(way_out, signal);
}

static void *spin_until_signal(void *unused)
{
	if (!sigsetjmp(way_out, 1)) {
		spinning_thread = real_thread();
		spinning_id = gettid();
		spin(unused);
	}
	/* It is still a task like any other: it can be preempted, and can wait. */
	spawn(give_back, NULL);
	while (finished < started)
		;
	return as_ptr(kloom_sleep(MSEC));
}

TASK_TEST(handler_may_jump_out_of_a_preempted_shared_task, ONE_EXECUTOR, .flags = KLOOM_SHARED_TLS)
{
	signal(SIGUSR1, jump_out);
	for (int i = 1; i <= 3; i++) {
		kloom_task_t task = spawn(spin_until_signal, NULL);

		AWAIT(started == i && thread_status(spinning_thread).state == 'S');
		CHECK_SYS(tgkill(getpid(), spinning_thread, SIGUSR1));
		CHECK_OK(join(task));
	}
}

TASK_TEST(handler_may_jump_out_of_a_preempted_default_task, ONE_EXECUTOR, .flags = KLOOM_OWN_TLS)
{
	signal(SIGUSR1, jump_out);
	for (int i = 1; i <= 3; i++) {
		kloom_task_t task = spawn(spin_until_signal, NULL);

		AWAIT(started == i);
		CHECK_SYS(tgkill(getpid(), spinning_id, SIGUSR1));
		CHECK_OK(join(task));
	}
}

TEST(fatal_signal_ends_the_process)
{
	pid_t child = load_start_child(NULL);

	CHECK_SYS(kill(child, SIGTERM));
	CHECK_EQ(wait_child(child), 128 + SIGTERM);
	await_module_unused();
}

static void check_load_stands_still(void)
{
	long before = load->rounds[0];

	nap();
	CHECK_EQ(load->rounds[0], before);
}

TEST(stop_and_continue_lose_no_wait)
{
	pid_t child = load_start_child(NULL);

	for (int i = 0; i < scaled(10); i++) {
		stop_process(child);
		check_load_stands_still();
		CHECK_SYS(kill(child, SIGCONT));
		load_await_progress();
	}
	load_finish_child(child);
}

CGROUP_FIXTURE(cgroup, "+pids");

TEST_F(cgroup, freeze_loses_no_wait)
{
	pid_t child = load_start_child(NULL);

	write_file(CGROUP "/cgroup.procs", FORMAT("%d", child));
	for (int i = 0; i < scaled(10); i++) {
		freeze_cgroup(true);
		check_load_stands_still();
		freeze_cgroup(false);
		load_await_progress();
	}
	load_finish_child(child);
}

/* The kernel's own test mode: it freezes every process as for a suspend, then thaws them. */
TEST(suspend_loses_no_wait)
{
	pid_t child = load_start_child(NULL);

	write_file("/sys/module/suspend/parameters/pm_test_delay", "0");
	write_file("/sys/power/pm_test", "freezer");
	for (int i = 0; i < scaled(3); i++) {
		write_file("/sys/power/state", "freeze");
		load_await_progress();
	}
	write_file("/sys/power/pm_test", "none");
	load_finish_child(child);
}

TEST_HARNESS_MAIN
