/* SPDX-License-Identifier: MIT */
/* The layer's own locks are made as the mutexes are. */
#ifndef KLOOM_POSIX_MUTEX_H
#define KLOOM_POSIX_MUTEX_H

#include "word.h"

/* The word is 0 while it is free. */
int lock_word_slowly(atomic_uint *word, struct moment until);

enum {
	LOCKED = 1,
	CONTENDED,
};

static inline bool try_word(atomic_uint *word)
{
	unsigned int unlocked = 0;

	return atomic_compare_exchange_strong(word, &unlocked, LOCKED);
}

static inline void lock_word(atomic_uint *word)
{
	if (!try_word(word))
		lock_word_slowly(word, NEVER);
}

static inline void unlock_word(atomic_uint *word)
{
	if (atomic_exchange(word, 0) == CONTENDED)
		wake_word(word, 1);
}

/* Whether the layer locks it. libc does if it is shared, robust, or has a protocol. */
bool mutex_is_ours(const pthread_mutex_t *mutex);

#endif /* KLOOM_POSIX_MUTEX_H */
