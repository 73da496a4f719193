// SPDX-License-Identifier: GPL-2.0-only
/* What happens to the process as a whole while it has many threads: forks, ends, locked memory. */
#include <dlfcn.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "connections.h"
#include "kernel_threads.h"

/* Forks among threads that come and go */

static atomic_int stop;

static void *create_until_stopped(void *unused)
{
	while (!stop)
		in_thread(give_back, NULL);
	return NULL;
}

static void *create_a_thread(void *unused)
{
	alarm(case_seconds() / 2);
	return in_thread(give_back, NULL);
}

static void *load_a_library(void *unused)
{
	void *library;

	alarm(case_seconds() / 2);
	library = dlopen("libanl.so.1", RTLD_NOW);
	CHECK(library);
	return as_ptr(dlclose(library));
}

static void *fork_among_creators(void *child)
{
	pthread_t creators[2];

	for (int i = 0; i < 2; i++)
		creators[i] = start_thread(create_until_stopped, NULL);
	for (int i = 0; i < 10; i++) {
		usleep(100 + 20 * i);
		CHECK_OK(wait_child(start_process((thread_fn)child, NULL)));
	}
	stop = 1;
	for (int i = 0; i < 2; i++)
		join_thread(creators[i]);
	return NULL;
}

TEST(a_child_of_main_can_create_a_thread_whatever_the_others_were_doing)
{
	fork_among_creators(create_a_thread);
}

TEST(a_child_of_a_thread_can_create_a_thread_whatever_the_others_were_doing)
{
	in_thread(fork_among_creators, create_a_thread);
}

TEST(a_child_can_load_a_library_whatever_the_others_were_doing)
{
	fork_among_creators(load_a_library);
}

static void *have_many_waiters(void *unused)
{
	struct idlers *idlers;

	CHECK_EQ(kernel_threads(), 1);
	CHECK_EQ(gettid(), getpid());
	idlers = start_idlers(2 * FEW_THREADS, give_back);
	expect_few_threads();
	return as_ptr(dismiss(idlers));
}

THREAD_TEST(a_child_of_a_thread_has_one_thread_and_then_few)
{
	CHECK_OK(wait_child(start_process(have_many_waiters, NULL)));
}

/* Ends */

#define WAITERS 40

static int ours[WAITERS], theirs[WAITERS];
static atomic_int entered;

static void *wait_on_socket(void *index)
{
	int fd = theirs[(intptr_t)index], epoll = CHECK_SYS(epoll_create1(EPOLL_CLOEXEC));
	struct epoll_event event = { .events = EPOLLIN };
	char byte;

	CHECK_SYS(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
	entered++;
	switch ((intptr_t)index % 4) {
	case 0:
		FAIL("read gave %zd", read(fd, &byte, 1));
	case 1:
		FAIL("recv gave %zd", recv(fd, &byte, 1, MSG_WAITALL));
	case 2:
		FAIL("poll gave %d", poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, -1));
	default:
		FAIL("epoll_wait gave %d", epoll_wait(epoll, &event, 1, -1));
	}
}

static void *exit_now(void *unused)
{
	exit(7);
}

static void *be_killed(void *unused)
{
	return as_ptr(kill(getpid(), SIGKILL));
}

/* The shell stops itself, so that its sockets can be looked at while it lives. */
static void *exec_now(void *unused)
{
	execl("/bin/sh", "sh", "-c", "kill -STOP $$; exit 7", NULL);
	FAIL("exec: %s", strerror(errno));
}

static pid_t start_ending(thread_fn end, bool in_main)
{
	pid_t child;

	for (int i = 0; i < WAITERS; i++) {
		int fds[2];

		CHECK_SYS(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds));
		ours[i] = fds[0];
		theirs[i] = fds[1];
	}
	child = CHECK_SYS(fork());
	for (int i = 0; i < WAITERS; i++)
		close(child ? theirs[i] : ours[i]);
	if (child)
		return child;
	for (int i = 0; i < WAITERS; i++)
		start_small(wait_on_socket, as_ptr(i));
	AWAIT(entered == WAITERS);
	await_waiters();
	_exit((intptr_t)(in_main ? end(NULL) : in_thread(end, NULL)));
}

static void expect_sockets_closed(void)
{
	char byte;

	for (int i = 0; i < WAITERS; i++) {
		CHECK_EQ(recv(ours[i], &byte, 1, MSG_DONTWAIT), 0);
		close(ours[i]);
	}
}

TEST(the_sockets_of_waiters_are_closed_once_an_exit_is_reaped)
{
	for (int in_main = 0; in_main < 2; in_main++) {
		CHECK_EQ(wait_child(start_ending(exit_now, in_main)), 7);
		expect_sockets_closed();
	}
}

TEST(the_sockets_of_waiters_are_closed_once_a_kill_is_reaped)
{
	CHECK_EQ(wait_child(start_ending(be_killed, true)), 128 + SIGKILL);
	expect_sockets_closed();
}

TEST(the_sockets_of_waiters_are_closed_once_an_exec_is_done)
{
	for (int in_main = 0; in_main < 2; in_main++) {
		pid_t child = start_ending(exec_now, in_main);
		int status;

		CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
		CHECK(WIFSTOPPED(status));
		CHECK_SYS(kill(child, SIGCONT));
		expect_sockets_closed();
		CHECK_EQ(wait_child(child), 7);
	}
}

/* Descriptors */

TEST(threads_take_no_descriptor)
{
	int before = count_descriptors();
	struct idlers *idlers = start_idlers(CROWD, give_back);

	CHECK_EQ(count_descriptors(), before);
	dismiss(idlers);
}

TEST(the_first_thread_needs_no_free_descriptor)
{
	CHECK_SYS(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, 3 }));
	CHECK_FAILS(dup(STDERR_FILENO), EMFILE);
	CHECK_OK(dismiss(start_idlers(CROWD, give_back)));
}

/* Locked memory */

static long locked_kib(void)
{
	struct text status;

	CHECK(read_thread_file(getpid(), "status", &status));
	return atol(strstr(status.bytes, "VmLck:") + strlen("VmLck:"));
}

static void *is_stack_resident(void *unused)
{
	size_t page = getpagesize();
	uintptr_t untouched = ((uintptr_t)__builtin_frame_address(0) - (64 << 10)) & -page;
	unsigned char resident = 0;

	CHECK_SYS(mincore((void *)untouched, page, &resident));
	return as_ptr(resident & 1);
}

/* An ordinary user's default limit. */
#define LOCKABLE (8 << 20)

static bool limit_locking(void)
{
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ LOCKABLE, LOCKABLE }))
		return false;
	proc_folder();
	/* Root has no limit. */
	if (!geteuid())
		CHECK_SYS(setuid(NOBODY));
	return true;
}

TEST(mlockall_before_the_first_thread_fits_a_users_limit_and_locks_stacks)
{
	struct idlers *idlers;

	NEEDS(limit_locking(), "may not lock 8 MiB");
	CHECK_SYS(mlockall(MCL_CURRENT | MCL_FUTURE));
	idlers = start_idlers(FEW_THREADS + 1, is_stack_resident);
	expect_few_threads();
	CHECK_EQ(dismiss(idlers), FEW_THREADS + 1);
}

TEST(mlockall_among_waiters_fits_a_users_limit_and_locks_their_stacks)
{
	struct idlers *idlers;

	NEEDS(limit_locking(), "may not lock 8 MiB");
	idlers = start_idlers(CROWD, is_stack_resident);
	CHECK_SYS(mlockall(MCL_CURRENT));
	CHECK_GT(locked_kib(), CROWD * 128);
	CHECK_EQ(dismiss(idlers), CROWD);
	CHECK_SYS(munlockall());
	CHECK_EQ(locked_kib(), 0);
}

TEST_HARNESS_MAIN
