/* SPDX-License-Identifier: MIT */
/*
 * What ThreadSanitizer is told. The library is not instrumented, so the sanitizer sees none of its
 * atomics and inner locks, which would order tasks that have nothing to do with each other. It sees
 * the orderings that the API promises because they are declared here, by a key: any address.
 */
#ifndef KLOOM_RACE_H
#define KLOOM_RACE_H

#include "linked.h"

IF_LINKED void __tsan_acquire(const void *key);
IF_LINKED void __tsan_release(const void *key);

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

/* The key's memory passes to another object, which must not inherit its orderings. */
void kloom__forget_order(const void *key);

/* Between these, what the caller does neither races nor orders. They nest. */
void kloom__unseen_begin(void);
void kloom__unseen_end(void);

#endif /* KLOOM_RACE_H */
