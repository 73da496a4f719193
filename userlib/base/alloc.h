/* SPDX-License-Identifier: MIT */
/* malloc() that leaves errno alone. free() needs no such wrapper. */
#ifndef KLOOM_ALLOC_H
#define KLOOM_ALLOC_H

#include <stdlib.h>

#include "kloom.h"

/* The memory is not zeroed. */
static inline void *kloom__alloc(size_t size)
{
	int saved_errno = errno;
	void *memory = malloc(size);

	errno = saved_errno;
	return memory;
}

#endif /* KLOOM_ALLOC_H */
