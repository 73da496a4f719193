/* SPDX-License-Identifier: MIT */
/*
 * What ThreadSanitizer is told. The library is not instrumented, so the sanitizer sees none of its
 * atomics and inner locks, which would order tasks that have nothing to do with each other. It sees
 * the orderings that the API promises because they are declared here, by a key: any address.
 */
#ifndef KLOOM_RACE_H
#define KLOOM_RACE_H

#include <stdatomic.h>
#include <stddef.h>
#include <sys/types.h>

#include "linked.h"

IF_LINKED void __tsan_acquire(const void *key);
IF_LINKED void __tsan_release(const void *key);

/* These ignore reads too. */
IF_LINKED void AnnotateIgnoreWritesBegin(const char *file, int line);
IF_LINKED void AnnotateIgnoreWritesEnd(const char *file, int line);

static inline bool kloom__races_are_checked(void)
{
	return __builtin_expect(!!__tsan_acquire, 0);
}

/* What the caller has done so far comes before all that follows a later kloom__after() of key. */
static inline void kloom__before(const void *key)
{
	if (kloom__races_are_checked())
		__tsan_release(key);
}

static inline void kloom__after(const void *key)
{
	if (kloom__races_are_checked())
		__tsan_acquire(key);
}

/* Whether it was the last, whose holder comes after all the others. */
static inline bool kloom__drop_reference(atomic_uint *references)
{
	kloom__before(references);
	if (atomic_fetch_sub(references, 1) > 1)
		return false;
	kloom__after(references);
	return true;
}

/* The key's memory passes to another object, which must not inherit its orderings. */
void kloom__forget_order(const void *key);

/* Between these, what the caller does neither races nor orders. They nest. */
void kloom__unseen_begin(void);
void kloom__unseen_end(void);

/* After -EINTR. The sanitizer puts a signal's handler off until the thread next calls libc. */
void kloom__run_deferred_handlers(void);

/* A read comes after the write whose bytes it took. Only if kloom__races_are_checked(). */
void kloom__before_write(int fd);
void kloom__after_read(int fd, void *buffer, size_t count);

#endif /* KLOOM_RACE_H */
