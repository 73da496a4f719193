// SPDX-License-Identifier: MIT
/* Semaphores. libc keeps those that processes share, and it leaves the end of a sem_t unused. */
#include <semaphore.h>

#include "word.h"

#define OURS UINT64_C(0x6b6c6f6f6d73656d)
#define ONE_WAITER (UINT64_C(1) << 32)

/* A post learns of waiters as it adds to the value, since one of them may destroy it at once. */
struct sem {
	union {
		_Atomic uint64_t both;
		atomic_uint value;
	};
	uint64_t libcs[2];
	uint64_t mark;
} __attribute__((may_alias));

_Static_assert(sizeof(struct sem) == sizeof(sem_t) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
	       "the value is the low half");

static struct sem *if_ours(sem_t *object)
{
	return ((struct sem *)object)->mark == OURS ? (struct sem *)object : NULL;
}

INTERCEPT int sem_init(sem_t *object, int shared, unsigned int value)
{
	if (value > SEM_VALUE_MAX)
		return (int)with_errno(-EINVAL);
	*(struct sem *)object = (struct sem){ .both = value, .mark = shared ? 0 : OURS };
	return shared ? LIBC(sem_init)(object, shared, value) : 0;
}

INTERCEPT int sem_getvalue(sem_t *object, int *value)
{
	const struct sem *sem = if_ours(object);

	if (!sem)
		return LIBC(sem_getvalue)(object, value);
	*value = (int)(uint32_t)sem->both;
	return 0;
}

INTERCEPT int sem_post(sem_t *object)
{
	struct sem *sem = if_ours(object);
	uint64_t both;

	if (!sem)
		return LIBC(sem_post)(object);
	both = sem->both;
	do {
		if ((uint32_t)both == SEM_VALUE_MAX)
			return (int)with_errno(-EOVERFLOW);
	} while (!atomic_compare_exchange_weak(&sem->both, &both, both + 1));
	if (both >= ONE_WAITER)
		wake_word(&sem->value, 1);
	return 0;
}

static bool try_to_take(struct sem *sem, uint64_t waiter)
{
	uint64_t both = sem->both;

	while ((uint32_t)both)
		if (atomic_compare_exchange_weak(&sem->both, &both, both - 1 - waiter))
			return true;
	return false;
}

INTERCEPT int sem_trywait(sem_t *object)
{
	struct sem *sem = if_ours(object);

	if (!sem)
		return LIBC(sem_trywait)(object);
	return (int)with_errno(try_to_take(sem, 0) ? 0 : -EAGAIN);
}

/* A wake that it has used up goes to another. */
static void abandon(void *data)
{
	struct sem *sem = data;

	if ((uint32_t)(sem->both -= ONE_WAITER))
		wake_word(&sem->value, 1);
}

static __attribute__((noinline)) int await_post(struct sem *sem, struct moment until)
{
	int error;

	sem->both += ONE_WAITER;
	pthread_cleanup_push(abandon, sem);
	for (error = 0; !error && !try_to_take(sem, ONE_WAITER);)
		error = wait_on_word(&sem->value, 0, until, WAIT_CANCELLABLE);
	pthread_cleanup_pop(error);
	return error;
}

static int take(struct sem *sem, struct moment until)
{
	pthread_testcancel();
	return try_to_take(sem, 0) ? 0 : (int)with_errno(await_post(sem, until));
}

INTERCEPT int sem_wait(sem_t *object)
{
	struct sem *sem = if_ours(object);

	return sem ? take(sem, NEVER) : LIBC(sem_wait)(object);
}

INTERCEPT int sem_clockwait(sem_t *object, clockid_t clock, const struct timespec *time)
{
	struct sem *sem = if_ours(object);
	struct moment until;

	if (!sem)
		return LIBC(sem_clockwait)(object, clock, time);
	return take_moment(&until, clock, time) ? take(sem, until) : (int)with_errno(-EINVAL);
}

INTERCEPT int sem_timedwait(sem_t *object, const struct timespec *time)
{
	return sem_clockwait(object, CLOCK_REALTIME, time);
}
