// SPDX-License-Identifier: MIT
/* Barriers. libc keeps those that processes share, and it leaves the end of one unused. */
#include "word.h"

#define OURS UINT64_C(0x6b6c6f6f6d626172)

struct barrier {
	_Atomic uint64_t arrivals;
	unsigned int count;
	atomic_uint rounds;
	atomic_uint users;
	uint64_t mark;
} __attribute__((may_alias));

_Static_assert(sizeof(struct barrier) == sizeof(pthread_barrier_t), "it takes that one's place");

static struct barrier *if_ours(pthread_barrier_t *object)
{
	return ((struct barrier *)object)->mark == OURS ? (struct barrier *)object : NULL;
}

INTERCEPT int pthread_barrier_init(pthread_barrier_t *object, const pthread_barrierattr_t *attr,
				   unsigned int count)
{
	int shared = PTHREAD_PROCESS_PRIVATE, error;

	*(struct barrier *)object = (struct barrier){ 0 };
	error = LIBC(pthread_barrier_init)(object, attr, count);
	if (attr)
		pthread_barrierattr_getpshared(attr, &shared);
	if (!error && shared == PTHREAD_PROCESS_PRIVATE)
		*(struct barrier *)object = (struct barrier){ .count = count, .mark = OURS };
	return error;
}

INTERCEPT int pthread_barrier_destroy(pthread_barrier_t *object)
{
	struct barrier *barrier = if_ours(object);

	if (!barrier)
		return LIBC(pthread_barrier_destroy)(object);
	await_no_users(&barrier->users);
	return 0;
}

INTERCEPT int pthread_barrier_wait(pthread_barrier_t *object)
{
	struct barrier *barrier = if_ours(object);
	unsigned int round, rounds;
	uint64_t ticket;
	bool is_last;

	if (!barrier)
		return LIBC(pthread_barrier_wait)(object);
	barrier->users++;
	ticket = barrier->arrivals++;
	round = ticket / barrier->count;
	is_last = ticket % barrier->count == barrier->count - 1;
	if (is_last) {
		barrier->rounds++;
		wake_word(&barrier->rounds, INT_MAX);
	}
	while ((int)((rounds = barrier->rounds) - round) <= 0)
		wait_on_word(&barrier->rounds, rounds, NEVER, 0);
	leave_object(&barrier->users);
	return is_last ? PTHREAD_BARRIER_SERIAL_THREAD : 0;
}
