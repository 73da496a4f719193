// SPDX-License-Identifier: MIT
/* A guest settles in one of the layer's calls if it can, and otherwise in a signal handler. */
#include <limits.h>
#include <linux/futex.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <time.h>

#include "settle.h"
#include "tally.h"

#define FIRST_RETRY (200 * KLOOM_MICROSECOND)
#define LAST_RETRY (5 * KLOOM_MILLISECOND)

LAYER_LOCAL bool stands_apart;

/* The linker's marks around the layer's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static void keep_cpu_time(struct guest *guest)
{
	struct timespec threads = { 0 };

	kloom__syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &threads);
	guest->earlier_cpu_time = backend()->hosting->cpu_time(guest->id) -
				  threads.tv_sec * KLOOM_SECOND - threads.tv_nsec;
}

/* Leaves all signals but the runtime's blocked, and the thread's mask and signal stack to the caller. */
static int take_thread(struct guest *guest)
{
	static const siginfo_t too_late;
	const siginfo_t *signal;
	int effect;

	change_real_mask(SIG_BLOCK, ~SIGNAL_BIT(__SIGRTMIN + 1));
	signal = atomic_exchange(&guest->first_signal, &too_late);
	keep_cpu_time(guest);
	backend()->hosting->secede();
	guest->real_tid = (pid_t)kloom__syscall(SYS_gettid);
	kloom__syscall(SYS_prctl, PR_SET_NAME, guest->name);
	if (signal)
		kloom__syscall(SYS_rt_tgsigqueueinfo, kloom__syscall(SYS_getpid), guest->real_tid,
			       signal->si_signo, signal);
	effect = effect_of(pending_signals() & ~guest->mask);
	guest->settled_for_handler = effect != -EAGAIN;
	tally_task_gone();
	tally_thread_for(guest->reason);
	guest->state = SETTLED;
	kloom__syscall(SYS_futex, &guest->state, FUTEX_WAKE_PRIVATE, INT_MAX);
	return effect;
}

int settle(const char *reason)
{
	struct guest *guest = this_guest_task();
	int effect;

	if (!guest)
		return -EAGAIN;
	if (reason)
		guest->reason = reason;
	effect = take_thread(guest);
	kloom__syscall(SYS_sigaltstack, &guest->signal_stack, NULL);
	change_real_mask(SIG_SETMASK, guest->mask);
	return effect;
}

/* libc remembers a thread's priority, for the mutexes with a ceiling. */
void settle_with_real_id(const char *reason)
{
	struct guest *guest = this_guest();
	struct sched_param parameters;

	settle(reason);
	if (!guest || guest->state != SETTLED || guest->libc_has_real_tid)
		return;
	backend()->hosting->take_real_id();
	guest->libc_has_real_tid = true;
	kloom__syscall(SYS_sched_getparam, 0, &parameters);
	LIBC(pthread_setschedparam)
	(guest->thread, (int)kloom__syscall(SYS_sched_getscheduler, 0), &parameters);
}

/* Of the calls that the kernel starts again after a handler with SA_RESTART, as the nudge's is. */
static bool can_be_interrupted(long number)
{
	static const short numbers[] = {
		SYS_read,     SYS_readv,    SYS_write,		 SYS_writev,   SYS_openat,
		SYS_ioctl,    SYS_wait4,    SYS_waitid,		 SYS_accept,   SYS_accept4,
		SYS_connect,  SYS_recvfrom, SYS_recvmsg,	 SYS_recvmmsg, SYS_sendto,
		SYS_sendmsg,  SYS_sendmmsg, SYS_flock,		 SYS_fcntl,    SYS_futex,
		SYS_splice,   SYS_sendfile, SYS_mq_timedreceive, SYS_tee,      SYS_mq_timedsend,
		SYS_vmsplice,
	};

	for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++)
		if (numbers[i] == number)
			return true;
	return false;
}

/* The layer's own code may just have found that the guest is a task. It will be asked again. */
void settle_in_handler(ucontext_t *context)
{
	struct guest *guest = this_guest_task();
	const char *pc = (const char *)kloom__context_pc(context);

	if (!guest || (pc >= __ehdr_start && pc < __etext))
		return;
	if (take_thread(guest) == -EINTR &&
	    can_be_interrupted(kloom__context_next_syscall(context)))
		kloom__context_skip_syscall(context, -EINTR);
	context->uc_stack = guest->signal_stack;
	context->uc_sigmask.__val[0] = guest->mask;
}

bool make_settle(struct guest *guest, const siginfo_t *signal, const char *reason)
{
	struct timespec pause = { .tv_nsec = FIRST_RETRY };
	const siginfo_t *none = NULL;
	bool handed;

	if (!if_task(guest))
		return false;
	guest->reason = reason;
	handed = signal && atomic_compare_exchange_strong(&guest->first_signal, &none, signal);
	if (guest == this_guest()) {
		settle(reason);
		return handed;
	}

	guest->references++;
	while (guest->state == AS_TASK) {
		const struct guest *self = this_guest_task();

		/* Two may be asking each other. */
		if (self && is_asked_to_settle(self))
			settle(NULL);
		services->interrupt(guest->id, KLOOM__CANCELLED);
		backend()->hosting->nudge(guest->thread);
		kloom__syscall(SYS_futex, &guest->state, FUTEX_WAIT_PRIVATE, AS_TASK, &pause);
		pause.tv_nsec = MIN(2 * pause.tv_nsec, LAST_RETRY);
	}
	put_guest(guest);
	return handed;
}
