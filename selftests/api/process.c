// SPDX-License-Identifier: GPL-2.0-only
/* fork, exec, exit and setuid in a runtime, and what its threads and children inherit. */
#include <spawn.h>

#include "lib/load.h"

static void *exit_at_once(void *unused)
{
	spawn(load_run, unused);
	load_await_progress();
	exit(42);
}

TEST(exit_from_a_task_ends_the_process)
{
	pid_t child;

	load_prepare();
	child = fork_child();
	if (!child)
		_exit((int)as_int(run(NULL, exit_at_once, NULL)));
	CHECK_EQ(wait_child(child), 42);
	await_module_unused();
}

static void *exec_shell(void *unused)
{
	spawn(load_run, unused);
	load_await_progress();
	execl("/bin/sh", "sh", "-c", "kill -STOP $$; exit 42", NULL);
	FAIL("exec: %s", strerror(errno));
}

TEST(exec_from_a_task_leaves_the_runtime_behind)
{
	pid_t child;
	int status;

	load_prepare();
	child = fork_child();
	if (!child)
		_exit((int)as_int(run(NULL, exec_shell, NULL)));
	CHECK_SYS(waitpid(child, &status, WUNTRACED));
	CHECK(WIFSTOPPED(status));
	await_module_unused();
	CHECK_SYS(kill(child, SIGCONT));
	CHECK_EQ(wait_child(child), 42);
}

static int lifeline[2];

/* The forked child keeps the runtime's mappings, and with them the device, until the case ends. */
static void *fork_then_exec(void *listener)
{
	spawn_eager(await_connection, listener);
	if (!CHECK_SYS(fork())) {
		close((int)as_int(listener));
		_exit((int)read(lifeline[0], &(char){ 0 }, 1));
	}
	execl("/bin/sh", "sh", "-c", "kill -STOP $$", NULL);
	FAIL("exec: %s", strerror(errno));
}

TEST(exec_closes_an_awaited_listener_though_a_forked_child_lives)
{
	struct sockaddr_in address;
	int listener = tcp_listener(&address), successor = tcp_socket(), status;
	pid_t child;

	CHECK_SYS(pipe(lifeline));
	child = fork_child();
	if (!child) {
		close(lifeline[1]);
		_exit((int)as_int(run(CONFIG(STEPWISE), fork_then_exec, as_ptr(listener))));
	}
	close(listener);
	CHECK_SYS(waitpid(child, &status, WUNTRACED));
	CHECK(WIFSTOPPED(status));
	AWAIT(bind(successor, (struct sockaddr *)&address, sizeof(address)) == 0);

	close(lifeline[1]);
	CHECK_SYS(kill(child, SIGKILL));
	wait_child(child);
	await_module_unused();
}

static void check_calls_fail_in_child(kloom_task_t reader, int fd)
{
	int ended = finished;

	CHECK_LT(kloom_spawn(NULL, NULL, give_back, NULL), 0);
	CHECK_LT(kloom_yield(), 0);
	CHECK_LT(kloom_bind(), 0);
	CHECK_LT(kloom_sleep(3600 * SEC), 0);
	CHECK_LT(read_byte(fd, KLOOM_NEVER), 0);
	CHECK_LT(kloom_write(fd, "x", 1, KLOOM_NEVER), 0);
	CHECK_LT(kloom_wait_fd(fd, POLLOUT, KLOOM_NEVER), 0);
	CHECK_LT(kloom_join(reader, NULL, KLOOM_NEVER), 0);
	CHECK_LT(kloom_cancel(reader), 0);
	CHECK_LT(kloom_kill(reader), 0);
	CHECK_LT(kloom_detach(reader), 0);
	kloom_close(fd);
	compute(3 * MSEC);
	usleep(1000);
	CHECK_EQ(count_threads(), 1);
	CHECK_EQ(finished, ended);
}

TASK_TEST(child_of_a_task_runs_no_tasks_and_harms_none, TWO_EXECUTORS)
{
	kloom_task_t busy, reader;
	int fds[2];

	load_prepare();
	busy = spawn(load_run, NULL);
	unix_pair(fds);
	reader = spawn_eager(await_byte, as_ptr(fds[0]));
	for (int i = 0; i < scaled(10); i++) {
		pid_t child = CHECK_SYS(fork());

		if (!child) {
			check_calls_fail_in_child(reader, fds[0]);
			_exit(0);
		}
		CHECK_EQ(wait_child(child), 0);
		load_await_progress();
	}
	put_byte(fds[1], 'x');
	CHECK_EQ(join(reader), 'x');
	load->stop = true;
	join(busy);
}

static void *fork_and_return(void *unused)
{
	(void)unused;
	return as_ptr(CHECK_SYS(fork()));
}

TASK_TEST(child_that_returns_from_its_task_ends, DEFAULT_CONFIG)
{
	pid_t child = (pid_t)join(spawn(fork_and_return, NULL));

	CHECK_GT(child, 0);
	CHECK_LT(wait_child(child), 128);
}

static void *count_up(void *unused)
{
	(void)unused;
	tick(1);
	return as_ptr(join_all(spawn_many(5, give_back), 5));
}

static void check_child_runs_its_own(void)
{
	pid_t child = fork_child();

	if (!child)
		_exit((int)as_int(run(NULL, count_up, NULL)));
	CHECK_EQ(wait_child(child), 0 + 1 + 2 + 3 + 4);
}

TEST(child_forked_before_or_after_can_start_a_runtime)
{
	check_child_runs_its_own();
	run(NULL, count_up, NULL);
	check_child_runs_its_own();
}

static void *run_own_child(void *index)
{
	int code = 10 + (int)as_int(index), status;
	char *command = FORMAT("echo %d; exit %d", code, code);
	char *argv[] = { "sh", "-c", FORMAT("exit %d", code), NULL };
	char line[16];
	FILE *output;
	pid_t child;

	switch (code % 3) {
	case 0:
		status = system(argv[2]);
		break;
	case 1:
		output = popen(command, "r");
		CHECK(output && fgets(line, sizeof(line), output));
		CHECK_EQ(strtol(line, NULL, 10), code);
		status = pclose(output);
		break;
	default:
		CHECK_OK(posix_spawn(&child, "/bin/sh", NULL, NULL, argv, environ));
		CHECK_SYS(waitpid(child, &status, 0));
	}
	CHECK_EQ(status, W_EXITCODE(code, 0));
	return NULL;
}

TASK_TEST(system_popen_and_posix_spawn_each_get_their_own_status, ONE_EXECUTOR)
{
	join_all(spawn_many(9, run_own_child), 9);
}

/* The signal mask, the ignored signals and the CPU set of a child. */
static void describe_child(char *text, int size)
{
	char *argv[] = { "grep", "-E", "^(SigBlk|SigIgn|Cpus_allowed):", "/proc/self/status",
			 NULL };
	posix_spawn_file_actions_t actions;
	int output[2];
	pid_t child;

	CHECK_SYS(pipe2(output, O_CLOEXEC));
	CHECK_OK(posix_spawn_file_actions_init(&actions));
	CHECK_OK(posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO));
	CHECK_OK(posix_spawnp(&child, argv[0], &actions, NULL, argv, environ));
	CHECK_EQ(wait_child(child), 0);
	CHECK_GT(read(output[0], text, size - 1), 0);
	posix_spawn_file_actions_destroy(&actions);
}

static struct {
	sigset_t mask;
	cpu_set_t cpus;
	char child[256];
} caller;

static void *check_thread_inherits(void *unused)
{
	cpu_set_t cpus;
	sigset_t mask;

	CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
	for (int signal = 1; signal < NSIG; signal++)
		CHECK_EQ(sigismember(&mask, signal), sigismember(&caller.mask, signal));
	CHECK_SYS(sched_getaffinity(0, sizeof(cpus), &cpus));
	CHECK(CPU_EQUAL(&cpus, &caller.cpus));
	return unused;
}

static void *check_inheritance(void *unused)
{
	char child[256] = "";

	/* Neither a preemption nor a write that fends off SIGPIPE leaves a trace. */
	compute(3 * MSEC);
	CHECK_EQ(kloom_write(CHECK_SYS(open("/dev/null", O_WRONLY)), "x", 1, patience()), 1);
	check_thread_inherits(unused);
	join_thread(start_thread(check_thread_inherits, NULL));
	describe_child(child, sizeof(child));
	CHECK_STREQ(child, caller.child);
	return NULL;
}

static void *check_inheritance_on_many_threads(void *unused)
{
	join_all(spawn_many(4, check_inheritance), 4);
	return unused;
}

static void check_run_passes_on_its_callers_state(void)
{
	sigset_t with_sigurg;

	CHECK_OK(pthread_sigmask(SIG_SETMASK, &caller.mask, NULL));
	CHECK_SYS(sched_setaffinity(0, sizeof(caller.cpus), &caller.cpus));
	memset(caller.child, 0, sizeof(caller.child));
	describe_child(caller.child, sizeof(caller.child));

	with_sigurg = caller.mask;
	sigaddset(&with_sigurg, SIGURG);
	CHECK_OK(pthread_sigmask(SIG_SETMASK, &with_sigurg, NULL));
	run(CONFIG(TWO_EXECUTORS), check_inheritance_on_many_threads, NULL);
	sigaddset(&caller.mask, SIGURG);
	check_thread_inherits(NULL);
	sigdelset(&caller.mask, SIGURG);
}

TEST(threads_and_children_get_the_callers_mask_and_cpus)
{
	signal(SIGPIPE, SIG_DFL);
	CHECK_SYS(sched_getaffinity(0, sizeof(caller.cpus), &caller.cpus));
	check_run_passes_on_its_callers_state();

	signal(SIGPIPE, SIG_IGN);
	sigaddset(&caller.mask, SIGUSR1);
	if (CPU_COUNT(&caller.cpus) > 1)
		CPU_CLR(0, &caller.cpus);
	check_run_passes_on_its_callers_state();
}

static void *check_user(void *unused)
{
	CHECK_EQ(getuid(), NOBODY);
	usleep(20 * 1000);
	return unused;
}

TASK_TEST(setuid_reaches_every_thread, ONE_EXECUTOR)
{
	kloom_task_t busy, blocked;
	pid_t threads[256];
	int fds[2], count;

	if (geteuid())
		skip("only root may change user");
	load_prepare();
	busy = spawn(load_run, NULL);
	unix_pair(fds);
	blocked = spawn(block_for_byte, as_ptr(fds[0]));
	load_await_progress();
	CHECK_SYS(setuid(NOBODY));

	load_await_progress();
	join_all(spawn_many(30, check_user), 30);
	count = list_threads(getpid(), threads, ARRAY_SIZE(threads));
	for (int i = 0; i < count; i++) {
		struct stat owner;

		if (!stat(FORMAT("/proc/self/task/%d", threads[i]), &owner) &&
		    owner.st_uid != NOBODY)
			CHECK_EQ(thread_status(threads[i]).state, 'X');
	}
	put_byte(fds[1], 'x');
	CHECK_EQ(join(blocked), 'x');
	load->stop = true;
	join(busy);
}

/* The first setuid(0) may change only the effective user. A second would change all three. */
TASK_TEST(setuid_acts_once_on_the_callers_thread, ONE_EXECUTOR)
{
	uid_t real, effective, saved;

	if (geteuid())
		skip("only root may change user");
	CHECK_SYS(setresuid(NOBODY, NOBODY, 0));
	CHECK_SYS(setuid(0));
	CHECK_SYS(getresuid(&real, &effective, &saved));
	CHECK_EQ(real, NOBODY);
	CHECK_EQ(effective, 0);
	CHECK_SYS(setuid(NOBODY));
	CHECK_EQ(setuid(0), -1);
	CHECK_EQ(errno, EPERM);
}

TEST_HARNESS_MAIN
