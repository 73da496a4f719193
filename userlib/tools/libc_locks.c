// SPDX-License-Identifier: MIT
/*
 * glibc does not mark its objects, and a stripped glibc leaves no name on the stack for some of
 * their waits. But each kind of object calls futex() in its own way, and has its own fields around
 * the futex word. So each kind is tried in turn, and a kind is named only if no other kind fits as
 * well.
 */
#include <linux/futex.h>
#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

#include "libc_locks.h"
#include "output.h"

/* Processes can share these objects, so glibc keeps the meaning of their bits. */
#define MUTEX_CONTENDED 2
#define MUTEX_TYPE 0x3
#define MUTEX_WORD_HAS_OWNER 0x30 /* it is robust, or inherits priority */
#define MUTEX_KNOWN_KINDS 0x3f3
#define RWLOCK_WRITE_PHASE 0x1
#define RWLOCK_HAS_WRITER 0x2 /* which holds the lock or waits for it */
#define RWLOCK_LARGEST_FUTEX 3
#define COND_IS_SHARED 0x1
#define COND_WAITERS_SHIFT 3
#define COND_OLD_WORDS 40 /* the offset of the futex words */
#define COND_NEW_WORDS 32

#define MAX_THREAD_ID (1 << 22)
#define LAST_JOIN_STATE 3
#define MAX_WAITERS (1U << 23)
#define MAX_COND_SEQUENCE (1ULL << 44) /* more than any count of waits, and less than a pointer */

struct futex_wait {
	const struct process *process;
	uint64_t word;
	uint32_t value; /* that the word had when the wait began */
	bool is_shared;
	bool is_like_glibcs; /* glibc makes this form of call for all but a mutex */
};

static bool read_object(const struct futex_wait *futex, size_t offset_of_word, void *object,
			size_t size, struct libc_lock *lock)
{
	lock->address = futex->word - offset_of_word;
	return lock->address % sizeof(long) == 0 &&
	       process_read(futex->process, lock->address, object, size);
}

static bool is_pthread_id(uint32_t id)
{
	return id >= KLOOM_FIRST_PTHREAD_ID && id <= KLOOM_LAST_PTHREAD_ID;
}

static bool may_be_thread_id(uint32_t id)
{
	return (id && id <= MAX_THREAD_ID) || is_pthread_id(id);
}

static bool fits_mutex(const struct futex_wait *futex, struct libc_lock *lock)
{
	struct __pthread_mutex_s mutex;

	if (!read_object(futex, 0, &mutex, sizeof(mutex), lock) ||
	    !may_be_thread_id(mutex.__owner) || !mutex.__nusers ||
	    mutex.__kind & ~MUTEX_KNOWN_KINDS)
		return false;
	lock->kind = "pthread_mutex";
	lock->owner = mutex.__owner;
	if (mutex.__kind & MUTEX_WORD_HAS_OWNER)
		return (mutex.__lock & FUTEX_TID_MASK) == mutex.__owner;
	return futex->value == MUTEX_CONTENDED &&
	       (!mutex.__count || (mutex.__kind & MUTEX_TYPE) == PTHREAD_MUTEX_RECURSIVE);
}

/*
 * Nobody waits for a read-write lock unless it has a writer, and that writer sets __writers_futex.
 */
static bool fits_rwlock_at(const struct futex_wait *futex, size_t offset, struct libc_lock *lock)
{
	struct __pthread_rwlock_arch_t rwlock;

	if (!futex->is_like_glibcs || !futex->value ||
	    !read_object(futex, offset, &rwlock, sizeof(rwlock), lock))
		return false;
	lock->kind = "pthread_rwlock";
	lock->owner = rwlock.__cur_writer;
	lock->has_readers = !(rwlock.__readers & RWLOCK_WRITE_PHASE);
	return rwlock.__readers & RWLOCK_HAS_WRITER && rwlock.__writers_futex & 1 &&
	       (rwlock.__writers_futex | rwlock.__wrphase_futex) <= RWLOCK_LARGEST_FUTEX &&
	       !rwlock.__pad3 && !rwlock.__pad4 && (!lock->owner || may_be_thread_id(lock->owner));
}

static bool fits_rwlock(const struct futex_wait *futex, struct libc_lock *lock)
{
	typedef struct __pthread_rwlock_arch_t rwlock;

	return fits_rwlock_at(futex, offsetof(rwlock, __wrphase_futex), lock) ||
	       fits_rwlock_at(futex, offsetof(rwlock, __writers_futex), lock) ||
	       fits_rwlock_at(futex, offsetof(rwlock, __readers), lock);
}

/*
 * A pthread_cond_t begins with two counters, and has its count of waiters just before its two futex
 * words. words_at is the offset of those words. The sequence goes up by two with each wait.
 */
static bool fits_cond_at(const struct futex_wait *futex, size_t words_at, struct libc_lock *lock)
{
	union {
		struct {
			uint64_t sequence, group_start;
		};
		uint32_t words[sizeof(pthread_cond_t) / sizeof(uint32_t)];
	} cond;
	uint32_t references, waiters;

	if (!futex->is_like_glibcs ||
	    !read_object(futex, words_at + futex->word % sizeof(long), &cond, sizeof(cond), lock))
		return false;
	lock->kind = "pthread_cond";
	references = cond.words[words_at / sizeof(uint32_t) - 1];
	waiters = references >> COND_WAITERS_SHIFT;
	return waiters && waiters < MAX_WAITERS && waiters <= cond.sequence / 2 &&
	       cond.sequence < MAX_COND_SEQUENCE && cond.group_start <= cond.sequence &&
	       (references & COND_IS_SHARED) == futex->is_shared;
}

/*
 * glibc 2.41 moved the words, and distributions have put that change into older versions. So the
 * process may have the other layout than this program. Ours is the likelier, if both fit.
 */
static bool fits_cond(const struct futex_wait *futex, struct libc_lock *lock)
{
	const size_t ours = offsetof(struct __pthread_cond_s, __g_signals);

	return fits_cond_at(futex, ours, lock) ||
	       fits_cond_at(futex, ours == COND_OLD_WORDS ? COND_NEW_WORDS : COND_OLD_WORDS, lock);
}

/* No header has the fields of a sem_t. */
static bool fits_semaphore(const struct futex_wait *futex, struct libc_lock *lock)
{
	struct {
		uint32_t permits, waiters, shared;
	} semaphore;

	lock->kind = "posix_sem";
	return futex->is_like_glibcs && !futex->value &&
	       read_object(futex, 0, &semaphore, sizeof(semaphore), lock) && !semaphore.permits &&
	       semaphore.waiters && semaphore.waiters < MAX_WAITERS &&
	       semaphore.shared == (futex->is_shared ? FUTEX_PRIVATE_FLAG : 0);
}

/* The word holds a pthread's id until that pthread ends. From glibc 2.43 on it holds a state. */
static bool fits_join(const struct futex_wait *futex, struct libc_lock *lock)
{
	*lock = (struct libc_lock){ .kind = "pthread_join",
				    .address = futex->word,
				    .owner = (pid_t)futex->value,
				    .is_join = true };
	return futex->is_like_glibcs && futex->is_shared && futex->value > LAST_JOIN_STATE &&
	       (is_pthread_id(futex->value) ||
		!access(format("/proc/%d/task/%u", futex->process->pid, futex->value).text, F_OK));
}

struct libc_lock libc_lock_behind(const struct process *process, const struct call *call)
{
	static bool (*const fits[])(const struct futex_wait *futex, struct libc_lock *lock) = {
		fits_mutex, fits_rwlock, fits_cond, fits_semaphore, fits_join,
	};
	const int operation = (int)call->arguments[1];
	const struct futex_wait futex = {
		.process = process,
		.word = call->arguments[0],
		.value = (uint32_t)call->arguments[2],
		.is_shared = !(operation & FUTEX_PRIVATE_FLAG),
		.is_like_glibcs = (operation & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
				  (operation & FUTEX_CLOCK_REALTIME || call->arguments[3]),
	};
	const struct libc_lock unknown = { .kind = "futex", .address = futex.word };
	struct libc_lock found = unknown;
	unsigned int matches = 0;

	for (size_t i = 0; i < sizeof(fits) / sizeof(*fits); i++) {
		struct libc_lock lock = { 0 };

		if (fits[i](&futex, &lock)) {
			found = lock;
			matches++;
		}
	}
	return matches == 1 ? found : unknown;
}
