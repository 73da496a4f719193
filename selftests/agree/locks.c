// SPDX-License-Identifier: GPL-2.0-only
/* The steps with locks, condition variables and barriers. */
#include "agree.h"

#define HOUR 3600000000L

static void init_mutex(pthread_mutex_t *mutex, enum lock_kind kind)
{
	static const int types[LOCK_KINDS] = { [RECURSIVE] = PTHREAD_MUTEX_RECURSIVE,
					       [CHECKED] = PTHREAD_MUTEX_ERRORCHECK,
					       [ADAPTIVE] = PTHREAD_MUTEX_ADAPTIVE_NP };
	pthread_mutexattr_t attr;

	CHECK_OK(pthread_mutexattr_init(&attr));
	CHECK_OK(pthread_mutexattr_settype(&attr, types[kind]));
	if (kind == INHERITING)
		CHECK_OK(pthread_mutexattr_setprotocol(&attr, PTHREAD_PRIO_INHERIT));
	if (kind == ROBUST)
		CHECK_OK(pthread_mutexattr_setrobust(&attr, PTHREAD_MUTEX_ROBUST));
	if (kind == SHARED)
		CHECK_OK(pthread_mutexattr_setpshared(&attr, PTHREAD_PROCESS_SHARED));
	CHECK_OK(pthread_mutex_init(mutex, &attr));
}

void init_lock(struct lock *lock, enum lock_kind kind)
{
	lock->kind = kind;
	if (kind < RWLOCK)
		init_mutex(&lock->mutex, kind);
	else if (kind == RWLOCK)
		CHECK_OK(pthread_rwlock_init(&lock->rwlock, NULL));
	else if (kind == SEMAPHORE)
		CHECK_SYS(sem_init(&lock->semaphore, 0, 1));
	else if (kind == SPIN)
		CHECK_OK(pthread_spin_init(&lock->spin, PTHREAD_PROCESS_PRIVATE));
	else
		CHECK((lock->stream = fopencookie(NULL, "w", (cookie_io_functions_t){ 0 })));
}

/* Gives 0 or an error. Spin locks and streams ignore the deadline. */
static int take(struct lock *lock, const struct timespec *deadline)
{
	switch (lock->kind) {
	case RWLOCK:
		return deadline ? pthread_rwlock_timedwrlock(&lock->rwlock, deadline) :
				  pthread_rwlock_wrlock(&lock->rwlock);
	case SEMAPHORE:
		if (deadline)
			return PATIENTLY(sem_timedwait(&lock->semaphore, deadline)) ? errno : 0;
		return sem_wait(&lock->semaphore) ? errno : 0;
	case SPIN:
		return pthread_spin_lock(&lock->spin);
	case STREAM:
		flockfile(lock->stream);
		return 0;
	default:
		return deadline ? pthread_mutex_timedlock(&lock->mutex, deadline) :
				  pthread_mutex_lock(&lock->mutex);
	}
}

static int release(struct lock *lock)
{
	switch (lock->kind) {
	case RWLOCK:
		return pthread_rwlock_unlock(&lock->rwlock);
	case SEMAPHORE:
		return sem_post(&lock->semaphore);
	case SPIN:
		return pthread_spin_unlock(&lock->spin);
	case STREAM:
		funlockfile(lock->stream);
		return 0;
	default:
		return pthread_mutex_unlock(&lock->mutex);
	}
}

/* A lock that fails to exclude loses some of the count. */
void play_count(struct step *step, int role)
{
	struct lock *lock = &self->program->locks[step->choices[0] % LOCK_KINDS];
	struct timespec deadline = from_now(CLOCK_REALTIME, HOUR);

	for (int left = 1 + step->choices[1] % 6; left; left--) {
		long before;

		CHECK_OK(take(lock, step->choices[2] >> role & 1 ? &deadline : NULL));
		before = lock->count;
		/* Those that wait for a spin lock would only burn time. */
		if (lock->kind != SPIN)
			dawdle();
		lock->count = before + 1 + role;
		CHECK_OK(release(lock));
	}
}

/*
 * One actor holds a lock until the other's timed wait for it has failed, and then hands the lock
 * over.
 */
void play_refusal(struct step *step, int role)
{
	enum lock_kind kind = step->choices[0] % SPIN;
	struct timespec soon = from_now(CLOCK_REALTIME, step->choices[1] % 2000);
	struct lock *lock = &step->lock;

	if (!role) {
		init_lock(lock, kind);
		CHECK_OK(take(lock, NULL));
		meet(step);
		meet(step);
		dawdle();
		note("released kind %d with %d", kind, release(lock));
		return;
	}
	meet(step);
	note("waited for kind %d with %d", kind, take(lock, &soon));
	if (kind == RECURSIVE || kind == CHECKED || kind == INHERITING || kind == ROBUST)
		note("released another's with %d", release(lock));
	meet(step);
	note("took it with %d", take(lock, NULL));
	if (kind == CHECKED)
		note("took it again with %d", take(lock, NULL));
	CHECK_OK(release(lock));
}

/* All readers hold the lock at once, after the writer. */
void play_readers(struct step *step, int role)
{
	struct lock *lock = &step->lock;

	if (!role) {
		init_lock(lock, RWLOCK);
		CHECK_OK(take(lock, NULL));
	}
	meet(step);
	if (!role) {
		dawdle();
		lock->count = step->choices[0];
		CHECK_OK(release(lock));
	}
	CHECK_OK(pthread_rwlock_rdlock(&lock->rwlock));
	meet(step);
	note("read %ld", lock->count);
	CHECK_OK(release(lock));
}

void play_turns(struct step *step, int role)
{
	struct timespec deadline = from_now(CLOCK_MONOTONIC, HOUR);
	struct lock *lock = &step->lock;

	if (!role)
		init_lock(lock, step->choices[0] % RWLOCK);
	meet(step);
	for (int left = 1 + step->choices[1] % 4; left; left--) {
		CHECK_OK(take(lock, NULL));
		while (step->word % step->cast_size != role)
			if (step->choices[2] >> role & 1)
				CHECK_OK(pthread_cond_clockwait(&step->condition, &lock->mutex,
								CLOCK_MONOTONIC, &deadline));
			else
				CHECK_OK(pthread_cond_wait(&step->condition, &lock->mutex));
		lock->count = digest(lock->count, &role, sizeof(role));
		note("turn %d left %lx", step->word++, lock->count);
		if (step->cast_size == 2)
			CHECK_OK(pthread_cond_signal(&step->condition));
		else
			CHECK_OK(pthread_cond_broadcast(&step->condition));
		CHECK_OK(release(lock));
		dawdle();
	}
}

void play_barrier(struct step *step, int role)
{
	for (int left = 1 + step->choices[0] % 3; left; left--) {
		dawdle();
		step->word += pthread_barrier_wait(&step->barrier) == PTHREAD_BARRIER_SERIAL_THREAD;
	}
	meet(step);
	note("%d were chosen", step->word);
}

static void *end_while_holding(void *arg)
{
	struct step *step = arg;

	CHECK_OK(pthread_mutex_lock(&step->lock.mutex));
	step->word = 1;
	usleep(step->choices[0] % 500);
	return NULL;
}

void play_dead_owner(struct step *step, int role)
{
	pthread_t owner;

	init_lock(&step->lock, ROBUST);
	owner = start_thread(end_while_holding, step);
	while (!step->word)
		usleep(100);
	note("took it with %d", take(&step->lock, NULL));
	if (step->choices[1] % 2)
		CHECK_OK(pthread_mutex_consistent(&step->lock.mutex));
	CHECK_OK(release(&step->lock));
	note("and again with %d", take(&step->lock, NULL));
	note("released it with %d", release(&step->lock));
	join_thread(owner);
}
