// SPDX-License-Identifier: GPL-2.0-only
/* What a thread does to its whole process: fork, exec, exit, change user, close descriptors. */
#include <grp.h>
#include <spawn.h>
#include <sys/resource.h>

#include "posix.h"

static atomic_int flag, count;
static __thread int own;
static pthread_t forker;

static void *check_copy_of_forker(void *unused)
{
	CHECK(pthread_equal(pthread_self(), forker));
	CHECK_EQ(own, 7);
	CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2) && !is_pending(SIGUSR1));
	CHECK_EQ(gettid(), getpid());
	handle(SIGUSR2, note_signal, 0);
	CHECK_OK(pthread_kill(pthread_self(), SIGUSR2));
	CHECK_EQ(handled_here, 1);
	return nap_and_give(as_ptr(3));
}

THREAD_TEST(a_child_is_a_copy_of_the_forking_thread)
{
	forker = pthread_self();
	own = 7;
	mask_signal(SIG_BLOCK, SIGUSR1);
	CHECK_OK(raise(SIGUSR1));
	CHECK_EQ(wait_child(start_process(check_copy_of_forker, NULL)), 3);
	CHECK(is_pending(SIGUSR1));
}

static void *run_crowd(void *unused)
{
	return as_ptr(in_crowd(nap_and_give));
}

static void *fork_again(void *unused)
{
	return as_ptr(wait_child(start_process(run_crowd, NULL)));
}

THREAD_TEST(a_child_and_a_grandchild_create_threads)
{
	start_thread(stay_until, &flag);
	in_crowd(give_back);
	CHECK_EQ(wait_child(start_process(run_crowd, NULL)), CROWD * (CROWD - 1) / 2);
	CHECK_EQ(wait_child(start_process_thread(fork_again, NULL)), CROWD * (CROWD - 1) / 2);
}

TEST(main_can_fork_while_threads_wait)
{
	pthread_t thread = start_thread(stay_until, &flag);

	CHECK_EQ(fork_again(NULL), CROWD * (CROWD - 1) / 2);
	flag = 1;
	CHECK_EQ(join_thread(thread), &flag);
}

static void *keep_counting(void *unused)
{
	while (!flag) {
		count++;
		usleep(100);
	}
	return NULL;
}

static void *see_no_counting(void *unused)
{
	int before = count;

	in_thread(nap_and_give, NULL);
	return as_ptr(count != before);
}

THREAD_TEST(other_threads_do_not_run_in_the_child)
{
	start_thread(keep_counting, NULL);
	AWAIT(count);
	CHECK_OK(wait_child(start_process(see_no_counting, NULL)));
}

static void *fork_and_return(void *unused)
{
	pid_t child = CHECK_SYS(fork());

	return as_ptr(child ? wait_child(child) : 9);
}

TEST(a_child_whose_only_thread_returns_exits_with_zero)
{
	CHECK_EQ(in_thread(fork_and_return, NULL), 0);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void before_fork(void)
{
	CHECK_OK(pthread_mutex_lock(&mutex));
	own = 10 * own + 1;
}

static void in_parent(void)
{
	own = 10 * own + 2;
	CHECK_OK(pthread_mutex_unlock(&mutex));
}

static void in_child(void)
{
	own = 10 * own + 3;
	CHECK_OK(pthread_mutex_unlock(&mutex));
}

static void *lock_once(void *unused)
{
	CHECK_OK(pthread_mutex_lock(&mutex));
	count++;
	nap();
	return as_ptr(pthread_mutex_unlock(&mutex));
}

static void *lock_in_child(void *unused)
{
	CHECK_OK(in_crowd(lock_once));
	return as_ptr(own);
}

THREAD_TEST(fork_handlers_run_in_the_forker_and_free_a_contended_mutex)
{
	pthread_t threads[CROWD];

	CHECK_OK(pthread_atfork(before_fork, in_parent, in_child));
	start_crowd(threads, lock_once);
	AWAIT(count);
	CHECK_EQ(wait_child(start_process(lock_in_child, NULL)), 13);
	CHECK_EQ(own, 12);
	CHECK_OK(finish_crowd(threads));
}

/* This program, run with this argument, exits with 10 if SIGUSR1 alone is blocked. */
static char *report_mask[] = { "/proc/self/exe", "--report-mask", NULL };

static int describe_mask(void)
{
	for (int signal = 1; signal <= SIGRTMAX; signal++)
		if (is_blocked(signal) != (signal == SIGUSR1))
			return 100 + signal;
	return 10;
}

static void *exec_with_mask(void *unused)
{
	mask_signal(SIG_SETMASK, SIGUSR1);
	nap();
	return as_ptr(execv(report_mask[0], report_mask));
}

THREAD_TEST(exec_after_fork_keeps_the_mask)
{
	CHECK_EQ(wait_child(start_process(exec_with_mask, NULL)), 10);
}

TEST(exec_in_a_thread_replaces_the_process_and_keeps_the_mask)
{
	CHECK_EQ(wait_child(start_process_thread(exec_with_mask, NULL)), 10);
}

THREAD_TEST(a_failed_exec_changes_nothing)
{
	mask_signal(SIG_SETMASK, SIGUSR1);
	CHECK_FAILS(execv("/no/such/program", report_mask), ENOENT);
	CHECK_EQ(describe_mask(), 10);
	CHECK_EQ(in_thread(nap_and_give, &flag), &flag);
}

THREAD_TEST(posix_spawn_passes_the_threads_mask)
{
	pid_t child;

	mask_signal(SIG_SETMASK, SIGUSR1);
	CHECK_OK(posix_spawn(&child, report_mask[0], NULL, NULL, report_mask, environ));
	CHECK_EQ(wait_child(child), 10);
}

THREAD_TEST(vfork_passes_the_threads_mask)
{
	pid_t child;

	mask_signal(SIG_SETMASK, SIGUSR1);
	/* cppcheck-suppress vforkCalled ; programs do call it */
	child = vfork();
	if (!child) {
		execv(report_mask[0], report_mask);
		_exit(1);
	}
	CHECK_EQ(wait_child(child), 10);
	CHECK_EQ(describe_mask(), 10);
}

THREAD_TEST(system_and_popen_run_a_shell)
{
	FILE *output = popen("echo a", "r");

	CHECK(output);
	CHECK_EQ(fgetc(output), 'a');
	CHECK_OK(pclose(output));
	CHECK_EQ(system("exit 4"), W_EXITCODE(4, 0));
	CHECK(!is_blocked(SIGCHLD));
}

static void *start_child(void *unused)
{
	return as_ptr(start_process(nap_and_give, as_ptr(6)));
}

THREAD_TEST(a_child_can_be_waited_for_by_another_thread)
{
	CHECK_EQ(wait_child((pid_t)(intptr_t)in_thread(start_child, NULL)), 6);
}

static int *seen_at_exit;

static void join_at_exit(void)
{
	*seen_at_exit = own + (int)(intptr_t)in_thread(nap_and_give, as_ptr(1));
}

static void *spin(void *unused)
{
	SPIN_UNTIL(flag);
	return NULL;
}

static void *exit_among_others(void *unused)
{
	start_thread(spin, NULL);
	start_thread(stay_until, &flag);
	own = 7;
	CHECK_OK(atexit(join_at_exit));
	exit(5);
}

TEST(exit_in_a_thread_runs_handlers_there_and_ends_all_threads)
{
	seen_at_exit = shared_memory(sizeof(int));
	CHECK_EQ(wait_child(start_process_thread(exit_among_others, NULL)), 5);
	CHECK_EQ(*seen_at_exit, 8);
}

TEST(exit_in_main_waits_for_no_thread)
{
	seen_at_exit = shared_memory(sizeof(int));
	CHECK_EQ(wait_child(start_process(exit_among_others, NULL)), 5);
	CHECK_EQ(*seen_at_exit, 8);
}

static void *report_user(void *index)
{
	count++;
	if (index)
		stay_until(&flag);
	else
		spin(NULL);
	return as_ptr(geteuid() == NOBODY && getegid() == NOBODY);
}

static void *give_up_root(void *unused)
{
	pthread_t threads[CROWD];

	start_crowd(threads, report_user);
	AWAIT(count == CROWD);
	in_thread(give_back, NULL);
	CHECK_SYS(setgroups(0, NULL));
	CHECK_SYS(setgid(NOBODY));
	CHECK_SYS(setuid(NOBODY));
	CHECK_FAILS(setuid(0), EPERM);
	flag = 1;
	CHECK_EQ(finish_crowd(threads), CROWD);
	CHECK_EQ(in_crowd(report_user), CROWD);
	return NULL;
}

TEST(setuid_in_a_thread_changes_every_thread)
{
	if (geteuid())
		SKIP(return, "needs root");
	in_thread(give_up_root, NULL);
	CHECK_EQ(geteuid(), NOBODY);
}

TEST(setuid_in_main_changes_every_thread)
{
	if (geteuid())
		SKIP(return, "needs root");
	give_up_root(NULL);
}

TEST(threads_can_be_created_after_giving_up_root)
{
	if (geteuid())
		SKIP(return, "needs root");
	CHECK_SYS(setuid(NOBODY));
	CHECK_EQ(in_thread(nap_and_give, &flag), &flag);
}

static void *echo_byte(void *fd)
{
	char byte;

	CHECK_EQ(read(*(int *)fd, &byte, 1), 1);
	return as_ptr(byte);
}

static void check_threads_work(void)
{
	pthread_t thread;
	int fds[2];

	unix_pair(fds);
	thread = start_thread(echo_byte, &fds[0]);
	await_waiters();
	put_byte(fds[1], 'x');
	CHECK_EQ(join_thread(thread), 'x');
}

THREAD_TEST(threads_survive_closefrom)
{
	closefrom(3);
	CHECK_EQ(dup(2), 3);
	check_threads_work();
}

THREAD_TEST(threads_survive_close_range)
{
	CHECK_SYS(close_range(3, ~0u, 0));
	check_threads_work();
}

THREAD_TEST(threads_survive_closing_each_descriptor)
{
	for (int fd = 3; fd < 1100; fd++)
		close(fd);
	check_threads_work();
}

THREAD_TEST(threads_survive_dup2_onto_each_descriptor)
{
	struct rlimit limit;

	CHECK_SYS(getrlimit(RLIMIT_NOFILE, &limit));
	for (int fd = 3; fd < 1100 && fd < (int)limit.rlim_cur; fd++) {
		CHECK_EQ(dup2(2, fd), fd);
		CHECK_SYS(close(fd));
	}
	check_threads_work();
}

TEST(a_thread_takes_no_low_descriptor)
{
	closefrom(3);
	in_thread(nap_and_give, NULL);
	CHECK_EQ(dup(2), 3);
	CHECK_EQ(dup(2), 4);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], report_mask[1]))
		return describe_mask();
	return run_cases(argc, argv);
}
