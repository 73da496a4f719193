/* SPDX-License-Identifier: MIT */
/* What a task has to itself: values, clean-up handlers and a stack. */
#ifndef KLOOM_LOCAL_API_H
#define KLOOM_LOCAL_API_H

#include "../kloom.h"

#ifdef __cplusplus
extern "C" {
#endif

#define KLOOM_INHERIT (1U << 7) /* a new task shares its spawner's value */

/*
 * A key is identified by its address: static const struct kloom_local user = { .destroy = free };
 */
struct kloom_local {
	void (*destroy)(void *value); /* may be NULL */
	unsigned int flags;
	unsigned int reserved[5];
};

/*
 * When the task ends, unless it was killed, key->destroy is called for a value that is not NULL. A
 * value that is replaced is not destroyed. With KLOOM_INHERIT, the last task that has a value
 * destroys it, when that task ends or replaces the value. -EINVAL, -ENOMEM.
 */
KLOOM_API int kloom_local_set(const struct kloom_local *key, void *value);

/* NULL if the caller has no value for the key. */
KLOOM_API void *kloom_local_get(const struct kloom_local *key);

/*
 * Has fn called once the task's function has returned, unless the task was killed. The handler
 * pushed last runs first, and all run before the destructors of values. A cancel does not end a
 * handler's waits. -EINVAL, -ENOMEM.
 */
KLOOM_API int kloom_cleanup_push(void (*fn)(void *arg), void *arg);

/* Removes the handler pushed last, and calls it if run is true. -ENOENT: there is none. */
KLOOM_API int kloom_cleanup_pop(bool run);

/* The caller's stack is *size bytes from *low, and grows down. */
KLOOM_API int kloom_stack_bounds(void **low, size_t *size);

#ifdef __cplusplus
}
#endif

#endif /* KLOOM_LOCAL_API_H */
