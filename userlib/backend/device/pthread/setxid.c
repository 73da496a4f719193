// SPDX-License-Identifier: MIT
/*
 * Credentials belong to kernel threads. glibc's setuid() signals each pthread and waits for it to
 * change its own. The module tells glibc that the pthreads of tasks are not there. A carrier must
 * answer as its own pthread, whichever task it is running. A rescuer has no pthread of its own, and
 * answers as its task.
 *
 * glibc lets no program block this signal, so the module also uses it to ask the manager for a rescuer.
 */
#include "setxid.h"
#include "userlib/backend/device/carrier/rescuer.h"
#include "userlib/backend/device/carrier/sys.h"
#include "userlib/base/handler.h"

/*
 * The kernel's struct sigaction. libc's sigaction() refuses this signal, so the system call is
 * used.
 */
struct action {
	void (*handle)(int signal, siginfo_t *info, void *context);
	unsigned long flags;
	void (*restorer)(void);
	uint64_t mask;
};

static struct action libcs;

static void handle_as_carrier(int signal, siginfo_t *info, void *context)
{
	const struct kloom__carrier *carrier = kloom__carrier_find();
	char *own = kloom__thread_pointer();

	kloom__set_thread_pointer(carrier && !carrier->rescues ? carrier->thread_pointer : own);
	libcs.handle(signal, info, context);
	kloom__set_thread_pointer(own);
}

static void handle(int signal, siginfo_t *info, void *context)
{
	if (info->si_code == SI_QUEUE && info->si_errno == KLOOM_RESCUE_MARK)
		kloom__rescuer_start((uintptr_t)info->si_ptr);
	else
		handle_as_carrier(signal, info, context);
}

static void wrap(void)
{
	struct action action;
	sigset_t others;

	kloom__syscall(SYS_rt_sigaction, KLOOM__SIGSETXID, NULL, &libcs, KLOOM__SIGSET_SIZE);
	kloom__asynchronous_signals(&others);
	action = libcs;
	action.handle = handle;
	/* The same flags and mask as the handler that preempts, so that the two nest safely. */
	action.flags |= SA_ONSTACK | SA_NODEFER | SA_RESTART;
	action.mask = others.__val[0];
	kloom__syscall(SYS_rt_sigaction, KLOOM__SIGSETXID, &action, NULL, KLOOM__SIGSET_SIZE);
}

void kloom__setxid_wrap(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, wrap);
}
