// SPDX-License-Identifier: MIT
/* Priorities and affinity. A task has the carriers', and a guest that wants others settles. */
#include <sched.h>
#include <sys/resource.h>

#include "guests.h"
#include "runtime.h"
#include "scheduling.h"
#include "settle.h"

static void set_apart(pthread_t thread, const char *reason)
{
	make_settle(guest_of(thread), NULL, reason);
	*(bool *)local_of(thread, &stands_apart) = true;
}

/* The thread to ask about a guest, or to change if it has settled. Negative once it has ended. */
static pid_t thread_for(const struct guest *guest)
{
	unsigned int state = guest->state;

	return state == AS_TASK ? manager_tid() : state == SETTLED ? guest->real_tid : -ESRCH;
}

/* NULL if libc's own function will do. */
static struct guest *unknown_to_libc(pthread_t thread)
{
	struct guest *guest = guest_of(thread);

	return guest && !guest->libc_has_real_tid ? guest : NULL;
}

/* Calls one of the sched_ functions on that thread, and gives an errno as the pthread_ ones do. */
#define ON_THREAD_FOR(guest, function, ...)                                                \
	({                                                                                 \
		pid_t tid_ = thread_for(guest);                                            \
                                                                                           \
		tid_ < 0 ? ESRCH : (int)-without_errno(LIBC(function)(tid_, __VA_ARGS__)); \
	})

pid_t tid_to_change(pid_t tid, const char *reason)
{
	struct guest *guest;

	if (!tid || tid == own_tid()) {
		set_apart(pthread_self(), reason);
		return 0;
	}
	guest = guest_with_tid(tid);
	if (!guest)
		return tid;
	set_apart(guest->thread, reason);
	tid = guest->state == SETTLED ? guest->real_tid : tid;
	put_guest(guest);
	return tid;
}

pid_t tid_to_ask(pid_t tid)
{
	struct guest *guest = guest_with_tid(tid);

	if (!guest)
		return tid == own_tid() ? 0 : tid;
	if (guest->state != ENDED)
		tid = thread_for(guest);
	put_guest(guest);
	return tid;
}

INTERCEPT int pthread_getschedparam(pthread_t thread, int *policy, struct sched_param *parameters)
{
	const struct guest *guest = unknown_to_libc(thread);

	if (!guest)
		return LIBC(pthread_getschedparam)(thread, policy, parameters);
	*policy = (int)kloom__syscall(SYS_sched_getscheduler, thread_for(guest));
	return ON_THREAD_FOR(guest, sched_getparam, parameters);
}

/* Many programs ask for what they have. */
static bool is_scheduled_so(pthread_t thread, int policy, int priority)
{
	struct sched_param parameters;
	int present;

	return !pthread_getschedparam(thread, &present, &parameters) && present == policy &&
	       parameters.sched_priority == priority;
}

INTERCEPT int pthread_setschedparam(pthread_t thread, int policy,
				    const struct sched_param *parameters)
{
	const struct guest *guest = unknown_to_libc(thread);

	if (is_scheduled_so(thread, policy, parameters->sched_priority))
		return 0;
	set_apart(thread, "pthread_setschedparam");
	return guest ? ON_THREAD_FOR(guest, sched_setscheduler, policy, parameters) :
		       LIBC(pthread_setschedparam)(thread, policy, parameters);
}

INTERCEPT int pthread_setschedprio(pthread_t thread, int priority)
{
	const struct guest *guest = unknown_to_libc(thread);
	const struct sched_param parameters = { priority };

	if (is_scheduled_so(thread, SCHED_OTHER, priority))
		return 0;
	set_apart(thread, "pthread_setschedprio");
	return guest ? ON_THREAD_FOR(guest, sched_setparam, &parameters) :
		       LIBC(pthread_setschedprio)(thread, priority);
}

INTERCEPT int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *cpus)
{
	const struct guest *guest = guest_of(thread);

	return guest ? ON_THREAD_FOR(guest, sched_getaffinity, size, cpus) :
		       LIBC(pthread_getaffinity_np)(thread, size, cpus);
}

INTERCEPT int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *cpus)
{
	const struct guest *guest = guest_of(thread);

	set_apart(thread, "pthread_setaffinity_np");
	return guest ? ON_THREAD_FOR(guest, sched_setaffinity, size, cpus) :
		       LIBC(pthread_setaffinity_np)(thread, size, cpus);
}

INTERCEPT int sched_getaffinity(pid_t tid, size_t size, cpu_set_t *cpus)
{
	return LIBC(sched_getaffinity)(tid_to_ask(tid), size, cpus);
}

INTERCEPT int sched_setaffinity(pid_t tid, size_t size, const cpu_set_t *cpus)
{
	return LIBC(sched_setaffinity)(tid_to_change(tid, "sched_setaffinity"), size, cpus);
}

INTERCEPT int sched_getscheduler(pid_t tid)
{
	return LIBC(sched_getscheduler)(tid_to_ask(tid));
}

INTERCEPT int sched_setscheduler(pid_t tid, int policy, const struct sched_param *parameters)
{
	return LIBC(sched_setscheduler)(tid_to_change(tid, "sched_setscheduler"), policy,
					parameters);
}

INTERCEPT int sched_getparam(pid_t tid, struct sched_param *parameters)
{
	return LIBC(sched_getparam)(tid_to_ask(tid), parameters);
}

INTERCEPT int sched_setparam(pid_t tid, const struct sched_param *parameters)
{
	return LIBC(sched_setparam)(tid_to_change(tid, "sched_setparam"), parameters);
}

INTERCEPT int getpriority(__priority_which_t kind, id_t id)
{
	return LIBC(getpriority)(kind, kind == PRIO_PROCESS ? (id_t)tid_to_ask((pid_t)id) : id);
}

INTERCEPT int setpriority(__priority_which_t kind, id_t id, int priority)
{
	if (kind == PRIO_PROCESS)
		id = tid_to_change((pid_t)id, "setpriority");
	return LIBC(setpriority)(kind, id, priority);
}
