// SPDX-License-Identifier: MIT
/* Sending signals. A guest that gets one settles, so that the kernel delivers it. */
#include <unistd.h>

#include "guests.h"
#include "settle.h"
#include "watch.h"

/* Gives a negative errno. One that has ended takes any signal, as in glibc. */
static int send_to_guest(struct guest *guest, int signal, int code, union sigval value)
{
	siginfo_t info = { .si_signo = signal, .si_code = code };
	long error = 0;

	if (signal < 0 || signal >= NSIG || (signal >= __SIGRTMIN && signal < SIGRTMIN))
		return -EINVAL;
	if (!signal || (if_task(guest) && is_ignored(signal) && signal != SIGCONT &&
			!(guest->mask & SIGNAL_BIT(signal))))
		return 0;
	info.si_pid = getpid();
	info.si_uid = getuid();
	info.si_value = value;

	/* A handler of its own may jump away, and it has a reference anyway. */
	if (guest != this_guest())
		guest->references++;
	if (!make_settle(guest, &info, "pthread_kill") && guest->state == SETTLED)
		error = code == SI_TKILL ?
				kloom__syscall(SYS_tgkill, info.si_pid, guest->real_tid, signal) :
				kloom__syscall(SYS_rt_tgsigqueueinfo, info.si_pid, guest->real_tid,
					       signal, &info);
	if (guest != this_guest())
		put_guest(guest);
	return error == -ESRCH ? 0 : (int)error;
}

INTERCEPT int pthread_kill(pthread_t thread, int signal)
{
	struct guest *guest = guest_of(thread);

	return guest ? -send_to_guest(guest, signal, SI_TKILL, (union sigval){ 0 }) :
		       LIBC(pthread_kill)(thread, signal);
}

INTERCEPT int pthread_sigqueue(pthread_t thread, int signal, const union sigval value)
{
	struct guest *guest = guest_of(thread);

	return guest ? -send_to_guest(guest, signal, SI_QUEUE, value) :
		       LIBC(pthread_sigqueue)(thread, signal, value);
}

INTERCEPT int raise(int signal)
{
	if (!this_guest_task())
		return LIBC(raise)(signal);
	return (int)with_errno(-pthread_kill(pthread_self(), signal));
}

static long kill_by_tid(pid_t process, pid_t tid, int signal)
{
	struct guest *guest = process == getpid() ? guest_with_tid(tid) : NULL;
	long error;

	if (!guest)
		return kloom__syscall(SYS_tgkill, process, tid, signal);
	error = send_to_guest(guest, signal, SI_TKILL, (union sigval){ 0 });
	put_guest(guest);
	return error;
}

INTERCEPT int tgkill(pid_t process, pid_t tid, int signal)
{
	return (int)with_errno(kill_by_tid(process, tid, signal));
}

/* A signal that only its sender would take arrives before the call returns. */
static int after_sending(int result, int signal)
{
	const struct guest *guest = this_guest_task();

	if (guest && !result && signal)
		take_signals(SIGNAL_BIT(signal) & ~guest->mask);
	return result;
}

INTERCEPT int kill(pid_t process, int signal)
{
	return after_sending((int)with_errno(kloom__syscall(SYS_kill, process, signal)), signal);
}

INTERCEPT int sigqueue(pid_t process, int signal, const union sigval value)
{
	return after_sending(LIBC(sigqueue)(process, signal, value), signal);
}
