/* SPDX-License-Identifier: MIT */
/*
 * Annotations for ThreadSanitizer.
 *
 * The library is not instrumented, so the sanitizer sees none of its atomics and inner locks. That
 * is wanted: they would order tasks that have nothing to do with each other, and so hide races.
 * Each ordering that the API promises is declared with the calls below. Any address can be a key.
 */
#ifndef KLOOM_RACE_H
#define KLOOM_RACE_H

#include <stdatomic.h>
#include <stddef.h>
#include <sys/types.h>

#include "linked.h"

IF_LINKED void __tsan_acquire(const void *key);
IF_LINKED void __tsan_release(const void *key);

/* In spite of their names, these make the sanitizer ignore reads too. */
IF_LINKED void AnnotateIgnoreWritesBegin(const char *file, int line);
IF_LINKED void AnnotateIgnoreWritesEnd(const char *file, int line);

static inline bool kloom__races_are_checked(void)
{
	return __builtin_expect(!!__tsan_acquire, 0);
}

/*
 * What the caller has done so far happens before all that follows a later kloom__happens_after()
 * with the same key.
 */
static inline void kloom__happens_before(const void *key)
{
	if (kloom__races_are_checked())
		__tsan_release(key);
}

static inline void kloom__happens_after(const void *key)
{
	if (kloom__races_are_checked())
		__tsan_acquire(key);
}

/* True if this was the last reference. The caller is then ordered after all earlier holders. */
static inline bool kloom__drop_reference(atomic_uint *references)
{
	kloom__happens_before(references);
	if (atomic_fetch_sub(references, 1) > 1)
		return false;
	kloom__happens_after(references);
	return true;
}

/* For when the key's memory is reused for another object, which must not inherit its orderings. */
void kloom__forget_order(const void *key);

/*
 * Between these calls, the sanitizer reports no race of the caller's and infers no order. They
 * nest.
 */
void kloom__unseen_begin(void);
void kloom__unseen_end(void);

/*
 * Call this after a system call gave -EINTR. The sanitizer defers a signal's handler until the
 * thread next calls libc, and the library's own system calls do not go through libc.
 */
void kloom__run_deferred_handlers(void);

/*
 * These order a read after the write whose bytes it took. Call them only if
 * kloom__races_are_checked().
 */
void kloom__before_write(int fd);
void kloom__after_read(int fd, void *buffer, size_t count);

#endif /* KLOOM_RACE_H */
