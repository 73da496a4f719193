// SPDX-License-Identifier: GPL-2.0-only
/* That the module does the waiting, and how its waits hold on to files. */
/* quick: 6.1/1 6.12/2 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "lib/system.h"
#include "lib/tasks.h"

#define HANDFUL (8 + 2 * count_cpus()) /* of threads */
#define PAIRS 500
#define CONNECTIONS 1000
#define ROUNDS 100 /* of two messages */

static int pairs[CONNECTIONS][2];

static void *converse(void *index)
{
	int fd = pairs[as_int(index) / 2][as_int(index) % 2];

	started++;
	for (int round = 0; round < scaled(ROUNDS); round++) {
		CHECK_EQ(read_byte(fd, KLOOM_NEVER), 'x');
		CHECK_EQ(kloom_write(fd, "x", 1, KLOOM_NEVER), 1);
	}
	return NULL;
}

/* From here on, a wait for descriptors by any other means than the module's ends the process. */
static void forbid_polling(void)
{
	static const unsigned int calls[] = {
		SYS_epoll_create1,  SYS_epoll_ctl, SYS_epoll_pwait,
		SYS_io_uring_setup, SYS_ppoll,	   SYS_pselect6,
#ifdef SYS_poll
		SYS_poll,	    SYS_select,
#endif
	};
	struct sock_filter code[2 * ARRAY_SIZE(calls) + 2] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	};
	struct sock_filter *next = code + 1;

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		*next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, calls[i], 0, 1);
		*next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
	}
	*next = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	CHECK_SYS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
			&(struct sock_fprog){ ARRAY_SIZE(code), code }));
}

/* Those that the process makes by going to sleep, not those that others force on it. */
static long thread_switches(void)
{
	struct rusage usage;

	CHECK_SYS(getrusage(RUSAGE_SELF, &usage));
	return usage.ru_nvcsw;
}

static void *hold_conversations(void *unused)
{
	kloom_task_t *tasks = spawn_many(2 * PAIRS, converse);
	long messages = 2L * PAIRS * scaled(ROUNDS), before;

	/* While tasks start, page faults can block and make for more threads. */
	AWAIT(started == 2 * PAIRS && count_threads() <= HANDFUL);
	before = thread_switches();
	for (int i = 0; i < PAIRS; i++)
		put_byte(pairs[i][0], 'x');
	join_all(tasks, 2 * PAIRS);
	CHECK_GT(stats().switches, messages / 4);
	CHECK_LT(thread_switches() - before, messages / 10);
	CHECK_LE(count_threads(), HANDFUL);
	return unused;
}

TEST(thousand_tasks_converse_without_epoll_or_thread_switches)
{
	allow_descriptors(4 * PAIRS);
	for (int i = 0; i < PAIRS; i++)
		unix_pair(pairs[i]);
	forbid_polling();
	run(CONFIG(.slice = 10 * MSEC * slowdown()), hold_conversations, NULL);
}

static void *read_pair(void *index)
{
	return await_byte(as_ptr(pairs[as_int(index) / 2][as_int(index) % 2]));
}

/* Whether no thread of @process ran, or waited for I/O, for this long. */
static bool stays_asleep(pid_t process, unsigned int seconds)
{
	clockid_t cpu_clock;
	int64_t before;

	CHECK_OK(clock_getcpuclockid(process, &cpu_clock));
	before = clock_ns(cpu_clock);
	sleep(seconds);
	/* Only a sleep in state S stays out of the load average. */
	return clock_ns(cpu_clock) == before && !count_threads_in_state(process, 'D') &&
	       !read_field("/proc/stat", "procs_blocked");
}

static void *hold_idle_connections(void *ready)
{
	int count = scaled(CONNECTIONS);

	for (int i = 0; i < count; i++)
		tcp_pair(pairs[i]);
	spawn_many(2 * count, read_pair);
	AWAIT(started == 2 * count);
	put_byte((int)as_int(ready), 'r');
	return as_ptr(kloom_sleep(3600 * SEC));
}

/* Runs @fn in a child, and returns when it has written to the descriptor that is its argument. */
static pid_t start_runtime(kloom_fn fn)
{
	int ready[2];
	pid_t child;

	unix_pair(ready);
	child = fork_child();
	if (!child) {
		run(NULL, fn, as_ptr(ready[1]));
		_exit(1);
	}
	close(ready[1]);
	get_byte(ready[0]);
	return child;
}

static void end_runtime(pid_t child)
{
	kill_child(child);
}

TEST(idle_runtime_uses_no_cpu)
{
	long interrupts;
	pid_t child;

	allow_descriptors(4 * CONNECTIONS);
	child = start_runtime(hold_idle_connections);
	/* Spares that the start made retire after three seconds, and then all is quiet. */
	AWAIT(stays_asleep(child, 4));
	interrupts = timer_interrupts();
	CHECK(stays_asleep(child, 6));
	CHECK_LT(timer_interrupts() - interrupts, 3000); /* half of what one tick would make */
	CHECK_GT(module_users(), 0);
	end_runtime(child);
	await_module_unused();
}

static void send_descriptor(int socket, int fd)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(int))];
	} control = { .header = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = {
		.msg_iov = &(struct iovec){ "x", 1 },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
	CHECK_EQ(sendmsg(socket, &message, 0), 1);
}

static void *wait_for_hang_up(void *fd)
{
	return as_ptr(kloom_wait_fd((int)as_int(fd), 0, KLOOM_NEVER));
}

/* The runtime holds the sockets through its waits, and a socket's queue holds the runtime. */
static void *make_reference_cycle(void *ready)
{
	int fds[2];

	unix_pair(fds);
	send_descriptor(fds[1], find_descriptor("/dev/kloom"));
	spawn_eager(wait_for_hang_up, as_ptr(fds[0]));
	spawn_eager(wait_for_hang_up, as_ptr(fds[1]));
	tick(2);
	put_byte((int)as_int(ready), 'r');
	return NULL;
}

TEST(socket_that_carries_the_device_does_not_keep_it_open)
{
	end_runtime(start_runtime(make_reference_cycle));
	await_module_unused();
}

TASK_TEST(waiting_on_the_device_itself_returns_at_once, DEFAULT_CONFIG)
{
	int device = find_descriptor("/dev/kloom");

	CHECK_GT(device, STDERR_FILENO);
	CHECK_NE(kloom_wait_fd(device, POLLIN, patience()), -ETIME);
	CHECK_EQ(fcntl(device, F_GETFD), FD_CLOEXEC);
}

static void *wait_on_signalfd(void *ready)
{
	sigset_t signals;
	int fd;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	fd = CHECK_SYS(signalfd(-1, &signals, 0));
	for (int i = 0; i < 3; i++)
		spawn_eager(wait_for_hang_up, as_ptr(fd));
	tick(2);
	CHECK_EQ(dup2(find_descriptor("/dev/kloom"), 100), 100);
	put_byte((int)as_int(ready), 'r');
	return NULL;
}

/* A signalfd's wait queue goes with the process, by POLLFREE. The debug kernel sees a late use. */
TEST(runtime_outlives_a_wait_queue)
{
	pid_t child = start_runtime(wait_on_signalfd);
	int device = CHECK_SYS(pidfd_getfd(CHECK_SYS(pidfd_open(child, 0)), 100, 0));

	end_runtime(child);
	usleep(100 * 1000); /* about the grace period after which the queue is freed */
	CHECK_GT(module_users(), 0);
	close(device);
	await_module_unused();
}

TEST_HARNESS_MAIN
