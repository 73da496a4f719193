// SPDX-License-Identifier: GPL-2.0-only
/*
 * Descriptors that a rival outside the runtime uses too. The rival stops the task's system call in
 * seccomp, and meanwhile takes the data or the connection that the task was woken for. So the task
 * loses that race every time.
 */
#include <pty.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "lib/seccomp.h"
#include "lib/system.h"
#include "lib/tasks.h"

static char bytes[4096];
static const struct iovec part = { bytes, sizeof(bytes) };

/* Each kind gives a descriptor that is ready for one call. */

static int open_listener(void)
{
	struct sockaddr_in address;
	int fd = tcp_listener(&address);

	tcp_client(&address);
	return fd;
}

static int open_pipe_with_a_byte(void)
{
	int fds[2];

	CHECK_SYS(pipe(fds));
	put_byte(fds[1], 'x');
	return fds[0];
}

static int open_pipe_with_room(void)
{
	int fds[2];

	CHECK_SYS(pipe(fds));
	CHECK_EQ(fcntl(fds[1], F_SETPIPE_SZ, sizeof(bytes)), sizeof(bytes));
	return fds[1];
}

static int open_terminal(void)
{
	int master, slave;

	CHECK_SYS(openpty(&master, &slave, NULL, NULL, NULL));
	put_byte(master, '\n');
	return slave;
}

static int open_eventfd(void)
{
	return CHECK_SYS(eventfd(1, 0));
}

static int open_timerfd(void)
{
	int fd = CHECK_SYS(timerfd_create(CLOCK_MONOTONIC, 0));

	CHECK_SYS(timerfd_settime(fd, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL));
	return fd;
}

static int open_signalfd(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	CHECK_SYS(sigprocmask(SIG_BLOCK, &signals, NULL));
	CHECK_SYS(kill(getpid(), SIGUSR1));
	return CHECK_SYS(signalfd(-1, &signals, 0));
}

FIXTURE(shared){};

FIXTURE_VARIANT(shared)
{
	int (*open)(void);
	int call;
	int mode; /* until the rival makes it blocking */
};

FIXTURE_VARIANT_ADD(shared, listener){ open_listener, SYS_accept4, 0 };
FIXTURE_VARIANT_ADD(shared, listener_made_blocking){ open_listener, SYS_accept4, O_NONBLOCK };
FIXTURE_VARIANT_ADD(shared, pipe){ open_pipe_with_a_byte, SYS_read, 0 };
FIXTURE_VARIANT_ADD(shared, pipe_made_blocking){ open_pipe_with_a_byte, SYS_read, O_NONBLOCK };
FIXTURE_VARIANT_ADD(shared, pipe_by_vector){ open_pipe_with_a_byte, SYS_readv, 0 };
FIXTURE_VARIANT_ADD(shared, pipe_for_writing){ open_pipe_with_room, SYS_write, 0 };
FIXTURE_VARIANT_ADD(shared, terminal){ open_terminal, SYS_read, 0 };
FIXTURE_VARIANT_ADD(shared, eventfd){ open_eventfd, SYS_read, 0 };
FIXTURE_VARIANT_ADD(shared, timerfd){ open_timerfd, SYS_read, 0 };
FIXTURE_VARIANT_ADD(shared, signalfd){ open_signalfd, SYS_read, 0 };

static int fd, call;
static atomic_int notices = -1;
static atomic_bool robbed;

static void rob(void)
{
	CHECK_SYS(fcntl(fd, F_SETFL, 0));
	if (call == SYS_accept4)
		CHECK_SYS(syscall(SYS_accept4, fd, NULL, NULL, 0));
	else
		CHECK_SYS(syscall(call == SYS_write ? SYS_writev : SYS_readv, fd, &part, 1));
	robbed = true;
}

/* A signal may withdraw a call at any time, and then either request fails. */
static void *be_rival(void *unused)
{
	AWAIT(notices >= 0);
	for (;;) {
		struct seccomp_notif_resp answer = { .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE };
		struct seccomp_notif notice = { 0 };

		if (ioctl(notices, SECCOMP_IOCTL_NOTIF_RECV, &notice))
			continue;
		if ((int)notice.data.args[0] == fd && !robbed)
			rob();
		answer.id = notice.id;
		ioctl(notices, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
	return unused;
}

/* RWF_NOWAIT leaves no race to lose, so it is refused here, as some files and kernels do. */
FIXTURE_SETUP(shared)
{
	fd = variant->open();
	call = variant->call;
	CHECK_EQ(poll(&(struct pollfd){ fd, POLLIN | POLLOUT, 0 }, 1, -1), 1);
	CHECK_SYS(fcntl(fd, F_SETFL, variant->mode));
	start_thread(be_rival, NULL);
	CHECK_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	intercept(CALL_NUMBER, SYS_preadv2, SECCOMP_RET_ERRNO | EOPNOTSUPP);
	intercept(CALL_NUMBER, SYS_pwritev2, SECCOMP_RET_ERRNO | EOPNOTSUPP);
	notices = intercept(CALL_NUMBER, call, SECCOMP_RET_USER_NOTIF);
}

FIXTURE_TEARDOWN(shared)
{
	CHECK_EQ(fcntl(fd, F_GETFL) & O_NONBLOCK, 0);
}

static void *use(void *deadline)
{
	if (call == SYS_accept4)
		return as_ptr(kloom_accept(fd, NULL, NULL, as_int(deadline)));
	if (call == SYS_readv)
		return as_ptr(kloom_readv(fd, &part, 1, as_int(deadline)));
	if (call == SYS_write)
		return as_ptr(kloom_write(fd, bytes, sizeof(bytes), as_int(deadline)));
	return as_ptr(kloom_read(fd, bytes, sizeof(bytes), as_int(deadline)));
}

/* The task blocks all signals, and must neither get stuck nor find its mask changed. */
TASK_TEST_F(shared, loser_keeps_its_deadline, STEPWISE)
{
	int64_t give_up = patience();
	sigset_t mask;

	CHECK_OK(kloom_bind());
	sigfillset(&mask);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, &mask, NULL));
	do {
		CHECK_EQ(use(as_ptr(soon())), -ETIME);
		CHECK_LT(kloom_now(), give_up);
	} while (!robbed);
	CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
	CHECK(sigismember(&mask, SIGURG));
}

TASK_TEST_F(shared, loser_can_be_cancelled, DEFAULT_CONFIG)
{
	kloom_task_t task = spawn(use, as_ptr(KLOOM_NEVER));

	AWAIT(robbed);
	CHECK_OK(kloom_cancel(task));
	CHECK_EQ(join(task), -ECANCELED);
}

static void *pass_a_byte(void *unused)
{
	int fds[2];

	CHECK_SYS(pipe(fds));
	CHECK_EQ(read_byte(fds[0], soon()), -ETIME);
	CHECK_EQ(kloom_write(fds[1], "x", 1, patience()), 1);
	CHECK_EQ(read_byte(fds[0], patience()), 'x');
	return unused;
}

TEST(a_pipe_works_where_a_filter_refuses_the_calls_with_flags)
{
	static const int errors[] = { ENOSYS, EPERM, EACCES };

	CHECK_SYS(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		intercept(CALL_NUMBER, SYS_preadv2, SECCOMP_RET_ERRNO | errors[i]);
		intercept(CALL_NUMBER, SYS_pwritev2, SECCOMP_RET_ERRNO | errors[i]);
		run(CONFIG(STEPWISE), pass_a_byte, NULL);
	}
}

TEST_HARNESS_MAIN
