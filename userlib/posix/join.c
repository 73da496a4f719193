// SPDX-License-Identifier: MIT
/* How guests end, and what becomes of their handles. */
#include <unistd.h>

#include "word.h"

INTERCEPT void pthread_exit(void *value)
{
	struct guest *guest = this_guest();

	if (guest)
		guest->value = value;
	LIBC(pthread_exit)(value);
	__builtin_unreachable();
}

static bool take_handle(struct guest *guest, enum handle_state state)
{
	unsigned int joinable = JOINABLE;

	return atomic_compare_exchange_strong(&guest->handle, &joinable, state);
}

INTERCEPT int pthread_detach(pthread_t thread)
{
	struct guest *guest = guest_of(thread);

	if (!guest)
		return LIBC(pthread_detach)(thread);
	if (!take_handle(guest, DETACHED))
		return EINVAL;
	put_guest(guest);
	return 0;
}

static void give_handle_back(void *guest)
{
	((struct guest *)guest)->handle = JOINABLE;
}

static int await_end(struct guest *guest, struct moment until)
{
	unsigned int state;
	int error;

	pthread_cleanup_push(give_handle_back, guest);
	for (error = 0; !error && (state = guest->state) != ENDED;)
		if (wait_on_word(&guest->state, state, until, WAIT_CANCELLABLE) == -ETIMEDOUT)
			error = ETIMEDOUT;
	pthread_cleanup_pop(error);
	return error;
}

static int join(struct guest *guest, void **value, struct moment until)
{
	if (guest == this_guest() && guest->handle != DETACHED)
		return EDEADLK;
	if (!take_handle(guest, JOINING))
		return EINVAL;
	if (guest->state != ENDED && await_end(guest, until))
		return ETIMEDOUT;
	if (value)
		*value = guest->value;
	put_guest(guest);
	return 0;
}

INTERCEPT int pthread_join(pthread_t thread, void **value)
{
	struct guest *guest = guest_of(thread);

	return guest ? join(guest, value, NEVER) : LIBC(pthread_join)(thread, value);
}

INTERCEPT int pthread_tryjoin_np(pthread_t thread, void **value)
{
	struct guest *guest = guest_of(thread);

	if (!guest)
		return LIBC(pthread_tryjoin_np)(thread, value);
	return guest->state == ENDED ? join(guest, value, NEVER) : EBUSY;
}

INTERCEPT int pthread_clockjoin_np(pthread_t thread, void **value, clockid_t clock,
				   const struct timespec *time)
{
	struct guest *guest = guest_of(thread);
	struct moment until = NEVER;

	if (!guest)
		return LIBC(pthread_clockjoin_np)(thread, value, clock, time);
	if (time && !take_moment(&until, clock, time) && guest->state != ENDED)
		return EINVAL;
	return join(guest, value, until);
}

INTERCEPT int pthread_timedjoin_np(pthread_t thread, void **value, const struct timespec *time)
{
	return pthread_clockjoin_np(thread, value, CLOCK_REALTIME, time);
}

/*
 * libc marks the thread, and signals it if it must act at once, which fails with a guest's id. That
 * settles in any case, so that all cancellation points are libc's own.
 */
INTERCEPT int pthread_cancel(pthread_t thread)
{
	const siginfo_t signal = { .si_signo = __SIGRTMIN,
				   .si_code = SI_TKILL,
				   .si_pid = getpid() };
	struct guest *guest = guest_of(thread);
	int type, error;

	if (!guest)
		return LIBC(pthread_cancel)(thread);
	if (guest == this_guest()) {
		settle("pthread_cancel");
		return LIBC(pthread_cancel)(thread);
	}

	pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
	guest->references++;
	error = guest->state == ENDED ? 0 : LIBC(pthread_cancel)(thread);
	if (!make_settle(guest, error ? &signal : NULL, "pthread_cancel") && error &&
	    guest->state == SETTLED)
		kloom__syscall(SYS_tgkill, signal.si_pid, guest->real_tid, signal.si_signo);
	put_guest(guest);
	pthread_setcanceltype(type, NULL);
	return 0;
}
