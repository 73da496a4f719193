// SPDX-License-Identifier: MIT
/* Waiting for signals and child processes. */
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "retry.h"
#include "siginfo.h"

/*
 * How often to check for a signal or a child when there is no descriptor to wait on, and how often
 * to check for a traced child's stop when there is.
 */
#define POLL_PERIOD (5 * KLOOM_MILLISECOND)
#define STOP_PERIOD KLOOM_SECOND

static bool all_blocked(const sigset_t *signals)
{
	sigset_t blocked;
	bool any = false;

	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	for (int number = 1; number < NSIG; number++) {
		if (!sigismember(signals, number))
			continue;
		if (!sigismember(&blocked, number))
			return false;
		any = true;
	}
	return any;
}

static ssize_t try_take_signal(int fd, void *info)
{
	return kloom__syscall(SYS_read, fd, info, sizeof(struct signalfd_siginfo));
}

/*
 * For when no signalfd can be made. A sigtimedwait() that slept would occupy a thread, and no
 * cancel would end it.
 */
static int poll_for_signal(const sigset_t *signals, struct signalfd_siginfo *info, int64_t deadline)
{
	const struct timespec no_time = { 0 };
	int result;

	/* A cancel may come after a sleep has ended, so each round looks for one. */
	while (!(result = kloom__task_may_wait(kloom__current()))) {
		int64_t now = kloom_now();
		siginfo_t taken = { 0 };

		result = (int)kloom__restarting(kloom__syscall(SYS_rt_sigtimedwait, signals, &taken,
							       &no_time, KLOOM__SIGSET_SIZE));
		if (result > 0)
			kloom__flatten_siginfo(info, &taken);
		if (result != -EAGAIN)
			return result;
		if (now >= deadline)
			return -ETIME;
		result = kloom_sleep_until(MIN(now + POLL_PERIOD, deadline));
		if (result)
			return result;
	}
	return result;
}

int kloom_wait_signal(const sigset_t *signals, struct signalfd_siginfo *info, int64_t deadline)
{
	struct signalfd_siginfo unwanted = { 0 };
	int fd, result;

	if (!signals || !all_blocked(signals))
		return -EINVAL;
	info = info ? info : &unwanted;
	fd = kloom__syscall(SYS_signalfd4, -1, signals, KLOOM__SIGSET_SIZE,
			    SFD_NONBLOCK | SFD_CLOEXEC);
	if (fd < 0)
		return poll_for_signal(signals, info, deadline);
	result = kloom__attempt(try_take_signal, fd, info, POLLIN, deadline);
	kloom__syscall(SYS_close, fd);
	return result < 0 ? result : (int)info->ssi_signo;
}

static int wait_status(const siginfo_t *info)
{
	if (info->si_code == CLD_EXITED)
		return W_EXITCODE(info->si_status, 0);
	if (info->si_code == CLD_TRAPPED)
		return W_STOPCODE(info->si_status);
	return info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

/*
 * Uses the pidfd if that works, since another waiter may reap the child and a new child take its
 * id.
 */
static int try_reap(pid_t pid, int pidfd, int *status)
{
	siginfo_t info = { 0 };
	long result = pidfd < 0 ?
			      -EBADF :
			      kloom__syscall(SYS_waitid, P_PIDFD, pidfd, &info, WEXITED | WNOHANG);

	if (!result && info.si_pid) {
		*status = wait_status(&info);
		return 0;
	}
	if (result && result != -ECHILD)
		result = kloom__syscall(SYS_wait4, pid, status, WNOHANG, NULL);
	return result > 0 ? 0 : (int)result ?: -EAGAIN;
}

/* Valgrind 3.19 has no pidfd_open(), and says so at length each time that it is asked. */
static int open_pidfd(pid_t pid)
{
	static atomic_bool lacks_pidfds;
	int pidfd = lacks_pidfds ? -ENOSYS : kloom__syscall(SYS_pidfd_open, pid, 0);

	if (pidfd == -ENOSYS)
		lacks_pidfds = true;
	return pidfd;
}

/*
 * A pidfd makes the wait quicker and cheaper, but polling is still needed. There may be no pidfd to
 * be had. A pidfd does not report the stop of a traced child. And it is ready too soon if another
 * tracer has yet to collect the child's end.
 */
static int reap(pid_t pid, int pidfd, int *status, int64_t deadline)
{
	bool listens = pidfd >= 0;
	int result;

	while ((result = try_reap(pid, pidfd, status)) == -EAGAIN) {
		int64_t now = kloom_now();

		if (now >= deadline)
			return -ETIME;
		if (listens)
			result = kloom_wait_fd(pidfd, POLLIN, MIN(now + STOP_PERIOD, deadline));
		else
			result = kloom_sleep_until(MIN(now + POLL_PERIOD, deadline));
		if (result == -ECANCELED || result == -EPERM)
			return result;
		listens &= result == -ETIME;
	}
	return result;
}

int kloom_wait_child(pid_t pid, int *status, int64_t deadline)
{
	int error = pid > 0 ? kloom__task_may_wait(kloom__current()) : -EINVAL;
	int pidfd, reaped = 0;

	if (error)
		return error;
	pidfd = open_pidfd(pid);
	error = reap(pid, pidfd, &reaped, deadline);
	if (pidfd >= 0)
		kloom__syscall(SYS_close, pidfd);
	if (!error && status)
		*status = reaped;
	return error;
}
