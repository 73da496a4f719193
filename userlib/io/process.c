// SPDX-License-Identifier: MIT
/* Waiting for signals and child processes. */
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "retry.h"

#define POLL_PERIOD (5 * KLOOM_MILLISECOND)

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

int kloom_wait_signal(const sigset_t *signals, struct signalfd_siginfo *info, int64_t deadline)
{
	struct signalfd_siginfo unwanted;
	int fd, result;

	if (!signals || !all_blocked(signals))
		return -EINVAL;
	fd = kloom__syscall(SYS_signalfd4, -1, signals, KLOOM__SIGSET_SIZE,
			    SFD_NONBLOCK | SFD_CLOEXEC);
	if (fd < 0)
		return fd;
	info = info ? info : &unwanted;
	result = kloom__attempt(try_take_signal, fd, info, POLLIN, deadline);
	kloom__syscall(SYS_close, fd);
	return result < 0 ? result : (int)info->ssi_signo;
}

static int reap_now(idtype_t kind, int id, siginfo_t *info)
{
	int error = kloom__syscall(SYS_waitid, kind, id, info, WEXITED | WNOHANG);

	return error || info->si_pid ? error : -EAGAIN;
}

/* By descriptor, since another waiter may reap the child and a new one take its number. */
static ssize_t try_reap(int pidfd, void *info)
{
	return reap_now(P_PIDFD, pidfd, info);
}

static int reap_by_polling(pid_t pid, siginfo_t *info, int64_t deadline)
{
	int error = kloom__task_may_wait(kloom__current());

	while (!error && (error = reap_now(P_PID, pid, info)) == -EAGAIN) {
		int64_t now = kloom_now();

		error = now < deadline ? kloom_sleep_until(MIN(now + POLL_PERIOD, deadline)) :
					 -ETIME;
	}
	return error;
}

/* Valgrind 3.19 has no pidfd_open(), and says so at length each time that it is asked. */
static int reap(pid_t pid, siginfo_t *info, int64_t deadline)
{
	static atomic_bool lacks_pidfds;
	int pidfd = lacks_pidfds ? -ENOSYS : kloom__syscall(SYS_pidfd_open, pid, 0), error;

	if (pidfd == -ENOSYS) {
		lacks_pidfds = true;
		return reap_by_polling(pid, info, deadline);
	}
	if (pidfd < 0)
		return pidfd == -ESRCH ? -ECHILD : pidfd;
	error = kloom__attempt(try_reap, pidfd, info, POLLIN, deadline);
	kloom__syscall(SYS_close, pidfd);
	return error;
}

static int wait_status(const siginfo_t *info)
{
	if (info->si_code == CLD_EXITED)
		return W_EXITCODE(info->si_status, 0);
	if (info->si_code == CLD_TRAPPED)
		return W_STOPCODE(info->si_status);
	return info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

int kloom_wait_child(pid_t pid, int *status, int64_t deadline)
{
	siginfo_t info = { 0 };
	int error = pid > 0 ? reap(pid, &info, deadline) : -EINVAL;

	if (!error && status)
		*status = wait_status(&info);
	return error;
}
