/* SPDX-License-Identifier: MIT */
/* Generators: tasks that make a value each time they are asked for one. */
#ifndef KLOOM_GENERATOR_API_H
#define KLOOM_GENERATOR_API_H

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

struct kloom_generator;

/* A negative result goes to the consumer. */
typedef int (*kloom_generator_fn)(struct kloom_generator *generator, void *arg);

/*
 * Waits. fn starts at the first kloom_generator_next(). The caller owns the generator as it would a
 * group. attr may be NULL. Also the errors of kloom_spawn().
 */
KLOOM_WAIT_API int kloom_generator_new(struct kloom_generator **generator, size_t item_size,
				       const struct kloom_attr *attr, kloom_generator_fn fn,
				       void *arg);

/*
 * Waits. fn calls this to hand over an item. It returns when the next item is wanted. After
 * -ECANCELED, fn should return.
 */
KLOOM_WAIT_API int kloom_generator_yield(struct kloom_generator *generator, const void *item);

/*
 * Waits. For one consumer at a time. An item that comes after the deadline is kept for the next
 * call. Once fn has returned, this gives fn's result if that is negative, and otherwise -EPIPE.
 */
KLOOM_WAIT_API int kloom_generator_next(struct kloom_generator *generator, void *item,
					int64_t deadline);

/*
 * Waits, ignoring a cancel. Cancels fn and lets it return. generator may be NULL. -EPERM: the
 * caller is not the owner.
 */
KLOOM_API int kloom_generator_free(struct kloom_generator *generator);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_GENERATOR_API_H */
