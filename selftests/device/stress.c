// SPDX-License-Identifier: GPL-2.0-only
/*
 * Busy runtimes are stopped, frozen, traced and moved, and then ended in every way there is. The
 * kernel must stay silent and the module must come free. KLOOM_TEST_SEED picks other rounds, and
 * KLOOM_TEST_ROUNDS more of them.
 */
/* vm: --cpus 4 --mem 4096 */
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "lib/load.h"

enum ending {
	RETURN,
	KILL,
	KILL_STOPPED,
	KILL_FROZEN,
	EXIT,
	EXEC,
	THREAD_EXEC,
	THREAD_EXIT,
	ENDINGS
};

static unsigned int seed;
static atomic_bool *time_to_end;

static void *exec_true(void *unused)
{
	(void)unused;
	load_is_in_exec = true;
	execl("/bin/true", "true", NULL);
	FAIL("exec: %s", strerror(errno));
}

static void *exit_thread(void *unused)
{
	syscall(SYS_exit, 0);
	return unused;
}

static void *run_until_ending(void *ending)
{
	spawn(load_run, NULL);
	while (!*time_to_end && !load->stop)
		nap();

	switch (as_int(ending)) {
	case EXIT:
		_exit(0);
	case EXEC:
		return exec_true(NULL);
	case THREAD_EXEC:
		return as_ptr(join_thread(start_thread(exec_true, NULL)));
	case THREAD_EXIT:
		for (int i = 0; i < 3; i++)
			spawn_with(ATTR(.flags = i ? 0 : KLOOM_BOUND), exit_thread, NULL);
	}
	return NULL;
}

static void pause_randomly(void)
{
	if (random_below(&seed, 2))
		usleep(random_below(&seed, 3000) * slowdown());
	else
		block_thread(random_below(&seed, 3000) * slowdown());
}

static pid_t pick_thread(pid_t victim)
{
	pid_t threads[64];
	int count = list_threads(victim, threads, ARRAY_SIZE(threads));

	return threads[random_below(&seed, count)];
}

static void stop_for_a_while(pid_t victim)
{
	stop_process(victim);
	pause_randomly();
	CHECK_SYS(kill(victim, SIGCONT));
}

static void freeze_for_a_while(pid_t victim)
{
	(void)victim;
	freeze_cgroup(true);
	freeze_cgroup(false);
}

/* Gives the signal that the thread was about to get, 0 for none, or -1 if it has ended. */
static int await_trace_stop(pid_t thread)
{
	int status;

	CHECK_SYS(waitpid(thread, &status, __WALL));
	if (!WIFSTOPPED(status))
		return -1;
	return status >> 16 || (WSTOPSIG(status) & 0x7f) == SIGTRAP ? 0 : WSTOPSIG(status);
}

/* As strace does. A thread may end at any time. */
static void trace_a_thread(pid_t victim)
{
	pid_t thread = pick_thread(victim);
	int steps = random_below(&seed, 8), signal;

	if (ptrace(PTRACE_SEIZE, thread, NULL, PTRACE_O_TRACESYSGOOD))
		return;
	for (;;) {
		ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
		signal = await_trace_stop(thread);
		if (signal < 0 || !steps--)
			break;
		CHECK_SYS(ptrace(PTRACE_SYSCALL, thread, NULL, as_ptr(signal)));
		pause_randomly();
	}
	if (signal >= 0)
		CHECK_SYS(ptrace(PTRACE_DETACH, thread, NULL, as_ptr(signal)));
}

static void move_a_thread(pid_t victim)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(random_below(&seed, count_cpus()), &one);
	sched_setaffinity(pick_thread(victim), sizeof(one), &one);
}

static void send_sigurg(pid_t victim)
{
	tgkill(victim, pick_thread(victim), SIGURG);
}

static pid_t start_victim(enum ending ending)
{
	const struct kloom_config config = {
		.executors = 1 + random_below(&seed, 6),
		.slice = random_below(&seed, 2) ? SHORT_SLICE * slowdown() : 0,
		.flags = random_below(&seed, 4) ? 0 : KLOOM_PIN,
	};
	pid_t victim;

	memset(load, 0, sizeof(*load));
	*time_to_end = false;
	victim = fork_child();
	if (!victim) {
		cgroup_enter();
		_exit((int)as_int(run(&config, run_until_ending, as_ptr(ending))));
	}
	return victim;
}

static void end_victim(pid_t victim, enum ending ending)
{
	bool killed = ending != RETURN && ending != EXIT && ending != EXEC && ending != THREAD_EXEC;

	if (ending == KILL_STOPPED)
		stop_process(victim);
	if (ending == KILL_FROZEN)
		freeze_cgroup(true);
	load->stop = ending == RETURN;
	*time_to_end = true;
	if (ending == THREAD_EXIT)
		usleep(20 * 1000 * slowdown());
	if (killed)
		CHECK_SYS(kill(victim, SIGKILL));
	CHECK_EQ(wait_child(victim), killed ? 128 + SIGKILL : 0);
	freeze_cgroup(false);
}

static void run_round(enum ending ending)
{
	static void (*const disturbances[])(pid_t victim) = {
		stop_for_a_while, freeze_for_a_while, trace_a_thread, move_a_thread, send_sigurg,
	};
	pid_t victim = start_victim(ending);

	load_await_progress();
	for (int i = 0; i < 6; i++) {
		disturbances[random_below(&seed, ARRAY_SIZE(disturbances))](victim);
		pause_randomly();
	}
	load_await_progress();
	pause_randomly();
	end_victim(victim, ending);
}

static void prepare(void)
{
	seed = random_seed(0);
	ksft_print_msg("KLOOM_TEST_SEED=%ld\n", env_number("KLOOM_TEST_SEED", 1));
	fflush(stdout);
	load_prepare();
	time_to_end = shared_memory(sizeof(*time_to_end));
}

CGROUP_FIXTURE(stress, "+pids");

TEST_F_TIMEOUT(stress, disturbed_runtime_goes_on_and_ends_cleanly, 120)
{
	long rounds = env_number("KLOOM_TEST_ROUNDS", ENDINGS + scaled(ENDINGS));

	prepare();
	for (int round = 0; round < rounds; round++)
		run_round(round % ENDINGS);
	await_module_unused();
}

TEST_F(stress, runtime_killed_as_it_starts_leaves_nothing)
{
	prepare();
	for (int round = 0; round < 5 + scaled(40); round++) {
		pid_t victim = start_victim(KILL);

		usleep(random_below(&seed, 20000) * slowdown());
		end_victim(victim, KILL);
	}
	await_module_unused();
}

TEST_HARNESS_MAIN
