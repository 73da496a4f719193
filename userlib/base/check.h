/* SPDX-License-Identifier: MIT */
/* Checks of arguments that many calls share. */
#ifndef KLOOM_CHECK_H
#define KLOOM_CHECK_H

#include "record.h"

/* The first check of every call on a lock or a channel that does not wait. */
static inline int kloom__may_use(const void *object, const struct kloom__task *caller)
{
	return kloom__is_forked(caller) ? -EPERM : object ? 0 : -EINVAL;
}

/* Whether an option struct's reserved space is zero. */
static inline bool kloom__all_zero(const unsigned int *words, size_t size)
{
	unsigned int seen = 0;

	for (size_t i = 0; i < size / sizeof(*words); i++)
		seen |= words[i];
	return !seen;
}

#endif /* KLOOM_CHECK_H */
